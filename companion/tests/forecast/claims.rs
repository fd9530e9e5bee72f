//! What a forecaster's card and its evaluation may claim.

use bundle::Patients;
use serde_json::Value;

use super::{Scratch, with};

const QUICK: &str = "--steps 1 --device cpu";

#[test]
fn only_what_simulate_wrote_is_called_simulated() {
    let scratch = Scratch::new();
    let simulated = scratch.ok("simulate alzheimers --patients 80 --seed 5");
    let first_patients: Vec<&str> = simulated.lines().take(1200).collect();
    let cases = [
        (simulated.clone(), Patients::Simulated),
        (first_patients.join("\r\n"), Patients::Simulated),
        (format!("{simulated}MRN7,0,MMSE,21,points\n"), Patients::Unstated),
        (format!("{simulated}memory-3-5,99,MMSE,21,points\n"), Patients::Unstated),
        (simulated.replacen(",MMSE,2", ",MMSE,1", 1), Patients::Unstated),
        (simulated.replace("memory-", "MRN-"), Patients::Unstated),
    ];
    for (run, (data, expected)) in cases.into_iter().enumerate() {
        scratch.write("in.csv", &data);
        scratch.ok(&format!("train in.csv --task alzheimers {QUICK} --output {run}"));
        let (_, _, said) = scratch.run(&format!("export {run} --output {run}.safetensors"));
        let (card, is_simulated) =
            (scratch.header(&format!("{run}.safetensors")).card, expected == Patients::Simulated);
        assert_eq!(
            (card.learned_from, card.name.as_str()),
            (expected, "alzheimers-custom"),
            "{run}"
        );
        assert_eq!(format!("{card:?}").contains("simulator"), is_simulated);
        assert_eq!(said.contains("can carry patient data"), !is_simulated);
    }
}

#[test]
fn data_is_called_real_only_by_the_author_of_its_task() {
    let scratch = Scratch::new();
    scratch
        .write("in.csv", &scratch.ok("simulate alzheimers --patients 80").replace("memory-", "p"));
    let shipped = forecast::TASKS.iter().find(|(name, _)| *name == "alzheimers").unwrap().1;
    for (run, (line, expected)) in
        [("learned_from = \"real\"", Patients::Real), ("", Patients::Unstated)]
            .into_iter()
            .enumerate()
    {
        let task = shipped.replace("learned_from = \"simulated\"", line);
        scratch.write("task.toml", &task.replace("name = \"alzheimers\"", "name = \"ICU\""));
        scratch.ok(&format!(
            "finetune in.csv --task task.toml --from alzheimers {QUICK} --output {run}"
        ));
        let card = scratch.header(&format!("{run}/best.safetensors")).card;
        assert_eq!((card.learned_from, card.name.as_str()), (expected, "ICU-custom"));
    }
}

#[test]
fn a_calibrated_model_has_learned_from_the_calibration_data_too() {
    let scratch = Scratch::new();
    scratch
        .write("in.csv", &scratch.ok("simulate alzheimers --patients 800").replace("memory-", "p"));
    scratch.ok("calibrate in.csv --model alzheimers --output mine.safetensors");
    let card = scratch.header("mine.safetensors").card;
    assert_eq!((card.learned_from, card.name.as_str()), (Patients::Unstated, "alzheimers-custom"));
}

/// Hourly vital signs and magnesium from hour `first` to `last`.
fn stay(id: u32, first: u32, last: u32) -> String {
    let hour = |hour: u32| {
        let wobble = (id + hour) % 5;
        let values = [("O2Sat", 94 + wobble), ("Resp", 16 + wobble), ("Magnesium", 2 + wobble % 2)];
        values.map(|(name, value)| format!("{id},{hour},{name},{value},\n")).concat()
    };
    format!("{id},0,Age,60,\n{}", (first..=last).map(hour).collect::<String>())
}

