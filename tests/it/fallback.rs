//! The fallback chain.

use std::time::Duration;

use peacrab_testkit::{Dialect, FakeModel, Script, Site, answer};
use serde_json::json;

use crate::support::*;

/// A site whose primary is its own fake, and whose fallback speaks another dialect.
fn with_spare(settings: &str) -> (Site, FakeModel) {
    let (site, spare) = (site(), FakeModel::start());
    site.configure(&format!(
        "agents.main.fallbacks = [\"spare/m\"]\n{settings}\n[providers.spare]\n{}",
        spare.provider(Dialect::Anthropic)
    ));
    spare.otherwise(|_| Script::say("spare"));
    (site, spare)
}

#[tokio::test]
async fn a_failing_primary_costs_one_try_and_later_processes_do_not_wait_on_it() {
    let long_wait = Script::refuse(429, "slow down").header("retry-after", 50);
    for failure in [
        long_wait,
        Script::refuse(500, "oops"),
        Script::refuse(529, "Overloaded"),
        Script::refuse(401, "no"),
        Script::default().stall(),
    ] {
        let (site, _spare) = with_spare("providers.fake.first_token_timeout_secs = 0.3");
        site.model.will([failure]);
        for _ in 0..2 {
            assert_eq!(site.ask("s", "hi").await.answer(), "spare");
        }
        assert_eq!(site.model.requests().len(), 1);
        has(site.run(&["trace"]).await.answer(), "spare/m");
    }
}

#[tokio::test]
async fn a_primary_that_refuses_connections_is_passed_over_with_no_wait() {
    let site = site();
    // Bound and never listening, so that nothing else can have the port.
    let closed = tokio::net::TcpSocket::new_v4().unwrap();
    closed.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let agent = "agents.dead = { model = \"dead/m\", fallbacks = [\"fake/m\"] }";
    site.configure(&format!(
        "{agent}\nproviders.dead.base_url = \"http://{}\"",
        closed.local_addr().unwrap()
    ));
    site.model.will([Script::say("ok")]);
    let (peacrab, _frozen) = embed(&site, []);
    let ticket =
        peacrab.bus().send(peacrab::Inbound::new(peacrab::SessionKey::new("dead", "s"), "hi")).unwrap();
    assert_eq!(ticket.outcome().await.unwrap().answer, "ok");
}

#[tokio::test]
async fn a_hanging_primary_gets_half_a_minute_and_is_tried_again_after_its_cooldown() {
    let (site, _spare) = with_spare("");
    let (peacrab, clock) = embed(&site, []);
    site.model.will([Script::default().stall(), Script::say("back")]);
    let ticket = send(&peacrab, "s", "hi");
    site.model.request(0).await;
    clock.advance(Duration::from_secs(30));
    assert_eq!(ticket.outcome().await.unwrap().answer, "spare");
    for (seconds, answer) in [(299, "spare"), (2, "back")] {
        clock.advance(Duration::from_secs(seconds));
        assert_eq!(peacrab.ask("s", "hi").await.unwrap().answer, answer);
    }
}

#[tokio::test]
async fn pitfall_16_a_limit_cools_one_key_of_one_model_and_a_bad_request_none() {
    let site = site();
    site.configure(&format!(
        "agents.main.fallbacks = [\"fake/b\", \"fake/c\"]\nproviders.fake.api_keys = [\"{}-2\"]",
        FakeModel::KEY
    ));
    let (peacrab, _frozen) = embed(&site, []);
    let tried = async |statuses: &[u16]| {
        site.model.will(
            statuses
                .iter()
                .map(|status| Script::refuse(*status, "no").header("retry-after", 3000))
                .chain([Script::say("ok")]),
        );
        assert_eq!(peacrab.ask("s", "hi").await.unwrap().answer, "ok");
        let name = |request: &peacrab_testkit::Received| {
            format!("{}{}", request.body["model"].as_str().unwrap(), &request.key[FakeModel::KEY.len()..])
        };
        site.model.take_requests().iter().map(name).collect::<Vec<_>>()
    };
    assert_eq!(tried(&[400, 400]).await, ["m", "b", "c"]);
    assert_eq!(tried(&[429]).await, ["m", "m-2"]);
    assert_eq!(tried(&[429, 503]).await, ["m-2", "b", "c"]);
    assert_eq!(tried(&[]).await, ["c"]);
}

