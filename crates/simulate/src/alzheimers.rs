//! Three cognitive scores every six months. Times are months from the baseline visit.
//!
//! One hidden severity and one hidden pace move all three. The figures are in
//! `data/alzheimers.toml`.

use std::{array, sync::LazyLock};

use record::catalogue::round;
use record::{Clock, Event, Timeline, Value, catalogue};
use serde::Deserialize;

use crate::random::Random;

/// The event that forecasts start from.
pub const BASELINE: &str = "Baseline visit";
const MONTHS: usize = 36;

/// Each score's name, its highest value, and its steps to a point.
const SCORES: [(&str, f64, f64); 3] =
    [("MMSE", 30.0, 1.0), ("CDR-SB", 18.0, 2.0), ("ADAS11", 70.0, 3.0)];

static FIGURES: LazyLock<Figures> = LazyLock::new(|| {
    toml::from_str(include_str!("../data/alzheimers.toml")).expect("the built-in file is valid")
});

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Figures {
    age: [f64; 2],
    male_percent: f64,
    attendance_percent: f64,
    dropout_percent: f64,
    severity_loading: f64,
    score_pace_log_sd: f64,
    acceleration: f64,
    pace_per_allele: f64,
    pace_per_year_of_age: f64,
    group: Vec<Group>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Group {
    name: String,
    share: f64,
    carrier_percent: f64,
    mean: [f64; 3],
    sd: [f64; 3],
    noise: [f64; 3],
    yearly_change: [f64; 3],
    paces: Vec<Class>,
    pace_log_sd: f64,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Class {
    share: f64,
    pace: f64,
    allele_odds: Option<f64>,
}

/// Patient `number`, from baseline to 36 months or to leaving the study.
pub fn patient(seed: u64, number: u64) -> Timeline {
    let mut random = Random::new(seed, number);
    let shares = FIGURES.group.iter().map(|group| (group, group.share));
    let group = random.choose(shares).expect("the built-in file has groups");
    let age = random.normal_within(FIGURES.age, [55.0, 92.0]).round();
    let sex = if random.percent(FIGURES.male_percent) { "male" } else { "female" };
    let allele_share = 1.0 - (1.0 - group.carrier_percent / 100.0).sqrt();
    let alleles = (0..2).filter(|_| random.percent(100.0 * allele_share)).count() as f64;
    let mut events = vec![
        Event::new(0.0, catalogue::AGE, Value::Number(age)),
        Event::new(0.0, catalogue::SEX, Value::category(sex)),
        Event::new(0.0, "APOE4 alleles", Value::Number(alleles)),
        Event::new(0.0, "Cognitive status", Value::category(group.name.as_str())),
        Event::new(0.0, BASELINE, Value::None),
    ];

    let severity = random.normal(0.0, 1.0);
    let pace = draw_pace(&mut random, group, severity, alleles - 2.0 * allele_share, age);
    let courses: [(f64, f64); 3] = array::from_fn(|score| {
        let loading = FIGURES.severity_loading;
        let deviation = loading * severity + random.normal(0.0, (1.0 - loading * loading).sqrt());
        let true_sd = (group.sd[score].powi(2) - group.noise[score].powi(2)).sqrt();
        let change = group.yearly_change[score];
        let start = group.mean[score] + change.signum() * true_sd * deviation;
        (start, change * pace * mean_one(random.normal(0.0, 1.0), FIGURES.score_pace_log_sd))
    });

    for month in (0..=MONTHS).step_by(6) {
        if month > 0 && random.percent(FIGURES.dropout_percent) {
            break;
        }
        if month > 0 && !random.percent(FIGURES.attendance_percent) {
            continue;
        }
        let years = month as f64 / 12.0;
        let progress = years * (1.0 + FIGURES.acceleration * (years - 1.0));
        for (score, (name, highest, steps)) in SCORES.into_iter().enumerate() {
            let (start, change) = courses[score];
            let seen = random.normal(start + change * progress, group.noise[score]);
            let on_scale = ((seen * steps).round() / steps).clamp(0.0, highest).abs();
            events.push(Event::new(month as f64, name, Value::Number(round(on_scale, 2))));
        }
    }
    Timeline::new(format!("memory-{number}"), Clock::Numbers, events)
}

/// How fast a patient declines, as a multiple of the group's mean. The worse off decline faster.
fn draw_pace(
    random: &mut Random,
    group: &Group,
    severity: f64,
    extra_alleles: f64,
    age: f64,
) -> f64 {
    let weight = |class: &Class| match class.allele_odds {
        Some(odds) => class.share * odds.powf(extra_alleles) * mean_one(severity, 0.8),
        None => class.share,
    };
    let class = random.choose(group.paces.iter().map(|class| (class.pace, weight(class))));
    let personal_pace = mean_one(0.4 * severity + random.normal(0.0, 0.92), group.pace_log_sd);
    let by_age = 1.0 + FIGURES.pace_per_year_of_age * (age - FIGURES.age[0]);
    class.unwrap_or(1.0) * personal_pace * by_age * (1.0 + FIGURES.pace_per_allele * extra_alleles)
}

/// A log-normal factor with mean 1, from a standard normal score.
fn mean_one(score: f64, log_sd: f64) -> f64 {
    (log_sd * score - log_sd * log_sd / 2.0).exp()
}
