//! What a forecaster knows: its task, and the variables that it reads. A bundle stores this.

use std::collections::{BTreeMap, HashMap, HashSet};

use bundle::{Header, Kind, Matrix};
use record::catalogue::{name_key, same_unit};
use record::{Event, Text, Timeline, catalogue};
use serde::{Deserialize, Serialize};

use crate::scale::{LEVELS, Scale};
use crate::task::{canonical, same_variable};
use crate::{Error, Task};

/// The id of a variable whose identity is hidden or unknown. Channels count from 1.
pub const ANONYMOUS: u32 = 0;

/// A variable or category is left out unless this many training patients have it, so that a
/// vocabulary cannot point to a person.
const FEWEST_PATIENTS: usize = 5;

/// One numeric variable, or one category of another.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Channel {
    pub variable: String,
    /// Empty for numbers, and for events with no value.
    pub category: String,
    pub unit: String,
    pub decimals: u8,
    /// The usual number of steps between two values.
    pub every: i32,
    /// `None` unless it is numeric.
    pub(crate) scale: Option<Scale>,
}

/// A task, and the channels that its training data gave.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Schema {
    pub task: Task,
    pub channels: Vec<Channel>,
    /// The least age in the training data.
    pub youngest: Option<f64>,
    /// How many patients it learned from.
    #[serde(default)]
    pub patients: usize,
    #[serde(skip)]
    ids: HashMap<Key, u32>,
}

/// What tells channels apart, whatever the case and spacing.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct Key {
    variable: String,
    /// `None` for numbers.
    category: Option<String>,
}

impl Key {
    fn of(event: &Event) -> Self {
        let category =
            event.value.number().is_none().then(|| event.value.as_category().unwrap_or_default());
        Self { variable: name_key(&event.variable), category: category.map(str::to_lowercase) }
    }
}

/// Whether an event is about who the patient is or where, and so no measurement.
pub(crate) fn is_fact(event: &Event) -> bool {
    use catalogue::{ADMISSION, AGE, DEATH, DISCHARGE, SEX};
    [AGE, SEX, ADMISSION, DISCHARGE, DEATH].contains(&event.variable.as_str())
}

/// Remembers an answer for each spelling of an event, since millions of events share a few.
pub(crate) struct Memo<T>(HashMap<(Text, Option<Text>, bool), T>);

impl<T: Copy> Memo<T> {
    pub fn new() -> Self {
        Self(HashMap::new())
    }

    pub fn get(
        &mut self,
        event: &Event,
        work: impl FnOnce() -> Result<T, Error>,
    ) -> Result<T, Error> {
        let (detail, numeric) = match &event.value {
            record::Value::Category(category) => (Some(category.clone()), false),
            value => (event.unit.clone(), value.number().is_some()),
        };
        Ok(match self.0.entry((event.variable.clone(), detail, numeric)) {
            std::collections::hash_map::Entry::Occupied(known) => *known.get(),
            std::collections::hash_map::Entry::Vacant(new) => *new.insert(work()?),
        })
    }
}

/// Refuses an event whose unit is stated and is not `expected`.
pub(crate) fn check_unit(event: &Event, expected: &str) -> Result<(), Error> {
    match event.unit.as_deref() {
        Some(given) if !expected.is_empty() && !same_unit(given, expected) => Err(Error::Unit {
            variable: event.variable.to_string(),
            given: given.into(),
            expected: expected.into(),
        }),
        _ => Ok(()),
    }
}

/// The catalogue's decimal places for a variable, or else as many as its values have, up to four.
pub(crate) fn decimals(variable: &str, values: &[f64]) -> u8 {
    let exact = |places: &u8| {
        let mut scaled = values.iter().map(|value| value * 10f64.powi((*places).into()));
        scaled.all(|value| (value - value.round()).abs() < 1e-6)
    };
    catalogue()
        .get(variable)
        .map_or_else(|| (0..4).find(exact).unwrap_or(4), |entry| entry.decimals)
}

/// What the training data holds of one channel.
struct Tally<'a> {
    first: &'a Event,
    unit: String,
    patients: usize,
    last_seen: Option<(usize, f64)>,
    values: Vec<f64>,
    gaps: Vec<i32>,
}

impl Tally<'_> {
    fn into_channel(mut self) -> Channel {
        self.gaps.sort_unstable();
        Channel {
            variable: self.first.variable.to_string(),
            category: self.first.value.as_category().unwrap_or_default().into(),
            unit: self.unit,
            decimals: decimals(&self.first.variable, &self.values),
            every: self.gaps.get(self.gaps.len() / 2).copied().unwrap_or(1),
            scale: (!self.values.is_empty()).then(|| Scale::fit(self.values)),
        }
    }
}

fn tally<'a>(task: &Task, timelines: &'a [Timeline]) -> Result<Vec<(Key, Tally<'a>)>, Error> {
    let (mut tallies, mut places, mut memo) = (Vec::<Tally>::new(), BTreeMap::new(), Memo::new());
    for (patient, timeline) in timelines.iter().enumerate() {
        for event in &timeline.events {
            let place = memo.get(event, || {
                if is_fact(event)
                    || task.exclude.iter().any(|name| same_variable(name, &event.variable))
                {
                    return Ok(None);
                }
                let place = *places.entry(Key::of(event)).or_insert(tallies.len());
                if place == tallies.len() {
                    let (unit, values, gaps) = Default::default();
                    tallies.push(Tally {
                        first: event,
                        unit,
                        patients: 0,
                        last_seen: None,
                        values,
                        gaps,
                    });
                }
                check_unit(event, &tallies[place].unit)?;
                tallies[place].unit =
                    event.unit.as_deref().unwrap_or(&tallies[place].unit).to_owned();
                Ok(Some(place))
            })?;
            let Some(tally) = place.map(|place| &mut tallies[place]) else { continue };
            match tally.last_seen.replace((patient, event.time)) {
                Some((before, time)) if before == patient => {
                    let gap = (event.time - time) / task.ticks(timeline) / task.step;
                    tally.gaps.push((gap.round() as i32).max(1));
                }
                _ => tally.patients += 1,
            }
            tally.values.extend(event.value.number());
        }
    }
    Ok(tallies.into_iter().map(|tally| (Key::of(tally.first), tally)).collect())
}

