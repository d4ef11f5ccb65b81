//! The channel manager. Each step takes its work from the account's shelf and leaves its result there,
//! so a restart is no special case.
//!
//! ```text
//! connection ─▶ intake ─▶ inbox ─▶ burst ─▶ turn ─▶ reply ─▶ outbox ─▶ courier
//! ```

mod backoff;
mod burst;
mod channel;
mod chatter;
mod compose;
mod connection;
mod courier;
mod intake;
mod pace;
mod push;
mod records;
mod reply;
mod route;
mod stop;
mod turn;

use std::sync::{Arc, Weak};

use channel::Channel;
use futures_util::future::join_all;
use peacrab_core::{
    Clock, JournalError, Shelf,
    config::{ConfigError, Environment},
};
use peacrab_gateway::Bus;
pub use push::Push;
use records::Records;
pub use records::in_transit;
use tokio::task::JoinSet;

use crate::{Account, ChannelsConfig, Links, Pairings, RouteConfig, access::Access, check_routing};

type OpenedShelf = Result<Arc<dyn Shelf>, JournalError>;

/// What the channels run on.
pub struct Setup<'a> {
    /// The accounts.
    pub config: &'a ChannelsConfig,
    /// The `owners`, each as `CHANNEL:ID`.
    pub owners: &'a [String],
    /// The variables that settings refer to.
    pub environment: &'a Environment,
    /// Opens the shelf of the account of that name.
    pub open_shelf: &'a dyn Fn(&str) -> OpenedShelf,
    /// Its pairings.
    pub pairings: &'a dyn Fn(&str) -> Pairings,
    /// The names of the agents, which the bus has by the time that the accounts start.
    pub agents: Vec<String>,
    /// The way to the agents.
    pub bus: Arc<Bus>,
    /// The `[[routes]]`.
    pub routes: &'a [RouteConfig],
    /// The `[links]`.
    pub links: &'a Links,
    /// The agent that answers where no route says otherwise.
    pub agent: &'a str,
    /// The time.
    pub clock: Arc<dyn Clock>,
}

/// All accounts.
#[derive(Default)]
pub struct Channels {
    open: Vec<Arc<Channel>>,
    /// Earlier ones, which hold their shelves for as long as they have work.
    retired: Vec<Weak<Channel>>,
}

/// The accounts' connections, which end when this is dropped.
#[derive(Default)]
pub struct Connections(Vec<(Arc<Channel>, JoinSet<()>)>);

impl Connections {
    /// Puts `channels` in force. An account that connects as before keeps its connection.
    pub fn switch_to(&mut self, channels: &Channels) {
        let mut earlier = std::mem::take(&mut self.0);
        for channel in &channels.open {
            channel.resume();
            let kept = earlier.extract_if(.., |(it, _)| Arc::ptr_eq(&it.adapter, &channel.adapter)).next();
            let connect = || JoinSet::from_iter([connection::keep(channel.clone())]);
            self.0.push((channel.clone(), kept.map_or_else(connect, |(_, task)| task)));
        }
        earlier.iter().for_each(|(it, _)| it.health.send_modify(|health| health.is_receiving = false));
    }

    /// Waits until every reply that is ready has gone out, and ends them.
    pub async fn close(self) {
        // Turns that have just ended hand their replies in first.
        tokio::task::yield_now().await;
        join_all(self.0.iter().map(|(channel, _)| channel.flush())).await;
    }
}

impl Channels {
    /// The accounts that are to succeed these. It checks the settings and opens the shelves of new
    /// ones, and changes nothing for those that are running.
    pub fn reopen(&self, setup: &Setup<'_>) -> Result<Self, ConfigError> {
        let earlier: Vec<_> =
            self.open.iter().cloned().chain(self.retired.iter().filter_map(Weak::upgrade)).collect();
        let Setup { config, owners, environment, clock, .. } = setup;
        check_routing(config, setup.routes, setup.links, owners, &setup.agents)?;
        let channels = config.0.iter().map(|(name, config)| {
            let account = Account { name, clock, config, environment };
            let (adapter, pairings) = (account.adapter()?, (setup.pairings)(name));
            let earlier = earlier.iter().find(|it| it.name == *name).map(|it| &**it);
            let open = || (setup.open_shelf)(name).map(Records);
            let records = earlier.map_or_else(open, |it| Ok(it.records.clone())).map_err(|error| {
                let busy = "another `peacrab serve` has this channel; stop that one first".into();
                let problem = if let JournalError::Busy = error { busy } else { error.to_string() };
                ConfigError::new(format!("channels.{name}"), problem)
            })?;
            let access = Access::new(&account, owners, pairings)?;
            Ok(Arc::new(Channel::new(setup, &account, adapter, access, records, earlier)))
        });
        let open: Vec<_> = channels.collect::<Result<_, _>>()?;
        open.iter().for_each(|it| _ = it.accounts.send_replace(open.iter().map(Arc::downgrade).collect()));
        Ok(Self { open, retired: earlier.iter().map(Arc::downgrade).collect() })
    }

    /// Takes up what an earlier process left, and connects.
    pub fn start(&self) -> Connections {
        let mut connections = Connections::default();
        connections.switch_to(self);
        connections
    }

    /// For each account, whether it is receiving, and a line that says so.
    pub fn health(&self) -> Vec<(bool, String)> {
        self.open.iter().map(|channel| channel.report()).collect()
    }

    /// The people who asked to chat on an account.
    pub fn pairings(&self, account: &str) -> Option<&Pairings> {
        Some(&self.open.iter().find(|it| it.name == account)?.access.pairings)
    }

    /// When an account last heard from its service.
    pub fn last_receive(&self, account: &str) -> Option<jiff::Timestamp> {
        self.open.iter().find(|it| it.name == account)?.health.borrow().last_receive
    }

    /// Each account's name, whether it is receiving, and how many messages it has yet to send.
    pub fn gauges(&self) -> impl Iterator<Item = (&str, bool, usize)> {
        self.open.iter().map(|it| (it.name.as_str(), it.health.borrow().is_receiving, it.unsent()))
    }
}
