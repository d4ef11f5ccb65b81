use std::{
    io::{self, BufWriter, Write},
    process::ExitCode,
};

use anyhow::Context;
use clap::{Args, Subcommand};
use jiff::{Timestamp, fmt::temporal::DateTimePrinter, tz::TimeZone};
use peacrab::{MAIN_AGENT, Peacrab, SessionKey};
use peacrab_core::{
    Anchor, JournalError, Listing, Log, Store, Turn, Turns, delete_with_helpers, read_recent, text::preview,
};
use serde::{Serialize, Serializer};

use super::{print_text, report};

#[derive(Args)]
pub struct Arguments {
    #[command(subcommand)]
    action: Action,
    /// The agent whose sessions these are
    #[arg(long, short, global = true, default_value = MAIN_AGENT)]
    agent: String,
}

#[derive(Subcommand)]
enum Action {
    /// List the sessions, latest first
    List {
        /// Print them as one JSON list
        #[arg(long)]
        json: bool,
    },
    /// Print a whole conversation, compacted parts included
    Show { session: String },
    /// Print a session's journal, as JSON lines
    Export { session: String },
    /// Delete a session, its sub-agents' journals, its history log and its part of the search index
    Delete { session: String },
    /// Move the sessions, jobs and pairings of all agents into the cluster, or back into the home folder
    #[cfg(feature = "cluster")]
    Move(super::relocate::Arguments),
}

pub async fn run(Arguments { action, agent }: Arguments) -> anyhow::Result<ExitCode> {
    let builder = Peacrab::builder()?;
    let store = &**builder.journals();
    let (workspace, timezone, key) =
        (builder.workspace(&agent)?, builder.timezone()?, |name| SessionKey::new(&agent, name));
    match &action {
        Action::List { json } => list(store, &agent, &timezone, *json).await?,
        Action::Show { session } => {
            let log = open(store, &key(session)).await?;
            let mut turns = Turns::from(&*log, Anchor::default()).await?;
            while let Some(turn) = turns.next().await? {
                print_text(&conversation(&turn))?;
            }
            turns.rest().open_turn().map_or(Ok(()), |turn| print_text(&conversation(turn)))?;
        }
        Action::Export { session } => {
            let (log, write) = (open(store, &key(session)).await?, |text: &[u8]| {
                super::unless_unread(io::stdout().write_all(text))
            });
            write(peacrab_store::header().as_bytes())?;
            let step = log.page() * 16;
            for start in (0..log.end()).step_by(step as usize) {
                for record in log.read(start..start + step).await? {
                    write(&[&record, &b"\n"[..]].concat())?;
                }
            }
        }
        #[cfg(feature = "cluster")]
        Action::Move(arguments) => return super::relocate::run(&builder, arguments).await,
        Action::Delete { session } => {
            let key = key(session);
            let scope = match read_recent(&*open(store, &key).await?).await {
                Err(JournalError::Storage(why)) => {
                    log::warn!("if it was a guest's, its history log stays, since it cannot be read: {why}");
                    Default::default()
                }
                transcript => transcript?.scope.unwrap_or_default(),
            };
            delete_with_helpers(store, &key).await.with_context(|| format!("cannot delete {key}"))?;
            workspace
                .memory
                .purge(&scope, &key)
                .context("the session is deleted, but not its traces in the memory")?;
            report(&format!("Deleted {key}. Facts that were saved from it stay in memory/."));
        }
    }
    Ok(ExitCode::SUCCESS)
}

pub async fn open(store: &dyn Store, key: &SessionKey) -> anyhow::Result<Box<dyn Log>> {
    store
        .read(key)
        .await?
        .with_context(|| format!("there is no session {key}; `peacrab sessions list` names them"))
}

async fn list(store: &dyn Store, agent: &str, timezone: &TimeZone, json: bool) -> anyhow::Result<()> {
    let mut sessions = store.list(agent).await?;
    sessions.sort_unstable_by_key(|session| std::cmp::Reverse(session.updated));
    let mut out = BufWriter::with_capacity(1 << 16, io::stdout().lock());
    let written = match json {
        true => write_json(&mut out, &sessions),
        false => sessions.iter().try_for_each(|session| write_line(&mut out, session, timezone)),
    };
    // Freeing a great many keys takes longer than ending the process does.
    std::mem::forget(sessions);
    Ok(super::unless_unread(written.and_then(|()| out.flush()))?)
}

fn write_json(out: &mut impl Write, sessions: &[Listing]) -> io::Result<()> {
    #[derive(Serialize)]
    struct Row<'a> {
        session: &'a str,
        updated: Timestamp,
        bytes: u64,
    }
    let rows = sessions.iter().map(|it| Row { session: it.key.name(), updated: it.updated, bytes: it.end });
    serde_json::Serializer::new(&mut *out).collect_seq(rows)?;
    writeln!(out)
}

fn write_line(out: &mut impl Write, session: &Listing, timezone: &TimeZone) -> io::Result<()> {
    // The usual printer is several times as quick as `strftime`, and the seconds are cut off.
    let mut time = String::with_capacity(32);
    _ = DateTimePrinter::new()
        .separator(b' ')
        .precision(Some(0))
        .print_datetime(&timezone.to_datetime(session.updated), &mut time);
    write!(out, "{}  {:>7} KB  ", &time[..time.len() - 3], session.end.div_ceil(1000))?;
    match session.key.name() {
        name if name.bytes().all(|byte| byte.is_ascii_graphic() && !b"\\'\"".contains(&byte)) => {
            writeln!(out, "{name}")
        }
        name => writeln!(out, "{}", name.escape_debug()),
    }
}

fn conversation(turn: &Turn) -> String {
    let mut lines = vec![format!("[{}]", turn.message.local_time)];
    lines.extend(turn.message.words().lines().map(|line| format!("> {line}")));
    lines.extend(
        turn.message
            .attachments
            .iter()
            .filter(|it| it.is_image())
            .map(|image| format!("> [Image {}]", image.name)),
    );
    for round in &turn.rounds {
        lines.extend(Some(round.reply.text().trim().to_owned()).filter(|text| !text.is_empty()));
        lines.extend(
            round.reply.calls().map(|call| format!("· {} {}", call.name, preview(&call.arguments, 100))),
        );
    }
    lines.extend(
        turn.command_output.iter().chain(turn.ending.iter().flat_map(|ending| &ending.notice)).cloned(),
    );
    lines.join("\n") + "\n"
}
