//! The wire dialects. Their codecs do no I/O.

mod anthropic;
mod chat;
mod gemini;
mod responses;

use base64::prelude::{BASE64_STANDARD, Engine};
use peacrab_core::{Attachment, Delta, Effort, ErrorKind, Finish, Item, ModelError, Request, text::digest};
use reqwest::RequestBuilder;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

/// The dialect that a provider speaks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Api {
    /// OpenAI Chat Completions, which most vendors and local servers speak too.
    OpenaiChat,
    /// OpenAI Responses.
    OpenaiResponses,
    /// Anthropic Messages.
    Anthropic,
    /// Google Gemini.
    Gemini,
}

impl Api {
    pub(crate) fn dialect(self) -> &'static dyn Dialect {
        match self {
            Self::OpenaiChat => &chat::Chat,
            Self::OpenaiResponses => &responses::Responses,
            Self::Gemini => &gemini::Gemini,
            Self::Anthropic => &anthropic::Anthropic,
        }
    }
}

/// What an encoder needs to know of the model.
pub(crate) struct Target {
    /// As `provider/model`.
    pub name: String,
    /// As the vendor knows it.
    pub id: String,
    pub quirks: Quirks,
}

/// Where a vendor departs from its dialect.
#[derive(Clone, Copy)]
pub(crate) struct Quirks {
    /// The output limit is `max_completion_tokens` rather than `max_tokens`.
    pub max_completion_tokens: bool,
    /// It takes `prompt_cache_key`.
    pub cache_key: bool,
    /// Its models with this prefix cache only if `cache_control` is sent.
    pub cache_control_for: Option<&'static str>,
    /// It refuses a call that comes back without `reasoning_content`.
    pub always_reasoning: bool,
    /// It keeps thoughts out of the text only if `reasoning_split` is sent.
    pub reasoning_split: bool,
    /// Ids have nine characters, the user may not follow a tool, and unknown fields are refused.
    pub is_mistral: bool,
    /// In one request.
    pub max_images: usize,
}

impl Quirks {
    pub const NONE: Self = Self {
        max_completion_tokens: false,
        cache_key: false,
        cache_control_for: None,
        always_reasoning: false,
        reasoning_split: false,
        is_mistral: false,
        max_images: 10,
    };
}

pub(crate) trait Dialect: Sync {
    /// Below the base URL.
    fn path(&self, target: &Target) -> String;

    fn authorize(&self, post: RequestBuilder, key: Option<&str>) -> RequestBuilder {
        key.into_iter().fold(post, RequestBuilder::bearer_auth)
    }

    /// The same request always gives the same bytes.
    fn encode(&self, request: &Request, target: &Target) -> Vec<u8>;

    fn decoder(&self) -> Box<dyn Decoder>;
}

pub(crate) type Emit<'a> = &'a mut dyn FnMut(Delta<'_>);

/// How far a stream has come.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Phase {
    Writing,
    /// The server is holding a block back while it is written, so its pings are signs of work.
    Withholding,
    /// The server may work for minutes without a sign.
    Hidden,
    /// The reply is whole, but its token counts may follow.
    Finished,
    Done,
}

/// Turns the events of one response into deltas.
pub(crate) trait Decoder: Send {
    /// Takes the data of one event, or the whole body of a response that is not streamed.
    fn event(&mut self, data: &str, emit: Emit<'_>) -> Result<(), ModelError>;

    fn phase(&self) -> Phase;

    /// Emits what was held back. `None` if the stream ended before the reply did.
    fn finish(&mut self, emit: Emit<'_>) -> Option<Finish>;
}

fn parse<'a, T: Deserialize<'a>>(data: &'a str) -> Result<T, ModelError> {
    serde_json::from_str(data).map_err(|error| {
        ModelError::new(ErrorKind::Network, format!("cannot read the reply ({error}): {data}"))
    })
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn count(value: &Value) -> u64 {
    value.as_u64().unwrap_or_default()
}

/// What the server says that a call cost. Less than nothing would lift the spending caps.
fn cost(usage: &Value) -> Option<f64> {
    usage["cost"].as_f64().filter(|usd| *usd >= 0.0)
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// One item at a time, but the user's words and images together.
fn speeches(items: &[Item]) -> impl Iterator<Item = &[Item]> {
    items.chunk_by(|a, b| a.is_from_user() && b.is_from_user())
}

fn base64(bytes: &[u8]) -> String {
    BASE64_STANDARD.encode(bytes)
}

fn data_url(image: &Attachment, bytes: &[u8]) -> String {
    format!("data:{};base64,{}", image.media_type, base64(bytes))
}

/// Sends a session's requests to the machine that has its prefix, without telling the vendor its name.
fn cache_key(request: &Request, target: &Target) -> Option<String> {
    target.quirks.cache_key.then(|| digest(request.session.to_string()))
}

/// What OpenAI's two dialects call an effort.
fn effort_name(effort: Effort) -> String {
    if effort == Effort::Off { "none".into() } else { effort.to_string() }
}

/// For models that take a number of tokens in place of an effort. It leaves half for the answer.
fn thinking_budget(effort: Effort, request: &Request) -> usize {
    let tokens = match effort {
        Effort::Off => 0,
        Effort::Low => 1024,
        Effort::Medium => 2048,
        Effort::High => 16_384,
    };
    tokens.min(request.max_output_tokens / 2)
}
