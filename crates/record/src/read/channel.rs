//! Works out, once for each name and unit in an input, which variable it is and how to convert it.

use std::collections::{BTreeMap, HashMap};

use super::{Mapping, VariableRead, cell, qualifier::Specimen};
use crate::{
    System, Text, Variable, catalogue,
    catalogue::{Conversion, Kind, name_key, same_unit, unit_key},
};

pub(super) const OPENING_BRACKETS: [char; 3] = ['(', '[', '（'];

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
    /// Whether the input itself gives the unit, which a value's own must then agree with.
    pub states_unit: bool,
    pub read: VariableRead,
    /// How many of its events are numbers, and the first that is text.
    pub numbers: usize,
    pub text: Option<Text>,
    code: String,
    specimen: String,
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
    spellings: HashMap<String, Text>,
    /// The names that the input gives each LOINC code outside the catalogue. Until all are known,
    /// such a variable goes by its code.
    loinc_names: BTreeMap<Text, Vec<String>>,
    key: String,
}

impl<'a> Channels<'a> {
    pub fn new(mapping: &'a Mapping) -> Self {
        let (all, by_label, spellings, loinc_names, key) = Default::default();
        Self { mapping, all, by_label, spellings, loinc_names, key }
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

    /// The channel that differs from the one at `index` only in its unit.
    pub fn in_unit(&mut self, index: usize, unit: &str) -> usize {
        let Channel { read, code, specimen, .. } = &self.all[index];
        let [name, code, specimen] = [&read.spelling, code, specimen].map(String::clone);
        self.get(Label { name: &name, unit, code: &code, specimen: &specimen })
    }

    /// The name for each variable that went by its LOINC code: the shortest that the input gives
    /// it, with the code where that name is another test's too.
    pub fn final_names(&self) -> HashMap<Text, Text> {
        let shortest =
            |names: &'_ [String]| names.iter().min_by_key(|&name| (name.len(), name)).cloned();
        let chosen: Vec<_> = self
            .loinc_names
            .iter()
            .map(|(code, names)| (code, shortest(names).unwrap_or_default()))
            .collect();
        let mut uses = HashMap::<String, usize>::new();
        for (_, name) in &chosen {
            *uses.entry(name.to_lowercase()).or_default() += 1;
        }
        let name = |(code, name): (&Text, String)| {
            let name = if name.is_empty() {
                code.clone()
            } else if uses[&name.to_lowercase()] > 1 || catalogue().get(&name).is_some() {
                format!("{name} [{code}]").into()
            } else {
                self.spellings.get(&name.to_lowercase()).cloned().unwrap_or_else(|| name.into())
            };
            (code.clone(), name)
        };
        chosen.into_iter().map(name).collect()
    }

    fn resolve(&mut self, label: Label) -> Channel {
        let spelling = if label.name.is_empty() { label.code } else { label.name };
        let mapping = self.mapping;
        let mut details = vec![label.unit, label.specimen, label.code];
        details.retain(|&detail| !cell::is_missing(detail) && detail != spelling);
        let key = match details.join(", ") {
            details if details.is_empty() => spelling.to_owned(),
            details => format!("{spelling} [{details}]"),
        };
        // A target for this very specimen has the last word. One for the name alone does not.
        let exact = mapping.target(&key);
        let specimen = if exact.is_some() { "" } else { label.specimen };
        let target =
            exact.or_else(|| mapping.target(label.code)).or_else(|| mapping.target(spelling));
        let words = spelling.split_whitespace().collect::<Vec<_>>().join(" ");
        // A standard code that the catalogue lacks is some other test, however familiar its name.
        let (test, name) = match target {
            Some(target) => (catalogue().get(&target.name), target.name.clone()),
            None if is_loinc(label.code) || label.code.starts_with("mimic:") => {
                (catalogue().get(label.code), words)
            }
            None => (catalogue().get(&words).or_else(|| named_with_unit(&words)), words),
        };
        let (entry, name) = match in_specimen(test, specimen) {
            Ok(None) if target.is_none() && is_loinc(label.code) => {
                let names = self.loinc_names.entry(label.code.into()).or_default();
                names.extend((name != label.code).then_some(name));
                (None, label.code.to_owned())
            }
            Ok(None) if target.is_none() && catalogue().get(&name).is_some() => {
                (None, format!("{name} [{}]", label.code))
            }
            Ok(entry) => (entry, name),
            Err(specimen) => (None, format!("{name} ({specimen})")),
        };

        let given = Some(label.unit).filter(|unit| !cell::is_missing(unit));
        let in_name = entry.and_then(|entry| unit_in_name(spelling, entry));
        let implied = || {
            let entry = entry.filter(|entry| {
                entry.loinc_si.iter().any(|code| code == label.code || code == spelling)
            })?;
            Some(entry.shown(System::Si).unit)
        };
        let mapped = target.and_then(|target| target.unit.as_deref());
        let is_known = |unit: &&str| entry.is_some_and(|entry| entry.conversion(unit).is_some());
        let named = in_name.as_deref();
        let unit = given.or(named.filter(is_known)).or(mapped).or(named).or_else(implied);
        let column = entry.and_then(|entry| entry.physionet.as_ref());
        let physionet = column.is_some_and(|column| column.eq_ignore_ascii_case(spelling));
        let conversion = match (entry, given.zip(named.filter(is_known))) {
            (Some(entry), Some((a, b))) if entry.conversion(a) != entry.conversion(b) => {
                Err(format!("\"{spelling}\" names one unit, and its row gives another, {a}"))
            }
            (Some(entry), _) => conversion(entry, unit, physionet),
            (None, _) => Ok(Conversion::NONE),
        };

        let shape = self.shape(&name, spelling, unit);
        let variable = match entry {
            Some(entry) => entry.name.clone(),
            None => {
                self.spellings.entry(name.to_lowercase()).or_insert_with(|| name.into()).clone()
            }
        };
        let catalogue_unit = entry.and_then(|entry| entry.unit.clone());
        let assumed = catalogue_unit
            .as_ref()
            .filter(|assumed| unit.is_none() && !["points", "pH"].contains(&assumed.as_str()));
        Channel {
            shape,
            read: VariableRead {
                key,
                spelling: spelling.to_owned(),
                unit: unit.unwrap_or_default().to_owned(),
                variable: variable.to_string(),
                catalogued: entry.is_some(),
                assumed_unit: assumed.map(Text::to_string),
                events: 0,
            },
            variable,
            conversion,
            unit: if entry.is_some() { catalogue_unit } else { unit.map(Text::from) },
            entry,
            physionet,
            states_unit: given.or(named).is_some(),
            numbers: 0,
            text: None,
            code: label.code.to_owned(),
            specimen: label.specimen.to_owned(),
        }
    }

    fn shape(&mut self, name: &str, spelling: &str, unit: Option<&str>) -> Shape {
        match &*name_key(name) {
            _ if self.mapping.ignores(spelling) => Shape::Ignored,
            // PhysioNet's sepsis label turns on before the sepsis does, so it is never an input.
            "sepsislabel" => Shape::Ignored,
            key if is_birth(key) => Shape::Birth,
            "bloodpressure" | "bloodpressuremmhg" | "bp" | "bpmmhg" | "nibp" => {
                let unit = unit.unwrap_or("mmHg");
                let sides = ["Systolic blood pressure", "Diastolic blood pressure"];
                Shape::BloodPressure(
                    sides.map(|name| self.get(Label { name, unit, ..Label::default() })),
                )
            }
            _ => Shape::Single,
        }
    }
}

/// Whether a name, as [`name_key`] spells it, is that of a date of birth.
pub(super) fn is_birth(key: &str) -> bool {
    matches!(key, "dateofbirth" | "birthdate" | "dob")
}

/// The variable that a test is in `specimen`, or the specimen's name if it is none of the
/// catalogue's.
fn in_specimen(
    test: Option<&'static Variable>,
    specimen: &str,
) -> Result<Option<&'static Variable>, String> {
    if cell::is_missing(specimen) {
        return Ok(test);
    }
    match (Specimen::parse(specimen), test.and_then(|test| test.venous.as_ref())) {
        (Specimen::Venous, Some(venous)) => Ok(catalogue().get(venous)),
        (Specimen::Other, _) | (Specimen::Capillary, Some(_)) => Err(specimen.to_lowercase()),
        _ => Ok(test),
    }
}

