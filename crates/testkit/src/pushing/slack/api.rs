//! The methods.

use axum::{
    Json,
    response::{IntoResponse, Response},
};
use serde_json::{Value, json};

use super::{APP_TOKEN, BOT_TOKEN, Slack};
use crate::pushing::{Post, Protocol, Request, State, list, merged, string};

/// The methods that read a JSON body. The others see no arguments in one.
const TAKE_JSON: [&str; 3] = ["chat.postMessage", "chat.update", "files.completeUploadExternal"];

pub fn respond(state: &mut State<Slack>, request: &Request) -> Result<Response, &'static str> {
    let (method, token) =
        (Slack::method(request), request.header("authorization").trim_start_matches("Bearer "));
    if let Some(name) = method.strip_prefix("/files-pri/") {
        let file = state.files.get(name).filter(|_| token == BOT_TOKEN);
        return Ok(file.ok_or("file_not_found")?.clone().into_response());
    } else if let Some(id) = method.strip_prefix("/upload/") {
        // It comes as a part, or as the whole body, whatever type that claims.
        let bytes = request.file.clone().map_or_else(|| request.body.to_vec(), |(.., bytes)| bytes);
        if bytes.is_empty() {
            return Err("no_file_data");
        }
        state.files.insert(id.into(), bytes);
        return Ok("OK".into_response());
    } else if ![BOT_TOKEN, APP_TOKEN].contains(&token) {
        return Err("invalid_auth");
    } else if (token == APP_TOKEN) != (method == "apps.connections.open") {
        return Err("not_allowed_token_type");
    }
    let is_unread = request.header("content-type").contains("json") && !TAKE_JSON.contains(&&*method);
    let result = run(state, &method, if is_unread { &Value::Null } else { &request.parameters })?;
    Ok(Json(merged(json!({"ok": true}), result)).into_response())
}

fn run(state: &mut State<Slack>, method: &str, arguments: &Value) -> Result<Value, &'static str> {
    let required = |name: &str| arguments[name].as_str().ok_or("invalid_arguments");
    Ok(match method {
        "auth.test" => {
            json!({"team_id": Slack::SERVER, "user": "crab", "user_id": Slack::BOT, "bot_id": "B0CRAB"})
        }
        "apps.connections.open" => {
            let ticket = state.next_id().to_string();
            state.service.tickets.push(ticket.clone());
            json!({"url": state.socket_url(&format!("/link/?ticket={ticket}&app_id=A0CRAB"))})
        }
        "users.info" => {
            json!({"user": {"id": required("user")?, "real_name": format!("User {}", required("user")?)}})
        }
        "chat.postMessage" => {
            let post = with_content(addressed(state, required("channel")?, arguments)?, arguments, "none")?;
            let has_previews = post.text.contains("://")
                && (is_on(&arguments["unfurl_links"]) != Some(false)
                    || is_on(&arguments["unfurl_media"]) != Some(false));
            add(state, Post { has_previews, ..post })
        }
        "chat.update" => {
            let is_it = |post: &&mut Post| arguments["channel"] == post.chat && arguments["ts"] == post.id;
            let post = state.posts.iter_mut().find(is_it).ok_or("message_not_found")?;
            *post = with_content(post.clone(), arguments, "client")?;
            json!({"channel": post.chat, "ts": post.id, "text": post.text})
        }
        "conversations.history" | "conversations.replies" => {
            let chat = addressed(state, required("channel")?, arguments)?.chat;
            let is_new = |it: &Value| string(&it["ts"]) > string(&arguments["oldest"]);
            let in_chat = state.history.iter().filter(|it| it["channel"] == chat);
            let messages: Vec<_> = if method == "conversations.history" {
                in_chat
                    .rev()
                    .filter(|it| is_new(it) && it.get("thread_ts").is_none_or(|ts| *ts == it["ts"]))
                    .collect()
            } else {
                let ts = required("ts")?;
                in_chat.filter(|it| it["ts"] == ts || (it["thread_ts"] == ts && is_new(it))).collect()
            };
            let page = messages.into_iter().take(string(&arguments["limit"]).parse().unwrap_or(100));
            json!({"messages": page.map(|it| merged(it.clone(), json!({"channel": null}))).collect::<Value>()})
        }
        "files.info" if state.files.contains_key(required("file")?) => {
            json!({"file": state.file(required("file")?)})
        }
        "files.info" => return Err("file_not_found"),
        "files.getUploadURLExternal" => {
            let length =
                required("length")?.parse().ok().filter(|length| *length > 0).ok_or("invalid_arguments")?;
            let id = format!("F{}", state.next_id());
            state.service.uploads.push((id.clone(), required("filename")?.into(), length));
            json!({"upload_url": format!("{}/upload/{id}", state.origin), "file_id": id})
        }
        "files.completeUploadExternal" => {
            let files = structured(&arguments["files"]);
            let begun = state.service.uploads.iter().position(|(id, ..)| files[0]["id"] == *id);
            let (id, name, length) = state.service.uploads.remove(begun.ok_or("file_not_found")?);
            let bytes =
                state.files.get(&id).filter(|bytes| bytes.len() == length).ok_or("file_not_found")?.clone();
            add(
                state,
                Post { file: Some((name, bytes)), ..addressed(state, required("channel_id")?, arguments)? },
            );
            json!({"files": files})
        }
        _ => return Err("unknown_method"),
    })
}

