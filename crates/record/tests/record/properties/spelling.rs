//! Writes a record in each format, spelled at random. A format that cannot say when a result was
//! known takes that out of the record.

use rand::{
    RngExt,
    seq::{IndexedRandom, SliceRandom},
};
use rand_pcg::Pcg64;
use serde_json::{Value as Json, json};
use wardcast_record::{Clock, DateOrder, DateStyle, Value, Variable, catalogue::round};

use super::record::{Measurement, start};
use crate::{fhir::loinc, writers};

pub type Files = Vec<(String, Vec<u8>)>;
type Write = fn(&mut [Measurement], &mut Pcg64) -> Files;
type Rows = Vec<Vec<String>>;

pub const FORMATS: &[(&str, Write)] = &[
    ("long", |record, rng| table(long_rows, record, rng)),
    ("wide", |record, rng| table(wide_rows, record, rng)),
    ("FHIR", fhir),
    ("MIMIC-IV", mimic),
    ("PhysioNet", physionet),
    #[cfg(feature = "heavy")]
    ("xlsx", |record, rng| {
        vec![("in.xlsx".into(), writers::xlsx(&long_rows(record, &Style::random(rng), rng)))]
    }),
    #[cfg(feature = "heavy")]
    ("zip", |record, rng| vec![("in.zip".into(), writers::zip(&mimic(record, rng)))]),
    #[cfg(feature = "heavy")]
    ("MEDS", meds),
];

pub struct Style {
    pub dates: DateStyle,
    pub decimal_comma: bool,
    pub has_units: bool,
    /// Whether names, units and headers vary.
    pub varies: bool,
    /// Whether the date and the time of day have a column each.
    pub splits_time: bool,
}

impl Style {
    pub fn plain() -> Self {
        Self {
            dates: DateStyle::ISO,
            decimal_comma: false,
            has_units: true,
            varies: false,
            splits_time: false,
        }
    }

    fn random(rng: &mut Pcg64) -> Self {
        let orders = [DateOrder::YearFirst, DateOrder::DayFirst, DateOrder::MonthFirst];
        let dates = DateStyle {
            order: *orders.choose(rng).unwrap(),
            separator: *['-', '/', '.'].choose(rng).unwrap(),
            seconds: rng.random(),
            offset_minutes: *[None, None, Some(0), Some(-480), Some(330)].choose(rng).unwrap(),
            ..DateStyle::ISO
        };
        Self {
            dates,
            decimal_comma: rng.random(),
            has_units: rng.random_bool(0.8),
            varies: true,
            splits_time: rng.random_bool(0.3),
        }
    }

    pub fn time(&self, minutes: i64) -> String {
        Clock::Dates(self.dates).format(start() + minutes as f64 / 60.0)
    }

    fn pick<'a>(&self, choices: impl IntoIterator<Item = &'a str>, rng: &mut Pcg64) -> &'a str {
        let choices = Vec::from_iter(choices);
        if self.varies { choices.choose(rng).unwrap() } else { choices[0] }
    }

    fn unit(&self, entry: &'static Variable, rng: &mut Pcg64) -> &'static str {
        if self.has_units { self.pick(entry.units(), rng) } else { "" }
    }

    fn cell(&self, result: &Measurement, unit: &str, rng: &mut Pcg64) -> String {
        let text =
            converted(result, unit).to_string() + self.pick(["", "", "", " H", " (L)", "*"], rng);
        if self.decimal_comma { text.replace('.', ",") } else { text }
    }

    /// The headers of the patient and the times, or with a result, its cells there.
    fn start_of_row(
        &self,
        result: Option<&Measurement>,
        has_known: bool,
        rng: &mut Pcg64,
    ) -> Vec<String> {
        let (patient, time, known) = match result {
            Some(result) => {
                (result.patient.clone(), self.time(result.time), self.time(result.known))
            }
            None => (
                self.pick(["patient", "Subject ID", "MRN"], rng).into(),
                if self.splits_time {
                    "Date Time"
                } else {
                    self.pick(["time", "charttime", "Collected"], rng)
                }
                .into(),
                self.pick(["known", "Result time", "Reported"], rng).into(),
            ),
        };
        let time = time.splitn(if self.splits_time { 2 } else { 1 }, ' ').map(String::from);
        [patient].into_iter().chain(time).chain(has_known.then_some(known)).collect()
    }
}

fn converted(result: &Measurement, unit: &str) -> Value {
    let conversion = result.entry.conversion(unit).filter(|_| !unit.is_empty());
    result.value.map(|number| conversion.map_or(number, |to| round(to.from_catalogue(number), 4)))
}

