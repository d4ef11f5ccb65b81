//! In a cluster, mail for a session that another node holds goes to that node, and its news comes back.
//! Nothing here needs to be durable: a message counts as stored only when its holder says so.

use std::{
    collections::HashMap,
    sync::{
        Arc, Weak,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
};

use futures_util::{FutureExt, StreamExt, future::join_all, stream};
use peacrab_core::{Approval, Frames, Peers, Progress, Record, SessionKey};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use tokio::sync::watch;

use crate::{
    Bus, BusError, Outbound,
    audience::Listener,
    lane::Mail,
    message::{Letter, Nudge, Tidings},
};

/// A node that does not hold the session answers with nothing.
#[derive(Serialize, Deserialize)]
enum Call {
    /// Answered with [`Tidings`].
    Post(Letter),
    /// Answered with whether it applied.
    Nudge(SessionKey, Nudge),
    /// Answered with the node's questions.
    Approvals,
}

pub(crate) struct Relay {
    peers: Arc<dyn Peers>,
    takes_letters: AtomicBool,
    followed: watch::Sender<HashMap<SessionKey, Followed>>,
    has_hung_up: watch::Sender<bool>,
}

/// A session on another node whose news comes here.
#[derive(Default)]
struct Followed {
    listeners: usize,
    is_asking: bool,
}

impl Relay {
    pub fn new(peers: Arc<dyn Peers>, bus: Weak<Bus>) -> Self {
        peers.answer_with(Arc::new(move |call| {
            let answer = bus.upgrade().zip(decode(call)).and_then(|(bus, call)| answer(&bus, call));
            answer.unwrap_or_else(|| stream::empty().boxed())
        }));
        let (takes_letters, followed, has_hung_up) = Default::default();
        Self { peers, takes_letters, followed, has_hung_up }
    }

    pub fn open_doors(&self) {
        self.takes_letters.store(true, Relaxed);
    }

    /// Hands `mail` to the holder of `session`, or gives it back.
    pub async fn pass(&self, session: &SessionKey, mail: Mail) -> Result<(), Mail> {
        let (inbound, listener) = match &mail {
            Mail::Suspend => return Err(mail),
            // The holder has another model.
            Mail::Message { inbound, .. } if inbound.model.is_some() => return Err(mail),
            Mail::Message { inbound, listener, .. } => (Some(inbound.clone()), listener),
            Mail::Follow(listener, _) => (None, listener),
            Mail::Nudge(nudge, _) => {
                let mut frames =
                    self.peers.call(session, encode(&Call::Nudge(session.clone(), nudge.clone()))).await;
                return match (next(&mut frames).await, mail) {
                    (None, mail) => Err(mail),
                    (Some(true), Mail::Nudge(_, heeded)) => heeded.send(()).or(Ok(())),
                    (Some(_), _) => Ok(()),
                };
            }
        };
        let (id, shows_text) = (listener.message.clone(), listener.shows_text);
        let call = encode(&Call::Post(Letter { session: session.clone(), id, shows_text, inbound }));
        let mut frames = self.peers.call(session, call).await;
        // The next letter waits until this one is stored, which keeps them in order.
        let result = loop {
            match next(&mut frames).await {
                None => return Err(mail),
                Some(Tidings::Stored) => break None,
                Some(Tidings::News(Outbound::Done(result))) => break Some(result),
                Some(Tidings::News(news)) => listener.news.send(news),
            }
        };
        if let Mail::Message { listener, stored, .. } | Mail::Follow(listener, stored) = mail {
            match result {
                Some(result) => listener.finish(result),
                None => {
                    _ = stored.send(());
                    self.follow(session.clone(), listener, frames);
                }
            }
        }
        Ok(())
    }

    fn follow(&self, session: SessionKey, listener: Listener, mut frames: Frames) {
        let (followed, mut has_hung_up) = (self.followed.clone(), self.has_hung_up.subscribe());
        followed.send_modify(|all| all.entry(session.clone()).or_default().listeners += 1);
        tokio::spawn(async move {
            let result = loop {
                let tidings = tokio::select! {
                    tidings = next(&mut frames) => tidings,
                    () = listener.news.closed() => None,
                    _ = has_hung_up.wait_for(|has| *has) => None,
                };
                match tidings {
                    Some(Tidings::News(Outbound::Done(result))) => break result,
                    Some(Tidings::News(news)) => {
                        let is_asking = matches!(news, Outbound::Progress(Progress::Approval(_)));
                        followed.send_if_modified(|all| {
                            all.get_mut(&session).into_iter().for_each(|it| it.is_asking = is_asking);
                            false
                        });
                        listener.news.send(news);
                    }
                    _ => break Err(BusError::Unfinished("the node that has this turn went silent".into())),
                }
            };
            followed.send_modify(|all| match all.get_mut(&session) {
                Some(it) if it.listeners > 1 => {
                    *it = Followed { listeners: it.listeners - 1, is_asking: false }
                }
                _ => _ = all.remove(&session),
            });
            listener.finish(result);
        });
    }

    /// Whether anyone here waits for a turn of `session` on another node.
    pub fn follows(&self, session: &SessionKey) -> bool {
        self.followed.borrow().contains_key(session)
    }

    /// Whether that turn waits on a question.
    pub fn is_asking(&self, session: &SessionKey) -> bool {
        self.followed.borrow().get(session).is_some_and(|it| it.is_asking)
    }

    /// The questions on the other nodes.
    pub async fn approvals(&self) -> Vec<(SessionKey, Approval)> {
        let calls = self.peers.call_all(encode(&Call::Approvals)).await;
        let mut calls =
            calls.inspect_err(|error| log::warn!("cannot ask the other nodes: {error}")).unwrap_or_default();
        join_all(calls.iter_mut().map(next::<Vec<_>>)).await.into_iter().flatten().flatten().collect()
    }

    pub async fn until_idle(&self) {
        _ = self.followed.subscribe().wait_for(HashMap::is_empty).await;
    }

    /// Stops following. The turns go on where they are.
    pub fn hang_up(&self) {
        self.has_hung_up.send_replace(true);
    }
}

fn answer(bus: &Arc<Bus>, call: Call) -> Option<Frames> {
    match call {
        Call::Approvals => Some(stream::iter([encode(&bus.approvals())]).boxed()),
        Call::Nudge(session, nudge) => {
            bus.open_session(&session)?;
            Some(bus.nudge(&session, nudge).map(|applied| encode(&applied)).into_stream().boxed())
        }
        Call::Post(letter) => {
            let takes_letters = bus.relay.as_ref()?.takes_letters.load(Relaxed) && !bus.is_shutting_down();
            bus.open_session(&letter.session).filter(|_| takes_letters)?;
            Some(match bus.post_once(letter) {
                Ok(ticket) => ticket.tidings().map(|tidings| encode(&tidings)).boxed(),
                Err(error) => stream::iter([encode(&Tidings::News(Outbound::Done(Err(error))))]).boxed(),
            })
        }
    }
}

async fn next<T: DeserializeOwned>(frames: &mut Frames) -> Option<T> {
    decode(&frames.next().await?)
}

fn encode(value: &impl Serialize) -> Record {
    serde_json::to_vec(value).expect("calls and their answers are plain data")
}

fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Option<T> {
    serde_json::from_slice(bytes)
        .inspect_err(|error| log::warn!("cannot read what another node sent: {error}"))
        .ok()
}
