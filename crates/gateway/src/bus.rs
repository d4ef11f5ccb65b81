use std::{
    collections::{BTreeMap, HashMap},
    sync::{Arc, Weak},
    time::Duration,
};

use futures_util::future::OptionFuture;
use peacrab_core::{
    Agent, Anchor, Approval, Clock, JournalError, Origin, Outcome, Session, SessionKey, Store, Turn, Turns,
    delete_with_helpers, text::is_blank, within,
};
use tokio::sync::{Semaphore, mpsc, oneshot, watch};

use crate::{
    BusError, Inbound, MAX_FILE_BYTES, MAX_FILES, MAX_MESSAGE_BYTES, Outbound, Sweep, Ticket,
    audience::Listener,
    commands, escort,
    lane::{Inbox, Lane, Mail},
    message::{Letter, Nudge, stateless_session},
    relay::Relay,
};

/// How many unanswered messages the bus holds before it refuses more.
#[derive(Clone, Copy, Debug)]
pub struct Capacity {
    /// In one session.
    pub per_session: usize,
    /// In all.
    pub total: usize,
}

impl Default for Capacity {
    fn default() -> Self {
        Self { per_session: 64, total: 10_000 }
    }
}

/// Sees each turn once, as it ends.
pub trait Witness: Send + Sync {
    /// It must not wait: the session is held meanwhile.
    fn turn_ended(&self, session: &SessionKey, agent: &Agent, turn: &Turn);
}

/// Carries messages to agents and their answers back: in order within a session, and side by side
/// across sessions. A session has a task, and takes memory, only while it has work.
pub struct Bus {
    agents: watch::Sender<BTreeMap<String, Arc<Agent>>>,
    pub(crate) witness: watch::Sender<Option<Arc<dyn Witness>>>,
    pub(crate) store: Arc<dyn Store>,
    pub(crate) clock: Arc<dyn Clock>,
    /// The way to the other nodes, in a cluster.
    pub(crate) relay: Option<Relay>,
    capacity: Capacity,
    places: Arc<Semaphore>,
    /// In a channel, so that shutting down can wait for it to empty.
    lanes: watch::Sender<HashMap<SessionKey, LaneHandle>>,
}

struct LaneHandle {
    inbox: mpsc::UnboundedSender<Box<Mail>>,
    places: Arc<Semaphore>,
    session: Weak<Session>,
}

impl LaneHandle {
    fn post(&self, mail: Mail) {
        _ = self.inbox.send(mail.into());
    }

    fn pending_approval(&self) -> Option<Approval> {
        self.session.upgrade()?.pending_approval()
    }
}

impl Bus {
    /// A bus for these agents, by name.
    pub fn new(
        agents: BTreeMap<String, Arc<Agent>>,
        store: Arc<dyn Store>,
        clock: Arc<dyn Clock>,
        capacity: Capacity,
    ) -> Arc<Self> {
        let places = Arc::new(Semaphore::new(capacity.total));
        let (agents, witness) = (watch::Sender::new(agents), watch::Sender::default());
        Arc::new_cyclic(|bus| {
            let relay = store.peers().map(|peers| Relay::new(peers, bus.clone()));
            Self { agents, witness, store, clock, relay, capacity, places, lanes: watch::Sender::default() }
        })
    }

    /// In a cluster, takes other nodes' messages for the sessions that it holds. Until then they wait, as
    /// they should for a command that may end at any time.
    pub fn serve_peers(&self) {
        self.relay.iter().for_each(Relay::open_doors);
    }

    /// These agents take the turns that start from now on. A running turn keeps the one that it has.
    pub fn set_agents(&self, agents: BTreeMap<String, Arc<Agent>>) {
        self.agents.send_replace(agents);
    }

    /// Shows the turns that end from now on to `witness`, in place of any other.
    pub fn set_witness(&self, witness: Arc<dyn Witness>) {
        self.witness.send_replace(Some(witness));
    }

    /// How many sessions have work, and how many messages are unanswered.
    pub fn load(&self) -> (usize, usize) {
        (self.lanes.borrow().len(), self.capacity.total - self.places.available_permits())
    }

