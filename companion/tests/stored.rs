//! Files of released formats, which every later release must open with the same meaning. Never edit them.

mod common;

use common::Scratch;
use serde_json::Value;

fn with(fixtures: &[&str]) -> Scratch {
    let scratch = Scratch::new();
    for name in fixtures {
        scratch.copy(&format!("tests/fixtures/{name}"), name);
    }
    scratch
}

/// What a command says of a 70-year-old man with one more finding.
fn answer(scratch: &Scratch, finding: &str, command: &str) -> Value {
    scratch.write(
        "in.csv",
        &format!("patient,time,variable,value\na,0,Age,70\na,0,Sex,male\na,0,{finding}\n"),
    );
    serde_json::from_str(&scratch.ok(&format!("{command} in.csv --json"))).unwrap()
}

#[test]
fn a_forecaster_and_its_task() {
    let scratch = with(&["forecaster-v1.safetensors", "forecast-task-v1.toml"]);
    let forecast = answer(
        &scratch,
        "ADAS11,20",
        "forecast --model forecaster-v1.safetensors --variables ADAS11",
    );
    assert!(
        (forecast["series"][0]["bands"][3]["median"].as_f64().unwrap() - 26.79).abs() < 0.4,
        "{forecast}"
    );
    scratch.ok("simulate alzheimers --patients 100 --output cohort.csv");
    scratch.ok("finetune cohort.csv --task forecast-task-v1.toml --from forecaster-v1.safetensors --steps 1 --device cpu");
}

#[test]
fn a_pathway_model_and_its_task() {
    let scratch = with(&["pathway-v1.safetensors", "pathway-task-v1.toml"]);
    let first = &answer(&scratch, "ECG,ST depression", "next --model pathway-v1.safetensors")["differential"]
        [0];
    assert!(
        first["label"] == "NSTEMI" && (first["probability"].as_f64().unwrap() - 0.53).abs() < 0.005,
        "{first}"
    );
    scratch.ok("simulate chest-pain --patients 100 --output cohort.csv");
    scratch.ok("finetune cohort.csv --task pathway-task-v1.toml --from pathway-v1.safetensors --steps 1 --device cpu");
}

#[test]
fn a_paused_run_carries_on() {
    let scratch = with(&["run-v1"]);
    let (code, losses, said) =
        scratch.run("train run-v1/in.csv --task run-v1/task.toml --output run-v1 --device cpu");
    assert!(
        code == 0 && said.contains("Resuming after step 1") && losses.contains("\n3,"),
        "{said}"
    );
}

#[test]
fn a_text_forecaster_in_int4() {
    let scratch = with(&["text-v2.safetensors"]);
    let forecast =
        answer(&scratch, "MMSE,27", "forecast --model text-v2.safetensors --samples 200");
    assert!(
        (forecast["series"][0]["bands"][0]["median"].as_f64().unwrap() - 27.0).abs() <= 1.0,
        "{forecast}"
    );
}

#[test]
fn models_of_a_variable_that_the_catalogue_has_since_gained() {
    let scratch = with(&["forecaster-v2.safetensors", "pathway-v2.safetensors"]);
    let rows = "patient,time,variable,value,unit\na,0,Age,70,\na,0,Hemoglobin A1c,64,mmol/mol\n";
    scratch.write("in.csv", &format!("{rows}a,0,Sex,male,\n"));
    let table = scratch.ok("forecast in.csv --model forecaster-v2.safetensors");
    let first: Vec<&str> = table.lines().nth(1).unwrap().split(',').collect();
    for (cell, expected) in first[3..8].iter().zip([62.6, 56.0, 60.0, 65.0, 70.0]) {
        assert!((cell.parse::<f64>().unwrap() - expected).abs() < 0.15, "{table}");
    }
    let next = scratch.ok("next in.csv --model pathway-v2.safetensors --json");
    let first = &serde_json::from_str::<Value>(&next).unwrap()["next"][0];
    assert_eq!(first["label"], "Hemoglobin A1c 62 to 66 mmol/mol");
    assert!((first["probability"].as_f64().unwrap() - 0.109_12).abs() < 1e-4, "{first}");
}

#[test]
fn a_paused_pathway_run_carries_on_with_its_own_bins() {
    let scratch = with(&["run-v1", "pathway-run-v2"]);
    let train =
        "train run-v1/in.csv --task pathway-run-v2/task.toml --output pathway-run-v2 --device cpu";
    assert!(scratch.refusal(&format!("{train} --seed 1")).contains("other data or settings"));
    assert!(scratch.ok(train).contains("\n3,3.47"));
}

#[test]
fn a_card_that_was_taken_on_trust_is_not_exported_as_simulated() {
    let scratch = with(&["forecaster-v1.safetensors"]);
    let (_, _, said) = scratch.run("export forecaster-v1.safetensors --output again.safetensors");
    let card = scratch.header("again.safetensors").card;
    assert!(said.contains("Train it again") && said.contains("can carry patient data"), "{said}");
    assert_eq!(
        (card.name.as_str(), card.learned_from),
        ("alzheimers-custom", bundle::Patients::Unstated)
    );
}
