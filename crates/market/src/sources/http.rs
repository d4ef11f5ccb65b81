use serde::de::DeserializeOwned;
use url::Url;

use super::Fault;

/// Forty years of bars take about 1 MB.
const MAX_REPLY_BYTES: usize = 4 << 20;
/// These services are meant for browsers, and some refuse other clients.
const USER_AGENT: &str = "Mozilla/5.0 (compatible; peacrab)";

/// Reaches one vendor. A base URL stands in for all of its hosts, whose paths differ.
#[derive(Default)]
pub struct Http {
    base: Option<String>,
}

impl Http {
    pub fn at(base: &str) -> Self {
        Self { base: Some(base.trim_end_matches('/').into()) }
    }

    pub(super) async fn json<T: DeserializeOwned>(&self, host: &str, path: &str) -> Result<T, Fault> {
        serde_json::from_slice(&self.get(host, path).await?).map_err(|_| Fault::garbled())
    }

    /// Tencent and Sina send their scripts in GBK.
    pub(super) async fn script(&self, host: &str, path: &str) -> Result<String, Fault> {
        Ok(encoding_rs::GBK.decode(&self.get(host, path).await?).0.into_owned())
    }

    async fn get(&self, host: &str, path: &str) -> Result<Vec<u8>, Fault> {
        let base = self.base.clone().unwrap_or_else(|| format!("https://{host}"));
        let url = Url::parse(&(base + path)).map_err(|error| Fault::Unusable(error.to_string()))?;
        let client = peacrab_net::client(&url).as_ref().map_err(|error| Fault::Down(error.to_string()))?;
        let mut request = client.get(url).header("user-agent", USER_AGENT);
        if host.contains("sina") {
            request = request.header("referer", "https://finance.sina.com.cn");
        }
        let broken = |error: reqwest::Error| {
            Fault::Down(if error.is_connect() { "cannot connect" } else { "the connection broke" }.into())
        };
        let (mut response, mut body) = (request.send().await.map_err(broken)?, Vec::new());
        while let Some(chunk) = response.chunk().await.map_err(broken)? {
            body.extend_from_slice(&chunk);
            if body.len() > MAX_REPLY_BYTES {
                return Err(Fault::Down(format!("its reply is over {} MB", MAX_REPLY_BYTES >> 20)));
            }
        }
        match response.status().as_u16() {
            200 => Ok(body),
            // Yahoo's way to say that it knows no such symbol. Any other 404 is about the address.
            404 if body.starts_with(b"{\"chart\"") => Err(Fault::Unknown),
            status @ (400 | 404) => Err(Fault::Unusable(format!("HTTP {status}"))),
            status => Err(Fault::Down(format!("HTTP {status}"))),
        }
    }
}

/// `text` as a part of a URL.
pub(super) fn escape(text: &str) -> String {
    url::form_urlencoded::byte_serialize(text.as_bytes()).collect::<String>().replace('+', "%20")
}
