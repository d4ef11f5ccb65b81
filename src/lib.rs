//! A personal AI agent, as a library. This crate wires the others together.
//!
//! An agent with one tool of its own:
//!
//! ```no_run
#![doc = include_str!("../examples/embed.rs")]
//! ```

mod builder;
mod channels;
mod config;
pub mod doctor;
mod home;
mod optional;
mod policy;
#[cfg(feature = "cluster")]
mod relocate;
#[cfg_attr(not(feature = "schedules"), path = "no_schedule.rs")]
mod schedule;
mod secrets;
mod service;
mod variables;
mod zone;

use std::sync::Arc;

pub use builder::{Builder, FirstModel, NO_LOCAL_MODELS, NoModel};
pub use config::{Config, GatewayConfig, set_key};
pub use home::Home;
pub use peacrab_core::{
    Caller, Effect, Hook, Outcome, Permission, Progress, Scope, SessionKey, Status, Tool, ToolOutput,
    ToolSpec, Usage, Verdict, tool,
};
pub use peacrab_gateway::{Bus, BusError, Inbound, Outbound, Ticket};
#[cfg(feature = "cluster")]
pub use relocate::{Destination, Moved};
pub use schedule::{RunningSchedule, Schedule};
pub use secrets::names_a_secret;
pub use service::{SeatChange, Service};
pub use variables::is_variable_name;

/// The agent that exists without being configured.
pub const MAIN_AGENT: &str = "main";

/// Agents, ready for messages. It needs a Tokio runtime with I/O and time enabled.
pub struct Peacrab {
    bus: Arc<Bus>,
}

impl Peacrab {
    /// Starts from the user's own home folder, configuration and keys.
    pub fn builder() -> anyhow::Result<Builder> {
        Builder::new(Home::from_environment()?)
    }

    /// Runs one turn of the main agent in the named session, which is made if it is new.
    pub async fn ask(&self, session: &str, text: &str) -> Result<Outcome, BusError> {
        self.bus.send(Inbound::new(SessionKey::new(MAIN_AGENT, session), text))?.outcome().await
    }

    /// The bus, to reach other agents, follow a turn as it runs, or stop it.
    pub fn bus(&self) -> &Arc<Bus> {
        &self.bus
    }
}
