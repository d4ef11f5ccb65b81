//! Reading a part of a journal, at a cost that does not grow with the rest. Events are found by
//! their numbers rather than by position, so a line that is lost or added shifts nothing.

use std::collections::VecDeque;

use crate::{Anchor, Entry, Event, JournalError, Log, Position, Record, Transcript, Turn};

/// No session gets so far, and counting on from it cannot overflow.
const MAX_N: u64 = 1 << 53;

/// A record with impossible numbers is damaged too. A checkpoint that lay ahead would hide the turns to come.
fn parse(record: &Record) -> Option<Entry> {
    serde_json::from_slice(record).ok().filter(|Entry { n, event, .. }: &Entry| match event {
        Event::Compacted(checkpoint) => {
            [checkpoint.from.message, checkpoint.from.start, *n, MAX_N].is_sorted()
        }
        _ => *n <= MAX_N,
    })
}

/// A session from its last checkpoint on.
pub async fn read_recent(log: &dyn Log) -> Result<Transcript, JournalError> {
    let (mut newest_first, mut from, mut damaged) = (Vec::new(), None::<Anchor>, 0);
    let (mut end, mut step) = (log.end(), log.page());
    'reading: while end > 0 {
        let start = end.saturating_sub(step);
        for record in log.read(start..end).await?.iter().rev() {
            let Some(entry) = parse(record) else {
                damaged += 1;
                continue;
            };
            if let (None, Event::Compacted(checkpoint)) = (from, &entry.event) {
                from = Some(checkpoint.from);
            }
            let is_first_needed = from.is_some_and(|from| entry.n <= from.message);
            newest_first.push(entry);
            if is_first_needed {
                break 'reading;
            }
        }
        (end, step) = (start, (step * 2).min(log.page() * 16));
    }
    let mut transcript = Transcript::starting_at(from.unwrap_or_default());
    transcript.damaged = damaged;
    newest_first.into_iter().rev().for_each(|entry| transcript.apply(entry));
    Ok(transcript)
}

/// The last `count` turns that began before event `n` and have ended, oldest first.
pub async fn turns_before(log: &dyn Log, n: u64, count: usize) -> Result<Vec<Turn>, JournalError> {
    let mut reach = 8 * count as u64;
    loop {
        let first = n.saturating_sub(reach);
        let (mut turns, mut found) = (Turns::from(log, (first, first).into()).await?, VecDeque::new());
        while let Some(turn) = turns.next().await?.filter(|turn| turn.anchor.start < n) {
            // Its message lies before the first event read, so what came up to here may be mixed up.
            if first > 0 && turn.message.local_time.is_empty() {
                found.clear();
                continue;
            }
            found.push_back(turn);
            found.drain(..found.len().saturating_sub(count));
        }
        if first == 0 || found.len() == count {
            return Ok(found.into());
        }
        reach *= 2;
    }
}

/// A position at or shortly before event `n`, found by bisection.
async fn seek(log: &dyn Log, n: u64) -> Result<Position, JournalError> {
    let (mut low, mut high) = (0, log.end());
    while n > 0 && high - low > log.page() {
        let middle = low + (high - low) / 2;
        let (mut start, mut found) = (middle, None);
        while found.is_none() && start < high {
            found = log.read(start..high.min(start + log.page())).await?.iter().find_map(parse);
            start += log.page();
        }
        if found.is_some_and(|entry| entry.n <= n) { low = middle } else { high = middle }
    }
    Ok(low)
}

/// The event numbered `n`.
pub(crate) async fn read_entry(log: &dyn Log, n: u64) -> Result<Option<Entry>, JournalError> {
    let start = seek(log, n).await?;
    Ok(log
        .read(start..log.end().min(start + log.page()))
        .await?
        .iter()
        .filter_map(parse)
        .find(|entry| entry.n == n))
}

/// The turns of a journal, oldest first, compacted or not. It holds one page of them at a time.
pub struct Turns<'a> {
    log: &'a dyn Log,
    position: Position,
    transcript: Transcript,
    ended: VecDeque<Turn>,
}

impl<'a> Turns<'a> {
    /// Starts with the turn at `from`; the default anchor is the first.
    pub async fn from(log: &'a dyn Log, from: Anchor) -> Result<Self, JournalError> {
        let position = seek(log, from.message).await?;
        Ok(Self { log, position, transcript: Transcript::starting_at(from), ended: VecDeque::new() })
    }

    /// The next turn that has ended.
    pub async fn next(&mut self) -> Result<Option<Turn>, JournalError> {
        while self.ended.is_empty() && self.position < self.log.end() {
            let end = self.log.end().min(self.position + self.log.page() * 4);
            for record in self.log.read(self.position..end).await? {
                match parse(&record) {
                    Some(entry) => self.transcript.apply(entry),
                    None => self.transcript.damaged += 1,
                }
            }
            self.position = end;
            // The last stays while there is more to read, since a summary may yet be noted on it.
            let stays = self.transcript.open_turn().is_some() || end < self.log.end();
            let count = self.transcript.turns.len().saturating_sub(stays.into());
            self.ended.extend(self.transcript.turns.drain(..count));
        }
        Ok(self.ended.pop_front())
    }

    /// What is left once [`Turns::next`] has run out: the open turn, and the count of damage.
    pub fn rest(&self) -> &Transcript {
        &self.transcript
    }
}
