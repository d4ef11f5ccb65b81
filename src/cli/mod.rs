//! The command line: one file for each subcommand.

mod ask;
mod chat;
#[cfg(feature = "completions")]
mod completions;
#[cfg(feature = "schedules")]
mod cron;
#[cfg(feature = "setup")]
mod doctor;
#[cfg(feature = "eval")]
mod eval;
pub mod footprint;
mod grants;
#[cfg(feature = "import")]
mod import;
#[cfg(feature = "setup")]
mod init;
#[cfg(feature = "api")]
mod listener;
mod local;
mod logger;
#[cfg(feature = "page")]
mod page;
mod pair;
#[cfg(feature = "cluster")]
mod relocate;
mod serve;
#[cfg(feature = "setup")]
#[cfg_attr(windows, path = "service/windows.rs")]
mod service;
mod sessions;
#[cfg(feature = "skills")]
mod skills;
mod terminal;
mod tool;
mod trace;
mod usage;

use std::{
    io::{self, IsTerminal, Write},
    process::ExitCode,
};

use clap::{Args, Parser, Subcommand};
use peacrab::{MAIN_AGENT, Peacrab, SessionKey};
use peacrab_gateway::random_id;

use self::terminal::{Follower, Screen};

/// A personal AI agent. With no command, chat in the terminal.
#[derive(Parser)]
#[command(version, args_conflicts_with_subcommands = true)]
pub struct Arguments {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    chat: Conversation,
}

#[derive(Subcommand)]
enum Command {
    /// Choose a model and test its key, then connect a chat app. With options, it asks nothing
    #[cfg(feature = "setup")]
    Init(init::Arguments),
    /// Check the configuration, models, chat apps, MCP servers, sandbox and disk
    #[cfg(feature = "setup")]
    Doctor,
    /// Run one turn: the answer goes to stdout, progress to stderr
    Ask(ask::Arguments),
    /// Serve the web page, the API, chat apps and schedules
    Serve,
    /// Have systemd or launchd keep the server running
    #[cfg(feature = "setup")]
    Service(service::Arguments),
    /// Print a link that signs you in to the web page of the running server
    #[cfg(feature = "page")]
    Page,
    /// Download a model to run on this machine
    Download(local::Arguments),
    /// Print the timeline of a turn
    Trace(trace::Arguments),
    /// List, show, export, delete or move sessions
    Sessions(sessions::Arguments),
    /// List, add, accept or remove skills
    #[cfg(feature = "skills")]
    Skills(skills::Arguments),
    /// List, add or remove reminders, scheduled work and background tasks
    #[cfg(feature = "schedules")]
    Cron(cron::Arguments),
    /// Run test cases against a model
    #[cfg(feature = "eval")]
    Eval(eval::Arguments),
    /// List, approve or revoke the people who asked to chat
    Pair(pair::Arguments),
    /// List, add or revoke what tools may do unasked
    Grants(grants::Arguments),
    /// Move in from OpenClaw, nanobot or PicoClaw
    #[cfg(feature = "import")]
    Import(import::Arguments),
    /// Show tokens and cost
    Usage(usage::Arguments),
    /// List, explain or run tools, without a model
    Tool(tool::Arguments),
    /// Print the completions for a shell
    #[cfg(feature = "completions")]
    Completions { shell: clap_complete::Shell },
    /// Write the man pages to a folder, such as ~/.local/share/man/man1
    #[cfg(feature = "completions")]
    Man { folder: std::path::PathBuf },
}

/// Whom to talk to.
#[derive(Args)]
struct Conversation {
    /// The session to carry on or start [default: a new one]
    #[arg(long, short, value_parser = clap::builder::NonEmptyStringValueParser::new())]
    session: Option<String>,
    /// The agent
    #[arg(long, short, default_value = MAIN_AGENT)]
    agent: String,
    /// A provider/model to use in place of the agent's own
    #[arg(long, short)]
    model: Option<String>,
    /// Download a local model without asking, if one is needed
    #[arg(long)]
    download: bool,
}

impl Arguments {
    pub async fn run(self) -> anyhow::Result<ExitCode> {
        logger::install(matches!(self.command, Some(Command::Serve)));
        match self.command {
            None => chat::run(self.chat).await,
            #[cfg(feature = "setup")]
            Some(Command::Init(arguments)) => init::run(arguments).await,
            #[cfg(feature = "setup")]
            Some(Command::Doctor) => doctor::run().await,
            Some(Command::Ask(arguments)) => ask::run(arguments).await,
            Some(Command::Serve) => serve::run().await,
            #[cfg(feature = "setup")]
            Some(Command::Service(arguments)) => service::run(arguments),
            #[cfg(feature = "page")]
            Some(Command::Page) => page::run().await,
            Some(Command::Download(arguments)) => local::download(arguments).await,
            Some(Command::Trace(arguments)) => trace::run(arguments).await,
            Some(Command::Sessions(arguments)) => sessions::run(arguments).await,
            #[cfg(feature = "skills")]
            Some(Command::Skills(arguments)) => skills::run(arguments),
            #[cfg(feature = "schedules")]
            Some(Command::Cron(arguments)) => cron::run(arguments).await,
            #[cfg(feature = "eval")]
            Some(Command::Eval(arguments)) => eval::run(arguments).await,
            Some(Command::Pair(arguments)) => pair::run(arguments).await,
            Some(Command::Grants(arguments)) => grants::run(arguments),
            #[cfg(feature = "import")]
            Some(Command::Import(arguments)) => import::run(arguments).await,
            Some(Command::Usage(arguments)) => usage::run(arguments).await,
            Some(Command::Tool(arguments)) => tool::run(arguments).await,
            #[cfg(feature = "completions")]
            Some(Command::Completions { shell }) => completions::script(shell),
            #[cfg(feature = "completions")]
            Some(Command::Man { folder }) => completions::man_pages(&folder),
        }
    }
}

impl Conversation {
    async fn start(self, screen: Screen) -> anyhow::Result<Follower> {
        let builder = Peacrab::builder()?.only_agent(&self.agent);
        let builder = self.model.iter().fold(builder, |builder, model| builder.model(model));
        local::prepare(&builder, &self.agent, self.download).await?;
        let peacrab = builder.build()?;
        let session =
            SessionKey::new(&self.agent, &self.session.unwrap_or_else(|| format!("cli-{}", random_id())));
        Ok(Follower::new(peacrab.bus().clone(), session, self.model, screen))
    }
}

/// Writes text that came from a model or a file to stdout: as it is, unless a terminal would obey it.
fn print_text(text: &str) -> io::Result<()> {
    if io::stdout().is_terminal() { print(&terminal::harmless(text)) } else { print(text) }
}

/// Writes a line to stdout.
fn print(line: &str) -> io::Result<()> {
    unless_unread(writeln!(io::stdout(), "{line}"))
}

/// A reader that has had enough, like `head`, is not an error.
fn unless_unread(written: io::Result<()>) -> io::Result<()> {
    written.or_else(|error| if error.kind() == io::ErrorKind::BrokenPipe { Ok(()) } else { Err(error) })
}

/// Writes a line to stderr, if it is still there.
pub fn report(line: &str) {
    _ = writeln!(io::stderr(), "{}", terminal::harmless(line));
}
