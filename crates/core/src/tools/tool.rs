use std::{fmt, ops::Deref, sync::Arc};

use async_trait::async_trait;
use serde_json::{
    Value,
    value::{RawValue, to_raw_value},
};

use crate::{Origin, Permission, Scope, SessionKey, ToolOutput, Transcript, turn::Stage};

/// Something that a model can do. [`tool`](crate::tool()) makes one from a function.
#[async_trait]
pub trait Tool: Send + Sync {
    /// How it is offered.
    fn spec(&self) -> &ToolSpec;

    /// What a call must be granted before it runs. For [`Effect::Changes`], the owner is asked.
    fn needs(&self, _arguments: &str) -> Vec<Permission> {
        Vec::new()
    }

    /// Runs it on a JSON object. The future is dropped if the turn is stopped.
    async fn call(&self, arguments: &str, caller: Caller) -> ToolOutput;
}

/// Tools that come and go.
#[async_trait]
pub trait ToolSource: Send + Sync {
    /// Awaited before each model call. It may wait briefly for tools that are not known yet.
    async fn ready(&self);

    /// Its tools now. Their names are legal; see [`ToolSpec::name`].
    fn tools(&self) -> Vec<Arc<dyn Tool>>;
}

/// On whose behalf a tool runs.
#[derive(Clone, Default)]
pub struct Caller {
    /// Whom the session is with.
    pub scope: Scope,
    /// The chat that the message came from, if it came from one.
    pub origin: Option<Origin>,
    /// The model that makes the call, as `provider/model`.
    pub model: String,
    /// What the call may do beyond the defaults.
    pub grants: Vec<Permission>,
    /// The turn and the id of the call, unless the tool is run by hand.
    pub(crate) turn: Option<(Stage, String)>,
}

impl Caller {
    /// The sender of the latest turn's message, through `model`.
    pub(crate) fn of(transcript: &Transcript, model: String) -> Self {
        let message = transcript.next_turn().or(transcript.turns.last()).map(|turn| &turn.message);
        Self {
            scope: transcript.scope.clone().unwrap_or_default(),
            origin: message.and_then(|message| message.origin.clone()),
            grants: message.map(|message| message.grants.clone()).unwrap_or_default(),
            model,
            turn: None,
        }
    }

    /// Whether the owner sent the message. Rights follow the sender, and memory the scope.
    pub fn is_owner(&self) -> bool {
        self.scope.is_owners(self.origin.as_ref())
    }

    /// Whether a model made the call, and can make another.
    pub fn is_in_turn(&self) -> bool {
        self.turn.is_some()
    }

    /// Whether a job sent the message, and no person.
    pub fn is_triggered(&self) -> bool {
        self.turn.as_ref().is_some_and(|(stage, _)| {
            stage.session.transcript().next_turn().is_some_and(|turn| turn.message.trigger.is_some())
        })
    }

    /// The conversation, unless the tool is run by hand.
    pub fn session(&self) -> Option<&SessionKey> {
        self.turn.as_ref().map(|(stage, _)| stage.session.key())
    }

    pub(crate) fn turn(self) -> Result<(Stage, String), ToolOutput> {
        self.turn.ok_or_else(|| ToolOutput::error("This tool works only in a conversation."))
    }
}

/// What the model and the loop know of a tool.
#[derive(Clone, Debug)]
pub struct ToolSpec {
    /// 1 to 64 letters, digits, `_` and `-`.
    pub name: String,
    /// When to use it.
    pub description: String,
    /// The JSON Schema of its arguments. Each request counts and copies it, so it is kept as text.
    pub parameters: Box<RawValue>,
    /// When it may start, and whether it may run again after a crash.
    pub effect: Effect,
    /// A line for the system prompt on when to use it. Descriptions alone do not steer models.
    pub rule: Option<String>,
    /// Whether guests get it too.
    pub is_public: bool,
    /// What policy calls it and its like, after `group:`.
    pub group: &'static str,
    /// When it is listed in a request.
    pub offer: Offer,
}

impl ToolSpec {
    /// A tool that is always listed, for the owner alone, with no rule.
    pub fn new(name: &str, description: &str, parameters: Value, effect: Effect) -> Self {
        let (name, description) = (name.into(), description.into());
        Self {
            name,
            description,
            parameters: to_raw_value(&parameters).expect("a value is plain data"),
            effect,
            rule: None,
            is_public: false,
            group: "custom",
            offer: Offer::Always,
        }
    }

    /// Its parameters, parsed.
    pub fn schema(&self) -> Value {
        serde_json::from_str(self.parameters.get()).unwrap_or_default()
    }
}

/// What running a tool does to the world.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    /// Nothing. It starts while the model is still streaming, beside other such calls.
    ReadOnly,
    /// It changes nothing but costs money, so it waits for the whole reply.
    Spends,
    /// It changes something. It waits for the whole reply, runs alone, and never runs twice.
    Changes,
}

/// When a tool is listed in a request, where it costs tokens on every call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Offer {
    /// In every one.
    Always,
    /// Once a result has revealed it, and for as long as that result is in the context.
    OnDemand,
    /// For messages that came from a chat app.
    InChats,
}

/// A tool that is listed in a request. It stays whole even if its source lets go of it.
#[derive(Clone)]
pub struct Offered(pub(crate) Arc<dyn Tool>);

impl Deref for Offered {
    type Target = ToolSpec;

    fn deref(&self) -> &ToolSpec {
        self.0.spec()
    }
}

impl fmt::Debug for Offered {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.spec().fmt(f)
    }
}

/// The longest name that every vendor takes.
pub const MAX_NAME_BYTES: usize = 64;

/// Whether every dialect takes `name` as a tool's name or a call's id.
pub(crate) fn is_legal_name(name: &str, max_bytes: usize) -> bool {
    (1..=max_bytes).contains(&name.len()) && name.chars().all(is_name_char)
}

/// Whether every vendor takes `c` in a tool's name.
pub fn is_name_char(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_' || c == '-'
}
