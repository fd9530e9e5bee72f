//! Recognises a table's header, and the role of each of its columns.

use super::{Cause, Mapping, Role, mapping::same_name};
use crate::catalogue::name_key;

/// The headers that give each role, as [`name_key`] spells them, the most telling first.
const HEADERS: [(Role, &[&str]); 8] = [
    (
        Role::Patient,
        &[
            "patient",
            "patientid",
            "subjectid",
            "subject",
            "personid",
            "mrn",
            "usubjid",
            "pid",
            "stayid",
            "id",
        ],
    ),
    (
        Role::Time,
        &[
            "iculos",
            "time",
            "datetime",
            "timestamp",
            "charttime",
            "eventtime",
            "date",
            "visitdate",
            "hour",
            "hours",
            "day",
            "week",
            "month",
            "timemin",
            "timeminutes",
            "timeh",
            "timehours",
            "timedays",
            "timeweeks",
            "timemonths",
            "timeyears",
            "minutes",
            "days",
            "weeks",
            "months",
        ],
    ),
    (Role::Known, &["known", "knowntime", "resulttime", "storetime"]),
    (
        Role::Variable,
        &["variable", "test", "testname", "parameter", "measurement", "item", "label", "name"],
    ),
    (Role::Value, &["value", "result", "resultvalue", "valuenum", "numericvalue"]),
    (Role::Unit, &["unit", "units", "uom", "valueuom"]),
    (Role::Code, &["loinc", "loinccode", "code"]),
    (Role::Specimen, &["specimen", "fluid"]),
];

/// Where a table keeps what.
pub(super) struct Columns {
    pub names: Vec<String>,
    roles: [Option<usize>; HEADERS.len()],
    /// A column of dates, where the time column has only the time of day.
    pub date: Option<usize>,
    /// Whether this is a PhysioNet 2019 stay, whose patient is its file's name.
    pub physionet: bool,
}

impl Columns {
    /// Reads `row` as a header, whether or not it is a usable one.
    pub fn new(row: &[&str], mapping: &Mapping) -> Self {
        let stem = |name: &&str| name_key(name.split(['(', '[']).next().unwrap_or_default());
        let keys: Vec<_> = row.iter().map(stem).collect();
        let position = |header: &&str| keys.iter().position(|key| key == header);
        let chosen = |role| {
            row.iter()
                .position(|name| mapping.columns.get(&role).is_some_and(|own| same_name(own, name)))
        };
        let roles = HEADERS
            .map(|(role, headers)| chosen(role).or_else(|| headers.iter().find_map(position)));
        let time = roles[Role::Time as usize].map(|column| keys[column].as_str());
        Self {
            names: row.iter().map(|name| name.to_string()).collect(),
            roles,
            date: position(&"date").filter(|_| time == Some("time")),
            physionet: time == Some("iculos") && roles[Role::Patient as usize].is_none(),
        }
    }

    pub fn get(&self, role: Role) -> Option<usize> {
        self.roles[role as usize]
    }

    /// Whether each row is one event. If not, each further column is a variable.
    pub fn is_long(&self) -> bool {
        self.get(Role::Value).is_some()
    }

    /// The columns of a wide table that hold variables.
    pub fn variables(&self) -> impl Iterator<Item = usize> {
        let taken =
            [self.get(Role::Patient), self.get(Role::Time), self.get(Role::Known), self.date];
        (0..self.names.len())
            .filter(move |&column| !taken.contains(&Some(column)) && !self.names[column].is_empty())
    }

    /// How much like a header the row is, to choose which one an error should show.
    pub fn likeness(&self) -> (usize, usize) {
        (
            self.roles.iter().flatten().count(),
            self.names.iter().filter(|name| !name.is_empty()).count(),
        )
    }

    /// The first role that a usable header would have and this one lacks.
    pub fn missing(&self) -> Option<&'static str> {
        let has = |role| self.get(role).is_some();
        let is_named = |column: usize| name_key(&self.names[column]) == "variable";
        let looks_long = has(Role::Unit) && has(Role::Variable)
            || self.get(Role::Variable).is_some_and(is_named);
        if !has(Role::Patient) && !self.physionet {
            Some("patient")
        } else if !has(Role::Time) {
            Some("time")
        } else if self.is_long() && !has(Role::Variable) && !has(Role::Code) {
            Some("variable")
        } else if !self.is_long() && (looks_long || self.variables().next().is_none()) {
            Some("value")
        } else {
            None
        }
    }

    /// Fails if this cannot serve as a header.
    pub fn check(&self) -> Result<(), Cause> {
        if let Some(missing) = self.missing() {
            return Err(Cause::MissingColumn { missing, columns: self.names.clone() });
        }
        for &column in self.roles.iter().flatten() {
            let name = &self.names[column];
            if self.names.iter().filter(|other| other.eq_ignore_ascii_case(name)).count() > 1 {
                return Err(Cause::RepeatedColumn(name.clone()));
            }
        }
        Ok(())
    }
}
