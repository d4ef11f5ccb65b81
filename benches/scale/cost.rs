//! What a command or a request costs the binary, with the fakes' share left out.

use std::time::{Duration, Instant};

use peacrab_testkit::{Ran, Server, Site, measure::status};
use serde_json::Value;
use tokio::process::Command;

#[derive(Clone, Copy)]
pub struct Cost {
    /// Of all threads, in the kernel too.
    pub processor: Duration,
    pub clock: Duration,
    /// The resident size, with the program's own code.
    pub peak_mb: f64,
}

pub type Rows = Vec<(String, Cost)>;

/// The binary under bash's `time`, which has milliseconds, and GNU's, which has the memory. It prints to nowhere.
pub fn timed(site: &Site, arguments: &[&str]) -> Command {
    let script = "TIMEFORMAT='%3R %3U %3S'; time command time -f %M \"$@\"";
    let mut command = site.program("bash");
    command.args(["-c", script, "timed"]).arg(site.command(&[]).as_std().get_program()).args(arguments);
    command.stdout(std::process::Stdio::null()).current_dir(site.home());
    command
}

/// Runs what [`timed`] gave.
pub async fn run(command: &mut Command) -> Cost {
    let ran = Ran::of(command).await;
    ran.answer();
    let figures = ran.stderr.split_whitespace().rev().take(4).map(|it| it.parse().expect("a figure"));
    let [system, user, clock, kib]: [f64; 4] = Vec::from_iter(figures).try_into().expect("four figures");
    let [processor, clock] = [system + user, clock].map(Duration::from_secs_f64);
    Cost { processor, clock, peak_mb: kib * 1024.0 / 1e6 }
}

pub async fn once(site: &Site, arguments: &[&str]) -> Cost {
    run(&mut timed(site, arguments)).await
}

pub async fn command(site: &Site, arguments: &[&str]) -> Cost {
    median(async || once(site, arguments).await).await
}

pub async fn tool(site: &Site, name: &str, arguments: Value) -> Cost {
    command(site, &["tool", "run", name, &arguments.to_string()]).await
}

pub async fn median(measure: impl AsyncFn() -> Cost) -> Cost {
    let mut costs = [measure().await, measure().await, measure().await];
    costs.sort_by_key(|cost| cost.processor);
    costs[1]
}

/// What `server` spends while `work` goes on.
pub async fn during<T>(server: &Server, work: impl Future<Output = T>) -> Cost {
    let (before, started) = (processor_time(server), Instant::now());
    work.await;
    let (processor, clock) = (processor_time(server) - before, started.elapsed());
    Cost { processor, clock, peak_mb: peak_mb(server) }
}

/// A request of the web page's.
pub async fn page(server: &Server, path: &str) -> Cost {
    during(server, async { get(server, path).await.bytes().await.expect("a body") }).await
}

pub async fn get(server: &Server, path: &str) -> reqwest::Response {
    let request = server.client.get(format!("{}/page/{path}", server.origin)).bearer_auth(Site::TOKEN);
    request.send().await.and_then(reqwest::Response::error_for_status).expect("it succeeds")
}

/// A new server, from its start to its first answer.
pub async fn start_up(site: &Site) -> Cost {
    median(async || {
        let (started, server) = (Instant::now(), site.serve().await);
        server.ask("start-up", "hi").await;
        Cost { processor: processor_time(&server), clock: started.elapsed(), peak_mb: peak_mb(&server) }
    })
    .await
}

fn peak_mb(server: &Server) -> f64 {
    status(server, "VmHWM") as f64 * 1024.0 / 1e6
}

/// `/proc` has it only in hundredths of a second, or without the threads that have ended.
#[allow(unsafe_code, reason = "no crate at hand wraps these calls")]
fn processor_time(server: &Server) -> Duration {
    cfg_select! {
        target_os = "linux" => {
            let id = server.child.id().expect("it runs").cast_signed();
            let (mut clock, mut time) = (0, libc::timespec::default());
            // SAFETY: each call writes only to the local that it is given.
            let failure = unsafe { libc::clock_getcpuclockid(id, &mut clock) | libc::clock_gettime(clock, &mut time) };
            assert_eq!(failure, 0, "it runs");
            Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
        }
        _ => panic!("timing {} needs Linux", server.origin),
    }
}
