//! Cuts a record into the visits that a model reads.

use record::{
    Event, Timeline,
    catalogue::{AGE, SEX},
};

use crate::Task;

pub(crate) const POPULATION: &str = "Population";

/// Part of a record.
pub(crate) struct Visit<'a> {
    pub timeline: &'a Timeline,
    /// Indices of its events, with the age, sex and population that were last recorded before it.
    pub events: Vec<usize>,
    /// When it began, unless it is the whole record.
    pub start: Option<f64>,
}

impl<'a> Visit<'a> {
    /// Every visit of a record. The `prism` tokenizer reads a whole record as one.
    pub fn all(task: &Task, timeline: &'a Timeline) -> Vec<Self> {
        let starts = starts(task, timeline, f64::INFINITY);
        if starts.is_empty() {
            return vec![Self::between(timeline, None, f64::INFINITY, f64::INFINITY)];
        }
        let ends = starts.iter().skip(1).copied().chain([f64::INFINITY]);
        let visit = |(&start, end)| Self::between(timeline, Some(start), end, f64::INFINITY);
        starts.iter().zip(ends).map(visit).collect()
    }

    /// What was known at `at` of the latest visit to have begun.
    pub fn at(task: &Task, timeline: &'a Timeline, at: f64) -> Self {
        Self::between(timeline, starts(task, timeline, at).pop(), f64::INFINITY, at)
    }

    fn between(timeline: &'a Timeline, start: Option<f64>, end: f64, at: f64) -> Self {
        let indices = Vec::from_iter(timeline.indices_known_at(at));
        let known = || indices.iter().map(|&index| (index, &timeline.events[index]));
        let from = start.unwrap_or(f64::NEG_INFINITY);
        let carried = [AGE, SEX, POPULATION].into_iter().filter_map(|name| {
            let last = known().rfind(|(_, event)| event.variable == name && event.time <= from);
            last.filter(|(_, event)| event.time < from)
        });
        let during = known().filter(|(_, event)| (from..end).contains(&event.time));
        Self { timeline, events: carried.chain(during).map(|(index, _)| index).collect(), start }
    }

    pub fn iter(&self) -> impl DoubleEndedIterator<Item = (usize, &'a Event)> {
        self.events.iter().map(|&index| (index, &self.timeline.events[index]))
    }

    /// The index of its diagnosis group, with the event that put it there if one did.
    pub fn diagnosis(&self, task: &Task) -> Option<(usize, Option<&'a Event>)> {
        let matched = task.diagnoses.iter().enumerate().find_map(|(index, group)| {
            let (_, event) = self.iter().find(|(_, event)| group.matches(event))?;
            Some((index, Some(event)))
        });
        matched.or_else(|| Some((task.diagnoses.iter().position(|group| group.otherwise)?, None)))
    }
}

fn starts(task: &Task, timeline: &Timeline, at: f64) -> Vec<f64> {
    let begins =
        |event: &&Event| task.is_timed() && event.known <= at && task.visit.start.matches(event);
    let mut starts: Vec<f64> =
        timeline.events.iter().filter(begins).map(|event| event.time).collect();
    starts.dedup();
    starts
}
