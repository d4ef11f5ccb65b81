//! What a store promises, on files and on NATS alike, and then what only NATS needs.

use std::{collections::BTreeSet, sync::Arc};

use futures_util::FutureExt;
use jiff::civil::date;
use peacrab::{Builder, SessionKey};
use peacrab_core::{
    Charge, Event, JournalError, Log, Message, Session, Shelf, Store, SystemClock, Usage, read_recent,
};
use peacrab_testkit::{Nats, Site};
use serde_json::value::to_raw_value;

use super::scene;
use crate::{
    channels::harness::{eventually, soon},
    support::*,
};

#[tokio::test]
async fn files_keep_the_promises_of_a_store() {
    suite(&site()).await;
}

#[tokio::test]
#[ignore = "needs nats-server"]
async fn one_server_keeps_the_promises_of_a_store() {
    suite(&scene("").await.1).await;
}

#[tokio::test]
#[ignore = "needs nats-server"]
async fn three_servers_with_small_messages_keep_the_promises_of_a_store() {
    let (nats, site) = (Nats::start(3, "max_payload: 64KB").await, site());
    site.configure(&nats.config());
    suite(&site).await;
}

/// Each builder stands for a process.
async fn suite(site: &Site) {
    let (one, other) = (builder(site), builder(site));
    let stores = [&**one.journals(), &**other.journals()];
    one_holder_at_a_time(stores).await;
    a_race_has_one_winner(site).await;
    records_are_read_by_where_they_start(stores).await;
    any_name_is_its_own(stores).await;
    files_go_with_their_session(stores).await;
    charges_add_up([&one, &other]).await;
    an_append_that_is_dropped_half_way_spoils_no_later_one(stores[0]).await;
}

async fn an_append_that_is_dropped_half_way_spoils_no_later_one(store: &dyn Store) {
    let session = Session::open(store, &key("dropped"), Arc::new(SystemClock)).await.unwrap();
    let message = |id: &str| Event::Message(Message { id: id.into(), ..Message::default() });
    session.append(message("a")).await.unwrap();
    session.append(message("b")).now_or_never();
    session.append(message("c")).await.unwrap();
    let stored = read_recent(&*store.read(&key("dropped")).await.unwrap().unwrap()).await.unwrap();
    assert_eq!(String::from_iter(stored.unfinished().map(|turn| &*turn.message.id)), "abc");
}

fn key(name: &str) -> SessionKey {
    SessionKey::new("main", name)
}

async fn whole(log: &dyn Log) -> Vec<Vec<u8>> {
    log.read(0..log.end()).await.unwrap()
}

async fn one_holder_at_a_time([one, other]: [&dyn Store; 2]) {
    assert!(one.read(&key("s")).await.unwrap().is_none());
    let journal = one.open(&key("s")).await.unwrap();
    let end = journal.append(0, "first".into()).await.unwrap();
    assert!(matches!(journal.append(0, "stale".into()).await, Err(JournalError::Conflict)));
    for store in [one, other] {
        assert!(matches!(store.open(&key("s")).await.err(), Some(JournalError::Busy)));
        assert!(matches!(store.delete(&key("s")).await, Err(JournalError::Busy)));
    }
    assert_eq!(whole(&*other.read(&key("s")).await.unwrap().unwrap()).await, [b"first"]);
    drop(journal);

    assert_eq!(other.unfinished("main").await.unwrap(), [key("s")]);
    assert_eq!(other.unfinished("another").await.unwrap(), []);
    let journal = other.open(&key("s")).await.unwrap();
    assert_eq!(journal.end(), end);
    journal.append(end, "second".into()).await.unwrap();
    journal.sync().await.unwrap();
    journal.settle().await.unwrap();
    assert_eq!(whole(&*journal).await, [&b"first"[..], b"second"]);
    drop(journal);
    eventually("no unfinished session", async || {
        one.unfinished("main").await.unwrap().is_empty().then_some(())
    })
    .await;
}

