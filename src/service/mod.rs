//! The agents, chat accounts and jobs of a server, which follow its configuration.
//!
//! A reload builds all that the new file describes beside what is running. Only if all of that
//! succeeds does it take over.

#[cfg(feature = "page")]
mod page;
mod prune;
mod seat;

use std::sync::Arc;

use anyhow::{anyhow, ensure};
use peacrab_channels::{Channels, Connections};
use peacrab_core::{Cluster, ToolSource, text::is_blank};
use peacrab_gateway::api::{Access, Health, Host, Webhooks};
use peacrab_telemetry::{Gauges, Telemetry};
use tokio::{sync::watch, task::JoinSet};

pub use self::seat::SeatChange;
use crate::{Builder, Bus, Config, GatewayConfig, RunningSchedule, Schedule, channels::Shelves, config};

/// What `peacrab serve` runs.
pub struct Service {
    builder: Builder,
    bus: Arc<Bus>,
    front: watch::Sender<Front>,
    connections: Connections,
    jobs: RunningSchedule,
    /// What it does besides, unasked.
    duties: JoinSet<()>,
    telemetry: Arc<Telemetry>,
    /// As it was at the start, when the settings that cannot follow were read.
    gateway: GatewayConfig,
}

/// The ways in.
struct Front {
    access: Access,
    webhooks: Arc<Webhooks>,
    channels: Arc<Channels>,
    builder: Builder,
    /// `None` while another node of the cluster runs the accounts and the jobs.
    seat: Option<Shelves>,
    /// Whether the file, as last read, is what is in force.
    is_current: bool,
}

/// What the API and the web page see of a [`Service`].
struct View {
    front: watch::Receiver<Front>,
    bus: Arc<Bus>,
    cluster: Option<Arc<dyn Cluster>>,
    telemetry: Arc<Telemetry>,
}

impl Service {
    /// Builds it, and makes a token if there is none. Nothing connects before [`Service::start`].
    pub fn new(mut builder: Builder) -> anyhow::Result<Self> {
        let telemetry = Telemetry::new(builder.ledger.clone(), builder.store.clone(), builder.clock.clone());
        telemetry.follow(builder.config.telemetry.plan(&builder.home.environment)?);
        builder.ledger = telemetry.clone();
        let (bus, gateway) = (builder.clone().build()?.bus, builder.config.gateway.clone());
        bus.set_witness(telemetry.clone());
        let seat = builder.cluster.is_none().then_some(Shelves::Files);
        let front = watch::Sender::new(Front {
            webhooks: builder.webhooks()?.into(),
            channels: accounts(&builder, &bus, &Channels::default(), seat.as_ref())?,
            seat,
            access: gateway.access(&builder.home)?,
            builder: builder.clone(),
            is_current: true,
        });
        let (connections, jobs, duties) = Default::default();
        Ok(Self { builder, bus, front, connections, jobs, duties, telemetry, gateway })
    }

    /// Its bus, which stays the same through reloads.
    pub fn bus(&self) -> &Arc<Bus> {
        &self.bus
    }

    /// The configuration that is in force.
    pub fn config(&self) -> &Config {
        &self.builder.config
    }

    /// What the API needs of it.
    pub fn host(&self) -> Arc<dyn Host> {
        self.view()
    }

    /// Connects, takes up the turns that an earlier process left, and starts the jobs.
    pub async fn start(&mut self) -> anyhow::Result<()> {
        let schedule = self.builder.schedule()?;
        self.connect();
        self.duties.spawn(prune::now_and_then(self.bus.clone(), self.front.subscribe()));
        if let Some(cluster) = self.builder.cluster.clone() {
            return self.join(cluster);
        }
        self.bus.resume().await?;
        self.start_jobs(schedule).await
    }

    async fn start_jobs(&mut self, schedule: Schedule) -> anyhow::Result<()> {
        let front = self.front.subscribe();
        self.jobs = schedule.start(self.bus.clone(), move || front.borrow().channels.clone()).await?;
        Ok(())
    }

