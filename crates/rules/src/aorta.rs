//! The aortic dissection detection risk score, with D-dimer as in the ADvISED study.

use crate::{
    Verdict,
    criteria::CRITERIA,
    embolism::FIXED_CUTOFF,
    facts::{Facts, list},
};

pub(crate) fn verdict(facts: &Facts) -> Option<Verdict> {
    let items = &CRITERIA.aorta.add_rs;
    let total = facts.points(items);
    let verdict = |advice: &str| {
        let groups = list(facts.holding(items).map(|item| item.label.clone()), "nothing");
        Verdict::new("ADD-RS", format!("{total} of 3"), format!("Points for {groups}; {advice}"))
    };
    if total > 1.0 {
        return Some(verdict("straight to CT"));
    }
    if !facts.mentions("Pain") || !facts.mentions("Exam") {
        return None;
    }
    let cutoff = format!("the fixed cut-off of {FIXED_CUTOFF} ng/mL FEU");
    let advice = match facts.highest("D-dimer") {
        None => format!("a D-dimer under {cutoff} would make dissection very unlikely"),
        Some((level, value)) if level.most < FIXED_CUTOFF => {
            format!("D-dimer {value:.0} is under {cutoff}, so dissection is very unlikely")
        }
        Some((_, value)) => {
            return Some(verdict(&format!(
                "D-dimer {value:.0} does not exclude dissection, which takes {cutoff} at any age"
            )));
        }
    };
    Some(facts.reassure(verdict(&advice), items, &CRITERIA.overruling.aorta))
}
