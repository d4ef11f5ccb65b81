//! Images are shrunk, and speech and documents become text, as they arrive, so that the history holds
//! nothing that a vendor would refuse.

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use peacrab_core::{
    Attachment, Clock, ErrorKind, File, ModelError, Senses, bounded,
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
    pub id: String,
    pub endpoint: Endpoint,
    pub clock: Arc<dyn Clock>,
}

#[async_trait]
impl Senses for Perception {
    async fn perceive(&self, name: &str, bytes: Vec<u8>) -> Result<File, String> {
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
                let text = transcriber
                    .transcribe(&extension, &bytes)
                    .await
                    .map_err(|error| transcriber.endpoint.explain(&transcriber.id, error).message)?;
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
    async fn transcribe(&self, extension: &str, audio: &[u8]) -> Result<String, ModelError> {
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

    async fn attempt(&self, extension: &str, audio: Vec<u8>) -> Result<String, ModelError> {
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
        // whisper.cpp reports its errors with status 200.
        let text = bounded::json::<Value>(&body)
            .ok()
            .and_then(|json| Some(json["text"].as_str()?.trim().to_owned()));
        text.ok_or_else(|| crate::classify(None, &body))
    }
}
