//! What the manager and a service's adapter ask of each other.

use std::time::Duration;

use async_trait::async_trait;
use peacrab_core::text::preview;
use peacrab_gateway::commands::Command;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Fault, render::Style};

/// One account on a chat service. Each method makes one attempt; the [`Fault`] decides what follows.
///
/// The others may be called before [`Adapter::listen`] has connected, and for several chats at once.
#[async_trait]
pub trait Adapter: Send + Sync {
    /// What the service can do, and how fast.
    fn profile(&self) -> Profile;

    /// Connects, and passes on what arrives until the connection ends. It is then called again, after
    /// a backoff, or almost at once after `Ok`, which is for a service that asked for a new connection.
    ///
    /// It is dropped when [`Inbox::alive`] has not been called for [`Profile::max_silence`].
    async fn listen(&self, inbox: &dyn Inbox) -> Result<(), Fault>;

    /// Shows the service the credentials, and says what came of it. It takes no message, and leaves
    /// alone another process that is listening.
    async fn check(&self) -> Result<String, Fault>;

    /// The address of this machine that [`Adapter::listen`] binds, if it binds one.
    fn binds(&self) -> Option<&str> {
        None
    }

    /// Posts a message, and returns the id by which it is edited. It must not notify everyone in a
    /// chat, whatever its markup or its plain text says.
    async fn send(&self, to: &Place, message: &Outgoing<'_>) -> Result<String, Fault>;

    /// Replaces a message, buttons included, if [`Profile::can_edit`]. "Not modified" is a success.
    async fn edit(&self, _to: &Place, _id: &str, _message: &Outgoing<'_>) -> Result<(), Fault> {
        Err(Fault::Refused("this service cannot edit messages".into()))
    }

    /// Posts a file, as a picture if it is one.
    async fn upload(&self, to: &Place, file: &Upload<'_>) -> Result<(), Fault>;

    /// Fetches a file that came with a message, perhaps before a restart.
    async fn download(&self, file: &RemoteFile) -> Result<Vec<u8>, Fault>;

    /// Shows that an answer is being written, for [`Profile::typing_lasts`], or stops showing it.
    async fn typing(&self, _to: &Place, _is_typing: bool) -> Result<(), Fault> {
        Ok(())
    }

    /// Puts these in the app's menu of commands, if a bot can. It is called once `listen` has connected.
    async fn set_menu(&self, _commands: &[Command]) -> Result<(), Fault> {
        Ok(())
    }
}

/// The manager, as a listening adapter sees it.
#[async_trait]
pub trait Inbox: Send + Sync {
    /// Takes messages, in order. Once it succeeds they are on disk and may be acknowledged. It waits
    /// for nothing but the disk, and passes over those that it has seen, also before a restart.
    async fn receive(&self, messages: Vec<Incoming>) -> Result<(), Fault>;

    /// Whether its sender is listened to in its place. Others' messages deserve no look-up or bookmark.
    fn admits(&self, message: &Incoming) -> bool;

    /// What was last given to [`Inbox::set_cursor`], by this process or an earlier one.
    fn cursor(&self) -> Option<String>;

    /// Keeps where to resume. Call it after the messages up to there were received. It does not wait
    /// for the disk: a power cut may bring back an earlier one.
    fn set_cursor(&self, cursor: &str) -> Result<(), Fault>;

    /// The service has shown that it would deliver a message now: a poll returned, even empty, or an
    /// accepted connection carried a heartbeat or an event.
    fn alive(&self);
}

/// The facts about a service that the manager works by.
#[derive(Clone, Copy)]
pub struct Profile {
    /// Its markup, and its limit on a message.
    pub style: &'static dyn Style,
    /// Whether a message can be edited often enough for a reply to grow in place.
    pub can_edit: bool,
    /// The least time between posts or edits in a direct chat, once a short burst is spent.
    pub direct_pace: Duration,
    /// The same in a group.
    pub group_pace: Duration,
    /// The same for all chats together.
    pub account_pace: Duration,
    /// How long the typing sign stays, if there is one.
    pub typing_lasts: Option<Duration>,
    /// After this long with no sign of life, a connection is taken for dead.
    pub max_silence: Duration,
    /// The largest file that can be posted.
    pub max_upload_bytes: usize,
}

/// Where a message was written, and so where its answer goes.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Place {
    /// The chat, by the id that `groups` lists. For a thread, that is the chat which holds it.
    pub chat: String,
    /// The thread or topic. Each is a session of its own.
    pub thread: Option<String>,
    /// Whether anyone but the sender and the bot can read it.
    pub is_group: bool,
    /// Whatever else the adapter needs to answer here. The manager stores it and does not look inside.
    pub extra: Option<String>,
}

/// A message from a person. Adapters drop the bot's own and those of other bots.
///
/// A press of a [`Button`] is one too: addressed, with the press's id and the button's command as text.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Incoming {
    /// Unique in its chat, and the same in each event that reports this message.
    pub id: String,
    /// Where it was written.
    pub place: Place,
    /// Who wrote it, by the lasting id that `allow_from` and `owners` list.
    pub sender: String,
    /// What they call themselves, if that is known. It grants nothing.
    pub sender_name: Option<String>,
    /// Its words, less the mention of the bot.
    pub text: String,
    /// Whether it mentions the bot or replies to it. This matters only in a group.
    pub is_addressed: bool,
    /// The message that it replies to or quotes.
    pub quote: Option<Quote>,
    /// Images, voice and other files. They are fetched only if the sender is admitted.
    pub files: Vec<RemoteFile>,
    /// The server or team that the chat is part of, where the service has those.
    pub server: Option<String>,
    /// What it shares with the other parts of an album.
    pub album: Option<String>,
}

