//! The methods.

use std::time::{Duration, Instant};

use axum::{
    Json, extract,
    http::StatusCode,
    response::{IntoResponse, Response},
};
use serde_json::{Value, json};

use super::{Call, FakeTelegram, Post, State, Trouble, user, visible};
use crate::hosted::{Request, Shared, broken_connection, change, is_menu_entry, string};

/// A file's field, name and content.
type File = (String, String, Vec<u8>);

pub async fn respond(
    extract::State(shared): extract::State<Shared<State>>,
    raw: extract::Request,
) -> Response {
    let Some(request) = Request::read(raw).await else { return failure(400, "Bad Request", None) };
    let path = request.path.replace("%3A", ":");
    let download = path.strip_prefix(&format!("/file/bot{}/files/", FakeTelegram::TOKEN));
    let Some(method) =
        download.map(|_| "file").or(path.strip_prefix(&format!("/bot{}/", FakeTelegram::TOKEN)))
    else {
        return failure(401, "Unauthorized", None);
    };
    let (parameters, file) = arguments(request);
    let call = Call { method: method.into(), parameters, at: Instant::now() };
    let trouble = change(&shared, |state| {
        state.calls.push(call.clone());
        state.trouble.as_mut()?(&call)
    });
    match trouble {
        Some(Trouble::Flood(seconds)) => {
            return failure(429, &format!("Too Many Requests: retry after {seconds}"), Some(seconds));
        }
        Some(Trouble::Error(status, description)) => return failure(status, description, None),
        Some(Trouble::Drop) => return broken_connection(),
        Some(Trouble::Hold(gate)) => gate.pass().await,
        None => {}
    }
    if let Some(id) = download {
        return shared.borrow().files.get(id).cloned().ok_or(StatusCode::NOT_FOUND).into_response();
    } else if method == "getUpdates" {
        return poll(&shared, &call.parameters).await;
    }
    change(&shared, |state| match run(state, &call, file) {
        Ok(result) => success(result),
        Err(why) => {
            state.refusals.push(format!("{why}: {:.500}", format!("{call:?}")));
            failure(400, &format!("Bad Request: {why}"), None)
        }
    })
}

/// In a form or in parts, all but words is written as JSON.
fn arguments(request: Request) -> (Value, Option<File>) {
    let is_json = request.header("content-type").starts_with("application/json");
    let Request { mut parameters, mut file, .. } = request;
    for (name, value) in parameters.as_object_mut().filter(|_| !is_json).into_iter().flatten() {
        // A file may be a part of its own, which its parameter names.
        if let Some((field, ..)) = file.as_mut().filter(|(field, ..)| *value == format!("attach://{field}")) {
            field.clone_from(name);
        } else if !["text", "callback_query_id"].contains(&&**name)
            && let Ok(typed) = serde_json::from_str(string(value))
        {
            *value = typed;
        }
    }
    (parameters, file)
}

async fn poll(shared: &Shared<State>, parameters: &Value) -> Response {
    let number = change(shared, |state| {
        // An offset confirms all updates below it.
        state.updates.retain(|update| update["update_id"].as_i64() >= parameters["offset"].as_i64());
        state.polls += 1;
        state.polls
    });
    let (mut state, wait) =
        (shared.subscribe(), Duration::from_secs(parameters["timeout"].as_u64().unwrap_or(0)));
    _ = tokio::time::timeout(
        wait,
        state.wait_for(|state| !state.updates.is_empty() || state.polls != number),
    )
    .await;
    let state = state.borrow();
    if state.polls != number {
        return failure(
            409,
            "Conflict: terminated by other getUpdates request; make sure that only one bot instance is running",
            None,
        );
    }
    success(state.updates.iter().take(100).cloned().collect())
}

