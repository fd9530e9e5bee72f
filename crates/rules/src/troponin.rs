//! The European Society of Cardiology's 0/1-hour rule for high-sensitivity troponin T, in ng/L.

use std::ops::RangeInclusive;

use record::{Event, Value, catalogue::round};

use crate::{
    Verdict,
    criteria::CRITERIA,
    facts::{Facts, Level},
};

pub(crate) const TROPONIN: &str = "hs-troponin T";
const RULE: &str = "0/1-hour troponin";

/// The assay's 99th centile.
pub(crate) const UPPER_LIMIT: f64 = 14.0;
/// Laboratories report no number under 5, or under 6.
const REPORTING_LIMIT: f64 = 6.0;
const VERY_LOW: f64 = 5.0;
const LOW: f64 = 12.0;
const HIGH: f64 = 52.0;
const STEADY_CHANGE: f64 = 3.0;
const TELLING_CHANGE: f64 = 5.0;
const LATE_HOURS: f64 = 3.0;
/// When after the first sample another counts as the 1-hour one.
const SECOND_SAMPLE_HOURS: RangeInclusive<f64> = 0.7..=1.5;

/// A result under the assay's reporting limit counts as the whole number below that limit.
pub fn level(value: &Value) -> Option<Level> {
    match *value {
        Value::Below(limit) if limit <= REPORTING_LIMIT => Level::of(&Value::Number(limit - 1.0)),
        _ => Level::of(value),
    }
}

/// The least and the most that two results can differ by.
fn change(a: Level, b: Level) -> Level {
    let least = (b.least - a.most).max(a.least - b.most).max(0.0);
    Level { least: round(least, 3), most: round((b.most - a.least).max(a.most - b.least), 3) }
}

pub fn is_raised(level: Level) -> bool {
    level.least > UPPER_LIMIT
}

/// Whether a first result rules out alone, in a patient who comes late enough.
pub fn is_very_low(first: Level) -> bool {
    first.most < VERY_LOW
}

/// Whether a first result rules in alone.
pub fn is_high(first: Level) -> bool {
    first.least >= HIGH
}

/// Whether two results rule out.
pub fn is_low_and_steady(first: Level, second: Level) -> bool {
    first.most < LOW && change(first, second).most < STEADY_CHANGE
}

/// Whether two results rule in.
pub fn has_moved(first: Level, second: Level) -> bool {
    change(first, second).least >= TELLING_CHANGE
}

struct Sample<'a> {
    /// Since the first sample.
    hours: f64,
    level: Level,
    value: &'a Value,
}

pub(crate) fn verdict(facts: &Facts) -> Option<Verdict> {
    let ticks_per_hour = facts.visit.clock.ticks_per_unit(1.0);
    let start = facts.visit.of(TROPONIN).next()?.time;
    let hours = |event: &Event| round((event.time - start) / ticks_per_hour, 6);
    let samples = Vec::from_iter(facts.visit.of(TROPONIN).filter_map(|event| {
        Some(Sample { hours: hours(event), level: level(&event.value)?, value: &event.value })
    }));
    let (Sample { level: first, .. }, repeats) = samples.split_first()?;
    let (first, overruling) = (*first, &CRITERIA.overruling);
    if facts.holds(&overruling.st_elevation) {
        return Some(Verdict::withheld(RULE, &overruling.st_elevation.label));
    }
    if is_high(first) {
        return Some(Verdict::new(RULE, "Rule in", format!("First value {HIGH} ng/L or more")));
    }
    let timely =
        Vec::from_iter(repeats.iter().filter(|it| SECOND_SAMPLE_HOURS.contains(&it.hours)));
    let mut early = repeats.iter().filter(|it| it.hours <= *SECOND_SAMPLE_HOURS.end());
    if let Some(second) = early.find(|it| has_moved(first, it.level)) {
        let change = change(first, second.level).least;
        let working =
            format!("Changed by {change} ng/L within an hour; the limit is {TELLING_CHANGE}");
        return Some(Verdict::new(RULE, "Rule in", working));
    }

    // An onset that was noted after the sample was that much nearer when it was drawn.
    let since_onset = |event: &Event| Some(Level::of(&event.value)?.least - hours(event).max(0.0));
    let since_onset = facts.visit.of("Time since onset").filter_map(since_onset).reduce(f64::min);
    let is_steady = timely.iter().all(|second| is_low_and_steady(first, second.level));
    let rule_out = if is_steady && !timely.is_empty() {
        Some(format!("Under {LOW} ng/L, and changed by under {STEADY_CHANGE} in an hour"))
    } else {
        (is_steady && is_very_low(first) && since_onset.is_some_and(|hours| hours > LATE_HOURS))
            .then(|| format!("Under {VERY_LOW} ng/L, over {LATE_HOURS} hours from onset"))
    };
    let has_strayed = |repeat: &&Sample| {
        change(first, repeat.level).most >= TELLING_CHANGE
            || first.most <= UPPER_LIMIT && repeat.level.most > UPPER_LIMIT
    };
    let untimely = || repeats.iter().filter(|it| !SECOND_SAMPLE_HOURS.contains(&it.hours));
    let strayed = untimely().filter(has_strayed).max_by(|a, b| a.value.total_cmp(b.value));
    let later = strayed.map(|it| format!("a later value is {} ng/L", it.value));
    let is_exact = |level: Level| level.least == level.most;
    Some(match (rule_out, later) {
        (Some(_), Some(later)) => {
            Verdict::new(RULE, "Rule-out withdrawn", format!("It ruled out at first, but {later}"))
        }
        (None, Some(later)) => Verdict::new(
            RULE,
            "Not ruled out",
            format!("The first hour did not decide, and {later}"),
        ),
        (Some(working), None) => {
            let verdict =
                Verdict::new(RULE, "Rule out", working + ". Unstable angina is not excluded");
            facts.reassure(verdict, [&overruling.st_elevation], &overruling.coronary)
        }
        _ if !is_exact(first) || !timely.iter().all(|second| is_exact(second.level)) => {
            Verdict::undecided(
                RULE,
                "A value is given only as a limit, which is too wide for the rule",
            )
        }
        _ if !timely.is_empty() => {
            Verdict::new(RULE, "Observe", "Neither ruled in nor out: repeat at 3 hours")
        }
        _ if untimely().any(|it| it.hours > *SECOND_SAMPLE_HOURS.end()) => {
            Verdict::withheld(RULE, "no sample was drawn an hour after the first")
        }
        _ => Verdict::new(RULE, "Needs the 1-hour value", "The first value alone does not decide"),
    })
}
