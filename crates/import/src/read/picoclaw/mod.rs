//! PicoClaw, whose keys are in `.security.yml` beside the configuration.

mod models;
mod sessions;

use std::{collections::HashMap, path::Path};

use anyhow::anyhow;
use peacrab_tools::CHECKLIST;
use serde_json::Value;

use self::{models::split, sessions::chat};
use super::{Node, Reader, disk, plain};
use crate::household::{Agent, MAIN, Route};

/// The tasks of the heartbeat follow this. What stands before it is a sample.
const TASKS_FOLLOW: &str = "below this line:";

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
