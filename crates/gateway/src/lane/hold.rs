//! How a lane gets hold of its session, and what becomes of its mail while another process has that.

use std::{sync::Arc, time::Duration};

use peacrab_core::{JournalError, Progress, Session, within};

use super::{Lane, Mail};
use crate::{BusError, Outbound, message::Nudge};

/// How often to try for a session that another process holds.
const BUSY_POLL: Duration = Duration::from_millis(50);

impl Lane {
    /// The session, or nothing if another node has it and has taken all the mail.
    pub(super) async fn open(&mut self) -> Result<Option<Arc<Session>>, BusError> {
        loop {
            match Session::open(&*self.bus.store, &self.key, self.bus.clock.clone()).await {
                Err(JournalError::Busy) => {}
                opened => return opened.map(|session| Some(session.into())).map_err(BusError::NotStored),
            }
            if self.relay_mail().await {
                return Ok(None);
            } else if let Some(Mail::Suspend) = self.held.front() {
                return Err(BusError::ShuttingDown);
            }
            let is_waiting = self.held.iter().any(|mail| matches!(mail, Mail::Message { .. }));
            match within(self.bus.clock.sleep(BUSY_POLL), self.inbox.recv()).await.flatten().map(|mail| *mail)
            {
                Some(Mail::Suspend) => return Err(BusError::ShuttingDown),
                Some(Mail::Nudge(Nudge::Stop | Nudge::StopOwn(_), stopped))
                    if is_waiting || self.bus.relay.is_none() =>
                {
                    _ = stopped.send(());
                    return Err(BusError::Withdrawn);
                }
                Some(Mail::Message { inbound, listener, stored }) => {
                    let note = "Waiting for another process that is using this session.";
                    listener.news.send(Outbound::Progress(Progress::Note(note.into())));
                    self.held.push_back(Mail::Message { inbound, listener, stored });
                }
                other => self.held.extend(other),
            }
        }
    }

    /// Passes the mail on, in order, to the node that holds the session. Returns whether it took all.
    async fn relay_mail(&mut self) -> bool {
        let bus = self.bus.clone();
        let Some(relay) = &bus.relay else { return false };
        while let Some(mail) = self.take_mail() {
            if let Err(mail) = relay.pass(&self.key, mail).await {
                self.held.push_front(mail);
                return false;
            }
        }
        true
    }

    pub(super) fn refuse_mail(&mut self, error: &BusError) {
        if let BusError::NotStored(cause) = error {
            log::error!("session {}: {cause}", self.key);
        }
        while let Some(mail) = self.take_mail() {
            if let Mail::Message { listener, .. } | Mail::Follow(listener, _) = mail {
                listener.finish(Err(error.clone()));
            }
        }
    }
}
