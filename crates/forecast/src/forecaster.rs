//! Answers requests about one patient.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use bundle::{Bundle, Card, Kind};
use decoder::{Device, Model};
use protocol::forecast::{Description, Forecast, Importance, Request};
use record::{Timeline, catalogue};

use crate::compact::Compact;
use crate::job::Job;
use crate::parts::parts;
use crate::series::series;
use crate::{Ask, Error, Method, Prediction, Schema, Window};

/// A forecasting model that is ready to run.
pub struct Forecaster {
    schema: Arc<Schema>,
    card: Card,
    method: Box<dyn Method>,
}

impl Forecaster {
    pub fn new(schema: Arc<Schema>, card: Card, method: Box<dyn Method>) -> Self {
        Self { schema, card, method }
    }

    /// Opens a compact forecaster.
    pub fn load(bundle: &Bundle, device: &Device) -> Result<Self, Error> {
        let schema = Arc::new(Schema::of(&bundle.header, Kind::Forecast)?);
        let method = Compact { schema: schema.clone(), model: Model::load(bundle, device)? };
        Ok(Self::new(schema, bundle.header.card.clone(), Box::new(method)))
    }

    /// A forecaster for another thread, on the same weights.
    pub fn fork(&self) -> Self {
        Self::new(self.schema.clone(), self.card.clone(), self.method.fork())
    }

    /// Whether its bands come from its samples, as a text forecaster's do.
    pub fn needs_samples(&self) -> bool {
        self.method.needs_samples()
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
            is_text: self.needs_samples(),
            mapping: task.mapping.clone(),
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

    /// Bands and sampled trajectories. Unless it [needs them](Self::needs_samples), a first call
    /// with no samples is a quick first answer.
    pub async fn forecast(
        &mut self,
        timeline: &Timeline,
        request: &Request,
    ) -> Result<Forecast, Error> {
        let Job { origin, steps, groups, mut notes } = Job::new(&self.schema, timeline, request)?;
        let (mut placed, mut prompt) = (Vec::new(), None);
        for group in &groups {
            let answers = self.predict(group.ask(steps, request)).await?;
            prompt = prompt.or_else(|| answers.first()?.prompt.clone());
            let left_out = answers.first().map_or(0, |answer| answer.visits_left_out);
            let note =
                format!("The oldest {left_out} visits did not fit the model, and were left out.");
            notes.extend((left_out > 0 && !notes.contains(&note)).then_some(note));
            for (((place, variable), id), answer) in
                group.members.iter().zip(&group.ids).zip(answers)
            {
                placed.push((
                    *place,
                    series(&self.schema, timeline, group, origin, (variable, *id), answer),
                ));
            }
        }
        placed.sort_by_key(|&(place, _)| place);
        let times = (1..=steps).map(|step| groups[0].observations.time_of(origin, step)).collect();
        let series = placed.into_iter().map(|(_, series)| series).collect();
        Ok(Forecast { patient: timeline.patient.clone(), origin, times, series, notes, prompt })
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
        let asks: Vec<Ask> = groups.iter().map(|group| group.ask(steps, request)).collect();
        let parts = asks.into_iter().flat_map(|ask| parts(&schema, ask));
        for part in parts.filter(|part| part.unsteady.is_none()) {
            let whole = &*part.window;
            let name = |id| schema.channel(id).map(|channel| channel.variable.as_str());
            let inputs: BTreeSet<&str> =
                whole.history.iter().filter_map(|cell| name(cell.id)).collect();
            let mut windows = Vec::new();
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
            let (inputs, windows): (Vec<&str>, Vec<Window>) = windows.into_iter().unzip();
            let of_part = self.method.shifts(part.ask(), &windows).await?;
            for (input, shift) in inputs.into_iter().zip(of_part) {
                *shifts.entry(input).or_default() += shift / variables as f64;
            }
        }
        let mut ranked: Vec<Importance> = shifts
            .into_iter()
            .map(|(variable, shift)| Importance { variable: variable.into(), shift })
            .collect();
        ranked.sort_by(|a, b| b.shift.total_cmp(&a.shift));
        Ok(ranked)
    }

    /// Forecasts some variables from a window's history.
    pub async fn predict(&mut self, ask: Ask<'_>) -> Result<Vec<Prediction>, Error> {
        let (schema, mut answers) =
            (self.schema.clone(), vec![Prediction::default(); ask.ids.len()]);
        for part in parts(&schema, ask) {
            for (&place, answer) in part.places.iter().zip(self.method.predict(part.ask()).await?) {
                match part.unsteady {
                    Some(excess) => excess.mix(&mut answers[place], &answer, ask.seed),
                    None => answers[place] = answer,
                }
            }
        }
        Ok(answers)
    }
}
