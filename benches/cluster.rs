//! What a cluster costs and gives, beside the file store: the real binary and real NATS servers on this
//! machine, against a fake model that takes no time.
//!
//! Run it with `PEACRAB_NATS=/path/to/nats-server cargo bench --bench cluster [SCENE…]`. Times are medians.

use std::time::{Duration, Instant};

use futures_util::future::join_all;
use peacrab_testkit::{Dialect, Nats, Script, Server, Site, scenes, signal};

const CLIENTS: usize = 48;
const TURNS_EACH: usize = 20;
const TAKEOVERS: usize = 7;

#[tokio::main(flavor = "current_thread")]
async fn main() {
    scenes![turns(), takeovers()];
}

async fn turns() {
    println!(
        "| Store | Nodes | First turn of a session | Turn after 20 | Turns a second |\n|---|---|---|---|---|"
    );
    measure("Files", "", 1).await;
    for (servers, name) in [(1, "One NATS server"), (3, "Three NATS servers")] {
        for nodes in 1..=3 {
            measure(name, &Nats::start(servers, "").await.config(), nodes).await;
        }
    }
}

async fn takeovers() {
    println!("\n| A turn's node gets | To the model's next request | At worst |\n|---|---|---|");
    let nats = Nats::start(3, "").await;
    for name in ["KILL", "STOP"] {
        takeover(&nats, name).await;
    }
}

fn site(config: &str) -> Site {
    let site = Site::new(env!("CARGO_BIN_EXE_peacrab"), Dialect::Chat);
    site.configure(config);
    site.model.otherwise(|_| Script::say("Done."));
    site
}

/// A node that has had a turn, so is connected to streams that have leaders.
async fn node(site: &Site) -> Server {
    let server = site.serve().await;
    server.ask(&server.origin, "hi").await;
    server
}

/// Each session's turns go to the nodes in turn, as behind a balancer that knows nothing of sessions.
async fn measure(store: &str, config: &str, count: usize) {
    let site = site(config);
    let nodes = join_all((0..count).map(|_| node(&site))).await;
    let turn = async |session: String, n: usize| {
        let started = Instant::now();
        nodes[n % count].ask(&session, "hi").await;
        started.elapsed()
    };
    let started = Instant::now();
    join_all((0..CLIENTS).map(async |client| {
        for n in 0..TURNS_EACH {
            turn(format!("old-{client}"), client + n).await;
        }
    }))
    .await;
    let rate = (CLIENTS * TURNS_EACH) as f64 / started.elapsed().as_secs_f64();
    let (mut first, mut later) = (Vec::new(), Vec::new());
    for n in 0..CLIENTS {
        first.push(turn(format!("new-{n}"), n).await);
        later.push(turn(format!("old-{n}"), n).await);
    }
    println!("| {store} | {count} | {:.2?} | {:.2?} | {rate:.0} |", median(&mut first), median(&mut later));
}

async fn takeover(nats: &Nats, name: &str) {
    let site = site(&nats.config());
    let (_others, mut waits) = ([node(&site).await, node(&site).await], Vec::new());
    for n in 0..TAKEOVERS {
        let victim = node(&site).await;
        site.model.take_requests();
        site.model.will([Script::default().stall()]);
        let _response = victim.send(&format!("{name}-{n}"), "hi").await;
        site.model.request(0).await;
        // At any point between two sweeps.
        tokio::time::sleep(Duration::from_millis(fastrand::u64(..1000))).await;
        let struck = Instant::now();
        signal(&victim.child, name).await;
        waits.push(site.model.request(1).await.at - struck);
    }
    println!("| SIG{name} | {:.2?} | {:.2?} |", median(&mut waits), waits[TAKEOVERS - 1]);
}

fn median(times: &mut [Duration]) -> Duration {
    times.sort();
    times[times.len() / 2]
}
