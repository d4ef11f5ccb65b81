//! The routes.

use axum::{
    Json,
    http::StatusCode,
    response::{IntoResponse, Response},
};
use serde_json::{Value, json};

use super::{Discord, PRESS, SERVER, TOKEN, user};
use crate::{
    hosted::is_menu_entry,
    pushing::{Post, Protocol, Request, State, list, merged, string},
};

/// A status, and Discord's code and message.
type Refusal = (u16, u32, &'static str);

const INVALID: Refusal = (400, 50035, "Invalid Form Body");
const UNKNOWN_CHANNEL: Refusal = (404, 10003, "Unknown Channel");
const UNKNOWN_MESSAGE: Refusal = (404, 10008, "Unknown Message");
const NOT_FOUND: Refusal = (404, 0, "404: Not Found");
const SUPPRESS_EMBEDS: u64 = 1 << 2;

pub fn respond(state: &mut State<Discord>, request: &Request) -> Result<Response, Refusal> {
    let Request { path, parameters, .. } = request;
    if let Some(name) = path.strip_prefix("/attachments/") {
        let is_proper = parameters["hm"] == "signature" && request.header("authorization").is_empty();
        return Ok(state.files.get(name).filter(|_| is_proper).ok_or(NOT_FOUND)?.clone().into_response());
    }
    let path: Vec<_> = path.strip_prefix("/api/v10/").ok_or(NOT_FOUND)?.split('/').collect();
    // An interaction's token stands in for both.
    let is_interaction = path[0] == "interactions";
    if !is_interaction && !request.header("user-agent").starts_with("DiscordBot (") {
        return Err((403, 40333, "Cloudflare is blocking your request"));
    } else if !is_interaction && request.header("authorization") != format!("Bot {TOKEN}") {
        return Err((401, 0, "401: Unauthorized"));
    }
    let channel = match path[..] {
        ["channels", id, ..] => state.channel(id).ok_or(UNKNOWN_CHANNEL)?,
        _ => Value::Null,
    };
    let mut history = state.history.iter().rev().filter(|message| message["channel_id"] == channel["id"]);
    let answer = match (request.verb.as_str(), &path[..]) {
        ("GET", ["users", "@me"]) => user(Discord::BOT),
        ("GET", ["oauth2", "applications", "@me"]) => json!({
            "id": Discord::BOT, "name": "Crab", "description": "", "icon": null, "bot_public": false,
            "bot_require_code_grant": false, "owner": user(Discord::ALICE), "verify_key": "0", "flags": 0,
        }),
        ("GET", ["gateway", "bot"]) => {
            json!({"url": state.socket_url(""), "shards": 1, "session_start_limit": {
                "total": 1000, "remaining": 1000 - state.service.identifies, "reset_after": 14_400_000, "max_concurrency": 1,
            }})
        }
        ("GET", ["guilds", SERVER, "roles"]) => {
            json!([{"id": SERVER, "name": "@everyone"}, {"id": Discord::ROLE, "name": "Crab", "tags": {"bot_id": Discord::BOT}}])
        }
        ("GET", ["channels", _]) => channel,
        ("GET", ["channels", _, "messages"]) => {
            let limit =
                parameters["limit"].as_str().unwrap_or("50").parse().ok().filter(|it| (1..=100).contains(it));
            history.take(limit.ok_or(INVALID)?).cloned().collect()
        }
        ("GET", ["channels", _, "messages", id]) => {
            history.find(|it| it["id"] == *id).ok_or(UNKNOWN_MESSAGE)?.clone()
        }
        ("POST", ["channels", _, "messages"]) => {
            let is_repeat =
                |it: &&Value| parameters["enforce_nonce"] == true && it["nonce"] == parameters["nonce"];
            match history.find(is_repeat) {
                Some(first) => first.clone(),
                None => create(state, &channel, request)?,
            }
        }
        ("PATCH", ["channels", _, "messages", id]) => {
            let message = history.find(|it| it["id"] == *id).ok_or(UNKNOWN_MESSAGE)?.clone();
            let post = state.posts.iter_mut().find(|post| post.id == *id).ok_or((
                403,
                50005,
                "Cannot edit a message authored by another user",
            ))?;
            *post = with_content(post.clone(), parameters)?;
            merged(message, json!({"content": post.text}))
        }
        ("POST", ["channels", _, "typing"]) => return Ok(StatusCode::NO_CONTENT.into_response()),
        ("PUT", ["applications", Discord::BOT, "commands"]) => {
            let is_named = |it: &Value| is_menu_entry(&it["name"], &it["description"], 100);
            let is_valid = |it: &Value| is_named(it) && list(&it["options"]).iter().all(is_named);
            let commands = parameters.as_array().filter(|it| it.iter().all(is_valid)).ok_or(INVALID)?;
            let stored = |(id, it): (u32, &Value)| {
                merged(it.clone(), json!({"id": id.to_string(), "application_id": Discord::BOT}))
            };
            state.service.commands = (1..).zip(commands).map(stored).collect();
            state.service.commands.clone().into()
        }
        ("POST", ["interactions", id, token, "callback"]) => {
            let open = &mut state.service.interactions;
            let at = open.iter().position(|(open, _)| open == id && *token == format!("token{id}"));
            let (_, kind) = open.remove(at.ok_or((404, 10062, "Unknown interaction"))?);
            match parameters["type"].as_u64() {
                Some(4) => drop(with_content(Post::default(), &parameters["data"])?),
                Some(6) if kind == PRESS => {}
                _ => return Err(INVALID),
            }
            if parameters["with_response"].is_null() {
                return Ok(StatusCode::NO_CONTENT.into_response());
            }
            json!({"interaction": {"id": id, "type": kind}})
        }
        _ => return Err(NOT_FOUND),
    };
    Ok(Json(answer).into_response())
}

fn create(
    state: &mut State<Discord>,
    channel: &Value,
    Request { parameters, file, .. }: &Request,
) -> Result<Value, Refusal> {
    let file = match file {
        Some((_, _, bytes)) if bytes.len() > 10 << 20 => {
            return Err((413, 40005, "Request entity too large"));
        }
        Some((field, name, bytes)) if field == "files[0]" => Some((name.clone(), bytes.clone())),
        None if list(&parameters["attachments"]).is_empty() => None,
        _ => return Err(INVALID),
    };
    let (id, parent) =
        (string(&channel["id"]), channel["parent_id"].as_str().filter(|_| channel["type"] == 11));
    let post = Post {
        chat: parent.unwrap_or(id).into(),
        thread: parent.map(|_| id.into()),
        file,
        ..Post::default()
    };
    let post = with_content(post, parameters)?;
    let message = Discord::write(state, id, Discord::BOT, &post.text, json!({"nonce": parameters["nonce"]}));
    state.posts.push(Post { id: string(&message["id"]).into(), ..post });
    Ok(message)
}

fn with_content(post: Post, parameters: &Value) -> Result<Post, Refusal> {
    let (text, rows) = (string(&parameters["content"]), list(&parameters["components"]));
    let is_sized = |value: &Value, most| (1..=most).contains(&string(value).chars().count());
    let is_button = |it: &Value| {
        it["type"] == 2
            && matches!(it["style"].as_u64(), Some(1..=4))
            && is_sized(&it["label"], 80)
            && is_sized(&it["custom_id"], 100)
    };
    let is_row = |row: &Value| row["type"] == 1 && (1..=5).contains(&list(&row["components"]).len());
    let buttons: Vec<_> = rows.iter().flat_map(|row| list(&row["components"])).collect();
    if text.chars().count() > 2000
        || string(&parameters["nonce"]).len() > 25
        || !rows.iter().all(is_row)
        || !buttons.iter().copied().all(is_button)
    {
        return Err(INVALID);
    } else if text.trim().is_empty() && post.file.is_none() {
        return Err((400, 50006, "Cannot send an empty message"));
    }
    // Each edit is read anew, by its own allowances.
    let allowed = &parameters["allowed_mentions"];
    let pings = |kind: &str, sign: &str| {
        text.contains(sign) && (allowed.is_null() || list(&allowed["parse"]).contains(&kind.into()))
    };
    Ok(Post {
        text: text.trim().into(),
        buttons: buttons.iter().map(|it| string(&it["custom_id"]).into()).collect(),
        has_pinged: post.has_pinged
            || pings("everyone", "@everyone")
            || pings("everyone", "@here")
            || pings("roles", "<@&"),
        has_previews: text.contains("://")
            && parameters["flags"].as_u64().unwrap_or(0) & SUPPRESS_EMBEDS == 0,
        ..post
    })
}
