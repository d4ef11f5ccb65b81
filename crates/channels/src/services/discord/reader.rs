//! Passes events on, with what they leave out: a thread's channel and opening, and the bot's role.

use std::collections::HashMap;

use reqwest::Method;
use serde::de::DeserializeOwned;
use serde_json::{Value, json, value::RawValue};

use super::{
    Discord, channel,
    message::{Channel, Interaction, Message},
};
use crate::{Fault, Inbox, Incoming, Place, services::bookmarks::Bookmarks};

const MESSAGE: u8 = 4;
const DEFERRED_UPDATE: u8 = 6;
const EPHEMERAL: u32 = 1 << 6;

pub struct Reader<'a> {
    discord: &'a Discord,
    channels: HashMap<String, Channel>,
    /// By server.
    own_roles: HashMap<String, Option<String>>,
}

impl<'a> Reader<'a> {
    pub fn new(discord: &'a Discord) -> Self {
        Self { discord, channels: HashMap::new(), own_roles: HashMap::new() }
    }

    /// Says whether a bookmark moved.
    pub async fn message(
        &mut self,
        inbox: &dyn Inbox,
        me: &str,
        bookmarks: &mut Bookmarks,
        data: &str,
    ) -> Result<bool, Fault> {
        let Some(message) = self.parse(data).filter(Message::is_from_person) else { return Ok(false) };
        let place = self.place(&message).await?;
        let mut incoming = self.incoming(&message, me, place).await?;
        if incoming.quote.is_none() && bookmarks.is_new_thread(inbox, &incoming) {
            // A thread has the id of the message that it was started from.
            let path = ["channels", &incoming.place.chat, "messages", &message.channel_id];
            incoming.quote = self.look_up(&path).await?.as_ref().map(Message::quote);
        }
        bookmarks.receive(inbox, incoming).await
    }

    /// The answer goes through the outbox like any other. The receipt, which Discord wants within
    /// three seconds, only stops the app's spinner, and only the sender sees it.
    pub async fn interaction(&self, inbox: &dyn Inbox, data: &str) -> Result<(), Fault> {
        let Some(interaction) = self.parse::<Interaction>(data) else { return Ok(()) };
        let Some(incoming) = interaction.incoming() else { return Ok(()) };
        let receipt = interaction.command().map_or(json!({"type": DEFERRED_UPDATE}), |name| {
            let words = if inbox.admits(&incoming) {
                format!("`/{name}`")
            } else {
                "I do not answer you here.".into()
            };
            json!({"type": MESSAGE, "data": {"content": words, "flags": EPHEMERAL}})
        });
        inbox.receive(vec![incoming]).await?;
        let path = ["interactions", &interaction.id, &interaction.token, "callback"];
        _ = self.discord.call(self.discord.request(Method::POST, &path)?.json(&receipt)).await;
        Ok(())
    }

    /// Reads what was written while the bot had no session.
    pub async fn catch_up(
        &mut self,
        inbox: &dyn Inbox,
        me: &str,
        bookmarks: &mut Bookmarks,
    ) -> Result<(), Fault> {
        for (place, _) in bookmarks.all() {
            let get = self.discord.request(Method::GET, &["channels", channel(&place), "messages"])?;
            let page = self.discord.call(get.query(&[("limit", 100)])).await.and_then(|page| page.json());
            let page: Option<Vec<Box<RawValue>>> =
                self.discord.patience.bear(&self.discord.name, channel(&place), page)?;
            let mut history = Vec::new();
            for data in page.unwrap_or_default() {
                if let Some(message) = self.parse(data.get()).filter(Message::is_from_person) {
                    history.push(self.incoming(&message, me, place.clone()).await?);
                }
            }
            bookmarks.catch_up(inbox, history).await?;
        }
        Ok(())
    }

    async fn place(&mut self, message: &Message) -> Result<Place, Fault> {
        let id = &message.channel_id;
        if message.may_be_in_thread() && !self.channels.contains_key(id) {
            let found = self.look_up(&["channels", id]).await?;
            self.channels.extend(found.map(|channel| (id.clone(), channel)));
        }
        Ok(self.channels.get(id).unwrap_or(&Channel::default()).place(id, &message.guild_id))
    }

    /// The app's list of names offers the bot and its role alike, so both count as a mention.
    async fn incoming(&mut self, message: &Message, me: &str, place: Place) -> Result<Incoming, Fault> {
        let Some(server) = place.extra.clone().filter(|_| !message.mention_roles.is_empty()) else {
            return Ok(message.incoming(me, None, place));
        };
        if !self.own_roles.contains_key(&server) {
            let roles: Option<Vec<Value>> = self.look_up(&["guilds", &server, "roles"]).await?;
            let own = roles.iter().flatten().find(|role| role["tags"]["bot_id"] == me);
            self.own_roles.insert(server.clone(), own.and_then(|role| role["id"].as_str()).map(String::from));
        }
        Ok(message.incoming(me, self.own_roles[&server].as_deref(), place))
    }

    /// `path` starts with the kind and the id of a channel or a server.
    async fn look_up<T: DeserializeOwned>(&self, path: &[&str]) -> Result<Option<T>, Fault> {
        self.discord.patience.bear(&self.discord.name, path[1], self.discord.get(path).await)
    }

    /// An event that cannot be read would come again with each resume, so it is passed over.
    fn parse<T: DeserializeOwned>(&self, data: &str) -> Option<T> {
        let warn = |error: &_| log::warn!("{}: passing over an event: {error}", self.discord.name);
        serde_json::from_str(data).inspect_err(warn).ok()
    }
}
