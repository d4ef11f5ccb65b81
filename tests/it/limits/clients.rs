//! What comes from the clients of a server, which must outlive it all.

use futures_util::{SinkExt, StreamExt};
use peacrab_testkit::{Gate, Script, answer};
use serde_json::json;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
};
use tokio_websockets::{ClientBuilder, Message};

use super::*;
use crate::channels::{harness::eventually, telegram::free_port};

const COMPLETIONS: &str = "/v1/chat/completions";
const PAGE: &str = "/page/messages?agent=main&session=s";

fn head(path: &str, body_bytes: usize) -> String {
    let headers = format!("Host: h\r\nConnection: close\r\nAuthorization: Bearer {}", Site::TOKEN);
    format!("POST {path} HTTP/1.1\r\n{headers}\r\nContent-Length: {body_bytes}\r\n\r\n")
}

/// Sends `start` and then `filler` without end, and returns all that comes back until the server hangs up.
async fn exchange(address: &str, start: impl AsRef<[u8]>, filler: &[u8]) -> String {
    let address = address.trim_start_matches("http://");
    let mut stream = eventually("a listener", async || TcpStream::connect(address).await.ok()).await;
    let ((mut reader, mut writer), mut response) = (stream.split(), Vec::new());
    let send = async {
        _ = writer.write_all(start.as_ref()).await;
        while !filler.is_empty() && writer.write_all(filler).await.is_ok() {}
    };
    _ = tokio::join!(send, reader.read_to_end(&mut response));
    String::from_utf8_lossy(&response).into()
}

fn saying(content: &str) -> String {
    format!(r#"{{"model": "main", "messages": [{{"role": "user", "content": {content}}}]}}"#)
}

async fn answering(config: &str) -> (Site, Server) {
    let site = site();
    site.configure(config);
    site.model.otherwise(|_| Script::say("Still here"));
    let server = serve(&site).await;
    (site, server)
}

#[tokio::test]
async fn requests_that_are_endless_wide_or_deep() {
    let (_site, server) = answering("").await;
    let (origin, filler) = (&server.origin, [b'a'; 1 << 16]);
    for (input, figure, path) in [
        ("A request's body", "40 MB", COMPLETIONS),
        ("A request's body", "40 MB", "/v1/approvals/a"),
        ("A request's body", "40 MB", PAGE),
        ("A webhook", "1 MB", "/hooks/ci"),
    ] {
        let response = exchange(origin, head(path, 1 << 30), &filler).await;
        has(&response, "HTTP/1.1 413");
        refused(input, figure, &response);
    }
    let post = async |path, body: String| exchange(origin, head(path, body.len()) + &body, b"").await;
    for (input, figure, path, body) in [
        ("A request's body", "250000 JSON values", COMPLETIONS, saying(&wide_json())),
        ("A request's body", "250000 JSON values", PAGE, wide_json()),
        ("A message", "4 MB", COMPLETIONS, saying(&format!("\"{}\"", "x".repeat(5 << 20)))),
    ] {
        let response = post(path, body).await;
        has(&response, "HTTP/1.1 413");
        refused(input, figure, &response);
    }
    has(post("/v1/approvals/a", wide_json()).await, "HTTP/1.1 400");
    has(post(COMPLETIONS, saying(&"[".repeat(100_000))).await, "recursion limit exceeded");

    stated("An address and headers", "64 KB");
    for (start, filler) in [("GET /", &filler[..]), ("GET / HTTP/1.1\r\n", b"a: b\r\n")] {
        has(exchange(origin, start, filler).await, "HTTP/1.1 431");
    }
    let with_cookie = server.message("s", "Hello", false).header("cookie", "a".repeat(60 << 10));
    assert_eq!(answer(with_cookie.send().await.unwrap()).await, "Still here");
}

#[tokio::test]
async fn a_long_history_is_within_the_limits() {
    let (_site, server) = answering("").await;
    let message = json!({"role": "user", "content": [{"type": "text", "text": "Hello"}]});
    let request = server.post(&json!({"model": "main", "messages": vec![message; 10_000]}));
    assert_eq!(answer(request.send().await.unwrap()).await, "Still here");
}

#[tokio::test]
async fn silent_clients_are_dropped_and_one_that_waits_for_an_answer_is_not() {
    let (site, server) = answering("gateway.idle_timeout_secs = 1").await;
    let (origin, gate) = (&server.origin, Gate::default());
    site.model.will([Script::default().hold(&gate).text("At last")]);
    let waiting = server.send("s", "Hello").await;
    let trickle = async {
        let mut stream = TcpStream::connect(origin.trim_start_matches("http://")).await.unwrap();
        stream.write_all(head("/hooks/ci", 1 << 20).as_bytes()).await.unwrap();
        eventually("a hang-up", async || stream.write_all(b"a").await.err()).await
    };
    let (silent, in_head, in_body, kept_alive, _) = tokio::join!(
        exchange(origin, "", b""),
        exchange(origin, "GET /healthz HT", b""),
        exchange(origin, head(COMPLETIONS, 100) + "{", b""),
        exchange(origin, "GET /healthz HTTP/1.1\r\nHost: h\r\n\r\n", b""),
        trickle,
    );
    assert_eq!([silent, in_head], ["", ""]);
    has(&in_body, "HTTP/1.1 408");
    has(&in_body, "gateway.idle_timeout_secs");
    has(kept_alive, "HTTP/1.1 200");
    gate.open();
    assert_eq!(answer(waiting).await, "At last");
}

#[tokio::test]
async fn a_flood_of_messages_fills_only_its_own_session() {
    let (site, server) = answering("").await;
    site.model.will([Script::default().stall()]);
    let mut waiting = Vec::new();
    for _ in 0..64 {
        waiting.push(server.send("s", "Hello").await.error_for_status().unwrap());
    }
    refused("Queued in a session", "64 unanswered", &server.send("s", "Hello").await.text().await.unwrap());
    site.model.request(0).await;
    assert_eq!(server.ask("other", "Hello").await, "Still here");
}

#[tokio::test]
async fn the_bridge() {
    let address = format!("127.0.0.1:{}", free_port());
    let (_site, server) =
        answering(&format!("channels.bridge = {{ token = 'bridge-secret-1', listen = '{address}' }}")).await;
    has(exchange(&address, "GET / HTTP/1.1\r\na: ", &[b'a'; 1 << 16]).await, "HTTP/1.1 400");

    let uri = format!("ws://{address}");
    let client = ClientBuilder::new().uri(&uri).unwrap();
    let client =
        client.add_header("authorization".parse().unwrap(), "Bearer bridge-secret-1".parse().unwrap());
    let (mut socket, _) = client.unwrap().connect().await.unwrap();
    let text = |frame: Option<Result<Message, _>>| frame.unwrap().unwrap().as_text().unwrap().to_owned();
    has(text(socket.next().await), "ready");
    socket.send(Message::text(format!(r#"{{"a": {}, "type": "done"}}"#, wide_json()))).await.unwrap();
    refused("The bridge", "250000 JSON values", &text(socket.next().await));

    // The head of a masked text frame of a gigabyte.
    let head = [&[0x81, 0xff][..], &(1_u64 << 30).to_be_bytes(), &[0; 4]].concat();
    socket.get_mut().write_all(&head).await.unwrap();
    stated("The bridge", "40 MB");
    server.logged(&(40 << 20).to_string()).await;
    assert_eq!(server.ask("s", "Hello").await, "Still here");
}
