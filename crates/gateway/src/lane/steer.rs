//! What a person can do to a turn of theirs that has not ended: stop it, or write again.

use peacrab_core::{Event, JournalError, MidTurn, Origin, Session, Signal};

use super::{Lane, Running};
use crate::{commands, message::Nudge};

impl Lane {
    /// Returns whether the nudge applied to a turn.
    pub(super) async fn heed(
        &self,
        nudge: Nudge,
        session: &Session,
        turn: &Running,
    ) -> Result<bool, JournalError> {
        let is_for =
            |origin| session.transcript().turn_of(&turn.message).is_some_and(|it| it.message.is_from(origin));
        match &nudge {
            Nudge::Interject(origin) => self.interject(session, origin.as_ref(), None, Some(turn)).await,
            Nudge::StopOwn(origin) if !is_for(origin.as_ref()) => Ok(false),
            Nudge::Stop | Nudge::StopOwn(_) => turn.stop(session).await.map(|()| true),
        }
    }

    /// The person at `origin` has written again, which bears on the latest that a person waits for, if that is their
    /// words too. `new` is the id of what they wrote, if that is stored yet.
    pub(super) async fn interject(
        &self,
        session: &Session,
        origin: Option<&Origin>,
        new: Option<&str>,
        running: Option<&Running>,
    ) -> Result<bool, JournalError> {
        let earlier = {
            let transcript = session.transcript();
            let latest = transcript
                .unfinished()
                .map(|turn| &turn.message)
                .filter(|it| it.trigger.is_none() && Some(&*it.id) != new)
                .last();
            match latest {
                Some(it) if it.interjects && it.is_from(origin) && !commands::is_command(&it.text) => {
                    it.id.clone()
                }
                _ => return Ok(false),
            }
        };
        match (running.filter(|turn| turn.message == earlier), self.agent().mid_turn) {
            (_, MidTurn::FollowUp) | (Some(_), MidTurn::Collect) => {}
            (Some(turn), MidTurn::Interrupt) => _ = turn.signal.send_replace(Signal::Stop),
            _ => session.overtake(&earlier).await?,
        }
        Ok(true)
    }
}

impl Running {
    /// Ends it, and the messages that were to steer it. On return no crash brings them back.
    async fn stop(&self, session: &Session) -> Result<(), JournalError> {
        let messages = session.transcript().steering().chain([self.message.clone()]).collect();
        self.signal.send_replace(Signal::Stop);
        session.append(Event::Stopped { messages }).await?;
        session.sync().await
    }
}
