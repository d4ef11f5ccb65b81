//! The senders who wait on one session.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use peacrab_core::{Observer, Outcome, Progress};
use tokio::sync::OwnedSemaphorePermit;

use crate::{BusError, Outbound, message::News};

/// A sender who waits for the outcome of one message.
pub(crate) struct Listener {
    pub message: String,
    pub shows_text: bool,
    /// One who sent the message again may have missed its start, so gets only the outcome.
    pub is_latecomer: bool,
    pub news: News,
    /// Its places in the session's queue and the bus's.
    pub places: [OwnedSemaphorePermit; 2],
}

impl Listener {
    pub fn finish(self, result: Result<Outcome, BusError>) {
        drop(self.places);
        self.news.send(Outbound::Done(result));
    }
}

#[derive(Clone, Default)]
pub(crate) struct Audience(Arc<Mutex<Vec<Listener>>>);

impl Audience {
    pub fn add(&self, listener: Listener) {
        let mut listeners = self.listeners();
        // A message keeps its own place in the queue, but repeats that gave up waiting free theirs.
        listeners.retain(|listener| !listener.is_latecomer || !listener.news.is_closed());
        listeners.push(listener);
    }

    /// Gives the result to those who wait for `message`. Returns whether there were any.
    pub fn finish(&self, message: &str, result: &Result<Outcome, BusError>) -> bool {
        let finished: Vec<_> =
            self.listeners().extract_if(.., |listener| listener.message == message).collect();
        let had_listeners = !finished.is_empty();
        finished.into_iter().for_each(|listener| listener.finish(result.clone()));
        had_listeners
    }

    /// Whether anyone still waits for `message`.
    pub fn awaits(&self, message: &str) -> bool {
        self.listeners().iter().any(|listener| listener.message == message && !listener.news.is_closed())
    }

    pub fn fail_all(&self, error: &BusError) {
        self.listeners().drain(..).for_each(|listener| listener.finish(Err(error.clone())));
    }

    pub fn tell_all(&self, news: &Outbound) {
        self.listeners().iter().for_each(|listener| listener.news.send(news.clone()));
    }

    /// Passes the progress of a turn to those who wait for `message`.
    pub fn observer(&self, message: &str) -> Arc<dyn Observer> {
        Arc::new(TurnObserver { audience: self.clone(), message: message.into() })
    }

    fn listeners(&self) -> MutexGuard<'_, Vec<Listener>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

struct TurnObserver {
    audience: Audience,
    message: String,
}

impl TurnObserver {
    fn follows(&self, listener: &Listener) -> bool {
        listener.message == self.message && !listener.is_latecomer && !listener.news.is_closed()
    }
}

impl Observer for TurnObserver {
    fn observe(&self, progress: Progress) {
        // A latecomer may be the only one left to answer.
        if let Progress::Approval(_) = progress {
            let listeners = self.audience.listeners();
            let waiting = listeners.iter().filter(|listener| listener.message == self.message);
            return waiting.for_each(|listener| listener.news.send(Outbound::Progress(progress.clone())));
        }
        let wants = |listener: &Listener| listener.shows_text || !matches!(progress, Progress::Text(_));
        if let Some(listener) = self.audience.listeners().iter().find(|l| self.follows(l) && wants(l)) {
            listener.news.send(Outbound::Progress(progress));
        }
    }

    fn shows_text(&self) -> bool {
        self.audience.listeners().iter().any(|listener| self.follows(listener) && listener.shows_text)
    }
}
