//! One connection to the gateway: greeting, heartbeats, and resuming where the last one ended.

use std::{sync::atomic::Ordering::Relaxed, time::Duration};

use futures_util::future::{self, BoxFuture};
use peacrab_core::within;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json, value::RawValue};

use super::{Discord, reader::Reader};
use crate::{
    Fault, Frame, Inbox, Socket,
    services::{
        bookmarks::Bookmarks,
        lookup::{restore, save},
    },
};

const DISPATCH: u8 = 0;
const HEARTBEAT: u8 = 1;
const IDENTIFY: u8 = 2;
const RESUME: u8 = 6;
const RECONNECT: u8 = 7;
const INVALID_SESSION: u8 = 9;
const HELLO: u8 = 10;
const HEARTBEAT_ACK: u8 = 11;

const GUILD_AND_DIRECT_MESSAGES: u32 = 1 << 9 | 1 << 12;
const MESSAGE_CONTENT: u32 = 1 << 15;

/// Discord resets the token of a bot that uses up its day's sessions, so the last few are left.
const SPARE_SESSIONS: u64 = 10;

#[derive(Default, Serialize, Deserialize)]
struct Cursor {
    session: Option<Session>,
    bookmarks: Bookmarks,
}

#[derive(Serialize, Deserialize)]
struct Session {
    session_id: String,
    resume_gateway_url: String,
    user: Me,
    #[serde(default)]
    sequence: u64,
    /// Whether what was written before it began has been read.
    #[serde(default)]
    is_caught_up: bool,
}

#[derive(Serialize, Deserialize)]
struct Me {
    id: String,
}

#[derive(Deserialize)]
struct Payload<'a> {
    op: u8,
    s: Option<u64>,
    t: Option<&'a str>,
    #[serde(borrow)]
    d: Option<&'a RawValue>,
}

struct Connection<'a> {
    discord: &'a Discord,
    inbox: &'a dyn Inbox,
    socket: Socket,
    cursor: Cursor,
    reader: Reader<'a>,
    has_dispatched: bool,
}

pub async fn listen(discord: &Discord, inbox: &dyn Inbox) -> Result<(), Fault> {
    let mut cursor: Cursor = restore(inbox);
    let connect = async |url: &str| {
        discord.http.connect(&format!("{}/?v=10&encoding=json", url.trim_end_matches('/'))).await
    };
    let resumed = match &cursor.session {
        Some(session) => connect(&session.resume_gateway_url).await.ok(),
        None => None,
    };
    let socket = match resumed {
        Some(socket) => socket,
        // If the network is down this fails too, and the stored session is tried again.
        None => {
            cursor.session = None;
            connect(&address(discord).await?).await?
        }
    };
    let reader = Reader::new(discord);
    let mut connection = Connection { discord, inbox, socket, cursor, reader, has_dispatched: false };
    let ended = connection.run().await;
    save(inbox, &connection.cursor).and(ended)
}

async fn address(discord: &Discord) -> Result<String, Fault> {
    let gateway: Value = discord.get(&["gateway", "bot"]).await?;
    let limit = &gateway["session_start_limit"];
    if limit["remaining"].as_u64().is_some_and(|remaining| remaining < SPARE_SESSIONS) {
        return Err(Fault::retry_after(limit["reset_after"].as_f64().map(|ms| ms / 1000.0)));
    }
    Ok(String::deserialize(&gateway["url"])?)
}

