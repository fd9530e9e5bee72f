//! Turns each kind of resource into events, or says why it is none.

use serde_json::Value as Json;

use super::{
    super::{
        Report,
        builder::Builder,
        draft::{Time, When},
        problem::Problem,
        qualifier::Status,
    },
    json::{codings, first, list, text, words},
    observation,
};
use crate::{
    Source,
    catalogue::{ADMISSION, DEATH, DIAGNOSIS, DISCHARGE, SEX},
};

/// The kinds that become events, each with the elements that are read besides [`COMMON`].
const KINDS: [(&str, &[&str]); 6] = [
    ("Patient", &["identifier", "gender", "birthDate", "deceasedBoolean", "deceasedDateTime"]),
    (
        "Observation",
        &[
            "code",
            "effectiveDateTime",
            "effectiveInstant",
            "effectivePeriod",
            "issued",
            "focus",
            "specimen",
            "component",
            "valueQuantity",
            "valueInteger",
            "valueBoolean",
            "valueCodeableConcept",
            "valueString",
            "dataAbsentReason",
        ],
    ),
    ("Condition", &["code", "verificationStatus", "onsetDateTime", "onsetPeriod", "recordedDate"]),
    ("Procedure", &["code", "performedDateTime", "performedPeriod"]),
    (
        "MedicationRequest",
        &[
            "intent",
            "doNotPerform",
            "authoredOn",
            "medicationCodeableConcept",
            "medicationReference",
        ],
    ),
    ("Encounter", &["class", "period"]),
];
/// What any kind is read for, and what says nothing of the patient.
const COMMON: [&str; 6] = ["resourceType", "id", "meta", "status", "subject", "contained"];
/// The classes of encounter in which the patient stays: inpatient, emergency and observation.
const STAYS: [&str; 6] = ["IMP", "ACUTE", "NONAC", "EMER", "OBSENC", "SS"];

/// Whether a resource is of a kind that becomes events.
pub fn is_read(resource: &Json) -> bool {
    KINDS.iter().any(|(kind, _)| resource["resourceType"] == *kind)
}

pub fn name_unused_elements(resource: &Json, report: &mut Report) {
    for (kind, used) in KINDS.iter().filter(|(kind, _)| resource["resourceType"] == *kind) {
        let elements =
            resource.as_object().into_iter().flatten().map(|(element, _)| element.as_str());
        for element in
            elements.filter(|element| !used.contains(element) && !COMMON.contains(element))
        {
            report.not_used(&format!("{kind}.{element}"));
        }
    }
}

/// The status, if any, which says that a resource did not happen or is not believed.
pub fn voiding_status(resource: &Json) -> Option<&str> {
    let verification = &resource["verificationStatus"];
    let codes = list(&verification["coding"])
        .iter()
        .flat_map(|coding| [&coding["code"], &coding["display"]]);
    let statuses = codes.chain([&verification["text"], verification, &resource["status"]]);
    statuses.map(text).find(|status| Status::parse(status) == Some(Status::Void))
}

/// Fails if one of FHIR's modifiers says that a resource is not a fact about its patient.
fn check_modifiers(resource: &Json) -> Result<(), Problem> {
    let parts = std::iter::once(resource).chain(list(&resource["component"]));
    let extension = parts.flat_map(|part| list(&part["modifierExtension"])).next();
    let intent = text(&resource["intent"]);
    let reason = if let Some(status) = voiding_status(resource) {
        format!("its status is {status}")
    } else if let Some(extension) = extension {
        format!("the extension {} changes its meaning, and is not known", text(&extension["url"]))
    } else if let Some(rules) = resource["implicitRules"].as_str() {
        format!("the rules {rules} change its meaning, and are not known")
    } else if resource["doNotPerform"] == true {
        "it asks that the medication not be given".into()
    } else if ["proposal", "plan", "option"].contains(&intent) {
        format!("it is a {intent}, and no order")
    } else if !list(&resource["focus"]).is_empty() {
        "it has a focus other than the patient, such as a fetus".into()
    } else {
        return Ok(());
    };
    Err(Problem::left_out(reason))
}

