//! One turn, as its events add up.

use jiff::Timestamp;

use crate::{
    Anchor, Answer, Approval, Attachment, Ending, Finish, Limit, Message, Outcome, Part, Repair, Reply, Span,
    ToolCall, ToolOutput, ToolResult, Usage,
};

/// One message and the work that it caused.
#[derive(Debug, Default)]
pub struct Turn {
    /// The message.
    pub message: Message,
    /// When it arrived.
    pub arrived: Timestamp,
    /// Each reply of the model, with the results of its calls.
    pub rounds: Vec<Round>,
    /// The guard that tripped.
    pub limit: Option<Tripped>,
    /// Why the model gave no reply.
    pub failure: Option<(String, Span)>,
    /// The output, if the message was a command.
    pub command_output: Option<String>,
    /// How it ended.
    pub ending: Option<Ending>,
    /// What else happened during it, or after it and before the next.
    pub asides: Vec<Aside>,
    /// Where it lies in the journal.
    pub anchor: Anchor,
    /// The time of its latest event.
    pub updated: Timestamp,
    /// Whether it runs on the light model, once that is chosen.
    pub is_light: Option<bool>,
    /// Whether it was stopped, perhaps before it began.
    pub is_stopped: bool,
    pub(crate) is_overtaken: bool,
    pub(crate) are_images_refused: bool,
    pub(crate) suspended: bool,
    pub(crate) crashes: usize,
    pub(crate) overflows: usize,
}

/// An event that matters only to someone who reads a timeline.
#[derive(Debug)]
pub struct Aside {
    /// When.
    pub at: Timestamp,
    /// In a word.
    pub kind: &'static str,
    /// In a line.
    pub what: String,
}

/// A guard that tripped.
#[derive(Clone, Copy, Debug)]
pub struct Tripped {
    /// Which.
    pub limit: Limit,
    /// When.
    pub at: Timestamp,
    pub(crate) rounds_before: usize,
}

/// One reply, and what became of its calls.
#[derive(Debug)]
pub struct Round {
    /// The reply.
    pub reply: Reply,
    /// When the model worked on it.
    pub span: Span,
    pub(crate) calls: Vec<CallState>,
}

/// How far a call has come.
#[derive(Clone, Debug, Default)]
pub struct CallState {
    /// Whether its side effects may have begun.
    pub started: bool,
    /// What the owner was asked about it, and said.
    pub approval: Option<(Approval, Option<Answer>)>,
    /// How it ended.
    pub result: Option<ToolResult>,
    /// The number of the result's event, by which `recall` finds it.
    pub(crate) n: u64,
}

impl Turn {
    /// What the user gets, once the turn has ended.
    pub fn outcome(&self) -> Option<Outcome> {
        let Ending { status, notice } = self.ending.clone()?;
        Some(Outcome {
            status,
            answer: self.command_output.clone().or(self.last_words()).unwrap_or_default(),
            notice,
            for_user: self.results().filter_map(|result| result.output.for_user.clone()).collect(),
            files: self.results().flat_map(|result| result.output.files.clone()).collect(),
            usage: self.usage(),
        })
    }

    /// The tokens of all its model calls, those of its tools included.
    pub fn usage(&self) -> Usage {
        let spent_by_tools = self.results().filter_map(|result| Some(result.output.spent?.usage));
        self.rounds.iter().map(|round| round.reply.usage).chain(spent_by_tools).sum()
    }

    /// How many times a model replied for it, to its tools too.
    pub fn model_calls(&self) -> usize {
        let by_tools = self.results().filter_map(|result| Some(result.output.spent?.model_calls));
        let is_recited = matches!(self.message.trigger, Some(crate::Trigger::Report(_)));
        by_tools.fold(if is_recited { 0 } else { self.rounds.len() }, usize::saturating_add)
    }

    /// Each call of each round, with how far it has come.
    pub fn calls(&self) -> impl Iterator<Item = (&ToolCall, &CallState)> {
        self.rounds.iter().flat_map(Round::calls)
    }

    pub(crate) fn approvals(&self) -> impl Iterator<Item = &(Approval, Option<Answer>)> {
        self.calls().filter_map(|(_, state)| state.approval.as_ref())
    }

