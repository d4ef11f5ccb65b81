//! Prices from a service or a folder, through the tools. The input's first line is the question: a source,
//! a tool and its arguments. The rest is files, which the service sends for addresses that hold their names.

use std::{
    future::IntoFuture,
    path::Path,
    sync::{LazyLock, Mutex},
};

use axum::{Router, http::Uri, routing::get};
use peacrab_core::{Caller, config::Surroundings};
use peacrab_testkit::FakeClock;
use serde_json::{Value, json};
use tokio::net::TcpListener;

use crate::rig::{self, block_on};

const SERVICES: [&str; 4] = ["tencent", "eastmoney", "sina", "yahoo"];
/// It goes into the prompt, so it must not grow with what a source sends.
const MAX_RESULT_BYTES: usize = 16_000;

static SERVED: Mutex<Vec<u8>> = Mutex::new(Vec::new());

static ORIGIN: LazyLock<String> = LazyLock::new(|| {
    let reply = async |uri: Uri| {
        let (served, address) = (SERVED.lock().unwrap(), uri.to_string());
        rig::files(&served).into_iter().find(|(name, _)| address.contains(name)).unwrap_or_default().1
    };
    block_on(async {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let origin = format!("http://{}", listener.local_addr().unwrap());
        tokio::spawn(axum::serve(listener, Router::new().fallback(get(reply))).into_future());
        origin
    })
});

pub fn replies(input: &[u8]) -> bool {
    let Some(service) = SERVICES.into_iter().find(|it| input.starts_with(it.as_bytes())) else {
        return false;
    };
    *SERVED.lock().unwrap() = input.into();
    ask(input, json!({"sources": [service], service: {"base_url": *ORIGIN}}), Path::new(""))
}

pub fn files(input: &[u8]) -> bool {
    let folder = tempfile::tempdir().unwrap();
    rig::unpack(input, folder.path());
    ask(input, json!({"sources": ["files"], "data_dir": "."}), folder.path())
}

/// The result is short. Its bars are in order and possible, and its gaps have a width.
fn ask(input: &[u8], config: Value, folder: &Path) -> bool {
    let surroundings = Surroundings {
        environment: Default::default(),
        clock: FakeClock::new(),
        home: folder.into(),
        workspace: folder.into(),
    };
    let tools = peacrab_market::tools(&serde_json::from_value(config).unwrap(), &surroundings).unwrap();
    let input = String::from_utf8_lossy(input);
    let question: Vec<_> = input.lines().next().unwrap_or_default().splitn(3, ' ').collect();
    let [_, name, arguments] = question[..] else { return false };
    let Some(tool) = tools.iter().find(|tool| tool.spec().name == name) else { return false };

    let output = block_on(tool.call(arguments, Caller::default()));
    assert!((1..MAX_RESULT_BYTES).contains(&output.for_model.len()), "its size: {}", output.for_model);
    let data = output.data.unwrap_or_default();
    let rows = |key: &str| data[key].as_array().cloned().unwrap_or_default();
    assert!(
        rows("bars").is_sorted_by(|a, b| a["date"].as_str() < b["date"].as_str()),
        "out of order: {data}"
    );
    for row in [rows("bars"), rows("gaps")].concat() {
        let range = row["low"].as_f64().unwrap()..=row["high"].as_f64().unwrap();
        let mut inner = ["open", "close", "open_low", "open_high"].iter().filter_map(|key| row[key].as_f64());
        assert!(!range.is_empty() && inner.all(|price| range.contains(&price)), "impossible: {row}");
    }
    !output.is_error
}
