use std::{collections::BTreeMap, process::ExitCode};

use clap::{Args, ValueEnum};
use jiff::ToSpan;
use peacrab::{Peacrab, Usage};
use peacrab_core::{Clock, SystemClock, Tally};
use serde_json::json;

use super::{print, print_text};

#[derive(Args)]
pub struct Arguments {
    /// What each row stands for
    #[arg(long, value_enum, default_value = "day")]
    by: Grouping,
    /// How many days to cover, up to today
    #[arg(long, default_value_t = 30)]
    days: u16,
    /// Print the rows as one JSON list
    #[arg(long)]
    json: bool,
}

#[derive(Clone, Copy, ValueEnum)]
enum Grouping {
    Day,
    Agent,
    Session,
    Model,
}

pub async fn run(Arguments { by, days, json }: Arguments) -> anyhow::Result<ExitCode> {
    let builder = Peacrab::builder()?;
    let (ledger, today) =
        (&**builder.ledger(), SystemClock.now().to_zoned_datetime(builder.timezone()?).date());
    let (mut groups, mut total) = (BTreeMap::<String, Tally>::new(), Tally::default());
    for day in today.series(-1.day()).take(days.into()) {
        for charge in ledger.charges(day).await.map_err(anyhow::Error::msg)? {
            let name = match by {
                Grouping::Day => day.to_string(),
                Grouping::Agent => charge.agent,
                Grouping::Session => format!("{}/{}", charge.agent, charge.session),
                Grouping::Model => charge.model,
            };
            groups.entry(name).or_default().add(charge.usage);
            total.add(charge.usage);
        }
    }
    if json {
        let rows =
            groups.iter().map(|(name, it)| json!({"name": name, "calls": it.calls, "usage": it.usage}));
        print(&json!(rows.collect::<Vec<_>>()).to_string())?;
        return Ok(ExitCode::SUCCESS);
    }
    print(&format!("{:>7} {:>12} {:>12} {:>10} {:>11}", "calls", "tokens in", "cached", "out", "US$"))?;
    groups.iter().try_for_each(|(name, tally)| print_text(&row(name, tally)))?;
    print(&row("total", &total))?;
    Ok(ExitCode::SUCCESS)
}

fn row(name: &str, &Tally { calls, unpriced, usage }: &Tally) -> String {
    let Usage { input, cache_read, output, usd, .. } = usage;
    let remark = if unpriced > 0 { format!(" ({unpriced} of no known price)") } else { String::new() };
    format!(
        "{calls:>7} {input:>12} {cache_read:>12} {output:>10} {:>11.4}  {name}{remark}",
        usd.unwrap_or(0.0)
    )
}
