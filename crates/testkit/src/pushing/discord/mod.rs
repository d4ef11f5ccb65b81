//! Discord's API, version 10, with one server.

mod api;
mod gateway;

use axum::{
    Json,
    extract::ws::Message,
    http::StatusCode,
    response::{IntoResponse, Response},
};
use serde_json::{Value, json};

use super::{Post, Protocol, Request, State, merged, string};

const TOKEN: &str = "NDI0Mg.fake.token-0123456789";
const SERVER: &str = "900";
/// Types of interaction.
const COMMAND: u8 = 2;
const PRESS: u8 = 3;

/// Discord's part of the state.
#[derive(Default)]
pub struct Discord {
    /// The application has not been given the Message Content intent.
    pub forbids_content: bool,
    /// Heartbeats go unanswered until the next connection.
    pub is_zombie: bool,
    /// How many sessions have been started today.
    pub identifies: u64,
    /// How often one was resumed.
    pub resumes: u64,
    /// How many heartbeats were answered.
    pub heartbeats: u64,
    /// How far apart heartbeats are to be, unless it is the short time that suits tests.
    pub heartbeat_ms: Option<u64>,
    /// The application's commands.
    pub commands: Vec<Value>,
    /// The id and type of each interaction that has not been answered.
    pub interactions: Vec<(String, u8)>,
    session: Option<gateway::Session>,
    /// Each with its channel.
    threads: Vec<(String, String)>,
}

impl Discord {
    /// The role that Discord made for the bot.
    pub const ROLE: &str = "901";
}

impl Protocol for Discord {
    const NAME: &str = "discord";
    const CREDENTIALS: &[(&str, &str)] = &[("token", TOKEN)];
    const SEND: &str = "POST messages";
    const HISTORY: &str = "GET messages";
    const ALICE: &str = "7";
    const BOB: &str = "8";
    const BOT: &str = "4242";
    const DIRECT: &str = "70";
    const GROUP: &str = "100";
    const SERVER: &str = SERVER;
    type Link = gateway::Link;

    fn is_heard(&self) -> bool {
        self.session.is_some()
    }

    fn write(state: &mut State<Self>, chat: &str, from: &str, text: &str, fields: Value) -> Value {
        let named = |sign: &str| -> Vec<&str> {
            text.split(sign).skip(1).filter_map(|it| it.split('>').next()).collect()
        };
        let mentions: Value = named("<@").into_iter().filter(|id| !id.starts_with('&')).map(user).collect();
        let message = json!({
            "id": (1_400_000_000_000_000_000 + state.next_id()).to_string(), "type": 0, "channel_id": chat,
            "author": user(from), "content": text, "mentions": mentions, "mention_roles": named("<@&"),
            "timestamp": "2027-01-01T00:00:00+00:00", "edited_timestamp": null, "attachments": [], "embeds": [],
            "tts": false, "pinned": false, "mention_everyone": false,
        });
        let message = merged(message, fields);
        state.history.push(message.clone());
        // Only an event names the server; a history does not.
        let channel = state.channel(string(&message["channel_id"])).expect("a known channel");
        state.dispatch("MESSAGE_CREATE", merged(message.clone(), in_server(&channel)));
        message
    }

    fn thread(state: &mut State<Self>, chat: &str, opening: &Value) -> Value {
        state.service.threads.push((string(&opening["id"]).into(), chat.into()));
        json!({"channel_id": opening["id"]})
    }

    fn attachment(state: &State<Self>, name: &str) -> Value {
        let (url, size) =
            (format!("{}/attachments/{name}?hm=signature", state.origin), state.files[name].len());
        json!({"attachments": [{"id": "1", "filename": name, "size": size, "url": url, "proxy_url": url}]})
    }

    fn press(state: &mut State<Self>, from: &str, post: &Post, command: &str) {
        let message = state.history.iter().find(|it| it["id"] == post.id);
        let press = json!({"data": {"component_type": 2, "custom_id": command}, "message": message});
        state.interact(PRESS, post.thread.as_ref().unwrap_or(&post.chat), from, press);
    }

    fn forget(state: &mut State<Self>) {
        state.service.session = None;
    }

    fn method(request: &Request) -> String {
        let noun = request.path.rsplit('/').find(|part| part.parse::<u64>().is_err());
        format!("{} {}", request.verb, noun.unwrap_or_default())
    }

    fn respond(state: &mut State<Self>, request: &Request) -> Result<Response, (String, Box<Response>)> {
        api::respond(state, request).map_err(|(status, code, message)| {
            let (status, body) =
                (StatusCode::from_u16(status).expect("a status"), json!({"code": code, "message": message}));
            (message.into(), (status, Json(body)).into_response().into())
        })
    }

    fn flood(seconds: u64) -> Response {
        let body =
            json!({"message": "You are being rate limited.", "retry_after": seconds as f64, "global": false});
        let headers = [("retry-after", seconds.to_string()), ("via", "1.1 google".into())];
        (StatusCode::TOO_MANY_REQUESTS, headers, Json(body)).into_response()
    }

    fn talk(
        state: &mut State<Self>,
        link: &mut Self::Link,
        opened: &Request,
        heard: Option<Value>,
    ) -> Vec<Message> {
        gateway::talk(state, link, opened, heard)
    }
}

impl State<Discord> {
    /// Someone picks a command from the menu, and perhaps fills in its option.
    pub fn pick(&mut self, channel: &str, from: &str, name: &str, value: Option<&str>) {
        let command =
            self.service.commands.iter().find(|it| it["name"] == name).expect("a registered command");
        let mut data = json!({"id": command["id"], "name": name, "type": 1});
        if let Some(value) = value {
            let option = command["options"].get(0).expect("an option");
            data["options"] = json!([{"name": option["name"], "type": option["type"], "value": value}]);
        }
        self.interact(COMMAND, channel, from, json!({"data": data}));
    }

    fn interact(&mut self, kind: u8, channel: &str, from: &str, fields: Value) {
        let (id, channel) = (self.next_id().to_string(), self.channel(channel).expect("a known channel"));
        let who = match channel.get("guild_id") {
            Some(_) => json!({"guild_id": SERVER, "member": {"user": user(from), "roles": [], "flags": 0}}),
            None => json!({"user": user(from)}),
        };
        let interaction = json!({
            "id": id, "application_id": Discord::BOT, "type": kind, "token": format!("token{id}"), "version": 1,
            "channel_id": channel["id"], "channel": channel, "attachment_size_limit": 10 << 20,
        });
        self.service.interactions.push((id, kind));
        self.dispatch("INTERACTION_CREATE", merged(merged(interaction, fields), who));
    }

    fn channel(&self, id: &str) -> Option<Value> {
        Some(match (id, self.service.threads.iter().find(|(thread, _)| thread == id)) {
            (Discord::DIRECT, _) => json!({"id": id, "type": 1, "recipients": [user(Discord::ALICE)]}),
            (Discord::GROUP, _) => json!({"id": id, "type": 0, "guild_id": SERVER, "parent_id": "99"}),
            (_, thread) => json!({"id": id, "type": 11, "guild_id": SERVER, "parent_id": thread?.1}),
        })
    }
}

fn in_server(channel: &Value) -> Value {
    channel.get("guild_id").map_or(Value::Null, |id| json!({"guild_id": id}))
}

fn user(id: &str) -> Value {
    let user = json!({"id": id, "username": format!("user{id}"), "discriminator": "0", "global_name": null, "avatar": null});
    merged(
        user,
        if id == Discord::BOT { json!({"bot": true}) } else { json!({"global_name": format!("User {id}")}) },
    )
}
