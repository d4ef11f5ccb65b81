//! How long a question about gaps takes, with a scripted model that wastes steps and made-up sources that hang.
//!
//! Run it with `cargo bench --bench market [SCENE…]`.

#[allow(dead_code, reason = "the tests use the rest")]
#[path = "../tests/it/market/fake.rs"]
mod fake;

use std::time::Instant;

use fake::{FakeMarket, Mood, SOURCES};
use peacrab_testkit::{Dialect, Script, Site, scenes};
use serde_json::json;

const QUESTION: &str = "上证指数最近20天的K线还有缺口没补吗";

#[tokio::main(flavor = "current_thread")]
async fn main() {
    scenes![six_mistakes(3), six_mistakes(4)];
}

async fn six_mistakes(hanging: usize) {
    let (site, market) = (Site::new(env!("CARGO_BIN_EXE_peacrab"), Dialect::Chat), FakeMarket::start().await);
    // The guard would end the mistakes after the third.
    site.configure(&(market.config() + "tools.deny = [\"web_search\"]\nagents.main.max_failed_rounds = 9"));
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
