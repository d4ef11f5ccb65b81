//! The `[telemetry]` table.

use std::collections::BTreeMap;

use log::{Level, LevelFilter};
use peacrab_core::config::{ConfigError, Environment, Setting, left_out};
use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use schemars::JsonSchema;
use serde::Deserialize;
use url::Url;

const TRACES_PATH: &str = "/v1/traces";

/// The server's log, metrics and traces.
#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct TelemetryConfig {
    /// How the server writes its log. Default: `"text"`.
    pub log_format: LogFormat,
    /// The least that is logged. Default: `"info"`.
    log_level: LogLevel,
    /// Count, and answer `GET /metrics`.
    metrics: bool,
    /// A collector's OTLP/HTTP address. `/v1/traces` is added if it is not there. Without one, no traces are
    /// sent.
    otlp_endpoint: Option<Setting>,
    /// Sent with each export.
    otlp_headers: BTreeMap<String, Setting>,
    /// The traces' `service.name`. Default: `"peacrab"`.
    service_name: Option<Setting>,
}

/// The forms of a log line.
#[derive(Clone, Copy, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum LogFormat {
    /// For people.
    #[default]
    Text,
    /// One JSON object.
    Json,
}

#[derive(Clone, Copy, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum LogLevel {
    Error,
    Warn,
    #[default]
    Info,
    Debug,
}

/// A [`TelemetryConfig`] that has been checked.
pub struct Plan {
    pub(crate) has_metrics: bool,
    pub(crate) collector: Option<Collector>,
    pub(crate) turn_level: Level,
}

/// Where traces go.
#[derive(Clone, PartialEq)]
pub(crate) struct Collector {
    pub url: Url,
    pub headers: HeaderMap,
    pub service_name: String,
}

impl TelemetryConfig {
    /// The least that is logged.
    pub fn log_level(&self) -> LevelFilter {
        match self.log_level {
            LogLevel::Error => LevelFilter::Error,
            LogLevel::Warn => LevelFilter::Warn,
            LogLevel::Info => LevelFilter::Info,
            LogLevel::Debug => LevelFilter::Debug,
        }
    }

    /// Checks it, and fills in its variables.
    pub fn plan(&self, environment: &Environment) -> Result<Plan, ConfigError> {
        if !cfg!(feature = "outputs") && (self.metrics || self.otlp_endpoint.is_some()) {
            return Err(ConfigError::new("telemetry", left_out("telemetry")));
        }
        let collector = self.otlp_endpoint.as_ref().map(|url| self.collector(url, environment));
        // A line for each turn would bury what a person reads the log for.
        let turn_level = if self.log_format == LogFormat::Json { Level::Info } else { Level::Debug };
        Ok(Plan { has_metrics: self.metrics, collector: collector.transpose()?, turn_level })
    }

    fn collector(&self, url: &Setting, environment: &Environment) -> Result<Collector, ConfigError> {
        let field = "telemetry.otlp_endpoint";
        let url = Url::parse(&url.resolve(field, environment)?).ok();
        let url = url.filter(|url| matches!(url.scheme(), "http" | "https"));
        let mut url =
            url.ok_or_else(|| ConfigError::new(field, "write it like \"http://localhost:4318\""))?;
        url.set_path(&format!(
            "{}{TRACES_PATH}",
            url.path().trim_end_matches('/').trim_end_matches(TRACES_PATH)
        ));
        let headers = self.otlp_headers.iter().map(|(name, value)| {
            value.header::<HeaderName, HeaderValue>("telemetry.otlp_headers", name, environment)
        });
        let name = self.service_name.as_ref().map(|name| name.resolve("telemetry.service_name", environment));
        Ok(Collector {
            url,
            headers: headers.collect::<Result<_, _>>()?,
            service_name: name.transpose()?.unwrap_or("peacrab".into()),
        })
    }
}
