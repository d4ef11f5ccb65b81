//! From what a vendor says to a typed error.

use std::{error::Error, time::Duration};

use jiff::{Timestamp, fmt::rfc2822};
use peacrab_core::{ErrorKind, ModelError, bounded};
use reqwest::header::HeaderMap;
use serde_json::Value;

/// No status or code marks these for all vendors, so their wording has to. Lower case.
const OVERFLOW_PHRASES: &[&str] = &[
    "context_length_exceeded",           // OpenAI
    "maximum context length",            // DeepSeek, OpenRouter, Mistral, vLLM
    "prompt is too long",                // Anthropic
    "too many total text bytes",         // Anthropic
    "context size",                      // llama.cpp, with status 400 or 500
    "prompt too long",                   // Ollama, Zhipu
    "prompt exceeds max length",         // Zhipu
    "range of input length",             // Qwen
    "exceeded model token limit",        // Moonshot
    "context window",                    // MiniMax
    "reduce the length of the messages", // Groq
    "maximum number of tokens allowed",  // Gemini
    "maximum prompt length",             // xAI
];
/// What comes just before the size of the window in those messages.
const WINDOW_PHRASES: &[&str] = &[
    "maximum context length is ",
    "tokens > ",
    "context size (",
    "should be [1, ",
    "token limit: ",
    "model with ",
    "tokens allowed (",
    "maximum prompt length is ",
];
const NO_TOOLS_PHRASES: &[&str] = &[
    "does not support tools",  // Ollama
    "tools param requires",    // llama.cpp, with status 500
    "enable-auto-tool-choice", // vLLM
    "function calling is not", // Gemini
    "that support tool use",   // OpenRouter, with status 404
];
const SEAL_PHRASES: &[&str] = &[
    "signature",         // Anthropic, Gemini
    "`thinking`",        // Anthropic
    "encrypted content", // OpenAI
    "'reasoning'",       // OpenAI
    "item with id",      // OpenAI
];
const IMAGE_PHRASES: &[&str] = &["image", "multimodal", "multi-modal", " vision", "content must be a string"];
const BILLING_PHRASES: &[&str] = &[
    "insufficient_quota", // OpenAI, with status 429
    "credit balance",     // Anthropic, with status 400
];
const AUTH_PHRASES: &[&str] = &[
    "api key not valid", // Gemini, with status 400
    "incorrect api key", // xAI, with status 400
];

/// The error in a response body or stream event. `status` is `None` inside a stream.
pub fn classify(status: Option<u16>, body: &str) -> ModelError {
    let json: Value = bounded::json(body).unwrap_or_default();
    let error = if json["error"].is_null() { &json } else { &json["error"] };
    let said = [error, &error["message"], &error["detail"], &json["base_resp"]["status_msg"]];
    let message = said.into_iter().find_map(Value::as_str).unwrap_or(body);
    let label = format!("{} {}", error["type"], error["code"]);
    let wording = format!("{label} {message}").to_lowercase();
    let has = |phrases: &[&str]| phrases.iter().any(|phrase| wording.contains(phrase));
    let code = status.map(u64::from).or(error["status_code"].as_u64()).or(error["code"].as_u64());

    let kind = match code {
        _ if has(BILLING_PHRASES) => ErrorKind::Billing,
        Some(429) => ErrorKind::RateLimit,
        _ if has(OVERFLOW_PHRASES) => ErrorKind::ContextOverflow,
        _ if has(NO_TOOLS_PHRASES) => ErrorKind::NoTools,
        _ if has(AUTH_PHRASES) => ErrorKind::Auth,
        Some(401 | 403) => ErrorKind::Auth,
        Some(402) => ErrorKind::Billing,
        Some(400 | 404) if has(SEAL_PHRASES) => ErrorKind::BadSeal,
        Some(400 | 404 | 413 | 415 | 422) if has(IMAGE_PHRASES) => ErrorKind::BadImage,
        // llama.cpp and Ollama.
        Some(500) if has(&["image input"]) => ErrorKind::BadImage,
        Some(300..400 | 404 | 405) => ErrorKind::NotFound,
        Some(413) => ErrorKind::ContextOverflow,
        Some(408 | 409 | 500..600) => ErrorKind::Overloaded,
        Some(400..500) => ErrorKind::Invalid,
        _ if label.contains("rate_limit") => ErrorKind::RateLimit,
        _ if label.contains("invalid") => ErrorKind::Invalid,
        _ => ErrorKind::Overloaded,
    };
    let window = WINDOW_PHRASES.iter().find_map(|phrase| {
        wording
            .split_once(phrase)?
            .1
            .split(|c: char| !c.is_ascii_digit())
            .next()?
            .parse()
            .ok()
            .filter(|tokens| *tokens > 0)
    });
    let message = status.map_or_else(|| message.into(), |status| format!("HTTP {status}: {message}"));
    // Gemini says how long to wait here, as in "48s".
    let delay =
        error["details"].as_array().into_iter().flatten().find_map(|detail| detail["retryDelay"].as_str());
    let retry_after =
        delay.and_then(|delay| Duration::try_from_secs_f64(delay.strip_suffix('s')?.parse().ok()?).ok());
    ModelError { window, retry_after, ..ModelError::new(kind, message) }
}

/// How long the server asks to be left alone, in any of the three forms that vendors' SDKs read.
pub(crate) fn retry_after(headers: &HeaderMap, now: Timestamp) -> Option<Duration> {
    let header = |name| headers.get(name)?.to_str().ok();
    let number = |name| header(name)?.parse::<f64>().ok();
    let seconds =
        number("retry-after-ms").map(|ms| ms / 1000.0).or_else(|| number("retry-after")).or_else(|| {
            Some(rfc2822::parse(header("retry-after")?).ok()?.timestamp().duration_since(now).as_secs_f64())
        })?;
    Duration::try_from_secs_f64(seconds).ok()
}

/// A transport error, told by its root cause. The outer ones repeat the address, which may hold a key.
pub(crate) fn network(what: &str, error: &(dyn Error + 'static)) -> ModelError {
    let root = std::iter::successors(Some(error), |error| (*error).source()).last().unwrap_or(error);
    ModelError::new(ErrorKind::Network, format!("{what}: {root}"))
}
