//! Gathers an agent's models.

use std::{
    collections::{BTreeMap, HashMap},
    fmt, fs,
    sync::{Arc, Mutex, PoisonError},
};

use anyhow::Context;
use jiff::tz::TimeZone;
use peacrab_core::{
    Caps, Catalogue, Clock, Ledger, Metered, Model, Senses,
    config::{ConfigError, Environment, Setting},
};
use peacrab_providers::{Cooldowns, Embed, Keyed, ModelConfig, ProviderConfig, Providers};

use super::Builder;
use crate::{MAIN_AGENT, config::AgentConfig};

/// What a build without the feature `local` says when it is asked for such a model.
pub const NO_LOCAL_MODELS: &str =
    "this build runs no models itself; build one that does with `--profile local --features local`";

/// No model is named, no vendor has a key, and no local model was downloaded.
#[derive(Debug)]
pub struct NoModel(ConfigError);

impl fmt::Display for NoModel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let offer = "run `peacrab download`, or add --download to a chat or to ask";
        let local = if cfg!(feature = "local") { offer } else { NO_LOCAL_MODELS };
        write!(
            f,
            "{}. In a terminal, `peacrab init` asks for one. For a model on this machine, {local}",
            self.0
        )
    }
}

impl std::error::Error for NoModel {}

/// The model that an agent asks first, and how it came to be that one.
pub struct FirstModel {
    /// As `provider/model`.
    pub name: String,
    /// Whether the configuration or the caller named it.
    pub is_named: bool,
    /// The variable or setting whose key chose it.
    pub key: Option<String>,
    /// Whether it runs in this process.
    pub is_local: bool,
}

pub(super) struct Models {
    pub primary: Arc<dyn Model>,
    pub light: Option<Arc<dyn Model>>,
    pub senses: Arc<dyn Senses>,
    pub catalogue: Arc<dyn Catalogue>,
}

/// Makes models that are held to one agent's caps.
struct Maker {
    providers: BTreeMap<String, ProviderConfig>,
    models: BTreeMap<String, ModelConfig>,
    environment: Environment,
    cooldowns: Arc<Cooldowns>,
    caps: [Caps; 2],
    ledger: Arc<dyn Ledger>,
    clock: Arc<dyn Clock>,
    timezone: TimeZone,
    /// A model keeps what it has learnt of its server.
    chosen: Mutex<HashMap<String, Arc<dyn Model>>>,
}

impl Maker {
    fn providers(&self) -> Providers<'_> {
        let Self { providers: configured, models, environment, cooldowns, clock, .. } = self;
        Providers { configured, models, environment, cooldowns, clock: clock.clone(), embed: EMBED }
    }

    fn chain(&self, names: &[String], starts_light: bool) -> Result<Arc<dyn Model>, ConfigError> {
        let model = self.providers().chain(
            names,
            starts_light,
            self.caps.iter().any(|caps| caps.daily_usd.is_some()),
        )?;
        Ok(self.metered(model))
    }

    fn metered(&self, model: Arc<dyn Model>) -> Arc<dyn Model> {
        let (caps, ledger, clock, timezone) =
            (self.caps.clone(), self.ledger.clone(), self.clock.clone(), self.timezone.clone());
        Arc::new(Metered { model, caps, ledger, clock, timezone })
    }
}

#[cfg(feature = "local")]
const EMBED: Embed = |name, window, environment, clock| {
    peacrab_local::open(name, window, environment, clock).map_err(|error| format!("{error:#}"))
};
#[cfg(not(feature = "local"))]
const EMBED: Embed = |_, _, _, _| Err(NO_LOCAL_MODELS.into());

impl Catalogue for Maker {
    fn model(&self, name: &str) -> Result<Arc<dyn Model>, String> {
        let mut chosen = self.chosen.lock().unwrap_or_else(PoisonError::into_inner);
        if !chosen.contains_key(name) {
            chosen.insert(name.into(), self.chain(&[name.into()], false).map_err(|error| error.to_string())?);
        }
        Ok(chosen[name].clone())
    }
}

