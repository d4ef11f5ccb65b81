//! `POST /v1/chat/completions`, streamed or not.

use std::{convert::Infallible, sync::Arc};

use axum::{
    Json,
    extract::State,
    http::{HeaderMap, StatusCode},
    response::{
        IntoResponse, Response, Sse,
        sse::{Event, KeepAlive},
    },
};
use base64::prelude::{BASE64_STANDARD, Engine};
use futures_util::{StreamExt, stream};
use peacrab_core::{Outcome, Progress, SessionKey, Status, Usage};
use serde_json::{Value, json};

use super::{ApiError, Body, approvals, request::ChatRequest};
use crate::{Bus, BusError, Outbound, Ticket, random_id};

pub(super) async fn create(
    State(bus): State<Arc<Bus>>,
    headers: HeaderMap,
    body: Body,
) -> Result<Response, ApiError> {
    let (mut completion, mut ticket) = Box::pin(submit(bus, headers, body)).await?;
    if completion.is_streamed {
        let writer = StreamWriter { completion, has_written: false, needs_break: false };
        return Ok(writer.respond(ticket.stored().await?));
    }
    let outcome = loop {
        if let Outbound::Done(result) = completion.next(&mut ticket).await {
            break answered(result)?;
        }
    };
    let message = json!({"role": "assistant", "content": whole_text(&outcome)});
    let choice = json!({"index": 0, "message": message, "finish_reason": "stop"});
    Ok(Json(completion.last("chat.completion", &[choice], &outcome)).into_response())
}

/// Puts a request on the bus. Nothing of it is kept here while its turn runs.
async fn submit(bus: Arc<Bus>, headers: HeaderMap, body: Body) -> Result<(Completion, Ticket), ApiError> {
    let request = body.parse::<ChatRequest>()?;
    drop(body);
    let wants_usage = request.wants_usage();
    let (mut inbound, uploads) = request.into_inbound(&headers)?;
    for (name, bytes) in uploads {
        bus.attach(&mut inbound, &name, bytes).await?;
    }
    let completion = Completion {
        id: format!("chatcmpl-{}", random_id()),
        created: bus.clock.now().as_second(),
        session: inbound.session.clone(),
        bus: bus.clone(),
        is_streamed: inbound.shows_text,
        wants_usage,
        extras: Value::Null,
    };
    Ok((completion, bus.send(inbound)?))
}

fn answered(result: Result<Outcome, BusError>) -> Result<Outcome, ApiError> {
    match result? {
        Outcome { status: Status::Failed, notice, .. } => {
            Err(ApiError::new(StatusCode::BAD_GATEWAY, "turn_failed", notice.unwrap_or_default()))
        }
        outcome => Ok(outcome),
    }
}

fn whole_text(outcome: &Outcome) -> String {
    let parts = outcome.for_user.iter().chain([&outcome.answer]).chain(&outcome.notice);
    parts.map(String::as_str).filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n\n")
}

/// What all pieces of one response share.
struct Completion {
    id: String,
    created: i64,
    session: SessionKey,
    bus: Arc<Bus>,
    is_streamed: bool,
    wants_usage: bool,
    /// The `peacrab` field of the last piece.
    extras: Value,
}

impl Completion {
    /// The next news. A response cannot be answered while it is open, so a question ends it.
    async fn next(&mut self, ticket: &mut Ticket) -> Outbound {
        let mut outcome = match ticket.next().await {
            Outbound::Progress(Progress::Approval(question)) => {
                self.extras = json!({"session": self.session.name(), "status": "waiting"});
                let asker = Box::pin(self.bus.all_approvals())
                    .await
                    .into_iter()
                    .find(|(_, pending)| *pending == question);
                self.extras["approval"] =
                    approvals::describe(asker.as_ref().map_or(&self.session, |(key, _)| key), &question);
                let mut outcome = Outcome::plain("");
                outcome.notice = Some(question.with_commands());
                return Outbound::Done(Ok(outcome));
            }
            Outbound::Done(Ok(outcome)) => outcome,
            other => return other,
        };
        self.extras = json!({"session": self.session.name(), "status": outcome.status});
        let mut files = Vec::new();
        for file in std::mem::take(&mut outcome.files) {
            let data = self
                .bus
                .file(&self.session, &file.id)
                .await
                .ok()
                .flatten()
                .map(|bytes| BASE64_STANDARD.encode(bytes));
            files.push(json!({"name": file.name, "media_type": file.media_type, "data": data}));
        }
        if !files.is_empty() {
            self.extras["files"] = files.into();
        }
        Outbound::Done(Ok(outcome))
    }

