//! The data files name only what exists, and say where each figure comes from.

use std::collections::HashSet;

use super::{clinician::PRACTICE, figures::*, patient::AGE_BANDS};

fn figures() -> Vec<&'static Figure> {
    let Troponin { baseline, released, peak, .. } = &FIGURES.troponin;
    let findings = FIGURES.findings.iter().flat_map(|findings| &findings.values);
    let reports = FIGURES.report.iter().chain([&FIGURES.disposition]);
    let medians = FIGURES.measure.iter().map(|measure| &measure.median);
    let others = reports.flat_map(|report| &report.values).chain(medians);
    findings.chain(others).chain([baseline, released, peak]).collect()
}

fn kinds() -> HashSet<String> {
    let kinds = FIGURES.presentation.iter().flat_map(|kind| kind.family.iter().chain([&kind.key]));
    kinds.cloned().collect()
}

#[test]
fn every_fact_that_is_used_can_come_to_hold() {
    let derived = ["male", "female", "D-dimer positive", "D-dimer negative", "raised troponin"];
    let derived = derived.into_iter().chain(["troponin rules in", "troponin rules out"]);
    let mut facts: Vec<String> = kinds().into_iter().collect();
    facts.extend(derived.chain(AGE_BANDS.map(|(name, _)| name)).map(String::from));
    facts.extend(FIGURES.findings.iter().flat_map(|f| &f.values).map(|f| f.name.clone()));
    facts.extend(FIGURES.measure.iter().flat_map(|m| &m.marks).map(|mark| mark.name.clone()));
    facts.extend(PRACTICE.score.iter().map(|score| score.name.clone()));
    facts.extend(PRACTICE.step.iter().map(|step| step.name.clone()));
    for report in &FIGURES.report {
        let values = report.values.iter().map(|figure| &figure.name).chain([&report.otherwise]);
        facts.extend(values.map(|value| format!("{}: {value}", report.test)));
    }
    assert_eq!(facts.len(), facts.iter().collect::<HashSet<_>>().len(), "a name means two things");

    let rules = PRACTICE.step.iter().flat_map(|step| &step.rules);
    let used = rules
        .flat_map(|rule| rule.when.iter().chain(&rule.any).chain(&rule.unless))
        .chain(PRACTICE.score.iter().flat_map(|score| score.points.keys()))
        .chain(FIGURES.measure.iter().flat_map(|measure| measure.wider.keys()))
        .chain(FIGURES.typicality.shift.keys())
        .chain(figures().into_iter().flat_map(|figure| figure.given.keys()));
    for fact in used {
        assert!(facts.contains(fact), "{fact}");
    }
}

#[test]
fn figures_are_given_for_real_presentations() {
    let kinds = kinds();
    let resembled = FIGURES.presentation.iter().flat_map(|kind| kind.resembles.keys());
    for key in figures().into_iter().flat_map(|figure| figure.by.keys()).chain(resembled) {
        assert!(key == "other" || kinds.contains(key), "{key}");
    }
}

#[test]
fn percentages_add_up() {
    let total =
        |share: fn(&Presentation) -> f64| FIGURES.presentation.iter().map(share).sum::<f64>();
    assert!((total(|kind| kind.general) - 100.0).abs() < 1e-9);
    assert!((total(|kind| kind.enriched) - 100.0).abs() < 1e-9);
    for report in FIGURES.report.iter().chain([&FIGURES.disposition]) {
        for kind in &FIGURES.presentation {
            let listed: f64 = report.values.iter().map(|figure| figure.of(kind)).sum();
            assert!(listed <= 100.0, "{} in {}: {listed}", report.test, kind.key);
        }
    }
}

#[test]
fn every_figure_is_an_estimate_or_cites_a_listed_source() {
    fn check(value: &toml::Value, sources: &toml::Value) {
        if ["by", "age", "spread"].iter().any(|key| value.get(key).is_some()) {
            let source = value.get("source").and_then(toml::Value::as_str).expect("a source");
            for part in source.split("; ").filter(|part| *part != "estimate") {
                let key = part.split_once(": ").map(|(key, _)| key);
                assert!(key.is_some_and(|key| sources.get(key).is_some()), "{part}");
            }
        }
        let rows = value.as_array().into_iter().flatten();
        for inner in rows.chain(value.as_table().into_iter().flat_map(toml::Table::values)) {
            check(inner, sources);
        }
    }
    let file: toml::Value = toml::from_str(include_str!("../../data/chest-pain.toml")).unwrap();
    check(&file, &file["sources"]);
}
