//! A disk in memory that keeps, through a power cut, only what a file system promises to.

use std::{
    collections::BTreeMap,
    fmt,
    io::{self, ErrorKind},
    path::{Path, PathBuf},
    sync::{
        Arc, Mutex, MutexGuard,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::SystemTime,
};

use async_trait::async_trait;
use peacrab_store::{Disk, DiskFile};

use crate::World;

/// An fsync that is left out, as if it were gone from the code.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Sabotage {
    /// That of a journal whose last event has this type.
    NoSyncAfter(&'static str),
    /// That of any folder.
    NoFolderSync,
}

#[derive(Clone)]
pub struct FakeDisk {
    world: Arc<World>,
    sabotage: Option<Sabotage>,
    entries: Arc<Mutex<BTreeMap<PathBuf, Entry>>>,
}

/// A name in a folder: what it leads to now, and what it did when the folder was last synced.
#[derive(Default)]
struct Entry {
    now: Option<Arc<Inode>>,
    synced: Option<Arc<Inode>>,
}

#[derive(Default)]
struct Inode {
    content: Mutex<Content>,
    is_locked: AtomicBool,
}

#[derive(Default)]
struct Content {
    bytes: Vec<u8>,
    synced: usize,
}

struct OpenFile {
    disk: FakeDisk,
    inode: Arc<Inode>,
    has_lock: AtomicBool,
}

impl FakeDisk {
    pub fn new(world: Arc<World>, sabotage: Option<Sabotage>) -> Self {
        Self { world, sabotage, entries: Arc::default() }
    }

    /// A kill loses nothing. A power cut keeps any part of what was not synced, perhaps as zeros.
    pub fn crash(&self, cuts_power: bool) {
        self.world.count(if cuts_power { "power cuts" } else { "kills" });
        for entry in self.entries().values_mut().filter(|_| cuts_power) {
            let survivor = if self.world.chance(0.5) { entry.now.take() } else { entry.synced.take() };
            if let Some(inode) = &survivor {
                let Content { bytes, synced } = &mut *inode.content();
                let length = || self.world.pick(*synced as u64..bytes.len() as u64 + 1) as usize;
                let (written, size) = (length(), length());
                bytes.truncate(written);
                bytes.resize(if self.world.chance(0.2) { size } else { written }, 0);
                *synced = bytes.len();
            }
            *entry = Entry { now: survivor.clone(), synced: survivor };
        }
    }

    fn entries(&self) -> MutexGuard<'_, BTreeMap<PathBuf, Entry>> {
        self.entries.lock().expect("no panic holds this lock")
    }

    fn inode(&self, path: &Path) -> io::Result<Arc<Inode>> {
        self.entries().get(path).and_then(|entry| entry.now.clone()).ok_or(ErrorKind::NotFound.into())
    }

    /// A dead process changes nothing.
    fn step(&self) -> io::Result<()> {
        if self.world.step() { Ok(()) } else { Err(ErrorKind::Interrupted.into()) }
    }

    fn find_room(&self) -> io::Result<()> {
        if self.world.is_disk_full() || self.world.strikes("failed writes", 0.015) {
            Err(ErrorKind::StorageFull.into())
        } else {
            Ok(())
        }
    }
}

impl fmt::Display for FakeDisk {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.entries().iter().try_for_each(|(path, entry)| {
            let Some(inode) = &entry.now else { return Ok(()) };
            writeln!(f, "{}:\n{}", path.display(), String::from_utf8_lossy(&inode.content().bytes))
        })
    }
}

#[async_trait]
impl Disk for FakeDisk {
    async fn offload(&self, work: Box<dyn FnOnce() + Send>) {
        self.world.pause(0..20).await;
        work();
        self.world.pause(0..20).await;
    }

    fn open(&self, path: &Path) -> io::Result<Box<dyn DiskFile>> {
        Ok(Box::new(OpenFile { disk: self.clone(), inode: self.inode(path)?, has_lock: false.into() }))
    }

    fn create(&self, path: &Path) -> io::Result<Box<dyn DiskFile>> {
        self.step().and_then(|()| self.find_room())?;
        self.entries().entry(path.into()).or_default().now.get_or_insert_default();
        self.open(path)
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        self.step()?;
        self.entries()
            .get_mut(path)
            .and_then(|entry| entry.now.take())
            .map(drop)
            .ok_or(ErrorKind::NotFound.into())
    }

    /// Only the catalogue of a thousand sessions moves files.
    fn rename(&self, _: &Path, _: &Path) -> io::Result<()> {
        Err(ErrorKind::Unsupported.into())
    }

    fn list(&self, folder: &Path) -> io::Result<Vec<String>> {
        let entries = self.entries();
        let inside =
            entries.iter().filter(|(path, entry)| path.parent() == Some(folder) && entry.now.is_some());
        Ok(inside.filter_map(|(path, _)| Some(path.file_name()?.to_str()?.into())).collect())
    }

    fn stat(&self, path: &Path) -> io::Result<(u64, SystemTime)> {
        Ok((self.open(path)?.size()?, SystemTime::UNIX_EPOCH))
    }

    fn sync_folder(&self, folder: &Path) -> io::Result<()> {
        self.step().and_then(|()| self.find_room())?;
        for (path, entry) in &mut *self.entries() {
            if path.parent() == Some(folder) && self.sabotage != Some(Sabotage::NoFolderSync) {
                entry.synced = entry.now.clone();
            }
        }
        Ok(())
    }
}

impl Inode {
    fn content(&self) -> MutexGuard<'_, Content> {
        self.content.lock().expect("no panic holds this lock")
    }
}

impl DiskFile for OpenFile {
    fn try_lock(&self) -> io::Result<()> {
        if self.inode.is_locked.swap(true, Relaxed) {
            return Err(ErrorKind::WouldBlock.into());
        }
        self.has_lock.store(true, Relaxed);
        Ok(())
    }

    fn size(&self) -> io::Result<u64> {
        Ok(self.inode.content().bytes.len() as u64)
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        io::Read::read_exact(
            &mut self.inode.content().bytes.get(offset as usize..).unwrap_or_default(),
            buffer,
        )
    }

    fn append(&self, bytes: &[u8]) -> io::Result<()> {
        let written = self.disk.step().and_then(|()| self.disk.find_room());
        let is_torn = written.as_ref().is_err_and(|error| error.kind() == ErrorKind::StorageFull);
        let length = if is_torn { self.disk.world.pick(0..bytes.len() as u64) as usize } else { bytes.len() };
        if written.is_ok() || is_torn {
            self.inode.content().bytes.extend(&bytes[..length]);
        }
        written
    }

    fn truncate(&self, size: u64) -> io::Result<()> {
        self.disk.step()?;
        let Content { bytes, synced } = &mut *self.inode.content();
        bytes.truncate(size as usize);
        *synced = bytes.len().min(*synced);
        Ok(())
    }

    fn sync(&self) -> io::Result<()> {
        self.disk.step().and_then(|()| self.disk.find_room())?;
        let Content { bytes, synced } = &mut *self.inode.content();
        let ends_in = |kind| {
            String::from_utf8_lossy(bytes)
                .lines()
                .last()
                .is_some_and(|line| line.contains(&format!(r#""type":"{kind}""#)))
        };
        if !matches!(self.disk.sabotage, Some(Sabotage::NoSyncAfter(kind)) if ends_in(kind)) {
            *synced = bytes.len();
        }
        Ok(())
    }
}

impl Drop for OpenFile {
    fn drop(&mut self) {
        self.inode.is_locked.fetch_and(!*self.has_lock.get_mut(), Relaxed);
    }
}
