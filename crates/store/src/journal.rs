use std::{
    io::{self, ErrorKind},
    ops::Range,
    path::{Path, PathBuf},
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Instant,
};

use async_trait::async_trait;
use peacrab_core::{
    Journal, JournalError, Log, Position, Record, bounded,
    text::{file_name, name_in},
};

use crate::{Disk, DiskFile, catalogue::Catalogue, format};

pub(crate) const PAGE_BYTES: u64 = 64 * 1024;

/// A journal file. A position is a length in bytes.
pub(crate) struct FileJournal(Arc<Inner>);

struct Inner {
    disk: Arc<dyn Disk>,
    file: Box<dyn DiskFile>,
    path: PathBuf,
    marker: PathBuf,
    /// Whether the marker has been given up.
    is_settled: AtomicBool,
    catalogue: Catalogue,
    tail: Mutex<Tail>,
    durability: Mutex<Durability>,
}

struct Tail {
    size: u64,
    /// What must precede the next record.
    lead_in: Vec<u8>,
}

#[derive(Default)]
struct Durability {
    /// Folders with an entry that this journal depends on and that may not be on disk yet, and since when.
    unsynced_folders: Vec<(PathBuf, Instant)>,
    /// After a failed fsync the kernel may have dropped the pages, and a second would report success.
    failure: Option<JournalError>,
}

impl FileJournal {
    /// Opens it to read.
    pub fn view(catalogue: Catalogue, path: PathBuf) -> Result<Option<Self>, JournalError> {
        match catalogue.disk.open(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            file => Self::new(
                catalogue,
                file.map_err(|error| storage_error("open", &path, error))?,
                path,
                PathBuf::new(),
            )
            .map(Some),
        }
    }

    /// Opens it to append, with its lock and its marker.
    pub fn take(catalogue: Catalogue, path: PathBuf, marker: PathBuf) -> Result<Self, JournalError> {
        let (disk, failed) = (catalogue.disk.clone(), |error| storage_error("open", &path, error));
        let file = disk.create(&path).map_err(failed)?;
        file.try_lock()
            .map_err(|e| if e.kind() == ErrorKind::WouldBlock { JournalError::Busy } else { failed(e) })?;
        if disk.stat(&path).is_err() {
            // It was deleted by whoever had the lock before.
            return Err(JournalError::Busy);
        }
        let journal = Self::new(catalogue, file, path.clone(), marker.clone())?;
        let was_left_open = disk.stat(&marker).is_ok();
        let is_settled = journal.end() > 0 && !was_left_open;
        disk.create(&marker).map_err(failed)?;
        let folders = [marker.parent(), path.parent().filter(|_| !is_settled)].into_iter().flatten();
        journal.0.durability.lock().expect("nobody else has it").unsynced_folders =
            folders.map(|folder| (folder.into(), Instant::now())).collect();
        // A killed process leaves events that are not on disk yet, and its successor acts on them.
        if was_left_open {
            journal.0.sync()?;
        }
        Ok(journal)
    }

    fn new(
        catalogue: Catalogue,
        file: Box<dyn DiskFile>,
        path: PathBuf,
        marker: PathBuf,
    ) -> Result<Self, JournalError> {
        let tail = file.size().and_then(|size| Ok(Tail { size, lead_in: format::inspect(&*file, size)? }));
        let tail = tail.map_err(|error| storage_error("open", &path, error))?.into();
        let (disk, (is_settled, durability)) = (catalogue.disk.clone(), Default::default());
        Ok(Self(Arc::new(Inner { disk, file, path, marker, is_settled, catalogue, tail, durability })))
    }
}

#[async_trait]
impl Log for FileJournal {
    fn end(&self) -> Position {
        self.0.tail.lock().expect("no panic holds this lock").size
    }

    fn page(&self) -> u64 {
        PAGE_BYTES
    }

    async fn read(&self, range: Range<Position>) -> Result<Vec<Record>, JournalError> {
        let (inner, size) = (self.0.clone(), self.end());
        blocking(&*self.0.disk, move || {
            format::records(&*inner.file, range, size).map_err(|e| storage_error("read", &inner.path, e))
        })
        .await
    }

    async fn file(&self, id: &str) -> Result<Option<Vec<u8>>, JournalError> {
        let (disk, path) = (self.0.disk.clone(), files_of(&self.0.path).join(file_name(id)));
        blocking(&*self.0.disk, move || {
            match disk.open(&path).and_then(|file| format::bytes(&*file, 0..file.size()?)) {
                Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
                bytes => bytes.map(Some).map_err(|error| storage_error("read", &path, error)),
            }
        })
        .await
    }

