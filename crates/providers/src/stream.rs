//! Reads a response body into a sink, within limits of time and size.

use std::{error::Error, io, iter::successors, pin::pin, time::Duration};

use futures_util::{Stream, StreamExt, TryStreamExt, future::BoxFuture};
use peacrab_core::{Clock, Delta, ErrorKind, Finish, ModelError, Sink, bounded, within};
use sse_stream::SseByteStream;

use crate::{
    Api,
    dialect::{Decoder, Phase},
    failure::network,
};

/// A stream spends about 300 bytes on a token, so this is room for the longest reply of any model.
const MAX_STREAM_BYTES: usize = 64 << 20;
/// For the words, thoughts and calls in a stream, and for any other body. It is about a million tokens.
const MAX_REPLY_BYTES: usize = 4 << 20;

/// How long to wait for the token counts of a finished reply.
const TRAILER_TIME: Duration = Duration::from_secs(3);

/// How long a model may stay silent.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Patience {
    /// From the request to the first word, thought or call. A local model may need minutes.
    pub first_token: Duration,
    /// Between events after that.
    pub idle: Duration,
    /// The same, where the server is known to work without a sign.
    pub hidden: Duration,
}

impl Default for Patience {
    fn default() -> Self {
        Self {
            first_token: Duration::from_secs(300),
            idle: Duration::from_secs(90),
            hidden: Duration::from_secs(300),
        }
    }
}

/// Holds a call to its [`Patience`].
pub(crate) struct Watchdog<'a> {
    patience: Patience,
    clock: &'a dyn Clock,
    timer: BoxFuture<'static, ()>,
    /// How long the timer runs, once the reply has begun.
    silence: Option<Duration>,
}

impl<'a> Watchdog<'a> {
    pub fn start(patience: Patience, clock: &'a dyn Clock) -> Self {
        Self { patience, clock, timer: clock.sleep(patience.first_token), silence: None }
    }

    pub async fn watch<T>(&mut self, work: impl Future<Output = T>) -> Result<T, ModelError> {
        let (kind, limit, what) = match self.silence {
            None => (ErrorKind::FirstTokenTimeout, self.patience.first_token, "no reply began within"),
            Some(limit) => (ErrorKind::IdleTimeout, limit, "the reply stalled for"),
        };
        let timed_out = || ModelError::new(kind, format!("{what} {} s", limit.as_secs_f64()));
        within(&mut self.timer, work).await.ok_or_else(timed_out)
    }

    /// Events that only open a stream or keep it alive are no progress.
    fn saw_event(&mut self, had_content: bool, phase: Phase) {
        if had_content || phase > Phase::Writing {
            let limit = match phase {
                Phase::Writing | Phase::Withholding => self.patience.idle,
                Phase::Hidden => self.patience.hidden,
                Phase::Finished | Phase::Done => TRAILER_TIME,
            };
            self.timer = self.clock.sleep(*self.silence.insert(limit));
        }
    }
}

/// Decodes the body of a successful response, with the default time limits.
pub async fn decode<B: AsRef<[u8]>, E: Error + Send + Sync + 'static>(
    api: Api,
    content_type: &str,
    body: impl Stream<Item = Result<B, E>>,
    clock: &dyn Clock,
    sink: &mut dyn Sink,
) -> Result<Finish, ModelError> {
    read(
        api.dialect().decoder(),
        content_type,
        body,
        Watchdog::start(Patience::default(), clock),
        &mut |delta| sink.push(delta),
    )
    .await
}

