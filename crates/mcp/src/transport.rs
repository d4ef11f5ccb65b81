//! The three transports as one type, so that the SDK's client is compiled once and not for each.

use futures_util::FutureExt;
use peacrab_os::process::Input;
use rmcp::{
    RoleClient,
    model::{ClientJsonRpcMessage, ServerJsonRpcMessage},
    transport::{
        StreamableHttpClientTransport, Transport, async_rw::AsyncRwTransport,
        streamable_http_client::StreamableHttpError,
    },
};
use tokio::process::ChildStdout;

use crate::sse::SseTransport;

type Error = StreamableHttpError<reqwest::Error>;

pub(crate) enum AnyTransport {
    Pipes(AsyncRwTransport<RoleClient, ChildStdout, Input>),
    Http(StreamableHttpClientTransport<reqwest::Client>),
    Sse(Box<SseTransport>),
}

impl Transport<RoleClient> for AnyTransport {
    type Error = Error;

    fn send(&mut self, message: ClientJsonRpcMessage) -> impl Future<Output = Result<(), Error>> + 'static {
        match self {
            Self::Pipes(pipes) => pipes.send(message).map(|sent| sent.map_err(Error::Io)).boxed(),
            Self::Http(http) => http.send(message).boxed(),
            Self::Sse(sse) => sse.send(message).boxed(),
        }
    }

    async fn receive(&mut self) -> Option<ServerJsonRpcMessage> {
        match self {
            Self::Pipes(pipes) => pipes.receive().await,
            Self::Http(http) => http.receive().await,
            Self::Sse(sse) => sse.receive().await,
        }
    }

    async fn close(&mut self) -> Result<(), Error> {
        match self {
            Self::Pipes(pipes) => pipes.close().await.map_err(Error::Io),
            Self::Http(http) => http.close().await,
            Self::Sse(sse) => sse.close().await,
        }
    }
}
