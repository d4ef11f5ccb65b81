//! The fold from events to turns. It accepts any events in any order, because a damaged journal
//! can lack any of them.

use std::collections::{HashSet, VecDeque};

use jiff::Timestamp;

use crate::{
    Anchor, Aside, CallState, Cause, Checkpoint, Choices, Ending, Entry, Event, LearntWindow, Message, Retry,
    Round, Scope, Status, Trigger, Tripped, Turn,
    context::{prompt::Pin, tokens::Measure},
    text::plural,
};

/// How many compacted turns can still be found by their message's id.
const RECEIPTS: usize = 100;

/// A session, or its recent part, as its journal tells it.
#[derive(Debug, Default)]
pub struct Transcript {
    /// Oldest first. Only the last can be open.
    pub turns: Vec<Turn>,
    /// How many records could not be read.
    pub damaged: usize,
    /// Whom the session is with, once anyone has written.
    pub scope: Option<Scope>,
    /// Its settings.
    pub choices: Choices,
    pub(crate) damage_noted: usize,
    pub(crate) waiting: VecDeque<Turn>,
    pub(crate) checkpoint: Checkpoint,
    pub(crate) window: Option<LearntWindow>,
    pub(crate) pin: Option<Pin>,
    /// The server's count for the last request.
    pub(crate) measure: Option<Measure>,
    /// The numbers of the last such events.
    pub(crate) cleared: u64,
    pub(crate) summary_failed: Option<u64>,
    /// The number and time of the last event.
    pub(crate) n: u64,
    now: Timestamp,
    /// Events before this belong to turns that are left out.
    first: Anchor,
}

impl Transcript {
    pub(crate) fn starting_at(first: Anchor) -> Self {
        // A turn is large, and left to themselves these would each make room for four.
        let (turns, waiting) = (Vec::with_capacity(1), VecDeque::with_capacity(1));
        Self { first, turns, waiting, n: first.message.saturating_sub(1), ..Self::default() }
    }

    /// The turn, ended or open or waiting, of the message with this id.
    pub fn turn_of(&self, message: &str) -> Option<&Turn> {
        self.waiting.iter().chain(self.turns.iter().rev()).find(|turn| turn.message.id == message)
    }

    /// The turn to work on: the open one, or else that of the oldest waiting message.
    pub fn next_turn(&self) -> Option<&Turn> {
        self.open_turn().or(self.waiting.front())
    }

    /// The turn that has begun and not ended.
    pub fn open_turn(&self) -> Option<&Turn> {
        self.turns.last().filter(|turn| turn.ending.is_none())
    }

    /// The turns that have not ended, in the order in which they run.
    pub fn unfinished(&self) -> impl Iterator<Item = &Turn> {
        self.open_turn().into_iter().chain(&self.waiting)
    }

    /// Where the first turn that has not ended lies, or will lie.
    pub fn frontier(&self) -> Anchor {
        let next = self.n + 1;
        let unstarted =
            Anchor { message: self.waiting.front().map_or(next, |turn| turn.anchor.message), start: next };
        self.open_turn().map_or(unstarted, |turn| turn.anchor)
    }

    /// The turns that the model sees, each with the rounds of it that it sees.
    pub(crate) fn context(&self) -> impl DoubleEndedIterator<Item = (&Turn, &[Round])> {
        let Checkpoint { from, rounds_dropped, .. } = self.checkpoint;
        let turns = self
            .turns
            .iter()
            .filter(move |turn| turn.anchor.start >= from.start && turn.command_output.is_none());
        turns.map(move |turn| {
            (
                turn,
                &turn.rounds[if turn.anchor == from { rounds_dropped.min(turn.rounds.len()) } else { 0 }..],
            )
        })
    }

    /// Whether a question would only hold up what the one who could answer it has said since.
    pub(crate) fn has_owner_written_on(&self) -> bool {
        let is_words = |turn: &Turn| turn.message.can_approve && !turn.message.text.starts_with('/');
        self.open_turn().is_some_and(|turn| turn.is_overtaken) || self.waiting.iter().any(is_words)
    }

    /// Whether the open turn is to start afresh, and yet sees others.
    pub(crate) fn has_stale_context(&self) -> bool {
        let trigger = self.open_turn().and_then(|turn| turn.message.trigger.as_ref());
        trigger.is_some_and(Trigger::starts_afresh) && self.context().nth(1).is_some()
    }

    /// The ids of the messages that wait to steer the open turn.
    pub fn steering(&self) -> impl Iterator<Item = String> {
        let is_overtaken = self.open_turn().is_some_and(|turn| turn.is_overtaken);
        let messages = self.waiting.iter().map(|turn| &turn.message);
        messages.filter(move |it| is_overtaken && it.interjects).map(|it| it.id.clone())
    }

