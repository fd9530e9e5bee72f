//! Turns one patient's events, in any row order, into the same timeline.

use std::cmp::Ordering;

use super::{Conflict, Report};
use crate::{
    Class, Clock, DateStyle, Event, Source, Timeline, Value,
    catalogue::{ADMISSION, AGE, DEATH, DISCHARGE, SEX, round},
    timeline::HOURS_PER_YEAR,
};

/// A patient whose rows are still being read.
pub(super) struct Draft {
    pub id: String,
    pub events: Vec<Event>,
    /// The fullest spelling among the patient's dates.
    pub style: Option<DateStyle>,
    /// Becomes an age at the start of a dated record that has none.
    pub birth: Option<f64>,
    /// The latest time of a wide table's rows, with or without a value.
    pub last_row: f64,
}

impl Draft {
    pub fn new(id: &str) -> Self {
        Self {
            id: id.to_owned(),
            events: Vec::new(),
            style: None,
            birth: None,
            last_row: f64::NEG_INFINITY,
        }
    }

    /// The timeline, or `None` for a patient with no event at a known time. `numbers` is its clock
    /// unless it has dates.
    pub fn settle(mut self, numbers: Clock, report: &mut Report) -> Option<Timeline> {
        let times = self.events.iter().map(|event| event.time).filter(|time| time.is_finite());
        let start = times.reduce(f64::min)?;
        let has_age = self.events.iter().any(|event| event.variable == AGE);
        if let Some(birth) = self.birth.filter(|_| self.style.is_some() && !has_age) {
            let years = round((start - birth).max(0.0) / HOURS_PER_YEAR, 2);
            let from_tables = self.events.iter().any(|event| event.source.is_some());
            let source = from_tables.then(|| Source::new(Class::Demographic, AGE).into());
            self.events.push(Event { source, ..Event::new(start, AGE, Value::Number(years)) });
        }
        for event in self.events.iter_mut().filter(|event| !event.time.is_finite()) {
            (event.time, event.known) = (start, start);
        }
        self.events.sort_unstable_by(order);

        let clock = self.style.map_or(numbers, Clock::Dates);
        let before = self.events.len();
        self.events.dedup_by(|a, b| same_measurement(a, b) && by_value(a, b).is_eq());
        report.duplicates += before - self.events.len();

        let mut keep = Vec::with_capacity(self.events.len());
        let (mut sex, mut age) = (None, None);
        for rivals in self.events.chunk_by(same_measurement) {
            let kept = &rivals[(rivals.len() - 1) / 2];
            let conflicting = rivals.len() > 1 && kept.excludes_others();
            if conflicting {
                report.conflicts.push(Conflict {
                    patient: self.id.clone(),
                    time: clock.format(kept.time),
                    variable: kept.variable.to_string(),
                    values: rivals.iter().map(|event| event.value.to_string()).collect(),
                    kept: kept.value.to_string(),
                });
            }
            // Wide tables repeat age and sex on every row.
            let repeated = match kept.variable.as_str() {
                SEX => sex.replace(&kept.value) == Some(&kept.value),
                AGE => age.replace(&kept.value) == Some(&kept.value),
                _ => false,
            };
            keep.extend(
                rivals.iter().map(|event| !repeated && (!conflicting || std::ptr::eq(event, kept))),
            );
        }
        let mut keep = keep.into_iter();
        self.events.retain(|_| keep.next().unwrap_or(true));
        self.events.shrink_to_fit();
        if self.events.last().is_some_and(|event| event.time < self.last_row) {
            report.last_rows.insert(self.id.clone(), self.last_row);
        }
        Some(Timeline { patient: self.id, clock, events: self.events })
    }
}

fn same_measurement(a: &Event, b: &Event) -> bool {
    a.time == b.time
        && a.variable == b.variable
        && a.known == b.known
        && a.unit == b.unit
        && a.source == b.source
}

fn order(a: &Event, b: &Event) -> Ordering {
    let by_name = || by_letters(&a.variable, &b.variable);
    (a.time.total_cmp(&b.time))
        .then_with(|| class(a).cmp(&class(b)))
        .then_with(by_name)
        .then_with(|| a.known.total_cmp(&b.known))
        .then_with(|| (&a.source, &a.unit).cmp(&(&b.source, &b.unit)))
        .then_with(|| by_value(a, b))
        .then_with(|| a.value.total_cmp(&b.value))
}

fn class(event: &Event) -> Class {
    match (&event.source, event.variable.as_str()) {
        (Some(source), _) => source.class,
        (_, AGE | SEX) => Class::Demographic,
        (_, ADMISSION) => Class::Admission,
        (_, DISCHARGE | DEATH) => Class::Discharge,
        _ => Class::Lab,
    }
}

fn by_value(a: &Event, b: &Event) -> Ordering {
    match a.value.as_category().zip(b.value.as_category()) {
        Some((a, b)) => by_letters(a, b),
        None => a.value.total_cmp(&b.value),
    }
}

fn by_letters(a: &str, b: &str) -> Ordering {
    let lower = |byte: u8| byte.to_ascii_lowercase();
    a.bytes().map(lower).cmp(b.bytes().map(lower))
}
