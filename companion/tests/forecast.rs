//! The forecasting commands, as scripts use them.

#[path = "forecast/claims.rs"]
mod claims;
mod common;
#[path = "forecast/extremes.rs"]
mod extremes;
#[path = "forecast/runs.rs"]
mod runs;

use std::process::Stdio;

use common::Scratch;

const HEADER: &str = "patient,time,variable,value,unit\n";
const ADULT: &str = "a,0,Age,61,\na,0,Gender,1,\na,22,O2Sat,95,\na,23,Temp,101.3,F\na,24,O2Sat,94,\na,9,Creatinine,180,umol/L\n";

fn with(rows: &str) -> Scratch {
    let scratch = Scratch::new();
    scratch.write("in.csv", &format!("{HEADER}{rows}"));
    scratch
}

fn cells(table: &str) -> Vec<Vec<&str>> {
    table.lines().skip(1).map(|line| line.split(',').collect()).collect()
}

#[test]
fn the_table_keeps_the_inputs_names_units_and_times() {
    let table = with(ADULT).ok("forecast in.csv");
    assert!(table.starts_with("patient,time,variable,value,q05,q25,q75,q95,unit\na,25,O2Sat,"));
    let rows = cells(&table);
    let first = |name| rows.iter().find(|row| row[2] == name).unwrap()[3].parse::<f64>().unwrap();
    assert!(
        (99.0..103.0).contains(&first("Temp")) && (130.0..240.0).contains(&first("Creatinine")),
        "{table}"
    );
    assert_eq!((rows.len(), rows[23][1], rows[24][2]), (22 * 24, "48", "Respiratory rate"));

    let dated = with("a,01.03.2031 22:30,SpO2,95,%\na,14.03.2031 22:30,SpO2,95,%\n")
        .ok("forecast in.csv --horizon 2 --variables spo2");
    assert_eq!(
        cells(&dated).iter().map(|row| row[1]).collect::<Vec<_>>(),
        ["14.03.2031 23:30", "15.03.2031 00:30"]
    );
}

#[test]
fn every_value_is_written_beside_its_unit() {
    let first = |rows: &str, options: &str| {
        let table = with(rows).ok(&format!("forecast in.csv --variables Creatinine {options}"));
        let row = &cells(&table)[0];
        (row[3].parse::<f64>().unwrap(), row[row.len() - 1].to_owned())
    };
    let molar = "a,1,Creatinine,177,umol/L\n";
    for options in ["", "--show samples"] {
        let (alone, unit) = first(molar, options);
        assert_eq!(unit, "umol/L");
        let (mixed, unit) = first(&format!("{molar}b,1,Creatinine,2.0,mg/dL\n"), options);
        assert_eq!(unit, "mg/dL");
        assert!((alone / mixed - 88.4).abs() < 0.1, "{alone} against {mixed}");
    }
    assert_eq!(first("a,1,Creatinine,2.0,\n", "").1, "mg/dL");
    assert_eq!(first(molar, "--show chances").1, "umol/L");
}

#[test]
fn a_patient_outside_the_scope_is_skipped_and_changes_nothing_for_others() {
    let (code, table, errors) =
        with(&format!("child,0,Age,6,\nchild,1,O2Sat,80,\n{ADULT}")).run("forecast in.csv");
    assert_eq!((code, table), (3, with(ADULT).ok("forecast in.csv")));
    assert!(
        errors.contains("Skipped child: aged 6") && errors.contains("learned from real patients"),
        "{errors}"
    );
}

#[test]
fn bad_input_names_its_cause_and_leaves_the_output_alone() {
    let scratch = with(&format!("{ADULT}a,noon,HR,80,\n"));
    scratch.write("out.csv", "earlier");
    let cases = [
        ("", "line 8"),
        ("--skip-bad-rows --horizon 99", "1 to 24 hours"),
        ("--skip-bad-rows --at 2031-01-01", "--at"),
        ("--skip-bad-rows --model chest-pain", "wardcast next"),
        ("--skip-bad-rows --model in.csv", "not a whole model file"),
        ("--skip-bad-rows --variables Hart", "\"Hart\""),
    ];
    for (options, cause) in cases {
        let (code, _, errors) = scratch.run(&format!("forecast in.csv --output out.csv {options}"));
        assert!(code == 1 && errors.contains(cause), "{options}: {errors}");
        assert_eq!(scratch.read("out.csv"), "earlier");
    }
}

