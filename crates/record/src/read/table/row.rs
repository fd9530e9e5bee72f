//! Reads one row of a table into events.

use std::{
    borrow::Cow,
    cell::{Cell, OnceCell, RefCell},
    collections::HashMap,
};

use super::{
    super::{
        DecimalMark, Options, Role,
        builder::Builder,
        cell::{self, Marks},
        channel::{Label, Shape},
        draft::{Time, When},
        physionet,
        problem::Problem,
        qualifier::{Comparator, Specimen, Status},
    },
    Rows,
    habits::{Habits, summary_word},
    layout::{Layout, Measurement},
    namesakes::Spans,
    unread::{Hint, Reading, question},
};
use crate::{
    DateOrder, TimeError,
    catalogue::{AGE, SEX},
    clock::{Stamp, parse_stamp},
};

/// Times that start above this may be a spreadsheet's dates, which count days from 1900.
const DATE_LIKE: f64 = 30_000.0;
/// How many different cells of a watched column are remembered.
const REMEMBERED_HINTS: usize = 4096;

pub(super) struct Table<'a> {
    rows: &'a dyn Rows,
    pub layout: Layout,
    options: &'a Options,
    habits: OnceCell<Habits>,
    /// By watched column, what its cells hint at.
    hints: RefCell<Vec<HashMap<String, Option<Hint>>>>,
    pub spans: RefCell<Vec<Spans>>,
    /// The decimal mark that other cells gave to a number in doubt.
    pub settled_mark: Cell<Option<DecimalMark>>,
}

/// A row's cells, and what all its measurements share.
struct Row<'a> {
    cells: &'a [&'a str],
    patient: usize,
    when: Option<When>,
    /// With their columns.
    hints: Vec<(usize, Hint)>,
}

fn at<'a>(cells: &[&'a str], column: Option<usize>) -> &'a str {
    column.and_then(|column| cells.get(column)).copied().unwrap_or_default()
}

impl<'a> Table<'a> {
    pub fn new(rows: &'a dyn Rows, layout: Layout, options: &'a Options) -> Self {
        let hints = RefCell::new(vec![HashMap::new(); layout.watched.len()]);
        Self {
            spans: RefCell::new(Spans::of(&layout.columns)),
            rows,
            layout,
            options,
            habits: OnceCell::new(),
            hints,
            settled_mark: Cell::new(None),
        }
    }

    /// Found the first time that a cell is in doubt.
    fn habits(&self) -> &Habits {
        self.habits.get_or_init(|| Habits::of(self.rows, &self.layout, &self.options.mapping))
    }

    /// Fails unless `id` tells one patient from all others.
    pub fn check_patient(&self, id: &str) -> Result<(), Problem> {
        let is_summary = |(word, is_sure): (String, bool)| {
            let pairs = |other: &String| {
                [word.as_str(), other] == ["min", "max"] || [word.as_str(), other] == ["max", "min"]
            };
            let is_certain =
                |other: &String| summary_word(other).is_some_and(|(_, is_sure)| is_sure);
            is_sure || self.habits().summaries.iter().any(|other| pairs(other) || is_certain(other))
        };
        if cell::is_missing(id) {
            Err("the patient is missing".into())
        } else if summary_word(id).is_some_and(is_summary) {
            Err(Problem::left_out(format!("\"{id}\" is a summary row, and no patient")))
        } else if id.contains("E+") && id.replace(',', ".").parse::<f64>().is_ok() {
            Err(format!("the id {id} was rounded by a spreadsheet; save the ids as text").into())
        } else {
            Ok(())
        }
    }

