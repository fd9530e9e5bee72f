//! Collects events from any reader, checking each value and keeping the report.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    sync::Arc,
};

use super::{
    Cause, Error, Import, Options, Rejected, Report,
    cell::{self, Marks},
    channel::{Channels, Label, Shape},
    settle::Draft,
};
use crate::{
    Clock, Cohort, DateStyle, Event, Source, Spelling, Text, TimeError, TimeUnit, Value,
    catalogue::{Kind, SEX, same_unit},
    clock::{Stamp, hours, parse_stamp},
};

/// Whose event it is, and when.
#[derive(Clone, Copy)]
pub(super) struct When {
    pub patient: usize,
    pub time: f64,
    pub known: f64,
}

impl When {
    /// For a fact with no time of its own, which is placed at the start of the record.
    pub fn always(patient: usize) -> Self {
        Self { patient, time: f64::NEG_INFINITY, known: f64::NEG_INFINITY }
    }
}

/// Why a row or a cell gave no event.
pub(super) struct Problem {
    pub reason: String,
    pub unreadable: bool,
    /// Set where it stops the whole import.
    fatal: Option<TimeError>,
}

impl From<String> for Problem {
    fn from(reason: String) -> Self {
        Self { reason, unreadable: true, fatal: None }
    }
}

impl From<&str> for Problem {
    fn from(reason: &str) -> Self {
        reason.to_owned().into()
    }
}

impl From<TimeError> for Problem {
    fn from(error: TimeError) -> Self {
        let local = matches!(error, TimeError::Unreadable(_) | TimeError::NoSuchDate(_));
        Self {
            reason: format!("the time {error}"),
            unreadable: true,
            fatal: (!local).then_some(error),
        }
    }
}

impl Problem {
    /// For an event that is understood, but cannot be used.
    pub fn left_out(reason: String) -> Self {
        Self { reason, unreadable: false, fatal: None }
    }

    /// The outcome of a row, from those of two of its parts.
    pub fn merge(a: Result<(), Self>, b: Result<(), Self>) -> Result<(), Self> {
        match (a, b) {
            (Err(a), Err(b)) => Err(Self {
                reason: format!("{}; {}", a.reason, b.reason),
                unreadable: a.unreadable || b.unreadable,
                fatal: a.fatal.or(b.fatal),
            }),
            (a, b) => a.and(b),
        }
    }
}

pub(super) struct Builder<'a> {
    pub options: &'a Options,
    pub report: Report,
    /// The file that rejected rows are charged to.
    pub file: String,
    pub channels: Channels<'a>,
    pub drafts: Vec<Draft>,
    by_id: HashMap<String, usize>,
    latest: usize,
    /// Whether times are dates, once one has been seen.
    dated: Option<bool>,
    /// The unit that times which are numbers name, if any, once one has been seen.
    counted: Option<Option<TimeUnit>>,
    categories: HashSet<Text>,
    sources: HashSet<Arc<Source>>,
    event_count: usize,
    events_before_row: usize,
}

impl<'a> Builder<'a> {
    pub fn new(options: &'a Options) -> Self {
        Self {
            options,
            report: Report::default(),
            file: String::new(),
            channels: Channels::new(&options.mapping),
            drafts: Vec::new(),
            by_id: HashMap::new(),
            latest: 0,
            dated: None,
            counted: None,
            categories: HashSet::new(),
            sources: HashSet::new(),
            event_count: 0,
            events_before_row: 0,
        }
    }

    /// The index of a patient in [`Self::drafts`], or `None` for one who is not wanted.
    pub fn patient(&mut self, id: &str) -> Option<usize> {
        if self.drafts.get(self.latest).is_some_and(|draft| draft.id == id) {
            return Some(self.latest);
        }
        if self.options.patients.as_ref().is_some_and(|wanted| !wanted.contains(id)) {
            return None;
        }
        self.latest = self.by_id.get(id).copied().unwrap_or_else(|| {
            if let Some(previous) = self.drafts.last_mut() {
                previous.events.shrink_to_fit();
            }
            self.by_id.insert(id.to_owned(), self.drafts.len());
            self.drafts.push(Draft::new(id));
            self.drafts.len() - 1
        });
        Some(self.latest)
    }

