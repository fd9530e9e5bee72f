//! A random record, and the check that an import holds it.

use rand::{RngExt, seq::IndexedRandom};
use rand_pcg::Pcg64;
use wardcast_record::{
    Clock, DateStyle, Value, Variable, catalogue, catalogue::round, read::Import,
};

/// One result, in the catalogue's unit. Times are minutes from [`start`].
pub struct Measurement {
    pub patient: String,
    pub time: i64,
    pub known: i64,
    pub entry: &'static Variable,
    pub value: Value,
}

impl Measurement {
    pub fn new(patient: &str, time: i64, name: &str, number: f64) -> Self {
        let (entry, value) = (catalogue().get(name).unwrap(), Value::Number(number));
        Self { patient: patient.into(), time, known: time, entry, value }
    }
}

/// In hours, on a clock of dates.
pub fn start() -> f64 {
    Clock::Dates(DateStyle::ISO).parse("2024-03-09 00:00").unwrap()
}

/// A few patients, each with draws on the hour of tests that every format has a code for.
pub fn random_record(rng: &mut Pcg64) -> Vec<Measurement> {
    let is_coded = |entry: &&Variable| {
        entry.blood && entry.physionet.is_some() && !entry.mimic.is_empty() && !entry.needs_unit
    };
    let tests: Vec<_> = catalogue().variables().iter().filter(is_coded).collect();
    let mut record = Vec::new();
    for patient in 0..rng.random_range(1..4) {
        let mut time = 0;
        for _ in 0..rng.random_range(1..6) {
            time += 60 * rng.random_range(1..70);
            let (known, count) = (time + rng.random_range(0..2) * 45, rng.random_range(1..5));
            for entry in tests.sample(rng, count) {
                let normal = entry.reference(None).unwrap();
                let high = normal.high.unwrap();
                let number = round(rng.random_range(normal.low.unwrap_or(high / 2.0)..=high), 2);
                let mut result =
                    Measurement::new(&format!("p{patient}"), time, &entry.name, number);
                if rng.random_bool(0.1) {
                    result.value = Value::Above(number);
                }
                record.push(Measurement { known, ..result });
            }
        }
    }
    record
}

/// The import's events of catalogued variables are the record's, no more and no fewer.
pub fn assert_holds(import: &Import, record: &[Measurement], context: &str) {
    let mut found = Vec::new();
    for timeline in &import.cohort.timelines {
        let start = if timeline.clock.is_dated() { start() } else { 0.0 };
        let minutes = |time: f64| ((time - start) * 60.0).round() as i64;
        for event in
            timeline.events.iter().filter(|event| catalogue().get(&event.variable).is_some())
        {
            let key = (
                timeline.patient.as_str(),
                minutes(event.time),
                event.variable.as_str(),
                minutes(event.known),
            );
            found.push((key, &event.value));
        }
    }
    let expected = record.iter().map(|result| {
        (
            (result.patient.as_str(), result.time, result.entry.name.as_str(), result.known),
            &result.value,
        )
    });
    let mut expected: Vec<_> = expected.collect();
    found.sort_by_key(|(key, _)| *key);
    expected.sort_by_key(|(key, _)| *key);
    assert_eq!(found.len(), expected.len(), "{context}\n{found:?}");
    for ((key, value), (true_key, true_value)) in found.into_iter().zip(expected) {
        let (number, truth) = (value.number().unwrap(), true_value.number().unwrap());
        // Other units are written to a few decimals.
        let is_near = (number - truth).abs() <= 0.002 * truth.abs();
        assert!(
            key == true_key && is_near && value.map(|_| truth) == *true_value,
            "{context}\n{key:?} {value} is not {true_key:?} {true_value}"
        );
    }
}
