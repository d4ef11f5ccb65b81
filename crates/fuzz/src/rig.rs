//! What several targets need.

use std::{fs, path::Path, sync::LazyLock};

use fastrand::Rng;
use tokio::runtime::{Builder, Runtime};

/// One for all inputs, since the HTTP client's connections live in it.
pub fn block_on<T>(work: impl Future<Output = T>) -> T {
    static RUNTIME: LazyLock<Runtime> =
        LazyLock::new(|| Builder::new_current_thread().enable_all().build().unwrap());
    RUNTIME.block_on(work)
}

/// Makes a target's own choices, the same whenever an input is played again.
pub fn dice(input: &[u8]) -> Rng {
    Rng::with_seed(input.len() as u64)
}

/// The places where a stream of this length is cut, from its start to its end.
pub fn cuts(length: usize, dice: &mut Rng) -> Vec<usize> {
    let longest = 1 << dice.usize(..8);
    std::iter::successors(Some(0), |at| (*at < length).then(|| length.min(at + dice.usize(1..=longest))))
        .collect()
}

/// The files in an input, each of which follows a line `--- NAME`.
pub fn files(input: &[u8]) -> Vec<(&str, Vec<u8>)> {
    let mut files = Vec::<(_, Vec<u8>)>::new();
    for line in input.split_inclusive(|byte| *byte == b'\n') {
        match (line.strip_prefix(b"--- ").and_then(|name| str::from_utf8(name).ok()), files.last_mut()) {
            (Some(name), _) => files.push((name.trim(), Vec::new())),
            (None, Some((_, content))) => content.extend(line),
            (None, None) => {}
        }
    }
    files
}

/// Writes those of the [`files`] that can be made below `folder`.
pub fn unpack(input: &[u8], folder: &Path) {
    for (name, content) in files(input) {
        if Path::new(name).components().all(|part| matches!(part, std::path::Component::Normal(_))) {
            let path = folder.join(name);
            _ = fs::create_dir_all(path.parent().unwrap()).and_then(|()| fs::write(&path, content));
        }
    }
}
