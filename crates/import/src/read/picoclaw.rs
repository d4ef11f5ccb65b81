//! PicoClaw, whose keys are in `.security.yml` beside the configuration.

use std::{collections::HashMap, path::Path};

use anyhow::anyhow;
use peacrab_tools::CHECKLIST;
use serde_json::Value;

use super::{
    Node, Reader,
    accounts::is_service,
    disk, plain,
    providers::{is_vendor, name_of},
};
use crate::household::{Agent, Chat, Conversation, History, MAIN, Route};

/// The tasks of the heartbeat follow this. What stands before it is a sample.
const TASKS_FOLLOW: &str = "below this line:";

/// Where PicoClaw goes to another region or plan than peacrab does.
const ADDRESSES: [(&str, &str); 3] = [
    ("moonshot", "https://api.moonshot.cn/v1"),
    ("minimax", "https://api.minimaxi.com/v1"),
    ("zai", "https://api.z.ai/api/coding/paas/v4"),
];

/// peacrab's tools, each with the one of PicoClaw's that lets it do the same.
const TOOLS: [(&str, &str); 10] = [
    ("group:shell", "exec"),
    ("read_file", "read_file"),
    ("search_files", "read_file"),
    ("list_dir", "list_dir"),
    ("write_file", "write_file"),
    ("edit_file", "edit_file"),
    ("web_search", "web_search"),
    ("web_fetch", "web_fetch"),
    ("cron", "cron"),
    ("sub_agent", "subagent"),
];

