//! A server's tools, as peacrab's.

use std::{
    collections::{BTreeMap, HashSet},
    sync::Arc,
};

use async_trait::async_trait;
use peacrab_core::{
    Caller, Effect, Tool, ToolOutput, ToolSpec,
    text::{clip, is_blank, preview},
};
use rmcp::{
    ServiceError,
    model::{CallToolRequestParams, ErrorCode, PaginatedRequestParams, ReadResourceRequestParams},
};
use serde_json::{Map, Value, json};

use crate::{connection::Client, content, listing::Listing, names, schema, server::Server};

const MAX_DESCRIPTION_BYTES: usize = 2048;
const MAX_SCHEMA_BYTES: usize = 64 << 10;

pub(crate) struct ServerTool {
    pub spec: ToolSpec,
    server: Arc<Server>,
    action: Action,
}

enum Action {
    /// The server's names for the tool, and for the arguments that got another.
    Call {
        name: String,
        renamed: BTreeMap<String, String>,
    },
    Resources,
}

/// The tools of a listing. One that cannot be offered is left out with a warning.
pub(crate) fn adapt(server: &Arc<Server>, listing: &Listing) -> Vec<ServerTool> {
    let (prefix, mut taken) = (names::prefix(&server.name), HashSet::new());
    let listed = listing.tools.iter().map(|tool| (tool["name"].as_str(), listed_tool(&prefix, tool)));
    let resources = listing.has_resources.then(|| (Some("resources"), Ok(resources_tool(&prefix))));
    let tools = listed.chain(resources).filter_map(|(name, adapted)| {
        let problem = match adapted {
            Ok((spec, action)) if taken.insert(spec.name.clone()) => {
                return Some(ServerTool {
                    spec: ToolSpec { group: "mcp", ..spec },
                    server: server.clone(),
                    action,
                });
            }
            Ok(_) => "another has that name",
            Err(problem) => problem,
        };
        log::warn!(
            "mcp.{}: leaving out the tool {:?}: {problem}",
            server.name,
            preview(name.unwrap_or_default(), 80)
        );
        None
    });
    tools.collect()
}

fn listed_tool(prefix: &str, tool: &Value) -> Result<(ToolSpec, Action), &'static str> {
    let name = tool["name"].as_str().ok_or("it has no name")?;
    if tool["inputSchema"].to_string().len() > MAX_SCHEMA_BYTES {
        return Err("its schema is over 64 KB");
    }
    let parameters = schema::parameters(&tool["inputSchema"]).ok_or("its arguments are not an object")?;
    let mut texts = ["description", "title"].into_iter().filter_map(|key| tool[key].as_str());
    let description = texts.find(|text| !is_blank(text)).unwrap_or(name);
    let effect = if tool["annotations"]["readOnlyHint"] == true { Effect::ReadOnly } else { Effect::Changes };
    let description = clip(description.trim(), MAX_DESCRIPTION_BYTES);
    let spec = ToolSpec::new(&names::tool(prefix, name), &description, parameters.schema, effect);
    Ok((spec, Action::Call { name: name.into(), renamed: parameters.renamed }))
}

fn resources_tool(prefix: &str) -> (ToolSpec, Action) {
    let description = "Read one of this server's resources. Without a uri, list them.";
    let parameters =
        json!({"type": "object", "properties": {"uri": {"type": "string"}, "cursor": {"type": "string"}}});
    (
        ToolSpec::new(&names::tool(prefix, "resources"), description, parameters, Effect::ReadOnly),
        Action::Resources,
    )
}

impl ServerTool {
    /// About what it adds to a request.
    pub fn bytes(&self) -> usize {
        self.spec.name.len() + self.spec.description.len() + self.spec.parameters.get().len()
    }
}

#[async_trait]
impl Tool for ServerTool {
    fn spec(&self) -> &ToolSpec {
        &self.spec
    }

    async fn call(&self, arguments: &str, _: Caller) -> ToolOutput {
        let arguments: Map<String, Value> = match serde_json::from_str(arguments) {
            Ok(arguments) => arguments,
            Err(error) => {
                return ToolOutput::error(format!("{} did not run. Bad arguments: {error}", self.spec.name));
            }
        };
        let send = |client: Arc<Client>| self.action.send(client, arguments.clone());
        self.server.request(self.spec.effect, send).await.unwrap_or_else(|failure| failure)
    }
}

impl Action {
    async fn send(
        &self,
        client: Arc<Client>,
        arguments: Map<String, Value>,
    ) -> Result<ToolOutput, ServiceError> {
        let text = |key: &str| arguments.get(key)?.as_str().filter(|text| !is_blank(text)).map(String::from);
        match (self, text("uri")) {
            (Self::Call { name, renamed }, _) => {
                let theirs = |(ours, value)| (renamed.get(&ours).cloned().unwrap_or(ours), value);
                let call = CallToolRequestParams::new(name.clone());
                client
                    .call_tool(call.with_arguments(arguments.into_iter().map(theirs).collect()))
                    .await
                    .map(content::of_call)
            }
            (Self::Resources, Some(uri)) => Ok(content::of_resource(
                client.read_resource(ReadResourceRequestParams::new(uri)).await?.contents,
            )),
            (Self::Resources, None) => list_resources(&client, text("cursor")).await,
        }
    }
}

/// One page, with the templates on the first.
async fn list_resources(client: &Client, cursor: Option<String>) -> Result<ToolOutput, ServiceError> {
    let templates = match cursor {
        Some(_) => Vec::new(),
        None => match client.list_all_resource_templates().await {
            Err(ServiceError::McpError(error)) if error.code == ErrorCode::METHOD_NOT_FOUND => Vec::new(),
            templates => templates?,
        },
    };
    let page = client.list_resources(Some(PaginatedRequestParams::default().with_cursor(cursor))).await?;
    let lines = page.resources.iter().map(|it| content::link(&it.uri, &it.name, it.description.as_deref()));
    let lines = lines.chain(
        templates.iter().map(|it| content::link(&it.uri_template, &it.name, it.description.as_deref())),
    );
    let lines = Vec::from_iter(
        lines.chain(page.next_cursor.map(|cursor| format!("For more, give the cursor {cursor:?}."))),
    );
    Ok(ToolOutput::new(if lines.is_empty() { "It has no resources.".into() } else { lines.join("\n") }))
}