    pub fn row(
        &self,
        cells: &[&str],
        patient: usize,
        first: bool,
        builder: &mut Builder,
    ) -> Result<(), Problem> {
        let columns = &self.layout.columns;
        let (width, count) = (columns.names.len(), cells.len());
        let needed = if columns.physionet {
            width
        } else {
            columns.get(Role::Value).map_or(0, |column| column + 1)
        };
        if count < needed || cells.iter().skip(width).any(|cell| !cell.is_empty()) {
            return Err(format!("the row has {count} cells, but the header has {width}").into());
        }
        let of = |role| at(cells, columns.get(role));
        let suffix = at(cells, columns.time_suffix);
        let time = self.time([of(Role::Date), of(Role::Time), suffix], patient, builder)?;
        let known =
            self.time([at(cells, columns.known_date), of(Role::Known), ""], patient, builder)?;
        let when =
            time.map(|time| When { known: known.unwrap_or(time), ..When::at(patient, time) });
        if !columns.is_long() {
            let (time, last_row) =
                (time.ok_or("the time is missing")?.at, &mut builder.drafts[patient].last_row);
            *last_row = Some(last_row.map_or(time, |last| last.max(time)));
        }

        for spans in self.spans.borrow_mut().iter_mut() {
            let cell = Some(at(cells, Some(spans.column))).filter(|cell| !cell::is_missing(cell));
            if let Some((cell, time)) = cell.zip(time) {
                spans.note(patient, cell, time.at);
            }
        }

        let mut row = Row { cells, patient, when, hints: self.hints(cells) };
        let mut outcome = Ok(());
        for measurement in &self.layout.measurements {
            let is_blank = measurement.fixed.is_some()
                && cell::is_missing(at(cells, measurement.roles.get(Role::Value)));
            if !is_blank && (first || !measurement.whole_stay) {
                row.when = match measurement.whole_stay {
                    true => Some(When::at(patient, Time::exactly(0.0))),
                    false => when,
                };
                outcome = Problem::merge(outcome, self.measure(measurement, &row, builder));
            }
        }
        outcome
    }

    fn hints(&self, cells: &[&str]) -> Vec<(usize, Hint)> {
        let mut hints = Vec::new();
        for (watch, remembered) in self.layout.watched.iter().zip(&mut *self.hints.borrow_mut()) {
            let text = at(cells, Some(watch.column));
            let hint = remembered.get(text).copied().unwrap_or_else(|| {
                let hint = watch.hint(text);
                if remembered.len() < REMEMBERED_HINTS {
                    remembered.insert(text.to_owned(), hint);
                }
                hint
            });
            hints.extend(hint.map(|hint| (watch.column, hint)));
        }
        hints
    }

    fn measure(
        &self,
        measurement: &Measurement,
        row: &Row,
        builder: &mut Builder,
    ) -> Result<(), Problem> {
        let of = |role| at(row.cells, measurement.roles.get(role));
        let index = self.channel(measurement, row.cells, builder)?;
        let channel = &builder.channels.all[index];
        let text = with_comparator(of(Role::Comparator), of(Role::Value))?;
        let name = measurement.fixed.as_ref().map_or(of(Role::Variable), |(name, _)| name);
        let is_number = channel.entry.is_some() || channel.unit.is_some();
        let decimal = |text: &str| self.decimal_mark(text, Some(name).filter(|_| !is_number));
        let marks = self.marks(&decimal);
        match channel.shape {
            Shape::Birth if cell::is_missing(&text) => return Ok(()),
            Shape::Birth => return builder.set_birth(row.patient, self.stamp(&text)?),
            Shape::Ignored => {
                return builder.add_text(When::always(row.patient), index, "", &marks);
            }
            _ => {}
        }
        let is_timeless = channel.variable == AGE || channel.variable == SEX;
        let when = row.when.or_else(|| is_timeless.then(|| When::always(row.patient)));
        let revision = revision(of(Role::Status), of(Role::Revision))?;
        let when = When { revision, ..when.ok_or("the time is missing")? };

        let columns = &self.layout.columns;
        let reading = Reading { channel, value: &text, when, columns };
        let is_watched = !is_timeless && !cell::is_missing(&text);
        for &(column, hint) in row.hints.iter().filter(|_| is_watched) {
            if let Some(role) = reading.is_changed_by(hint, row.cells[column])
                && measurement.roles.get(Role::Value) != Some(column)
            {
                let (header, variable) = (&columns.names[column], &channel.read.spelling);
                return Err(question(header, row.cells[column], role, variable).into());
            }
        }
        // Where numbers have a decimal point, `6,7` under an unknown name is a list.
        let has_comma = || cell::evident_mark(&text) == Some(DecimalMark::Comma);
        if !is_number
            && text.contains(',')
            && has_comma()
            && self.proven_mark() == Some(DecimalMark::Point)
        {
            return builder.add_category(when, index, &text);
        }
        builder.add_text(when, index, &text, &marks)
    }

