//! A WebSocket through which an outside program becomes a channel. `docs/channels/bridge.md` has the protocol.

use std::{
    collections::HashMap,
    pin::pin,
    sync::{Arc, Mutex},
    time::Duration,
};

use async_trait::async_trait;
use base64::{Engine, prelude::BASE64_STANDARD};
use futures_util::{StreamExt, stream::FuturesUnordered};
use peacrab_core::{Clock, bounded, config::ConfigError, text::digest, within};
use peacrab_gateway::MAX_FILE_BYTES;
use reqwest::header::{AUTHORIZATION, ORIGIN};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::{
    io::{AsyncReadExt, join},
    net::{TcpListener, TcpStream},
    sync::{OnceCell, mpsc, oneshot},
};
use tokio_websockets::{Limits, ServerBuilder};

use crate::{
    Account, Adapter, Fault, Frame, Http, Inbox, Incoming, Key, Outgoing, Place, Profile, RemoteFile,
    Service, Socket, Upload,
    render::{self, Mark, Style},
};

pub const SERVICE: Service = Service {
    name: "bridge",
    base_url: None,
    keys: &[
        Key::usual("token", "make up a long secret, and give it to your program too"),
        Key::rare("listen", "set it to listen elsewhere than on 127.0.0.1:18801"),
    ],
    build,
};

const DEFAULT_LISTEN: &str = "127.0.0.1:18801";
const HEARTBEAT: Duration = Duration::from_secs(30);
const HANDSHAKE_TIME: Duration = Duration::from_secs(5);
const MAX_HANDSHAKE_BYTES: u64 = 64 << 10;
/// Room for the largest file in Base64.
const MAX_FRAME_BYTES: usize = 40 << 20;
const MAX_HANDSHAKES: usize = 16;

struct Bridge {
    /// Digests are compared, so that the time taken tells nothing of the token.
    authorization: String,
    address: String,
    address_field: String,
    clock: Arc<dyn Clock>,
    listener: OnceCell<TcpListener>,
    /// The way to the program that is connected.
    requests: Mutex<Option<mpsc::UnboundedSender<Request>>>,
}

type Request = (Value, oneshot::Sender<Done>);

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum FromProgram {
    Message {
        #[serde(flatten)]
        place: Place,
        #[serde(flatten)]
        message: Box<Incoming>,
    },
    Done(Done),
}

#[derive(Deserialize)]
struct Done {
    key: String,
    data: Option<String>,
    retry_after: Option<f64>,
    error: Option<String>,
}

fn build(account: &Account<'_>) -> Result<Arc<dyn Adapter>, ConfigError> {
    let token = account.required("token")?;
    Ok(Arc::new(Bridge {
        authorization: digest(format!("Bearer {token}")),
        address: account.optional("listen")?.unwrap_or(DEFAULT_LISTEN.into()),
        address_field: account.field("listen"),
        clock: account.clock.clone(),
        listener: OnceCell::new(),
        requests: Mutex::default(),
    }))
}

#[async_trait]
impl Adapter for Bridge {
    fn profile(&self) -> Profile {
        Profile {
            style: &Markdown,
            can_edit: false,
            direct_pace: Duration::ZERO,
            group_pace: Duration::ZERO,
            account_pace: Duration::ZERO,
            typing_lasts: Some(Duration::from_secs(5)),
            max_silence: HEARTBEAT * 3,
            max_upload_bytes: MAX_FILE_BYTES,
        }
    }

    /// A new connection replaces the old, whose other end may be long dead.
    async fn listen(&self, inbox: &dyn Inbox) -> Result<(), Fault> {
        let unbound = |error| {
            Fault::Unavailable(format!("cannot listen on {} ({}): {error}", self.address, self.address_field))
        };
        let listener =
            self.listener.get_or_try_init(|| TcpListener::bind(&self.address)).await.map_err(unbound)?;
        let mut socket = self.accept(listener).await?;
        loop {
            socket = tokio::select! {
                ended = self.serve(socket, inbox) => return ended,
                next = self.accept(listener) => next?,
            };
        }
    }

    fn binds(&self) -> Option<&str> {
        Some(&self.address)
    }

    async fn check(&self) -> Result<String, Fault> {
        Ok(format!("the server waits for your program on {}", self.address))
    }

    async fn send(&self, to: &Place, message: &Outgoing<'_>) -> Result<String, Fault> {
        let Outgoing { key, markup, plain, buttons } = *message;
        let (plain, markup) = (without_pings(plain), markup.map(without_pings));
        let text = json!({"type": "send", "key": key, "text": plain, "markdown": markup, "buttons": buttons});
        self.ask(addressed(text, to)).await.map(|done| done.key)
    }

    async fn upload(&self, to: &Place, file: &Upload<'_>) -> Result<(), Fault> {
        let (Upload { key, name, media_type, .. }, data) = (file, BASE64_STANDARD.encode(file.bytes));
        let file = json!({"type": "file", "key": key, "name": name, "media_type": media_type, "data": data});
        self.ask(addressed(file, to)).await.map(drop)
    }

    async fn download(&self, file: &RemoteFile) -> Result<Vec<u8>, Fault> {
        let done = self
            .ask(json!({"type": "download", "key": peacrab_gateway::random_id(), "handle": file.handle}))
            .await?;
        done.data
            .and_then(|data| BASE64_STANDARD.decode(data).ok())
            .ok_or(Fault::Refused("the bridge gave no Base64 `data`".into()))
    }

    async fn typing(&self, to: &Place, is_typing: bool) -> Result<(), Fault> {
        self.tell(addressed(json!({"type": "typing", "is_typing": is_typing}), to));
        Ok(())
    }
}

