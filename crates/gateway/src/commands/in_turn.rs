//! The commands that wait their turn, because they read or change the conversation.

use std::future::ready;

use futures_util::FutureExt;
use jiff::ToSpan;
use peacrab_core::{
    Agent, Choices, Effort, Event, JournalError, Occasion, Scope, Session, Tally, Turn, breakdown, clear,
    summarise,
};

use super::Output;

const DEFAULT: &str = "default";

pub fn new<'a>(_: &Agent, session: &'a Session, _: &str) -> Output<'a> {
    clear(session).map(|cleared| cleared.map(|()| "Started a fresh conversation.".into())).boxed()
}

pub fn compact<'a>(agent: &'a Agent, session: &'a Session, focus: &'a str) -> Output<'a> {
    Box::pin(async move {
        Ok(match summarise(agent, session, Occasion::Asked(focus)).await? {
            Ok(Some(_)) => "Summarised all but the last turn.".into(),
            Ok(None) => "There are no older turns to summarise.".into(),
            Err(error) => format!("Nothing was changed, because the summary failed: {error}"),
        })
    })
}

pub fn usage<'a>(agent: &'a Agent, session: &'a Session, _: &str) -> Output<'a> {
    Box::pin(async move {
        let (key, today) =
            (session.key(), session.clock.now().to_zoned_datetime(agent.timezone.clone()).date());
        let [mut of_session, mut of_today, mut of_agent] = [Tally::default(); 3];
        for day in today.series(-1.day()).take(30) {
            let charges = agent.ledger.charges(day).await.map_err(JournalError::Storage)?;
            for charge in charges.iter().filter(|charge| charge.agent == key.agent()) {
                of_agent.add(charge.usage);
                if day == today {
                    of_today.add(charge.usage);
                }
                if charge.session == key.name() {
                    of_session.add(charge.usage);
                }
            }
        }
        let transcript = session.transcript();
        let last_turn = transcript
            .turns
            .iter()
            .rfind(|turn| turn.command_output.is_none())
            .map(Turn::usage)
            .unwrap_or_default();
        let mut lines = vec![("Last turn", last_turn), ("This session, 30 days", of_session.usage)];
        if transcript.scope.as_ref().is_some_and(Scope::is_owner) {
            lines.extend([("This agent, today", of_today.usage), ("This agent, 30 days", of_agent.usage)]);
        }
        Ok(lines.iter().map(|(what, usage)| format!("- {what}: {usage}")).collect::<Vec<_>>().join("\n"))
    })
}

pub fn context<'a>(agent: &Agent, session: &Session, _: &str) -> Output<'a> {
    ready(Ok(breakdown(agent, &session.transcript()))).boxed()
}

pub fn model<'a>(agent: &'a Agent, session: &'a Session, name: &'a str) -> Output<'a> {
    Box::pin(async move {
        let (model, told) = match name {
            "" => {
                return Ok(format!(
                    "The model is {}. Send /model PROVIDER/MODEL, or /model default.",
                    agent.model.facts().name
                ));
            }
            _ if name.eq_ignore_ascii_case(DEFAULT) => {
                (None, "This session no longer has a model of its own.".into())
            }
            _ => match agent.catalogue.model(name) {
                Ok(_) => (Some(name.into()), format!("This session now uses {name}, with no fallback.")),
                Err(error) => return Ok(format!("Nothing was changed: {error}")),
            },
        };
        let choices = Choices { model, ..session.transcript().choices.clone() };
        session.append(Event::Chosen(choices)).await.map(|()| told)
    })
}

pub fn think<'a>(_: &Agent, session: &'a Session, level: &'a str) -> Output<'a> {
    Box::pin(async move {
        let mut choices = session.transcript().choices.clone();
        let chosen = serde_json::from_value(level.to_lowercase().into()).ok();
        if chosen.is_none() && !level.eq_ignore_ascii_case(DEFAULT) {
            return Ok(format!(
                "Thinking is {}. Send /think off, low, medium, high or default.",
                effort_in_words(choices.effort)
            ));
        }
        choices.effort = chosen;
        session
            .append(Event::Chosen(choices))
            .await
            .map(|()| format!("Thinking is now {}.", effort_in_words(chosen)))
    })
}

pub fn effort_in_words(effort: Option<Effort>) -> String {
    effort.map_or("the model's default".into(), |effort| effort.to_string())
}
