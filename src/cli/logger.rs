//! Writes peacrab's own log lines to stderr, as text or as JSON, with secrets masked.

use std::sync::{
    Mutex, MutexGuard, OnceLock, PoisonError,
    atomic::{AtomicBool, Ordering::Relaxed},
};

use log::{Level, LevelFilter, Log, Metadata, Record, kv};
use peacrab::Home;
use peacrab_core::{Clock, Secrets, SystemClock};
use peacrab_telemetry::{LogFormat, TelemetryConfig};
use serde_json::Value;

/// Unless they are given, they are looked up for the first line, which most runs never write.
static SECRETS: OnceLock<Mutex<Secrets>> = OnceLock::new();
/// The messages that are being kept instead of written.
static KEPT: Mutex<Option<Vec<String>>> = Mutex::new(None);
static IS_JSON: AtomicBool = AtomicBool::new(false);

struct Stderr {
    /// In a terminal the user is shown each error as the outcome of a message.
    shows_errors: bool,
}

/// The fields of a record, in order.
struct Fields(Vec<(String, Value)>);

pub fn install(is_server: bool) {
    _ = log::set_logger(if is_server {
        &Stderr { shows_errors: true }
    } else {
        &Stderr { shows_errors: false }
    });
    log::set_max_level(if is_server { LevelFilter::Info } else { LevelFilter::Warn });
}

/// Takes up the format and the level.
pub fn follow(config: &TelemetryConfig) {
    IS_JSON.store(config.log_format == LogFormat::Json, Relaxed);
    log::set_max_level(config.log_level());
}

/// Masks these too. The earlier ones stay masked, since running turns still use them.
pub fn mask(more: Secrets) {
    SECRETS.get_or_init(Mutex::default);
    secrets().add(more);
}

/// With the messages that `work` logs, which are not written.
#[cfg(feature = "setup")]
pub fn keeping<T>(work: impl FnOnce() -> T) -> (T, Vec<String>) {
    *kept() = Some(Vec::new());
    (work(), kept().take().unwrap_or_default())
}

impl Log for Stderr {
    fn enabled(&self, metadata: &Metadata<'_>) -> bool {
        metadata.target().starts_with("peacrab") && (self.shows_errors || metadata.level() != Level::Error)
    }

    fn log(&self, record: &Record<'_>) {
        if !self.enabled(record.metadata()) {
            return;
        }
        let (message, mut fields) = (masked(record.args()), Fields(Vec::new()));
        if let Some(kept) = &mut *kept() {
            return kept.push(message);
        }
        _ = record.key_values().visit(&mut fields);
        let write = if IS_JSON.load(Relaxed) { json } else { text };
        super::report(&write(record, message, fields));
    }

    fn flush(&self) {}
}

impl kv::VisitSource<'_> for Fields {
    fn visit_pair(&mut self, key: kv::Key<'_>, value: kv::Value<'_>) -> Result<(), kv::Error> {
        self.0.push((key.to_string(), value.to_u64().map_or_else(|| masked(&value).into(), Value::from)));
        Ok(())
    }
}

fn text(record: &Record<'_>, message: String, Fields(fields): Fields) -> String {
    let label = match record.level() {
        Level::Error => "error: ",
        Level::Warn => "warning: ",
        _ => "",
    };
    fields.iter().fold(format!("{label}{message}"), |line, (key, value)| format!("{line} {key}={value}"))
}

fn json(record: &Record<'_>, message: String, Fields(fields): Fields) -> String {
    let (time, level) = (format!("{:.3}", SystemClock.now()), record.level().as_str().to_lowercase());
    let own = [("time", time), ("level", level), ("target", record.target().into()), ("message", message)];
    let all = own.into_iter().map(|(key, value)| (key.into(), value.into())).chain(fields);
    Value::Object(all.collect()).to_string()
}

/// Before it is quoted, which could make a secret look like none.
fn masked(text: impl ToString) -> String {
    let mut text = text.to_string();
    secrets().mask(&mut text);
    text
}

fn kept() -> MutexGuard<'static, Option<Vec<String>>> {
    KEPT.lock().unwrap_or_else(PoisonError::into_inner)
}

fn secrets() -> MutexGuard<'static, Secrets> {
    let look_up = || Home::from_environment().map(|home| home.secrets()).unwrap_or_default().into();
    SECRETS.get_or_init(look_up).lock().unwrap_or_else(PoisonError::into_inner)
}
