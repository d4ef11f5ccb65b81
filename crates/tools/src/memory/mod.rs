//! Memory: Markdown notes that the owner can edit, and a search over those and past sessions.
//!
//! Each [`Scope`] has folders and an index of its own, so none can reach another's.

mod backlog;
mod index;
mod notebook;
mod search;
mod terms;
mod tools;

use std::{path::PathBuf, sync::Arc};

use jiff::tz::TimeZone;
use peacrab_core::{Clock, Scope, SessionKey, Store, text::file_name};

use self::{index::Index, notebook::Notebook};

pub(crate) const FOLDER: &str = "memory";
pub(crate) const LASTING: &str = "memory/MEMORY.md";
/// The folder of the index that tells whose each session is. No scope's has a dot.
const SCOPES: &str = "sessions.scopes";

/// The memory of one agent.
pub struct Memory {
    agent: String,
    workspace: PathBuf,
    state: PathBuf,
    store: Arc<dyn Store>,
    clock: Arc<dyn Clock>,
    timezone: TimeZone,
    /// A search holds a blocking thread while it reads journals with another, so one runs at a time.
    searching: Arc<tokio::sync::Mutex<()>>,
}

impl Memory {
    pub(crate) fn new(
        agent: String,
        workspace: PathBuf,
        state: PathBuf,
        store: Arc<dyn Store>,
        clock: Arc<dyn Clock>,
        timezone: TimeZone,
    ) -> Arc<Self> {
        Arc::new(Self { agent, workspace, state, store, clock, timezone, searching: Arc::default() })
    }

    /// The owner's sessions that speak of `query`, best first, each with its best passage.
    pub async fn find_sessions(self: Arc<Self>, query: String) -> Result<Vec<(SessionKey, String)>, String> {
        let turn = self.searching.clone().lock_owned().await;
        blocking(move || {
            let _turn = turn;
            search::sessions(&self, &query, &tokio::runtime::Handle::current())
        })
        .await
    }

    /// Removes a deleted session from its scope's search index and history log.
    pub fn purge(&self, scope: &Scope, session: &SessionKey) -> anyhow::Result<()> {
        let notebook = self.notebook(scope);
        notebook.remove_history(session)?;
        for folder in [notebook.state, self.state.join(SCOPES)].iter().filter(|it| Index::exists(it)) {
            if !cfg!(feature = "search") {
                Index::discard(folder)?;
                continue;
            }
            let index = Index::open(folder)?;
            index.remove(&backlog::session_source(session))?;
            index.scrub()?;
        }
        Ok(())
    }

    pub(crate) fn notebook(&self, scope: &Scope) -> Notebook {
        let state = self.state.join(file_name(&scope.to_string()));
        let root = if scope.is_owner() { self.workspace.clone() } else { state.clone() };
        Notebook { root, state, now: self.clock.now().to_zoned_datetime(self.timezone.clone()) }
    }
}

pub(crate) async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> anyhow::Result<T> + Send + 'static,
) -> Result<T, String> {
    tokio::task::spawn_blocking(work)
        .await
        .map_err(|error| error.to_string())?
        .map_err(|error| format!("{error:#}"))
}
