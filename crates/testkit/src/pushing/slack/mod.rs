//! Slack's Web API and Socket Mode, with one workspace.

mod api;

use axum::{
    Json,
    extract::ws::Message,
    http::StatusCode,
    response::{IntoResponse, Response},
};
use serde_json::{Value, json};

use super::{Post, Protocol, Request, State, merged, string, text};

const BOT_TOKEN: &str = "xoxb-fake-0123456789";
const APP_TOKEN: &str = "xapp-1-fake-0123456789";

/// Slack's part of the state.
#[derive(Default)]
pub struct Slack {
    /// The envelopes that have not been acknowledged. Each connection is sent them again.
    pub envelopes: Vec<Value>,
    /// Each opens one connection.
    tickets: Vec<String>,
    /// The id, name and announced size of each upload that has begun.
    uploads: Vec<(String, String, usize)>,
}

/// The envelopes that a connection was sent, once it has been greeted.
type Link = Option<Vec<Value>>;

impl Protocol for Slack {
    const NAME: &str = "slack";
    const CREDENTIALS: &[(&str, &str)] = &[("bot_token", BOT_TOKEN), ("app_token", APP_TOKEN)];
    const SEND: &str = "chat.postMessage";
    const HISTORY: &str = "conversations.history";
    const ALICE: &str = "U0ALICE";
    const BOB: &str = "U0BOB";
    const BOT: &str = "U0CRAB";
    const DIRECT: &str = "D0ALICE";
    const GROUP: &str = "C0GENERAL";
    const SERVER: &str = "T0TEAM";
    type Link = Link;

    fn write(state: &mut State<Self>, chat: &str, from: &str, text: &str, fields: Value) -> Value {
        let mut message =
            json!({"type": "message", "channel": chat, "user": from, "text": text, "ts": state.next_ts()});
        if from == Self::BOT {
            message["bot_id"] = "B0CRAB".into();
        }
        let mut message = merged(message, fields);
        if let Some(opening) = state.history.iter_mut().find(|it| it["ts"] == message["thread_ts"]) {
            (opening["thread_ts"], message["parent_user_id"]) =
                (opening["ts"].clone(), opening["user"].clone());
        }
        state.history.push(message.clone());
        let is_direct = chat == Self::DIRECT;
        state.report(merged(
            message.clone(),
            json!({"channel_type": if is_direct { "im" } else { "channel" }}),
        ));
        if !is_direct && text.contains(&format!("<@{}>", Self::BOT)) {
            state.report(merged(message.clone(), json!({"type": "app_mention"})));
        }
        message
    }

    fn thread(_: &mut State<Self>, _: &str, opening: &Value) -> Value {
        json!({"thread_ts": opening["ts"]})
    }

    fn attachment(state: &State<Self>, name: &str) -> Value {
        json!({"subtype": "file_share", "files": [state.file(name)]})
    }

    fn press(state: &mut State<Self>, from: &str, post: &Post, command: &str) {
        let action = json!({"type": "button", "action_id": "a", "block_id": "b", "value": command, "action_ts": state.next_ts()});
        let payload = json!({
            "type": "block_actions", "user": {"id": from}, "channel": {"id": post.chat}, "actions": [action],
            "message": state.history.iter().find(|it| it["ts"] == post.id),
        });
        state.enclose("interactive", payload);
    }

    fn forget(state: &mut State<Self>) {
        state.service.envelopes.clear();
    }

    fn method(request: &Request) -> String {
        request.path.trim_start_matches("/api/").into()
    }

    fn respond(state: &mut State<Self>, request: &Request) -> Result<Response, (String, Box<Response>)> {
        api::respond(state, request).map_err(|error| {
            (error.into(), Json(json!({"ok": false, "error": error})).into_response().into())
        })
    }

    fn flood(seconds: u64) -> Response {
        let body = Json(json!({"ok": false, "error": "ratelimited"}));
        (StatusCode::TOO_MANY_REQUESTS, [("retry-after", seconds.to_string())], body).into_response()
    }

    fn talk(
        state: &mut State<Self>,
        link: &mut Link,
        opened: &Request,
        heard: Option<Value>,
    ) -> Vec<Message> {
        let (Slack { envelopes, tickets, .. }, mut frames) = (&mut state.service, Vec::new());
        if link.is_none() {
            let Some(ticket) = tickets.iter().position(|ticket| opened.parameters["ticket"] == *ticket)
            else {
                state.refusals.push("a connection with no fresh ticket".into());
                return vec![Message::Close(None)];
            };
            tickets.remove(ticket);
            frames.push(text(
                json!({"type": "hello", "num_connections": 1, "connection_info": {"app_id": "A0CRAB"}}),
            ));
        }
        let sent = link.get_or_insert_default();
        match heard.as_ref().map(|heard| &heard["envelope_id"]) {
            Some(id) if sent.contains(id) => envelopes.retain(|envelope| envelope["envelope_id"] != *id),
            Some(id) => state.refusals.push(format!("an acknowledgement of {id}, which was not sent")),
            None => {}
        }
        for envelope in envelopes {
            if !sent.contains(&envelope["envelope_id"]) {
                sent.push(envelope["envelope_id"].clone());
                envelope["retry_attempt"] = envelope["retry_attempt"].as_u64().map_or(0, |it| it + 1).into();
                frames.push(text(envelope.clone()));
            }
        }
        frames
    }
}

impl State<Slack> {
    fn report(&mut self, event: Value) {
        let event = merged(json!({"event_ts": string(&event["ts"])}), event);
        let id = format!("Ev{}", self.next_id());
        self.enclose(
            "events_api",
            json!({"type": "event_callback", "team_id": Slack::SERVER, "event_id": id, "event": event}),
        );
    }

    fn enclose(&mut self, kind: &str, payload: Value) {
        let id = format!("envelope-{}", self.next_id());
        self.service.envelopes.push(
            json!({"envelope_id": id, "type": kind, "accepts_response_payload": false, "payload": payload}),
        );
    }

    fn next_ts(&mut self) -> String {
        format!("1800000000.{:06}", self.next_id())
    }

    fn file(&self, name: &str) -> Value {
        json!({"id": name, "name": name, "is_external": false, "url_private_download": format!("{}/files-pri/{name}", self.origin)})
    }
}