    /// The question that it waits on, if it is open.
    pub fn pending_approval(&self) -> Option<&Approval> {
        let mut open =
            self.rounds.last()?.calls.iter().filter(|state| state.result.is_none() && self.limit.is_none());
        open.find_map(|state| state.approval.as_ref().filter(|(_, answer)| answer.is_none()))
            .map(|(approval, _)| approval)
    }

    /// The words of the replies at its end, if those make no call: the last, and any that broke off before it.
    fn last_words(&self) -> Option<String> {
        let (last, before) = self.rounds.split_last().filter(|(last, _)| last.calls.is_empty())?;
        Some(broken_words(before) + &last.reply.text())
    }

    /// What the user has seen of a reply that broke off, and is to be carried on.
    pub(crate) fn unfinished_words(&self) -> String {
        broken_words(&self.rounds)
    }

    /// The rounds since a guard tripped.
    pub(crate) fn last_calls(&self) -> &[Round] {
        &self.rounds[self.limit.map_or(self.rounds.len(), |tripped| tripped.rounds_before)..]
    }

    fn results(&self) -> impl Iterator<Item = &ToolResult> {
        self.rounds.iter().flat_map(Round::results)
    }

    /// Whether it failed because its message alone was too long.
    pub(crate) fn never_fit(&self) -> bool {
        self.overflows > 0 && self.rounds.is_empty() && self.failure.is_some()
    }

    /// Whether it has anything that `repair` would leave out.
    pub(crate) fn needs(&self, repair: Repair) -> bool {
        if repair == Repair::Reasoning {
            let mut parts = self.rounds.iter().flat_map(|round| &round.reply.parts);
            return parts.any(|part| matches!(part, Part::Reasoning { .. }));
        }
        let mut results = self.rounds[self.first_round_for(repair)..].iter().flat_map(Round::results);
        self.has_own_images_for(repair) || results.any(|result| !result.output.images.is_empty())
    }

    pub(crate) fn repair(&mut self, repair: Repair) {
        if repair == Repair::Reasoning {
            let is_kept = |part: &Part| !matches!(part, Part::Reasoning { .. });
            return self.rounds.iter_mut().for_each(|round| round.reply.parts.retain(is_kept));
        }
        self.are_images_refused |= self.has_own_images_for(repair);
        let first = self.first_round_for(repair);
        let states = self.rounds[first..].iter_mut().flat_map(|round| &mut round.calls);
        states.filter_map(|state| state.result.as_mut()).for_each(|result| result.output.withhold_images());
    }

    fn has_own_images_for(&self, repair: Repair) -> bool {
        let has_images =
            !self.are_images_refused && self.message.attachments.iter().any(Attachment::is_image);
        has_images && (repair == Repair::Images || self.rounds.is_empty())
    }

    /// A model has taken the images of every round but the last, since it replied after them.
    fn first_round_for(&self, repair: Repair) -> usize {
        if repair == Repair::Images { 0 } else { self.rounds.len().saturating_sub(1) }
    }

    pub(crate) fn call_state(&mut self, id: &str) -> Option<&mut CallState> {
        let round = self.rounds.last_mut()?;
        round.calls.get_mut(round.reply.calls().position(|call| call.id == id)?)
    }
}

fn broken_words(rounds: &[Round]) -> String {
    let start = rounds.iter().rposition(|round| round.reply.finish != Finish::Broken).map_or(0, |at| at + 1);
    rounds[start..].iter().map(|round| round.reply.text()).collect()
}

impl Round {
    /// Each call, with how far it has come.
    pub fn calls(&self) -> impl Iterator<Item = (&ToolCall, &CallState)> {
        self.reply.calls().zip(&self.calls)
    }

    pub(crate) fn results(&self) -> impl Iterator<Item = &ToolResult> {
        self.calls.iter().filter_map(|state| state.result.as_ref())
    }
}

impl CallState {
    pub(crate) fn output(&self) -> Option<&ToolOutput> {
        self.result.as_ref().map(|result| &result.output)
    }
}
