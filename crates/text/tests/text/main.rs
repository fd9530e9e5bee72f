//! The text forecaster, on the tiny checkpoints that `bench/make_text_fixtures.py` writes.
//!
//! The tests named `smollm2` need that model's folder in `WARDCAST_SMOLLM2`.

mod answers;
mod reference;

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use wardcast_text::Pretrained;

fn fixture(name: &str) -> PathBuf {
    match name {
        "smollm2" => std::env::var_os("WARDCAST_SMOLLM2").expect("WARDCAST_SMOLLM2").into(),
        _ => Path::new("tests/fixtures").join(name),
    }
}

fn files(folder: &str) -> impl Fn(&str) -> std::io::Result<Option<Vec<u8>>> {
    move |name| match std::fs::read(fixture(folder).join(name)) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        read => read.map(Some),
    }
}

fn pretrained(name: &str) -> Pretrained {
    Pretrained::read(name.into(), &files(name), None).unwrap()
}
