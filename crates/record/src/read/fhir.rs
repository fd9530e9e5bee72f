//! Reads FHIR R4 resources: bundles, single resources and NDJSON.
//!
//! Patients, observations, conditions, procedures, medication requests and hospital encounters
//! become events. Other resources are not rows.

use std::collections::HashMap;

use serde_json::Value as Json;

use super::{
    Cause, Error, Input,
    builder::{Builder, Problem, When},
    channel::Label,
};
use crate::{
    Value, catalogue,
    catalogue::{ADMISSION, DEATH, DIAGNOSIS, DISCHARGE, SEX},
};

const EVENT_RESOURCES: [&str; 6] =
    ["Patient", "Observation", "Condition", "Procedure", "MedicationRequest", "Encounter"];

/// More than FHIR has.
const MAX_KINDS_NAMED: usize = 200;

pub(super) fn read(input: &Input, builder: &mut Builder) -> Result<(), Error> {
    let bytes = input.whole()?;
    let (mut number, mut found) = (0, false);
    for document in serde_json::Deserializer::from_slice(&bytes).into_iter::<Json>() {
        let document = document
            .map_err(|error| input.error(Cause::damaged(&error)).at(error.line() as u64))?;
        found |= document["resourceType"].is_string() || document[0]["resourceType"].is_string();
        let entries = list(&document["entry"]);
        let patients =
            entries.iter().filter(|entry| entry["resource"]["resourceType"] == "Patient");
        let ids: HashMap<_, _> = patients
            .map(|entry| (text(&entry["fullUrl"]), text(&entry["resource"]["id"])))
            .collect();
        let loose = document.as_array().map_or(std::slice::from_ref(&document), Vec::as_slice);
        let loose = loose.iter().filter(|resource| resource["resourceType"] != "Bundle");
        for (resource, url) in loose
            .map(|r| (r, ""))
            .chain(entries.iter().map(|e| (&e["resource"], text(&e["fullUrl"]))))
        {
            number += 1;
            let kind = text(&resource["resourceType"]);
            if !EVENT_RESOURCES.contains(&kind) {
                let (skipped, name) =
                    (&mut builder.report.skipped_files, format!("{kind} resources"));
                if !kind.is_empty() && skipped.len() < MAX_KINDS_NAMED && !skipped.contains(&name) {
                    skipped.push(name);
                }
                continue;
            }
            let (own, reference) = match kind {
                "Patient" => (text(&resource["id"]), url),
                _ => ("", text(&resource["subject"]["reference"])),
            };
            let last_part = reference.rsplit(['/', ':']).next().unwrap_or_default();
            match [own, ids.get(reference).unwrap_or(&""), last_part]
                .into_iter()
                .find(|id| !id.is_empty())
            {
                None => {
                    builder.end_row(number, Err(format!("the {kind} names no patient").into()))?
                }
                Some(id) => {
                    if let Some(patient) = builder.patient(id) {
                        let outcome = add(resource, patient, builder);
                        builder.end_row(number, outcome)?;
                    }
                }
            }
        }
    }
    if found { Ok(()) } else { Err(input.error(Cause::NotRecords("it is JSON, but not FHIR"))) }
}

