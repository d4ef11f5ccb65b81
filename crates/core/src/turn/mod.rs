//! The loop.

pub mod approval;
mod ask;
pub mod budget;
pub mod draft;
pub mod guards;
pub mod interrupt;
mod listener;
mod repeats;
pub mod step;
mod tier;
pub mod trigger;
mod workbench;

use std::sync::Arc;

use tokio::sync::watch;

use self::{
    approval::await_answer,
    ask::{ask_model, recite},
    budget::Budget,
    interrupt::Interrupts,
    step::{Step, next_step},
    workbench::Workbench,
};
use crate::{Agent, Caller, Event, JournalError, Observer, Session, Signal, clear, context::limits::Window};

/// What all steps of a turn share.
#[derive(Clone)]
pub(crate) struct Stage {
    pub agent: Arc<Agent>,
    pub session: Arc<Session>,
    pub observer: Arc<dyn Observer>,
    pub budget: Arc<Budget>,
}

impl Stage {
    pub fn window(&self) -> Window {
        Window::of(&self.agent, &self.session.transcript())
    }

    /// The sender of the turn's message, through the model that really replied.
    pub fn caller(&self, model: &str) -> Caller {
        Caller::of(&self.session.transcript(), model.into())
    }
}

/// Works on the session's next turn, new or interrupted, until it has ended or is suspended.
/// On return that is durable, and the outcome is in the transcript.
pub async fn run_turn(
    agent: Arc<Agent>,
    session: Arc<Session>,
    observer: Arc<dyn Observer>,
    signal: watch::Receiver<Signal>,
) -> Result<(), JournalError> {
    let trigger = session.transcript().next_turn().and_then(|turn| turn.message.trigger.clone());
    let agent = trigger.map(|trigger| trigger.adapt(&agent)).unwrap_or(agent);
    let budget = Budget::new(agent.guards.max_total_rounds, session.transcript().open_turn());
    run(&Stage { agent, session, observer, budget }, signal).await
}

pub(crate) async fn run(stage: &Stage, signal: watch::Receiver<Signal>) -> Result<(), JournalError> {
    let Stage { agent, session, budget, .. } = stage;
    let Some(message) = Box::pin(begin(session)).await? else { return Ok(()) };
    let mut interrupts = Interrupts::new(signal, session.clock.clone(), agent.guards.deadline);
    let mut tools = Workbench::new(stage);

    let last_event = loop {
        let step = {
            let transcript = session.transcript();
            let turn = transcript.open_turn().expect("only this loop ends the turn");
            next_step(turn, agent, session.opened, interrupts.pending(), budget.exhausted())
        };
        // A turn mostly waits for the model. Boxed, the other steps take no room meanwhile.
        match step {
            Step::AskModel => ask_model(stage, &mut tools, &mut interrupts).await?,
            Step::Recite(words) => Box::pin(recite(session, words)).await?,
            Step::RunTools => Box::pin(tools.finish_round(&mut interrupts)).await?,
            Step::AwaitAnswer(approval) => Box::pin(await_answer(stage, approval, &mut interrupts)).await?,
            Step::Trip(limit) => {
                tools.clear();
                session.append(Event::LimitReached { limit }).await?;
                interrupts.allow_last_call();
            }
            Step::Suspend => break Event::TurnSuspended,
            Step::End(ending) => break Event::TurnEnded { message, ending },
        }
    };
    drop(tools);
    session.append(last_event).await?;
    session.sync().await
}

/// Opens the next turn, if there is one, and returns the id of its message.
async fn begin(session: &Session) -> Result<Option<String>, JournalError> {
    let is_resumed = session.transcript().open_turn().is_some();
    let Some(message) = session.transcript().next_turn().map(|turn| turn.message.id.clone()) else {
        return Ok(None);
    };
    if is_resumed {
        // Durable first: a turn that takes the machine down with it must still be counted.
        session.append(Event::TurnResumed).await?;
        session.sync().await?;
    } else {
        session.append(Event::TurnStarted { message: message.clone() }).await?;
    }
    if session.transcript().has_stale_context() {
        clear(session).await?;
    }
    Ok(Some(message))
}