fn run(
    state: &mut State,
    Call { method, parameters, .. }: &Call,
    file: Option<File>,
) -> Result<Value, String> {
    match (method.as_str(), &file) {
        ("getMe", _) => Ok(user(FakeTelegram::BOT)),
        ("getWebhookInfo", _) => Ok(
            json!({"url": state.webhook, "has_custom_certificate": false, "pending_update_count": state.updates.len()}),
        ),
        ("setWebhook", _) => {
            state.webhook = parameters["url"].as_str().ok_or("bad webhook")?.into();
            Ok(true.into())
        }
        ("deleteWebhook", _) => Ok(true.into()),
        ("setMyCommands", _) => {
            let commands = parameters["commands"].as_array().filter(|commands| commands.len() <= 100);
            let is_valid = |it: &Value| is_menu_entry(&it["command"], &it["description"], 256);
            Ok(commands
                .filter(|it| it.iter().all(is_valid))
                .map(|_| true.into())
                .ok_or("BOT_COMMAND_INVALID")?)
        }
        ("answerCallbackQuery", _) if parameters["callback_query_id"].is_string() => Ok(true.into()),
        ("sendChatAction", _) if parameters["action"] == "typing" => {
            addressed(state, parameters).map(|_| true.into())
        }
        ("getFile", _) => {
            let id = parameters["file_id"].as_str().unwrap_or_default();
            match state.files.get(id).ok_or("invalid file_id")?.len() {
                size if size > 20 << 20 => Err("file is too big".into()),
                size => Ok(
                    json!({"file_id": id, "file_unique_id": id, "file_size": size, "file_path": format!("files/{id}")}),
                ),
            }
        }
        ("sendMessage", _) => add(with_text(addressed(state, parameters)?, parameters)?, state),
        ("sendPhoto", Some((field, _, bytes))) if field == "photo" => {
            let is_picture =
                [&b"\x89PNG"[..], b"\xFF\xD8", b"GIF8", b"RIFF"].iter().any(|magic| bytes.starts_with(magic));
            if !is_picture || bytes.len() > 10 << 20 {
                return Err("IMAGE_PROCESS_FAILED".into());
            }
            add(Post { file, ..addressed(state, parameters)? }, state)
        }
        ("sendDocument", Some((field, _, bytes)))
            if field == "document" && (1..=50 << 20).contains(&bytes.len()) =>
        {
            add(Post { file, ..addressed(state, parameters)? }, state)
        }
        ("editMessageText", _) => {
            let is_it =
                |post: &&mut Post| parameters["chat_id"] == post.chat && parameters["message_id"] == post.id;
            let post = state.posts.iter_mut().find(is_it).ok_or("message to edit not found")?;
            let edited = with_text(post.clone(), parameters)?;
            if (&edited.source, &edited.buttons) == (&post.source, &post.buttons) {
                return Err("message is not modified: specified new message content and reply markup are exactly the same".into());
            }
            *post = edited;
            Ok(post.message())
        }
        _ => Err("unknown method, or a parameter is missing".into()),
    }
}

/// A bot can write only where it was written to.
fn addressed(state: &State, parameters: &Value) -> Result<Post, String> {
    let (chat, thread) =
        (parameters["chat_id"].as_i64().unwrap_or_default(), parameters["message_thread_id"].as_i64());
    let topics = state.chats.get(&chat).ok_or("chat not found")?;
    if thread.is_some_and(|thread| !topics.contains(&thread)) {
        return Err("message thread not found".into());
    }
    Ok(Post { chat, thread, ..Post::default() })
}

fn with_text(post: Post, parameters: &Value) -> Result<Post, String> {
    let source = parameters["text"].as_str().unwrap_or_default();
    let text = match parameters["parse_mode"].as_str() {
        None => source.into(),
        Some("HTML") => visible(source).map_err(|why| format!("can't parse entities: {why}"))?,
        Some(_) => return Err("unsupported parse_mode".into()),
    };
    let rows = parameters["reply_markup"]["inline_keyboard"].as_array().into_iter().flatten();
    let buttons = rows.filter_map(Value::as_array).flatten().map(|button| {
        let data = button["callback_data"]
            .as_str()
            .filter(|data| (1..=64).contains(&data.len()) && button["text"].is_string());
        data.map(String::from).ok_or("BUTTON_DATA_INVALID")
    });
    match text.trim().encode_utf16().count() {
        0 => Err("message text is empty".into()),
        4097.. => Err("message is too long".into()),
        _ => Ok(Post { text, source: source.into(), buttons: buttons.collect::<Result<_, _>>()?, ..post }),
    }
}

fn add(post: Post, state: &mut State) -> Result<Value, String> {
    let post = Post { id: state.next_id(), ..post };
    state.posts.push(post.clone());
    Ok(post.message())
}

fn success(result: Value) -> Response {
    Json(json!({"ok": true, "result": result})).into_response()
}

fn failure(status: u16, description: &str, retry_after: Option<u64>) -> Response {
    let mut body = json!({"ok": false, "error_code": status, "description": description});
    if let Some(seconds) = retry_after {
        body["parameters"] = json!({"retry_after": seconds});
    }
    (StatusCode::from_u16(status).expect("a status"), Json(body)).into_response()
}
