//! One simulated patient: what is true of them, and what each test would find.

use std::collections::HashSet;

use record::catalogue::round;
use record::{Event, Sex, Value, catalogue};

use super::figures::{FIGURES, Figure, Findings, Measure, Presentation, Report, Shape, Table};
use crate::random::Random;

/// The age at which figures are stated.
const REFERENCE_AGE: f64 = 55.0;
pub(super) const AGE_BANDS: [(&str, f64); 4] = [
    ("age 45 or over", 45.0),
    ("age 50 or over", 50.0),
    ("age 65 or over", 65.0),
    ("age 75 or over", 75.0),
];

pub(super) struct Patient {
    pub presentation: &'static Presentation,
    pub age: f64,
    pub random: Random,
    /// Everything that holds so far.
    pub facts: HashSet<String>,
    pub events: Vec<Event>,
    /// The true value of each of the figures' measures.
    levels: Vec<f64>,
    troponin: Curve,
}

/// Troponin in ng/L, by hours since the pain began.
#[derive(Default)]
struct Curve {
    baseline: f64,
    peak: f64,
    hours_to_peak: f64,
    half_life_hours: f64,
}

impl Curve {
    fn at(&self, hours: f64) -> f64 {
        let progress = hours / self.hours_to_peak;
        let share = if progress <= 1.0 {
            (progress * (1.0 - progress).exp()).powi(2)
        } else {
            0.5f64.powf((hours - self.hours_to_peak) / self.half_life_hours)
        };
        self.baseline + self.peak * share
    }
}

impl Patient {
    /// A patient at triage, with history, examination and vital signs recorded.
    pub fn arrive(presentation: &'static Presentation, age: f64, sex: Sex, random: Random) -> Self {
        let (facts, events, levels, troponin) = Default::default();
        let mut patient = Self { presentation, age, random, facts, events, levels, troponin };
        let sex = if sex == Sex::Male { "male" } else { "female" };
        let bands = AGE_BANDS.iter().filter(|(_, from)| age >= *from).map(|(name, _)| *name);
        let kinds = [sex, &presentation.key].into_iter().chain(presentation.family.as_deref());
        patient.facts.extend(kinds.chain(bands).map(str::to_owned));
        patient.record(0.0, catalogue::AGE, Value::Number(age));
        patient.record(0.0, catalogue::SEX, Value::category(sex));
        patient.record(0.0, "Chief complaint", Value::category("chest pain"));

        let risk = patient.random.normal(0.0, FIGURES.risk.spread);
        let typicality = patient.random.normal(1.0, FIGURES.typicality.spread);
        for findings in &FIGURES.findings {
            patient.draw_findings(findings, risk, typicality);
        }
        for measure in &FIGURES.measure {
            let level = patient.draw_level(measure);
            patient.levels.push(level);
        }
        patient.troponin = patient.draw_troponin();
        patient.measure(None, 0.0);
        patient
    }

    pub fn has(&self, fact: &str) -> bool {
        self.facts.contains(fact)
    }

    pub fn set(&mut self, fact: &str, holds: bool) {
        if !holds {
            self.facts.remove(fact);
        } else if !self.has(fact) {
            self.facts.insert(fact.to_owned());
        }
    }

    pub fn record(&mut self, time: f64, variable: &str, value: Value) {
        self.events.push(Event::new(time, variable, value));
    }