    fn piece(&self, object: &str, choices: &[Value]) -> Value {
        json!({"id": self.id, "object": object, "created": self.created, "model": self.session.agent(), "choices": choices})
    }

    fn last(&self, object: &str, choices: &[Value], outcome: &Outcome) -> Value {
        let Usage { input, output, cache_read, .. } = outcome.usage;
        let mut piece = self.piece(object, choices);
        piece["usage"] = json!({
            "prompt_tokens": input,
            "completion_tokens": output,
            "total_tokens": input.saturating_add(output),
            "prompt_tokens_details": {"cached_tokens": cache_read},
        });
        piece["peacrab"] = self.extras.clone();
        piece
    }
}

const CHUNK: &str = "chat.completion.chunk";

struct StreamWriter {
    completion: Completion,
    has_written: bool,
    /// Whether the next text starts a new paragraph.
    needs_break: bool,
}

impl StreamWriter {
    fn respond(self, ticket: Ticket) -> Response {
        let opening = self.chunk(json!({"role": "assistant", "content": ""}));
        let rest = stream::unfold(Some((self, ticket)), |state| async {
            let (mut writer, mut ticket) = state?;
            Some(match writer.completion.next(&mut ticket).await {
                Outbound::Done(result) => (writer.end(result), None),
                Outbound::Progress(progress) => (writer.progress(progress), Some((writer, ticket))),
                Outbound::Earlier(_) => (Vec::new(), Some((writer, ticket))),
            })
        });
        let data = stream::iter([opening]).chain(rest.flat_map(stream::iter));
        let events = data.map(|data| Ok::<_, Infallible>(Event::default().data(data)));
        Sse::new(events).keep_alive(KeepAlive::default()).into_response()
    }

    fn progress(&mut self, progress: Progress) -> Vec<String> {
        self.needs_break |= matches!(progress, Progress::Thinking | Progress::ForUser(_));
        match progress {
            Progress::Text(text) => vec![self.text(&text)],
            Progress::ForUser(text) => {
                let chunk = self.text(&text);
                self.needs_break = true;
                vec![chunk]
            }
            _ => Vec::new(),
        }
    }

    fn end(&mut self, result: Result<Outcome, BusError>) -> Vec<String> {
        let outcome = match answered(result) {
            Ok(outcome) => outcome,
            Err(error) => return vec![error.body().to_string()],
        };
        // Nothing has streamed if this was a command, or a repeat of an earlier request.
        let rest = if self.has_written { outcome.notice.clone() } else { Some(whole_text(&outcome)) };
        self.needs_break = true;
        let usage =
            self.completion.wants_usage.then(|| self.completion.last(CHUNK, &[], &outcome).to_string());
        let mut stop =
            self.completion.piece(CHUNK, &[json!({"index": 0, "delta": {}, "finish_reason": "stop"})]);
        stop["peacrab"] = self.completion.extras.take();
        let chunks = [rest.map(|text| self.text(&text)), Some(stop.to_string()), usage];
        chunks.into_iter().flatten().chain(["[DONE]".into()]).collect()
    }

    fn text(&mut self, text: &str) -> String {
        let gap = if std::mem::take(&mut self.needs_break) && self.has_written { "\n\n" } else { "" };
        self.has_written = true;
        self.chunk(json!({"content": format!("{gap}{text}")}))
    }

    fn chunk(&self, delta: Value) -> String {
        self.completion
            .piece(CHUNK, &[json!({"index": 0, "delta": delta, "finish_reason": null})])
            .to_string()
    }
}