    async fn files(&self) -> Result<Vec<String>, JournalError> {
        let (disk, folder) = (self.0.disk.clone(), files_of(&self.0.path));
        let names = blocking(&*self.0.disk, move || {
            disk.list(&folder).map_err(|e| storage_error("list", &folder, e))
        })
        .await?;
        Ok(names.iter().filter_map(|name| name_in(name)).collect())
    }
}

#[async_trait]
impl Journal for FileJournal {
    /// It writes in place: a copy into the page cache costs less than a hop to another thread.
    async fn append(&self, end: Position, mut record: Record) -> Result<Position, JournalError> {
        let Inner { file, path, tail, marker, is_settled, catalogue, .. } = &*self.0;
        if record.len() > format::MAX_RECORD_BYTES {
            let too_large = bounded::too_large(format::MAX_RECORD_BYTES);
            return Err(storage_error("write an event to", path, too_large));
        }
        let mut tail = tail.lock().expect("no panic holds this lock");
        if file.size().map_err(|error| storage_error("read", path, error))? != end {
            return Err(JournalError::Conflict);
        }
        record.splice(..0, tail.lead_in.iter().copied());
        record.push(b'\n');
        if let Err(error) = file.append(&record) {
            // If this fails too, the size no longer matches, so the torn line is never written onto.
            _ = file.truncate(end);
            return Err(storage_error("write", path, error));
        }
        *tail = Tail { size: end + record.len() as u64, lead_in: Vec::new() };
        if is_settled.load(Relaxed) {
            catalogue.mark(marker);
        }
        Ok(tail.size)
    }

    async fn sync(&self) -> Result<(), JournalError> {
        let inner = self.0.clone();
        blocking(&*self.0.disk, move || inner.sync()).await
    }

    async fn put_file(&self, id: &str, bytes: Vec<u8>) -> Result<(), JournalError> {
        let (disk, folder) = (self.0.disk.clone(), files_of(&self.0.path));
        let (path, catalogue) = (folder.join(file_name(id)), self.0.catalogue.clone());
        let put = move |path: &Path| {
            let file = catalogue.vouch_for(|| disk.create(path))?;
            // The same id is the same file, unless a crash cut it short.
            if file.size()? != bytes.len() as u64 {
                file.truncate(0).and_then(|()| file.append(&bytes))?;
            }
            file.sync().and_then(|()| disk.sync_folder(&folder))
        };
        blocking(&*self.0.disk, move || put(&path).map_err(|error| storage_error("write", &path, error)))
            .await
    }

    async fn settle(&self) -> Result<(), JournalError> {
        let Inner { marker, is_settled, catalogue, .. } = &*self.0;
        if is_settled.swap(true, Relaxed) {
            return Ok(());
        }
        match catalogue.take_marker(marker) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
            removed => removed.map_err(|error| storage_error("remove", marker, error)),
        }
    }
}

impl Inner {
    fn sync(&self) -> Result<(), JournalError> {
        let mut state = self.durability.lock().expect("no panic holds this lock");
        if state.failure.is_none() {
            let mut folders = std::mem::take(&mut state.unsynced_folders).into_iter();
            let synced = self.file.sync().and_then(|()| {
                folders.try_for_each(|(folder, time)| self.disk.sync_folder_as_of(&folder, time))
            });
            state.failure = synced.err().map(|error| storage_error("write", &self.path, error));
        }
        state.failure.clone().map_or(Ok(()), Err)
    }
}

/// The folder of a journal's attachments.
pub(crate) fn files_of(journal: &Path) -> PathBuf {
    journal.with_extension("files")
}

pub(crate) async fn blocking<T: Send + 'static>(
    disk: &dyn Disk,
    work: impl FnOnce() -> Result<T, JournalError> + Send + 'static,
) -> Result<T, JournalError> {
    let (done, result) = tokio::sync::oneshot::channel();
    disk.offload(Box::new(move || _ = done.send(work()))).await;
    result.await.map_err(|_| JournalError::Storage("the work on the disk was cut short".into()))?
}

pub(crate) fn storage_error(action: &str, path: &Path, error: io::Error) -> JournalError {
    let fix = match error.kind() {
        ErrorKind::StorageFull | ErrorKind::QuotaExceeded | ErrorKind::FileTooLarge => {
            ". Free some disk space"
        }
        ErrorKind::PermissionDenied | ErrorKind::ReadOnlyFilesystem => {
            ". Set PEACRAB_HOME to a writable folder"
        }
        _ => "",
    };
    JournalError::Storage(format!("cannot {action} {}: {error}{fix}", path.display()))
}