    /// The numbers of `table` whose facts hold.
    pub fn holding<'a>(&'a self, table: &'a Table) -> impl Iterator<Item = f64> {
        table.iter().filter(|(fact, _)| self.has(fact)).map(|(_, number)| *number)
    }

    fn multiplier(&self, figure: &Figure) -> f64 {
        let by_age = figure.per_decade.powf((self.age - REFERENCE_AGE) / 10.0);
        by_age * self.holding(&figure.given).product::<f64>()
    }

    fn figure(&self, figure: &Figure) -> f64 {
        figure.of(self.presentation) * self.multiplier(figure)
    }

    fn draw_findings(&mut self, findings: &Findings, risk: f64, typicality: f64) {
        let typicality = typicality + self.holding(&FIGURES.typicality.shift).sum::<f64>();
        let (like, strength, shift) = match findings.shape {
            None => (self.presentation, 1.0, 0.0),
            Some(Shape::Clustered) => (self.presentation, 1.0, risk),
            Some(Shape::Typical) => (self.presentation, typicality, 0.0),
            Some(Shape::Story) => (self.draw_resemblance(), typicality, 0.0),
        };
        let logit = |percent: f64| (percent / (100.0 - percent)).ln();
        let mut present = Vec::new();
        for figure in &findings.values {
            let usual = logit(figure.usual());
            let log_odds = usual + strength * (logit(figure.of(like)) - usual) + shift;
            let odds = log_odds.exp() * self.multiplier(figure);
            if self.random.percent(100.0 * odds / (1.0 + odds)) {
                self.set(&figure.name, true);
                present.push(&figure.name);
            }
        }
        if present.is_empty() {
            present.extend(&findings.otherwise);
        }
        if let Some(variable) = &findings.variable {
            for name in present {
                self.record(0.0, variable, Value::category(name.as_str()));
            }
        }
    }

    fn draw_resemblance(&mut self) -> &'static Presentation {
        let presentation = self.presentation;
        let share = |other: &Presentation| match presentation.resembles.get(&other.key) {
            _ if other.key == presentation.key => {
                100.0 - presentation.resembles.values().sum::<f64>()
            }
            share => share.copied().unwrap_or(0.0),
        };
        let shares = FIGURES.presentation.iter().map(|other| (other, share(other)));
        self.random.choose(shares).unwrap_or(presentation)
    }

    fn draw_level(&mut self, measure: &Measure) -> f64 {
        let log_sd = measure.log_sd * self.holding(&measure.wider).product::<f64>();
        let size = self.random.log_normal(self.figure(&measure.median), log_sd);
        let [low, high] = measure.limits;
        round((measure.offset + measure.sign * size).clamp(low, high), measure.decimals)
    }

    /// The true value of a measure, seen or not.
    pub fn level(&self, name: &str) -> f64 {
        let index = FIGURES.measure.iter().position(|measure| measure.median.name == name);
        self.levels[index.expect("the built-in file has this measure")]
    }

    fn draw_troponin(&mut self) -> Curve {
        let figures = &FIGURES.troponin;
        let kidneys = (90.0 / self.level("eGFR")).max(1.0).powf(figures.kidney_power);
        let baseline = self.figure(&figures.baseline) * kidneys;
        let released = self.random.percent(self.figure(&figures.released));
        let peak = if released { self.figure(&figures.peak) } else { 0.0 };
        Curve {
            baseline: self.random.log_normal(baseline, figures.baseline_log_sd),
            peak: self.random.log_normal(peak, figures.peak_log_sd),
            hours_to_peak: self.random.uniform(figures.hours_to_peak),
            half_life_hours: self.random.uniform(figures.half_life_hours),
        }
    }

    /// Records the measures of one test, or with `None` those that triage takes.
    pub fn measure(&mut self, test: Option<&str>, time: f64) {
        for (index, measure) in FIGURES.measure.iter().enumerate() {
            if measure.test.as_deref() != test {
                continue;
            }
            let level = self.levels[index];
            if measure.median.name == "eGFR" {
                let creatinine = creatinine(level, self.age, self.has("female"));
                self.record(time, "Creatinine", Value::Number(round(creatinine, 2)));
            }
            self.record(time, &measure.median.name, Value::Number(level));
            for mark in &measure.marks {
                let over = mark.over.is_some_and(|limit| level > limit);
                self.set(&mark.name, over || mark.under.is_some_and(|limit| level < limit));
            }
        }
    }

    /// The troponin in blood that is drawn `hours` after the first sample.
    pub fn assay_troponin(&mut self, hours: f64) -> Value {
        let figures = &FIGURES.troponin;
        let drawn = figures.first_draw_hours + hours;
        let level = self.troponin.at(self.level("Time since onset") + drawn);
        let [floor, share] = figures.noise;
        let seen = self.random.normal(level, floor.hypot(share * level)).round();
        if seen < figures.detection_limit {
            Value::Below(figures.detection_limit)
        } else {
            Value::Number(seen.min(100_000.0))
        }
    }

    pub fn draw_report(&mut self, report: &'static Report) -> &'static str {
        let listed: f64 = report.values.iter().map(|figure| figure.of(self.presentation)).sum();
        let others = report.values.iter().map(|figure| (figure.name.as_str(), self.figure(figure)));
        let mut weights: Vec<_> = others.collect();
        weights.push((&report.otherwise, 100.0 - listed));
        self.random.choose(weights).unwrap_or(&report.otherwise)
    }
}

/// The creatinine in mg/dL that gives `egfr` by the 2021 CKD-EPI equation.
fn creatinine(egfr: f64, age: f64, female: bool) -> f64 {
    let (knee, low_power, scale) = if female { (0.7, -0.241, 1.012) } else { (0.9, -0.302, 1.0) };
    let ratio = egfr / (142.0 * 0.9938f64.powf(age) * scale);
    (knee * ratio.powf(1.0 / if ratio < 1.0 { -1.2 } else { low_power })).clamp(0.45, 20.0)
}
