//! What tests and benchmarks need around the product: a model server that is as strict as the real
//! ones, a clock that moves when told to, and a handle on the binary.

mod clock;
mod hosted;
pub mod measure;
mod model;
mod nats;
pub mod pushing;
mod server;
mod site;
pub mod telegram;
mod tls;
pub mod workplace;

pub use clock::FakeClock;
pub use hosted::{Hosted, Record};
pub use model::{Dialect, FakeModel, Gate, Received, Script, check};
pub use nats::Nats;
pub use server::{Server, answer, signal};
pub use site::{Ran, Site};
pub use tls::Tls;
