//! Chat services: one manager, and a thin [`Adapter`] for each.
//!
//! An adapter speaks its service's wire protocol and nothing else. Access, duplicates, bursts,
//! retries, pacing, reconnecting, rendering and chunking are the manager's. To add a service, write
//! its file in `services/` and add it to the lists there.

mod access;
mod account;
mod adapter;
mod fault;
mod http;
mod manager;
mod pairing;
pub mod render;
mod routing;
mod services;
mod socket;

pub use access::is_sender_id;
pub use account::{Account, ChannelsConfig, Key, Service};
pub use adapter::{Adapter, Button, Inbox, Incoming, Outgoing, Place, Profile, Quote, RemoteFile, Upload};
pub use fault::Fault;
pub use http::{Http, Response};
pub use manager::{Channels, Connections, Push, Setup, in_transit};
pub use pairing::{Pairing, Pairings};
pub use routing::{Links, RouteConfig, check_routing};
pub use services::SERVICES;
pub use socket::{Frame, Pinged, Socket};
