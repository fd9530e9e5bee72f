//! The `timed` tokenizer's reading of events: categories, value bins, and the tests behind results.

use std::collections::HashMap;

use protocol::{pathway::Role, vocabulary::category_key};
use record::{
    Event, Text, Value,
    catalogue::{self, catalogue, name_key, same_unit},
};

use crate::{
    task::Variable,
    tokenizer::{Item, Tokenizer, bin},
    visit::Visit,
    vocabulary::Key,
};

pub(crate) const ORDER: &str = "Order";

/// The items of `events`, in an order that does not depend on the order of rows.
pub(crate) fn items(
    tokenizer: &Tokenizer,
    visit: &Visit,
    events: &[usize],
    unknown: &mut Vec<usize>,
) -> Vec<Item> {
    let (task, mut items) = (&tokenizer.task, Vec::new());
    for &index in events {
        match item(tokenizer, visit, index) {
            Some(item) => items.push(item),
            None => unknown.push(index),
        }
    }
    // A panel's results stay together, at the place of its first variable.
    let place = |item: &Item| {
        let panel = || task.variables.iter().position(|variable| variable.test == item.test);
        let survives = item.key.variable().is_none_or(|name| *name != catalogue::DEATH);
        (
            item.role as u8,
            survives,
            item.test.as_ref().map_or(item.variable, |_| panel()),
            item.variable,
        )
    };
    items.sort_by(|a, b| {
        let ties = || place(a).cmp(&place(b)).then_with(|| a.key.cmp(&b.key));
        a.time.total_cmp(&b.time).then_with(ties)
    });
    items.dedup_by(|a, b| a.time == b.time && a.key == b.key);
    // A result implies its order, so an order is read only while it is the latest news.
    let last = items.pop();
    items.retain(|item| !matches!(item.key, Key::Order(_)));
    items.extend(last);
    items
}

fn item(tokenizer: &Tokenizer, visit: &Visit, index: usize) -> Option<Item> {
    let (task, Visit { timeline, start, .. }) = (&tokenizer.task, visit);
    let start = *start;
    let event = &timeline.events[index];
    let known = start.map_or(event.known, |start| event.known.max(start));
    let time = known / timeline.clock.ticks_per_unit(task.time_unit.hours());
    if let Some(test) = ordered_test(tokenizer, event) {
        let (variable, number, ends) = Default::default();
        let (key, role) = (Key::Order(test), Role::Order);
        return Some(Item { event: index, time, key, role, variable, test: None, number, ends });
    }

    let place = tokenizer.places.get(&event.variable)?;
    let variable = &task.variables[place];
    let (name, role) = (variable.name.clone(), variable.role());
    let number = match start {
        Some(start) if name == catalogue::AGE && event.time < start => timeline.age_at(start),
        _ => event.value.number(),
    };
    let number = match (number, event.unit.as_deref().zip(variable.unit.as_deref())) {
        (Some(number), Some((given, learned))) if !same_unit(given, learned) => {
            Some(catalogue().get(&name)?.conversion(learned)?.from_catalogue(number))
        }
        _ => number,
    };
    let key = match number {
        Some(number) => {
            let inside =
                if matches!(event.value, Value::Below(_)) { number - 1e-6 } else { number };
            Key::Level(name, bin(variable.bins.as_ref()?, inside))
        }
        None => Key::Category(
            name,
            category_key(&variable.aliases, event.value.as_category().unwrap_or_default()),
        ),
    };
    let ends =
        role == Role::Disposition || task.visit.end.as_ref().is_some_and(|end| end.matches(event));
    let test = variable.test.clone();
    Some(Item { event: index, time, key, role, variable: Some(place), test, number, ends })
}

/// Where each variable is listed. Outside the catalogue, case and punctuation do not count.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Places {
    by_name: HashMap<Text, usize>,
    by_key: HashMap<String, usize>,
}

impl Places {
    pub fn of(variables: &[Variable]) -> Self {
        let mut places = Self::default();
        for (place, variable) in variables.iter().enumerate() {
            places.insert(&variable.name, place);
        }
        places
    }

    pub fn insert(&mut self, name: &Text, place: usize) {
        self.by_name.entry(name.clone()).or_insert(place);
        // The catalogue may have gained the variable since the model was trained.
        for name in [name.as_str(), catalogue::canonical(name)] {
            self.by_key.entry(name_key(name)).or_insert(place);
        }
    }

    pub fn get(&self, name: &str) -> Option<usize> {
        self.by_name.get(name).or_else(|| self.by_key.get(&name_key(name))).copied()
    }
}

/// The test that an `Order` event names, by the test's own name or by one of its variables.
fn ordered_test(tokenizer: &Tokenizer, event: &Event) -> Option<Text> {
    let named = event.value.as_category().filter(|_| event.variable == ORDER)?;
    let mut tests = tokenizer.task.variables.iter().filter_map(|variable| variable.test.as_ref());
    let by_variable = || tokenizer.variable(catalogue::canonical(named))?.test.as_ref();
    tests.find(|test| name_key(test) == name_key(named)).or_else(by_variable).cloned()
}

/// The change from one result to the next, on the scale of [`Variable::change`].
pub(crate) fn change(variable: &Variable, last: f64, now: f64) -> f64 {
    let least = variable.change.iter().find(|edge| **edge > 0.0).copied().unwrap_or(0.0);
    match now - last {
        rise if rise >= 0.0 => rise,
        fall if -fall < least => 0.0,
        fall => fall / last.abs().max(-fall),
    }
}

/// The result that lies `change` away from `last`.
pub(crate) fn changed(last: f64, change: f64) -> f64 {
    if change >= 0.0 { last + change } else { last + change * last.abs() }
}
