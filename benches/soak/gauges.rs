//! What the server holds, and whether that is flat.

use std::{fs, path::Path, time::Duration};

use peacrab_testkit::{
    Server,
    measure::{proc_folder, status},
};

/// Each gauge, and by how much its lowest value may rise from the second third of the run to the last.
/// A leak lifts that, and work in passing does not. The first third fills the caches.
const GAUGES: [(&str, usize); 6] = [
    ("Private KiB", 256),
    ("Descriptors", 2),
    ("Threads", 0),
    ("Descendants", 0),
    ("Zombies", 0),
    ("Files", 10),
];

pub struct Samples(Vec<[usize; GAUGES.len()]>);

impl Samples {
    pub fn new() -> Self {
        println!("| Seconds | {} |", GAUGES.map(|(name, _)| name).join(" | "));
        Self(Vec::new())
    }

    pub fn take(&mut self, after: Duration, server: &Server, home: &Path) {
        let (folder, states) = (proc_folder(server), descendants(&proc_folder(server)));
        let sample = [
            status(server, "RssAnon"),
            entries(format!("{folder}/fd")).count(),
            status(server, "Threads"),
            states.len(),
            states.iter().filter(|status| status.contains("State:\tZ")).count(),
            files(home),
        ];
        println!("| {} | {} |", after.as_secs(), sample.map(|it| it.to_string()).join(" | "));
        self.0.push(sample);
    }

    /// Prints the lowest values, and names the gauges that rose too far.
    pub fn grown(&self) -> Vec<&'static str> {
        let (third, mut grown) = (self.0.len() / 3, Vec::new());
        for (index, (name, slack)) in GAUGES.into_iter().enumerate() {
            let [middle, last] = [&self.0[third..2 * third], &self.0[2 * third..]].map(|samples| {
                samples
                    .iter()
                    .map(|sample| sample[index])
                    .min()
                    .expect("the run is long enough for three samples")
            });
            println!("{name}: {middle}, then {last}");
            grown.extend((last > middle + slack).then_some(name));
        }
        grown
    }
}

/// The `status` of each process below the one in this folder of `/proc`.
fn descendants(folder: &str) -> Vec<String> {
    let parent = format!("PPid:\t{}\n", folder.trim_start_matches("/proc/"));
    let all = entries("/proc")
        .filter_map(|it| Some((fs::read_to_string(it.path().join("status")).ok()?, it.path())));
    let children = all.filter(|(status, _)| status.contains(&parent));
    children
        .flat_map(|(status, folder)| [vec![status], descendants(&folder.to_string_lossy())].concat())
        .collect()
}

fn files(folder: &Path) -> usize {
    entries(folder).map(|entry| 1 + files(&entry.path())).sum()
}

fn entries(folder: impl AsRef<Path>) -> impl Iterator<Item = fs::DirEntry> {
    fs::read_dir(folder).into_iter().flatten().flatten()
}
