//! A search first brings the index up to date, so turns pay nothing for it.

use std::collections::{HashMap, HashSet};

use anyhow::{Result, ensure};
use jiff::Timestamp;
use peacrab_core::{Entry, Event, IsForgotten, Listing, Log, Scope, SessionKey, Turn, Turns, text::preview};
use peacrab_os::files::create_private_folder;
use serde_json::Value;
use tokio::runtime::Handle;

use super::{
    FOLDER, Memory, SCOPES,
    backlog::{SESSION, catch_up, session_source},
    index::{Index, Passage, Progress},
    notebook::{HISTORY, Notebook, is_note},
    terms,
};
use crate::folder;

const MAX_HITS: usize = 8;
/// How far to look for hits that are not hidden.
const MAX_EXAMINED: usize = 500;
const PASSAGES_READ: usize = 12;
const PASSAGE_BYTES: usize = 2000;
const SHOWN_BYTES: usize = 500;

/// The best passages as lines for the model.
pub(super) fn search(memory: &Memory, scope: &Scope, query: &str, runtime: &Handle) -> Result<String> {
    let terms = terms::of_query(query);
    ensure!(!terms.is_empty(), "The query has no words.");
    let hits = find(memory, scope, &terms, MAX_HITS, runtime)?;
    let line = |(id, hit): &(i64, Passage)| {
        let at = hit.at.and_then(|at| Timestamp::from_millisecond(at).ok());
        let date = at.map(|at| format!(", {}", at.to_zoned_datetime(memory.timezone.clone()).date()));
        format!("[hit {id}, {}{}] {}\n", hit.source, date.unwrap_or_default(), excerpt(&hit.text, &terms))
    };
    Ok(if hits.is_empty() { "Nothing found.".into() } else { hits.iter().map(line).collect() })
}

/// The owner's sessions that speak of `query`, best first, each with its best passage.
pub(super) fn sessions(memory: &Memory, query: &str, runtime: &Handle) -> Result<Vec<(SessionKey, String)>> {
    let (terms, mut seen) = (terms::of_query(query), HashSet::new());
    let hits = find(memory, &Scope::Owner, &terms, MAX_EXAMINED, runtime)?;
    let sessions = hits.iter().filter_map(|(_, hit)| {
        let name = hit.source.strip_prefix(SESSION).filter(|name| seen.insert(*name))?;
        Some((SessionKey::new(&memory.agent, name), excerpt(&hit.text, &terms)))
    });
    Ok(sessions.collect())
}

/// It blocks, and needs another thread to be running the `runtime`.
fn find(
    memory: &Memory,
    scope: &Scope,
    terms: &[(String, bool)],
    count: usize,
    runtime: &Handle,
) -> Result<Vec<(i64, Passage)>> {
    let notebook = memory.notebook(scope);
    let forgotten = notebook.forgotten()?;
    let sessions = sessions_of(memory, scope, runtime)?;
    Index::with(&notebook.state, |index| {
        index.write(|| {
            runtime.block_on(index_sessions(memory, scope, index, &sessions))?;
            let mut stale = index.sources(FOLDER)?;
            index_notes(&notebook, index, &mut stale)?;
            Ok(stale.keys().try_for_each(|source| index.remove(source))?)
        })?;
        let found = index
            .find(terms)?
            .take(MAX_EXAMINED)
            .filter(|passage| !passage.as_ref().is_ok_and(|(_, passage)| is_hidden(passage, &forgotten)));
        Ok(found.take(count).collect::<rusqlite::Result<_>>()?)
    })
}

/// A hit with what follows it in its turn or note.
pub(super) fn read_hit(memory: &Memory, scope: &Scope, hit: i64) -> Result<String> {
    let notebook = memory.notebook(scope);
    let (forgotten, mut passages) =
        (notebook.forgotten()?, Index::open(&notebook.state)?.following(hit, PASSAGES_READ + 1)?);
    let next = passages.get(PASSAGES_READ).map(|(id, _)| format!("\n[Read on with hit={id}.]"));
    passages.truncate(PASSAGES_READ);
    passages.retain(|(_, passage)| !is_hidden(passage, &forgotten));
    ensure!(!passages.is_empty(), "There is no hit {hit}. Search again.");
    Ok(passages.iter().map(|(_, passage)| passage.text.as_str()).chain(next.as_deref()).collect())
}

fn is_hidden(Passage { at, text, saved, .. }: &Passage, is_forgotten: &IsForgotten) -> bool {
    at.and_then(|at| Timestamp::from_millisecond(at).ok())
        .is_some_and(|at| is_forgotten(text, at) || is_forgotten(saved, at))
}

/// Takes each note that still exists out of `stale`.
fn index_notes(notebook: &Notebook, index: &Index, stale: &mut HashMap<String, Progress>) -> Result<()> {
    let Ok(dir) = folder::open(&notebook.root) else { return Ok(()) };
    // The history log only retells sessions, which are indexed in full.
    for (path, metadata) in folder::walk(&dir, FOLDER.as_ref())?
        .iter()
        .filter(|(path, _)| is_note(path) && !path.starts_with(HISTORY))
    {
        let (source, stamp) = (path.display().to_string(), folder::stamp(metadata));
        match stale.remove(&source) {
            Some(progress) if progress.stamp == stamp => continue,
            Some(_) => index.remove(&source)?,
            None => {}
        }
        let text = folder::read_text(&dir, path).unwrap_or_else(|error| {
            log::warn!("leaving {source} out of the search: {error}");
            String::new()
        });
        for text in text.split_inclusive('\n').filter(|line| !line.trim().is_empty()).flat_map(pieces) {
            index.add(&Passage {
                source: source.clone(),
                at: None,
                text: text.into(),
                saved: String::new(),
            })?;
        }
        index.set_progress(&source, Progress { stamp, next: String::new() })?;
    }
    Ok(())
}

