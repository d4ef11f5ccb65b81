//! Daily bars, and the one place where every source's are checked.

use std::fmt;

use jiff::{Timestamp, civil::Date};
use rust_decimal::{Decimal, RoundingStrategy};

use crate::symbol::Symbol;

/// The longest that Shanghai has been closed, for the New Year of 1999.
const LONGEST_HOLIDAY: i32 = 20;
/// Bars of a stock that lie further apart are taken for a broken reply, not for a suspension.
const LONGEST_SUSPENSION: i32 = 730;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Bar {
    pub date: Date,
    pub open: Decimal,
    pub high: Decimal,
    pub low: Decimal,
    pub close: Decimal,
    pub volume: Option<Decimal>,
}

impl Bar {
    /// A price that is missing is 0, as many vendors write it anyway.
    pub fn new(date: Date, prices: [Option<Decimal>; 4], volume: Option<Decimal>) -> Self {
        let [open, high, low, close] = prices.map(Option::unwrap_or_default);
        Self { date, open, high, low, close, volume }
    }

    pub fn prices(&self) -> [Decimal; 4] {
        [self.open, self.high, self.low, self.close]
    }

    /// A price that an absurd factor takes out of bounds is missing.
    pub fn reprice(&mut self, change: impl Fn(Decimal) -> Decimal) {
        if !self.lacks_a_price() {
            [self.open, self.high, self.low, self.close] =
                self.prices().map(|price| bounded(change(price)).unwrap_or_default());
        }
    }

    fn lacks_a_price(&self) -> bool {
        self.prices().iter().any(Decimal::is_zero)
    }

    /// Old records have a close a little outside the day's range. More than 2% is a misread column.
    fn is_possible(&self) -> bool {
        let (top, bottom) = (self.open.max(self.close), self.open.min(self.close));
        let stray = (top - self.high).max(self.low - bottom);
        self.low <= self.high && (stray <= Decimal::ZERO || stray * Decimal::from(50) <= self.high.abs())
    }
}

/// What has been done about dividends and splits. The later, the better for finding gaps.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Adjustment {
    Raw,
    Backward,
    Unstated,
    Forward,
    /// An index has no dividends.
    Needless,
}

impl Adjustment {
    /// For programs.
    pub fn word(self) -> &'static str {
        match self {
            Self::Raw | Self::Needless => "none",
            Self::Backward => "backward",
            Self::Unstated => "unknown",
            Self::Forward => "forward",
        }
    }
}

impl fmt::Display for Adjustment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Raw => "unadjusted (不复权)",
            Self::Backward => "backward-adjusted (后复权)",
            Self::Unstated => "adjustment not stated",
            Self::Forward => "forward-adjusted (前复权)",
            Self::Needless => "index, no adjustment",
        })
    }
}

/// The bars of one security.
#[derive(Clone, Debug)]
pub struct Series {
    pub name: Option<String>,
    /// A service, or a file.
    pub source: String,
    pub adjustment: Adjustment,
    /// Of the smallest price step.
    pub decimals: u32,
    /// When the source's figures were current.
    pub as_of: Timestamp,
    /// Once checked: one for each day of trading, oldest first, in whole price steps.
    pub bars: Vec<Bar>,
    /// The days that the source lists without usable prices.
    pub blanks: Vec<Date>,
}

impl Series {
    pub fn new(
        symbol: &Symbol,
        source: &str,
        adjustment: Adjustment,
        as_of: Timestamp,
        bars: Vec<Bar>,
    ) -> Self {
        let adjustment = if symbol.is_index() { Adjustment::Needless } else { adjustment };
        let (source, decimals) = (source.into(), symbol.decimals());
        Self { name: None, source, adjustment, decimals, as_of, bars, blanks: Vec::new() }
    }

    pub fn named(self, name: Option<&str>) -> Self {
        Self { name: name.map(crate::names::tidy).filter(|name| !name.is_empty()), ..self }
    }

