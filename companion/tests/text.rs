//! The text forecaster's commands, on tiny language models.

mod common;

use std::path::Path;

use common::Scratch;
use serde_json::Value;

const FINETUNE: &str = "finetune in.csv --task task.toml --device cpu";

fn scratch() -> Scratch {
    let scratch = Scratch::new();
    for name in ["mistral", "llama", "peft"] {
        scratch.copy(&format!("../crates/text/tests/fixtures/{name}"), name);
    }
    scratch.copy("tests/fixtures/text-task-v1.toml", "task.toml");
    scratch.ok("simulate alzheimers --patients 300 --output in.csv");
    scratch
        .write("one.csv", "patient,time,variable,value\na,0,Age,70\na,0,MMSE,27\na,0,ADAS11,9.3\n");
    scratch
}

#[test]
fn a_fine_tuned_model_beats_the_untuned_one_and_chats() {
    let scratch = scratch();
    let (_, _, said) = scratch.run(&format!("{FINETUNE} --from llama"));
    assert!(
        said.contains("This needs about") && scratch.path("runs/tiny-text/teacher").exists(),
        "{said}"
    );
    let report: Value = serde_json::from_str(
        &scratch.ok("evaluate in.csv --model runs/tiny-text --samples 9 --patients 20 --json"),
    )
    .unwrap();
    let score = |name: &str| {
        let method =
            report["methods"].as_array().unwrap().iter().find(|method| method["name"] == name);
        method.unwrap()["scaled_mae"].as_f64().unwrap()
    };
    assert!(
        2.0 * score("tiny-text") < score("untuned")
            && score("with 25 misspellings") != score("tiny-text"),
        "{report}"
    );
    assert_eq!([&report["patients"], &report["chat"]["patients"]], [20; 2]);

    scratch.ok("export runs/tiny-text --precision int4 --output tiny.safetensors");
    let chat =
        scratch.ok("chat one.csv --model tiny.safetensors --ask Why? --ask 'Forecast ADAS11'");
    for part in [
        "MMSE points: median",
        "[Generated text, unverified] Most important",
        "[Computed]",
        "ADAS11 points: median",
    ] {
        assert!(chat.contains(part), "{chat}");
    }
    assert!(scratch.run("chat in.csv --model tiny.safetensors").2.contains("--patient"));
    assert!(scratch.run("chat one.csv --model alzheimers").2.contains("compact forecaster"));
}

#[test]
fn a_lora_run_resumes_and_its_adapter_needs_its_own_base() {
    let scratch = scratch();
    let lora =
        format!("{FINETUNE} --from mistral --teacher alzheimers --lora-rank 2 --steps 4 --output");
    for run in ["whole", "broken --minutes 0", "broken --recompute"] {
        scratch.ok(&format!("{lora} {run}"));
    }
    let [whole, broken] = ["whole", "broken"]
        .map(|run| std::fs::read(scratch.path(run).join("last.safetensors")).unwrap());
    assert!(whole == broken);

    scratch.ok("export whole --adapter --precision f32 --output adapter.safetensors");
    let expected = scratch.ok("forecast one.csv --model adapter.safetensors");
    std::fs::rename(scratch.path("mistral"), scratch.path("moved")).unwrap();
    assert!(scratch.run("forecast one.csv --model adapter.safetensors").2.contains("--base"));
    let export = "export adapter.safetensors --precision f32 --output joined.safetensors --base";
    assert!(scratch.run(&format!("{export} llama")).2.contains("other weights"));
    scratch.ok(&format!("{export} moved"));
    assert_eq!(scratch.ok("forecast one.csv --model joined.safetensors"), expected);
}

#[test]
fn examples_go_out_and_a_peft_adapter_comes_back() {
    let scratch = scratch();
    scratch
        .ok(&format!("{FINETUNE} --from mistral --teacher alzheimers --steps 10 --examples out"));
    let lines: Vec<Value> = scratch
        .read("out/train.jsonl")
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect();
    assert_eq!(lines.iter().filter(|line| line["prompt"][1].is_null()).count(), 80);
    assert!(
        lines.iter().any(|line| line["prompt"][2]["content"] == "Which variables matter most?")
    );

    let base = Path::new("crates/text/tests/fixtures/mistral").display().to_string();
    scratch.write(
        "peft/adapter_config.json",
        &scratch.read("peft/adapter_config.json").replace(&base, "mistral"),
    );
    let forecast = |model: &str| {
        scratch.ok(&format!("import {model} --examples out --output back.safetensors"));
        scratch.ok("forecast one.csv --model back.safetensors")
    };
    let (tuned, untuned) = (forecast("peft"), forecast("mistral"));
    assert!(tuned.lines().count() == 5 && tuned != untuned, "{tuned}");
}

