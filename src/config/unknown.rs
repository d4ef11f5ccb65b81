//! Keys that mean nothing, and what was meant. None is ignored, since any may be meant as a limit, or
//! to keep keys and questions from a vendor.

use std::cmp::Reverse;

use peacrab_channels::Service;
use toml_edit::{Document, Item};

use super::locate;

/// Every key, one to a line, with `NAME` for a name and `*` for an entry of a list. It is generated with the
/// reference.
const KEYS: &str = include_str!("keys.txt");
/// What other programs' names for `base_url` are made of.
const ADDRESS_WORDS: [&str; 5] = ["address", "base", "endpoint", "host", "url"];
const MAX_NAMED: usize = 20;

/// A key that no type takes.
#[derive(Clone, Default)]
pub(super) struct Unknown {
    /// With the index of each entry of a list.
    path: Vec<String>,
    /// As people write it.
    name: String,
    /// Its table's keys that [`KEYS`] cannot know of.
    more_keys: Vec<&'static str>,
}

/// What an unknown key was meant to be.
enum Guess {
    /// Another key of the same table.
    Misspelt(&'static str),
    /// This line of [`KEYS`].
    Misplaced(&'static str),
}

/// Why a file with these keys is refused, if there are any.
pub(super) fn refusal(keys: &[Unknown], text: &str) -> Option<String> {
    let ((key, others), document) = (keys.split_first()?, Document::parse(text).ok()?);
    let (offset, value) = locate::find(&key.path, document.as_item());
    let line = locate::line_at(offset.unwrap_or(0), text);
    let others = Vec::from_iter(others.iter().take(MAX_NAMED).map(|key| key.name.as_str())).join(", ");
    let also = if others.is_empty() { others } else { format!(" Also unknown: {others}.") };
    Some(format!("line {line}: unknown key {}; {}{also}", key.name, key.advice(value)))
}

/// The keys of a file that [`KEYS`] lacks, but for those of chat accounts.
pub(super) fn find(document: &Item) -> Vec<Unknown> {
    let mut found = Vec::new();
    Unknown::default().search(document, &Vec::from_iter(KEYS.lines()), &mut found);
    found
}

impl Unknown {
    pub fn in_account(account: &str, key: &str, service: &Service) -> Self {
        let more_keys = service.keys.iter().map(|key| key.name).collect();
        ["channels", account, key].into_iter().fold(Self { more_keys, ..Self::default() }, Self::below)
    }

    /// `item` is the value at this path, and `known` the rest of each line of [`KEYS`] that goes on below it.
    /// With none, it is a plain value or a table of any names.
    fn search(&self, item: &Item, known: &[&str], found: &mut Vec<Self>) {
        let after = |step: &str| {
            Vec::from_iter(known.iter().filter_map(|it| it.strip_prefix(step)?.strip_prefix('.')))
        };
        let (in_entries, in_names) = (after("*"), after("NAME"));
        if !in_entries.is_empty() {
            for (index, entry) in (0..).map_while(|index: usize| Some((index, item.get(index)?))) {
                let path = [&self.path[..], &[index.to_string()]].concat();
                Self { path, ..self.clone() }.search(entry, &in_entries, found);
            }
        } else if let Some(table) = item.as_table_like().filter(|_| !known.is_empty()) {
            let is_account = matches!(&self.path[..], [table, _] if table == "channels");
            for (key, value) in table.iter() {
                let place = self.clone().below(key);
                if !in_names.is_empty() {
                    place.search(value, &in_names, found);
                } else if !key.contains('.') && known.contains(&key) {
                    place.search(value, &after(key), found);
                } else if !is_account {
                    found.push(place);
                }
            }
        }
    }

    fn below(mut self, key: &str) -> Self {
        let dot = if self.name.is_empty() { "" } else { "." };
        self.name += &format!("{dot}{}", toml_edit::Key::new(key));
        self.path.push(key.into());
        self
    }

    fn guess(&self, value: &Item) -> Option<Guess> {
        let (written, table) = self.path.split_last()?;
        let (written, leaf) = (plain(written), |key: &'static str| key.rsplit('.').next().unwrap_or(key));
        let distance = |key: &str| strsim::osa_distance(&written, &plain(key));
        let is_near = |key: &str| written.len() < 64 && distance(key) <= (plain(key).len() / 4).max(1);
        let extends =
            |long: &str, short: &str| short.len() > 2 && (long.starts_with(short) || long.ends_with(short));
        let is_akin = |key: &str| extends(&written, &plain(key)) || extends(&plain(key), &written);

        let is_beside =
            |key: &&str| key.split('.').count() == self.path.len() && shared(key, table) == table.len();
        let beside = || self.more_keys.iter().copied().chain(KEYS.lines().filter(is_beside).map(leaf));
        let closest =
            |fits: &dyn Fn(&str) -> bool| beside().filter(|key| fits(key)).min_by_key(|key| distance(key));
        let elsewhere = |fits: &dyn Fn(&str) -> bool| {
            let near = KEYS.lines().filter(|key| is_near(leaf(key)) && fits(key));
            near.min_by_key(|key| (distance(leaf(key)), Reverse(shared(key, table)), key.split('.').count()))
        };
        let is_address = !written.contains("proxy")
            && (ADDRESS_WORDS.iter().any(|word| written.contains(word))
                || value.as_str().is_some_and(|text| text.contains("://")));
        let is_same = |key: &str| {
            plain(key.rsplit('.').next().unwrap_or(key)) == written && is_table(key) == value.is_table_like()
        };
        (closest(&|key| distance(key) == 0 || (is_address && key == "base_url")).map(Guess::Misspelt))
            .or_else(|| elsewhere(&is_same).map(Guess::Misplaced))
            .or_else(|| closest(&is_near).or_else(|| closest(&is_akin)).map(Guess::Misspelt))
            .or_else(|| elsewhere(&|_| true).map(Guess::Misplaced))
    }

    fn advice(&self, value: &Item) -> String {
        match self.guess(value) {
            Some(Guess::Misspelt(key)) => format!("did you mean {key}?"),
            Some(Guess::Misplaced(key)) => match key.split_once(".*.") {
                Some((list, key)) => format!("did you mean {key}, in an entry of [[{list}]]?"),
                None if key.contains('.') => format!("did you mean {key}?"),
                None => format!("did you mean {key}, at the top of the file, outside any table?"),
            },
            None => "correct or remove it; docs/settings.md lists the keys.".into(),
        }
    }
}

/// Whether a line of [`KEYS`] has others below it.
fn is_table(key: &str) -> bool {
    KEYS.lines().any(|other| other.strip_prefix(key).is_some_and(|rest| rest.starts_with('.')))
}

/// For how many steps `path` follows a line of [`KEYS`].
fn shared(key: &str, path: &[String]) -> usize {
    key.split('.')
        .zip(path)
        .take_while(|(known, step)| matches!(*known, "NAME" | "*") || known == step)
        .count()
}

/// `apiKey`, `api-key` and `API_KEY` are all one word.
fn plain(key: &str) -> String {
    key.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}
