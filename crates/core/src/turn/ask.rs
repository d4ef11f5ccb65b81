//! One call to the model: streams it to the user and the workbench, then records what came of it.

use std::collections::HashSet;

use futures_util::future::join;

use super::{Stage, interrupt::Interrupts, listener::Listener, tier, workbench::Workbench};
use crate::{
    ErrorKind, Event, Finish, Item, JournalError, ModelError, Part, Progress, Repair, Reply, Request, Retry,
    Session, Span, Transcript,
    context::{Prepared, overflow, prepare},
    text::is_blank,
};

/// How often in a turn a reply that broke off is carried on.
const MAX_BREAKS: usize = 3;

pub(crate) async fn ask_model(
    stage: &Stage,
    tools: &mut Workbench<'_>,
    interrupts: &mut Interrupts,
) -> Result<(), JournalError> {
    let Stage { agent, session, budget, .. } = stage;
    session.append_if(|transcript| tier::choose(agent, transcript)).await?;
    let model = agent.model_for(&session.transcript());
    interrupts.race(join(model.learn_facts(), agent.tools.ready())).await;
    let Prepared { request, estimate, refusal } = Box::pin(prepare(agent, session)).await?;

    let reservation = budget.spend(request.may_call_tools.into());
    let mut listener = Listener::new(stage, request.may_call_tools.then_some(&mut *tools));
    let from = session.clock.now();
    let result = match refusal {
        Some(error) => Some(Err(error)),
        None => interrupts.race(model.reply(&request, &mut listener)).await,
    };
    let span = Span { from, to: session.clock.now() };
    let (draft, mut retries, would_restart) = listener.end(matches!(result, Some(Ok(_))));

    let breaks = session
        .transcript()
        .open_turn()
        .map_or(0, |turn| turn.rounds.iter().filter(|it| it.reply.finish == Finish::Broken).count());
    let finish = match &result {
        Some(Ok(finish)) => *finish,
        Some(Err(error)) if would_restart && breaks < MAX_BREAKS => {
            retries.push(Retry { at: span.to, error: error.message.clone() });
            Finish::Broken
        }
        _ => Finish::Interrupted,
    };
    let mut reply = draft.finish(finish, call_ids(&request));
    if finish.is_cut_short()
        || finish == Finish::Filtered
        || (request.tools.is_empty() && !request.may_call_tools)
    {
        reply.parts.retain(|part| matches!(part, Part::Text { .. }));
    }
    if !request.may_call_tools {
        reply.calls_mut().for_each(|call| call.fault = Some("Tools are off. Answer in words.".into()));
    }
    tools.keep_only_calls_of(&reply);
    if agent.tools.hooks.read_replies() {
        Box::pin(pass_through_hooks(stage, &mut reply)).await;
    }
    // An interrupted reply is kept for its words, so that the model knows what the user has read.
    if finish != Finish::Interrupted || !reply.is_empty() {
        reservation.keep();
        overflow::notice_truncation(stage, estimate, &reply).await?;
        session.append(Event::Reply { reply, span, estimate, retries: std::mem::take(&mut retries) }).await?;
    }
    match result {
        Some(Err(error))
            if finish != Finish::Broken && !Box::pin(recover(stage, &error, request.tokens)).await? =>
        {
            let may_be_effort = request.effort.is_some() && error.kind == ErrorKind::Invalid;
            let error = error.message
                + if may_be_effort {
                    " If the model takes no such setting, send /think default."
                } else {
                    ""
                };
            session.append(Event::ModelFailed { error, span, retries }).await
        }
        _ => Ok(()),
    }
}

/// Records words that are known already as the reply.
pub(crate) async fn recite(session: &Session, text: String) -> Result<(), JournalError> {
    let reply = Reply { parts: vec![Part::Text { text }], finish: Finish::Complete, ..Reply::default() };
    let span = Span { from: session.clock.now(), to: session.clock.now() };
    session.append(Event::Reply { reply, span, estimate: 0, retries: Vec::new() }).await
}

/// Shows the user the words that were held back, as the hooks leave them.
async fn pass_through_hooks(stage: &Stage, reply: &mut Reply) {
    if is_blank(&reply.text()) {
        return;
    }
    let mut words = stage.agent.tools.hooks.reply(reply.text(), &stage.caller(&reply.model)).await;
    stage.observer.observe(Progress::Text(words.clone()));
    if words != reply.text() {
        for part in &mut reply.parts {
            if let Part::Text { text } = part {
                *text = std::mem::take(&mut words);
            }
        }
    }
}

/// Changes the history so that the server may take it. Returns whether to ask again. Each repair
/// removes something for good, so they run out.
async fn recover(stage: &Stage, error: &ModelError, tokens: usize) -> Result<bool, JournalError> {
    let repairs: &[Repair] = match error.kind {
        ErrorKind::ContextOverflow => return overflow::recover(stage, error, tokens).await,
        ErrorKind::BadSeal => &[Repair::Reasoning],
        ErrorKind::BadImage => &[Repair::NewImages, Repair::Images],
        _ => &[],
    };
    let repaired = |transcript: &Transcript| {
        let repair =
            *repairs.iter().find(|repair| transcript.context().any(|(turn, _)| turn.needs(**repair)))?;
        if repair != Repair::Reasoning {
            stage.observer.observe(Progress::Note(format!("Going on without the image. {error}")));
        }
        Some(Event::Repaired { repair, error: error.message.clone() })
    };
    stage.session.append_if(repaired).await
}

fn call_ids(request: &Request) -> HashSet<String> {
    let ids = request.items.iter().filter_map(|item| match item {
        Item::Result { call, .. } => Some(call.clone()),
        _ => None,
    });
    ids.collect()
}
