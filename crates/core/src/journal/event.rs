//! The journal's vocabulary. This is a stored format: `docs/journal.md` describes it.

use std::time::Duration;

use jiff::{Timestamp, tz::TimeZone};
use serde::{Deserialize, Serialize};

use crate::{
    Answer, Approval, Attachment, Checkpoint, Choices, LearntWindow, Limit, Permission, Reply, Scope,
    ToolOutput, Trigger, context::prompt::Pin,
};

/// One record of a journal.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Entry {
    /// Its number, counted from 1 in the session.
    pub n: u64,
    /// When it was written.
    pub at: Timestamp,
    /// What happened.
    #[serde(flatten)]
    pub event: Event,
}

/// Something that happened in a session. Those that name no message belong to the open turn.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
#[expect(missing_docs, reason = "each variant's comment covers its fields")]
pub enum Event {
    /// A message arrived, perhaps in the middle of another's turn. It waits for its own.
    Message(Message),
    /// The turn of a waiting message began.
    TurnStarted { message: String },
    /// The turn runs on the light model or the primary.
    TierChosen { is_light: bool, why: String },
    /// A server refused something in the history, so it is left out from now on.
    Repaired { repair: Repair, error: String },
    /// The model replied, after the failed attempts in `retries`, to a request of `estimate` tokens.
    Reply {
        #[serde(flatten)]
        reply: Reply,
        span: Span,
        estimate: usize,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        retries: Vec<Retry>,
    },
    /// The model could not be made to reply.
    ModelFailed {
        error: String,
        span: Span,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        retries: Vec<Retry>,
    },
    /// A call waits for the owner.
    ApprovalAsked(Approval),
    /// It waits no longer.
    ApprovalAnswered { call: String, answer: Answer },
    /// A call with side effects is about to run. Other calls can be run again, so need no record.
    ToolStarted { call: String },
    /// A call ended.
    ToolFinished(ToolResult),
    /// The sender has written again, so the turn ends before its next model call.
    Overtaken {
        /// The id of the turn's message.
        message: String,
    },
    /// The turns of these messages were stopped, and end at once whenever they next run.
    Stopped { messages: Vec<String> },
    /// The owner changed the session's settings.
    Chosen(Choices),
    /// A guard tripped; one more reply, without tools, will follow.
    LimitReached { limit: Limit },
    /// The process is shutting down with the turn open. This is not a crash.
    TurnSuspended,
    /// A process took up a turn that another had left open.
    TurnResumed,
    /// The turn is over.
    TurnEnded {
        message: String,
        #[serde(flatten)]
        ending: Ending,
    },
    /// A waiting message was a slash command, and gave `output`. The model sees neither.
    CommandRan { message: String, output: String },
    /// The prompt shows the memory as it is now, whatever is added to it later.
    MemoryPinned(Pin),
    /// The model sees only `keep_bytes` of the results with these numbers.
    Elided { results: Vec<u64>, keep_bytes: usize },
    /// A request did not fit the model's window.
    Overflowed { error: String, window: Option<LearntWindow> },
    /// The model no longer sees older turns.
    Compacted(Box<Checkpoint>),
    /// Older turns could not be summarised, and stay.
    SummaryFailed { error: String },
    /// The user has been warned of this many unreadable records.
    DamageNoted { records: usize },
}

/// What is left out of the history after a server has refused it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Repair {
    /// The reasoning of all replies so far.
    Reasoning,
    /// The images that no model has yet taken.
    NewImages,
    /// All images so far.
    Images,
}

/// A message from a user.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Message {
    /// Unique in the session. A message that is sent again under its id gets no second turn.
    pub id: String,
    /// What the user wrote.
    pub text: String,
    /// The time of arrival as the model is told it. Stored, so that a change of zone rewrites nothing.
    pub local_time: String,
    /// The files that came with it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub attachments: Vec<Attachment>,
    /// The model that was chosen for it alone. Its turn is resumed on no other.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub model: Option<String>,
    /// Whom it is from.
    #[serde(default, skip_serializing_if = "Scope::is_owner")]
    pub scope: Scope,
    /// The chat that it came from.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub origin: Option<Origin>,
    /// What sent it, if no person did.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub trigger: Option<Trigger>,
    /// Whether its sender is there to answer an [`Approval`].
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub can_approve: bool,
    /// Whether it may steer its sender's unfinished turn, and be steered by their next.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub interjects: bool,
    /// What its turn may do unasked, besides what the agent may.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub grants: Vec<Permission>,
    /// What led up to it, from a client that keeps the conversation itself.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub earlier: Vec<Earlier>,
}

