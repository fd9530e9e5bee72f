//! The rules for pulmonary embolism: Wells, PERC and the age-adjusted D-dimer.

use crate::{
    Verdict,
    criteria::{CRITERIA, Item},
    facts::{Facts, list},
};

/// The usual cut-off for D-dimer, in ng/mL FEU.
pub(crate) const FIXED_CUTOFF: f64 = 500.0;
/// Over this Wells score embolism is likely.
const LIKELY_POINTS: f64 = 4.0;
/// Under this Wells score the risk is low enough for PERC.
const LOW_POINTS: f64 = 2.0;
/// What Wells adds where the clinician judges embolism the likeliest diagnosis.
const JUDGEMENT_POINTS: f64 = 3.0;

/// The D-dimer, in ng/mL FEU, under which embolism is excluded at this age.
pub fn age_adjusted_cutoff(age_years: f64) -> f64 {
    (10.0 * age_years.floor()).max(FIXED_CUTOFF)
}

pub(crate) fn wells(facts: &Facts) -> Option<Verdict> {
    let items = &CRITERIA.embolism.wells;
    if !facts.mentions("Heart rate") || !facts.mentions("Exam") {
        return None;
    }
    let (total, with_points) =
        (facts.points(items), |it: &Item| format!("{} {}", it.label, it.points()));
    let reading = |points: f64| if points > LIKELY_POINTS { "likely" } else { "unlikely" };
    let working = format!(
        "Points: {}. If you judge embolism the likeliest diagnosis, {}: {}",
        list(facts.holding(items).map(with_points), "none"),
        total + JUDGEMENT_POINTS,
        reading(total + JUDGEMENT_POINTS)
    );
    let verdict = Verdict::new("Wells", format!("{total}: embolism {}", reading(total)), working);
    if total > LIKELY_POINTS {
        return Some(verdict);
    }
    Some(facts.reassure(verdict, items, &CRITERIA.overruling.embolism))
}

pub(crate) fn perc(facts: &Facts) -> Option<Verdict> {
    const RULE: &str = "PERC";
    let (age, items) = (facts.age?, &CRITERIA.embolism.perc);
    if !["Heart rate", "Oxygen saturation", "Exam"].iter().all(|input| facts.mentions(input)) {
        return None;
    }
    let by_age = (age >= 50.0).then(|| "age 50 or over".to_owned());
    let failed =
        list(by_age.into_iter().chain(facts.holding(items).map(|it| it.label.clone())), "");
    Some(if !failed.is_empty() {
        Verdict::new(RULE, "Not met", format!("Because of {failed}"))
    } else if facts.points(&CRITERIA.embolism.wells) >= LOW_POINTS {
        Verdict::withheld(RULE, "the Wells score is not low")
    } else {
        let working = "No test for embolism is needed if the prior risk is under 15%";
        facts.reassure(Verdict::new(RULE, "Met", working), items, &CRITERIA.overruling.embolism)
    })
}

pub(crate) fn d_dimer(facts: &Facts) -> Option<Verdict> {
    const RULE: &str = "Age-adjusted D-dimer";
    let (cutoff, (level, value)) = (age_adjusted_cutoff(facts.age?), facts.highest("D-dimer")?);
    let wells = &CRITERIA.embolism.wells;
    if facts.points(wells) > LIKELY_POINTS {
        return Some(Verdict::withheld(RULE, "embolism is likely by Wells, which calls for CT"));
    }
    let working = format!("{value:.0} against a cut-off of {cutoff} ng/mL FEU");
    Some(match level.graded(|level| level >= cutoff) {
        None => Verdict::undecided(RULE, working),
        Some(true) => Verdict::new(RULE, "Positive", working),
        Some(false) => {
            let working = working + ", which is for embolism only";
            let verdict = Verdict::new(RULE, "Negative for embolism", working);
            facts.reassure(verdict, wells, &CRITERIA.overruling.embolism)
        }
    })
}
