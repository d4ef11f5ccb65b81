//! The full-text index, on SQLite's FTS5. It holds nothing that notes and journals do not, so it can
//! be deleted at any time.

use std::{
    collections::{HashMap, HashSet},
    path::Path,
    time::Duration,
};

use rusqlite::{
    Connection, ErrorCode, OptionalExtension, Result, Row, Transaction, TransactionBehavior, params,
};

use super::terms;

const FILE: &str = "index-1.sqlite";
/// Another process may be building the index.
const BUSY_WAIT: Duration = Duration::from_secs(120);
/// For each word only this many of the latest passages are looked at, which bounds a search's time.
const MAX_POSTINGS: usize = 3000;

const SCHEMA: &str = "
    PRAGMA secure_delete = ON;
    CREATE TABLE IF NOT EXISTS sources (name TEXT PRIMARY KEY, stamp TEXT, next TEXT) WITHOUT ROWID;
    CREATE TABLE IF NOT EXISTS mark (id INTEGER PRIMARY KEY, latest INTEGER, sum INTEGER);
    CREATE TABLE IF NOT EXISTS passages (id INTEGER PRIMARY KEY, source TEXT, at INTEGER, text TEXT, saved TEXT);
    CREATE INDEX IF NOT EXISTS passages_by_source ON passages (source);
    CREATE VIRTUAL TABLE IF NOT EXISTS words USING fts5 (
        text, content = '', detail = none, columnsize = 0, tokenize = 'porter unicode61'
    );";

pub(super) struct Index(Connection);

/// A piece of a note or a turn.
pub(super) struct Passage {
    pub source: String,
    /// When its turn began, in milliseconds; `None` for a note.
    pub at: Option<i64>,
    pub text: String,
    /// The facts that its turn remembered or forgot, so that it is hidden with them.
    pub saved: String,
}

/// How far a source has been indexed.
pub(super) struct Progress {
    /// Changes whenever the source does.
    pub stamp: String,
    /// Where to go on from, in the source's own terms.
    pub next: String,
}

/// The sessions as a whole, when they were last indexed.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Mark {
    /// The second in which the latest was written.
    pub latest: i64,
    /// Of a hash of each one's name and length.
    pub sum: i64,
}

impl Mark {
    /// Not all were.
    pub const NONE: Self = Self { latest: i64::MIN, sum: 0 };
}

impl Index {
    pub fn exists(folder: &Path) -> bool {
        folder.join(FILE).exists()
    }

    pub fn open(folder: &Path) -> Result<Self> {
        let connection = Connection::open(folder.join(FILE))?;
        connection.busy_timeout(BUSY_WAIT)?;
        connection.execute_batch(SCHEMA)?;
        Ok(Self(connection))
    }

    /// The next search builds it again.
    pub fn discard(folder: &Path) -> std::io::Result<()> {
        std::fs::remove_file(folder.join(FILE))
    }

