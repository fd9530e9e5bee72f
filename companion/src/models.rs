//! Finds a model by its shipped name or its path.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use bundle::{Bundle, Card, Kind};

const SHIPPED: &[(&str, &[u8])] = include!(concat!(env!("OUT_DIR"), "/shipped.rs"));

/// Opens a shipped model, a bundle, or the best checkpoint in a run's folder.
pub fn open(model: &str) -> Result<Bundle> {
    if let Some((_, bytes)) = SHIPPED.iter().find(|(name, _)| *name == model) {
        return Ok(Bundle::from_bytes(bytes)?);
    }
    let path = Path::new(model);
    let path = if path.is_dir() { path.join(train::BEST) } else { path.into() };
    let bytes = std::fs::read(&path).with_context(|| {
        let names: Vec<&str> = SHIPPED.iter().map(|(name, _)| *name).collect();
        format!(
            "{} is not a shipped model ({}) or a readable file",
            path.display(),
            names.join(", ")
        )
    })?;
    Bundle::from_bytes(&bytes).with_context(|| path.display().to_string())
}

/// As [`open`], for a command that takes one kind of model.
pub fn open_kind(model: &str, kind: Kind) -> Result<Bundle> {
    let bundle = open(model)?;
    let (what, command) = match bundle.header.kind {
        Kind::Pathway => ("a pathway model", "next"),
        Kind::Forecast => ("a forecaster", "forecast"),
    };
    ensure!(bundle.header.kind == kind, "{model} is {what}, which `wardcast {command}` runs");
    Ok(bundle)
}

/// Says on standard error what the predictions rest on.
pub fn announce(card: &Card) {
    eprintln!("{} learned from {}. It is not a medical device.", card.name, card.learned_from);
}
