//! PicoClaw's list of models, in which each entry has its own address and keys.

use std::collections::HashMap;

use serde_json::Value;

use crate::read::{
    Node, Reader,
    providers::{is_vendor, name_of},
};

/// Where PicoClaw goes to another region or plan than peacrab does.
const ADDRESSES: [(&str, &str); 3] = [
    ("moonshot", "https://api.moonshot.cn/v1"),
    ("minimax", "https://api.minimaxi.com/v1"),
    ("zai", "https://api.z.ai/api/coding/paas/v4"),
];

impl Reader<'_> {
    /// Adds the providers that have a key or are in use, and returns each alias's provider and model.
    pub(super) fn picoclaw_providers(
        &mut self,
        config: Node<'_>,
        secrets: Node<'_>,
    ) -> HashMap<String, (String, String)> {
        // Its oldest files have these in place of the list.
        for (id, entry) in config.at("providers").entries().filter(|(_, it)| it.at("apiKey").text().is_some())
        {
            self.provider(id, "openai-chat", address(id, entry), entry.at("apiKey").texts());
        }
        let (mut aliases, mut counts) = (HashMap::new(), HashMap::new());
        let agents = config.at("agents").value.to_string();
        for entry in config.at("modelList").items() {
            let Some((alias, model)) = entry.at("modelName").text().zip(entry.at("model").text()) else {
                continue;
            };
            let count = counts.entry(alias.clone()).and_modify(|count| *count += 1).or_insert(0);
            let kept = secrets
                .at("modelList")
                .key(&format!("{alias}:{count}"))
                .or(secrets.at("modelList").key(&alias));
            let places = kept.at("apiKeys").or(entry.at("apiKeys")).items().chain(entry.at("apiKey").items());
            let keys: Vec<_> = places.filter_map(|key| self.secret(&alias, key)).collect();
            let (vendor, model) = split(entry, &model);
            let (mut provider, mut base_url) = (vendor.clone(), address(&vendor, entry));
            // A new file lists dozens of samples.
            if keys.is_empty() && !agents.contains(&Value::from(&*alias).to_string()) {
                entry.dismiss();
            } else {
                // Each entry has an address of its own, and a key must go to no other.
                let there = self.found.providers.get(&name_of(&vendor)).map(|it| &it.base_url);
                let is_elsewhere =
                    |url: &Option<String>| url.as_ref().is_some_and(|url| !is_vendors_own(&vendor, url));
                if is_elsewhere(&base_url) && (is_vendor(&vendor) || there.is_some()) {
                    provider = format!("{vendor}-{alias}-{count}").trim_end_matches("-0").into();
                } else if let Some(there) = there.filter(|there| !is_elsewhere(there)) {
                    base_url.clone_from(there);
                }
                let api = match vendor.as_str() {
                    "gemini" | "google" => "gemini",
                    vendor if vendor.ends_with("-anthropic") || vendor == "anthropic-messages" => "anthropic",
                    _ => "openai-chat",
                };
                self.provider(&provider, api, base_url, keys);
            }
            aliases.entry(alias).or_insert((provider, model));
        }
        aliases
    }
}

/// The provider and the id of a model. Unless `entry` has an address, any prefix is taken for a provider,
/// so that the key of one that is not known here never goes to OpenAI.
pub(super) fn split(entry: Node<'_>, model: &str) -> (String, String) {
    let is_provider = |prefix: &str| {
        is_vendor(prefix) || prefix.ends_with("-anthropic") || entry.at("apiBase").text().is_none()
    };
    match (entry.at("provider").text(), model.split_once('/')) {
        (None, Some((prefix, id))) if is_provider(prefix) => (prefix.into(), id.into()),
        (provider, _) => (provider.unwrap_or("openai".into()), model.into()),
    }
}

fn address(vendor: &str, entry: Node<'_>) -> Option<String> {
    let usual = ADDRESSES.iter().find(|(name, _)| *name == name_of(vendor)).map(|(_, url)| url.to_string());
    entry.at("apiBase").text().or(usual)
}

/// Whether `url` is where PicoClaw's samples put that vendor.
fn is_vendors_own(vendor: &str, url: &str) -> bool {
    let name = name_of(vendor);
    let hosts =
        [".com", ".ai"].map(|end| [format!("https://api.{name}{end}/"), format!("https://{name}{end}/")]);
    ADDRESSES.contains(&(&name, url)) || hosts.as_flattened().iter().any(|host| url.starts_with(host))
}
