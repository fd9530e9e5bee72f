//! `wardcast export`.

use std::path::PathBuf;

use anyhow::Result;
use bundle::{Patients, Precision};

use crate::{models, output};

#[derive(clap::Args, Debug)]
#[command(after_help = "Example: wardcast export runs/icu --output icu.safetensors")]
pub struct Args {
    /// A run's folder, a checkpoint or a bundle
    model: String,
    /// The bundle to write
    #[arg(long, value_name = "FILE")]
    output: PathBuf,
    /// How finely to store the weights. int8 is the smallest, and the fastest to run
    #[arg(long, default_value = "int8")]
    precision: Choice,
}

#[derive(clap::ValueEnum, Clone, Copy, Debug)]
enum Choice {
    Int8,
    F16,
    F32,
}

pub fn run(args: &Args) -> Result<()> {
    let precision = match args.precision {
        Choice::Int8 => Precision::Int8,
        Choice::F16 => Precision::F16,
        Choice::F32 => Precision::F32,
    };
    let bundle = decoder::weights::export(&models::open(&args.model)?, precision)?;
    let bytes = bundle.to_bytes()?;
    output::write(Some(&args.output), |out| Ok(out.write_all(&bytes)?))?;
    eprintln!("Wrote {} ({:.1} MB)", args.output.display(), bytes.len() as f64 / 1e6);
    if bundle.header.card.learned_from == Patients::Real {
        eprintln!(
            "Weights and vocabulary can carry patient data. Share this file only as you would the records."
        );
    }
    Ok(())
}