impl Builder {
    /// The `provider/model` that an agent asks first.
    pub fn model_name(&self, agent: &str) -> anyhow::Result<String> {
        Ok(self.models(agent, &TimeZone::UTC)?.primary.facts().name)
    }

    /// The one named, or that of the first vendor with a key, or the local one that a first run settled on.
    /// Unlike [`Self::model_name`], it does not have to be ready for use.
    pub fn first_model(&self, agent: &str) -> anyhow::Result<FirstModel> {
        let maker = self.maker(self.agent_config(agent)?, &TimeZone::UTC);
        let (providers, environment) = (maker.providers(), &self.home.environment);
        let named = match (&self.model, &self.model_owner(agent)?.model) {
            (None, Some(setting)) => Some(setting.resolve(&format!("agents.{agent}.model"), environment)?),
            (by_hand, _) => by_hand.clone(),
        };
        let is_named = named.is_some();
        let (name, key) = match (named, providers.default_model()) {
            (Some(name), _) => (name, None),
            (None, Ok((name, key))) => (name, Some(key)),
            (None, Err(error)) => {
                let settled = fs::read_to_string(self.home.local_model_file()).map_err(|_| NoModel(error));
                (settled.with_context(|| self.home.config_file().display().to_string())?.trim().into(), None)
            }
        };
        Ok(FirstModel { is_local: providers.embedded(&name).is_some(), name, is_named, key })
    }

    /// An agent that names no model has all of the main agent's.
    fn model_owner(&self, agent: &str) -> anyhow::Result<&AgentConfig> {
        self.agent_config(if self.agent_config(agent)?.model.is_some() { agent } else { MAIN_AGENT })
    }

    /// One that is chosen by hand stands alone.
    pub(super) fn models(&self, agent: &str, timezone: &TimeZone) -> anyhow::Result<Models> {
        let (own, environment) = (self.agent_config(agent)?, &self.home.environment);
        let config = self.model_owner(agent)?;
        let maker = Arc::new(self.maker(own, timezone));
        let providers = maker.providers();
        let resolve =
            |key: &str, setting: &Setting| setting.resolve(&format!("agents.{agent}.{key}"), environment);
        let optional = |key: &str, own: &Option<Setting>, shared: &Option<Setting>| {
            own.as_ref().or(shared.as_ref()).map(|it| resolve(key, it)).transpose()
        };

        let (mut names, mut light) = (vec![self.first_model(agent)?.name], None);
        if self.model.is_none() {
            for fallback in if own.fallbacks.is_empty() { &config.fallbacks } else { &own.fallbacks } {
                names.push(resolve("fallbacks", fallback)?);
            }
            light = optional("light_model", &own.light_model, &config.light_model)?;
        }
        let voice = optional("voice_model", &own.voice_model, &config.voice_model)?;
        Ok(Models {
            primary: maker.chain(&names, false)?,
            light: light.map(|light| maker.chain(&[&[light], &names[..]].concat(), true)).transpose()?,
            senses: providers.senses(&names[0], voice.as_deref(), self.ledger.clone(), timezone.clone())?,
            catalogue: maker,
        })
    }

    /// The model `name` as `agent` would call it, with each of its keys alone.
    pub(crate) fn model_by_key(&self, agent: &str, name: &str) -> anyhow::Result<Vec<Keyed>> {
        let maker = self.maker(self.agent_config(agent)?, &self.timezone()?);
        maker.chain(&[name.into()], false)?;
        Ok(maker
            .providers()
            .by_key(name)?
            .into_iter()
            .map(|(model, key)| (maker.metered(model), key))
            .collect())
    }

    fn maker(&self, own: &AgentConfig, timezone: &TimeZone) -> Maker {
        Maker {
            providers: self.config.providers.clone(),
            models: self.config.models.clone(),
            environment: self.home.environment.clone(),
            cooldowns: self.cooldowns.clone(),
            caps: [self.config.spending.clone(), own.spending.clone()],
            ledger: self.ledger.clone(),
            clock: self.clock.clone(),
            timezone: timezone.clone(),
            chosen: Mutex::default(),
        }
    }
}
