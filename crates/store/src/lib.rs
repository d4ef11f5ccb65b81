//! Journals, the ledger and shelves as JSONL files. This crate does not know what events mean.
//!
//! ```text
//! sessions/AGENT/SESSION.jsonl       the journal
//! sessions/AGENT/SESSION.files/      its attachments
//! channels/NAME/transit.jsonl        a shelf: the inbox and the outbox of a chat account
//! usage/DATE.jsonl                   the charges of a day
//! sessions/AGENT/unfinished/SESSION  exists while the session may have work to resume
//! sessions/AGENT.catalogue/          derived, to list very many sessions quickly
//! ```

mod catalogue;
mod disk;
mod format;
mod journal;
mod ledger;
mod shelf;
mod store;
mod watch;

pub use disk::{Disk, DiskFile, OsDisk};
pub use format::header;
pub use ledger::FileLedger;
pub use shelf::FileShelf;
pub use store::FileStore;
pub use watch::FileWatch;