async fn index_sessions(memory: &Memory, scope: &Scope, index: &Index, sessions: &[Listing]) -> Result<()> {
    catch_up(index, sessions, async |key, from| {
        let Some(log) = open(memory, key).await else { return Ok(None) };
        let from = from.as_deref().map(serde_json::from_str).transpose()?.unwrap_or_default();
        let (source, mut turns) = (session_source(key), Turns::from(&*log, from).await?);
        while let Some(turn) = turns.next().await?
            && turns.rest().scope.as_ref().is_none_or(|with| with == scope)
        {
            passages(&source, &turn).iter().try_for_each(|passage| index.add(passage))?;
        }
        Ok(Some(serde_json::to_string(&turns.rest().frontier())?))
    })
    .await
}

/// Those that may be the scope's. Guests share an index of whose each session is, or every one of them would read
/// all the others' journals.
fn sessions_of(memory: &Memory, scope: &Scope, runtime: &Handle) -> Result<Vec<Listing>> {
    let mut sessions = runtime.block_on(memory.store.list(&memory.agent))?;
    if scope.is_owner() {
        return Ok(sessions);
    }
    let whose = async |key: &SessionKey, _| {
        let Some(log) = open(memory, key).await else { return Ok(None) };
        Ok(Some(scope_of(&*log).await?.as_ref().map(Scope::to_string).unwrap_or_default()))
    };
    let folder = memory.state.join(SCOPES);
    create_private_folder(&folder)?;
    let own = Index::with(&folder, |index| {
        index.write(|| runtime.block_on(catch_up(index, &sessions, &whose)))?;
        Ok(index.sources_at(&scope.to_string())?)
    })?;
    let own: HashSet<_> = own.iter().filter_map(|source| source.strip_prefix(SESSION)).collect();
    sessions.retain(|session| own.contains(session.key.name()));
    Ok(sessions)
}

/// That of its first message, which is usually all that has to be parsed.
async fn scope_of(log: &dyn Log) -> Result<Option<Scope>> {
    let scope = |record: &Vec<u8>| match serde_json::from_slice::<Entry>(record).ok()?.event {
        Event::Message(message) => Some(message.scope),
        _ => None,
    };
    for start in (0..log.end()).step_by(log.page() as usize) {
        if let Some(scope) = log.read(start..log.end().min(start + log.page())).await?.iter().find_map(scope)
        {
            return Ok(Some(scope));
        }
    }
    Ok(None)
}

/// A journal that cannot be opened must not hide all the others.
async fn open(memory: &Memory, session: &SessionKey) -> Option<Box<dyn Log>> {
    memory.store.read(session).await.inspect_err(|error| log::warn!("{error}")).unwrap_or(None)
}

fn passages(source: &str, turn: &Turn) -> Vec<Passage> {
    // A turn whose message is lost has no known scope.
    if turn.message.local_time.is_empty() || turn.command_output.is_some() {
        return Vec::new();
    }
    let facts = turn.calls().filter_map(|(call, _)| {
        let (_, field) =
            [("remember", "fact"), ("forget", "text")].into_iter().find(|(tool, _)| *tool == call.name)?;
        Some(serde_json::from_str::<Value>(&call.arguments).ok()?[field].as_str()?.to_owned())
    });
    let (saved, at) = (facts.collect::<Vec<_>>().join("\n"), Some(turn.arrived.as_millisecond()));
    let said: Vec<_> = turn.rounds.iter().map(|round| round.reply.text()).collect();
    let text = format!("User: {}\nAssistant: {}", turn.message.words(), said.join(" ").trim());
    pieces(&text)
        .map(|text| Passage { source: source.into(), at, text: text.into(), saved: saved.clone() })
        .collect()
}

/// `text` in pieces that end between words where they can.
fn pieces(mut text: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let mut end = text.floor_char_boundary(PASSAGE_BYTES);
        if end < text.len() {
            end = text[..end].rfind(|c: char| !c.is_alphanumeric()).filter(|at| *at > end / 2).unwrap_or(end);
        }
        let piece;
        (piece, text) = text.split_at(end);
        (!piece.is_empty()).then_some(piece)
    })
}

/// The part of a passage where most of the terms are.
fn excerpt(text: &str, terms: &[(String, bool)]) -> String {
    let starts = (0..text.len().saturating_sub(SHOWN_BYTES / 2).max(1))
        .step_by(SHOWN_BYTES / 4)
        .map(|at| text.floor_char_boundary(at));
    let matches = |start: &usize| {
        let shown = text[*start..text.floor_char_boundary(start + SHOWN_BYTES * 3 / 4)].to_lowercase();
        terms.iter().filter(|(term, _)| shown.contains(term)).map(|(term, _)| term.len()).sum::<usize>()
    };
    let start = if text.len() <= SHOWN_BYTES { 0 } else { starts.rev().max_by_key(matches).unwrap_or(0) };
    format!("{}{}", if start > 0 { "…" } else { "" }, preview(&text[start..], SHOWN_BYTES))
}
