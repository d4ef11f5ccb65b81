//! The stream: JSON pushes on a WebSocket, each with more JSON in a string.

use std::time::Duration;

use peacrab_core::Clock;
use serde_json::{Value, json};

use super::{api::Api, message};
use crate::{Fault, Inbox};

/// Short, because what is pushed into a dead connection is not pushed again.
pub const PING_GAP: Duration = Duration::from_secs(20);
const MESSAGES: &str = "/v1.0/im/bot/messages/get";

pub async fn listen(api: &Api, clock: &dyn Clock, inbox: &dyn Inbox) -> Result<(), Fault> {
    let socket = api.http.connect(api.stream_address(MESSAGES).await?.as_str()).await?;
    let mut socket = socket.pinged(clock, PING_GAP, None);
    loop {
        let push: Value = serde_json::from_slice(&socket.next().await?).unwrap_or_default();
        inbox.alive();
        let data = push["data"].as_str().unwrap_or_default();
        let answer = match push["headers"]["topic"].as_str() {
            Some(MESSAGES) => {
                let incoming = message::incoming(&serde_json::from_str(data).unwrap_or_default());
                inbox.receive(Vec::from_iter(incoming)).await?;
                r#"{"response":null}"#
            }
            Some("ping") => data,
            Some("disconnect") => return Ok(()),
            _ => continue,
        };
        let headers = json!({"messageId": push["headers"]["messageId"], "contentType": "application/json"});
        socket
            .inner
            .send_json(&json!({"code": 200, "message": "OK", "headers": headers, "data": answer}))
            .await?;
    }
}
