//! A conversation for a browser: its latest turns, and then each change, as server-sent events.

use std::{collections::HashMap, sync::Arc, time::Duration};

use axum::{
    extract::Query,
    http::header,
    response::{
        IntoResponse, Sse,
        sse::{Event, KeepAlive},
    },
};
use futures_util::stream;
use peacrab_core::{Anchor, Log, Position, SessionKey, Turns, read_recent, turns_before, within};
use serde::{Deserialize, Serialize};
use tokio::sync::watch;

use crate::{
    Named, Page, Result, State, aside, failed,
    live::Live,
    sessions::title,
    turn::{TurnView, last_words},
    typist::{Stroke, Typist},
};

const PAGE_TURNS: usize = 20;
/// Changes within this time go out together.
const FRAME: Duration = Duration::from_millis(40);
/// A browser lays out the whole draft for each frame, so a frame lasts once more for each this many bytes of it.
const FRAME_BYTES: usize = 16_384;
/// How often to look for what others have written: a chat app, a job, another process.
const POLL: Duration = Duration::from_secs(1);

#[derive(Serialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
enum Update {
    /// The first one.
    Opened {
        history: History,
        title: Option<String>,
        is_owners: bool,
    },
    /// A turn that is new or has changed.
    Turn {
        turn: Box<TurnView>,
    },
    /// The draft is wiped: its words are in a turn now, or a new reply begins.
    Wipe,
    Draft(Stroke),
    Note {
        text: Option<String>,
    },
}

#[derive(Default, Serialize)]
struct History {
    turns: Vec<TurnView>,
    /// What to ask for to get the turns before these, if there may be any.
    before: Option<u64>,
}

impl History {
    async fn read(log: &dyn Log, before: u64) -> Result<Self> {
        let turns = turns_before(log, before, PAGE_TURNS + 1).await?;
        let shown = &turns[turns.len().saturating_sub(PAGE_TURNS)..];
        let before = (turns.len() > PAGE_TURNS).then(|| shown[0].anchor.start);
        Ok(Self { turns: shown.iter().map(TurnView::from).collect(), before })
    }
}

#[derive(Deserialize)]
pub struct Earlier {
    before: u64,
}

pub async fn earlier(page: State, Named(session): Named, query: Query<Earlier>) -> Result<impl IntoResponse> {
    let history = History::read(&*page.log(&session).await?, query.before).await?;
    Ok(([(header::CONTENT_TYPE, "application/json")], rendered(history).await?))
}

pub async fn follow(page: State, Named(session): Named) -> Result<impl IntoResponse> {
    let (feed, opened) = Feed::open(page.0, session).await?;
    let events = stream::unfold((feed, Some(opened)), async |(mut feed, opened)| {
        // After a failure the browser connects again, and is then told the cause.
        let updates = rendered(feed.next(opened).await.ok()??).await.ok()?;
        Some((Ok::<_, std::convert::Infallible>(Event::default().data(updates)), (feed, None)))
    });
    // Otherwise nginx holds the events back.
    Ok(([("x-accel-buffering", "no")], Sse::new(events).keep_alive(KeepAlive::default())))
}

/// As JSON, which is when its Markdown becomes HTML.
async fn rendered(view: impl Serialize + Send + 'static) -> Result<String> {
    aside(move || serde_json::to_string(&view)).await?.map_err(failed)
}

struct Feed {
    page: Arc<Page>,
    session: SessionKey,
    /// Keeps the session in the registry.
    _sender: Arc<watch::Sender<Live>>,
    live: watch::Receiver<Live>,
    journal: Reading,
    /// The edition of the draft that the browser shows.
    draft: Option<(u64, Typist)>,
    note: Option<String>,
}

/// How far the browser has been told of the journal.
#[derive(Default)]
struct Reading {
    end: Position,
    /// [`Live::news`] at the time.
    news: u64,
    frontier: Anchor,
    /// By the number of their message.
    unfinished: HashMap<u64, TurnView>,
    /// The id of the open turn's message, and its last words.
    open: Option<(String, String)>,
}

impl Feed {
    async fn open(page: Arc<Page>, session: SessionKey) -> Result<(Self, Update)> {
        let (mut journal, mut history, mut is_owners) = (Reading::default(), History::default(), true);
        if let Some(log) = page.store.read(&session).await? {
            let recent = read_recent(&*log).await?;
            (journal.frontier, is_owners) = (recent.frontier(), recent.scope.unwrap_or_default().is_owner());
            history = History::read(&*log, journal.frontier.start).await?;
        }
        let (title, sender) = (title(&page, &session).await, page.live.of(&session));
        let live = sender.subscribe();
        let feed = Self { page, session, _sender: sender, live, journal, draft: None, note: None };
        Ok((feed, Update::Opened { history, title, is_owners }))
    }

    /// Waits for changes. There are no more once the server has finished its work.
    async fn next(&mut self, opened: Option<Update>) -> Result<Option<Vec<Update>>> {
        let mut updates = Vec::from_iter(opened);
        if !updates.is_empty() {
            self.read_journal(&mut updates).await?;
            self.read_draft(&mut updates);
        }
        while updates.is_empty() {
            if self.page.bus.is_shutting_down() && self.page.bus.load().0 == 0 {
                return Ok(None);
            }
            let is_quiet = within(self.page.clock.sleep(POLL), self.live.changed()).await.is_none();
            let frame = FRAME * (1 + self.live.borrow().text.len() / FRAME_BYTES) as u32;
            self.page.clock.sleep(frame).await;
            if is_quiet || self.live.borrow().news != self.journal.news {
                self.read_journal(&mut updates).await?;
            }
            self.read_draft(&mut updates);
        }
        Ok(Some(updates))
    }

    async fn read_journal(&mut self, updates: &mut Vec<Update>) -> Result<()> {
        let (news, last) = (self.live.borrow().news, &mut self.journal);
        last.news = news;
        let Some(log) = self.page.store.read(&self.session).await?.filter(|log| log.end() != last.end) else {
            return Ok(());
        };
        let mut turns = Turns::from(&*log, last.frontier).await?;
        while let Some(turn) = turns.next().await? {
            updates.push(Update::Turn { turn: Box::new((&turn).into()) });
        }
        let (rest, mut unfinished) = (turns.rest(), HashMap::new());
        for turn in rest.unfinished().map(TurnView::from) {
            if last.unfinished.get(&turn.anchor.message) != Some(&turn) {
                updates.push(Update::Turn { turn: turn.clone().into() });
            }
            unfinished.insert(turn.anchor.message, turn);
        }
        let open = rest.next_turn().map(|turn| (turn.message.id.clone(), last_words(turn)));
        *last = Reading { end: log.end(), news, frontier: rest.frontier(), unfinished, open };
        Ok(())
    }

    fn read_draft(&mut self, updates: &mut Vec<Update>) {
        let live = self.live.borrow();
        let is_ahead = |(message, words): &(String, String)| {
            *message == live.message && words.trim() != live.text.trim()
        };
        let edition = self.journal.open.as_ref().is_some_and(is_ahead).then_some(live.edition);
        if self.draft.as_ref().map(|(shown, _)| *shown) != edition {
            self.draft = edition.map(|edition| (edition, Typist::default()));
            updates.push(Update::Wipe);
        }
        updates.extend(self.draft.as_mut().and_then(|(_, it)| it.catch_up(&live.text)).map(Update::Draft));
        if self.note != live.note {
            self.note.clone_from(&live.note);
            updates.push(Update::Note { text: live.note.clone() });
        }
    }
}
