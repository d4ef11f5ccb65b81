//! What a lane that holds its session does with each kind of mail.

use std::sync::Arc;

use peacrab_core::{Answer, Event, JournalError, Message, Outcome, Progress, Session, Signal, Turn};
use tokio::sync::oneshot;

use super::{Lane, Mail, Running};
use crate::{BusError, Inbound, Outbound, audience::Listener, commands};

enum Arrival {
    New,
    Repeated,
    AnsweredLongAgo(Outcome),
}

impl Lane {
    pub(super) async fn handle(
        &mut self,
        mail: Mail,
        session: &Arc<Session>,
        running: &mut Option<Running>,
    ) -> Result<(), JournalError> {
        match (mail, &*running) {
            (Mail::Message { inbound, listener, stored }, _) => match commands::answer(&inbound.text) {
                Some((id, answer)) => {
                    Box::pin(self.pass_on(session, &inbound, (&id, answer), listener)).await;
                    _ = stored.send(());
                }
                None => self.admit(session, inbound, listener, stored, running).await,
            },
            (Mail::Follow(listener, stored), turn) => {
                Box::pin(self.follow(session, listener, stored, turn.as_ref())).await
            }
            (Mail::Nudge(nudge, heeded), Some(turn)) => {
                if Box::pin(self.heed(nudge, session, turn)).await? {
                    _ = heeded.send(());
                }
            }
            (Mail::Nudge(..), None) => {}
            (Mail::Suspend, turn) => {
                self.is_suspended = true;
                turn.iter().for_each(|turn| _ = turn.signal.send_replace(Signal::Suspend));
            }
        }
        Ok(())
    }

    /// Stores a message. Its turn starts at once, so the model is called while the disk is flushed.
    async fn admit(
        &self,
        session: &Arc<Session>,
        inbound: Box<Inbound>,
        mut listener: Listener,
        stored: oneshot::Sender<()>,
        running: &mut Option<Running>,
    ) {
        let (id, is_from_owner, question) = (
            inbound.id.clone(),
            inbound.is_from_owner() && inbound.trigger.is_none(),
            session.pending_approval(),
        );
        let (interjects, origin) =
            (inbound.interjects && !commands::is_command(&inbound.text), inbound.origin.clone());
        // Boxed, it is freed before the flush, for which a crowd waits all at once.
        match Box::pin(self.store(session, *inbound)).await {
            // An owner who writes on has passed the question over.
            Ok(Arrival::New) if is_from_owner && question.is_some() => {
                running.iter().for_each(|turn| _ = turn.signal.send_replace(Signal::Stop));
            }
            Ok(Arrival::New) if interjects => {
                if let Err(error) =
                    Box::pin(self.interject(session, origin.as_ref(), Some(&id), running.as_ref())).await
                {
                    return listener.finish(Err(BusError::Unfinished(error.to_string())));
                }
            }
            Ok(Arrival::New) => {}
            Ok(Arrival::Repeated) => {
                listener.is_latecomer = true;
                if let Some(question) =
                    question.filter(|_| running.as_ref().is_some_and(|turn| turn.message == id))
                {
                    listener.news.send(Outbound::Progress(Progress::Approval(question)));
                }
            }
            Ok(Arrival::AnsweredLongAgo(outcome)) => {
                _ = stored.send(());
                return listener.finish(Ok(outcome));
            }
            Err(error) => return listener.finish(Err(error)),
        }
        self.audience.add(listener);
        self.start_next(session, running);
        if let Err(error) = session.sync().await {
            self.audience.finish(&id, &Err(BusError::Unfinished(error.to_string())));
            return;
        }
        _ = stored.send(());
        // The running turn may have ended since the flush began; it is delivered when it is durable.
        if running.as_ref().is_none_or(|turn| turn.message != id) {
            self.deliver(session, &id);
        }
    }

