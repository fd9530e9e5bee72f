//! Finds the values that came with no unit and do not fit the one that was assumed.

use std::collections::HashMap;

use super::{channel::Channel, draft::Draft};
use crate::{System, Variable, catalogue::Conversion};

/// Why values are not taken, by the index of their patient and of their channel.
pub(super) type Misfits = HashMap<(usize, usize), String>;

/// With this many patients, a variable's values show its unit better than one patient's do.
const COHORT: usize = 10;
/// Names that hardly any source but PhysioNet 2019 uses.
const PHYSIONET_NAMES: [&str; 5] =
    ["O2Sat", "Resp", "BaseExcess", "Alkalinephos", "Bilirubin_total"];

/// One patient's values in one channel.
struct Series {
    channel: usize,
    entry: &'static Variable,
    median: f64,
    /// The unit that they seem to be in, if that is not the assumed one.
    likelier: Option<&'static str>,
}

/// Gives the misfits, and a description of each series that is odd and is kept all the same.
pub(super) fn check(drafts: &[Draft], channels: &[Channel]) -> (Misfits, Vec<String>) {
    let series = |(channel, median): (usize, f64)| {
        let entry = channels[channel].entry?;
        Some(Series { channel, entry, median, likelier: likelier_unit(entry, median) })
    };
    let patients: Vec<Vec<_>> = drafts
        .iter()
        .map(|draft| medians(&draft.unitless).into_iter().filter_map(series).collect())
        .collect();
    let mut cohorts = HashMap::<usize, Vec<&Series>>::new();
    for series in patients.iter().flatten() {
        cohorts.entry(series.channel).or_default().push(series);
    }
    let verdict = |(channel, cohort): (usize, Vec<&Series>)| {
        let odd = cohort.iter().filter(|series| series.likelier.is_some()).count();
        let unit =
            unit_of_cohort(cohort[0].entry, cohort.iter().map(|series| series.median).collect());
        (channel, (unit, unit.is_none() && cohort.len() >= COHORT && 5 * odd <= cohort.len()))
    };
    // By channel: the other unit that its cohort is in, and whether the cohort bears out the assumed one.
    let verdicts: HashMap<_, _> = cohorts.into_iter().map(verdict).collect();
    let is_named = |name: &&&str| channels.iter().any(|channel| channel.read.spelling == **name);
    let is_physionet = PHYSIONET_NAMES.iter().filter(is_named).count() > 1;

    let (mut misfits, mut kept) = (Misfits::new(), Vec::new());
    for (patient, all) in patients.iter().enumerate() {
        let odd = all.iter().filter(|series| series.likelier.is_some()).count();
        let conventional = all.iter().filter(|series| {
            series.likelier.is_none()
                && si(series.entry)
                    .is_some_and(|unit| !is_plausible(series.entry, unit, series.median))
        });
        // A rare value among a patient's conventional ones is the patient's, and not a laboratory's.
        let is_vouched_for = is_physionet || odd <= conventional.count();
        let unit_of = |series: &Series| match verdicts[&series.channel] {
            (_, true) if is_vouched_for => None,
            (of_cohort, _) => series.likelier.or(of_cohort),
        };
        // A laboratory that reports one test in SI units reports the others so too.
        let in_si = all
            .iter()
            .find(|series| unit_of(series).is_some() && unit_of(series) == si(series.entry));
        for series in all {
            let read = &channels[series.channel].read;
            let (name, assumed) =
                (&read.spelling, read.assumed_unit.as_deref().unwrap_or_default());
            let cause = match (unit_of(series), in_si, si(series.entry)) {
                (Some(unit), ..) => format!("its values look like {unit}, not {assumed}"),
                (None, Some(other), Some(unit))
                    if is_plausible(series.entry, unit, series.median) =>
                {
                    format!("may be in {unit}, since {} looks like an SI value", other.entry.name)
                }
                _ => {
                    let id = &drafts[patient].id;
                    kept.extend(
                        series
                            .likelier
                            .map(|_| format!("{name} of {id} ({} {assumed})", series.median)),
                    );
                    continue;
                }
            };
            let reason = format!("{name} has no unit, and {cause} (give the unit, or a mapping)");
            misfits.insert((patient, series.channel), reason);
        }
    }
    (misfits, kept)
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
