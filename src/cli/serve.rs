use std::{process::ExitCode, time::Duration};

use peacrab::{Builder, Home, MAIN_AGENT, Service};
use peacrab_core::{Clock, SystemClock, within};
use peacrab_os::{Ending, files, signals};
use peacrab_store::FileWatch;

use super::{local, logger};

/// How long running turns may go on after a signal. Docker waits ten seconds before it kills.
const GRACE: Duration = Duration::from_secs(5);
/// How long clients and chats then get to take their last words.
const FAREWELL: Duration = Duration::from_secs(1);
/// How long it must have had no work before it gives memory back.
const REST: Duration = Duration::from_secs(2);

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

    #[cfg(feature = "api")]
    let listener = super::listener::Listener::bind(&service, &home).await?;
    service.start().await?;
    let watched = bus.clone();
    tokio::spawn(async move { watched.whenever_idle(REST, super::footprint::release).await });
    // Much of what has run so far never runs again.
    super::footprint::release();
    #[cfg(feature = "api")]
    let api = listener.answer(&service)?;
    #[cfg(not(feature = "api"))]
    log::info!("started; this build has no API");

    loop {
        tokio::select! {
            _ = within(hangup.recv(), config_file.changed()) => reload(&mut service, &home).await,
            change = service.seat_change() => service.follow_seat(change).await?,
            () = ending.next() => break,
        }
    }
    log::info!("shutting down");
    #[cfg(feature = "api")]
    let answered = api.close();
    #[cfg(not(feature = "api"))]
    let answered = async { anyhow::Ok(()) };
    tokio::join!(bus.shut_down(within(SystemClock.sleep(GRACE), ending.next())), service.hand_over());
    let farewell = async { tokio::join!(answered, service.close()).0 };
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