#[tokio::test]
async fn when_all_fail_the_user_hears_from_each_and_the_message_is_kept() {
    let (site, spare) = with_spare("");
    site.model.will([Script::refuse(402, "out of credit")]);
    spare.will([Script::refuse(429, "limited").header("retry-after", 900)]);
    let ran = site.ask("s", "my question").await;
    for part in [
        "- fake/m: HTTP 402: out of credit",
        "- spare/m: HTTP 429: limited. It asks for a wait of 900 s",
        "kept",
    ] {
        has(ran.error(), part);
    }
    site.model.otherwise(|request| Script::say(request.prompt()));
    has(site.ask("s", "continue").await.answer(), "my question");
}

#[tokio::test]
async fn a_failure_in_mid_stream_shows_no_text_twice_and_repeats_no_side_effect() {
    let half = "The capital of France ";
    for rest in ["is Paris.", "The capital of France is Paris."] {
        let (site, spare) = with_spare("");
        site.put("n", "1");
        let edit = || json!({"path": "n", "old_text": "1", "new_text": "1x"});
        site.model.will([
            Script::use_tool("edit_file", edit()),
            Script::say(half).call("edit_file", edit()).broken_off(),
        ]);
        spare.will([Script::say(&rest[..5]).text(&rest[5..])]);
        let server = site.serve().await;
        let send = async |stream| {
            server.message("s", "go", stream).header("idempotency-key", "k").send().await.unwrap()
        };
        for stream in [true, false] {
            assert_eq!(answer(send(stream).await).await, "The capital of France is Paris.");
        }
        assert_eq!(
            (site.get("n"), spare.request(0).await.texts("assistant")),
            (b"1x".into(), vec![half.into()])
        );
    }
}

#[tokio::test]
async fn a_fallback_with_a_small_window_does_not_shrink_the_primarys() {
    let (site, spare) = with_spare("");
    let (peacrab, clock) = embed(&site, []);
    site.model.will([Script::refuse(503, "down"), Script::say("back")]);
    spare.will([Script::refuse(400, "prompt is too long: 9000 tokens > 4000 maximum")]);
    assert_eq!(peacrab.ask("s", "hi").await.unwrap().answer, "spare");
    clock.advance(Duration::from_secs(60));
    has(peacrab.ask("s", "/context").await.unwrap().answer, "of 128000 tokens");
}

#[tokio::test]
async fn a_model_chosen_by_hand_has_no_fallback() {
    let (site, spare) = with_spare("");
    site.model.will([Script::refuse(401, "no")]);
    site.run(&["ask", "-m", "fake/private", "hi"]).await.error();
    assert!(spare.requests().is_empty());
}

#[tokio::test]
async fn an_empty_reply_or_a_refused_image_goes_to_the_fallback() {
    let (site, spare) = with_spare("");
    let picture = site.home().join("a.png");
    image::RgbImage::new(2, 2).save(&picture).unwrap();
    site.model.will([Script::say(" "), Script::refuse(400, "unknown variant `image_url`")]);
    assert_eq!(site.ask("s", "hi").await.answer(), "spare");
    assert_eq!(site.run(&["ask", "--attach", picture.to_str().unwrap()]).await.answer(), "spare");
    assert_eq!(spare.request(1).await.images().len(), 1);
}

#[tokio::test]
async fn a_refused_image_is_kept_for_a_fallback_that_was_down() {
    let (site, spare) = with_spare("");
    let picture = site.home().join("a.png");
    image::RgbImage::new(2, 2).save(&picture).unwrap();
    site.model.otherwise(|request| match request.images().len() {
        0 => Script::say("blind"),
        _ => Script::refuse(400, "unknown variant `image_url`"),
    });
    spare.will([Script::refuse(529, "Overloaded").header("retry-after", 100)]);
    assert_eq!(site.run(&["ask", "-s", "s", "--attach", picture.to_str().unwrap()]).await.answer(), "blind");
    has(site.model.request(1).await.raw, "The image a.png cannot be shown");
    assert_eq!(site.ask("s", "look again").await.answer(), "spare");
    assert_eq!(spare.request(1).await.images().len(), 1);
}
