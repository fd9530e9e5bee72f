//! Watches the cells that are not read for words that would change what a value means.
//!
//! Headers come in every wording and language, so a column's content decides. Nothing is guessed
//! from it: the row is unreadable until a mapping gives the column a role, or ignores it.

use super::{
    super::{
        Role, cell,
        channel::{Channel, looks_like_unit},
        draft::{Precision, When},
        qualifier::{Comparator, Specimen, Status, has_any, padded_words},
    },
    columns::Columns,
};
use crate::{
    DateOrder, TimeUnit,
    catalogue::{Conversion, Kind},
    clock::{Stamp, hours, parse_stamp},
};

/// A column that is not read, or in a wide table one that is read as a variable of its own.
pub(super) struct Watch {
    pub column: usize,
    /// Whether its cells are events too, so that only the plainest signs count.
    is_variable: bool,
    header: Header,
}

#[derive(Clone, Copy, PartialEq)]
enum Header {
    Plain,
    Status,
    /// `Cancelled` or `Valid`, with the answer that voids a result.
    Voids(bool),
    /// A date of something other than the result, such as an admission.
    OtherDate,
    /// `Hour`, `Minute` or `Time of day`.
    PartOfDay,
}

/// What a cell may be saying.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Hint {
    Unit,
    /// `<` alone, or before this number.
    Comparator(Option<f64>),
    Specimen(Specimen),
    Void,
    Revision,
    Meridiem,
    TimeOfDay,
    /// Its times if the day comes first and if the month does, and whether it is a date alone.
    Moment([Option<f64>; 2], bool),
}

impl Watch {
    /// `None` for a column that describes the normal range, and so not the result.
    pub fn new(column: usize, columns: &Columns) -> Option<Self> {
        let (key, words) = (&columns.keys[column], padded_words(&columns.names[column]));
        let has = |parts: &[&str]| parts.iter().any(|part| key.contains(part));
        let header = if has(&["range", "reference", "interval", "limit"])
            || has_any(&words, &["ref", "normal"])
        {
            return None;
        } else if Status::is_voiding(key.trim_start_matches("is")) || key == "error" {
            Header::Voids(true)
        } else if ["valid", "isvalid"].contains(&&**key) {
            Header::Voids(false)
        } else if has(&[
            "admi", "disch", "birth", "death", "order", "receiv", "export", "print", "enrol",
            "onset",
        ]) {
            Header::OtherDate
        } else if has(&["status"]) {
            Header::Status
        } else if key == "timeofday"
            || columns.is_long()
                && (has_any(&words, &["time"])
                    || TimeUnit::named_in(&words).is_some_and(|unit| unit.hours() < 24.0))
        {
            Header::PartOfDay
        } else {
            Header::Plain
        };
        Some(Self { column, is_variable: !columns.is_long(), header })
    }

    pub fn hint(&self, text: &str) -> Option<Hint> {
        if cell::is_missing(text) {
            return None;
        }
        if let Header::Voids(answer) = self.header {
            let answers =
                if answer { ["1", "y", "yes", "true"] } else { ["0", "n", "no", "false"] };
            return answers.contains(&&*text.to_lowercase()).then_some(Hint::Void);
        }
        if text.parse::<f64>().is_ok() {
            // No count has a leading zero, as 0830 does.
            let is_clock = matches!(text.as_bytes(), [b'0', b'0'..=b'9', b'0'..=b'5', b'0'..=b'9']);
            return (self.header == Header::PartOfDay || is_clock).then_some(Hint::TimeOfDay);
        }
        let (comparator, rest) = Comparator::split(text);
        let limit = cell::number(rest, &cell::Marks::POINT).ok().flatten();
        let words = padded_words(text);
        let is_said = !self.is_variable || self.header == Header::Status;
        let moment = |order| match parse_stamp(text, Some(order)) {
            Ok(Stamp::Date { seconds, style }) => {
                Some((hours(seconds), style.before_time.is_none()))
            }
            _ => None,
        };
        let moments = [DateOrder::DayFirst, DateOrder::MonthFirst].map(moment);
        if comparator != Comparator::Equal
            && (rest.is_empty() || limit.is_some() && !self.is_variable)
        {
            Some(Hint::Comparator(limit))
        } else if let Some((_, is_day)) = moments[0].or(moments[1]) {
            let moments = moments.map(|moment| moment.map(|(at, _)| at));
            (!self.is_variable && self.header != Header::OtherDate)
                .then_some(Hint::Moment(moments, is_day))
        } else if matches!(parse_stamp(&format!("2000-01-01 {text}"), None), Ok(Stamp::Date { .. }))
        {
            (self.header != Header::OtherDate).then_some(Hint::TimeOfDay)
        } else if [" pm ", " p m "].contains(&&*words) {
            Some(Hint::Meridiem)
        } else if let Some((specimen, _)) = Specimen::mentioned_in(text) {
            Some(Hint::Specimen(specimen))
        } else if is_said && Status::is_voiding(text) {
            Some(Hint::Void)
        } else if is_said && has_any(&words, &["corrected", "amended", "revised"]) {
            Some(Hint::Revision)
        } else {
            (text.len() > 1 && is_unit(text) || text == "%").then_some(Hint::Unit)
        }
    }
}

