//! From `[providers.NAME]`, `[models.NAME]` and the environment to a model that can be called.

use std::{collections::BTreeMap, num::NonZeroUsize, sync::Arc};

use jiff::tz::TimeZone;
use peacrab_core::{
    Clock, Facts, Ledger, Model, Price, Senses,
    config::{ConfigError, Environment, Seconds, Setting},
};
use reqwest::header::HeaderValue;
use schemars::JsonSchema;
use serde::Deserialize;
use url::Url;

use crate::{
    Api, Cooldowns, Embed, catalogue,
    chain::Chain,
    dialect::{Quirks, Target},
    endpoint::Endpoint,
    remote::Remote,
    senses::{Perception, Transcriber},
    vendors::{EMBEDDED, VENDORS, Vendor},
};

const MAX_RETRIES: u32 = 3;
const FREE: Price = Price { input: 0.0, output: 0.0, cache_read: None, cache_write: None };

/// A server of models. For a known vendor, every key is optional.
#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ProviderConfig {
    /// Its dialect. OpenAI gets Responses only at its own address. Default: the vendor's, else
    /// `"openai-chat"`.
    api: Option<Api>,
    /// As its SDK takes it: with `/v1` for OpenAI, `/v1beta` for Gemini, neither for Anthropic. Default: the
    /// vendor's.
    base_url: Option<Setting>,
    /// Its key. Default: the vendor's variable.
    api_key: Option<Setting>,
    /// Several keys, to try in order.
    api_keys: Vec<Setting>,
    /// Send the output limit under this name instead of `max_tokens`. Default: the vendor's.
    max_completion_tokens: Option<bool>,
    /// From the request to the first word, thought or call. Default: 300; 30 with a fallback at hand, except
    /// on the four local servers.
    first_token_timeout_secs: Option<Seconds>,
    /// Between pieces of the reply after the first. Default: 90; 300 where a dialect works in silence.
    idle_timeout_secs: Option<Seconds>,
    /// For each key.
    #[schemars(extend("default" = MAX_RETRIES))]
    max_retries: Option<u32>,
}

/// Overrides what is known of a model. The name is `"provider/model"`, in quotes.
#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ModelConfig {
    /// In tokens. Default: what is built in or its server says, else 128,000.
    context_window: Option<NonZeroUsize>,
    /// What it costs.
    price: Option<Price>,
    /// `false` sends a note in place of each image.
    images: Option<bool>,
    /// `false` puts the tools in the prompt.
    native_tools: Option<bool>,
    /// `true` if the chat template opens `<think>` itself.
    starts_in_thought: bool,
}

/// The configured providers and the known vendors.
pub struct Providers<'a> {
    /// The `[providers]` tables.
    pub configured: &'a BTreeMap<String, ProviderConfig>,
    /// The `[models]` tables.
    pub models: &'a BTreeMap<String, ModelConfig>,
    /// Where keys and `${VARIABLES}` come from.
    pub environment: &'a Environment,
    /// Which models and keys have failed lately.
    pub cooldowns: &'a Arc<Cooldowns>,
    /// Times the retries and the limits.
    pub clock: Arc<dyn Clock>,
    /// Makes the models of the provider `local`.
    pub embed: Embed,
}

/// A model with one key, and the setting or variable that holds the key.
pub type Keyed = (Arc<dyn Model>, Option<String>);

/// A provider, looked up.
struct Provider<'a> {
    /// The model's id there.
    id: &'a str,
    config: ProviderConfig,
    vendor: Option<&'static Vendor>,
    /// One for each key.
    endpoints: Vec<Endpoint>,
}