fn has_known(record: &[Measurement]) -> bool {
    record.iter().any(|result| result.known > result.time)
}

fn forget_known(record: &mut [Measurement]) {
    record.iter_mut().for_each(|result| result.known = result.time);
}

pub fn instant(minutes: i64, offset_minutes: i16) -> String {
    let dates = DateStyle {
        before_time: Some('T'),
        offset_minutes: Some(offset_minutes),
        ..DateStyle::ISO
    };
    Style { dates, ..Style::plain() }.time(minutes)
}

pub fn long_rows(record: &[Measurement], style: &Style, rng: &mut Pcg64) -> Rows {
    let has_known = has_known(record);
    let mut rows = vec![style.start_of_row(None, has_known, rng)];
    rows[0].push(style.pick(["variable", "Test Name", "Component"], rng).into());
    rows[0].push(style.pick(["value", "Result", "Your Value"], rng).into());
    rows[0]
        .extend(style.has_units.then(|| style.pick(["unit", "UOM", "Result Units"], rng).into()));
    for result in record {
        let (entry, mut row) = (result.entry, style.start_of_row(Some(result), has_known, rng));
        let unit = style.unit(entry, rng);
        row.push(style.pick(entry.spellings().chain([entry.loinc[0].as_str()]), rng).into());
        row.push(style.cell(result, unit, rng));
        row.extend(style.has_units.then(|| unit.into()));
        rows.push(row);
    }
    rows
}

/// The record's tests, and its results by draw.
fn by_draw(
    record: &[Measurement],
) -> (Vec<&'static Variable>, impl Iterator<Item = &[Measurement]>) {
    let mut tests: Vec<_> = record.iter().map(|result| result.entry).collect();
    tests.sort_by_key(|entry| &entry.name);
    tests.dedup_by_key(|entry| &entry.name);
    (tests, record.chunk_by(|a, b| (&a.patient, a.time) == (&b.patient, b.time)))
}

fn wide_rows(record: &[Measurement], style: &Style, rng: &mut Pcg64) -> Rows {
    let ((tests, draws), has_known) = (by_draw(record), has_known(record));
    let units: Vec<_> = tests.iter().map(|entry| style.unit(entry, rng)).collect();
    let mut rows = vec![style.start_of_row(None, has_known, rng)];
    for (entry, unit) in tests.iter().zip(&units) {
        let name = style.pick(entry.spellings(), rng);
        rows[0].push(if unit.is_empty() { name.into() } else { format!("{name} ({unit})") });
    }
    for draw in draws {
        let mut row = style.start_of_row(draw.first(), has_known, rng);
        for (entry, unit) in tests.iter().zip(&units) {
            row.push(match draw.iter().find(|result| result.entry.name == entry.name) {
                Some(result) => style.cell(result, unit, rng),
                None => style.pick(["", "NA", "-"], rng).into(),
            });
        }
        rows.push(row);
    }
    rows
}

pub fn delimited(rows: &[Vec<String>], delimiter: u8) -> Vec<u8> {
    let mut writer = csv::WriterBuilder::new().delimiter(delimiter).from_writer(Vec::new());
    rows.iter().for_each(|row| writer.write_record(row).unwrap());
    writer.into_inner().unwrap()
}

fn table(
    rows: fn(&[Measurement], &Style, &mut Pcg64) -> Rows,
    record: &[Measurement],
    rng: &mut Pcg64,
) -> Files {
    let mut rows = rows(record, &Style::random(rng), rng);
    rows[1..].shuffle(rng);
    let mut order: Vec<_> = (0..rows[0].len()).collect();
    order.shuffle(rng);
    let rows: Rows =
        rows.iter().map(|row| order.iter().map(|&column| row[column].clone()).collect()).collect();
    let bytes = delimited(&rows, *b",;\t|".choose(rng).unwrap());
    vec![if rng.random_bool(0.2) {
        ("in.csv.gz".into(), writers::gzip(&bytes))
    } else {
        ("in.csv".into(), bytes)
    }]
}

