//! Someone who writes to one session, and need not send again what was acknowledged.

use std::sync::Arc;

use futures_util::future::join_all;
use peacrab_core::{Outcome, SessionKey};
use peacrab_gateway::{Bus, BusError, Inbound, Ticket};

use crate::World;

pub const AGENT: &str = "main";
pub const MAX_PEOPLE: u64 = 3;

/// Each of a person's messages holds it, so that it can be told whose a text is.
pub fn name_of(number: u64) -> String {
    format!("s{number}")
}

pub struct Person {
    pub session: SessionKey,
    pub letters: Vec<Letter>,
}

pub struct Letter {
    pub id: String,
    pub text: String,
    pub is_acknowledged: bool,
    pub reply: Option<Outcome>,
}

impl Person {
    pub fn new(world: &World, number: u64) -> Self {
        let session = SessionKey::new(AGENT, &name_of(number));
        let letter = |count| {
            let id = format!("«{}/m{count}»", session.name());
            let text =
                if world.chance(0.1) { ["/new", "/compact"][world.pick(0..2) as usize] } else { &id }.into();
            Letter { id, text, is_acknowledged: false, reply: None }
        };
        Self { letters: (0..world.pick(1..7)).map(letter).collect(), session }
    }

    /// What they do while one process lives.
    pub async fn visit(&mut self, world: &World, bus: &Arc<Bus>) {
        join_all(self.letters.iter_mut().map(|letter| letter.send(world, bus, &self.session))).await;
    }
}

impl Letter {
    async fn send(&mut self, world: &World, bus: &Arc<Bus>, session: &SessionKey) {
        world.pause(0..6000).await;
        if world.strikes("stops", 0.05) {
            drop(bus.stop(session));
        } else if world.strikes("interjections", 0.1) {
            bus.interject(session, None);
        }
        let (shows_text, interjects) = (world.chance(0.5), world.chance(0.5));
        let inbound = Inbound {
            id: self.id.clone(),
            shows_text,
            interjects,
            ..Inbound::new(session.clone(), &self.text)
        };
        if !self.is_acknowledged {
            let first = bus.send(inbound.clone());
            if world.strikes("repeats", 0.1) {
                world.pause(0..500).await;
                self.await_reply(world, bus.send(inbound)).await;
            }
            self.await_reply(world, first).await;
        } else if world.strikes("repeats", 0.2) {
            self.await_reply(world, bus.send(inbound)).await;
        } else if world.chance(0.3) {
            self.await_reply(world, bus.follow(session, &self.id, shows_text)).await;
        }
    }

    async fn await_reply(&mut self, world: &World, ticket: Result<Ticket, BusError>) -> Option<()> {
        let ticket = ticket.ok()?.stored().await.ok().filter(|_| world.step())?;
        self.is_acknowledged = true;
        let outcome = ticket.outcome().await.ok().filter(|_| world.step())?;
        self.reply.get_or_insert(outcome);
        Some(())
    }
}