impl Bridge {
    /// The next connection that has the token. One that stalls holds up no other.
    async fn accept(&self, listener: &TcpListener) -> Result<Socket<TcpStream>, Fault> {
        let mut handshakes = FuturesUnordered::new();
        loop {
            tokio::select! {
                accepted = listener.accept(), if handshakes.len() < MAX_HANDSHAKES => {
                    let (stream, _) = accepted.map_err(Fault::unavailable)?;
                    handshakes.push(within(self.clock.sleep(HANDSHAKE_TIME), self.shake_hands(stream)));
                }
                Some(shaken) = handshakes.next() => if let Some(socket) = shaken.flatten() {
                    return Ok(socket);
                },
            }
        }
    }

    async fn shake_hands(&self, mut stream: TcpStream) -> Option<Socket<TcpStream>> {
        _ = stream.set_nodelay(true);
        let server = ServerBuilder::new().limits(Limits::default().max_payload_len(Some(MAX_FRAME_BYTES)));
        // The library would read a request of any length. A client sends no frame until it has the answer.
        let (reader, writer) = stream.split();
        let (request, _) = server.accept(join(reader.take(MAX_HANDSHAKE_BYTES), writer)).await.ok()?;
        let (headers, mut socket) = (request.headers(), Socket(server.serve(stream)));
        // Only browsers send an origin, and no web page has any business here.
        if headers.get(AUTHORIZATION).is_some_and(|given| digest(given) == self.authorization)
            && !headers.contains_key(ORIGIN)
        {
            return Some(socket);
        }
        _ = socket
            .send_json(
                &json!({"type": "error", "error": "send `Authorization: Bearer TOKEN`, and no `Origin`"}),
            )
            .await;
        None
    }

    async fn serve(&self, mut socket: Socket<TcpStream>, inbox: &dyn Inbox) -> Result<(), Fault> {
        let (sender, mut requests) = mpsc::unbounded_channel();
        *self.requests.lock().expect("no panic holds this lock") = Some(sender);
        let (mut open, mut heartbeat) =
            (HashMap::<String, oneshot::Sender<Done>>::new(), pin!(self.clock.sleep(HEARTBEAT)));
        socket.send_json(&json!({"type": "ready", "protocol": 1})).await?;
        inbox.alive();
        loop {
            let frame = tokio::select! {
                frame = socket.next() => frame?,
                Some((request, done)) = requests.recv() => {
                    open.retain(|_, done| !done.is_closed());
                    open.extend(request["key"].as_str().map(|key| (key.into(), done)));
                    socket.send_json(&request).await?;
                    continue;
                }
                () = &mut heartbeat => {
                    heartbeat.set(self.clock.sleep(HEARTBEAT));
                    socket.ping().await?;
                    continue;
                }
            };
            inbox.alive();
            let parsed = match frame {
                Frame::Text(text) => parse(text.as_bytes()),
                Frame::Binary(bytes) => parse(&bytes),
                Frame::Heartbeat => continue,
                Frame::Closed(..) => return Ok(()),
            };
            match parsed {
                Ok(FromProgram::Message { place, message }) => {
                    let acknowledgement = json!({"type": "ack", "chat": place.chat, "id": message.id});
                    inbox.receive(vec![Incoming { place, ..*message }]).await?;
                    socket.send_json(&acknowledgement).await?;
                }
                Ok(FromProgram::Done(done)) => _ = open.remove(&done.key).map(|waiting| waiting.send(done)),
                Err(error) => socket.send_json(&json!({"type": "error", "error": error})).await?,
            }
        }
    }

    fn tell(&self, request: Value) -> oneshot::Receiver<Done> {
        let (done, when_done) = oneshot::channel();
        _ = self
            .requests
            .lock()
            .expect("no panic holds this lock")
            .as_ref()
            .map(|requests| requests.send((request, done)));
        when_done
    }

    async fn ask(&self, request: Value) -> Result<Done, Fault> {
        match within(self.clock.sleep(Http::FILE_TIMEOUT), self.tell(request)).await {
            None => Err(Fault::Unavailable("the program did not answer with `done`".into())),
            Some(Err(_)) => Err(Fault::Unavailable("no program is connected".into())),
            Some(Ok(Done { retry_after: Some(seconds), .. })) => Err(Fault::retry_after(Some(seconds))),
            Some(Ok(Done { error: Some(error), .. })) => Err(Fault::Refused(error)),
            Some(Ok(done)) => Ok(done),
        }
    }
}

fn parse(frame: &[u8]) -> Result<FromProgram, String> {
    match bounded::json(frame).map_err(|error| error.to_string())? {
        FromProgram::Message { place, message }
            if [&message.id, &place.chat, &message.sender].iter().any(|id| id.is_empty()) =>
        {
            Err("a message needs `id`, `chat` and `sender`".into())
        }
        parsed => Ok(parsed),
    }
}

fn addressed(mut request: Value, to: &Place) -> Value {
    (request["chat"], request["thread"]) = (json!(to.chat), json!(to.thread));
    request
}

/// Puts an invisible joiner into the words by which common services notify a whole chat.
fn without_pings(text: &str) -> String {
    let defuse = |text: String, word| text.replace(&format!("@{word}"), &format!("@\u{2060}{word}"));
    ["everyone", "here", "channel", "all", "room"].iter().fold(text.into(), defuse)
}

struct Markdown;

impl Style for Markdown {
    fn escape(&self, text: &str, is_code: bool) -> String {
        render::escape_markdown(text, if is_code { "" } else { "\\`*_~[]<>&#|" })
    }

    fn wrap(&self, mark: &Mark, inner: &str) -> String {
        render::common_mark(mark, inner)
    }

    fn limit(&self) -> usize {
        4000
    }
}
