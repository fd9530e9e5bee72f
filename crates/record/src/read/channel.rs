//! Works out, once for each name and unit in an input, which variable it is and how to convert it.

use std::collections::HashMap;

use super::{Mapping, VariableRead, cell};
use crate::{
    Text, Variable, catalogue,
    catalogue::{Conversion, Kind, name_key},
};

/// How an input describes a measurement.
#[derive(Clone, Copy, Default)]
pub(super) struct Label<'a> {
    pub name: &'a str,
    pub unit: &'a str,
    /// A LOINC code, `mimic:` and an item id, or a code of the user's own.
    pub code: &'a str,
    pub specimen: &'a str,
}

pub(super) enum Shape {
    Single,
    /// `120/80`, which feeds a systolic and a diastolic channel.
    BloodPressure([usize; 2]),
    /// A date of birth, which becomes an age.
    Birth,
    Ignored,
}

/// All the values that share one [`Label`].
pub(super) struct Channel {
    pub shape: Shape,
    pub variable: Text,
    pub unit: Option<Text>,
    pub entry: Option<&'static Variable>,
    /// How to reach the catalogue's unit, or why that cannot be done.
    pub conversion: Result<Conversion, String>,
    /// Whether it is spelled as in PhysioNet 2019, which fixes its unit and its coding.
    pub physionet: bool,
    pub read: VariableRead,
}

impl Channel {
    pub fn kind(&self) -> Option<Kind> {
        self.entry.map(|entry| entry.kind)
    }
}

pub(super) struct Channels<'a> {
    mapping: &'a Mapping,
    pub all: Vec<Channel>,
    by_label: HashMap<String, usize>,
    /// The first spelling of each name outside the catalogue, by its lower case.
    own_names: HashMap<String, Text>,
    key: String,
}

impl<'a> Channels<'a> {
    pub fn new(mapping: &'a Mapping) -> Self {
        let (all, by_label, own_names, key) = Default::default();
        Self { mapping, all, by_label, own_names, key }
    }

    /// The index in [`Self::all`] of the channel for `label`.
    pub fn get(&mut self, label: Label) -> usize {
        self.key.clear();
        self.key.extend([label.name, "\0", label.unit, "\0", label.code, "\0", label.specimen]);
        if let Some(&index) = self.by_label.get(&self.key) {
            return index;
        }
        let key = self.key.clone();
        let channel = self.resolve(label);
        self.all.push(channel);
        self.by_label.insert(key, self.all.len() - 1);
        self.all.len() - 1
    }

    fn resolve(&mut self, label: Label) -> Channel {
        let spelling = if label.name.is_empty() { label.code } else { label.name };
        let mapping = self.mapping;
        let target = mapping.target(label.code).or_else(|| mapping.target(spelling));
        let (entry, name, unit_in_name) = match target {
            Some(target) => {
                (catalogue().get(&target.name), target.name.clone(), target.unit.as_deref())
            }
            None => identify(Label { name: spelling, ..label }),
        };
        let unit = Some(label.unit).filter(|unit| !cell::is_missing(unit)).or(unit_in_name);
        let column = entry.and_then(|entry| entry.physionet.as_ref());
        let physionet = column.is_some_and(|column| column.eq_ignore_ascii_case(spelling));

        let key = name_key(&name);
        // PhysioNet's sepsis label turns on before the sepsis does, so it is never an input.
        let shape = if key == "sepsislabel" || mapping.ignores(spelling) {
            Shape::Ignored
        } else if matches!(&*key, "dateofbirth" | "birthdate" | "dob") {
            Shape::Birth
        } else if matches!(&*key, "bloodpressure" | "bloodpressuremmhg" | "bp" | "bpmmhg" | "nibp")
        {
            let unit = unit.unwrap_or("mmHg");
            let sides = ["Systolic blood pressure", "Diastolic blood pressure"];
            Shape::BloodPressure(
                sides.map(|name| self.get(Label { name, unit, ..Label::default() })),
            )
        } else {
            Shape::Single
        };
        let variable = match entry {
            Some(entry) => entry.name.clone(),
            None => {
                self.own_names.entry(name.to_lowercase()).or_insert_with(|| name.into()).clone()
            }
        };
        let own_unit = entry.and_then(|entry| entry.unit.clone());
        let assumed = own_unit
            .as_ref()
            .filter(|own| unit.is_none() && !["points", "pH"].contains(&own.as_str()));
        Channel {
            shape,
            read: VariableRead {
                spelling: spelling.to_owned(),
                unit: unit.unwrap_or_default().to_owned(),
                variable: variable.to_string(),
                catalogued: entry.is_some(),
                assumed_unit: assumed.map(Text::to_string),
                events: 0,
            },
            variable,
            conversion: entry
                .map_or(Ok(Conversion::NONE), |entry| conversion(entry, unit, physionet)),
            unit: if entry.is_some() { own_unit } else { unit.map(Text::from) },
            entry,
            physionet,
        }
    }
}

/// Matches by code and specimen before name. Gives the entry, the name to go by outside the
/// catalogue, and a unit that the name carries.
fn identify(label: Label<'_>) -> (Option<&'static Variable>, String, Option<&str>) {
    let name = label.name.split_whitespace().collect::<Vec<_>>().join(" ");
    let specimen = label.specimen.to_lowercase();
    let is_blood =
        ["blood", "serum", "plasma", "arterial", "venous", "capillary", "ser/plas", "bld"];
    if !cell::is_missing(&specimen) && !is_blood.iter().any(|word| specimen.contains(word)) {
        return (None, format!("{name} ({specimen})"), None);
    }
    if is_standard_code(label.code) {
        // A code that the catalogue lacks is some other test, however familiar its name.
        let clashes = catalogue().get(&name).is_some();
        let name = if clashes { format!("{name} [{}]", label.code) } else { name };
        return (catalogue().get(label.code), name, None);
    }
    let with_unit = || {
        let (stem, unit) = label.name.strip_suffix([')', ']'])?.rsplit_once(['(', '['])?;
        let entry = catalogue().get(stem)?;
        entry.conversion(unit).map(|_| (entry, unit))
    };
    match catalogue().get(&name) {
        Some(entry) => (Some(entry), name, None),
        None => {
            let (entry, unit) = with_unit().unzip();
            (entry, name, unit)
        }
    }
}

fn is_standard_code(code: &str) -> bool {
    let is_loinc =
        |(number, check): (&str, &str)| number.parse::<u32>().is_ok() && check.len() == 1;
    code.starts_with("mimic:") || code.split_once('-').is_some_and(is_loinc)
}

fn conversion(entry: &Variable, unit: Option<&str>, implied: bool) -> Result<Conversion, String> {
    let known = || entry.units().collect::<Vec<_>>().join(" or ");
    match unit {
        Some(unit) if entry.unit.is_some() => entry.conversion(unit).ok_or_else(|| {
            format!("\"{unit}\" is not a known unit of {}; use {}", entry.name, known())
        }),
        None if entry.needs_unit && !implied => Err(format!(
            "{} needs a unit ({}), because its usual units differ a thousandfold",
            entry.name,
            known()
        )),
        _ => Ok(Conversion::NONE),
    }
}