    fn channel(
        &self,
        measurement: &Measurement,
        cells: &[&str],
        builder: &mut Builder,
    ) -> Result<usize, Problem> {
        let of = |role| at(cells, measurement.roles.get(role));
        let (unit, specimen) = (of(Role::Unit), of(Role::Specimen));
        let name = match &measurement.fixed {
            Some((name, index)) if name == "Calcium" && self.layout.columns.is_iculos => {
                let other = physionet::other_calcium(of(Role::Value))?;
                return Ok(other.map_or(*index, |label| builder.channels.get(label)));
            }
            Some((_, index)) if [unit, specimen, of(Role::Panel)] == [""; 3] => return Ok(*index),
            Some((name, _)) => name,
            None => of(Role::Variable),
        };
        if name.is_empty() && of(Role::Code).is_empty() {
            return Err("the variable is missing".into());
        }
        if name.contains('\n') || unit.contains('\n') {
            return Err("a cell spans lines; is a quote left open?".into());
        }
        let unit = if cell::is_missing(unit) { &measurement.unit } else { unit };
        let label = Label { name, unit, code: of(Role::Code), specimen };
        let index = builder.channels.get(label);
        let is_blood_test = builder.channels.all[index].entry.is_some_and(|entry| entry.blood);
        let panel = Some(of(Role::Panel))
            .filter(|panel| !panel.is_empty() && is_blood_test && specimen.is_empty());
        Ok(match panel.and_then(Specimen::mentioned_in) {
            Some((_, specimen)) => builder.channels.get(Label { specimen, ..label }),
            None => index,
        })
    }

