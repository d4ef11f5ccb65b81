//! The HTTP clients, built on first use.

use std::{
    sync::{Arc, LazyLock, OnceLock},
    time::Duration,
};

use reqwest::{Client, ClientBuilder, redirect};
use rustls::{
    ClientConfig, DigitallySignedStruct, Error, SignatureScheme,
    client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier},
    crypto::CryptoProvider,
    pki_types::{CertificateDer, ServerName, UnixTime},
};
use rustls_platform_verifier::Verifier;
use url::{Host, Url};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// For each host. Without a limit, all connections of a crowd would outstay it by a minute and a half.
const MAX_IDLE_CONNECTIONS: usize = 16;

/// The client for `url`. It takes proxies from the usual variables, except to reach this machine:
/// a proxy elsewhere could not, and would be shown a prompt that was meant to stay here.
pub fn client(url: &Url) -> &'static reqwest::Result<Client> {
    static DIRECT: LazyLock<reqwest::Result<Client>> = LazyLock::new(|| builder().no_proxy().build());
    static PROXIED: LazyLock<reqwest::Result<Client>> = LazyLock::new(|| builder().build());
    let is_loopback = match url.host() {
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        host => host == Some(Host::Domain("localhost")),
    };
    if is_loopback { &DIRECT } else { &PROXIED }
}

/// For a client with settings of its own. It follows no redirect, which could carry a key to another host.
pub fn builder() -> ClientBuilder {
    Client::builder()
        .tls_backend_preconfigured(tls())
        .user_agent(concat!("peacrab/", env!("CARGO_PKG_VERSION")))
        .connect_timeout(CONNECT_TIMEOUT)
        .pool_max_idle_per_host(MAX_IDLE_CONNECTIONS)
        .redirect(redirect::Policy::none())
}

/// TLS that trusts the system's roots. All connections share one copy of those.
pub fn tls() -> ClientConfig {
    static TLS: LazyLock<ClientConfig> = LazyLock::new(new_tls);
    TLS.clone()
}

fn new_tls() -> ClientConfig {
    #[allow(
        deprecated,
        reason = "ring has no post-quantum key exchange, but aws-lc is too large for a small board"
    )]
    let crypto = Arc::new(rustls::crypto::ring::default_provider());
    ClientConfig::builder_with_provider(crypto.clone())
        .with_safe_default_protocol_versions()
        .expect("ring supports the default versions")
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(LazyVerifier { crypto, verifier: OnceLock::new() }))
        .with_no_client_auth()
}

/// The platform's verifier, made at the first handshake. Reading the root certificates takes longer
/// than all the rest of start-up, and a local model never needs them.
#[derive(Debug)]
struct LazyVerifier {
    crypto: Arc<CryptoProvider>,
    verifier: OnceLock<Result<Verifier, Error>>,
}

impl LazyVerifier {
    fn get(&self) -> Result<&Verifier, Error> {
        self.verifier.get_or_init(|| Verifier::new(self.crypto.clone())).as_ref().map_err(Clone::clone)
    }
}

impl ServerCertVerifier for LazyVerifier {
    fn verify_server_cert(
        &self,
        end_entity: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        server_name: &ServerName<'_>,
        ocsp_response: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        self.get()?.verify_server_cert(end_entity, intermediates, server_name, ocsp_response, now)
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.get()?.verify_tls12_signature(message, certificate, signature)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.get()?.verify_tls13_signature(message, certificate, signature)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.crypto.signature_verification_algorithms.supported_schemes()
    }
}
