//! Sending a message, and the files that go back and forth.

use axum::{Json, extract::Query, http::header, response::IntoResponse};
use base64::prelude::{BASE64_STANDARD, Engine};
use peacrab_core::Outcome;
use peacrab_gateway::{
    Inbound, MAX_FILE_BYTES, MAX_FILES, Outbound,
    api::{ApiError, Body},
    commands::{COMMANDS, STOPPED, is_command, skips_queue},
};
use serde::{Deserialize, Deserializer, de::Error};
use serde_json::{Value, json};

use crate::{Named, Result, State, aside, failed, live::relay, markdown, missing};

#[derive(Deserialize)]
struct Message {
    /// Sent again under the same id, it is not answered twice.
    id: String,
    text: String,
    #[serde(default)]
    files: Vec<Upload>,
}

#[derive(Deserialize)]
struct Upload {
    name: String,
    #[serde(deserialize_with = "base64")]
    data: Vec<u8>,
}

fn base64<'de, D: Deserializer<'de>>(from: D) -> std::result::Result<Vec<u8>, D::Error> {
    BASE64_STANDARD.decode(<&str>::deserialize(from)?).map_err(D::Error::custom)
}

/// What the page needs to know before anything is typed.
pub async fn setting(page: State) -> Json<Value> {
    let agents = page.bus.agent_names().filter_map(|name| {
        Some(json!({"model": page.bus.agent(&name).ok()?.model.facts().name, "name": name}))
    });
    let commands =
        COMMANDS.iter().map(|it| json!({"name": it.name, "argument": it.argument, "summary": it.summary}));
    Json(json!({
        "agents": Vec::from_iter(agents),
        "commands": Vec::from_iter(commands),
        "max_files": MAX_FILES,
        "max_bytes": MAX_FILE_BYTES,
    }))
}

/// Answers once the message is stored; the feed has the rest. A command that leaves no trace in the
/// journal has its output here, as HTML.
pub async fn send(page: State, Named(session): Named, body: Body) -> Result<Json<Option<String>>> {
    let Message { id, text, files } = aside(move || body.parse()).await??;
    if is_command(&text) && !files.is_empty() {
        return Err(ApiError::invalid("a command takes no files; send them with a message"));
    }
    let (is_turn, live) = (!skips_queue(&text), page.live.of(&session));
    let mut inbound = Inbound {
        id: id.clone(),
        can_approve: true,
        shows_text: is_turn,
        interjects: true,
        ..Inbound::new(session, text)
    };
    for Upload { name, data } in files {
        page.bus.attach(&mut inbound, &name, data).await?;
    }
    let mut ticket = page.bus.send(inbound)?;
    if is_turn {
        // In a task of its own, which a browser that leaves now does not take with it.
        let accepted = tokio::spawn(async move {
            tokio::spawn(relay(ticket.stored().await?, id, live));
            Result::Ok(Json(None))
        });
        return accepted.await.map_err(failed)?;
    }
    let news = ticket.next().await;
    live.send_modify(|live| live.news += 1);
    // An answer that sets an interrupted turn going again gets that turn's news instead.
    let Outbound::Done(outcome) = news else { return Ok(Json(None)) };
    let Outcome { answer, .. } = outcome?;
    // A turn that was stopped says so itself.
    Ok(Json(aside(move || (answer != STOPPED).then(|| markdown::html(&answer))).await?))
}

#[derive(Deserialize)]
pub struct FileName {
    id: String,
}

/// Whatever it holds, it goes out as bytes that no browser will display.
pub async fn file(page: State, Named(session): Named, name: Query<FileName>) -> Result<impl IntoResponse> {
    let bytes = page.bus.file(&session, &name.id).await?.ok_or_else(|| missing("file"))?;
    Ok((
        [(header::CONTENT_TYPE, "application/octet-stream"), (header::CONTENT_DISPOSITION, "attachment")],
        bytes,
    ))
}
