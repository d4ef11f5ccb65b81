use std::collections::HashMap;

use axum::{
    Form,
    body::{Body, Bytes},
    extract::{self, FromRequest, Multipart, Query},
    http::{HeaderMap, Method},
};
use serde_json::Value;

use super::merged;

/// A request, read whole.
pub struct Request {
    pub(crate) verb: Method,
    pub(crate) path: String,
    /// Those of its query, and of its body as JSON, a form or parts. A JSON list stands alone.
    pub(crate) parameters: Value,
    /// The field, name and content of a part that is a file.
    pub(crate) file: Option<(String, String, Vec<u8>)>,
    pub(crate) body: Bytes,
    headers: HeaderMap,
}

impl Request {
    pub(crate) fn header(&self, name: &str) -> &str {
        self.headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default()
    }

    /// `None` if it is malformed, or the half that a killed client leaves.
    pub(crate) async fn read(raw: extract::Request) -> Option<Self> {
        let object = |fields: HashMap<String, String>| Value::from_iter(fields);
        let (head, body) = raw.into_parts();
        // An answer before the body's very end would close a connection that the client uses again.
        let body = axum::body::to_bytes(body, usize::MAX).await.ok()?;
        let mut request = Self {
            verb: head.method.clone(),
            path: head.uri.path().into(),
            parameters: object(Query::try_from_uri(&head.uri).ok()?.0),
            file: None,
            body: body.clone(),
            headers: head.headers.clone(),
        };
        let raw = extract::Request::from_parts(head, Body::from(body));
        let fields = match request.header("content-type").split(';').next()? {
            _ if request.body.is_empty() => Value::Null,
            "application/json" => serde_json::from_slice(&request.body).ok()?,
            "application/x-www-form-urlencoded" => object(Form::from_request(raw, &()).await.ok()?.0),
            "multipart/form-data" => {
                object(request.read_parts(Multipart::from_request(raw, &()).await.ok()?).await?)
            }
            _ => Value::Null,
        };
        let parameters = if fields.is_array() { fields } else { merged(request.parameters, fields) };
        Some(Self { parameters, ..request })
    }

    async fn read_parts(&mut self, mut parts: Multipart) -> Option<HashMap<String, String>> {
        let mut fields = HashMap::new();
        while let Some(part) = parts.next_field().await.ok()? {
            let field = part.name()?.to_owned();
            // Feishu's SDK gives its files no name.
            match part.file_name().or(matches!(&*field, "image" | "file").then_some("")).map(String::from) {
                Some(name) => self.file = Some((field, name, part.bytes().await.ok()?.into())),
                None => _ = fields.insert(field, part.text().await.ok()?),
            }
        }
        Some(fields)
    }
}
