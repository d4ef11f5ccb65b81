//! The build with the feature `telegram` alone, which `$PEACRAB_SMALLEST` names.

use peacrab_testkit::{Dialect, Ran, Script, Site, signal, telegram::FakeTelegram};
use serde_json::json;

use crate::support::*;

fn smallest() -> Site {
    Site::new(std::env::var_os("PEACRAB_SMALLEST").expect("PEACRAB_SMALLEST is set"), Dialect::Chat)
}

/// A full build, in the same home.
async fn full(site: &Site, arguments: &[&str]) -> Ran {
    Ran::of(site.program(BINARY).args(arguments)).await
}

#[tokio::test]
#[ignore = "needs another build"]
async fn it_works_with_files_in_telegram_and_says_what_it_leaves_undone() {
    let (site, telegram) = (smallest(), FakeTelegram::start().await);
    site.configure(&(telegram.config() + "owners = ['telegram:7']\nchannels.telegram.debounce_ms = 0"));
    site.put("note", "the key is under the mat");
    site.put("skills/tea/SKILL.md", "---\nname: tea\ndescription: Makes tea\n---\nBoil water.");
    let job = json!({"action": "add", "message": "stretch", "every_seconds": 3600}).to_string();
    full(&site, &["tool", "run", "cron", &job]).await.answer();

    site.model.will([read("note"), Script::say("Under the mat.")]);
    let server = site.command(&["serve"]).spawn().unwrap();
    telegram.write(7, 7, "Where is the key?");
    telegram.until(|state| state.texts(7).contains(&"Under the mat.".into())).await;
    signal(&server, "TERM").await;
    let ran = Ran::wait(server).await;
    ran.answer();

    has(&ran.stderr, "the stored jobs will not run");
    has(&ran.stderr, "--features skills");
    lacks(&ran.stderr, "listening");
    let request = site.model.requests().pop().unwrap();
    has(&request.raw, "under the mat");
    ["search_memory", "search_files", "\"cron\"", "web_fetch"].iter().for_each(|it| lacks(&request.raw, it));
}

#[tokio::test]
#[ignore = "needs another build"]
async fn a_setting_that_needs_more_names_the_feature() {
    let site = smallest();
    for (setting, feature) in [
        ("telemetry.metrics = true", "telemetry"),
        ("webhooks.build.token = 'a-long-token-for-the-hook'", "schedules"),
        ("mcp.notes.command = 'notes'", "mcp"),
    ] {
        site.configure(setting);
        has(site.run(&["serve"]).await.error(), &format!("--features {feature}"));
    }
}

#[tokio::test]
#[ignore = "needs another build"]
async fn a_session_that_it_deletes_leaves_the_index_of_a_full_build() {
    let site = smallest();
    site.model.will([Script::say("Noted.")]);
    site.ask("s", "my locker code is zebrafish").await.answer();
    let search = ["tool", "run", "search_memory", r#"{"query": "zebrafish"}"#];
    has(full(&site, &search).await.answer(), "locker");

    site.run(&["sessions", "delete", "s"]).await.answer();
    let grep = Ran::of(site.program("grep").args(["-rl", "zebrafish"]).arg(site.home())).await;
    assert_eq!((grep.code, &*grep.stdout), (Some(1), ""));
}
