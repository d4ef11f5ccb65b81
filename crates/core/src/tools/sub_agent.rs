//! A sub-agent is the same loop on a session of its own, which holds nothing but its task.

use std::{collections::BTreeMap, sync::Arc};

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;
use tokio::sync::watch;

use crate::{
    Agent, Caller, Effect, Event, Guards, JournalError, Layer, Message, Observer, Progress, Session,
    SessionKey, Signal, Spent, Status, Store, Tool, ToolOutput, Turn, TypedTool,
    text::{digest, is_blank},
    turn::{self, Stage, trigger},
};

const DESCRIPTION: &str =
    "Hand a task to a helper that sees nothing of this conversation, and get its findings.";
const RULE: &str =
    "sub_agent is only for research that needs several tools, never for one lookup or for data you have.";
const TASK: &str = "task";

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Arguments {
    task: String,
    background: Option<bool>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct HandOff {
    agent: String,
    task: String,
}

/// How a sub-agent differs from its parent.
pub struct Helper {
    /// The start of its system prompt.
    pub instructions: String,
    /// Which of the parent's tools it keeps.
    pub layer: Layer,
    /// Whether one of those may change things, in which case sub-agents run one at a time.
    pub can_change: bool,
    /// The bounds of its turn.
    pub guards: Guards,
}

impl Helper {
    pub(crate) fn of(&self, parent: &Agent) -> Agent {
        Agent {
            instructions: self.instructions.clone(),
            notes: None,
            light_model: None,
            tools: parent.tools.narrowed(self.layer.clone()),
            guards: self.guards,
            ..parent.clone()
        }
    }
}

/// Runs tasks that their turn does not wait for.
#[async_trait]
pub trait Background: Send + Sync {
    /// Takes the task on, once for each `key`, and says so. `None` if no process is there to run it.
    async fn detach(&self, key: &str, task: &str, caller: &Caller) -> Option<ToolOutput>;
}

/// `sub_agent`: runs a turn of `helper`.
pub fn sub_agent_tool(
    helper: Arc<Helper>,
    store: Arc<dyn Store>,
    background: Option<Arc<dyn Background>>,
) -> Arc<dyn Tool> {
    let effect = if helper.can_change { Effect::Changes } else { Effect::Spends };
    let run = move |Arguments { task, background: is_detached }, caller: Caller| {
        let agent = caller.clone().turn().map(|(parent, _)| Arc::new(helper.of(&parent.agent)));
        let (store, background) = (store.clone(), background.clone().filter(|_| is_detached == Some(true)));
        async move { delegate(agent?, store, background, task, caller).await }
    };
    TypedTool::new("sub_agent", DESCRIPTION, effect, run).group("agents").rule(RULE).build()
}

/// `ask_agent`: runs a turn of one of `colleagues`, with its own persona, memory, files and tools.
pub fn hand_off_tool(colleagues: BTreeMap<String, Arc<Agent>>, store: Arc<dyn Store>) -> Arc<dyn Tool> {
    let names = colleagues.keys().cloned().collect::<Vec<_>>().join(", ");
    let description = format!("Hand a task to another agent, which has its own files and memory: {names}.");
    let run = move |HandOff { agent, task }, caller| {
        let colleague = colleagues
            .get(&agent)
            .cloned()
            .ok_or_else(|| ToolOutput::error(format!("You may ask only: {names}.")));
        let store = store.clone();
        async move { delegate(colleague?, store, None, task, caller).await }
    };
    TypedTool::new("ask_agent", &description, Effect::Changes, run).group("agents").build()
}

/// Where the sub-agent of a call keeps its journal. No agent's name has a dot, so it is in no list.
pub fn sub_agent_key(parent: &SessionKey, turn: &Turn, round: usize, call: &str) -> SessionKey {
    let (agent, prefix) = sub_agent_family(parent);
    SessionKey::new(&agent, &format!("{prefix}{}-{round}-{call}", turn.anchor.message))
}

/// The journals of all sub-agents that a session has started.
pub async fn sub_agent_keys(store: &dyn Store, parent: &SessionKey) -> Result<Vec<SessionKey>, JournalError> {
    let (agent, prefix) = sub_agent_family(parent);
    Ok(store
        .list(&agent)
        .await?
        .into_iter()
        .map(|session| session.key)
        .filter(|key| key.name().starts_with(&prefix))
        .collect())
}

/// Deletes a session and those of its sub-agents.
pub async fn delete_with_helpers(store: &dyn Store, parent: &SessionKey) -> Result<(), JournalError> {
    for key in [vec![parent.clone()], sub_agent_keys(store, parent).await?].concat() {
        store.delete(&key).await?;
    }
    Ok(())
}

/// The agent under which the sub-agents of a session keep their journals, and what their names start with.
pub fn sub_agent_family(parent: &SessionKey) -> (String, String) {
    (format!("{}.sub", parent.agent()), format!("{}-", &digest(parent.name())[..16]))
}

async fn delegate(
    agent: Arc<Agent>,
    store: Arc<dyn Store>,
    background: Option<Arc<dyn Background>>,
    task: String,
    caller: Caller,
) -> Result<ToolOutput, ToolOutput> {
    let (parent, call) = caller.clone().turn()?;
    // Its answer after a tripped guard is a model call too, so that is set aside first.
    let last_call = parent.budget.spend(1);
    if is_blank(&task) {
        return Err(ToolOutput::error("The task is empty."));
    } else if let Some(limit) = parent.budget.exhausted() {
        return Err(ToolOutput::error(format!("The sub-agent did not start, because {limit}.")));
    }
    let (key, message) = {
        let transcript = parent.session.transcript();
        let turn = transcript.open_turn().ok_or_else(|| ToolOutput::error("The turn is over."))?;
        let Message { local_time, scope, origin, grants, trigger, .. } = turn.message.clone();
        (
            sub_agent_key(&parent.session.key, turn, turn.rounds.len().saturating_sub(1), &call),
            Message {
                id: TASK.into(),
                text: task,
                local_time,
                scope,
                origin,
                grants,
                trigger,
                ..Message::default()
            },
        )
    };
    // A turn that is itself in the background waits, so that tasks do not breed.
    if let Some(background) = background.filter(|_| message.trigger.is_none())
        && let Some(receipt) = background.detach(&key.to_string(), &message.text, &caller).await
    {
        return Ok(receipt);
    }
    let agent = if message.trigger.is_some() { trigger::without_jobs(Agent::clone(&agent)) } else { agent };
    let mut session = Session::open(&*store, &key, parent.session.clock.clone()).await?;
    session.payer = parent.session.payer.clone();
    let session = Arc::new(session);
    // After a crash the parent's turn makes this call again, and it carries on from here.
    session.never_resume().await?;
    session
        .append_if(|transcript| transcript.turn_of(TASK).is_none().then_some(Event::Message(message)))
        .await?;
    parent.budget.spend(session.transcript().turn_of(TASK).map_or(0, Turn::model_calls)).keep();

    let stage = Stage {
        agent,
        session,
        observer: Arc::new(ToolsOnly(parent.observer.clone())),
        budget: parent.budget.clone(),
    };
    // It needs no signal: when the parent stops, this future is dropped.
    turn::run(&stage, watch::channel(Signal::Run).1).await?;

    let transcript = stage.session.transcript();
    let finished = transcript.turn_of(TASK).and_then(|turn| Some((turn, turn.outcome()?)));
    let (turn, outcome) = finished.ok_or_else(|| ToolOutput::error("The sub-agent's journal is damaged."))?;
    if turn.limit.is_some() {
        last_call.keep();
    }
    let text = match (outcome.status, turn.limit) {
        (Status::Failed, _) => outcome.notice.unwrap_or_default(),
        (_, Some(tripped)) => {
            format!("{}\n[The sub-agent stopped early, because {}.]", outcome.answer, tripped.limit)
        }
        _ => outcome.answer,
    };
    let spent = Some(Spent { model_calls: turn.model_calls(), usage: outcome.usage });
    Ok(ToolOutput { is_error: outcome.status == Status::Failed, spent, ..ToolOutput::new(text) })
}

/// The user sees what a sub-agent does, but its words go to the parent alone.
struct ToolsOnly(Arc<dyn Observer>);

impl Observer for ToolsOnly {
    fn observe(&self, progress: Progress) {
        if matches!(progress, Progress::ToolStarted { .. } | Progress::ToolFinished { .. }) {
            self.0.observe(progress);
        }
    }

    fn shows_text(&self) -> bool {
        false
    }
}
