//! Reads MIMIC-IV's tables, a row at a time.

use std::{collections::HashMap, ops::ControlFlow};

use super::{
    Cause, Error, Input,
    builder::{Builder, Row},
    cell::{self, Marks},
    channel::Label,
    delimited::Delimited,
    draft::When,
    gases::Gases,
    problem::Problem,
    table::Rows,
};
use crate::{
    Class, Source, Value,
    catalogue::{ADMISSION, DEATH, DIAGNOSIS, DISCHARGE, SEX},
};

const EVENT_TABLES: [&str; 8] = [
    "admissions",
    "patients",
    "omr",
    "labevents",
    "microbiologyevents",
    "diagnoses_icd",
    "icustays",
    "chartevents",
];

/// Whether the files are MIMIC-IV's: some table has both its name and its columns.
pub(super) fn is_among(inputs: &[Input]) -> bool {
    inputs.iter().filter(|input| EVENT_TABLES.contains(&input.stem_and_extension().0)).any(
        |input| {
            let head = input.head(200).unwrap_or_default();
            let head = String::from_utf8_lossy(&head);
            head.contains("subject_id")
                && ["hadm_id", "anchor_age", "result_name"].iter().any(|name| head.contains(name))
        },
    )
}

pub(super) fn read(inputs: &[Input], builder: &mut Builder) -> Result<(), Error> {
    let wanted = builder.options.tables.clone();
    let wants = |class| wanted.as_ref().is_none_or(|classes| classes.contains(&class));
    let mut tables = Tables { inputs, builder };
    let discharges = tables.admissions(wants(Class::Admission), wants(Class::Discharge))?;
    if wants(Class::Demographic) {
        tables.patients()?;
    }
    if wants(Class::Outpatient) {
        tables.outpatient_measurements()?;
    }
    if wants(Class::Lab) {
        tables.labs()?;
    }
    if wants(Class::Microbiology) {
        tables.microbiology()?;
    }
    if wants(Class::Diagnosis) {
        tables.diagnoses(&discharges)?;
    }
    if wanted.is_none() {
        tables.intensive_care()?;
        let is_read = |stem: &str| EVENT_TABLES.contains(&stem) || stem.starts_with("d_");
        let others = inputs.iter().filter(|input| !is_read(input.stem_and_extension().0));
        builder.report.skipped_files.extend(others.map(|input| input.name.clone()));
    }
    Ok(())
}

struct Tables<'a, 'b> {
    inputs: &'a [Input],
    builder: &'a mut Builder<'b>,
}

impl Tables<'_, '_> {
    /// Reads admissions, discharges and deaths in hospital, and gives each admission's end.
    fn admissions(&mut self, starts: bool, ends: bool) -> Result<HashMap<String, String>, Error> {
        let mut discharges = HashMap::new();
        let names = [
            "subject_id",
            "hadm_id",
            "admittime",
            "dischtime",
            "deathtime?",
            "admission_type?",
            "admission_location?",
            "discharge_location?",
        ];
        self.events(
            "admissions",
            names,
            |builder, patient, [_, id, start, end, death, kind, from, to]| {
                // Both are written alike, so they compare as text. A death in hospital is no news
                // before it happens, though the discharge may be charted at midnight.
                let end = if end.is_empty() { end } else { end.max(death) };
                let is_reversed = !end.is_empty() && end < start;
                if !is_reversed {
                    discharges.insert(id.to_owned(), end.to_owned());
                }
                let mut add = |time, name, text, source| {
                    let when = builder.when(patient, time, "")?;
                    builder.add_named(when, name, text, source)
                };
                if starts {
                    let source = Source {
                        code: id.into(),
                        detail: from.into(),
                        ..Source::new(Class::Admission, kind)
                    };
                    add(start, ADMISSION, kind, Some(source))?;
                }
                if is_reversed {
                    return Err(Problem::left_out(format!(
                        "admission {id} ends at {end}, before it starts at {start}, so its discharge has no time"
                    )));
                }
                if ends && !end.is_empty() {
                    add(
                        end,
                        DISCHARGE,
                        to,
                        Some(Source { code: id.into(), ..Source::new(Class::Discharge, to) }),
                    )?;
                }
                if death.is_empty() { Ok(()) } else { add(death, DEATH, "", None) }
            },
        )?;
        Ok(discharges)
    }

