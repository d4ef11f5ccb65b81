//! A scripted model on a real socket. It refuses what the vendors refuse.

mod dialects;
mod received;
mod render;
mod rules;
mod script;

use std::{
    collections::VecDeque,
    sync::{Arc, Mutex},
};

use axum::{
    Json, Router,
    body::Bytes,
    extract::{DefaultBodyLimit, State},
    http::{HeaderMap, StatusCode, Uri},
    response::{IntoResponse, Response},
    serve::ListenerExt,
};
use serde_json::{Value, json};
use tokio::{net::TcpSocket, sync::watch, task::JoinHandle};

pub use received::Received;
pub use rules::check;
pub use script::{Gate, Script};

/// A wire dialect.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dialect {
    /// OpenAI Chat Completions.
    Chat,
    /// Anthropic Messages.
    Anthropic,
    /// OpenAI Responses.
    Responses,
    /// Google Gemini.
    Gemini,
}

impl Dialect {
    /// All of them.
    pub const ALL: [Self; 4] = [Self::Chat, Self::Anthropic, Self::Responses, Self::Gemini];
}

type Responder = Box<dyn FnMut(&Received) -> Script + Send>;

#[derive(Default)]
struct Shared {
    queue: Mutex<VecDeque<Script>>,
    responder: Mutex<Option<Responder>>,
    received: watch::Sender<Vec<Received>>,
    pages: Mutex<Vec<(&'static str, Value)>>,
    refusals: Mutex<Vec<String>>,
}

/// The server. If it has refused a request, dropping it fails the test.
pub struct FakeModel {
    origin: String,
    shared: Arc<Shared>,
    server: JoinHandle<()>,
}

impl FakeModel {
    /// It takes this key, and any that starts so.
    pub const KEY: &str = "sk-fake-0123456789";

    /// Starts it on loopback, in the current runtime.
    pub fn start() -> Self {
        let socket = TcpSocket::new_v4().expect("a socket");
        socket.bind(([127, 0, 0, 1], 0).into()).expect("a free port");
        let origin = format!("http://{}", socket.local_addr().expect("it is bound"));
        let listener =
            socket.listen(4096).expect("it is bound").tap_io(|stream| _ = stream.set_nodelay(true));
        let shared = Arc::new(Shared::default());
        let router =
            Router::new().fallback(respond).layer(DefaultBodyLimit::max(48 << 20)).with_state(shared.clone());
        let server =
            tokio::spawn(async { axum::serve(listener, router).await.expect("it serves until dropped") });
        Self { origin, shared, server }
    }

    /// Its scheme, host and port.
    pub fn origin(&self) -> &str {
        &self.origin
    }

    /// The body of a `[providers.NAME]` table that reaches it.
    pub fn provider(&self, dialect: Dialect) -> String {
        let (api, path) = match dialect {
            Dialect::Chat => ("openai-chat", "/v1"),
            Dialect::Anthropic => ("anthropic", ""),
            Dialect::Responses => ("openai-responses", "/v1"),
            Dialect::Gemini => ("gemini", "/v1beta"),
        };
        format!("api = \"{api}\"\nbase_url = \"{}{path}\"\napi_key = \"{}\"\n", self.origin, Self::KEY)
    }

    /// Queues replies, one for each request.
    pub fn will(&self, scripts: impl IntoIterator<Item = Script>) {
        self.shared.queue.lock().expect("not poisoned").extend(scripts);
    }

    /// Sets how it replies when the queue is empty.
    pub fn otherwise(&self, responder: impl FnMut(&Received) -> Script + Send + 'static) {
        *self.shared.responder.lock().expect("not poisoned") = Some(Box::new(responder));
    }

    /// Answers requests for `path` with this, as a local server tells of its models.
    pub fn tell(&self, path: &'static str, page: Value) {
        self.shared.pages.lock().expect("not poisoned").push((path, page));
    }

    /// The requests so far.
    pub fn requests(&self) -> Vec<Received> {
        self.shared.received.borrow().clone()
    }

    /// The requests so far, which it then forgets.
    pub fn take_requests(&self) -> Vec<Received> {
        self.shared.received.send_replace(Vec::new())
    }

