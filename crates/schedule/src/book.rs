//! All jobs, in SQLite. On one machine that is a file, which is open only during a transaction, so waiting
//! jobs take no memory. In a cluster it is a [`Replica`].

use std::{io, path::PathBuf, sync::Arc};

use jiff::Timestamp;
use peacrab_core::Feed;
use peacrab_os::files::create_private_folder;
use rusqlite::{Connection, OptionalExtension, Params, TransactionBehavior, params};
use tokio::{sync::Mutex, task::spawn_blocking};

use crate::{Error, Job, Run, bell, replica::Replica};

pub(crate) const SCHEMA: &str = "
    CREATE TABLE IF NOT EXISTS jobs (id TEXT PRIMARY KEY, agent TEXT NOT NULL, next_ms INTEGER, job TEXT NOT NULL);
    CREATE INDEX IF NOT EXISTS agenda ON jobs (next_ms, id);";
/// How many jobs stay, with their outcome, after their last run.
const FINISHED_KEPT: u32 = 1000;

pub(crate) type Done<T> = Result<T, Box<dyn std::error::Error + Send + Sync>>;

/// A transaction. It runs again if another node's came first.
pub(crate) trait Work<T>: Fn(&Connection) -> Done<T> + Send + Sync + 'static {}
impl<T, F: Fn(&Connection) -> Done<T> + Send + Sync + 'static> Work<T> for F {}

/// The jobs of a home folder or a cluster.
#[derive(Clone)]
pub struct Book {
    pub(crate) folder: PathBuf,
    /// This process's transactions queue here, and not on a thread each.
    queue: Arc<Mutex<()>>,
    pub(crate) replica: Option<Arc<Replica>>,
}

/// The ids of the jobs that are due, and when the next of the others is.
#[derive(Default)]
pub(crate) struct Agenda {
    pub due: Vec<String>,
    pub next: Option<Timestamp>,
}

/// When a job is next due, and the old jobs that made room for it.
#[derive(Default)]
pub(crate) struct Finished {
    pub next: Option<Timestamp>,
    pub forgotten: Vec<Job>,
}

impl Book {
    /// The book in `folder`. Nothing is there until the first job is.
    pub fn new(folder: PathBuf) -> Self {
        Self { folder, queue: Arc::default(), replica: None }
    }

    /// The book that all who follow `feed` share.
    pub fn shared(feed: Arc<dyn Feed>) -> Self {
        Self { replica: Some(Replica::new(feed).into()), ..Self::new(PathBuf::new()) }
    }

    /// Whether other nodes have it too.
    pub fn is_shared(&self) -> bool {
        self.replica.is_some()
    }

    /// Whether it may hold any job.
    pub fn exists(&self) -> bool {
        self.is_shared() || self.file().exists()
    }

    /// Puts in a job as it is, in place of any with its id.
    pub async fn adopt(&self, job: Job) -> Result<(), Error> {
        self.write(move |db| put(db, &job)).await
    }

    /// The jobs of one agent or of all, soonest first, and if asked for those that are over.
    pub async fn list(&self, agent: Option<&str>, with_finished: bool) -> Result<Vec<Job>, Error> {
        let agent = agent.map(str::to_owned);
        let filter =
            "(?1 IS NULL OR agent = ?1) AND (?2 OR next_ms NOT NULL) ORDER BY next_ms NULLS LAST, rowid";
        self.if_any(move |db| select(db, filter, params![agent, with_finished])).await
    }

    /// The jobs whose ids start with `prefix`.
    pub(crate) async fn starting_with(&self, prefix: &str) -> Result<Vec<Job>, Error> {
        let pattern = format!("{prefix}*");
        self.if_any(move |db| select(db, "id GLOB ?", [&pattern])).await
    }

    /// One job.
    pub async fn get(&self, id: &str) -> Result<Option<Job>, Error> {
        let id = id.to_owned();
        self.if_any(move |db| get(db, &id)).await
    }

    /// Removes a job, which stops it if it is running. Returns whether there was one.
    pub async fn remove(&self, id: &str) -> Result<bool, Error> {
        let id = id.to_owned();
        let was_there =
            self.if_any(move |db| Ok(db.execute("DELETE FROM jobs WHERE id = ?", [&id])? > 0)).await?;
        if was_there {
            self.ring();
        }
        Ok(was_there)
    }

    /// Whether a server is there to run the jobs.
    pub async fn is_served(&self) -> bool {
        match &self.replica {
            Some(replica) => replica.feed.is_served().await,
            None => bell::is_attended(&self.folder),
        }
    }

    /// Adds a job, unless its id is there. Returns false if `limit` jobs of its kind and scope are open.
    pub async fn add(&self, job: Job, limit: Option<usize>) -> Result<bool, Error> {
        self.write(move |db| {
            if get(db, &job.id)?.is_some() {
                return Ok(true);
            } else if let Some(limit) = limit {
                let open = select(db, "next_ms NOT NULL AND agent = ?", [&job.agent])?;
                let is_owners = |job: &Job| job.scope.is_owners(job.origin.as_ref());
                let is_alike = |it: &&Job| {
                    (it.kind, &it.scope, is_owners(it)) == (job.kind, &job.scope, is_owners(&job))
                };
                if open.iter().filter(is_alike).count() >= limit {
                    return Ok(false);
                }
            }
            put(db, &job).map(|()| true)
        })
        .await
    }

