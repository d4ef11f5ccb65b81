//! WebSockets for adapters. The handshake goes through the HTTP client, for its proxies and TLS.

use std::time::Duration;

use base64::{Engine, prelude::BASE64_STANDARD};
use futures_util::{SinkExt, StreamExt, future::BoxFuture};
use peacrab_core::{Clock, within};
use peacrab_gateway::MAX_FILE_BYTES;
use reqwest::{StatusCode, Upgraded, header};
use serde::Serialize;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio_websockets::{ClientBuilder, Limits, Message, WebSocketStream};
use url::Url;

use crate::{Fault, Http};

const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(30);

/// An open WebSocket. Dropping it sends no close frame, which leaves a session resumable.
pub struct Socket<S = Upgraded>(pub(crate) WebSocketStream<S>);

/// What arrives on a [`Socket`].
#[derive(Debug)]
pub enum Frame {
    /// A text message.
    Text(String),
    /// A binary message.
    Binary(Vec<u8>),
    /// A ping, which is answered for you, or a pong.
    Heartbeat,
    /// The other side closed it, with this code and reason.
    Closed(u16, String),
}

/// A [`Socket`] that pings while it is read, for a service that is silent when it has no news.
pub struct Pinged<'a> {
    /// For sending.
    pub inner: Socket,
    /// The time between pings.
    pub gap: Duration,
    ping: Message,
    due: BoxFuture<'static, ()>,
    clock: &'a dyn Clock,
}

impl Http {
    /// Opens a `ws` or `wss` address.
    pub async fn connect(&self, address: &str) -> Result<Socket, Fault> {
        let url = Url::parse(&address.replacen("ws", "http", address.starts_with("ws").into()));
        let url =
            url.map_err(|error| Fault::Unavailable(format!("the service's WebSocket address: {error}")))?;
        let request = (self.client(&url)?.get(url))
            .header(header::CONNECTION, "Upgrade")
            .header(header::UPGRADE, "websocket")
            .header(header::SEC_WEBSOCKET_VERSION, "13")
            .header(header::SEC_WEBSOCKET_KEY, BASE64_STANDARD.encode(fastrand::u128(..).to_le_bytes()));
        let response = request.timeout(HANDSHAKE_TIMEOUT).send().await?;
        if response.status() != StatusCode::SWITCHING_PROTOCOLS {
            return Err(Fault::Unavailable(format!(
                "the WebSocket was refused with HTTP {}",
                response.status()
            )));
        }
        let limits = Limits::default().max_payload_len(Some(MAX_FILE_BYTES));
        Ok(Socket(ClientBuilder::new().limits(limits).take_over(response.upgrade().await?)))
    }
}

impl<S: AsyncRead + AsyncWrite + Unpin> Socket<S> {
    /// The next frame. Nothing is lost if this is dropped unfinished, so it can race a heartbeat's timer.
    pub async fn next(&mut self) -> Result<Frame, Fault> {
        let ended = || Fault::Unavailable("the connection ended".into());
        let message = self.0.next().await.ok_or_else(ended)?.map_err(Fault::unavailable)?;
        Ok(if let Some(text) = message.as_text() {
            Frame::Text(text.into())
        } else if let Some((code, reason)) = message.as_close() {
            Frame::Closed(code.into(), reason.into())
        } else if message.is_binary() {
            Frame::Binary(message.as_payload().to_vec())
        } else {
            Frame::Heartbeat
        })
    }

    /// Sends a value as a text message.
    pub async fn send_json(&mut self, value: &impl Serialize) -> Result<(), Fault> {
        self.send(Message::text(serde_json::to_string(value)?)).await
    }

    /// Sends a binary message.
    pub async fn send_binary(&mut self, bytes: Vec<u8>) -> Result<(), Fault> {
        self.send(Message::binary(bytes)).await
    }

    /// Asks for a [`Frame::Heartbeat`].
    pub async fn ping(&mut self) -> Result<(), Fault> {
        self.send(Message::ping("")).await
    }

    async fn send(&mut self, message: Message) -> Result<(), Fault> {
        self.0.send(message).await.map_err(Fault::unavailable)
    }
}

impl Socket {
    /// Pings at once and after each `gap`: with the service's `own` binary message, or else a ping frame.
    pub fn pinged(self, clock: &dyn Clock, gap: Duration, own: Option<Vec<u8>>) -> Pinged<'_> {
        let ping = own.map_or_else(|| Message::ping(""), Message::binary);
        Pinged { inner: self, gap, ping, due: clock.sleep(Duration::ZERO), clock }
    }
}

impl Pinged<'_> {
    /// The next message, which is empty for a heartbeat.
    pub async fn next(&mut self) -> Result<Vec<u8>, Fault> {
        loop {
            match within(&mut self.due, self.inner.next()).await.transpose()? {
                Some(Frame::Text(text)) => return Ok(text.into()),
                Some(Frame::Binary(bytes)) => return Ok(bytes),
                Some(Frame::Heartbeat) => return Ok(Vec::new()),
                Some(Frame::Closed(code, reason)) => {
                    let why = format!("the service closed the connection with code {code}: {reason}");
                    return Err(Fault::Unavailable(why));
                }
                None => {
                    self.inner.send(self.ping.clone()).await?;
                    self.due = self.clock.sleep(self.gap);
                }
            }
        }
    }
}
