//! The readers and the timeline, through the crate's public interface.

mod catalogue;
mod fhir;
mod formats;
mod meaning;
mod mimic;
mod properties;
mod published;
mod tables;
mod timeline;
mod writers;

use wardcast_record::read::{self, Import, Options};

const HEADER: &str = "patient,time,variable,value,unit\n";

fn try_read(text: &str) -> Result<Import, read::Error> {
    read::bytes("in.csv", text, &Options::default())
}

/// Reads rows of the events file.
fn read_rows(rows: &str) -> Import {
    try_read(&format!("{HEADER}{rows}")).unwrap()
}

/// Each event as `time variable value`.
fn listing(import: &Import) -> Vec<String> {
    let timelines = import.cohort.timelines.iter();
    let events =
        timelines.flat_map(|t| t.events.iter().map(|event| (t.clock.format(event.time), event)));
    events.map(|(time, event)| format!("{time} {} {}", event.variable, event.value)).collect()
}

/// Reads a file with a mapping, given as the lines after `format = 1`.
fn read_mapped(text: &str, mapping: &str) -> Result<Import, read::Error> {
    let mapping = read::Mapping::parse("mapping", &format!("format = 1\n{mapping}")).unwrap();
    read::bytes("in.csv", text, &Options { mapping, ..Options::default() })
}

/// The message with which a prediction would stop.
fn refusal(import: Result<Import, read::Error>) -> String {
    let import = import.and_then(|import| import.report.require_readable().map(|()| import));
    import.map(|import| listing(&import)).unwrap_err().to_string()
}

/// The events of an import that would not stop a prediction.
fn accepted(import: Result<Import, read::Error>) -> Vec<String> {
    let import = import.unwrap();
    import.report.require_readable().unwrap();
    listing(&import)
}

fn assert_noted(import: &Import, part: &str) {
    let notes = import.report.notes();
    assert!(notes.iter().any(|note| note.contains(part)), "no \"{part}\" in {notes:#?}");
}
