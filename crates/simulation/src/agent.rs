//! An agent with one tool that reads and one that changes the world.

use std::sync::Arc;

use async_trait::async_trait;
use jiff::{civil::Date, tz::TimeZone};
use peacrab_core::{
    Agent, Catalogue, Charge, ContextLimits, Effect, File, Guards, Ledger, MidTurn, Model, Senses,
    SessionKey, ToolOutput, Totals, tool,
};

use crate::{World, model::FakeModel};

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Errand {
    label: String,
}

/// Its limits are so low that a few turns are elided and summarised.
pub fn agent(world: &Arc<World>) -> Agent {
    let errand = |name, effect| {
        let world = world.clone();
        tool(name, "Runs an errand.", effect, move |Errand { label }| {
            let world = world.clone();
            async move {
                world.pause(0..200).await;
                if effect == Effect::Changes {
                    world.affect(label.clone());
                }
                world.pause(0..200).await;
                ToolOutput::new(label.repeat(60))
            }
        })
    };
    Agent {
        instructions: "Run errands.".into(),
        notes: None,
        model: Arc::new(FakeModel(world.clone())),
        light_model: None,
        catalogue: Arc::new(Absent),
        senses: Arc::new(Absent),
        ledger: Arc::new(Absent),
        tools: [errand("look", Effect::ReadOnly), errand("pay", Effect::Changes)].into_iter().collect(),
        guards: Guards::default(),
        limits: ContextLimits { elide_after_bytes: 1000, memory_window: 8, ..ContextLimits::default() },
        mid_turn: MidTurn::Steer,
        timezone: TimeZone::UTC,
    }
}

/// The parts of an agent that no schedule reaches.
struct Absent;

impl Catalogue for Absent {
    fn model(&self, _: &str) -> Result<Arc<dyn Model>, String> {
        unreachable!("nobody chooses a model")
    }
}

#[async_trait]
impl Senses for Absent {
    async fn perceive(&self, _: &SessionKey, _: &str, _: Vec<u8>) -> Result<File, String> {
        unreachable!("nobody sends a file")
    }
}

#[async_trait]
impl Ledger for Absent {
    fn record(&self, _: Date, _: &Charge) {}

    async fn totals(&self, _: Date, _: &str) -> Result<[Totals; 2], String> {
        unreachable!("the model is not metered")
    }

    async fn charges(&self, _: Date) -> Result<Vec<Charge>, String> {
        unreachable!("nobody asks for them")
    }
}