pub(crate) async fn read<B: AsRef<[u8]>, E: Error + Send + Sync + 'static>(
    mut decoder: Box<dyn Decoder>,
    content_type: &str,
    body: impl Stream<Item = Result<B, E>>,
    mut watchdog: Watchdog<'_>,
    emit: &mut (dyn FnMut(Delta<'_>) + Send),
) -> Result<Finish, ModelError> {
    // Some servers answer in one piece although they were asked to stream.
    if content_type.starts_with("application/json") {
        let data = watchdog.watch(text(body)).await??;
        bounded::check_json(data.as_bytes()).map_err(runaway)?;
        decoder.event(&data, emit)?;
    } else {
        let mut events = pin!(SseByteStream::new(up_to(MAX_STREAM_BYTES, body).map_ok(io::Cursor::new)));
        let mut written = 0;
        while decoder.phase() != Phase::Done {
            let event = watchdog.watch(events.next()).await;
            let data =
                match event.and_then(|event| event.transpose().map_err(|e| broken("the stream broke", &e))) {
                    Ok(Some(event)) => event.data.unwrap_or_default(),
                    Err(error) if decoder.phase() != Phase::Finished => return Err(error),
                    _ => break,
                };
            let mut had_content = false;
            if !data.trim().is_empty() {
                bounded::check_json(data.as_bytes()).map_err(runaway)?;
                decoder.event(&data, &mut |delta| {
                    had_content |= !matches!(delta, Delta::Usage(_) | Delta::Text("") | Delta::Reasoning(""));
                    written += size(&delta);
                    if written <= MAX_REPLY_BYTES {
                        emit(delta);
                    }
                })?;
                if written > MAX_REPLY_BYTES {
                    return Err(runaway(bounded::too_large(MAX_REPLY_BYTES)));
                }
                watchdog.saw_event(had_content, decoder.phase());
            }
        }
    }
    let finish = decoder.finish(emit);
    finish.ok_or_else(|| match content_type.starts_with("text/html") {
        true => ModelError::new(ErrorKind::NotFound, "the address serves a web page, not a model"),
        false => ModelError::new(ErrorKind::Network, "the stream ended before the reply did"),
    })
}

/// A whole body.
pub(crate) async fn text<B: AsRef<[u8]>, E: Error + Send + Sync + 'static>(
    body: impl Stream<Item = Result<B, E>>,
) -> Result<String, ModelError> {
    let (mut chunks, mut bytes) = (pin!(up_to(MAX_REPLY_BYTES, body)), Vec::new());
    while let Some(chunk) = chunks.try_next().await.map_err(|error| broken("the reply broke off", &error))? {
        bytes.extend_from_slice(chunk.as_ref());
    }
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

fn up_to<B: AsRef<[u8]>, E: Error + Send + Sync + 'static>(
    max_bytes: usize,
    body: impl Stream<Item = Result<B, E>>,
) -> impl Stream<Item = io::Result<B>> {
    let mut total = 0;
    body.map(move |chunk| {
        let chunk = chunk.map_err(io::Error::other)?;
        total += chunk.as_ref().len();
        if total > max_bytes { Err(bounded::too_large(max_bytes)) } else { Ok(chunk) }
    })
}

fn size(delta: &Delta<'_>) -> usize {
    match delta {
        Delta::Text(text) | Delta::Reasoning(text) => text.len(),
        Delta::Call { id, name, arguments, .. } => id.len() + name.len() + arguments.len(),
        Delta::Seal(seal) => seal.to_string().len(),
        Delta::Model(_) | Delta::Usage(_) => 0,
    }
}

/// A body that could not be read to its end.
fn broken(what: &str, error: &(dyn Error + 'static)) -> ModelError {
    let mut causes = successors(Some(error), |error| (*error).source()).filter_map(|it| it.downcast_ref());
    let too_large = causes.find(|cause: &&io::Error| cause.kind() == io::ErrorKind::FileTooLarge);
    too_large.map_or_else(|| network(what, error), runaway)
}

/// A reply past a limit is not asked for again: the next would be as long, and as dear.
fn runaway(why: impl Error) -> ModelError {
    ModelError::new(
        ErrorKind::Invalid,
        format!("its reply was given up, as {why}. Ask for less, or use another model"),
    )
}
