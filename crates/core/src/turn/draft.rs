//! Puts a reply together from its deltas, and mends it so that it can be sent back.

use std::{collections::HashSet, time::Duration};

use serde_json::{Map, Value};

use crate::{
    Delta, Finish, ModelError, Part, Reply, Sink, ToolCall, Usage,
    bounded::{self, JsonStrings},
    text::{clip, is_blank},
    tools::tool::{MAX_NAME_BYTES, is_legal_name, is_name_char},
};

/// OpenAI's limit, the lowest.
const MAX_ID_BYTES: usize = 40;

/// More calls than this in one reply are a model gone wrong, and would crowd out other sessions.
const MAX_CALLS: usize = 32;

/// A reply in the making.
#[derive(Default)]
pub struct Draft {
    parts: Vec<Part>,
    calls: Vec<DraftCall>,
    usage: Usage,
    model: String,
}

struct DraftCall {
    /// Its place in `parts`.
    part: usize,
    brackets: Brackets,
}

impl Sink for Draft {
    fn push(&mut self, delta: Delta<'_>) {
        match (delta, self.parts.last_mut()) {
            (Delta::Text("") | Delta::Reasoning(""), _) => {}
            (Delta::Text(more), Some(Part::Text { text })) => text.push_str(more),
            (Delta::Text(text), _) => self.parts.push(Part::Text { text: text.into() }),
            (Delta::Reasoning(more), Some(Part::Reasoning { text, seal: None })) => text.push_str(more),
            (Delta::Reasoning(text), _) => self.parts.push(Part::Reasoning { text: text.into(), seal: None }),
            (Delta::Seal(seal), _) => self.seal(seal),
            (Delta::Call { index, id, name, arguments }, _) => self.extend_call(index, id, name, arguments),
            (Delta::Model(facts), _) => self.model.clone_from(&facts.name),
            (Delta::Usage(usage), _) => self.usage = usage,
        }
    }

    fn restart(&mut self, _: &ModelError, _: Duration) -> bool {
        *self = Self::default();
        true
    }
}

impl Draft {
    pub(crate) fn model(&self) -> &str {
        &self.model
    }

    /// The finished reply. Its calls get legal names, valid arguments, and ids that are not `taken`.
    pub fn finish(self, finish: Finish, mut taken: HashSet<String>) -> Reply {
        let mut reply = Reply { model: self.model, parts: self.parts, finish, usage: self.usage };
        for call in reply.calls_mut() {
            mend_id(call, &mut taken);
            mend_name(call);
            mend_arguments(call, finish);
        }
        if let Some(call) = reply.calls_mut().nth(MAX_CALLS) {
            call.fault =
                Some(format!("A reply may make {MAX_CALLS} calls. This one and any after it did not run."));
        }
        reply
    }

    /// The call at `index`, once its name is known and its arguments have closed.
    pub(crate) fn complete_call(&self, index: usize) -> Option<&ToolCall> {
        let draft = self.calls.get(index).filter(|call| call.brackets.closed && index < MAX_CALLS)?;
        match &self.parts[draft.part] {
            Part::Call(call) if !call.name.is_empty() => Some(call),
            _ => None,
        }
    }

    fn seal(&mut self, new_seal: Value) {
        match self.parts.iter_mut().rfind(|part| matches!(part, Part::Reasoning { .. })) {
            Some(Part::Reasoning { seal: seal @ None, .. }) => *seal = Some(new_seal),
            _ => self.parts.push(Part::Reasoning { text: String::new(), seal: Some(new_seal) }),
        }
    }

    fn extend_call(&mut self, index: usize, id: &str, name: &str, arguments: &str) {
        if index > MAX_CALLS {
            return;
        }
        while self.calls.len() <= index {
            self.calls.push(DraftCall { part: self.parts.len(), brackets: Brackets::default() });
            self.parts.push(Part::Call(ToolCall::default()));
        }
        let draft = &mut self.calls[index];
        draft.brackets.scan(arguments);
        if let Part::Call(call) = &mut self.parts[draft.part] {
            for (field, value) in [(&mut call.id, id), (&mut call.name, name)] {
                if field.is_empty() {
                    field.push_str(value);
                }
            }
            call.arguments.push_str(arguments);
        }
    }
}

pub(crate) fn mend_id(call: &mut ToolCall, taken: &mut HashSet<String>) {
    let mut serial = taken.len();
    while !is_legal_name(&call.id, MAX_ID_BYTES) || !taken.insert(call.id.clone()) {
        // Nine letters and digits: the one form that even Mistral takes.
        call.id = format!("call{serial:05}");
        serial += 1;
    }
}

fn mend_name(call: &mut ToolCall) {
    if !is_legal_name(&call.name, MAX_NAME_BYTES) {
        call.fault = Some(format!("There is no tool {:?}.", clip(&call.name, 100)));
        let legal = call.name.chars().filter(|c| is_name_char(*c));
        call.name = std::iter::once('_').chain(legal).take(MAX_NAME_BYTES).collect();
    }
}

fn mend_arguments(call: &mut ToolCall, finish: Finish) {
    let Err(error) = parse_arguments(&call.arguments) else { return };
    let written = std::mem::replace(&mut call.arguments, "{}".into());
    if error.is_eof() && finish != Finish::Complete {
        call.fault = Some(format!(
            "{} did not run. Its arguments were cut off at the output limit, after {} bytes. Do the work in \
             smaller calls.",
            call.name,
            written.len()
        ));
    } else if !is_blank(&written) {
        call.fault = Some(format!(
            "{} did not run. Its arguments are not a valid JSON object: {error}. You wrote: {}",
            call.name,
            clip(&written, 300)
        ));
    }
}

pub(crate) fn parse_arguments(json: &str) -> serde_json::Result<Map<String, Value>> {
    bounded::json(json)
}

/// Notices where streamed JSON closes, in one pass. Parsing after each fragment would be quadratic.
#[derive(Default)]
struct Brackets {
    depth: isize,
    strings: JsonStrings,
    closed: bool,
}

impl Brackets {
    fn scan(&mut self, fragment: &str) {
        for byte in fragment.bytes().filter(|byte| self.strings.is_outside(*byte)) {
            match byte {
                b'{' => self.depth += 1,
                b'}' => {
                    self.depth -= 1;
                    self.closed |= self.depth == 0;
                }
                _ => {}
            }
        }
    }
}