async fn a_race_has_one_winner(site: &Site) {
    let stores: Vec<_> = (0..5).map(|_| builder(site).journals().clone()).collect();
    for round in 0..10 {
        let key = key(&format!("race-{round}"));
        let opened = futures_util::future::join_all(stores.iter().map(|store| store.open(&key))).await;
        assert_eq!(opened.iter().filter(|opened| opened.is_ok()).count(), 1);
        assert!(opened.iter().all(|opened| matches!(opened, Ok(_) | Err(JournalError::Busy))));
    }
}

/// Other sessions' records and changes of holder lie between, and some records are larger than a NATS message.
async fn records_are_read_by_where_they_start(stores: [&dyn Store; 2]) {
    let (mut random, mut written) = (fastrand::Rng::with_seed(2027), Vec::new());
    let neighbour = stores[0].open(&key("neighbour")).await.unwrap();
    for round in 0..10 {
        let journal = stores[round % 2].open(&key("long")).await.unwrap();
        for n in 0..20 {
            let size = if (round % 4, n) == (1, 7) { 1_200_000 } else { random.usize(1..4000) };
            let record = vec![random.alphanumeric() as u8; size];
            let end = journal.append(journal.end(), record.clone()).await.unwrap();
            written.push((end - size as u64 - 1, record));
            for _ in 0..random.usize(..3) {
                neighbour.append(neighbour.end(), "x".into()).await.unwrap();
            }
        }
    }
    let open = async || stores[0].read(&key("long")).await.unwrap().unwrap();
    let log = open().await;
    assert!(whole(&*log).await.iter().eq(written.iter().map(|(_, record)| record)));
    for n in 0..60 {
        let start = (written[random.usize(..written.len())].0 + random.u64(..3)).saturating_sub(1);
        let range = start..start + random.u64(..200_000);
        let expected = written.iter().filter(|(start, _)| range.contains(start)).map(|(_, record)| record);
        let read =
            if n % 2 == 0 { log.read(range.clone()).await } else { open().await.read(range.clone()).await };
        assert!(read.unwrap().iter().eq(expected), "{range:?}");
    }
}

async fn any_name_is_its_own([one, other]: [&dyn Store; 2]) {
    let long = "长".repeat(200);
    let names = ["", "a.b", "a b", "*", ">", "A", "a", "%41", "%", "../x", "上证\n", &long];
    let keys = names.map(|name| SessionKey::new("代理", name));
    for (n, key) in keys.iter().enumerate() {
        one.open(key).await.unwrap().append(0, n.to_string().into()).await.unwrap();
    }
    let names = |keys: &mut dyn Iterator<Item = SessionKey>| {
        keys.map(|key| key.name().to_owned()).collect::<BTreeSet<_>>()
    };
    let (expected, listed) = (names(&mut keys.iter().cloned()), other.list("代理").await.unwrap());
    assert_eq!(names(&mut listed.iter().map(|listing| listing.key.clone())), expected);
    assert_eq!(names(&mut other.unfinished("代理").await.unwrap().into_iter()), expected);
    for listing in listed {
        let (log, n) =
            (other.read(&listing.key).await.unwrap().unwrap(), keys.iter().position(|it| *it == listing.key));
        assert_eq!((log.end(), whole(&*log).await), (listing.end, vec![n.unwrap().to_string().into_bytes()]));
    }
}

