use std::{
    collections::BTreeMap,
    fs::{self, File},
    io::{self, ErrorKind, Write},
    path::{Path, PathBuf},
    sync::Mutex,
    time::{Instant, SystemTime},
};

use async_trait::async_trait;
use peacrab_os::files;

/// All that the store asks of a file system, so that tests can fill it up or lose unsynced writes.
#[async_trait]
pub trait Disk: Send + Sync {
    /// Does work that waits for it, without holding up other tasks.
    async fn offload(&self, work: Box<dyn FnOnce() + Send>) {
        _ = tokio::task::spawn_blocking(work).await;
    }

    /// Opens a file to read it.
    fn open(&self, path: &Path) -> io::Result<Box<dyn DiskFile>>;

    /// Opens a file to read it and append to it, making it and its folders if need be.
    fn create(&self, path: &Path) -> io::Result<Box<dyn DiskFile>>;

    /// Removes a file or an empty folder.
    fn remove(&self, path: &Path) -> io::Result<()>;

    /// Moves a file in one step, in place of any that is there.
    fn rename(&self, from: &Path, to: &Path) -> io::Result<()>;

    /// The names of a folder's entries. A missing folder has none.
    fn list(&self, folder: &Path) -> io::Result<Vec<String>>;

    /// A file's or a folder's length, and when it was last written.
    fn stat(&self, path: &Path) -> io::Result<(u64, SystemTime)>;

    /// Makes a folder's entries durable.
    fn sync_folder(&self, folder: &Path) -> io::Result<()>;

    /// Makes durable the entries that a folder had at some time. In a crowd, one sync does that for many.
    fn sync_folder_as_of(&self, folder: &Path, _time: Instant) -> io::Result<()> {
        self.sync_folder(folder)
    }
}

/// An open file of a [`Disk`].
pub trait DiskFile: Send + Sync {
    /// Locks it until it is dropped, or fails with [`ErrorKind::WouldBlock`].
    fn try_lock(&self) -> io::Result<()>;

    /// Its length in bytes.
    fn size(&self) -> io::Result<u64>;

    /// Fills `buffer` with the bytes from `offset` on.
    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()>;

    /// Writes at its end. A failure may leave a part of `bytes` there.
    fn append(&self, bytes: &[u8]) -> io::Result<()>;

    /// Cuts it back to `size` bytes.
    fn truncate(&self, size: u64) -> io::Result<()>;

    /// Makes its content durable.
    fn sync(&self) -> io::Result<()>;
}

/// The machine's file system. What it creates, only the owner can read.
pub struct OsDisk;

impl Disk for OsDisk {
    fn open(&self, path: &Path) -> io::Result<Box<dyn DiskFile>> {
        Ok(Box::new(OsFile(File::open(path)?)))
    }

    fn create(&self, path: &Path) -> io::Result<Box<dyn DiskFile>> {
        let mut options = files::private_file();
        options.read(true).append(true).create(true);
        let file = match (options.open(path), path.parent()) {
            (Err(error), Some(folder)) if error.kind() == ErrorKind::NotFound => {
                self.make_folders(folder)?;
                options.open(path)
            }
            (opened, _) => opened,
        };
        Ok(Box::new(OsFile(file?)))
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        fs::remove_file(path).or_else(|error| fs::remove_dir(path).map_err(|_| error))
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        fs::rename(from, to)
    }

    fn list(&self, folder: &Path) -> io::Result<Vec<String>> {
        match fs::read_dir(folder) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(Vec::new()),
            entries => entries?.map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned())).collect(),
        }
    }

    fn stat(&self, path: &Path) -> io::Result<(u64, SystemTime)> {
        let metadata = fs::metadata(path)?;
        Ok((metadata.len(), metadata.modified()?))
    }

    fn sync_folder(&self, folder: &Path) -> io::Result<()> {
        files::sync(folder)
    }

    fn sync_folder_as_of(&self, folder: &Path, time: Instant) -> io::Result<()> {
        /// When a sync of each folder began that has succeeded.
        static SYNCED: Mutex<BTreeMap<PathBuf, Instant>> = Mutex::new(BTreeMap::new());
        let (synced, now) = (|| SYNCED.lock().expect("no panic holds this lock"), Instant::now());
        if synced().get(folder).is_some_and(|began| *began > time) {
            return Ok(());
        }
        self.sync_folder(folder).map(|()| _ = synced().insert(folder.into(), now))
    }
}

impl OsDisk {
    fn make_folders(&self, folder: &Path) -> io::Result<()> {
        let missing: Vec<&Path> = folder.ancestors().take_while(|folder| !folder.exists()).collect();
        files::create_private_folder(folder)?;
        missing.iter().filter_map(|made| made.parent()).try_for_each(|parent| self.sync_folder(parent))
    }
}

struct OsFile(File);

impl DiskFile for OsFile {
    fn try_lock(&self) -> io::Result<()> {
        files::try_lock(&self.0)
    }

    fn size(&self) -> io::Result<u64> {
        Ok(self.0.metadata()?.len())
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        files::read_at(&self.0, offset, buffer)
    }

    fn append(&self, bytes: &[u8]) -> io::Result<()> {
        (&self.0).write_all(bytes)
    }

    fn truncate(&self, size: u64) -> io::Result<()> {
        files::truncate(&self.0, size)
    }

    fn sync(&self) -> io::Result<()> {
        self.0.sync_data()
    }
}

impl Drop for OsFile {
    /// Closing is not enough: a child process that is being started shares the descriptor, and the lock.
    fn drop(&mut self) {
        _ = files::unlock(&self.0);
    }
}
