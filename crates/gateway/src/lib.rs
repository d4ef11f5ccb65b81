//! Between the ways in and the loop: the [`Bus`], slash commands and the HTTP [`api`].
//!
//! This crate does not know how models are called or how journals are stored.

pub mod api;
mod audience;
mod bus;
pub mod commands;
mod escort;
mod lane;
mod message;
mod relay;
mod sweep;

pub use bus::{Bus, Capacity, Witness};
pub use message::{
    BusError, Inbound, MAX_FILE_BYTES, MAX_FILES, MAX_MESSAGE_BYTES, Outbound, STATELESS_PREFIX, Ticket,
    random_id,
};
pub use sweep::Sweep;