pub fn observations(record: &[Measurement], style: &Style, rng: &mut Pcg64) -> Vec<Json> {
    let observation = |result: &Measurement| {
        let (entry, id) = (result.entry, &result.patient);
        let codes = entry.loinc.iter().chain(&entry.loinc_si).map(String::as_str);
        let mut codes = [style.pick(codes, rng), "99999-9"];
        codes.shuffle(rng);
        let unit = style.pick(entry.units(), rng);
        let value = converted(result, unit);
        let subjects = [
            json!({"reference": format!("Patient/{id}")}),
            json!({"reference": format!("http://ward.test/Patient/{id}/_history/3")}),
            json!({"reference": format!("urn:uuid:{id}-0")}),
            json!({"identifier": {"system": "mrn", "value": id.to_uppercase()}}),
        ];
        let offset = *[0, -300, 60].choose(rng).unwrap();
        let mut resource = json!({
            "resourceType": "Observation",
            "subject": subjects[..if style.varies { 4 } else { 1 }].choose(rng),
            "code": loinc(&codes),
            "effectiveDateTime": instant(result.time, offset),
        });
        if result.known > result.time {
            resource["issued"] = instant(result.known, 0).into();
        }
        if style.varies && rng.random_bool(0.2) && !unit.starts_with("10^") {
            resource["valueString"] = format!("{value} {unit}").into();
        } else {
            let comparator = matches!(value, Value::Above(_)).then_some(">");
            resource["valueQuantity"] =
                json!({"value": value.number(), "unit": unit, "comparator": comparator});
        }
        resource
    };
    record.iter().map(observation).collect()
}

fn fhir(record: &mut [Measurement], rng: &mut Pcg64) -> Files {
    let entry = |result: &Measurement| {
        let id = &result.patient;
        let patient = json!({"resourceType": "Patient", "id": id, "identifier": [{"system": "mrn", "value": id.to_uppercase()}]});
        json!({"fullUrl": format!("urn:uuid:{id}-0"), "resource": patient})
    };
    let patients =
        json!({"resourceType": "Bundle", "entry": Vec::from_iter(record.iter().map(entry))});
    let lines =
        observations(record, &Style::random(rng), rng).into_iter().map(|json| format!("{json}\n"));
    let mut files = vec![
        ("patients.json".into(), patients.to_string().into()),
        ("results.ndjson".into(), String::from_iter(lines).into()),
    ];
    files.shuffle(rng);
    files
}

fn mimic(record: &mut [Measurement], rng: &mut Pcg64) -> Files {
    let style = Style::plain();
    let mut text =
        "subject_id,hadm_id,itemid,charttime,storetime,value,valuenum,valueuom,comments\n"
            .to_owned();
    for result in record {
        let (item, unit) = (result.entry.mimic.choose(rng).unwrap(), style.unit(result.entry, rng));
        let cells = match &result.value {
            Value::Number(number) => format!("___,{number},{unit},"),
            limit if rng.random() => format!("{limit},,{unit},"),
            limit => format!(",,{unit},{limit}.  VERIFIED."),
        };
        let (time, known) = (style.time(result.time), style.time(result.known));
        text += &format!("{},,{item},{time},{known},{cells}\n", result.patient);
    }
    vec![("hosp/labevents.csv".into(), text.into())]
}

fn physionet(record: &mut [Measurement], _: &mut Pcg64) -> Files {
    forget_known(record);
    let stay = |stay: &[Measurement]| {
        let (tests, draws) = by_draw(stay);
        let mut rows = vec![Vec::from_iter(tests.iter().flat_map(|entry| entry.physionet.clone()))];
        rows[0].push("ICULOS".into());
        for draw in draws {
            let cell = |entry: &&Variable| {
                let result = draw.iter().find(|result| result.entry.name == entry.name);
                result.map_or("NaN".into(), |result| result.value.to_string())
            };
            rows.push(tests.iter().map(cell).chain([(draw[0].time / 60).to_string()]).collect());
        }
        (format!("{}.psv", stay[0].patient), delimited(&rows, b'|'))
    };
    record.chunk_by(|a, b| a.patient == b.patient).map(stay).collect()
}

#[cfg(feature = "heavy")]
fn meds(record: &mut [Measurement], rng: &mut Pcg64) -> Files {
    forget_known(record);
    let row = |result: &Measurement| {
        let (entry, item) = (result.entry, result.entry.mimic[0]);
        let unit = Style::random(rng).pick(entry.units(), rng);
        let codes = [
            format!("LAB//{item}//{unit}"),
            format!("LAB//RESULT//{item}//{unit}"),
            format!("LOINC/{}", entry.loinc[0]),
        ];
        let (time, code) = (Style::plain().time(result.time), codes.choose(rng).unwrap().clone());
        [result.patient.clone(), time, code, converted(result, unit).to_string(), unit.into()]
    };
    vec![("0.parquet".into(), writers::meds(&Vec::from_iter(record.iter().map(row))))]
}
