//! Makes trouble when told to, and keeps a WebSocket talking.

use std::time::Instant;

use axum::{
    extract::{
        self, FromRequestParts, WebSocketUpgrade,
        ws::{Message, WebSocket},
    },
    http::StatusCode,
    response::{IntoResponse, Response},
};

use super::{Call, Protocol, Request, State, Trouble};
use crate::hosted::{Shared, broken_connection, change, merged};

pub async fn respond<P: Protocol>(
    extract::State(shared): extract::State<Shared<State<P>>>,
    raw: extract::Request,
) -> Response {
    let (mut head, body) = raw.into_parts();
    let upgrade = WebSocketUpgrade::from_request_parts(&mut head, &()).await;
    let Some(mut request) = Request::read(extract::Request::from_parts(head, body)).await else {
        return StatusCode::BAD_REQUEST.into_response();
    };
    // Beside a file, Discord takes the other parameters as one part.
    if let Some(Ok(payload)) = request.parameters["payload_json"].as_str().map(serde_json::from_str) {
        request.parameters = merged(request.parameters, payload);
    }
    let method = if upgrade.is_ok() { "connect".into() } else { P::method(&request) };
    let call = Call { method, parameters: request.parameters.clone(), at: Instant::now() };
    let trouble = change(&shared, |state| {
        state.calls.push(call.clone());
        state.trouble.as_mut()?(&call)
    });
    match &trouble {
        Some(Trouble::Flood(seconds)) => return P::flood(*seconds),
        Some(Trouble::Error(status, body)) => {
            return (StatusCode::from_u16(*status).expect("a status"), *body).into_response();
        }
        Some(Trouble::Hold(gate)) => gate.pass().await,
        _ => {}
    }
    if let Ok(upgrade) = upgrade {
        return upgrade.on_upgrade(async move |socket| _ = converse(&shared, socket, &request).await);
    }
    let response = change(&shared, |state| {
        P::respond(state, &request).unwrap_or_else(|(why, response)| {
            state.refusals.push(format!("{why}: {:.500}", format!("{call:?}")));
            *response
        })
    });
    // The harder case: the call has had its effect, and the client cannot know.
    if matches!(trouble, Some(Trouble::Drop)) { broken_connection() } else { response }
}

async fn converse<P: Protocol>(
    shared: &Shared<State<P>>,
    mut socket: WebSocket,
    opened: &Request,
) -> Option<()> {
    let number = change(shared, |state| {
        state.connection += 1;
        state.connection
    });
    let (mut changes, mut link, mut heard) = (shared.subscribe(), P::Link::default(), None);
    loop {
        let mut frames = None;
        shared.send_if_modified(|state| {
            frames = (state.connection == number).then(|| {
                [P::talk(state, &mut link, opened, heard.take()), std::mem::take(&mut state.orders)].concat()
            });
            false
        });
        for frame in frames? {
            socket.send(frame).await.ok()?;
        }
        tokio::select! {
            changed = changes.changed() => changed.ok()?,
            frame = socket.recv() => if let Message::Text(text) = frame?.ok()? {
                heard = Some(serde_json::from_str(&text).unwrap_or_default());
            },
        }
    }
}
