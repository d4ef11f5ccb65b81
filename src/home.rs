use std::{
    fs, io,
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::ensure;
use peacrab_core::config::Environment;
use peacrab_os::files::create_private_folder;
use peacrab_store::{FileLedger, FileStore, OsDisk};

use crate::MAIN_AGENT;

/// Of all in the folder that has no version of its own. A release that changes any of that first writes
/// its number to the file `format`.
const FORMAT: u32 = 1;

/// The folder that holds all state, and the environment that goes with it.
#[derive(Clone)]
pub struct Home {
    root: PathBuf,
    pub(crate) environment: Environment,
}

impl Home {
    /// `$PEACRAB_HOME`, or `~/.peacrab`, with this process's environment.
    pub fn from_environment() -> anyhow::Result<Self> {
        let variables =
            std::env::vars_os().filter_map(|(k, v)| Some((k.into_string().ok()?, v.into_string().ok()?)));
        let (environment, root): (Environment, _) = (variables.collect(), std::env::var_os("PEACRAB_HOME"));
        let root = root.filter(|root| !root.is_empty()).unwrap_or("~/.peacrab".into());
        Self::at(&environment.expand_tilde(root.as_ref()), environment)
    }

    /// A home at `root` that sees only these variables.
    pub fn new(root: &Path, variables: impl IntoIterator<Item = (String, String)>) -> anyhow::Result<Self> {
        Self::at(root, variables.into_iter().collect())
    }

    fn at(root: &Path, environment: Environment) -> anyhow::Result<Self> {
        let root = std::path::absolute(root)?;
        let stated = fs::read_to_string(root.join("format")).ok().and_then(|text| text.trim().parse().ok());
        let format = stated.unwrap_or(FORMAT);
        ensure!(
            format <= FORMAT,
            "{} has format {format}, from a newer peacrab. Upgrade to open it",
            root.display()
        );
        Ok(Self { root, environment })
    }

    /// The folder itself.
    pub fn root(&self) -> &Path {
        &self.root
    }

    /// The variables that its settings refer to.
    pub fn environment(&self) -> &Environment {
        &self.environment
    }

    /// Makes the folder, readable by its owner alone, if it is not there.
    pub fn create(&self) -> io::Result<()> {
        create_private_folder(&self.root)
    }

    /// The configuration file.
    pub fn config_file(&self) -> PathBuf {
        self.root.join("config.toml")
    }

    /// Holds the name of the local model that a first run settled on.
    pub fn local_model_file(&self) -> PathBuf {
        self.root.join("local-model")
    }

    /// The journals.
    pub fn store(&self) -> FileStore {
        FileStore::new(self.sessions(), Arc::new(OsDisk))
    }

    /// The charges.
    pub fn ledger(&self) -> FileLedger {
        FileLedger::new(self.usage(), Arc::new(OsDisk))
    }

    /// What each chat account keeps: its messages in transit, and its pairings.
    pub fn channels(&self) -> PathBuf {
        self.root.join("channels")
    }

    pub(crate) fn schedule(&self) -> PathBuf {
        self.root.join("schedule")
    }

    pub(crate) fn usage(&self) -> PathBuf {
        self.root.join("usage")
    }

    pub(crate) fn sessions(&self) -> PathBuf {
        self.root.join("sessions")
    }

    /// What agents keep out of their tools' reach.
    pub(crate) fn agent_state(&self) -> PathBuf {
        self.root.join("agents")
    }

    /// The folder of an agent whose configuration names none.
    pub fn default_workspace(&self, agent: &str) -> PathBuf {
        self.root.join(if agent == MAIN_AGENT { "workspace".into() } else { format!("workspace-{agent}") })
    }
}
