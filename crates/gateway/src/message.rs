//! What goes into the bus and what comes out.

use futures_util::{Stream, stream};
use peacrab_core::{
    Earlier, File, JournalError, Origin, Outcome, Permission, Progress, Scope, SessionKey, Trigger,
};
use serde::{Deserialize, Serialize};
use tokio::sync::{mpsc, oneshot};

/// About a million tokens, the most that any model takes.
pub const MAX_MESSAGE_BYTES: usize = 4 << 20;

/// OpenAI's limit on a voice message, and above any photo.
pub const MAX_FILE_BYTES: usize = 25 << 20;
/// With one message.
pub const MAX_FILES: usize = 10;

/// What the name of a session starts with that was made for one message.
pub const STATELESS_PREFIX: &str = "api-";

/// A message for an agent.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Inbound {
    /// The conversation that it belongs to.
    pub session: SessionKey,
    /// The user's words, or a slash command.
    pub text: String,
    /// Sent again under the same id, it gets the outcome of the first and no new turn.
    pub id: String,
    /// What led up to it, from a client that keeps the conversation itself.
    pub earlier: Vec<Earlier>,
    /// Whether its session was made for it alone.
    pub is_stateless: bool,
    /// What came with it; see [`Bus::attach`](crate::Bus::attach).
    pub files: Vec<File>,
    /// Whom it is from. It must be whom the session is with.
    pub scope: Scope,
    /// The chat that it came from, and who wrote it.
    pub origin: Option<Origin>,
    /// What chose its agent, for `/status`.
    pub route: Option<String>,
    /// What sends it, if no person does.
    pub trigger: Option<Trigger>,
    /// Whether the sender shows a [`Progress::Approval`] to a person. If not, the answer is no.
    pub can_approve: bool,
    /// What its turn may do unasked, besides what the agent may.
    pub grants: Vec<Permission>,
    /// The model that was chosen for this message alone. Its turn is resumed on no other.
    pub model: Option<String>,
    /// Whether the sender shows the model's words as they stream.
    pub shows_text: bool,
    /// Whether it bears on its sender's unfinished turn, as the agent's `mid_turn` says, and their next on its own.
    pub interjects: bool,
}

impl Inbound {
    /// A message with a new id, from the owner, who waits for the whole answer.
    pub fn new(session: SessionKey, text: impl Into<String>) -> Self {
        Self {
            session,
            text: text.into(),
            id: random_id(),
            earlier: Vec::new(),
            is_stateless: false,
            files: Vec::new(),
            scope: Scope::Owner,
            origin: None,
            route: None,
            trigger: None,
            can_approve: false,
            grants: Vec::new(),
            model: None,
            shows_text: false,
            interjects: false,
        }
    }

    pub(crate) fn texts_mut(&mut self) -> impl Iterator<Item = &mut String> {
        let earlier = self
            .earlier
            .iter_mut()
            .map(|(Earlier::System(text) | Earlier::User(text) | Earlier::Assistant(text))| text);
        let attached = self.files.iter_mut().filter_map(|file| file.attachment.text.as_mut());
        let reported = match &mut self.trigger {
            Some(Trigger::Report(words)) => Some(words),
            _ => None,
        };
        earlier.chain(attached).chain(reported).chain([&mut self.text])
    }

    pub(crate) fn is_from_owner(&self) -> bool {
        self.scope.is_owners(self.origin.as_ref())
    }
}

/// What gets a ticket: a message, or the wish to follow one that was sent before.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Letter {
    pub session: SessionKey,
    pub id: String,
    pub shows_text: bool,
    pub inbound: Option<Box<Inbound>>,
}

/// What is asked of a session's running turn, ahead of its queue.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum Nudge {
    Stop,
    /// Only if the turn is this sender's.
    StopOwn(Option<Origin>),
    /// This sender has written again.
    Interject(Option<Origin>),
}

/// The session of a message that has none of its own. Sent again, the message finds its turn there.
pub(crate) fn stateless_session(agent: &str, message: &str) -> SessionKey {
    SessionKey::new(agent, &format!("{STATELESS_PREFIX}{message}"))
}

/// Twelve letters and digits, for naming a message or a session. It is not a secret.
pub fn random_id() -> String {
    std::iter::repeat_with(|| fastrand::digit(36)).take(12).collect()
}

/// News for the sender of a message.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Outbound {
    /// Its turn is under way.
    Progress(Progress),
    /// A turn ahead of it, whose sender is gone, has ended.
    Earlier(Outcome),
    /// The last word on it.
    Done(Result<Outcome, BusError>),
}

/// All that a [`Ticket`] tells.
#[derive(Serialize, Deserialize)]
pub(crate) enum Tidings {
    Stored,
    News(Outbound),
}

