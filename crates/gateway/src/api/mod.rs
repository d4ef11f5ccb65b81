//! The OpenAI-compatible HTTP API.

mod access;
mod approvals;
mod body;
mod completion;
mod connection;
mod error;
mod monitoring;
mod request;
mod webhook;

use std::sync::Arc;

pub use axum::Router;
use axum::{
    Json,
    extract::State,
    http::StatusCode,
    middleware,
    routing::{get, post},
};
use serde_json::{Value, json};
use tokio::net::TcpListener;

pub use access::{Access, bearer};
pub use body::Body;
pub use connection::Patience;
pub use error::ApiError;
pub use monitoring::Health;
use monitoring::Readiness;
pub use webhook::{Refusal, Webhook, Webhooks};

use crate::Bus;

/// What the API needs of the process around it. Each is asked anew for each request.
pub trait Host: Send + Sync {
    /// Who may use the API.
    fn access(&self) -> Access;

    /// The webhooks.
    fn webhooks(&self) -> Arc<Webhooks>;

    /// The health of each chat account.
    fn health(&self) -> Vec<Health>;

    /// The metrics in Prometheus's text format, unless they are off.
    fn metrics(&self) -> Option<String>;
}

/// Serves the API, and beside it the routes of `page`, which guard themselves, until `stop` completes
/// and the open requests are answered.
pub async fn serve(
    listener: TcpListener,
    bus: Arc<Bus>,
    host: Arc<dyn Host>,
    page: Router,
    patience: Patience,
    stop: impl Future<Output = ()>,
) {
    let (for_metrics, for_liveness, readiness) = (host.clone(), host.clone(), Arc::<Readiness>::default());
    let router = Router::new()
        .route("/metrics", get(async move || monitoring::metrics(&*for_metrics)))
        .route("/v1/models", get(models))
        .route("/v1/chat/completions", post(completion::create))
        .route("/v1/approvals", get(approvals::list))
        .route("/v1/approvals/{id}", post(approvals::answer))
        .fallback(async || {
            ApiError::new(
                StatusCode::NOT_FOUND,
                "not_found",
                "there is nothing here; the base URL ends in /v1",
            )
        })
        .layer(middleware::from_fn_with_state(host.clone(), access::guard))
        .route("/healthz", get(async move || monitoring::liveness(&*for_liveness)))
        .route("/hooks/{name}", webhook::route(host.clone()))
        .route("/readyz", get(async move |State(bus)| readiness.report(bus, &*host).await))
        .with_state(bus)
        .merge(page);
    // This makes each handler into a service once, and not for each request.
    connection::serve(listener, router.with_state(()), patience, stop).await;
}

async fn models(State(bus): State<Arc<Bus>>) -> Json<Value> {
    let model = |name| json!({"id": name, "object": "model", "created": 0, "owned_by": "peacrab"});
    Json(json!({"object": "list", "data": bus.agent_names().map(model).collect::<Vec<_>>()}))
}
