//! Discord and Slack on real sockets. Both push events over a WebSocket and take the rest by HTTP, so
//! they share a server. Each refuses what its documentation rules out.

mod discord;
mod server;
mod slack;

use std::{collections::HashMap, fmt::Debug};

use axum::{Router, extract::ws::Message, response::Response};
pub use discord::Discord;
use serde_json::Value;
pub use slack::Slack;

pub use crate::hosted::{Call, Request, Trouble};
use crate::hosted::{Hosted, Record, Troublemaker, merged, string};

/// What one service does its own way.
pub trait Protocol: Default + Send + Sync + 'static {
    /// As in `[channels.NAME]`.
    const NAME: &str;
    /// The settings that let the bot in.
    const CREDENTIALS: &[(&str, &str)];
    /// The [`Call::method`] that posts a message.
    const SEND: &str;
    /// The one that reads a chat's messages.
    const HISTORY: &str;
    /// A person.
    const ALICE: &str;
    /// Another.
    const BOB: &str;
    /// The bot.
    const BOT: &str;
    /// The bot's direct chat with Alice.
    const DIRECT: &str;
    /// A channel that all three are in.
    const GROUP: &str;
    /// The server or team that it is part of.
    const SERVER: &str;
    /// What it remembers of one connection.
    type Link: Default + Send;

    /// Whether what is written now is kept for the bot.
    fn is_heard(&self) -> bool {
        true
    }
    /// Someone writes a message with these fields besides. Returns it.
    fn write(state: &mut State<Self>, chat: &str, from: &str, text: &str, fields: Value) -> Value;
    /// Opens a thread on a message of `chat`, and returns the fields that put another in it.
    fn thread(state: &mut State<Self>, chat: &str, opening: &Value) -> Value;
    /// The fields that attach a file which it holds.
    fn attachment(state: &State<Self>, name: &str) -> Value;
    /// Someone presses a button.
    fn press(state: &mut State<Self>, from: &str, post: &Post, command: &str);
    /// So much time passes that what the bot missed is no longer kept for it.
    fn forget(state: &mut State<Self>);

    /// Names a request for [`Call::method`].
    fn method(request: &Request) -> String;
    /// Answers a request. An error is a mistake of the client's.
    fn respond(state: &mut State<Self>, request: &Request) -> Result<Response, (String, Box<Response>)>;
    /// A 429.
    fn flood(seconds: u64) -> Response;
    /// What to send on a connection, after it has said this or when anything has changed.
    fn talk(
        state: &mut State<Self>,
        link: &mut Self::Link,
        opened: &Request,
        heard: Option<Value>,
    ) -> Vec<Message>;
}

/// The server.
pub type Fake<P> = Hosted<State<P>>;

/// All that has happened.
#[derive(Default)]
pub struct State<P> {
    /// Its scheme, host and port.
    pub origin: String,
    /// The bot's messages, as they now stand.
    pub posts: Vec<Post>,
    /// Every call, in order.
    pub calls: Vec<Call>,
    /// What it refused of its own accord.
    pub refusals: Vec<String>,
    /// Frames to send as they are.
    pub orders: Vec<Message>,
    /// The service's own part.
    pub service: P,
    /// Everyone's messages, as the service reports them.
    history: Vec<Value>,
    files: HashMap<String, Vec<u8>>,
    /// The number of the one connection that is served.
    connection: u64,
    last_id: u64,
    trouble: Option<Troublemaker>,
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
    /// Its words, with their markup.
    pub text: String,
    /// What each button says when pressed.
    pub buttons: Vec<String>,
    /// Its file's name and content.
    pub file: Option<(String, Vec<u8>)>,
    /// Whether it ever notified a whole channel.
    pub has_pinged: bool,
    /// Whether the service would fetch its links for a preview.
    pub has_previews: bool,
}

impl<P: Protocol> Fake<P> {
    /// Starts it on loopback.
    pub async fn start() -> Self {
        let router = Router::new().fallback(server::respond::<P>);
        Self::serve(router, |origin| State { origin, ..State::default() }).await
    }

    /// Its `base_url`.
    pub fn base_url(&self) -> String {
        self.read(|state| format!("{}/api", state.origin))
    }

    /// The lines of configuration that reach it.
    pub fn config(&self) -> String {
        let line = |(key, value): &(&str, &str)| format!("channels.{}.{key} = \"{value}\"\n", P::NAME);
        P::CREDENTIALS.iter().chain([&("base_url", &*self.base_url())]).map(line).collect()
    }

    /// Someone writes in a chat. Returns the message.
    pub fn write(&self, chat: &str, from: &str, text: &str) -> Value {
        self.write_with(chat, from, text, serde_json::json!({}))
    }

    /// The same, with more fields.
    pub fn write_with(&self, chat: &str, from: &str, text: &str, fields: Value) -> Value {
        self.change(|state| P::write(state, chat, from, text, fields))
    }

    /// Keeps a file, and returns the fields that attach it to a message.
    pub fn hold_file(&self, name: &str, bytes: impl Into<Vec<u8>>) -> Value {
        self.change(|state| _ = state.files.insert(name.into(), bytes.into()));
        self.read(|state| P::attachment(state, name))
    }

    /// Someone presses a button of a post.
    pub fn press(&self, from: &str, post: &Post, command: &str) {
        assert!(post.buttons.iter().any(|button| button == command), "{post:?} has no such button");
        self.change(|state| P::press(state, from, post, command));
    }

    /// Sends a frame as it is.
    pub fn order(&self, frame: Value) {
        self.change(|state| state.orders.push(text(frame)));
    }

    /// Breaks the connection, with no close frame.
    pub fn hang_up(&self) {
        self.change(|state| state.connection += 1);
    }

    /// Lets a test decide which calls go wrong.
    pub fn trouble(&self, trouble: impl FnMut(&Call) -> Option<Trouble> + Send + Sync + 'static) {
        self.change(|state| state.trouble = Some(Box::new(trouble)));
    }
}

impl<P: Protocol> Record for State<P> {
    fn refusals(&self) -> &[String] {
        &self.refusals
    }

    fn posts(&self) -> &[impl Debug] {
        &self.posts
    }
}

impl<P> State<P> {
    /// The calls of one method.
    pub fn calls_of(&self, method: &str) -> Vec<Call> {
        self.calls.iter().filter(|call| call.method == method).cloned().collect()
    }

    fn next_id(&mut self) -> u64 {
        self.last_id += 1;
        self.last_id
    }

    fn socket_url(&self, path: &str) -> String {
        self.origin.replacen("http", "ws", 1) + path
    }
}

fn text(frame: Value) -> Message {
    Message::text(frame.to_string())
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}