/// The sender's end of a message. Dropping it does not stop the turn.
pub struct Ticket {
    stored: oneshot::Receiver<()>,
    news: mpsc::UnboundedReceiver<Box<Outbound>>,
}

/// The way to a [`Ticket`]. News is boxed, because a channel sets room aside for 32 items.
#[derive(Clone)]
pub(crate) struct News(mpsc::UnboundedSender<Box<Outbound>>);

impl News {
    pub fn send(&self, news: Outbound) {
        _ = self.0.send(news.into());
    }

    /// Whether the ticket has been dropped.
    pub fn is_closed(&self) -> bool {
        self.0.is_closed()
    }

    pub async fn closed(&self) {
        self.0.closed().await;
    }
}

impl Ticket {
    /// A ticket, and the ends through which it is told that the message is stored, and the news.
    pub(crate) fn new() -> (Self, oneshot::Sender<()>, News) {
        let ((is_stored, stored), (sender, news)) = (oneshot::channel(), mpsc::unbounded_channel());
        (Self { stored, news }, is_stored, News(sender))
    }

    /// Waits until the message is on disk, after which it may be acknowledged.
    pub async fn stored(mut self) -> Result<Self, BusError> {
        match (&mut self.stored).await {
            Ok(()) => Ok(self),
            Err(_) => Err(self.outcome().await.err().unwrap_or(BusError::ShuttingDown)),
        }
    }

    /// The next piece of news. [`Outbound::Done`] is the last.
    pub async fn next(&mut self) -> Outbound {
        self.news.recv().await.map_or(Outbound::Done(Err(BusError::ShuttingDown)), |news| *news)
    }

    /// All that it tells, in order, up to [`Outbound::Done`].
    pub(crate) fn tidings(self) -> impl Stream<Item = Tidings> {
        stream::unfold(Some((self, false)), async |state| {
            let (mut ticket, mut is_decided): (Self, bool) = state?;
            loop {
                tokio::select! {
                    biased;
                    stored = &mut ticket.stored, if !is_decided => match stored {
                        Ok(()) => return Some((Tidings::Stored, Some((ticket, true)))),
                        Err(_) => is_decided = true,
                    },
                    news = ticket.news.recv() => {
                        let news = news.map_or(Outbound::Done(Err(BusError::ShuttingDown)), |news| *news);
                        let rest = (!matches!(news, Outbound::Done(_))).then_some((ticket, is_decided));
                        return Some((Tidings::News(news), rest));
                    }
                }
            }
        })
    }

    /// Waits for the end of the turn.
    pub async fn outcome(mut self) -> Result<Outcome, BusError> {
        loop {
            if let Outbound::Done(result) = self.next().await {
                return result;
            }
        }
    }
}

/// Why a message has no outcome.
#[derive(Clone, Debug, Serialize, Deserialize, thiserror::Error)]
#[non_exhaustive]
pub enum BusError {
    /// No agent has the name in the session's key.
    #[error("there is no agent {name:?}; the agents are: {known}")]
    UnknownAgent {
        /// The name that was asked for.
        name: String,
        /// The names that exist.
        known: String,
    },
    /// The message has no words.
    #[error("the message is empty")]
    Blank,
    /// The message is over [`MAX_MESSAGE_BYTES`].
    #[error("the message is over {} MB; put it in a file in the workspace instead", MAX_MESSAGE_BYTES >> 20)]
    TooLarge,
    /// A file cannot go with the message.
    #[error("cannot attach {0}: {1}")]
    BadFile(String, String),
    /// The session has as many unanswered messages as it may.
    #[error("this session has {0} unanswered messages (gateway.max_queue); send this one again later")]
    SessionFull(usize),
    /// All sessions together have as many unanswered messages as they may.
    #[error("there are {0} unanswered messages (gateway.max_pending); send this one again later")]
    BusFull(usize),
    /// The session is with someone else.
    #[error("this session belongs to someone else; use another")]
    WrongScope,
    /// The message's id belongs to a message that says something else.
    #[error("this id was already used for a different message; use a new one")]
    IdReused,
    /// The session has no message with that id.
    #[error("this session has no such message")]
    UnknownMessage,
    /// The message was stopped while another process held its session.
    #[error("stopped while waiting for another process; the message was not stored")]
    Withdrawn,
    /// The message was refused because the process is ending.
    #[error("peacrab is shutting down; send the message again")]
    ShuttingDown,
    /// The message could not be stored.
    #[error("the message was not accepted: {0}")]
    NotStored(JournalError),
    /// The message is stored, but its turn could not be finished now.
    #[error("{0}. The message is stored; its turn goes on after a restart or at the session's next message")]
    Unfinished(String),
}
