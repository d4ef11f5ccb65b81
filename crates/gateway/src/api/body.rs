//! Reads the body of a request, within limits of size and time.

use std::time::Duration;

use axum::{
    body::HttpBody,
    extract::{FromRequest, Request},
    http::StatusCode,
};
use futures_util::TryStreamExt;
use peacrab_core::bounded;
use serde::Deserialize;
use tokio::time::{Instant, timeout_at};

use super::{ApiError, Patience};

/// Room for the largest file in Base64, or a full context window.
const MAX_BODY_BYTES: usize = 40 << 20;
/// Each byte earns a client this much more time, so a slow line gets through and a trickle does not.
const TIME_FOR_A_BYTE: Duration = Duration::from_millis(1);

/// A whole body of up to `MAX_BYTES`.
pub struct Body<const MAX_BYTES: usize = MAX_BODY_BYTES>(pub Vec<u8>);

impl Body {
    /// Its JSON. An error names the field at fault.
    pub fn parse<'a, T: Deserialize<'a>>(&'a self) -> Result<T, ApiError> {
        bounded::check_json(&self.0).map_err(too_large)?;
        let parsed = serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_slice(&self.0));
        parsed.map_err(unreadable)
    }
}

impl<S: Sync, const MAX_BYTES: usize> FromRequest<S> for Body<MAX_BYTES> {
    type Rejection = ApiError;

    async fn from_request(request: Request, _: &S) -> Result<Self, ApiError> {
        let Patience(patience) = *request.extensions().get().expect("the connection gave it one");
        let announced = request.body().size_hint().lower().min(MAX_BYTES as u64);
        let (mut chunks, mut bytes) =
            (request.into_body().into_data_stream(), Vec::with_capacity(announced as usize));
        let too_slow = |_| {
            let message = "the body came too slowly (gateway.idle_timeout_secs); send it again";
            ApiError::new(StatusCode::REQUEST_TIMEOUT, "too_slow", message).worth_resending()
        };
        let mut deadline = Instant::now() + patience;
        while let Some(chunk) =
            timeout_at(deadline, chunks.try_next()).await.map_err(too_slow)?.map_err(unreadable)?
        {
            if bytes.len() + chunk.len() > MAX_BYTES {
                return Err(too_large(bounded::too_large(MAX_BYTES)));
            }
            bytes.extend_from_slice(&chunk);
            deadline = (deadline + TIME_FOR_A_BYTE * chunk.len() as u32).min(Instant::now() + patience);
        }
        Ok(Self(bytes))
    }
}

fn too_large(why: impl ToString) -> ApiError {
    let message = format!("cannot read the request: {}; send less at a time", why.to_string());
    ApiError::new(StatusCode::PAYLOAD_TOO_LARGE, "too_large", message)
}

fn unreadable(why: impl ToString) -> ApiError {
    ApiError::invalid(format!("cannot read the request: {}", why.to_string()))
}
