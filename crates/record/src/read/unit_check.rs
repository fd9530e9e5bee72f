//! Finds the values that came with no unit and do not fit the one that was assumed.

use std::collections::HashMap;

use super::{channel::Channel, draft::Draft};
use crate::{System, Variable, catalogue::Conversion};

/// Why values are not taken, by the index of their patient and of their channel.
pub(super) type Misfits = HashMap<(usize, usize), String>;

/// With this many patients, their median is expected near the reference range.
const COHORT: usize = 10;

pub(super) fn misfits(drafts: &[Draft], channels: &[Channel]) -> Misfits {
    let medians: Vec<_> = drafts.iter().map(|draft| medians(&draft.unitless)).collect();
    let mut by_channel = HashMap::<usize, Vec<f64>>::new();
    for &(channel, median) in medians.iter().flatten() {
        by_channel.entry(channel).or_default().push(median);
    }
    let cohort_units: HashMap<_, _> = by_channel
        .into_iter()
        .filter_map(|(channel, values)| {
            Some((channel, unit_of_cohort(channels[channel].entry?, values)?))
        })
        .collect();

    let mut misfits = Misfits::new();
    for (patient, medians) in medians.iter().enumerate() {
        let read = medians.iter().filter_map(|&(channel, median)| {
            let entry = channels[channel].entry?;
            let unit = likelier_unit(entry, median).or(cohort_units.get(&channel).copied());
            Some((channel, entry, median, unit))
        });
        let read: Vec<_> = read.collect();
        // A laboratory that reports one test in SI units reports the others so too.
        let in_si = read.iter().find(|(_, entry, _, unit)| unit.is_some() && *unit == si(entry));
        for &(channel, entry, median, unit) in &read {
            let read = &channels[channel].read;
            let assumed = read.assumed_unit.as_deref().unwrap_or_default();
            let cause = match (unit, in_si, si(entry)) {
                (Some(unit), ..) => format!("its values look like {unit}, not {assumed}"),
                (None, Some((_, other, ..)), Some(unit)) if is_plausible(entry, unit, median) => {
                    format!("may be in {unit}, since {} looks like an SI value", other.name)
                }
                _ => continue,
            };
            let reason =
                format!("{} has no unit, and {cause} (give the unit, or a mapping)", read.spelling);
            misfits.insert((patient, channel), reason);
        }
    }
    misfits
}

/// Each channel's median. One odd value among a patient's others is no sign of another unit.
fn medians(values: &[(u32, f32)]) -> Vec<(usize, f64)> {
    let mut values = values.to_vec();
    values.sort_unstable_by(|a, b| a.0.cmp(&b.0).then(a.1.total_cmp(&b.1)));
    let middle = |values: &[(u32, f32)]| values[values.len() / 2];
    let medians = values.chunk_by(|a, b| a.0 == b.0).map(middle);
    medians
        .map(|(channel, value)| (channel as usize, crate::catalogue::round(value.into(), 5)))
        .collect()
}

/// Its SI unit, where numbers in that differ from those in the catalogue's.
fn si(entry: &Variable) -> Option<&str> {
    let shown = entry.shown(System::Si);
    (entry.blood && shown.conversion != Conversion::NONE).then_some(shown.unit)
}

fn is_plausible(entry: &Variable, unit: &str, value: f64) -> bool {
    let converted = entry.conversion(unit).map(|conversion| conversion.to_catalogue(value));
    entry.plausible.zip(converted).is_some_and(|([low, high], value)| (low..=high).contains(&value))
}

/// The unit in which a value is plausible, if it is not in the catalogue's.
fn likelier_unit(entry: &Variable, value: f64) -> Option<&str> {
    let [low, high] = entry.plausible?;
    if (low..=high).contains(&value) {
        None
    } else if entry.often_percent && (high..=100.0).contains(&value) {
        Some("%")
    } else {
        si(entry).into_iter().chain(entry.units()).find(|unit| is_plausible(entry, unit, value))
    }
}

/// The SI unit, if the middle patient is normal in that and not in the catalogue's.
fn unit_of_cohort(entry: &Variable, mut medians: Vec<f64>) -> Option<&str> {
    let (unit, reference) = (si(entry)?, entry.reference(None)?);
    medians.sort_by(f64::total_cmp);
    let middle = medians[medians.len() / 2];
    let converted = entry.conversion(unit)?.to_catalogue(middle);
    // A range that is open below holds any small number.
    let is_normal =
        !reference.excludes(converted) && reference.high.is_none_or(|high| converted > high / 4.0);
    (medians.len() >= COHORT && reference.excludes(middle) && is_normal).then_some(unit)
}
