use std::{
    io::{self, BufRead, IsTerminal, Read},
    process::ExitCode,
    sync::mpsc,
};

use peacrab::{BusError, Home};
use peacrab_core::{text::is_blank, within};
use peacrab_gateway::MAX_MESSAGE_BYTES;
use rustyline::{Config, DefaultEditor, ExternalPrinter, error::ReadlineError};

use super::{
    Conversation, report,
    terminal::{Reports, Screen, harmless},
};

const HISTORY_LINES: usize = 1000;

pub async fn run(conversation: Conversation) -> anyhow::Result<ExitCode> {
    let mut follower = conversation.start(Screen::new(true)).await?;
    let home = Home::from_environment()?;
    let history = home.root().join("history");
    let mut editor = DefaultEditor::with_config(Config::builder().max_history_size(HISTORY_LINES)?.build())?;
    // History is a convenience: the chat goes on without it.
    _ = home.create();
    _ = editor.load_history(&history);

    let mut reports = None;
    if io::stdin().is_terminal() {
        let source = Reports::new(&home, follower.bus.store(), follower.session.clone()).await;
        reports = editor.create_external_printer().ok().map(|printer| (source, print_aside(printer)));
        follower.listen_to_keyboard();
        let model = follower.bus.agent(follower.session.agent())?.model.facts().name;
        report(&format!("peacrab with {model}, in session {}.", follower.session.name()));
        report("/help lists commands. Ctrl-C stops a turn and Ctrl-D leaves.\n");
    }
    while !follower.is_dismissed {
        let line;
        (editor, line) = match follower.typed_ahead() {
            Some(line) => (editor, Ok(line)),
            None => {
                let prompted = tokio::task::spawn_blocking(move || prompt(editor));
                match within(within(show(&mut reports), follower.dismissal()), prompted).await {
                    Some(prompted) => prompted?,
                    None => break,
                }
            }
        };
        let line = match line {
            Ok(line) if is_blank(&line) => continue,
            Ok(line) => line,
            Err(ReadlineError::Interrupted) => continue,
            Err(ReadlineError::Eof) => break,
            Err(error) => return Err(anyhow::Error::new(error).context("cannot read the terminal")),
        };
        let mut kept = line.clone();
        follower.bus.agent(follower.session.agent())?.tools.secrets.mask(&mut kept);
        _ = editor.add_history_entry(kept).and_then(|_| editor.append_history(&history));
        if let Err(error) = follower.follow(follower.message(line)).await {
            report(&format!("error: {error}"));
        }
        report("");
    }
    follower.leave().await?;
    Ok(ExitCode::SUCCESS)
}

/// What is sent is printed above the line that is being edited. That blocks during a search of the history.
fn print_aside(mut printer: impl ExternalPrinter + Send + 'static) -> mpsc::Sender<String> {
    let (sender, texts) = mpsc::channel();
    std::thread::spawn(move || texts.iter().try_for_each(|text| printer.print(text)));
    sender
}

/// It never ends.
async fn show(reports: &mut Option<(Reports, mpsc::Sender<String>)>) {
    let Some((reports, printer)) = reports else { return std::future::pending().await };
    reports.follow(|words| _ = printer.send(format!("🔔 {}\n\n", harmless(words)))).await;
}

fn prompt(mut editor: DefaultEditor) -> (DefaultEditor, rustyline::Result<String>) {
    let line = if io::stdin().is_terminal() { editor.readline("> ") } else { piped_line() };
    (editor, line)
}

/// The editor would read a line of any length.
fn piped_line() -> rustyline::Result<String> {
    let mut line = Vec::new();
    match io::stdin().lock().take(MAX_MESSAGE_BYTES as u64 + 1).read_until(b'\n', &mut line)? {
        0 => Err(ReadlineError::Eof),
        length if length > MAX_MESSAGE_BYTES => Err(io::Error::other(BusError::TooLarge).into()),
        _ => Ok(io::read_to_string(&line[..])?.trim_end_matches(['\r', '\n']).into()),
    }
}