    /// Where its sessions are kept.
    pub fn store(&self) -> Arc<dyn Store> {
        self.store.clone()
    }

    /// The names of the agents.
    pub fn agent_names(&self) -> impl Iterator<Item = String> + use<> {
        Vec::from_iter(self.agents.borrow().keys().cloned()).into_iter()
    }

    /// Adds a file to a message that is yet to be sent: an image is shrunk, and speech transcribed.
    pub async fn attach(&self, inbound: &mut Inbound, name: &str, bytes: Vec<u8>) -> Result<(), BusError> {
        let (senses, refused) =
            (self.agent(inbound.session.agent())?.senses.clone(), |why| BusError::BadFile(name.into(), why));
        if bytes.len() > MAX_FILE_BYTES || inbound.files.len() >= MAX_FILES {
            return Err(refused(format!(
                "a message takes {MAX_FILES} files of {} MB each",
                MAX_FILE_BYTES >> 20
            )));
        }
        inbound.files.push(senses.perceive(&inbound.session, name, bytes).await.map_err(refused)?);
        Ok(())
    }

    /// Queues a message behind those that were sent to its session before, or refuses it at once.
    pub fn send(self: &Arc<Self>, inbound: Inbound) -> Result<Ticket, BusError> {
        let answer = commands::answer(&inbound.text);
        // The owner may answer from anywhere; a client that keeps its own history always does.
        let asker =
            answer.as_ref().and_then(|(id, _)| self.approvals().into_iter().find(|(_, it)| it.id == *id));
        let is_asked_here = asker.is_some();
        let session = asker.map_or_else(|| inbound.session.clone(), |(session, _)| session);
        self.agent(session.agent())?;
        let attached: usize =
            inbound.files.iter().filter_map(|file| file.attachment.text.as_ref()).map(String::len).sum();
        if is_blank(&inbound.text) && inbound.files.is_empty() {
            return Err(BusError::Blank);
        } else if inbound.text.len() + attached > MAX_MESSAGE_BYTES {
            return Err(BusError::TooLarge);
        } else if self.is_shutting_down() {
            return Err(BusError::ShuttingDown);
        }
        if let Some(output) = commands::run_at_once(self, &inbound) {
            let (ticket, stored, news) = Ticket::new();
            _ = stored.send(());
            tokio::spawn(async move { news.send(Outbound::Done(output.await.map(Outcome::plain))) });
            return Ok(ticket);
        }
        let (id, shows_text) = (inbound.id.clone(), inbound.shows_text);
        let letter = Letter { session, id, shows_text, inbound: Some(inbound.into()) };
        match answer.filter(|_| self.relay.is_some() && !is_asked_here) {
            Some((question, _)) => Ok(escort::to_asker(self.clone(), letter, question)),
            None => self.post(letter),
        }
    }

    /// A ticket for a message that an earlier process sent: the rest of its news, and its outcome.
    /// If it was never stored, that is [`BusError::UnknownMessage`].
    pub fn follow(
        self: &Arc<Self>,
        session: &SessionKey,
        id: &str,
        shows_text: bool,
    ) -> Result<Ticket, BusError> {
        self.post(Letter { session: session.clone(), id: id.into(), shows_text, inbound: None })
    }

    fn post(self: &Arc<Self>, letter: Letter) -> Result<Ticket, BusError> {
        if self.relay.is_none() {
            return self.post_once(letter);
        }
        self.post_once(letter.clone()).map(|first| escort::start(self.clone(), letter, first))
    }

    pub(crate) fn post_once(self: &Arc<Self>, letter: Letter) -> Result<Ticket, BusError> {
        let Letter { session, id: message, shows_text, inbound } = letter;
        let on_bus =
            self.places.clone().try_acquire_owned().map_err(|_| BusError::BusFull(self.capacity.total))?;
        self.with_lane(&session, &self.agent(session.agent())?, |lane| {
            let full = |_| BusError::SessionFull(self.capacity.per_session);
            let places = [lane.places.clone().try_acquire_owned().map_err(full)?, on_bus];
            let (ticket, stored, news) = Ticket::new();
            let listener = Listener { message, shows_text, is_latecomer: false, news, places };
            lane.post(match inbound {
                Some(inbound) => Mail::Message { inbound, listener, stored },
                None => Mail::Follow(listener, stored),
            });
            Ok(ticket)
        })
    }