fn is_unit(text: &str) -> bool {
    let converts =
        |entry: &crate::Variable| entry.unit.is_some() && entry.conversion(text).is_some();
    looks_like_unit(text) || crate::catalogue().variables().iter().any(converts)
}

/// A value as it would be read.
pub(super) struct Reading<'a> {
    pub channel: &'a Channel,
    pub value: &'a str,
    pub when: When,
    pub columns: &'a Columns,
}

impl Reading<'_> {
    /// The role that a cell which says `text` seems to have, if that would change this reading.
    pub fn is_changed_by(&self, hint: Hint, text: &str) -> Option<Role> {
        let Self { channel, value, when, columns } = *self;
        let is_open = |role| columns.mapped.get(role).is_none();
        let is_quantity = channel.kind().is_none_or(|kind| kind == Kind::Quantity);
        let number = || cell::number(value, &cell::Marks::POINT).ok().flatten();
        let (role, changes) = match hint {
            Hint::Unit => {
                let converts = |entry: &crate::Variable| match entry.conversion(text) {
                    Some(conversion) if channel.read.unit.is_empty() => {
                        conversion != Conversion::NONE
                    }
                    Some(conversion) => is_open(Role::Unit) && Ok(conversion) != channel.conversion,
                    None => {
                        entry.blood && channel.read.assumed_unit.is_some() && looks_like_unit(text)
                    }
                };
                (Role::Unit, channel.entry.is_some_and(converts))
            }
            Hint::Comparator(limit) => {
                let is_its = |number| limit.is_none_or(|limit| limit == number);
                (Role::Comparator, is_quantity && number().is_some_and(is_its))
            }
            Hint::Specimen(specimen) => {
                let is_other = |entry: &crate::Variable| {
                    entry.blood && (specimen == Specimen::Other || entry.venous.is_some())
                };
                (Role::Specimen, channel.entry.is_some_and(is_other))
            }
            Hint::Void => (Role::Status, true),
            Hint::Revision => {
                (Role::Status, when.revision == 0 && columns.get(Role::Known).is_none())
            }
            Hint::Meridiem => (Role::Time, when.time.at.rem_euclid(24.0) < 12.0),
            Hint::TimeOfDay => (Role::Time, when.time.precision == Precision::Day),
            Hint::Moment(moments, is_day) => {
                let is_same = |at: f64| {
                    let is_vague = is_day || when.time.precision == Precision::Day;
                    let same_day = (at / 24.0).floor() == (when.time.at / 24.0).floor();
                    at == when.time.at || is_vague && same_day
                };
                let has_both = columns.get(Role::Known).is_some();
                (Role::Known, !has_both && !moments.into_iter().flatten().any(is_same))
            }
        };
        changes.then_some(role)
    }
}

/// Why a row is not read.
pub(super) fn question(header: &str, text: &str, role: Role, variable: &str) -> String {
    let (what, key) = match role {
        Role::Unit => ("the unit", "unit"),
        Role::Comparator => ("the comparator", "comparator"),
        Role::Specimen => ("the specimen", "specimen or panel"),
        Role::Status => ("the status", "status"),
        Role::Known => ("another time", "time or known"),
        _ => ("part of the time", "time, with date beside it,"),
    };
    format!(
        "\"{text}\" in the column \"{header}\" may be {what} of {variable}; in a mapping, name the \
         column as {key} or ignore it"
    )
}
