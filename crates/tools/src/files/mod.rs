//! The file tools. Every path is resolved below a directory handle, so neither `..` nor a symlink
//! leads out of the workspace, even one that is swapped in mid-call.

mod edit;
pub(crate) mod list;
mod read;
mod search;
mod send;
mod text;
pub(crate) mod write;

use std::{
    io::{self, ErrorKind},
    path::{Path, PathBuf},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
};

use cap_std::fs::Dir;
use peacrab_core::{Caller, Effect, Tool, ToolOutput, TypedTool};
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use tokio::sync::Semaphore;

use crate::{Workspace, folder, workspace::closed_to};

/// The most that one call returns.
const PAGE_BYTES: usize = 32 * 1024;

/// Journals share the runtime's blocking threads, and must always find one.
static THREADS: Semaphore = Semaphore::const_new(48);

/// The text for the model, of a result or of a failure.
type Answer = Result<String, String>;

pub(crate) fn tools(workspace: &Arc<Workspace>) -> Vec<Arc<dyn Tool>> {
    let mut tools = vec![
        in_workspace(workspace, "read_file", read::DESCRIPTION, Effect::ReadOnly, read::run)
            .group("files")
            .build(),
        file_tool(workspace, "write_file", write::DESCRIPTION, Effect::Changes, write::run),
        file_tool(workspace, "edit_file", edit::DESCRIPTION, Effect::Changes, edit::run),
        file_tool(workspace, "list_dir", list::DESCRIPTION, Effect::ReadOnly, list::run),
    ];
    if cfg!(feature = "search") {
        tools.push(file_tool(workspace, "search_files", search::DESCRIPTION, Effect::ReadOnly, search::run));
    }
    tools
}

pub(crate) fn send_tool(workspace: &Arc<Workspace>) -> Arc<dyn Tool> {
    in_workspace(workspace, "send", send::DESCRIPTION, Effect::Changes, send::run)
        .group("chat")
        .in_chats()
        .build()
}

fn file_tool<A: JsonSchema + DeserializeOwned + Send + 'static>(
    workspace: &Arc<Workspace>,
    name: &str,
    description: &str,
    effect: Effect,
    run: fn(&Files, A) -> Answer,
) -> Arc<dyn Tool> {
    let run = move |files: &Files, arguments| run(files, arguments).map(ToolOutput::new);
    in_workspace(workspace, name, description, effect, run).group("files").build()
}

fn in_workspace<A>(
    workspace: &Arc<Workspace>,
    name: &str,
    description: &str,
    effect: Effect,
    run: impl Fn(&Files, A) -> Result<ToolOutput, String> + Copy + Send + Sync + 'static,
) -> TypedTool
where
    A: JsonSchema + DeserializeOwned + Send + 'static,
{
    let workspace = workspace.clone();
    let call = move |arguments: A, caller: Caller| {
        let (workspace, closed) = (workspace.clone(), closed_to(&caller));
        async move {
            let (caller, thread) = (CancelOnDrop::default(), THREADS.acquire().await);
            let cancelled = caller.0.clone();
            let answer = tokio::task::spawn_blocking(move || {
                let _thread = thread;
                run(&Files::open(workspace, closed, cancelled)?, arguments)
            });
            answer.await.unwrap_or_else(|error| Err(error.to_string())).map_err(ToolOutput::error)
        }
    };
    TypedTool::new(name, description, effect, call)
}

/// Tells a blocking call that its turn was stopped.
#[derive(Default)]
struct CancelOnDrop(Arc<AtomicBool>);

impl Drop for CancelOnDrop {
    fn drop(&mut self) {
        self.0.store(true, Ordering::Relaxed);
    }
}

/// The workspace, open for one call.
struct Files {
    dir: Dir,
    workspace: Arc<Workspace>,
    /// The files at the top that the caller may not change.
    closed: Vec<&'static str>,
    cancelled: Arc<AtomicBool>,
}

impl Files {
    fn open(
        workspace: Arc<Workspace>,
        closed: Vec<&'static str>,
        cancelled: Arc<AtomicBool>,
    ) -> Result<Self, String> {
        let root = &workspace.root;
        let dir = folder::create(root)
            .map_err(|error| format!("Cannot open the workspace {}: {error}.", root.display()))?;
        Ok(Self { dir, workspace, closed, cancelled })
    }

    fn is_cancelled(&self) -> bool {
        self.cancelled.load(Ordering::Relaxed)
    }

    /// `path` as the handle takes it. This only lets absolute paths into the workspace work; one
    /// that leads elsewhere stays absolute, and the handle refuses it.
    fn relative(&self, path: &str) -> PathBuf {
        let path = self.workspace.environment.expand_tilde(path.as_ref());
        let below = |root: &Path| path.strip_prefix(root).ok().map(PathBuf::from);
        let inside = path.is_absolute().then(|| {
            below(&self.workspace.root).or_else(|| below(&self.workspace.root.canonicalize().ok()?))
        });
        Some(inside.flatten().unwrap_or(path))
            .filter(|path| path != Path::new(""))
            .unwrap_or_else(|| ".".into())
    }

    fn open_file(&self, path: &Path) -> io::Result<cap_std::fs::File> {
        folder::open_file(&self.dir, path)
    }
}

/// Words an I/O error on `path` for the model.
fn explain(path: &str) -> impl Fn(io::Error) -> String {
    move |error| match error.kind() {
        ErrorKind::NotFound => format!("{path} does not exist."),
        ErrorKind::IsADirectory => format!("{path} is a folder, not a file."),
        ErrorKind::NotADirectory => format!("{path} is a file or lies below one; it is not a folder."),
        // This is how the handle refuses; the system's own refusals carry a code.
        ErrorKind::PermissionDenied if error.raw_os_error().is_none() => format!(
            "{path} leads outside the workspace, or through an absolute symlink. Only the owner can widen it, with the agent's `workspace` setting."
        ),
        _ => format!("{path}: {error}."),
    }
}