    /// Drops all that could pass for a gap and is none, and all after `end`. Refuses what makes no sense.
    pub fn checked(mut self, end: Date) -> Result<Self, String> {
        self.bars.retain(|bar| bar.date <= end);
        self.bars.sort_by_key(|bar| bar.date);
        self.bars.dedup();
        if let Some(pair) = self.bars.windows(2).find(|pair| pair[0].date == pair[1].date) {
            return Err(format!(
                "{} has two different bars; one security's daily bars are needed",
                pair[0].date
            ));
        }
        self.drop_suspensions();
        let is_impossible = |bar: &&Bar| !bar.lacks_a_price() && !bar.is_possible();
        if let Some(first) = self.bars.iter().find(is_impossible)
            && self.bars.iter().filter(is_impossible).count() * 10 > self.bars.len()
        {
            return Err(format!("prices lie outside the day's high and low, first on {}", first.date));
        }
        let blanks = self.bars.extract_if(.., |bar| bar.lacks_a_price() || !bar.is_possible());
        self.blanks = blanks.map(|bar| bar.date).collect();
        let are_daily = self.bars.windows(2).any(|pair| days_between(pair[0].date, pair[1].date) == 1);
        if self.bars.len() > 5 && !are_daily {
            return Err("its bars are not daily".into());
        }
        let longest =
            if self.adjustment == Adjustment::Needless { LONGEST_HOLIDAY } else { LONGEST_SUSPENSION };
        let torn = self.bars.windows(2).rposition(|pair| days_between(pair[0].date, pair[1].date) > longest);
        self.bars.drain(..torn.map_or(0, |at| at + 1));
        self.round();
        Ok(self)
    }

    /// Vendors fill a suspension with bars of no volume. Some never give an index's volume.
    fn drop_suspensions(&mut self) {
        let has_volume = self.bars.iter().any(|bar| bar.volume.is_some_and(|volume| !volume.is_zero()));
        let is_stock = self.adjustment != Adjustment::Needless;
        self.bars.retain(|bar| {
            bar.volume != Some(Decimal::ZERO) || !has_volume || !is_stock && bar.high != bar.low
        });
    }

    /// In whole steps, the noise of floats and of adjustment can neither open a gap nor miss a touch.
    fn round(&mut self) {
        for bar in &mut self.bars {
            bar.reprice(|price| round(price, self.decimals));
            (bar.high, bar.low) =
                (bar.high.max(bar.open).max(bar.close), bar.low.min(bar.open).min(bar.close));
        }
    }

    /// Whether trading may have gone unrecorded between two bars.
    pub fn has_hole(&self, earlier: &Bar, later: &Bar) -> bool {
        let next_blank = self.blanks.get(self.blanks.partition_point(|blank| *blank < earlier.date));
        days_between(earlier.date, later.date) > LONGEST_HOLIDAY
            || next_blank.is_some_and(|it| *it < later.date)
    }

    /// The date of the last bar, if its day's trading was not over.
    pub fn unfinished(&self, symbol: &Symbol) -> Option<Date> {
        let (date, exchange) = (self.bars.last()?.date, symbol.exchange);
        let as_of = exchange.local(self.as_of);
        (as_of.date() == date && as_of.time() < exchange.settles_at()).then_some(date)
    }
}

/// Adjusts bars, oldest first, so that each closes at its adjusted close. The factor changes only when
/// it must: one for each bar would turn the noise in those closes into gaps.
pub fn follow_closes(bars: &mut [Bar], adjusted: &[Option<Decimal>]) {
    let mut factor = Decimal::ONE;
    for (bar, close) in bars.iter_mut().zip(adjusted).rev() {
        if let Some(close) = close
            && bar.close.saturating_mul(factor).saturating_sub(*close).abs()
                > Decimal::new(6, 3).max(close * Decimal::new(1, 5))
        {
            factor = close.checked_div(bar.close).unwrap_or(factor);
        }
        bar.reprice(|price| price.saturating_mul(factor));
    }
}

pub fn round(price: Decimal, decimals: u32) -> Decimal {
    let mut rounded = price.round_dp_with_strategy(decimals, RoundingStrategy::MidpointAwayFromZero);
    rounded.rescale(decimals);
    rounded
}

/// A number in a vendor's reply.
pub fn decimal(text: &str) -> Option<Decimal> {
    bounded(text.parse().or_else(|_| Decimal::from_scientific(text)).ok()?)
}

/// No real number comes near the limit, which keeps sums from overflowing.
pub fn bounded(number: Decimal) -> Option<Decimal> {
    (number.abs() < Decimal::from(1u64 << 60)).then_some(number)
}

/// Such as +1.25%.
pub fn change(from: Decimal, to: Decimal) -> Option<String> {
    (from > Decimal::ZERO).then(|| format!("{:+.2}%", (float(to) / float(from) - 1.0) * 100.0))
}

pub fn float(number: Decimal) -> f64 {
    number.to_string().parse().expect("a decimal is a number")
}

pub fn days_between(earlier: Date, later: Date) -> i32 {
    (later.duration_since(earlier).as_hours() / 24) as i32
}
