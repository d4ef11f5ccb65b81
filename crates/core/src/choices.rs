//! What the owner can choose for one session, and what a message in mid-turn does.

use std::{fmt, sync::Arc};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Agent, Event, JournalError, Message, Model, Origin, Scope, Session, Transcript};

/// The settings of a session. They outlast a fresh conversation.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Choices {
    /// A `provider/model` in place of the agent's own.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub model: Option<String>,
    /// How hard the model thinks, in place of its own default.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub effort: Option<Effort>,
}

/// How hard a model thinks before it answers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[expect(missing_docs, reason = "the names say it")]
pub enum Effort {
    Off,
    Low,
    Medium,
    High,
}

/// What becomes of a message that a person writes while their turn runs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum MidTurn {
    /// The model gets it at its next step.
    #[default]
    Steer,
    /// It gets a turn of its own afterwards.
    FollowUp,
    /// All such messages get one turn afterwards.
    Collect,
    /// It stops the turn, and its own begins.
    Interrupt,
}

/// Finds a model by its name.
pub trait Catalogue: Send + Sync {
    /// The model called `provider/model`, alone and under the agent's caps.
    fn model(&self, name: &str) -> Result<Arc<dyn Model>, String>;
}

impl fmt::Display for Effort {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

impl MidTurn {
    /// Whether messages that have waited together make one turn.
    pub fn merges(self) -> bool {
        self != Self::FollowUp
    }
}

impl Agent {
    /// The agent on the model that the session has chosen, unless its next message names its own.
    pub fn as_chosen(self: &Arc<Self>, transcript: &Transcript) -> Arc<Self> {
        let is_overruled = transcript.next_turn().is_some_and(|turn| turn.message.model.is_some());
        match transcript
            .choices
            .model
            .as_ref()
            .filter(|_| !is_overruled)
            .map(|name| self.catalogue.model(name))
        {
            Some(Ok(model)) => Arc::new(Self { model, light_model: None, ..Self::clone(self) }),
            Some(Err(error)) => {
                log::warn!("the agent's own model answers in place of the session's: {error}");
                self.clone()
            }
            None => self.clone(),
        }
    }
}

impl Message {
    /// Whether it is from the person at `origin`, who alone may redirect its turn. The chats that share a
    /// private session are one person's.
    pub fn is_from(&self, origin: Option<&Origin>) -> bool {
        match (&self.origin, origin) {
            (Some(_), Some(_)) if !matches!(self.scope, Scope::Group(_)) => true,
            (own, _) => own.as_ref() == origin,
        }
    }
}

impl Session {
    /// Ends the turn of `message` before its next model call. The next message's turn then sees all that it
    /// did, so steering needs no path of its own.
    pub async fn overtake(&self, message: &str) -> Result<(), JournalError> {
        let overtaken = |transcript: &Transcript| {
            let turn = transcript.unfinished().find(|turn| turn.message.id == message && !turn.is_overtaken);
            turn.map(|_| Event::Overtaken { message: message.into() })
        };
        self.append_if(overtaken).await.map(drop)
    }
}
