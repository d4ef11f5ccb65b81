//! Local servers run a model with whatever window they were started with, so they are asked.

use peacrab_core::{Clock, bounded};
use reqwest::Method;
use serde_json::Value;

use crate::{endpoint::Endpoint, stream};

/// Where a kind of server tells of its models.
#[derive(Clone, Copy)]
pub(crate) struct Probe {
    /// From the base URL.
    pub path: &'static str,
    /// A JSON pointer into the model's entry, or into the whole reply if it has no list.
    pub window: &'static str,
}

/// What has been found out about a model.
#[derive(Clone, Copy, Default)]
pub(crate) struct Learnt {
    pub window: Option<usize>,
    pub lacks_tools: bool,
}

impl Probe {
    pub async fn ask(self, endpoint: &Endpoint, id: &str, clock: &dyn Clock) -> Option<Learnt> {
        let request = endpoint.bearer(endpoint.request(Method::GET, self.path).ok()?);
        let body = stream::text(endpoint.send(request, clock.now()).await.ok()?.bytes_stream()).await.ok()?;
        let told: Value = bounded::json(&body).ok()?;
        let is_it = |entry: &&Value| {
            let name = entry["id"].as_str().or(entry["name"].as_str()).unwrap_or_default();
            name == id || name.strip_suffix(":latest") == Some(id)
        };
        let entry = told["data"]
            .as_array()
            .or(told["models"].as_array())
            .map_or(Some(&told), |all| all.iter().find(is_it))?;
        Some(Learnt {
            window: entry
                .pointer(self.window)
                .and_then(Value::as_u64)
                .filter(|tokens| *tokens > 0)
                .map(|tokens| tokens as usize),
            // With such a template llama.cpp leaves the tools out of the prompt, and does not say so.
            lacks_tools: entry["chat_template_caps"]["supports_tools"] == false,
        })
    }
}
