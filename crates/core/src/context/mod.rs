//! What the model is sent, and how that stays small.
//!
//! Between compactions each request begins with the one before. There are three, from cheap to dear:
//! [`elision`] of old tool results, a [`summary`] of old turns, and dropping them on [`overflow`].
//! Each is an event, and the journal keeps the originals.

pub mod breakdown;
pub mod elision;
pub mod limits;
pub mod overflow;
pub mod projection;
pub mod prompt;
mod stretch;
pub mod summary;
pub mod tokens;

use self::{limits::Window, prompt::Prompt};
use crate::{
    Agent, Cause, Checkpoint, Event, Item, JournalError, ModelError, Request, Session, SessionKey, Transcript,
};

/// A request, ready to send.
pub(crate) struct Prepared {
    pub request: Request,
    /// Its size by guess alone, not corrected by the server's last count.
    pub estimate: usize,
    /// Why it must not be sent.
    pub refusal: Option<ModelError>,
}

/// Makes room if need be, and builds the next request of the open turn.
pub(crate) async fn prepare(agent: &Agent, session: &Session) -> Result<Prepared, JournalError> {
    session.append_if(|transcript| elision::due(transcript, agent.limits.elide_after_bytes)).await?;
    let mut too_long: Option<Vec<Item>> = None;
    loop {
        let prompt = Prompt::read(agent, &session.transcript());
        if let Some(pin) = prompt.new_pin.clone() {
            prompt.overruns().for_each(|overrun| log::warn!("{overrun}"));
            session.append(Event::MemoryPinned(pin)).await?;
        }
        let mut prepared = size_up(agent, &prompt, &session.transcript());
        let make_room = |transcript: &Transcript| {
            overflow::make_room(transcript, Window::of(agent, transcript), prepared.request.tokens)
        };
        // If damage has given two turns one number, no checkpoint can part them.
        let is_stuck = too_long.take().is_some_and(|before| before == prepared.request.items);
        if is_stuck || !session.append_if(make_room).await? {
            prepared.request.session = session.payer.clone();
            prepared.request.items = load_images(session, prepared.request.items).await?;
            return Ok(prepared);
        }
        too_long = Some(prepared.request.items);
    }
}

async fn load_images(session: &Session, mut items: Vec<Item>) -> Result<Vec<Item>, JournalError> {
    for item in &mut items {
        if let Item::Image(image, bytes) = item {
            *bytes = session.journal.file(&image.id).await?.unwrap_or_default().into();
        }
    }
    Ok(items)
}

/// The request that continues `transcript` as it stands.
pub fn project(agent: &Agent, transcript: &Transcript) -> Request {
    size_up(agent, &Prompt::read(agent, transcript), transcript).request
}

pub(crate) fn size_up(agent: &Agent, prompt: &Prompt, transcript: &Transcript) -> Prepared {
    let (system, items) = projection::conversation(prompt.text(), transcript);
    let mut request = Request {
        session: SessionKey::default(),
        is_background: transcript.is_unattended(),
        is_for_webhook: transcript.latest_trigger() == Some(&crate::Trigger::Webhook),
        system,
        tools: prompt.tools.clone(),
        policy: agent.tools.policy.clone(),
        may_call_tools: transcript.open_turn().is_none_or(|turn| turn.limit.is_none()),
        effort: transcript.choices.effort,
        tokens: 0,
        max_output_tokens: 0,
        items,
    };
    // Some servers ignore the switch. If one has, the tools go, and the cached prefix with them.
    if transcript
        .open_turn()
        .is_some_and(|turn| turn.last_calls().iter().any(|round| !round.calls.is_empty()))
    {
        request.tools.clear();
    }
    if request.tools.is_empty() {
        request.items = projection::in_words(request.items);
    }
    let (window, estimate) = (Window::of(agent, transcript), tokens::of_request(&request));
    let tokens = transcript.measure.map_or(estimate, |measure| measure.correct(estimate));
    (request.tokens, request.max_output_tokens) = (tokens, window.output(tokens));
    Prepared {
        refusal: overflow::refusal(&agent.model_for(transcript).facts().name, window, tokens),
        request,
        estimate,
    }
}

/// Starts a fresh conversation in the session.
pub async fn clear(session: &Session) -> Result<(), JournalError> {
    let cleared = |transcript: &Transcript| {
        let checkpoint = transcript.checkpoint_at(transcript.frontier(), Cause::Cleared);
        Some(Event::Compacted(
            Checkpoint {
                summary: String::new(),
                has_gap: false,
                unsummarised: None,
                window: None,
                ..checkpoint
            }
            .into(),
        ))
    };
    session.append_if(cleared).await.map(drop)
}