    /// Adds a job, or replaces the one of its id. That one's runs stay, and with the same times its next.
    pub(crate) async fn keep(&self, job: Job) -> Result<(), Error> {
        self.write(move |db| {
            let mut job = job.clone();
            if let Some(old) = get(db, &job.id)? {
                if (&old.timing, &old.tz) == (&job.timing, &job.tz) {
                    job.next_run = old.next_run;
                }
                job.runs = old.runs;
            }
            put(db, &job)
        })
        .await
    }

    /// Records a run, unless the job is gone.
    pub(crate) async fn finish(&self, id: &str, run: Run) -> Result<Finished, Error> {
        let id = id.to_owned();
        self.if_any(move |db| {
            let Some(mut job) = get(db, &id)? else { return Ok(Finished::default()) };
            job.record(run.clone());
            put(db, &job)?;
            let oldest = "SELECT rowid FROM jobs WHERE next_ms IS NULL ORDER BY rowid DESC LIMIT -1 OFFSET ?";
            let forgotten = select(db, &format!("rowid IN ({oldest})"), [FINISHED_KEPT])?;
            db.execute(&format!("DELETE FROM jobs WHERE rowid IN ({oldest})"), [FINISHED_KEPT])?;
            Ok(Finished { next: job.next_run, forgotten })
        })
        .await
    }

    pub(crate) async fn agenda(&self, now: Timestamp) -> Result<Agenda, Error> {
        self.if_any(move |db| {
            let now = [now.as_millisecond()];
            let mut due = db.prepare("SELECT id FROM jobs WHERE next_ms <= ? ORDER BY next_ms, rowid")?;
            let due = due.query_map(now, |row| row.get(0))?.collect::<Result<_, _>>()?;
            let next =
                db.query_row("SELECT next_ms FROM jobs WHERE next_ms > ? ORDER BY next_ms", now, |row| {
                    row.get(0)
                });
            Ok(Agenda { due, next: next.optional()?.map(Timestamp::from_millisecond).transpose()? })
        })
        .await
    }

    pub(crate) fn create_folder(&self) -> io::Result<()> {
        create_private_folder(&self.folder)
    }

    /// A feed rings by itself.
    fn ring(&self) {
        if !self.is_shared() {
            bell::ring(&self.folder);
        }
    }

    fn file(&self) -> PathBuf {
        self.folder.join("jobs.sqlite")
    }

    /// Without a file it starts no thread and touches no SQLite code.
    async fn if_any<T: Default + Send + 'static>(&self, work: impl Work<T>) -> Result<T, Error> {
        if self.exists() { self.transact(work).await } else { Ok(T::default()) }
    }

    async fn write<T: Send + 'static>(&self, work: impl Work<T>) -> Result<T, Error> {
        self.transact(work).await.inspect(|_| self.ring())
    }

    async fn transact<T: Send + 'static>(&self, work: impl Work<T>) -> Result<T, Error> {
        if let Some(replica) = self.replica.clone() {
            // In a task, so that the copy is not left behind its feed if the caller gives up.
            let done = tokio::spawn(replica.transact(work)).await.unwrap_or_else(|panic| Err(panic.into()));
            return done.map_err(|error| Error(format!("cannot use the jobs: {error}")));
        }
        let (book, turn) = (self.clone(), self.queue.clone().lock_owned().await);
        let transact = move || -> Done<T> {
            let _turn = turn;
            book.create_folder()?;
            let mut db = Connection::open(book.file())?;
            let transaction = db.transaction_with_behavior(TransactionBehavior::Immediate)?;
            transaction.execute_batch(SCHEMA)?;
            let value = work(&transaction)?;
            transaction.commit()?;
            Ok(value)
        };
        let done = spawn_blocking(transact).await.unwrap_or_else(|panic| Err(panic.into()));
        done.map_err(|error| Error(format!("cannot use the jobs in {}: {error}", self.file().display())))
    }
}

fn select(db: &Connection, filter: &str, values: impl Params) -> Done<Vec<Job>> {
    let mut query = db.prepare(&format!("SELECT job FROM jobs WHERE {filter}"))?;
    let rows = query.query_map(values, |row| row.get::<_, String>(0))?;
    rows.map(|row| Ok(serde_json::from_str(&row?)?)).collect()
}

fn get(db: &Connection, id: &str) -> Done<Option<Job>> {
    Ok(select(db, "id = ?", [id])?.pop())
}

/// The row is new each time, so rows lie in the order of their last change.
pub(crate) fn put(db: &Connection, job: &Job) -> Done<()> {
    let values =
        params![job.id, job.agent, job.next_run.map(Timestamp::as_millisecond), serde_json::to_string(job)?];
    db.execute("INSERT OR REPLACE INTO jobs VALUES (?, ?, ?, ?)", values)?;
    Ok(())
}
