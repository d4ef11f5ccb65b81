//! OpenClaw's providers, the keys that it stores, and its names for models.

use serde_json::Value;

use super::State;
use crate::read::{
    Node, Reader,
    disk::Database,
    providers::{is_vendor, name_of},
};

impl Reader<'_> {
    pub(super) fn openclaw_providers(&mut self, config: Node<'_>, state: State<'_>) {
        for (id, provider) in config.at("models.providers").entries() {
            self.openclaw_provider(id, provider);
        }
        for id in ["openai", "anthropic"] {
            if !config.at("models.providers").key(id).exists() && self.address_variable(id).is_some() {
                self.openclaw_provider(id, Node::of(&Value::Null));
            }
        }
        let query = "SELECT value_json FROM config_machine_state WHERE state_key = 'authProfiles.store'";
        self.select_json(state, "config_machine_state", query).iter().for_each(|it| self.profiles(it));
        for (variable, key) in self.variables.clone() {
            let Some(id) = variable.strip_suffix("_API_KEY").map(str::to_lowercase) else { continue };
            self.search_key(&id, Node::of(&Value::from(&*key)));
            let id = if id == "gemini" && self.provider_name(&id).is_none() { "google" } else { &id };
            // A key that the configuration refers to stays a reference.
            let name = self.provider_name(id).cloned().unwrap_or(name_of(id));
            if is_vendor(id) && self.found.providers.get(&name).is_none_or(|it| it.keys.is_empty()) {
                self.provider_key(id, key);
            }
        }
    }

    /// A key that is set beside an address is for that address.
    fn address_variable(&self, id: &str) -> Option<String> {
        self.variables.get(&format!("{}_BASE_URL", id.to_uppercase())).filter(|url| !url.is_empty()).cloned()
    }

    fn openclaw_provider(&mut self, id: &str, provider: Node<'_>) {
        let mut base_url = provider.at("baseUrl").text().or(self.address_variable(id));
        let usual = if id == "anthropic" { "anthropic-messages" } else { "openai-completions" };
        let api = match provider.at("api").text().as_deref().unwrap_or(usual) {
            "openai-completions" => "openai-chat",
            "openai-responses" | "azure-openai-responses" => "openai-responses",
            "anthropic-messages" => "anthropic",
            "google-generative-ai" => "gemini",
            "ollama" => {
                base_url =
                    base_url.map(|url| format!("{}/v1", url.trim_end_matches('/').trim_end_matches("/v1")));
                "openai-chat"
            }
            other => {
                provider.dismiss();
                self.barred.insert(name_of(id));
                return self
                    .report
                    .leave(format!("provider {id}"), format!("peacrab does not speak {other}"));
            }
        };
        // It takes the bare name of a variable for a reference too.
        let is_variable =
            |key: &str| key.ends_with("_KEY") && key.chars().all(|c| c.is_ascii_uppercase() || c == '_');
        let key = provider
            .at("apiKey")
            .text()
            .map(|key| if is_variable(&key) { format!("${{{key}}}") } else { key });
        self.provider(id, api, base_url, Vec::from_iter(key));
        provider.at("models").dismiss();
        for model in provider.at("models").items() {
            let name = model.at("id").text().zip(self.provider_name(id));
            let name = name.map(|(model, provider)| format!("{provider}/{model}"));
            self.found.windows.extend(name.zip(model.at("contextWindow").number()));
        }
    }

    /// The keys that one agent has stored. In peacrab all agents share them.
    pub(super) fn openclaw_keys(&mut self, agent: &str, database: Option<&Database>) {
        let mut stores =
            self.select_json(database, "auth_profile_store", "SELECT store_json FROM auth_profile_store");
        stores.push(self.json(format!("agents/{agent}/agent/auth-profiles.json")));
        stores.iter().for_each(|store| self.profiles(store));
    }

    fn profiles(&mut self, store: &Value) {
        for (_, profile) in Node::of(&store["profiles"]).entries() {
            let provider = profile.at("provider").text().unwrap_or_default();
            match profile
                .at("keyRef")
                .or(profile.at("key"))
                .text()
                .filter(|_| profile.at("type").is("api_key"))
            {
                Some(key) => self.provider_key(&provider, key),
                None => self.report.leave(format!("a sign-in to {provider}"), "peacrab needs an API key"),
            }
        }
    }

    /// `setting` is one model, or a primary with its fallbacks.
    pub(super) fn openclaw_models(&mut self, setting: Node<'_>, defaults: Node<'_>) -> Vec<String> {
        let named =
            setting.at("primary").or(setting).text().into_iter().chain(setting.at("fallbacks").texts());
        let resolve = |name: String| {
            let aliased = defaults.at("models").entries().find(|(_, model)| model.at("alias").is(&name));
            let Some((provider, model)) = aliased.map_or(&*name, |(full, _)| full).split_once('/') else {
                self.report.leave(format!("model {name}"), "it names no provider");
                return None;
            };
            self.model(provider, model)
        };
        named.filter_map(resolve).collect()
    }
}
