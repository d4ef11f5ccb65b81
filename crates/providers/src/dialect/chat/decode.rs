use peacrab_core::{Delta, Finish, ModelError, Usage};
use serde::{Deserialize, de::IgnoredAny};
use serde_json::{Value, json};

use super::Seal;
use crate::{
    classify,
    dialect::{Decoder, Emit, Phase, cost, list, parse},
};

#[derive(Default)]
pub(super) struct ChatDecoder {
    calls: Vec<KnownCall>,
    seal: Seal,
    finish: Option<Finish>,
    is_done: bool,
}

struct KnownCall {
    index: Option<u64>,
    id: String,
    arguments: String,
}

#[derive(Deserialize)]
struct Chunk {
    choices: Option<Vec<Choice>>,
    usage: Option<Value>,
    error: Option<Value>,
    /// MiniMax reports errors here.
    base_resp: Option<Value>,
}

#[derive(Deserialize)]
struct Choice {
    delta: Option<Message>,
    /// In a response that is not streamed.
    message: Option<Message>,
    finish_reason: Option<String>,
    /// Moonshot reports usage here.
    usage: Option<Value>,
}

#[derive(Deserialize)]
struct Message {
    content: Option<Value>,
    refusal: Option<String>,
    reasoning_content: Option<String>,
    reasoning: Option<String>,
    reasoning_details: Option<Vec<Value>>,
    tool_calls: Option<Vec<Call>>,
}

#[derive(Deserialize)]
struct Call {
    index: Option<u64>,
    id: Option<String>,
    function: Option<Function>,
}

#[derive(Default, Deserialize)]
struct Function {
    name: Option<String>,
    arguments: Option<Value>,
}

impl Decoder for ChatDecoder {
    fn event(&mut self, data: &str, emit: Emit<'_>) -> Result<(), ModelError> {
        if data.trim() == "[DONE]" {
            self.is_done = true;
            return Ok(());
        }
        let chunk: Chunk = parse(data)?;
        let choice = chunk.choices.and_then(|choices| choices.into_iter().next());
        if let Some(usage) = chunk.usage.as_ref().or(choice.as_ref().and_then(|choice| choice.usage.as_ref()))
        {
            emit(Delta::Usage(read_usage(usage)));
        }
        if chunk.error.is_some() || chunk.base_resp.is_some_and(|status| status["status_code"] != 0) {
            return Err(classify(None, data));
        }
        let Some(choice) = choice else { return Ok(()) };
        self.is_done |= choice.delta.is_none() && choice.message.is_some();
        if let Some(message) = choice.delta.or(choice.message) {
            self.message(message, emit);
        }
        self.finish = match choice.finish_reason.as_deref() {
            None | Some("") => self.finish,
            Some("length" | "model_length" | "model_context_window_exceeded") => Some(Finish::Length),
            Some("content_filter" | "sensitive") => Some(Finish::Filtered),
            Some(reason @ ("error" | "network_error" | "insufficient_system_resource")) => {
                return Err(classify(None, &format!("the server gave up on the reply ({reason})")));
            }
            Some(_) => Some(Finish::Complete),
        };
        Ok(())
    }

    fn phase(&self) -> Phase {
        match (self.is_done, self.finish) {
            (true, _) => Phase::Done,
            (false, Some(_)) => Phase::Finished,
            (false, None) => Phase::Writing,
        }
    }

    fn finish(&mut self, emit: Emit<'_>) -> Option<Finish> {
        if self.seal != Seal::default() {
            emit(Delta::Seal(json!(self.seal)));
        }
        self.finish.or(self.is_done.then_some(Finish::Complete))
    }
}

