//! From the text of the file to its types, by way of JSON. Straight from TOML, each type takes three times the code.

use serde::{Deserialize, de::IntoDeserializer};
use serde_json::Value;
use toml_edit::{Document, Formatted, visit::Visit};

use super::locate;

/// The error starts with its line.
pub(super) fn parse(text: &str) -> Result<Document<&str>, String> {
    let document = Document::parse(text).map_err(|error| {
        locate::describe(error.message(), error.span().map_or(0, |span| span.start), text)
    })?;
    let mut odd = OddNumber(None);
    odd.visit_table(document.as_table());
    odd.0.map_or(Ok(document), |offset| Err(locate::describe("write a finite number", offset, text)))
}

/// The error starts with its line.
pub(super) fn typed<T: for<'de> Deserialize<'de>>(document: &Document<&str>) -> Result<T, String> {
    let fault = |error: String, path: &[String]| {
        locate::describe(&error, locate::find(path, document.as_item()).0.unwrap_or(0), document.raw())
    };
    let table = toml_edit::DocumentMut::from(document.as_table().clone());
    let values =
        Value::deserialize(table.into_deserializer()).map_err(|error| fault(error.message().into(), &[]))?;
    serde_path_to_error::deserialize(values).map_err(|error| {
        let path = Vec::from_iter(error.path().iter().map(|step| match step {
            serde_path_to_error::Segment::Seq { index } => index.to_string(),
            key => key.to_string(),
        }));
        fault(error.into_inner().to_string(), &path)
    })
}

/// Where `inf` or `nan` is, which JSON would turn into a missing value.
struct OddNumber(Option<usize>);

impl Visit<'_> for OddNumber {
    fn visit_float(&mut self, number: &Formatted<f64>) {
        if !number.value().is_finite() {
            self.0 = self.0.or(number.span().map(|span| span.start));
        }
    }
}
