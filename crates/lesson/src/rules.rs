//! Bedside decision rules, computed from a case's findings alone.
//!
//! A rule appears once the case has its measurements. A history or a sign that the case does not
//! mention counts as absent.

use record::{Event, Timeline, Value};

const TROPONIN: &str = "hs-troponin T";
/// The assay's 99th centile, in ng/L.
const TROPONIN_LIMIT: f64 = 14.0;

#[derive(Clone, Debug, PartialEq)]
pub struct Verdict {
    pub rule: &'static str,
    pub result: String,
    /// How the result came about.
    pub working: String,
}

/// The verdict of each rule that applies to `timeline`.
pub fn apply(timeline: &Timeline) -> Vec<Verdict> {
    let facts = Facts(timeline);
    let rules: [fn(&Facts) -> Option<Verdict>; 6] = [heart, troponin, wells, perc, d_dimer, aortic];
    rules.iter().filter_map(|rule| rule(&facts)).collect()
}

struct Facts<'a>(&'a Timeline);

impl Facts<'_> {
    fn first(&self, variable: &str) -> Option<f64> {
        self.0.of(variable).find_map(|event| event.value.number())
    }

    fn age(&self) -> Option<f64> {
        self.0.age_at(self.0.last_known()?)
    }

    fn mentions(&self, variable: &str) -> bool {
        self.0.of(variable).next().is_some()
    }

    /// Those of `values` that the case records under `variable`.
    fn among(&self, variable: &str, values: &[&'static str]) -> Vec<&'static str> {
        let recorded: Vec<_> =
            self.0.of(variable).filter_map(|event| event.value.as_category()).collect();
        let is_recorded = |value: &&str| recorded.iter().any(|own| own.eq_ignore_ascii_case(value));
        values.iter().copied().filter(is_recorded).collect()
    }

    fn any(&self, variable: &str, values: &[&'static str]) -> bool {
        !self.among(variable, values).is_empty()
    }
}

/// The names of the items that hold, or `otherwise`.
fn held(items: &[(&str, bool)], otherwise: &str) -> String {
    let names: Vec<_> = items.iter().filter(|(_, holds)| *holds).map(|(name, _)| *name).collect();
    if names.is_empty() { otherwise.into() } else { names.join(", ") }
}

fn heart(facts: &Facts) -> Option<Verdict> {
    let (age, troponin) = (facts.age()?, facts.first(TROPONIN)?);
    if !facts.mentions("ECG") || !facts.mentions("Pain") || facts.any("ECG", &["ST elevation"]) {
        return None;
    }
    let radiation = [
        "radiates to both arms",
        "radiates to left arm",
        "radiates to right arm",
        "radiates to jaw",
    ];
    let typical = facts.among("Pain", &["pressure", "exertional", "eased by nitrate"]).len()
        + usize::from(facts.any("Pain", &radiation))
        + usize::from(facts.any("Symptom", &["sweating", "nausea"]));
    let atypical = facts.any("Pain", &["sharp", "pleuritic", "worse with movement"]);
    let history = u8::from(typical > 0) + u8::from(typical > 1 && !atypical);
    let nonspecific = [
        "nonspecific changes",
        "T-wave inversion",
        "left bundle branch block",
        "left ventricular hypertrophy",
        "widespread ST elevation with PR depression",
    ];
    let ecg = if facts.any("ECG", &["ST depression"]) {
        2
    } else {
        u8::from(facts.any("ECG", &nonspecific))
    };
    let factors = [
        "hypertension",
        "diabetes",
        "smoking",
        "high cholesterol",
        "obesity",
        "family history of coronary disease",
    ];
    let count = facts.among("History", &factors).len();
    let diseased = facts.any("History", &["coronary disease", "peripheral artery disease"]);
    let risk = if diseased || count >= 3 { 2 } else { u8::from(count > 0) };
    let age = u8::from(age >= 45.0) + u8::from(age >= 65.0);
    let troponin = u8::from(troponin > TROPONIN_LIMIT) + u8::from(troponin >= 3.0 * TROPONIN_LIMIT);
    let total = history + ecg + age + risk + troponin;
    let band = match total {
        ..=3 => "low",
        4..=6 => "moderate",
        _ => "high",
    };
    Some(Verdict {
        rule: "HEART",
        result: format!("{total} of 10: {band} risk"),
        working: format!(
            "History {history} (judged from the pain's features), ECG {ecg}, age {age}, risk factors \
             {risk}, troponin {troponin}"
        ),
    })
}

/// The European Society of Cardiology's rule for high-sensitivity troponin T.
fn troponin(facts: &Facts) -> Option<Verdict> {
    if facts.any("ECG", &["ST elevation"]) {
        return None;
    }
    // A value under the detection limit is treated as just under it.
    let level = |event: &Event| match event.value {
        Value::Below(limit) => Some((event.time, limit - 0.01)),
        _ => Some((event.time, event.value.number()?)),
    };
    let mut levels = facts.0.of(TROPONIN).filter_map(level);
    let (start, first) = levels.next()?;
    let second = levels.find(|(time, _)| (0.7..=1.5).contains(&(time - start)));
    let change = second.map(|(_, second)| (second - first).abs().round());
    let is_late = facts.first("Time since onset").is_some_and(|hours| hours > 3.0);
    let (result, working) = match change {
        _ if first >= 52.0 => ("Rule in", "First value 52 ng/L or more".to_owned()),
        Some(change @ 5.0..) => {
            ("Rule in", format!("Changed by {change} ng/L in an hour; the limit is 5"))
        }
        _ if first < 5.0 && is_late => {
            ("Rule out", "Under 5 ng/L, over 3 hours from onset".to_owned())
        }
        Some(..3.0) if first < 12.0 => {
            ("Rule out", "Under 12 ng/L, and changed by under 3 in an hour".to_owned())
        }
        Some(_) => ("Observe", "Neither ruled in nor out: repeat at 3 hours".to_owned()),
        None => ("Needs the 1-hour value", "The first value alone does not decide".to_owned()),
    };
    let caveat = if result == "Rule out" { ". Unstable angina is not excluded" } else { "" };
    Some(Verdict { rule: "0/1-hour troponin", result: result.into(), working: working + caveat })
}

fn wells(facts: &Facts) -> Option<Verdict> {
    let pulse = facts.first("Heart rate").filter(|_| facts.mentions("Exam"))?;
    let items = [
        ("signs of DVT 3", facts.any("Exam", &["swollen leg"])),
        ("pulse over 100 1.5", pulse > 100.0),
        ("surgery or immobility 1.5", facts.any("History", &["recent surgery", "immobility"])),
        ("earlier clot 1.5", facts.any("History", &["earlier clot"])),
        ("hemoptysis 1", facts.any("Symptom", &["hemoptysis"])),
        ("cancer 1", facts.any("History", &["cancer"])),
    ];
    let points = items.iter().zip([3.0, 1.5, 1.5, 1.5, 1.0, 1.0]).filter(|((_, holds), _)| *holds);
    let total = points.fold(0.0, |total, (_, points)| total + points);
    let reading = |points: f64| if points > 4.0 { "likely" } else { "unlikely" };
    Some(Verdict {
        rule: "Wells",
        result: format!("{total}: embolism {}", reading(total)),
        working: format!(
            "Points: {}. If you judge embolism the likeliest diagnosis, {}: {}",
            held(&items, "none"),
            total + 3.0,
            reading(total + 3.0)
        ),
    })
}

fn perc(facts: &Facts) -> Option<Verdict> {
    let (age, pulse, saturation) =
        (facts.age()?, facts.first("Heart rate")?, facts.first("Oxygen saturation")?);
    let items = [
        ("age 50 or over", age >= 50.0),
        ("pulse 100 or more", pulse >= 100.0),
        ("saturation under 95%", saturation < 95.0),
        ("a swollen leg", facts.any("Exam", &["swollen leg"])),
        ("hemoptysis", facts.any("Symptom", &["hemoptysis"])),
        ("recent surgery", facts.any("History", &["recent surgery"])),
        ("an earlier clot", facts.any("History", &["earlier clot"])),
        ("estrogen", facts.any("History", &["estrogen use"])),
    ];
    let (result, working) = match held(&items, "") {
        failed if failed.is_empty() => {
            ("Met", "No test for embolism is needed if the prior risk is under 15%".into())
        }
        failed => ("Not met", format!("Because of {failed}")),
    };
    facts.mentions("Exam").then(|| Verdict { rule: "PERC", result: result.into(), working })
}

fn d_dimer(facts: &Facts) -> Option<Verdict> {
    let (cutoff, level) = (10.0 * facts.age()?.floor().max(50.0), facts.0.of("D-dimer").next()?);
    let number = level.value.number()?;
    let is_under = number < cutoff || level.value == Value::Below(cutoff);
    Some(Verdict {
        rule: "Age-adjusted D-dimer",
        result: if is_under { "Negative" } else { "Positive" }.into(),
        working: format!("{:.0} against a cut-off of {cutoff} ng/mL FEU", level.value),
    })
}

fn aortic(facts: &Facts) -> Option<Verdict> {
    let is_shocked = facts.first("Systolic blood pressure").is_some_and(|pressure| pressure < 90.0);
    let items = [
        ("background", facts.any("History", &["Marfan syndrome", "aortic aneurysm"])),
        ("pain", facts.any("Pain", &["abrupt onset", "severe", "tearing"])),
        (
            "signs",
            is_shocked || facts.any("Exam", &["pulse deficit", "focal deficit", "aortic murmur"]),
        ),
    ];
    let total = items.iter().filter(|(_, holds)| *holds).count();
    let advice = if total > 1 {
        "straight to CT"
    } else {
        "a negative D-dimer makes dissection very unlikely"
    };
    (facts.mentions("Pain") && facts.mentions("Exam")).then(|| Verdict {
        rule: "ADD-RS",
        result: format!("{total} of 3"),
        working: format!("Points for {}; {advice}", held(&items, "nothing")),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn result(rule: &str, rows: &str) -> Option<String> {
        let text: String = rows.split(';').map(|row| format!("a,{row}\n")).collect();
        let import = record::read::bytes(
            "",
            format!("patient,time,variable,value\n{text}"),
            &Default::default(),
        )
        .unwrap();
        assert_eq!(import.report.rejected, []);
        let verdicts = apply(&import.cohort.timelines[0]);
        verdicts.into_iter().find(|verdict| verdict.rule == rule).map(|verdict| verdict.result)
    }

    #[test]
    fn the_troponin_rule_follows_its_thresholds() {
        for (onset, first, second, expected) in [
            (4, "<5", None, "Rule out"),
            (1, "<5", None, "Needs the 1-hour value"),
            (1, "11", Some(13), "Rule out"),
            (1, "11", Some(14), "Observe"),
            (1, "12", Some(12), "Observe"),
            (1, "20", Some(25), "Rule in"),
            (1, "52", None, "Rule in"),
        ] {
            let second = second.map_or(String::new(), |value| format!(";2,hs-TnT,{value} ng/L"));
            let rows = format!("0,Onset,{onset};1,hs-TnT,{first} ng/L{second}");
            assert_eq!(result("0/1-hour troponin", &rows).unwrap(), expected, "{rows}");
        }
    }

    #[test]
    fn scores_match_hand_calculation() {
        let coronary = "0,Age,70;0,Pain,pressure;0,Pain,exertional;0,History,diabetes;0,ECG,ST depression;1,hs-TnT,20 ng/L";
        let well = "0,Age,49;0,HR,99;0,SpO2,95;0,Exam,normal";
        for (rule, rows, expected) in [
            ("HEART", coronary, Some("8 of 10: high risk")),
            (
                "HEART",
                "0,Age,30;0,Pain,sharp;0,ECG,normal;1,hs-TnT,<5 ng/L",
                Some("0 of 10: low risk"),
            ),
            ("HEART", well, None),
            (
                "Wells",
                "0,HR,112;0,Exam,swollen leg;0,History,recent surgery",
                Some("6: embolism likely"),
            ),
            ("PERC", well, Some("Met")),
            ("PERC", &well.replace("49", "50"), Some("Not met")),
            ("Age-adjusted D-dimer", "0,Age,78;1,D-dimer,0.7 mg/L", Some("Negative")),
            ("Age-adjusted D-dimer", "0,Age,40;1,D-dimer,500 ng/mL", Some("Positive")),
            ("ADD-RS", "0,Pain,tearing;0,Pain,severe;0,Exam,pulse deficit", Some("2 of 3")),
        ] {
            assert_eq!(result(rule, rows).as_deref(), expected, "{rule}: {rows}");
        }
    }
}
