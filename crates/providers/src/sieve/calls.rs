//! Reads tool calls that a model wrote as text.

use peacrab_core::{Item, Reply, Request, ToolSpec, bounded};
use serde_json::{Map, Value};

use super::CALL_TAGS;

/// Each call's name and arguments, if `text` starts with calls to offered tools. Words after a closed
/// call are dropped: the model wrote them before it had the result.
pub(super) fn recover(text: &str, request: &Request) -> Option<Vec<(String, String)>> {
    let (mut rest, mut calls) = (text.trim(), Vec::new());
    while calls.is_empty() || CALL_TAGS.iter().any(|tag| rest.starts_with(tag)) {
        let body;
        (body, rest) = match rest.strip_prefix("<tool_call>") {
            Some(inside) => inside.split_once("</tool_call>").unwrap_or((inside, "")),
            None => rest.split_once("</function>").unwrap_or((rest, "")),
        };
        let (is_tagged, body) = (text.trim_start().starts_with('<'), body.trim());
        if is_quoted(body, request) {
            return None;
        }
        let (tool, arguments) = from_xml(body, request).or_else(|| from_json(body, request, is_tagged))?;
        calls.push((tool.name.clone(), arguments));
        rest = rest.trim_start();
    }
    Some(calls)
}

/// What stands in a file or a message is being quoted, not called. The result of a faulty call is
/// neither: it only gives the model its own words back.
fn is_quoted(body: &str, request: &Request) -> bool {
    let mut last_reply = None;
    request.items.iter().any(|item| match item {
        Item::User(message) => message.contains(body),
        Item::Image(..) => false,
        Item::Assistant(reply) => {
            last_reply = Some(reply);
            false
        }
        Item::Result { call: id, content, .. } => {
            let is_echo = |reply: &Reply| reply.calls().any(|call| call.id == *id && call.fault.is_some());
            content.contains(body) && !last_reply.is_some_and(is_echo)
        }
    })
}

fn offered<'a>(name: &str, request: &'a Request) -> Option<&'a ToolSpec> {
    request.tools.iter().find(|tool| tool.name == name).map(|tool| &**tool)
}

/// `{"name": …, "arguments": {…}}`, as Hermes, Qwen and Llama write it.
fn from_json<'a>(body: &str, request: &'a Request, is_tagged: bool) -> Option<(&'a ToolSpec, String)> {
    let Some(call) = parse(body) else {
        // In tags it was surely meant as a call, so the model gets to hear what is wrong with it.
        let name = body.split_once("\"name\"").filter(|_| is_tagged)?.1.split('"').nth(1)?;
        return Some((offered(name, request)?, body.into()));
    };
    let call = if call["function"].is_object() { &call["function"] } else { &call };
    let arguments = match [&call["arguments"], &call["parameters"]].into_iter().find(|value| !value.is_null())
    {
        Some(Value::String(json)) => json.clone(),
        Some(object) => object.to_string(),
        None => is_tagged.then(String::new)?,
    };
    Some((offered(call["name"].as_str()?, request)?, arguments))
}

/// Qwen2.5's first template shows a call as `{{"name": …}}`. Models copy that, or only its start.
fn parse(body: &str) -> Option<Value> {
    let json = |text: &str| bounded::json(text).ok();
    match body.strip_prefix('{').filter(|inside| inside.starts_with('{')) {
        Some(inside) => json(inside).or_else(|| json(inside.strip_suffix('}')?)),
        None => json(body),
    }
}

/// `<function=NAME><parameter=KEY>VALUE</parameter>…`, as Qwen's coding models write it.
fn from_xml<'a>(body: &str, request: &'a Request) -> Option<(&'a ToolSpec, String)> {
    let (name, rest) = body.strip_prefix("<function=")?.split_once('>')?;
    let (tool, mut rest, mut arguments) =
        (offered(name, request)?, rest.trim_end_matches("</function>").trim(), Map::new());
    if rest.starts_with('{') {
        return Some((tool, rest.into()));
    }
    let schema = tool.schema();
    while !rest.is_empty() {
        let parameter = rest.strip_prefix("<parameter=").and_then(|rest| rest.split_once('>'));
        let Some((key, (value, after))) =
            parameter.and_then(|(key, rest)| Some((key, rest.split_once("</parameter>")?)))
        else {
            // Left as it is, it is refused as bad arguments, rather than run with a part missing.
            return Some((tool, body.into()));
        };
        let value = value.strip_prefix('\n').unwrap_or(value);
        let value = value.strip_suffix('\n').unwrap_or(value);
        let is_text = schema["properties"][key]["type"] == "string";
        arguments.insert(
            key.into(),
            bounded::json(value).ok().filter(|_| !is_text).unwrap_or_else(|| value.into()),
        );
        rest = after.trim_start();
    }
    Some((tool, Value::Object(arguments).to_string()))
}
