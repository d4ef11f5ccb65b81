//! Telegram's Bot API, by long polling.

mod update;

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use peacrab_core::{Clock, config::ConfigError};
use peacrab_gateway::commands::Command;
use reqwest::{
    Method, RequestBuilder,
    multipart::{Form, Part},
};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Value, json};
use update::{Update, User};

use crate::{
    Account, Adapter, Fault, Http, Inbox, Key, Outgoing, Place, Profile, RemoteFile, Service, Upload,
    render::{self, Mark, Style, Text},
};

pub const SERVICE: Service = Service {
    name: "telegram",
    base_url: Some("https://api.telegram.org"),
    keys: &[Key::usual("token", "get one from @BotFather")],
    build,
};

const POLL: Duration = Duration::from_secs(30);
/// An emulator or a proxy may answer an empty poll at once.
const SHORTEST_EMPTY_POLL: Duration = Duration::from_millis(250);

struct Telegram {
    http: Http,
    /// `bot` and the token, as it stands in each address.
    bot: String,
    token_field: String,
    clock: Arc<dyn Clock>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Envelope {
    ok: bool,
    result: Value,
    description: String,
    parameters: Value,
}

fn build(account: &Account<'_>) -> Result<Arc<dyn Adapter>, ConfigError> {
    let token = account.required("token")?;
    Ok(Arc::new(Telegram {
        http: account.http()?,
        bot: format!("bot{}", token.trim().trim_start_matches("bot")),
        token_field: account.field("token"),
        clock: account.clock.clone(),
    }))
}

#[async_trait]
impl Adapter for Telegram {
    fn profile(&self) -> Profile {
        Profile {
            style: &Html,
            can_edit: true,
            direct_pace: Duration::from_secs(1),
            group_pace: Duration::from_secs(3),
            account_pace: Duration::from_secs(1) / 30,
            typing_lasts: Some(Duration::from_secs(5)),
            max_silence: POLL + Duration::from_secs(15),
            max_upload_bytes: 50_000_000,
        }
    }

    /// It keeps no cursor: Telegram holds each update until a later poll confirms it.
    async fn listen(&self, inbox: &dyn Inbox) -> Result<(), Fault> {
        let me: User = self.call("getMe", json!({})).await?;
        // The first poll returns at once, to show that polling works.
        let mut poll = json!({"timeout": 0, "allowed_updates": ["message", "callback_query"]});
        loop {
            let earliest_next = self.clock.sleep(SHORTEST_EMPTY_POLL);
            let updates: Vec<Update> =
                self.result(self.request("getUpdates")?.json(&poll).timeout(POLL * 2)).await?;
            inbox.alive();
            inbox.receive(updates.iter().filter_map(|update| update.incoming(&me)).collect()).await?;
            for press in updates.iter().filter_map(|update| update.callback_query.as_ref()) {
                // This only stops the button's spinner.
                _ = self.call::<Value>("answerCallbackQuery", json!({"callback_query_id": press.id})).await;
            }
            if updates.is_empty() && poll["timeout"] != 0 {
                earliest_next.await;
            }
            // After a quiet week the ids start anew, perhaps lower, so no offset outlives its poll.
            poll["offset"] = updates.last().map_or(0, |last| last.update_id + 1).into();
            poll["timeout"] = POLL.as_secs().into();
        }
    }

    /// It does not poll, which would end the poll of a running server.
    async fn check(&self) -> Result<String, Fault> {
        let me: Value = self.call("getMe", json!({})).await?;
        let webhook: Value = self.call("getWebhookInfo", json!({})).await?;
        if webhook["url"].as_str().is_some_and(|url| !url.is_empty()) {
            let fix = "make another bot, or call the Bot API's deleteWebhook";
            return Err(Fault::Refused(format!("a webhook takes this bot's messages; {fix}")));
        }
        Ok(format!("signed in as @{}", <&str>::deserialize(&me["username"])?))
    }

    async fn send(&self, to: &Place, message: &Outgoing<'_>) -> Result<String, Fault> {
        let sent: Value = self.call("sendMessage", with_content(address(to), message)).await?;
        Ok(sent["message_id"].to_string())
    }

    async fn edit(&self, to: &Place, id: &str, message: &Outgoing<'_>) -> Result<(), Fault> {
        let edit = with_content(json!({"chat_id": number(&to.chat), "message_id": number(id)}), message);
        match self.call::<Value>("editMessageText", edit).await {
            Err(Fault::Refused(why)) if why.contains("message is not modified") => Ok(()),
            edited => edited.map(drop),
        }
    }

