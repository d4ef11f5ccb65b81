//! Where a turn's time and tokens went.

mod waste;

use std::time::Duration;

use jiff::Timestamp;

pub use self::waste::Waste;
use crate::{
    CallState, Finish, JournalError, Round, SessionKey, Span, Store, ToolCall, Turn, Usage, read_recent,
    sub_agent_key,
    text::{plural, preview, readable},
};

/// The turn of each sub-agent, with the call that started it.
pub type Helpers<'a> = Vec<(&'a ToolCall, Turn)>;

/// One line of a timeline.
#[derive(Default)]
pub struct Row {
    /// When it began.
    pub at: Timestamp,
    /// `model`, `tool`, or a word for what else happened.
    pub kind: &'static str,
    /// The model or the tool.
    pub name: Option<String>,
    /// How long it took, if it was work.
    pub took: Option<Duration>,
    /// The tokens of a model's reply.
    pub usage: Option<Usage>,
    /// Why it was of no use.
    pub waste: Option<Waste>,
    /// All of it, in a line.
    pub what: String,
    /// What the sub-agent of this call did.
    pub nested: Vec<Row>,
}

impl Row {
    fn mark(at: Timestamp, kind: &'static str, what: String) -> Self {
        Self { at, kind, what, ..Self::default() }
    }

    fn work(span: Span, kind: &'static str, what: String) -> Self {
        Self { took: Some(span.duration()), ..Self::mark(span.from, kind, what) }
    }

    fn lines(&self, arrived: Timestamp, indent: &str) -> String {
        let (at, took) =
            (Span { from: arrived, to: self.at }.duration(), self.took.map(readable).unwrap_or_default());
        let line = format!("{:>9.3} s  {indent}{:<7}{took:>8}  {}\n", at.as_secs_f64(), self.kind, self.what);
        self.nested.iter().fold(line, |lines, row| lines + &row.lines(arrived, "│ "))
    }
}

/// Reads the turns of the sub-agents that `turn` started.
pub async fn helpers<'a>(
    store: &dyn Store,
    session: &SessionKey,
    turn: &'a Turn,
) -> Result<Helpers<'a>, JournalError> {
    let mut helpers = Vec::new();
    for (index, round) in turn.rounds.iter().enumerate() {
        for call in
            round.reply.calls().filter(|call| ["sub_agent", "ask_agent"].contains(&call.name.as_str()))
        {
            if let Some(log) = store.read(&sub_agent_key(session, turn, index, &call.id)).await? {
                helpers.extend(read_recent(&*log).await?.turns.pop().map(|helper| (call, helper)));
            }
        }
    }
    Ok(helpers)
}

/// A line for each thing that happened, and the totals.
pub fn timeline(turn: &Turn, helpers: &Helpers<'_>) -> String {
    let lines: String = rows(turn, helpers).iter().map(|row| row.lines(turn.arrived, "")).collect();
    let results = || turn.calls().filter_map(|(_, state)| state.result.as_ref());
    let totals = format!(
        "{} after {}: {}, {} ({} repeated, {} failed), {}",
        turn.ending.as_ref().map_or("Unfinished".into(), |ending| format!("{:?}", ending.status)),
        readable(Span { from: turn.arrived, to: turn.updated }.duration()),
        plural(turn.model_calls().saturating_add(turn.failure.iter().len()), "model call"),
        plural(turn.calls().count(), "tool call"),
        results().filter(|result| result.repeat).count(),
        results().filter(|result| result.output.is_error).count(),
        turn.usage(),
    );
    let notice = turn.ending.iter().filter_map(|ending| ending.notice.clone());
    waste::summary(turn, helpers)
        .into_iter()
        .chain(notice)
        .fold(lines + &totals, |text, line| text + "\n" + &line)
}

/// What happened, in order.
pub fn rows(turn: &Turn, helpers: &Helpers<'_>) -> Vec<Row> {
    rows_under(turn, helpers, None)
}

fn rows_under(turn: &Turn, helpers: &[(&ToolCall, Turn)], parent: Option<&Turn>) -> Vec<Row> {
    let mut all = Vec::new();
    for round in &turn.rounds {
        all.push(model_row(round));
        for (call, state) in round.calls() {
            let nested = helpers
                .iter()
                .filter(|(its, _)| std::ptr::eq(*its, call))
                .flat_map(|(_, helper)| rows_under(helper, &[], Some(turn)));
            let waste = state.result.as_ref().and_then(|result| Waste::of(call, result, turn, parent));
            let row = tool_row(call, state, waste, round.span.to);
            all.push(Row { name: Some(call.name.clone()), waste, nested: nested.collect(), ..row });
        }
    }
    all.extend(turn.asides.iter().map(|aside| Row::mark(aside.at, aside.kind, aside.what.clone())));
    all.extend(turn.failure.iter().map(|(error, span)| Row {
        waste: Some(Waste::Failed),
        ..Row::work(*span, "model", format!("FAILED: {error}"))
    }));
    all.extend(turn.limit.iter().map(|tripped| Row::mark(tripped.at, "guard", tripped.limit.to_string())));
    all.sort_by_key(|row| row.at);
    all
}

fn model_row(Round { reply, span, .. }: &Round) -> Row {
    let said = match (reply.finish, reply.calls().count()) {
        (Finish::Length, _) => "CUT OFF at the output limit".into(),
        (Finish::Filtered, _) => "FILTERED".into(),
        (Finish::Interrupted, _) => "INTERRUPTED".into(),
        (Finish::Broken, _) => "BROKE OFF".into(),
        (Finish::Complete, _) if reply.is_empty() => "EMPTY".into(),
        (Finish::Complete, 0) => format!("\"{}\"", preview(&reply.text(), 60)),
        (Finish::Complete, calls) => plural(calls, "call"),
    };
    let row = Row::work(*span, "model", format!("{}  {}  {said}", reply.model, reply.usage));
    Row { name: Some(reply.model.clone()), usage: Some(reply.usage), ..row }
}

fn tool_row(call: &ToolCall, state: &CallState, waste: Option<Waste>, asked: Timestamp) -> Row {
    let call = format!("{} {}", call.name, preview(&call.arguments, 80));
    let Some(result) = &state.result else {
        return Row::mark(asked, "tool", format!("{call}  NO RESULT"));
    };
    let output = match &result.output {
        output if output.is_error => format!("FAILED: {}", preview(&output.for_model, 100)),
        output => plural(output.for_model.len(), "byte"),
    };
    Row::work(result.span, "tool", format!("{call}  {}{output}", waste.map_or("", Waste::mark)))
}
