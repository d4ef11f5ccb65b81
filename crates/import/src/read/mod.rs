//! From a peer's folder to a [`Household`]. The files beside the peers' own hold what they have in common.

mod accounts;
mod disk;
mod jobs;
mod messages;
mod nanobot;
mod openclaw;
mod picoclaw;
mod providers;
mod servers;
mod tree;
mod workspace;

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
};

use anyhow::{Context, ensure};
use peacrab_core::{config::Environment, text::plural};
use serde_json::Value;

use self::tree::{Node, Tree};
use crate::{
    Peer, Report,
    household::{Agent, Household, MAIN},
};

struct Reader<'a> {
    peer: Peer,
    root: &'a Path,
    environment: &'a Environment,
    /// The variables that the peer set for itself.
    variables: BTreeMap<String, String>,
    /// The providers that stay behind. Their keys and models must not pass for those of a vendor of that name.
    barred: BTreeSet<String>,
    /// What each of the peer's providers is called here, if it came along.
    names: BTreeMap<String, Option<String>>,
    found: Household,
    report: &'a mut Report,
}

/// Reads the folder at the absolute path `root`.
pub fn read(
    peer: Peer,
    root: &Path,
    environment: &Environment,
    report: &mut Report,
) -> anyhow::Result<Household> {
    let file = root.join(if peer == Peer::OpenClaw { "openclaw.json" } else { "config.json" });
    ensure!(
        file.exists(),
        "there is no {}; name the folder that holds that file of {peer}'s",
        file.display()
    );
    let config = if peer == Peer::OpenClaw { openclaw::with_includes(&file) } else { disk::json(&file) };
    let config = config.with_context(|| format!("cannot read {}", file.display()))?;
    ensure!(config.is_object(), "{} holds no settings", file.display());
    // Two of them share the name of the file, and would misread each other's.
    let is_picoclaws = ["model_list", "channel_list"].iter().any(|key| config.get(key).is_some());
    let is_nanobots = config.get("modelPresets").is_some() || config["tools"].get("mcpServers").is_some();
    ensure!(!(peer == Peer::Nanobot && is_picoclaws), "{} is picoclaw's; import that", file.display());
    ensure!(!(peer == Peer::PicoClaw && is_nanobots), "{} is nanobot's; import that", file.display());

    let config = Tree::new(config);
    let (variables, barred, names, found) = Default::default();
    let mut reader = Reader { peer, root, environment, variables, barred, names, found, report };
    match peer {
        Peer::OpenClaw => reader.openclaw(config.root()),
        Peer::Nanobot => reader.nanobot(config.root()),
        Peer::PicoClaw => reader.picoclaw(config.root()),
    }
    let workspaces = reader.found.agents.iter().map(|agent| agent.workspace.as_path());
    for folder in BTreeSet::from_iter(workspaces.chain([root]).flat_map(|it| disk::closed(it, 3))) {
        reader.report.leave(folder.to_string_lossy(), "you may not read it; get access, and import again");
    }
    let unread = config.unread();
    if !unread.is_empty() {
        reader.report.leave(format!("other settings in {}", disk::name_of(&file)), unread.join(", "));
    }
    Ok(reader.found)
}

impl Reader<'_> {
    /// What `read` makes of a file, or nothing, with the reason in the report.
    fn file<T: Default>(&mut self, path: &Path, read: impl FnOnce(&Path) -> anyhow::Result<T>) -> T {
        self.report.or_leave(path.to_string_lossy(), read(path)).unwrap_or_default()
    }

    fn json(&mut self, path: impl AsRef<Path>) -> Value {
        self.file(&self.root.join(path), disk::json)
    }

    /// A path from the configuration. In a folder that was copied or moved, it leads into that folder.
    fn locate(&self, setting: &str) -> PathBuf {
        let known = |(name, value): (&str, &str), path: String| path.replace(&format!("${{{name}}}"), value);
        let filled = self.environment.iter().fold(setting.to_owned(), |path, variable| known(variable, path));
        let (path, usual) = (self.environment.expand_tilde(filled.as_ref()), format!(".{}", self.peer));
        let inside: PathBuf = path.iter().skip_while(|part| **part != *usual).skip(1).collect();
        let moved = Some(self.root.join(&inside)).filter(|it| inside != Path::new("") && it.exists());
        moved.unwrap_or_else(|| self.root.join(path))
    }

    /// A key, which PicoClaw may keep in a file or encrypt.
    fn secret(&mut self, what: &str, node: Node<'_>) -> Option<String> {
        let text = node.text().filter(|text| text != "[NOT_HERE]")?;
        if text.starts_with("enc://") {
            self.report.leave(format!("a key of {what}"), "it is encrypted");
            return None;
        }
        let Some(file) = text.strip_prefix("file://") else { return Some(text) };
        self.secret_in(what, &self.root.join(file))
    }

    fn secret_in(&mut self, what: &str, file: &Path) -> Option<String> {
        let key = self.file(file, disk::text).trim().to_owned();
        if key.is_empty() {
            self.report.leave(format!("a key of {what}"), format!("there is none in {}", file.display()));
        }
        Some(key).filter(|key| !key.is_empty())
    }

    /// Each agent's id, its name in peacrab and its settings. The default agent comes first, as `main`.
    fn roster<'n>(&self, mut entries: Vec<(String, Node<'n>)>) -> Vec<(String, String, Node<'n>)> {
        if entries.is_empty() {
            entries.push((MAIN.into(), Node::of(&Value::Null)));
        }
        entries.sort_by_key(|(id, entry)| (!entry.at("default").is_on(), id != MAIN));
        let name = |place, id: &str| match plain(id) {
            _ if place == 0 => MAIN.into(),
            name if name == MAIN || name.is_empty() => format!("{}-{place}", self.peer),
            name => name,
        };
        entries
            .into_iter()
            .enumerate()
            .map(|(place, (id, entry))| (id.clone(), name(place, &id), entry))
            .collect()
    }

    /// peacrab judges no command by its words, so where the user chose among commands, none may run.
    fn command_filter(&mut self, agent: &mut Agent, is_filtered: bool) {
        if is_filtered && agent.denied.insert("group:shell") {
            let name = &agent.name;
            let why = format!(
                "the shell is off; to run commands in peacrab's sandbox, edit agents.{name}.tools.deny"
            );
            self.report.leave(format!("the rules for which commands {name} may run"), why);
        }
    }

    fn leave_background(&mut self, sessions: usize) {
        if sessions > 0 {
            self.report.leave(plural(sessions, "background session"), "no person took part");
        }
    }

    fn search_key(&mut self, service: &str, key: Node<'_>) {
        if ["brave", "tavily", "bocha"].contains(&service)
            && let Some(key) = key.items().find_map(|key| self.secret(service, key))
        {
            self.found.search_keys.insert(service.into(), key);
        }
    }
}

/// `name` as the name of an agent, an account or a provider.
fn plain(name: &str) -> String {
    name.to_lowercase()
        .chars()
        .map(|c| if c.is_alphanumeric() || c == '_' { c } else { '-' })
        .take(60)
        .collect()
}
