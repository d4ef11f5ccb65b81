//! Images are shrunk, and speech and documents become text, as they arrive, so that the history holds
//! nothing that a vendor would refuse.

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use jiff::tz::TimeZone;
use peacrab_core::{
    Attachment, Charge, Clock, ErrorKind, File, Ledger, ModelError, Price, Senses, SessionKey, Usage,
    bounded,
    text::{digest, is_blank, preview},
    within,
};
use reqwest::{
    Method,
    multipart::{Form, Part},
};
use serde_json::Value;

#[cfg(feature = "images")]
use crate::images::fit_image;
use crate::{
    chain::{MAX_WAIT, backoff},
    endpoint::Endpoint,
    stream,
};

const MAX_RETRIES: u32 = 2;
const TRANSCRIPTION_TIME: Duration = Duration::from_secs(300);

pub(crate) struct Perception {
    pub transcriber: Option<Transcriber>,
}

/// A model behind OpenAI's transcription API.
pub(crate) struct Transcriber {
    /// As `provider/model`.
    pub name: String,
    pub id: String,
    pub price: Option<Price>,
    pub endpoint: Endpoint,
    pub ledger: Arc<dyn Ledger>,
    pub clock: Arc<dyn Clock>,
    pub timezone: TimeZone,
}

#[async_trait]
impl Senses for Perception {
    async fn perceive(&self, payer: &SessionKey, name: &str, bytes: Vec<u8>) -> Result<File, String> {
        let (id, kind) = (digest(&bytes), infer::get(&bytes));
        let (media_type, text, bytes) = match kind.map(|kind| (kind.extension(), kind.mime_type())) {
            _ if peacrab_documents::is_picture(&bytes) => {
                let (media_type, bytes) = fit_image(bytes).await?;
                (media_type.into(), None, bytes)
            }
            Some((extension @ ("flac" | "mp3" | "mp4" | "m4a" | "ogg" | "opus" | "wav" | "webm"), _)) => {
                let transcriber = self.transcriber.as_ref().ok_or("speech needs a model; set the agent's voice_model, as in \"groq/whisper-large-v3-turbo\"")?;
                // Servers go by the extension, and know Opus only as Ogg.
                let extension = extension.replace("opus", "ogg");
                let (text, usage) = transcriber
                    .transcribe(&extension, &bytes)
                    .await
                    .map_err(|error| transcriber.endpoint.explain(&transcriber.id, error).message)?;
                transcriber.charge(payer, usage);
                (
                    format!("audio/{extension}"),
                    Some(if is_blank(&text) { "(no speech)".into() } else { text }),
                    bytes,
                )
            }
            other if peacrab_documents::is_document(&bytes) => {
                let text = peacrab_documents::read(bytes.clone()).await.map_err(|error| error.to_string())?;
                (
                    other.map_or("application/octet-stream", |(_, media_type)| media_type).into(),
                    Some(text),
                    bytes,
                )
            }
            other => match peacrab_documents::decode(&bytes, None) {
                Some(text) => ("text/plain".into(), Some(text), bytes),
                None => {
                    let kind = other.map_or("not text", |(_, media_type)| media_type);
                    return Err(format!(
                        "it is {kind}; send text, a PDF, docx or xlsx file, a JPEG, PNG, GIF or WebP image, or speech as MP3, M4A, Ogg, WAV, FLAC or WebM"
                    ));
                }
            },
        };
        Ok(File { attachment: Attachment { id, name: preview(name, 100), media_type, text }, bytes })
    }
}

#[cfg(not(feature = "images"))]
async fn fit_image(_: Vec<u8>) -> Result<(&'static str, Vec<u8>), String> {
    Err(peacrab_core::config::left_out("images"))
}

impl Transcriber {
    async fn transcribe(&self, extension: &str, audio: &[u8]) -> Result<(String, Usage), ModelError> {
        for retries in 0..MAX_RETRIES {
            match self.attempt(extension, audio.into()).await {
                Err(error)
                    if error.kind.is_transient() && error.retry_after.is_none_or(|wait| wait <= MAX_WAIT) =>
                {
                    self.clock.sleep(error.retry_after.unwrap_or_else(|| backoff(retries))).await;
                }
                result => return result,
            }
        }
        self.attempt(extension, audio.into()).await
    }

    async fn attempt(&self, extension: &str, audio: Vec<u8>) -> Result<(String, Usage), ModelError> {
        let form = Form::new()
            .text("model", self.id.clone())
            .part("file", Part::bytes(audio).file_name(format!("voice.{extension}")));
        let post = self
            .endpoint
            .bearer(self.endpoint.request(Method::POST, "audio/transcriptions")?)
            .multipart(form);
        let answer =
            async { stream::text(self.endpoint.send(post, self.clock.now()).await?.bytes_stream()).await };
        let too_slow = || ModelError::new(ErrorKind::Invalid, "no transcript came in five minutes");
        let body = within(self.clock.sleep(TRANSCRIPTION_TIME), answer).await.ok_or_else(too_slow)??;
        let json: Value = bounded::json(&body).unwrap_or_default();
        // whisper.cpp reports its errors with status 200.
        let text = json["text"].as_str().ok_or_else(|| crate::classify(None, &body))?;
        Ok((text.trim().into(), self.usage(&json["usage"])))
    }

    /// A model that is billed by the minute reports no tokens, so only its server can say what it cost.
    fn usage(&self, reported: &Value) -> Usage {
        let [input, output] =
            ["input_tokens", "output_tokens"].map(|key| reported[key].as_u64().unwrap_or(0));
        let usage = Usage { input, output, ..Usage::default() };
        let listed = self.price.filter(|_| usage.tokens() > 0).map(|price| price.of(&usage));
        Usage { usd: listed.or(reported["cost"].as_f64()), ..usage }
    }

    fn charge(&self, payer: &SessionKey, usage: Usage) {
        let (at, model) = (self.clock.now(), self.name.clone());
        let (agent, session) = (payer.agent().into(), payer.name().into());
        let charge = Charge { at, agent, session, model, is_background: false, usage };
        self.ledger.record(self.timezone.to_datetime(at).date(), &charge);
    }
}
