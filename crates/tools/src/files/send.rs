use std::{io::Read, path::Path};

use peacrab_core::{ToolOutput, text::is_blank};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Files, explain};

pub(super) const DESCRIPTION: &str =
    "Send a file, or a message ahead of your answer, to this chat. Your answer is sent without it.";

/// Telegram's limit, and as much as a small board should hold.
const MAX_BYTES: u64 = 50_000_000;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Arguments {
    text: Option<String>,
    /// A file in the workspace
    path: Option<String>,
}

pub(super) fn run(files: &Files, Arguments { text, path }: Arguments) -> Result<ToolOutput, String> {
    let [for_user, path] = [text, path].map(|given| given.filter(|given| !is_blank(given)));
    let output = ToolOutput { for_user, ..ToolOutput::new("It is on its way.") };
    let Some(path) = &path else {
        return if output.for_user.is_some() { Ok(output) } else { Err("Give text, path or both.".into()) };
    };
    let (mut file, mut bytes) = (files.open_file(&files.relative(path)).map_err(explain(path))?, Vec::new());
    match file.metadata().map_err(explain(path))?.len() {
        0 => return Err(format!("{path} is empty.")),
        1..=MAX_BYTES => _ = file.by_ref().take(MAX_BYTES).read_to_end(&mut bytes).map_err(explain(path))?,
        _ => return Err(format!("{path} is over {} MB.", MAX_BYTES / 1_000_000)),
    }
    let name = Path::new(path).file_name().unwrap_or_default().to_string_lossy();
    Ok(output.with_file(&name, peacrab_documents::media_type(&bytes), bytes))
}
