//! `tests/fixtures/home-VERSION` is a home folder as that release left it. Every later release must open each.

mod format;
mod opening;
mod writing;

use std::{
    collections::BTreeSet,
    fs,
    path::{Path, PathBuf},
};

use peacrab::{Home, set_key};
use peacrab_core::Event;
use peacrab_testkit::{
    Dialect, Script, Site,
    pushing::{Fake, Slack},
    telegram::FakeTelegram,
};
use serde_json::{Value, json};

use crate::support::*;

const OWNER: i64 = 7;
const GUEST: i64 = 9;
const STRANGER: i64 = 10;
/// What a browser keeps of its sign-in. It is no part of a home.
const PASS_FILE: &str = "pass-in-the-browser";
const SUMMARY: &str = "They sail to Lofoten in May.";

/// A home, and the services that it is connected to.
struct Scene {
    site: Site,
    telegram: FakeTelegram,
    slack: Fake<Slack>,
}

impl Scene {
    async fn new() -> Self {
        let site = Site::new(BINARY, Dialect::Anthropic);
        site.model.otherwise(|request| match chore(request) {
            Some(Chore::Summary) => Script::say(SUMMARY),
            _ => Script::say("Very well."),
        });
        Self { site, telegram: FakeTelegram::start().await, slack: Fake::start().await }
    }

    /// Sets the addresses of the model, Telegram and Slack.
    fn point_at(&self, addresses: [&str; 3]) {
        let tables = [["providers", "fake"], ["channels", "telegram"], ["channels", "slack"]];
        for ([table, name], address) in tables.into_iter().zip(addresses) {
            let home = Home::new(&self.site.home(), []).unwrap();
            home.edit_config(|config| set_key(config, &[table, name, "base_url"], address)).unwrap();
        }
    }
}

fn fixtures() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures")
}

fn this_releases() -> PathBuf {
    fixtures().join(concat!("home-", env!("CARGO_PKG_VERSION")))
}

/// The regular files below a folder.
fn files(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    paths
        .flat_map(|path| if path.is_dir() { files(&path) } else { vec![path] })
        .filter(|it| it.is_file())
        .collect()
}

fn copy(from: &Path, to: &Path) {
    for file in files(from) {
        let copy = to.join(file.strip_prefix(from).unwrap());
        fs::create_dir_all(copy.parent().unwrap()).and_then(|()| fs::copy(&file, &copy)).unwrap();
    }
}

/// The events of all journals in a home.
fn all_events(home: &Path) -> Vec<Value> {
    let journals =
        files(&home.join("sessions")).into_iter().filter(|it| it.extension().is_some_and(|it| it == "jsonl"));
    let text: String = journals.map(|journal| fs::read_to_string(journal).unwrap()).collect();
    text.lines()
        .filter_map(|line| serde_json::from_str::<Value>(line).ok())
        .filter(|it| it["n"].is_u64())
        .collect()
}

/// The kinds of event that none of `events` has. serde names them all when it refuses another.
fn kinds_missing_from(events: &[Value]) -> BTreeSet<String> {
    let refusal = serde_json::from_value::<Event>(json!({"type": "?"})).unwrap_err().to_string();
    let kinds = refusal.split_once("expected one of").unwrap().1.split('`').skip(1).step_by(2);
    kinds.filter(|kind| events.iter().all(|event| event["type"] != *kind)).map(String::from).collect()
}
