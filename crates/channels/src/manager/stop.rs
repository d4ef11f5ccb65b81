//! What `/stop` must reach and the bus cannot: messages that are still in a queue, and a turn that
//! runs in this place under another route. And who says that it has stopped.

use std::sync::Weak;

use futures_util::{
    FutureExt,
    future::{BoxFuture, OptionFuture},
};
use peacrab_core::{Change, MidTurn, Outcome, within};
use peacrab_gateway::commands::{STOPPED, is_command};

use super::{
    channel::Channel,
    records::{Job, Queue, Waiting, job_key, remove},
    route::route,
};
use crate::Incoming;

/// A `/stop` that is about to go to the bus.
pub struct Stop {
    has_turn_here: bool,
    has_withdrawn: bool,
    /// Yields whether it ended a turn that this place has in another session.
    across_routes: Option<BoxFuture<'static, bool>>,
}

impl Stop {
    /// Stops the turn of this place, unless that is in the session which `own` reaches by itself.
    pub fn new(channel: &Channel, stop: &Incoming, own: &Job, has_withdrawn: bool) -> Self {
        let here = channel.records.get::<Job>(&job_key(&Queue::In.of(&stop.place)));
        let other = here.as_ref().filter(|job| job.session != own.session && may_stop(channel, stop, job));
        let across_routes = other.map(|job| channel.bus.stop(&job.session.key()).boxed());
        Self { has_turn_here: here.is_some(), has_withdrawn, across_routes }
    }

    /// What to say, given the bus's answer. A stopped turn says so itself, in its own chat, after its last words.
    pub async fn answer(self, outcome: Option<Outcome>) -> Option<Outcome> {
        let has_ended_a_turn = OptionFuture::from(self.across_routes).await == Some(true)
            || outcome.as_ref().is_some_and(|it| it.answer == STOPPED);
        match has_ended_a_turn {
            true if self.has_turn_here => None,
            false if self.has_withdrawn => Some(Outcome::plain(STOPPED)),
            _ => outcome,
        }
    }
}

/// Does as [`withdraw`] in the sender's other chats that share the session. Returns whether that took anything.
pub fn withdraw_linked(channel: &Channel, stop: &Incoming) -> bool {
    if stop.place.is_group || channel.routing.person(&stop.sender).is_none() {
        return false;
    }
    let (session, mut has_withdrawn) = (route(channel, stop).session, false);
    for account in channel.accounts.borrow().iter().filter_map(Weak::upgrade) {
        let keys = account.records.keys(Queue::In.name());
        for queue in keys.chunk_by(|a, b| Queue::holding(a) == Queue::holding(b)) {
            let Some(Waiting { message, .. }) = account.records.get(&queue[0]) else { continue };
            let is_here = account.name == channel.name && message.place.chat == stop.place.chat;
            if !is_here && route(&account, &message).session == session {
                let changes = withdraw(&account, &message);
                has_withdrawn |= !changes.is_empty();
                account.records.write(changes);
            }
        }
    }
    has_withdrawn
}

/// The changes that take the sender's next messages out of the queue. Those that wait for a turn of
/// their own, behind one that `stop` ends, stay.
pub fn withdraw(channel: &Channel, stop: &Incoming) -> Vec<Change> {
    let (records, queue) = (&channel.records, Queue::In.of(&stop.place));
    let is_own = |key: &String| {
        records
            .get(key)
            .is_some_and(|it: Waiting| it.message.sender == stop.sender && !is_command(&it.message.text))
    };
    let mut keys = records.keys(&queue);
    let is_sent =
        |job: &Job| !job.messages.first().is_some_and(|key| channel.composing.borrow().contains(key));
    if let Some(job) = records.get(&job_key(&queue)).filter(is_sent) {
        let steers =
            || channel.bus.agent(&job.session.agent).is_ok_and(|it| matches!(it.mid_turn, MidTurn::Steer));
        if may_stop(channel, stop, &job) && !(job.messages.iter().all(is_own) && steers()) {
            return Vec::new();
        }
        keys.retain(|key| !job.messages.contains(key));
    }
    let keys: Vec<_> = keys.into_iter().skip_while(|key| !is_own(key)).take_while(is_own).collect();
    let had_job = keys.first().is_some_and(|key| channel.composing.send_if_modified(|all| all.remove(key)));
    keys.into_iter().chain(had_job.then(|| job_key(&queue))).map(remove).collect()
}

/// Does the `work` that readies the burst at `key` for the bus, unless that is withdrawn first.
pub async fn unless_withdrawn<T>(channel: &Channel, key: &str, work: impl Future<Output = T>) -> Option<T> {
    channel.composing.send_modify(|all| _ = all.insert(key.into()));
    let withdrawal = async { _ = channel.composing.subscribe().wait_for(|all| !all.contains(key)).await };
    let done = within(withdrawal, work).await;
    done.filter(|_| channel.composing.send_if_modified(|all| all.remove(key)))
}

fn may_stop(channel: &Channel, stop: &Incoming, job: &Job) -> bool {
    let first = job.messages.first().and_then(|key| channel.records.get::<Waiting>(key));
    channel.access.is_owner(&stop.sender) || first.is_some_and(|it| it.message.sender == stop.sender)
}