impl Reader<'_> {
    pub(super) fn picoclaw(&mut self, config: Node<'_>) {
        config.at("version").dismiss();
        config.at("buildInfo").dismiss();
        let secrets = self.file(&self.root.join(".security.yml"), |path| yaml(&disk::text(path)?));
        let (secrets, defaults) = (Node::of(&secrets), config.at("agents.defaults"));
        self.picoclaw_accounts(config, secrets);
        self.found.heartbeat_minutes = config.at("heartbeat.interval").number().map(|minutes| minutes.max(5));
        for service in
            ["brave", "tavily"].into_iter().filter(|it| config.at("tools.web").at(it).at("enabled").is_on())
        {
            let keys = secrets.at("web").at(service).or(config.at("tools.web").at(service));
            self.search_key(service, keys.at("apiKeys").or(keys.at("apiKey")));
        }

        let home = self.locate(&defaults.at("workspace").text().unwrap_or("workspace".into()));
        let entries = config.at("agents.list").items().map(|it| (it.at("id").text().unwrap_or_default(), it));
        let (agents, aliases) = (self.roster(entries.collect()), self.picoclaw_providers(config, secrets));
        for (id, name, entry) in &agents {
            let usual =
                if name == MAIN { home.clone() } else { home.with_file_name(format!("workspace-{id}")) };
            let workspace = entry.at("workspace").text().map_or(usual, |path| self.locate(&path));
            self.picoclaw_agent(name, *entry, &workspace, config, &aliases);
            self.picoclaw_sessions(name, &workspace.join("sessions"));
        }
        for rule in config.at("agents.dispatch.rules").items() {
            let agent = agents.iter().find(|(id, ..)| rule.at("agent").is(id));
            self.found.routes.extend(agent.and_then(|(_, name, _)| route(rule.at("when"), name)));
        }

        match config.at("tools.mcp.enabled").is_on() {
            true => self.servers(config.at("tools.mcp.servers"), &home),
            false if config.at("tools.mcp.servers").entries().next().is_none() => {}
            false => self.report.leave("the MCP servers", "tools.mcp.enabled is off"),
        }
        for job in Node::of(&self.json(home.join("cron/jobs.json"))["jobs"]).items() {
            let place = job.at("payload.channel").text().zip(job.at("payload.to").text());
            let place = place.filter(|(channel, _)| !["cli", "pico"].contains(&channel.as_str()));
            let chat = place.map(|(channel, to)| {
                let is_group = to.starts_with('-') || (channel == "slack" && !to.starts_with('D'));
                chat(&channel, &to, is_group)
            });
            // It stores a zone, and goes by the system's.
            self.job(job, MAIN, chat, None).into_iter().for_each(|job| job.tz = None);
        }
    }

    fn picoclaw_agent(
        &mut self,
        name: &str,
        entry: Node<'_>,
        workspace: &Path,
        config: Node<'_>,
        aliases: &HashMap<String, (String, String)>,
    ) {
        let (mut agent, defaults) = (self.agent(name, workspace), config.at("agents.defaults"));
        let front = self.front_matter(&mut agent);
        let (front, own) = (Node::of(&front), entry.at("model"));
        let primary = front.at("model").or(own.at("primary")).or(own).text();
        let primary = primary.or(defaults.at("modelName").text()).or(defaults.at("model").text());
        let mut model = |alias: String| {
            let named = || split(defaults, &alias);
            let (provider, model) = aliases.get(&alias).cloned().unwrap_or_else(named);
            self.model(&provider, &model)
        };
        let fallbacks = own.at("fallbacks").or(defaults.at("modelFallbacks")).texts();
        agent.models = primary.into_iter().chain(fallbacks).filter_map(&mut model).collect();
        if defaults.at("routing.enabled").is_on() {
            agent.light_model = defaults.at("routing.lightModel").text().and_then(model);
        }

        let (tools, allowed) = (config.at("tools"), front.at("tools"));
        for (ours, theirs) in TOOLS {
            let is_off = tools.at(if theirs == "web_search" { "web" } else { theirs }).at("enabled").is_off();
            let is_unlisted = allowed.exists() && !allowed.items().any(|tool| tool.is(theirs));
            agent.denied.extend((is_off || is_unlisted).then_some(ours));
        }
        agent.denied.extend(front.at("mcpServers").exists().then_some("group:mcp"));
        self.command_filter(&mut agent, !tools.at("exec.customDenyPatterns").texts().is_empty());

        let skills = front.at("skills").or(entry.at("skills")).texts();
        let folders = [workspace, self.root].map(|it| it.join("skills"));
        self.skills(&mut agent, &folders, |name| skills.is_empty() || skills.iter().any(|it| it == name));
        let checklist = self.note(workspace, CHECKLIST);
        let tasks = checklist.split_once(TASKS_FOLLOW).map_or(&*checklist, |(_, tasks)| tasks);
        self.checklist(&mut agent, tasks, name == MAIN && !config.at("heartbeat.enabled").is_off());
        self.found.agents.push(agent);
    }

    /// Takes the settings off the top of `AGENT.md`.
    fn front_matter(&mut self, agent: &mut Agent) -> Value {
        let text = agent.notes.get(Path::new("AGENTS.md")).cloned().unwrap_or_default();
        let Some((front, body)) = text.strip_prefix("---").and_then(|it| it.split_once("\n---")) else {
            return Value::Null;
        };
        agent.notes.insert("AGENTS.md".into(), body.trim_start().into());
        self.report.or_leave("the front matter of AGENT.md", yaml(front)).unwrap_or_default()
    }

    /// Adds the providers that have a key or are in use, and returns each alias's provider and model.
    fn picoclaw_providers(
        &mut self,
        config: Node<'_>,
        secrets: Node<'_>,
    ) -> HashMap<String, (String, String)> {
        // Its oldest files have these in place of the list.
        for (id, entry) in config.at("providers").entries().filter(|(_, it)| it.at("apiKey").text().is_some())
        {
            self.provider(id, "openai-chat", address(id, entry), entry.at("apiKey").texts());
        }
        let (mut aliases, mut counts) = (HashMap::new(), HashMap::new());
        let agents = config.at("agents").value.to_string();
        for entry in config.at("modelList").items() {
            let Some((alias, model)) = entry.at("modelName").text().zip(entry.at("model").text()) else {
                continue;
            };
            let count = counts.entry(alias.clone()).and_modify(|count| *count += 1).or_insert(0);
            let kept = secrets
                .at("modelList")
                .key(&format!("{alias}:{count}"))
                .or(secrets.at("modelList").key(&alias));
            let places = kept.at("apiKeys").or(entry.at("apiKeys")).items().chain(entry.at("apiKey").items());
            let keys: Vec<_> = places.filter_map(|key| self.secret(&alias, key)).collect();
            let (vendor, model) = split(entry, &model);
            let (mut provider, mut base_url) = (vendor.clone(), address(&vendor, entry));
            // A new file lists dozens of samples.
            if keys.is_empty() && !agents.contains(&Value::from(&*alias).to_string()) {
                entry.dismiss();
            } else {
                // Each entry has an address of its own, and a key must go to no other.
                let there = self.found.providers.get(&name_of(&vendor)).map(|it| &it.base_url);
                let is_elsewhere =
                    |url: &Option<String>| url.as_ref().is_some_and(|url| !is_vendors_own(&vendor, url));
                if is_elsewhere(&base_url) && (is_vendor(&vendor) || there.is_some()) {
                    provider = format!("{vendor}-{alias}-{count}").trim_end_matches("-0").into();
                } else if let Some(there) = there.filter(|there| !is_elsewhere(there)) {
                    base_url.clone_from(there);
                }
                let api = match vendor.as_str() {
                    "gemini" | "google" => "gemini",
                    vendor if vendor.ends_with("-anthropic") || vendor == "anthropic-messages" => "anthropic",
                    _ => "openai-chat",
                };
                self.provider(&provider, api, base_url, keys);
            }
            aliases.entry(alias).or_insert((provider, model));
        }
        aliases
    }

    fn picoclaw_accounts(&mut self, config: Node<'_>, secrets: Node<'_>) {
        let channels = config.at("channelList").or(config.at("channels"));
        for (name, channel) in channels.entries().filter(|(_, channel)| channel.at("enabled").is_on()) {
            let kept = secrets.at("channelList").key(name).or(secrets.at("channels").key(name));
            let layers = [kept.at("settings"), kept, channel.at("settings"), channel];
            let service = channel.at("type").text().unwrap_or(name.into()).to_lowercase();
            let Some(mut account) = self.account(name, &service, &layers) else { continue };
            let allowed = Some(channel.at("allowFrom").texts()).filter(|allowed| !allowed.is_empty());
            account.ignores_strangers = true;
            self.leave_groups(&account, "groups");
            self.admit(account, allowed.unwrap_or(vec!["*".into()]));
        }
    }

    fn picoclaw_sessions(&mut self, agent: &str, folder: &Path) {
        let mut background = 0;
        for path in disk::entries(folder) {
            // Older sessions are one JSON file each.
            let is_whole = match disk::name_of(&path) {
                name if name.ends_with(".jsonl") => false,
                name if name.ends_with(".json") && !name.ends_with(".meta.json") => true,
                _ => continue,
            };
            let mut meta = self.json(if is_whole { path.clone() } else { path.with_extension("meta.json") });
            meta.as_object_mut().map(|meta| meta.remove("messages"));
            let key = Node::of(&meta["key"]).text().unwrap_or(disk::name_of(&path.with_extension("")));
            if key.contains("cron-") || key.starts_with("heartbeat") {
                background += 1;
                continue;
            }
            let chat = chat_of(&key, Node::of(&meta));
            let load = move || {
                let summary = Node::of(&meta["summary"]).text().unwrap_or_default();
                let (mut history, mut positions) = (History { summary, ..History::default() }, 0..);
                let skipped = Node::of(&meta["skip"]).number().unwrap_or(0) as usize;
                let mut add =
                    |message: Option<&Value>| history.add_at(positions.next().unwrap_or(0), skipped, message);
                match is_whole {
                    true => {
                        Node::of(&disk::json(&path)?["messages"]).items().for_each(|it| add(Some(it.value)))
                    }
                    false => disk::each_record(&path, |message| add(message.as_ref()))?,
                }
                Ok(history)
            };
            let (agent, load) = (agent.into(), Box::new(load));
            self.found.conversations.push(Conversation { key, agent, chat, is_shared: false, load });
        }
        self.leave_background(background);
    }
}

