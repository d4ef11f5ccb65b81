//! The task of one busy session: it stores each message as it comes and runs their turns in order.

mod hold;
mod mail;
mod steer;

use std::{collections::VecDeque, pin::pin, sync::Arc};

use peacrab_core::{
    Agent, JournalError, Occasion, Session, SessionKey, Signal, Turn, run_turn, summarise, summary_is_due,
};
use tokio::{
    sync::{mpsc, oneshot, watch},
    task::{JoinHandle, JoinSet},
};

use crate::{
    Bus, BusError, Inbound, Outbound,
    audience::{Audience, Listener},
    commands,
    message::Nudge,
};

pub(crate) enum Mail {
    Message {
        inbound: Box<Inbound>,
        listener: Listener,
        stored: oneshot::Sender<()>,
    },
    /// From one who waits for a message that was sent before.
    Follow(Listener, oneshot::Sender<()>),
    /// Answered if there was a turn that it applied to.
    Nudge(Nudge, oneshot::Sender<()>),
    Suspend,
}

/// Mail is boxed, because a channel sets room aside for 32 items.
pub(crate) type Inbox = mpsc::UnboundedReceiver<Box<Mail>>;

pub(crate) struct Lane {
    bus: Arc<Bus>,
    key: SessionKey,
    agent: Arc<Agent>,
    inbox: Inbox,
    /// Messages taken from the inbox while the session could not be had.
    held: VecDeque<Mail>,
    audience: Audience,
    is_suspended: bool,
}

/// A turn in its own task, so that the lane can take mail meanwhile and outlives a panic.
struct Running {
    message: String,
    signal: watch::Sender<Signal>,
    task: JoinHandle<Result<(), JournalError>>,
}

/// A turn whose lane has failed must let go of the session.
impl Drop for Running {
    fn drop(&mut self) {
        self.task.abort();
    }
}

impl Lane {
    pub fn new(bus: Arc<Bus>, key: SessionKey, agent: Arc<Agent>, inbox: Inbox) -> Self {
        Self {
            bus,
            key,
            agent,
            inbox,
            held: VecDeque::new(),
            audience: Audience::default(),
            is_suspended: false,
        }
    }

    pub async fn run(mut self) {
        loop {
            // Boxed, a passing step takes no room while the turn waits for its model.
            match Box::pin(self.open()).await {
                Ok(None) => {}
                Ok(Some(session)) => {
                    self.bus.register(&session);
                    if let Err(cause) = self.work(&session).await {
                        if !self.is_suspended {
                            log::error!("session {}: {cause}", self.key);
                        }
                        self.audience.fail_all(&BusError::Unfinished(cause));
                    }
                }
                Err(error) => self.refuse_mail(&error),
            }
            if self.bus.retire(&self.key, &self.inbox) {
                return;
            }
        }
    }

    /// The agent as it is now. One that has been removed still answers what its lane holds.
    fn agent(&self) -> Arc<Agent> {
        self.bus.agent(self.key.agent()).unwrap_or_else(|_| self.agent.clone())
    }

    fn take_mail(&mut self) -> Option<Mail> {
        self.held.pop_front().or_else(|| self.inbox.try_recv().ok().map(|mail| *mail))
    }

    fn has_mail(&self) -> bool {
        !self.held.is_empty() || !self.inbox.is_empty()
    }

    /// Works until nothing is left to do, or says why it could not.
    async fn work(&mut self, session: &Arc<Session>) -> Result<(), String> {
        let (mut running, mut summary, mut lost) = (None, JoinSet::new(), pin!(session.lost()));
        loop {
            self.start_next(session, &mut running);
            if !self.has_mail() && running.is_none() && summary.is_empty() {
                break;
            }
            let turn_ends = async { Some((&mut running.as_mut()?.task).await) };
            let mail = match self.held.pop_front() {
                Some(mail) => mail,
                None => tokio::select! {
                    Some(mail) = self.inbox.recv() => *mail,
                    Some(ended) = turn_ends => {
                        ended.map_err(|panic| panic.to_string())?.map_err(|error| error.to_string())?;
                        running.take().inspect(|turn| self.conclude(session, &turn.message));
                        self.start_summary(session, &mut summary).await;
                        continue;
                    }
                    Some(_) = summary.join_next() => continue,
                    () = &mut lost => return Err("this node lost its hold on the session".into()),
                },
            };
            if let Mail::Suspend = mail {
                summary.abort_all();
            }
            Box::pin(self.handle(mail, session, &mut running)).await.map_err(|error| error.to_string())?;
        }
        if session.transcript().next_turn().is_some() {
            return Err("peacrab is shutting down".into());
        }
        session.settle().await.map_err(|error| error.to_string())
    }

    fn start_next(&self, session: &Arc<Session>, running: &mut Option<Running>) {
        if running.is_some() || self.is_suspended {
            return;
        }
        let next = session.transcript().next_turn().map(|Turn { message, is_stopped, .. }| {
            (message.id.clone(), commands::queued(&message.text), message.is_a_jobs(), *is_stopped)
        });
        let Some((message, command, is_a_jobs, is_stopped)) = next else { return };
        // A job's turn goes on only if its runner asks again, which the mail may yet show.
        let is_abandoned = is_a_jobs && !self.audience.awaits(&message);
        if is_abandoned && self.has_mail() {
            return;
        }
        let (session, agent, observer) = (
            session.clone(),
            self.agent().as_chosen(&session.transcript()),
            self.audience.observer(&message),
        );
        let (signal, signals) =
            watch::channel(if is_abandoned || is_stopped { Signal::Stop } else { Signal::Run });
        let task = match command {
            Some(command) => tokio::spawn(command.run(agent, session, message.clone(), signals)),
            None => tokio::spawn(run_turn(agent, session, observer, signals)),
        };
        *running = Some(Running { message, signal, task });
    }

    /// Summarises older turns beside the next ones, if that is due.
    async fn start_summary(&self, session: &Arc<Session>, summary: &mut JoinSet<()>) {
        // The answer goes out first.
        tokio::task::yield_now().await;
        let agent = self.agent().as_chosen(&session.transcript());
        if !summary.is_empty() || self.is_suspended || !summary_is_due(&agent, &session.transcript()) {
            return;
        }
        let (session, key) = (session.clone(), self.key.clone());
        summary.spawn(async move {
            if let Err(error) =
                summarise(&agent, &session, Occasion::Due).await.unwrap_or_else(|e| Err(e.to_string()))
            {
                log::info!(
                    "session {key}: older turns stay as they are, since their summary failed: {error}"
                );
            }
        });
    }

    /// Delivers a turn that this lane has run, and shows it to the witness.
    fn conclude(&self, session: &Session, message: &str) {
        self.deliver(session, message);
        if let Some(witness) = &*self.bus.witness.borrow()
            && let Some(turn) = session.transcript().turn_of(message).filter(|turn| turn.ending.is_some())
        {
            witness.turn_ended(&self.key, &self.agent(), turn);
        }
    }

    /// Hands out the outcome of `message`, if its turn has ended.
    fn deliver(&self, session: &Session, message: &str) {
        let Some(outcome) = session.transcript().turn_of(message).and_then(Turn::outcome) else { return };
        if !self.audience.finish(message, &Ok(outcome.clone())) {
            log::info!(
                "session {}: {}",
                self.key,
                outcome.notice.as_deref().unwrap_or("finished an interrupted turn")
            );
            self.audience.tell_all(&Outbound::Earlier(outcome));
        }
    }
}
