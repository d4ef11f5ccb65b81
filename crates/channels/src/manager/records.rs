//! What an account keeps on its shelf. This is a stored format.
//!
//! | Key | Value |
//! |---|---|
//! | `in/TALK/N`, `urgent/TALK/N` | A [`Waiting`] message. Urgent ones are commands that skip the queue |
//! | `job/in/TALK/`, `job/urgent/TALK/` | The [`Job`] for the first of those |
//! | `out/TALK/N` | A [`Post`] |
//! | `sent/out/TALK/N` | What the chat [`Shows`] of a post that may yet change |
//! | `seen/DIGEST` | The number of a message that was received |
//! | `push/ID` | `true` once a push is in the outbox, or why it was given up |
//! | `place/CHAT/SESSION`, `owner/SENDER` | Where a session last had a message, and an owner last wrote |
//! | `chatter/CHAT`, `cursor`, `count/NAME` | A group's recent words, the adapter's place, the last `N` |

use std::sync::Arc;

use jiff::Timestamp;
use peacrab_core::{Attachment, Change, JournalError, SessionKey, Shelf, text::digest};
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use crate::{Button, Incoming, Place, render::Text};

#[derive(Serialize, Deserialize)]
pub struct Waiting {
    pub message: Incoming,
    pub arrived: Timestamp,
    /// What others said in the group before it.
    pub chatter: Vec<String>,
    /// Whether it is a `/stop` that took messages out of the queue.
    #[serde(default)]
    pub has_withdrawn: bool,
}

/// A turn, from its burst until its whole reply is in the outbox.
#[derive(Serialize, Deserialize)]
pub struct Job {
    /// The keys of its messages.
    pub messages: Vec<String>,
    pub session: Session,
    /// The key and the digest of each post that holds the words now being written.
    pub pieces: Vec<(String, String)>,
    /// A digest of each other thing that was posted.
    pub told: Vec<String>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Session {
    pub agent: String,
    pub name: String,
}

#[derive(PartialEq, Serialize, Deserialize)]
pub struct Post {
    pub place: Place,
    /// The id of the message that it answers.
    pub cause: String,
    pub body: Body,
}

#[derive(PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Body {
    /// A draft is put under its key again as it grows.
    Text { text: Text, buttons: Vec<Button>, is_draft: bool },
    /// Its bytes are kept with the session.
    File { session: Session, file: Attachment },
}

#[derive(Serialize, Deserialize)]
pub struct Shows {
    /// `None` until the service has confirmed the post.
    pub id: Option<String>,
    pub digest: String,
}

impl Session {
    pub fn key(&self) -> SessionKey {
        SessionKey::new(&self.agent, &self.name)
    }
}

impl Body {
    pub fn text(text: Text) -> Self {
        Self::Text { text, buttons: Vec::new(), is_draft: false }
    }
}

/// The queues that each chat or thread has.
#[derive(Clone, Copy, PartialEq)]
pub enum Queue {
    In,
    Urgent,
    Out,
}

impl Queue {
    pub const ALL: [Self; 3] = [Self::In, Self::Urgent, Self::Out];

    pub fn name(self) -> &'static str {
        match self {
            Self::In => "in/",
            Self::Urgent => "urgent/",
            Self::Out => "out/",
        }
    }

    /// The queue that `key` is in.
    pub fn holding(key: &str) -> &str {
        key.trim_end_matches(|c| c != '/')
    }

    /// What the keys of this queue of `place` start with.
    pub fn of(self, place: &Place) -> String {
        format!("{}{}/", self.name(), fingerprint(&(&place.chat, &place.thread)))
    }
}

/// The keys of the messages on an account's shelf that are yet to be answered or posted.
pub fn in_transit(shelf: &dyn Shelf) -> Vec<String> {
    Queue::ALL.iter().flat_map(|queue| shelf.keys(queue.name())).collect()
}

/// A shelf, with types.
#[derive(Clone)]
pub struct Records(pub Arc<dyn Shelf>);

impl Records {
    pub fn get<T: DeserializeOwned>(&self, key: &str) -> Option<T> {
        serde_json::from_str(self.0.get(key)?.get()).ok()
    }

    pub fn keys(&self, prefix: &str) -> Vec<String> {
        self.0.keys(prefix)
    }

    pub fn write(&self, changes: impl IntoIterator<Item = Change>) {
        self.0.write(changes.into_iter().collect());
    }

    pub async fn sync(&self) -> Result<(), JournalError> {
        self.0.sync().await
    }

    /// The next number of a counter.
    pub fn count(&self, name: &str) -> u64 {
        let key = format!("count/{name}");
        let number = self.get(&key).unwrap_or(0) + 1;
        self.write([put(key, &number)]);
        number
    }

    /// A key at the end of a queue, which was never used before.
    pub fn new_key(&self, queue: &str) -> String {
        format!("{queue}{:012}", self.count("keys"))
    }
}

/// Where the [`Job`] of a queue is kept.
pub fn job_key(queue: &str) -> String {
    format!("job/{queue}")
}

pub fn put(key: impl Into<String>, value: &impl Serialize) -> Change {
    (key.into(), Some(serde_json::value::to_raw_value(value).expect("records are plain data")))
}

pub fn remove(key: impl Into<String>) -> Change {
    (key.into(), None)
}

/// 24 hexadecimal digits that stand for a value.
pub fn fingerprint(value: &impl Serialize) -> String {
    digest(serde_json::to_vec(value).expect("records are plain data"))[..24].into()
}