/// Words that a message refers to.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Quote {
    /// The name of who wrote them, if that is known.
    pub author: Option<String>,
    /// The words.
    pub text: String,
}

impl Quote {
    /// How a forwarded message reads: labelled and in quotes, so that it is neither a command nor the sender's word.
    pub fn forwarded(&self) -> String {
        let from = self.author.as_ref().map(|name| format!(" from {}", Value::from(preview(name, 60))));
        format!("[Forwarded{}: {}]", from.unwrap_or_default(), Value::from(&*self.text))
    }
}

/// A file that the service holds.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct RemoteFile {
    /// Its name, with a fitting extension, such as `voice.ogg`.
    pub name: String,
    /// Whatever [`Adapter::download`] needs. It is stored, so it should hold no token.
    pub handle: String,
}

/// A message to post. It fits the service's limit, and is not blank.
#[derive(Clone, Copy, Debug)]
pub struct Outgoing<'a> {
    /// For the service's idempotency key: 24 hexadecimal digits, the same in each attempt, also after
    /// a restart. Each edit has one of its own.
    pub key: &'a str,
    /// The text in the service's markup. It is `None` in the attempt after [`Fault::BadMarkup`].
    pub markup: Option<&'a str>,
    /// The same text with no markup, and nothing escaped.
    pub plain: &'a str,
    /// Choices to offer. A service with no buttons leaves them out: the text says what to type.
    pub buttons: &'a [Button],
}

/// A choice under a message.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Button {
    /// What it shows.
    pub label: String,
    /// What pressing it says, in at most 64 bytes.
    pub command: String,
}

/// A file to post.
#[derive(Clone, Copy, Debug)]
pub struct Upload<'a> {
    /// As [`Outgoing::key`].
    pub key: &'a str,
    /// Its name.
    pub name: &'a str,
    /// Such as `image/png`.
    pub media_type: &'a str,
    /// Its content.
    pub bytes: &'a [u8],
}

impl Upload<'_> {
    /// Whether chat apps show it as a picture.
    pub fn is_picture(&self) -> bool {
        matches!(self.media_type, "image/png" | "image/jpeg" | "image/gif" | "image/webp")
    }

    /// Posts it in the first way that will do. Pictures have limits of size and shape that files do not.
    pub async fn as_picture_or_file(
        &self,
        as_picture: impl Future<Output = Result<(), Fault>>,
        as_file: impl Future<Output = Result<(), Fault>>,
    ) -> Result<(), Fault> {
        if self.is_picture() {
            match as_picture.await {
                Err(Fault::Refused(_)) => {}
                sent => return sent,
            }
        }
        as_file.await
    }
}