    /// Puts a stamp, which was spelled `text`, on a patient's clock.
    pub fn clock_time(&mut self, patient: usize, stamp: Stamp, text: &str) -> Result<f64, Problem> {
        match (stamp, *self.dated.get_or_insert(matches!(stamp, Stamp::Date { .. }))) {
            (Stamp::Number(number), false) => Ok(number),
            (Stamp::Number(_), true) => Err(TimeError::ExpectedDate(text.into()).into()),
            (Stamp::Date { .. }, false) => Err(TimeError::ExpectedNumber(text.into()).into()),
            (Stamp::Date { seconds, style }, true) => {
                let fullness =
                    |style: &DateStyle| (style.before_time.is_some(), style.order, *style);
                let own = &mut self.drafts[patient].style;
                *own = own.iter().copied().chain([style]).max_by_key(fullness);
                Ok(hours(seconds))
            }
        }
    }

    /// Notes the unit that a table names for its numbers. Tables must agree, but one that names
    /// none may stand beside one in hours, and then both are in the model's unit.
    pub fn count_in(&mut self, unit: Option<TimeUnit>) -> Result<(), Problem> {
        let earlier = self.counted.unwrap_or(unit);
        if earlier.unwrap_or_default() != unit.unwrap_or_default() {
            let name = |unit: Option<TimeUnit>| unit.map_or("no named unit", TimeUnit::name);
            return Err(TimeError::OtherUnit(name(unit), name(earlier)).into());
        }
        self.counted = Some(earlier.and(unit));
        Ok(())
    }

    /// Reads the times of a format that writes the year first. `known` may be empty.
    pub fn when(&mut self, patient: usize, time: &str, known: &str) -> Result<When, Problem> {
        let mut read = |text| self.clock_time(patient, parse_stamp(text, None)?, text);
        let time = read(time)?;
        let known = if known.is_empty() { time } else { read(known)?.max(time) };
        Ok(When { patient, time, known })
    }

    /// Notes a date of birth. It gives no age on a clock of numbers.
    pub fn set_birth(&mut self, patient: usize, stamp: Stamp) -> Result<(), Problem> {
        let Stamp::Date { seconds, .. } = stamp else {
            return Err("the date of birth is not a date".into());
        };
        let birth = &mut self.drafts[patient].birth;
        *birth = Some(birth.map_or(hours(seconds), |other| other.min(hours(seconds))));
        Ok(())
    }

    /// Adds a table's cell.
    pub fn add_text(
        &mut self,
        when: When,
        index: usize,
        text: &str,
        marks: &Marks,
    ) -> Result<(), Problem> {
        let channel = &self.channels.all[index];
        let value = match (&channel.shape, channel.kind()) {
            (Shape::Ignored, _) => return Ok(()),
            (Shape::Single, None | Some(Kind::Marker)) if text.is_empty() => Value::None,
            _ if cell::is_missing(text) => return Ok(()),
            _ if text.contains('\n') => {
                return Err("the value spans lines; is a quote left open?".into());
            }
            (&Shape::BloodPressure(sides), _) => return self.add_pressure(when, sides, text, None),
            (_, Some(Kind::Quantity)) => match cell::quantity(text, marks)? {
                Some(value) => value,
                None if text.eq_ignore_ascii_case("none") => return Ok(()),
                None => return self.add_with_unit(when, index, text, marks),
            },
            (_, Some(Kind::Marker)) if ["0", "no", "false"].contains(&&*text.to_lowercase()) => {
                return Ok(());
            }
            (_, None) if !cell::is_code(text) => match cell::quantity(text, marks)? {
                Some(value) => value,
                None => self.category(text),
            },
            _ if channel.variable == SEX => self.category(sex(text, channel.physionet)?),
            _ => self.category(text),
        };
        self.add(when, index, value, None)
    }