/// The parser's own error would quote the file, which holds keys.
fn yaml(text: &str) -> anyhow::Result<Value> {
    serde_saphyr::from_str(text).map_err(|error| {
        anyhow!(
            "it is not valid YAML{}",
            error.location().map(|at| format!(" at line {}", at.line())).unwrap_or_default()
        )
    })
}

/// The provider and the id of a model. Unless `entry` has an address, any prefix is taken for a provider,
/// so that the key of one that is not known here never goes to OpenAI.
fn split(entry: Node<'_>, model: &str) -> (String, String) {
    let is_provider = |prefix: &str| {
        is_vendor(prefix) || prefix.ends_with("-anthropic") || entry.at("apiBase").text().is_none()
    };
    match (entry.at("provider").text(), model.split_once('/')) {
        (None, Some((prefix, id))) if is_provider(prefix) => (prefix.into(), id.into()),
        (provider, _) => (provider.unwrap_or("openai".into()), model.into()),
    }
}

fn address(vendor: &str, entry: Node<'_>) -> Option<String> {
    let usual = ADDRESSES.iter().find(|(name, _)| *name == name_of(vendor)).map(|(_, url)| url.to_string());
    entry.at("apiBase").text().or(usual)
}

/// Whether `url` is where PicoClaw's samples put that vendor.
fn is_vendors_own(vendor: &str, url: &str) -> bool {
    let name = name_of(vendor);
    let hosts =
        [".com", ".ai"].map(|end| [format!("https://api.{name}{end}/"), format!("https://{name}{end}/")]);
    ADDRESSES.contains(&(&name, url)) || hosts.as_flattened().iter().any(|host| url.starts_with(host))
}

