//! Emergency visits for chest pain, from triage to disposition. Times are hours since arrival.
//!
//! A visit starts from its diagnosis. Findings are drawn given the diagnosis, and a clinician then
//! works the patient up. A test is recorded as its result, at the time that the result is known.

mod clinician;
mod figures;
mod patient;
#[cfg(test)]
mod tests;

use record::{Clock, Sex, Timeline, Value};

use self::{
    figures::{FIGURES, Presentation},
    patient::Patient,
};
use crate::random::Random;

/// Who comes through the door.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Population {
    /// A general emergency department.
    #[default]
    General,
    /// A mix rich in rare disease.
    Enriched,
}

impl Population {
    /// The value of a visit's `Population` event.
    pub fn name(self) -> &'static str {
        match self {
            Self::General => "general emergency department",
            Self::Enriched => "rich in rare disease",
        }
    }
}

/// One visit, with the codes of its diagnosis.
pub struct Visit {
    pub timeline: Timeline,
    pub icd9: &'static str,
    pub icd10: &'static str,
}

/// The visit of patient `number`.
pub fn visit(seed: u64, number: u64, population: Population) -> Visit {
    let mut random = Random::new(seed, number);
    let shares = FIGURES.presentation.iter().map(|presentation| match population {
        Population::General => (presentation, presentation.general),
        Population::Enriched => (presentation, presentation.enriched),
    });
    let presentation = random.choose(shares).expect("the built-in populations are not empty");
    let age = random.normal_within(presentation.age, [18.0, 99.0]).round();
    let sex = if random.percent(presentation.male) { Sex::Male } else { Sex::Female };
    simulate(number, population, Patient::arrive(presentation, age, sex, random))
}

/// An earlier visit of the same patient, at which no cause was found.
pub(crate) fn unexplained_visit(seed: u64, number: u64, age: f64, sex: Sex) -> Visit {
    let is_nonspecific = |presentation: &&Presentation| presentation.key == "nonspecific";
    let presentation = FIGURES.presentation.iter().find(is_nonspecific);
    let presentation = presentation.expect("the built-in file has non-specific pain");
    let patient = Patient::arrive(presentation, age, sex, Random::new(!seed, number));
    simulate(number, Population::General, patient)
}

fn simulate(number: u64, population: Population, mut patient: Patient) -> Visit {
    patient.record(0.0, "Population", Value::category(population.name()));
    clinician::work_up(&mut patient);
    let Presentation { icd9, icd10, .. } = patient.presentation;
    let timeline = Timeline::new(format!("visit-{number}"), Clock::Numbers, patient.events);
    Visit { timeline, icd9, icd10 }
}
