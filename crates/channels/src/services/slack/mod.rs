//! Slack: events by Socket Mode, and everything else by the Web API.

mod event;
mod mrkdwn;
mod socket_mode;

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use peacrab_core::{Clock, config::ConfigError};
use reqwest::Method;
use serde::Deserialize;
use serde_json::{Value, json};
use url::Url;

use super::patience::Patience;
use crate::{
    Account, Adapter, Button, Fault, Http, Inbox, Key, Outgoing, Place, Profile, RemoteFile, Service, Upload,
    render::escape_html,
};

pub const SERVICE: Service = Service {
    name: "slack",
    base_url: Some("https://slack.com/api"),
    keys: &[
        Key::usual("bot_token", "it starts with xoxb- and is on the app's OAuth & Permissions page"),
        Key::usual("app_token", "it starts with xapp- and is on the app's Basic Information page"),
    ],
    build,
};

struct Slack {
    name: String,
    http: Http,
    clock: Arc<dyn Clock>,
    bot: Token,
    app: Token,
    patience: Patience,
}

struct Token {
    secret: String,
    field: String,
}

type Arguments = Vec<(&'static str, String)>;

fn build(account: &Account<'_>) -> Result<Arc<dyn Adapter>, ConfigError> {
    let token = |key, prefix| match account.required(key)?.trim() {
        secret if secret.starts_with(prefix) => {
            Ok(Token { secret: secret.into(), field: account.field(key) })
        }
        _ => Err(account.error_with_hint(key, "this is another kind of token")),
    };
    Ok(Arc::new(Slack {
        name: account.name.into(),
        http: account.http()?,
        clock: account.clock.clone(),
        bot: token("bot_token", "xoxb-")?,
        app: token("app_token", "xapp-")?,
        patience: Patience::default(),
    }))
}

#[async_trait]
impl Adapter for Slack {
    fn profile(&self) -> Profile {
        Profile {
            style: &mrkdwn::Mrkdwn,
            can_edit: true,
            // Edits are held to 50 a minute.
            direct_pace: Duration::from_millis(1200),
            group_pace: Duration::from_millis(1200),
            account_pace: Duration::from_millis(200),
            typing_lasts: None,
            max_silence: socket_mode::PING_GAP * 2,
            max_upload_bytes: 1_000_000_000,
        }
    }

    async fn listen(&self, inbox: &dyn Inbox) -> Result<(), Fault> {
        socket_mode::listen(self, inbox).await
    }

    /// It does not connect, since Slack shares the events out among all connections.
    async fn check(&self) -> Result<String, Fault> {
        self.call("auth.test", Vec::new()).await?;
        self.call_as(&self.app, "apps.connections.open", Vec::new()).await?;
        Ok("both tokens are accepted".into())
    }

    async fn send(&self, to: &Place, message: &Outgoing<'_>) -> Result<String, Fault> {
        let mut arguments = [address("channel", to), content(message)].concat();
        // A preview would fetch whatever address the model was talked into writing.
        arguments.extend(["unfurl_links", "unfurl_media"].map(|name| (name, "false".into())));
        arguments.push(("mrkdwn", message.markup.is_some().to_string()));
        Ok(String::deserialize(&self.call("chat.postMessage", arguments).await?["ts"])?)
    }

    async fn edit(&self, to: &Place, id: &str, message: &Outgoing<'_>) -> Result<(), Fault> {
        let arguments = [vec![("channel", to.chat.clone()), ("ts", id.into())], content(message)].concat();
        self.call("chat.update", arguments).await.map(drop)
    }

    async fn upload(&self, to: &Place, file: &Upload<'_>) -> Result<(), Fault> {
        let size = vec![("filename", file.name.into()), ("length", file.bytes.len().to_string())];
        let slot = self.call("files.getUploadURLExternal", size).await?;
        let post = self.http.request(Method::POST, url(&slot["upload_url"])?)?;
        self.http.send(post.body(file.bytes.to_vec()).timeout(Http::FILE_TIMEOUT)).await?.success()?;
        let mut arguments = address("channel_id", to);
        arguments.push(("files", json!([{"id": slot["file_id"], "title": file.name}]).to_string()));
        self.call("files.completeUploadExternal", arguments).await.map(drop)
    }

    async fn download(&self, file: &RemoteFile) -> Result<Vec<u8>, Fault> {
        let found = self.call("files.info", vec![("file", file.handle.clone())]).await?;
        // A file linked from another service has that service's address, which must not get the token.
        if found["file"]["is_external"] == true {
            return Err(Fault::Refused("it is kept outside Slack".into()));
        }
        let get = self.http.request(Method::GET, url(&found["file"]["url_private_download"])?)?;
        self.http.download(get.bearer_auth(&self.bot.secret)).await
    }
}

impl Slack {
    async fn call(&self, method: &str, arguments: Arguments) -> Result<Value, Fault> {
        self.call_as(&self.bot, method, arguments).await
    }

    /// All methods take a form; only some take JSON.
    async fn call_as(&self, token: &Token, method: &str, arguments: Arguments) -> Result<Value, Fault> {
        let post = self.http.request(Method::POST, self.http.url(&[method]))?;
        let response = self.http.send(post.bearer_auth(&token.secret).form(&arguments)).await?;
        let body: Value = response.json().unwrap_or_default();
        if body["ok"] == true {
            return Ok(body);
        }
        let error = body["error"].as_str().unwrap_or_default();
        let why = format!("Slack answered {method} with {error}");
        Err(match error {
            _ if response.status == 429 => response.fault(error),
            // Such as a history that holds half a surrogate pair, which no retry would mend.
            "" if response.body.starts_with(br#"{"ok":true"#) => {
                Fault::Refused(format!("Slack's answer to {method} cannot be read"))
            }
            // What is not Slack's own word comes from something in between, and may pass.
            "" => Fault::Unavailable(format!("HTTP {} for {method}", response.status)),
            "ratelimited" | "rate_limited" => Fault::retry_after(None),
            "internal_error"
            | "fatal_error"
            | "service_unavailable"
            | "request_timeout"
            | "team_added_to_org" => Fault::Unavailable(why),
            "invalid_auth"
            | "not_authed"
            | "account_inactive"
            | "token_revoked"
            | "token_expired"
            | "not_allowed_token_type" => Fault::Unauthorized(format!("{why}; check {}", token.field)),
            "missing_scope" => Fault::Unauthorized(format!(
                "{} lacks the scope {}; add it and reinstall the app",
                token.field, body["needed"]
            )),
            "invalid_blocks" | "msg_too_long" => Fault::BadMarkup(why),
            _ => Fault::Refused(why),
        })
    }
}

fn url(value: &Value) -> Result<Url, Fault> {
    let url = value.as_str().and_then(|url| Url::parse(url).ok());
    url.ok_or_else(|| Fault::Refused("Slack gave no address for the file".into()))
}

fn address(channel_key: &'static str, to: &Place) -> Arguments {
    [(channel_key, to.chat.clone())]
        .into_iter()
        .chain(to.thread.clone().map(|ts| ("thread_ts", ts)))
        .collect()
}

/// Escaping disarms `<!channel>`; `parse` and `verbatim` keep Slack from making one of `@channel`.
fn content(message: &Outgoing<'_>) -> Arguments {
    let text = message.markup.map_or_else(|| escape_html(message.plain), String::from);
    let mut arguments = vec![("parse", "none".into())];
    if !message.buttons.is_empty() {
        let words = match message.markup {
            Some(_) => json!({"type": "mrkdwn", "text": text, "verbatim": true}),
            None => json!({"type": "plain_text", "text": text}),
        };
        let button = |it: &Button| json!({"type": "button", "text": {"type": "plain_text", "text": it.label}, "value": it.command});
        let buttons: Value = message.buttons.iter().map(button).collect();
        let blocks = json!([{"type": "section", "text": words}, {"type": "actions", "elements": buttons}]);
        arguments.push(("blocks", blocks.to_string()));
    }
    arguments.push(("text", text));
    arguments
}
