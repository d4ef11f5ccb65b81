//! Chat services, through the binary.

mod access;
mod bridge;
mod delivery;
mod discord;
pub mod harness;
mod intake;
mod matrix;
pub mod pushing;
mod render;
mod restarts;
mod routing;
mod slack;
mod steering;
mod synapse;
pub mod telegram;
mod workplace;
