//! The real binary in a home of its own.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Stdio,
};

use tempfile::TempDir;
use tokio::{
    io::AsyncWriteExt,
    process::{Child, Command},
};

use crate::{Dialect, FakeModel, Server};

/// A home folder whose main agent uses a [`FakeModel`].
pub struct Site {
    /// The model.
    pub model: FakeModel,
    binary: PathBuf,
    dialect: Dialect,
    folder: TempDir,
}

/// How a command ended.
#[derive(Debug)]
pub struct Ran {
    /// Its exit code, unless a signal ended it.
    pub code: Option<i32>,
    /// What it printed.
    pub stdout: String,
    /// What it reported.
    pub stderr: String,
}

impl Site {
    /// The gateway's token.
    pub const TOKEN: &str = "token-for-tests";

    /// A new home for `binary`, or for the one at the absolute path in `$PEACRAB_BIN`.
    pub fn new(binary: impl Into<PathBuf>, dialect: Dialect) -> Self {
        let folder = TempDir::new().expect("a temporary folder");
        let binary = std::env::var_os("PEACRAB_BIN").map_or_else(|| binary.into(), PathBuf::from);
        let site = Self { model: FakeModel::start(), binary, dialect, folder };
        fs::create_dir_all(site.workspace()).expect("a workspace");
        site.configure("");
        site
    }

    /// Rewrites the configuration with these extra lines, which use dotted keys.
    pub fn configure(&self, extra: &str) {
        let provider: String = self
            .model
            .provider(self.dialect)
            .lines()
            .map(|line| format!("providers.fake.{line}\n"))
            .collect();
        let gateway = format!("gateway.listen = \"127.0.0.1:0\"\ngateway.token = \"{}\"", Self::TOKEN);
        self.write_config(format!("{provider}agents.main.model = \"fake/m\"\n{gateway}\n{extra}\n"));
    }

    /// Replaces the whole configuration.
    pub fn write_config(&self, config: impl AsRef<[u8]>) {
        fs::write(self.home().join("config.toml"), config).expect("a writable home");
    }

    /// What `$PEACRAB_HOME` is set to.
    pub fn home(&self) -> PathBuf {
        self.folder.path().join(".peacrab")
    }

    /// The main agent's workspace.
    pub fn workspace(&self) -> PathBuf {
        self.home().join("workspace")
    }

    /// Writes a file in the workspace.
    pub fn put(&self, path: impl AsRef<Path>, content: impl AsRef<[u8]>) {
        let path = self.workspace().join(path);
        fs::create_dir_all(path.parent().expect("a folder"))
            .and_then(|()| fs::write(path, content))
            .expect("a writable home");
    }

    /// Reads a file in the workspace.
    pub fn get(&self, path: &str) -> Vec<u8> {
        fs::read(self.workspace().join(path)).expect("the file exists")
    }

    /// The journal of one of the main agent's sessions, if its name is plain.
    pub fn journal(&self, session: &str) -> PathBuf {
        self.home().join(format!("sessions/main/{session}.jsonl"))
    }

    /// Any program, with this home and none of the caller's environment but its `PATH`.
    pub fn program(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        let mut command = Command::new(program);
        command
            .env_clear()
            .envs(std::env::var_os("PATH").map(|path| ("PATH", path)))
            .env("HOME", self.folder.path());
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()).kill_on_drop(true);
        command
    }

    /// The binary, with these arguments.
    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = self.program(&self.binary);
        command.args(arguments);
        command
    }

    /// Runs the binary to its end.
    pub async fn run(&self, arguments: &[&str]) -> Ran {
        Ran::of(&mut self.command(arguments)).await
    }

    /// Runs the binary with this on its stdin.
    pub async fn pipe(&self, arguments: &[&str], input: impl AsRef<[u8]>) -> Ran {
        let mut child = self.command(arguments).stdin(Stdio::piped()).spawn().expect("it starts");
        // It may rightly stop reading early.
        _ = child.stdin.take().expect("a pipe").write_all(input.as_ref()).await;
        Ran::wait(child).await
    }

    /// Runs one turn with `peacrab ask`.
    pub async fn ask(&self, session: &str, text: &str) -> Ran {
        self.run(&["ask", "--session", session, text]).await
    }

    /// Starts `peacrab serve` and waits until it listens.
    pub async fn serve(&self) -> Server {
        Server::start(&mut self.command(&["serve"])).await
    }
}

impl Ran {
    /// Runs a command to its end.
    pub async fn of(command: &mut Command) -> Self {
        Self::wait(command.spawn().expect("it starts")).await
    }

    /// Waits for a command that is running.
    pub async fn wait(child: Child) -> Self {
        let output = child.wait_with_output().await.expect("it ends");
        let text = |bytes| String::from_utf8(bytes).expect("its output is UTF-8");
        Self { code: output.status.code(), stdout: text(output.stdout), stderr: text(output.stderr) }
    }

    /// Its stdout, less the last newline. Panics unless it succeeded.
    #[track_caller]
    pub fn answer(&self) -> &str {
        assert_eq!(self.code, Some(0), "{self:#?}");
        self.stdout.trim_end()
    }

    /// Its stderr. Panics unless it failed.
    #[track_caller]
    pub fn error(&self) -> &str {
        assert_eq!(self.code, Some(1), "{self:#?}");
        &self.stderr
    }
}