/// `place` is the chat's id, with a thread after a slash.
fn chat(channel: &str, place: &str, is_group: bool) -> Chat {
    let threaded = place.split_once('/').filter(|_| channel != "dingtalk");
    let (id, thread) = threaded.map_or((place, None), |(id, thread)| (id, Some(thread.into())));
    let id = if channel == "slack" { id.to_uppercase() } else { id.into() };
    Chat { account: plain(channel), id: Some(id), sender: None, thread, is_group }
}

/// A session's key is a digest, so its chat is read from its scope, or else from an older key.
fn chat_of(key: &str, meta: Node<'_>) -> Option<Chat> {
    let scoped = meta.at("scope.channel").text().zip(meta.at("scope.values.chat").text());
    let older = || {
        let rest = key.strip_prefix("agent:").map_or(Some(key), |key| Some(key.split_once(':')?.1))?;
        rest.split_once(':').map(|(channel, place)| (channel.to_owned(), place.to_owned()))
    };
    let (channel, place) =
        scoped.or_else(older).filter(|(channel, _)| !["cli", "pico"].contains(&channel.as_str()))?;
    let (kind, place) =
        place.split_once(':').unwrap_or((if place.starts_with('-') { "group" } else { "direct" }, &place));
    let mut chat = chat(&channel, place, kind != "direct");
    let direct = format!(":{channel}:direct:");
    chat.sender =
        meta.at("aliases").texts().iter().find_map(|alias| Some(alias.split_once(&direct)?.1.to_owned()));
    // The scope is in lower case, which the id of a room does not survive.
    chat.id.take_if(|_| channel == "matrix");
    (is_service(&channel) || meta.at("scope").exists()).then_some(chat)
}

/// A rule by topic, mention or account has no counterpart, and stays unread.
fn route(when: Node<'_>, agent: &str) -> Option<Route> {
    if ["topic", "mentioned", "account"].iter().any(|key| when.at(key).exists()) {
        return None;
    }
    let account = when.at("channel").text()?;
    let id = |key| {
        let id = when.at(key).text()?;
        let id = id.split_once(':').filter(|_| key != "sender").map_or(&*id, |(_, id)| id);
        Some(if account == "slack" { id.to_uppercase() } else { id.into() })
    };
    Some(Route {
        account: plain(&account),
        server: id("space"),
        sender: id("sender"),
        chat: id("chat"),
        agent: agent.into(),
    })
}
