//! Finds the variables outside the catalogue that a model must not learn from unless it is told to.

use std::collections::{HashMap, HashSet};
use std::fmt;

use crate::pool::FEWEST_PATIENTS;
use crate::{Event, Text, Timeline, catalogue};

/// With fewer patients, whole numbers may all differ by chance.
const FEWEST_IDENTIFIED: usize = 20;

/// A rule still holds if one patient in this many breaks it, as a slip of the pen would.
const SLIP: usize = 50;

/// A variable to leave out of training.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Suspect {
    pub variable: Text,
    pub reason: Reason,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reason {
    /// It may have been filled in afterwards, as a time of death is.
    Constant,
    /// It may be a chart number.
    Identifier,
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Constant => "one value down each patient's rows may tell the future",
            Self::Identifier => "a whole number of each patient's own may identify them",
        })
    }
}

/// One variable in one record.
struct Column<'a> {
    first: &'a Event,
    last_time: f64,
    moments: usize,
    varies: bool,
}

/// One variable over all records, in numbers of patients.
#[derive(Default)]
struct Tally {
    patients: usize,
    repeated: usize,
    varying: usize,
    /// Those in whose record it repeats from the start, or at most moments.
    filled_down: usize,
    fractional: bool,
    first_values: HashSet<String>,
}

impl Tally {
    fn reason(&self, cohort: usize) -> Option<Reason> {
        let tells_apart = self.first_values.len() > 1 || self.patients < cohort;
        let constant = self.repeated >= FEWEST_PATIENTS
            && self.varying * SLIP <= self.repeated
            && 2 * self.filled_down > self.repeated;
        let identifier = self.patients >= FEWEST_IDENTIFIED
            && !self.fractional
            && (self.varying + self.patients - self.first_values.len()) * SLIP <= self.patients;
        if constant && tells_apart {
            Some(Reason::Constant)
        } else {
            identifier.then_some(Reason::Identifier)
        }
    }
}

/// The suspects among these patients' variables, by name.
pub fn suspects<'a>(timelines: impl IntoIterator<Item = &'a Timeline>) -> Vec<Suspect> {
    let (mut tallies, mut cohort) = (HashMap::<&Text, Tally>::new(), 0);
    for Timeline { events, .. } in timelines {
        let mut columns = HashMap::new();
        for event in events {
            let new = Column { first: event, last_time: event.time, moments: 1, varies: false };
            let column = columns.entry(&event.variable).or_insert(new);
            column.moments += usize::from(event.time > column.last_time);
            column.last_time = event.time;
            column.varies |= event.value != column.first.value;
        }
        let moments = events.chunk_by(|a, b| a.time == b.time).count();
        for (variable, Column { first, moments: present, varies, .. }) in columns {
            let tally = tallies.entry(variable).or_default();
            let throughout = first.time == events[0].time || 2 * present > moments;
            tally.patients += 1;
            tally.repeated += usize::from(present > 1);
            tally.varying += usize::from(varies);
            tally.filled_down += usize::from(present > 1 && throughout);
            tally.fractional |= first.value.number().is_none_or(|number| number.fract() != 0.0);
            tally.first_values.insert(first.value.to_string());
        }
        cohort += 1;
    }
    let suspect = |(variable, tally): (&Text, Tally)| {
        let reason = tally.reason(cohort).filter(|_| catalogue().get(variable).is_none())?;
        Some(Suspect { variable: variable.clone(), reason })
    };
    let mut suspects: Vec<Suspect> = tallies.into_iter().filter_map(suspect).collect();
    suspects.sort();
    suspects
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Clock, Value};

    /// What is made of a column beside a lab, from each of 60 patients' value at each of 4 visits.
    fn verdict(name: &str, cell: fn(u32, u32) -> Option<Value>) -> Option<Reason> {
        let patient = |number: u32| {
            let visit = |visit: u32| {
                let lab = Event::new(visit.into(), "lab", Value::Number(f64::from(visit) + 0.5));
                let cell = cell(number, visit).map(|value| Event::new(visit.into(), name, value));
                [lab].into_iter().chain(cell)
            };
            Timeline::new(number.to_string(), Clock::Numbers, (0..4).flat_map(visit).collect())
        };
        let suspects = suspects(&Vec::from_iter((0..60).map(patient)));
        assert!(suspects.iter().all(|suspect| suspect.variable == name), "{suspects:?}");
        suspects.first().map(|suspect| suspect.reason)
    }

    fn number(value: u32) -> Option<Value> {
        Some(Value::Number(value.into()))
    }

    #[test]
    fn a_column_that_was_filled_down_is_suspect() {
        let cells: [fn(u32, u32) -> Option<Value>; 4] = [
            |patient, _| number(patient % 3),
            |patient, _| (patient % 4 == 0).then(|| Value::category("died")),
            |patient, visit| number(patient % 3 + u32::from((patient, visit) == (7, 2))),
            |patient, visit| number(patient % 3).filter(|_| visit > 0),
        ];
        assert_eq!(cells.map(|cell| verdict("outcome", cell)), [Some(Reason::Constant); 4]);
    }

    #[test]
    fn a_chart_number_is_suspect() {
        let chart = |patient, visit| number(88_000 + patient).filter(|_| visit == 0);
        assert_eq!(verdict("chart", chart), Some(Reason::Identifier));
    }

    #[test]
    fn ordinary_inputs_are_not() {
        let cells: [fn(u32, u32) -> Option<Value>; 3] = [
            |patient, visit| number(u32::from(patient % 10 == 0 && visit > 1)),
            |patient, visit| number(patient % 3).filter(|_| visit == 0),
            |_, _| Some(Value::None),
        ];
        assert_eq!(cells.map(|cell| verdict("input", cell)), [None; 3]);
        assert_eq!(verdict("Height", |patient, _| number(150 + patient)), None);
    }
}
