//! nanobot's providers, and how it picks one for a model.

use crate::read::{Node, Reader, providers::name_of};

/// The words in a model's name that pick a provider, in nanobot's order.
const KEYWORDS: [(&str, &[&str]); 10] = [
    ("anthropic", &["anthropic", "claude"]),
    ("openai", &["openai", "gpt"]),
    ("deepseek", &["deepseek"]),
    ("gemini", &["gemini", "gemma"]),
    ("zhipu", &["zhipu", "glm", "zai"]),
    ("dashscope", &["qwen", "dashscope"]),
    ("moonshot", &["moonshot", "kimi"]),
    ("minimax", &["minimax"]),
    ("mistral", &["mistral", "magistral", "ministral", "codestral", "devstral"]),
    ("groq", &["groq"]),
];
/// Who gets a model that no word picks a provider for: a local server, or else a gateway.
const CATCH_ALLS: [&str; 8] =
    ["vllm", "ollama", "lm_studio", "custom", "openrouter", "aihubmix", "siliconflow", "volcengine"];
/// These sign in with OAuth, so they have no entry.
const SIGNED_IN: [&str; 3] = ["openai_codex", "github_copilot", "xai_grok"];

impl Reader<'_> {
    pub(super) fn nanobot_models(&mut self, config: Node<'_>) -> Vec<String> {
        let mut configured = Vec::new();
        for (id, provider) in config.at("providers").entries() {
            let (base_url, keys) = (provider.at("apiBase").text(), provider.at("apiKey").texts());
            let api =
                match provider.at("api.preferredApi").or(provider.at("api.supportedApis")).texts().first() {
                    Some(api) if api == "responses" => "openai-responses",
                    Some(api) if api == "anthropic_messages" => "anthropic",
                    _ if id.contains("anthropic") || id.starts_with("kimi") => "anthropic",
                    _ => "openai-chat",
                };
            if base_url.is_some() || !keys.is_empty() {
                self.provider(id, api, base_url, keys);
                configured.push(id);
            }
        }
        let defaults = config.at("agents.defaults");
        let preset = |node: Node<'_>| node.text().map(|name| config.at("modelPresets").key(&name));
        let primary = preset(defaults.at("modelPreset")).filter(|it| it.exists()).unwrap_or(defaults);
        let fallbacks = defaults.at("fallbackModels").items().map(|it| preset(it).unwrap_or(it));
        [primary].into_iter().chain(fallbacks).filter_map(|it| self.nanobot_model(it, &configured)).collect()
    }

    fn nanobot_model(&mut self, preset: Node<'_>, configured: &[&str]) -> Option<String> {
        let model = preset.at("model").text()?;
        let (lower, (prefix, rest)) = (model.to_lowercase(), model.split_once('/').unwrap_or(("", &model)));
        let is_same =
            |a: &str, b: &str| name_of(a).replace(['-', '_'], "") == name_of(b).replace(['-', '_'], "");
        let entry = |id: &str| {
            let alike = configured.iter().chain(&SIGNED_IN).copied().filter(|it| is_same(it, id));
            alike.min_by_key(|it| *it != id)
        };
        let named = KEYWORDS.iter().filter(|(_, words)| words.iter().any(|word| lower.contains(word)));
        let mut guesses = [prefix].into_iter().chain(named.clone().map(|(id, _)| *id)).chain(CATCH_ALLS);
        let forced = preset.at("provider").text().filter(|provider| provider != "auto");
        let provider = match &forced {
            Some(forced) => entry(forced).unwrap_or(forced),
            None => (guesses.find_map(entry).or(configured.first().copied()))
                .or(named.map(|(id, _)| *id).next())
                .unwrap_or(prefix),
        };
        let is_own_prefix = is_same(prefix, provider) && (provider != "openrouter" || rest.contains('/'));
        let name =
            self.model(provider, if is_own_prefix || provider == "aihubmix" { rest } else { &model })?;
        // nanobot writes its default into every file, whatever the model.
        let window = preset.at("contextWindowTokens").number().filter(|tokens| *tokens != 200_000);
        self.found.windows.extend(window.map(|tokens| (name.clone(), tokens)));
        Some(name)
    }
}
