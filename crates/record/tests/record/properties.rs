//! Seeded properties: a record reads the same however it is written, or is refused.

mod record;
mod spelling;

use rand::{RngExt, SeedableRng, seq::IndexedRandom};
use rand_pcg::Pcg64;
use serde_json::json;
use wardcast_record::{
    Value,
    read::{self, Import, Input, Options},
};

use self::{
    record::{Measurement, assert_holds, random_record},
    spelling::{Files, Style},
};
use crate::fhir::with;

const SEEDS: u64 = 300;

/// `None` where a prediction would stop.
fn read(files: &Files) -> Option<Import> {
    let inputs = files.iter().map(|(name, bytes)| Input::from_bytes(name, bytes.clone()));
    let import = read::inputs(&Vec::from_iter(inputs), &Options::default()).ok()?;
    let report = &import.report;
    assert_eq!(report.rows_kept + report.rejected.len(), report.rows_read);
    report.require_readable().is_ok().then_some(import)
}

fn shown(seed: u64, files: &Files) -> String {
    format!(
        "seed {seed}:\n{}",
        String::from_iter(files.iter().map(|(_, bytes)| String::from_utf8_lossy(bytes)))
    )
}

#[test]
fn a_record_in_any_format_and_spelling_gives_its_events_or_is_refused() {
    for (format, write) in spelling::FORMATS {
        let mut accepted = 0;
        for seed in 0..SEEDS {
            let rng = &mut Pcg64::seed_from_u64(seed);
            let mut record = random_record(rng);
            let files = write(&mut record, rng);
            if let Some(import) = read(&files) {
                assert_holds(&import, &record, &format!("{format}, {}", shown(seed, &files)));
                accepted += 1;
            }
        }
        assert!(accepted > SEEDS * 3 / 4, "{format}: only {accepted} were read");
    }
}

/// What an added column or element says of one result, and so what is true of it.
#[derive(Clone, Copy, Debug)]
enum Modifier {
    Below,
    Urine,
    Void,
    KnownLater,
    InSi,
}

impl Modifier {
    const ALL: [Self; 5] = [Self::Below, Self::Urine, Self::Void, Self::KnownLater, Self::InSi];

    /// Changes the record to the truth. A result in urine is a variable outside the catalogue.
    fn apply(self, record: &mut Vec<Measurement>) {
        match self {
            Self::Below => record[0].value = Value::Below(record[0].value.number().unwrap()),
            Self::Urine | Self::Void => drop(record.remove(0)),
            Self::KnownLater => record[0].known += 26 * 60,
            Self::InSi => record[0].value = record[0].value.map(|number| number * 18.018),
        }
    }
}

/// A record whose first result is a glucose that is plausible in either unit.
fn with_a_glucose(rng: &mut Pcg64) -> Vec<Measurement> {
    let mut record = random_record(rng);
    record.retain(|result| result.entry.name != "Glucose");
    record.iter_mut().for_each(|result| result.known = result.time);
    record.insert(0, Measurement::new("p0", 0, "Glucose", rng.random_range(36..60).into()));
    record
}

#[test]
fn a_meaningful_column_never_gives_a_silently_wrong_event() {
    let mut used = 0;
    for seed in 0..SEEDS * 5 {
        let rng = &mut Pcg64::seed_from_u64(seed);
        let (mut record, modifier) = (with_a_glucose(rng), Modifier::ALL[seed as usize % 5]);
        let style = Style { has_units: !matches!(modifier, Modifier::InSi), ..Style::plain() };
        let later = style.time(26 * 60);
        let (headers, cells, otherwise): (&[&str], &[&str], _) = match modifier {
            Modifier::Below => {
                (&["operator", "Comparator", "Flag"], &["<", "<=", "less than", "LT"], "=")
            }
            Modifier::Urine => (
                &["Specimen", "LBCAT", "Material"],
                &["Urine", "URINALYSIS", "random urine"],
                "Serum",
            ),
            Modifier::Void => (
                &["status", "Result Status", "Remark"],
                &["Cancelled", "entered-in-error", "not done"],
                "Final",
            ),
            Modifier::KnownLater => (&["Resulted", "known", "Signed off"], &[&later], ""),
            Modifier::InSi => (&["Result Units", "UoM", "Einheit"], &["mmol/L", "MMOL/L"], ""),
        };
        let unheard_of = format!("x{}", rng.random::<u16>());
        let header = if rng.random_bool(0.3) { &unheard_of } else { *headers.choose(rng).unwrap() };
        let mut rows = spelling::long_rows(&record, &style, rng);
        let at = rng.random_range(0..=rows[0].len());
        let cells =
            [header, cells.choose(rng).unwrap()].into_iter().chain(std::iter::repeat(otherwise));
        rows.iter_mut().zip(cells).for_each(|(row, cell)| row.insert(at, cell.to_owned()));

        modifier.apply(&mut record);
        let files = vec![("in.csv".to_owned(), spelling::delimited(&rows, b','))];
        if let Some(import) = read(&files) {
            assert_holds(&import, &record, &shown(seed, &files));
            used += 1;
        }
    }
    assert!(used > SEEDS, "only {used} were read");
}

#[test]
fn a_fhir_modifier_never_gives_a_wrong_event() {
    for seed in 0..SEEDS {
        let rng = &mut Pcg64::seed_from_u64(seed);
        let (mut record, modifier) = (with_a_glucose(rng), Modifier::ALL[seed as usize % 5]);
        let (number, later) = (record[0].value.number(), spelling::instant(26 * 60, 0));
        let urine = json!([{"resourceType": "Specimen", "id": "s", "type": {"text": "Urine"}}]);
        let changes = match modifier {
            Modifier::Below => vec![
                json!({"valueQuantity": {"value": number, "comparator": "<", "unit": "mg/dL"}}),
                json!({"interpretation": [{"coding": [{"code": "<"}]}]}),
            ],
            Modifier::Urine => vec![
                json!({"specimen": {"display": "urine"}}),
                json!({"specimen": {"reference": "#s"}, "contained": urine}),
            ],
            Modifier::Void => vec![
                json!({"status": "cancelled"}),
                json!({"status": "entered-in-error"}),
                json!({"focus": [{"display": "donor"}]}),
                json!({"modifierExtension": [{"url": "x"}]}),
                json!({"implicitRules": "x"}),
                json!({"subject": {"reference": "Device/p0"}}),
            ],
            Modifier::KnownLater => vec![
                json!({"issued": later}),
                json!({"effectiveDateTime": null, "effectivePeriod": {"start": spelling::instant(0, 0), "end": later}}),
            ],
            Modifier::InSi => vec![
                json!({"valueQuantity": {"value": number, "code": "mmol/L"}}),
                json!({"valueQuantity": {"value": number}, "code": crate::fhir::loinc(&["14749-6"])}),
            ],
        };
        let mut resources = spelling::observations(&record, &Style::plain(), rng);
        resources[0] = with(resources[0].clone(), changes.choose(rng).unwrap().clone());
        modifier.apply(&mut record);
        let files = vec![("in.json".to_owned(), json!(resources).to_string().into())];
        assert_holds(&read(&files).unwrap(), &record, &shown(seed, &files));
    }
}
