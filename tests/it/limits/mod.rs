//! Each input is tried past its limit, with the binary under a cap on memory and time. A refusal must
//! name the figure that `docs/limits.md` states.

mod clients;
mod files;
mod models;
mod tools;

use std::{
    convert::Infallible,
    fs::{self, File},
    path::Path,
    sync::Arc,
};

use axum::{
    Router,
    body::{Body, Bytes},
    http::Uri,
    response::Response,
};
use futures_util::stream;
use peacrab_testkit::{Ran, Server, Site};
use serde_json::Value;
use tokio::{net::TcpListener, process::Command};

use crate::support::*;

/// 256 MB of memory and 30 s of processor time.
const CAP: &str = "ulimit -d 262144; ulimit -t 30; exec \"$0\" \"$@\"";

fn capped(site: &Site, arguments: &[&str]) -> Command {
    let mut command = site.program("sh");
    command.args(["-c", CAP]).arg(site.command(&[]).as_std().get_program()).args(arguments);
    command
}

pub async fn serve(site: &Site) -> Server {
    Server::start(&mut capped(site, &["serve"])).await
}

/// All that a command says. It must end by itself, and not by the cap.
async fn said_by(command: &mut Command) -> String {
    let Ran { code, stdout, stderr } = Ran::of(command).await;
    assert!(matches!(code, Some(0 | 1)), "{command:?} ended with {code:?}: {stderr}");
    stderr + &stdout
}

async fn said(site: &Site, arguments: &[&str]) -> String {
    said_by(&mut capped(site, arguments)).await
}

async fn tool_said(site: &Site, tool: &str, arguments: &Value) -> String {
    said(site, &["tool", "run", tool, &arguments.to_string()]).await
}

/// Asserts that the table gives `input` a limit with this figure.
#[track_caller]
fn stated(input: &str, figure: &str) {
    let table = include_str!("../../../docs/limits.md");
    let row = table.lines().find_map(|row| row.strip_prefix(&format!("| {input} |"))).expect(input);
    has(row.split('|').next().unwrap().replace(',', ""), &format!(" {figure}"));
}

/// Asserts that a refusal names the figure, and that the table agrees.
#[track_caller]
fn refused(input: &str, figure: &str, refusal: &str) {
    stated(input, figure);
    let start: String = refusal.replace(',', "").chars().take(2000).collect();
    assert!(refusal.replace(',', "").contains(&format!(" {figure}")), "{input}: no {figure:?} in: {start}");
}

/// A file that starts with `start` and is far over the cap, but takes no room.
fn sparse(path: &Path, start: &str) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, start).unwrap();
    File::options().write(true).open(path).unwrap().set_len(1 << 30).unwrap();
}

/// 3.5 MB of JSON that would be over the cap once it was parsed.
fn wide_json() -> String {
    format!("[{}0]", r#"{"":0},"#.repeat(500_000))
}

fn endless(piece: impl Into<Bytes>) -> Body {
    Body::from_stream(stream::repeat(Ok::<_, Infallible>(piece.into())))
}

fn endless_line() -> Body {
    endless(vec![b'a'; 1 << 16])
}

/// Starts a server that answers by path, and returns its origin.
async fn source(answer: impl Fn(&str) -> Response + Send + Sync + 'static) -> String {
    let (listener, answer) = (TcpListener::bind("127.0.0.1:0").await.unwrap(), Arc::new(answer));
    let origin = format!("http://{}", listener.local_addr().unwrap());
    let router = Router::new().fallback(async move |uri: Uri, _: Bytes| answer(uri.path()));
    tokio::spawn(axum::serve(listener, router).into_future());
    origin
}
