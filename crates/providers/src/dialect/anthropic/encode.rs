use peacrab_core::{Effort, Item, Part, Request};
use serde::Serialize;
use serde_json::{Value, json, value::RawValue};

use super::Target;
use crate::dialect::{base64, thinking_budget};

/// Parts of the ids of the models that came before adaptive thinking.
const BUDGETED: [&str; 5] = ["claude-3", "-4-0", "-4-1", "-4-2025", "-4-5"];
const MIN_BUDGET: usize = 1024;

#[derive(Serialize)]
struct Body<'a> {
    model: &'a str,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tools: Vec<Declaration<'a>>,
    system: Value,
    messages: Vec<Message<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    tool_choice: Option<Value>,
    /// Caches up to the last block, with no marker that would move through the messages.
    cache_control: &'a Value,
    #[serde(flatten)]
    thinking: Option<Value>,
    max_tokens: usize,
    stream: bool,
}

#[derive(Serialize)]
struct Declaration<'a> {
    name: &'a str,
    description: &'a str,
    input_schema: &'a RawValue,
}

#[derive(Serialize)]
struct Message<'a> {
    role: &'static str,
    content: Vec<Block<'a>>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Block<'a> {
    Text { text: &'a str },
    Image { source: Value },
    Thinking { thinking: &'a str, signature: &'a str },
    RedactedThinking { data: &'a str },
    ToolUse { id: &'a str, name: &'a str, input: &'a RawValue },
    ToolResult { tool_use_id: &'a str, content: &'a str, is_error: bool },
}

pub(super) fn encode(request: &Request, target: &Target) -> Vec<u8> {
    let mut messages: Vec<Message<'_>> = Vec::new();
    for item in &request.items {
        let (role, content) = match item {
            Item::User(text) => ("user", vec![Block::Text { text }]),
            Item::Image(image, bytes) => (
                "user",
                vec![Block::Image {
                    source: json!({"type": "base64", "media_type": image.media_type, "data": base64(bytes)}),
                }],
            ),
            Item::Result { call, content, is_error } => {
                ("user", vec![Block::ToolResult { tool_use_id: call, content, is_error: *is_error }])
            }
            Item::Assistant(reply) => (
                "assistant",
                reply.parts.iter().filter_map(|part| block(part, reply.model == target.name)).collect(),
            ),
        };
        match messages.last_mut() {
            Some(last) if last.role == role => last.content.extend(content),
            _ => messages.push(Message { role, content }),
        }
    }
    let tools = request.tools.iter().map(|tool| Declaration {
        name: &tool.name,
        description: &tool.description,
        input_schema: &tool.parameters,
    });
    let cache_control = &json!({"type": "ephemeral"});
    let body = Body {
        model: &target.id,
        tools: tools.collect(),
        // A breakpoint of its own lets a new session read the tools and the prompt from the cache.
        system: json!([{"type": "text", "text": request.system, "cache_control": cache_control}]),
        messages,
        tool_choice: request.switches_tools_off().then(|| json!({"type": "none"})),
        cache_control,
        thinking: request.effort.map(|effort| thinking(effort, request, target)),
        max_tokens: request.max_output_tokens,
        stream: true,
    };
    serde_json::to_vec(&body).expect("the body is plain data")
}

fn thinking(effort: Effort, request: &Request, target: &Target) -> Value {
    let is_adaptive = target.id.contains("claude") && !BUDGETED.iter().any(|part| target.id.contains(part));
    match thinking_budget(effort, request) {
        _ if is_adaptive && effort != Effort::Off => {
            json!({"thinking": {"type": "adaptive"}, "output_config": {"effort": effort}})
        }
        tokens @ MIN_BUDGET.. => json!({"thinking": {"type": "enabled", "budget_tokens": tokens}}),
        _ => json!({"thinking": {"type": "disabled"}}),
    }
}

/// Thinking goes back only if it is signed, and only to the model that signed it.
fn block(part: &Part, is_same_model: bool) -> Option<Block<'_>> {
    match part {
        Part::Text { text } => Some(Block::Text { text }),
        Part::Reasoning { text, seal } => {
            let seal = seal.as_ref().filter(|_| is_same_model)?;
            let signed =
                seal["signature"].as_str().map(|signature| Block::Thinking { thinking: text, signature });
            signed.or(seal["data"].as_str().map(|data| Block::RedactedThinking { data }))
        }
        Part::Call(call) => {
            let input = serde_json::from_str(&call.arguments).or(serde_json::from_str("{}")).ok()?;
            Some(Block::ToolUse { id: &call.id, name: &call.name, input })
        }
    }
}
