//! Serves HTTP connections. Unlike axum's own loop, it lets no client keep one open by saying nothing.

use std::{pin::pin, time::Duration};

use axum::{Router, extract::Request, serve::Listener};
use hyper::{
    server::conn::http1,
    service::{Service, service_fn},
};
use hyper_util::{
    rt::{TokioIo, TokioTimer},
    service::TowerToHyperService,
};
use peacrab_core::within;
use tokio::{
    net::{TcpListener, TcpStream},
    sync::watch,
};

/// For the address and headers of a request. It is twice what nginx passes on.
const MAX_HEAD_BYTES: usize = 64 << 10;

/// How long a client may take over the head of its next request, or pause in a body.
#[derive(Clone, Copy)]
pub struct Patience(pub Duration);

/// Serves until `stop` completes and the open requests are answered.
pub(super) async fn serve(
    mut listener: TcpListener,
    router: Router,
    patience: Patience,
    stop: impl Future<Output = ()>,
) {
    let (mut stop, closing) = (pin!(stop), watch::Sender::new(()));
    // This `accept` waits out errors, such as a lack of file descriptors.
    while let Some((stream, _)) = within(&mut stop, Listener::accept(&mut listener)).await {
        tokio::spawn(converse(stream, router.clone(), patience, closing.subscribe()));
    }
    drop(listener);
    closing.send_replace(());
    closing.closed().await;
}

async fn converse(stream: TcpStream, router: Router, patience: Patience, mut closing: watch::Receiver<()>) {
    // Without this, each streamed chunk would wait for the last to be acknowledged.
    _ = stream.set_nodelay(true);
    let router = TowerToHyperService::new(router);
    let service = service_fn(move |mut request: Request<_>| {
        request.extensions_mut().insert(patience);
        router.call(request)
    });
    let mut connection = pin!(
        http1::Builder::new()
            .timer(TokioTimer::new())
            .header_read_timeout(patience.0)
            .max_buf_size(MAX_HEAD_BYTES)
            .serve_connection(TokioIo::new(stream), service)
    );
    if within(async { _ = closing.changed().await }, connection.as_mut()).await.is_none() {
        connection.as_mut().graceful_shutdown();
        _ = connection.await;
    }
}
