//! Dates and numbers as people and spreadsheets write them.

use jiff::{
    civil::{Date, Time},
    fmt::temporal::Pieces,
};
use rust_decimal::Decimal;

use crate::{
    bars::{bounded, decimal},
    names::narrow,
    symbol::Exchange,
};

/// Of day and month, in dates that end with the year.
#[derive(Clone, Copy, PartialEq)]
pub enum Order {
    DayFirst,
    MonthFirst,
    Unknown,
}

impl Order {
    /// The one that reads more of `dates`: a day past the twelfth settles it.
    pub fn of<'a>(dates: impl Iterator<Item = &'a str> + Clone) -> Self {
        let unclear = dates.filter(|text| date(text, Self::Unknown).is_none());
        let read = |order| unclear.clone().filter(|text| date(text, order).is_some()).count();
        match read(Self::DayFirst).cmp(&read(Self::MonthFirst)) {
            std::cmp::Ordering::Greater => Self::DayFirst,
            std::cmp::Ordering::Less => Self::MonthFirst,
            std::cmp::Ordering::Equal => Self::Unknown,
        }
    }
}

/// A time or a weekday after it is ignored. The year must have four digits.
pub fn date(text: &str, order: Order) -> Option<Date> {
    const MONTHS: [&str; 12] =
        ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"];
    if let Ok(date) = text.parse() {
        return Some(date);
    }
    let text = narrow(text).to_lowercase();
    let named = MONTHS.iter().position(|month| text.contains(month)).map(|at| (at + 1).to_string());
    let numbers: Vec<_> = text.split(|c: char| !c.is_ascii_digit()).filter(|it| !it.is_empty()).collect();
    let (year, month, day) = match (&numbers[..], named.as_deref(), order) {
        (&[all, ..], None, _) if all.len() == 8 => (&all[..4], &all[4..6], &all[6..]),
        (&[year, day, ..], Some(month), _) if year.len() == 4 => (year, month, day),
        (&[day, year, ..], Some(month), _) => (year, month, day),
        (&[year, month, day, ..], None, _) if year.len() == 4 => (year, month, day),
        (&[day, month, year, ..], None, Order::DayFirst) => (year, month, day),
        (&[month, day, year, ..], None, Order::MonthFirst) => (year, month, day),
        _ => return None,
    };
    Date::new(year.parse().ok().filter(|year| *year >= 1000)?, month.parse().ok()?, day.parse().ok()?).ok()
}

/// The day at the exchange of a moment with an offset. Midnight only labels a day, whatever its offset.
pub fn local_date(text: &str, exchange: Exchange) -> Option<Date> {
    let (moment, written) = (text.parse().ok()?, Pieces::parse(text).ok()?.time()?);
    (written != Time::midnight()).then(|| exchange.local(moment).date())
}

/// The decimal mark of a table, from its prices; an error names one that could be read either way.
pub fn decimal_mark<'a>(prices: impl Iterator<Item = &'a str>) -> Result<char, &'a str> {
    let (mut unclear, mut has_point) = (None, false);
    for price in prices {
        let Some(at) = price.rfind(['.', ',']) else { continue };
        let digits = price[at + 1..].bytes().take_while(u8::is_ascii_digit).count();
        let mark = char::from(price.as_bytes()[at]);
        if digits != 3 || price[..at].contains(if mark == '.' { ',' } else { '.' }) || price.starts_with('0')
        {
            return Ok(mark);
        }
        has_point |= mark == '.';
        unclear = unclear.or(Some(price));
    }
    unclear.filter(|_| !has_point).map_or(Ok('.'), Err)
}

/// Whether a cell stands for no value.
pub fn is_missing(text: &str) -> bool {
    text.chars().all(|c| "-–—".contains(c))
        || ["null", "none", "nan", "na", "n/a", "#n/a"].iter().any(|word| word.eq_ignore_ascii_case(text))
}

/// With its thousands grouped, a currency, or a multiple such as 万 or M.
pub fn number(text: &str, mark: char) -> Option<Decimal> {
    const MULTIPLES: [(char, u32); 5] =
        [('K', 1000), ('万', 10_000), ('M', 1_000_000), ('亿', 100_000_000), ('B', 1_000_000_000)];
    if let Some(plain) = decimal(text).filter(|_| mark == '.') {
        return Some(plain);
    }
    let text = narrow(text).replace('−', "-");
    let text =
        text.trim_start_matches("HK").trim_matches(|c: char| c.is_whitespace() || "$¥￥€£元".contains(c));
    let multiple = MULTIPLES.iter().find_map(|(sign, times)| Some((text.strip_suffix(*sign)?, *times)));
    let (text, times) = multiple.unwrap_or((text, 1));
    let (whole, fraction) = text.split_once(mark).unwrap_or((text, "0"));
    let groups: Vec<_> = whole.split(|c: char| c.is_whitespace() || ".,'’".contains(c)).collect();
    let is_grouped = groups[1..].iter().all(|group| group.len() == 3);
    bounded(
        decimal(&format!("{}.{fraction}", groups.concat())).filter(|_| is_grouped)? * Decimal::from(times),
    )
}