    /// Adds `120/80` to the systolic and the diastolic channel.
    fn add_pressure(
        &mut self,
        when: When,
        sides: [usize; 2],
        text: &str,
        source: Option<Source>,
    ) -> Result<(), Problem> {
        let number = |side: &str| side.trim().parse().ok().map(Value::Number);
        let parts = text.trim_end_matches("mmHg").split_once('/');
        let values = parts.and_then(|(high, low)| number(high).zip(number(low)));
        let (high, low) =
            values.ok_or_else(|| format!("\"{text}\" is not a pressure such as 120/80"))?;
        let first = self.add(when, sides[0], high, source.clone());
        Problem::merge(first, self.add(when, sides[1], low, source))
    }

    /// Adds a quantity that carries its unit, as in `48 ng/L`.
    fn add_with_unit(
        &mut self,
        when: When,
        index: usize,
        text: &str,
        marks: &Marks,
    ) -> Result<(), Problem> {
        let channel = &self.channels.all[index];
        let (name, column_unit) = (channel.read.spelling.clone(), &channel.read.unit);
        let not_a_number = || format!("\"{text}\" is not a number, as {name} needs");
        let agrees = |unit: &str| column_unit.is_empty() || same_unit(unit, column_unit);
        let parts = cell::split_unit(text).filter(|(_, unit)| agrees(unit));
        let (digits, unit) = parts.ok_or_else(not_a_number)?;
        let value = cell::quantity(digits, marks)?.ok_or_else(not_a_number)?;
        let index = self.channels.get(Label { name: &name, unit, ..Label::default() });
        self.add(when, index, value, None)
    }

    /// Adds a value from a hospital's own system, where a unit that cannot be converted is no
    /// reason to stop.
    pub fn add_coded(
        &mut self,
        when: When,
        label: Label,
        value: Value,
        source: Option<Source>,
    ) -> Result<(), Problem> {
        let index = self.channels.get(label);
        let added = match (&self.channels.all[index].shape, &value) {
            (&Shape::BloodPressure(sides), Value::Category(text)) => {
                self.add_pressure(when, sides, text, source)
            }
            _ => self.add(when, index, value, source),
        };
        added.map_err(|problem| Problem::left_out(problem.reason))
    }

    /// Adds a category or a marker under a catalogue name.
    pub fn add_named(
        &mut self,
        when: When,
        name: &str,
        text: &str,
        source: Option<Source>,
    ) -> Result<(), Problem> {
        let value = match text {
            "" => Value::None,
            _ if name == SEX => self.category(sex(text, false)?),
            _ => self.category(text),
        };
        self.add_coded(when, Label { name, ..Label::default() }, value, source)
    }

    fn add(
        &mut self,
        when: When,
        index: usize,
        value: Value,
        source: Option<Source>,
    ) -> Result<(), Problem> {
        let channel = &mut self.channels.all[index];
        if matches!(channel.shape, Shape::Ignored) {
            return Ok(());
        }
        let mut converted = value.clone();
        if let (Some(entry), Some(number)) = (channel.entry, value.number()) {
            let number = channel.conversion.clone()?.to_catalogue(number);
            if let Some([low, high]) = entry.limits.filter(|_| !entry.is_possible(number)) {
                let own = entry.unit.as_deref().unwrap_or_default();
                let given = format!("{} {value} {}", channel.read.spelling, channel.read.unit);
                let limits = format!("{low} to {high} {own}");
                let reason =
                    format!("{} is impossible (limits: {})", given.trim_end(), limits.trim_end());
                return Err(Problem::left_out(reason));
            }
            converted = value.map(|_| number);
        }
        let source = source.map(|source| {
            self.sources.get(&source).cloned().unwrap_or_else(|| {
                let shared = Arc::new(source);
                self.sources.insert(shared.clone());
                shared
            })
        });
        channel.read.events += 1;
        self.event_count += 1;
        self.drafts[when.patient].events.push(Event {
            variable: channel.variable.clone(),
            unit: value.number().and_then(|_| channel.unit.clone()),
            value: converted,
            time: when.time,
            known: when.known,
            source,
        });
        Ok(())
    }

