//! A model's own chat template, run as `transformers` runs it.

use std::io;

use anyhow::Context;
use minijinja::{
    Environment, Error, ErrorKind, Value, context,
    syntax::SyntaxConfig,
    value::{Kwargs, Serde},
};
use peacrab_core::{Item, Request};
use serde::Serialize;
use serde_json::ser::{Formatter, Serializer};

const NAME: &str = "chat template";

pub(crate) struct Template {
    jinja: Environment<'static>,
    /// The token that ends a reply.
    pub eos: Option<String>,
    pub takes_tools: bool,
}

impl Template {
    /// `token` gives the text of the `bos` or `eos` token.
    pub fn new(source: String, token: impl Fn(&str) -> Option<String>) -> anyhow::Result<Self> {
        let (mut jinja, takes_tools) = (Environment::new(), source.contains("tools"));
        jinja.set_syntax(SyntaxConfig::builder().trim_blocks(true).lstrip_blocks(true).build()?);
        jinja.set_unknown_method_callback(minijinja_contrib::pycompat::unknown_method_callback);
        jinja.add_filter("tojson", to_json);
        jinja.add_function("raise_exception", |why: String| {
            Err::<(), _>(Error::new(ErrorKind::InvalidOperation, why))
        });
        jinja.add_global("bos_token", token("bos").unwrap_or_default());
        jinja.add_global("eos_token", token("eos").unwrap_or_default());
        jinja.add_template_owned(NAME, source).context("cannot read its chat template")?;
        Ok(Self { jinja, eos: token("eos"), takes_tools })
    }

    /// With `add_generation_prompt`, the text ends where the reply starts.
    pub fn render(
        &self,
        [messages, tools]: &[Value; 2],
        thinks: bool,
        add_generation_prompt: bool,
    ) -> anyhow::Result<String> {
        let tools = if tools.is_true() { tools.clone() } else { Value::from(()) };
        let variables = context! { messages => messages.clone(), tools, add_generation_prompt, enable_thinking => thinks };
        self.jinja.get_template(NAME)?.render(variables).context("its chat template failed")
    }
}

/// The messages and the tools, in the shape that templates expect.
pub(crate) fn conversation(request: &Request) -> [Value; 2] {
    let mut messages = vec![context! { role => "system", content => request.system.as_str() }];
    for items in request.items.chunk_by(|a, b| a.is_from_user() && b.is_from_user()) {
        let content = items.iter().map(words).collect::<Vec<_>>().join("\n\n");
        messages.push(match &items[0] {
            Item::User(_) | Item::Image(..) => context! { role => "user", content },
            Item::Result { .. } => context! { role => "tool", content },
            Item::Assistant(reply) if reply.calls().next().is_none() => context! { role => "assistant", content },
            Item::Assistant(reply) => {
                let calls = reply.calls().map(|call| {
                    let arguments: Value = serde_json::from_str(&call.arguments).unwrap_or_default();
                    function(context! { name => call.name.as_str(), arguments })
                });
                context! { role => "assistant", content => content.trim_end(), tool_calls => Value::from_iter(calls) }
            }
        });
    }
    let tools = request.tools.iter().map(|tool| {
        let (name, description) = (tool.name.as_str(), tool.description.as_str());
        function(context! { name, description, parameters => Value::from(Serde(&tool.schema())) })
    });
    [messages.into(), tools.collect()]
}

/// The same system prompt and tools, before a message that says nothing.
pub(crate) fn opening([messages, tools]: &[Value; 2]) -> [Value; 2] {
    let system = messages.get_item_by_index(0).unwrap_or_default();
    [vec![system, context! { role => "user", content => "" }].into(), tools.clone()]
}

fn words(item: &Item) -> String {
    match item {
        Item::User(text) | Item::Result { content: text, .. } => text.clone(),
        Item::Image(image, _) => image.absence(),
        Item::Assistant(reply) => reply.text(),
    }
}

fn function(function: Value) -> Value {
    context! { type => "function", function }
}

/// As Python writes it, which is what models were trained on. Jinja's own filter escapes for HTML.
fn to_json(value: &Value, _layout: Kwargs) -> Result<String, Error> {
    let mut json = Vec::new();
    let written = value.serialize(&mut Serializer::with_formatter(&mut json, Spaced));
    written.map_err(|error| Error::new(ErrorKind::InvalidOperation, error.to_string()))?;
    Ok(String::from_utf8_lossy(&json).into_owned())
}

struct Spaced;

impl Formatter for Spaced {
    fn begin_array_value<W: ?Sized + io::Write>(&mut self, json: &mut W, is_first: bool) -> io::Result<()> {
        json.write_all(if is_first { b"" } else { b", " })
    }

    fn begin_object_key<W: ?Sized + io::Write>(&mut self, json: &mut W, is_first: bool) -> io::Result<()> {
        self.begin_array_value(json, is_first)
    }

    fn begin_object_value<W: ?Sized + io::Write>(&mut self, json: &mut W) -> io::Result<()> {
        json.write_all(b": ")
    }
}
