//! Gives each input to the reader for a file that is called as `WARDCAST_FUZZ` says.

#![no_main]

use std::sync::LazyLock;

use record::read::{self, Mapping, Options};

static NAME: LazyLock<String> =
    LazyLock::new(|| std::env::var("WARDCAST_FUZZ").unwrap_or_default());

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if NAME.ends_with(".safetensors") {
        if let Ok(bundle) = bundle::Bundle::from_bytes(bytes) {
            bundle.weights.values().for_each(|weight| drop(weight.widened()));
        }
    } else if NAME.ends_with(".toml") {
        drop(Mapping::parse(&NAME, &String::from_utf8_lossy(bytes)));
    } else if let Ok(read::Import { report, .. }) = read::bytes(&NAME, bytes, &Options::default()) {
        assert_eq!(report.rows_kept + report.rejected.len(), report.rows_read);
    }
});
