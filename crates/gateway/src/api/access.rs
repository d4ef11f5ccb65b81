use std::sync::Arc;

use axum::{
    extract::{Request, State},
    http::{HeaderMap, HeaderValue, Method, StatusCode, header},
    middleware::Next,
    response::{IntoResponse, Response},
};
use subtle::ConstantTimeEq;

use super::{ApiError, Host};

/// Who may use the API. Where a request comes from earns it nothing, not even loopback.
#[derive(Clone)]
pub struct Access {
    /// The bearer token that every request must carry.
    pub token: String,
    /// The web origins whose pages may call it. A request from any other page is refused.
    pub origins: Vec<String>,
}

impl Access {
    /// Whether a request carries the token.
    pub fn admits(&self, headers: &HeaderMap) -> bool {
        bears(headers, &self.token)
    }

    /// Whether `origin` is one of the origins.
    pub fn lists(&self, origin: &HeaderValue) -> bool {
        self.origins.iter().any(|allowed| allowed.trim_end_matches('/') == origin)
    }
}

pub(super) async fn guard(State(host): State<Arc<dyn Host>>, request: Request, next: Next) -> Response {
    let origin = request.headers().get(header::ORIGIN).cloned();
    if let Some(origin) = origin.as_ref().filter(|origin| !host.access().lists(origin)) {
        let message =
            format!("pages from {origin:?} may not call this API; list the origin in gateway.origins");
        return ApiError::new(StatusCode::FORBIDDEN, "origin_not_allowed", message).into_response();
    }
    let mut response = if origin.is_some() && request.method() == Method::OPTIONS {
        let asked = request.headers().get(header::ACCESS_CONTROL_REQUEST_HEADERS).cloned();
        let allowed = asked.unwrap_or(HeaderValue::from_static("authorization"));
        (StatusCode::NO_CONTENT, [(header::ACCESS_CONTROL_ALLOW_HEADERS, allowed)]).into_response()
    } else if host.access().admits(request.headers()) {
        next.run(request).await
    } else {
        let message = "send gateway.token from config.toml as `Authorization: Bearer TOKEN`";
        let error = ApiError::new(StatusCode::UNAUTHORIZED, "invalid_api_key", message);
        ([(header::WWW_AUTHENTICATE, "Bearer")], error).into_response()
    };
    response.headers_mut().extend(origin.map(|origin| (header::ACCESS_CONTROL_ALLOW_ORIGIN, origin)));
    response
}

/// The bearer token of a request.
pub fn bearer(headers: &HeaderMap) -> Option<&str> {
    let (scheme, token) = headers.get(header::AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| token.trim())
}

pub(super) fn bears(headers: &HeaderMap, expected: &str) -> bool {
    bearer(headers).is_some_and(|token| token.as_bytes().ct_eq(expected.as_bytes()).into())
}
