//! The socket of the API and the web page.

use anyhow::Context;
use peacrab::{Home, Service};
use peacrab_gateway::api;
use tokio::{
    net::{TcpListener, TcpSocket, lookup_host},
    sync::oneshot,
    task::JoinHandle,
};

/// The usual 128 would drop connections from a crowd, which then wait a second to try again.
const BACKLOG: u32 = 4096;

/// Holds the address. Those who connect wait until [`Listener::answer`].
pub struct Listener(TcpListener);

pub struct Answering {
    stop: oneshot::Sender<()>,
    server: JoinHandle<()>,
}

impl Listener {
    pub async fn bind(service: &Service, home: &Home) -> anyhow::Result<Self> {
        let address = service.config().gateway.listen(home)?;
        let listener = listen(&address).await.map(Self);
        listener.with_context(|| format!("cannot listen on {address:?} (gateway.listen, or PEACRAB_LISTEN)"))
    }

    pub fn answer(self, service: &Service) -> anyhow::Result<Answering> {
        let (address, (stop, stopped)) = (self.0.local_addr()?, oneshot::channel());
        #[cfg(feature = "page")]
        let page = super::page::open(service, address);
        #[cfg(not(feature = "page"))]
        let page = api::Router::new();
        let (patience, stopped) = (service.config().gateway.patience(), async { _ = stopped.await });
        let server =
            tokio::spawn(api::serve(self.0, service.bus().clone(), service.host(), page, patience, stopped));
        log::info!("listening on http://{address}");
        if !address.ip().is_loopback() {
            log::warn!(
                "the API has no TLS, so the token crosses the network in the clear; put a TLS proxy in front"
            );
        }
        Ok(Answering { stop, server })
    }
}

impl Answering {
    /// Takes no more connections. What it returns waits for the open requests.
    pub fn close(self) -> impl Future<Output = anyhow::Result<()>> {
        _ = self.stop.send(());
        async { Ok(self.server.await?) }
    }
}

async fn listen(address: &str) -> anyhow::Result<TcpListener> {
    let address = lookup_host(address).await?.next().context("it names no address")?;
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    // On Windows that would let two servers have one port.
    socket.set_reuseaddr(cfg!(unix))?;
    socket.bind(address)?;
    Ok(socket.listen(BACKLOG)?)
}