    /// Whether no person asked for the latest turn.
    pub(crate) fn is_unattended(&self) -> bool {
        self.latest_trigger().is_some()
    }

    pub(crate) fn latest_trigger(&self) -> Option<&crate::Trigger> {
        self.turns.last()?.message.trigger.as_ref()
    }

    /// The on-demand tools that the model has been shown, or has called, in what it sees.
    pub(crate) fn revealed(&self) -> HashSet<&str> {
        let calls = self.context().flat_map(|(_, rounds)| rounds).flat_map(Round::calls);
        let names = calls.flat_map(|(call, state)| {
            state.output().into_iter().flat_map(|output| &output.reveals).chain([&call.name])
        });
        names.map(String::as_str).collect()
    }

    /// A checkpoint that moves the start of the context on to `from`, and changes nothing else.
    pub(crate) fn checkpoint_at(&self, from: Anchor, cause: Cause) -> Checkpoint {
        let mut checkpoint = self.checkpoint.clone();
        if from.start > checkpoint.from.start {
            let passed = self
                .turns
                .iter()
                .filter(|turn| (checkpoint.from.start..from.start).contains(&turn.anchor.start));
            checkpoint.receipts.extend(passed.map(|turn| (turn.message.id.clone(), turn.anchor)));
            checkpoint.receipts.drain(..checkpoint.receipts.len().saturating_sub(RECEIPTS));
            (checkpoint.from, checkpoint.rounds_dropped, checkpoint.earlier_dropped) = (from, 0, 0);
        }
        let (scope, window) = (self.scope.clone().unwrap_or_default(), self.window.clone());
        Checkpoint {
            cause,
            scope,
            window,
            choices: self.choices.clone(),
            usage: Default::default(),
            ..checkpoint
        }
    }

    /// Lets go of the turns before the checkpoint.
    pub(crate) fn trim(&mut self) {
        self.turns.retain(|turn| turn.anchor.start >= self.checkpoint.from.start);
    }

    pub(crate) fn apply(&mut self, Entry { n, at, event }: Entry) {
        let may_precede_its_turn =
            matches!(event, Event::Message(_) | Event::Overtaken { .. } | Event::Stopped { .. });
        if n < if may_precede_its_turn { self.first.message } else { self.first.start } {
            return;
        }
        (self.n, self.now) = (self.n.max(n), at);
        match event {
            Event::Message(message) => {
                self.scope.get_or_insert_with(|| message.scope.clone());
                self.waiting.push_back(Turn { message, ..self.blank_turn() });
            }
            Event::TurnStarted { message } => _ = self.turn_named(message),
            Event::TierChosen { is_light, why } => {
                self.current().is_light = Some(is_light);
                self.aside("tier", format!("{}: {why}", if is_light { "light" } else { "primary" }));
            }
            Event::Repaired { repair, error } => {
                self.turns.iter_mut().for_each(|turn| turn.repair(repair));
                self.aside("repair", error);
            }
            Event::Reply { reply, span, estimate, retries } => {
                self.measure = Measure::new(estimate, reply.usage).or(self.measure);
                let calls = vec![CallState::default(); reply.calls().count()];
                let turn = self.retried(retries);
                turn.rounds.push(Round { reply, span, calls });
                // A turn that gets on between crashes is not their cause.
                turn.crashes = 0;
            }
            Event::ModelFailed { error, span, retries } => {
                self.retried(retries).failure = Some((error, span))
            }
            Event::ApprovalAsked(approval) => {
                self.aside("ask", format!("may {} {}?", approval.tool, approval.needs_in_words()));
                if let Some(state) = self.current().call_state(&approval.call) {
                    state.approval = Some((approval, None));
                }
            }
            Event::ApprovalAnswered { call, answer } => {
                if let Some((_, slot)) =
                    self.current().call_state(&call).and_then(|state| state.approval.as_mut())
                {
                    *slot = Some(answer);
                }
                self.aside("answer", format!("{answer:?}").to_lowercase());
            }
            Event::ToolStarted { call } => {
                self.current().call_state(&call).into_iter().for_each(|state| state.started = true)
            }
            Event::ToolFinished(result) => {
                if let Some(state) = self.current().call_state(&result.call) {
                    (state.result, state.n) = (Some(result), n);
                }
            }
            Event::LimitReached { limit } => {
                let turn = self.current();
                turn.limit = Some(Tripped { limit, at, rounds_before: turn.rounds.len() });
            }
            Event::Overtaken { message } => {
                self.latest_of(&[message]).for_each(|turn| turn.is_overtaken = true)
            }
            Event::Stopped { messages } => self.latest_of(&messages).for_each(|turn| turn.is_stopped = true),
            Event::Chosen(choices) => self.choices = choices,
            Event::TurnSuspended => self.current().suspended = true,
            Event::TurnResumed => {
                let has_crashed = !std::mem::take(&mut self.current().suspended);
                self.current().crashes += usize::from(has_crashed);
                self.aside("resume", if has_crashed { "after a crash" } else { "after a shutdown" }.into());
            }
            Event::TurnEnded { message, ending } => self.turn_named(message).ending = Some(ending),
            Event::CommandRan { message, output } => {
                let turn = self.turn_named(message);
                (turn.command_output, turn.ending) = (Some(output), Some(Ending::ANSWERED));
            }
            Event::MemoryPinned(pin) => self.pin = Some(pin),
            Event::Elided { results, keep_bytes } => self.elide(&results, keep_bytes),
            Event::Overflowed { error, window } => {
                self.window = window.or(self.window.take());
                self.current().overflows += 1;
                self.aside("window", error);
            }
            Event::Compacted(checkpoint) => self.compact(*checkpoint),
            Event::SummaryFailed { error } => {
                self.summary_failed = Some(n);
                self.aside("context", format!("the summary failed: {error}"));
            }
            Event::DamageNoted { records } => self.damage_noted = records,
        }
    }

