//! How long a look-up that keeps failing may hold up an account's messages.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use super::lookup::if_visible;
use crate::Fault;

/// With the backoff between connections, that is about a minute.
const MAX_FAILURES: u32 = 8;

/// Counts failed look-ups. Each ends the connection, and the next connection makes it again.
#[derive(Default)]
pub struct Patience(AtomicU32);

impl Patience {
    /// As [`if_visible`], but `None` also for a fault that does not pass.
    pub fn bear<T>(&self, account: &str, chat: &str, result: Result<T, Fault>) -> Result<Option<T>, Fault> {
        match if_visible(result) {
            Err(fault) if self.0.fetch_add(1, Relaxed) >= MAX_FAILURES => {
                log::warn!("{account}: going on without a look-up in {chat}, which keeps failing: {fault}");
                Ok(None)
            }
            result => result,
        }
    }

    /// What needed the look-ups is done.
    pub fn renew(&self) {
        self.0.store(0, Relaxed);
    }
}
