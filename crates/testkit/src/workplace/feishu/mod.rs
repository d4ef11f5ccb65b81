//! Feishu's long connection, and what people do in its app.

mod api;

use axum::{extract::ws::Message, response::Response};
use prost::Message as _;
use serde_json::{Value, json};

use super::{APP_ID, Call, Fake, Post, Protocol, State, merged, string};

const SERVICE_ID: i32 = 33_554_678;
/// A longer event comes in parts.
const PART_BYTES: usize = 2000;

/// The protocol of Feishu and Lark.
pub struct Feishu;

/// Fields 1 to 4 are required, so they are optional here to show when one is missing.
#[derive(prost::Message)]
struct Frame {
    #[prost(uint64, optional, tag = "1")]
    seq_id: Option<u64>,
    #[prost(uint64, optional, tag = "2")]
    log_id: Option<u64>,
    #[prost(int32, optional, tag = "3")]
    service: Option<i32>,
    #[prost(int32, optional, tag = "4")]
    method: Option<i32>,
    /// On the wire a map is a list of pairs.
    #[prost(map = "string, string", tag = "5")]
    headers: std::collections::HashMap<String, String>,
    #[prost(bytes = "vec", tag = "8")]
    payload: Vec<u8>,
}

impl Fake<Feishu> {
    /// The bot's `open_id`.
    pub const BOT: &str = "ou_bot";

    /// The lines of configuration that reach it.
    pub fn config(&self) -> String {
        self.settings("feishu", ["app_id", "app_secret"])
    }

    /// Someone writes a message of this kind, with `more` fields. A chat whose id has `group` is one. Returns its id.
    pub fn write(&self, chat: &str, from: &str, kind: &str, content: Value, more: Value) -> String {
        let id = self.change(|state| state.new_id("om_"));
        let message = json!({
            "message_id": id, "create_time": "1800000000000", "chat_id": chat, "message_type": kind,
            "chat_type": if chat.contains("group") { "group" } else { "p2p" }, "content": content.to_string(),
        });
        let sender = json!({"sender_id": {"open_id": from, "user_id": null}, "sender_type": "user"});
        let event = json!({"sender": sender, "message": merged(message, more)});
        self.change(|state| state.messages.insert(id.clone(), event));
        self.repeat(&id);
        id
    }

    /// Reports a message again, in a new event.
    pub fn repeat(&self, id: &str) {
        self.report("im.message.receive_v1", self.read(|state| state.messages[id].clone()));
    }

    /// Someone presses a button of a post.
    pub fn press(&self, from: &str, post: &Post, button: usize) {
        let event = json!({
            "operator": {"open_id": from}, "token": "c-1", "host": "im_message",
            "action": {"tag": "button", "value": post.buttons[button]},
            "context": {"open_message_id": post.id, "open_chat_id": post.chat},
        });
        self.report("card.action.trigger", event);
    }

    /// Pushes an event of any kind. Its parts, if it needs several, come last first.
    pub fn report(&self, kind: &str, event: Value) {
        self.change(|state| {
            let id = state.new_id("event-");
            let header = json!({"event_id": id, "event_type": kind, "app_id": APP_ID, "token": ""});
            let payload = json!({"schema": "2.0", "header": header, "event": event}).to_string();
            let parts = payload.as_bytes().chunks(PART_BYTES);
            let sum = parts.len().to_string();
            let part = |(seq, part): (usize, &[u8])| {
                let seq = seq.to_string();
                frame(
                    1,
                    &[
                        ("type", "event"),
                        ("message_id", &id),
                        ("trace_id", &id),
                        ("sum", &sum),
                        ("seq", &seq),
                    ],
                    part,
                )
            };
            let frames = parts.enumerate().rev().map(part).collect();
            state.push(id, frames);
        });
    }
}

impl Protocol for Feishu {
    const PUSHES_AGAIN: bool = true;

    fn answer(state: &mut State, call: &Call) -> Result<Response, (String, Response)> {
        api::answer(state, call).map_err(|(code, why)| (why.clone(), api::failure(400, code, &why)))
    }

    fn hear(state: &mut State, frame_heard: Message) -> Result<(), String> {
        let Message::Binary(bytes) = frame_heard else {
            return Err(format!("{frame_heard:?} is not binary"));
        };
        let heard = Frame::decode(bytes).map_err(|error| error.to_string())?;
        let header = |key| heard.headers.get(key).map_or("", String::as_str);
        let payload: Value = serde_json::from_slice(&heard.payload).unwrap_or_default();
        match (heard.seq_id.and(heard.log_id), heard.service, heard.method, header("type")) {
            (Some(_), Some(SERVICE_ID), Some(0), "ping") => {
                state.pings += 1;
                state.outbound.push_back(frame(
                    0,
                    &[("type", "pong")],
                    client_config().to_string().as_bytes(),
                ));
                Ok(())
            }
            (Some(u64::MAX), Some(SERVICE_ID), Some(1), "event") if payload["code"] == 200 => {
                state.acknowledge(header("message_id"))
            }
            _ => Err(format!("neither a ping nor an acknowledgement: {heard:?}")),
        }
    }
}

fn frame(method: i32, headers: &[(&str, &str)], payload: &[u8]) -> Message {
    let frame = Frame {
        seq_id: Some(7),
        log_id: Some(u64::MAX),
        service: Some(SERVICE_ID),
        method: Some(method),
        headers: headers.iter().map(|(key, value)| (key.to_string(), value.to_string())).collect(),
        payload: payload.into(),
    };
    Message::binary(frame.encode_to_vec())
}

fn client_config() -> Value {
    json!({"ReconnectCount": -1, "ReconnectInterval": 1, "ReconnectNonce": 0, "PingInterval": 90})
}

/// The chat and the thread of a message, whoever wrote it.
fn place_of(state: &State, id: &str) -> Option<(String, Option<String>)> {
    let written = state.messages.get(id).map(|event| &event["message"]);
    let written = written.map(|it| (string(&it["chat_id"]).into(), it["thread_id"].as_str().map(Into::into)));
    written.or(state
        .posts
        .iter()
        .find(|post| post.id == id)
        .map(|post| (post.chat.clone(), post.thread.clone())))
}
