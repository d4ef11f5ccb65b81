//! Feishu, or Lark, by its long connection. Replies are cards: no other message can be edited often.

mod api;
mod card;
mod connection;
mod content;
mod event;

use std::{sync::Arc, time::Duration};

use api::Api;
use async_trait::async_trait;
use peacrab_core::{Clock, config::ConfigError};
use reqwest::{
    Method,
    multipart::{Form, Part},
};
use serde_json::{Value, json};

use crate::{
    Account, Adapter, Fault, Http, Inbox, Key, Outgoing, Place, Profile, RemoteFile, Service, Upload,
};

pub const SERVICE: Service = Service {
    name: "feishu",
    base_url: Some("https://open.feishu.cn"),
    keys: &[
        Key::usual("app_id", "copy it from Credentials & Basic Info in the developer console"),
        Key::usual("app_secret", "copy it from Credentials & Basic Info in the developer console"),
    ],
    build,
};

/// The same service outside China.
pub const LARK: Service = Service { name: "lark", base_url: Some("https://open.larksuite.com"), ..SERVICE };

struct Feishu {
    api: Api,
    clock: Arc<dyn Clock>,
}

fn build(account: &Account<'_>) -> Result<Arc<dyn Adapter>, ConfigError> {
    Ok(Arc::new(Feishu { api: Api::new(account)?, clock: account.clock.clone() }))
}

#[async_trait]
impl Adapter for Feishu {
    fn profile(&self) -> Profile {
        Profile {
            style: &card::STYLE,
            can_edit: true,
            // A chat takes five a second, but from all its bots together.
            direct_pace: Duration::from_secs(1),
            group_pace: Duration::from_secs(1),
            account_pace: Duration::from_secs(60) / 1000,
            typing_lasts: None,
            max_silence: connection::MAX_PING_GAP + Duration::from_secs(30),
            max_upload_bytes: 30_000_000,
        }
    }

    async fn listen(&self, inbox: &dyn Inbox) -> Result<(), Fault> {
        connection::listen(&self.api, &*self.clock, inbox).await
    }

    async fn check(&self) -> Result<String, Fault> {
        Ok(format!("signed in as {}", self.api.bot().await?))
    }

    async fn send(&self, to: &Place, message: &Outgoing<'_>) -> Result<String, Fault> {
        self.post(to, message.key, "interactive", card::of(to, message)).await
    }

    async fn edit(&self, to: &Place, id: &str, message: &Outgoing<'_>) -> Result<(), Fault> {
        let edit = json!({"content": card::of(to, message).to_string()});
        self.api.call(self.api.im(Method::PATCH, &["messages", id])?.json(&edit)).await.map(drop)
    }

    async fn upload(&self, to: &Place, file: &Upload<'_>) -> Result<(), Fault> {
        let as_image = self.upload_as("image", Form::new().text("image_type", "message"), to, file);
        let form = Form::new().text("file_type", "stream").text("file_name", file.name.to_owned());
        file.as_picture_or_file(as_image, self.upload_as("file", form, to, file)).await
    }

    async fn download(&self, file: &RemoteFile) -> Result<Vec<u8>, Fault> {
        let [message, key, kind]: [String; 3] = serde_json::from_str(&file.handle)?;
        let request = self.api.im(Method::GET, &["messages", &message, "resources", &key])?;
        self.api.download(request.query(&[("type", kind)])).await
    }
}

impl Feishu {
    async fn post(&self, to: &Place, key: &str, kind: &str, content: Value) -> Result<String, Fault> {
        let mut message = json!({"msg_type": kind, "content": content.to_string(), "uuid": key});
        // A thread has no address: the way in is to reply to one of its messages.
        let request = if let Some(in_thread) = &to.extra {
            message["reply_in_thread"] = true.into();
            self.api.im(Method::POST, &["messages", in_thread, "reply"])?
        } else {
            message["receive_id"] = to.chat.as_str().into();
            self.api.im(Method::POST, &["messages"])?.query(&[("receive_id_type", "chat_id")])
        };
        Ok(string(&self.api.call(request.json(&message)).await?["data"]["message_id"]).into())
    }

    async fn upload_as(
        &self,
        kind: &'static str,
        form: Form,
        to: &Place,
        file: &Upload<'_>,
    ) -> Result<(), Fault> {
        let form = form.part(kind, Part::bytes(file.bytes.to_vec()).file_name(file.name.to_owned()));
        let request = self.api.im(Method::POST, &[&format!("{kind}s")])?.multipart(form);
        let stored = match self.api.call(request.timeout(Http::FILE_TIMEOUT)).await {
            // Files need a permission of their own, and the words behind this one need not wait for it.
            Err(Fault::Unauthorized(why)) => return Err(Fault::Refused(why)),
            stored => stored?,
        };
        let key = format!("{kind}_key");
        self.post(to, file.key, kind, json!({&key: stored["data"][&key]})).await.map(drop)
    }
}

/// Feishu writes what is missing as absent, null or empty.
fn string(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}
