//! Reading below a directory handle, which no symlink can lead out of.

use std::{
    io::{self, ErrorKind},
    path::{Component, Path, PathBuf},
};

use cap_std::{
    ambient_authority,
    fs::{Dir, File, Metadata, MetadataExt},
};

use peacrab_core::{bounded, text::digest};
use peacrab_os::files::create_private_folder;

use crate::files::list::sorted_entries;

/// Far above any persona file, note or skill.
const MAX_TEXT_BYTES: usize = 16 << 20;
const MAX_DEPTH: usize = 16;

pub(crate) fn open(root: &Path) -> io::Result<Dir> {
    Dir::open_ambient_dir(root, ambient_authority())
}

/// Opens a folder, first making it, for its owner alone, if it is not there.
pub(crate) fn create(root: &Path) -> io::Result<Dir> {
    open(root).or_else(|_| create_private_folder(root).and_then(|()| open(root)))
}

/// The folder that holds `path`, never empty, which a handle would refuse.
pub(crate) fn parent(path: &Path) -> PathBuf {
    Path::new(".").join(path).with_file_name("")
}

/// Opens a regular file. Opening a pipe or a device could block for ever.
pub(crate) fn open_file(dir: &Dir, path: &Path) -> io::Result<File> {
    match dir.metadata(path)? {
        metadata if metadata.is_file() => dir.open(path),
        metadata if metadata.is_dir() => Err(ErrorKind::IsADirectory.into()),
        _ => Err(io::Error::other("it is not a regular file")),
    }
}

/// A file's text with LF line endings; nothing if there is no such file.
pub(crate) fn read_text(dir: &Dir, path: impl AsRef<Path>) -> io::Result<String> {
    let bytes = match open_file(dir, path.as_ref()) {
        Err(error) if error.kind() == ErrorKind::NotFound => Vec::new(),
        Err(error) if error.kind() == ErrorKind::PermissionDenied && error.raw_os_error().is_none() => {
            return Err(io::Error::other("it is a symlink out of the workspace; put a copy there instead"));
        }
        file => bounded::read(file?, MAX_TEXT_BYTES)?,
    };
    match encoding_rs::UTF_8.decode(&bytes) {
        (_, _, true) => Err(io::Error::other("it is not UTF-8; save it again in that encoding")),
        (text, ..) => Ok(text.replace("\r\n", "\n").replace('\r', "\n")),
    }
}

/// Every entry below `path` but folders and `.git`, in order. A missing folder has none.
pub(crate) fn walk(dir: &Dir, path: &Path) -> io::Result<Vec<(PathBuf, Metadata)>> {
    let mut found = Vec::new();
    let entries = match dir.open_dir(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(found),
        _ if path.iter().count() > MAX_DEPTH => {
            return Err(io::Error::other(format!("it is over {MAX_DEPTH} folders deep")));
        }
        folder => sorted_entries(&folder?)?,
    };
    for entry in entries.iter().filter(|entry| entry.file_name() != ".git") {
        match (path.join(entry.file_name()), entry.metadata()?) {
            (path, metadata) if metadata.is_dir() => found.extend(walk(dir, &path)?),
            file => found.push(file),
        }
    }
    Ok(found)
}

/// Changes whenever the file does.
pub(crate) fn stamp(metadata: &Metadata) -> String {
    cfg_select! {
        windows => format!("{}:{}:{}", metadata.creation_time(), metadata.len(), metadata.last_write_time()),
        _ => format!("{}:{}:{}.{}", metadata.ino(), metadata.len(), metadata.ctime(), metadata.ctime_nsec()),
    }
}

/// Changes whenever one of the files does.
pub(crate) fn stamps(files: &[(PathBuf, Metadata)]) -> String {
    digest(files.iter().map(|(path, metadata)| format!("{path:?}{}", stamp(metadata))).collect::<String>())
}

/// `path` without symlinks or `..`, whether or not all of it exists yet.
pub fn real_path(path: &Path) -> PathBuf {
    path.components().fold(PathBuf::new(), |mut resolved, component| {
        if component == Component::ParentDir {
            resolved.pop();
        } else {
            resolved.push(component);
        }
        resolved.canonicalize().unwrap_or(resolved)
    })
}
