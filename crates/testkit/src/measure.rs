//! What benchmarks share. It needs Linux, for `/proc`.

use std::time::{Duration, Instant};

use crate::Server;

/// Awaits each of these calls whose text holds one of the program's arguments, or all if it has none.
#[macro_export]
macro_rules! scenes {
    ($($scene:expr),+ $(,)?) => {
        $(if $crate::measure::is_wanted(stringify!($scene)) {
            $scene.await;
        })+
    };
}

/// The program's arguments, less the `--bench` that cargo adds.
pub fn arguments() -> impl Iterator<Item = String> {
    std::env::args().skip(1).filter(|argument| !argument.starts_with('-'))
}

/// Whether the arguments ask for this scene.
pub fn is_wanted(scene: &str) -> bool {
    arguments().next().is_none() || arguments().any(|word| scene.contains(&word))
}

/// Reports the median time of `work`, which is told the number of its run.
pub async fn time(what: &str, runs: usize, work: impl AsyncFn(usize)) {
    let mut times = Vec::new();
    for run in 0..runs {
        let started = Instant::now();
        work(run).await;
        times.push(started.elapsed());
    }
    report(what, median(times));
}

/// In milliseconds.
pub fn median(mut times: Vec<Duration>) -> String {
    times.sort();
    format!("{:.2} ms", times[times.len() / 2].as_secs_f64() * 1000.0)
}

/// Prints a row of a table.
pub fn report(what: &str, figure: String) {
    println!("| {what} | {figure} |");
}

/// A size in the server's `status`, such as `VmRSS`.
pub fn memory(server: &Server, field: &str) -> String {
    format!("{:.1} MB", status(server, field) as f64 * 1024.0 / 1e6)
}

/// A number in the server's `status`. Sizes are in KiB.
pub fn status(server: &Server, field: &str) -> usize {
    let status = std::fs::read_to_string(proc_folder(server) + "/status").expect("Linux");
    let number = |line: &str| line.strip_prefix(field)?.split_whitespace().nth(1)?.parse().ok();
    status.lines().find_map(number).expect("a known field")
}

/// Of the main thread, so that the fake's own work is left out.
pub fn processor_time(server: &Server) -> Duration {
    let stat = std::fs::read_to_string(proc_folder(server) + "/schedstat").expect("Linux");
    Duration::from_nanos(stat.split(' ').next().and_then(|time| time.parse().ok()).expect("nanoseconds"))
}

/// Where the kernel tells of the server.
pub fn proc_folder(server: &Server) -> String {
    format!("/proc/{}", server.child.id().expect("it runs"))
}

/// Waits for something that gives no sign, and panics after two minutes.
pub async fn until(has_happened: impl Fn() -> bool) {
    let looking = async {
        while !has_happened() {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(120), looking).await.expect("it happens");
}