#[test]
fn chances_are_the_shares_of_the_samples() {
    let scratch = with(ADULT);
    let samples = scratch.ok("forecast in.csv --variables Creatinine --show samples --samples 40");
    let share_above = |limit: f64| {
        let crossed =
            |sample: &&[Vec<&str>]| sample.iter().any(|row| row[3].parse::<f64>().unwrap() > limit);
        format!("{:.3}", cells(&samples).chunks(24).filter(crossed).count() as f64 / 40.0)
    };
    let chances = scratch.ok("forecast in.csv --show chances --samples 40 --threshold Creatinine>190 --threshold creatinine>1.2x");
    let chances = cells(&chances);
    assert_eq!(chances[1][2..4], ["Creatinine>190", &share_above(190.0)]);
    assert_eq!(chances[2][2..4], ["creatinine>1.2x", &share_above(216.0)]);
}

#[test]
fn times_in_another_unit_are_converted() {
    let scratch = Scratch::new();
    let table = |header: &str, step: u32| {
        scratch.write("in.csv", &format!("id,{header},Age,Neutrophils\na,0,60,5\na,{step},60,2\n"));
        scratch.ok("forecast in.csv --model lung-cancer --variables Neutrophils")
    };
    let (weeks, days) = (table("time", 2), table("day", 14));
    for (in_weeks, in_days) in cells(&weeks).iter().zip(cells(&days)) {
        assert_eq!((7 * in_weeks[1].parse::<u32>().unwrap()).to_string(), in_days[1]);
        assert_eq!(in_weeks[2..], in_days[2..]);
    }
}

#[test]
fn calibration_widens_bands_that_are_too_narrow_and_keeps_medians() {
    let scratch = Scratch::new();
    scratch.ok("simulate alzheimers --patients 1500 --output in.csv");
    // More noise than the model has seen.
    let noisy = |(index, line): (usize, &str)| match line.split(',').collect::<Vec<_>>()[..] {
        [patient, time, "ADAS11", value, unit] if time != "0" => {
            let value = (value.parse::<f64>().unwrap() + [-3.0, 3.0][index / 3 % 2]).max(0.0);
            format!("{patient},{time},ADAS11,{value},{unit}\n")
        }
        _ => format!("{line}\n"),
    };
    scratch.write(
        "in.csv",
        &scratch.read("in.csv").lines().enumerate().map(noisy).collect::<String>(),
    );
    scratch.ok("calibrate in.csv --model alzheimers --output wider.safetensors");
    let [before, after] = ["alzheimers", "wider.safetensors"].map(|model| {
        let report = scratch
            .ok(&format!("evaluate in.csv --model {model} --variables ADAS11 --quick --json"));
        let report: serde_json::Value = serde_json::from_str(&report).unwrap();
        [&report["variables"][0]["coverage_90"], &report["methods"][0]["scaled_mae"]]
            .map(|cell| cell.as_f64().unwrap())
    });
    assert!(
        before[0] < 0.84 && (after[0] - 0.9).abs() < 0.04 && (after[1] - before[1]).abs() < 1e-3,
        "{before:?} {after:?}"
    );
}

#[test]
fn calibration_teaches_samples_a_correlation_that_the_model_never_saw() {
    let scratch = Scratch::new();
    scratch.ok("simulate alzheimers --patients 1000 --output in.csv");
    // Two scores that move against each other now share an error.
    let shaken = |line: &str| match line.split(',').collect::<Vec<_>>()[..] {
        [patient, time, name @ ("MMSE" | "ADAS11"), value, unit] if time != "0" => {
            let coin = patient.bytes().chain(time.bytes()).map(usize::from).sum::<usize>() % 2;
            let (error, most) = if name == "MMSE" { (3.0, 30.0) } else { (6.0, 70.0) };
            let value = (value.parse::<f64>().unwrap() + [-error, error][coin]).clamp(0.0, most);
            format!("{patient},{time},{name},{value},{unit}\n")
        }
        _ => format!("{line}\n"),
    };
    scratch.write("in.csv", &scratch.read("in.csv").lines().map(shaken).collect::<String>());
    scratch.ok("calibrate in.csv --model alzheimers --output joined.safetensors");
    let [before, after] = ["alzheimers", "joined.safetensors"].map(|model| {
        let report = scratch
            .ok(&format!("evaluate in.csv --model {model} --quick --checks correlations --json"));
        let report: serde_json::Value = serde_json::from_str(&report).unwrap();
        report["correlations"]["r2_of_samples"].as_f64().unwrap()
    });
    assert!(before < 0.9 && after > 0.95, "{before} {after}");
}

