//! PicoClaw's conversations, and the chats that they belong to.

use std::path::Path;

use serde_json::Value;

use crate::{
    household::{Chat, Conversation, History},
    read::{Node, Reader, accounts::is_service, disk, plain},
};

impl Reader<'_> {
    pub(super) fn picoclaw_sessions(&mut self, agent: &str, folder: &Path) {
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

/// `place` is the chat's id, with a thread after a slash.
pub(super) fn chat(channel: &str, place: &str, is_group: bool) -> Chat {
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
