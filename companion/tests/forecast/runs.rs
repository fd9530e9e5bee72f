//! What a run of either kind refuses, leaves out and keeps.

use std::fs::File;

use super::Scratch;

const FORECAST: &str = "format = 1\nkind = 'forecast'\ncard = { name = 'ward' }\ntargets = ['marker']\n\
    time_unit = 'days'\nstep = 1\nhistory = 4\nhorizon = 2\norigin = 'every-measurement'\n";
const PATHWAY: &str = "format = 1\nkind = 'pathway'\ncard = { name = 'ward' }\n";
const SMALL_FORECASTER: &str = "model = { layers = 1, heads = 1 }\n";
const SMALL_PATHWAY: &str = "model = { layers = 1, width = 32, heads = 1 }\n";
const TRAIN: &str = "train in.csv --task task.toml --steps 1 --device cpu --output";

fn marker(patient: u32, day: u32) -> String {
    format!("{}.{:04}", 10 + (7 * patient + 13 * day) % 50, 1000 + 31 * patient + 2 * day)
}

/// A wide table. Every marker is unique, and patient 3 has one far above the others.
fn ward() -> Scratch {
    let mut table = "patient,time,marker,futime,status,arm,chart,note\n".to_owned();
    for (patient, day) in (0..100).flat_map(|patient| (0..4).map(move |day| (patient, day))) {
        let marker = if (patient, day) == (3, 1) { "9876543".into() } else { marker(patient, day) };
        let (futime, status, arm) = (400 + patient % 37, patient % 3, patient % 2);
        let chart = if day == 0 { (88_000_001 + 137 * patient).to_string() } else { String::new() };
        let note = if patient == 4 { "seen by Dr Quux" } else { "" };
        table += &format!("p{patient},{day},{marker},{futime},{status},{arm},{chart},{note}\n");
    }
    let scratch = Scratch::new();
    scratch.write("in.csv", &table);
    scratch
}

#[test]
fn a_column_that_may_tell_the_future_is_left_out_unless_it_is_named() {
    let tasks = [
        (format!("{FORECAST}{SMALL_FORECASTER}inputs = ['ARM']"), "/channels"),
        (format!("{PATHWAY}{SMALL_PATHWAY}variable = [{{ name = 'arm' }}]"), "/vocabulary"),
    ];
    for (task, inputs) in tasks {
        let scratch = ward();
        scratch.write("task.toml", &task);
        let (code, _, said) = scratch.run(&format!("{TRAIN} run"));
        assert!(code == 0 && said.contains("may tell the future: futime, status."), "{said}");
        assert!(said.contains("may identify them: chart."), "{said}");
        let inputs =
            scratch.header("run/best.safetensors").task.pointer(inputs).unwrap().to_string();
        let kept = ["marker", "arm", "futime", "status", "chart"]
            .map(|name| inputs.contains(&format!("\"{name}\"")));
        assert_eq!(kept, [true, true, false, false, false]);
    }
}

#[test]
#[ignore = "needs WARDCAST_DATA"]
fn the_outcomes_of_pbcseq_are_left_out_without_being_asked() {
    let (scratch, data) = (Scratch::new(), std::env::var("WARDCAST_DATA").unwrap());
    scratch.copy(&format!("{data}/pbcseq/pbcseq.csv"), "in.csv");
    let task = std::fs::read_to_string("../bench/forecast/pbcseq.toml").unwrap();
    scratch.write("task.toml", &task.replace("ignore =", "# ignore ="));
    let (code, _, said) = scratch.run(&format!("{TRAIN} run"));
    assert!(code == 0 && said.contains("may tell the future: futime, status."), "{said}");
}

#[test]
fn a_bundle_holds_no_number_or_word_of_one_patient() {
    let named = [
        format!("{FORECAST}{SMALL_FORECASTER}inputs = ['chart']"),
        format!("{PATHWAY}{SMALL_PATHWAY}variable = [{{ name = 'chart' }}]"),
    ];
    for task in named {
        let scratch = ward();
        scratch.write("task.toml", &task);
        scratch.ok(&format!("{TRAIN} run"));
        scratch.ok("export run --output model.safetensors");
        let stored = serde_json::to_string(&scratch.header("model.safetensors")).unwrap();
        assert!(stored.contains("880") && !stored.contains("Quux") && !stored.contains("98765"));
        let numbers: Vec<&str> = stored.split(|c: char| !c.is_ascii_digit() && c != '.').collect();
        for patient in 0..100 {
            let chart = 88_000_001 + 137 * patient;
            // A round number is somebody's by chance.
            let charts =
                [format!("{chart}.0"), chart.to_string()].into_iter().filter(|_| chart % 10 != 0);
            for secret in (0..4).map(|day| marker(patient, day)).chain(charts) {
                assert!(!numbers.contains(&secret.as_str()), "{secret}");
            }
        }
    }
}

#[test]
fn a_task_that_cannot_fit_in_memory_is_refused_before_the_data_is_read() {
    let scratch = Scratch::new();
    for task in [
        format!("{FORECAST}model = {{ layers = 10000, heads = 100 }}"),
        format!("{FORECAST}recipe = {{ batch = 1000000000 }}"),
        format!("{PATHWAY}model = {{ layers = 4800, width = 4096, heads = 32 }}"),
        format!("{PATHWAY}recipe = {{ batch = 9000000000000000000 }}"),
    ] {
        scratch.write("task.toml", &task);
        let said = scratch.refusal(&format!("{TRAIN} run"));
        assert!(said.contains("GB of memory") && !scratch.path("run").exists(), "{said}");
    }
    assert!(scratch.refusal("simulate lung-cancer --patients 4000000000").contains("GB of memory"));
}

#[test]
fn a_second_run_cannot_enter_a_folder_in_use() {
    let scratch = ward();
    scratch.write("task.toml", &format!("{FORECAST}{SMALL_FORECASTER}"));
    let endless = TRAIN.replace("--steps 1", "--steps 100000000");
    let mut first = scratch
        .command(&format!("{endless} run"))
        .stderr(std::process::Stdio::piped())
        .spawn()
        .unwrap();
    let mut lines = std::io::BufRead::lines(std::io::BufReader::new(first.stderr.take().unwrap()));
    let began = lines.any(|line| line.unwrap().starts_with("Training"));
    let (code, _, said) = scratch.run(&format!("{TRAIN} ./run/../run --seed 2"));
    first.kill().and_then(|()| first.wait()).unwrap();
    assert!(began && code == 1 && said.contains("another run is training"), "{said}");
    File::open(scratch.path("run/.lock")).unwrap().try_lock().unwrap();
}