    /// Whether [`Bus::shut_down`] has been called.
    pub fn is_shutting_down(&self) -> bool {
        self.places.is_closed()
    }

    /// Ends the running turn of a session, ahead of its queue. Yields whether there was one.
    pub fn stop(self: &Arc<Self>, session: &SessionKey) -> impl Future<Output = bool> + use<> {
        self.nudge(session, Nudge::Stop)
    }

    /// Does now what a message that [interjects](Inbound::interjects) does on arrival, for one that `origin`
    /// holds back until the running turn has ended.
    pub fn interject(self: &Arc<Self>, key: &SessionKey, origin: Option<&Origin>) {
        if self.open_session(key).is_some() || self.relay.as_ref().is_some_and(|relay| relay.follows(key)) {
            drop(self.nudge(key, Nudge::Interject(origin.cloned())));
        }
    }

    /// Yields whether there was a turn that it applied to.
    pub(crate) fn nudge(
        self: &Arc<Self>,
        session: &SessionKey,
        nudge: Nudge,
    ) -> impl Future<Output = bool> + use<> {
        let (heeded, receiver) = oneshot::channel();
        // Only a lane finds out whether another node has the turn.
        let may_be_elsewhere = self.relay.is_some() && !self.is_shutting_down();
        let post = |lane: &LaneHandle| lane.post(Mail::Nudge(nudge, heeded));
        match self.agent(session.agent()) {
            Ok(agent) if may_be_elsewhere => self.with_lane(session, &agent, post),
            _ => _ = self.lanes.borrow().get(session).map(post),
        }
        async { receiver.await.is_ok() }
    }

    pub(crate) fn open_session(&self, key: &SessionKey) -> Option<Arc<Session>> {
        self.lanes.borrow().get(key)?.session.upgrade()
    }

    /// The questions that turns are waiting on, on all nodes that answer.
    pub async fn all_approvals(&self) -> Vec<(SessionKey, Approval)> {
        let elsewhere = OptionFuture::from(self.relay.as_ref().map(Relay::approvals)).await;
        [self.approvals(), elsewhere.unwrap_or_default()].concat()
    }

    /// The questions that this process's turns are waiting on.
    pub fn approvals(&self) -> Vec<(SessionKey, Approval)> {
        self.lanes
            .borrow()
            .iter()
            .filter_map(|(key, lane)| Some((key.clone(), lane.pending_approval()?)))
            .collect()
    }

    /// Whether the turn of a session waits on a question.
    pub fn is_asking(&self, session: &SessionKey) -> bool {
        self.lanes.borrow().get(session).and_then(LaneHandle::pending_approval).is_some()
            || self.relay.as_ref().is_some_and(|relay| relay.is_asking(session))
    }

    /// The bytes of a file in an [`Outcome`], unless they are gone.
    pub async fn file(&self, session: &SessionKey, id: &str) -> Result<Option<Vec<u8>>, JournalError> {
        let Some(log) = self.store.read(session).await? else { return Ok(None) };
        log.file(id).await
    }

    /// Takes up the turns that an earlier process left unfinished. A job's is left to its runner, which
    /// sends it again if the job is still there.
    pub async fn resume(self: &Arc<Self>) -> Result<(), JournalError> {
        Sweep::default().run(self).await
    }

    pub(crate) fn has_lane(&self, session: &SessionKey) -> bool {
        self.lanes.borrow().contains_key(session)
    }

    /// Starts the lane of a session, which takes up what its journal has left to do.
    pub(crate) fn wake(self: &Arc<Self>, session: &SessionKey) {
        self.agent(session.agent()).iter().for_each(|agent| self.with_lane(session, agent, |_| ()));
    }