#[test]
fn an_exported_model_names_no_folder() {
    let scratch = scratch();
    scratch.ok(&format!(
        "{FINETUNE} --from mistral --teacher alzheimers --lora-rank 2 --steps 1 --output run"
    ));
    scratch.ok(&format!("{FINETUNE} --from mistral --teacher alzheimers --steps 1 --examples out"));
    let folder = scratch.path("").file_name().unwrap().to_string_lossy().into_owned();
    for (number, command) in
        ["export run", "export run --adapter", "import mistral --examples out"].iter().enumerate()
    {
        scratch.ok(&format!("{command} --output {number}.safetensors"));
        let task = scratch.header(&format!("{number}.safetensors")).task;
        assert!(task["base"]["source"] == "mistral" && !task.to_string().contains(&folder));
    }
}

#[test]
fn an_adapter_whose_start_changed_its_base_is_refused() {
    let scratch = scratch();
    scratch.ok(&format!("{FINETUNE} --from mistral --teacher alzheimers --steps 1 --examples out"));
    let mut settings: Value =
        serde_json::from_str(&scratch.read("peft/adapter_config.json")).unwrap();
    settings["base_model_name_or_path"] = "mistral".into();
    for start in ["pissa", "pissa_niter_16", "olora", "corda", "loftq", "newer", "gaussian"] {
        settings["init_lora_weights"] = start.into();
        scratch.write("peft/adapter_config.json", &settings.to_string());
        let (code, _, said) = scratch.run("import peft --examples out --output back.safetensors");
        assert_eq!(
            (code == 0, said.contains(start)),
            (start == "gaussian", start != "gaussian"),
            "{said}"
        );
    }
}

#[test]
fn a_batch_that_cannot_fit_in_memory_is_refused() {
    let scratch = scratch();
    scratch.write("task.toml", &format!("{}batch = 1000000000\n", scratch.read("task.toml")));
    assert!(scratch.refusal(&format!("{FINETUNE} --from llama")).contains("GB of memory"));
}

#[test]
fn the_band_of_a_seldom_measured_lab_covers_between_its_measurements() {
    let scratch = scratch();
    // Magnesium every nine hours or so, each value unrelated to the last.
    let mut rows = "patient,time,variable,value\n".to_owned();
    for (patient, draw) in (0..600).flat_map(|patient| (0..4).map(move |draw| (patient, draw))) {
        let [late, level] = [0, 1].map(|part| decoder::key(decoder::key(patient, draw), part) % 9);
        rows +=
            &format!("p{patient},{},Magnesium,{:.1}\n", 9 * draw + late, 1.6 + level as f64 / 10.0);
    }
    scratch.write("in.csv", &rows);
    let task = "format = 1\nkind = 'forecast'\ncard = { name = 'mg' }\ntargets = ['Magnesium']\n\
        time_unit = 'hours'\nstep = 1\nhistory = 9\nhorizon = 9\norigin = { time = 17 }\n\
        recipe = { steps = 1 }\ntext = { lora_rank = 0, steps = 300, learning_rate = 0.01 }";
    scratch.write("task.toml", task);
    scratch.ok(&format!("{FINETUNE} --from llama --output run"));
    let report: Value =
        serde_json::from_str(&scratch.ok("evaluate in.csv --model run --quick --json")).unwrap();
    let coverage = report["variables"][0]["coverage_90"].as_f64().unwrap();
    assert!((0.8..0.99).contains(&coverage), "{coverage}");

    scratch.write("one.csv", "patient,time,variable,value\na,0,Magnesium,2.0\n");
    let forecast: Value =
        serde_json::from_str(&scratch.ok("forecast one.csv --model run --json")).unwrap();
    let [low, high] =
        ["q05", "q95"].map(|end| forecast["series"][0]["bands"][1][end].as_f64().unwrap());
    assert!(low < 1.8 && high > 2.2, "{low} to {high}");
}
