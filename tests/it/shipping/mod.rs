//! The service, completions, man pages, and what the container relies on.

mod completions;
#[cfg(target_os = "linux")]
mod service;
mod smallest;

use peacrab_testkit::Server;

use crate::support::*;

#[tokio::test]
async fn a_container_can_choose_the_address_whatever_the_file_says() {
    let site = site();
    let config = std::fs::read_to_string(site.home().join("config.toml")).unwrap();
    site.write_config(config.replace("127.0.0.1:0", "no address"));
    let server = Server::start(site.command(&["serve"]).env("PEACRAB_LISTEN", "127.0.0.1:0")).await;
    let health = server.client.get(format!("{}/healthz", server.origin)).send().await.unwrap();
    assert_eq!(health.status(), 200);
}
