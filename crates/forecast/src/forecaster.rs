//! Answers requests about one patient.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use bundle::{Bundle, Card};
use decoder::{Device, Model, Query, Sequence, softmax};
use protocol::forecast::{Description, Forecast, Importance, Request};
use record::{Timeline, catalogue};

use crate::encode::Writer;
use crate::job::Job;
use crate::series::series;
use crate::trajectories::{Plan, Strand};
use crate::{Distribution, Error, Schema, Window};

/// A forecasting model that is ready to run.
pub struct Forecaster {
    schema: Arc<Schema>,
    card: Card,
    model: Model,
}

/// The model's answer for one variable.
#[derive(Clone, Debug, Default)]
pub struct Prediction {
    /// One for each step.
    pub distributions: Vec<Distribution>,
    pub samples: Vec<Vec<f64>>,
    /// The standard deviation of the variable's scale.
    pub spread: f64,
}

impl Forecaster {
    pub fn load(bundle: &Bundle, device: &Device) -> Result<Self, Error> {
        let schema = Arc::new(Schema::of(&bundle.header)?);
        Ok(Self { schema, card: bundle.header.card.clone(), model: Model::load(bundle, device)? })
    }

    /// A forecaster for another thread, on the same weights.
    pub fn fork(&self) -> Self {
        Self { schema: self.schema.clone(), card: self.card.clone(), model: self.model.fork() }
    }

    pub fn schema(&self) -> &Schema {
        &self.schema
    }

    pub fn card(&self) -> &Card {
        &self.card
    }

    pub fn describe(&self) -> Description {
        let (task, channels) = (&self.schema.task, self.schema.channels.iter());
        let mut description = Description {
            targets: task.targets.clone(),
            time_unit: task.time_unit.name().into(),
            unit_hours: task.time_unit.hours(),
            step: task.step,
            history: task.history,
            horizon: task.horizon,
            ..Description::default()
        };
        for channel in channels {
            let variable = channel.variable.clone();
            match channel.scale {
                Some(_) => drop(description.units.insert(variable, channel.unit.clone())),
                None => description
                    .categories
                    .entry(variable)
                    .or_default()
                    .push(channel.category.clone()),
            }
        }
        description
    }

    /// Bands and sampled trajectories. The bands do not depend on the samples, so a first call
    /// with none is a quick first answer.
    pub async fn forecast(
        &mut self,
        timeline: &Timeline,
        request: &Request,
    ) -> Result<Forecast, Error> {
        let Job { origin, steps, groups, notes } = Job::new(&self.schema, timeline, request)?;
        let mut placed = Vec::new();
        for group in &groups {
            let answers =
                self.predict(&group.window, &group.ids(), group.limits, steps, request).await?;
            for ((place, variable, id), answer) in group.members.iter().zip(answers) {
                placed.push((
                    *place,
                    series(&self.schema, timeline, group, origin, (variable, *id), answer),
                ));
            }
        }
        placed.sort_by_key(|&(place, _)| place);
        let times = (1..=steps).map(|step| groups[0].observations.time_of(origin, step)).collect();
        let series = placed.into_iter().map(|(_, series)| series).collect();
        Ok(Forecast { patient: timeline.patient.clone(), origin, times, series, notes })
    }

    /// The inputs that matter most, found by removing each in turn and forecasting again.
    pub async fn importance(
        &mut self,
        timeline: &Timeline,
        request: &Request,
    ) -> Result<Vec<Importance>, Error> {
        let Job { steps, groups, .. } = Job::new(&self.schema, timeline, request)?;
        let (schema, variables) =
            (self.schema.clone(), groups.iter().map(|group| group.members.len()).sum::<usize>());
        let mut shifts = BTreeMap::<&str, f64>::new();
        for group in &groups {
            let (whole, ids) = (&group.window, group.ids());
            let name = |id| schema.channel(id).map(|channel| channel.variable.as_str());
            let inputs: BTreeSet<&str> =
                whole.history.iter().filter_map(|cell| name(cell.id)).collect();
            let mut windows = vec![("", whole.clone())];
            windows
                .extend(whole.age.map(|_| (catalogue::AGE, Window { age: None, ..whole.clone() })));
            windows
                .extend(whole.sex.map(|_| (catalogue::SEX, Window { sex: None, ..whole.clone() })));
            windows.extend(inputs.into_iter().map(|input| {
                let history = whole
                    .history
                    .iter()
                    .filter(|cell| name(cell.id) != Some(input))
                    .copied()
                    .collect();
                (input, Window { history, ..whole.clone() })
            }));
            // A few steps across the horizon show the shift as well as all of them do.
            let probes: Vec<i32> = (1..=steps).step_by((steps as usize).div_ceil(6)).collect();
            let answers = self
                .ask(windows.iter().map(|(_, window)| window), &ids, group.limits, &probes)
                .await?;
            for ((input, _), answer) in windows.iter().zip(&answers).skip(1) {
                for (with, without) in answers[0].iter().zip(answer) {
                    let pairs = with.distributions.iter().zip(&without.distributions);
                    let shift: f64 = pairs.map(|(with, without)| with.distance(without)).sum();
                    *shifts.entry(input).or_default() +=
                        shift / with.spread.max(1e-12) / (probes.len() * variables) as f64;
                }
            }
        }
        let mut ranked: Vec<Importance> = shifts
            .into_iter()
            .map(|(variable, shift)| Importance { variable: variable.into(), shift })
            .collect();
        ranked.sort_by(|a, b| b.shift.total_cmp(&a.shift));
        Ok(ranked)
    }

