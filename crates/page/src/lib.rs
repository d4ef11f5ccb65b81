//! The web page: the files in `web/`, and the routes that they call.
//!
//! The page keeps nothing of its own. A conversation is a view of its journal, whoever writes that, and
//! the only thing added is the reply that is still being written. So a reload, a second tab and a
//! message from elsewhere are no special cases.
//!
//! This crate knows no chat service, job or index; those come in through [`Backstage`].

mod assets;
mod backstage;
mod chat;
mod cost;
mod door;
mod feed;
mod live;
mod markdown;
mod sessions;
mod turn;
mod typist;
mod waterfall;

use std::sync::Arc;

use axum::{
    Router,
    extract::{FromRequestParts, Query},
    http::{StatusCode, request::Parts},
    middleware,
    routing::{delete, get, post},
};
pub use backstage::{Account, Backstage, Decision, Failure, Person};
pub use door::CODE_LIFE;
use peacrab_core::{Clock, Log, SessionKey, Store};
use peacrab_gateway::{Bus, api::ApiError};
use serde::Deserialize;

type Result<T> = std::result::Result<T, ApiError>;
type State = axum::extract::State<Arc<Page>>;

/// The page of one server.
pub struct Page {
    bus: Arc<Bus>,
    store: Arc<dyn Store>,
    clock: Arc<dyn Clock>,
    backstage: Arc<dyn Backstage>,
    codes: door::Codes,
    live: live::Registry,
    /// Held by a search, which may have an index to build first.
    searching: tokio::sync::Mutex<()>,
}

impl Page {
    /// A page for the sessions in `store`, which must be that of the bus.
    pub fn new(
        bus: Arc<Bus>,
        store: Arc<dyn Store>,
        clock: Arc<dyn Clock>,
        backstage: Arc<dyn Backstage>,
    ) -> Arc<Self> {
        let (codes, live, searching) = Default::default();
        Arc::new(Self { bus, store, clock, backstage, codes, live, searching })
    }

    /// A code that signs the owner in once, within [`CODE_LIFE`].
    pub fn invite(&self) -> String {
        self.codes.issue(self.clock.now())
    }

    /// `/`, and all under `/page/`.
    pub fn routes(self: &Arc<Self>) -> Router {
        Router::new()
            .route("/page/setting", get(chat::setting))
            .route("/page/sessions", get(sessions::list))
            .route("/page/feed", get(feed::follow))
            .route("/page/earlier", get(feed::earlier))
            .route("/page/messages", post(chat::send))
            .route("/page/file", get(chat::file))
            .route("/page/waterfall", get(waterfall::show))
            .route("/page/cost", get(cost::show))
            .route("/page/jobs", get(backstage::jobs))
            .route("/page/jobs/{id}", delete(backstage::remove_job))
            .route("/page/accounts", get(backstage::accounts).post(backstage::decide))
            .route_layer(middleware::from_fn_with_state(self.clone(), door::guard))
            .route("/page/codes", post(door::make_code))
            .route("/page/passes", post(door::make_pass))
            .route_layer(middleware::from_fn_with_state(self.clone(), door::refuse_other_origins))
            .route("/", get(assets::index))
            .route("/page/web/{*name}", get(assets::file))
            .route_layer(middleware::map_response(assets::harden))
            .with_state(self.clone())
    }

    async fn log(&self, session: &SessionKey) -> Result<Box<dyn Log>> {
        self.store.read(session).await?.ok_or_else(|| missing("session"))
    }
}

/// The session that a request names by `agent` and `session` in its query.
struct Named(SessionKey);

impl FromRequestParts<Arc<Page>> for Named {
    type Rejection = ApiError;

    async fn from_request_parts(request: &mut Parts, page: &Arc<Page>) -> Result<Self> {
        #[derive(Deserialize)]
        struct Names {
            agent: String,
            session: String,
        }
        let Query(Names { agent, session }) =
            Query::try_from_uri(&request.uri).map_err(|error| ApiError::invalid(error.body_text()))?;
        page.bus.agent(&agent)?;
        Ok(Self(SessionKey::new(&agent, &session)))
    }
}

fn missing(what: &str) -> ApiError {
    ApiError::new(StatusCode::NOT_FOUND, "not_found", format!("there is no such {what}"))
}

fn failed(cause: impl ToString) -> ApiError {
    ApiError::new(StatusCode::INTERNAL_SERVER_ERROR, "failed", cause.to_string())
}

/// Does work that grows with its input away from the runtime's one thread.
async fn aside<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Result<T> {
    tokio::task::spawn_blocking(work).await.map_err(failed)
}
