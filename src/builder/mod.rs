mod apart;
#[cfg(feature = "import")]
mod import;
mod models;
mod toolbox;

use std::{
    collections::BTreeMap,
    path::PathBuf,
    sync::{Arc, OnceLock},
};

use anyhow::{Context, ensure};
use jiff::tz::TimeZone;
use peacrab_core::{
    Agent, Clock, Cluster, Folders, Hook, Layer, Ledger, Rule, Store, SystemClock, Tool, When, hand_off_tool,
};
use peacrab_gateway::Bus;
use peacrab_providers::Cooldowns;
use peacrab_schedule::Book;
use peacrab_tools::{Setup, ShellState, Workspace, real_path};

use self::models::Models;
pub use self::models::{FirstModel, NO_LOCAL_MODELS, NoModel};
pub(crate) use self::toolbox::JobTools;
use crate::{Config, Home, Peacrab, config::AgentConfig, optional::mcp, zone};

const INSTRUCTIONS: &str = include_str!("../prompts/agent.txt");

/// Turns a configuration into running agents.
#[derive(Clone)]
pub struct Builder {
    pub(crate) home: Home,
    pub(crate) config: Arc<Config>,
    /// Where agents keep their files, if not where the configuration says.
    apart: Option<Home>,
    only_agent: Option<String>,
    model: Option<String>,
    instructions: String,
    tools: Vec<Arc<dyn Tool>>,
    hooks: Vec<Arc<dyn Hook>>,
    mcp: Arc<OnceLock<Arc<mcp::Servers>>>,
    /// By agent.
    shells: BTreeMap<String, ShellState>,
    /// The one that the first configuration named.
    pub(crate) cluster: Option<Arc<dyn Cluster>>,
    pub(crate) store: Arc<dyn Store>,
    pub(crate) ledger: Arc<dyn Ledger>,
    cooldowns: Arc<Cooldowns>,
    pub(crate) jobs: Book,
    pub(crate) clock: Arc<dyn Clock>,
}

impl Builder {
    /// Starts from the configuration in `home`.
    pub fn new(home: Home) -> anyhow::Result<Self> {
        Ok(Self::with_config(Config::load(&home)?, home))
    }

    /// Starts from a configuration that need not be the one in the file.
    pub fn with_config(config: Config, home: Home) -> Self {
        let (store, ledger, jobs) = match &config.joined {
            Some(cluster) => (cluster.store(), cluster.ledger(), Book::shared(cluster.jobs())),
            None => (Arc::new(home.store()) as _, Arc::new(home.ledger()) as _, Book::new(home.schedule())),
        };
        Self {
            cluster: config.joined.clone(),
            cooldowns: Arc::new(Cooldowns::new(home.root().join("cooldowns.json"))),
            ledger,
            jobs,
            home,
            shells: config.agents.keys().map(|name| (name.clone(), ShellState::default())).collect(),
            config: config.into(),
            apart: None,
            only_agent: None,
            model: None,
            instructions: INSTRUCTIONS.trim_end().into(),
            tools: Vec::new(),
            hooks: Vec::new(),
            mcp: Arc::default(),
            store,
            clock: Arc::new(SystemClock),
        }
    }

    /// The same builder with another configuration. Jobs and unchanged MCP servers carry over.
    pub(crate) fn reconfigured(&self, config: Config) -> Self {
        let shell = |name: &String| (name.clone(), self.shells.get(name).cloned().unwrap_or_default());
        let shells = config.agents.keys().map(shell).collect();
        let next = Self { config: config.into(), shells, mcp: Arc::default(), ..self.clone() };
        if let Some((servers, earlier)) = next.mcp().zip(self.mcp.get()) {
            servers.inherit(earlier);
        }
        next
    }

    /// Gives every agent one more tool.
    pub fn tool(mut self, tool: Arc<dyn Tool>) -> Self {
        self.tools.push(tool);
        self
    }

    /// Lets `hook` see every agent's calls, after those in the configuration.
    pub fn hook(mut self, hook: Arc<dyn Hook>) -> Self {
        self.hooks.push(hook);
        self
    }

    /// Starts every agent's system prompt with this, in place of the built-in words.
    pub fn instructions(self, text: &str) -> Self {
        Self { instructions: text.trim().into(), ..self }
    }

    /// Uses this `provider/model` alone, in place of the configured ones and their fallbacks.
    pub fn model(self, name: &str) -> Self {
        Self { model: Some(name.into()), ..self }
    }

    /// Builds only this agent, so that the others need no keys.
    pub fn only_agent(self, name: &str) -> Self {
        Self { only_agent: Some(name.into()), ..self }
    }

    /// Keeps the journals somewhere other than the home folder.
    pub fn store(self, store: Arc<dyn Store>) -> Self {
        Self { store, ..self }
    }

    /// Takes the time from this clock.
    pub fn clock(self, clock: Arc<dyn Clock>) -> Self {
        Self { clock, ..self }
    }

    /// The home that it builds in.
    pub fn home(&self) -> &Home {
        &self.home
    }

    /// The configuration that it read.
    pub fn config(&self) -> &Config {
        &self.config
    }

    /// The journals: the cluster's if there is one.
    pub fn journals(&self) -> &Arc<dyn Store> {
        &self.store
    }

    /// The charges: the cluster's if there is one.
    pub fn ledger(&self) -> &Arc<dyn Ledger> {
        &self.ledger
    }

