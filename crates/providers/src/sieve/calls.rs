//! Reads tool calls that a model wrote as text.

use peacrab_core::{Item, Reply, Request, bounded};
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
        calls.push(from_xml(body, request).or_else(|| from_json(body, request, is_tagged))?);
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

/// The schema of a tool on offer. While tools are off any name will do: the call is not run, nor shown.
fn offered(name: &str, request: &Request) -> Option<Value> {
    let tool = request.tools.iter().find(|tool| tool.name == name);
    tool.map(|tool| tool.schema()).or((!request.may_call_tools).then_some(Value::Null))
}

/// `{"name": …, "arguments": {…}}`, as Hermes, Qwen and Llama write it.
fn from_json(body: &str, request: &Request, is_tagged: bool) -> Option<(String, String)> {
    let Some(call) = parse(body) else {
        // In tags it was surely meant as a call, so the model gets to hear what is wrong with it.
        let name = body.split_once("\"name\"").filter(|_| is_tagged)?.1.split('"').nth(1)?;
        return offered(name, request).map(|_| (name.into(), body.into()));
    };
    let call = if call["function"].is_object() { &call["function"] } else { &call };
    let arguments = match [&call["arguments"], &call["parameters"]].into_iter().find(|value| !value.is_null())
    {
        Some(Value::String(json)) => json.clone(),
        Some(object) => object.to_string(),
        None => is_tagged.then(String::new)?,
    };
    let name = call["name"].as_str()?;
    offered(name, request).map(|_| (name.into(), arguments))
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
fn from_xml(body: &str, request: &Request) -> Option<(String, String)> {
    let (name, rest) = body.strip_prefix("<function=")?.split_once('>')?;
    let (schema, mut rest, mut arguments) =
        (offered(name, request)?, rest.trim_end_matches("</function>").trim(), Map::new());
    if rest.starts_with('{') {
        return Some((name.into(), rest.into()));
    }
    while !rest.is_empty() {
        let parameter = rest.strip_prefix("<parameter=").and_then(|rest| rest.split_once('>'));
        let Some((key, (value, after))) =
            parameter.and_then(|(key, rest)| Some((key, rest.split_once("</parameter>")?)))
        else {
            // Left as it is, it is refused as bad arguments, rather than run with a part missing.
            return Some((name.into(), body.into()));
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
    Some((name.into(), Value::Object(arguments).to_string()))
}
