//! Files of format 1, which every later release must open with the same meaning. Never edit them.

#[expect(dead_code, reason = "this suite needs only some of the shared methods")]
mod common;

use common::Scratch;
use serde_json::Value;

fn with(fixtures: &[&str]) -> Scratch {
    let scratch = Scratch::new();
    for name in fixtures {
        std::fs::copy(format!("tests/fixtures/{name}"), scratch.path(name)).unwrap();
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
