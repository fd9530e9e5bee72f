//! What a pathway model's card, chances and evaluation may claim.

use bundle::Patients;

use super::{CASES, desk};

#[test]
fn samples_that_were_cut_short_or_narrowed_give_no_chance() {
    let desk = desk(&[("cases.csv", CASES)]);
    let (text, said) = desk.exits(0, "next cases.csv --samples 50 --max-tokens 4");
    assert!(!text.contains("standard error") && said.contains("cut short"), "{text}{said}");
    let outcomes = |options: &str| {
        desk.json(&format!("next cases.csv --samples 50 --json {options}"))["outcomes"]
            .as_array()
            .unwrap()
            .len()
    };
    assert_eq!([outcomes("--max-tokens 4"), outcomes("--max-tokens 8 --horizon 48")], [0, 0]);
    assert!(outcomes("") > 0);
    for narrowed in ["--temperature 0", "--top-k 1", "--top-p 0.5"] {
        assert_eq!(outcomes(narrowed), 0, "{narrowed}");
    }
}

#[test]
fn a_shipped_task_lends_other_data_neither_its_name_nor_its_provenance() {
    let desk = desk(&[]);
    let simulated = desk.ok("simulate --patients 100 --population enriched --seed 9");
    desk.write("simulated.csv", &simulated);
    desk.write("other.csv", &simulated.replace("visit-", "MRN"));
    desk.ok("simulate --patients 100 --layout mimic-iv --output mimic/hosp");
    desk.copy(desk.path("mimic").to_str().unwrap(), "edited");
    let patients = desk.read("edited/hosp/patients.csv");
    desk.write("edited/hosp/patients.csv", &patients.replacen(",F,", ",M,", 1));
    let cases = [
        ("simulated.csv", "chest-pain", "chest-pain-custom", Patients::Simulated),
        ("other.csv", "chest-pain", "chest-pain-custom", Patients::Unstated),
        ("mimic", "admissions", "admissions", Patients::Simulated),
        ("edited", "admissions", "admissions", Patients::Unstated),
    ];
    for (data, task, name, learned_from) in cases {
        desk.ok(&format!("train {data} --task {task} --steps 1 --device cpu --output run-{data}"));
        let card = desk.header(&format!("run-{data}/best.safetensors")).card;
        assert_eq!((card.name.as_str(), card.learned_from), (name, learned_from), "{data}");
    }
}

#[test]
fn an_evaluation_says_who_was_left_out_and_gives_no_spread_from_few() {
    let desk = desk(&[]);
    let strangers: String = (0..40).map(|id| format!("x{id},0,Shoe size,40,\n")).collect();
    desk.write("in.csv", &(desk.ok("simulate --patients 60") + &strangers));
    let report = desk.json("evaluate in.csv --model chest-pain --json");
    let tested = (0..40)
        .map(|id| format!("x{id}"))
        .filter(|id| record::Split::of(id, 0) == record::Split::Test);
    assert_eq!(report["left_out"], tested.collect::<serde_json::Value>());
    assert_eq!(report["patients"], report["visits"]);
    assert!(report["differential"][0]["calibration_error"].is_null(), "{report}");
    let text = desk.ok("evaluate in.csv --model chest-pain");
    assert!(text.contains("Left out: ") && text.contains("under 20 visits"), "{text}");
}
