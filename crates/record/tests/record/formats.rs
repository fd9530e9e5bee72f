use std::path::Path;

use wardcast_record::read::{self, Input, Mapping, Options};

use crate::{HEADER, listing, writers::gzip};

/// One invented patient, in each format.
const FILES: &[&str] = if cfg!(feature = "heavy") {
    &[
        "patient.csv",
        "patient.json",
        "patient.xlsx",
        "patient.zip",
        "patient-snappy.parquet",
        "patient-zstd.parquet",
    ]
} else {
    &["patient.csv", "patient.json"]
};

fn fixture(name: &str) -> Vec<u8> {
    std::fs::read(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures").join(name)).unwrap()
}

#[test]
fn one_patient_is_the_same_in_every_format() {
    let events = |name: &str, bytes, options: &Options| {
        let import = read::bytes(name, bytes, options).unwrap();
        assert_eq!(import.report.rejected, [], "{name}");
        let [timeline] = &import.cohort.timelines[..] else { panic!("{name}") };
        (timeline.patient.clone(), timeline.events.clone())
    };
    let options = Options::default();
    let expected = events("patient.csv", fixture("patient.csv"), &options);
    assert_eq!(expected.1.len(), 6);
    for name in FILES {
        assert_eq!(events(name, fixture(name), &options), expected, "{name}");
    }
    assert_eq!(events("patient.csv.gz", gzip(&fixture("patient.csv")), &options), expected);

    let mapping =
        Mapping::parse("m.toml", str::from_utf8(&fixture("mapping-v1.toml")).unwrap()).unwrap();
    assert_eq!(Mapping::parse("m.toml", &mapping.to_toml().unwrap()).unwrap(), mapping);
    assert_eq!(
        events("own.csv", fixture("own-columns.csv"), &Options { mapping, ..options }),
        expected
    );
}

#[test]
fn a_newer_mapping_is_refused() {
    assert!(Mapping::parse("m.toml", "format = 2").unwrap_err().to_string().contains("newer"));
}

#[test]
fn limits_give_a_refusal() {
    let refusal =
        |name, bytes: Vec<u8>, options| read::bytes(name, bytes, &options).unwrap_err().to_string();
    let bomb = gzip(&[HEADER.as_bytes(), &vec![b' '; 64 << 20]].concat());
    assert!(refusal("a.csv.gz", bomb, Options::default()).contains("times its size"));
    assert!(
        refusal("a.json", "{\"a\":".repeat(1000).into(), Options::default())
            .contains("recursion limit")
    );
    let few = Options { max_events: Some(3), ..Options::default() };
    assert!(refusal("a.csv", fixture("patient.csv"), few).contains("over 3 events"));
}

#[test]
fn damaged_files_never_panic_and_every_row_is_accounted_for() {
    let mut state = 1_u64;
    let mut below = |bound: usize| {
        state =
            state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (state >> 33) as usize % bound
    };
    let others = [
        (
            "p1.psv",
            "HR|Temp|Age|Gender|ICULOS|SepsisLabel\nNaN|37.5|70|0|5|0\n91|NaN|70|0|6|1\n".into(),
        ),
        ("wide.csv", "id;date;time;BP;DOB\n1;13.03.2024;8:05 pm;120/80;2 Mar 1960\n".into()),
        (
            "omr.csv",
            "subject_id,chartdate,result_name,result_value\n1,2150-01-02,BP,120/80\n".into(),
        ),
        ("patient.csv.gz", gzip(&fixture("patient.csv"))),
    ];
    for (name, original) in FILES.iter().map(|&name| (name, fixture(name))).chain(others) {
        for _ in 0..1000 {
            let mut bytes = original.clone();
            for _ in 0..=below(3) {
                let at = below(bytes.len());
                match below(8) {
                    0 => bytes.truncate(at + 1),
                    1..4 => bytes[at] = below(256) as u8,
                    _ => bytes[at] = original[below(original.len())],
                }
            }
            match read::bytes(name, bytes, &Options::default()) {
                Ok(read::Import { report, .. }) => {
                    assert_eq!(report.rows_kept + report.rejected.len(), report.rows_read)
                }
                Err(error) => assert!(error.to_string().starts_with(name)),
            }
        }
    }
}

#[test]
fn mimic_results_and_diagnoses_are_known_late() {
    let tables = [
        (
            "patients.csv",
            "subject_id,gender,anchor_age,anchor_year,dod\n1,F,50,2150,\n2,M,60,2150,\n",
        ),
        (
            "admissions.csv",
            "subject_id,hadm_id,admittime,dischtime\n1,11,2150-01-02 08:00:00,2150-01-04 12:00:00\n",
        ),
        ("d_labitems.csv", "itemid,label,fluid\n50931,Glucose,Blood\n51478,Glucose,Urine\n"),
        ("diagnoses_icd.csv", "subject_id,hadm_id,seq_num,icd_code,icd_version\n1,11,1,0389,9\n"),
        (
            "labevents.csv",
            "subject_id,itemid,charttime,storetime,value,valuenum,valueuom\n\
             1,50931,2150-01-02 09:00:00,2150-01-02 10:00:00,___,140,mg/dL\n\
             1,51478,2150-01-02 09:00:00,,NEG,,mg/dL\n\
             2,50931,2150-01-02 09:00:00,,90,90,mg/dL\n",
        ),
    ];
    let inputs = tables.map(|(name, text)| Input::from_bytes(name, text.into()));
    let options = Options { patients: Some(["1".to_owned()].into()), ..Options::default() };
    let import = read::inputs(&inputs, &options).unwrap();
    let expected = [
        "2150-01-02 08:00:00 Age 50",
        "2150-01-02 08:00:00 Sex female",
        "2150-01-02 08:00:00 Admission ",
        "2150-01-02 09:00:00 Glucose 140",
        "2150-01-02 09:00:00 Glucose (urine) NEG",
        "2150-01-04 12:00:00 Diagnosis ICD-9 0389",
        "2150-01-04 12:00:00 Discharge ",
    ];
    assert_eq!(listing(&import), expected);
    let timeline = &import.cohort.timelines[0];
    let early = timeline.known_at(timeline.clock.parse("2150-01-02 09:30").unwrap());
    assert_eq!((early.of("Glucose").count(), early.admissions()[0].name.as_str()), (0, "11"));
}
