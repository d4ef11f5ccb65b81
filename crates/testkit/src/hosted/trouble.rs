use std::time::Instant;

use axum::{
    body::Body,
    response::{IntoResponse, Response},
};
use serde_json::Value;

pub type Troublemaker = Box<dyn FnMut(&Call) -> Option<Trouble> + Send + Sync>;

/// A call of the API.
#[derive(Clone, Debug)]
pub struct Call {
    /// Such as `sendMessage`; `file` for a download from Telegram, and `connect` for a WebSocket.
    pub method: String,
    /// Its parameters.
    pub parameters: Value,
    /// When it came.
    pub at: Instant,
}

/// What a test makes of a call.
#[derive(Clone)]
pub enum Trouble {
    /// A 429 that asks for this many seconds.
    Flood(u64),
    /// This status and description.
    Error(u16, &'static str),
    /// The connection breaks: at Telegram before the call has had its effect, elsewhere after it.
    Drop,
    /// It goes on when the gate opens.
    Hold(crate::Gate),
}

pub fn broken_connection() -> Response {
    Body::from_stream(futures_util::stream::iter([Err::<String, _>("broken")])).into_response()
}
