//! Reads and writes the ways in which people and programs spell dates.

use jiff::{
    SignedDuration,
    civil::{DateTime, date},
};

use super::{DateOrder, DateStyle, TimeError};

const EPOCH: DateTime = date(1970, 1, 1).at(0, 0, 0, 0);
const END_OF_DAY: [i8; 3] = [23, 59, 59];
const MONTHS: [&str; 12] = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
];

/// One cell of a time column.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Stamp {
    Number(f64),
    Date { seconds: i64, style: DateStyle },
}

/// Reads a number or a date. `order` settles dates such as `01/02/2024`.
pub(crate) fn parse_stamp(text: &str, order: Option<DateOrder>) -> Result<Stamp, TimeError> {
    if let Some(number) = text.parse().ok().filter(|number: &f64| number.is_finite()) {
        return Ok(Stamp::Number(number + 0.0));
    }
    let unreadable = || TimeError::Unreadable(text.into());
    let (day_text, before_time, time_text) = split_time(text);
    let ([year, month, day], order, separator) = match parse_day(day_text, order) {
        Some(Day::Certain(parts, order, separator)) => (parts, order, separator),
        Some(Day::Ambiguous) => return Err(TimeError::Ambiguous(text.into())),
        None => return Err(unreadable()),
    };
    let ([hour, minute, second], seconds, offset_minutes) = match before_time {
        Some(_) => parse_time(time_text).ok_or_else(unreadable)?,
        None => (END_OF_DAY, false, None),
    };
    let moment = DateTime::new(year, month as i8, day as i8, hour, minute, second, 0)
        .map_err(|_| TimeError::NoSuchDate(text.into()))?;
    let style = DateStyle { order, separator, before_time, seconds, offset_minutes };
    let offset = 60 * i64::from(offset_minutes.unwrap_or(0));
    Ok(Stamp::Date { seconds: moment.duration_since(EPOCH).as_secs() - offset, style })
}

/// Splits before the hour, which is the run of digits that ends at the first colon.
fn split_time(text: &str) -> (&str, Option<char>, &str) {
    let Some((head, _)) = text.split_once(':') else { return (text, None, "") };
    let day = head.trim_end_matches(|c: char| c.is_ascii_digit());
    let joint = if day.ends_with(['T', 't']) { 'T' } else { ' ' };
    (day.trim_end_matches(['T', 't', ' ', ',']), Some(joint), &text[day.len()..])
}

enum Day {
    Certain([i16; 3], DateOrder, char),
    Ambiguous,
}

fn parse_day(text: &str, order: Option<DateOrder>) -> Option<Day> {
    let mut parts = text.split(['-', '/', '.', ' ', ',']).filter(|part| !part.is_empty());
    let (a, b, c) = (parts.next()?, parts.next()?, parts.next()?);
    if parts.next().is_some() {
        return None;
    }
    let separator = text.chars().find(|c| matches!(c, '-' | '/' | '.')).unwrap_or('-');
    let year = |part: &str| part.parse::<i16>().ok().filter(|_| part.len() == 4);
    let small = |part: &str| {
        let digits = ["st", "nd", "rd", "th"].iter().find_map(|end| part.strip_suffix(end));
        digits.unwrap_or(part).parse::<i16>().ok().filter(|number| (0..100).contains(number))
    };
    if let Some(year) = year(a) {
        let month = small(b).or_else(|| month_named(b))?;
        return Some(Day::Certain([year, month, small(c)?], DateOrder::YearFirst, separator));
    }
    let year = year(c)?;
    if let Some((month, day)) = month_named(a).zip(small(b)).or(month_named(b).zip(small(a))) {
        return Some(Day::Certain([year, month, day], DateOrder::YearFirst, '-'));
    }
    let (a, b) = (small(a)?, small(b)?);
    let order = match order {
        Some(order) => order,
        None if a > 12 => DateOrder::DayFirst,
        None if b > 12 => DateOrder::MonthFirst,
        None if a == b => return Some(Day::Certain([year, a, b], DateOrder::YearFirst, '-')),
        None => return Some(Day::Ambiguous),
    };
    let (month, day) = if order == DateOrder::DayFirst { (b, a) } else { (a, b) };
    Some(Day::Certain([year, month, day], order, separator))
}

fn month_named(text: &str) -> Option<i16> {
    let starts =
        |month: &&str| month.get(..text.len()).is_some_and(|m| m.eq_ignore_ascii_case(text));
    MONTHS.iter().position(starts).filter(|_| text.len() >= 3).map(|index| index as i16 + 1)
}

/// Reads `14:30`, `2:30 PM` or `14:30:05.120+01:00`: the time, whether it has seconds, its offset.
fn parse_time(text: &str) -> Option<([i8; 3], bool, Option<i16>)> {
    let end = text.find(|c: char| !c.is_ascii_digit() && c != ':' && c != '.');
    let (digits, suffix) = text.split_at(end.unwrap_or(text.len()));
    let mut parts = digits.split('.').next()?.split(':').map(|part| part.parse::<i8>().ok());
    let (mut hour, minute, second) = (parts.next()??, parts.next()??, parts.next());
    let mut offset = None;
    match suffix.trim().to_ascii_lowercase().as_str() {
        "" => {}
        "am" | "a.m." if hour <= 12 => hour %= 12,
        "pm" | "p.m." if hour <= 12 => hour = hour % 12 + 12,
        "z" | "utc" | "gmt" => offset = Some(0),
        zone => offset = Some(parse_offset(zone)?),
    }
    Some(([hour, minute, second.unwrap_or(Some(0))?], second.is_some(), offset))
}

fn parse_offset(zone: &str) -> Option<i16> {
    let digits = zone.strip_prefix(['+', '-'])?.replace(':', "");
    let (hours, minutes) = digits.split_at_checked(2)?;
    let minutes = if minutes.is_empty() { 0 } else { minutes.parse::<u8>().ok()? };
    let total = i16::from(hours.parse::<u8>().ok()?) * 60 + i16::from(minutes);
    Some(if zone.starts_with('-') { -total } else { total })
}

pub(super) fn format(seconds: i64, style: DateStyle) -> String {
    let local = seconds.saturating_add(60 * i64::from(style.offset_minutes.unwrap_or(0)));
    let moment = EPOCH.saturating_add(SignedDuration::from_secs(local));
    let (year, month, day, s) = (moment.year(), moment.month(), moment.day(), style.separator);
    let mut text = match style.order {
        DateOrder::YearFirst => format!("{year:04}{s}{month:02}{s}{day:02}"),
        DateOrder::DayFirst => format!("{day:02}{s}{month:02}{s}{year:04}"),
        DateOrder::MonthFirst => format!("{month:02}{s}{day:02}{s}{year:04}"),
    };
    let [hour, minute, second] = [moment.hour(), moment.minute(), moment.second()];
    if style.before_time.is_none() && [hour, minute, second] == END_OF_DAY {
        return text;
    }
    text += &format!("{}{hour:02}:{minute:02}", style.before_time.unwrap_or(' '));
    if style.seconds || second != 0 {
        text += &format!(":{second:02}");
    }
    match style.offset_minutes {
        None => text,
        Some(0) => text + "Z",
        Some(offset) => {
            let sign = if offset < 0 { '-' } else { '+' };
            format!("{text}{sign}{:02}:{:02}", offset.abs() / 60, offset.abs() % 60)
        }
    }
}
