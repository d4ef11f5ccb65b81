//! Models over HTTP: one codec for each wire dialect, and vendors as data.
//!
//! [`Providers`] turns names such as `openai/gpt-5.4-mini` into a [`peacrab_core::Model`] that
//! retries and falls back.

mod catalogue;
mod chain;
mod config;
mod cooldown;
mod dialect;
mod embedded;
mod endpoint;
mod failure;
#[cfg(feature = "images")]
mod images;
mod probe;
mod remote;
mod senses;
mod sieve;
mod stream;
mod vendors;

pub use config::{Keyed, ModelConfig, ProviderConfig, Providers};
pub use cooldown::Cooldowns;
pub use dialect::Api;
pub use embedded::Embed;
pub use failure::classify;
pub use sieve::Sieve;
pub use stream::decode;
pub use vendors::{VENDORS, Vendor, variables};
