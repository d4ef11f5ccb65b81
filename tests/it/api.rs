//! The OpenAI-compatible API.

use peacrab_testkit::{Gate, Script, Site, answer};
use serde_json::{Value, json};

use crate::support::*;

#[tokio::test]
async fn pitfall_37_loopback_earns_nothing_and_foreign_pages_are_refused() {
    let site = site();
    site.configure("gateway.origins = [\"https://chat.example\"]");
    let server = site.serve().await;
    let get = |path: &str| server.client.get(format!("{}{path}", server.origin));
    let post = || server.client.post(format!("{}/v1/chat/completions", server.origin)).body("{}");
    for (request, status) in [
        (get("/healthz"), 200),
        (get("/v1/models"), 401),
        (get(&format!("/v1/models?token={}", Site::TOKEN)), 401),
        (get("/elsewhere"), 401),
        (post(), 401),
        (post().bearer_auth(""), 401),
        (post().bearer_auth(&Site::TOKEN[..5]), 401),
        (post().header("x-forwarded-for", "127.0.0.1"), 401),
        (post().header("origin", "https://chat.example"), 401),
        (get("/v1/models").bearer_auth(Site::TOKEN), 200),
        (get("/v1/models").bearer_auth(Site::TOKEN).header("origin", "https://chat.example"), 200),
        (get("/v1/models").bearer_auth(Site::TOKEN).header("origin", "https://chat.example.org"), 403),
        (get("/v1/models").bearer_auth(Site::TOKEN).header("origin", "null"), 403),
    ] {
        let described = format!("{request:?}");
        assert_eq!(request.send().await.unwrap().status(), status, "{described}");
    }
    let preflight =
        server.client.request(reqwest::Method::OPTIONS, format!("{}/v1/chat/completions", server.origin));
    let preflight = preflight.header("origin", "https://chat.example").send().await.unwrap();
    assert_eq!(preflight.headers()["access-control-allow-origin"], "https://chat.example");
}

#[tokio::test]
async fn without_user_the_request_is_the_whole_history() {
    for site in sites() {
        site.model.otherwise(|request| Script::say(request.texts("assistant").join("+") + "."));
        let server = site.serve().await;
        let messages = json!([
            {"role": "system", "content": "Speak French."},
            {"role": "assistant", "content": "a0"},
            {"role": "user", "content": [{"type": "text", "text": "u1"}]},
            {"role": "assistant", "content": null, "tool_calls": [{"id": "x"}]},
            {"role": "tool", "tool_call_id": "x", "content": "t1"},
            {"role": "assistant", "content": "a1"},
            {"role": "user", "content": "u2"},
        ]);
        for _ in 0..2 {
            let response = server.post(&json!({"model": "main", "messages": messages})).send().await.unwrap();
            assert_eq!(answer(response).await, "a0+a1.");
        }
        assert!(site.model.request(0).await.system().ends_with("\n\nSpeak French."));
        has(site.model.request(0).await.raw, "t1");
        let response =
            server.post(&json!({"model": "main", "user": "u", "messages": messages})).send().await.unwrap();
        assert_eq!(answer(response).await, ".");
        assert_eq!(site.ask("u", "the same session").await.answer(), "..");
    }
}

#[tokio::test]
async fn text_streams_while_the_model_is_still_writing() {
    let (site, gate) = (site(), Gate::default());
    site.model.will([Script::say("Looking").hold(&gate).call("list_dir", "{}"), Script::say("Nothing.")]);
    let server = site.serve().await;
    let (mut response, mut seen) = (server.send("s", "go").await, String::new());
    assert_eq!(response.headers()["content-type"], "text/event-stream");
    while !seen.contains("Looking") {
        seen += str::from_utf8(&response.chunk().await.unwrap().unwrap()).unwrap();
    }
    gate.open();
    assert_eq!(answer(response).await, "\n\nNothing.");
}

#[tokio::test]
async fn a_limit_is_told_and_a_failure_is_an_error_that_clients_do_not_resend() {
    let site = site();
    site.configure("agents.main.max_iterations = 1");
    let server = site.serve().await;
    for stream in [false, true] {
        site.model.will([
            Script::use_tool("list_dir", "{}"),
            Script::say("So far."),
            Script::refuse(401, "bad key"),
        ]);
        let limited = answer(server.message("s", "go", stream).send().await.unwrap()).await;
        assert!(
            limited.starts_with("So far.\n\nStopped early because the limit of 1 tool round"),
            "{limited}"
        );

        let failed = server.message("s", "go", stream).send().await.unwrap();
        assert_eq!(failed.status(), if stream { 200 } else { 502 });
        assert!(stream || failed.headers()["x-should-retry"] == "false");
        has(failed.text().await.unwrap(), "Check providers.fake.api_key");
    }
}

#[tokio::test]
async fn one_idempotency_key_is_one_turn() {
    let (site, gate) = (site(), Gate::default());
    site.model.will([Script::say("once").hold(&gate).text(" only")]);
    let server = site.serve().await;
    let send = async |text: &str| {
        let body = json!({"model": "main", "stream": true, "messages": [{"role": "user", "content": text}]});
        server.post(&body).header("idempotency-key", "k/1").send().await.unwrap()
    };
    // The first client goes away; the turn does not.
    drop(send("pay").await);
    let during = send("pay").await;
    gate.open();
    assert_eq!(answer(during).await, "once only");
    assert_eq!(answer(send("pay").await).await, "once only");
    assert_eq!(send("something else").await.status(), 422);
    assert_eq!(site.model.requests().len(), 1);
}

#[tokio::test]
async fn bad_requests_get_errors_that_name_the_cause() {
    let site = site();
    let server = site.serve().await;
    let saying =
        |content: Value| json!({"model": "main", "messages": [{"role": "user", "content": content}]});
    for (body, status, cause) in [
        (json!("nonsense"), 400, "cannot read the request"),
        (json!({"model": "main", "messages": [{"role": "wizard"}]}), 400, "messages[0].role"),
        (json!({"model": "main", "messages": []}), 400, "from the user"),
        (json!({"model": "main", "messages": [{"role": "assistant", "content": "x"}]}), 400, "from the user"),
        (
            json!({"model": "gpt-4o", "messages": [{"role": "user", "content": "x"}]}),
            404,
            "the agents are: main",
        ),
        (json!({"model": "main", "n": 2, "messages": []}), 400, "n must be 1"),
        (saying(json!(" \n")), 400, "empty"),
        (saying(json!([{"type": "image_url", "image_url": {"url": "x"}}])), 400, "image_url"),
    ] {
        let response = server.post(&body).send().await.unwrap();
        assert_eq!(response.status(), status);
        let error: Value = serde_json::from_str(&response.text().await.unwrap()).unwrap();
        has(error["error"]["message"].as_str().unwrap(), cause);
    }
}
