//! What the page shows of the process around it, and the routes that pass that on.

use async_trait::async_trait;
use axum::{Json, extract::Path};
use jiff::Timestamp;
use peacrab_core::SessionKey;
use peacrab_gateway::api::{Body, Host};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{State, failed};

/// Why something could not be done, in words for the owner.
pub type Failure = Box<dyn std::error::Error + Send + Sync>;

/// What the page needs of the process, besides what the API does.
#[async_trait]
pub trait Backstage: Host {
    /// The sessions of an agent that speak of `query`, best first, each with a passage.
    async fn search(&self, agent: &str, query: &str) -> Result<Vec<(SessionKey, String)>, Failure>;

    /// Each `job` as it is stored, soonest first, with the `session` in which it runs.
    async fn jobs(&self) -> Result<Vec<Value>, Failure>;

    /// Removes a job, if it is still there.
    async fn remove_job(&self, id: &str) -> Result<(), Failure>;

    /// The chat accounts.
    async fn accounts(&self) -> Result<Vec<Account>, Failure>;

    /// Lets someone in as a guest, or shuts them out.
    async fn decide(&self, decision: Decision) -> Result<(), Failure>;
}

/// A chat account.
#[derive(Serialize)]
pub struct Account {
    /// Its name in the configuration.
    pub name: String,
    /// Whether it is connected.
    pub is_receiving: bool,
    /// When it last heard from its service.
    pub last_receive: Option<Timestamp>,
    /// How many messages it has yet to send.
    pub unsent: usize,
    /// Those who ask to be let in.
    pub waiting: Vec<Person>,
    /// Those who were.
    pub paired: Vec<Person>,
}

/// Someone who asked to chat.
#[derive(Serialize)]
pub struct Person {
    /// Their id on the service.
    pub sender: String,
    /// What they call themselves.
    pub name: String,
    /// The code that they were given.
    pub code: String,
    /// When they asked.
    pub asked: Timestamp,
}

/// The owner's word on a [`Person`].
#[derive(Deserialize)]
pub struct Decision {
    /// The account.
    pub channel: String,
    /// Their id on it.
    pub sender: String,
    /// Whether they may chat.
    pub admits: bool,
}

pub(crate) async fn jobs(page: State) -> crate::Result<Json<Vec<Value>>> {
    page.backstage.jobs().await.map(Json).map_err(failed)
}

pub(crate) async fn remove_job(page: State, Path(id): Path<String>) -> crate::Result<Json<()>> {
    page.backstage.remove_job(&id).await.map(Json).map_err(failed)
}

pub(crate) async fn accounts(page: State) -> crate::Result<Json<Vec<Account>>> {
    page.backstage.accounts().await.map(Json).map_err(failed)
}

pub(crate) async fn decide(page: State, body: Body) -> crate::Result<Json<()>> {
    page.backstage.decide(body.parse()?).await.map(Json).map_err(failed)
}
