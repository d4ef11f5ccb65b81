//! Damaged files, failing disks, and processes that share a session.

use std::{
    collections::HashSet,
    fs, io,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    sync::{Arc, Mutex},
    time::SystemTime,
};

use peacrab::{BusError, Effect, SessionKey, ToolOutput, tool};
use peacrab_core::{JournalError, Store};
use peacrab_store::{Disk, DiskFile, FileStore, OsDisk};
use peacrab_testkit::{Gate, Ran, Script};
use proptest::prelude::*;
use tokio::io::{AsyncBufReadExt, BufReader};

use crate::support::*;

#[tokio::test]
async fn pitfall_7_a_damaged_journal_keeps_every_good_record_and_warns_once() {
    type Damage = fn(Vec<u8>) -> Vec<u8>;
    let damages: [(Damage, bool); 5] = [
        (|journal| [&journal[..], br#"{"at":"2027-01-01T00:00:00Z","type":"mess"#].concat(), true),
        (|journal| [&journal[..22], b"\xff\xfe junk\0\n", &journal[22..]].concat(), true),
        (|journal| [&journal[..], &[0; 4096]].concat(), true),
        (|journal| journal[..journal.len() - 1].into(), false),
        (
            |journal| {
                format!("\u{feff}{}", String::from_utf8(journal).unwrap().replace('\n', "\r\n\r\n")).into()
            },
            false,
        ),
    ];
    for (damage, warns) in damages {
        let site = site();
        site.model.otherwise(|request| Script::say(request.messages().len()));
        site.ask("s", "one").await.answer();
        fs::write(site.journal("s"), damage(fs::read(site.journal("s")).unwrap())).unwrap();
        let (second, third) = (site.ask("s", "two").await, site.ask("s", "three").await);
        assert_eq!([second.answer(), third.answer()], ["3", "5"]);
        assert_eq!((second.stderr.contains("1 damaged line"), third.stderr.as_str()), (warns, ""));
    }
}

#[tokio::test]
async fn pitfall_7_an_empty_journal_is_a_new_session_and_a_newer_one_is_left_alone() {
    let site = site();
    site.model.otherwise(|_| Script::say("ok"));
    site.ask("s", "one").await.answer();
    fs::write(site.journal("s"), "").unwrap();
    site.ask("s", "two").await.answer();
    assert_eq!(events(&site, "s")[0]["peacrab_journal"], 1);
    assert_eq!(fs::metadata(site.journal("s")).unwrap().permissions().mode() & 0o777, 0o600);

    fs::write(site.journal("s"), "{\"peacrab_journal\":99}\n").unwrap();
    has(site.ask("s", "three").await.error(), "from a newer peacrab");
    assert_eq!(events(&site, "s").len(), 1);
}

#[tokio::test]
async fn pitfall_8_different_names_get_different_files_inside_the_folder() {
    let site = site();
    site.model.otherwise(|request| Script::say(request.messages().len()));
    let (long, longer) = ("长".repeat(200), "长".repeat(201));
    let names = [
        "tg:x_y",
        "tg:x:y",
        "tg%3Ax_y",
        "TG:X_Y",
        "../../up",
        "/abs",
        "..",
        "unfinished",
        "a\nb",
        &long,
        &longer,
    ];
    for expected in ["1", "3"] {
        for name in names {
            assert_eq!(site.ask(name, "hi").await.answer(), expected, "{name}");
        }
    }
    assert_eq!(fs::read_dir(site.home().join("sessions/main")).unwrap().count(), names.len() + 1);
}

proptest! {
    #![proptest_config(seeded(500))]
    #[test]
    fn pitfall_8_any_two_keys_differ_in_more_than_case(a in "[aA./%2_é]{0,3}|.{70,90}", b in "[aA./%2_é]{0,3}") {
        let store = FileStore::new("/sessions".into(), Arc::new(OsDisk));
        let [path_a, path_b] = [&a, &b].map(|name| store.path(&SessionKey::new("main", name)));
        prop_assert_eq!(path_a.parent(), Some(Path::new("/sessions/main")));
        prop_assert!(path_a.file_name().unwrap().len() <= 255);
        prop_assert_eq!(path_a.as_os_str().eq_ignore_ascii_case(path_b), a == b);
    }
}

#[tokio::test]
async fn a_second_process_waits_for_the_session_and_sees_the_first_ones_turn() {
    let (site, gate) = (site(), Gate::default());
    site.model.will([Script::default().hold(&gate).text("first answer"), Script::say("second answer")]);
    let server = site.serve().await;
    let first = server.send("s", "first").await;
    let mut second = site.command(&["ask", "-s", "s", "second"]).spawn().unwrap();
    let note = BufReader::new(second.stderr.as_mut().unwrap()).lines().next_line().await.unwrap();
    has(note.unwrap(), "Waiting for another process");
    gate.open();
    assert_eq!(peacrab_testkit::answer(first).await, "first answer");
    assert_eq!(Ran::wait(second).await.answer(), "second answer");
    assert_eq!(site.model.request(1).await.texts("assistant"), ["first answer"]);
}

#[tokio::test]
async fn many_processes_on_one_session_lose_nothing() {
    let site = site();
    site.model.otherwise(|request| Script::say(request.messages().len()));
    let runs = futures_util::future::join_all((0..8).map(|_| site.ask("s", "hi"))).await;
    let seen: HashSet<_> = runs.iter().map(|ran| ran.answer().parse::<usize>().unwrap()).collect();
    assert_eq!(seen, (0..8).map(|turn| 2 * turn + 1).collect());
}

#[tokio::test]
async fn an_append_at_a_stale_position_is_refused() {
    let site = site();
    let (store, key) =
        (FileStore::new(site.home().join("sessions"), Arc::new(OsDisk)), SessionKey::new("main", "s"));
    let journal = store.open(&key).await.unwrap();
    assert!(matches!(store.open(&key).await, Err(JournalError::Busy)));
    journal.append(0, b"{}".into()).await.unwrap();
    assert!(matches!(journal.append(0, b"[]".into()).await, Err(JournalError::Conflict)));
    assert_eq!(journal.read(0..journal.end()).await.unwrap(), [b"{}"]);
}

#[tokio::test]
async fn a_full_disk_refuses_clearly_and_loses_nothing() {
    let site = site();
    let ask_with_little_room = async |text: &str| {
        let limited = "trap '' XFSZ; ulimit -f 8; exec \"$0\" ask -s s \"$1\"";
        Ran::of(site.program("sh").args(["-c", limited, BINARY, text])).await
    };
    site.model.will([
        Script::say("kept"),
        Script::say("x".repeat(20_000)),
        Script::say("resumed"),
        Script::say("ok"),
    ]);
    assert_eq!(ask_with_little_room("one").await.answer(), "kept");
    let refused = ask_with_little_room(&"y".repeat(20_000)).await;
    has(refused.error(), "was not accepted");
    has(refused.error(), "Free some disk space");
    has(ask_with_little_room("two").await.error(), "The message is stored");

    let ran = site.ask("s", "three").await;
    assert_eq!(ran.answer(), "ok");
    lacks(&ran.stderr, "damaged");
    assert_eq!(site.model.request(3).await.texts("assistant"), ["kept", "resumed"]);
    lacks(site.model.request(3).await.raw, "yyy");
}

/// A disk that knows what a power cut would lose, and whose fsync can be made to fail.
#[derive(Clone, Default)]
struct Audited(Arc<Mutex<Audit>>);

#[derive(Default)]
struct Audit {
    unsynced_text: String,
    unsynced_folders: HashSet<PathBuf>,
    is_failing: bool,
}

impl Audited {
    fn would_lose(&self, event: &str) -> bool {
        let audit = self.0.lock().unwrap();
        audit.unsynced_text.contains(&format!("\"type\":\"{event}\"")) || !audit.unsynced_folders.is_empty()
    }
}

impl Disk for Audited {
    fn open(&self, path: &Path) -> io::Result<Box<dyn DiskFile>> {
        OsDisk.open(path)
    }

    fn create(&self, path: &Path) -> io::Result<Box<dyn DiskFile>> {
        if !path.exists() {
            self.0.lock().unwrap().unsynced_folders.insert(path.parent().unwrap().into());
        }
        Ok(Box::new(AuditedFile(OsDisk.create(path)?, self.clone())))
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        OsDisk.remove(path)
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        OsDisk.rename(from, to)
    }

    fn list(&self, folder: &Path) -> io::Result<Vec<String>> {
        OsDisk.list(folder)
    }

    fn stat(&self, path: &Path) -> io::Result<(u64, SystemTime)> {
        OsDisk.stat(path)
    }

    fn sync_folder(&self, folder: &Path) -> io::Result<()> {
        self.0.lock().unwrap().unsynced_folders.remove(folder);
        Ok(())
    }
}

struct AuditedFile(Box<dyn DiskFile>, Audited);

impl DiskFile for AuditedFile {
    fn try_lock(&self) -> io::Result<()> {
        self.0.try_lock()
    }

    fn size(&self) -> io::Result<u64> {
        self.0.size()
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        self.0.read_at(offset, buffer)
    }

    fn append(&self, bytes: &[u8]) -> io::Result<()> {
        self.1.0.lock().unwrap().unsynced_text += str::from_utf8(bytes).unwrap();
        self.0.append(bytes)
    }

    fn truncate(&self, size: u64) -> io::Result<()> {
        self.0.truncate(size)
    }

    fn sync(&self) -> io::Result<()> {
        let mut audit = self.1.0.lock().unwrap();
        if audit.is_failing {
            return Err(io::ErrorKind::StorageFull.into());
        }
        audit.unsynced_text.clear();
        Ok(())
    }
}

#[tokio::test]
async fn events_are_on_disk_before_the_world_depends_on_them() {
    let (site, disk, gate) = (site(), Audited::default(), Gate::default());
    let witness = disk.clone();
    let check = tool("check", "Checks.", Effect::Changes, move |_: Label| {
        std::future::ready(ToolOutput::new(if witness.would_lose("tool_started") {
            "at risk"
        } else {
            "durable"
        }))
    });
    let store = Arc::new(FileStore::new(site.home().join("sessions"), Arc::new(disk.clone())));
    let peacrab = builder(&site).store(store).tool(check).build().unwrap();
    site.model.will([Script::default().hold(&gate).call("check", label("a")), Script::say("ok")]);
    site.model.otherwise(|_| Script::use_tool("check", label("b")));

    let ticket = send(&peacrab, "s", "go").stored().await.unwrap();
    assert!(!disk.would_lose("message"));
    gate.open();
    ticket.outcome().await.unwrap();
    assert!(!disk.would_lose("turn_ended"));
    assert_eq!(site.model.request(1).await.results(), ["durable"]);

    disk.0.lock().unwrap().is_failing = true;
    assert!(matches!(send(&peacrab, "t", "go").stored().await, Err(BusError::Unfinished(_))));
    peacrab.bus().shut_down(async {}).await;
    assert!(events(&site, "t").iter().all(|event| event["type"] != "tool_finished"));
}

#[tokio::test]
async fn pitfall_7_no_lost_line_makes_an_old_message_run_again() {
    let site = site();
    site.model.otherwise(|_| Script::say("ok"));
    for text in ["one", "/new", "two", "three"] {
        site.ask("s", text).await.answer();
    }
    let whole = fs::read_to_string(site.journal("s")).unwrap();
    site.model.take_requests();
    for line in whole.lines().filter(|line| !line.contains("two")) {
        fs::write(site.journal("s"), whole.replace(line, "junk")).unwrap();
        site.ask("s", "four").await.answer();
        let requests = site.model.take_requests();
        has(&requests.last().unwrap().raw, "two");
        assert!(requests.len() <= 2, "{line}");
    }
}
