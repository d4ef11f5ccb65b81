//! The size and time of each of an agent's journals, so that listing very many does not look at them all.
//!
//! ```text
//! AGENT.catalogue/list.bin   the listings as they were, with the time of the journals' folder then
//! AGENT.catalogue/SESSION    exists if the session may have changed since
//! AGENT.catalogue/steps.bin  the folder's time before and after each change that the store made to it
//! ```
//!
//! A finished turn moves its marker here in place of removing it. So it writes nothing more, and whatever
//! outlives a power cut has a marker in one of the two places. If the steps do not lead to the folder's
//! time, a journal came or went in some other way, and all are looked at again.

mod snapshot;

use std::{
    cmp::Reverse,
    collections::HashSet,
    io,
    path::{Path, PathBuf},
    sync::Arc,
    time::UNIX_EPOCH,
};

use peacrab_core::{Listing, SessionKey, text::name_in};

use crate::{Disk, DiskFile, format, store::EXTENSION};

/// Looking at this many journals takes a few milliseconds. An agent with fewer has no catalogue, and one is
/// written anew when as many have changed.
const MANY: usize = 1000;
const LIST: &str = "list.bin";
const STEPS: &str = "steps.bin";
const LOCK: &str = "writer.lock";

/// When the journals' folder last gained or lost an entry, in nanoseconds.
type Stamp = u64;

#[derive(Clone)]
pub(crate) struct Catalogue {
    pub disk: Arc<dyn Disk>,
    /// The folder of the journals.
    pub journals: PathBuf,
}

impl Catalogue {
    /// Latest first. `unfinished` is the folder of the markers that have not come here yet.
    pub fn listings(&self, agent: &str, unfinished: &Path) -> io::Result<Vec<Listing>> {
        // The order follows a writer's, so that nothing slips between two looks.
        let writer = self.is_kept().then(|| self.lock()).flatten();
        let (stamp, steps) = (self.stamp(), self.read(STEPS));
        let (held, changed) = (self.disk.list(unfinished)?, self.markers()?);
        let list = self.read(LIST);
        let known = snapshot::decode(&list, agent).filter(|(then, _)| leads(&steps, *then, stamp));

        let is_due = known.is_none() || changed.len() >= MANY;
        let (files, mut listings) = match known {
            Some((_, mut known)) => {
                let markers: HashSet<_> = held.iter().chain(&changed).collect();
                let names: HashSet<_> = markers.iter().filter_map(|marker| name_in(marker)).collect();
                known.retain(|listing| !names.contains(listing.key.name()));
                (markers.into_iter().map(|marker| format!("{marker}{EXTENSION}")).collect(), known)
            }
            None => (self.disk.list(&self.journals)?, Vec::new()),
        };
        let is_worth_starting = files.len() >= MANY && !self.is_kept();
        let writer = writer.or_else(|| is_worth_starting.then(|| self.lock()).flatten());
        let writer = writer.filter(|_| is_due && self.clear(&changed).is_ok());

        listings.extend(files.iter().filter_map(|file| self.look_at(agent, file)));
        listings.sort_by(|a, b| (Reverse(a.updated), a.key.name()).cmp(&(Reverse(b.updated), b.key.name())));
        if let Some((_writer, stamp)) = writer.zip(stamp) {
            _ = self.append(LIST, &snapshot::encode(stamp, &listings));
        }
        Ok(listings)
    }

    /// Removes a session's marker from the unfinished ones.
    pub fn take_marker(&self, marker: &Path) -> io::Result<()> {
        let here = || self.folder().join(marker.file_name().unwrap_or_default());
        if self.is_kept() && self.or_forget(self.disk.rename(marker, &here())) {
            return Ok(());
        }
        self.disk.remove(marker)
    }

    /// Tells of a change that was made to a session while it did not have that marker.
    pub fn mark(&self, marker: &Path) {
        if self.is_kept() {
            self.or_forget(self.disk.create(&self.folder().join(marker.file_name().unwrap_or_default())));
        }
    }

    /// Does something that may add to the journals' folder or take from it, and that leaves a marker if it matters.
    pub fn vouch_for<T, E>(&self, change: impl FnOnce() -> Result<T, E>) -> Result<T, E> {
        let before = self.is_kept().then(|| self.stamp()).flatten();
        let done = change()?;
        if let Some(before) = before
            && let Some(after) = self.stamp().filter(|after| *after != before)
        {
            _ = self.append(STEPS, [before, after].map(Stamp::to_le_bytes).as_flattened());
        }
        Ok(done)
    }

    fn folder(&self) -> PathBuf {
        self.journals.with_added_extension("catalogue")
    }

    fn is_kept(&self) -> bool {
        self.disk.stat(&self.folder()).is_ok()
    }

    /// The right to write the list, unless someone has it or the disk is read-only. It starts a catalogue.
    fn lock(&self) -> Option<Box<dyn DiskFile>> {
        self.disk.create(&self.folder().join(LOCK)).ok().filter(|file| file.try_lock().is_ok())
    }

    /// A file system that counts whole seconds could hide a change behind the one before.
    fn stamp(&self) -> Option<Stamp> {
        let time = self.disk.stat(&self.journals).ok()?.1.duration_since(UNIX_EPOCH).ok()?;
        time.as_nanos().try_into().ok().filter(|_| time.subsec_nanos() > 0)
    }

    fn markers(&self) -> io::Result<Vec<String>> {
        Ok(self.disk.list(&self.folder())?.into_iter().filter(|name| !name.contains('.')).collect())
    }

    /// The list goes first, since it is wrong without its markers.
    fn clear(&self, markers: &[String]) -> io::Result<()> {
        self.forget()?;
        _ = self.disk.remove(&self.folder().join(STEPS));
        markers.iter().try_for_each(|marker| self.disk.remove(&self.folder().join(marker)))
    }

    fn forget(&self) -> io::Result<()> {
        match self.disk.remove(&self.folder().join(LIST)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
            removed => removed.and_then(|()| self.disk.sync_folder(&self.folder())),
        }
    }

    /// Whether a marker was left. If not, the list cannot be trusted.
    fn or_forget<T>(&self, marked: io::Result<T>) -> bool {
        marked.inspect_err(|_| _ = self.forget()).is_ok()
    }

    fn look_at(&self, agent: &str, file: &str) -> Option<Listing> {
        let key = SessionKey::new(agent, &name_in(file.strip_suffix(EXTENSION)?)?);
        let (end, modified) = self.disk.stat(&self.journals.join(file)).ok()?;
        Some(Listing { key, end, updated: modified.try_into().unwrap_or_default() })
    }

    fn read(&self, name: &str) -> Vec<u8> {
        let file = self.disk.open(&self.folder().join(name));
        file.and_then(|file| format::bytes(&*file, 0..file.size()?)).unwrap_or_default()
    }

    fn append(&self, name: &str, bytes: &[u8]) -> io::Result<()> {
        self.disk.create(&self.folder().join(name))?.append(bytes)
    }
}

/// Whether the store's own steps are all that took the folder from one time to the other.
fn leads(steps: &[u8], from: Stamp, to: Option<Stamp>) -> bool {
    let mut steps: Vec<_> =
        steps.as_chunks().0.as_chunks::<2>().0.iter().map(|step| step.map(Stamp::from_le_bytes)).collect();
    steps.sort_unstable();
    let mut reached = HashSet::from([from]);
    for [before, after] in steps {
        if reached.contains(&before) {
            reached.insert(after);
        }
    }
    to.is_some_and(|to| reached.contains(&to))
}
