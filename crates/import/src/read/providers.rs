//! The peers' names for vendors, and the addresses that they assume.

use super::{Reader, plain};
use crate::household::Provider;

/// The vendors that peacrab knows, each with the peers' other names for it.
const KNOWN: [&str; 19] = [
    "anthropic claude anthropic-messages",
    "openai gpt",
    "gemini google",
    "deepseek",
    "qwen dashscope qwen-portal",
    "zhipu glm",
    "zai z-ai",
    "moonshot",
    "minimax",
    "volcengine",
    "siliconflow",
    "openrouter",
    "groq",
    "mistral",
    "xai",
    "azure azure-openai",
    "ollama",
    "lmstudio lm-studio",
    "vllm",
];

/// Others that speak OpenAI's Chat Completions.
const COMPATIBLE: [(&str, &str); 21] = [
    ("aihubmix", "https://aihubmix.com/v1"),
    ("alibaba-coding", "https://coding-intl.dashscope.aliyuncs.com/v1"),
    ("avian", "https://api.avian.io/v1"),
    ("byteplus", "https://ark.ap-southeast.bytepluses.com/api/v3"),
    ("cerebras", "https://api.cerebras.ai/v1"),
    ("huggingface", "https://router.huggingface.co/v1"),
    ("litellm", "http://localhost:4000/v1"),
    ("longcat", "https://api.longcat.chat/openai/v1"),
    ("mimo", "https://api.xiaomimimo.com/v1"),
    ("modelscope", "https://api-inference.modelscope.cn/v1"),
    ("novita", "https://api.novita.ai/openai"),
    ("nvidia", "https://integrate.api.nvidia.com/v1"),
    ("qianfan", "https://qianfan.baidubce.com/v2"),
    ("qwen-intl", "https://dashscope-intl.aliyuncs.com/compatible-mode/v1"),
    ("qwen-us", "https://dashscope-us.aliyuncs.com/compatible-mode/v1"),
    ("shengsuanyun", "https://router.shengsuanyun.com/api/v1"),
    ("stepfun", "https://api.stepfun.com/v1"),
    ("venice", "https://api.venice.ai/api/v1"),
    ("vivgrid", "https://api.vivgrid.com/v1"),
    ("volcengine-coding-plan", "https://ark.cn-beijing.volces.com/api/coding/v3"),
    ("xiaomi-mimo", "https://api.xiaomimimo.com/v1"),
];

/// The vendors whose own address takes a better dialect than the peers may have used there.
const NATIVE: [&str; 3] =
    ["https://api.openai.com/", "https://api.anthropic.com/", "https://generativelanguage.googleapis.com/"];

fn known(id: &str) -> Option<&'static str> {
    let id = plain(id).replace('_', "-");
    KNOWN.iter().find(|names| names.split(' ').any(|name| name == id))?.split(' ').next()
}

fn address(id: &str) -> Option<&'static str> {
    COMPATIBLE.iter().find(|(name, _)| *name == plain(id).replace('_', "-")).map(|(_, address)| *address)
}

pub fn is_vendor(id: &str) -> bool {
    known(id).or(address(id)).is_some()
}

/// What peacrab calls a peer's provider, unless another has taken that name.
pub fn name_of(id: &str) -> String {
    match (known(id), plain(id)) {
        (Some(vendor), _) => vendor.into(),
        // That name is for the models that peacrab runs itself.
        (None, name) if name == "local" => "local-server".into(),
        (None, name) => name,
    }
}

impl Reader<'_> {
    /// Adds a provider. Without a `base_url` it is at its vendor's address, and `api` does not count.
    pub(super) fn provider(
        &mut self,
        id: &str,
        api: &'static str,
        base_url: Option<String>,
        keys: Vec<String>,
    ) {
        let name = name_of(id);
        if self.barred.contains(&name) {
            return;
        }
        let is_native = |url: &String| {
            known(id).is_some() && NATIVE.iter().any(|native| format!("{url}/").starts_with(native))
        };
        let base_url = base_url.filter(|url| !is_native(url)).or(address(id).map(String::from)).map(|url| {
            let url = url.trim_end_matches('/');
            match api {
                "anthropic" => url.trim_end_matches("/v1").into(),
                _ if name.starts_with("azure") && !url.ends_with("/v1") => format!("{url}/openai/v1"),
                _ => url.to_owned(),
            }
        });
        let new = Provider { api: base_url.is_some().then_some(api), base_url, keys: Vec::new() };
        let name = self.place(id, new);
        self.add_keys(name.as_deref(), keys);
        self.names.entry(plain(id)).or_insert(name);
    }

    /// Adds a key that the peer keeps apart from the provider `id`, wherever that is.
    pub(super) fn provider_key(&mut self, id: &str, key: String) {
        match self.names.get(&plain(id)).cloned() {
            Some(name) => self.add_keys(name.as_deref(), vec![key]),
            None => self.provider(id, "openai-chat", None, vec![key]),
        }
    }

    /// What the provider `id` is called here, if it came along.
    pub(super) fn provider_name(&self, id: &str) -> Option<&String> {
        self.names.get(&plain(id))?.as_ref()
    }

    /// The `provider/model` of a model that an agent uses, if peacrab can reach it.
    pub(super) fn model(&mut self, provider: &str, model: &str) -> Option<String> {
        if is_vendor(provider) && !self.names.contains_key(&plain(provider)) {
            self.provider(provider, "openai-chat", None, Vec::new());
        }
        let name = self.provider_name(provider).map(|name| format!("{name}/{model}"));
        if name.is_none() {
            self.report.leave(format!("model {provider}/{model}"), "its provider is not carried over");
        }
        name
    }

    /// Finds `new` a name. Two providers share one only if they share an address, as their keys are pooled.
    fn place(&mut self, id: &str, new: Provider) -> Option<String> {
        let usual = name_of(id);
        let mut names = [usual.clone()].into_iter().chain((2..).map(|number| format!("{usual}-{number}")));
        let name =
            names.find(|name| self.found.providers.get(name).is_none_or(|it| it.base_url == new.base_url))?;
        if new.base_url.is_none() && known(id) != Some(&name) {
            let why = if name == usual { "its address is not known" } else { "another address has its name" };
            let fix = format!("add [providers.{name}] with a base_url and the key");
            self.report.leave(format!("provider {id}"), format!("{why}; {fix}"));
            return None;
        }
        self.found.providers.entry(name.clone()).or_insert(new);
        Some(name)
    }

    fn add_keys(&mut self, name: Option<&str>, keys: Vec<String>) {
        let Some(provider) = name.and_then(|name| self.found.providers.get_mut(name)) else { return };
        for key in keys {
            if !provider.keys.contains(&key) {
                provider.keys.push(key);
            }
        }
    }
}