    /// The cluster that it is a part of.
    pub fn cluster(&self) -> Option<&Arc<dyn Cluster>> {
        self.cluster.as_ref()
    }

    /// The folders that all nodes of a cluster must share.
    pub(crate) fn shared_folders(&self) -> anyhow::Result<Folders> {
        let workspaces = self
            .config
            .agents
            .keys()
            .map(|it| Ok((format!("the workspace of {it}"), self.workspace_root(it)?)));
        workspaces.chain([Ok(("the folder of memory and grants".into(), self.home.agent_state()))]).collect()
    }

    /// Builds the agents. Nothing is called or written until one gets a message.
    pub fn build(self) -> anyhow::Result<Peacrab> {
        Ok(Peacrab { bus: Bus::new(self.agents()?, self.store, self.clock, self.config.gateway.capacity()) })
    }

    pub(crate) fn agents(&self) -> anyhow::Result<BTreeMap<String, Arc<Agent>>> {
        let timezone = self.timezone()?;
        let names =
            self.only_agent.as_ref().map_or_else(|| self.config.agents.keys().collect(), |name| vec![name]);
        names
            .into_iter()
            .map(|name| Ok((name.clone(), Arc::new(self.agent(name, timezone.clone())?))))
            .collect()
    }

    /// The files of an agent.
    pub fn workspace(&self, agent: &str) -> anyhow::Result<Arc<Workspace>> {
        Ok(Workspace::new(Setup {
            agent: agent.into(),
            root: self.workspace_root(agent)?,
            state: self.apart.as_ref().unwrap_or(&self.home).agent_state(),
            store: self.store.clone(),
            clock: self.clock.clone(),
            timezone: self.timezone()?,
            environment: self.home.environment.clone(),
        }))
    }

    /// The configured zone, or the system's.
    pub fn timezone(&self) -> anyhow::Result<TimeZone> {
        let Some(name) = &self.config.timezone else { return Ok(zone::system()) };
        let name = name.resolve("timezone", &self.home.environment)?;
        let unknown =
            || format!("timezone: this system knows no zone {name:?}; use a name like \"Asia/Shanghai\"");
        zone::named(&name).with_context(unknown)
    }

    /// Those that it may ask can ask no further, so tasks never go round in a circle.
    fn agent(&self, name: &str, timezone: TimeZone) -> anyhow::Result<Agent> {
        let mut agent = self.agent_alone(name, timezone.clone())?;
        let colleagues = self.agent_config(name)?.may_ask.iter().map(|other| {
            let setting = format!("agents.{name}.may_ask");
            let colleague = self.agent_alone(other, timezone.clone()).context(setting.clone())?;
            let rule = Rule {
                allow: None,
                deny: ["group:agents", "group:chat", "group:schedule"].map(String::from).into(),
            };
            let tools =
                colleague.tools.narrowed(Layer { name: "sub-agent", setting, when: When::Always, rule });
            Ok((other.clone(), Arc::new(Agent { tools, ..colleague })))
        });
        let colleagues: BTreeMap<_, _> = colleagues.collect::<anyhow::Result<_>>()?;
        if !colleagues.is_empty() {
            agent.tools.add(hand_off_tool(colleagues, self.store.clone()));
        }
        Ok(agent)
    }

    fn agent_alone(&self, name: &str, timezone: TimeZone) -> anyhow::Result<Agent> {
        let (config, Models { primary: model, light, senses, catalogue }) =
            (self.agent_config(name)?, self.models(name, &timezone)?);
        let (workspace, limits) = (self.workspace(name)?, config.limits());
        Ok(Agent {
            instructions: self.instructions.clone(),
            tools: self.tools_in(name, &workspace)?,
            notes: Some(workspace),
            guards: config.guards(),
            light_model: light,
            ledger: self.ledger.clone(),
            mid_turn: config.mid_turn,
            catalogue,
            senses,
            model,
            limits,
            timezone,
        })
    }

    pub(crate) fn agent_config(&self, name: &str) -> anyhow::Result<&AgentConfig> {
        self.config.agents.get(name).with_context(|| {
            let known: Vec<_> = self.config.agents.keys().map(String::as_str).collect();
            format!("there is no agent {name:?}; the agents are: {}", known.join(", "))
        })
    }

    pub(crate) fn workspace_root(&self, agent: &str) -> anyhow::Result<PathBuf> {
        if let Some(apart) = &self.apart {
            return Ok(apart.default_workspace(agent));
        }
        let Some(setting) = &self.agent_config(agent)?.workspace else {
            return Ok(self.home.default_workspace(agent));
        };
        let field = format!("agents.{agent}.workspace");
        let path = self.home.root().join(
            self.home.environment.expand_tilde(setting.resolve(&field, &self.home.environment)?.as_ref()),
        );
        let private = [
            self.home.config_file(),
            self.home.sessions(),
            self.home.agent_state(),
            self.home.usage(),
            self.home.schedule(),
            self.home.channels(),
            self.home.root().join(mcp::FOLDER),
        ]
        .map(|path| real_path(&path));
        let (workspace, home) = (real_path(&path), real_path(self.home.root()));
        let overlaps = |private: &PathBuf| private.starts_with(&workspace) || workspace.starts_with(private);
        ensure!(
            !home.starts_with(&workspace) && !private.iter().any(overlaps),
            "{field}: {} would let tools read peacrab's keys and sessions; choose a folder that does not hold {}",
            path.display(),
            self.home.root().display()
        );
        Ok(path)
    }
}
