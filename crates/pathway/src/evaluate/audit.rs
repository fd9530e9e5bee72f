//! Counts the sampled visits that make no sense, with the grammar's masks and without them.

use std::collections::HashMap;

use protocol::pathway::{Request, Role, Sampling};
use record::{Timeline, catalogue};
use serde::Serialize;

use crate::{
    Error, Model,
    continuation::Masking,
    model::Reading,
    visit::Visit,
    vocabulary::{Key, Token},
};

/// How many sampled visits had each fault.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Faults {
    pub visits: u32,
    pub event_after_end: u32,
    pub result_without_test: u32,
    /// A value outside the catalogue's limits, a change from no result, or a token that is no step.
    pub impossible_value: u32,
    /// A step done more often than in any training visit.
    pub senseless_repeat: u32,
    /// Not a fault: the token limit came before the end.
    pub unfinished: u32,
}

impl std::ops::Add for Faults {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            visits: self.visits + other.visits,
            event_after_end: self.event_after_end + other.event_after_end,
            result_without_test: self.result_without_test + other.result_without_test,
            impossible_value: self.impossible_value + other.impossible_value,
            senseless_repeat: self.senseless_repeat + other.senseless_repeat,
            unfinished: self.unfinished + other.unfinished,
        }
    }
}

impl Model {
    /// Samples a patient's first visit again from its start: with masks, and then without.
    pub async fn audit(
        &mut self,
        timeline: &Timeline,
        sampling: &Sampling,
    ) -> Result<[Faults; 2], Error> {
        let visit = Visit::all(self.task(), timeline).swap_remove(0);
        let at = visit.start.or(visit.iter().map(|(_, event)| event.known).reduce(f64::min));
        let reading = self.read(timeline, &Request { at, ..Request::default() })?;
        let mut totals = [Faults::default(); 2];
        for (total, masking) in totals.iter_mut().zip([Masking::On, Masking::Off]) {
            for sample in self.sample(&reading, sampling, masking).await? {
                *total = *total + self.faults(timeline, &reading, &sample.classes);
            }
        }
        Ok(totals)
    }

    fn faults(&self, timeline: &Timeline, reading: &Reading, drawn: &[u32]) -> Faults {
        let history = self.ids(&reading.words);
        let mut faults = Faults { visits: 1, ..Faults::default() };
        let (mut ended, mut ordered) = (false, None);
        let mut uses = HashMap::<u32, u32>::new();
        for &id in history.iter().chain(drawn) {
            let Token { key, role, most, ends, .. } = &self.tokenizer.vocabulary[id];
            let test = key.variable().and_then(|name| self.tokenizer.variable(name)?.test.as_ref());
            faults.event_after_end |= u32::from(ended && role.is_some());
            faults.result_without_test |= u32::from(test.is_some() && test != ordered);
            let used = uses.entry(id).or_default();
            *used += 1;
            let is_step = test.is_none() && role.is_some_and(|role| role != Role::Finding);
            faults.senseless_repeat |= u32::from(is_step && *used > *most);
            ordered = if let Key::Order(test) = key {
                Some(test)
            } else {
                ordered.filter(|_| test.is_some())
            };
            ended |= *ends || *key == Key::End;
        }
        let is_no_step = |&id: &u32| {
            matches!(self.tokenizer.vocabulary[id].key, Key::Pad | Key::Unknown | Key::Start(_))
        };
        let beyond_limits = self.events(timeline, reading, drawn).iter().any(|event| {
            let number = event.value.trim_start_matches(['<', '>']).parse().ok();
            catalogue()
                .get(&event.variable)
                .zip(number)
                .is_some_and(|(entry, number)| !entry.is_possible(number))
        });
        let from_nothing = self.changes_nothing(&history, drawn);
        faults.impossible_value =
            u32::from(beyond_limits || from_nothing || drawn.iter().any(is_no_step));
        Faults { unfinished: u32::from(!ended), ..faults }
    }
}
