//! Chooses the patients that a task learns from, and counts them at each step.

use record::{Event, Timeline};
use serde::Serialize;

use crate::task::Selection;

/// How many patients were left after one condition.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Count {
    pub step: &'static str,
    pub patients: usize,
}

impl Selection {
    /// Keeps the patients who meet every condition.
    pub fn apply(&self, timelines: &mut Vec<Timeline>) -> Vec<Count> {
        let mut counts = vec![Count { step: "in the data", patients: timelines.len() }];
        let mut keep = |step, test: &dyn Fn(&Timeline) -> bool| {
            timelines.retain(test);
            counts.push(Count { step, patients: timelines.len() });
        };
        if let Some(has) = &self.has {
            keep("with the required event", &|one| {
                one.events.iter().any(|event| has.matches(event))
            });
        }
        if self.first.is_some() {
            keep("with the first condition", &|one| self.first_event(one).is_some());
        }
        if self.later.is_some() {
            keep("and then the later condition", &|one| self.delay(one).is_some());
        }
        counts
    }

    /// Whether there are conditions, and they look at nothing but diagnoses.
    pub fn needs_only_diagnoses(&self) -> bool {
        let mut matchers = [&self.has, &self.first, &self.later].into_iter().flatten();
        *self != Self::default() && matchers.all(|it| it.variable() == record::catalogue::DIAGNOSIS)
    }

    fn first_event<'a>(&self, timeline: &'a Timeline) -> Option<&'a Event> {
        let first = self.first.as_ref()?;
        let earliest = timeline.events.iter().find(|event| first.concerns(event))?.time;
        timeline.events.iter().find(|event| event.time == earliest && first.matches(event))
    }

    /// The time from the first condition to the later one, on the timeline's clock.
    pub fn delay(&self, timeline: &Timeline) -> Option<f64> {
        let (start, later) = (self.first_event(timeline)?.time, self.later.as_ref()?);
        let event =
            timeline.events.iter().find(|event| event.time > start && later.matches(event))?;
        Some(event.time - start)
    }
}
