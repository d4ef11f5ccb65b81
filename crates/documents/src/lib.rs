//! Files as text: PDF, docx and xlsx, and plain text in whatever encoding it was saved.

#[cfg(feature = "formats")]
mod formats;
mod plain;

use tokio::sync::Mutex;

#[cfg(feature = "formats")]
use formats::to_text;
pub use plain::{SAMPLE_BYTES, decode, guess_encoding};

/// The largest document that is read.
pub const MAX_FILE_BYTES: usize = 32 << 20;

const PDF: &[u8] = b"%PDF-";
const ZIP: &[u8] = b"PK\x03\x04";
/// Office's older container, which it still uses for files with a password.
const COMPOUND_FILE: &[u8] = b"\xD0\xCF\x11\xE0\xA1\xB1\x1A\xE1";

/// Open documents are large, so they take turns.
static READING: Mutex<()> = Mutex::const_new(());

/// Why a document cannot be read. Each is a clause to follow the file's name.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// It is some other format.
    #[error("it is an archive or a document of a kind that is not read; save it as PDF, docx or xlsx")]
    Unknown,
    /// It is in Office's older container.
    #[error("it is an old Office file or has a password; save it as docx or xlsx, without a password")]
    OldOrLocked,
    /// It is a PDF that opens only with a password.
    #[error("it has a password; save a copy without one")]
    Locked,
    /// It is a PDF of pictures.
    #[error("it has no text that can be extracted; if it is a scan, it needs OCR")]
    NoText,
    /// This measure of it is over this many bytes.
    #[error("{} over {} MB; split it into smaller files", .0, .1 >> 20)]
    TooLarge(&'static str, usize),
    /// It breaks its format's rules.
    #[error("it is damaged ({0}); get or save it again")]
    Damaged(String),
    /// The readers are not compiled in.
    #[error("this peacrab was built without the cargo feature `documents`; save it as text")]
    LeftOut,
}

impl Error {
    fn damaged(cause: impl ToString) -> Self {
        Self::Damaged(cause.to_string().chars().take(200).collect())
    }
}

type Result<T, E = Error> = std::result::Result<T, E>;

/// Whether a file that starts so is for [`read`]. Names and media types are wrong too often to go by.
pub fn is_document(start: &[u8]) -> bool {
    is_pdf(start) || start.starts_with(ZIP) || start.starts_with(COMPOUND_FILE)
}

/// Scripts that serve a PDF often print a blank line or a byte order mark first.
fn is_pdf(start: &[u8]) -> bool {
    start.strip_prefix("\u{feff}".as_bytes()).unwrap_or(start).trim_ascii_start().starts_with(PDF)
}

/// Whether a file that starts so is a JPEG, PNG, GIF or WebP image, which models can be shown.
pub fn is_picture(start: &[u8]) -> bool {
    infer::get(start).is_some_and(|kind| matches!(kind.extension(), "jpg" | "png" | "gif" | "webp"))
}

/// What a file is, by its content. Chat services refuse a picture that is one only by its name.
pub fn media_type(bytes: &[u8]) -> &'static str {
    match infer::get(bytes) {
        Some(kind) => kind.mime_type(),
        None if str::from_utf8(bytes).is_ok() => "text/plain",
        None => "application/octet-stream",
    }
}

/// The text of a document, made off the runtime's thread.
pub async fn read(bytes: Vec<u8>) -> Result<String> {
    let turn = READING.lock().await;
    let text = tokio::task::spawn_blocking(move || {
        let _turn = turn;
        to_text(&bytes)
    });
    text.await.map_err(Error::damaged)?
}

/// Like [`read`], for a thread that may block.
pub fn read_blocking(bytes: &[u8]) -> Result<String> {
    let _turn = READING.blocking_lock();
    to_text(bytes)
}

#[cfg(not(feature = "formats"))]
fn to_text(_: &[u8]) -> Result<String> {
    Err(Error::LeftOut)
}
