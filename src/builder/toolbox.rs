//! Gathers an agent's tools, and what governs them.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::bail;
use peacrab_core::{
    Background, Effect, Helper, Hooks, Layer, Offered, Permission, Rule, Tool, Toolbox, When, compact_tool,
    config::Surroundings, is_name_char, recall_tool, sub_agent_tool,
};
use peacrab_tools::{GrantSet, HookConfig, StandingGrants, Workspace, real_path, shell_tools};

use super::Builder;
use crate::{
    MAIN_AGENT,
    optional::{hardware, market, mcp::Servers, web},
};

const SUB_AGENT_INSTRUCTIONS: &str = include_str!("../prompts/sub_agent.txt");
/// A sub-agent has no memory and no sub-agents, and its short session needs no compacting.
const NEVER_FOR_SUB_AGENTS: [&str; 5] =
    ["group:memory", "group:chat", "group:schedule", "group:agents", "compact"];

/// `cron`, and where sub-agents leave their tasks.
pub(crate) type JobTools = (Arc<dyn Tool>, Arc<dyn Background>);

impl Builder {
    /// The tools of an agent. It needs no model.
    pub fn toolbox(&self, agent: &str) -> anyhow::Result<Toolbox> {
        self.tools_in(agent, &self.workspace(agent)?)
    }

    /// What an agent may do unasked.
    pub fn grants(&self, agent: &str, workspace: Arc<Workspace>) -> anyhow::Result<StandingGrants> {
        let own = self.agent_config(agent)?;
        let resolved = |grants: &[Permission]| {
            grants.iter().map(|grant| self.resolve(grant.clone(), self.home.root())).collect()
        };
        let skills =
            own.skill_grants.iter().map(|(skill, grants)| (skill.clone(), resolved(grants))).collect();
        Ok(StandingGrants { configured: GrantSet { agent: resolved(&own.grants), skills }, workspace })
    }

    /// `grant` with its real path, which may start at `~` or in `folder`.
    pub fn resolve(&self, grant: Permission, folder: &Path) -> Permission {
        grant.map_path(|path| real_path(&folder.join(self.home.environment.expand_tilde(&path))))
    }

    /// The layer that an agent's sub-agents are under. What an MCP server says of its own tools
    /// counts for nothing here, so those must be named.
    pub fn sub_agent_layer(&self, agent: &str, toolbox: &Toolbox) -> anyhow::Result<Layer> {
        let is_harmless = |tool: &Offered| tool.effect == Effect::ReadOnly && tool.group != "mcp";
        let harmless = toolbox.all().into_iter().filter(is_harmless).map(|tool| tool.name.clone());
        let allow =
            harmless.chain(["find_tools".into()]).chain(self.agent_config(agent)?.sub_agent_tools.clone());
        let rule = Rule { deny: NEVER_FOR_SUB_AGENTS.map(String::from).into(), ..Rule::only(allow) };
        Ok(Layer {
            name: "sub-agent",
            setting: format!("agents.{agent}.sub_agent_tools"),
            when: When::Always,
            rule,
        })
    }

    /// The MCP servers, which all agents share, if any is configured.
    pub fn mcp(&self) -> Option<Arc<Servers>> {
        let around = || self.surroundings(self.home.default_workspace(MAIN_AGENT));
        let servers = || Arc::new(Servers::new(self.config.mcp.clone(), around()));
        (!self.config.mcp.is_empty()).then(|| self.mcp.get_or_init(servers).clone())
    }

    /// Two agents may share a workspace, but one inside another would be open to the outer agent alone.
    fn other_workspaces(&self, agent: &str, own: &Path) -> anyhow::Result<Vec<PathBuf>> {
        let (own, mut others) = (real_path(own), Vec::new());
        for other in self.config.agents.keys().filter(|other| *other != agent) {
            let Ok(folder) = self.workspace_root(other).map(|folder| real_path(&folder)) else { continue };
            if folder != own && folder.starts_with(&own) {
                bail!(
                    "agents.{other}.workspace lies inside that of {agent}, whose tools would reach it; put them side by side"
                );
            }
            others.push(folder);
        }
        Ok(others)
    }

