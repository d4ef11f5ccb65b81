//! Adds settings to `config.toml`. One that the user has stays, and what depends on it stays behind.

use std::{collections::HashSet, mem};

use anyhow::Context;
use jiff::tz::TimeZone;
use peacrab_schedule::HeartbeatConfig;
use serde::Serialize;
use serde_json::{Value, json};
use toml_edit::{ArrayOfTables, DocumentMut, Item, Table, TableLike, ser::ValueSerializer};

use super::{Import, Seats, USERS_STAYS};
use crate::household::{Account, Agent, Household, MAIN, Provider};

const DEFAULT_HEARTBEAT_MINUTES: u64 = 30;

struct Editor<'a> {
    import: &'a mut Import,
    household: &'a Household,
    document: &'a mut DocumentMut,
    /// The file as it was.
    before: Value,
    /// The paths of the settings that are not as the peer had them.
    refused: HashSet<String>,
}

impl Import {
    /// Adds the settings to a configuration.
    pub fn configure(&mut self, document: &mut DocumentMut) -> anyhow::Result<()> {
        let (household, before) = (mem::take(&mut self.household), as_json(document)?);
        Editor { import: self, household: &household, document, before, refused: HashSet::new() }.edit()?;
        (self.household, self.seats) = (household, Seats::new(&as_json(document)?));
        let mut seen = HashSet::new();
        self.report.to_do.retain(|task| seen.insert(task.clone()));
        Ok(())
    }
}