async fn files_go_with_their_session([one, other]: [&dyn Store; 2]) {
    let (journal, large) = (one.open(&key("f")).await.unwrap(), (0..3_000_000).map(|n| (n % 251) as u8));
    let large: Vec<_> = large.collect();
    for (id, bytes) in [("large", large.clone()), ("empty", vec![]), ("large", large.clone())] {
        journal.put_file(id, bytes).await.unwrap();
    }
    journal.append(0, "record".into()).await.unwrap();
    drop(journal);
    let log = other.read(&key("f")).await.unwrap().unwrap();
    assert!(log.file("large").await.unwrap() == Some(large));
    assert_eq!((log.file("empty").await.unwrap(), log.file("none").await.unwrap()), (Some(vec![]), None));
    assert_eq!(BTreeSet::from_iter(log.files().await.unwrap()), ["empty".into(), "large".into()].into());

    other.delete(&key("f")).await.unwrap();
    assert!(one.read(&key("f")).await.unwrap().is_none());
    assert!(one.list("main").await.unwrap().iter().all(|listing| listing.key != key("f")));
    let anew = one.open(&key("f")).await.unwrap();
    assert_eq!((anew.end(), anew.file("large").await.unwrap()), (0, None));
}

async fn charges_add_up(builders: [&Builder; 2]) {
    let (today, ledgers) = (date(2027, 1, 4), builders.map(Builder::ledger));
    for n in 0..20 {
        let (agent, usage) = (["a", "b"][n % 2].into(), Usage { input: 10, ..Usage::default() });
        let (at, session, model) = Default::default();
        ledgers[n % 2].record(today, &Charge { at, agent, session, model, is_background: false, usage });
        ledgers[n % 2].flush().await;
        let [all, of_a] = ledgers[0].totals(today, "a").await.unwrap();
        assert_eq!((all.all.input, of_a.all.input), (10 * (n as u64 + 1), 10 * (n as u64 / 2 + 1)));
    }
    assert_eq!(ledgers[1].charges(today).await.unwrap().len(), 20);
    assert_eq!(ledgers[1].charges(date(2027, 1, 5)).await.unwrap().len(), 0);
}

fn put(shelf: &Arc<dyn Shelf>, key: &str, value: &str) {
    shelf.write(vec![(key.into(), Some(to_raw_value(value).unwrap()))]);
}

fn get(shelf: &Arc<dyn Shelf>, key: &str) -> Option<String> {
    serde_json::from_str(shelf.get(key)?.get()).unwrap()
}

#[tokio::test]
#[ignore = "needs nats-server"]
async fn the_seats_shelf_passes_on_whole_and_its_old_holder_is_shut_out() {
    let (_nats, site) = scene("").await;
    let [one, other] = [(); 2].map(|()| builder(&site).cluster().unwrap().clone());
    let shelf = one.take_seat().await.unwrap();
    assert!(matches!(other.take_seat().await.err(), Some(JournalError::Busy)));
    // Enough for old changes to be dropped several times.
    for n in 0..300 {
        put(&shelf, &format!("k{}", n % 7), &format!("{n:>5000}"));
        shelf.write(vec![(format!("k{}", (n + 3) % 7), None)]);
        shelf.sync().await.unwrap();
    }
    put(&shelf, "last", "word");
    shelf.give_up().await;
    soon("the loss", shelf.lost()).await;

    let next = other.take_seat().await.unwrap();
    assert_eq!(next.keys(""), shelf.keys(""));
    assert!(next.keys("").iter().all(|key| get(&next, key) == get(&shelf, key)));
    put(&shelf, "last", "too late");
    assert!(shelf.flush().await.is_err());
}

#[tokio::test]
#[ignore = "needs nats-server"]
async fn changes_to_the_pairings_at_the_same_time_are_all_kept() {
    let (_nats, site) = scene("").await;
    let open = async || builder(&site).cluster().unwrap().pairings().await.unwrap();
    let shelves = [open().await, open().await, open().await];
    for n in 0..90 {
        put(&shelves[n % 3], &n.to_string(), &format!("{n:>9000}"));
        tokio::task::yield_now().await;
    }
    for shelf in &shelves {
        shelf.sync().await.unwrap();
    }
    assert_eq!(open().await.keys("").len(), 90);
    eventually("the others' changes", async || (shelves[0].keys("").len() == 90).then_some(())).await;
}
