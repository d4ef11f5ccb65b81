//! Changes to whole words, values and lines. Most changes to single bytes only make JSON invalid.

use std::ops::Range;

use fastrand::Rng;
use serde::de::IgnoredAny;

const ODD_VALUES: &str = r#"null true false [] {} [null] [[]] "" "\n" "\u0000" "é蟹🦀" "9999-12-30T22:00:00Z" "-009999-01-03T00:00:00Z""#;
const ODD_NUMBERS: &str =
    "0 1 -1 2 33 0.5 65535 65536 4294967296 1152921504606846975 18446744073709551615 1e308 1e-27 0000 9999";
const ODD_CHARACTERS: &str = " \t\n\r\0\\\"é蟹🦀\u{301}\u{a0}\u{200b}\u{3000}\u{feff}İ";

/// Changes an input, mostly with parts of the seeds.
pub struct Mutator(Vec<Vec<u8>>);

/// Finds the piece of some kind that is at or soon after a place.
type Finder = fn(&[u8], usize) -> Range<usize>;

impl Mutator {
    /// One that borrows from these.
    pub fn new(seeds: &[Vec<u8>]) -> Self {
        Self(seeds.into())
    }

    /// `input` with one piece removed, repeated, replaced or added.
    pub fn change(&self, input: &[u8], random: &mut Rng) -> Vec<u8> {
        let finders: [(Finder, &str); 5] = [
            (word, ODD_NUMBERS),
            (number, ODD_NUMBERS),
            (value, ODD_VALUES),
            (value, ODD_NUMBERS),
            (line, "\n"),
        ];
        let (find, oddities) = finders[random.usize(..finders.len())];
        let (donor, place) =
            (&self.0[random.usize(..self.0.len())], find(input, random.usize(..=input.len())));
        let (old, borrowed) = (&input[place.clone()], &donor[find(donor, random.usize(..donor.len()))]);
        let new = match random.usize(..10) {
            0 => Vec::new(),
            1 => old.repeat(random.usize(2..=2 + 300 / (old.len() + 1))),
            2 => [String::from_iter(random.choice(Vec::from_iter(ODD_CHARACTERS.chars()))).as_bytes(), old]
                .concat(),
            3..6 => random.choice(Vec::from_iter(oddities.split(' '))).unwrap_or_default().into(),
            6 | 7 => borrowed.into(),
            _ => [borrowed, old].concat(),
        };
        [&input[..place.start], &new, &input[place.end..]].concat()
    }
}

/// Letters and digits, or else one sign.
fn word(text: &[u8], at: usize) -> Range<usize> {
    let word = run(text, at, |byte| byte.is_ascii_alphanumeric() || *byte == b'_' || !byte.is_ascii());
    if word.is_empty() { at..text.len().min(at + 1) } else { word }
}

fn number(text: &[u8], at: usize) -> Range<usize> {
    let digit = text[at..].iter().position(u8::is_ascii_digit).map_or(at, |offset| at + offset);
    run(text, digit, |byte| byte.is_ascii_digit() || *byte == b'.')
}

/// The JSON after the next key, or else a short stretch.
fn value(text: &[u8], at: usize) -> Range<usize> {
    let after_key = || {
        let start = at + text[at..].windows(2).position(|pair| pair == b"\":")? + 2;
        let mut values = serde_json::Deserializer::from_slice(&text[start..]).into_iter::<IgnoredAny>();
        values.next()?.ok().map(|_| start..start + values.byte_offset())
    };
    after_key().unwrap_or_else(|| word(text, at).start..word(text, text.len().min(at + at % 16)).end)
}

fn line(text: &[u8], at: usize) -> Range<usize> {
    let line = run(text, at, |byte| *byte != b'\n');
    line.start..run(text, line.end, |byte| *byte == b'\n').end
}

fn run(text: &[u8], at: usize, belongs: fn(&u8) -> bool) -> Range<usize> {
    let before = text[..at].iter().rev().take_while(|byte| belongs(byte)).count();
    at - before..at + text[at..].iter().take_while(|byte| belongs(byte)).count()
}
