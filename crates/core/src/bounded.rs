//! Reading and parsing that stop at a limit. `docs/limits.md` lists every limit.

use std::io::{self, ErrorKind, Read};

use serde::{Deserialize, de::Error};

/// Parsed, a value can take a hundred times the memory of its text, so a limit on bytes is not enough.
/// A request with ten thousand messages has a quarter of this.
const MAX_JSON_VALUES: usize = 250_000;

/// All of `source`, or [`too_large`] as soon as it passes `max_bytes`.
pub fn read(source: impl Read, max_bytes: usize) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    source.take(max_bytes as u64 + 1).read_to_end(&mut bytes)?;
    if bytes.len() > max_bytes { Err(too_large(max_bytes)) } else { Ok(bytes) }
}

/// The error for more than `max_bytes`, which are whole megabytes.
pub fn too_large(max_bytes: usize) -> io::Error {
    io::Error::new(ErrorKind::FileTooLarge, format!("it is over {} MB", max_bytes >> 20))
}

/// Parses JSON that passes [`check_json`].
pub fn json<'a, T: Deserialize<'a>>(text: &'a (impl AsRef<[u8]> + ?Sized)) -> serde_json::Result<T> {
    check_json(text.as_ref()).and_then(|()| serde_json::from_slice(text.as_ref()))
}

/// Refuses JSON with too many values in its lists and objects, and builds none of them to find out.
pub fn check_json(text: &[u8]) -> serde_json::Result<()> {
    if text.len() <= MAX_JSON_VALUES {
        return Ok(());
    }
    let mut strings = JsonStrings::default();
    let mut values =
        text.iter().filter(|byte| strings.is_outside(**byte) && matches!(byte, b',' | b'[' | b'{'));
    match values.nth(MAX_JSON_VALUES) {
        Some(_) => Err(Error::custom(format!("it has over {MAX_JSON_VALUES} JSON values"))),
        None => Ok(()),
    }
}

/// Follows JSON a byte at a time, to tell its punctuation from that in its strings.
#[derive(Default)]
pub(crate) struct JsonStrings {
    in_string: bool,
    escaped: bool,
}

impl JsonStrings {
    /// Takes the next byte.
    pub fn is_outside(&mut self, byte: u8) -> bool {
        match byte {
            _ if self.escaped => self.escaped = false,
            b'\\' => self.escaped = self.in_string,
            b'"' => self.in_string = !self.in_string,
            _ => return !self.in_string,
        }
        false
    }
}