    /// Waits for the request at `index`.
    pub async fn request(&self, index: usize) -> Received {
        let mut received = self.shared.received.subscribe();
        received.wait_for(|all| all.len() > index).await.expect("the sender is ours")[index].clone()
    }
}

impl Drop for FakeModel {
    fn drop(&mut self) {
        self.server.abort();
        let refusals = self.shared.refusals.lock().expect("not poisoned");
        if std::thread::panicking() {
            eprintln!("the fake model's refusals: {refusals:#?}");
        } else {
            assert!(refusals.is_empty(), "the fake model refused: {refusals:#?}");
        }
    }
}

async fn respond(State(shared): State<Arc<Shared>>, uri: Uri, headers: HeaderMap, raw: Bytes) -> Response {
    let header = |name| headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default();
    let bearer = header("authorization").trim_start_matches("Bearer ");
    if let Some((_, page)) =
        shared.pages.lock().expect("not poisoned").iter().find(|(path, _)| *path == uri.path())
    {
        return Json(page.clone()).into_response();
    }
    let (dialect, key) = match uri.path().trim_start_matches("/openai") {
        "/v1/audio/transcriptions" => return transcribe(bearer, &raw),
        "/v1/chat/completions" => (Dialect::Chat, bearer),
        "/v1/responses" => (Dialect::Responses, bearer),
        "/v1/messages" if header("anthropic-version") == "2023-06-01" => {
            (Dialect::Anthropic, header("x-api-key"))
        }
        path if path.starts_with("/v1beta/models/")
            && path.ends_with(":streamGenerateContent")
            && uri.query() == Some("alt=sse") =>
        {
            (Dialect::Gemini, header("x-goog-api-key"))
        }
        _ => return error(StatusCode::NOT_FOUND, "not_found_error", "Not found"),
    };
    if !key.starts_with(FakeModel::KEY) {
        return error(StatusCode::UNAUTHORIZED, "authentication_error", &format!("Invalid API key: {key}"));
    }
    let request = Received::new(dialect, uri, key, String::from_utf8_lossy(&raw).into_owned());
    let script = check(dialect, &request.body).and_then(|()| {
        let queued = shared.queue.lock().expect("not poisoned").pop_front();
        let made = || Some(shared.responder.lock().expect("not poisoned").as_mut()?(&request));
        queued.or_else(made).ok_or_else(|| "no reply is scripted".into())
    });
    match script {
        Ok(script) => {
            let input_tokens = script.input_tokens.unwrap_or(
                (request.raw.len() - request.images().iter().map(|it| it.len()).sum::<usize>()) / 4,
            );
            shared.received.send_modify(|all| all.push(request));
            render::response(dialect, script, input_tokens)
        }
        Err(why) => {
            shared
                .refusals
                .lock()
                .expect("not poisoned")
                .push(format!("{why}: {:.2000}", request.raw.rsplit("workspace").next().unwrap_or_default()));
            error(StatusCode::BAD_REQUEST, "invalid_request_error", &why)
        }
    }
}

/// Hears what follows `says:` in the audio, up to a NUL.
fn transcribe(key: &str, form: &[u8]) -> Response {
    let form = String::from_utf8_lossy(form);
    let extension = form
        .split_once("name=\"file\"; filename=\"")
        .and_then(|(_, rest)| rest.split('"').next()?.rsplit('.').next());
    let is_supported =
        extension.is_some_and(|it| ["flac", "mp3", "mp4", "m4a", "ogg", "wav", "webm"].contains(&it));
    match form.split_once("says:").and_then(|(_, rest)| rest.split('\0').next()) {
        Some(text) if is_supported && key == FakeModel::KEY && form.contains("name=\"model\"") => {
            Json(json!({"text": text, "usage": {"type": "tokens", "input_tokens": 200, "output_tokens": 10, "total_tokens": 210}})).into_response()
        }
        _ => error(StatusCode::BAD_REQUEST, "invalid_request_error", "Invalid file format."),
    }
}

fn error(status: StatusCode, kind: &str, message: &str) -> Response {
    (status, Json(json!({"type": "error", "error": {"type": kind, "message": message}}))).into_response()
}
