//! The MCP client: every configured server, as one source of tools.
//!
//! A task for each server (`supervisor`) keeps it connected and its listing current. The tools are
//! made from the last listing, which is also on disk, so a prompt does not depend on a server being up.

mod config;
mod connection;
mod content;
mod listing;
mod names;
mod process;
mod schema;
mod server;
mod sse;
mod supervisor;
mod tool;
mod transport;

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex},
    time::Duration,
};

use async_trait::async_trait;
use futures_util::future::join_all;
use peacrab_core::{
    Offer, Tool, ToolSource,
    config::{ConfigError, Surroundings},
    text::{file_name, plural},
    within,
};
use tokio::{
    sync::{OnceCell, watch},
    task::{JoinSet, spawn_blocking},
};

pub use self::config::ServerConfig;
use self::{
    listing::{Cache, Listing},
    server::{Server, State},
};

/// Below the home folder: each server's last listing, and the folder that it runs in.
pub const FOLDER: &str = "mcp";
/// How long the first turn waits for a server whose tools have never been seen.
const FIRST_WAIT: Duration = Duration::from_secs(2);
/// How long a command waits for a server that it is about.
const COMMAND_WAIT: Duration = Duration::from_secs(30);
/// Above this, all MCP tools are offered on demand.
const MAX_LISTED_BYTES: usize = 4096;

/// The servers. None is started before it is needed, and dropping this ends them.
pub struct Servers {
    configured: BTreeMap<String, ServerConfig>,
    around: Surroundings,
    started: Mutex<Started>,
    first_wait: OnceCell<()>,
}

#[derive(Default)]
struct Started {
    /// By name. One whose settings are faulty is `None`.
    servers: BTreeMap<String, Option<Arc<Server>>>,
    /// Each ends with the last `Servers` that has it.
    supervisors: BTreeMap<String, Arc<JoinSet<()>>>,
    /// The listings that `tools` were made from.
    listings: Vec<Option<Arc<Listing>>>,
    tools: Vec<Arc<dyn Tool>>,
}

impl Servers {
    /// From the `[mcp]` table. It does no I/O.
    pub fn new(configured: BTreeMap<String, ServerConfig>, around: Surroundings) -> Self {
        Self { configured, around, started: Mutex::default(), first_wait: OnceCell::new() }
    }

    /// Shares the connections of those of `earlier` whose settings are the same.
    pub fn inherit(&self, earlier: &Self) {
        let (own, theirs) = (&mut *self.started(), earlier.started());
        for (name, supervisor) in &theirs.supervisors {
            if self.configured.get(name) == earlier.configured.get(name) {
                own.servers.insert(name.clone(), theirs.servers[name].clone());
                own.supervisors.insert(name.clone(), supervisor.clone());
            }
        }
    }

    /// Starts all servers, or only the one that `tool` would belong to, and waits until each has
    /// listed its tools or failed.
    pub async fn settle(&self, tool: Option<&str>) {
        let is_wanted =
            |name: &str| tool.is_none_or(|tool| tool.starts_with(&format!("{}__", names::prefix(name))));
        let servers = self.start(is_wanted).await;
        let advice = "try its command or url by hand";
        join_all(servers.iter().map(|server| wait_for(server, server.timeout.min(COMMAND_WAIT), advice)))
            .await;
    }

    /// Starts all servers. For each, it says how many tools it has, or else what is wrong.
    pub async fn check(&self) -> Vec<Result<String, String>> {
        self.settle(None).await;
        join_all(self.configured.iter().map(|(name, config)| self.verdict(name, config))).await
    }