impl Providers<'_> {
    /// The default model of the first vendor that has a key, and the setting or variable that holds the key.
    pub fn default_model(&self) -> Result<(String, String), ConfigError> {
        let key_source = |vendor: &Vendor| {
            let has_key = |config: &&ProviderConfig| config.api_key.is_some() || !config.api_keys.is_empty();
            let setting = self.configured.get(vendor.name).filter(has_key);
            let variable = vendor.key_variables.iter().find(|name| self.environment.get(name).is_some());
            setting
                .map(|_| format!("providers.{}.api_key", vendor.name))
                .or(variable.map(|name| name.to_string()))
        };
        let found =
            VENDORS.iter().find_map(|v| Some((format!("{}/{}", v.name, v.default_model?), key_source(v)?)));
        found.ok_or_else(|| {
            let variables: Vec<_> =
                VENDORS.iter().filter(|v| v.default_model.is_some()).map(|v| v.key_variables[0]).collect();
            let fix = format!("name a model, as in \"ollama/qwen3\", or set one of {}", variables.join(", "));
            ConfigError::new("agents.main.model", format!("no model is set; {fix}"))
        })
    }

    /// What follows `local/`, if `name` is that of a model that runs in this process.
    /// A `[providers.local]` table gives the word another meaning.
    pub fn embedded<'a>(&self, name: &'a str) -> Option<&'a str> {
        let (provider, id) = name.split_once('/')?;
        (provider.eq_ignore_ascii_case(EMBEDDED.name) && !self.configured.contains_key(provider))
            .then_some(id)
    }

    /// The first of the models called `provider/model`, with the others to fall back on.
    /// If it `starts_light`, a request too long for the first goes to the next.
    /// With `needs_prices`, one whose calls could not be counted in money is an error.
    pub fn chain(
        &self,
        names: &[String],
        starts_light: bool,
        needs_prices: bool,
    ) -> Result<Arc<dyn Model>, ConfigError> {
        let models = names.iter().map(|name| self.remote(name)).collect::<Result<Vec<_>, _>>()?;
        let is_unpriced =
            |model: &&Remote| model.facts.price.is_none() && !model.facts.name.starts_with("openrouter/");
        if let Some(model) = models.iter().find(is_unpriced).filter(|_| needs_prices) {
            let fix = "daily_usd needs this model's price; set it, as in { input = 1.0, output = 5.0 }";
            return Err(ConfigError::new(format!("models.{:?}.price", model.facts.name), fix));
        }
        Ok(Arc::new(Chain {
            models,
            starts_light,
            cooldowns: self.cooldowns.clone(),
            clock: self.clock.clone(),
        }))
    }

    /// The model `name` with each of its keys alone, and where that key is set if there is one.
    pub fn by_key(&self, name: &str) -> Result<Vec<Keyed>, ConfigError> {
        let alone = |index| -> Result<Keyed, ConfigError> {
            let mut model = self.remote(name)?;
            let endpoint = model.endpoints.swap_remove(index);
            let source = endpoint.key.as_ref().map(|_| endpoint.key_source.clone());
            let models = vec![Remote { endpoints: vec![endpoint], ..model }];
            let (cooldowns, clock) = (self.cooldowns.clone(), self.clock.clone());
            Ok((Arc::new(Chain { models, starts_light: false, cooldowns, clock }), source))
        };
        (0..self.provider(name)?.endpoints.len()).map(alone).collect()
    }

    /// Reads attachments for an agent on `model`. Unless a `voice_model` is named, speech goes to no
    /// vendor but that model's own.
    pub fn senses(
        &self,
        model: &str,
        voice_model: Option<&str>,
        ledger: Arc<dyn Ledger>,
        timezone: TimeZone,
    ) -> Result<Arc<dyn Senses>, ConfigError> {
        if voice_model.is_some_and(|name| self.embedded(name).is_some()) {
            return Err(ConfigError::new(
                "voice_model",
                "local/ models do not hear; name a transcription service",
            ));
        }
        let Provider { id, vendor, mut endpoints, .. } = self.provider(voice_model.unwrap_or(model))?;
        let vendors_own =
            vendor.and_then(|it| Some((format!("{}/{}", it.name, it.transcriber?), it.transcriber?)));
        let transcriber =
            voice_model.map(|name| (name.into(), id)).or(vendors_own).map(|(name, id)| Transcriber {
                price: self.models.get(&name).and_then(|own| own.price),
                name,
                id: id.into(),
                endpoint: endpoints.swap_remove(0),
                ledger,
                clock: self.clock.clone(),
                timezone,
            });
        Ok(Arc::new(Perception { transcriber }))
    }

    fn remote(&self, name: &str) -> Result<Remote, ConfigError> {
        let Provider { id, config, vendor, endpoints } = self.provider(name)?;
        let (own, listed) = (self.models.get(name).cloned().unwrap_or_default(), catalogue::look_up(name));
        let is_local = vendor.is_some_and(|vendor| vendor.key_variables.is_empty());
        let at_home = VENDORS
            .iter()
            .find(|it| !it.base_url.is_empty() && endpoints[0].base_url.as_str().starts_with(it.base_url));
        let mut quirks = vendor.or(at_home).map_or(Quirks::NONE, |vendor| vendor.quirks);
        quirks.max_completion_tokens = config.max_completion_tokens.unwrap_or(quirks.max_completion_tokens);
        quirks.max_images = if own.images == Some(false) { 0 } else { quirks.max_images };
        // Of the servers that stand in for OpenAI, all speak Chat Completions and few Responses.
        let api =
            at_home.or(vendor.filter(|vendor| vendor.api != Api::OpenaiResponses)).map(|vendor| vendor.api);
        let window = own.context_window.map(NonZeroUsize::get);
        let embedded =
            self.embedded(name).map(|id| (self.embed)(id, window, self.environment, self.clock.clone()));
        Ok(Remote {
            embedded: embedded.transpose().map_err(|problem| ConfigError::new(name, problem))?,
            facts: Facts {
                name: name.into(),
                window: window.or(listed.map(|(window, _)| window)),
                price: own.price.or(listed.map(|(_, price)| price)).or(is_local.then_some(FREE)),
            },
            is_price_set: own.price.is_some(),
            target: Target { name: name.into(), id: id.into(), quirks },
            api: config.api.or(api).unwrap_or(Api::OpenaiChat),
            // A proxy under a vendor's name need not have that route.
            can_be_looked_up: !id.contains('/')
                && at_home.or(vendor.filter(|_| is_local)).is_some_and(|it| it.looks_up_models),
            probe: vendor.and_then(|vendor| vendor.probe),
            first_token: config.first_token_timeout_secs.map(Into::into),
            idle: config.idle_timeout_secs.map(Into::into),
            max_retries: config.max_retries.unwrap_or(MAX_RETRIES),
            native_tools: own.native_tools,
            starts_in_thought: own.starts_in_thought,
            learnt: Default::default(),
            clock: self.clock.clone(),
            endpoints,
        })
    }

    /// What follows the first slash is sent unchanged.
    fn provider<'a>(&self, name: &'a str) -> Result<Provider<'a>, ConfigError> {
        let (provider, id) = name.split_once('/').filter(|(_, id)| !id.is_empty()).unwrap_or(("", name));
        let vendor = VENDORS.iter().find(|vendor| vendor.name.eq_ignore_ascii_case(provider));
        let vendor = vendor.or(self.embedded(name).map(|_| &EMBEDDED));
        let config = match (self.configured.get(provider), vendor) {
            (None, None) => return Err(self.unknown_provider(name)),
            (config, _) => config.cloned().unwrap_or_default(),
        };
        let table = format!("providers.{provider}");
        let base_url = self.base_url(&table, &config, vendor)?;
        let endpoint = |(key, key_source): (String, String)| {
            if !key.is_ascii() || HeaderValue::from_str(&key).is_err() {
                return Err(ConfigError::new(
                    key_source,
                    "the key holds a character that no key has; paste it again",
                ));
            }
            Ok(Endpoint {
                base_url: base_url.clone(),
                key: Some(key).filter(|key| !key.is_empty()),
                key_source,
                table: table.clone(),
            })
        };
        let endpoints =
            self.keys(&table, &config, vendor)?.into_iter().map(endpoint).collect::<Result<_, _>>()?;
        Ok(Provider { id, config, vendor, endpoints })
    }

    fn base_url(
        &self,
        table: &str,
        config: &ProviderConfig,
        vendor: Option<&Vendor>,
    ) -> Result<Url, ConfigError> {
        let field = format!("{table}.base_url");
        let from_variable =
            vendor.and_then(|vendor| vendor.base_url_variable).and_then(|(variable, path)| {
                Some(format!(
                    "{}{path}",
                    self.environment.get(variable)?.trim_end_matches('/').trim_end_matches(path)
                ))
            });
        let text = match &config.base_url {
            Some(setting) => setting.resolve(&field, self.environment)?,
            None => from_variable.or(vendor.map(|vendor| vendor.base_url.into())).unwrap_or_default(),
        };
        let url = Url::parse(&text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        url.ok_or_else(|| {
            ConfigError::new(field, "it must be a web address, such as \"http://127.0.0.1:8080/v1\"")
        })
    }

    /// At least one key, perhaps empty, each with the name of the place to change it.
    fn keys(
        &self,
        table: &str,
        config: &ProviderConfig,
        vendor: Option<&Vendor>,
    ) -> Result<Vec<(String, String)>, ConfigError> {
        let field = format!("{table}.api_key");
        let listed =
            config.api_keys.iter().enumerate().map(|(index, key)| (key, format!("{field}s[{index}]")));
        let set = config.api_key.iter().map(|key| (key, field.clone())).chain(listed);
        let keys = set
            .map(|(key, field)| Ok((key.resolve(&field, self.environment)?, field)))
            .collect::<Result<Vec<_>, _>>()?;
        let variables = vendor.map_or(&[][..], |vendor| vendor.key_variables);
        let from_variable =
            variables.iter().find_map(|name| Some((self.environment.get(name)?.into(), name.to_string())));
        match (from_variable, variables.first()) {
            _ if !keys.is_empty() => Ok(keys),
            (None, Some(variable)) if config.base_url.is_none() => {
                Err(ConfigError::new(field, format!("there is no key; set this or {variable}")))
            }
            (key, _) => Ok(vec![key.unwrap_or((String::new(), field))]),
        }
    }

    fn unknown_provider(&self, name: &str) -> ConfigError {
        let known = self
            .configured
            .keys()
            .map(String::as_str)
            .chain(VENDORS.iter().chain([&EMBEDDED]).map(|vendor| vendor.name));
        let known = known.collect::<Vec<_>>().join(", ");
        let fix = format!("write it as provider/model, with one of {known}, or add a [providers.NAME] table");
        ConfigError::new(format!("model {name:?}"), format!("it names no known provider; {fix}"))
    }
}
