//! The chest-pain model, and a short way to write cases for it.

use std::sync::LazyLock;

use bundle::Bundle;
use record::{Clock, Timeline, catalogue, read};
use wardcast_pathway::Model;

/// The shipped bundle, or the retrained one that `WARDCAST_CHEST_PAIN` names.
pub static BUNDLE: LazyLock<Bundle> = LazyLock::new(|| {
    let shipped =
        concat!(env!("CARGO_MANIFEST_DIR"), "/../../public/models/chest-pain.safetensors");
    let path = std::env::var("WARDCAST_CHEST_PAIN").unwrap_or_else(|_| shipped.into());
    Bundle::from_bytes(&std::fs::read(path).unwrap()).unwrap()
});

pub fn model() -> Model {
    Model::open(&BUNDLE, &decoder::Device::Cpu).unwrap()
}

/// Reads `Age=60; Pain=sharp,pleuritic; ECG=normal@0.1`. With no `@`, the time is 0.
pub fn case(text: &str) -> Timeline {
    let mut events = Vec::new();
    for entry in text.split(';').map(str::trim).filter(|entry| !entry.is_empty()) {
        let (entry, time) = entry.split_once('@').unwrap_or((entry, "0"));
        let (variable, values) = entry.split_once('=').unwrap();
        let unit = catalogue().get(variable).and_then(|entry| entry.unit.as_deref());
        for value in values.split(',') {
            let found =
                read::finding(time.parse().unwrap(), variable, value, unit.unwrap_or_default());
            events.extend(found.unwrap());
        }
    }
    Timeline::new("case", Clock::Numbers, events)
}
