//! The text of each code of a font with one byte a glyph (ISO 32000, 9.6.6).

use encoding_rs::{Encoding, MACINTOSH, WINDOWS_1252};
use lopdf::Object;
use read_fonts::ps::{PredefinedEncoding, agl::name_to_chars};

use super::Pdf;
use crate::formats::Result;

/// 256 texts. That of an unknown glyph is empty.
pub(super) fn texts(pdf: &Pdf, font: &Object) -> Result<Vec<String>> {
    let encoding = pdf.get(font, "Encoding");
    let base = encoding.as_name().or(pdf.get(encoding, "BaseEncoding").as_name());
    let charset =
        |charset: &'static Encoding, code| charset.decode_without_bom_handling(&[code]).0.into_owned();
    let mut texts = Vec::from_iter((0..=u8::MAX).map(|code| match base {
        _ if code < b' ' => String::new(),
        Ok(b"WinAnsiEncoding" | b"PDFDocEncoding") => charset(WINDOWS_1252, code),
        Ok(b"MacRomanEncoding") => charset(MACINTOSH, code),
        _ => name_to_chars(PredefinedEncoding::Standard.name(code)).collect(),
    }));
    let mut rename = |code: usize, name: &[u8]| {
        if let Some(text) = texts.get_mut(code) {
            // PDF allows a name 127 bytes.
            *text =
                name_to_chars(str::from_utf8(name).ok().filter(|it| it.len() < 128).unwrap_or("")).collect();
        }
    };

    if let (Err(_), Ok(program)) = (&base, pdf.get(pdf.get(font, "FontDescriptor"), "FontFile").as_stream()) {
        let program = pdf.unpack(program)?;
        let lines = program.split(|byte| b"\r\n".contains(byte));
        lines.filter_map(built_in).take(256).for_each(|(code, name)| rename(code, name.as_bytes()));
    }
    // Each number is the code of the name after it, and further names take the next codes.
    let mut code = 0;
    for item in pdf.items(pdf.get(encoding, "Differences")).take(512) {
        match item {
            Object::Integer(first) => code = (*first).clamp(0, 256) as usize,
            Object::Name(name) => {
                rename(code, name);
                code += 1;
            }
            _ => {}
        }
    }
    Ok(texts)
}

/// A Type 1 font lists its own in lines such as `dup 12 /fi put`. TeX relies on that.
fn built_in(line: &[u8]) -> Option<(usize, &str)> {
    let (code, name) =
        str::from_utf8(line).ok()?.strip_prefix("dup ")?.strip_suffix(" put")?.split_once('/')?;
    Some((code.trim().parse().ok()?, name))
}
