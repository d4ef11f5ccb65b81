use std::{
    io::{self, BufRead, Read},
    path::Path,
};

use cap_std::fs::{Dir, File};
use encoding_rs::Encoding;
use globset::{GlobBuilder, GlobMatcher};
use peacrab_core::text::{clip, plural};
use regex::bytes::{Regex, RegexBuilder};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Answer, Files, PAGE_BYTES, explain, list::sorted_entries, text};

pub(super) const DESCRIPTION: &str = "Find files by name, lines by content, or both, ignoring case.";

const MAX_MATCHES: usize = 200;
const MAX_DEPTH: usize = 64;
/// A longer line is searched in pieces.
const MAX_LINE_BYTES: u64 = 1 << 20;
/// A pattern can take thousands of times its size to compile.
const MAX_PATTERN_BYTES: usize = 8000;
const SHOWN_BEFORE_MATCH: usize = 80;
const SHOWN_BYTES: usize = 240;
/// They are searched only when `path` names them.
const SKIPPED_FOLDERS: [&str; 2] = [".git", "node_modules"];

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Arguments {
    /// Glob, like *.md
    name: Option<String>,
    /// Regex
    content: Option<String>,
    path: Option<String>,
    encoding: Option<String>,
}

struct Search<'a> {
    files: &'a Files,
    /// Where the search began.
    top: &'a Path,
    name: Option<GlobMatcher>,
    content: Option<Regex>,
    encoding: &'static Encoding,
    found: String,
    matches: usize,
    undecodable_files: usize,
    unreadable: usize,
}

pub(super) fn run(files: &Files, arguments: Arguments) -> Answer {
    let given = |text: Option<String>| text.filter(|text| !text.is_empty());
    let (name, content) = (given(arguments.name), given(arguments.content));
    if name.is_none() && content.is_none() {
        return Err("Give `name`, `content` or both.".into());
    } else if name.iter().chain(&content).any(|pattern| pattern.len() > MAX_PATTERN_BYTES) {
        return Err(format!("A pattern has at most {MAX_PATTERN_BYTES} bytes. Search in several calls."));
    }
    let path = arguments.path.as_deref().unwrap_or(".");
    let top = files.relative(path);
    let mut search = Search {
        files,
        top: &top,
        name: name.map(|name| glob(&name)).transpose()?,
        content: content.map(|content| regex(&content)).transpose()?,
        encoding: text::encoding(arguments.encoding.as_deref())?,
        found: String::new(),
        matches: 0,
        undecodable_files: 0,
        unreadable: 0,
    };
    let searched = match files.dir.open_dir(&top) {
        Ok(dir) => search.folder(&dir, top.strip_prefix(".").unwrap_or(&top), 0),
        Err(_) => files.open_file(&top).and_then(|file| search.file(&top, || Ok(file))),
    };
    searched.map_err(explain(path))?;
    Ok(search.report())
}

/// A plain word matches any name that holds it.
fn glob(name: &str) -> Result<GlobMatcher, String> {
    let glob = if name.contains(['*', '?', '[', '{', '/']) { name.into() } else { format!("*{name}*") };
    let glob = GlobBuilder::new(glob.trim_start_matches("./"))
        .case_insensitive(true)
        .literal_separator(true)
        .build();
    glob.map(|glob| glob.compile_matcher()).map_err(|error| format!("name: {error}"))
}

fn regex(content: &str) -> Result<Regex, String> {
    RegexBuilder::new(content).case_insensitive(true).build().map_err(|error| format!("content: {error}"))
}

impl Search<'_> {
    fn is_full(&self) -> bool {
        self.matches >= MAX_MATCHES || self.found.len() > PAGE_BYTES || self.files.is_cancelled()
    }

    /// Symlinks are not followed, so there are no cycles.
    fn folder(&mut self, dir: &Dir, path: &Path, depth: usize) -> io::Result<()> {
        if depth > MAX_DEPTH {
            return Err(io::Error::other("too deep"));
        }
        for entry in sorted_entries(dir)? {
            let name = entry.file_name();
            let searched = match entry.file_type()? {
                _ if self.is_full() => break,
                kind if kind.is_file() => self.file(&path.join(name), || entry.open()),
                kind if kind.is_dir() && !SKIPPED_FOLDERS.iter().any(|skipped| name == *skipped) => {
                    if self.content.is_none() && self.is_named(&path.join(&name)) {
                        self.add(format!("{}/", path.join(&name).display()));
                    }
                    entry.open_dir().and_then(|dir| self.folder(&dir, &path.join(name), depth + 1))
                }
                _ => Ok(()),
            };
            self.unreadable += usize::from(searched.is_err());
        }
        Ok(())
    }

    fn is_named(&self, path: &Path) -> bool {
        let spellings = [path.file_name().map(Path::new), path.strip_prefix(self.top).ok(), Some(path)];
        self.name.as_ref().is_none_or(|glob| spellings.into_iter().flatten().any(|name| glob.is_match(name)))
    }

    fn file(&mut self, path: &Path, open: impl FnOnce() -> io::Result<File>) -> io::Result<()> {
        if !self.is_named(path) {
            return Ok(());
        }
        if self.content.is_none() {
            self.add(path.display().to_string());
            return Ok(());
        }
        let mut reader = text::reader(open()?, self.encoding);
        let start = reader.fill_buf()?;
        if start.contains(&0) {
            return Ok(());
        }
        self.undecodable_files += usize::from(start.windows(3).any(|bytes| bytes == "\u{FFFD}".as_bytes()));
        let (mut line, mut number) = (Vec::new(), 1);
        while !self.is_full() && reader.by_ref().take(MAX_LINE_BYTES).read_until(b'\n', &mut line)? > 0 {
            if let Some(found) = self.content.as_ref().and_then(|regex| regex.find(without_ending(&line))) {
                let before = String::from_utf8_lossy(&line[..found.start()]);
                let from = before.ceil_char_boundary(before.len().saturating_sub(SHOWN_BEFORE_MATCH));
                let shown = String::from_utf8_lossy(&without_ending(&line)[from..]);
                let cut = if from > 0 { "…" } else { "" };
                self.add(format!("{}:{number}: {cut}{}", path.display(), clip(&shown, SHOWN_BYTES)));
            }
            number += usize::from(line.ends_with(b"\n"));
            line.clear();
        }
        Ok(())
    }

    fn add(&mut self, line: String) {
        self.matches += 1;
        self.found.extend([&line, "\n"]);
    }

    fn report(self) -> String {
        let mut report = if self.matches == 0 { "No matches.\n".into() } else { self.found.clone() };
        if self.is_full() {
            report += "[There may be more. Narrow the search.]\n";
        }
        if self.undecodable_files > 0 {
            let (files, encoding) = (plural(self.undecodable_files, "file"), self.encoding.name());
            report += &format!(
                "[{files} not in {encoding}. To search such a file, {}.]\n",
                text::NAME_THE_ENCODING
            );
        }
        if self.unreadable > 0 {
            report += &format!("[{} could not be read.]\n", plural(self.unreadable, "path"));
        }
        report
    }
}

fn without_ending(line: &[u8]) -> &[u8] {
    let line = line.strip_suffix(b"\n").unwrap_or(line);
    line.strip_suffix(b"\r").unwrap_or(line)
}
