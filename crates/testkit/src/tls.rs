//! TLS in front of fakes. It needs OpenSSL and Python.

use std::path::PathBuf;

use tokio::{
    io::{AsyncBufReadExt, BufReader},
    process::Child,
};

use crate::{
    Ran, Site,
    pushing::{Discord, Fake, Slack},
    telegram::FakeTelegram,
};

const FRONT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/clients/tls_front.py");

/// A certificate for 127.0.0.1, and the servers that show it, which end when this is dropped.
pub struct Tls<'a> {
    /// What `SSL_CERT_FILE` must name for it to be trusted.
    pub certificate: PathBuf,
    key: PathBuf,
    site: &'a Site,
    fronts: Vec<Child>,
}

impl<'a> Tls<'a> {
    /// Makes the certificate in the site's home.
    pub async fn new(site: &'a Site) -> Self {
        let (key, certificate) = (site.home().join("key.pem"), site.home().join("certificate.pem"));
        let request = "req -x509 -newkey rsa:2048 -nodes -days 1 -subj /CN=test \
                       -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE";
        let mut openssl = site.program("openssl");
        Ran::of(openssl.args(request.split(' ')).arg("-keyout").arg(&key).arg("-out").arg(&certificate))
            .await
            .answer();
        Self { certificate, key, site, fronts: Vec::new() }
    }

    /// Serves `origin` over TLS too, and returns that origin.
    pub async fn front(&mut self, origin: &str) -> String {
        let mut python = self.site.program("python3");
        let mut front =
            python.arg(FRONT).args([&self.certificate, &self.key]).arg(origin).spawn().expect("Python");
        let port = BufReader::new(front.stdout.as_mut().expect("a pipe")).lines().next_line().await;
        self.fronts.push(front);
        format!("https://127.0.0.1:{}", port.ok().flatten().expect("it listens"))
    }

    /// Three chat services whose configuration and sockets are all `https` and `wss`.
    pub async fn chats(&mut self) -> (FakeTelegram, Fake<Discord>, Fake<Slack>) {
        let mut telegram = FakeTelegram::start().await;
        let (discord, slack) = (Fake::<Discord>::start().await, Fake::<Slack>::start().await);
        telegram.origin = self.front(&telegram.origin).await;
        let origin = self.front(&discord.origin).await;
        discord.change(|state| state.origin = origin);
        let origin = self.front(&slack.origin).await;
        slack.change(|state| state.origin = origin);
        (telegram, discord, slack)
    }
}
