use peacrab_core::{Delta, Finish, ModelError, Usage};
use serde_json::{Value, json};

use super::Seal;
use crate::{
    classify,
    dialect::{Decoder, Emit, Phase, cost, count, list, parse, text},
};

#[derive(Default)]
pub(super) struct ResponsesDecoder {
    /// The item id of each call, and whether any of its arguments have come.
    calls: Vec<(Value, bool)>,
    /// Whether any of the open message's text has come.
    has_text: bool,
    /// A finished reasoning item, until the item after it is known.
    reasoning: Option<Value>,
    is_thinking: bool,
    finish: Option<Finish>,
}

impl Decoder for ResponsesDecoder {
    fn event(&mut self, data: &str, emit: Emit<'_>) -> Result<(), ModelError> {
        let event: Value = parse(data)?;
        let delta = text(&event["delta"]);
        match text(&event["type"]) {
            "error" => return Err(classify(None, data)),
            "response.output_item.added" => self.start_item(&event["item"], emit),
            "response.output_item.done" => self.end_item(&event["item"], emit),
            "response.output_text.delta" | "response.refusal.delta" => {
                self.has_text = true;
                emit(Delta::Text(delta));
            }
            "response.reasoning_summary_text.delta" | "response.reasoning_text.delta" => {
                emit(Delta::Reasoning(delta))
            }
            "response.function_call_arguments.delta" => {
                self.extend_call(&event["item_id"], delta, false, emit)
            }
            "response.completed" | "response.incomplete" | "response.failed" => {
                return self.conclude(&event["response"], emit);
            }
            // A response that is not streamed.
            "" => {
                for item in list(&event["output"]) {
                    self.start_item(item, emit);
                    self.end_item(item, emit);
                }
                return self.conclude(&event, emit);
            }
            _ => {}
        }
        Ok(())
    }

    fn phase(&self) -> Phase {
        match (self.finish, self.is_thinking) {
            (Some(_), _) => Phase::Done,
            (None, true) => Phase::Hidden,
            (None, false) => Phase::Writing,
        }
    }

    fn finish(&mut self, emit: Emit<'_>) -> Option<Finish> {
        self.seal(&Value::Null, emit);
        self.finish
    }
}

impl ResponsesDecoder {
    fn start_item(&mut self, item: &Value, emit: Emit<'_>) {
        self.seal(item, emit);
        (self.is_thinking, self.has_text) = (item["type"] == "reasoning", false);
        if item["type"] == "function_call" {
            emit(Delta::Call {
                index: self.calls.len(),
                id: text(&item["call_id"]),
                name: text(&item["name"]),
                arguments: "",
            });
            self.calls.push((item["id"].clone(), false));
        }
    }

    /// The encrypted reasoning is whole only here. Some servers send text and arguments only here too.
    fn end_item(&mut self, item: &Value, emit: Emit<'_>) {
        match text(&item["type"]) {
            "reasoning" if !text(&item["encrypted_content"]).is_empty() => {
                let (id, summary, content) =
                    (&item["id"], list(&item["summary"]), &item["encrypted_content"]);
                self.reasoning = Some(
                    json!({"type": "reasoning", "id": id, "summary": summary, "encrypted_content": content}),
                );
            }
            "function_call" => self.extend_call(&item["id"], text(&item["arguments"]), true, emit),
            "message" if !self.has_text => {
                list(&item["content"]).iter().for_each(|part| emit(Delta::Text(text(&part["text"]))))
            }
            _ => {}
        }
    }

    fn extend_call(&mut self, item_id: &Value, arguments: &str, is_whole: bool, emit: Emit<'_>) {
        let Some(index) =
            self.calls.iter().rposition(|(id, _)| id == item_id).or(self.calls.len().checked_sub(1))
        else {
            return;
        };
        if !(std::mem::replace(&mut self.calls[index].1, true) && is_whole) {
            emit(Delta::Call { index, id: "", name: "", arguments });
        }
    }

    fn seal(&mut self, next: &Value, emit: Emit<'_>) {
        let (item, next_phase) = (self.reasoning.take(), next["phase"].as_str().map(String::from));
        if item.is_some() || next_phase.is_some() {
            emit(Delta::Seal(json!(Seal {
                item,
                next_type: next["type"].clone(),
                next_id: next["id"].clone(),
                next_phase
            })));
        }
    }

    fn conclude(&mut self, response: &Value, emit: Emit<'_>) -> Result<(), ModelError> {
        let usage = &response["usage"];
        emit(Delta::Usage(Usage {
            input: count(&usage["input_tokens"]),
            output: count(&usage["output_tokens"]),
            cache_read: count(&usage["input_tokens_details"]["cached_tokens"]),
            cache_write: count(&usage["input_tokens_details"]["cache_write_tokens"]),
            usd: cost(usage),
        }));
        if !response["error"].is_null() {
            return Err(classify(None, &response["error"].to_string()));
        }
        self.finish = Some(match text(&response["incomplete_details"]["reason"]) {
            "" => Finish::Complete,
            "content_filter" => Finish::Filtered,
            _ => Finish::Length,
        });
        Ok(())
    }
}
