//! One patient's events in time order, and what of them was known when.

use serde::{Deserialize, Serialize};

use crate::{
    Clock, Event, Sex, TimeUnit,
    catalogue::{ADMISSION, AGE, DEATH, DISCHARGE, SEX},
};

pub(crate) const HOURS_PER_YEAR: f64 = TimeUnit::Years.hours();

/// The value of a death that the input gives no time for. It stands at the end of the record.
pub(crate) const UNDATED: &str = "time unknown";

/// One patient's record.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Timeline {
    pub patient: String,
    pub clock: Clock,
    /// In order of [`Event::time`].
    pub events: Vec<Event>,
}

/// One stay in hospital, from an `Admission` event to the next `Discharge`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Admission {
    /// The hospital's id for it, or else its number in this record, from 1.
    pub name: String,
    pub start: f64,
    pub end: Option<f64>,
}

/// Why nothing can be predicted from a moment.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum MomentError {
    #[error("nothing is known about the patient at {at}; the record starts at {first}")]
    BeforeRecord { at: String, first: String },
    #[error("the record has no events")]
    Empty,
    #[error("the patient died at {0}, and nothing is predicted after death")]
    AfterDeath(String),
    #[error("the patient has died, at a time that the record does not give")]
    AfterUndatedDeath,
}

impl Timeline {
    /// Sorts `events` by time. Simultaneous events keep their order.
    pub fn new(patient: impl Into<String>, clock: Clock, mut events: Vec<Event>) -> Self {
        events.sort_by(|a, b| a.time.total_cmp(&b.time));
        Self { patient: patient.into(), clock, events }
    }

    /// The same patient with only the events that pass `keep`.
    #[must_use]
    pub fn filtered(&self, mut keep: impl FnMut(&Event) -> bool) -> Self {
        let events = self.events.iter().filter(|event| keep(event)).cloned().collect();
        Self { patient: self.patient.clone(), clock: self.clock, events }
    }

    /// What was known at `at`, inclusive, without the results that had been corrected by then.
    #[must_use]
    pub fn known_at(&self, at: f64) -> Self {
        let events = self.indices_known_at(at).map(|index| self.events[index].clone()).collect();
        Self { patient: self.patient.clone(), clock: self.clock, events }
    }

    /// The places of the events that [`Self::known_at`] keeps.
    pub fn indices_known_at(&self, at: f64) -> impl Iterator<Item = usize> {
        (0..self.events.len()).filter(move |&index| {
            self.events[index].known <= at
                && self.replaced_at(index).is_none_or(|replaced| at < replaced)
        })
    }

    /// When a later result of the same test and the same draw took the place of this event.
    /// Readers put such results side by side.
    pub fn replaced_at(&self, index: usize) -> Option<f64> {
        let event = &self.events[index];
        let is_alike =
            |other: &&Event| other.time == event.time && other.variable == event.variable;
        let before = self.events[..index].iter().rev().take_while(is_alike);
        let mut rivals =
            before.chain(self.events[index + 1..].iter().take_while(is_alike)).peekable();
        rivals.peek().filter(|_| event.excludes_others())?;
        let later = rivals.filter(|other| other.known > event.known && other.is_same_test(event));
        later.map(|other| other.known).reduce(f64::min)
    }

    /// The moment at which the whole record is known.
    pub fn last_known(&self) -> Option<f64> {
        self.events.iter().map(|event| event.known).reduce(f64::max)
    }

    /// The moment to predict from: `at`, or else the last event.
    pub fn moment(&self, at: Option<f64>) -> Result<f64, MomentError> {
        let first = self.events.iter().map(|event| event.known).reduce(f64::min);
        let (first, at) = first.zip(at.or(self.last_known())).ok_or(MomentError::Empty)?;
        if at < first {
            let [at, first] = [at, first].map(|time| self.clock.format(time));
            return Err(MomentError::BeforeRecord { at, first });
        }
        match self.of(DEATH).next().filter(|death| death.time <= at) {
            Some(death) if death.value.as_category() == Some(UNDATED) => {
                Err(MomentError::AfterUndatedDeath)
            }
            Some(death) => Err(MomentError::AfterDeath(self.clock.format(death.time))),
            None => Ok(at),
        }
    }

    /// The events of one variable, by its catalogue name.
    pub fn of<'a>(&'a self, variable: &'a str) -> impl DoubleEndedIterator<Item = &'a Event> {
        self.events.iter().filter(move |event| event.variable == variable)
    }

    pub fn death(&self) -> Option<f64> {
        self.of(DEATH).next().map(|event| event.time)
    }

    pub fn sex(&self) -> Option<Sex> {
        self.of(SEX).next_back()?.sex()
    }

    /// The last age recorded by `at`, in years. On a clock of dates it is brought up to `at`.
    pub fn age_at(&self, at: f64) -> Option<f64> {
        let event = self.of(AGE).rfind(|event| event.known <= at)?;
        let since = if self.clock.is_dated() { (at - event.time) / HOURS_PER_YEAR } else { 0.0 };
        Some(event.value.number()? + since)
    }

    pub fn admissions(&self) -> Vec<Admission> {
        let mut admissions = Vec::<Admission>::new();
        for event in &self.events {
            let id = event.source.as_ref().map(|source| &source.code).filter(|id| !id.is_empty());
            if event.variable == ADMISSION {
                let name = id.cloned().unwrap_or_else(|| (admissions.len() + 1).to_string());
                admissions.push(Admission { name, start: event.time, end: None });
            } else if event.variable == DISCHARGE {
                let mut open = admissions.iter_mut().filter(|stay| stay.end.is_none());
                if let Some(stay) = open.rfind(|stay| id.is_none_or(|id| *id == stay.name)) {
                    stay.end = Some(event.time);
                }
            }
        }
        admissions
    }

    /// The admission that holds `at`, or else the latest one before it.
    pub fn admission_at(&self, at: f64) -> Option<Admission> {
        let mut begun = self.admissions();
        begun.retain(|stay| stay.start <= at);
        let holding = begun.iter().rfind(|stay| stay.end.is_none_or(|end| at <= end));
        holding.or(begun.last()).cloned()
    }

    /// What was known at `at` of the admission in use, with the patient's age and sex.
    /// A record with no admissions is one visit.
    #[must_use]
    pub fn visit_at(&self, at: f64) -> Self {
        let start = self.admission_at(at).map_or(f64::NEG_INFINITY, |stay| stay.start);
        let age = self.of(AGE).rfind(|event| event.known <= at);
        let mut visit = self.known_at(at);
        visit
            .events
            .retain(|event| event.time >= start || event.variable == SEX || Some(event) == age);
        visit
    }
}
