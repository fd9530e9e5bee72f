//! `wardcast simulate`.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
use rayon::prelude::*;
use record::Timeline;
use simulate::{Simulator, chest_pain};

use crate::{memory, output, provenance};

#[derive(clap::Args, Debug)]
#[command(after_help = "Example: wardcast simulate chest-pain --patients 500 --output visits.csv")]
pub struct Args {
    #[arg(default_value = "chest-pain")]
    cohort: Cohort,
    #[arg(long, visible_alias = "samples", default_value_t = 1000)]
    patients: u32,
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// Who comes with chest pain [default: general]
    #[arg(long)]
    population: Option<Population>,
    #[arg(long, default_value = "events")]
    layout: Layout,
    /// The events file, or a new folder for MIMIC-IV's tables [default: standard output]
    #[arg(long, value_name = "PATH")]
    output: Option<PathBuf>,
}

#[derive(clap::ValueEnum, Clone, Copy, Debug, PartialEq)]
enum Cohort {
    /// Emergency visits, with time in hours
    ChestPain,
    /// Blood counts through one line of therapy, with time in weeks
    LungCancer,
    /// Cognitive scores, with time in months
    Alzheimers,
}

#[derive(clap::ValueEnum, Clone, Copy, Debug)]
enum Population {
    /// A general emergency department
    General,
    /// A mix rich in rare disease
    Enriched,
}

#[derive(clap::ValueEnum, Clone, Copy, Debug, PartialEq)]
enum Layout {
    Events,
    MimicIv,
}

pub fn run(args: &Args) -> Result<()> {
    let Args { cohort, patients, seed, layout, .. } = *args;
    ensure!(
        cohort == Cohort::ChestPain || (args.population.is_none() && layout == Layout::Events),
        "--population and --layout are for chest-pain only"
    );
    let population = match args.population {
        None | Some(Population::General) => chest_pain::Population::General,
        Some(Population::Enriched) => chest_pain::Population::Enriched,
    };
    if layout == Layout::MimicIv {
        let Some(folder) = &args.output else { bail!("--layout mimic-iv needs --output FOLDER") };
        let fill = |folder: &Path| {
            simulate::mimic::write(folder, seed, patients.into(), population)?;
            provenance::seal(folder)
        };
        return output::new_folder(folder, fill);
    }
    let simulator = match cohort {
        Cohort::ChestPain => Simulator::ChestPain(population),
        Cohort::LungCancer => Simulator::LungCancer,
        Cohort::Alzheimers => Simulator::Alzheimers,
    };
    let patient = |number: u64| simulator.patient(seed, number);
    let bytes = size_of_val(&patient(0).events[..]) as f64 * f64::from(patients);
    memory::require(bytes, "simulate fewer patients")?;
    let timelines: Vec<Timeline> = (0..patients.into()).into_par_iter().map(patient).collect();
    output::write(args.output.as_deref(), |out| Ok(record::write_events(&timelines, out)?))
}
