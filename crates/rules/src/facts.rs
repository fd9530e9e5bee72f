//! What a visit's findings say about a rule's items.

use std::collections::BTreeSet;

use protocol::vocabulary::Vocabulary;
use record::{Event, Timeline, Value, catalogue::name_key};

use crate::{
    Verdict,
    criteria::{Item, Limit, vocabulary},
};

/// Less than any step in which a measurement is reported.
const HAIR: f64 = 1e-6;

/// The least and the most that a result can be. They differ for one such as `<1000`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Level {
    pub(crate) least: f64,
    pub(crate) most: f64,
}

impl Level {
    pub(crate) fn of(value: &Value) -> Option<Self> {
        let (least, most) = match *value {
            Value::Number(number) => (number, number),
            Value::Below(limit) => (0.0, limit - HAIR),
            Value::Above(limit) => (limit + HAIR, f64::INFINITY),
            Value::Category(_) | Value::None => return None,
        };
        Some(Self { least, most })
    }

    /// The higher of two results.
    pub(crate) fn max(self, other: Self) -> Self {
        Self { least: self.least.max(other.least), most: self.most.max(other.most) }
    }

    /// What `grade`, which never falls, gives this result, if that is the same all across it.
    pub(crate) fn graded<T: PartialEq>(self, grade: impl Fn(f64) -> T) -> Option<T> {
        Some(grade(self.least)).filter(|least| *least == grade(self.most))
    }
}

impl Limit {
    /// Whether `value` is beyond it, or `None` if the value could lie on either side.
    fn is_passed_by(&self, value: &Value) -> Option<bool> {
        Level::of(value)?.graded(|number| {
            self.over.is_some_and(|limit| number > limit)
                || self.at_least.is_some_and(|limit| number >= limit)
                || self.under.is_some_and(|limit| number < limit)
        })
    }
}

pub(crate) struct Facts<'a> {
    pub visit: Timeline,
    pub age: Option<f64>,
    pub model: &'a Vocabulary,
}

impl Facts<'_> {
    pub fn mentions(&self, variable: &str) -> bool {
        self.visit.of(variable).next().is_some()
    }

    /// The categories that the model's vocabulary and the rules' take an event for.
    fn meanings<'a>(&'a self, event: &'a Event) -> impl Iterator<Item = &'a str> {
        let meaning =
            |names: &'a Vocabulary| names.category(&event.variable, event.value.as_category()?);
        [self.model, vocabulary()].into_iter().filter_map(meaning)
    }

    pub fn holds(&self, item: &Item) -> bool {
        let is_found = |(variable, categories): (&String, &Vec<String>)| {
            let mut found = self.visit.of(variable).flat_map(|event| self.meanings(event));
            found.any(|found| categories.iter().any(|it| name_key(it) == name_key(found)))
        };
        let is_passed = |limit: &Limit| {
            let mut events = self.visit.of(&limit.variable);
            events.any(|event| limit.is_passed_by(&event.value) == Some(true))
        };
        item.any.iter().any(is_found) || item.limit.as_ref().is_some_and(is_passed)
    }

    pub fn holding<'a>(&self, items: &'a [Item]) -> impl Iterator<Item = &'a Item> {
        items.iter().filter(|item| self.holds(item))
    }

    pub fn points(&self, items: &[Item]) -> f64 {
        // The sum of no floats is a negative zero.
        self.holding(items).map(Item::points).sum::<f64>() + 0.0
    }

    /// The findings that might count towards `items`, and that cannot be made out.
    fn unclear<'a>(&self, items: impl Iterator<Item = &'a Item>) -> BTreeSet<String> {
        let mut unclear = Vec::new();
        for item in items {
            let events = item.any.keys().flat_map(|variable| self.visit.of(variable));
            unclear.extend(events.filter(|event| self.meanings(event).next().is_none()));
            if let Some(limit) = &item.limit {
                let events = self.visit.of(&limit.variable);
                unclear.extend(events.filter(|event| limit.is_passed_by(&event.value).is_none()));
            }
        }
        unclear.iter().map(|event| format!("{}: {}", event.variable, event.value)).collect()
    }

    /// A reassuring verdict, unless `overruling` holds, or something that could have counted
    /// towards the rule's `items` was not understood.
    pub fn reassure<'a>(
        &self,
        verdict: Verdict,
        items: impl IntoIterator<Item = &'a Item>,
        overruling: &'a Item,
    ) -> Verdict {
        if self.holds(overruling) {
            return Verdict::withheld(verdict.rule, &overruling.label);
        }
        match Vec::from_iter(self.unclear(items.into_iter().chain([overruling]))) {
            unclear if unclear.is_empty() => verdict,
            unclear => Verdict::undecided(
                verdict.rule,
                format!("Not understood, and might count: {}", unclear.join("; ")),
            ),
        }
    }

    /// The highest result of a test so far, and how it was reported.
    pub fn highest(&self, variable: &str) -> Option<(Level, Value)> {
        let values = || self.visit.of(variable).map(|event| &event.value);
        let level = values().filter_map(Level::of).reduce(Level::max)?;
        Some((level, values().max_by(|a, b| a.total_cmp(b))?.clone()))
    }
}

/// The labels in a list, or `otherwise` for none.
pub(crate) fn list(labels: impl IntoIterator<Item = String>, otherwise: &str) -> String {
    let labels = Vec::from_iter(labels);
    if labels.is_empty() { otherwise.into() } else { labels.join(", ") }
}
