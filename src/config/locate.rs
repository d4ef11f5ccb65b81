//! Finds the line that an error is about.

use peacrab_core::text::clip;
use toml_edit::{Document, Item, Key};

/// Where a parser's error is and what it is, with no value from the file, since that may be a key.
pub(super) fn describe(error: &str, offset: usize, text: &str) -> String {
    let line = line_at(offset, text);
    let key = text.lines().nth(line - 1).and_then(|line| line.split_once('=')).map(|(key, _)| key.trim());
    let key = key.filter(|key| key.chars().all(|c| c.is_ascii_lowercase() || "._".contains(c)));
    let quoted = error.split_once(" string \"").zip(error.rsplit_once('"'));
    let message = quoted.map_or(error.into(), |((before, _), (_, after))| format!("{before} text{after}"));
    let hint = match text[offset..].chars().next() {
        Some('\u{a0}' | '\u{3000}' | '\u{200b}') => {
            "; it has a pasted space that is no plain one, so type it again"
        }
        Some('“' | '”' | '‘' | '’') => "; use straight quotes",
        _ if quoted.is_some()
            && ["a boolean", "a nonzero", "expected u", "expected f"]
                .iter()
                .any(|it| message.contains(it)) =>
        {
            "; write a number, true or false without quotes"
        }
        _ => "",
    };
    format!(
        "line {line}{}: {message}{hint}",
        key.map(|key| format!(", at {}", clip(key, 200))).unwrap_or_default()
    )
}

/// The line of the key that `error` starts with, as in `timezone: …` or `entry 2 of routes: …`.
/// Failing that, the first line that quotes what the error quotes, or else that was edited.
pub(crate) fn line_of_error(error: &str, text: &str, last_good: &str) -> usize {
    let field = error.split_once(": ").map_or(error, |(field, _)| field);
    let named = || find(&path_of(field)?, Document::parse(text).ok()?.as_item()).0;
    let quoted = || text.find(&format!("\"{}\"", field.split('"').nth(1)?));
    let edited = || text.bytes().zip(last_good.bytes()).take_while(|(new, old)| new == old).count();
    line_at(named().or_else(quoted).unwrap_or_else(edited), text)
}

/// The offset and the value of the key at `path`, or of as much of it as is there. An entry of a list
/// goes by its index.
pub(super) fn find<'a>(path: &[String], mut item: &'a Item) -> (Option<usize>, &'a Item) {
    let mut offset = None;
    for step in path {
        let found = match item.as_table_like() {
            Some(table) => table.get_key_value(step).map(|(key, value)| (key.span(), value)),
            None => step.parse().ok().and_then(|index: usize| item.get(index)).map(|it| (it.span(), it)),
        };
        let Some((span, value)) = found else { break };
        (item, offset) = (value, span.map(|span| span.start));
    }
    (offset, item)
}

pub(super) fn line_at(offset: usize, text: &str) -> usize {
    text.bytes().take(offset).filter(|byte| *byte == b'\n').count() + 1
}

fn path_of(field: &str) -> Option<Vec<String>> {
    let (index, keys) = match field.strip_prefix("entry ").and_then(|rest| rest.split_once(" of ")) {
        Some((number, keys)) => (number.parse::<usize>().ok()?.checked_sub(1), keys),
        None => (None, field.split('[').next()?),
    };
    let keys = Key::parse(keys).ok()?;
    Some(keys.iter().map(|key| key.get().to_owned()).chain(index.map(|index| index.to_string())).collect())
}
