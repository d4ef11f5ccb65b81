//! One account, and its workers. A queue has a task only while it has work.

use std::{
    collections::HashSet,
    sync::{Arc, Weak},
    time::Duration,
};

use peacrab_core::{Change, Clock, text::plural};
use peacrab_gateway::Bus;
use tokio::sync::watch;

use super::{
    Setup,
    connection::Health,
    courier,
    pace::Pace,
    records::{Body, Post, Queue, Records, put},
    turn,
};
use crate::{
    Account, Adapter, Incoming, Profile,
    access::Access,
    account::{AccountConfig, Streaming},
    render::{self, Sizes},
    routing::Routing,
};

/// An account under one configuration. A reload makes a successor, which shares its records and
/// workers; each of those finishes what it has in hand and takes its next work from the successor.
pub struct Channel {
    pub name: String,
    pub adapter: Arc<dyn Adapter>,
    pub profile: Profile,
    pub access: Access,
    pub debounce: Duration,
    pub streaming: Streaming,
    /// Those of a reply's pieces.
    pub sizes: Sizes,
    pub records: Records,
    pub bus: Arc<Bus>,
    pub routing: Routing,
    pub clock: Arc<dyn Clock>,
    pub health: watch::Sender<Health>,
    pub chat_pace: Pace,
    pub account_pace: Pace,
    /// The first key of each burst that has a job, and is not yet on the bus.
    pub composing: watch::Sender<HashSet<String>>,
    /// All accounts under this configuration, this one among them.
    pub accounts: watch::Sender<Vec<Weak<Self>>>,
    /// The queues that have a task.
    busy: watch::Sender<HashSet<String>>,
    config: AccountConfig,
    /// The one that is in force, of all that have had this account.
    latest: watch::Sender<Weak<Self>>,
}

impl Channel {
    pub fn new(
        setup: &Setup<'_>,
        account: &Account<'_>,
        adapter: Arc<dyn Adapter>,
        access: Access,
        records: Records,
        earlier: Option<&Self>,
    ) -> Self {
        let unchanged = earlier.filter(|earlier| earlier.config.connects_like(account.config));
        let adapter = unchanged.map_or(adapter, |earlier| earlier.adapter.clone());
        let (health, busy, latest) =
            earlier.map(|it| (it.health.clone(), it.busy.clone(), it.latest.clone())).unwrap_or_default();
        let profile = adapter.profile();
        let (streaming, sizes) = account.config.streaming(profile.can_edit);
        Self {
            name: account.name.into(),
            debounce: account.config.debounce(),
            config: account.config.clone(),
            bus: setup.bus.clone(),
            routing: Routing::new(setup, account.name, account.service_name()),
            clock: setup.clock.clone(),
            chat_pace: Pace::default(),
            account_pace: Pace::default(),
            composing: earlier.map(|it| it.composing.clone()).unwrap_or_default(),
            accounts: watch::Sender::default(),
            records,
            health,
            busy,
            latest,
            adapter,
            profile,
            access,
            streaming,
            sizes,
        }
    }

    /// The one that is in force, or this one if the account is gone.
    pub fn latest(self: &Arc<Self>) -> Arc<Self> {
        self.latest.borrow().upgrade().unwrap_or_else(|| self.clone())
    }

    /// Completes once another is in force.
    pub async fn succeeded(&self) {
        let is_other =
            |latest: &Weak<Self>| latest.strong_count() > 0 && !std::ptr::eq(latest.as_ptr(), self);
        _ = self.latest.subscribe().wait_for(is_other).await;
    }

    /// Comes into force. Turns come before urgent commands, so that an approval finds its turn followed.
    pub fn resume(self: &Arc<Self>) {
        self.latest.send_replace(Arc::downgrade(self));
        for queue in Queue::ALL {
            for key in self.records.keys(queue.name()) {
                self.wake(Queue::holding(&key));
            }
        }
    }

    /// Sees to it that a task works through `queue`.
    pub fn wake(self: &Arc<Self>, queue: &str) {
        if !self.busy.send_if_modified(|busy| busy.insert(queue.into())) {
            return;
        }
        let (mut channel, queue) = (self.clone(), queue.to_owned());
        let shelf = self.records.0.clone();
        let work = async move {
            while let Some(first) = channel.first_or_rest(&queue) {
                channel = channel.latest();
                if queue.starts_with(Queue::Out.name()) {
                    courier::deliver(&channel, &first).await;
                } else {
                    turn::take(&channel, &queue, &first).await;
                }
            }
        };
        // Whoever has the shelf next takes the queue up where it stands.
        tokio::spawn(async move {
            tokio::select! {
                biased;
                () = shelf.lost() => {}
                () = work => {}
            }
        });
    }

    /// The first key of a queue. If there is none, it has no task from now on.
    fn first_or_rest(&self, queue: &str) -> Option<String> {
        let mut first = None;
        self.busy.send_if_modified(|busy| {
            first = self.records.keys(queue).into_iter().next();
            first.is_none() && busy.remove(queue)
        });
        first
    }

    /// The messages that say `markdown` at one go.
    pub fn bodies(&self, markdown: &str) -> Vec<Body> {
        render::pieces(markdown, self.profile.style, Sizes::Full).into_iter().map(Body::text).collect()
    }

    /// The change that puts an answer to `cause` in the outbox, under `key` or at the end.
    pub fn post(&self, cause: &Incoming, key: Option<String>, body: Body) -> Change {
        let key = key.unwrap_or_else(|| self.records.new_key(&Queue::Out.of(&cause.place)));
        put(key, &Post { place: cause.place.clone(), cause: cause.id.clone(), body })
    }

    pub async fn until_empty(&self, queue: &str) {
        _ = self.busy.subscribe().wait_for(|busy| !busy.contains(queue)).await;
    }

    pub async fn flush(&self) {
        let is_flushed =
            |busy: &HashSet<String>| !busy.iter().any(|queue| queue.starts_with(Queue::Out.name()));
        _ = self.busy.subscribe().wait_for(is_flushed).await;
    }

    pub fn unsent(&self) -> usize {
        self.records.keys(Queue::Out.name()).len()
    }

    pub fn report(&self) -> (bool, String) {
        let Health { is_receiving, last_receive } = *self.health.borrow();
        let state = if is_receiving { "receiving" } else { "not receiving" };
        let last = last_receive.map_or("never".into(), |at| format!("{at:.0}"));
        let unsent = plural(self.unsent(), "message");
        (is_receiving, format!("{}: {state}; last receive {last}; {unsent} to send", self.name))
    }
}