impl Editor<'_> {
    fn edit(&mut self) -> anyhow::Result<()> {
        let household = self.household;
        match &household.timezone {
            Some(zone) if TimeZone::get(zone).is_ok() => self.set(&["timezone"], json!(zone), zone)?,
            Some(zone) => self.import.report.leave("timezone", format!("this system knows no zone {zone:?}")),
            None => {}
        }
        for (name, Provider { api, base_url, keys }) in &household.providers {
            let (key, keys) = if let [key] = &keys[..] { (Some(key), None) } else { (None, Some(keys)) };
            self.set(
                &["providers", name],
                json!({"api": api, "base_url": base_url, "api_key": key, "api_keys": keys}),
                "",
            )?;
        }
        household.agents.iter().try_for_each(|agent| self.agent(agent))?;
        household.accounts.iter().try_for_each(|account| self.account(account))?;
        self.people()?;
        for route in &household.routes {
            if self.has_account(&route.account)
                && (route.agent == MAIN || self.has(&["agents", &route.agent]))
            {
                self.add(&["routes"], json!(route), &format!("from {} to {}", route.account, route.agent))?;
            }
        }
        for (name, server) in &household.servers {
            self.set(&["mcp", name], json!(server), "")?;
        }
        for (service, key) in &household.search_keys {
            self.set(&["tools", "web", service, "api_key"], json!(key), "")?;
        }
        let minutes = household.heartbeat_minutes.filter(|it| *it != DEFAULT_HEARTBEAT_MINUTES);
        self.set(&["heartbeat", "every_minutes"], json!(minutes.map(|it| it.min(24 * 60))), "")?;
        let Some(hours) = &household.active_hours else { return Ok(()) };
        if let Err(error) = serde_json::from_value::<HeartbeatConfig>(json!({"active_hours": hours})) {
            self.import.report.leave("heartbeat.active_hours", error.to_string());
            return Ok(());
        }
        self.set(&["heartbeat", "active_hours"], json!(hours), "")
    }

    fn agent(&mut self, agent: &Agent) -> anyhow::Result<()> {
        let name = agent.name.as_str();
        if name != MAIN {
            let (what, is_there) = (format!("agent {name}"), self.has(&["agents", name]));
            let receipt = self.import.receipt(&what, &what, "");
            if !is_there && receipt.is_none() {
                return Ok(());
            } else if !is_there {
                self.parent(&["agents"])?.insert(name, Table::new().into());
                self.carried(&what, "");
            }
            self.import.pending.extend(receipt);
        }
        self.models(agent)?;
        let has_tools = self.before["agents"][name]["tools"].as_bool() != Some(false);
        for tool in agent.denied.iter().filter(|_| has_tools) {
            self.add(&["agents", name, "tools", "deny"], json!(tool), tool)?;
        }
        Ok(())
    }

    fn models(&mut self, Agent { name, models, light_model, .. }: &Agent) -> anyhow::Result<()> {
        let (mut reachable, household) = (Vec::new(), self.household);
        for model in models.iter().chain(light_model) {
            let provider = model.split('/').next().unwrap_or_default();
            if self.refused.contains(&format!("providers.{provider}")) {
                self.import.report.leave(format!("model {model}"), "its provider is not carried over");
                continue;
            } else if !self.has(&["providers", provider]) {
                let task =
                    format!("No key for {provider} was found; `peacrab doctor` says whether it needs one");
                self.import.report.to_do.push(task);
            }
            let window = household.windows.get(model).filter(|tokens| **tokens > 0);
            self.set(&["models", model, "context_window"], json!(window), "")?;
            reachable.push(model.as_str());
        }
        let light = reachable.pop_if(|last| light_model.as_deref() == Some(*last));
        let [model, fallbacks @ ..] = &reachable[..] else { return Ok(()) };
        self.set(&["agents", name, "model"], json!(model), model)?;
        if self.refused.contains(&format!("agents.{name}.model")) {
            return Ok(());
        }
        self.set(&["agents", name, "fallbacks"], json!(fallbacks), &fallbacks.join(", "))?;
        self.set(&["agents", name, "light_model"], json!(light), light.unwrap_or_default())
    }

    fn account(&mut self, account: &Account) -> anyhow::Result<()> {
        let Account { name, service, keys, people, groups, ignores_strangers, denied, .. } = account;
        let is_guest = |id: &&String| !self.household.owners.contains(&format!("{name}:{id}"));
        let guests: Vec<_> = people.iter().filter(is_guest).cloned().collect();
        let mut table = json!(keys);
        table["service"] = json!((name != service).then_some(service));
        (table["allow_from"], table["groups"]) = (json!(guests), json!(groups));
        table["pairing"] = json!(ignores_strangers.then_some(false));
        let lists = [("guests", &guests), ("groups", groups)].into_iter().filter(|(_, ids)| !ids.is_empty());
        let lists: Vec<_> = lists.map(|(what, ids)| format!("{what} {}", ids.join(", "))).collect();
        self.set(&["channels", name], table, &lists.join("; "))?;
        let present = &self.before["channels"][name];
        if present.is_null() && self.has_account(name) {
            let task =
                format!("Stop {} before `peacrab serve`, or both will answer in chats", self.import.peer);
            self.import.report.to_do.push(task);
        } else if keys.iter().all(|(key, value)| present[*key] == *value) {
            // It is the same bot, whatever its guests.
            self.refused.remove(&format!("channels.{name}"));
        }
        if denied.is_empty() || !self.has_account(name) {
            return Ok(());
        }
        let tools = Vec::from_iter(denied.iter().copied()).join(", ");
        let what = format!("no {tools} on {name}, since some of its chats or senders lacked them");
        self.add(&["tools", "chats"], json!({"channel": name, "deny": denied}), &what)
    }

    fn people(&mut self) -> anyhow::Result<()> {
        let household = self.household;
        for owner in &household.owners {
            match self.has_account(owner.split(':').next().unwrap_or_default()) {
                true => self.add(
                    &["owners"],
                    json!(owner),
                    &format!("{owner}, who gets all tools and your memory"),
                )?,
                false => {
                    self.import.report.leave(format!("owner {owner}"), "that channel is not carried over")
                }
            }
        }
        let seats = Seats::new(&as_json(self.document)?);
        for (account, sender) in &household.linked {
            let id = format!("{account}:{sender}");
            if self.has_account(account) && seats.admits(account, sender) && !seats.is_linked(&id) {
                self.set(
                    &["links", &format!("{account}-{sender}")],
                    json!([id]),
                    "so that their conversation goes on",
                )?;
            }
        }
        Ok(())
    }

    fn has_account(&self, name: &str) -> bool {
        self.has(&["channels", name]) && !self.refused.contains(&format!("channels.{name}"))
    }

    fn has(&self, path: &[&str]) -> bool {
        path.iter().try_fold(self.document.as_item(), |item, key| item.get(*key)).is_some()
    }

    fn before(&self, path: &[&str]) -> &Value {
        path.iter().fold(&self.before, |table, key| &table[*key])
    }

    /// Sets a key or a table that is not there. `shown` is what the report may say of its value.
    fn set(&mut self, path: &[&str], value: Value, shown: &str) -> anyhow::Result<()> {
        let (name, Some(value)) = (path.join("."), without_blanks(value)) else { return Ok(()) };
        let is_same = *self.before(path) == value;
        let Some(variables) = variables_in(&value) else {
            self.import.report.leave(&name, "it has a ${…} that is not the name of a variable");
            self.refused.insert(name);
            return Ok(());
        };
        if self.before(path).is_null() && self.has(path) {
            // Two agents share a model.
            return Ok(());
        }
        match self.import.receipt(&name, &format!("setting {name}"), value.to_string()) {
            Some(receipt) if is_same => {
                self.import.report.already_here += 1;
                self.import.pending.push(receipt);
            }
            Some(receipt) if !self.has(path) => {
                let (key, parents) = path.split_last().context("a setting has a name")?;
                self.parent(parents)?.insert(key, item(&value)?);
                self.carried(&name, shown);
                let Import { environment, report, pending, .. } = &mut *self.import;
                let unset = variables.iter().filter(|variable| environment.get(variable).is_none());
                report.to_do.extend(
                    unset.map(|it| format!("Set {it} in peacrab's environment; {name} refers to it")),
                );
                pending.push(receipt);
            }
            Some(_) => {
                self.import.report.leave(&name, USERS_STAYS);
                self.refused.insert(name);
            }
            None => self.refused.extend((!is_same).then_some(name)),
        }
        Ok(())
    }

    /// Adds to a list what it lacks.
    fn add(&mut self, path: &[&str], value: Value, shown: &str) -> anyhow::Result<()> {
        let (name, Some(value)) = (path.join("."), without_blanks(value)) else { return Ok(()) };
        let Some(receipt) = self.import.receipt(&name, &format!("entry {name} {value}"), "") else {
            return Ok(());
        };
        self.import.pending.push(receipt);
        if self.before(path).as_array().is_some_and(|list| list.contains(&value)) {
            self.import.report.already_here += 1;
            return Ok(());
        }
        let ((key, parents), new) = (path.split_last().context("a setting has a name")?, item(&value)?);
        let empty = if new.is_table() {
            ArrayOfTables::new().into()
        } else {
            toml_edit::value(toml_edit::Array::new())
        };
        match (self.parent(parents)?.entry(key).or_insert(empty), new) {
            (Item::ArrayOfTables(tables), Item::Table(table)) => tables.push(table),
            (list, new) => {
                let list = list.as_array_mut().with_context(|| format!("{name} is not a list"))?;
                list.push(new.into_value().ok().context("an entry is a value")?);
            }
        }
        self.carried(&name, shown);
        Ok(())
    }

    fn carried(&mut self, name: &str, shown: &str) {
        self.import.report.carried.push(if shown.is_empty() {
            name.into()
        } else {
            format!("{name}: {shown}")
        });
    }

    /// The table at `path`, which is made if need be.
    fn parent(&mut self, path: &[&str]) -> anyhow::Result<&mut dyn TableLike> {
        let mut table: &mut dyn TableLike = self.document.as_table_mut();
        for key in path {
            if !table.contains_key(key) {
                let mut new = Table::new();
                new.set_implicit(true);
                table.insert(key, new.into());
            }
            let child = table.get_mut(key).and_then(Item::as_table_like_mut);
            table = child
                .with_context(|| format!("{} is not a table; remove it, and import again", path.join(".")))?;
        }
        Ok(table)
    }
}

fn as_json(document: &DocumentMut) -> anyhow::Result<Value> {
    toml_edit::de::from_str(&document.to_string()).ok().context("the configuration would not load")
}

fn item(value: &Value) -> anyhow::Result<Item> {
    Ok(match value.serialize(ValueSerializer::new())? {
        toml_edit::Value::InlineTable(table) => table.into_table().into(),
        other => Item::Value(other),
    })
}

/// TOML has no null, and an empty list or table says nothing.
fn without_blanks(value: Value) -> Option<Value> {
    match value {
        Value::Object(table) => {
            let kept = table.into_iter().filter_map(|(key, value)| Some((key, without_blanks(value)?)));
            Some(Value::from_iter(kept)).filter(|table| *table != json!({}))
        }
        other => Some(other).filter(|value| !value.is_null() && *value != json!([])),
    }
}

/// The variables that a setting refers to, unless peacrab would misread a `${`, as in `$${A}` or `${A:-b}`.
fn variables_in(value: &Value) -> Option<Vec<String>> {
    let text = Some(value.to_string()).filter(|text| !text.contains("$${"))?;
    let is_name =
        |name: &&str| !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    text.split("${").skip(1).map(|rest| rest.split('}').next().filter(is_name).map(String::from)).collect()
}
