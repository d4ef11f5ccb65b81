//! A job and its runs. This is a stored format.

use std::{fmt, str::FromStr};

use jiff::{SignedDuration, Timestamp, tz::TimeZone};
use peacrab_core::{
    Caller, Origin, Permission, Scope, SessionKey, Status,
    text::{digest, is_blank, preview},
};
use serde::{Deserialize, Serialize};

use crate::{Timing, timing::local};

const RUNS_KEPT: usize = 10;
/// Under a day, so that a daily job loses no run to it.
const MAX_PAUSE: SignedDuration = SignedDuration::from_hours(12);

/// Something to say or do, with its times and the rights of its maker.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Job {
    /// Unique among all agents' jobs.
    pub id: String,
    /// The agent that it belongs to.
    pub agent: String,
    /// What becomes of the message.
    pub kind: Kind,
    /// What to say or do.
    pub message: String,
    /// When.
    #[serde(flatten)]
    pub timing: Timing,
    /// The zone of its times. `None` on a system whose own zone has no name.
    pub tz: Option<String>,
    /// It stays in the past until that run is over. `None` once there is no run left.
    pub next_run: Option<Timestamp>,
    /// Whose memory its turns have.
    pub scope: Scope,
    /// Who made it, if that was in a chat.
    pub origin: Option<Origin>,
    /// The conversation in which it was made.
    pub session: Option<String>,
    /// Where it delivers, if not to the owner's latest chat.
    pub chat: Option<Chat>,
    /// What its turns may do unasked.
    pub grants: Vec<Permission>,
    /// Its latest runs, oldest first.
    pub runs: Vec<Run>,
}

/// What becomes of a job's message.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    /// It is delivered as it is.
    Reminder,
    /// The agent carries it out.
    Run,
    /// The agent goes through it, and speaks up only if need be.
    Heartbeat,
    /// The agent reads it as an event from outside.
    Webhook,
    /// A sub-agent carries it out.
    Task,
}

/// A chat, written `CHANNEL:CHAT`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Chat {
    /// The account.
    pub channel: String,
    /// The service's id for it.
    pub id: String,
}

/// How one run went.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Run {
    /// When it was to be.
    pub due: Timestamp,
    /// When it was over.
    pub ended: Timestamp,
    /// How its turn ended.
    pub status: Status,
    /// The start of what it said, or of why it failed.
    pub text: String,
    /// The chat or session that got it. `None` if nothing was to be said, or could not be.
    pub delivered_to: Option<String>,
    /// Why it could not be delivered.
    pub delivery_error: Option<String>,
}

impl Job {
    /// What the name of its own session starts with.
    pub const SESSION_PREFIX: &str = "job-";

    /// A job of the owner's, from no chat, that is due once, `now`. The same `key` gives the same id.
    pub(crate) fn new(
        key: &str,
        agent: &str,
        kind: Kind,
        message: String,
        now: Timestamp,
        zone: &TimeZone,
    ) -> Self {
        Self {
            id: digest(key)[..12].into(),
            agent: agent.into(),
            timing: Timing::At(now),
            tz: zone.iana_name().map(Into::into),
            next_run: Some(now),
            scope: Scope::Owner,
            origin: None,
            session: None,
            chat: None,
            grants: Vec::new(),
            runs: Vec::new(),
            kind,
            message,
        }
    }

    /// What `caller` was granted for one turn does not pass to a job.
    pub(crate) fn made_by(self, caller: &Caller) -> Self {
        Self {
            scope: caller.scope.clone(),
            origin: caller.origin.clone(),
            session: caller
                .session()
                .filter(|session| session.agent() == self.agent)
                .map(|session| session.name().into()),
            chat: caller.origin.as_ref().map(|it| Chat { channel: it.channel.clone(), id: it.chat.clone() }),
            ..self
        }
    }

    /// The owner sees all in private. Elsewhere only that chat's jobs show, and to a guest only their own.
    pub(crate) fn is_visible_to(&self, caller: &Caller) -> bool {
        let sender = |origin: &Option<Origin>| origin.as_ref().map(|it| it.sender.clone());
        match caller.is_owner() {
            true => caller.scope.is_owner() || self.scope == caller.scope,
            false => {
                self.scope == caller.scope
                    && (matches!(self.scope, Scope::Guest(_))
                        || sender(&self.origin) == sender(&caller.origin))
            }
        }
    }

    /// Where its turns run.
    pub fn own_session(&self) -> SessionKey {
        SessionKey::new(&self.agent, &format!("{}{}", Self::SESSION_PREFIX, self.id))
    }

    /// The zone of its times.
    pub fn zone(&self) -> TimeZone {
        self.tz.as_ref().and_then(|name| TimeZone::get(name).ok()).unwrap_or_else(TimeZone::system)
    }

    /// How many of its latest runs failed in a row.
    pub(crate) fn failures(&self) -> usize {
        self.runs.iter().rev().take_while(|run| run.status == Status::Failed).count()
    }

    /// Keeps `run` and moves on. Each failure in a row makes the pause four times as long.
    pub(crate) fn record(&mut self, run: Run) {
        let (due, ended) = (run.due, run.ended);
        self.runs.push(run);
        self.runs.drain(..self.runs.len().saturating_sub(RUNS_KEPT));
        let pause = SignedDuration::from_mins(4i64.pow(self.failures() as u32) - 1).min(MAX_PAUSE);
        self.next_run = self.timing.next(due, ended + pause, &self.zone());
    }

    /// One line about it.
    pub fn describe(&self, now: Timestamp) -> String {
        let Self { id, kind, timing, message, .. } = self;
        let state = match self.next_run {
            Some(next) if next > now => format!("next {}", local(next, &self.zone())),
            Some(next) => format!("due since {}", local(next, &self.zone())),
            None => "over".into(),
        };
        let trouble = self.runs.last().and_then(|run| {
            run.delivery_error.as_ref().or(Some(&run.text).filter(|_| run.status == Status::Failed))
        });
        let trouble =
            trouble.map(|why| format!(" (the last run failed: {})", preview(why, 100))).unwrap_or_default();
        let kind = format!("{kind:?}").to_lowercase();
        format!("{id}  {kind}, {timing}, {state}: {}{trouble}", preview(message, 120))
    }
}

impl Run {
    /// One line about it.
    pub fn describe(&self, zone: &TimeZone) -> String {
        let fate = match (&self.delivered_to, &self.delivery_error) {
            (_, Some(error)) => format!("not delivered ({error})"),
            (Some(place), None) => format!("delivered to {place}"),
            (None, None) => "nothing to deliver".into(),
        };
        let status = format!("{:?}", self.status).to_lowercase();
        format!("{}  {status}, {fate}: {}", local(self.due, zone), preview(&self.text, 200))
    }
}

impl fmt::Display for Chat {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.channel, self.id)
    }
}

impl FromStr for Chat {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let parts = text.split_once(':').filter(|(channel, id)| !is_blank(channel) && !is_blank(id));
        let (channel, id) = parts.ok_or("expected CHANNEL:CHAT, such as telegram:7")?;
        Ok(Self { channel: channel.trim().into(), id: id.trim().into() })
    }
}

impl TryFrom<String> for Chat {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.parse()
    }
}

impl From<Chat> for String {
    fn from(chat: Chat) -> Self {
        chat.to_string()
    }
}
