//! Looks into FHIR's JSON.

use serde_json::Value as Json;

pub fn text(json: &Json) -> &str {
    json.as_str().unwrap_or_default()
}

pub fn list(json: &Json) -> &[Json] {
    json.as_array().map_or(&[], Vec::as_slice)
}

/// The first of several places that holds text.
pub fn first<'a>(json: &'a Json, pointers: &[&str]) -> &'a str {
    pointers.iter().find_map(|pointer| json.pointer(pointer)?.as_str()).unwrap_or_default()
}

/// A concept's codings in order of system and code, so that the file's order changes nothing.
pub fn codings(concept: &Json) -> Vec<&Json> {
    let mut codings: Vec<_> = list(&concept["coding"]).iter().collect();
    codings.sort_by_key(|coding| (text(&coding["system"]), text(&coding["code"])));
    codings
}

/// A coded concept in words.
pub fn words<'a>(concept: &'a Json) -> &'a str {
    let filled = |json: &'a Json| json.as_str().filter(|text| !text.trim().is_empty());
    filled(&concept["text"]).unwrap_or_else(|| {
        let codings = codings(concept);
        let find = |field| codings.iter().find_map(|coding| filled(&coding[field]));
        find("display").or_else(|| find("code")).unwrap_or_default()
    })
}
