//! `config.toml`. Most tables have their types in the crates that use them.

mod agent;
mod file;
mod gateway;
mod layout;
mod locate;
mod unknown;
mod values;

use std::{collections::BTreeMap, num::NonZeroU16, sync::Arc};

use anyhow::{anyhow, bail};
use peacrab_channels::{ChannelsConfig, Links, RouteConfig};
use peacrab_core::{Caps, Cluster, Secrets, config::Setting};
use peacrab_providers::{ModelConfig, ProviderConfig};
use peacrab_schedule::{HeartbeatConfig, WebhookConfig};
use peacrab_telemetry::TelemetryConfig;
use peacrab_tools::HookConfig;
use schemars::JsonSchema;
use serde::Deserialize;
use toml_edit::{Document, Formatted, visit::Visit};

use self::unknown::Unknown;
pub(crate) use self::{
    agent::AgentConfig,
    file::{read, replace},
    locate::line_of_error,
};
pub use self::{file::set_key, gateway::GatewayConfig};
use crate::{
    Home, MAIN_AGENT,
    optional::{cluster, market::MarketConfig, mcp::ServerConfig},
    policy::ToolsConfig,
    secrets,
};

/// The whole configuration. Every part is optional.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Config {
    /// Such as `"Asia/Shanghai"`. Default: the system's.
    pub(crate) timezone: Option<Setting>,
    /// Servers of models.
    pub(crate) providers: BTreeMap<String, ProviderConfig>,
    /// Facts about models.
    pub(crate) models: BTreeMap<String, ModelConfig>,
    /// Caps on all agents together.
    pub(crate) spending: Caps,
    /// Agents.
    pub(crate) agents: BTreeMap<String, AgentConfig>,
    /// Tools, and who gets them.
    pub(crate) tools: ToolsConfig,
    /// Which agent answers in which chat.
    pub(crate) routes: Vec<RouteConfig>,
    /// Each person's ids on several channels, as `CHANNEL:ID`.
    pub(crate) links: Links,
    /// Commands that watch calls and replies.
    pub(crate) hooks: Vec<HookConfig>,
    /// Sources of prices.
    pub(crate) market: MarketConfig,
    /// MCP servers.
    pub(crate) mcp: BTreeMap<String, ServerConfig>,
    /// The checklist that runs by itself.
    pub(crate) heartbeat: HeartbeatConfig,
    /// Events from other systems.
    pub(crate) webhooks: BTreeMap<String, WebhookConfig>,
    /// The owner's ids in chat apps, each as `CHANNEL:ID`.
    pub(crate) owners: Vec<String>,
    /// The NATS servers through which several nodes share the work.
    pub(crate) cluster: Option<cluster::ClusterConfig>,
    /// Accounts on chat services.
    pub channels: ChannelsConfig,
    /// The HTTP server.
    pub gateway: GatewayConfig,
    /// Logs, metrics and traces.
    pub telemetry: TelemetryConfig,
    /// The keys and tokens in the file and the environment.
    #[serde(skip)]
    pub(crate) secrets: Arc<Secrets>,
    /// The cluster that the table names.
    #[serde(skip)]
    pub(crate) joined: Option<Arc<dyn Cluster>>,
    /// The file as it was read.
    #[serde(skip)]
    pub(crate) text: String,
}

impl Config {
    /// Reads the file, if there is one. One with an unknown key is refused.
    pub fn load(home: &Home) -> anyhow::Result<Self> {
        Self::parse(home, read(home)?)
    }

    /// The keys and tokens in the file and the environment.
    pub fn secrets(&self) -> &Secrets {
        &self.secrets
    }

    /// Whether any of the `owners` is on this chat account.
    pub fn has_owner_on(&self, account: &str) -> bool {
        self.owners.iter().any(|owner| owner.split_once(':').is_some_and(|(name, _)| name == account))
    }

    /// The variables that its values refer to.
    pub fn references(&self) -> Vec<String> {
        struct Names(Vec<String>);
        impl Visit<'_> for Names {
            fn visit_string(&mut self, text: &Formatted<String>) {
                let starts = text.value().split("${").skip(1);
                self.0.extend(starts.filter_map(|rest| Some(rest.split_once('}')?.0.to_owned())));
            }
        }
        let mut names = Names(Vec::new());
        names.visit_table(&Document::parse(self.text.as_str()).map(Document::into_table).unwrap_or_default());
        names.0
    }

    pub(crate) fn parse(home: &Home, text: String) -> anyhow::Result<Self> {
        let fault = |problem: String| anyhow!("{} {problem}", home.config_file().display());
        let document = values::parse(&text).map_err(fault)?;
        let secrets = Arc::new(secrets::find(document.as_table(), &home.environment));
        let (parsed, mut unknown) = (values::typed::<Self>(&document), unknown::find(document.as_item()));
        let in_accounts = parsed.iter().flat_map(|config| config.channels.unknown_keys());
        unknown.extend(in_accounts.map(|(account, key, service)| Unknown::in_account(account, key, service)));
        // A misspelt key comes first, since it may be why another is missing.
        if let Some(mut refusal) = unknown::refusal(&unknown, &text) {
            secrets.mask(&mut refusal);
            return Err(fault(refusal));
        }
        let mut config = parsed.map_err(fault)?;
        config.agents.entry(MAIN_AGENT.into()).or_default();
        let join = |table| cluster::join(table, &home.environment, home.root());
        config.joined = config.cluster.as_ref().map(join).transpose()?;
        let is_plain = |name: &&String| {
            name.len() <= 64 && name.chars().all(|c| c.is_alphanumeric() || "-_".contains(c))
        };
        if let Some(name) = config.agents.keys().find(|name| !is_plain(name)) {
            bail!("agents.{name:?}: an agent's name has up to 64 letters, digits, - and _");
        }
        if let Some(name) =
            config.agents.keys().find(|it| *it != MAIN_AGENT && it.eq_ignore_ascii_case(MAIN_AGENT))
        {
            bail!(
                "agents.{name}: its settings would not hold for the main agent; write it as agents.{MAIN_AGENT}"
            );
        }
        Ok(Self { secrets, text, ..config })
    }
}

impl Home {
    /// The `[telemetry]` table alone, if it can be read, so that faults in the rest are logged as it says.
    pub fn telemetry(&self) -> Option<TelemetryConfig> {
        #[derive(Deserialize)]
        struct Part {
            telemetry: TelemetryConfig,
        }
        let text = read(self).ok().filter(|text| text.contains("telemetry"))?;
        Some(values::typed::<Part>(&values::parse(&text).ok()?).ok()?.telemetry)
    }
}

fn count(setting: Option<NonZeroU16>, default: usize) -> usize {
    setting.map_or(default, |count| count.get().into())
}