    /// Does `work` with the index, and again with a new one if it turns out to be damaged.
    pub fn with<T>(folder: &Path, work: impl Fn(&Self) -> anyhow::Result<T>) -> anyhow::Result<T> {
        let attempt = || work(&Self::open(folder)?);
        attempt().or_else(|error| {
            let code = error.downcast_ref::<rusqlite::Error>().and_then(rusqlite::Error::sqlite_error_code);
            let is_damaged = matches!(code, Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase));
            if is_damaged && Self::discard(folder).is_ok() { attempt() } else { Err(error) }
        })
    }

    /// Makes all of the changes or none, and keeps other processes from writing meanwhile.
    pub fn write(&self, changes: impl FnOnce() -> anyhow::Result<()>) -> anyhow::Result<()> {
        let transaction = Transaction::new_unchecked(&self.0, TransactionBehavior::Immediate)?;
        changes()?;
        Ok(transaction.commit()?)
    }

    pub fn mark(&self) -> Result<Mark> {
        let mark = |row: &Row<'_>| Ok(Mark { latest: row.get(0)?, sum: row.get(1)? });
        Ok(self.0.query_row("SELECT latest, sum FROM mark", [], mark).optional()?.unwrap_or(Mark::NONE))
    }

    pub fn set_mark(&self, Mark { latest, sum }: Mark) -> Result<()> {
        self.0.execute("REPLACE INTO mark VALUES (1, ?, ?)", [latest, sum]).map(drop)
    }

    /// Those whose names start so.
    pub fn sources(&self, prefix: &str) -> Result<HashMap<String, Progress>> {
        let mut select = self.0.prepare("SELECT * FROM sources WHERE name >= ?1 AND name < ?1 || x'FF'")?;
        select.query_map([prefix], |row| Ok((row.get(0)?, progress(row)?)))?.collect()
    }

    /// The names of those whose [`Progress::next`] is this.
    pub fn sources_at(&self, next: &str) -> Result<HashSet<String>> {
        self.0
            .prepare("SELECT name FROM sources WHERE next = ?")?
            .query_map([next], |row| row.get(0))?
            .collect()
    }

    pub fn progress(&self, source: &str) -> Result<Option<Progress>> {
        self.0
            .prepare_cached("SELECT * FROM sources WHERE name = ?")?
            .query_row([source], progress)
            .optional()
    }

    pub fn set_progress(&self, source: &str, Progress { stamp, next }: Progress) -> Result<()> {
        self.0
            .prepare_cached("REPLACE INTO sources VALUES (?, ?, ?)")?
            .execute(params![source, stamp, next])
            .map(drop)
    }

    pub fn add(&self, Passage { source, at, text, saved }: &Passage) -> Result<()> {
        let id = self
            .0
            .prepare_cached("INSERT INTO passages VALUES (NULL, ?, ?, ?, ?)")?
            .insert(params![source, at, text, saved])?;
        self.0
            .prepare_cached("INSERT INTO words (rowid, text) VALUES (?, ?)")?
            .execute(params![id, terms::spaced(text)])
            .map(drop)
    }

    /// Removes a source. Its words stay in the file until [`Index::scrub`].
    pub fn remove(&self, source: &str) -> Result<()> {
        self.0.execute_batch("SAVEPOINT removal")?;
        let mut select =
            self.0.prepare_cached("SELECT id, text FROM passages WHERE source = ? ORDER BY id")?;
        let mut delete =
            self.0.prepare_cached("INSERT INTO words (words, rowid, text) VALUES ('delete', ?, ?)")?;
        for passage in
            select.query_map([source], |row| Ok((row.get::<_, i64>(0)?, row.get::<_, String>(1)?)))?
        {
            let (id, text) = passage?;
            delete.execute(params![id, terms::spaced(&text)])?;
        }
        self.0.execute("DELETE FROM passages WHERE source = ?", [source])?;
        self.0.execute("DELETE FROM sources WHERE name = ?", [source])?;
        self.0.execute_batch("RELEASE removal")
    }

    /// Rewrites the index without the words that were removed.
    pub fn scrub(&self) -> Result<()> {
        self.0.execute_batch("INSERT INTO words (words) VALUES ('optimize')")
    }

    /// The passage `id`, and those after it from the same turn or note, `count` at most.
    pub fn following(&self, id: i64, count: usize) -> Result<Vec<(i64, Passage)>> {
        let mut select = self.0.prepare_cached(
            "SELECT next.* FROM passages AS first JOIN passages AS next USING (source)
             WHERE first.id = ? AND next.id >= first.id AND next.at IS first.at ORDER BY next.id LIMIT ?",
        )?;
        select.query_map(params![id, count as i64], passage)?.collect()
    }

    /// The passages with any of the terms, best first: the rarer and the more of them, then the later.
    pub fn find(&self, terms: &[(String, bool)]) -> Result<impl Iterator<Item = Result<(i64, Passage)>>> {
        let total: i64 =
            self.0.query_row("SELECT coalesce(max(id), 0) FROM passages", [], |row| row.get(0))?;
        let (mut scores, mut present, mut full_score) = (HashMap::<i64, f64>::new(), Vec::new(), 0.0);
        for (term, is_prefix) in terms {
            let quoted = format!("\"{term}\"{}", if *is_prefix { "*" } else { "" });
            let ids = self.postings(&quoted)?;
            let Some(oldest) = ids.last() else { continue };
            // If the list was cut short, the stretch that it covers tells how common the word is.
            let among = if ids.len() == MAX_POSTINGS { total - oldest + 1 } else { total };
            let rarity = (1.0 + among as f64 / ids.len() as f64).ln();
            ids.iter().for_each(|id| *scores.entry(*id).or_default() += rarity);
            full_score += rarity;
            present.push(quoted);
        }
        if present.len() > 1 {
            scores.extend(self.postings(&present.join(" AND "))?.into_iter().map(|id| (id, full_score)));
        }
        let mut ranked: Vec<_> = scores.into_iter().collect();
        ranked.sort_unstable_by(|a, b| b.1.total_cmp(&a.1).then(b.0.cmp(&a.0)));
        Ok(ranked.into_iter().map(|(id, _)| {
            self.0.prepare_cached("SELECT * FROM passages WHERE id = ?")?.query_row([id], passage)
        }))
    }

    fn postings(&self, query: &str) -> Result<Vec<i64>> {
        let mut select = self
            .0
            .prepare_cached("SELECT rowid FROM words WHERE words MATCH ? ORDER BY rowid DESC LIMIT ?")?;
        select.query_map(params![query, MAX_POSTINGS as i64], |row| row.get(0))?.collect()
    }
}

fn progress(row: &Row<'_>) -> Result<Progress> {
    Ok(Progress { stamp: row.get(1)?, next: row.get(2)? })
}

fn passage(row: &Row<'_>) -> Result<(i64, Passage)> {
    Ok((row.get(0)?, Passage { source: row.get(1)?, at: row.get(2)?, text: row.get(3)?, saved: row.get(4)? }))
}
