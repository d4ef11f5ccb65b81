//! Very many stored sessions, of three turns each, from the page and from the guests of three chat apps.

use std::fs;

use peacrab_core::text::file_name;
use peacrab_testkit::{Script, Site, telegram::FakeTelegram};
use serde_json::json;

use crate::{
    cost::{self, Rows},
    site, text,
};

const QUERY: &str = "sandbox 网页";

pub async fn many(scale: usize) -> Rows {
    let (site, mut rows) = (site(), Rows::new());
    let mut row = |what, cost| rows.push((format!("10,000 sessions: {what}"), cost));
    store(&site, 10_000 * scale).await;
    row("`ask`", cost::command(&site, &["ask", "hi"]).await);
    row("`serve`, start to first answer", cost::start_up(&site).await);
    row(
        "the first `sessions list`, which makes the catalogue",
        cost::once(&site, &["sessions", "list"]).await,
    );
    let after_a_turn = async |arguments: &[&str]| {
        cost::median(async || {
            site.run(&["ask", "hi"]).await.answer();
            cost::once(&site, arguments).await
        })
        .await
    };
    row("`sessions list`, after a new one", after_a_turn(&["sessions", "list"]).await);
    row("`sessions list --json`", after_a_turn(&["sessions", "list", "--json"]).await);
    row("`trace` of the latest", after_a_turn(&["trace"]).await);
    row("`doctor`", cost::command(&site, &["doctor"]).await);
    let search = ["tool", "run", "search_memory", &json!({"query": QUERY}).to_string()];
    row("the first search, which makes the index", cost::once(&site, &search).await);
    row("`search_memory`", after_a_turn(&search).await);
    row("`sessions delete`", cost::once(&site, &["sessions", "delete", "web-400"]).await);

    let telegram = FakeTelegram::start().await;
    site.configure(
        &(telegram.config() + "channels.telegram.allow_from = ['*']\nchannels.telegram.debounce_ms = 0"),
    );
    let server = site.serve().await;
    for (what, path) in [("the page's list", "sessions"), ("the page's search", "sessions?query=sandbox")] {
        row(what, cost::median(async || cost::page(&server, path).await).await);
    }
    for (guest, what) in [(1, "the first guest's first search, on Telegram"), (2, "another guest's")] {
        site.model.will([Script::use_tool("search_memory", json!({"query": QUERY}))]);
        let answered = async {
            telegram.write(guest, guest, "Look it up");
            telegram.until(|state| !state.texts(guest).is_empty()).await;
        };
        row(what, cost::during(&server, answered).await);
    }
    rows
}

/// Copies of a journal that the binary wrote, with other words and people.
async fn store(site: &Site, count: usize) {
    site.model.will(["A0", "A1", "A2"].map(|mark| Script::say(format!("<{mark}>"))));
    for mark in ["<Q0>", "<Q1>", "<Q2>"] {
        site.ask("pattern", mark).await.answer();
    }
    let (pattern, mut lines) =
        (fs::read_to_string(site.journal("pattern")).expect("a journal"), text::lines());
    for n in 0..count {
        let mut journal = pattern.clone();
        for (mark, line) in ["<Q0>", "<A0>", "<Q1>", "<A1>", "<Q2>", "<A2>"].iter().zip(&mut lines) {
            journal = journal.replace(&format!("\"{mark}\""), &json!(line).to_string());
        }
        let name = match ["web", "telegram", "discord", "slack"][n % 4] {
            "web" => format!("web-{n}"),
            app => {
                let person = format!("{app}:{}", 700_000_000 + n);
                let scope =
                    format!("\"scope\":{},\"local_time\"", json!(peacrab_core::Scope::Guest(person.clone())));
                journal = journal.replace("\"local_time\"", &scope);
                person
            }
        };
        fs::write(site.journal(&file_name(&name)), journal).expect("a writable home");
    }
}