fn add(resource: &Json, patient: usize, builder: &mut Builder) -> Result<(), Problem> {
    let status = first(resource, &["/verificationStatus/coding/0/code", "/status"]);
    if ["entered-in-error", "cancelled", "refuted", "not-done"].contains(&status) {
        return Err(Problem::left_out(format!("its status is {status}")));
    }
    let kind = text(&resource["resourceType"]);
    let mut when = |times: &[&str], known: &str| match first(resource, times) {
        "" => Err(Problem::left_out(format!("the {kind} has no time"))),
        // A year, or a year and a month, is valid FHIR but too vague to place.
        time if time.len() < 10 => Err(Problem::left_out(format!("\"{time}\" is not a full date"))),
        time => builder.when(patient, time, text(&resource[known])),
    };
    let (when, name, concept) = match kind {
        "Patient" => return add_patient(resource, patient, builder),
        "Observation" => {
            let times =
                ["/effectiveDateTime", "/effectiveInstant", "/effectivePeriod/start", "/issued"];
            let when = when(&times, "issued")?;
            let parts = std::iter::once(resource).chain(list(&resource["component"]));
            let outcomes = parts.map(|part| add_result(part, when, builder));
            return outcomes.reduce(Problem::merge).unwrap_or(Ok(()));
        }
        "Encounter" if matches!(text(&resource["class"]["code"]), "IMP" | "EMER" | "ACUTE") => {
            let (start, end) = (when(&["/period/start"], "")?, when(&["/period/end"], "").ok());
            builder.add_named(start, ADMISSION, "", None)?;
            return end.map_or(Ok(()), |end| builder.add_named(end, DISCHARGE, "", None));
        }
        "Condition" => {
            (when(&["/onsetDateTime", "/recordedDate"], "recordedDate")?, DIAGNOSIS, "code")
        }
        "Procedure" => {
            (when(&["/performedDateTime", "/performedPeriod/start"], "")?, "Procedure", "code")
        }
        "MedicationRequest" => {
            (when(&["/authoredOn"], "")?, "Medication", "medicationCodeableConcept")
        }
        _ => return Ok(()),
    };
    builder.add_named(when, name, words(&resource[concept]), None)
}

fn add_patient(resource: &Json, patient: usize, builder: &mut Builder) -> Result<(), Problem> {
    if let Some(born) = resource["birthDate"].as_str() {
        // A partial date of birth stands for the middle of its year or month.
        let born = format!(
            "{born}{}",
            match born.len() {
                4 => "-07-01",
                7 => "-15",
                _ => "",
            }
        );
        builder.drafts[patient].birth = Some(builder.when(patient, &born, "")?.time);
    }
    if let Some(died) = resource["deceasedDateTime"].as_str() {
        let when = builder.when(patient, died, "")?;
        builder.add_named(when, DEATH, "", None)?;
    }
    resource["gender"]
        .as_str()
        .map_or(Ok(()), |sex| builder.add_named(When::always(patient), SEX, sex, None))
}

/// Adds the value of an observation or of one of its components.
fn add_result(part: &Json, when: When, builder: &mut Builder) -> Result<(), Problem> {
    let quantity = &part["valueQuantity"];
    let number = match &quantity["value"] {
        Json::Null => None,
        given => {
            let number = given.as_f64().or_else(|| text(given).trim().parse().ok());
            Some(
                number
                    .filter(|number| number.is_finite())
                    .ok_or_else(|| format!("{given} is not a number"))?,
            )
        }
    };
    let value = match (number.or(part["valueInteger"].as_f64()), text(&quantity["comparator"])) {
        (Some(number), "<" | "<=") => Value::Below(number),
        (Some(number), ">" | ">=") => Value::Above(number),
        (Some(number), _) => Value::Number(number),
        (None, _) => match (
            part["valueBoolean"].as_bool(),
            words(&part["valueCodeableConcept"]),
            text(&part["valueString"]),
        ) {
            (Some(yes), ..) => builder.category(if yes { "yes" } else { "no" }),
            (None, "", "") => return Ok(()),
            (None, "", words) | (None, words, _) => builder.category(words),
        },
    };
    let codings = list(&part["code"]["coding"]).iter();
    let loinc = codings
        .filter(|coding| text(&coding["system"]).contains("loinc"))
        .map(|coding| text(&coding["code"]));
    let code = loinc.min_by_key(|code| catalogue().get(code).is_none());
    let label = Label {
        name: words(&part["code"]),
        unit: first(quantity, &["/code", "/unit"]),
        code: code.unwrap_or_else(|| first(part, &["/code/coding/0/code"])),
        specimen: "",
    };
    builder.add_coded(when, label, value, None)
}

fn text(json: &Json) -> &str {
    json.as_str().unwrap_or_default()
}

fn list(json: &Json) -> &[Json] {
    json.as_array().map_or(&[], Vec::as_slice)
}

/// The first of several places that holds text.
fn first<'a>(json: &'a Json, pointers: &[&str]) -> &'a str {
    pointers.iter().find_map(|pointer| json.pointer(pointer)?.as_str()).unwrap_or_default()
}

/// A coded concept in words.
fn words(concept: &Json) -> &str {
    first(concept, &["/text", "/coding/0/display", "/coding/0/code"])
}