#[test]
fn a_formula_in_an_id_stays_text() {
    assert!(
        with(&ADULT.replace("a,", "=1+1,"))
            .ok("forecast in.csv --variables O2Sat")
            .contains("\n'=1+1,25,")
    );
}

#[test]
fn a_closed_pipe_ends_the_command_quietly() {
    let scratch = with(ADULT);
    let mut child = scratch
        .command("forecast in.csv --show samples")
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    drop(child.stdout.take());
    let output = child.wait_with_output().unwrap();
    assert!(
        output.status.success() && !String::from_utf8(output.stderr).unwrap().contains("wardcast:")
    );
}

#[test]
fn cuda_works_or_says_why_in_one_line() {
    let (code, table, errors) = with(ADULT).run("forecast in.csv --device cuda");
    if decoder::Device::cuda().is_ok() {
        assert_eq!((code, cells(&table).len()), (0, 22 * 24));
    } else {
        assert!(
            code == 1
                && errors.starts_with("wardcast: CUDA is not available: ")
                && errors.lines().count() == 1,
            "{errors}"
        );
    }
}

#[test]
fn a_killed_run_resumes_and_its_model_beats_copy_forward() {
    let scratch = Scratch::new();
    scratch.ok("simulate lung-cancer --patients 400 --output in.csv");
    let train = "train in.csv --task lung-cancer --steps 60 --device cpu --output";
    scratch.ok(&format!("{train} whole"));
    // A pause leaves a checkpoint, and the kill comes while the run is going on from it.
    scratch.ok(&format!("{train} broken --minutes 0"));
    let mut child = scratch
        .command(&format!("{train} broken"))
        .stdout(Stdio::null())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let mut lines = std::io::BufRead::lines(std::io::BufReader::new(child.stderr.take().unwrap()));
    assert!(lines.any(|line| line.unwrap().starts_with("Resuming after step 1")));
    child.kill().unwrap();
    child.wait().unwrap();
    scratch.ok(&format!("{train} broken"));
    let [whole, broken] = ["whole", "broken"]
        .map(|run| std::fs::read(scratch.path(run).join("best.safetensors")).unwrap());
    assert!(whole == broken);

    scratch.ok("export broken --output model.safetensors");
    scratch.ok("forecast in.csv --model model.safetensors --at 0 --output <own>.csv");
    let report = scratch.ok("evaluate in.csv --model model.safetensors --variables Hemoglobin,Neutrophils --forecasts <own>.csv --json --output report");
    let report: serde_json::Value = serde_json::from_str(&report).unwrap();
    let score = |name: &str| {
        let method =
            report["methods"].as_array().unwrap().iter().find(|method| method["name"] == name);
        method.unwrap()["scaled_mae"].as_f64().unwrap()
    };
    assert!(
        score("lung-cancer-custom") < score("copy forward")
            && (score("lung-cancer-custom") - score("<own>.csv")).abs() < 1e-3,
        "{report}"
    );
    let page = scratch.read("report/report.html");
    assert!(page.contains("&lt;own&gt;.csv") && !page.contains("<own>") && page.contains("<svg"));
    assert_eq!(scratch.read("report/splits.csv").lines().count(), 401);
}

#[test]
#[ignore = "needs WARDCAST_DATA"]
fn a_task_file_alone_trains_and_evaluates_on_a_wide_table() {
    for name in ["pbcseq", "paquid"] {
        let (scratch, data) =
            (Scratch::new(), std::path::PathBuf::from(std::env::var_os("WARDCAST_DATA").unwrap()));
        std::fs::copy(data.join(format!("{name}/{name}.csv")), scratch.path("in.csv")).unwrap();
        std::fs::copy(format!("../bench/forecast/{name}.toml"), scratch.path("task.toml")).unwrap();
        scratch.ok("train in.csv --task task.toml --output run --steps 150");
        let report: serde_json::Value = serde_json::from_str(
            &scratch.ok("evaluate in.csv --model run --split validation --quick --json"),
        )
        .unwrap();
        assert!(
            report["methods"][0]["scaled_mae"].as_f64()
                < report["methods"][1]["scaled_mae"].as_f64(),
            "{report}"
        );
    }
}

