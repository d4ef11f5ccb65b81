use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use futures_util::future::BoxFuture;
use jiff::Timestamp;

use super::archive::read_entry;
use crate::{
    Attachment, Clock, Entry, Event, File, Journal, JournalError, Position, Scope, SessionKey, Store,
    Transcript, Turn, Turns, read_recent, text::plural,
};

/// A session that this process holds: its journal, and the transcript kept in step with it.
pub struct Session {
    pub(crate) journal: Arc<dyn Journal>,
    /// Locked across an append, so that events reach the journal and the transcript in one order.
    end: tokio::sync::Mutex<End>,
    transcript: Mutex<Transcript>,
    /// Held while a summary is being written.
    pub(crate) summarising: tokio::sync::Mutex<()>,
    /// Told when an approval is answered.
    pub(crate) answered: tokio::sync::Notify,
    pub(crate) key: SessionKey,
    /// The session that pays: for a sub-agent, its parent.
    pub(crate) payer: SessionKey,
    /// Its clock.
    pub clock: Arc<dyn Clock>,
    pub(crate) opened: Timestamp,
}

struct End {
    position: Position,
    /// The append under way, which yields the next position. If its caller is dropped, as by `/stop`, the
    /// store may get the record all the same, so the next append sees it through first.
    pending: Option<BoxFuture<'static, Result<(Position, Entry), JournalError>>>,
}

impl Session {
    /// Takes the session from `store` and reads it from its last checkpoint.
    pub async fn open(
        store: &dyn Store,
        key: &SessionKey,
        clock: Arc<dyn Clock>,
    ) -> Result<Self, JournalError> {
        let journal = Arc::<dyn Journal>::from(store.open(key).await?);
        let transcript = read_recent(&*journal).await?;
        let (damaged, noted) = (transcript.damaged, transcript.damage_noted);
        let end = End { position: journal.end(), pending: None }.into();
        let (transcript, summarising) = (transcript.into(), Default::default());
        let session = Self {
            journal,
            end,
            transcript,
            summarising,
            answered: Default::default(),
            key: key.clone(),
            payer: key.clone(),
            opened: clock.now(),
            clock,
        };
        if damaged > 0 && damaged != noted {
            log::warn!(
                "session {key}: skipped {} in its journal; the rest is loaded",
                plural(damaged, "damaged line")
            );
            session.append(Event::DamageNoted { records: damaged }).await?;
        }
        Ok(session)
    }

    /// The session so far. Appends wait while this is held.
    pub fn transcript(&self) -> MutexGuard<'_, Transcript> {
        self.transcript.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Records an event. It outlives the process, but a power cut only after [`Session::sync`].
    pub async fn append(&self, event: Event) -> Result<(), JournalError> {
        self.append_if(|_| Some(event)).await.map(drop)
    }

    /// Records the event, if any, that `decide` makes of the transcript, with none in between.
    pub(crate) async fn append_if(
        &self,
        decide: impl FnOnce(&Transcript) -> Option<Event>,
    ) -> Result<bool, JournalError> {
        let mut end = self.end.lock().await;
        self.finish_append(&mut end).await?;
        end.pending = {
            let (transcript, journal, position) = (self.transcript(), self.journal.clone(), end.position);
            let Some(event) = decide(&transcript) else { return Ok(false) };
            let entry = Entry { n: transcript.n + 1, at: self.clock.now(), event };
            Some(Box::pin(async move {
                let record = serde_json::to_vec(&entry).expect("events are plain data");
                Ok((journal.append(position, record).await?, entry))
            }))
        };
        self.finish_append(&mut end).await.map(|()| true)
    }

    async fn finish_append(&self, end: &mut End) -> Result<(), JournalError> {
        let Some(pending) = &mut end.pending else { return Ok(()) };
        let appended = pending.await;
        end.pending = None;
        let (position, entry) = appended?;
        end.position = position;
        let mut transcript = self.transcript();
        transcript.apply(entry);
        transcript.trim();
        Ok(())
    }

    /// Stores a file that came with a message.
    pub async fn attach(&self, File { attachment, bytes }: File) -> Result<Attachment, JournalError> {
        self.journal.put_file(&attachment.id, bytes).await.map(|()| attachment)
    }

    /// Its key.
    pub fn key(&self) -> &SessionKey {
        &self.key
    }

    /// The turn of `message`, if it was compacted away not long ago.
    pub async fn compacted_turn(&self, message: &str) -> Result<Option<Turn>, JournalError> {
        let receipt = self
            .transcript()
            .checkpoint
            .receipts
            .iter()
            .find(|(id, _)| id == message)
            .map(|(_, anchor)| *anchor);
        let Some(anchor) = receipt else { return Ok(None) };
        Ok(Turns::from(&*self.journal, anchor).await?.next().await?.filter(|turn| turn.message.id == message))
    }

    pub(crate) async fn entry(&self, n: u64) -> Result<Option<Entry>, JournalError> {
        read_entry(&*self.journal, n).await
    }

    pub(crate) fn scope(&self) -> Scope {
        self.transcript().scope.clone().unwrap_or_default()
    }

    /// Makes all events so far durable. Call it before the world may depend on one.
    pub async fn sync(&self) -> Result<(), JournalError> {
        self.journal.sync().await
    }

    /// Completes if the session is taken away from this process.
    pub async fn lost(&self) {
        self.journal.lost().await;
    }

    /// Tells the store that nothing is left to resume, if that is so.
    pub async fn settle(&self) -> Result<(), JournalError> {
        let is_idle = self.transcript().next_turn().is_none();
        if is_idle { self.never_resume().await } else { Ok(()) }
    }

    pub(crate) async fn never_resume(&self) -> Result<(), JournalError> {
        self.journal.settle().await
    }
}
