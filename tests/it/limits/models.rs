//! What comes from a model.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use axum::{http::StatusCode, response::IntoResponse};
use peacrab_testkit::Script;
use serde_json::json;

use super::*;

const EVENTS: &str = "text/event-stream";
const JSON: &str = "application/json";

fn endless_deltas(delta: Value) -> Body {
    endless(format!("data: {}\n\n", json!({"choices": [{"index": 0, "delta": delta}]})))
}

/// What `ask` says of a model that always answers so. It must be asked only once.
async fn said_of(status: StatusCode, media_type: &'static str, body: fn() -> Body) -> String {
    let (site, asked) = (site(), Arc::new(AtomicUsize::new(0)));
    let count = asked.clone();
    let origin = source(move |_| {
        count.fetch_add(1, Relaxed);
        (status, [("content-type", media_type)], body()).into_response()
    })
    .await;
    site.write_config(format!(
        "providers.p = {{ api = 'openai-chat', base_url = '{origin}', api_key = 'k' }}\nagents.main.model = 'p/m'"
    ));
    let said = said(&site, &["ask", "x"]).await;
    assert_eq!(asked.load(Relaxed), 1);
    said
}

#[tokio::test]
async fn a_runaway_reply_is_given_up_and_not_paid_for_twice() {
    let cases: [(_, _, fn() -> Body); 7] = [
        ("64 MB", EVENTS, endless_line),
        ("4 MB", JSON, endless_line),
        ("4 MB", EVENTS, || endless_deltas(json!({"content": "word ".repeat(10_000)}))),
        ("4 MB", EVENTS, || endless_deltas(json!({"reasoning_content": "word ".repeat(10_000)}))),
        ("4 MB", EVENTS, || {
            let function = json!({"name": "list_dir", "arguments": "0,".repeat(10_000)});
            endless_deltas(json!({"tool_calls": [{"index": 0, "id": "a", "function": function}]}))
        }),
        ("250000 JSON values", EVENTS, || format!("data: {{\"error\": {}}}\n\n", wide_json()).into()),
        ("250000 JSON values", JSON, || format!("{{\"error\": {}}}", wide_json()).into()),
    ];
    for (figure, media_type, body) in cases {
        refused("A model's reply", figure, &said_of(StatusCode::OK, media_type, body).await);
    }
}

#[tokio::test]
async fn a_huge_error_still_gives_its_status() {
    let bodies: [fn() -> Body; 2] = [endless_line, || wide_json().into()];
    for body in bodies {
        has(said_of(StatusCode::BAD_REQUEST, JSON, body).await, "HTTP 400");
    }
}

#[tokio::test]
async fn the_model_is_told_of_calls_past_a_limit_and_the_turn_goes_on() {
    let listing = |path: String| Script::use_tool("list_dir", format!("{{\"path\": {path}}}"));
    let told = async |reply| {
        let site = site();
        site.model.will([reply, Script::say("I see")]);
        has(said(&site, &["ask", "x"]).await, "I see");
        site.model.request(1).await.results().last().unwrap().to_string()
    };
    let many = (0..1000).fold(Script::default(), |reply, n| reply.call("list_dir", json!({"path": n})));
    refused("Calls in a reply", "32", &told(many).await);
    refused("A call's arguments", "250000 JSON values", &told(listing(wide_json())).await);
    has(told(listing("[".repeat(100_000))).await, "recursion limit exceeded");
}

#[tokio::test]
async fn punctuation_in_a_string_counts_for_nothing() {
    let (site, table) = (site(), "\"a\\\",[{\n".repeat(100_000));
    site.model
        .will([Script::use_tool("write_file", json!({"path": "t", "content": table})), Script::say("ok")]);
    said(&site, &["ask", "x"]).await;
    assert!(site.get("t") == table.as_bytes());
}
