use peacrab_core::{Item, Part, Reply, Request, text::digest};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json, value::RawValue};

use super::{Seal, Target};
use crate::dialect::{cache_key, data_url, effort_name, speeches};

#[derive(Serialize)]
struct Body<'a> {
    model: &'a str,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tools: Vec<Function<Declaration<'a>>>,
    messages: Vec<Message<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    tool_choice: Option<&'static str>,
    #[serde(flatten)]
    limit: OutputLimit,
    stream: bool,
    #[serde(flatten)]
    options: Map<String, Value>,
}

#[derive(Serialize)]
#[serde(rename_all = "snake_case")]
enum OutputLimit {
    MaxTokens(usize),
    MaxCompletionTokens(usize),
}

#[derive(Serialize)]
#[serde(tag = "role", rename_all = "snake_case")]
enum Message<'a> {
    System {
        content: &'a str,
    },
    User {
        content: Value,
    },
    Assistant {
        content: Option<String>,
        #[serde(skip_serializing_if = "Option::is_none")]
        reasoning_content: Option<&'a str>,
        #[serde(skip_serializing_if = "Vec::is_empty")]
        reasoning_details: Vec<Value>,
        #[serde(skip_serializing_if = "Vec::is_empty")]
        tool_calls: Vec<Call<'a>>,
    },
    Tool {
        tool_call_id: String,
        content: &'a str,
    },
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "function")]
struct Function<T> {
    function: T,
}

#[derive(Serialize)]
struct Declaration<'a> {
    name: &'a str,
    description: &'a str,
    parameters: &'a RawValue,
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "function")]
struct Call<'a> {
    id: String,
    function: Invocation<'a>,
}

#[derive(Serialize)]
struct Invocation<'a> {
    name: &'a str,
    arguments: &'a str,
}

pub(super) fn encode(request: &Request, target: &Target) -> Vec<u8> {
    let quirks = target.quirks;
    let mut messages = vec![Message::System { content: &request.system }];
    for speech in speeches(&request.items) {
        match speech {
            [Item::Assistant(reply)] => messages.push(assistant(reply, target)),
            [Item::Result { call, content, .. }] => {
                messages.push(Message::Tool { tool_call_id: id(call, target), content })
            }
            parts => {
                if quirks.is_mistral && matches!(messages.last(), Some(Message::Tool { .. })) {
                    let content = Some("I have the results.".into());
                    messages.push(Message::Assistant {
                        content,
                        reasoning_content: None,
                        reasoning_details: Vec::new(),
                        tool_calls: Vec::new(),
                    });
                }
                messages.push(Message::User { content: user_content(parts) });
            }
        }
    }
    let marks_cache = quirks.cache_control_for.is_some_and(|prefix| target.id.starts_with(prefix));
    let options = [
        ("stream_options", (!quirks.is_mistral).then(|| json!({"include_usage": true}))),
        ("prompt_cache_key", cache_key(request, target).map(Value::from)),
        ("cache_control", marks_cache.then(|| json!({"type": "ephemeral"}))),
        ("reasoning_effort", request.effort.map(|effort| effort_name(effort).into())),
        ("reasoning_split", quirks.reasoning_split.then_some(true.into())),
    ];
    let tools = request.tools.iter().map(|tool| Function {
        function: Declaration {
            name: &tool.name,
            description: &tool.description,
            parameters: &tool.parameters,
        },
    });
    let body = Body {
        model: &target.id,
        tools: tools.collect(),
        messages,
        tool_choice: request.switches_tools_off().then_some("none"),
        limit: match quirks.max_completion_tokens {
            true => OutputLimit::MaxCompletionTokens(request.max_output_tokens),
            false => OutputLimit::MaxTokens(request.max_output_tokens),
        },
        stream: true,
        options: options.into_iter().filter_map(|(name, value)| Some((name.into(), value?))).collect(),
    };
    serde_json::to_vec(&body).expect("the body is plain data")
}

/// A plain string where there is no image, since not every server takes parts.
fn user_content(items: &[Item]) -> Value {
    let texts: Vec<_> = items
        .iter()
        .filter_map(|item| if let Item::User(text) = item { Some(text.as_str()) } else { None })
        .collect();
    let parts = items.iter().filter_map(|item| match item {
        Item::User(text) => Some(json!({"type": "text", "text": text})),
        Item::Image(image, bytes) => {
            Some(json!({"type": "image_url", "image_url": {"url": data_url(image, bytes)}}))
        }
        _ => None,
    });
    if texts.len() == items.len() { texts.join("\n\n").into() } else { parts.collect() }
}

fn id(call: &str, target: &Target) -> String {
    let fits_mistral = call.len() == 9 && call.bytes().all(|byte| byte.is_ascii_alphanumeric());
    if target.quirks.is_mistral && !fits_mistral { digest(call)[..9].into() } else { call.into() }
}

fn assistant<'a>(reply: &'a Reply, target: &Target) -> Message<'a> {
    let reasoning = reply.parts.iter().find_map(|part| match part {
        Part::Reasoning { text, seal: Some(seal) } if reply.model == target.name => {
            Some((text.as_str(), Seal::deserialize(seal).ok()?))
        }
        _ => None,
    });
    let (thought, seal) = reasoning.unwrap_or_default();
    let calls = reply.calls().map(|call| Call {
        id: id(&call.id, target),
        function: Invocation { name: &call.name, arguments: &call.arguments },
    });
    Message::Assistant {
        content: Some(reply.text()).filter(|text| !text.is_empty()),
        reasoning_content: match target.quirks.always_reasoning && thought.is_empty() {
            // Moonshot refuses an empty one too.
            true => Some(" "),
            false => seal.reasoning_content.then_some(thought),
        },
        reasoning_details: seal.reasoning_details,
        tool_calls: calls.collect(),
    }
}
