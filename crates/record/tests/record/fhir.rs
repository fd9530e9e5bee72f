//! FHIR's references, codings and modifiers.

use serde_json::{Value as Json, json};
use wardcast_record::{
    MomentError,
    read::{self, Error, Import, Input, Options},
};

use crate::{accepted, assert_noted, listing, refusal};

const AT: &str = "2024-03-01T10:00:00Z";

/// `base` with the elements of `changes`. A null takes one away.
pub fn with(mut base: Json, changes: Json) -> Json {
    let elements = base.as_object_mut().unwrap();
    elements.extend(changes.as_object().unwrap().clone());
    elements.retain(|_, element| !element.is_null());
    base
}

pub fn loinc(codes: &[&str]) -> Json {
    json!({"coding": Vec::from_iter(codes.iter().map(|code| json!({"system": "http://loinc.org", "code": code})))})
}

fn patient(id: &str) -> Json {
    json!({"resourceType": "Patient", "id": id, "identifier": [{"system": "mrn", "value": format!("no-{id}")}]})
}

fn about_a(kind: &str, elements: Json) -> Json {
    with(json!({"resourceType": kind, "subject": {"reference": "Patient/a"}}), elements)
}

fn observation(code: &str, value: f64, unit: &str, changes: Json) -> Json {
    let quantity = json!({"value": value, "unit": unit});
    let elements =
        json!({"code": loinc(&[code]), "effectiveDateTime": AT, "valueQuantity": quantity});
    with(about_a("Observation", elements), changes)
}

fn pulse(value: f64, changes: Json) -> Json {
    observation("8867-4", value, "/min", changes)
}

fn bundle(entries: &[(&str, Json)]) -> Json {
    let entries =
        entries.iter().map(|(url, resource)| json!({"fullUrl": url, "resource": resource}));
    json!({"resourceType": "Bundle", "entry": Vec::from_iter(entries)})
}

/// Reads each document as a file of its own.
fn read(documents: &[Json]) -> Result<Import, Error> {
    let file = |(index, json): (usize, &Json)| {
        Input::from_bytes(&format!("{index}.json"), json.to_string().into())
    };
    read::inputs(&Vec::from_iter(documents.iter().enumerate().map(file)), &Options::default())
}

/// Each event as `variable value`.
fn facts(documents: &[Json]) -> Vec<String> {
    accepted(read(documents))
        .iter()
        .map(|event| event.split_once(' ').unwrap().1.trim().to_owned())
        .collect()
}

fn pulses(documents: &[Json]) -> Vec<String> {
    let import = read(documents).unwrap();
    import.report.require_readable().unwrap();
    let timelines = import.cohort.timelines.iter();
    timelines
        .flat_map(|t| t.of("Heart rate").map(|event| format!("{} {}", t.patient, event.value)))
        .collect()
}

#[test]
fn every_form_of_reference_finds_its_own_patient() {
    let forms: [fn(&str) -> Json; 7] = [
        |id| json!({"subject": {"reference": format!("Patient/{id}")}}),
        |id| json!({"subject": {"reference": format!("Patient/{id}/_history/1")}}),
        |id| json!({"subject": {"reference": format!("https://ward.test/fhir/Patient/{id}/_history/2")}}),
        |id| json!({"subject": {"reference": format!("urn:uuid:{id}-1")}}),
        |id| json!({"subject": {"reference": format!("Patient?identifier=mrn|no-{id}")}}),
        |id| json!({"subject": {"identifier": {"system": "mrn", "value": format!("no-{id}")}}}),
        |id| json!({"subject": {"reference": "#p"}, "contained": [with(patient(id), json!({"id": "p"}))]}),
    ];
    for form in forms {
        let patients = bundle(&[("urn:uuid:a-1", patient("a")), ("urn:uuid:b-1", patient("b"))]);
        let results = bundle(&[("", pulse(60.0, form("a"))), ("", pulse(120.0, form("b")))]);
        let nested = bundle(&[("", results.clone()), ("", patients.clone())]);
        for files in
            [vec![patients.clone(), results.clone()], vec![results, patients], vec![nested]]
        {
            assert_eq!(pulses(&files), ["a 60", "b 120"], "{}", form("a"));
        }
    }
}

#[test]
fn two_patients_never_become_one() {
    let by_number =
        |value: &str| json!({"subject": {"identifier": {"system": "mrn", "value": value}}});
    assert_eq!(
        pulses(&[patient("a"), pulse(60.0, by_number("1")), pulse(120.0, by_number("2"))]),
        ["mrn|1 60", "mrn|2 120"]
    );
    let on =
        |server: &str, value| (format!("http://{server}/Observation/1"), pulse(value, json!({})));
    let [(north, first), (south, second)] = [on("north.test", 60.0), on("south.test", 120.0)];
    assert_eq!(
        pulses(&[bundle(&[(&north, first), (&south, second)])]),
        ["a 60", "south.test/Patient/a 120"]
    );

    let born = |date| with(patient("a"), json!({"birthDate": date}));
    let twin = with(patient("a"), json!({"id": "b"}));
    let anonymous = json!({"subject": {"reference": "#p"}, "contained": [{"resourceType": "Patient", "id": "p"}]});
    for (files, cause) in [
        (vec![born("1960-01-01"), born("1985-05-05")], "differ in their date of birth"),
        (vec![patient("a"), with(patient("b"), json!({"id": "a"}))], "differ in their identifiers"),
        (vec![patient("a"), pulse(60.0, by_number("no-a")), twin], "several patients have"),
        (vec![patient("a"), pulse(60.0, anonymous)], "cannot be told from other patients"),
        (
            vec![patient("a"), pulse(60.0, json!({"subject": {"reference": "urn:uuid:9"}}))],
            "cannot be told",
        ),
        (
            vec![patient("a"), pulse(60.0, json!({"subject": {"display": "Bed 4"}}))],
            "names no patient",
        ),
    ] {
        let message = refusal(read(&files));
        assert!(message.contains(cause), "{message}");
    }
}