impl Connection<'_> {
    async fn run(&mut self) -> Result<(), Fault> {
        let clock = &self.discord.clock;
        let mut timer: BoxFuture<()> = Box::pin(future::pending());
        let (mut interval, mut is_answered) = (Duration::ZERO, true);
        loop {
            let text = match within(&mut timer, self.socket.next()).await.transpose()? {
                Some(Frame::Text(text)) => text,
                Some(Frame::Closed(code, reason)) => return Err(self.closed(code, &reason)),
                Some(_) => continue,
                None if !is_answered => return Err(Fault::Unavailable("a heartbeat went unanswered".into())),
                None => {
                    (timer, is_answered) = (clock.sleep(interval), false);
                    self.beat().await?;
                    continue;
                }
            };
            let Payload { op, s, t, d } = serde_json::from_str(&text)?;
            let data = d.map_or("null", RawValue::get);
            match op {
                DISPATCH => self.dispatch(t.unwrap_or_default(), s.unwrap_or_default(), data).await?,
                HELLO => {
                    let hello: Value = serde_json::from_str(data)?;
                    interval = Duration::from_millis(u64::deserialize(&hello["heartbeat_interval"])?);
                    timer = clock.sleep(interval.mul_f64(fastrand::f64()));
                    self.greet().await?;
                }
                HEARTBEAT => self.beat().await?,
                HEARTBEAT_ACK => is_answered = true,
                RECONNECT => return Ok(()),
                INVALID_SESSION => return Err(self.invalidated(data == "true")),
                _ => {}
            }
            // In an outage, heartbeats are answered on a connection that never gets its session.
            if self.has_dispatched {
                self.inbox.alive();
            }
        }
    }

    async fn greet(&mut self) -> Result<(), Fault> {
        let Discord { token, lacks_content, .. } = self.discord;
        let greeting = match &self.cursor.session {
            Some(Session { session_id, sequence, .. }) => {
                json!({"op": RESUME, "d": {"token": token, "session_id": session_id, "seq": sequence}})
            }
            None => json!({"op": IDENTIFY, "d": {
                "token": token,
                "intents": GUILD_AND_DIRECT_MESSAGES | if lacks_content.load(Relaxed) { 0 } else { MESSAGE_CONTENT },
                "properties": {"os": std::env::consts::OS, "browser": "peacrab", "device": "peacrab"},
            }}),
        };
        self.socket.send_json(&greeting).await
    }

    async fn beat(&mut self) -> Result<(), Fault> {
        let sequence = self.cursor.session.as_ref().map(|session| session.sequence);
        self.socket.send_json(&json!({"op": HEARTBEAT, "d": sequence})).await
    }

    /// The sequence number acknowledges an event, so it moves only once that is on disk.
    async fn dispatch(&mut self, name: &str, sequence: u64, data: &str) -> Result<(), Fault> {
        let Self { inbox, reader, cursor: Cursor { session, bookmarks }, .. } = self;
        if name == "READY" {
            *session = Some(Session { sequence, ..serde_json::from_str(data)? });
        }
        let Some(session) = session else { return Ok(()) };
        let mut has_moved = !session.is_caught_up;
        if !session.is_caught_up {
            reader.catch_up(*inbox, &session.user.id, bookmarks).await?;
            session.is_caught_up = true;
        }
        match name {
            "MESSAGE_CREATE" => {
                has_moved |= reader.message(*inbox, &session.user.id, bookmarks, data).await?
            }
            "INTERACTION_CREATE" => reader.interaction(*inbox, data).await?,
            _ => {}
        }
        (session.sequence, self.has_dispatched) = (sequence, true);
        self.discord.patience.renew();
        // A busy server's other talk is not worth a write: after a crash it is merely replayed.
        if has_moved { save(self.inbox, &self.cursor) } else { Ok(()) }
    }

    fn invalidated(&mut self, can_resume: bool) -> Fault {
        if self.cursor.session.is_none() {
            // One session may start in five seconds.
            return Fault::RateLimited(Duration::from_secs(5));
        }
        self.cursor.session.take_if(|_| !can_resume);
        Fault::Unavailable("Discord ended the session".into())
    }

    fn closed(&mut self, code: u16, reason: &str) -> Fault {
        self.cursor.session.take_if(|_| matches!(code, 4003 | 4004 | 4007 | 4009..=4014));
        let why = format!("Discord closed the connection with code {code}: {reason}");
        match code {
            4004 => self.discord.bad_token(),
            4014 if !self.discord.lacks_content.swap(true, Relaxed) => Fault::Unavailable(
                "in servers the bot will read only what mentions it; for more, turn on Message Content Intent \
                 in Discord's developer portal and restart"
                    .into(),
            ),
            4010..=4014 => Fault::Unauthorized(why),
            _ => Fault::Unavailable(why),
        }
    }
}
