//! When a job runs. Nothing here reads a clock.

use std::fmt;

use croner::{
    Cron,
    parser::{CronParser, FixedTimeRule, Seconds, Year},
};
use jiff::{SignedDuration, Span, Timestamp, civil::Time, fmt::temporal::Pieces, tz::TimeZone};
use serde::{Deserialize, Serialize};

use crate::{Error, refuse};

const DAY: SignedDuration = SignedDuration::from_hours(24);
/// A time that passed while the model was writing it still counts.
const SLACK: SignedDuration = SignedDuration::from_mins(1);
/// Room to list every minute, hour, day and month.
const MAX_TEXT_BYTES: usize = 500;

/// The times of a job. This is a stored format.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Timing {
    /// Once.
    At(Timestamp),
    /// At this distance from the first run, whatever the clocks show.
    EverySeconds(u32),
    /// When the local time matches.
    CronExpr(String),
    /// Each day, at the start of the hours and at steps from there.
    Window {
        /// The step.
        minutes: u16,
        /// The start.
        from: Time,
        /// The end, on the next day unless it is after the start.
        until: Time,
    },
}

/// A timing as a user or a model gives it.
#[derive(Default)]
pub struct When {
    /// A time, or how long from now.
    pub at: Option<String>,
    /// An interval. With `at`, that is the first run.
    pub every_seconds: Option<u32>,
    /// A cron expression.
    pub cron_expr: Option<String>,
}

impl When {
    /// The timing, and its first run.
    pub(crate) fn read(self, now: Timestamp, zone: &TimeZone) -> Result<(Timing, Timestamp), Error> {
        if self.at.iter().chain(&self.cron_expr).any(|text| text.len() > MAX_TEXT_BYTES) {
            return refuse(format!(
                "a time or a cron expression may have {MAX_TEXT_BYTES} bytes; use ranges and steps"
            ));
        }
        let at = self.at.map(|text| moment(text.trim(), now, zone)).transpose()?;
        let timing = match (at, self.every_seconds, self.cron_expr) {
            (Some(at), None, None) => Timing::At(at),
            (_, Some(0), None) => return refuse("the interval must be a second or more"),
            (_, Some(seconds), None) => Timing::EverySeconds(seconds),
            (None, None, Some(text)) => {
                check_steps(&text)?;
                cron(&text).map(|_| Timing::CronExpr(text.trim().into()))?
            }
            _ => return refuse("give one of at, every_seconds and cron_expr"),
        };
        let start = Timestamp::from_second(now.as_second()).unwrap_or(now);
        match at.or_else(|| timing.next(start, now, zone)) {
            Some(first) => Ok((timing, first)),
            None => refuse(format!("no date fits {timing}")),
        }
    }
}

impl Timing {
    /// The first run after both the one at `last` and `now`.
    pub(crate) fn next(&self, last: Timestamp, now: Timestamp, zone: &TimeZone) -> Option<Timestamp> {
        let after = now.max(last);
        match self {
            Self::At(_) => None,
            Self::EverySeconds(seconds) => step_past(last, i64::from(*seconds), after),
            Self::CronExpr(text) => {
                let after = Timestamp::from_second(after.as_second()).ok()?.to_zoned_datetime(zone.clone());
                Some(cron(text).ok()?.find_next_occurrence(&after, false).ok()?.timestamp())
            }
            Self::Window { minutes, .. } => self.windows(after, zone).find_map(|(start, end)| {
                if after < start { Some(start) } else { step_past(start, i64::from(*minutes) * 60, after) }
                    .filter(|next| *next < end)
            }),
        }
    }

    /// Whether a run that is late may still be made.
    pub(crate) fn allows(&self, now: Timestamp, zone: &TimeZone) -> bool {
        !matches!(self, Self::Window { .. })
            || self.windows(now, zone).any(|(start, end)| (start..end).contains(&now))
    }

    /// Whether two of its next runs are less than `gap` apart.
    pub(crate) fn is_denser_than(&self, gap: SignedDuration, first: Timestamp, zone: &TimeZone) -> bool {
        let runs: Vec<_> =
            std::iter::successors(Some(first), |last| self.next(*last, *last, zone)).take(100).collect();
        runs.windows(2).any(|pair| pair[1].duration_since(pair[0]) < gap)
    }