    fn patients(&mut self) -> Result<(), Error> {
        let names = ["subject_id", "gender", "anchor_age", "anchor_year", "dod?"];
        self.events("patients", names, |builder, patient, [_, sex, age, year, death]| {
            let numbers = year.parse::<i16>().ok().zip(age.parse::<u8>().ok());
            let (year, age) = numbers.ok_or("anchor_age or anchor_year is not a whole number")?;
            let born = format!("{:04}-01-01", i32::from(year) - i32::from(age));
            let born = builder.time(patient, &born)?;
            builder.drafts[patient].born(born.at);
            let died_in_hospital =
                builder.drafts[patient].events().iter().any(|event| event.variable == DEATH);
            if !death.is_empty() && !died_in_hospital {
                let when = builder.when(patient, death, "")?;
                builder.add_named(when, DEATH, "", None)?;
            }
            builder.add_named(
                When::always(patient),
                SEX,
                sex,
                Some(Source::new(Class::Demographic, SEX)),
            )
        })
    }

    fn outpatient_measurements(&mut self) -> Result<(), Error> {
        let names = ["subject_id", "chartdate", "result_name", "result_value"];
        self.events("omr", names, |builder, patient, [_, date, name, text]| {
            let when = builder.when(patient, date, "")?;
            let source = Source { detail: text.into(), ..Source::new(Class::Outpatient, name) };
            let value = value(builder, text, "");
            builder.add_coded(when, Label { name, ..Label::default() }, value, Some(source))
        })
    }

    fn labs(&mut self) -> Result<(), Error> {
        let items =
            self.dictionary("d_labitems", ["itemid", "label", "fluid"], |[id, label, fluid]| {
                (id.to_owned(), [label.to_owned(), fluid.to_owned(), format!("mimic:{id}")])
            })?;
        let names = [
            "subject_id",
            "itemid",
            "charttime",
            "storetime?",
            "value",
            "valuenum",
            "valueuom",
            "flag?",
            "priority?",
            "specimen_id?",
            "comments?",
        ];
        let mut gases = Gases::default();
        self.rows("labevents", names, |builder, patient, line, cells| {
            let [_, id, drawn, stored, text, number, unit, flag, priority, sample, comments] =
                cells;
            let when = builder.when(patient, drawn, stored)?;
            let unlisted;
            let [name, specimen, code] = match items.get(id) {
                Some(item) => item,
                None => {
                    unlisted = [format!("Lab item {id}"), String::new(), format!("mimic:{id}")];
                    &unlisted
                }
            };
            let source = Source {
                code: id.into(),
                specimen: specimen.clone(),
                flag: flag.into(),
                detail: priority.into(),
                ..Source::new(Class::Lab, name)
            };
            let value = match value(builder, text, number) {
                Value::None => value_in_comments(builder, code, comments),
                value => value,
            };
            let (label, sample) = (
                Label { name, unit, code, specimen },
                if sample.is_empty() { drawn } else { sample },
            );
            gases.add(builder, line, sample, when, label, value, Some(source))
        })?;
        gases.finish(self.builder)
    }