    async fn store(&self, session: &Session, mut inbound: Inbound) -> Result<Arrival, BusError> {
        inbound.texts_mut().for_each(|text| self.agent().tools.secrets.mask(text));
        let Inbound {
            id,
            text,
            earlier,
            files,
            scope,
            origin,
            trigger,
            can_approve,
            interjects,
            grants,
            model,
            ..
        } = inbound;
        if session.transcript().scope.as_ref().is_some_and(|with| *with != scope) {
            return Err(BusError::WrongScope);
        }
        let if_same = |turn: &Turn, arrival| {
            let has_same_files =
                turn.message.attachments.iter().map(|it| &it.id).eq(files.iter().map(|it| &it.attachment.id));
            if has_same_files && turn.message.text == text && turn.message.earlier == earlier {
                Ok(arrival)
            } else {
                Err(BusError::IdReused)
            }
        };
        if let Some(turn) = session.transcript().turn_of(&id) {
            return if_same(turn, Arrival::Repeated);
        }
        if let Some(turn) = session.compacted_turn(&id).await.map_err(BusError::NotStored)?
            && let Some(outcome) = turn.outcome()
        {
            return if_same(&turn, Arrival::AnsweredLongAgo(outcome));
        }
        let mut attachments = Vec::new();
        for file in files {
            attachments.push(session.attach(file).await.map_err(BusError::NotStored)?);
        }
        let message = Message {
            id,
            text,
            local_time: Message::local_time(self.bus.clock.now(), &self.agent().timezone),
            attachments,
            model,
            scope,
            origin,
            trigger,
            can_approve,
            interjects,
            grants,
            earlier,
        };
        session.append(Event::Message(message)).await.map(|()| Arrival::New).map_err(BusError::NotStored)
    }

    async fn follow(
        &self,
        session: &Session,
        listener: Listener,
        stored: oneshot::Sender<()>,
        running: Option<&Running>,
    ) {
        let id = listener.message.clone();
        if session.transcript().turn_of(&id).is_none() {
            let turn = session.compacted_turn(&id).await.map_err(BusError::NotStored);
            let outcome =
                turn.and_then(|turn| turn.and_then(|turn| turn.outcome()).ok_or(BusError::UnknownMessage));
            return listener.finish(outcome.inspect(|_| _ = stored.send(())));
        }
        _ = stored.send(());
        let is_running = running.is_some_and(|turn| turn.message == id);
        if let Some(question) = session.pending_approval().filter(|_| is_running) {
            listener.news.send(Outbound::Progress(Progress::Approval(question)));
        }
        self.audience.add(listener);
        if !is_running {
            self.deliver(session, &id);
        }
    }

    /// Gives the owner's answer to the turn that waits for it. If the turn's own sender has gone, as an
    /// API client does once it has the question, the one who answers follows the rest of it.
    async fn pass_on(
        &self,
        session: &Session,
        inbound: &Inbound,
        (id, answer): (&str, Answer),
        mut listener: Listener,
    ) {
        let says = |listener: Listener, text: &str| listener.finish(Ok(Outcome::plain(text)));
        let turn = session.transcript().open_turn().map(|turn| turn.message.id.clone()).unwrap_or_default();
        match session.pending_approval() {
            None => return says(listener, "Nothing is waiting for that answer."),
            Some(question) if question.id != id => return says(listener, &question.with_commands()),
            Some(_) => {}
        }
        let may_follow = inbound.session == self.key || inbound.origin.is_none();
        if may_follow && !self.audience.awaits(&turn) {
            listener.message = turn.clone();
            self.audience.add(listener);
            if let Err(error) = session.answer(id, answer).await {
                self.audience.finish(&turn, &Err(BusError::NotStored(error)));
            }
            return;
        }
        let done = Outcome::plain(if answer == Answer::Deny { "Denied." } else { "Approved." });
        listener.finish(session.answer(id, answer).await.map(|_| done).map_err(BusError::NotStored));
    }
}