#[test]
fn neutrophils_dip_with_each_chemotherapy_cycle_and_not_under_immunotherapy() {
    let scratch = with(
        "a,0,Age,66,\na,0,Sex,male,\na,0,Performance status,1,\na,0,Neutrophils,5.5,\na,0,Hemoglobin,13,\na,0,Start of therapy,,\na,0,Therapy,docetaxel,\n",
    );
    let forecast = "forecast in.csv --model lung-cancer --variables Neutrophils --versus";
    let table = scratch.ok(&format!("{forecast} therapy=Pembrolizumab"));
    let medians: Vec<f64> = cells(&table).iter().map(|row| row[3].parse().unwrap()).collect();
    let (chemotherapy, immunotherapy) = medians.split_at(13);
    for cycle in chemotherapy.chunks_exact(3).take(3) {
        assert!(cycle[0] < 0.6 * cycle[2] && cycle[2] > 4.0, "{chemotherapy:?}");
    }
    assert!(immunotherapy.iter().all(|median| (4.0..7.0).contains(median)), "{immunotherapy:?}");
    assert_eq!([cells(&table)[12][9], cells(&table)[13][9]], ["recorded", "changed"]);
    assert!(scratch.run(&format!("{forecast} Therapy=tea")).2.contains("can be "));
}

#[test]
fn cognitive_scores_stay_on_their_scales() {
    let scratch = with(
        "a,0,Age,80,\na,0,MMSE,12,\na,0,CDR-SB,13,\na,0,ADAS11,48,\nb,0,Age,70,\nb,0,MMSE,30,\nb,0,CDR-SB,0,\nb,0,ADAS11,3,\n",
    );
    let samples = scratch.ok("forecast in.csv --model alzheimers --show samples --samples 200");
    assert_eq!(cells(&samples).len(), 2 * 3 * 4 * 200);
    for row in cells(&samples) {
        let highest = [("MMSE", 30.0), ("CDR-SB", 18.0), ("ADAS11", 70.0)]
            .into_iter()
            .find(|(name, _)| *name == row[2]);
        assert!((0.0..=highest.unwrap().1).contains(&row[3].parse().unwrap()), "{row:?}");
    }
}

#[test]
fn the_papers_icu_task_trains_from_mimic_tables() {
    let scratch = Scratch::new();
    let mut tables = [
        "subject_id,gender,anchor_age,anchor_year,dod\n",
        "subject_id,hadm_id,admittime,dischtime,deathtime,admission_type,admission_location,discharge_location\n",
        "subject_id,intime\n",
        "subject_id,itemid,charttime,storetime,value,valuenum,valueuom\n",
        "itemid,label\n220277,O2 saturation pulseoxymetry\n220210,Respiratory Rate\n",
        "subject_id,itemid,charttime,storetime,value,valuenum,valueuom\n",
        "itemid,label,fluid\n50960,Magnesium,Blood\n",
    ]
    .map(String::from);
    for id in 100..160 {
        tables[0] += &format!("{id},F,70,2150,\n");
        tables[1] +=
            &format!("{id},{id}1,2150-01-01 00:00:00,2150-01-09 00:00:00,,URGENT,HOME,HOME\n");
        tables[2] += &format!("{id},2150-01-01 06:00:00\n");
        for hour in 7..60 {
            let time = format!("2150-01-{:02} {:02}:00:00", 1 + hour / 24, hour % 24);
            for (table, item, value, unit) in [
                (3, 220277, 90 + id % 9, "%"),
                (3, 220210, 12 + hour % 5, "insp/min"),
                (5, 50960, 1 + id % 3, "mg/dL"),
            ] {
                tables[table] += &format!("{id},{item},{time},{time},{value},{value},{unit}\n");
            }
        }
    }
    let names = [
        "hosp/patients",
        "hosp/admissions",
        "icu/icustays",
        "icu/chartevents",
        "icu/d_items",
        "hosp/labevents",
        "hosp/d_labitems",
    ];
    for (name, table) in names.into_iter().zip(tables) {
        std::fs::create_dir_all(scratch.path("mimic").join(name).parent().unwrap()).unwrap();
        scratch.write(&format!("mimic/{name}.csv"), &table);
    }
    scratch.ok("train mimic --task icu-mimic --steps 2 --device cpu --output run");
    scratch.ok("evaluate mimic --model run --quick --output report");
    assert!(
        scratch
            .read("report/splits.csv")
            .lines()
            .skip(1)
            .all(|line| line.ends_with(",2150-01-02 06:00:00"))
    );
    let report: serde_json::Value =
        serde_json::from_str(&scratch.read("report/report.json")).unwrap();
    assert_eq!(report["variables"][0]["cells"], 24 * report["patients"].as_u64().unwrap());
}
