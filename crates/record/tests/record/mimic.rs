//! MIMIC-IV's quirks, in its own tables and in MEDS.

use wardcast_record::read::{self, Import, Input, Options};

use crate::{accepted, assert_noted, listing};

fn read(tables: &[(&str, &str)]) -> Import {
    let inputs = tables.iter().map(|&(name, text)| Input::from_bytes(name, text.into()));
    read::inputs(&Vec::from_iter(inputs), &Options::default()).unwrap()
}

/// Reads lab rows of `specimen_id,itemid,value,valueuom,comments`, all drawn at once.
fn labs(rows: &[&str]) -> Import {
    let rows: String = rows.iter().map(|row| format!("1,,2150-03-01 08:00:00,,{row}\n")).collect();
    let header = "subject_id,hadm_id,charttime,valuenum,specimen_id,itemid,value,valueuom,comments";
    read(&[("labevents.csv", &format!("{header}\n{rows}"))])
}

fn facts(import: Import) -> Vec<String> {
    accepted(Ok(import)).iter().map(|event| event[20..].to_owned()).collect()
}

#[test]
fn a_result_in_the_comments_is_read() {
    for (row, expected) in [
        ("1,51003,,ng/mL,<0.01.  Consistent with no injury.", "Troponin T <0.01"),
        ("1,51006,___,mg/dL,<3*.", "Urea nitrogen <3"),
        ("1,50931,,mg/dL,GREATER THAN 500.  VERIFIED.", "Glucose >500"),
        ("1,50931,90,mg/dL,>126 SUGGESTS DIABETES.", "Glucose 90"),
        ("1,51478,,,NEG.", "Lab item 51478 NEG"),
        ("1,51275,,sec,UNABLE TO REPORT.", "Partial thromboplastin time "),
    ] {
        assert_eq!(facts(labs(&[row])), [expected]);
    }
    assert_noted(&labs(&["1,51275,,sec,UNABLE TO REPORT."]), "Tests with no result: 1");
    assert_noted(&labs(&["1,50931,90,mg/dL,"]), "labevents.hadm_id");
}

#[test]
fn a_gas_is_venous_if_its_specimen_is() {
    let facts =
        facts(labs(&["1,50817,65,%,", "2,52033,ART.,,", "2,50817,98,%,", "1,52033,MIX.,,"]));
    assert_eq!(
        [&facts[0], &facts[3]],
        ["Arterial oxygen saturation 98", "Venous oxygen saturation 65"]
    );
}

#[test]
fn an_outcome_is_not_known_before_the_admission_or_the_death() {
    let stay = |times: &str| {
        read(&[
            (
                "admissions.csv",
                &format!(
                    "subject_id,hadm_id,admittime,dischtime,deathtime,discharge_location\n2,22,2150-03-01 14:00:00,{times},DIED"
                ),
            ),
            (
                "diagnoses_icd.csv",
                "subject_id,hadm_id,seq_num,icd_code,icd_version\n2,22,1,41071,9",
            ),
        ])
    };
    let reversed = stay("2150-03-01 02:00:00,");
    assert_eq!(listing(&reversed), ["2150-03-01 14:00:00 Admission "]);
    assert_noted(&reversed, "ends at 2150-03-01 02:00:00, before it starts");
    let died = listing(&stay("2150-03-02 00:00:00,2150-03-02 22:20:00"));
    assert!(
        died.len() == 4 && died[1..].iter().all(|event| event.starts_with("2150-03-02 22:20")),
        "{died:?}"
    );
}

#[test]
#[cfg(feature = "heavy")]
fn current_meds_codes_are_read() {
    let rows = [
        ("LAB//SPECIMEN_COLLECTED//50912", ""),
        ("LAB//RESULT//50912//mg/dL", "4.2"),
        ("LAB//RESULT//50820//units", "7.3"),
        ("LAB//RESULT//52033//UNK", "VEN."),
        ("LAB//220045//bpm", "90"),
        ("DIAGNOSIS//ICD//10//I509", ""),
        ("ICD9CM/428.0", ""),
    ];
    let rows =
        rows.map(|(code, value)| ["1", "2160-03-01 09:00:00", code, value, ""].map(String::from));
    let import =
        read::bytes("0.parquet", crate::writers::meds(&rows), &Options::default()).unwrap();
    let sources = import.cohort.timelines[0].of("Diagnosis").flat_map(|event| &event.source);
    assert_eq!(
        Vec::from_iter(sources.map(|source| format!("{} {}", source.flag, source.code))),
        ["10 I509", "9 4280"]
    );
    let facts = facts(import);
    assert_eq!(
        [&facts[0], &facts[1], &facts[3]],
        ["Creatinine 4.2", "Heart rate 90", "Venous pH 7.3"]
    );
}
