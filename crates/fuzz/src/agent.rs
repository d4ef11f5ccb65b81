//! An agent whose tools do nothing, and whose model checks each request.

use std::{
    collections::HashSet,
    fs,
    sync::{Arc, LazyLock},
    time::Duration,
};

use async_trait::async_trait;
use peacrab::{Builder, Home, MAIN_AGENT};
use peacrab_core::{
    Agent, Delta, Effect, Facts, Finish, Guards, Item, Model, ModelError, Part, Request, Sink, ToolOutput,
    is_name_char, text::is_blank, tool,
};

/// Longer than the time between any two dates.
pub const DEADLINE: Duration = Duration::from_secs(1 << 50);

pub static AGENT: LazyLock<Arc<Agent>> = LazyLock::new(|| {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("config.toml"), "agents.main.model = 'ollama/never-asked'").unwrap();
    let peacrab = Builder::new(Home::new(folder.path(), []).unwrap()).unwrap().build().unwrap();
    let tools = [("look", Effect::ReadOnly), ("change", Effect::Changes)].map(|(name, effect)| {
        tool(name, "Does nothing.", effect, async |Errand { label }| ToolOutput::new(label))
    });
    Arc::new(Agent {
        model: Arc::new(Strict),
        notes: None,
        tools: tools.into_iter().collect(),
        guards: Guards { deadline: DEADLINE, ..Guards::default() },
        ..Agent::clone(&peacrab.bus().agent(MAIN_AGENT).unwrap())
    })
});

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Errand {
    label: String,
}

struct Strict;

#[async_trait]
impl Model for Strict {
    fn facts(&self) -> Facts {
        Facts { name: "fake/m".into(), window: Some(4000), price: None }
    }

    async fn reply(&self, request: &Request, sink: &mut dyn Sink) -> Result<Finish, ModelError> {
        assert_well_formed(&request.items);
        sink.push(Delta::Text("Done."));
        Ok(Finish::Complete)
    }
}

/// Holds `items` to what [`Request::items`] promises.
pub fn assert_well_formed(items: &[Item]) {
    assert!(items.first().is_some_and(Item::is_from_user), "the user does not begin: {items:?}");
    let (mut ids, mut rest) = (HashSet::new(), items.iter().peekable());
    while let Some(item) = rest.next() {
        match item {
            Item::User(text) => assert!(!is_blank(text), "a message is blank: {items:?}"),
            Item::Image(..) => {}
            Item::Result { .. } => panic!("a result has no call: {items:?}"),
            Item::Assistant(reply) => {
                let is_blank_text = |part: &Part| matches!(part, Part::Text { text } if is_blank(text));
                assert!(!reply.is_empty() && !reply.parts.iter().any(is_blank_text), "blank text: {reply:?}");
                assert!(!matches!(rest.peek(), None | Some(Item::Assistant(_))), "nothing answers {reply:?}");
                for call in reply.calls() {
                    assert!(is_name(&call.id) && ids.insert(&call.id), "a bad id: {call:?}");
                    let is_its = |next: &Item| matches!(next, Item::Result { call: id, content, .. } if *id == call.id && !is_blank(content));
                    assert!(rest.next().is_some_and(is_its), "{call:?} has no result: {items:?}");
                }
            }
        }
    }
}

pub fn is_name(text: &str) -> bool {
    (1..=64).contains(&text.len()) && text.chars().all(is_name_char)
}
