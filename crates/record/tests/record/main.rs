//! The readers and the timeline, through the crate's public interface.

mod catalogue;
mod formats;
mod published;
mod tables;
mod timeline;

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
