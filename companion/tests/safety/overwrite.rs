use std::fs;

use crate::{PATIENT, common::Scratch};

const FORECAST: &str = "forecast a.csv --device cpu --horizon 1 --variables HR";

fn scratch() -> Scratch {
    let scratch = Scratch::new();
    scratch.write("a.csv", PATIENT);
    scratch
}

#[track_caller]
fn assert_spares(scratch: &Scratch, command: &str, file: &str, cause: &str) {
    let before = fs::read(scratch.path(file)).unwrap();
    let (code, _, said) = scratch.run(command);
    assert!(code == 1 && said.contains(cause), "{command}: {code} {said}");
    assert!(fs::read(scratch.path(file)).unwrap() == before, "{command} changed {file}");
}

#[test]
fn an_input_is_never_replaced_under_any_name() {
    let scratch = scratch();
    fs::create_dir(scratch.path("below")).unwrap();
    fs::hard_link(scratch.path("a.csv"), scratch.path("hard.csv")).unwrap();
    let mut names = vec!["a.csv", "./a.csv", "below/../a.csv", "hard.csv"];
    #[cfg(unix)]
    names
        .extend(std::os::unix::fs::symlink("a.csv", scratch.path("soft.csv")).map(|()| "soft.csv"));
    for name in names {
        assert_spares(
            &scratch,
            &format!("{FORECAST} --output {name}"),
            "a.csv",
            "which this command reads",
        );
    }
    assert_spares(
        &scratch,
        "evaluate a.csv --model chest-pain --embeddings a.csv",
        "a.csv",
        "reads",
    );
    assert_spares(
        &scratch,
        &format!("{FORECAST} --output missing/../a.csv"),
        "a.csv",
        "not a table of forecasts",
    );
    scratch.ok("export icu --output m.safetensors");
    for command in
        ["export m.safetensors --precision int4", "calibrate a.csv --model m.safetensors"]
    {
        assert_spares(
            &scratch,
            &format!("{command} --output m.safetensors"),
            "m.safetensors",
            "reads",
        );
    }
}

#[test]
fn a_file_of_another_kind_is_never_replaced() {
    let scratch = scratch();
    scratch.copy("tests/fixtures/run-v1", "run");
    scratch.write("notes.txt", "To do");
    scratch.write("b.csv", PATIENT);
    scratch.write("fhir.json", r#"{"resourceType": "Patient", "id": "a"}"#);
    for command in [FORECAST, "export icu", "simulate --patients 2"] {
        for file in ["b.csv", "notes.txt", "fhir.json", "run/last.safetensors"] {
            assert_spares(
                &scratch,
                &format!("{command} --output {file}"),
                file,
                "it exists, and is not",
            );
        }
    }
    scratch.ok("simulate --patients 2 --output mixed.csv");
    scratch.write("mixed.csv", &(scratch.read("mixed.csv") + "mine,0,Age,61,years\n"));
    assert_spares(&scratch, "simulate --output mixed.csv", "mixed.csv", "not a simulated cohort");
}

#[test]
fn an_earlier_result_is_replaced_unless_it_is_read_only() {
    let scratch = scratch();
    for (first, second, file) in [
        (FORECAST, &*format!("{FORECAST} --show chances"), "f.csv"),
        ("export icu", "export alzheimers", "m.safetensors"),
        ("simulate --patients 2", "simulate lung-cancer --patients 2", "s.csv"),
    ] {
        scratch.ok(&format!("{first} --output {file}"));
        let before = fs::read(scratch.path(file)).unwrap();
        scratch.ok(&format!("{second} --output {file}"));
        assert!(fs::read(scratch.path(file)).unwrap() != before, "{second}");

        let mut permissions = fs::metadata(scratch.path(file)).unwrap().permissions();
        permissions.set_readonly(true);
        fs::set_permissions(scratch.path(file), permissions).unwrap();
        assert_spares(&scratch, &format!("{first} --output {file}"), file, "read-only");
    }
}

#[test]
fn a_report_replaces_its_own_files_and_no_others() {
    let scratch = Scratch::new();
    for (cohort, file) in [("alzheimers", "splits.csv"), ("chest-pain", "report.txt")] {
        scratch.ok(&format!("simulate {cohort} --patients 100 --output {cohort}.csv"));
        let quick = if cohort == "alzheimers" { "--quick" } else { "--samples 8" };
        let evaluate = format!(
            "evaluate {cohort}.csv --model {cohort} {quick} --device cpu --output {cohort}-report"
        );
        scratch.ok(&evaluate);
        scratch.ok(&evaluate);
        let file = format!("{cohort}-report/{file}");
        scratch.write(&file, "My own");
        assert_spares(&scratch, &evaluate, &file, "it exists");
    }
}

#[test]
fn forecasts_saved_among_the_data_are_not_read_as_data() {
    let scratch = scratch();
    let command = "forecast . --device cpu --horizon 1 --variables HR --output f.csv";
    scratch.ok(command);
    let first = scratch.read("f.csv");
    scratch.ok(command);
    assert_eq!(scratch.read("f.csv"), first);
}
