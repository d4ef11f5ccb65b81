use std::{
    fs::File,
    io::{self, ErrorKind, IsTerminal},
    path::PathBuf,
    process::ExitCode,
    time::Duration,
};

use anyhow::{Context, bail, ensure};
use clap::Args;
use peacrab::{BusError, Status};
use peacrab_core::{Clock, SystemClock, bounded, text::is_blank, within};
use peacrab_gateway::{MAX_FILE_BYTES, MAX_MESSAGE_BYTES};
use serde_json::json;

use super::{Conversation, print, report, terminal::Screen};

/// What a shell reports for a program that Ctrl-C ended.
const INTERRUPTED: u8 = 130;
const SILENT_PIPE: Duration = Duration::from_secs(3);

#[derive(Args)]
pub struct Arguments {
    /// The message. Piped input is added to it
    text: Vec<String>,
    #[command(flatten)]
    conversation: Conversation,
    /// An image, a voice message or a text file to go with it
    #[arg(long, value_name = "FILE")]
    attach: Vec<PathBuf>,
    /// Print the outcome as one JSON object
    #[arg(long)]
    json: bool,
}

pub async fn run(Arguments { text, conversation, attach, json }: Arguments) -> anyhow::Result<ExitCode> {
    // A program that reads stdout gets the answer alone, so there it waits until it is known.
    let is_live = !json && io::stdout().is_terminal();
    let mut follower = conversation.start(Screen::new(is_live)).await?;
    let parts = [text.join(" "), piped_input().await?];
    let text = parts.into_iter().filter(|part| !is_blank(part)).collect::<Vec<_>>().join("\n\n");
    ensure!(
        !text.is_empty() || !attach.is_empty(),
        "there is nothing to ask; give a message, or pipe one in"
    );

    let mut message = follower.message(text);
    for path in attach {
        let bytes = File::open(&path).and_then(|file| bounded::read(file, MAX_FILE_BYTES));
        let bytes = bytes.with_context(|| format!("cannot attach {}", path.display()))?;
        follower
            .bus
            .attach(&mut message, &path.file_name().unwrap_or_default().to_string_lossy(), bytes)
            .await?;
    }
    let outcome = follower.follow(message).await?;
    if json {
        let mut object = json!(outcome);
        object["session"] = follower.session.name().into();
        print(&object.to_string())?;
    } else if !is_live && !outcome.answer.is_empty() {
        print(outcome.answer.trim_end()).context("cannot write the answer")?;
    }
    // The answer is out, so whoever reads it need not wait for a summary too.
    peacrab_os::terminal::end_output()?;
    follower.leave().await?;
    Ok(match outcome.status {
        Status::Answered | Status::Limited | Status::Steered => ExitCode::SUCCESS,
        Status::Stopped => ExitCode::from(INTERRUPTED),
        Status::Failed => ExitCode::FAILURE,
    })
}

async fn piped_input() -> anyhow::Result<String> {
    if io::stdin().is_terminal() {
        return Ok(String::new());
    }
    let mut reading = tokio::task::spawn_blocking(|| bounded::read(io::stdin(), MAX_MESSAGE_BYTES));
    let read = match within(SystemClock.sleep(SILENT_PIPE), &mut reading).await {
        Some(read) => read,
        None => {
            report("Waiting for piped input to end. If there is none, add </dev/null to the command.");
            reading.await
        }
    };
    let bytes = match read? {
        Err(error) if error.kind() == ErrorKind::FileTooLarge => bail!(BusError::TooLarge),
        bytes => bytes.context("cannot read the piped input")?,
    };
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(&bytes);
    ensure!(
        !is_malformed,
        "the piped input is not UTF-8 text; convert it first, as in `iconv -f gbk -t utf-8`"
    );
    Ok(text.trim_end().replace("\r\n", "\n"))
}
