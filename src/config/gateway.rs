//! The `[gateway]` table.

use std::{
    num::{NonZeroU16, NonZeroU32},
    time::Duration,
};

use anyhow::{Context, ensure};
use peacrab_core::config::Setting;
use peacrab_gateway::{
    Capacity,
    api::{Access, Patience},
};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{count, set_key};
use crate::Home;

const DEFAULT_LISTEN: &str = "127.0.0.1:18800";
const KEEP_THROWAWAY_SECS: u32 = 30 * 24 * 60 * 60;
/// Above the minute for which proxies keep a connection, so that they are the ones to close it.
const DEFAULT_IDLE_SECONDS: usize = 75;

/// The HTTP server.
#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct GatewayConfig {
    /// The address, unless `PEACRAB_LISTEN` is set. With no TLS, any but a loopback one needs a proxy.
    #[schemars(extend("default" = DEFAULT_LISTEN))]
    listen: Option<Setting>,
    /// The bearer token. Default: made, and written here, at the first `serve`.
    token: Option<Setting>,
    /// Web origins that may call the API, such as `["http://localhost:3000"]`.
    origins: Vec<String>,
    /// Unanswered messages in one session.
    #[schemars(extend("default" = Capacity::default().per_session))]
    max_queue: Option<NonZeroU16>,
    /// Unanswered messages in all.
    #[schemars(extend("default" = Capacity::default().total))]
    max_pending: Option<NonZeroU16>,
    /// How long the session of a request without `user`, or of a removed job, stays after its last turn.
    #[schemars(extend("default" = KEEP_THROWAWAY_SECS))]
    keep_throwaway_secs: Option<NonZeroU32>,
    /// How long a client may stay silent before or within a request. It may wait any time for an answer.
    #[schemars(extend("default" = DEFAULT_IDLE_SECONDS))]
    idle_timeout_secs: Option<NonZeroU16>,
}

impl GatewayConfig {
    /// The address to serve on. A container sets the variable, since loopback there leads nowhere.
    pub fn listen(&self, home: &Home) -> anyhow::Result<String> {
        if let Some(address) = home.environment.get("PEACRAB_LISTEN") {
            return Ok(address.into());
        }
        let configured =
            self.listen.as_ref().map(|listen| listen.resolve("gateway.listen", &home.environment));
        Ok(configured.transpose()?.unwrap_or(DEFAULT_LISTEN.into()))
    }

    /// How long to wait for a client.
    pub fn patience(&self) -> Patience {
        Patience(Duration::from_secs(count(self.idle_timeout_secs, DEFAULT_IDLE_SECONDS) as u64))
    }

    /// Who may use the API. If there is no token yet, one is made and stored in the file.
    pub fn access(&self, home: &Home) -> anyhow::Result<Access> {
        let token = match &self.token {
            Some(token) => token.resolve("gateway.token", &home.environment)?,
            None => store_new_token(home).with_context(|| {
                format!(
                    "cannot store a new token in {}; set gateway.token there",
                    home.config_file().display()
                )
            })?,
        };
        let is_sendable = !token.is_empty() && token.bytes().all(|byte| byte.is_ascii_graphic());
        ensure!(
            is_sendable,
            "gateway.token: it must be ASCII without spaces, and not empty; remove it to have one made"
        );
        Ok(Access { token, origins: self.origins.clone() })
    }

    /// Refuses a token that could not be used. It makes none.
    pub(crate) fn check(&self, home: &Home) -> anyhow::Result<()> {
        self.token.as_ref().map_or(Ok(()), |_| self.access(home).map(drop))
    }

    /// Who may use the API after a reload. That never writes to the file, which may be open in an editor.
    pub(crate) fn next_access(&self, home: &Home, now: Access) -> anyhow::Result<Access> {
        if self.token.is_some() {
            return self.access(home);
        }
        log::warn!("gateway.token is not in the file; the present one holds until a restart makes a new one");
        Ok(Access { origins: self.origins.clone(), ..now })
    }

    /// The keys that are read only at start and differ in `other`.
    pub(crate) fn fixed_changes(&self, other: &Self) -> impl Iterator<Item = &'static str> {
        let keys = [
            ("gateway.listen", self.listen != other.listen),
            ("gateway.max_queue", self.max_queue != other.max_queue),
            ("gateway.max_pending", self.max_pending != other.max_pending),
            ("gateway.idle_timeout_secs", self.idle_timeout_secs != other.idle_timeout_secs),
        ];
        keys.into_iter().filter_map(|(key, differs)| differs.then_some(key))
    }

    pub(crate) fn keep_throwaway(&self) -> Duration {
        Duration::from_secs(self.keep_throwaway_secs.map_or(KEEP_THROWAWAY_SECS, NonZeroU32::get).into())
    }

    pub(crate) fn capacity(&self) -> Capacity {
        let default = Capacity::default();
        Capacity {
            per_session: count(self.max_queue, default.per_session),
            total: count(self.max_pending, default.total),
        }
    }
}

/// Servers that start together all take the token of the first.
fn store_new_token(home: &Home) -> anyhow::Result<String> {
    let mut secret = [0; 24];
    getrandom::fill(&mut secret)?;
    let made: String = secret.iter().map(|byte| format!("{byte:02x}")).collect();
    let token = home.edit_config(|document| {
        if let Some(token) = document.get("gateway").and_then(|gateway| gateway.get("token")?.as_str()) {
            return Ok(Setting::from(token).resolve("gateway.token", &home.environment)?);
        }
        set_key(document, &["gateway", "token"], &made).map(|()| made)
    })?;
    log::info!("made an API token and stored it as gateway.token in {}", home.config_file().display());
    Ok(token)
}
