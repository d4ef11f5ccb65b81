//! One Socket Mode connection. Slack repeats an envelope for some minutes until it is acknowledged.

use std::{collections::HashMap, time::Duration};

use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    Slack,
    event::{self, Message},
    mrkdwn,
};
use crate::{
    Fault, Inbox, Incoming, Place, Quote,
    services::{
        bookmarks::Bookmarks,
        lookup::{restore, save},
    },
};

pub const PING_GAP: Duration = Duration::from_secs(30);

#[derive(Default, Deserialize)]
#[serde(default)]
struct Envelope {
    r#type: String,
    envelope_id: Option<String>,
    reason: String,
    payload: Value,
}

#[derive(Deserialize)]
struct Identity {
    user_id: String,
    /// The bot's own, also in a channel that is shared with other teams.
    team_id: Option<String>,
}

struct Reader<'a> {
    slack: &'a Slack,
    inbox: &'a dyn Inbox,
    me: String,
    team: Option<String>,
    bookmarks: Bookmarks,
    names: HashMap<String, Option<String>>,
}

pub async fn listen(slack: &Slack, inbox: &dyn Inbox) -> Result<(), Fault> {
    let Identity { user_id: me, team_id: team } =
        serde_json::from_value(slack.call("auth.test", Vec::new()).await?)?;
    let opened = slack.call_as(&slack.app, "apps.connections.open", Vec::new()).await?;
    let socket = slack.http.connect(<&str>::deserialize(&opened["url"])?).await?;
    let mut socket = socket.pinged(&*slack.clock, PING_GAP, None);
    let mut reader = Reader { slack, inbox, me, team, bookmarks: restore(inbox), names: HashMap::new() };
    loop {
        let envelope: Envelope = match &*socket.next().await? {
            [] => Envelope::default(),
            json => serde_json::from_slice(json)?,
        };
        match (&*envelope.r#type, &*envelope.reason) {
            ("hello", _) => reader.catch_up().await?,
            ("events_api", _) => reader.event(&envelope.payload["event"]).await?,
            ("interactive", _) => {
                inbox
                    .receive(Vec::from_iter(event::press(&envelope.payload).map(|it| reader.in_team(it))))
                    .await?
            }
            ("disconnect", "link_disabled") => {
                return Err(Fault::Unauthorized(
                    "Socket Mode is off; turn it on in the app's settings".into(),
                ));
            }
            ("disconnect", "warning" | "refresh_requested") => return Ok(()),
            ("disconnect", reason) => {
                return Err(Fault::Unavailable(format!("Slack disconnected: {reason}")));
            }
            _ => {}
        }
        if let Some(id) = envelope.envelope_id {
            socket.inner.send_json(&json!({"envelope_id": id})).await?;
        }
        inbox.alive();
    }
}

impl Reader<'_> {
    async fn event(&mut self, event: &Value) -> Result<(), Fault> {
        let Some(mut message) = event["channel"].as_str().and_then(|channel| self.read(event, channel))
        else {
            return Ok(());
        };
        self.name(&mut message).await;
        if message.quote.is_none() && self.bookmarks.is_new_thread(self.inbox, &message) {
            // Slack repeats an envelope only a few times, so the message does not wait for its context.
            let opening = self.history(&message.place, ("limit", "1".into())).await.unwrap_or_default();
            let text = opening.first().and_then(|opening| opening["text"].as_str());
            message.quote = text.map(|text| Quote { author: None, text: mrkdwn::read(text) });
        }
        if self.bookmarks.receive(self.inbox, message).await? {
            save(self.inbox, &self.bookmarks)?;
        }
        Ok(())
    }

    /// Reads what was written while there was no connection.
    async fn catch_up(&mut self) -> Result<(), Fault> {
        let Slack { name, patience, .. } = self.slack;
        for (place, mark) in self.bookmarks.all() {
            let history = self.history(&place, ("oldest", mark)).await;
            let history = patience.bear(name, &place.chat, history)?.unwrap_or_default();
            let messages = history.iter().filter_map(|message| self.read(message, &place.chat));
            let messages = messages.filter(|message| message.place == place).collect();
            self.bookmarks.catch_up(self.inbox, messages).await?;
        }
        patience.renew();
        save(self.inbox, &self.bookmarks)
    }

    async fn history(&self, place: &Place, range: (&'static str, String)) -> Result<Vec<Value>, Fault> {
        let mut arguments = vec![("channel", place.chat.clone()), range];
        arguments.extend(place.thread.clone().map(|thread| ("ts", thread)));
        let method = if place.thread.is_some() { "conversations.replies" } else { "conversations.history" };
        let page = self.slack.call(method, arguments).await?;
        Ok(page["messages"].as_array().cloned().unwrap_or_default())
    }

    fn read(&self, message: &Value, channel: &str) -> Option<Incoming> {
        let warn = |error: &_| log::warn!("{}: passing over an event: {error}", self.slack.name);
        Some(self.in_team(Message::deserialize(message).inspect_err(warn).ok()?.incoming(channel, &self.me)?))
    }

    fn in_team(&self, message: Incoming) -> Incoming {
        Incoming { server: self.team.clone(), ..message }
    }

    /// Events carry no names, and only a group needs them. One that cannot be had is done without.
    async fn name(&mut self, message: &mut Incoming) {
        if message.place.is_group && self.inbox.admits(message) && !self.names.contains_key(&message.sender) {
            let found = self.slack.call("users.info", vec![("user", message.sender.clone())]).await;
            let name = found.ok().and_then(|found| found["user"]["real_name"].as_str().map(String::from));
            self.names.insert(message.sender.clone(), name);
        }
        message.sender_name = self.names.get(&message.sender).cloned().flatten();
    }
}
