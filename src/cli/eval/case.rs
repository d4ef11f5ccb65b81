//! A case: a message, and what must hold of the turn that it causes.

use std::{collections::BTreeMap, fs, path::Path};

use anyhow::{Context, bail, ensure};
use peacrab_core::{
    Earlier, ToolCall, ToolOutput, Toolbox, bounded,
    config::Seconds,
    fits,
    text::{is_blank, plural, preview},
};
use serde::Deserialize;
use serde_json::Value;

use super::replay::{Recording, SESSION_TOOLS};

/// Room for hundreds of cases with recorded results.
const MAX_FILE_BYTES: usize = 16 << 20;

const BUILT_IN: &[&str] = &[
    #[cfg(feature = "market")]
    include_str!("../../../evals/market.toml"),
    include_str!("../../../evals/general.toml"),
];

// A misspelt key would be a check that always passes, so it is refused.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    #[serde(default)]
    case: Vec<Case>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Case {
    pub name: String,
    pub message: String,
    pub earlier: Vec<Earlier>,
    /// The text of each file that the workspace starts with.
    pub files: BTreeMap<String, String>,
    pub replay: Vec<Recording>,
    pub max_seconds: Option<Seconds>,
    max_model_calls: Option<usize>,
    calls: Vec<String>,
    succeeds: Vec<String>,
    never_calls: Vec<String>,
    /// By tool, then by argument.
    arguments: BTreeMap<String, BTreeMap<String, Value>>,
    answer_has: Vec<Wording>,
    answer_lacks: Vec<String>,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "expected text in quotes, or a list of texts of which one will do")]
enum Wording {
    Just(String),
    AnyOf(Vec<String>),
}

/// What a turn did, its sub-agents included.
pub struct Conduct<'a> {
    /// Each with its result, if it got one.
    pub calls: Vec<(&'a ToolCall, Option<&'a ToolOutput>)>,
    pub model_calls: usize,
    pub answer: &'a str,
}

pub fn built_in() -> anyhow::Result<Vec<Case>> {
    parse(&BUILT_IN.concat())
}

pub fn load(path: &Path) -> anyhow::Result<Vec<Case>> {
    parse(&read(path)?).with_context(|| path.display().to_string())
}

pub fn read(path: &Path) -> anyhow::Result<String> {
    let bytes = fs::File::open(path).and_then(|file| bounded::read(file, MAX_FILE_BYTES));
    let bytes = bytes.with_context(|| format!("cannot read {}", path.display()))?;
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(&bytes);
    ensure!(!is_malformed, "{} is not UTF-8; save it again in that encoding", path.display());
    Ok(text.replace("\r\n", "\n"))
}

fn parse(text: &str) -> anyhow::Result<Vec<Case>> {
    let mut cases = toml_edit::de::from_str::<File>(text)?.case;
    for (number, case) in (1..).zip(&mut cases) {
        ensure!(!is_blank(&case.message), "case {number} has no message; add one");
        let is_outside =
            |path: &&String| Path::new(path).is_absolute() || path.split('/').any(|it| it == "..");
        if let Some(path) = case.files.keys().find(is_outside) {
            bail!("case {number}: the file {path:?} is outside the workspace; give a plain relative path");
        }
        if case.name.is_empty() {
            case.name = preview(&case.message, 40);
        }
    }
    Ok(cases)
}

impl Case {
    /// A misspelt tool is never called, so a case that forbids it would always pass, and one that replays it
    /// would run the real one.
    pub fn check_names(&self, tools: &Toolbox) -> anyhow::Result<()> {
        let (all, is_plain) = (tools.all(), |name: &&String| !name.contains('*') && !name.contains("__"));
        let is_known = |name: &str| SESSION_TOOLS.contains(&name) || all.iter().any(|tool| tool.name == name);
        // A model may really have called a tool that there is not, and got an error.
        let replayed = self.replay.iter().filter(|it| !it.is_error).map(|it| &it.tool);
        match self.never_calls.iter().chain(replayed).filter(is_plain).find(|name| !is_known(name)) {
            Some(name) => {
                bail!(
                    "{}: there is no tool {name:?}; see `peacrab tool list`. In never_calls, a name may end with *",
                    self.name
                )
            }
            None => Ok(()),
        }
    }

    /// Each way in which `conduct` falls short.
    pub fn faults(&self, Conduct { calls, model_calls, answer }: &Conduct<'_>) -> Vec<String> {
        let to =
            |pattern: &str| calls.iter().filter(|(call, _)| fits(pattern, &call.name)).collect::<Vec<_>>();
        let mut faults = Vec::new();
        faults
            .extend(self.calls.iter().filter(|it| to(it).is_empty()).map(|it| format!("did not call {it}")));
        faults.extend(
            self.never_calls.iter().filter_map(|it| Some(format!("called {}", to(it).first()?.0.name))),
        );
        for tool in &self.succeeds {
            let results: Vec<_> = to(tool).iter().filter_map(|(_, result)| *result).collect();
            match results.last() {
                None => faults.push(format!("did not call {tool}")),
                Some(_) if results.iter().any(|result| !result.is_error) => {}
                Some(last) => faults.push(format!("{tool} failed: {}", preview(&last.for_model, 200))),
            }
        }
        for (tool, wanted) in &self.arguments {
            match to(tool)[..] {
                [] => faults.push(format!("did not call {tool}")),
                ref made if made.iter().any(|(call, _)| has_arguments(call, wanted)) => {}
                [(first, _), ..] => {
                    faults.push(format!("called {tool} with {}", preview(&first.arguments, 120)))
                }
            }
        }
        if let Some(most) = self.max_model_calls.filter(|most| model_calls > most) {
            faults.push(format!("made {}, over {most}", plural(*model_calls, "model call")));
        }
        // Pasted text and models both have spaces that do not break.
        let plain = |text: &str| text.to_lowercase().replace(['\u{a0}', '\u{202f}'], " ");
        let says = |text: &String| plain(answer).contains(&plain(text));
        faults.extend(self.answer_has.iter().filter_map(|wording| match wording {
            Wording::Just(text) => (!says(text)).then(|| format!("the answer lacks {text:?}")),
            Wording::AnyOf(texts) => {
                (!texts.iter().any(says)).then(|| format!("the answer has none of {texts:?}"))
            }
        }));
        faults.extend(
            self.answer_lacks.iter().filter(|it| says(it)).map(|it| format!("the answer has {it:?}")),
        );
        faults.sort();
        faults.dedup();
        faults
    }
}

fn has_arguments(call: &ToolCall, wanted: &BTreeMap<String, Value>) -> bool {
    let given: Value = serde_json::from_str(&call.arguments).unwrap_or_default();
    wanted.iter().all(|(name, value)| is_met(value, &given[name]))
}

/// Text is a pattern, in any case. Of a list, one will do.
fn is_met(wanted: &Value, given: &Value) -> bool {
    match (wanted, given) {
        (Value::String(pattern), Value::String(text)) => fits(pattern, text),
        (Value::Number(wanted), Value::Number(given)) => wanted.as_f64() == given.as_f64(),
        (Value::Array(choices), _) => wanted == given || choices.iter().any(|choice| is_met(choice, given)),
        _ => wanted == given,
    }
}