    /// Of the last turn and those that wait, the ones of these messages.
    fn latest_of(&mut self, messages: &[String]) -> impl Iterator<Item = &mut Turn> {
        let latest = self.turns.last_mut().into_iter().chain(&mut self.waiting);
        latest.filter(|turn| messages.contains(&turn.message.id))
    }

    fn elide(&mut self, results: &[u64], keep_bytes: usize) {
        let states =
            self.turns.iter_mut().flat_map(|turn| &mut turn.rounds).flat_map(|round| &mut round.calls);
        for result in
            states.filter(|state| results.contains(&state.n)).filter_map(|state| state.result.as_mut())
        {
            result.keep_bytes = Some(keep_bytes);
        }
        let how = if keep_bytes == 0 { "elided".into() } else { format!("cut to {keep_bytes} bytes") };
        self.aside("context", format!("{} {how}", plural(results.len(), "result")));
    }

    fn compact(&mut self, checkpoint: Checkpoint) {
        let Checkpoint { cause, usage, .. } = checkpoint;
        match cause {
            Cause::Cleared => (self.cleared, self.measure) = (self.n, None),
            Cause::Overflow => self.aside("context", "older messages dropped".into()),
            Cause::Summary => self.aside("context", format!("older turns summarised  {usage}")),
        }
        (self.scope, self.window) = (Some(checkpoint.scope.clone()), checkpoint.window.clone());
        self.choices = checkpoint.choices.clone();
        (self.checkpoint, self.pin, self.summary_failed) = (checkpoint, None, None);
    }

    fn aside(&mut self, kind: &'static str, what: String) {
        let at = self.now;
        self.turns
            .last_mut()
            .into_iter()
            .for_each(|turn| turn.asides.push(Aside { at, kind, what: what.clone() }));
    }

    fn retried(&mut self, retries: Vec<Retry>) -> &mut Turn {
        let turn = self.current();
        turn.asides.extend(retries.into_iter().map(|Retry { at, error }| Aside {
            at,
            kind: "retry",
            what: error,
        }));
        turn
    }

    /// The turn of `message`, opened if it is not the open one.
    fn turn_named(&mut self, message: String) -> &mut Turn {
        if self.open_turn().is_some_and(|turn| turn.message.id.is_empty() || turn.message.id == message) {
            return self.current();
        }
        if self.open_turn().is_some() {
            self.current().ending = Some(Ending::new(Status::Failed, "The end of this turn is lost."));
        }
        let found = self.waiting.iter().position(|turn| turn.message.id == message);
        // Turns run in order, so those ahead of it have had theirs.
        self.waiting.drain(..found.unwrap_or(0));
        let lost = Turn { message: Message { id: message, ..Message::default() }, ..self.blank_turn() };
        let turn = found.and_then(|_| self.waiting.pop_front()).unwrap_or(lost);
        self.waiting.push_front(turn);
        self.current()
    }

    /// The open turn. If none is, the next in line begins.
    fn current(&mut self) -> &mut Turn {
        if self.open_turn().is_none() {
            let mut turn = self.waiting.pop_front().unwrap_or(self.blank_turn());
            if self.waiting.is_empty() {
                self.waiting.shrink_to_fit();
            }
            turn.anchor.start = self.n;
            self.turns.push(turn);
        }
        let turn = self.turns.last_mut().expect("a turn is open");
        turn.updated = self.now;
        turn
    }

    fn blank_turn(&self) -> Turn {
        Turn { arrived: self.now, anchor: Anchor { message: self.n, start: self.n }, ..Turn::default() }
    }
}
