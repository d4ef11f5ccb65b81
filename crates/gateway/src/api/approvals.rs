//! `GET /v1/approvals`, and `POST /v1/approvals/{id}` to answer one.

use std::sync::Arc;

use axum::{
    Json,
    extract::{Path, State},
    http::StatusCode,
};
use peacrab_core::{Approval, SessionKey};
use serde_json::{Value, json};

use super::{ApiError, Body};
use crate::{Bus, Inbound};

pub(super) fn describe(session: &SessionKey, approval: &Approval) -> Value {
    let Approval { id, tool, arguments, permissions, asked, .. } = approval;
    let arguments: Value = serde_json::from_str(arguments).unwrap_or_default();
    let (agent, session) = (session.agent(), session.name());
    json!({"id": id, "agent": agent, "session": session, "tool": tool, "arguments": arguments, "permissions": permissions, "asked": asked})
}

pub(super) async fn list(State(bus): State<Arc<Bus>>) -> Json<Value> {
    let mut approvals = bus.all_approvals().await;
    approvals.sort_by_key(|(_, approval)| approval.asked);
    let data: Vec<_> = approvals.iter().map(|(session, approval)| describe(session, approval)).collect();
    Json(json!({"object": "list", "data": data}))
}

pub(super) async fn answer(
    State(bus): State<Arc<Bus>>,
    Path(id): Path<String>,
    body: Body,
) -> Result<Json<Value>, ApiError> {
    let body: Value = body.parse().unwrap_or_default();
    let command = match body["answer"].as_str() {
        Some("once") => format!("/approve {id}"),
        Some("always") => format!("/approve {id} always"),
        Some("deny") => format!("/deny {id}"),
        _ => return Err(ApiError::invalid(r#"the body must be {"answer": "once"}, "always" or "deny""#)),
    };
    let unknown = || ApiError::new(StatusCode::NOT_FOUND, "not_found", "no turn is waiting on that question");
    let (session, _) =
        bus.all_approvals().await.into_iter().find(|(_, approval)| approval.id == id).ok_or_else(unknown)?;
    bus.send(Inbound::new(session, command))?.stored().await?;
    Ok(Json(json!({"id": id, "answer": body["answer"]})))
}
