//! Small models put their thoughts and their calls into their text. This takes them out again as
//! the text streams, holding back only what might still turn out to be one.

mod calls;
pub(crate) mod prompt;

use peacrab_core::{Delta, Request};

use crate::dialect::Emit;

const THINK_TAGS: [(&str, &str); 2] = [("<think>", "</think>"), ("<thinking>", "</thinking>")];
const CALL_TAGS: [&str; 2] = ["<tool_call>", "<function="];
const FENCES: [&str; 2] = ["```", "~~~"];
/// No tag is awaited after more white space than this, nor a longer fence.
const MAX_LEAD_BYTES: usize = 64;

/// Takes the thoughts and calls out of the text of one reply.
pub struct Sieve<'a> {
    request: &'a Request,
    state: State,
    /// Text that has come and has not been passed on.
    held: String,
    /// The mark and the length of the fence that opened the code block that the text is in.
    fence: Option<(char, usize)>,
    has_real_calls: bool,
}

#[derive(Clone, Copy)]
enum State {
    /// Before the first word. Only here does a tag open a thought; later it is a mention.
    Start,
    /// Until this tag.
    Thought(&'static str),
    AfterThought,
    LineStart,
    MidLine,
    /// All from here on may be calls, which is known only at the end.
    Calls,
}

impl<'a> Sieve<'a> {
    /// Some chat templates open the thought themselves, so the reply has only the closing tag.
    pub fn new(request: &'a Request, starts_in_thought: bool) -> Self {
        let state = if starts_in_thought { State::Thought(THINK_TAGS[0].1) } else { State::Start };
        Self { request, state, held: String::new(), fence: None, has_real_calls: false }
    }

    /// Passes on `delta`, and all before it, as far as its meaning is sure.
    pub fn push(&mut self, delta: Delta<'_>, emit: Emit<'_>) {
        let Delta::Text(text) = delta else {
            self.has_real_calls |= matches!(delta, Delta::Call { .. });
            return emit(delta);
        };
        let mut held = std::mem::take(&mut self.held) + text;
        let mut passed = 0;
        while let Some(length) = self.advance(&held[passed..], emit) {
            passed += length;
        }
        held.drain(..passed);
        self.held = held;
    }

    /// Passes on what was held back.
    pub fn finish(self, emit: Emit<'_>) {
        let recovered = matches!(self.state, State::Calls) && !self.has_real_calls;
        match (self.state, recovered.then(|| calls::recover(&self.held, self.request)).flatten()) {
            (State::Thought(_), _) => emit(Delta::Reasoning(&self.held)),
            (_, None) => emit(Delta::Text(&self.held)),
            (_, Some(calls)) => {
                for (index, (name, arguments)) in calls.iter().enumerate() {
                    emit(Delta::Call { index, id: "", name, arguments });
                }
            }
        }
    }

    /// Takes one step, and returns how much of `text` that used; `None` if it needs more.
    fn advance(&mut self, text: &str, emit: Emit<'_>) -> Option<usize> {
        let may_become = |start: &str, tag: &str| start.len() < tag.len() && tag.starts_with(start);
        let (length, state) = match self.state {
            State::Calls => return None,
            State::Start if text.len() - text.trim_start().len() >= MAX_LEAD_BYTES => (0, State::LineStart),
            State::Start => {
                let words = text.trim_start();
                match THINK_TAGS.iter().find(|(opening, _)| words.starts_with(opening)) {
                    Some((opening, closing)) => {
                        (text.len() - words.len() + opening.len(), State::Thought(closing))
                    }
                    None if THINK_TAGS.iter().any(|(opening, _)| may_become(words, opening)) => return None,
                    None if words.starts_with('{') && self.may_call() => (0, State::Calls),
                    None => (0, State::LineStart),
                }
            }
            State::Thought(closing) => {
                let end = text.find(closing);
                let sure = end.unwrap_or(text.floor_char_boundary(text.len().saturating_sub(closing.len())));
                emit(Delta::Reasoning(&text[..sure]));
                match end {
                    Some(_) => (sure + closing.len(), State::AfterThought),
                    None => (Some(sure).filter(|sure| *sure > 0)?, self.state),
                }
            }
            State::AfterThought => {
                let gap = text.len() - text.trim_start().len();
                (
                    text.chars().next().map(|_| gap)?,
                    if gap == text.len() { State::AfterThought } else { State::Start },
                )
            }
            State::LineStart => {
                let words = text.trim_start_matches(' ');
                let is_indented = text.len() - words.len() >= 4;
                let fence = FENCES.iter().find(|fence| words.starts_with(*fence)).and(words.chars().next());
                let length =
                    |mark: char| words.chars().take(MAX_LEAD_BYTES).take_while(|c| *c == mark).count();
                let fence = fence.map(|mark| (mark, length(mark)));
                let may_grow =
                    fence.is_some_and(|(_, length)| length == words.len() && length < MAX_LEAD_BYTES);
                if !is_indented
                    && (may_grow || CALL_TAGS.iter().chain(&FENCES).any(|tag| may_become(words, tag)))
                {
                    return None;
                }
                self.fence = match (self.fence, fence.filter(|_| !is_indented)) {
                    (Some(open), Some(this)) if this.0 == open.0 && this.1 >= open.1 => None,
                    (open, this) => open.or(this),
                };
                let is_call = !is_indented
                    && self.fence.is_none()
                    && CALL_TAGS.iter().any(|tag| words.starts_with(tag));
                (0, if is_call && self.may_call() { State::Calls } else { State::MidLine })
            }
            State::MidLine => {
                let line = text.split_inclusive('\n').next()?;
                emit(Delta::Text(line));
                (line.len(), if line.ends_with('\n') { State::LineStart } else { State::MidLine })
            }
        };
        self.state = state;
        Some(length)
    }

    /// A model whose tools were taken away in mid-turn may go on calling them.
    fn may_call(&self) -> bool {
        !self.request.tools.is_empty() || !self.request.may_call_tools
    }
}
