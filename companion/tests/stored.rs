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