impl ChatDecoder {
    fn message(&mut self, message: Message, emit: Emit<'_>) {
        self.seal.reasoning_content |= message.reasoning_content.is_some();
        let thought =
            [&message.reasoning_content, &message.reasoning].into_iter().flatten().find(|t| !t.is_empty());
        if let Some(thought) = thought {
            emit(Delta::Reasoning(thought));
        }
        message.reasoning_details.into_iter().flatten().for_each(|detail| self.detail(detail));
        match &message.content {
            Some(Value::String(text)) => emit(Delta::Text(text)),
            Some(Value::Array(parts)) => parts.iter().for_each(|part| content_part(part, emit)),
            _ => {}
        }
        if let Some(refusal) = &message.refusal {
            emit(Delta::Text(refusal));
        }
        let known_before = self.calls.len();
        for call in message.tool_calls.into_iter().flatten() {
            self.call(call, known_before, emit);
        }
    }

    /// Some servers omit or reuse `index`, and some repeat an `id`. So a call is new if either of
    /// those is, or if it brings a name where no fragment could follow.
    fn call(&mut self, call: Call, known_before: usize, emit: Emit<'_>) {
        let (id, function) = (call.id.unwrap_or_default(), call.function.unwrap_or_default());
        let name = function.name.unwrap_or_default();
        let arguments = match function.arguments {
            Some(Value::String(fragment)) => fragment,
            whole => whole.map(|object| object.to_string()).unwrap_or_default(),
        };
        let known = self.calls.iter().rposition(|known| {
            (call.index.is_none() || known.index == call.index)
                && (id.is_empty() || known.id.is_empty() || known.id == id)
        });
        let is_whole = |json: &str| json.ends_with('}') && serde_json::from_str::<IgnoredAny>(json).is_ok();
        let opens = |index: &usize| {
            !name.is_empty()
                && (*index >= known_before
                    || arguments.starts_with('{') && is_whole(self.calls[*index].arguments.trim_end()))
        };
        let index = match (known, known.filter(opens)) {
            (Some(index), None) => index,
            // The same call, sent again whole.
            (_, Some(index))
                if !id.is_empty() && index < known_before && self.calls[index].arguments == arguments =>
            {
                return;
            }
            _ => {
                self.calls.push(KnownCall { index: call.index, id: id.clone(), arguments: String::new() });
                self.calls.len() - 1
            }
        };
        self.calls[index].arguments += &arguments;
        emit(Delta::Call { index, id: &id, name: &name, arguments: &arguments });
    }

    /// Details stream in fragments, and must go back as whole blocks.
    fn detail(&mut self, detail: Value) {
        let continues = |block: &&mut Value| {
            block["type"] == detail["type"] && block["index"] == detail["index"] && detail["data"].is_null()
        };
        let block = self.seal.reasoning_details.last_mut().filter(continues).and_then(Value::as_object_mut);
        let (Some(block), Some(fields)) = (block, detail.as_object()) else {
            return self.seal.reasoning_details.push(detail);
        };
        for (field, value) in fields.iter().filter(|(_, value)| !value.is_null()) {
            match (field.as_str(), block.get_mut(field), value) {
                ("text" | "summary" | "signature", Some(Value::String(so_far)), Value::String(more)) => {
                    so_far.push_str(more)
                }
                _ => _ = block.insert(field.clone(), value.clone()),
            }
        }
    }
}

/// Mistral sends content as typed parts.
fn content_part(part: &Value, emit: Emit<'_>) {
    let thoughts = list(&part["thinking"]).iter();
    thoughts.filter_map(|thought| thought["text"].as_str()).for_each(|text| emit(Delta::Reasoning(text)));
    if let Some(text) = part["text"].as_str() {
        emit(Delta::Text(text));
    }
}

fn read_usage(usage: &Value) -> Usage {
    let count = |places: &[&str]| places.iter().find_map(|place| usage.pointer(place)?.as_u64()).unwrap_or(0);
    let input = count(&["/prompt_tokens"]);
    Usage {
        input,
        // xAI leaves reasoning out of `completion_tokens`, but not out of the total.
        output: count(&["/completion_tokens"]).max(count(&["/total_tokens"]).saturating_sub(input)),
        cache_read: count(&[
            "/prompt_tokens_details/cached_tokens",
            "/prompt_cache_hit_tokens",
            "/cached_tokens",
        ]),
        cache_write: count(&["/prompt_tokens_details/cache_write_tokens"]),
        usd: cost(usage),
    }
}
