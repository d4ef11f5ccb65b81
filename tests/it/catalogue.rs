//! With very many sessions, the list and the search go by a catalogue and still agree with the journals.

use std::{collections::BTreeMap, fs, sync::Arc, time::SystemTime};

use peacrab::SessionKey;
use peacrab_core::Store;
use peacrab_store::{FileStore, OsDisk};
use peacrab_testkit::{Script, Site};
use serde_json::json;

use crate::support::*;

const MANY: usize = 1000;

fn crowd(site: &Site, journal: &[u8]) {
    fs::create_dir_all(site.home().join("sessions/main")).unwrap();
    (0..MANY).for_each(|n| fs::write(site.journal(&format!("old{n}")), journal).unwrap());
}

/// Checks the list against the files, and returns when the catalogue was written.
async fn check(site: &Site, store: &FileStore) -> SystemTime {
    let listings = store.list("main").await.unwrap();
    assert!(listings.is_sorted_by(|a, b| a.updated >= b.updated));
    let listed =
        listings.iter().map(|it| (store.path(&it.key), (it.end, SystemTime::try_from(it.updated).unwrap())));
    let files = fs::read_dir(site.home().join("sessions/main")).unwrap().map(Result::unwrap);
    let files = files.map(|it| (it.path(), it.metadata().unwrap())).filter(|(_, it)| it.is_file());
    let files = BTreeMap::from_iter(files.map(|(path, it)| (path, (it.len(), it.modified().unwrap()))));
    assert!(listings.len() == files.len() && BTreeMap::from_iter(listed) == files);
    site.home().join("sessions/main.catalogue/list.bin").metadata().unwrap().modified().unwrap()
}

#[tokio::test]
async fn the_list_follows_whatever_the_store_does_without_starting_over() {
    let (site, mut random) = (site(), fastrand::Rng::with_seed(2027));
    let store = FileStore::new(site.home().join("sessions"), Arc::new(OsDisk));
    crowd(&site, b"{}\n");
    let written = check(&site, &store).await;
    for _ in 0..40 {
        let key =
            SessionKey::new("main", &format!("{}{}", ["old", "新\n"][random.usize(..2)], random.u8(..4)));
        if random.u8(..4) == 0 {
            store.delete(&key).await.unwrap();
        } else {
            let journal = store.open(&key).await.unwrap();
            for _ in 0..random.u8(..4) {
                match random.u8(..4) {
                    0 => journal.settle().await.unwrap(),
                    1 => journal.put_file("a", vec![1]).await.unwrap(),
                    _ => _ = journal.append(journal.end(), b"{}".into()).await.unwrap(),
                }
            }
        }
        assert_eq!(check(&site, &store).await, written);
    }

    // Enough markers are taken into the list. One that is written after that is marked again.
    let mut journal = None;
    for n in 0..MANY {
        let key = SessionKey::new("main", &format!("old{n}"));
        journal.insert(store.open(&key).await.unwrap()).settle().await.unwrap();
    }
    assert_ne!(check(&site, &store).await, written);
    assert!(!site.home().join("sessions/main.catalogue/old999").exists());
    let journal = journal.unwrap();
    journal.append(journal.end(), b"{}".into()).await.unwrap();
    check(&site, &store).await;
}

#[tokio::test]
async fn the_list_is_made_again_when_it_is_damaged_or_journals_come_and_go_by_hand() {
    let site = site();
    let store = FileStore::new(site.home().join("sessions"), Arc::new(OsDisk));
    crowd(&site, b"{}\n");
    check(&site, &store).await;
    site.model.otherwise(|_| Script::say("ok"));
    // Each turn is a later change to the folder, which must not hide the one by hand.
    site.ask("first", "hi").await.answer();
    fs::write(site.journal("restored"), "{}\n").unwrap();
    fs::remove_file(site.journal("old1")).unwrap();
    site.ask("second", "hi").await.answer();
    check(&site, &store).await;

    let list = site.home().join("sessions/main.catalogue/list.bin");
    let whole = fs::read(&list).unwrap();
    for damaged in [&whole[..4096], &[&whole[..4096], &[0; 4096], &whole[8192..]].concat(), &[]] {
        fs::write(&list, damaged).unwrap();
        check(&site, &store).await;
        assert_eq!(fs::read(&list).unwrap(), whole);
    }
}

#[tokio::test]
async fn a_search_finds_what_was_added_or_restored_and_not_what_was_removed() {
    let site = site();
    let search = async |query: &str| {
        site.run(&["tool", "run", "search_memory", &json!({"query": query}).to_string()])
            .await
            .answer()
            .to_owned()
    };
    site.model.otherwise(|_| Script::say("ok"));
    site.ask("old", "quokka").await.answer();
    let backup = site.home().join("backup");
    fs::rename(site.journal("old"), &backup).unwrap();
    fs::File::options().write(true).open(&backup).unwrap().set_modified(SystemTime::UNIX_EPOCH).unwrap();
    crowd(&site, peacrab_store::header().as_bytes());
    assert_eq!(search("quokka").await, "Nothing found.");

    for word in ["wombat", "numbat"] {
        site.ask("old7", word).await.answer();
        has(search(word).await, "session old7");
    }
    fs::rename(&backup, site.journal("restored")).unwrap();
    has(search("quokka").await, "session restored");
    fs::remove_file(site.journal("old7")).unwrap();
    assert_eq!(search("wombat").await, "Nothing found.");
}
