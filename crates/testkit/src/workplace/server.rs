//! HTTP and the WebSocket, as both services have them.

use std::{collections::HashMap, time::Instant};

use axum::{
    Json, Router,
    extract::{
        self, Query,
        ws::{Message, WebSocket, WebSocketUpgrade},
    },
    http::StatusCode,
    response::{AppendHeaders, IntoResponse, Response},
    routing::get,
};
use serde_json::Value;

use super::{Call, File, Protocol, State, Trouble};
use crate::hosted::{self, Request, broken_connection, change};

type Shared = hosted::Shared<State>;

pub fn router<P: Protocol>() -> Router<Shared> {
    Router::new().route("/connect", get(connect::<P>)).fallback(respond::<P>)
}

pub fn reply(status: u16, body: Value) -> Response {
    (StatusCode::from_u16(status).expect("a status"), Json(body)).into_response()
}

async fn respond<P: Protocol>(
    extract::State(shared): extract::State<Shared>,
    raw: extract::Request,
) -> Response {
    let Some(call) = Request::read(raw).await.and_then(call) else {
        return StatusCode::BAD_REQUEST.into_response();
    };
    change(&shared, |state| {
        state.calls.push(call.clone());
        let due = state.troubles.iter().position(|(part, _)| call.route.contains(part));
        let trouble = due.map(|due| state.troubles.remove(due).1);
        if let Some(Trouble::Answer(status, headers, body)) = trouble {
            return (AppendHeaders(headers), reply(status, body)).into_response();
        }
        let response = P::answer(state, &call).unwrap_or_else(|(why, response)| {
            state.refusals.push(format!("{why}: {} {:.500}", call.route, call.fields.to_string()));
            response
        });
        if trouble.is_some() { broken_connection() } else { response }
    })
}

fn call(request: Request) -> Option<Call> {
    let bearer = request.header("authorization").strip_prefix("Bearer ");
    let token = bearer.unwrap_or(request.header("x-acs-dingtalk-access-token")).into();
    let Request { verb, path, parameters, file, body, .. } = request;
    Some(Call {
        route: format!("{verb} {path}"),
        // Feishu's SDK names no type when it asks for a token.
        fields: if path.contains("/auth/") { serde_json::from_slice(&body).ok()? } else { parameters },
        at: Instant::now(),
        token,
        size: body.len(),
        file: file.map(|(kind, name, bytes)| File { kind, name, bytes }),
    })
}

async fn connect<P: Protocol>(
    extract::State(shared): extract::State<Shared>,
    Query(fields): Query<HashMap<String, String>>,
    upgrade: WebSocketUpgrade,
) -> Response {
    if fields.get("ticket").is_some_and(|ticket| change(&shared, |state| state.tickets.remove(ticket))) {
        return upgrade.on_upgrade(|socket| converse::<P>(shared, socket));
    }
    shared.send_modify(|state| state.refusals.push(format!("no unused ticket in {fields:?}")));
    StatusCode::UNAUTHORIZED.into_response()
}

async fn converse<P: Protocol>(shared: Shared, mut socket: WebSocket) {
    let number = change(&shared, |state| {
        state.unacknowledged.retain(|_, _| P::PUSHES_AGAIN);
        state.outbound = state.unacknowledged.values().flatten().cloned().collect();
        (state.connections, state.is_connected) = (state.connections + 1, true);
        state.connections
    });
    let (mut news, is_current) =
        (shared.subscribe(), |it: &State| it.is_connected && it.connections == number);
    loop {
        let is_due =
            async { _ = news.wait_for(|state| !is_current(state) || !state.outbound.is_empty()).await };
        tokio::select! {
            () = is_due => {
                let next = change(&shared, |state| is_current(state).then(|| state.outbound.pop_front())?);
                let Some(frame) = next else { break };
                _ = socket.send(frame).await;
            }
            heard = socket.recv() => match heard {
                None | Some(Err(_) | Ok(Message::Close(_))) => break,
                Some(Ok(Message::Ping(_))) => shared.send_modify(|state| state.pings += 1),
                Some(Ok(frame)) => shared.send_modify(|state| {
                    let refusal = P::hear(state, frame).err();
                    state.refusals.extend(refusal);
                }),
            },
        }
    }
    shared.send_modify(|state| state.is_connected &= state.connections != number);
}
