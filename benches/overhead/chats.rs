//! Chat apps, against fakes of the services.

use std::time::{Duration, Instant};

use peacrab_testkit::{
    Server, Tls,
    measure::{median, memory, processor_time, report, until},
    pushing::{Discord, Protocol, Slack},
    telegram::FakeTelegram,
};

use crate::site;

pub async fn chats() {
    let (site, telegram, mut waits) = (site(), FakeTelegram::start().await, Vec::new());
    site.configure(
        &(telegram.config() + "channels.telegram.allow_from = ['*']\nchannels.telegram.debounce_ms = 0"),
    );
    let server = site.serve().await;
    for n in 0..101 {
        let (written, person) = (Instant::now(), 1 + n as i64);
        telegram.write(person, person, "hi");
        waits.push(site.model.request(n).await.at - written);
        telegram.until(|state| state.posts.len() > n).await;
    }
    report("A Telegram message to the model's request", median(waits));
    server.end("TERM").await;
}

/// Each service has had a turn. The rest is long enough for a poll, a ping and a heartbeat at their real intervals.
pub async fn resting_chats() {
    let site = site();
    let mut tls = Tls::new(&site).await;
    let (telegram, discord, slack) = tls.chats().await;
    discord.change(|state| state.service.heartbeat_ms = Some(41_250));
    let open = ["telegram", "discord", "slack"].map(|name| format!("channels.{name}.allow_from = ['*']\n"));
    site.configure(&[open.concat(), telegram.config(), discord.config(), slack.config()].concat());
    // The system's roots are read too, as they would be in use.
    let mut serve = site.command(&["serve"]);
    serve.env("SSL_CERT_FILE", &tls.certificate).env("SSL_CERT_DIR", "/etc/ssl/certs");
    let server = Server::start(&mut serve).await;
    until(|| discord.read(|state| state.service.is_heard())).await;
    telegram.write(7, 7, "hi");
    discord.write(Discord::DIRECT, Discord::ALICE, "hi");
    slack.write(Slack::DIRECT, Slack::ALICE, "hi");
    telegram.until(|state| !state.posts.is_empty()).await;
    until(|| discord.read(|state| !state.posts.is_empty()) && slack.read(|state| !state.posts.is_empty()))
        .await;
    report("Memory with Telegram, Discord and Slack over TLS", memory(&server, "VmRSS"));

    tokio::time::sleep(Duration::from_secs(3)).await;
    let before = processor_time(&server);
    tokio::time::sleep(Duration::from_secs(60)).await;
    report("Processor time in an idle minute", format!("{:.1?}", processor_time(&server) - before));
    report("Memory then", memory(&server, "VmRSS"));
    report("Of which not the program's files", memory(&server, "RssAnon"));
    let connections =
        [discord.read(|it| it.calls_of("connect").len()), slack.read(|it| it.calls_of("connect").len())];
    assert_eq!(connections, [1, 1], "each kept its first connection");
}
