//! Reads a long or a wide table, from whichever kind of file gives its rows.

use std::{cell::OnceCell, ops::ControlFlow};

use super::{
    Cause, DecimalMark, Error, Role,
    builder::{Builder, Problem, When},
    cell::{self, Marks},
    channel::{Label, Shape},
    columns::Columns,
    physionet::{self, STAY_COLUMNS},
};
use crate::{
    DateOrder, TimeError, TimeUnit,
    catalogue::{AGE, SEX},
    clock::{Stamp, parse_stamp},
};

/// How many rows of titles may stand above the header.
const MAX_TITLE_ROWS: usize = 50;
/// Times that start above this may be a spreadsheet's dates, which count days from 1900.
const DATE_LIKE: f64 = 30_000.0;

/// A row's cells, or `None` where they are not UTF-8.
pub(super) type Cells<'a> = Option<&'a [&'a str]>;
pub(super) type Visit<'a> = dyn FnMut(u64, Cells) -> Result<ControlFlow<()>, Error> + 'a;

/// Rows that can be gone through more than once.
pub(super) trait Rows {
    /// Calls `visit` with the line and the cleaned cells of each row that is not blank.
    fn each(&self, visit: &mut Visit) -> Result<(), Error>;

    /// What stands between cells, where they are text.
    fn delimiter(&self) -> Option<u8>;
}

/// The line of the header, or of the row most like one, and its columns.
pub(super) fn find_header(
    rows: &dyn Rows,
    builder: &Builder,
) -> Result<Option<(u64, Columns)>, Error> {
    let mut best = None::<(u64, Columns)>;
    let mut seen = 0;
    rows.each(&mut |line, cells| {
        let columns = Columns::new(cells.unwrap_or_default(), &builder.options.mapping);
        let usable = columns.missing().is_none();
        if usable || best.as_ref().is_none_or(|(_, best)| columns.likeness() > best.likeness()) {
            best = Some((line, columns));
        }
        seen += 1;
        Ok(if usable || seen > MAX_TITLE_ROWS {
            ControlFlow::Break(())
        } else {
            ControlFlow::Continue(())
        })
    })?;
    Ok(best)
}

/// Reads the rows below `header`. `stem` names the patient of a PhysioNet stay.
pub(super) fn read(
    rows: &dyn Rows,
    header: Option<(u64, Columns)>,
    stem: &str,
    builder: &mut Builder,
) -> Result<(), Error> {
    let (header_line, columns) =
        header.ok_or_else(|| Error::new(&builder.file, Cause::NotRecords("it is empty")))?;
    columns.check().map_err(|cause| Error::new(&builder.file, cause).at(header_line))?;
    let (header_line, units) =
        unit_row(rows, header_line, &columns)?.unwrap_or((header_line, Vec::new()));
    let unit = |column: usize| {
        units.get(column).map_or("", |unit| unit.trim_matches(['(', ')', '[', ']']))
    };
    let mut wide = Vec::new();
    for column in columns.variables().filter(|_| !columns.is_long()) {
        let (name, unit) = (columns.names[column].as_str(), unit(column));
        let channel = builder.channels.get(Label { name, unit, ..Label::default() });
        if columns.physionet {
            builder.channels.all[channel].read.assumed_unit = None;
        }
        wide.push(WideColumn {
            column,
            channel,
            whole_stay: columns.physionet && STAY_COLUMNS.contains(&name),
        });
    }
    let time =
        columns.get(Role::Time).map(|column| format!("{} {}", columns.names[column], unit(column)));
    let time = time.unwrap_or_default().to_lowercase();
    let time_unit = builder.options.mapping.time_unit.or_else(|| TimeUnit::named_in(&time));
    let promises_dates = time.contains("date") || time.contains("stamp");
    let table = Table {
        rows,
        header_line,
        columns: &columns,
        wide,
        time_unit,
        promises_dates,
        habits: OnceCell::new(),
    };
    let mut first = true;
    rows.each(&mut |line, cells| {
        let Some(cells) = cells.filter(|_| line > header_line) else {
            if line > header_line {
                builder.end_row(
                    line,
                    Err("the row is not UTF-8 text; save the file as CSV UTF-8".into()),
                )?;
            }
            return Ok(ControlFlow::Continue(()));
        };
        let is_comment = cells[0].starts_with('#') && cells[1..].iter().all(|cell| cell.is_empty());
        if !is_comment && !cells.iter().eq(&columns.names) {
            let id =
                columns.get(Role::Patient).map_or(stem, |column| cells.get(column).unwrap_or(&""));
            if id.is_empty() {
                builder.end_row(line, Err("the patient is missing".into()))?;
            } else if let Some(patient) = builder.patient(id) {
                let outcome = table.row(cells, patient, std::mem::take(&mut first), builder);
                builder.end_row(line, outcome)?;
            }
        }
        Ok(ControlFlow::Continue(()))
    })?;
    builder.report.columns.clone_from(&columns.names);
    Ok(())
}

/// The line and the cells of a second header that gives a wide table's units, if there is one.
fn unit_row(
    rows: &dyn Rows,
    header_line: u64,
    columns: &Columns,
) -> Result<Option<(u64, Vec<String>)>, Error> {
    let Some(patient) = columns.get(Role::Patient).filter(|_| !columns.is_long()) else {
        return Ok(None);
    };
    let mut found = None;
    rows.each(&mut |line, cells| {
        if line <= header_line {
            return Ok(ControlFlow::Continue(()));
        }
        let cells = cells.unwrap_or_default();
        let is_unit = |column: usize| {
            let entry = crate::catalogue().get(&columns.names[column]);
            let unit = cells.get(column).map(|unit| unit.trim_matches(['(', ')', '[', ']']));
            entry
                .zip(unit)
                .is_some_and(|(entry, unit)| !unit.is_empty() && entry.conversion(unit).is_some())
        };
        let has_no_record =
            [Some(patient), columns.get(Role::Time)].into_iter().flatten().all(|column| {
                cells.get(column).is_none_or(|cell| !cell.contains(|c: char| c.is_ascii_digit()))
            });
        if has_no_record && columns.variables().any(is_unit) {
            found = Some((line, cells.iter().map(|cell| cell.to_string()).collect()));
        }
        Ok(ControlFlow::Break(()))
    })?;
    Ok(found)
}

struct WideColumn {
    column: usize,
    channel: usize,
    whole_stay: bool,
}

struct Table<'a> {
    rows: &'a dyn Rows,
    header_line: u64,
    columns: &'a Columns,
    wide: Vec<WideColumn>,
    time_unit: Option<TimeUnit>,
    /// Whether the time column's header speaks of dates.
    promises_dates: bool,
    habits: OnceCell<Habits>,
}

