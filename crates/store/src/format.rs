//! The framing of a journal file: a header line, then one record a line.

use std::{io, ops::Range};

use peacrab_core::Record;
use serde::Deserialize;

use crate::DiskFile;

const VERSION: u32 = 1;
const MAX_HEADER_BYTES: u64 = 256;
/// Above the largest request, reply or tool result.
pub(crate) const MAX_RECORD_BYTES: usize = 64 << 20;
const LOOK_AHEAD_BYTES: u64 = 16 * 1024;
const BYTE_ORDER_MARK: &[u8] = b"\xEF\xBB\xBF";

#[derive(Deserialize)]
struct Header {
    peacrab_journal: u32,
}

/// The first line of a journal.
pub fn header() -> String {
    format!("{{\"peacrab_journal\":{VERSION}}}\n")
}

/// Checks the header. Returns what must precede the next record: the header of a new file, or the
/// end of a torn line.
pub(crate) fn inspect(file: &dyn DiskFile, size: u64) -> io::Result<Vec<u8>> {
    if size == 0 {
        return Ok(header().into());
    }
    let start = bytes(file, 0..size.min(MAX_HEADER_BYTES))?;
    if let Some(version) =
        start.split(is_newline).next().and_then(version).filter(|version| *version > VERSION)
    {
        return Err(io::Error::other(format!(
            "it has format {version}, from a newer peacrab. Upgrade to open it"
        )));
    }
    Ok(if bytes(file, size - 1..size)? == b"\n" { Vec::new() } else { b"\n".into() })
}

/// The lines that start in `range`, less the header and blank ones.
pub(crate) fn records(file: &dyn DiskFile, range: Range<u64>, size: u64) -> io::Result<Vec<Record>> {
    // The byte before the range tells whether it starts a line.
    let (from, mut to) = (range.start.saturating_sub(1), range.end.min(size));
    let mut text = bytes(file, from..to)?;
    let first = if range.start == 0 { Some(0) } else { text.iter().position(is_newline).map(|at| at + 1) };
    let Some(first) = first.filter(|first| *first < text.len()) else { return Ok(Vec::new()) };
    while to < size && !text.ends_with(b"\n") {
        if to - range.end > MAX_RECORD_BYTES as u64 {
            let megabytes = MAX_RECORD_BYTES >> 20;
            return Err(io::Error::other(format!(
                "it has a line of over {megabytes} MB. Remove that line, or the file"
            )));
        }
        let more = bytes(file, to..size.min(to + LOOK_AHEAD_BYTES))?;
        text.extend(more.split_inclusive(is_newline).next().unwrap_or_default());
        to += LOOK_AHEAD_BYTES;
    }
    let mut lines = text[first..].split(is_newline).filter(|line| !line.trim_ascii().is_empty()).peekable();
    lines.next_if(|line| range.start == 0 && version(line).is_some());
    Ok(lines.map(Vec::from).collect())
}

fn version(line: &[u8]) -> Option<u32> {
    let header: Header = serde_json::from_slice(line.strip_prefix(BYTE_ORDER_MARK).unwrap_or(line)).ok()?;
    Some(header.peacrab_journal)
}

pub(crate) fn bytes(file: &dyn DiskFile, range: Range<u64>) -> io::Result<Vec<u8>> {
    let mut bytes = vec![0; range.end.saturating_sub(range.start) as usize];
    file.read_at(range.start, &mut bytes).map(|()| bytes)
}

fn is_newline(byte: &u8) -> bool {
    *byte == b'\n'
}