    async fn verdict(&self, name: &str, config: &ServerConfig) -> Result<String, String> {
        let started = self.started().servers.get(name).cloned().flatten();
        let server = match started {
            Some(server) => server,
            None => self.prepare(name, config).await.map_err(|error| error.to_string())?.into(),
        };
        let problem = match &*server.state.borrow() {
            State { client: Ok(_), listing: Some(listing), .. } => {
                return Ok(format!("mcp.{name}: {}", plural(tool::adapt(&server, listing).len(), "tool")));
            }
            State { client: Err(problem), .. } if !problem.is_empty() => problem.clone(),
            _ => "it is still starting".into(),
        };
        Err(format!("mcp.{name}: {problem}; try its command or url by hand"))
    }

    async fn start(&self, is_wanted: impl Fn(&str) -> bool) -> Vec<Arc<Server>> {
        let mut servers = Vec::new();
        for (name, config) in self.configured.iter().filter(|(name, _)| is_wanted(name)) {
            let server = self.prepare(name, config).await;
            let Started { servers: started, supervisors, .. } = &mut *self.started();
            let server = started.entry(name.clone()).or_insert_with(|| {
                let server = Arc::new(server.inspect_err(|error| log::warn!("{error}")).ok()?);
                let supervisor = JoinSet::from_iter([supervisor::supervise(server.clone())]);
                supervisors.insert(name.clone(), supervisor.into());
                Some(server)
            });
            servers.extend(server.clone());
        }
        servers
    }

    async fn prepare(&self, name: &str, config: &ServerConfig) -> Result<Server, ConfigError> {
        let prefix = names::prefix(name);
        if prefix != name {
            log::warn!(
                "mcp.{name}: vendors refuse that name, so policy must call its tools {prefix}__*; rename it"
            );
        }
        let folder = self.around.home.join(FOLDER).join(file_name(name));
        let address = config.address(&format!("mcp.{name}"), folder.clone(), &self.around)?;
        let cache = Cache { path: folder.with_extension("json"), identity: address.identity() };
        let reader = cache.clone();
        let state =
            watch::Sender::new(State::new(spawn_blocking(move || reader.load()).await.unwrap_or_default()));
        let (timeout, clock) = (config.timeout(), self.around.clock.clone());
        Ok(Server { name: name.into(), address, timeout, cache, clock, state })
    }

    fn started(&self) -> std::sync::MutexGuard<'_, Started> {
        self.started.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
    }
}

async fn wait_for(server: &Server, patience: Duration, advice: &str) {
    if within(server.clock.sleep(patience), server.checked()).await.is_none() {
        log::warn!("mcp.{}: it is still starting after {patience:?}; {advice}", server.name);
    }
}

#[async_trait]
impl ToolSource for Servers {
    async fn ready(&self) {
        let first_wait = async || {
            let servers = self.start(|_| true).await;
            let unknown = servers.iter().filter(|server| server.listing().is_none());
            let advice = "`peacrab tool list` waits for it, and keeps its tools for later turns";
            join_all(unknown.map(|server| wait_for(server, FIRST_WAIT, advice))).await;
        };
        self.first_wait.get_or_init(first_wait).await;
    }

    fn tools(&self) -> Vec<Arc<dyn Tool>> {
        let Started { servers, listings, tools, .. } = &mut *self.started();
        let current = Vec::from_iter(servers.values().flatten().map(|server| server.listing()));
        let address = |listing: &Option<Arc<Listing>>| listing.as_ref().map(Arc::as_ptr);
        if !current.iter().map(address).eq(listings.iter().map(address)) {
            let listed = servers.values().flatten().zip(&current);
            let listed = listed.filter_map(|(server, listing)| Some(tool::adapt(server, listing.as_ref()?)));
            let mut adapted = Vec::from_iter(listed.flatten());
            if adapted.iter().map(|tool| tool.bytes()).sum::<usize>() > MAX_LISTED_BYTES {
                adapted.iter_mut().for_each(|tool| tool.spec.offer = Offer::OnDemand);
            }
            (*tools, *listings) = (adapted.into_iter().map(|tool| Arc::new(tool) as _).collect(), current);
        }
        tools.clone()
    }
}