    fn microbiology(&mut self) -> Result<(), Error> {
        let names = [
            "subject_id",
            "chartdate",
            "charttime?",
            "storedate?",
            "storetime?",
            "spec_type_desc",
            "test_name",
            "org_name?",
            "comments?",
        ];
        self.events("microbiologyevents", names, |builder, patient, cells| {
            let [_, date, time, stored_date, stored_time, specimen, test, organism, comments] =
                cells;
            // These dates are written with a time of midnight, which is not a real one.
            let finest = |time: &str, date: &str| {
                if time.is_empty() { date.trim_end_matches(" 00:00:00") } else { time }.to_owned()
            };
            let when =
                builder.when(patient, &finest(time, date), &finest(stored_time, stored_date))?;
            let source = Source {
                specimen: specimen.into(),
                flag: organism.into(),
                detail: comments.into(),
                ..Source::new(Class::Microbiology, test)
            };
            let text =
                if organism.is_empty() { test.to_owned() } else { format!("{test}: {organism}") };
            builder.add_named(when, "Microbiology", &text, Some(source))
        })
    }

    /// Diagnoses are coded at discharge, so that is when they are known.
    fn diagnoses(&mut self, discharges: &HashMap<String, String>) -> Result<(), Error> {
        let titles = self.dictionary(
            "d_icd_diagnoses",
            ["icd_code", "icd_version", "long_title"],
            |[code, version, title]| (format!("ICD-{version} {code}"), title.to_owned()),
        )?;
        let names = ["subject_id", "hadm_id", "seq_num", "icd_code", "icd_version"];
        self.events(
            "diagnoses_icd",
            names,
            |builder, patient, [_, admission, rank, code, version]| {
                let end = discharges.get(admission).filter(|end| !end.is_empty());
                let undated = || {
                    Problem::left_out(format!(
                        "admission {admission} has no discharge to date its diagnosis"
                    ))
                };
                let when = builder.when(patient, end.ok_or_else(undated)?, "")?;
                let key = format!("ICD-{version} {code}");
                let title = titles.get(&key).unwrap_or(&key);
                let source =
                    Source { detail: rank.into(), ..Source::diagnosis(title, version, code) };
                builder.add_named(when, DIAGNOSIS, title, Some(source))
            },
        )
    }

    fn intensive_care(&mut self) -> Result<(), Error> {
        self.events("icustays", ["subject_id", "intime"], |builder, patient, [_, start]| {
            let when = builder.when(patient, start, "")?;
            builder.add_named(when, "ICU admission", "", None)
        })?;
        let labels = self.dictionary("d_items", ["itemid", "label"], |[id, label]| {
            (id.to_owned(), label.to_owned())
        })?;
        let names =
            ["subject_id", "itemid", "charttime", "storetime?", "value", "valuenum", "valueuom"];
        self.events(
            "chartevents",
            names,
            |builder, patient, [_, id, time, stored, text, number, unit]| {
                let when = builder.when(patient, time, stored)?;
                let (name, code) =
                    (labels.get(id).map_or("", String::as_str), &format!("mimic:{id}"));
                let value = value(builder, text, number);
                builder.add_coded(
                    when,
                    Label { name, unit: unit_of(id, unit), code, specimen: "" },
                    value,
                    None,
                )
            },
        )
    }

