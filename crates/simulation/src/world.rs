//! All that outlives a process: the dice, the clock, and the record of what happened.

use std::{
    collections::{BTreeMap, HashSet},
    ops::Range,
    sync::{Arc, Mutex, MutexGuard},
    time::Duration,
};

use futures_util::future::BoxFuture;
use jiff::Timestamp;
use peacrab_core::Clock;
use peacrab_testkit::FakeClock;
use tokio::sync::watch;

/// How often each kind of thing happened.
pub type Tally = BTreeMap<&'static str, u64>;

/// A promise that was broken.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Breach {
    /// An acknowledged message did not get one answer or notice.
    Unanswered,
    /// The journal came to differ from a reply that had gone out.
    ReplyChanged,
    /// A side effect ran twice.
    EffectTwice,
    /// A request had a shape that vendors refuse.
    Malformed,
    /// A request held another session's text.
    Leak,
    /// All tasks waited for each other.
    Deadlock,
}

pub struct World {
    pub seed: u64,
    pub clock: Arc<FakeClock>,
    is_alive: watch::Sender<bool>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    dice: fastrand::Rng,
    /// Whether bad luck strikes in this life.
    is_stormy: bool,
    /// How many more steps the process may take.
    fuse: Option<u64>,
    /// Until when the disk has no room.
    full_until: Timestamp,
    effects: HashSet<String>,
    tally: Tally,
    breach: Option<(Breach, String)>,
}

impl World {
    pub fn new(seed: u64) -> Arc<Self> {
        let state = State { dice: fastrand::Rng::with_seed(seed), ..State::default() }.into();
        Arc::new(Self { seed, clock: FakeClock::new(), is_alive: watch::Sender::new(false), state })
    }

    pub fn pick(&self, range: Range<u64>) -> u64 {
        self.state().dice.u64(range)
    }

    pub fn chance(&self, odds: f64) -> bool {
        self.state().dice.f64() < odds
    }

    /// Whether this piece of bad luck strikes now.
    pub fn strikes(&self, what: &'static str, odds: f64) -> bool {
        let is_stormy = self.state().is_stormy;
        let strikes = is_stormy && self.chance(odds);
        if strikes {
            self.count(what);
        }
        strikes
    }

    /// Now and then the disk fills up, and stays so for some seconds.
    pub fn is_disk_full(&self) -> bool {
        if self.strikes("full disks", 0.002) {
            let until = self.clock.now() + Duration::from_millis(self.pick(1..5000));
            self.state().full_until = until;
        }
        let state = self.state();
        state.is_stormy && self.clock.now() < state.full_until
    }

    /// No two pauses are likely to end at once, which would leave their order to the runtime.
    pub fn pause(&self, milliseconds: Range<u64>) -> BoxFuture<'static, ()> {
        self.clock.sleep(Duration::from_nanos(
            self.pick(milliseconds.start * 1_000_000 + 1..milliseconds.end * 1_000_000),
        ))
    }

    pub fn pass_time(&self) {
        if *self.is_alive.borrow() && !self.clock.advance_to_next() {
            self.breach(Breach::Deadlock, "nothing is left to wait for".into());
            self.die();
        }
    }

    pub fn begin_life(&self, is_stormy: bool) {
        let downtime = if self.chance(0.05) { 7200 } else { self.pick(1..10) };
        self.clock.advance(Duration::from_secs(downtime));
        let fuse = is_stormy.then(|| self.pick(1..150));
        let mut state = self.state();
        (state.is_stormy, state.fuse) = (is_stormy, fuse);
        self.is_alive.send_replace(true);
    }

    /// When this process is asked to shut down, if it is.
    pub fn restart_after(&self) -> Option<Duration> {
        self.strikes("restarts", 0.2).then(|| Duration::from_micros(self.pick(1..5_000_000)))
    }

    /// Whether the process lives to take one more step that the world can see.
    pub fn step(&self) -> bool {
        if self.state().fuse.as_mut().is_some_and(|fuse| std::mem::replace(fuse, fuse.saturating_sub(1)) == 0)
        {
            self.die();
        }
        *self.is_alive.borrow()
    }

    pub fn die(&self) {
        self.is_alive.send_replace(false);
    }

    pub async fn death(&self) {
        _ = self.is_alive.subscribe().wait_for(|is_alive| !is_alive).await;
    }

    pub fn affect(&self, label: String) {
        if self.step() {
            self.count("effects");
            if !self.state().effects.insert(label.clone()) {
                self.breach(Breach::EffectTwice, label);
            }
        }
    }

    pub fn count(&self, what: &'static str) {
        *self.state().tally.entry(what).or_default() += 1;
    }

    pub fn breach(&self, breach: Breach, detail: String) {
        self.state().breach.get_or_insert((breach, detail));
    }

    pub fn verdict(&self) -> Result<Tally, (Breach, String)> {
        let mut state = self.state();
        state.breach.take().map_or_else(|| Ok(state.tally.clone()), Err)
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().expect("no panic holds this lock")
    }
}
