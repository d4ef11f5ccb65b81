//! The long connection: Protobuf frames on a WebSocket, with events as JSON inside them.

use std::{
    collections::{BTreeMap, HashMap},
    time::Duration,
};

use peacrab_core::Clock;
use peacrab_gateway::MAX_FILE_BYTES;
use prost::Message;
use serde_json::Value;
use url::Url;

use super::{api::Api, event::Reader, string};
use crate::{Fault, Inbox};

pub const MAX_PING_GAP: Duration = Duration::from_secs(120);
const MAX_UNFINISHED_PARTS: usize = 1000;

/// `pbbp2.Frame` in the official SDKs.
#[derive(Message)]
struct Packet {
    #[prost(uint64, required, tag = "1")]
    sequence_id: u64,
    #[prost(uint64, required, tag = "2")]
    log_id: u64,
    #[prost(int32, required, tag = "3")]
    service: i32,
    /// 0 for control, 1 for data.
    #[prost(int32, required, tag = "4")]
    method: i32,
    #[prost(message, repeated, tag = "5")]
    headers: Vec<Header>,
    #[prost(string, optional, tag = "6")]
    payload_encoding: Option<String>,
    #[prost(string, optional, tag = "7")]
    payload_type: Option<String>,
    #[prost(bytes = "vec", tag = "8")]
    payload: Vec<u8>,
    #[prost(string, optional, tag = "9")]
    long_log_id: Option<String>,
}

#[derive(Message)]
struct Header {
    #[prost(string, required, tag = "1")]
    key: String,
    #[prost(string, required, tag = "2")]
    value: String,
}

/// The parts so far of each event that came in several.
#[derive(Default)]
struct Parts(HashMap<String, BTreeMap<usize, Vec<u8>>>);

pub async fn listen(api: &Api, clock: &dyn Clock, inbox: &dyn Inbox) -> Result<(), Fault> {
    let mut reader = Reader::new(api, clock).await?;
    let endpoint = api.endpoint().await?;
    let (address, gap) = (string(&endpoint["URL"]), ping_gap(&endpoint["ClientConfig"]));
    let mut socket = api.http.connect(address).await?.pinged(clock, gap, Some(ping(address)));
    let mut parts = Parts::default();
    loop {
        let mut packet = Packet::decode(&*socket.next().await?).map_err(Fault::unavailable)?;
        inbox.alive();
        match packet.header("type") {
            "pong" => {
                socket.gap = serde_json::from_slice(&packet.payload).map_or(socket.gap, |it| ping_gap(&it))
            }
            "event" => {
                let Some(event) = parts.join(&packet) else { continue };
                let incoming = reader.read(&serde_json::from_slice(&event).unwrap_or_default()).await;
                inbox.receive(Vec::from_iter(incoming)).await?;
                packet.payload = br#"{"code":200}"#.into();
                socket.inner.send_binary(packet.encode_to_vec()).await?;
            }
            _ => {}
        }
    }
}

fn ping(address: &str) -> Vec<u8> {
    let service = |url: Url| url.query_pairs().find(|(key, _)| key == "service_id")?.1.parse().ok();
    let service = Url::parse(address).ok().and_then(service).unwrap_or_default();
    let headers = vec![Header { key: "type".into(), value: "ping".into() }];
    Packet { service, headers, ..Packet::default() }.encode_to_vec()
}

fn ping_gap(config: &Value) -> Duration {
    let asked = config["PingInterval"].as_u64().filter(|seconds| *seconds > 0);
    asked.map_or(MAX_PING_GAP, Duration::from_secs).min(MAX_PING_GAP)
}

impl Packet {
    fn header(&self, key: &str) -> &str {
        self.headers.iter().find(|header| header.key == key).map_or("", |header| &header.value)
    }
}

impl Parts {
    /// The whole event, if this is the last of its parts to arrive.
    fn join(&mut self, packet: &Packet) -> Option<Vec<u8>> {
        // What is dropped here was not acknowledged, so it comes again.
        let held = || self.0.values().flat_map(BTreeMap::values);
        if held().count() > MAX_UNFINISHED_PARTS || held().map(Vec::len).sum::<usize>() > MAX_FILE_BYTES {
            self.0.clear();
        }
        let (id, number) = (packet.header("message_id"), |key| packet.header(key).parse().unwrap_or(0));
        let parts = self.0.entry(id.into()).or_default();
        parts.insert(number("seq"), packet.payload.clone());
        if parts.len() < number("sum") {
            return None;
        }
        Some(self.0.remove(id)?.into_values().flatten().collect())
    }
}