    /// The hours of the day before `around`, and of the next days.
    fn windows(&self, around: Timestamp, zone: &TimeZone) -> impl Iterator<Item = (Timestamp, Timestamp)> {
        (zone.to_datetime(around).date() - DAY).series(Span::new().days(1)).take(4).filter_map(move |day| {
            let Self::Window { from, until, .. } = *self else { return None };
            let last_day = if until > from { day } else { day.tomorrow().ok()? };
            zone.to_timestamp(day.to_datetime(from))
                .ok()
                .zip(zone.to_timestamp(last_day.to_datetime(until)).ok())
        })
    }
}

impl fmt::Display for Timing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::At(_) => write!(f, "once"),
            Self::EverySeconds(seconds) => {
                write!(f, "every {:#}", SignedDuration::from_secs((*seconds).into()))
            }
            Self::CronExpr(text) => write!(f, "cron \"{text}\""),
            Self::Window { minutes, from, until } => {
                write!(f, "every {minutes}m, {}-{}", from.strftime("%H:%M"), until.strftime("%H:%M"))
            }
        }
    }
}

/// The first of `start` and its multiples of `seconds` later that lies past `after`.
fn step_past(start: Timestamp, seconds: i64, after: Timestamp) -> Option<Timestamp> {
    let steps = after.duration_since(start).as_secs().checked_div(seconds)? + 1;
    start.checked_add(SignedDuration::from_secs(steps * seconds)).ok()
}

/// As in Vixie cron, a job at fixed hours runs once on the day that the clocks change.
fn cron(text: &str) -> Result<Cron, Error> {
    let parser = CronParser::builder().seconds(Seconds::Optional).year(Year::Disallowed).sloppy_ranges(true);
    parser.fixed_time_rule(FixedTimeRule::NoWildcard).build().parse(text).or_else(|error| {
        refuse(format!(
            "cannot read the cron expression {text:?} ({error}); write minute, hour, day, month and weekday, \
             as in \"0 9 * * 1-5\""
        ))
    })
}

/// A step starts anew with each round of its field, so `*/90` minutes would run hourly.
fn check_steps(text: &str) -> Result<(), Error> {
    let fields: Vec<_> = text.split_whitespace().collect();
    let sizes =
        [(7, "weekdays"), (12, "months"), (31, "days"), (24, "hours"), (60, "minutes"), (60, "seconds")];
    for (field, (size, unit)) in fields.iter().rev().zip(sizes).filter(|_| matches!(fields.len(), 5 | 6)) {
        let mut steps = field.split(',').filter_map(|part| part.split_once('/')?.1.parse::<u64>().ok());
        if let Some(step) = steps.find(|step| *step > size) {
            return refuse(format!(
                "cron cannot step by {step} in a field of {size} {unit}; for an interval, use --every (every_seconds)"
            ));
        }
    }
    Ok(())
}

fn moment(text: &str, now: Timestamp, zone: &TimeZone) -> Result<Timestamp, Error> {
    let here = now.to_zoned_datetime(zone.clone());
    let dated = || {
        let pieces = Pieces::parse(text).ok()?;
        let own = pieces.to_numeric_offset().map(TimeZone::fixed).or(pieces.to_time_zone().ok()?);
        own.as_ref().unwrap_or(zone).to_timestamp(pieces.date().to_datetime(pieces.time()?)).ok()
    };
    let by_the_clock = || {
        let time = Time::strptime("%H:%M", text).ok()?;
        let days = [here.date(), here.date().tomorrow().ok()?];
        days.into_iter().filter_map(|day| zone.to_timestamp(day.to_datetime(time)).ok()).find(|at| *at > now)
    };
    let from_now = || {
        // A span may be written 09:30:00, which here would mean a time.
        let span: Span = Some(text).filter(|it| !it.contains(':'))?.trim_start_matches("in ").parse().ok()?;
        Some(here.checked_add(span).ok()?.timestamp())
    };
    match dated().or_else(by_the_clock).or_else(from_now) {
        Some(at) if now.duration_since(at) <= SLACK => Ok(at),
        Some(_) => refuse(format!("{text} has passed; it is now {}", local(now, zone))),
        None => {
            refuse(format!("cannot read the time {text:?}; write it like 2027-03-01T09:00, 09:00 or 20m"))
        }
    }
}

/// A time as it is confirmed to the user.
pub(crate) fn local(at: Timestamp, zone: &TimeZone) -> String {
    let here = at.to_zoned_datetime(zone.clone());
    here.strftime(if here.second() == 0 { "%a %Y-%m-%d %H:%M %:Q" } else { "%a %Y-%m-%d %H:%M:%S %:Q" })
        .to_string()
}
