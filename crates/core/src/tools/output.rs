use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Attachment, File, JournalError, Senses, Session, Usage, text::digest};

/// What a tool returns.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ToolOutput {
    /// For the model.
    pub for_model: String,
    /// For the user, who gets it at once.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub for_user: Option<String>,
    /// The tool could not do its job. A command that ran and exited non-zero is not an error.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_error: bool,
    /// It reports on a job that is still running, so asking again is not a repeat.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_waiting: bool,
    /// What the tool spent on models, which counts as the turn's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub spent: Option<Spent>,
    /// On-demand tools that the model gets from now on.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub reveals: Vec<String>,
    /// The stored pictures for the model.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub images: Vec<Attachment>,
    /// The stored files for the user.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub files: Vec<Attachment>,
    /// Pictures and files that are yet to be stored.
    #[serde(skip)]
    pub enclosures: Vec<Enclosure>,
    /// The result for a program. Neither the model nor the journal gets it.
    #[serde(skip)]
    pub data: Option<Value>,
}

/// Model calls that a tool made.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Spent {
    /// How many.
    pub model_calls: usize,
    /// Their tokens.
    pub usage: Usage,
}

impl ToolOutput {
    /// A result for the model.
    pub fn new(for_model: impl Into<String>) -> Self {
        Self { for_model: for_model.into(), ..Self::default() }
    }

    /// A failure. Say what went wrong and what to do instead.
    pub fn error(for_model: impl Into<String>) -> Self {
        Self { is_error: true, ..Self::new(for_model) }
    }

    /// Adds a part for the user.
    pub fn with_for_user(self, text: impl Into<String>) -> Self {
        Self { for_user: Some(text.into()), ..self }
    }

    /// Marks it as a report on a job that is still running.
    pub fn waiting(self) -> Self {
        Self { is_waiting: true, ..self }
    }

    /// Adds the result in a form for programs.
    pub fn with_data(self, data: Value) -> Self {
        Self { data: Some(data), ..self }
    }

    /// Shows the model a picture, shrunk like one that a user sends.
    pub fn with_image(mut self, name: &str, bytes: Vec<u8>) -> Self {
        self.enclosures.push(Enclosure::Image(name.into(), bytes));
        self
    }

    /// Sends the user a file.
    pub fn with_file(mut self, name: &str, media_type: &str, bytes: Vec<u8>) -> Self {
        let attachment =
            Attachment { id: digest(&bytes), name: name.into(), media_type: media_type.into(), text: None };
        self.enclosures.push(Enclosure::File(File { attachment, bytes }));
        self
    }

    /// Offers the model an on-demand tool.
    pub fn revealing(mut self, tool: &str) -> Self {
        self.reveals.push(tool.into());
        self
    }

    /// Moves the enclosures into the session's files, and returns those that are for the user.
    pub(crate) async fn store_enclosures(
        &mut self,
        session: &Session,
        senses: &dyn Senses,
    ) -> Result<Vec<File>, JournalError> {
        let mut for_user = Vec::new();
        for enclosure in std::mem::take(&mut self.enclosures) {
            match enclosure {
                Enclosure::File(file) => {
                    self.files.push(session.attach(file.clone()).await?);
                    for_user.push(file);
                }
                Enclosure::Image(name, bytes) => match senses.perceive(&session.payer, &name, bytes).await {
                    Ok(file) if file.attachment.is_image() => self.images.push(session.attach(file).await?),
                    _ => self.for_model += &format!("\n[{name} is not a picture that can be shown.]"),
                },
            }
        }
        Ok(for_user)
    }

    /// Tells the model of its pictures in place of showing them.
    pub(crate) fn withhold_images(&mut self) {
        for image in self.images.drain(..) {
            self.for_model += &format!("\n{}", image.absence());
        }
    }
}

impl From<JournalError> for ToolOutput {
    fn from(error: JournalError) -> Self {
        Self::error(error.to_string())
    }
}

/// The bytes of a file that a tool returns.
#[derive(Clone, Debug, PartialEq)]
pub enum Enclosure {
    /// A picture for the model, by name.
    Image(String, Vec<u8>),
    /// A file for the user.
    File(File),
}