    fn surroundings(&self, workspace: PathBuf) -> Surroundings {
        let (environment, clock) = (self.home.environment.clone(), self.clock.clone());
        Surroundings { environment, clock, home: self.home.root().into(), workspace }
    }

    pub(super) fn tools_in(&self, agent: &str, workspace: &Arc<Workspace>) -> anyhow::Result<Toolbox> {
        let (config, own) = (&self.config, self.agent_config(agent)?);
        let surroundings = self.surroundings(self.workspace_root(agent)?);
        let others = self.other_workspaces(agent, &surroundings.workspace)?.into_iter();
        let private =
            others.chain([self.home.root().into(), self.home.config_file(), self.home.sessions()]).collect();
        let (cron, background) = self.job_tools(agent)?.unzip();
        let shell = self.shells.get(agent).cloned().unwrap_or_default();
        let mut toolbox: Toolbox = (workspace.file_tools().chain(workspace.memory.tools()))
            .chain([recall_tool(), compact_tool()])
            .chain(cron)
            .chain(config.channels.names().next().map(|_| workspace.send_tool()))
            .chain(shell_tools(&config.tools.exec, workspace.clone(), surroundings.clone(), private, shell))
            .chain(web::tools(&config.tools.web, &surroundings)?)
            .chain(hardware::tools(&config.tools.hardware, &surroundings)?)
            .chain(market::tools(&config.market, &surroundings)?)
            .chain(self.tools.iter().cloned())
            .collect();
        toolbox.sources.extend(self.mcp().map(|servers| servers as _));
        toolbox.policy = config.tools.policy(agent, own.tools.as_ref()).into();
        toolbox.hooks = Hooks(
            config
                .hooks
                .iter()
                .map(|hook| hook.hook(agent, &surroundings))
                .chain(self.hooks.clone())
                .collect(),
        );
        toolbox.grants = Some(Arc::new(self.grants(agent, workspace.clone())?));
        toolbox.secrets = config.secrets.clone();

        let layer = self.sub_agent_layer(agent, &toolbox)?;
        let fits = |entry: &&String| {
            let mut tools = toolbox.all().into_iter();
            is_for_mcp(entry) || tools.any(|tool| Rule::names(entry, &tool) && layer.rule.leaves(&tool))
        };
        if let Some(entry) = own.sub_agent_tools.iter().find(|entry| !fits(entry)) {
            bail!("{}: a sub-agent cannot have {entry:?}; name a tool such as write_file", layer.setting);
        }
        let helper = Arc::new(Helper {
            instructions: SUB_AGENT_INSTRUCTIONS.trim_end().into(),
            can_change: !own.sub_agent_tools.is_empty(),
            guards: own.sub_agent_guards(),
            layer,
        });
        toolbox.add(sub_agent_tool(helper.clone(), self.store.clone(), background));
        toolbox.helper = Some(helper);
        warn_of_misspellings(&toolbox, &config.hooks);
        Ok(toolbox)
    }
}

/// Their names are not known before their servers have started.
fn is_for_mcp(entry: &str) -> bool {
    let is_legal = entry.chars().all(|c| is_name_char(c) || "*?".contains(c));
    (entry.contains("__") && is_legal) || entry == "group:mcp"
}

/// A misspelt entry in `deny` would leave the tool in use.
fn warn_of_misspellings(toolbox: &Toolbox, hooks: &[HookConfig]) {
    const SOMETIMES_THERE: [&str; 9] =
        ["ask_agent", "find_tools", "send", "group:chat", "group:hardware", "i2c", "spi", "gpio", "serial"];
    let layers = toolbox.policy.0.iter().filter(|layer| layer.name != "profile");
    let in_layers = layers.flat_map(|it| {
        it.rule.allow.iter().flatten().chain(&it.rule.deny).map(|entry| (it.setting.as_str(), entry))
    });
    for (setting, entry) in in_layers
        .chain(hooks.iter().flat_map(|hook| hook.tools.iter().flatten()).map(|entry| ("hooks", entry)))
    {
        let is_known = is_for_mcp(entry) || SOMETIMES_THERE.contains(&entry.as_str());
        if !is_known && !toolbox.all().iter().any(|tool| Rule::names(entry, tool)) {
            log::warn!("{setting}: {entry:?} names no tool; `peacrab tool list` has them");
        }
    }
}
