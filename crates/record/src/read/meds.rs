//! Reads MEDS 0.3 and 0.4 event streams, and the codes that their MIMIC-IV pipeline writes.

use super::{
    Cause, Error, Input,
    builder::{Builder, Problem, When},
    channel::Label,
    mimic,
    parquet::Parquet,
};
use crate::{
    Value,
    catalogue::{ADMISSION, DIAGNOSIS, DISCHARGE, SEX},
};

pub(super) fn read(input: &Input, builder: &mut Builder) -> Result<(), Error> {
    let file = Parquet::open(input)?;
    // Before 0.3.3 a subject was called a patient.
    let subject = if file.has("subject_id") { "subject_id" } else { "patient_id" };
    if ![subject, "time", "code"].iter().all(|name| file.has(name)) {
        return Err(
            input.error(Cause::NotRecords("it lacks MEDS's subject_id, time and code columns"))
        );
    }
    let mut line = 0;
    file.each(
        [subject, "time", "code", "numeric_value", "text_value", "unit"],
        |[id, cells @ ..]| {
            line += 1;
            let outcome = match id {
                "" => Err("the subject is missing".into()),
                _ => match builder.patient(id) {
                    Some(patient) => add(cells, patient, builder),
                    None => return Ok(()),
                },
            };
            builder.end_row(line, outcome)
        },
    )
}

fn add(
    [time, code, number, text, unit]: [&str; 5],
    patient: usize,
    builder: &mut Builder,
) -> Result<(), Problem> {
    let when =
        if time.is_empty() { When::always(patient) } else { builder.when(patient, time, "")? };
    let (family, rest) = code.split_once("//").unwrap_or((code, ""));
    let (item, own_unit) = rest.split_once("//").unwrap_or((rest, ""));
    let unit =
        [own_unit, unit].into_iter().find(|unit| !["", "UNK"].contains(unit)).unwrap_or_default();
    let mimic_code;
    let label = match family {
        "" => return Err("the code is missing".into()),
        "MEDS_BIRTH" => {
            builder.drafts[patient].birth = Some(when.time).filter(|time| time.is_finite());
            return Ok(());
        }
        "GENDER" | "SEX" if !rest.is_empty() => return builder.add_named(when, SEX, rest, None),
        "HOSPITAL_ADMISSION" => return builder.add_named(when, ADMISSION, item, None),
        "HOSPITAL_DISCHARGE" => return builder.add_named(when, DISCHARGE, item, None),
        "ICU_ADMISSION" => return builder.add_named(when, "ICU admission", item, None),
        "DIAGNOSIS" => return builder.add_named(when, DIAGNOSIS, rest, None),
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
            builder.add_named(when, SEX, &sex, None)
        }
        value => builder.add_coded(when, label, value, None),
    }
}
