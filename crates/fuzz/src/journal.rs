//! Any bytes as a journal: it is read, shown, and carried on.

use std::{fs, future, ops::Range, sync::Arc, time::Duration};

use async_trait::async_trait;
use futures_util::{FutureExt, future::BoxFuture};
use jiff::Timestamp;
use peacrab::Home;
use peacrab_core::{
    Anchor, Clock, Entry, Event, JournalError, Log, Message, Observer, Position, Progress, Record, Session,
    SessionKey, Signal, Store, Turns, project, read_recent, run_turn, timeline::timeline, turns_before,
};
use tokio::sync::watch;

use crate::{
    agent::{AGENT, DEADLINE, assert_well_formed},
    rig::{block_on, dice},
};

const NEW_MESSAGE: &str = "the message that comes after";

/// What is read does not depend on the size of a page. Each request is well formed, each turn ends, a new
/// message gets its own, and the journal then reads back as the session that wrote it.
pub fn resume(input: &[u8]) -> bool {
    let (folder, key) = (tempfile::tempdir().unwrap(), SessionKey::new("main", "s"));
    let store = Home::new(folder.path(), []).unwrap().store();
    fs::create_dir_all(store.path(&key).parent().unwrap()).unwrap();
    fs::write(store.path(&key), input).unwrap();
    block_on(async {
        let Ok(Some(log)) = store.read(&key).await else { return false };
        let paged = Paged(&*log, 1 + input.len() as u64 / dice(input).u64(2..8));
        let transcript = read_recent(&*log).await.unwrap();
        let items = project(&AGENT, &transcript).items;
        assert_well_formed(&items);
        assert_eq!(project(&AGENT, &read_recent(&paged).await.unwrap()).items, items, "the page matters");
        show(&paged).await;

        let session = Arc::new(Session::open(&store, &key, Arc::new(Impatient)).await.unwrap());
        answer_a_new_message(&session).await;
        let read_back = read_recent(&*store.read(&key).await.unwrap().unwrap()).await.unwrap();
        let live = project(&AGENT, &session.transcript()).items;
        if is_in_order(input) {
            assert_eq!(project(&AGENT, &read_back).items, live, "it reads back otherwise");
            assert!(read_back.next_turn().is_none(), "a turn would run again");
        }
        transcript.damaged == 0
    })
}

/// Damage takes lines away or spoils them. Only an editor shuffles them.
fn is_in_order(journal: &[u8]) -> bool {
    let entries =
        journal.split(|byte| *byte == b'\n').filter_map(|line| serde_json::from_slice::<Entry>(line).ok());
    entries.map(|entry| entry.n).is_sorted_by(|a, b| a < b)
}

/// As `sessions show`, `trace` and the page do.
async fn show(log: &dyn Log) {
    let mut turns = Turns::from(log, Anchor::default()).await.unwrap();
    while let Some(turn) = turns.next().await.unwrap() {
        assert!(turn.outcome().is_some() && !timeline(&turn, &Vec::new()).is_empty());
    }
    assert!(turns_before(log, 30, 2).await.unwrap().len() <= 2);
}

async fn answer_a_new_message(session: &Arc<Session>) {
    let message = Message { id: NEW_MESSAGE.into(), text: "And now?".into(), ..Message::default() };
    session.append(Event::Message(message)).await.unwrap();
    let ((_running, signal), waiting) =
        (watch::channel(Signal::Run), session.transcript().unfinished().count());
    for _ in 0..waiting {
        run_turn(AGENT.clone(), session.clone(), Arc::new(Nobody), signal.clone()).await.unwrap();
    }
    let transcript = session.transcript();
    assert!(transcript.turn_of(NEW_MESSAGE).is_some_and(|turn| turn.ending.is_some()), "it got no turn");
}

/// A log that asks to be read in pages of this size.
struct Paged<'a>(&'a dyn Log, u64);

#[async_trait]
impl Log for Paged<'_> {
    fn end(&self) -> Position {
        self.0.end()
    }

    fn page(&self) -> u64 {
        self.1
    }

    async fn read(&self, range: Range<Position>) -> Result<Vec<Record>, JournalError> {
        self.0.read(range).await
    }

    async fn file(&self, id: &str) -> Result<Option<Vec<u8>>, JournalError> {
        self.0.file(id).await
    }

    async fn files(&self) -> Result<Vec<String>, JournalError> {
        self.0.files().await
    }
}

/// Lets a question to the owner lapse at once, and no turn run out of time.
struct Impatient;

impl Clock for Impatient {
    fn now(&self) -> Timestamp {
        "2027-01-01T09:30:00Z".parse().unwrap()
    }

    fn sleep(&self, duration: Duration) -> BoxFuture<'static, ()> {
        if duration < DEADLINE / 2 { future::ready(()).boxed() } else { future::pending().boxed() }
    }
}

struct Nobody;

impl Observer for Nobody {
    fn observe(&self, _: Progress) {}

    fn shows_text(&self) -> bool {
        false
    }
}
