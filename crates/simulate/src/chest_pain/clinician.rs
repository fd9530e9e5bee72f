//! The work-up: a clinician takes one step after another, by the rules of `data/clinician.toml`.

use std::sync::LazyLock;

use record::catalogue::round;
use record::{Value, catalogue};
use rules::troponin;
use serde::Deserialize;

use super::{
    figures::{FIGURES, Table, one},
    patient::Patient,
};

const TROPONIN: &str = "hs-troponin T";

pub(super) static PRACTICE: LazyLock<Practice> = LazyLock::new(|| {
    toml::from_str(include_str!("../../data/clinician.toml")).expect("the built-in file is valid")
});

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Practice {
    three_hour_percent: f64,
    delay_log_sd: f64,
    minutes_to_diagnosis: f64,
    pub score: Vec<Score>,
    pub step: Vec<Step>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Score {
    pub name: String,
    pub points: Table,
    #[serde(default = "one")]
    at_least: f64,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Step {
    pub name: String,
    test: Option<String>,
    #[serde(default)]
    treatment: bool,
    minutes: f64,
    slow_minutes: Option<f64>,
    pub rules: Vec<Rule>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Rule {
    #[serde(default)]
    pub when: Vec<String>,
    #[serde(default)]
    pub any: Vec<String>,
    #[serde(default)]
    pub unless: Vec<String>,
    percent: f64,
    #[serde(default)]
    urgency: f64,
    minutes: Option<f64>,
}

impl Rule {
    fn fits(&self, patient: &Patient) -> bool {
        let has = |fact: &String| patient.has(fact);
        self.when.iter().all(has)
            && (self.any.is_empty() || self.any.iter().any(has))
            && !self.unless.iter().any(has)
    }
}

/// Takes a patient from triage to a diagnosis and a disposition.
pub(super) fn work_up(patient: &mut Patient) {
    // A clinician's leaning towards each step holds for the whole visit.
    let reluctance: Vec<f64> =
        PRACTICE.step.iter().map(|_| patient.random.uniform([0.0, 100.0])).collect();
    let slow = patient.random.percent(PRACTICE.three_hour_percent);
    let mut now = 0.0;
    while let Some((step, rule)) = next_step(patient, &reluctance) {
        let minutes = rule.minutes.or(step.slow_minutes.filter(|_| slow)).unwrap_or(step.minutes);
        let last =
            patient.events.iter().rfind(|event| step.test.as_deref() == Some(&event.variable));
        now = match last.map(|event| event.time) {
            Some(last) => after(patient, now, 2.0).max(round(last + minutes / 60.0, 2)),
            None => after(patient, now, minutes),
        };
        if step.treatment {
            patient.record(now, "Treatment", Value::category(step.name.as_str()));
        } else {
            run_test(patient, step.test.as_ref().unwrap_or(&step.name), now);
        }
        patient.set(&step.name, true);
    }

    now = after(patient, now, PRACTICE.minutes_to_diagnosis);
    let diagnosis = Value::category(patient.presentation.diagnosis.as_str());
    patient.record(now, catalogue::DIAGNOSIS, diagnosis);
    match patient.draw_report(&FIGURES.disposition) {
        "died" => patient.record(round(now + 0.1, 2), catalogue::DEATH, Value::None),
        place => patient.record(round(now + 0.1, 2), "Disposition", Value::category(place)),
    }
}

/// The hour at which a delay of about `minutes` ends.
fn after(patient: &mut Patient, now: f64, minutes: f64) -> f64 {
    let hours = patient.random.log_normal(minutes, PRACTICE.delay_log_sd) / 60.0;
    round(now + hours.max(0.01), 2)
}

fn next_step(patient: &mut Patient, reluctance: &[f64]) -> Option<(&'static Step, &'static Rule)> {
    for score in &PRACTICE.score {
        let points: f64 = patient.holding(&score.points).sum();
        patient.set(&score.name, points >= score.at_least - 1e-9);
    }
    let open = PRACTICE.step.iter().zip(reluctance).filter(|(step, _)| !patient.has(&step.name));
    let wanted: Vec<_> = open
        .filter_map(|(step, &reluctance)| {
            let rule = step.rules.iter().find(|rule| rule.fits(patient))?;
            (reluctance < rule.percent).then_some(((step, rule), rule.urgency))
        })
        .collect();
    patient.random.choose(wanted)
}

fn run_test(patient: &mut Patient, test: &str, now: f64) {
    if test == TROPONIN {
        let first = patient.events.iter().find(|event| event.variable == test);
        let value = patient.assay_troponin(first.map_or(0.0, |first| now - first.time));
        patient.record(now, test, value);
        apply_troponin_rule(patient);
    } else if let Some(report) = FIGURES.report.iter().find(|report| report.test == test) {
        let earlier = patient.events.iter().rfind(|event| event.variable == test).cloned();
        let unchanged = patient.random.percent(report.unchanged) && !patient.has("stemi");
        let value = match earlier {
            Some(earlier) if unchanged => earlier.value,
            _ => Value::category(patient.draw_report(report)),
        };
        patient.set(&format!("{test}: {value}"), true);
        patient.record(now, test, value);
    } else {
        patient.measure(Some(test), now);
    }
    if test == "D-dimer" {
        let positive = patient.level(test) >= rules::age_adjusted_cutoff(patient.age);
        patient.set(if positive { "D-dimer positive" } else { "D-dimer negative" }, true);
    }
}

fn apply_troponin_rule(patient: &mut Patient) {
    let results = patient.events.iter().filter(|event| event.variable == TROPONIN);
    let levels = Vec::from_iter(results.filter_map(|event| troponin::level(&event.value)));
    let (first, last) = (levels[0], levels[levels.len() - 1]);
    // A simulated clinician reads any repeat as the rule's second sample, whenever it was drawn.
    let rules_out = match levels.len() {
        1 => troponin::is_very_low(first) && patient.has("onset over 3 h ago"),
        _ => troponin::is_low_and_steady(first, last),
    };
    patient.set("troponin rules out", rules_out);
    patient.set("troponin rules in", troponin::is_high(first) || troponin::has_moved(first, last));
    patient.set("raised troponin", troponin::is_raised(first) || troponin::is_raised(last));
}
