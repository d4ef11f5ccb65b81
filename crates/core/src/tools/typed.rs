//! Tools made from functions: one argument type gives the schema and checks the arguments.

use std::sync::Arc;

use async_trait::async_trait;
use futures_util::{FutureExt, future::BoxFuture};
use schemars::{JsonSchema, Schema, generate::SchemaSettings, transform::RecursiveTransform};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::{Caller, Effect, Offer, Permission, Tool, ToolOutput, ToolSpec, bounded};

/// Makes a tool of an async function. The doc comments on the fields of `A` describe the arguments.
/// Only the owner's turns get it.
pub fn tool<A, F, R>(name: &str, description: &str, effect: Effect, run: F) -> Arc<dyn Tool>
where
    A: JsonSchema + DeserializeOwned,
    F: Fn(A) -> R + Send + Sync + 'static,
    R: Future<Output = ToolOutput> + Send + 'static,
{
    TypedTool::new(name, description, effect, move |arguments, _| run(arguments).map(Ok)).build()
}

type Start =
    dyn Fn(&str, Caller) -> Result<BoxFuture<'static, Result<ToolOutput, ToolOutput>>, String> + Send + Sync;

type Needs = dyn Fn(&str) -> Vec<Permission> + Send + Sync;

/// Like [`tool`], for a function that needs its [`Caller`] or fails with `?`.
pub struct TypedTool {
    spec: ToolSpec,
    start: Box<Start>,
    needs: Box<Needs>,
}

impl TypedTool {
    /// A tool for the owner alone, with no rule.
    pub fn new<A, F, R>(name: &str, description: &str, effect: Effect, run: F) -> Self
    where
        A: JsonSchema + DeserializeOwned,
        F: Fn(A, Caller) -> R + Send + Sync + 'static,
        R: Future<Output = Result<ToolOutput, ToolOutput>> + Send + 'static,
    {
        let start = move |arguments: &str, caller| Ok(run(parse(arguments)?, caller).boxed());
        Self {
            spec: ToolSpec::new(name, description, schema::<A>(), effect),
            needs: Box::new(|_| Vec::new()),
            start: Box::new(start),
        }
    }

    /// Adds a line to the system prompt's tool rules.
    pub fn rule(mut self, rule: &str) -> Self {
        self.spec.rule = Some(rule.into());
        self
    }

    /// Offers it to guests too.
    pub fn public(mut self) -> Self {
        self.spec.is_public = true;
        self
    }

    /// Puts it in a group that policy can name.
    pub fn group(mut self, group: &'static str) -> Self {
        self.spec.group = group;
        self
    }

    /// Leaves it out of the prompt until it is asked for.
    pub fn on_demand(mut self) -> Self {
        self.spec.offer = Offer::OnDemand;
        self
    }

    /// Offers it only for messages from chat apps.
    pub fn in_chats(mut self) -> Self {
        self.spec.offer = Offer::InChats;
        self
    }

    /// Says what a call must be granted. Bad arguments need nothing, since they never run.
    pub fn needs<A: DeserializeOwned>(
        self,
        needs: impl Fn(A) -> Vec<Permission> + Send + Sync + 'static,
    ) -> Self {
        Self { needs: Box::new(move |arguments| parse(arguments).map(&needs).unwrap_or_default()), ..self }
    }

    /// The finished tool.
    pub fn build(self) -> Arc<dyn Tool> {
        Arc::new(self)
    }
}

#[async_trait]
impl Tool for TypedTool {
    fn spec(&self) -> &ToolSpec {
        &self.spec
    }

    fn needs(&self, arguments: &str) -> Vec<Permission> {
        (self.needs)(arguments)
    }

    async fn call(&self, arguments: &str, caller: Caller) -> ToolOutput {
        match (self.start)(arguments, caller) {
            Ok(running) => running.await.unwrap_or_else(|failure| failure),
            Err(error) => {
                ToolOutput::error(format!("{} did not run. Bad arguments: {error}", self.spec.name))
            }
        }
    }
}

/// Models write `"20"` or `20.0` for 20, and `"true"` for true. Refusing those would only cost a round.
fn parse<A: DeserializeOwned>(arguments: &str) -> Result<A, String> {
    let mut arguments: Value = serde_json::from_str(arguments).map_err(|error| error.to_string())?;
    loop {
        let error = match serde_path_to_error::deserialize(&arguments) {
            Ok(parsed) => return Ok(parsed),
            Err(error) => error,
        };
        let is_mistyped = error.inner().to_string().starts_with("invalid type");
        let value = arguments.get_mut(error.path().to_string()).filter(|_| is_mistyped);
        match value.and_then(|value| Some((as_meant(value)?, value))) {
            Some((meant, value)) => *value = meant,
            None => return Err(error.to_string()),
        }
    }
}

fn as_meant(value: &Value) -> Option<Value> {
    match value {
        Value::String(text) => {
            bounded::json(text).ok().filter(|it: &Value| it.is_number() || it.is_boolean())
        }
        _ => value
            .as_f64()
            .filter(|number| value.is_f64() && number.fract() == 0.0)
            .map(|number| (number as i64).into()),
    }
}

fn schema<A: JsonSchema>() -> Value {
    let settings = SchemaSettings::draft2020_12().with_transform(RecursiveTransform(trim)).with(|settings| {
        settings.meta_schema = None;
        settings.inline_subschemas = true;
    });
    let mut schema = settings.into_generator().into_root_schema_for::<A>();
    schema.remove("description");
    schema.ensure_object().entry("properties").or_insert(json!({}));
    schema.to_value()
}

/// Drops what costs tokens on every call and tells a model nothing.
fn trim(schema: &mut Schema) {
    schema.remove("title");
    schema.remove("format");
    for (key, needless) in [("minimum", json!(0)), ("additionalProperties", json!(false))] {
        if schema.get(key) == Some(&needless) {
            schema.remove(key);
        }
    }
    if let Some(kind) = schema.get_mut("type")
        && let Some([only, null]) = kind.as_array().map(Vec::as_slice)
        && null == "null"
    {
        *kind = only.clone();
    }
}