    /// Passes each wanted patient's rows to `add`. The first of `names` is the patient's column.
    fn events<const N: usize>(
        &mut self,
        table: &str,
        names: [&'static str; N],
        mut add: impl FnMut(&mut Builder, usize, [&str; N]) -> Result<(), Problem>,
    ) -> Result<(), Error> {
        self.rows(table, names, |builder, patient, _, cells| {
            add(builder, patient, cells).map(|()| Row::Read)
        })
    }

    /// As [`Self::events`], with each row's line, for rows that may have to wait.
    fn rows<const N: usize>(
        &mut self,
        table: &str,
        names: [&'static str; N],
        mut add: impl FnMut(&mut Builder, usize, u64, [&str; N]) -> Result<Row, Problem>,
    ) -> Result<(), Error> {
        let builder = &mut *self.builder;
        for input in self.inputs.iter().filter(|input| input.stem_and_extension().0 == table) {
            builder.file.clone_from(&input.name);
            let unread = each_row(input, names, |line, cells| {
                let outcome = match cells.map(|cells| (builder.patient(cells[0]), cells)) {
                    Some((None, _)) => return Ok(()),
                    Some((Some(patient), cells)) => add(builder, patient, line, cells),
                    None => Err("the row does not have the header's cells".into()),
                };
                builder.account(line, outcome)
            })?;
            unread.iter().for_each(|column| builder.report.not_used(&format!("{table}.{column}")));
        }
        Ok(())
    }

    fn dictionary<const N: usize, T>(
        &self,
        table: &str,
        names: [&'static str; N],
        entry: impl Fn([&str; N]) -> (String, T),
    ) -> Result<HashMap<String, T>, Error> {
        let mut entries = HashMap::new();
        for input in self.inputs.iter().filter(|input| input.stem_and_extension().0 == table) {
            each_row(input, names, |_, cells| {
                entries.extend(cells.map(&entry));
                Ok(())
            })?;
        }
        Ok(entries)
    }
}

/// Visits the named cells of each row. A name that ends in `?` is of a column that may be absent.
/// Gives the names of the other columns.
fn each_row<const N: usize>(
    input: &Input,
    names: [&'static str; N],
    mut visit: impl FnMut(u64, Option<[&str; N]>) -> Result<(), Error>,
) -> Result<Vec<String>, Error> {
    let mut unread = Vec::new();
    let mut header = None::<(usize, [Option<usize>; N])>;
    Delimited::commas(input).each(&mut |line, cells| {
        let cells = cells.unwrap_or_default();
        if let Some((width, columns)) = header {
            let pick = || columns.map(|column| column.map_or("", |column| cells[column]));
            visit(line, (cells.len() == width).then(pick))?;
            return Ok(ControlFlow::Continue(()));
        }
        let columns = names.map(|name| {
            cells.iter().position(|cell| cell.eq_ignore_ascii_case(name.trim_end_matches('?')))
        });
        if let Some((missing, _)) = names
            .into_iter()
            .zip(columns)
            .find(|(name, column)| column.is_none() && !name.ends_with('?'))
        {
            let columns = cells.iter().map(|cell| cell.to_string()).collect();
            return Err(input.error(Cause::MissingColumn { missing, columns }).at(line));
        }
        let others = (0..cells.len()).filter(|&column| !columns.contains(&Some(column)));
        unread.extend(others.map(|column| cells[column].to_owned()));
        header = Some((cells.len(), columns));
        Ok(ControlFlow::Continue(()))
    })?;
    Ok(unread)
}

/// A result from its text and its number. Redacted text is no value.
pub(super) fn value(builder: &mut Builder, text: &str, number: &str) -> Value {
    let quantity = |text| cell::quantity(text, &Marks::POINT).ok().flatten();
    match (quantity(text), quantity(number)) {
        (Some(limit @ (Value::Below(_) | Value::Above(_))), _) => limit,
        (_, Some(value)) | (Some(value), _) => value,
        _ if cell::is_missing(text) => Value::None,
        _ => builder.category(text),
    }
}

/// The result that stands first in a lab's comments, as one beyond a limit does:
/// `<0.01.  Consistent with no injury.`
fn value_in_comments(builder: &mut Builder, code: &str, comments: &str) -> Value {
    const NO_RESULT: [&str; 4] = ["HOLD", "ND", "RANDOM", "UNABLE TO REPORT"];
    let first = comments.split(".  ").next().unwrap_or_default().trim_end_matches(['.', '*', ' ']);
    let is_word = first.split(' ').count() <= 2 && !NO_RESULT.contains(&first);
    match cell::quantity(first, &Marks::UNSETTLED) {
        Ok(Some(value)) => value,
        _ if is_word && !cell::is_missing(first) && crate::catalogue().get(code).is_none() => {
            builder.category(first)
        }
        _ => Value::None,
    }
}

/// MIMIC-IV charts inspired oxygen as a percentage, and gives it no unit.
pub(super) fn unit_of<'a>(item: &str, unit: &'a str) -> &'a str {
    if item == "223835" { "%" } else { unit }
}