    fn marks<'b>(&self, decimal: &'b dyn Fn(&str) -> Option<DecimalMark>) -> Marks<'b> {
        Marks { doubt_points: matches!(self.rows.delimiter(), Some(b';' | b'\t')), decimal }
    }

    fn proven_mark(&self) -> Option<DecimalMark> {
        self.options.mapping.decimal_mark.or_else(|| match self.habits().marks[..] {
            [mark] => Some(mark),
            _ => None,
        })
    }

    /// The decimal mark of a number in doubt. `name` is its variable's, if that is an unknown one.
    fn decimal_mark(&self, text: &str, name: Option<&str>) -> Option<DecimalMark> {
        if self.options.mapping.decimal_mark.is_some() {
            return self.options.mapping.decimal_mark;
        }
        let Habits { marks, marks_by_name, .. } = self.habits();
        let fellows = name.and_then(|name| marks_by_name.get(name)).filter(|_| marks.is_empty());
        match fellows.unwrap_or(marks)[..] {
            [mark] => {
                if mark == DecimalMark::Comma || text.contains(',') {
                    self.settled_mark.set(Some(mark));
                }
                Some(mark)
            }
            [] if self.rows.delimiter() != Some(b';') && !text.contains(',') => {
                Some(DecimalMark::Point)
            }
            _ => None,
        }
    }

    /// Reads a moment from its cells: a date, a time, and what follows a time of day.
    fn time(
        &self,
        cells: [&str; 3],
        patient: usize,
        builder: &mut Builder,
    ) -> Result<Option<Time>, Problem> {
        let [date, time, suffix] = cells.map(|cell| if cell::is_missing(cell) { "" } else { cell });
        let text = self.joined(date, time)?;
        let text = if suffix.is_empty() || time.is_empty() {
            text
        } else {
            format!("{text} {suffix}").into()
        };
        if text.is_empty() {
            return Ok(None);
        }
        let stamp = self.stamp(&text)?;
        let time = builder.clock_time(patient, stamp, &text)?;
        if let Stamp::Number(number) = stamp {
            if self.layout.time_unit.is_none()
                && (self.layout.promises_dates
                    || (number > DATE_LIKE && self.habits().earliest > Some(DATE_LIKE)))
            {
                return Err(TimeError::DateOrCount(text.into()).into());
            }
            builder.count_in(self.layout.time_unit)?;
        }
        Ok(Some(time))
    }

    fn joined<'b>(&self, date: &'b str, time: &'b str) -> Result<Cow<'b, str>, Problem> {
        if date.is_empty() || time.is_empty() {
            return Ok(if time.is_empty() { date } else { time }.into());
        }
        let is_whole = |order| matches!(parse_stamp(time, Some(order)), Ok(Stamp::Date { .. }));
        if is_whole(DateOrder::DayFirst) || is_whole(DateOrder::MonthFirst) {
            let day = |text| match self.stamp(text)? {
                Stamp::Date { seconds, style } => Ok(Some(
                    (seconds + 60 * i64::from(style.offset_minutes.unwrap_or(0)))
                        .div_euclid(86_400),
                )),
                Stamp::Number(_) => Ok::<_, Problem>(None),
            };
            return match day(date)? == day(time)? {
                true => Ok(time.into()),
                false => {
                    Err(format!("the date {date} and the time {time} are of different days").into())
                }
            };
        }
        let date = date.trim_end_matches(" 00:00:00");
        match time.as_bytes() {
            [_, _, _, _] if time.bytes().all(|byte| byte.is_ascii_digit()) => {
                Ok(format!("{date} {}:{}", &time[..2], &time[2..]).into())
            }
            _ if time.contains(':') => Ok(format!("{date} {time}").into()),
            _ => Err(format!(
                "\"{time}\" beside the date {date} is not a time of day such as 14:30 or 1430; if it \
                 counts elapsed time, ignore the date column in a mapping"
            )
            .into()),
        }
    }

    fn stamp(&self, text: &str) -> Result<Stamp, Problem> {
        let decimal = |text: &str| self.decimal_mark(text, None);
        if !text.contains([':', '/'])
            && let Some(number) = cell::number(text, &self.marks(&decimal))?
        {
            return Ok(Stamp::Number(number));
        }
        match parse_stamp(text, self.options.date_order.or(self.options.mapping.date_order)) {
            Err(error @ TimeError::Ambiguous(_)) => match self.habits().orders[..] {
                [order] => Ok(parse_stamp(text, Some(order))?),
                _ => Err(error.into()),
            },
            stamp => Ok(stamp?),
        }
    }
}

/// A value with the comparator that has a cell of its own.
fn with_comparator<'a>(cell: &str, value: &'a str) -> Result<Cow<'a, str>, Problem> {
    if cell::is_missing(cell) || cell::is_missing(value) {
        return Ok(value.into());
    }
    match (Comparator::parse(cell), Comparator::split(value).0) {
        (Some(given), written) if given == written => Ok(value.into()),
        (Some(Comparator::Below), Comparator::Equal) => Ok(format!("<{value}").into()),
        (Some(Comparator::Above), Comparator::Equal) => Ok(format!(">{value}").into()),
        (Some(_), _) => Err(format!("the comparator \"{cell}\" contradicts the value {value}").into()),
        (None, _) => Err(format!(
            "\"{cell}\" is not a comparator such as <; if its column holds none, ignore it in a mapping"
        )
        .into()),
    }
}

/// A result's place among the others of its draw, from its status and its number.
fn revision(status: &str, number: &str) -> Result<i16, Problem> {
    let unknown = |text: &str, what: &str| {
        format!(
            "\"{text}\" is not {what}; if its column is about something else, ignore it in a mapping"
        )
    };
    let by_status = match Some(status).filter(|status| !cell::is_missing(status)).map(Status::parse)
    {
        None => 0,
        Some(None) => {
            return Err(unknown(status, "a result's status, such as final or cancelled").into());
        }
        Some(Some(Status::Void)) => {
            return Err(Problem::left_out(format!("its status is {status}")));
        }
        Some(Some(status)) => status.revision(),
    };
    if cell::is_missing(number) {
        return Ok(by_status);
    }
    let number: u8 = number.parse().map_err(|_| unknown(number, "the number of a revision"))?;
    Ok(3 * i16::from(number) + by_status)
}
