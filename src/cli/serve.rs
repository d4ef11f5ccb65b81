use std::{process::ExitCode, time::Duration};

use anyhow::Context;
use peacrab::{Builder, Home, MAIN_AGENT, Service};
use peacrab_core::{Clock, SystemClock, within};
use peacrab_gateway::api;
use peacrab_os::{Ending, files, signals};
use peacrab_store::FileWatch;
use tokio::{
    net::{TcpListener, TcpSocket, lookup_host},
    sync::oneshot,
};

use super::{local, logger};

/// How long running turns may go on after a signal. Docker waits ten seconds before it kills.
const GRACE: Duration = Duration::from_secs(5);
/// How long clients and chats then get to take their last words.
const FAREWELL: Duration = Duration::from_secs(1);
/// How long it must have had no work before it gives memory back.
const REST: Duration = Duration::from_secs(2);
/// The usual 128 would drop connections from a crowd, which then wait a second to try again.
const BACKLOG: u32 = 4096;

pub async fn run() -> anyhow::Result<ExitCode> {
    let home = Home::from_environment()?;
    logger::follow(&home.telemetry().unwrap_or_default());
    // Through the log, so that it has the log's form.
    let served = serve(home).await.inspect_err(|error| log::error!("{error:#}"));
    Ok(if served.is_ok() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

async fn serve(home: Home) -> anyhow::Result<()> {
    let (mut config_file, mut hangup) = (FileWatch::new(home.config_file()), signals::hangup()?);
    let builder = Builder::new(home.clone())?;
    logger::mask(builder.config().secrets().clone());
    local::notice(&builder, MAIN_AGENT).inspect(|notice| log::info!("{notice}"));
    let mut service = Service::new(builder)?;
    let bus = service.bus().clone();
    let mut ending = Ending::catch()?;
    // A running turn holds three.
    files::allow_many();

    let address = service.config().gateway.listen(&home)?;
    let listener = listen(&address)
        .await
        .with_context(|| format!("cannot listen on {address:?} (gateway.listen, or PEACRAB_LISTEN)"))?;
    let address = listener.local_addr()?;
    service.start().await?;
    let (stop, stopped) = oneshot::channel();
    #[cfg(feature = "page")]
    let page = super::page::open(&service, address);
    #[cfg(not(feature = "page"))]
    let page = api::Router::new();
    let patience = service.config().gateway.patience();
    let server = tokio::spawn(api::serve(listener, bus.clone(), service.host(), page, patience, async {
        _ = stopped.await
    }));
    let watched = bus.clone();
    tokio::spawn(async move { watched.whenever_idle(REST, super::footprint::release).await });
    // Much of what has run so far never runs again.
    super::footprint::release();
    log::info!("listening on http://{address}");
    if !address.ip().is_loopback() {
        log::warn!(
            "the API has no TLS, so the token crosses the network in the clear; put a TLS proxy in front"
        );
    }

    loop {
        tokio::select! {
            _ = within(hangup.recv(), config_file.changed()) => reload(&mut service, &home).await,
            change = service.seat_change() => service.follow_seat(change).await?,
            () = ending.next() => break,
        }
    }
    log::info!("shutting down");
    _ = stop.send(());
    tokio::join!(bus.shut_down(within(SystemClock.sleep(GRACE), ending.next())), service.hand_over());
    let farewell = async { tokio::join!(server, service.close()).0 };
    within(SystemClock.sleep(FAREWELL), farewell).await.transpose()?;
    Ok(())
}

async fn reload(service: &mut Service, home: &Home) {
    // First, since an error may quote a new one.
    logger::mask(home.secrets());
    match service.reload().await {
        Ok(()) => {
            logger::follow(&service.config().telemetry);
            log::info!("reloaded the configuration");
        }
        Err(error) => log::error!("keeping the last good configuration: {error:#}"),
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