#[test]
fn a_variable_is_its_code_and_specimen_before_its_name() {
    for (codes, value, unit, expected) in [
        (&["2708-6", "59408-5"][..], 84.0, "%", "Oxygen saturation 84"),
        (&["59408-5", "2708-6"], 84.0, "%", "Oxygen saturation 84"),
        (&["6598-7", "67151-1"], 48.0, "ng/L", "hs-troponin T 48"),
        (&["11558-4", "2746-6"], 7.3, "[pH]", "Venous pH 7.3"),
        (&["14682-9"], 88.4, "umol/L", "Creatinine 1"),
        (&["14749-6"], 10.0, "", "Glucose 180.18"),
        (&["14631-6"], 17.1, "umol/L", "Total bilirubin 1"),
        (&["2601-3"], 1.0, "mmol/L", "Magnesium 2.431"),
    ] {
        let import = read(&[observation("", value, unit, json!({"code": loinc(codes)}))]).unwrap();
        let event = &import.cohort.timelines[0].events[0];
        let value = wardcast_record::catalogue::round(event.value.number().unwrap(), 5);
        assert_eq!(format!("{} {value}", event.variable), expected);
    }
    let vital_sign = json!({"category": [{"coding": [{"code": "vital-signs"}]}]});
    assert_eq!(facts(&[observation("2708-6", 84.0, "%", vital_sign)]), ["Oxygen saturation 84"]);
    let specimen = json!({"resourceType": "Specimen", "id": "s", "type": {"text": "Venous blood"}});
    let gas = observation("11558-4", 7.3, "", json!({"specimen": {"reference": "Specimen/s"}}));
    assert_eq!(facts(&[gas, specimen]), ["Venous pH 7.3"]);
}

#[test]
fn one_code_is_one_variable_in_any_order() {
    let named = |code: &str, name: &str, day: u8| {
        let concept = with(loinc(&[code]), json!({"text": name}));
        observation(
            "",
            day.into(),
            "%",
            json!({"code": concept, "effectiveDateTime": format!("2024-03-0{day}")}),
        )
    };
    let mut results = [
        named("4548-4", "HbA1c", 5),
        named("4548-4", "Glycohemoglobin", 6),
        named("2276-4", "Ferritin [Mass/volume] in Serum", 1),
        named("2276-4", "Ferritin", 2),
        named("711-2", "Eosinophils", 3),
        named("713-8", "Eosinophils", 4),
    ];
    for _ in 0..results.len() {
        results.rotate_left(1);
        let expected = [
            "Ferritin 1",
            "Ferritin 2",
            "Eosinophils [711-2] 3",
            "Eosinophils [713-8] 4",
            "HbA1c 5",
            "HbA1c 6",
        ];
        assert_eq!(facts(&results), expected);
    }
}

#[test]
fn what_is_no_fact_about_the_patient_is_left_out_and_listed() {
    let condition = |statuses: Json| {
        let verification = json!({"coding": statuses});
        about_a(
            "Condition",
            json!({"code": {"text": "PE"}, "recordedDate": AT, "verificationStatus": verification}),
        )
    };
    let heparin = about_a(
        "MedicationRequest",
        json!({"medicationCodeableConcept": {"text": "heparin"}, "authoredOn": AT}),
    );
    let stay = about_a("Encounter", json!({"class": {"code": "IMP"}, "period": {"start": AT}}));
    let two_units = json!({"valueQuantity": {"value": 40, "unit": "mmol/L", "code": "mg/dL"}});
    for (resource, cause) in [
        (pulse(150.0, json!({"focus": [{"display": "fetus"}]})), "focus"),
        (pulse(30.0, json!({"subject": {"reference": "Group/a"}})), "about a Group"),
        (
            pulse(30.0, json!({"modifierExtension": [{"url": "negated"}]})),
            "negated changes its meaning",
        ),
        (pulse(30.0, json!({"code": loinc(&["8867-4", "9279-1"])})), "different tests"),
        (pulse(0.0, json!({"valueQuantity": null, "valueRange": {}})), "valueRange is not read"),
        (pulse(0.0, json!({"valueQuantity": null, "valueString": "irregular"})), "not a number"),
        (observation("2345-7", 0.0, "", two_units), "in words and"),
        (condition(json!([{"code": "differential"}])), "status is differential"),
        (condition(json!([{"code": "410594000"}, {"code": "refuted"}])), "status is refuted"),
        (with(heparin.clone(), json!({"doNotPerform": true})), "not be given"),
        (with(heparin.clone(), json!({"status": "draft"})), "status is draft"),
        (with(heparin, json!({"intent": "proposal"})), "no order"),
        (with(stay, json!({"status": "planned"})), "status is planned"),
    ] {
        let files = [pulse(70.0, json!({})), resource];
        assert_eq!(facts(&files), ["Heart rate 70"], "{}", files[1]);
        assert_noted(&read(&files).unwrap(), cause);
    }
    assert_noted(
        &read(&[pulse(70.0, json!({"method": {}}))]).unwrap(),
        "Not used: Observation.method",
    );
}

