//! The handshake, in whichever version and transport a server takes.

use std::{error::Error, iter::successors, sync::Arc, time::Duration};

use peacrab_core::{text::preview, within};
use rmcp::{
    ClientHandler, ClientLifecycleMode, ClientServiceExt, RoleClient,
    model::{ClientCapabilities, ClientConfig, Implementation, ProtocolVersion, SubscriptionFilter},
    service::{ClientInitializeError, NotificationContext, RunningService},
    transport::{
        StreamableHttpClientTransport,
        async_rw::AsyncRwTransport,
        streamable_http_client::{StreamableHttpClientTransportConfig, StreamableHttpError},
    },
};
use tokio::time::sleep;

use crate::{config::Address, process::Process, sse::SseTransport, transport::AnyTransport};

/// Short enough to leave `initialize` some of the first turn's wait.
const PROBE_TIMEOUT: Duration = Duration::from_millis(1500);

pub(crate) type Client = RunningService<RoleClient, Listener>;

/// What to do when a server says that its tools have changed.
#[derive(Clone)]
pub(crate) struct Listener(pub Arc<dyn Fn() + Send + Sync>);

impl ClientHandler for Listener {
    fn get_info(&self) -> ClientConfig {
        let this = Implementation::new("peacrab", env!("CARGO_PKG_VERSION"));
        ClientConfig::new(ClientCapabilities::default(), this)
            .with_protocol_version(ProtocolVersion::LATEST_WITH_INITIALIZE)
    }

    async fn on_tool_list_changed(&self, _: NotificationContext<RoleClient>) {
        self.0();
    }
}

/// Since 2026 a server tells of changes only while it is asked to. This returns when it stops.
pub(crate) async fn subscribe(client: &Client) {
    let is_needed = client.peer_info().is_some_and(|info| {
        let can_change =
            info.capabilities.tools.as_ref().is_some_and(|tools| tools.list_changed == Some(true));
        can_change && !info.protocol_version.has_initialize()
    });
    if !is_needed {
        return std::future::pending().await;
    }
    if let Ok(mut changes) = client.listen(SubscriptionFilter::builder().tools_list_changed().build()).await {
        while let Ok(Some(_)) = changes.next().await {
            client.service().0();
        }
    }
}

/// A program is left in `process` even if this fails, to be asked why.
///
/// HTTP is asked for the newest version first. A program is asked for the older ones first, since
/// an old program may ignore a method that it does not know, or die of it, while a new one refuses at once.
pub(crate) async fn connect(
    address: &Address,
    listener: &Listener,
    process: &mut Option<Process>,
) -> Result<Client, String> {
    let discover = ClientLifecycleMode::Discover { preferred_versions: vec![ProtocolVersion::LATEST] };
    if let Address::Remote(_) = address
        && let Some(Ok(client)) =
            within(sleep(PROBE_TIMEOUT), handshake(address, listener, discover.clone(), process)).await
    {
        return Ok(client);
    }
    let refusal = match handshake(address, listener, ClientLifecycleMode::Initialize, process).await {
        Err(Failure::Refused(refusal)) => refusal,
        Err(Failure::Other(problem)) => return Err(problem),
        Ok(client) => return Ok(client),
    };
    if let Some(process) = process.take() {
        process.kill(String::new()).await;
    }
    // Over HTTP, the probe may only have been slow.
    if let Ok(client) = handshake(address, listener, discover, process).await {
        return Ok(client);
    }
    let Address::Remote(remote) = address else { return Err(refusal) };
    match SseTransport::open(http_client(&remote.url)?, remote.clone()).await {
        Ok(transport) => {
            let transport = AnyTransport::Sse(transport.into());
            let client = listener.clone().serve_with_lifecycle(transport, ClientLifecycleMode::Initialize);
            client.await.map_err(|error| cause(&error))
        }
        Err(StreamableHttpError::UnexpectedServerResponse(problem)) => Err(problem.into()),
        Err(_) => Err(refusal),
    }
}

enum Failure {
    /// It answered, so another way of asking may do.
    Refused(String),
    Other(String),
}

async fn handshake(
    address: &Address,
    listener: &Listener,
    mode: ClientLifecycleMode,
    process: &mut Option<Process>,
) -> Result<Client, Failure> {
    let transport = match address {
        Address::Program(program) => {
            let (started, (output, input)) = Process::start(program).map_err(Failure::Other)?;
            *process = Some(started);
            AnyTransport::Pipes(AsyncRwTransport::new(output, input))
        }
        Address::Remote(remote) => {
            let client = http_client(&remote.url).map_err(Failure::Other)?;
            let config = StreamableHttpClientTransportConfig::with_uri(remote.url.as_str());
            let config = config.custom_headers(remote.headers.clone());
            AnyTransport::Http(StreamableHttpClientTransport::with_client(client, config))
        }
    };
    let client = listener.clone().serve_with_lifecycle(transport, mode).await;
    client.map_err(|error| match &error {
        _ if error.auth_challenge().is_some() => {
            Failure::Other("it wants a valid key; set Authorization in its headers".into())
        }
        ClientInitializeError::TransportError { error, .. } => {
            match error.error.downcast_ref::<StreamableHttpError<reqwest::Error>>() {
                Some(
                    StreamableHttpError::UnexpectedServerResponse(_)
                    | StreamableHttpError::UnexpectedContentType(_),
                ) => Failure::Refused(cause(error)),
                _ => Failure::Other(cause(error)),
            }
        }
        ClientInitializeError::JsonRpcError(_) | ClientInitializeError::UncorrelatedErrorResponse { .. } => {
            Failure::Refused(cause(&error))
        }
        _ => Failure::Other(cause(&error)),
    })
}

fn http_client(url: &url::Url) -> Result<reqwest::Client, String> {
    peacrab_net::client(url).as_ref().cloned().map_err(|error| cause(error))
}

/// The innermost error, on one line. The outer ones name the SDK's types and the whole URL.
pub(crate) fn cause(error: &(dyn Error + 'static)) -> String {
    let chain = successors(Some(error), |&error| match error.downcast_ref() {
        Some(StreamableHttpError::<reqwest::Error>::Client(inner)) => Some(inner),
        _ => error.source(),
    });
    preview(&chain.last().unwrap_or(error).to_string(), 400)
}
