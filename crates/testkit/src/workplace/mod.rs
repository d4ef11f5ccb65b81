//! Feishu and DingTalk on a real socket. Both trade an app's secret for a token, push messages over a
//! WebSocket and take replies over HTTP. Each refuses what its documentation rules out.

mod dingtalk;
mod feishu;
mod markdown;
mod server;

use std::{
    collections::{BTreeMap, HashMap, HashSet, VecDeque},
    fmt::Debug,
    time::{Duration, Instant},
};

use axum::{extract::ws::Message, response::Response};
pub use dingtalk::DingTalk;
pub use feishu::Feishu;
use serde_json::Value;

use crate::hosted::{Hosted, Record, merged, string};

/// The app's id.
pub const APP_ID: &str = "app-4242";
/// The app's secret.
pub const SECRET: &str = "fake-app-secret-0123456789";

/// What differs between the services.
pub trait Protocol: Send + Sync + 'static {
    /// Whether a push that was not acknowledged comes again on the next connection.
    const PUSHES_AGAIN: bool;

    /// Answers a call. An `Err` is a call that no client should have made.
    fn answer(state: &mut State, call: &Call) -> Result<Response, (String, Response)>;

    /// Takes a frame from the client.
    fn hear(state: &mut State, frame: Message) -> Result<(), String>;
}

/// The server.
pub type Fake<P> = Hosted<State, P>;

/// All that has happened.
#[derive(Default)]
pub struct State {
    /// Its scheme, host and port.
    pub origin: String,
    /// The bot's messages, as they now stand.
    pub posts: Vec<Post>,
    /// Every call, in order.
    pub calls: Vec<Call>,
    /// The frames of each push that awaits its acknowledgement.
    pub unacknowledged: BTreeMap<String, Vec<Message>>,
    /// How many connections were opened.
    pub connections: u32,
    /// Whether the last of them is open.
    pub is_connected: bool,
    /// How many pings the client sent.
    pub pings: u32,
    /// The tokens that are good.
    pub tokens: HashSet<String>,
    /// How long a new token lasts, in seconds.
    pub token_life: u32,
    /// What it refused.
    pub refusals: Vec<String>,
    last_id: u64,
    tickets: HashSet<String>,
    outbound: VecDeque<Message>,
    /// What people wrote, by id.
    messages: HashMap<String, Value>,
    files: HashMap<String, File>,
    troubles: Vec<(&'static str, Trouble)>,
    recent: HashMap<String, Vec<Instant>>,
}

/// A message from the bot.
#[derive(Clone, Debug, Default)]
pub struct Post {
    /// Its id.
    pub id: String,
    /// Its chat.
    pub chat: String,
    /// Its thread.
    pub thread: Option<String>,
    /// What shows.
    pub text: String,
    /// What was sent.
    pub source: Value,
    /// What each button carries.
    pub buttons: Vec<Value>,
    /// Its image or file.
    pub file: Option<File>,
    key: Value,
}

/// What was uploaded, or can be downloaded.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct File {
    /// `image` or `file`.
    pub kind: String,
    /// Its name.
    pub name: String,
    /// Its content.
    pub bytes: Vec<u8>,
}

/// A call of the API.
#[derive(Clone, Debug)]
pub struct Call {
    /// The method and the path, as in `POST /media/upload`.
    pub route: String,
    /// The fields of the query and of the body.
    pub fields: Value,
    /// When it came.
    pub at: Instant,
    token: String,
    size: usize,
    file: Option<File>,
}

/// What a test makes of a call.
pub enum Trouble {
    /// It has no effect, and gets this status, these headers and this body.
    Answer(u16, Vec<(&'static str, &'static str)>, Value),
    /// It has its effect, but the answer is lost.
    LoseAnswer,
}

impl<P: Protocol> Fake<P> {
    /// Starts it on loopback.
    pub async fn start() -> Self {
        Self::serve(server::router::<P>(), |origin| State { origin, token_life: 7200, ..State::default() })
            .await
    }

    /// Keeps an `image` or a `file` for the bot to download.
    pub fn hold_file(&self, key: &str, kind: &str, bytes: impl Into<Vec<u8>>) {
        let file = File { kind: kind.into(), name: String::new(), bytes: bytes.into() };
        self.change(|state| state.files.insert(key.into(), file));
    }

    /// Spoils the next call whose route holds `part`.
    pub fn spoil(&self, part: &'static str, trouble: Trouble) {
        self.change(|state| state.troubles.push((part, trouble)));
    }

    /// Breaks the connection, with no word.
    pub fn drop_connection(&self) {
        self.change(|state| state.is_connected = false);
    }

    fn settings(&self, service: &str, [id, secret]: [&str; 2]) -> String {
        let settings = [(id, APP_ID), (secret, SECRET), ("base_url", &self.origin)];
        settings.map(|(key, value)| format!("channels.{service}.{key} = {value:?}\n")).concat()
    }
}

impl Record for State {
    fn refusals(&self) -> &[String] {
        &self.refusals
    }

    fn posts(&self) -> &[impl Debug] {
        &self.posts
    }
}

impl State {
    /// What the bot's messages in a chat show.
    pub fn texts(&self, chat: &str) -> Vec<String> {
        self.posts.iter().filter(|post| post.chat == chat).map(|post| post.text.clone()).collect()
    }

    /// The calls whose route holds `part`.
    pub fn calls_to(&self, part: &str) -> Vec<Call> {
        self.calls.iter().filter(|call| call.route.contains(part)).cloned().collect()
    }

    fn new_id(&mut self, prefix: &str) -> String {
        self.last_id += 1;
        format!("{prefix}{:06}", self.last_id)
    }

    fn new_token(&mut self) -> String {
        let token = self.new_id("t-");
        self.tokens.insert(token.clone());
        token
    }

    /// An address, and a ticket that opens it once.
    fn new_ticket(&mut self) -> (String, String) {
        let ticket = self.new_id("ticket-");
        self.tickets.insert(ticket.clone());
        (format!("{}/connect", self.origin.replacen("http", "ws", 1)), ticket)
    }

    fn store(&mut self, file: File) -> String {
        let key = self.new_id("stored-");
        self.files.insert(key.clone(), file);
        key
    }

    fn push(&mut self, id: String, frames: Vec<Message>) {
        self.outbound.extend(frames.clone());
        self.unacknowledged.insert(id, frames);
    }

    fn acknowledge(&mut self, id: &str) -> Result<(), String> {
        self.unacknowledged.remove(id).map(drop).ok_or(format!("{id:?} awaits no acknowledgement"))
    }

    /// Counts a call under `key`, and says whether the last second has had more than `most`.
    fn is_too_fast(&mut self, key: &str, most: usize) -> bool {
        let recent = self.recent.entry(key.into()).or_default();
        recent.retain(|at| at.elapsed() < Duration::from_secs(1));
        recent.push(Instant::now());
        recent.len() > most
    }
}
