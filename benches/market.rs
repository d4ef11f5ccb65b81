//! What a question about gaps costs, with a scripted model and made-up sources that take no time or hang.
//!
//! Run it with `cargo bench --bench market [SCENE…]`.

#[allow(dead_code, reason = "the tests use the rest")]
#[path = "../tests/it/market/fake.rs"]
mod fake;

use std::{
    fs,
    time::{Duration, Instant},
};

use fake::{FakeMarket, Mood, SOURCES};
use jiff::{ToSpan, civil::date};
use peacrab_testkit::{Dialect, Script, Server, Site, scenes};
use serde_json::json;

const QUESTION: &str = "上证指数最近20天的K线还有缺口没补吗";

#[tokio::main(flavor = "current_thread")]
async fn main() {
    scenes![right_path(), six_mistakes(3), six_mistakes(4)];
}

async fn set_up() -> (Site, FakeMarket) {
    let (site, market) = (Site::new(env!("CARGO_BIN_EXE_peacrab"), Dialect::Chat), FakeMarket::start().await);
    // The guard would end the mistakes after the third.
    site.configure(&(market.config() + "tools.deny = [\"web_search\"]\nagents.main.max_failed_rounds = 9"));
    (site, market)
}

async fn right_path() {
    let (site, _market) = set_up().await;
    let (server, mut times, mut own) = (site.serve().await, Vec::new(), Vec::new());
    // Each ends on another day, so that none comes from the cache.
    for end in date(2026, 10, 1).series(1.day()).take(51) {
        let call = Script::use_tool(
            "stock_gap_analysis",
            json!({"symbol": "上证指数", "days": 20, "end_date": end}),
        );
        site.model.will([call, Script::say("有。")]);
        let (before, started) = (processor_time(&server), Instant::now());
        server.ask(&end.to_string(), QUESTION).await;
        times.push(started.elapsed());
        own.push(processor_time(&server).saturating_sub(before));
        assert!(site.model.take_requests()[1].results()[0].contains("Gaps:"));
    }
    for (what, mut times) in [("a whole turn over HTTP", times), ("peacrab's processor time", own)] {
        times.sort();
        println!("The right path, {what} (median): {:.1?}", times[times.len() / 2]);
    }
}

/// Of all its threads, which leaves out the fakes' work and the waits for the disk.
fn processor_time(server: &Server) -> Duration {
    let threads = fs::read_dir(format!("/proc/{}/task", server.child.id().expect("it runs"))).expect("Linux");
    let stats =
        threads.flatten().filter_map(|thread| fs::read_to_string(thread.path().join("schedstat")).ok());
    Duration::from_nanos(stats.filter_map(|stat| stat.split(' ').next()?.parse::<u64>().ok()).sum())
}

async fn six_mistakes(hanging: usize) {
    let (site, market) = set_up().await;
    SOURCES[..hanging].iter().for_each(|source| market.set(source, Mood::Hangs));
    let history =
        |symbol| Script::use_tool("stock_history", json!({"symbol": symbol, "end_date": "2027-01-01"}));
    site.model.will([
        history("上证指数"),
        Script::use_tool("stock_quote", json!({"symbol": "000001"})),
        history("999999"),
        Script::use_tool("web_search", json!({"query": QUESTION})),
        Script::use_tool("sub_agent", json!({"task": QUESTION})),
        history("sh000001"),
        Script::say("One gap."),
        Script::say("有。"),
    ]);
    let started = Instant::now();
    assert_eq!(site.ask("s", QUESTION).await.answer(), "有。");
    println!("Six mistakes, {hanging} of 4 sources hanging, all of `ask`: {:.2?}", started.elapsed());
}
