//! The HEART score.

use crate::{
    Verdict,
    criteria::{CRITERIA, Heart, Item},
    facts::{Facts, Level},
    troponin::{self, TROPONIN, UPPER_LIMIT},
};

const RULE: &str = "HEART";

pub(crate) fn verdict(facts: &Facts) -> Option<Verdict> {
    let (Heart { typical, atypical, ecg, risk }, overruling) =
        (&CRITERIA.heart, &CRITERIA.overruling);
    let levels = facts.visit.of(TROPONIN).filter_map(|event| troponin::level(&event.value));
    let (age, highest) = (facts.age?, levels.reduce(Level::max)?);
    if !facts.mentions("ECG") || !facts.mentions("Pain") {
        return None;
    }
    if facts.holds(&overruling.st_elevation) {
        return Some(Verdict::withheld(RULE, &overruling.st_elevation.label));
    }
    let grade = |level| u8::from(level > UPPER_LIMIT) + u8::from(level >= 3.0 * UPPER_LIMIT);
    let Some(troponin) = highest.graded(grade) else {
        return Some(Verdict::undecided(
            RULE,
            "A troponin is given only as a limit, across which the points differ",
        ));
    };
    let items = typical.iter().chain(ecg).chain(risk);
    let features = facts.points(typical);
    let history = u8::from(features > 0.0) + u8::from(features > 1.0 && !facts.holds(atypical));
    let ecg = facts.holding(ecg).map(Item::points).fold(0.0, f64::max) as u8;
    let risk = u8::from(facts.points(risk) > 0.0) + u8::from(facts.points(risk) >= 3.0);
    let age = u8::from(age >= 45.0) + u8::from(age >= 65.0);
    let total = history + ecg + age + risk + troponin;
    let band = match total {
        ..=3 => "low",
        4..=6 => "moderate",
        _ => "high",
    };
    let working = format!(
        "History {history} (judged from the pain's features), ECG {ecg}, age {age}, risk factors \
         {risk}, highest troponin {troponin}"
    );
    let verdict = Verdict::new(RULE, format!("{total} of 10: {band} risk"), working);
    Some(if band == "high" {
        verdict
    } else {
        facts.reassure(verdict, items, &overruling.coronary)
    })
}
