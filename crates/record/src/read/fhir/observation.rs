//! Reads the values of an Observation.

use serde_json::Value as Json;

use super::{
    super::{
        builder::Builder, channel::Label, draft::When, problem::Problem, qualifier::Comparator,
    },
    json::{codings, list, text, words},
};
use crate::{Value, Variable, catalogue};

/// Adds an observation's own value, and those of its components.
pub fn add(
    resource: &Json,
    specimen: &str,
    when: When,
    builder: &mut Builder,
) -> Result<(), Problem> {
    let mut outcome = Ok(());
    for part in std::iter::once(resource).chain(list(&resource["component"])) {
        outcome = Problem::merge(outcome, add_part(part, specimen, when, builder));
    }
    outcome
}

fn add_part(part: &Json, specimen: &str, when: When, builder: &mut Builder) -> Result<(), Problem> {
    let Some(value) = value(part, builder)? else { return Ok(()) };
    let (name, code) = (words(&part["code"]), code(&part["code"])?);
    // FHIR's profile of vital signs gives pulse oximetry the code of an arterial saturation.
    let mut categories =
        list(&part["category"]).iter().flat_map(|concept| list(&concept["coding"]));
    let is_oximetry = code == "2708-6" && categories.any(|coding| coding["code"] == "vital-signs");
    let code = if is_oximetry { "59408-5" } else { code };
    if name.is_empty() {
        return Err(Problem::left_out("the Observation does not say what was observed"));
    }
    let unit =
        unit(&part["valueQuantity"], catalogue().get(code).or_else(|| catalogue().get(name)))?;
    builder.add_coded(when, Label { name, unit, code, specimen }, value, None)
}

fn value(part: &Json, builder: &mut Builder) -> Result<Option<Value>, Problem> {
    let mut elements = part.as_object().into_iter().flatten();
    let Some((element, given)) = elements.find(|(element, _)| element.starts_with("value")) else {
        return Ok(None);
    };
    let number = |given: &Json| {
        let number = given.as_f64().or_else(|| text(given).trim().parse().ok());
        number.filter(|number| number.is_finite()).ok_or_else(|| format!("{given} is not a number"))
    };
    let mut category = |text: &str| {
        Some(text.trim()).filter(|text| !text.is_empty()).map(|text| builder.category(text))
    };
    Ok(match element.as_str() {
        "valueQuantity" if given["value"].is_null() => None,
        "valueQuantity" => Some(comparator(part)?.of(number(&given["value"])?)),
        "valueInteger" => Some(comparator(part)?.of(number(given)?)),
        "valueBoolean" => category(if *given == true { "yes" } else { "no" }),
        "valueCodeableConcept" => category(words(given)),
        "valueString" => category(text(given)),
        other => return Err(Problem::left_out(format!("a {other} is not read"))),
    })
}

/// The quantity's own comparator, or an interpretation that says that it is off the scale.
fn comparator(part: &Json) -> Result<Comparator, Problem> {
    let interpretations =
        list(&part["interpretation"]).iter().flat_map(|concept| list(&concept["coding"]));
    let mut signs = interpretations
        .map(|coding| text(&coding["code"]))
        .filter(|code| ["<", ">"].contains(code));
    let sign =
        part["valueQuantity"]["comparator"].as_str().or_else(|| signs.next()).unwrap_or_default();
    Comparator::parse(sign)
        .ok_or_else(|| Problem::left_out(format!("the comparator \"{sign}\" is not read")))
}

/// The code that tells most, in whatever order the codings stand.
fn code(concept: &Json) -> Result<&str, Problem> {
    let codings = codings(concept);
    let is_loinc = |coding: &&&Json| {
        let system = text(&coding["system"]);
        system.contains("loinc") || system.ends_with("2.16.840.1.113883.6.1")
    };
    let loinc: Vec<_> =
        codings.iter().filter(is_loinc).map(|coding| text(&coding["code"])).collect();
    let known: Vec<_> =
        loinc.iter().filter_map(|&code| Some((code, catalogue().get(code)?))).collect();
    let covers = |narrow: &Variable, broad: &Variable| {
        let is = |name: &Option<String>, entry: &Variable| name.as_deref() == Some(&entry.name);
        narrow.name == broad.name || is(&narrow.narrows, broad) || is(&broad.venous, narrow)
    };
    match known.iter().find(|(_, narrow)| known.iter().all(|(_, broad)| covers(narrow, broad))) {
        Some((code, _)) => Ok(code),
        None if known.is_empty() => Ok(loinc
            .first()
            .copied()
            .or(codings.first().map(|coding| text(&coding["code"])))
            .unwrap_or_default()),
        None => Err(Problem::left_out(format!(
            "its codes, {}, name different tests",
            loinc.join(" and ")
        ))),
    }
}

/// A quantity gives its unit twice: as a code, and for people to read.
fn unit<'a>(quantity: &'a Json, entry: Option<&Variable>) -> Result<&'a str, Problem> {
    let (code, shown) = (text(&quantity["code"]), text(&quantity["unit"]));
    let conversion = |unit: &str| entry.filter(|_| !unit.is_empty())?.conversion(unit);
    match (conversion(code), conversion(shown)) {
        (Some(a), Some(b)) if a != b => {
            Err(Problem::left_out(format!("its unit is {shown} in words and {code} as a code")))
        }
        (None, Some(_)) if !text(&quantity["system"]).contains("unitsofmeasure") => Ok(shown),
        _ => Ok(if code.is_empty() { shown } else { code }),
    }
}
