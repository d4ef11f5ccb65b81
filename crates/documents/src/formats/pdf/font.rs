//! From the codes in a PDF's strings to text and widths (ISO 32000, 9.10).

use std::{
    collections::{BTreeMap, HashMap},
    rc::Rc,
};

use hayro_cmap::{BfString, CMap, CMapName, CidFamily, load_embedded};
use lopdf::Object;

use super::{Pdf, encoding};
use crate::formats::Result;

/// The standard fonts need not state their widths. A low guess parts the cells of a table, where a
/// high one would run their numbers together.
const GUESSED_WIDTH: f32 = 0.4;
/// What a font counts for against the limit, besides its own streams.
const FONT_BYTES: usize = 16 << 10;
const UNKNOWN: &str = "\u{FFFD}";

pub(super) struct Glyph {
    pub text: String,
    /// In ems.
    pub width: f32,
}

/// The fonts met so far, by the address of their dictionaries, since not all have an id.
#[derive(Default)]
pub(super) struct Fonts {
    loaded: HashMap<*const Object, Rc<Font>>,
    predefined: HashMap<Vec<u8>, Option<Rc<CMap>>>,
}

pub(super) struct Font {
    to_unicode: Option<CMap>,
    codes: Codes,
    /// The first code or CID of each run, with its last and its width.
    widths: BTreeMap<u32, (u32, f32)>,
    default_width: f32,
}

enum Codes {
    /// One byte each, with this text.
    Simple(Vec<String>),
    /// One to four bytes each, which select a CID of a character collection.
    Composite { to_cid: Rc<CMap>, collection: Option<Rc<CMap>> },
}

impl Fonts {
    pub fn get(&mut self, pdf: &Pdf, font: &Object) -> Result<Rc<Font>> {
        if let Some(loaded) = self.loaded.get(&std::ptr::from_ref(font)) {
            return Ok(loaded.clone());
        }
        pdf.spend(FONT_BYTES)?;
        let to_unicode = embedded_cmap(pdf, pdf.get(font, "ToUnicode"))?;
        let loaded = Rc::new(match pdf.items(pdf.get(font, "DescendantFonts")).next() {
            Some(descendant) => Font { to_unicode, ..self.composite(pdf, font, descendant)? },
            None => Font { to_unicode, ..simple(pdf, font)? },
        });
        self.loaded.insert(font, loaded.clone());
        Ok(loaded)
    }

    fn composite(&mut self, pdf: &Pdf, font: &Object, descendant: &Object) -> Result<Font> {
        let to_cid = match pdf.get(font, "Encoding") {
            Object::Name(name) => self.predefined(CMapName::from_bytes(name)),
            stream => embedded_cmap(pdf, stream)?.map(Rc::new),
        };
        let to_cid = to_cid.unwrap_or_else(|| CMap::identity_h().into());
        let [registry, ordering] = ["Registry", "Ordering"]
            .map(|key| pdf.get(pdf.get(descendant, "CIDSystemInfo"), key).as_str().unwrap_or_default());
        let implied = to_cid.metadata().character_collection.as_ref().and_then(|it| it.family.ucs2_cmap());
        let collection = implied.or(CidFamily::from_registry_ordering(registry, ordering).ucs2_cmap());
        let codes =
            Codes::Composite { to_cid, collection: collection.and_then(|name| self.predefined(name)) };

        // Runs are written as `first [width ...]` or as `first last width`.
        let (mut widths, mut items) = (BTreeMap::new(), pdf.items(pdf.get(descendant, "W")));
        while let (Some(first), Some(second)) = (items.next().map(code), items.next()) {
            if second.as_array().is_ok() {
                widths.extend(listed_widths(pdf, first, second, 0.001)?);
            } else if let Some(Ok(width)) = items.next().map(Object::as_float) {
                pdf.spend(16)?;
                widths.insert(first, (code(second), width / 1000.0));
            }
        }
        let default_width = pdf.get(descendant, "DW").as_float().unwrap_or(1000.0) / 1000.0;
        Ok(Font { to_unicode: None, codes, widths, default_width })
    }

    fn predefined(&mut self, name: CMapName) -> Option<Rc<CMap>> {
        let key = name.to_bytes().to_vec();
        self.predefined
            .entry(key)
            .or_insert_with(|| CMap::parse(load_embedded(name)?, load_embedded).map(Rc::new))
            .clone()
    }
}

fn simple(pdf: &Pdf, font: &Object) -> Result<Font> {
    let unit = pdf.items(pdf.get(font, "FontMatrix")).flat_map(Object::as_float).next().unwrap_or(0.001);
    let widths = listed_widths(pdf, code(pdf.get(font, "FirstChar")), pdf.get(font, "Widths"), unit)?;
    let codes = Codes::Simple(encoding::texts(pdf, font)?);
    Ok(Font { to_unicode: None, codes, widths, default_width: GUESSED_WIDTH })
}

fn listed_widths(pdf: &Pdf, first: u32, list: &Object, unit: f32) -> Result<BTreeMap<u32, (u32, f32)>> {
    pdf.spend(16 * list.as_array().map_or(1, |list| list.len() + 1))?;
    let widths = pdf.items(list).map(|width| width.as_float().unwrap_or(0.0) * unit);
    Ok((first..=u32::MAX).zip(widths).map(|(code, width)| (code, (code, width))).collect())
}

fn code(number: &Object) -> u32 {
    number.as_float().unwrap_or(0.0) as u32
}

fn embedded_cmap(pdf: &Pdf, stream: &Object) -> Result<Option<CMap>> {
    let bytes = stream.as_stream().ok().map(|stream| pdf.unpack(stream)).transpose()?;
    Ok(bytes.and_then(|bytes| CMap::parse(&bytes, load_embedded)))
}

impl Font {
    /// The first glyph of a string that is not empty, and the bytes that it took.
    pub fn first_glyph<'a>(&self, string: &'a [u8]) -> (Glyph, &'a [u8]) {
        let value =
            |length: usize| string[..length].iter().fold(0, |code, byte| code << 8 | u32::from(*byte));
        let (length, index) = match &self.codes {
            Codes::Simple(_) => (1, value(1)),
            Codes::Composite { to_cid, .. } => (1..=string.len().min(4))
                .find_map(|length| Some((length, to_cid.lookup_cid_code(value(length), length as u8)?)))
                .unwrap_or((string.len().min(2), 0)),
        };
        let text = lookup(self.to_unicode.as_ref(), value(length)).or_else(|| match &self.codes {
            Codes::Simple(texts) => Some(texts[index as usize].clone()).filter(|text| !text.is_empty()),
            Codes::Composite { collection, .. } => lookup(collection.as_deref(), index),
        });
        let mut text = text.unwrap_or_else(|| UNKNOWN.into());
        text.retain(|c| c.is_whitespace() || !c.is_control());
        let run = self.widths.range(..=index).next_back().filter(|(_, (last, _))| index <= *last);
        (Glyph { text, width: run.map_or(self.default_width, |(_, (_, width))| *width) }, &string[..length])
    }
}

fn lookup(cmap: Option<&CMap>, code: u32) -> Option<String> {
    Some(match cmap?.lookup_bf_string(code)? {
        BfString::Char(character) => character.into(),
        BfString::String(text) => text,
    })
}
