//! What piles up with use: one session's turns, and the charges.

use std::fs;

use jiff::{Timestamp, ToSpan};
use peacrab_testkit::Script;
use serde_json::json;

use crate::{
    cost::{self, Rows},
    moving_in::Nanobot,
    site,
};

pub async fn long_session(scale: usize) -> Rows {
    let (site, mut rows, session) = (site(), Rows::new(), "nanobot-cli-0");
    let mut row = |what, cost| rows.push((format!("A session of 2,000 turns: {what}"), cost));
    Nanobot::beside(&site).conversation(0, 2000 * scale);
    row("`import`", cost::once(&site, &["import", "nanobot"]).await);
    // An import ends with a checkpoint. Without it there is all of the session to compact.
    let journal = fs::read_to_string(site.journal(session)).expect("a journal");
    let events = journal.split_inclusive('\n').filter(|line| !line.contains(r#""type":"compacted""#));
    fs::write(site.journal(session), String::from_iter(events)).expect("a writable home");
    row("`/compact` of it all", cost::once(&site, &["ask", "-s", session, "/compact"]).await);
    row("a later turn", cost::command(&site, &["ask", "-s", session, "hi"]).await);
    row("`trace`", cost::command(&site, &["trace", session]).await);
    row("`trace --all`", cost::once(&site, &["trace", session, "--all"]).await);
    row("`sessions show`", cost::once(&site, &["sessions", "show", session]).await);
    row("`sessions export`", cost::once(&site, &["sessions", "export", session]).await);
    let (server, names) = (site.serve().await, format!("agent=main&session={session}"));
    let opened = async { cost::get(&server, &format!("feed?{names}")).await.chunk().await };
    row("opening it in the page", cost::during(&server, opened).await);
    row("scrolling back to its start", cost::page(&server, &format!("earlier?{names}&before=200")).await);

    site.configure("agents.main.max_iterations = 1000");
    site.model.will((0..20 * scale).map(|n| {
        site.put(n.to_string(), format!("{n}\n{}", crate::text::manual(2000)));
        Script::use_tool("read_file", json!({"path": n.to_string()}))
    }));
    rows.push(("A turn of 20 rounds".into(), cost::once(&site, &["ask", "-s", "rounds", "go"]).await));
    rows.push(("Its `trace`".into(), cost::command(&site, &["trace", "rounds"]).await));
    rows
}

pub async fn usage(scale: usize) -> Rows {
    let (site, mut rows) = (site(), Rows::new());
    let mut row = |what, cost| rows.push((format!("30,000 model calls in 30 days: {what}"), cost));
    site.configure("timezone = 'UTC'");
    site.ask("pattern", "hi").await.answer();
    let today = Timestamp::now().to_zoned_datetime(jiff::tz::TimeZone::UTC).date();
    let ledger = |day| site.home().join(format!("usage/{day}.jsonl"));
    let charge = fs::read_to_string(ledger(today)).expect("a ledger");
    let charges: String =
        (0..1000 * scale).map(|n| charge.replace("pattern", &format!("s{}", n / 3))).collect();
    for day in today.series(-1.day()).take(30) {
        fs::write(ledger(day), &charges).expect("a writable home");
    }
    row("`usage --by session`", cost::command(&site, &["usage", "--by", "session"]).await);
    row("`ask`", cost::command(&site, &["ask", "hi"]).await);
    let server = site.serve().await;
    row("the page's view", cost::page(&server, "cost").await);
    row("`/usage` over the API", cost::during(&server, server.ask("s", "/usage")).await);
    rows
}