impl Schema {
    /// Learns the channels from training timelines. Those of `earlier` keep their ids and scales.
    pub fn fit(
        mut task: Task,
        timelines: &[Timeline],
        earlier: Option<Self>,
    ) -> Result<Self, Error> {
        let mut tallies = tally(&task, timelines)?;
        tallies.retain(|(_, tally)| tally.patients >= FEWEST_PATIENTS);
        let targets: HashSet<Key> = task
            .targets
            .iter()
            .map(|name| Key { variable: name_key(canonical(name)), category: None })
            .collect();
        // Targets first, then the most common. This is also the order of the cells of one step.
        tallies.sort_by_cached_key(|(key, tally)| {
            (
                !targets.contains(key),
                std::cmp::Reverse(tally.patients + tally.gaps.len()),
                key.clone(),
            )
        });
        tallies.truncate(task.most_inputs.max(targets.len()));
        for target in &mut task.targets {
            let found = tallies.iter().find(|(key, tally)| {
                key.category.is_none() && same_variable(&tally.first.variable, target)
            });
            *target = found
                .ok_or_else(|| Error::RareTarget(target.clone()))?
                .1
                .first
                .variable
                .to_string();
        }
        task.targets = task.targets.iter().fold(Vec::new(), |mut unique, target| {
            unique.extend((!unique.contains(target)).then(|| target.clone()));
            unique
        });

        let (mut channels, known, youngest) =
            earlier.map(|old| (old.channels, old.ids, old.youngest)).unwrap_or_default();
        for (key, tally) in tallies {
            let new = tally.into_channel();
            match known.get(&key) {
                Some(&id) => channels[id as usize - 1].every = new.every,
                None => channels.push(new),
            }
        }
        let ages = timelines
            .iter()
            .flat_map(|timeline| timeline.of(catalogue::AGE))
            .filter_map(|age| age.value.number());
        let youngest = ages.map(f64::floor).chain(youngest).reduce(f64::min);
        Ok(Self { task, channels, youngest, patients: timelines.len(), ids: HashMap::new() }
            .indexed())
    }

    /// The schema that a bundle stores.
    pub fn of(header: &Header) -> Result<Self, Error> {
        if header.kind != Kind::Forecast {
            return Err(Error::Bundle("it is another kind of model".into()));
        }
        let schema = Self::deserialize(&header.task)
            .map_err(|error| Error::Bundle(error.to_string()))?
            .indexed();
        schema.task.check()?;
        let sound = |channel: &Channel| {
            channel.every > 0 && channel.scale.as_ref().is_none_or(Scale::is_sound)
        };
        let config = decoder::Config::of(header)?;
        let expected = crate::encode::config(schema.task.model, schema.channels.len());
        let fits = config.fields == expected.fields && config.outputs == expected.outputs;
        if !fits
            || !schema.channels.iter().all(sound)
            || schema.targets().count() != schema.task.targets.len()
        {
            return Err(Error::Bundle("its variables do not match its weights".into()));
        }
        Ok(schema)
    }

    fn indexed(mut self) -> Self {
        let key = |channel: &Channel| Key {
            variable: name_key(&channel.variable),
            category: channel.scale.is_none().then(|| channel.category.to_lowercase()),
        };
        self.ids = self.channels.iter().map(key).zip(1..).collect();
        self
    }

    pub fn channel(&self, id: u32) -> Option<&Channel> {
        self.channels.get((id as usize).checked_sub(1)?)
    }

    /// The channel that an event feeds, if the model reads it.
    pub(crate) fn id_of(&self, event: &Event) -> Result<Option<u32>, Error> {
        let id = self.ids.get(&Key::of(event)).copied();
        let id = id.filter(|_| !self.excludes(&event.variable));
        if let Some(channel) =
            id.and_then(|id| self.channel(id)).filter(|channel| channel.scale.is_some())
        {
            check_unit(event, &channel.unit)?;
        }
        Ok(id)
    }

    pub(crate) fn excludes(&self, variable: &str) -> bool {
        self.task.exclude.iter().any(|name| same_variable(name, variable))
    }

    /// The id of a numeric variable, by any of its names.
    pub fn numeric(&self, variable: &str) -> Option<u32> {
        self.ids.get(&Key { variable: name_key(canonical(variable)), category: None }).copied()
    }

    /// The ids of the targets, in the task's order.
    pub fn targets(&self) -> impl Iterator<Item = u32> {
        self.task.targets.iter().filter_map(|target| self.numeric(target))
    }

    /// For each id, what is added to the logits when it is asked for.
    pub(crate) fn priors(&self) -> Matrix {
        let scales = self.channels.iter().map(|channel| channel.scale.as_ref());
        let rows = [None]
            .into_iter()
            .chain(scales)
            .flat_map(|scale| scale.map_or([0.0; LEVELS], Scale::prior));
        Matrix::new(1 + self.channels.len(), LEVELS, rows.collect())
    }
}
