//! Blood counts through one line of therapy for lung cancer. Times are weeks from its start.
//!
//! Neutrophils follow Friberg's model of the marrow (J Clin Oncol 2002), with each dose as a day of
//! constant effect. The figures are in `data/lung-cancer.toml`.

use std::sync::LazyLock;

use record::catalogue::round;
use record::{Clock, Event, Timeline, Value, catalogue};
use serde::Deserialize;

use crate::random::Random;

/// The event that forecasts start from. A `Therapy` event at the same time names the regimen.
pub const START: &str = "Start of therapy";
const WEEKS: u32 = 15;
const WEEKS_PER_CYCLE: u32 = 3;
const STEPS_PER_HOUR: u32 = 4;

static FIGURES: LazyLock<Figures> = LazyLock::new(|| {
    toml::from_str(include_str!("../data/lung-cancer.toml")).expect("the built-in file is valid")
});

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Figures {
    age: [f64; 2],
    male_percent: f64,
    attendance_percent: f64,
    hemoglobin: Count,
    neutrophils: Count,
    lymphocytes: Count,
    other_cells: Count,
    ldh: Count,
    ldh_course: [f64; 3],
    ldh_course_log_sd: f64,
    exposure_log_sd: f64,
    transit_log_sd: f64,
    delay_below: f64,
    reduce_below: f64,
    reduced_dose: f64,
    transfuse_below: f64,
    regimen: Vec<Regimen>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Count {
    median: f64,
    log_sd: f64,
    visit_log_sd: f64,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Regimen {
    name: String,
    share: f64,
    exposure_hours: f64,
    transit_hours: f64,
    feedback: f64,
    hemoglobin_change: f64,
    lymphocyte_factor: f64,
    neutrophil_factor: f64,
    response_percent: f64,
    progression_percent: f64,
}

/// A dividing pool, three maturing stages and the blood, each as a share of its resting size.
struct Marrow {
    stages: [f64; 5],
    transit_hours: f64,
    feedback: f64,
}

impl Marrow {
    fn new(transit_hours: f64, feedback: f64) -> Self {
        Self { stages: [1.0; 5], transit_hours, feedback }
    }

    fn blood(&self) -> f64 {
        self.stages[4]
    }

    /// Lets `hours` pass under a constant drug `effect`, which may exceed 1.
    fn run(&mut self, hours: u32, effect: f64) {
        let rate = 4.0 / self.transit_hours / f64::from(STEPS_PER_HOUR);
        for _ in 0..hours * STEPS_PER_HOUR {
            let before = self.stages;
            let growth = (1.0 - effect) * before[4].powf(-self.feedback) - 1.0;
            self.stages[0] += rate * before[0] * growth;
            for stage in 1..5 {
                self.stages[stage] += rate * (before[stage - 1] - before[stage]);
            }
        }
    }
}

/// True values before therapy, or at one visit.
#[derive(Clone, Copy)]
struct Blood {
    hemoglobin: f64,
    neutrophils: f64,
    lymphocytes: f64,
    other_cells: f64,
    ldh: f64,
}

impl Blood {
    fn draw(random: &mut Random, male: bool, performance_status: f64) -> Self {
        // A heavy burden of disease raises neutrophils and LDH, and lowers the rest.
        let burden = random.normal(0.35 * (performance_status - 0.9), 0.95);
        let mut draw = |count: &Count, loading: f64| {
            let residual = random.normal(0.0, (1.0 - loading * loading).sqrt());
            count.median * (count.log_sd * (loading * burden + residual)).exp()
        };
        Self {
            hemoglobin: (draw(&FIGURES.hemoglobin, -0.45) + if male { 0.4 } else { -0.4 })
                .min(17.5),
            neutrophils: draw(&FIGURES.neutrophils, 0.6),
            lymphocytes: draw(&FIGURES.lymphocytes, -0.3),
            other_cells: draw(&FIGURES.other_cells, 0.4),
            ldh: draw(&FIGURES.ldh, 0.5),
        }
    }

    /// Records one visit's results, and returns them.
    fn measure(self, random: &mut Random, week: f64, events: &mut Vec<Event>) -> Self {
        let mut see = |level: f64, count: &Count, decimals: u8| {
            round(random.log_normal(level, count.visit_log_sd), decimals)
        };
        let seen = Self {
            hemoglobin: see(self.hemoglobin, &FIGURES.hemoglobin, 1),
            neutrophils: see(self.neutrophils.min(60.0), &FIGURES.neutrophils, 2),
            lymphocytes: see(self.lymphocytes, &FIGURES.lymphocytes, 2),
            other_cells: see(self.other_cells, &FIGURES.other_cells, 2).max(0.1),
            ldh: see(self.ldh.max(90.0), &FIGURES.ldh, 0),
        };
        let leukocytes = round(seen.neutrophils + seen.lymphocytes + seen.other_cells, 1);
        let results = [
            ("Hemoglobin", seen.hemoglobin),
            ("Leukocytes", leukocytes),
            ("Neutrophils", seen.neutrophils),
            ("Lymphocytes", seen.lymphocytes),
            ("Lymphocyte share", round(100.0 * seen.lymphocytes / leukocytes, 1)),
            ("LDH", seen.ldh),
        ];
        events.extend(results.map(|(name, value)| Event::new(week, name, Value::Number(value))));
        seen
    }
}

/// Patient `number`, from a few weeks before therapy to 15 weeks into it.
pub fn patient(seed: u64, number: u64) -> Timeline {
    let mut random = Random::new(seed, number);
    let age = random.normal_within(FIGURES.age, [30.0, 90.0]).round();
    let male = random.percent(FIGURES.male_percent);
    let status =
        random.normal_within([0.9 + 0.015 * (age - 67.0), 0.7], [-0.49, 2.49]).round().abs();
    let first = -random.uniform([1.0, 9.0]).floor();
    let mut events = vec![
        Event::new(first, catalogue::AGE, Value::Number(age)),
        Event::new(first, catalogue::SEX, Value::category(if male { "male" } else { "female" })),
        Event::new(first, "Performance status", Value::Number(status)),
    ];
    let resting = Blood::draw(&mut random, male, status);
    for week in first as i32..0 {
        if f64::from(week) == first || random.percent(35.0) {
            resting.measure(&mut random, week.into(), &mut events);
        }
    }
    let shares = FIGURES.regimen.iter().map(|regimen| (regimen, regimen.share));
    let regimen = random.choose(shares).expect("the built-in file has regimens");
    let frailty = (0.008 * (age - 67.0) + 0.08 * (status - 0.9)).exp();
    treat(&mut random, regimen, resting, frailty, &mut events);
    Timeline::new(format!("lung-{number}"), Clock::Numbers, events)
}

fn treat(
    random: &mut Random,
    regimen: &Regimen,
    resting: Blood,
    frailty: f64,
    events: &mut Vec<Event>,
) {
    let mut exposure = random.log_normal(regimen.exposure_hours * frailty, FIGURES.exposure_log_sd);
    let transit_hours = random.log_normal(regimen.transit_hours, FIGURES.transit_log_sd);
    let mut marrow = Marrow::new(transit_hours, regimen.feedback);
    let stable_percent = 100.0 - regimen.response_percent - regimen.progression_percent;
    let shares = [regimen.response_percent, stable_percent, regimen.progression_percent];
    let course = random.choose(FIGURES.ldh_course.into_iter().zip(shares)).unwrap_or(1.0);
    let course = random.log_normal(course, FIGURES.ldh_course_log_sd);
    let fall = regimen.hemoglobin_change * random.log_normal(frailty, 0.4) * resting.hemoglobin
        / FIGURES.hemoglobin.median;
    let (mut due, mut transfused, mut lowest) = (0, 0.0, f64::INFINITY);

    for week in 0..=WEEKS {
        let time = f64::from(week);
        let settled = |weeks: f64| 1.0 - (-time / weeks).exp();
        let disease = course.powf(settled(4.0));
        let blood = Blood {
            hemoglobin: (resting.hemoglobin + fall * settled(9.0) / 0.76 + transfused).max(5.0),
            neutrophils: resting.neutrophils
                * marrow.blood()
                * regimen.neutrophil_factor.powf(settled(1.5))
                * disease.powf(0.4),
            lymphocytes: resting.lymphocytes
                * marrow.blood().powf(0.12)
                * regimen.lymphocyte_factor.powf(settled(3.0)),
            other_cells: resting.other_cells * marrow.blood().powf(0.6),
            ldh: resting.ldh * disease,
        };
        let mut effect = 0.0;
        if week >= due || random.percent(FIGURES.attendance_percent) {
            let seen = blood.measure(random, time, events);
            lowest = lowest.min(seen.neutrophils);
            if seen.hemoglobin < FIGURES.transfuse_below && week > 0 {
                events.push(Event::new(time, "Treatment", Value::category("red-cell transfusion")));
                transfused += 1.5;
            }
            let recovered = seen.neutrophils >= FIGURES.delay_below || exposure == 0.0;
            if week == 0 || (week >= due && recovered) {
                if lowest < FIGURES.reduce_below && exposure > 0.0 {
                    events.push(Event::new(time, "Treatment", Value::category("dose reduction")));
                    exposure *= FIGURES.reduced_dose;
                }
                events.extend((week == 0).then(|| Event::new(time, START, Value::None)));
                events.push(Event::new(time, "Therapy", Value::category(regimen.name.as_str())));
                (due, lowest, effect) = (week + WEEKS_PER_CYCLE, f64::INFINITY, exposure / 24.0);
            }
        }
        transfused *= 0.85;
        marrow.run(24, effect);
        marrow.run(6 * 24, 0.0);
    }
}

#[cfg(test)]
mod tests {
    use super::Marrow;

    #[test]
    fn one_cycle_matches_an_independent_integration() {
        // Resting count, transit time, feedback, exposure; nadir, its day, the count on day 21.
        let cases = [
            ([5.22, 84.2, 0.145, 70.3], [0.40, 8.1, 6.5]),
            ([7.21, 124.0, 0.239, 42.8], [2.57, 9.6, 9.8]),
            ([5.2, 127.0, 0.23, 70.0], [1.04, 10.4, 7.7]),
            ([5.2, 107.0, 0.19, 30.0], [2.16, 8.5, 6.2]),
            ([5.2, 107.0, 0.19, 45.0], [1.43, 8.8, 6.7]),
        ];
        for ([resting, transit_hours, feedback, exposure], expected) in cases {
            let mut marrow = Marrow::new(transit_hours, feedback);
            let (mut nadir, mut day) = (resting, 0.0);
            for hour in 1..=21 * 24 {
                marrow.run(1, if hour <= 24 { exposure / 24.0 } else { 0.0 });
                if resting * marrow.blood() < nadir {
                    (nadir, day) = (resting * marrow.blood(), f64::from(hour) / 24.0);
                }
            }
            for (found, expected) in [nadir, day, resting * marrow.blood()].iter().zip(expected) {
                assert!((found / expected - 1.0).abs() < 0.1, "{found} against {expected}");
            }
        }
    }
}
