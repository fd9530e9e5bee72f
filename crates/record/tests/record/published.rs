//! Public data sets, against their publishers' counts. `WARDCAST_DATA` names their folder.

use std::{path::PathBuf, process::Command};

use wardcast_record::{
    Class, Value,
    read::{self, Import, Options},
};

fn read_set(name: &str) -> Import {
    read_with(name, &Options::default())
}

/// Reads a data set, unpacking its archives first if it has any.
fn read_with(name: &str, options: &Options) -> Import {
    let folder =
        PathBuf::from(std::env::var_os("WARDCAST_DATA").expect("WARDCAST_DATA")).join(name);
    let scratch = tempfile::tempdir().unwrap();
    let mut source = folder.as_path();
    for path in folder.read_dir().unwrap().map(|entry| entry.unwrap().path()) {
        if path.to_string_lossy().ends_with(".tar.xz") {
            let status =
                Command::new("tar").arg("-xf").arg(path).arg("-C").arg(scratch.path()).status();
            assert!(status.unwrap().success());
            source = scratch.path();
        }
    }
    let import = read::path(source, options).unwrap();
    import.report.require_readable().unwrap();
    import
}

#[test]
#[ignore = "needs WARDCAST_DATA"]
fn physionet_2019() {
    let Import { cohort, .. } = read_set("physionet-2019");
    assert_eq!(cohort.timelines.len(), 36_302);
    assert_eq!(
        cohort.spellings.len(),
        40,
        "all but the hour and the sepsis label, and two calciums"
    );
}

#[test]
#[ignore = "needs WARDCAST_DATA"]
fn mimic_iv_demo() {
    let Import { cohort, report } = read_set("mimic-iv-demo");
    assert_eq!(cohort.timelines.len(), 100);
    assert_eq!(
        cohort.timelines.iter().map(|timeline| timeline.admissions().len()).sum::<usize>(),
        275
    );
    assert_eq!(report.rows_read, 100 + 275 + 140 + 107_727 + 4_506 + 2_964 + 2_899);
    let sources = cohort
        .timelines
        .iter()
        .flat_map(|timeline| &timeline.events)
        .flat_map(|event| &event.source);
    assert_eq!(sources.filter(|source| source.class == Class::Diagnosis).count(), 4_506);
    let values = |name| {
        cohort
            .timelines
            .iter()
            .flat_map(move |timeline| timeline.of(name))
            .map(|event| &event.value)
    };
    assert_eq!(values("Troponin T").filter(|&value| *value == Value::Below(0.01)).count(), 145);
    assert_eq!(values("Venous oxygen saturation").count(), 91);
}

#[test]
#[ignore = "needs WARDCAST_DATA"]
#[cfg(feature = "heavy")]
fn mimic_iv_demo_as_meds() {
    let Import { cohort, report } = read_set("mimic-iv-demo-meds");
    assert_eq!((cohort.timelines.len(), report.rows_read), (100, 916_166));
    let magnesium =
        report.variables.iter().find(|read| read.spelling == "LAB//50960//mg/dL").unwrap();
    assert_eq!(magnesium.variable, "Magnesium");
}

#[test]
#[ignore = "needs WARDCAST_DATA"]
fn synthea_bundles() {
    let Import { cohort, .. } = read_set("synthea-fhir-r4");
    assert_eq!(cohort.timelines.len(), 62);
    assert!(cohort.timelines.iter().all(|timeline| timeline.sex().is_some()));
    assert!(cohort.spelling("Systolic blood pressure").is_some());
}

#[test]
#[ignore = "needs WARDCAST_DATA"]
fn pbcseq() {
    let Import { cohort, report } = read_set("pbcseq");
    assert_eq!((cohort.timelines.len(), report.rows_read), (312, 1_945));
}

#[test]
#[ignore = "needs WARDCAST_DATA"]
fn paquid() {
    let mapping =
        read::Mapping::parse("mapping", "format = 1\ncolumns = { time = \"age\" }").unwrap();
    let Import { cohort, report } = read_with("paquid", &Options { mapping, ..Options::default() });
    assert_eq!((cohort.timelines.len(), report.rows_read), (500, 2_250));
    let scores = cohort.timelines.iter().flat_map(|timeline| timeline.of("MMSE"));
    assert_eq!(scores.count(), 2_250 - 36);
}
