//! `POST /hooks/NAME`: another system reports an event. Each hook has a token of its own.

use std::{collections::BTreeMap, sync::Arc};

use async_trait::async_trait;
use axum::{
    Json,
    extract::{Path, State},
    http::{HeaderMap, StatusCode},
    routing::{MethodRouter, post},
};
use ring::hmac;
use serde_json::{Value, json};
use subtle::ConstantTimeEq;

use super::{ApiError, Body, Host, access::bears};

const MAX_BODY_BYTES: usize = 1 << 20;
/// The headers by which senders mark a repeat of the same event.
const KEYS: [&str; 2] = ["idempotency-key", "x-github-delivery"];

/// The hooks, by name.
pub type Webhooks = BTreeMap<String, Box<dyn Webhook>>;

/// Takes the events of one sender.
#[async_trait]
pub trait Webhook: Send + Sync {
    /// What the sender shows as a bearer token, or signs the body with.
    fn token(&self) -> &str;

    /// Stores an event, once for each `key`, and returns its id.
    async fn accept(&self, key: Option<&str>, body: &str) -> Result<String, Refusal>;
}

/// Why an event was not stored.
pub enum Refusal {
    /// This many are waiting.
    Full(usize),
    /// The storage failed.
    NotStored,
}

pub(super) fn route<S>(host: Arc<dyn Host>) -> MethodRouter<S> {
    post(receive).with_state(host)
}

async fn receive(
    State(host): State<Arc<dyn Host>>,
    Path(name): Path<String>,
    headers: HeaderMap,
    Body(body): Body<MAX_BODY_BYTES>,
) -> Result<(StatusCode, Json<Value>), ApiError> {
    let webhooks = host.webhooks();
    // A stranger does not learn which names exist.
    let hook = webhooks
        .get(&name)
        .filter(|it| bears(&headers, it.token()) || is_signed(&headers, &body, it.token()));
    let hook = hook.ok_or_else(|| {
        let message =
            "post to /hooks/NAME with webhooks.NAME.token from config.toml as `Authorization: Bearer TOKEN`";
        ApiError::new(StatusCode::UNAUTHORIZED, "invalid_api_key", message)
    })?;
    let key = KEYS.iter().find_map(|name| headers.get(*name)?.to_str().ok()).filter(|key| !key.is_empty());
    match hook.accept(key, &String::from_utf8_lossy(&body)).await {
        Ok(id) => Ok((StatusCode::ACCEPTED, Json(json!({"id": id})))),
        Err(Refusal::Full(count)) => {
            let message = format!("{count} events of this hook are waiting; send this one again later");
            Err(ApiError::new(StatusCode::TOO_MANY_REQUESTS, "queue_full", message).worth_resending())
        }
        Err(Refusal::NotStored) => {
            let message = "the event could not be stored; the server's log says why";
            Err(ApiError::new(StatusCode::INSUFFICIENT_STORAGE, "not_stored", message).worth_resending())
        }
    }
}

/// As GitHub signs, since it sends no token.
fn is_signed(headers: &HeaderMap, body: &[u8], secret: &str) -> bool {
    headers.get("x-hub-signature-256").is_some_and(|signature| {
        let tag = hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, secret.as_bytes()), body);
        let digits: String = tag.as_ref().iter().map(|byte| format!("{byte:02x}")).collect();
        signature.as_bytes().ct_eq(format!("sha256={digits}").as_bytes()).into()
    })
}
