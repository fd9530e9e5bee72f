//! Writes timelines as an events file.

use std::{borrow::Cow, io};

use crate::{Clock, Timeline, Value};

/// Writes the events file. It gains a `known` column if any event became known late.
pub fn write_events(timelines: &[Timeline], output: impl io::Write) -> io::Result<()> {
    let mut events = timelines.iter().flat_map(|timeline| &timeline.events);
    let columns = if events.any(|event| event.known > event.time) { 6 } else { 5 };
    let mut writer = csv::Writer::from_writer(output);
    let time = match timelines.first().map(|timeline| timeline.clock) {
        Some(Clock::Counts(unit)) => format!("time ({})", unit.name()),
        _ => "time".into(),
    };
    writer.write_record(&["patient", &time, "variable", "value", "unit", "known"][..columns])?;
    for timeline in timelines {
        for event in &timeline.events {
            let value = match &event.value {
                Value::Category(text) => spreadsheet_safe(text),
                other => other.to_string().into(),
            };
            let row = [
                spreadsheet_safe(&timeline.patient),
                timeline.clock.format(event.time).into(),
                spreadsheet_safe(&event.variable),
                value,
                spreadsheet_safe(event.unit.as_deref().unwrap_or_default()),
                timeline.clock.format(event.known).into(),
            ];
            writer.write_record(row[..columns].iter().map(|cell| cell.as_bytes()))?;
        }
    }
    writer.flush()
}

/// The characters with which a spreadsheet's formulas start.
pub(crate) const FORMULA_STARTS: [char; 6] = ['=', '+', '-', '@', '\t', '\r'];

/// Puts an apostrophe before text that a spreadsheet would run as a formula. The readers take it
/// off again.
pub fn spreadsheet_safe(text: &str) -> Cow<'_, str> {
    let is_formula = text.starts_with(FORMULA_STARTS) && text.parse::<f64>().is_err();
    if is_formula { format!("'{text}").into() } else { text.into() }
}
