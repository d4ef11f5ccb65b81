//! Telegram's Bot API on a real socket. It refuses what Telegram's documentation rules out.

mod api;
mod html;

use std::{collections::HashMap, fmt::Debug};

use axum::Router;
pub use html::visible;
use serde_json::{Value, json};

pub use crate::hosted::{Call, Trouble};
use crate::hosted::{Hosted, Record, Troublemaker};

/// The server.
pub type FakeTelegram = Hosted<State>;

/// All that has happened.
#[derive(Default)]
pub struct State {
    /// The bot's messages, as they now stand.
    pub posts: Vec<Post>,
    /// Every call, in order.
    pub calls: Vec<Call>,
    /// The updates that no poll has confirmed.
    pub updates: Vec<Value>,
    /// What it refused of its own accord.
    pub refusals: Vec<String>,
    webhook: String,
    last_id: i64,
    polls: u64,
    /// Each chat that wrote, with its topics.
    chats: HashMap<i64, Vec<i64>>,
    files: HashMap<String, Vec<u8>>,
    trouble: Option<Troublemaker>,
}

/// A message from the bot.
#[derive(Clone, Debug, Default)]
pub struct Post {
    /// Its id.
    pub id: i64,
    /// Its chat.
    pub chat: i64,
    /// Its topic.
    pub thread: Option<i64>,
    /// What shows.
    pub text: String,
    /// What was sent.
    pub source: String,
    /// The data of each button.
    pub buttons: Vec<String>,
    /// Its file's kind, name and content.
    pub file: Option<(String, String, Vec<u8>)>,
}

impl FakeTelegram {
    /// The bot's token.
    pub const TOKEN: &str = "4242:AAE-fake-token_0123456789";
    /// The bot's id.
    pub const BOT: i64 = 4242;

    /// Starts it on loopback.
    pub async fn start() -> Self {
        Self::serve(Router::new().fallback(api::respond), |_| State::default()).await
    }

    /// The lines of configuration that reach it.
    pub fn config(&self) -> String {
        format!(
            "channels.telegram.token = \"{}\"\nchannels.telegram.base_url = \"{}\"\n",
            Self::TOKEN,
            self.origin
        )
    }

    /// Someone writes in a chat, which is a group if its id is negative.
    pub fn write(&self, chat: i64, from: i64, text: &str) -> Value {
        self.write_with(chat, from, json!({"text": text}))
    }

    /// Someone writes a message with these fields. Returns the message.
    pub fn write_with(&self, chat: i64, from: i64, mut message: Value) -> Value {
        self.change(|state| {
            state.chats.entry(chat).or_default().extend(message["message_thread_id"].as_i64());
            (message["message_id"], message["date"]) = (state.next_id().into(), 1_800_000_000.into());
            (message["chat"], message["from"]) = (chat_of(chat), user(from));
        });
        self.report("message", message.clone());
        message
    }

    /// Someone presses a button of a post.
    pub fn press(&self, from: i64, post: &Post, data: &str) {
        assert!(post.buttons.iter().any(|button| button == data), "{post:?} has no such button");
        let id = self.read(|state| state.last_id.to_string());
        self.report("callback_query", json!({"id": id, "from": user(from), "message": post.message(), "chat_instance": "1", "data": data}));
    }

    /// Queues an update of any kind.
    pub fn report(&self, kind: &str, content: Value) {
        self.change(|state| {
            let update = json!({"update_id": state.next_id(), kind: content});
            state.updates.push(update);
        });
    }

    /// Keeps a file, and returns the fields that name it in a message.
    pub fn hold_file(&self, id: &str, bytes: impl Into<Vec<u8>>) -> Value {
        self.change(|state| state.files.insert(id.into(), bytes.into()));
        json!({"file_id": id, "file_unique_id": id, "width": 1, "height": 1, "duration": 1})
    }

    /// Lets a test decide which calls go wrong.
    pub fn trouble(&self, trouble: impl FnMut(&Call) -> Option<Trouble> + Send + Sync + 'static) {
        self.change(|state| state.trouble = Some(Box::new(trouble)));
    }

    /// The refusals so far, which no longer fail the test.
    pub fn take_refusals(&self) -> Vec<String> {
        self.change(|state| std::mem::take(&mut state.refusals))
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
    pub fn texts(&self, chat: i64) -> Vec<String> {
        self.posts.iter().filter(|post| post.chat == chat).map(|post| post.text.clone()).collect()
    }

    /// The calls of one method.
    pub fn calls_of(&self, method: &str) -> Vec<Call> {
        self.calls.iter().filter(|call| call.method == method).cloned().collect()
    }

    fn next_id(&mut self) -> i64 {
        self.last_id += 1;
        self.last_id
    }
}

impl Post {
    /// As Telegram reports it.
    pub fn message(&self) -> Value {
        json!({
            "message_id": self.id, "date": 1_800_000_000, "chat": chat_of(self.chat), "from": user(FakeTelegram::BOT),
            "text": self.text, "message_thread_id": self.thread, "is_topic_message": self.thread.is_some(),
        })
    }
}

fn user(id: i64) -> Value {
    match id {
        FakeTelegram::BOT => json!({"id": id, "is_bot": true, "first_name": "Crab", "username": "Crab_bot"}),
        _ => json!({"id": id, "is_bot": false, "first_name": format!("User {id}")}),
    }
}

fn chat_of(id: i64) -> Value {
    json!({"id": id, "type": if id < 0 { "supergroup" } else { "private" }})
}
