//! `sessions move`.

use std::process::ExitCode;

use clap::Args;
use peacrab::{Builder, Destination, Moved};
use peacrab_core::text::plural;

use super::report;

#[derive(Args)]
pub struct Arguments {
    /// Where they go
    #[arg(long, value_enum)]
    to: Destination,
    /// Leave them where they are too
    #[arg(long)]
    keep: bool,
}

pub async fn run(builder: &Builder, &Arguments { to, keep }: &Arguments) -> anyhow::Result<ExitCode> {
    let Moved { sessions, jobs, pairings, charges, left } = builder.relocate(to, keep).await?;
    let counts = [(sessions, "session"), (jobs, "job"), (pairings, "pairing"), (charges, "charge")];
    let (verb, counts) =
        (if keep { "Copied" } else { "Moved" }, counts.map(|(count, noun)| plural(count, noun)));
    report(&format!("{verb} {}.", counts.join(", ")));
    left.iter().for_each(|why| report(&format!("error: left {why}")));
    if !left.is_empty() {
        return Ok(ExitCode::FAILURE);
    } else if to == Destination::Files && !keep {
        report("Remove [cluster] from config.toml to use them.");
    }
    Ok(ExitCode::SUCCESS)
}
