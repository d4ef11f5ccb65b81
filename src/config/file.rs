//! Reads the file, and edits it without disturbing the rest.

use std::{
    fs::File,
    io::{ErrorKind, Write},
    path::{Path, PathBuf},
};

use anyhow::{Context, ensure};
use encoding_rs::{Encoding, UTF_8};
use peacrab_core::bounded;
use peacrab_os::files;
use toml_edit::{DocumentMut, Item, Table, Value};

use super::{Config, layout};
use crate::Home;

/// As many as Linux follows.
const MAX_LINKS: usize = 40;
/// Room for tens of thousands of ids.
const MAX_BYTES: usize = 1 << 20;

/// The text of the file, and how its editor saved it.
struct Saved {
    text: String,
    has_bom: bool,
}

impl Home {
    /// Changes `config.toml`, and makes it if need be. Comments, `${VARIABLES}`, line ends and a byte
    /// order mark stay, and so does a link to the file. The write is atomic and owner-only.
    ///
    /// Nothing is written if `edit` fails or changes nothing, or if the file or the result would not
    /// load. Other edits wait for this one, so `edit` should be quick.
    pub fn edit_config<T>(
        &self,
        edit: impl FnOnce(&mut DocumentMut) -> anyhow::Result<T>,
    ) -> anyhow::Result<T> {
        let path = behind_links(self.config_file());
        let cannot_write = || format!("cannot write {}", path.display());
        // The lock is on the folder, since each edit replaces the file.
        let folder = path.parent().unwrap_or(self.root());
        let _lock = self.create().and_then(|()| files::lock_folder(folder)).with_context(cannot_write)?;

        let saved = Saved::read(&path)?;
        let (outcome, text) = self.edited(&saved.text, edit)?;
        if let Some(text) = text {
            replace(&path, &saved.in_its_form(text))
                .and_then(|()| files::sync(folder))
                .with_context(cannot_write)?;
        }
        Ok(outcome)
    }

    /// The configuration as [`Home::edit_config`] would leave it. Nothing is written.
    pub fn draft_config(
        &self,
        edit: impl FnOnce(&mut DocumentMut) -> anyhow::Result<()>,
    ) -> anyhow::Result<Config> {
        let before = read(self)?;
        let ((), after) = self.edited(&before, edit)?;
        Config::parse(self, after.unwrap_or(before))
    }

    /// With the new text, if it differs.
    fn edited<T>(
        &self,
        text: &str,
        edit: impl FnOnce(&mut DocumentMut) -> anyhow::Result<T>,
    ) -> anyhow::Result<(T, Option<String>)> {
        Config::parse(self, text.into())?;
        let mut document: DocumentMut = text.parse()?;
        // A file of nothing but comments has them as its heading, not as its end.
        if document.is_empty() {
            let heading = document.trailing().as_str().unwrap_or_default().trim_end().to_owned();
            document.decor_mut().set_prefix(if heading.is_empty() { heading } else { heading + "\n" });
            document.set_trailing("");
        }
        let before = document.to_string();
        let outcome = edit(&mut document)?;
        layout::fit_in(&mut document);
        let after = document.to_string();
        ensure!(
            after.len() <= MAX_BYTES,
            "the change was not made, as config.toml may have {} MB",
            MAX_BYTES >> 20
        );
        Config::parse(self, after.clone())
            .context("the change was not made, as the result would not load")?;
        Ok((outcome, Some(after).filter(|after| *after != before)))
    }
}

/// Sets the key at `path`, and makes the tables on the way to it. A comment on its line stays.
pub fn set_key(document: &mut DocumentMut, path: &[&str], value: impl Into<Value>) -> anyhow::Result<()> {
    let (mut item, mut value) = (document.as_item_mut(), value.into());
    for (depth, key) in path.iter().enumerate() {
        if item.is_none() {
            let mut table = Table::new();
            table.set_implicit(true);
            *item = table.into();
        }
        let is_inline = item.is_inline_table() && depth + 1 < path.len();
        let table = item
            .as_table_like_mut()
            .with_context(|| format!("{} is not a table", path[..depth].join(".")))?;
        item = table.entry(key).or_insert(if is_inline {
            toml_edit::InlineTable::new().into()
        } else {
            Item::None
        });
    }
    if let Some(old) = item.as_value() {
        if old.as_str().is_some_and(|old| Some(old) == value.as_str()) {
            return Ok(());
        }
        *value.decor_mut() = old.decor().clone();
    }
    *item = value.into();
    Ok(())
}

/// The text of the file, which is empty if there is none.
pub(crate) fn read(home: &Home) -> anyhow::Result<String> {
    Ok(Saved::read(&home.config_file())?.text)
}

impl Saved {
    fn read(path: &Path) -> anyhow::Result<Self> {
        let bytes = match File::open(path).and_then(|file| bounded::read(file, MAX_BYTES)) {
            Err(error) if error.kind() == ErrorKind::NotFound => Vec::new(),
            bytes => bytes.with_context(|| format!("cannot read {}", path.display()))?,
        };
        let (text, _, is_malformed) = UTF_8.decode(&bytes);
        ensure!(!is_malformed, "{} is not UTF-8; save it again in that encoding", path.display());
        Ok(Self { text: text.into_owned(), has_bom: Encoding::for_bom(&bytes).is_some() })
    }

    fn in_its_form(&self, text: String) -> String {
        let has_crlf = self.text.split_once('\n').is_some_and(|(line, _)| line.ends_with('\r'));
        let text = if has_crlf { text.replace("\r\n", "\n").replace('\n', "\r\n") } else { text };
        if self.has_bom { format!("\u{feff}{text}") } else { text }
    }
}

/// Unlike `canonicalize`, this follows a link to a file that is yet to be made.
fn behind_links(path: PathBuf) -> PathBuf {
    let follow = |link: &PathBuf| Some(link.parent()?.join(link.read_link().ok()?));
    std::iter::successors(Some(path), follow).take(MAX_LINKS + 2).last().unwrap_or_default()
}

/// The file is never there in part, and only its owner can read it.
pub(crate) fn replace(path: &Path, text: &str) -> std::io::Result<()> {
    let mut draft = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(path))?;
    draft.write_all(text.as_bytes())?;
    draft.as_file().sync_all()?;
    draft.persist(path)?;
    Ok(())
}