/// Where in a chat app a message was written, and by whom.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Origin {
    /// Such as `telegram`.
    pub channel: String,
    /// The service's id for the chat.
    pub chat: String,
    /// The service's id for the sender.
    pub sender: String,
    /// Whether the sender is one of the `owners`.
    pub is_owner: bool,
}

impl Origin {
    /// The name of its session, and whom that is with. `person` is the sender's name in `[links]`.
    pub fn session(&self, is_group: bool, thread: Option<&str>, person: Option<&str>) -> (String, Scope) {
        let (Self { channel, chat, sender, is_owner }, person) = (self, person.filter(|_| !is_group));
        let guest = || Scope::Guest(person.map_or_else(|| format!("{channel}:{sender}"), String::from));
        let is_shared = person.is_some() && thread.is_none();
        // A session never changes hands, so its name says whom it is with.
        let (scope, with) = match (is_group, is_owner) {
            (true, _) => (Scope::Group(format!("{channel}:{chat}")), "+group".into()),
            (false, true) => (Scope::Owner, String::new()),
            (false, false) if is_shared || (person.is_none() && sender == chat) => (guest(), "+guest".into()),
            (false, false) => (guest(), format!("+guest-{}", person.unwrap_or(sender))),
        };
        let escape = |id: &str| id.replace('%', "%25").replace('/', "%2F").replace('+', "%2B");
        let thread = thread.map(|thread| format!("/{}", escape(thread))).unwrap_or_default();
        let place = person
            .filter(|_| is_shared)
            .map_or_else(|| format!("{channel}:{}{thread}", escape(chat)), escape);
        (place + &with, scope)
    }
}

impl Message {
    /// The `local_time` of a message that arrives `at` that time.
    pub fn local_time(at: Timestamp, zone: &TimeZone) -> String {
        at.to_zoned_datetime(zone.clone()).strftime("%a %Y-%m-%d %H:%M %:z").to_string()
    }

    /// The text, and after it what its voice messages and text files say.
    pub fn words(&self) -> String {
        let attached =
            self.attachments.iter().filter_map(|it| Some(format!("[{}]\n{}", it.label(), it.text.as_ref()?)));
        Some(self.text.clone())
            .filter(|text| !text.is_empty())
            .into_iter()
            .chain(attached)
            .collect::<Vec<_>>()
            .join("\n\n")
    }
}

/// A piece of a conversation that took place elsewhere.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "role", content = "text", rename_all = "snake_case")]
pub enum Earlier {
    /// Instructions, which follow the agent's own.
    System(String),
    /// The user's words.
    User(String),
    /// The assistant's words.
    Assistant(String),
}

/// When a piece of work ran.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Span {
    /// Its start.
    pub from: Timestamp,
    /// Its end.
    pub to: Timestamp,
}

impl Span {
    /// How long it took; nothing, if the clock was set back meanwhile.
    pub fn duration(&self) -> Duration {
        self.to.duration_since(self.from).try_into().unwrap_or_default()
    }
}

/// An attempt at a model call that failed and was made again.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Retry {
    /// When it failed.
    pub at: Timestamp,
    /// Why.
    pub error: String,
}

/// How a tool call ended.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ToolResult {
    /// The id of the call.
    pub call: String,
    /// What the tool returned.
    #[serde(flatten)]
    pub output: ToolOutput,
    /// Whether the model had made this call, and got this result, earlier in the turn.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub repeat: bool,
    /// How much of it the model sees, if not all: its head and tail, or at 0 a placeholder.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub keep_bytes: Option<usize>,
    /// When it ran, which may be before the reply that asked for it was complete.
    pub span: Span,
}

/// How a turn ended.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Ending {
    /// In a word.
    pub status: Status,
    /// What the user should know besides the model's words.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub notice: Option<String>,
}

impl Ending {
    pub(crate) const ANSWERED: Self = Self { status: Status::Answered, notice: None };

    pub(crate) fn new(status: Status, notice: impl Into<String>) -> Self {
        Self { status, notice: Some(notice.into()) }
    }
}

/// The ways in which a turn ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    /// The model answered.
    Answered,
    /// The model answered, but a limit cut its work short.
    Limited,
    /// The user wrote again, and that message's turn carries the work on.
    Steered,
    /// The user stopped it.
    Stopped,
    /// There is no answer.
    Failed,
}