    async fn upload(&self, to: &Place, file: &Upload<'_>) -> Result<(), Fault> {
        let as_photo = self.upload_as("sendPhoto", "photo", to, file);
        file.as_picture_or_file(as_photo, self.upload_as("sendDocument", "document", to, file)).await
    }

    async fn download(&self, file: &RemoteFile) -> Result<Vec<u8>, Fault> {
        let found: Value = self.call("getFile", json!({"file_id": file.handle})).await?;
        let path = found["file_path"].as_str().ok_or(Fault::Refused("Telegram no longer has it".into()))?;
        let segments: Vec<_> = ["file", &self.bot].into_iter().chain(path.split('/')).collect();
        self.http.download(self.http.request(Method::GET, self.http.url(&segments))?).await
    }

    async fn typing(&self, to: &Place, is_typing: bool) -> Result<(), Fault> {
        if !is_typing {
            return Ok(());
        }
        let mut action = address(to);
        action["action"] = "typing".into();
        self.call::<Value>("sendChatAction", action).await.map(drop)
    }

    async fn set_menu(&self, commands: &[Command]) -> Result<(), Fault> {
        let entry = |it: &Command| json!({"command": it.name, "description": it.summary});
        let menu = json!({"commands": commands.iter().map(entry).collect::<Value>()});
        self.call::<Value>("setMyCommands", menu).await.map(drop)
    }
}

impl Telegram {
    async fn upload_as(
        &self,
        method: &str,
        field: &'static str,
        to: &Place,
        file: &Upload<'_>,
    ) -> Result<(), Fault> {
        let part = Part::bytes(file.bytes.to_vec()).file_name(file.name.to_owned());
        let mut form = Form::new().text("chat_id", to.chat.clone());
        if let Some(thread) = &to.thread {
            form = form.text("message_thread_id", thread.clone());
        }
        let request = self.request(method)?.multipart(form.part(field, part)).timeout(Http::FILE_TIMEOUT);
        self.result::<Value>(request).await.map(drop)
    }

    async fn call<T: DeserializeOwned>(&self, method: &str, parameters: Value) -> Result<T, Fault> {
        self.result(self.request(method)?.json(&parameters)).await
    }

    fn request(&self, method: &str) -> Result<RequestBuilder, Fault> {
        self.http.request(Method::POST, self.http.url(&[&self.bot, method]))
    }

    async fn result<T: DeserializeOwned>(&self, request: RequestBuilder) -> Result<T, Fault> {
        let response = self.http.send(request).await?;
        let Envelope { ok, result, description, parameters } = response.json().unwrap_or_default();
        if ok {
            return Ok(serde_json::from_value(result)?);
        }
        Err(match (response.status.as_u16(), response.fault(&description)) {
            (429, _) => Fault::retry_after(parameters["retry_after"].as_f64()),
            (401 | 404, _) => {
                Fault::Unauthorized(format!("Telegram does not know this bot; check {}", self.token_field))
            }
            (400, _) if description.to_lowercase().contains("entit") => Fault::BadMarkup(description),
            // What is not Telegram's own word comes from something in between, and may pass.
            (_, Fault::Refused(why)) if description.is_empty() => Fault::Unavailable(why),
            (_, fault) => fault,
        })
    }
}

fn address(to: &Place) -> Value {
    let mut address = json!({"chat_id": number(&to.chat)});
    if let Some(thread) = &to.thread {
        address["message_thread_id"] = number(thread);
    }
    address
}

fn number(id: &str) -> Value {
    id.parse::<i64>().map_or_else(|_| id.into(), Value::from)
}

fn with_content(mut parameters: Value, message: &Outgoing<'_>) -> Value {
    parameters["text"] = message.markup.unwrap_or(message.plain).into();
    // A preview would fetch whatever address the model was talked into writing.
    parameters["link_preview_options"] = json!({"is_disabled": true});
    if message.markup.is_some() {
        parameters["parse_mode"] = "HTML".into();
    }
    if !message.buttons.is_empty() {
        let row: Vec<_> =
            message.buttons.iter().map(|it| json!({"text": it.label, "callback_data": it.command})).collect();
        parameters["reply_markup"] = json!({"inline_keyboard": [row]});
    }
    parameters
}

struct Html;

impl Style for Html {
    fn escape(&self, text: &str, _: bool) -> String {
        render::escape_html(text)
    }

    fn wrap(&self, mark: &Mark, inner: &str) -> String {
        render::html(mark, inner)
    }

    fn limit(&self) -> usize {
        4096
    }

    /// Tags do not count.
    fn length(&self, text: &Text) -> usize {
        render::utf16_length(&text.plain)
    }
}