#[test]
fn an_evaluation_says_who_was_left_out_and_gives_no_interval_from_few() {
    let training: String = (2..9).map(|id| stay(id, 1, 48)).collect();
    let unscored = stay(20, 1, 30) + &stay(30, 1, 40) + &stay(40, 30, 60) + &stay(50, 1, 24);
    let scratch = with(&format!("{training}{unscored}50,48,HR,80,\n{}", stay(10, 1, 48)));
    let text = scratch.ok("evaluate in.csv --model icu --quick --output report");
    for said in
        ["1 of the set's 5 patients", "2 since the record ends before", "No interval or p-value"]
    {
        assert!(text.contains(said) && scratch.read("report/report.html").contains(said), "{text}");
    }
    assert!(!text.contains(" to 0.") && !text.contains("0.002"), "{text}");
    let report: Value = serde_json::from_str(&scratch.read("report/report.json")).unwrap();
    let reasons = ["20", "40", "50"].map(|id| &report["left_out"][id]);
    assert_eq!(reasons, ["short_follow_up", "no_history", "no_outcome"]);
    assert!(
        report["methods"][1]["interval"].is_null() && report["methods"][1]["p_value"].is_null()
    );

    let nobody = with(&format!("{training}{}", stay(20, 1, 30)));
    assert!(
        nobody.refusal("evaluate in.csv --model icu --quick").contains("1 since the record ends")
    );
}

#[test]
fn an_evaluation_sets_threshold_chances_beside_what_happened() {
    let scratch = Scratch::new();
    scratch.ok("simulate alzheimers --patients 6000 --seed 3 --output in.csv");
    let report = scratch.ok("evaluate in.csv --model alzheimers --quick --checks chances --json");
    let report: Value = serde_json::from_str(&report).unwrap();
    let fifths = report["chances"]["all"]["fifths"].as_array().unwrap();
    let [predicted, observed] = ["predicted", "observed"]
        .map(|key| Vec::from_iter(fifths.iter().map(|fifth| fifth[key].as_f64().unwrap())));
    assert!(predicted[0] < 0.05 && predicted[4] > 0.7, "{predicted:?}");
    assert!(predicted.iter().zip(observed).all(|(a, b)| (a - b).abs() < 0.06), "{fifths:?}");
    assert!(report["methods"][1]["p_value"].as_f64().unwrap() < 0.01);
}

#[test]
fn an_evaluation_refuses_absurd_numbers_of_samples() {
    let scratch = with(&stay(10, 1, 48));
    for (model, samples, limit) in [
        ("icu", 100_000_000, "100000"),
        ("chest-pain", 100_000_000, "100000"),
        ("icu", 10_001, "10000"),
    ] {
        let said = scratch.refusal(&format!("evaluate in.csv --model {model} --samples {samples}"));
        assert!(said.replace("100000000", "").contains(limit), "{said}");
    }
}

#[test]
#[ignore = "needs WARDCAST_DATA"]
fn the_icu_model_does_as_its_card_says() {
    let data = std::path::PathBuf::from(std::env::var_os("WARDCAST_DATA").unwrap());
    let scratch = Scratch::new();
    for set in ["training_setA.tar.xz", "training_setB.tar.xz"] {
        let mut tar = std::process::Command::new("tar");
        tar.arg("-xf").arg(data.join("physionet-2019").join(set)).current_dir(scratch.path(""));
        assert!(tar.status().unwrap().success());
    }
    let report = scratch.ok("evaluate . --model icu --quick --checks chances --json");
    let report: Value = serde_json::from_str(&report).unwrap();
    assert!(report["methods"][0]["scaled_mae"].as_f64().unwrap() <= 0.632);
    for fifth in report["chances"]["all"]["fifths"].as_array().unwrap() {
        let gap = fifth["predicted"].as_f64().unwrap() - fifth["observed"].as_f64().unwrap();
        assert!(gap.abs() <= 0.03, "{fifth}");
    }
}
