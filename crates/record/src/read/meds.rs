//! Reads MEDS 0.3 and 0.4 event streams, and the codes that their MIMIC-IV pipeline writes.

use super::{
    Cause, Error, Input,
    builder::{Builder, Row},
    channel::Label,
    draft::When,
    gases::Gases,
    mimic,
    parquet::Parquet,
    problem::Problem,
};
use crate::{
    Source, Value,
    catalogue::{ADMISSION, DIAGNOSIS, DISCHARGE, SEX},
};

pub(super) fn read(input: &Input, builder: &mut Builder) -> Result<(), Error> {
    let file = Parquet::open(input)?;
    // Before 0.3.3 a subject was called a patient.
    let subject = if file.has("subject_id") { "subject_id" } else { "patient_id" };
    let names = [subject, "time", "code", "numeric_value", "text_value", "unit"];
    if !names[..3].iter().all(|name| file.has(name)) {
        return Err(
            input.error(Cause::NotRecords("it lacks MEDS's subject_id, time and code columns"))
        );
    }
    file.names()
        .filter(|name| !names.contains(name))
        .for_each(|name| builder.report.not_used(name));
    let (mut line, mut gases) = (0, Gases::default());
    file.each(names, |[id, cells @ ..]| {
        line += 1;
        let outcome = match id {
            "" => Err("the subject is missing".into()),
            _ => match builder.patient(id) {
                Some(patient) => add(cells, patient, line, &mut gases, builder),
                None => return Ok(()),
            },
        };
        builder.account(line, outcome)
    })?;
    gases.finish(builder)
}

fn add(
    [time, code, number, text, unit]: [&str; 5],
    patient: usize,
    line: u64,
    gases: &mut Gases,
    builder: &mut Builder,
) -> Result<Row, Problem> {
    let when =
        if time.is_empty() { When::always(patient) } else { builder.when(patient, time, "")? };
    let (family, rest) = code.split_once("//").unwrap_or((code, ""));
    // From version 0.1 on, the pipeline tells a lab's result from its draw.
    let rest = rest.strip_prefix("RESULT//").filter(|_| family == "LAB").unwrap_or(rest);
    let (item, coded_unit) = rest.split_once("//").unwrap_or((rest, ""));
    let unit =
        [coded_unit, unit].into_iter().find(|unit| !["", "UNK"].contains(unit)).unwrap_or_default();
    let mut named =
        |name, text, source| builder.add_named(when, name, text, source).map(|()| Row::Read);
    if let Some((version, icd)) = icd_code(code) {
        let title = if rest.is_empty() { code } else { rest };
        return named(DIAGNOSIS, title, Some(Source::diagnosis(title, version, icd)));
    }
    let mimic_code;
    let label = match family {
        "" => return Err("the code is missing".into()),
        "MEDS_BIRTH" if time.is_empty() => return Err(Problem::left_out("the birth has no date")),
        "MEDS_BIRTH" => {
            builder.drafts[patient].born(when.time.at);
            return Ok(Row::Read);
        }
        "MEDS_DEATH" if time.is_empty() => {
            builder.drafts[patient].has_died = true;
            return Ok(Row::Read);
        }
        "GENDER" | "SEX" if !rest.is_empty() => return named(SEX, rest, None),
        "HOSPITAL_ADMISSION" => return named(ADMISSION, item, None),
        "HOSPITAL_DISCHARGE" => return named(DISCHARGE, item, None),
        "ICU_ADMISSION" => return named("ICU admission", item, None),
        "DIAGNOSIS" => return named(DIAGNOSIS, rest, None),
        // Nothing says which result is of which draw, so a result stays at the time it was known.
        "LAB" if item == "SPECIMEN_COLLECTED" => {
            builder.report.not_used("LAB//SPECIMEN_COLLECTED");
            return Ok(Row::Read);
        }
        "LAB" if item.parse::<u32>().is_ok() => {
            mimic_code = format!("mimic:{item}");
            Label { name: code, unit: mimic::unit_of(item, unit), code: &mimic_code, specimen: "" }
        }
        "LAB" | "VITAL" | "VITALS" | "LOINC" if !item.is_empty() => {
            Label { name: item, unit, ..Label::default() }
        }
        _ => Label { name: code.strip_prefix("LOINC/").unwrap_or(code), unit, ..Label::default() },
    };
    match mimic::value(builder, text, number) {
        Value::Category(sex)
            if crate::catalogue().get(label.name).is_some_and(|entry| entry.name == SEX) =>
        {
            builder.add_named(when, SEX, &sex, None).map(|()| Row::Read)
        }
        value => gases.add(builder, line, time, when, label, value, None),
    }
}

/// The ICD version and code of a diagnosis, as the MIMIC-IV and the OMOP pipelines write one.
fn icd_code(code: &str) -> Option<(&'static str, &str)> {
    const PREFIXES: [(&str, &str); 5] = [
        ("DIAGNOSIS//ICD//9//", "9"),
        ("DIAGNOSIS//ICD//10//", "10"),
        ("ICD9CM/", "9"),
        ("ICD10CM/", "10"),
        ("ICD10/", "10"),
    ];
    let strip =
        |(prefix, version)| Some((version, code.strip_prefix(prefix)?.trim_start_matches('/')));
    PREFIXES.into_iter().find_map(strip)
}
