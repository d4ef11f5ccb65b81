//! From a Chat Completions request to a message on the bus.

use axum::http::HeaderMap;
use base64::prelude::{BASE64_STANDARD, Engine};
use peacrab_core::{Earlier, SessionKey};
use serde::Deserialize;
use serde_json::Value;

use super::ApiError;
use crate::{Inbound, MAX_FILES, message::stateless_session, random_id};

const MAX_KEY_BYTES: usize = 255;

/// A file's name and bytes.
type Upload = (String, Vec<u8>);

/// Sampling settings and the client's own tools are ignored: those are the agent's to choose.
#[derive(Deserialize)]
pub(super) struct ChatRequest {
    model: String,
    messages: Vec<Message>,
    user: Option<String>,
    stream: Option<bool>,
    stream_options: Option<Value>,
    n: Option<u32>,
}

#[derive(Deserialize)]
struct Message {
    role: Role,
    #[serde(default)]
    content: Value,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Role {
    System,
    Developer,
    User,
    Assistant,
    Tool,
    Function,
}

impl ChatRequest {
    pub fn wants_usage(&self) -> bool {
        self.stream_options.as_ref().is_some_and(|options| options["include_usage"] == true)
    }

    /// The message, and the files to attach to it.
    pub fn into_inbound(mut self, headers: &HeaderMap) -> Result<(Inbound, Vec<Upload>), ApiError> {
        if self.n.is_some_and(|n| n != 1) {
            return Err(ApiError::invalid("n must be 1: an agent gives one answer"));
        }
        let mut uploads = Vec::new();
        let Some(Earlier::User(text)) =
            self.messages.pop().map(|last| last.into_earlier(&mut uploads)).transpose()?
        else {
            return Err(ApiError::invalid("messages must end with one from the user"));
        };
        let id = idempotency_key(headers)?.unwrap_or_else(random_id);
        let (user, mut older) = (self.user.filter(|user| !user.is_empty()), Vec::new());
        let history = self.messages.into_iter().filter(|_| user.is_none());
        let earlier = history.map(|message| message.into_earlier(&mut older)).collect::<Result<_, _>>()?;
        // A question may be about an earlier picture, so the latest of those come along.
        older.drain(..(older.len() + uploads.len()).saturating_sub(MAX_FILES).min(older.len()));
        older.extend(uploads);
        let is_stateless = user.is_none();
        let session = user
            .map_or_else(|| stateless_session(&self.model, &id), |user| SessionKey::new(&self.model, &user));
        Ok((
            Inbound {
                id,
                earlier,
                is_stateless,
                can_approve: true,
                shows_text: self.stream == Some(true),
                ..Inbound::new(session, text)
            },
            older,
        ))
    }
}

impl Message {
    fn into_earlier(self, uploads: &mut Vec<Upload>) -> Result<Earlier, ApiError> {
        let text = match self.content {
            Value::Null => String::new(),
            Value::String(text) => text,
            Value::Array(parts) => {
                let mut texts = Vec::new();
                for part in &parts {
                    match part["text"].as_str().or(part["refusal"].as_str()) {
                        Some(text) => texts.push(text),
                        None => uploads.push(upload(part)?),
                    }
                }
                texts.join("\n")
            }
            _ => return Err(ApiError::invalid("content must be a string or a list of parts")),
        };
        Ok(match self.role {
            Role::System | Role::Developer => Earlier::System(text),
            Role::User => Earlier::User(text),
            Role::Assistant => Earlier::Assistant(text),
            Role::Tool | Role::Function => Earlier::User(format!("[Result of a tool]\n{text}")),
        })
    }
}

fn upload(part: &Value) -> Result<Upload, ApiError> {
    let data = [&part["image_url"]["url"], &part["input_audio"]["data"], &part["file"]["file_data"]]
        .into_iter()
        .find_map(Value::as_str);
    let bytes = data.and_then(|data| {
        BASE64_STANDARD.decode(data.split_once(";base64,").map_or(data, |(_, data)| data)).ok()
    });
    let unreadable = || {
        ApiError::invalid(format!(
            "a part of type {} must hold text or Base64 data; addresses are not fetched",
            part["type"]
        ))
    };
    let name = part["file"]["filename"].as_str().or(part["type"].as_str()).unwrap_or("file");
    Ok((name.into(), bytes.ok_or_else(unreadable)?))
}

fn idempotency_key(headers: &HeaderMap) -> Result<Option<String>, ApiError> {
    let Some(value) = headers.get("idempotency-key") else { return Ok(None) };
    let key = value.to_str().ok().filter(|key| (1..=MAX_KEY_BYTES).contains(&key.len()));
    let invalid =
        || ApiError::invalid(format!("Idempotency-Key must be 1 to {MAX_KEY_BYTES} ASCII characters"));
    Ok(Some(key.ok_or_else(invalid)?.into()))
}
