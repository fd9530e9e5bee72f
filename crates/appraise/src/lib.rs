//! Scores a forecaster on held-out patients as the DT-GPT paper does, beside baselines.
//!
//! Only observed cells are scored. Errors are averaged within each patient and then over patients,
//! and intervals and tests resample patients.

mod baselines;
mod calibration;
mod cases;
mod chances;
mod dependence;
mod joint;
mod metrics;
mod report;
mod resample;
mod scoring;

use std::collections::BTreeMap;
use std::sync::Arc;

use forecast::{Forecaster, Task};
use protocol::forecast::Request;
use record::{Split, Timeline};

pub use calibration::{calibrate, persist};
pub use cases::{Omission, origins};
pub use chances::{Chances, Fifth, Reliability};
pub use dependence::dependence;
pub use report::{
    Calibration, ChatAgreement, Correlations, Curve, Method, Report, Scores, Subgroup,
    VariableReport,
};
pub use resample::FEWEST_RESAMPLED;

/// What to score, and beside what.
pub struct Study<'a> {
    /// Says which patients, origins and variables are scored.
    pub task: &'a Task,
    pub model: &'a Forecaster,
    /// Other models, by name.
    pub rivals: &'a [(String, Forecaster)],
    /// The model itself under other conditions, by name.
    pub variants: &'a [(String, Forecaster)],
    /// Forecasts made elsewhere, by name, as timelines.
    pub outside: &'a [(String, Vec<Timeline>)],
    pub split: Split,
    /// Score only this many of its patients, drawn at random.
    pub most_patients: Option<usize>,
    pub samples: u32,
    pub seed: u64,
    /// Leaves out all that is slow: fitted baselines, samples and masking.
    pub quick: bool,
    pub correlations: bool,
    pub chances: bool,
}

/// Why a study could not be made.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Forecast(#[from] forecast::Error),
    #[error("no patient of the {set} set has \"{variable}\" measured after an origin")]
    NoCases { set: &'static str, variable: String },
    #[error("no patient of the chosen set can be scored. {0}")]
    Nobody(LeftOut),
    #[error("{0} has another time step or a shorter horizon than the task")]
    OtherGrid(String),
    #[error("{name} has no forecast of {variable} for {patient} at {time}")]
    Missing { name: String, variable: String, patient: String, time: String },
    #[error("outside forecasts can be scored only for a task with one origin a patient")]
    SeveralOrigins,
    #[error("boosted trees could not be fitted: {0}")]
    Trees(#[from] forust_ml::errors::ForustError),
}

/// The patients of the scored set who are not scored, by id.
#[derive(Clone, Debug, Default, serde::Serialize)]
pub struct LeftOut(pub BTreeMap<String, Omission>);

impl std::fmt::Display for LeftOut {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let mut reasons: Vec<Omission> = self.0.values().copied().collect();
        reasons.sort();
        let alike = reasons.chunk_by(|a, b| a == b);
        let counts = Vec::from_iter(alike.map(|same| format!("{} since {}", same.len(), same[0])));
        match counts[..] {
            [] => f.write_str("None was left out."),
            _ => write!(f, "Left out: {}.", counts.join("; ")),
        }
    }
}

/// The patients of each set, and every patient's set by id.
#[derive(Default)]
pub struct Sets {
    training: Vec<Timeline>,
    pub scored: Vec<Timeline>,
    left_out: LeftOut,
    pub assignments: BTreeMap<String, (Split, Vec<String>)>,
}

impl<'a> Study<'a> {
    /// The model beside copy forward, on all patients of a set.
    pub fn plain(task: &'a Task, model: &'a Forecaster, split: Split) -> Self {
        let (rivals, variants, outside) = Default::default();
        let Request { samples, seed, .. } = Request::default();
        Self {
            task,
            model,
            rivals,
            variants,
            outside,
            split,
            most_patients: None,
            samples,
            seed,
            quick: true,
            correlations: false,
            chances: false,
        }
    }

    /// Divides a cohort as the task says, noting each patient's set and origins.
    pub fn divide(&self, timelines: Vec<Timeline>) -> Result<Sets, Error> {
        let mut sets = Sets::default();
        for timeline in timelines {
            let Some((split, timeline)) = self.task.assign(timeline)? else { continue };
            let origins = cases::origins(self.task, &timeline);
            let spelled = origins.iter().flatten().map(|&at| timeline.clock.format(at)).collect();
            sets.assignments.insert(timeline.patient.clone(), (split, spelled));
            match origins {
                _ if split == Split::Train => sets.training.push(timeline),
                _ if split != self.split => {}
                Ok(_) => sets.scored.push(timeline),
                Err(reason) => drop(sets.left_out.0.insert(timeline.patient, reason)),
            }
        }
        for set in [&mut sets.training, &mut sets.scored] {
            set.sort_by(|a, b| a.patient.cmp(&b.patient));
        }
        if let Some(most) = self.most_patients {
            let mut scored: Vec<_> = (0..).zip(sets.scored).collect();
            scored.sort_by_key(|&(place, _)| decoder::key(0, place));
            let others = scored.drain(most.min(scored.len())..);
            sets.left_out.0.extend(others.map(|(_, other)| (other.patient, Omission::NotDrawn)));
            sets.scored = scored.into_iter().map(|(_, timeline)| timeline).collect();
        }
        Ok(sets)
    }

    /// The training and the scored cases, with the variable `anonymous` hidden.
    fn grids(
        &self,
        sets: &Sets,
        anonymous: Option<&str>,
    ) -> Result<[Arc<[cases::Case]>; 2], Error> {
        let of = |set| cases::cases(self.task, self.model.schema(), set, anonymous);
        Ok([of(&sets.training)?.into(), of(&sets.scored)?.into()])
    }

    /// The samples that a model needs for its bands.
    fn samples_for(&self, model: &Forecaster) -> u32 {
        if model.needs_samples() { self.samples } else { 0 }
    }

    /// Runs the study. `stage` hears what is being worked on.
    pub fn run(&self, sets: &Sets, stage: &dyn Fn(&str)) -> Result<Report, Error> {
        let names =
            if self.task.scored.is_empty() { &self.task.targets } else { &self.task.scored };
        if sets.scored.is_empty() {
            return Err(Error::Nobody(sets.left_out.clone()));
        }
        let grids = self.grids(sets, None)?;
        let variables = names.iter().map(|name| {
            stage(name);
            scoring::Scored::new(self, sets, &grids, name)
        });
        let variables = variables.collect::<Result<Vec<_>, _>>()?;
        let mut correlations = None;
        if self.correlations {
            stage("correlations");
            correlations = joint::correlations(self, sets)?;
        }
        let mut chances = None;
        if self.chances {
            stage("threshold chances");
            chances = chances::chances(self, sets)?;
        }
        Ok(Report { chances, ..Report::new(self, sets, variables, correlations) })
    }
}