fn addressed(state: &State<Slack>, chat: &str, arguments: &Value) -> Result<Post, &'static str> {
    let thread = arguments["thread_ts"].as_str();
    if ![Slack::DIRECT, Slack::GROUP].contains(&chat) {
        return Err("channel_not_found");
    } else if thread.is_some_and(|ts| !state.history.iter().any(|it| it["ts"] == ts && it["channel"] == chat))
    {
        return Err("thread_not_found");
    }
    Ok(Post { chat: chat.into(), thread: thread.map(String::from), ..Post::default() })
}

fn with_content(post: Post, arguments: &Value, default_parse: &str) -> Result<Post, &'static str> {
    let (text, blocks) = (string(&arguments["text"]), structured(&arguments["blocks"]));
    let is_text = |it: &Value, kinds: &[&str], most| {
        kinds.contains(&string(&it["type"])) && (1..=most).contains(&string(&it["text"]).chars().count())
    };
    let is_button = |it: &Value| {
        it["type"] == "button"
            && is_text(&it["text"], &["plain_text"], 75)
            && string(&it["value"]).len() <= 2000
    };
    let is_block = |block: &Value| match string(&block["type"]) {
        "section" => is_text(&block["text"], &["mrkdwn", "plain_text"], 3000),
        "actions" => {
            (1..=25).contains(&list(&block["elements"]).len())
                && list(&block["elements"]).iter().all(is_button)
        }
        _ => false,
    };
    match text.len() {
        _ if !list(&blocks).iter().all(is_block) => return Err("invalid_blocks"),
        0 if list(&blocks).is_empty() => return Err("no_text"),
        4001.. => return Err("msg_too_long"),
        _ => {}
    }
    let pings = |text: &str, is_parsed: bool| {
        ["channel", "here", "everyone", "subteam^"]
            .iter()
            .any(|all| text.contains(&format!("<!{all}")) || (is_parsed && text.contains(&format!("@{all}"))))
    };
    let is_parsed = arguments["parse"].as_str().unwrap_or(default_parse) != "none"
        || is_on(&arguments["link_names"]) == Some(true);
    let mut sections = list(&blocks).iter().map(|block| &block["text"]).filter(|it| it["type"] == "mrkdwn");
    Ok(Post {
        text: text.into(),
        buttons: list(&blocks)
            .iter()
            .flat_map(|it| list(&it["elements"]))
            .map(|it| string(&it["value"]).into())
            .collect(),
        has_pinged: post.has_pinged
            || pings(text, is_parsed)
            || sections.any(|it| pings(string(&it["text"]), it["verbatim"] != true)),
        ..post
    })
}

fn add(state: &mut State<Slack>, post: Post) -> Value {
    let fields = post.thread.as_ref().map_or(Value::Null, |ts| json!({"thread_ts": ts}));
    let message = Slack::write(state, &post.chat, Slack::BOT, &post.text, fields);
    state.posts.push(Post { id: string(&message["ts"]).into(), ..post });
    json!({"channel": message["channel"], "ts": message["ts"], "message": message})
}

/// In a form, a list is JSON in a string.
fn structured(value: &Value) -> Value {
    value.as_str().map_or_else(|| value.clone(), |json| serde_json::from_str(json).unwrap_or(json!([null])))
}

fn is_on(flag: &Value) -> Option<bool> {
    flag.as_bool().or(flag.as_str().map(|flag| matches!(flag, "true" | "1")))
}
