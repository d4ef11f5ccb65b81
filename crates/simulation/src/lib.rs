//! Runs the real bus, lanes, loop and file store through a seeded schedule of bad luck: kills, power
//! cuts, a full disk, failing models, repeated messages and stops. The disk, the model, the people and
//! the clock are made up, so a schedule takes milliseconds.

mod agent;
mod disk;
mod model;
mod person;
mod world;

use std::sync::Arc;

use futures_util::future::join_all;
use peacrab_core::{Anchor, Clock, Status, Store, Turns, within};
use peacrab_gateway::{Bus, Capacity};
use peacrab_store::FileStore;

use self::{
    disk::FakeDisk,
    person::{Letter, Person},
    world::World,
};
pub use self::{
    disk::Sabotage,
    world::{Breach, Tally},
};

/// Plays the schedule that `seed` stands for. The error is the first promise that was broken.
pub fn play(seed: u64, sabotage: Option<Sabotage>) -> Result<Tally, (Breach, String)> {
    let world = World::new(seed);
    let disk = FakeDisk::new(world.clone(), sabotage);
    let mut people: Vec<_> =
        (0..world.pick(1..person::MAX_PEOPLE + 1)).map(|number| Person::new(&world, number)).collect();
    for _ in 0..world.pick(1..5) {
        world.begin_life(true);
        live(&world, serve(&world, &disk, &mut people));
        disk.crash(world.chance(0.6));
    }
    world.begin_life(false);
    live(&world, serve(&world, &disk, &mut people));
    // What the people were told must outlast one more power cut, and nobody asks again.
    disk.crash(true);
    world.begin_life(false);
    live(&world, async {
        serve(&world, &disk, &mut []).await;
        for person in &people {
            audit(&world, &store(&disk), person).await;
        }
    });
    world.verdict().map_err(|(breach, detail)| (breach, format!("{detail}\n{disk}")))
}

/// One process, until its work is done or it dies. Whenever it would wait, the clock jumps.
fn live(world: &Arc<World>, work: impl Future) {
    let on_idle = world.clone();
    let runtime =
        tokio::runtime::Builder::new_current_thread().on_thread_park(move || on_idle.pass_time()).build();
    runtime.expect("it needs nothing of the system").block_on(async {
        within(world.death(), work).await;
        world.die();
    });
}

fn store(disk: &FakeDisk) -> FileStore {
    FileStore::new("/sessions".into(), Arc::new(disk.clone()))
}

async fn serve(world: &Arc<World>, disk: &FakeDisk, people: &mut [Person]) {
    let agents = [(person::AGENT.into(), Arc::new(agent::agent(world)))].into();
    let bus = Bus::new(agents, Arc::new(store(disk)), world.clock.clone(), Capacity::default());
    if bus.resume().await.is_err() {
        return;
    }
    let visits = join_all(people.iter_mut().map(|person| person.visit(world, &bus)));
    match world.restart_after() {
        Some(uptime) => {
            within(world.clock.sleep(uptime), visits).await;
            bus.shut_down(world.pause(0..5000)).await;
        }
        None => {
            visits.await;
            bus.shut_down(std::future::pending::<()>()).await;
        }
    }
}

/// Holds the journal to what the person was told.
async fn audit(world: &World, store: &dyn Store, person: &Person) {
    let mut ended = Vec::new();
    if let Some(log) = store.read(&person.session).await.expect("the disk is sound") {
        let mut turns = Turns::from(&*log, Anchor::default()).await.expect("the disk is sound");
        while let Some(turn) = turns.next().await.expect("the disk is sound") {
            ended.extend(turn.outcome().map(|outcome| (turn.message.id.clone(), outcome)));
        }
    }
    for Letter { id, text, reply, .. } in person.letters.iter().filter(|letter| letter.is_acknowledged) {
        let outcomes: Vec<_> =
            ended.iter().filter(|(its, _)| its == id).map(|(_, outcome)| outcome).collect();
        let [outcome] = outcomes[..] else {
            return world.breach(Breach::Unanswered, format!("{id} has {} ended turns", outcomes.len()));
        };
        let is_answered =
            outcome.status == Status::Answered && (text.starts_with('/') || outcome.answer.contains(text));
        if !is_answered && outcome.notice.is_none() && outcome.status != Status::Steered {
            world.breach(Breach::Unanswered, format!("{id} ended in {outcome:?}"));
        } else if let Some(reply) =
            reply.as_ref().filter(|reply| (reply.status, &reply.answer) != (outcome.status, &outcome.answer))
        {
            world.breach(Breach::ReplyChanged, format!("{id} was told {reply:?}, and has {outcome:?}"));
        }
        world.count(if is_answered { "answers" } else { "notices" });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_promise_holds() {
        let mut tally = Tally::new();
        for seed in 0..400 {
            tally.extend(
                play(seed, None).unwrap_or_else(|(breach, why)| panic!("seed {seed}: {breach:?}: {why}")),
            );
        }
        for luck in [
            "kills",
            "power cuts",
            "failed writes",
            "full disks",
            "model errors",
            "repeats",
            "stops",
            "effects",
            "summaries",
        ] {
            assert!(tally.contains_key(luck), "there were no {luck}");
        }
    }

    #[test]
    fn a_removed_fsync_is_caught() {
        for (sabotage, breach) in [
            (Sabotage::NoSyncAfter("message"), Breach::Unanswered),
            (Sabotage::NoSyncAfter("tool_started"), Breach::EffectTwice),
            (Sabotage::NoSyncAfter("turn_ended"), Breach::Unanswered),
            (Sabotage::NoFolderSync, Breach::Unanswered),
        ] {
            let is_caught = |seed| {
                play(seed, Some(sabotage)).is_err_and(|(found, _)| found == breach)
                    && play(seed, None).is_ok()
            };
            assert!((0..2000).any(is_caught), "{sabotage:?}");
        }
    }
}