    /// Reads the file again. Running turns keep their agents. On an error nothing has changed.
    pub async fn reload(&mut self) -> anyhow::Result<()> {
        self.front.send_modify(|front| front.is_current = false);
        let (home, last_good) = (&self.builder.home, &self.builder.config.text);
        let (path, text) = (home.config_file(), config::read(home)?);
        // With a key in the environment no settings are valid settings, but hardly those that are meant.
        ensure!(!is_blank(&text), "{} is empty or gone", path.display());
        let next = self.builder.reconfigured(Config::parse(home, text)?);
        let build = || {
            let (now, plan) = (self.front.borrow(), next.config.telemetry.plan(&home.environment)?);
            let (agents, schedule) = (next.agents()?, next.schedule()?);
            let front = Front {
                access: next.config.gateway.next_access(home, now.access.clone())?,
                webhooks: next.webhooks()?.into(),
                channels: accounts(&next, &self.bus, &now.channels, now.seat.as_ref())?,
                seat: now.seat.clone(),
                builder: next.clone(),
                is_current: true,
            };
            anyhow::Ok((agents, schedule, plan, front))
        };
        let (agents, schedule, plan, front) = build().map_err(|error| {
            let error = format!("{error:#}");
            let error = error.trim_start_matches(&format!("{}: ", path.display()));
            anyhow!(
                "{} line {}: {error}",
                path.display(),
                config::line_of_error(error, &next.config.text, last_good)
            )
        })?;

        for key in self.gateway.fixed_changes(&next.config.gateway) {
            log::warn!("{key} has changed, which takes a restart");
        }
        if next.config.cluster != self.builder.config.cluster {
            log::warn!("[cluster] has changed, which takes a restart");
        }
        let has_new_agents = agents.keys().any(|name| self.bus.agent(name).is_err());
        self.bus.set_agents(agents);
        self.telemetry.follow(plan);
        self.front.send_replace(front);
        self.builder = next;
        self.connect();
        if self.front.borrow().seat.is_some() {
            self.jobs.follow(schedule).await;
        }
        if let Some((cluster, folders)) =
            self.builder.cluster.as_ref().zip(self.builder.shared_folders().ok())
        {
            cluster.share(folders);
        }
        if has_new_agents && let Err(error) = self.bus.resume().await {
            log::warn!("cannot take up the unfinished turns of the new agents: {error}");
        }
        Ok(())
    }

    /// Waits until the replies and traces that are ready have gone out, and disconnects.
    pub async fn close(self) {
        tokio::join!(self.connections.close(), self.telemetry.close());
    }

    fn view(&self) -> Arc<View> {
        Arc::new(View {
            front: self.front.subscribe(),
            bus: self.bus.clone(),
            cluster: self.builder.cluster.clone(),
            telemetry: self.telemetry.clone(),
        })
    }

    fn connect(&mut self) {
        if let Some(servers) = self.builder.mcp() {
            tokio::spawn(async move { servers.ready().await });
        }
        self.connections.switch_to(&self.front.borrow().channels);
    }
}

/// The accounts that are to succeed `earlier`. A node without the seat has none, but checks their settings.
fn accounts(
    builder: &Builder,
    bus: &Arc<Bus>,
    earlier: &Channels,
    seat: Option<&Shelves>,
) -> anyhow::Result<Arc<Channels>> {
    match seat {
        Some(shelves) => builder.channels(bus, earlier, shelves).map(Arc::new),
        None => builder.channels(bus, earlier, &Shelves::blank()).map(|_| Arc::default()),
    }
}

impl Host for View {
    fn access(&self) -> Access {
        self.front.borrow().access.clone()
    }

    fn webhooks(&self) -> Arc<Webhooks> {
        self.front.borrow().webhooks.clone()
    }

    fn health(&self) -> Vec<Health> {
        let front = self.front.borrow();
        let cluster = self.cluster.as_ref().map(|cluster| seat::health(&**cluster, front.seat.is_some()));
        cluster.into_iter().chain(front.channels.health()).collect()
    }

    fn metrics(&self) -> Option<String> {
        let (front, (busy_sessions, pending_messages)) = (self.front.borrow(), self.bus.load());
        let (is_config_good, channels) = (front.is_current, front.channels.gauges().collect());
        self.telemetry.metrics(&Gauges { busy_sessions, pending_messages, is_config_good, channels })
    }
}