#[test]
fn values_and_names_are_found_wherever_fhir_puts_them() {
    let text = |code, value: &str| {
        observation(code, 0.0, "", json!({"valueQuantity": null, "valueString": value}))
    };
    let order = |reference: Json| {
        about_a("MedicationRequest", json!({"authoredOn": AT, "medicationReference": reference}))
    };
    let drug = json!({"resourceType": "Medication", "id": "m", "code": {"text": "apixaban"}});
    let off_scale = json!({"interpretation": [{"coding": [{"code": ">"}]}]});
    for (resource, expected) in [
        (text("2160-0", "4.2"), "Creatinine 4.2"),
        (text("67151-1", "<5 ng/L"), "hs-troponin T <5"),
        (observation("2345-7", 600.0, "mg/dL", off_scale), "Glucose >600"),
        (order(json!({"reference": "Medication/m"})), "Medication apixaban"),
        (order(json!({"reference": "Medication/x", "display": "warfarin"})), "Medication warfarin"),
        (
            about_a("Encounter", json!({"class": {"code": "NONAC"}, "period": {"start": AT}})),
            "Admission",
        ),
        (
            about_a(
                "Condition",
                json!({"code": {"text": "Diabetes"}, "onsetDateTime": "2019", "recordedDate": AT}),
            ),
            "Diagnosis Diabetes",
        ),
    ] {
        assert_eq!(facts(&[resource, drug.clone()]), [expected]);
    }
    let code =
        json!({"coding": [{"system": "http://hl7.org/fhir/sid/icd-10-cm", "code": "I50.9"}]});
    let import = read(&[about_a("Condition", json!({"code": code, "recordedDate": AT}))]).unwrap();
    let source = import.cohort.timelines[0].events[0].source.as_ref().unwrap();
    assert_eq!((&*source.flag, &*source.code), ("10", "I509"));
}

#[test]
fn the_latest_version_of_a_result_stands() {
    let potassium = |value, status| {
        observation("2823-3", value, "mmol/L", json!({"id": "k", "status": status}))
    };
    for (earlier, later) in
        [("preliminary", "corrected"), ("preliminary", "final"), ("final", "amended")]
    {
        assert_eq!(facts(&[potassium(3.0, earlier), potassium(6.4, later)]), ["Potassium 6.4"]);
        assert_eq!(facts(&[potassium(3.0, later), potassium(6.4, earlier)]), ["Potassium 3"]);
    }
    let files =
        [potassium(3.0, "final"), pulse(70.0, json!({})), potassium(3.0, "entered-in-error")];
    assert_eq!(facts(&files), ["Heart rate 70"]);
}

#[test]
fn nothing_is_known_before_it_could_be() {
    let known = |resource: Json| {
        let local = pulse(70.0, json!({"effectiveDateTime": "2024-03-01T09:00:00-08:00"}));
        let timeline = &read(&[local, resource]).unwrap().cohort.timelines[0];
        timeline.clock.format(timeline.of("Creatinine").next().unwrap().known)
    };
    let creatinine = |changes| observation("2160-0", 3.0, "mg/dL", changes);
    assert_eq!(
        known(creatinine(json!({"effectiveDateTime": "2024-03-01"}))),
        "2024-03-01T23:59:59-08:00"
    );
    let period = json!({"start": "2024-03-01T00:00:00-08:00", "end": "2024-03-02T00:00:00-08:00"});
    assert_eq!(
        known(creatinine(json!({"effectiveDateTime": null, "effectivePeriod": period}))),
        "2024-03-02T00:00:00-08:00"
    );

    let period = json!({"start": AT, "end": "2024-03-01T02:00:00Z"});
    let import =
        read(&[about_a("Encounter", json!({"class": {"code": "IMP"}, "period": period}))]).unwrap();
    assert_eq!(listing(&import), [format!("{AT} Admission ")]);
    assert_noted(&import, "ends before it starts");
}

#[test]
fn nothing_is_predicted_for_a_patient_who_died_at_an_unknown_time() {
    for death in [json!({"deceasedBoolean": true}), json!({"deceasedDateTime": "2024"})] {
        let import = read(&[with(patient("a"), death), pulse(70.0, json!({}))]).unwrap();
        assert_eq!(import.cohort.timelines[0].moment(None), Err(MomentError::AfterUndatedDeath));
    }
}
