//! Bedside decision rules, computed from a visit's findings alone.
//!
//! A rule appears once the visit has its measurements, and takes the worst of each so far. A
//! history or a sign that the visit does not mention counts as absent.

mod aorta;
mod criteria;
mod embolism;
mod facts;
mod heart;
pub mod troponin;

pub use criteria::{extend, vocabulary};
pub use embolism::age_adjusted_cutoff;
use facts::Facts;
use protocol::vocabulary::Vocabulary;
use record::Timeline;

const ADULT_YEARS: f64 = 18.0;

#[derive(Clone, Debug, PartialEq)]
pub struct Verdict {
    pub rule: &'static str,
    pub result: String,
    /// How the result came about.
    pub working: String,
}

impl Verdict {
    fn new(rule: &'static str, result: impl Into<String>, working: impl Into<String>) -> Self {
        Self { rule, result: result.into(), working: working.into() }
    }

    fn withheld(rule: &'static str, reason: &str) -> Self {
        Self::new(rule, "Withheld", format!("It does not apply, because {reason}"))
    }

    fn undecided(rule: &'static str, working: impl Into<String>) -> Self {
        Self::new(rule, "Cannot be told", working)
    }
}

/// The verdict of each rule whose inputs are known at `at`. `model` is the vocabulary of the model
/// in use: what it resolves, the rules resolve alike.
pub fn apply(timeline: &Timeline, at: f64, model: &Vocabulary) -> Vec<Verdict> {
    let facts = Facts { visit: timeline.visit_at(at), age: timeline.age_at(at), model };
    let rules: [fn(&Facts) -> Option<Verdict>; 6] = [
        heart::verdict,
        troponin::verdict,
        embolism::wells,
        embolism::perc,
        embolism::d_dimer,
        aorta::verdict,
    ];
    let verdicts = rules.iter().filter_map(|rule| rule(&facts));
    if facts.age.is_some_and(|age| age < ADULT_YEARS) {
        return verdicts.map(|it| Verdict::withheld(it.rule, "it is for adults")).collect();
    }
    verdicts.collect()
}
