//! Discord: events from the gateway, and everything else by HTTP.

mod gateway;
mod message;
mod reader;
mod style;

use std::{
    sync::{Arc, atomic::AtomicBool},
    time::Duration,
};

use async_trait::async_trait;
use peacrab_core::{Clock, config::ConfigError};
use peacrab_gateway::commands::Command;
use reqwest::{
    Method, RequestBuilder,
    header::{AUTHORIZATION, USER_AGENT},
    multipart::{Form, Part},
};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Value, json};
use url::Url;

use super::patience::Patience;
use crate::{
    Account, Adapter, Button, Fault, Http, Inbox, Key, Outgoing, Place, Profile, RemoteFile, Response,
    Service, Upload,
};

pub const SERVICE: Service = Service {
    name: "discord",
    base_url: Some("https://discord.com/api"),
    keys: &[Key::usual("token", "get one on the Bot page of Discord's developer portal")],
    build,
};

/// Discord blocks agents of any other form.
const AGENT: &str = concat!("DiscordBot (peacrab, ", env!("CARGO_PKG_VERSION"), ")");
const SUPPRESS_EMBEDS: u32 = 1 << 2;

struct Discord {
    name: String,
    http: Http,
    clock: Arc<dyn Clock>,
    token: String,
    token_field: String,
    /// The application turned out not to have the Message Content intent.
    lacks_content: AtomicBool,
    patience: Patience,
}

fn build(account: &Account<'_>) -> Result<Arc<dyn Adapter>, ConfigError> {
    let token = account.required("token")?;
    Ok(Arc::new(Discord {
        name: account.name.into(),
        http: account.http()?,
        clock: account.clock.clone(),
        token: token.trim().trim_start_matches("Bot ").into(),
        token_field: account.field("token"),
        lacks_content: false.into(),
        patience: Patience::default(),
    }))
}

#[async_trait]
impl Adapter for Discord {
    fn profile(&self) -> Profile {
        Profile {
            style: &style::Markdown,
            can_edit: true,
            direct_pace: Duration::from_secs(1),
            group_pace: Duration::from_secs(1),
            account_pace: Duration::from_secs(1) / 40,
            typing_lasts: Some(Duration::from_secs(10)),
            // Heartbeats are about 41 s apart, and one that goes unanswered ends the connection sooner.
            max_silence: Duration::from_secs(120),
            max_upload_bytes: 10 << 20,
        }
    }

    async fn listen(&self, inbox: &dyn Inbox) -> Result<(), Fault> {
        gateway::listen(self, inbox).await
    }

    async fn check(&self) -> Result<String, Fault> {
        self.get::<Value>(&["gateway", "bot"]).await?;
        Ok("its token is accepted".into())
    }

    async fn send(&self, to: &Place, message: &Outgoing<'_>) -> Result<String, Fault> {
        let post = self.request(Method::POST, &["channels", channel(to), "messages"])?;
        let sent: Value = self.call(post.json(&once(content(message), message.key))).await?.json()?;
        Ok(String::deserialize(&sent["id"])?)
    }

    async fn edit(&self, to: &Place, id: &str, message: &Outgoing<'_>) -> Result<(), Fault> {
        let patch = self.request(Method::PATCH, &["channels", channel(to), "messages", id])?;
        self.call(patch.json(&content(message))).await.map(drop)
    }

    async fn upload(&self, to: &Place, file: &Upload<'_>) -> Result<(), Fault> {
        let payload = once(json!({"attachments": [{"id": 0, "filename": file.name}]}), file.key);
        let part = Part::bytes(file.bytes.to_vec()).file_name(file.name.to_owned());
        let form = Form::new().text("payload_json", payload.to_string()).part("files[0]", part);
        let post = self.request(Method::POST, &["channels", channel(to), "messages"])?;
        self.call(post.multipart(form).timeout(Http::FILE_TIMEOUT)).await.map(drop)
    }

    /// The address is signed, so it needs no token.
    async fn download(&self, file: &RemoteFile) -> Result<Vec<u8>, Fault> {
        let url =
            Url::parse(&file.handle).map_err(|error| Fault::Refused(format!("its address: {error}")))?;
        self.http.download(self.http.request(Method::GET, url)?).await
    }

    async fn typing(&self, to: &Place, is_typing: bool) -> Result<(), Fault> {
        if is_typing {
            let post = self.request(Method::POST, &["channels", channel(to), "typing"])?;
            self.call(post.json(&json!({}))).await?;
        }
        Ok(())
    }

    async fn set_menu(&self, commands: &[Command]) -> Result<(), Fault> {
        let application: Value = self.get(&["oauth2", "applications", "@me"]).await?;
        let id = <&str>::deserialize(&application["id"])?;
        let put = self.request(Method::PUT, &["applications", id, "commands"])?;
        self.call(put.json(&commands.iter().map(menu_entry).collect::<Value>())).await.map(drop)
    }
}

impl Discord {
    async fn get<T: DeserializeOwned>(&self, path: &[&str]) -> Result<T, Fault> {
        self.call(self.request(Method::GET, path)?).await?.json()
    }

    fn request(&self, method: Method, path: &[&str]) -> Result<RequestBuilder, Fault> {
        let request = self.http.request(method, self.http.url(&[&["v10"], path].concat()))?;
        Ok(request.header(AUTHORIZATION, format!("Bot {}", self.token)).header(USER_AGENT, AGENT))
    }

    async fn call(&self, request: RequestBuilder) -> Result<Response, Fault> {
        let response = self.http.send(request).await?;
        if response.status.is_success() {
            return Ok(response);
        }
        let error: Value = response.json().unwrap_or_default();
        Err(
            match (
                response.fault(error["message"].as_str().unwrap_or_default()),
                error["retry_after"].as_f64(),
            ) {
                (Fault::RateLimited(_), seconds @ Some(_)) => Fault::retry_after(seconds),
                (Fault::Unauthorized(_), _) => self.bad_token(),
                // What is not Discord's own word comes from something in between, and may pass.
                (Fault::Refused(why), _) if error["code"].is_null() => Fault::Unavailable(why),
                (fault, _) => fault,
            },
        )
    }

    fn bad_token(&self) -> Fault {
        Fault::Unauthorized(format!("Discord does not know this bot; check {}", self.token_field))
    }
}

/// A thread is a channel of its own.
fn channel(place: &Place) -> &str {
    place.thread.as_ref().unwrap_or(&place.chat)
}

fn content(message: &Outgoing<'_>) -> Value {
    let button = |it: &Button| json!({"type": 2, "style": 2, "label": it.label, "custom_id": it.command});
    let row = |buttons: &[_]| json!({"type": 1, "components": buttons.iter().map(button).collect::<Value>()});
    json!({
        "content": message.markup.unwrap_or(message.plain),
        "components": message.buttons.chunks(5).map(row).collect::<Value>(),
        "allowed_mentions": {"parse": []},
        // A preview would fetch whatever address the model was talked into writing.
        "flags": SUPPRESS_EMBEDS,
    })
}

/// It is offered only where the bot can post: in servers that have it, and in its direct chats.
fn menu_entry(Command { name, summary, argument, .. }: &Command) -> Value {
    let text = argument.map(|what| json!({"type": 3, "name": "text", "description": what}));
    json!({
        "name": name, "description": summary, "options": Vec::from_iter(text),
        "integration_types": [0], "contexts": [0, 1],
    })
}

/// For a few minutes, Discord answers a repeat with the message that it made the first time.
fn once(mut message: Value, key: &str) -> Value {
    (message["nonce"], message["enforce_nonce"]) = (key.into(), true.into());
    message
}