/// Splits `Creatinine (umol/L)` before its brackets.
pub(super) fn bracketed(name: &str) -> Option<(&str, &str)> {
    name.strip_suffix([')', ']', '）'])?.rsplit_once(OPENING_BRACKETS)
}

/// The variable of a name that ends in one of its units, in brackets.
pub(super) fn named_with_unit(name: &str) -> Option<&'static Variable> {
    let (stem, unit) = bracketed(name)?;
    catalogue().get(stem).filter(|entry| entry.conversion(unit).is_some())
}

/// The unit that a name ends in, as `Kreatinin (umol/L)` and `creat_umol_l` do.
fn unit_in_name(name: &str, entry: &Variable) -> Option<String> {
    entry.unit.as_ref()?;
    if let Some((_, unit)) = bracketed(name) {
        let is_unit = entry.conversion(unit).is_some() || looks_like_unit(unit);
        return (is_unit && !unit.is_empty()).then(|| unit.to_owned());
    }
    let endings = name.match_indices([' ', '_', ',']).map(|(at, _)| name[at + 1..].trim());
    let mut units = endings.map(|ending| ending.replace('_', "/")).filter(|unit| unit.len() > 1);
    units.find(|unit| entry.conversion(unit).is_some()).filter(|_| catalogue().get(name).is_none())
}

/// Whether text has the form of a unit of concentration or rate, known or not.
pub(super) fn looks_like_unit(text: &str) -> bool {
    let key = unit_key(text);
    let per = ["/l", "/dl", "/ml", "/ul", "/mcl", "/100ml", "/mm3", "/mol", "/min", "g%"];
    let is_amount = text.starts_with(|c: char| c.is_ascii_digit()) && !key.starts_with("10^");
    (same_unit(text, "%") || per.iter().any(|end| key.ends_with(end)))
        && !is_amount
        && key.len() < 14
}

pub(super) fn is_loinc(code: &str) -> bool {
    code.split_once('-')
        .is_some_and(|(number, check)| number.parse::<u32>().is_ok() && check.len() == 1)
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
