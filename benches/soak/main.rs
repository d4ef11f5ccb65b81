//! Keeps one server at light work of every kind, and fails if what it holds grows.
//!
//! Run it with `cargo bench --bench soak [MINUTES]`; the default is 30. It needs Linux and Python.

mod gauges;
mod load;

use std::time::{Duration, Instant};

use peacrab_testkit::measure::{arguments, processor_time};
use tokio::time::sleep;

use self::{gauges::Samples, load::Load};

const ROUNDS_A_SAMPLE: usize = 10;
const PAUSE: Duration = Duration::from_secs(1);
/// Long enough for the server to end its spare threads and give memory back.
const REST: Duration = Duration::from_secs(5);

#[tokio::main(flavor = "current_thread")]
async fn main() {
    let minutes = arguments().next().map_or(30, |minutes| minutes.parse().expect("a number of minutes"));
    let (mut load, mut samples, started) = (Load::start().await, Samples::new(), Instant::now());
    while started.elapsed() < Duration::from_mins(minutes) {
        for _ in 0..ROUNDS_A_SAMPLE {
            load.round().await;
            sleep(PAUSE).await;
        }
        sleep(REST).await;
        samples.take(started.elapsed(), &load.server, &load.site.home());
    }
    let (Load { rounds, requests, .. }, busy) = (&load, processor_time(&load.server));
    println!("\n{rounds} rounds, {requests} calls of the model, {busy:.1?} on the main thread");
    let grown = samples.grown();
    let (code, log) = load.server.end("TERM").await;
    assert_eq!(code, Some(0), "{log}");
    assert!(grown.is_empty(), "these grew: {grown:?}");
}