    pub fn category(&mut self, text: &str) -> Value {
        Value::Category(self.categories.get(text).cloned().unwrap_or_else(|| {
            let shared = Text::from(text.split_whitespace().collect::<Vec<_>>().join(" "));
            self.categories.insert(shared.clone());
            shared
        }))
    }

    /// Accounts for one row, after its events have been added.
    pub fn end_row(&mut self, line: u64, outcome: Result<(), Problem>) -> Result<(), Error> {
        let stop = |cause: Cause| Err(Error::new(&self.file, cause).at(line));
        if let Some(limit) = self.options.max_events.filter(|&limit| self.event_count > limit) {
            return stop(Cause::TooManyEvents(limit));
        }
        self.report.rows_read += 1;
        match outcome {
            Ok(()) => {
                self.report.rows_kept += 1;
                self.report.rows_without_value +=
                    usize::from(self.event_count == self.events_before_row);
            }
            Err(Problem { fatal: Some(error), .. }) => return stop(error.into()),
            Err(Problem { reason, unreadable, .. }) => {
                self.report.rejected.push(Rejected {
                    file: self.file.clone(),
                    line,
                    reason,
                    unreadable,
                });
            }
        }
        self.events_before_row = self.event_count;
        Ok(())
    }

    pub fn finish(self) -> Import {
        let mut report = self.report;
        let (named, numbers) =
            (self.drafts.len(), self.counted.flatten().map_or(Clock::Numbers, Clock::Counts));
        let timelines = Vec::from_iter(
            self.drafts.into_iter().filter_map(|draft| draft.settle(numbers, &mut report)),
        );
        if timelines.len() < named {
            report.caution(format!(
                "Patients with no usable event, left out: {}",
                named - timelines.len()
            ));
        }
        let single =
            self.channels.all.into_iter().filter(|channel| matches!(channel.shape, Shape::Single));
        report.variables = single.map(|channel| channel.read).collect();
        report.variables.retain(|read| read.events > 0 || !report.rejected.is_empty());
        report.variables.sort_by(|a, b| {
            b.events
                .cmp(&a.events)
                .then_with(|| (&a.spelling, &a.unit).cmp(&(&b.spelling, &b.unit)))
        });
        let mut spellings = BTreeMap::new();
        for read in &report.variables {
            let unit = Some(read.unit.clone()).filter(|unit| !unit.is_empty());
            let spelling = Spelling { name: read.spelling.clone(), unit };
            let usual = spellings.entry(Text::from(read.variable.as_str())).or_insert(spelling);
            let given = read.assumed_unit.as_ref().unwrap_or(&read.unit);
            usual.unit.take_if(|unit| read.events > 0 && !same_unit(unit, given));
        }
        Import { cohort: Cohort { timelines, spellings }, report }
    }
}

/// Digits have a meaning only under PhysioNet's `Gender`, where 1 is male.
fn sex(text: &str, physionet: bool) -> Result<&str, String> {
    match cell::number(text, &Marks::POINT) {
        Ok(Some(0.0)) if physionet => Ok("female"),
        Ok(Some(1.0)) if physionet => Ok("male"),
        Ok(None) => {
            let known = crate::catalogue().get(SEX).and_then(|entry| entry.category(text));
            known.map(Text::as_str).ok_or_else(|| {
                format!("\"{text}\" is not a sex; write female, male, other or unknown")
            })
        }
        _ => Err(format!("sex \"{text}\" could be either; write female or male")),
    }
}
