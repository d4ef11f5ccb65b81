//! What a user would miss if a release could not read what an earlier one wrote.

use std::{future::IntoFuture, sync::Arc, time::Duration};

use futures_util::future::BoxFuture;
use jiff::{SignedDuration, Timestamp, tz::TimeZone};
use peacrab::Service;
use peacrab_channels::Pairings;
use peacrab_core::{Clock, Entry, SystemClock};
use peacrab_testkit::pushing::Protocol;
use tokio::net::TcpListener;

use super::*;
use crate::channels::{harness::eventually, pushing::until, telegram::seen};

/// A copy of each fixture.
async fn scenes() -> Vec<Scene> {
    assert!(this_releases().exists(), "this version has no fixture yet; see writing.rs");
    let mut scenes = Vec::new();
    for fixture in fs::read_dir(fixtures()).unwrap() {
        let scene = Scene::new().await;
        copy(&fixture.unwrap().path(), &scene.site.home());
        scene.point_at([scene.site.model.origin(), &scene.telegram.origin, &scene.slack.base_url()]);
        // A new fake knows no chat, and would number its messages like those that were seen already.
        (0..100).for_each(|_| scene.telegram.report("poll", json!({})));
        for person in [OWNER, GUEST] {
            scene.telegram.write(person, person, "/help");
        }
        scenes.push(scene);
    }
    scenes
}

#[tokio::test]
async fn a_conversation_goes_on_with_all_that_it_had() {
    for Scene { site, .. } in &scenes().await {
        for event in all_events(&site.home()) {
            serde_json::from_str::<Entry>(&event.to_string())
                .unwrap_or_else(|error| panic!("{event}: {error}"));
        }
        assert_eq!(site.ask("trip", "And now?").await.answer(), "Very well.");
        let request = site.model.request(0).await;
        for part in [SUMMARY, "signed:A helper can look.", "It marks a reef.", "A reef buoy, 浮标."] {
            has(&request.raw, part);
        }
        lacks(&request.raw, "Svolvaer");
        assert_eq!(request.images().len(), 1);
        has(request.system(), "Miso");
        has(request.system(), "Tells the tides.");

        site.run(&["ask", "-a", "unlucky", "-s", "mishaps", "And now?"]).await.answer();
        has(turns_asked(site).pop().unwrap().raw, SUMMARY);
    }
}

#[tokio::test]
async fn the_commands_show_all_that_was_stored() {
    for Scene { site, .. } in &scenes().await {
        // `usage` looks back from today.
        let ledger = files(&site.home().join("usage")).pop().unwrap();
        let charges =
            fs::read_to_string(&ledger).unwrap().split_whitespace().filter(|it| it.starts_with('{')).count();
        let today = Timestamp::now().to_zoned_datetime(TimeZone::UTC).date();
        fs::rename(&ledger, ledger.with_file_name(format!("{today}.jsonl"))).unwrap();
        let usage: Value = serde_json::from_str(site.run(&["usage", "--json"]).await.answer()).unwrap();
        assert!(usage[0]["calls"] == charges && usage[0]["usage"]["usd"].as_f64() > Some(0.0), "{usage}");

        let shown: [(&[&str], &[&str]); 9] = [
            (&["sessions", "list"], &["trip", "errand", "unfinished", "telegram:7"]),
            (&["sessions", "show", "trip"], &["Svolvaer", "浮标"]),
            (&["trace", "trip", "--all"], &["sub_agent", "It marks a reef."]),
            (&["trace", "errand", "--all"], &["may exec use the network?", "after a shutdown", "Stopped"]),
            (
                &["trace", "-a", "unlucky", "mishaps", "--all"],
                &["guard", "elided", "repair", "FAILED", "dropped"],
            ),
            (&["cron", "list"], &["Water the oak", "2999", "Air the sails"]),
            (&["skills", "list"], &["tides"]),
            (&["grants", "list"], &["network", "env:TIDES_KEY"]),
            (&["pair", "list"], &["telegram:9"]),
        ];
        for (command, parts) in shown {
            let ran = site.run(command).await;
            parts.iter().for_each(|part| has(ran.answer(), part));
        }
        let search = async |query| call(site, "search_memory", json!({"query": query})).await.unwrap();
        has(search("voyage").await, "Svolvaer");
        has(search("ferry").await, "is booked");
        lacks(search("locker").await, "walrus");
    }
}

#[tokio::test]
async fn a_server_knows_its_people_and_where_it_was() {
    for Scene { site, telegram, slack } in &scenes().await {
        let _server = site.serve().await;
        seen(telegram, |state| state.texts(GUEST).iter().any(|text| text.contains("Low tide at noon.")))
            .await;
        until(slack, "a look at what it missed", |state| {
            state
                .calls_of("conversations.history")
                .iter()
                .any(|call| call.parameters["channel"] == Slack::DIRECT)
        })
        .await;

        telegram.write(GUEST, GUEST, "Do you know me?");
        let asked = async || turns_asked(site).into_iter().find(|it| it.prompt().contains("Do you know me?"));
        let request = eventually("the guest's turn", asked).await;
        has(request.system(), "kelp");
        has(&request.raw, "Any news?");
        lacks(&request.raw, "Miso");
    }
}

/// A turn, a pairing code and a pass lapse, so this runs the library at the time when they were written.
#[tokio::test]
async fn what_would_lapse_holds_at_its_own_time() {
    for Scene { site, .. } in &scenes().await {
        let crashed: Timestamp =
            events(site, "unfinished").pop().unwrap()["at"].as_str().unwrap().parse().unwrap();
        let clock = Arc::new(Shifted(crashed.duration_since(Timestamp::now())));
        let pairings = Pairings::new(&site.home().join("channels"), "telegram");
        assert_eq!(pairings.pending(clock.now()).unwrap()[0].sender, STRANGER.to_string());

        fs::remove_file(site.workspace().join("log.txt")).unwrap();
        let mut service = Service::new(builder(site).clock(clock)).unwrap();
        service.start().await.unwrap();
        let ended =
            async || events(site, "unfinished").into_iter().find(|event| event["type"] == "turn_ended");
        assert_eq!(eventually("its end", ended).await["status"], "answered");
        assert!(!site.workspace().join("log.txt").exists(), "its call ran again");

        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = format!("http://{}/page/jobs", listener.local_addr().unwrap());
        tokio::spawn(axum::serve(listener, service.page().routes()).into_future());
        let pass = fs::read_to_string(site.home().join(PASS_FILE)).unwrap();
        let jobs = peacrab_net::builder().no_proxy().build().unwrap().get(address).bearer_auth(pass).send();
        has(jobs.await.unwrap().text().await.unwrap(), r#""delivered_to":"telegram:7""#);
    }
}

struct Shifted(SignedDuration);

impl Clock for Shifted {
    fn now(&self) -> Timestamp {
        SystemClock.now() + self.0
    }

    fn sleep(&self, duration: Duration) -> BoxFuture<'static, ()> {
        SystemClock.sleep(duration)
    }
}
