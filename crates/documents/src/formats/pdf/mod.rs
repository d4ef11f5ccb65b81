//! The text of a PDF, page by page, in the order in which it is drawn.

mod content;
mod encoding;
mod font;
mod layout;

use std::{cell::Cell, iter::successors};

use lopdf::{
    DecompressError, Dictionary, Document, LoadOptions, Object, ObjectId, Stream, decode_text_string,
};

use crate::formats::{Error, MAX_UNPACKED_BYTES, Result, append};

const MAX_STREAM_BYTES: usize = 32 << 20;
/// Pages and form fields inherit from their parents, which may form a ring.
const MAX_ANCESTORS: usize = 32;

thread_local! {
    /// How much more the streams of objects may unpack to. The library's filter takes no state.
    static ROOM_FOR_OBJECTS: Cell<Option<usize>> = const { Cell::new(None) };
}

/// A document, and how much more of it may be unpacked.
struct Pdf {
    document: Document,
    room: Cell<usize>,
}

pub(crate) fn text(bytes: &[u8]) -> Result<String> {
    let pdf = Pdf::load(bytes)?;
    let (mut fonts, mut text, mut has_text) = (font::Fonts::default(), String::new(), false);
    for (id, number) in pdf.document.page_iter().zip(1..) {
        let page = pdf.document.get_dictionary(id).map_err(Error::damaged)?;
        let content =
            content::text(&pdf, &mut fonts, id, pdf.inherited(page, "Resources"))? + &pdf.fields(id)?;
        let is_legible = content.chars().any(|c| !c.is_whitespace() && c != char::REPLACEMENT_CHARACTER);
        has_text |= is_legible;
        match is_legible {
            true => append(&mut text, &format!("[Page {number}]\n{}\n\n", content.trim()))?,
            false => append(&mut text, &format!("[Page {number} has no text. It may be a picture.]\n\n"))?,
        }
    }
    match (text.is_empty(), has_text) {
        (true, _) => Err(Error::damaged("it has no pages")),
        (_, false) => Err(Error::NoText),
        _ => Ok(text),
    }
}

impl Pdf {
    fn load(bytes: &[u8]) -> Result<Self> {
        ROOM_FOR_OBJECTS.set(Some(MAX_STREAM_BYTES));
        let options =
            LoadOptions { filter: Some(sift), ..LoadOptions::with_max_decompressed_size(MAX_STREAM_BYTES) };
        let loaded = Document::load_mem_with_options(bytes, options);
        ROOM_FOR_OBJECTS.get().ok_or(Error::TooLarge("its objects unpack to", MAX_STREAM_BYTES))?;
        match loaded.map_err(explain)? {
            // One whose password is empty was decrypted as it loaded.
            document if document.is_encrypted() => Err(Error::Locked),
            document => Ok(Self { document, room: MAX_UNPACKED_BYTES.into() }),
        }
    }

    /// Counts work against the limit. A page may draw one stream any number of times.
    fn spend(&self, bytes: usize) -> Result<()> {
        self.room.set(self.room.get().checked_sub(bytes).ok_or(Error::UNPACKS_TOO_FAR)?);
        Ok(())
    }

    fn unpack(&self, stream: &Stream) -> Result<Vec<u8>> {
        let bytes = stream.get_plain_content_with_limit(MAX_STREAM_BYTES).map_err(explain)?;
        self.spend(bytes.len().max(stream.content.len()) + 256)?;
        Ok(bytes)
    }

    fn resolve<'a>(&'a self, object: &'a Object) -> &'a Object {
        self.document.dereference(object).map_or(&Object::Null, |(_, object)| object)
    }

    /// An entry of a dictionary or stream. One that is missing is null, as the format has it.
    fn get<'a>(&'a self, parent: &'a Object, key: impl AsRef<[u8]>) -> &'a Object {
        match parent {
            Object::Dictionary(dict) | Object::Stream(Stream { dict, .. }) => self.entry(dict, key),
            _ => &Object::Null,
        }
    }

    fn entry<'a>(&'a self, dictionary: &'a Dictionary, key: impl AsRef<[u8]>) -> &'a Object {
        dictionary.get(key.as_ref()).map_or(&Object::Null, |object| self.resolve(object))
    }

    fn items<'a>(&'a self, array: &'a Object) -> impl Iterator<Item = &'a Object> {
        array.as_array().into_iter().flatten().map(|item| self.resolve(item))
    }

    fn inherited<'a>(&'a self, dictionary: &'a Dictionary, key: &str) -> &'a Object {
        let family = successors(Some(dictionary), |child| self.entry(child, "Parent").as_dict().ok());
        let mut values = family.take(MAX_ANCESTORS).map(|dictionary| self.entry(dictionary, key));
        values.find(|value| !matches!(value, Object::Null)).unwrap_or(&Object::Null)
    }

    /// What was filled in on a page of a form, which is no part of the page's content.
    fn fields(&self, page: ObjectId) -> Result<String> {
        let mut text = String::new();
        for field in self.document.get_page_annotations(page).unwrap_or_default() {
            self.spend(256)?;
            let [name, value] = ["T", "V"].map(|key| match self.inherited(field, key) {
                Object::Name(name) => String::from_utf8_lossy(name).into(),
                other => decode_text_string(other).unwrap_or_default(),
            });
            if !value.is_empty() {
                append(&mut text, &format!("\n[Field {name}: {value}]"))?;
            }
        }
        Ok(text)
    }
}

/// Drops pictures, and streams of objects once they are too large together. The library limits each alone.
fn sift(id: ObjectId, object: &mut Object) -> Option<(ObjectId, Object)> {
    let Object::Stream(stream) = &*object else { return Some((id, object.clone())) };
    if matches!(stream.dict.get(b"Subtype").and_then(Object::as_name), Ok(b"Image")) {
        return None;
    } else if stream.dict.has_type(b"ObjStm") {
        let room = ROOM_FOR_OBJECTS.get()?;
        ROOM_FOR_OBJECTS.set(match stream.get_plain_content_with_limit(room).map_err(explain) {
            Err(Error::TooLarge(..)) => None,
            bytes => room.checked_sub(bytes.map_or(0, |bytes| bytes.len())),
        });
        ROOM_FOR_OBJECTS.get()?;
    }
    Some((id, object.clone()))
}

fn explain(error: lopdf::Error) -> Error {
    match error {
        lopdf::Error::InvalidPassword => Error::Locked,
        lopdf::Error::Decompress(DecompressError::MemoryLimitExceeded { .. }) => {
            Error::TooLarge("a part of it unpacks to", MAX_STREAM_BYTES)
        }
        other => Error::damaged(other),
    }
}