/// Adds a resource's events. `referred` is the name of its specimen or its medication.
pub fn add(
    resource: &Json,
    referred: &str,
    patient: usize,
    builder: &mut Builder,
) -> Result<(), Problem> {
    check_modifiers(resource)?;
    let kind = text(&resource["resourceType"]);
    let mut when = |times: &[&str], known: &[&str]| when(resource, times, known, patient, builder);
    let (when, variable, name) = match kind {
        "Patient" => return add_patient(resource, patient, builder),
        "Encounter" => return add_encounter(resource, patient, builder),
        "Observation" => {
            let times = [
                "/effectiveDateTime",
                "/effectiveInstant",
                "/effectivePeriod/start",
                "/effectivePeriod/end",
                "/issued",
            ];
            let when = when(&times, &["/effectivePeriod/end", "/issued"])?;
            let revision = Status::parse(text(&resource["status"])).map_or(0, Status::revision);
            return observation::add(resource, referred, When { revision, ..when }, builder);
        }
        "Condition" => {
            let times = ["/onsetDateTime", "/onsetPeriod/start", "/recordedDate"];
            (when(&times, &["/recordedDate"])?, DIAGNOSIS, words(&resource["code"]))
        }
        "Procedure" => (
            when(&["/performedDateTime", "/performedPeriod/start"], &[])?,
            "Procedure",
            words(&resource["code"]),
        ),
        _ if referred.is_empty() => (
            when(&["/authoredOn"], &[])?,
            "Medication",
            words(&resource["medicationCodeableConcept"]),
        ),
        _ => (when(&["/authoredOn"], &[])?, "Medication", referred),
    };
    if name.is_empty() {
        return Err(Problem::left_out(format!(
            "the {kind} does not name its {}",
            variable.to_lowercase()
        )));
    }
    let source = icd_code(&resource["code"]).filter(|_| variable == DIAGNOSIS);
    let source = source.map(|(version, code)| Source::diagnosis(name, version, code));
    builder.add_named(when, variable, name, source)
}

/// A year, or a year and a month, is valid FHIR but too vague to place.
fn is_full(date: &str) -> bool {
    date.len() >= 10
}

/// Happens at the first of `times` that is a full date, and is known at the latest of `known`.
fn when(
    resource: &Json,
    times: &[&str],
    known: &[&str],
    patient: usize,
    builder: &mut Builder,
) -> Result<When, Problem> {
    let full = |pointer: &&str| resource.pointer(pointer)?.as_str().filter(|date| is_full(date));
    let Some(time) = times.iter().find_map(full) else {
        return Err(Problem::left_out(match first(resource, times) {
            "" => format!("the {} has no time", text(&resource["resourceType"])),
            time => format!("\"{time}\" is not a full date"),
        }));
    };
    let when = When::at(patient, builder.time(patient, time)?);
    let known = known.iter().filter_map(full).map(|time| builder.time(patient, time));
    let latest =
        known.collect::<Result<Vec<Time>, _>>()?.into_iter().max_by(|a, b| a.at.total_cmp(&b.at));
    Ok(When { known: latest.unwrap_or(when.known), ..when })
}

fn add_encounter(resource: &Json, patient: usize, builder: &mut Builder) -> Result<(), Problem> {
    let class = text(&resource["class"]["code"]);
    if !STAYS.contains(&class) {
        builder.report.not_used(&format!(
            "Encounters of class {}",
            if class.is_empty() { "unknown" } else { class }
        ));
        return Ok(());
    }
    let start = when(resource, &["/period/start"], &[], patient, builder)?;
    builder.add_named(start, ADMISSION, "", None)?;
    if resource["period"]["end"].is_null() {
        return Ok(());
    }
    let end = when(resource, &["/period/end"], &[], patient, builder)?;
    if end.time.is_before(start.time) {
        return Err(Problem::left_out(
            "the Encounter ends before it starts, so its discharge has no time",
        ));
    }
    builder.add_named(if end.time.at < start.time.at { start } else { end }, DISCHARGE, "", None)
}

pub fn add_patient(resource: &Json, patient: usize, builder: &mut Builder) -> Result<(), Problem> {
    match resource["deceasedDateTime"].as_str() {
        Some(died) if is_full(died) => {
            let when = builder.when(patient, died, "")?;
            builder.add_named(when, DEATH, "", None)?;
        }
        died => {
            builder.drafts[patient].has_died |=
                died.is_some() || resource["deceasedBoolean"] == true
        }
    }
    if let Some(born) = resource["birthDate"].as_str() {
        // A partial date of birth stands for the middle of its year or month.
        let middle = match born.len() {
            4 => "-07-01",
            7 => "-15",
            _ => "",
        };
        let born = builder.time(patient, &format!("{born}{middle}"))?;
        builder.drafts[patient].born(born.at);
    }
    match resource["gender"].as_str() {
        Some(sex) => builder.add_named(When::always(patient), SEX, sex, None),
        None => Ok(()),
    }
}

/// A concept's ICD version and code. ICD-10 comes before ICD-9.
fn icd_code(concept: &Json) -> Option<(&'static str, &str)> {
    let codings = codings(concept);
    let find = |(system, version)| {
        let coding = codings.iter().find(|coding| text(&coding["system"]).contains(system))?;
        Some((version, coding["code"].as_str()?))
    };
    [("icd-10", "10"), ("icd-9", "9")].into_iter().find_map(find)
}