    /// Deletes the session of a forgotten job or of a stateless request, unless a person has carried it on.
    pub async fn discard(&self, session: &SessionKey) -> Result<(), JournalError> {
        let Some(log) = self.store.read(session).await? else { return Ok(()) };
        let (mut turns, mut has_calls) = (Turns::from(&*log, Anchor::default()).await?, false);
        while let Some(turn) = turns.next().await? {
            if turn.message.trigger.is_none()
                && *session != stateless_session(session.agent(), &turn.message.id)
            {
                return Ok(());
            }
            has_calls |= turn.calls().next().is_some();
        }
        match (turns.rest().next_turn(), has_calls) {
            (Some(_), _) => Ok(()),
            (None, true) => delete_with_helpers(&*self.store, session).await,
            (None, false) => self.store.delete(session).await,
        }
    }

    /// Refuses new messages and lets turns finish until `grace` completes. Those still open are
    /// then left in their journals for the next process.
    pub async fn shut_down(&self, grace: impl Future) {
        self.places.close();
        let mut lanes = self.lanes.subscribe();
        // No answer can reach these any more.
        for lane in self.lanes.borrow().values().filter(|lane| lane.pending_approval().is_some()) {
            lane.post(Mail::Suspend);
        }
        let finished = async {
            _ = lanes.wait_for(HashMap::is_empty).await;
            OptionFuture::from(self.relay.as_ref().map(Relay::until_idle)).await;
        };
        within(grace, finished).await;
        self.relay.iter().for_each(Relay::hang_up);
        self.lanes.borrow().values().for_each(|lane| lane.post(Mail::Suspend));
        _ = lanes.wait_for(HashMap::is_empty).await;
    }

    /// Calls `rest` each time that the bus has had no work for `quiet`. It never returns.
    pub async fn whenever_idle(&self, quiet: Duration, rest: impl Fn()) {
        let mut lanes = self.lanes.subscribe();
        loop {
            _ = lanes.wait_for(HashMap::is_empty).await;
            if within(self.clock.sleep(quiet), lanes.changed()).await.is_none() {
                rest();
                _ = lanes.changed().await;
            }
        }
    }

    /// Completes when a session next gets work, or has done it.
    pub async fn next_activity(&self) {
        _ = self.lanes.subscribe().changed().await;
    }

    /// Notes the session that a lane has opened.
    pub(crate) fn register(&self, session: &Arc<Session>) {
        self.lanes.send_if_modified(|lanes| {
            lanes.get_mut(session.key()).into_iter().for_each(|lane| lane.session = Arc::downgrade(session));
            false
        });
    }

    /// Forgets a lane, unless mail has reached it. Mail is only posted under the same lock.
    pub(crate) fn retire(&self, session: &SessionKey, inbox: &Inbox) -> bool {
        self.lanes.send_if_modified(|lanes| {
            let is_retired = inbox.is_empty() && lanes.remove(session).is_some();
            // A crowd's room goes with it.
            lanes.shrink_to(4 * (lanes.len() + 1));
            is_retired
        })
    }

    /// The agent of that name.
    pub fn agent(&self, name: &str) -> Result<Arc<Agent>, BusError> {
        let known = || self.agent_names().collect::<Vec<_>>().join(", ");
        let agent = self.agents.borrow().get(name).cloned();
        agent.ok_or_else(|| BusError::UnknownAgent { name: name.into(), known: known() })
    }

    fn with_lane<T>(
        self: &Arc<Self>,
        key: &SessionKey,
        agent: &Arc<Agent>,
        post: impl FnOnce(&LaneHandle) -> T,
    ) -> T {
        let mut posted = None;
        self.lanes.send_modify(|lanes| {
            let lane = lanes.entry(key.clone()).or_insert_with(|| {
                let (inbox, mail) = mpsc::unbounded_channel();
                tokio::spawn(Lane::new(self.clone(), key.clone(), agent.clone(), mail).run());
                LaneHandle {
                    inbox,
                    places: Arc::new(Semaphore::new(self.capacity.per_session)),
                    session: Weak::new(),
                }
            });
            posted = Some(post(lane));
        });
        posted.expect("send_modify runs its closure")
    }
}
