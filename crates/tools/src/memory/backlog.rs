//! Which sessions an index has yet to read, found without loading what it knows of the others.

use std::{
    collections::HashMap,
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher},
    num::Wrapping,
};

use anyhow::Result;
use peacrab_core::{Listing, SessionKey};

use super::index::{Index, Mark, Progress};

/// Starts the name of a source that is a session.
pub(super) const SESSION: &str = "session ";

pub(super) fn session_source(session: &SessionKey) -> String {
    format!("{SESSION}{}", session.name())
}

/// Drops the sessions that are gone, and has `read` go through those that are new or have grown, oldest first.
/// It gets [`Progress::next`] as it gave it the last time, and gives `None` for a journal that cannot be opened.
pub(super) async fn catch_up(
    index: &Index,
    sessions: &[Listing],
    read: impl AsyncFn(&SessionKey, Option<String>) -> Result<Option<String>>,
) -> Result<()> {
    let last = index.mark()?;
    let mut mark = Mark {
        latest: sessions.iter().map(|it| it.updated.as_second()).max().unwrap_or(0),
        sum: sessions.iter().map(weight).sum::<Wrapping<_>>().0,
    };
    let (mut due, mut known) = match recent(index, sessions, last, mark)? {
        Some(recent) => recent,
        None => (Vec::from_iter(sessions), index.sources(SESSION)?),
    };
    due.sort_by_key(|session| session.updated);
    for Listing { key, end, .. } in due {
        let source = session_source(key);
        let from = match known.remove(&source).map(|progress| (end_of(&progress), progress.next)) {
            Some((indexed, _)) if indexed == *end => continue,
            Some((indexed, next)) if indexed < *end => Some(next),
            Some(_) => index.remove(&source).map(|()| None)?,
            None => None,
        };
        match read(key, from).await? {
            Some(next) => index.set_progress(&source, Progress { stamp: end.to_string(), next })?,
            None => mark = Mark::NONE,
        }
    }
    known.keys().try_for_each(|source| index.remove(source))?;
    if mark != last {
        index.set_mark(mark)?;
    }
    Ok(())
}

type Backlog<'a> = (Vec<&'a Listing>, HashMap<String, Progress>);

/// The sessions that were written since the last time, if they account for the whole difference in the sums.
fn recent<'a>(index: &Index, sessions: &'a [Listing], last: Mark, now: Mark) -> Result<Option<Backlog<'a>>> {
    if last == Mark::NONE {
        return Ok(None);
    }
    let due: Vec<_> = sessions.iter().filter(|it| it.updated.as_second() >= last.latest).collect();
    let (mut known, mut sum) = (HashMap::new(), Wrapping(last.sum));
    for &session in &due {
        sum += weight(session);
        let source = session_source(&session.key);
        if let Some(progress) = index.progress(&source)? {
            sum -= weight(&Listing { end: end_of(&progress), ..session.clone() });
            known.insert(source, progress);
        }
    }
    Ok((sum.0 == now.sum).then_some((due, known)))
}

/// If a later compiler hashes otherwise, all sessions are compared once.
fn weight(session: &Listing) -> Wrapping<i64> {
    let hash = BuildHasherDefault::<DefaultHasher>::new().hash_one((session.key.name(), session.end));
    Wrapping(hash.cast_signed())
}

fn end_of(progress: &Progress) -> u64 {
    progress.stamp.parse().unwrap_or(u64::MAX)
}