/// What some cell of the table proves.
#[derive(Default)]
struct Habits {
    orders: Vec<DateOrder>,
    marks: Vec<DecimalMark>,
    /// The least of the times that are numbers.
    earliest: Option<f64>,
}

impl Table<'_> {
    fn row(
        &self,
        cells: &[&str],
        patient: usize,
        first: bool,
        builder: &mut Builder,
    ) -> Result<(), Problem> {
        let (columns, options) = (self.columns, builder.options);
        let (width, count) = (columns.names.len(), cells.len());
        let needed = if columns.physionet {
            width
        } else {
            columns.get(Role::Value).map_or(0, |column| column + 1)
        };
        if count < needed || cells.iter().skip(width).any(|cell| !cell.is_empty()) {
            return Err(format!("the row has {count} cells, but the header has {width}").into());
        }
        let at = |column: Option<usize>| {
            column.and_then(|column| cells.get(column)).copied().unwrap_or_default()
        };
        let of = |role| at(columns.get(role));
        let delimiter = self.rows.delimiter();
        let decimal = |text: &str| match (options.mapping.decimal_mark, &self.habits().marks[..]) {
            (Some(mark), _) | (None, &[mark]) => Some(mark),
            (None, []) if delimiter != Some(b';') && !text.contains(',') => {
                Some(DecimalMark::Point)
            }
            _ => None,
        };
        let marks =
            Marks { doubt_points: matches!(delimiter, Some(b';' | b'\t')), decimal: &decimal };

        let (date, mut time) = (at(columns.date), of(Role::Time));
        let joined;
        if !date.is_empty()
            && (time.is_empty() || parse_stamp(time, Some(DateOrder::DayFirst)).is_err())
        {
            joined = format!("{date} {time}");
            time = joined.trim_end();
        }
        let mut read_time = |text| match cell::is_missing(text) {
            true => Ok(None),
            false => self.time(text, &marks, patient, builder).map(Some),
        };
        let (time, known) = (read_time(time)?, read_time(of(Role::Known))?);
        let when = time.map(|time| When { patient, time, known: known.unwrap_or(time).max(time) });
        let add = |builder: &mut Builder, when: Option<When>, index: usize, text: &str| {
            let channel = &builder.channels.all[index];
            if matches!(channel.shape, Shape::Birth) {
                return match cell::is_missing(text) {
                    true => Ok(()),
                    false => builder.set_birth(patient, self.stamp(text, &marks, options)?),
                };
            }
            let is_timeless = || channel.variable == AGE || channel.variable == SEX;
            let when = when.or_else(|| is_timeless().then(|| When::always(patient)));
            builder.add_text(when.ok_or("the time is missing")?, index, text, &marks)
        };

        if columns.is_long() {
            let label = Label {
                name: of(Role::Variable),
                unit: of(Role::Unit),
                code: of(Role::Code),
                specimen: of(Role::Specimen),
            };
            if label.name.is_empty() && label.code.is_empty() {
                return Err("the variable is missing".into());
            }
            if label.name.contains('\n') || label.unit.contains('\n') {
                return Err("a cell spans lines; is a quote left open?".into());
            }
            let channel = builder.channels.get(label);
            return add(builder, when, channel, of(Role::Value));
        }
        let last_row = &mut builder.drafts[patient].last_row;
        *last_row = last_row.max(when.ok_or("the time is missing")?.time);
        let mut outcome = Ok(());
        for &WideColumn { column, channel, whole_stay } in &self.wide {
            let text = at(Some(column));
            if !cell::is_missing(text) && (first || !whole_stay) {
                let when =
                    if whole_stay { Some(When { patient, time: 0.0, known: 0.0 }) } else { when };
                let other = match columns.physionet && columns.names[column] == "Calcium" {
                    true => physionet::other_calcium(text),
                    false => Ok(None),
                };
                let added = other.and_then(|other| {
                    let channel = other.map_or(channel, |label| builder.channels.get(label));
                    add(builder, when, channel, text)
                });
                outcome = Problem::merge(outcome, added);
            }
        }
        outcome
    }

    fn time(
        &self,
        text: &str,
        marks: &Marks,
        patient: usize,
        builder: &mut Builder,
    ) -> Result<f64, Problem> {
        let stamp = self.stamp(text, marks, builder.options)?;
        let time = builder.clock_time(patient, stamp, text)?;
        if let Stamp::Number(number) = stamp {
            if self.time_unit.is_none()
                && (self.promises_dates
                    || (number > DATE_LIKE && self.habits().earliest > Some(DATE_LIKE)))
            {
                return Err(TimeError::DateOrCount(text.into()).into());
            }
            builder.count_in(self.time_unit)?;
        }
        Ok(time)
    }

    fn stamp(&self, text: &str, marks: &Marks, options: &super::Options) -> Result<Stamp, Problem> {
        if !text.contains([':', '/'])
            && let Some(number) = cell::number(text, marks)?
        {
            return Ok(Stamp::Number(number));
        }
        match parse_stamp(text, options.date_order.or(options.mapping.date_order)) {
            Err(error @ TimeError::Ambiguous(_)) => match self.habits().orders[..] {
                [order] => Ok(parse_stamp(text, Some(order))?),
                _ => Err(error.into()),
            },
            stamp => Ok(stamp?),
        }
    }

    /// Goes through the table once more, the first time that a cell is in doubt.
    fn habits(&self) -> &Habits {
        fn note<T: PartialEq>(seen: &mut Vec<T>, new: Option<T>) {
            let new = new.filter(|new| !seen.contains(new));
            seen.extend(new);
        }
        self.habits.get_or_init(|| {
            let columns = self.columns;
            let times = [columns.get(Role::Time), columns.get(Role::Known), columns.date];
            let values = self.wide.iter().map(|wide| wide.column).chain(columns.get(Role::Value));
            let numbers: Vec<_> = values.chain(columns.get(Role::Time)).collect();
            let mut habits = Habits::default();
            // A failure here recurs in the main pass, which reports it.
            let _ = self.rows.each(&mut |line, cells| {
                let cells = cells.filter(|_| line > self.header_line).unwrap_or_default();
                for text in times.iter().flatten().filter_map(|&column| cells.get(column)) {
                    if let Ok(Stamp::Date { style, .. }) = parse_stamp(text, None) {
                        note(
                            &mut habits.orders,
                            Some(style.order).filter(|&order| order != DateOrder::YearFirst),
                        );
                    }
                }
                let time = columns.get(Role::Time).and_then(|column| cells.get(column));
                let time = time.and_then(|text| cell::number(text, &Marks::POINT).ok().flatten());
                habits.earliest = habits.earliest.into_iter().chain(time).reduce(f64::min);
                for text in numbers.iter().filter_map(|&column| cells.get(column)) {
                    note(&mut habits.marks, cell::evident_mark(text));
                }
                Ok(ControlFlow::Continue(()))
            });
            habits
        })
    }
}