    /// Forecasts the variables `ids` from a window's history, with the request's samples and seed.
    /// `limits` bound an anonymous variable.
    pub async fn predict(
        &mut self,
        window: &Window,
        ids: &[u32],
        limits: [f64; 2],
        steps: i32,
        request: &Request,
    ) -> Result<Vec<Prediction>, Error> {
        let every_step: Vec<i32> = (1..=steps).collect();
        let mut answers = self.ask([window].into_iter(), ids, limits, &every_step).await?.concat();
        if request.samples == 0 {
            return Ok(answers);
        }
        let (prompt, writer) = Writer::prompt(&self.schema, window, limits);
        let usual =
            |id| self.schema.channel(id).map_or_else(|| own_pace(window, id), |own| own.every);
        let strand = |&id: &u32| Strand::new(id, usual(id));
        let room = self.model.config().positions.saturating_sub(prompt.len());
        let plan = Plan::new(&ids.iter().map(strand).collect::<Vec<_>>(), steps, room);
        let rollout = plan.rollout(writer.clone(), self.schema.priors(), request.seed);
        let samples = self.model.sample(&prompt, &rollout, 0..request.samples, None).await?;
        for (answer, &id) in answers.iter_mut().zip(ids) {
            let last = window.past(id).next_back().map(|cell| (cell.step, cell.value));
            let trajectory = |sample| Some(plan.trajectory(sample, id, writer.scale(id)?, last));
            answer.samples = samples.iter().filter_map(trajectory).collect();
        }
        Ok(answers)
    }

    /// For each window and id, the distributions at `steps`. They are side questions, so each is
    /// exact, and none affects another.
    async fn ask(
        &mut self,
        windows: impl Iterator<Item = &Window>,
        ids: &[u32],
        limits: [f64; 2],
        steps: &[i32],
    ) -> Result<Vec<Vec<Prediction>>, Error> {
        let write = |window| {
            let (mut sequence, writer) = Writer::prompt(&self.schema, window, limits);
            let visible = sequence.len();
            for (&id, &step) in ids.iter().flat_map(|id| steps.iter().map(move |step| (id, step))) {
                sequence.ask(step as f32, &writer.question(id, step), visible);
            }
            (sequence, writer)
        };
        let written: Vec<(Sequence, Writer)> = windows.map(write).collect();
        let queries: Vec<Query> = written
            .iter()
            .map(|(sequence, _)| Query { sequence, outputs: &[0], from: sequence.positions() })
            .collect();
        let logits = self.model.score(&queries).await?;
        let read = |((_, writer), logits): (&(Sequence, Writer), Vec<bundle::Matrix>)| {
            let mut rows = logits[0].iter_rows();
            let prediction = |&id: &u32| {
                let scale =
                    writer.scale(id).ok_or_else(|| Error::NoValues("the variable".into()))?;
                let prior = scale.prior();
                let distributions = rows
                    .by_ref()
                    .take(steps.len())
                    .map(|row| scale.distribution(&softmax(row, Some(&prior))));
                Ok(Prediction {
                    distributions: distributions.collect(),
                    samples: Vec::new(),
                    spread: scale.spread,
                })
            };
            ids.iter().map(prediction).collect()
        };
        written.iter().zip(logits).map(read).collect()
    }
}

/// The mean number of steps between a variable's values in this history.
fn own_pace(window: &Window, id: u32) -> i32 {
    let first = window.past(id).next().map_or(0, |cell| cell.step);
    ((1 - first) / (window.past(id).count() as i32).max(1)).max(1)
}
