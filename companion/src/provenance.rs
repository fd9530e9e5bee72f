//! What a card may say of a model's name and patients. The data decides, and no task overrules it.

use std::fs::{self, File};
use std::path::Path;

use anyhow::{Context, Result};
use bundle::{Card, Header, Patients};
use rayon::prelude::*;
use record::Timeline;
use record::catalogue::name_key;
use walkdir::WalkDir;

use crate::models;
use crate::terminal::say;

/// Beside simulated tables: a hash of them all.
const SEAL: &str = ".simulated";

#[derive(clap::Args, Clone, Copy, Debug)]
#[group(id = "provenance")]
pub struct Args {
    /// Rebuild a shipped model: keep its name, and its task's account of the data
    #[arg(long, hide_short_help = true)]
    pub shipped: bool,
}

/// Marks a folder's tables as simulated, for as long as none is changed or added.
pub fn seal(folder: &Path) -> Result<()> {
    Ok(fs::write(folder.join(SEAL), hash(folder)?)?)
}

fn hash(folder: &Path) -> Result<String> {
    let mut hasher = blake3::Hasher::new();
    for entry in WalkDir::new(folder).follow_links(true).sort_by_file_name() {
        let entry = entry?;
        if entry.file_type().is_file() && entry.file_name() != SEAL {
            hasher.update_reader(File::open(entry.path())?)?;
        }
    }
    Ok(hasher.finalize().to_string())
}

/// Whether `wardcast simulate` wrote all these patients, who were read from `data`.
pub fn is_simulated(data: &Path, timelines: &[Timeline]) -> Result<bool> {
    // MIMIC-IV is also read from the folder above `hosp`.
    let entries = WalkDir::new(data).max_depth(2).into_iter().flatten();
    let Some(seal) = entries.into_iter().find(|entry| entry.file_name() == SEAL) else {
        return Ok(timelines.par_iter().all(simulate::is_simulated));
    };
    let compare = || -> Result<bool> { Ok(fs::read(seal.path())? == hash(data)?.as_bytes()) };
    compare().with_context(|| format!("cannot read {}", data.display()))
}

/// Makes a task's card true of the data. `vouched` is whether it was written for this data, as a
/// shipped task's was not.
pub fn describe(card: &mut Card, simulated: bool, vouched: bool) {
    let claimed = card.learned_from;
    card.learned_from = match claimed {
        _ if simulated => Patients::Simulated,
        Patients::Real if vouched => Patients::Real,
        _ => Patients::Unstated,
    };
    if claimed != card.learned_from && claimed != Patients::Unstated {
        say!(
            "The task's card was written for {claimed}. The model's will say that it learned from {}.",
            card.learned_from
        );
        card.data.clear();
        if claimed == Patients::Simulated {
            card.limits.clear();
        }
    }
}

/// Changes a name that is a shipped model's, or would be for a text forecaster.
pub fn rename(card: &mut Card) {
    let names = [name_key(&card.name), name_key(&format!("{}-text", card.name))];
    if models::SHIPPED.iter().any(|(shipped, _)| names.contains(&name_key(shipped))) {
        card.name += "-custom";
    }
}

/// Whether version 0.3 or an earlier one trained this model. Those took a task's card on trust, and
/// let a bin be one patient's.
pub fn is_unchecked(header: &Header) -> bool {
    header.task["fewest_patients"].is_null()
}

/// For a model that has learned from data which nobody has shown to be simulated.
pub fn withdraw_claim(card: &mut Card) {
    if card.learned_from == Patients::Simulated {
        card.learned_from = Patients::Unstated;
        card.data.clear();
    }
}
