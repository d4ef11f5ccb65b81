//! Files that come with messages. They are stored beside the journal, which only names them.

use async_trait::async_trait;
use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::SessionKey;

/// Makes what people send into what models take.
#[async_trait]
pub trait Senses: Send + Sync {
    /// Shrinks an image, transcribes a voice message or decodes a text. The error is for the sender.
    async fn perceive(&self, payer: &SessionKey, name: &str, bytes: Vec<u8>) -> Result<File, String>;
}

/// A file that is ready to go with a message.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct File {
    /// What the journal says of it.
    pub attachment: Attachment,
    /// What is stored.
    #[serde(serialize_with = "to_base64", deserialize_with = "from_base64")]
    pub bytes: Vec<u8>,
}

fn to_base64<S: Serializer>(bytes: &[u8], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(&BASE64_STANDARD.encode(bytes))
}

fn from_base64<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<u8>, D::Error> {
    BASE64_STANDARD.decode(String::deserialize(deserializer)?).map_err(serde::de::Error::custom)
}

/// A stored file.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Attachment {
    /// A digest of the file as it was sent.
    pub id: String,
    /// What its sender called it.
    pub name: String,
    /// Such as `image/png`.
    pub media_type: String,
    /// What it says, unless it is an image.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub text: Option<String>,
}

impl Attachment {
    /// Whether the model is shown its bytes.
    pub fn is_image(&self) -> bool {
        self.media_type.starts_with("image/")
    }

    /// What a model is told in place of an image that it cannot be shown.
    pub fn absence(&self) -> String {
        format!("[The image {} cannot be shown to you. Say so if it matters.]", self.name)
    }

    pub(crate) fn label(&self) -> String {
        if self.media_type.starts_with("audio/") {
            "Voice message, transcribed".into()
        } else {
            format!("File {}", self.name)
        }
    }
}
