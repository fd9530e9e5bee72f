//! `wardcast calibrate`.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use appraise::Study;
use bundle::Kind;
use decoder::Device;
use forecast::{Forecaster, Schema};
use record::Split;

use crate::inspect::DataArgs;
use crate::{export, models};

#[derive(clap::Args, Debug)]
#[command(
    after_help = "Example: wardcast calibrate physionet-2019/ --model icu.safetensors --output icu.safetensors"
)]
pub struct Args {
    #[command(flatten)]
    data: DataArgs,
    /// A compact forecaster. Its task says which patients are the training and the validation ones
    #[arg(long)]
    model: String,
    /// The bundle to write
    #[arg(long, value_name = "FILE")]
    output: PathBuf,
}

pub fn run(args: &Args) -> Result<()> {
    let mut bundle = models::stored(&args.model)?;
    ensure!(bundle.header.kind == Kind::Forecast, "{} is not a compact forecaster", args.model);
    let mut schema = Schema::of(&bundle.header, Kind::Forecast)?;
    schema.channels.iter_mut().for_each(|channel| channel.widening = None);
    bundle.header.task = serde_json::to_value(&schema)?;
    let model = Forecaster::load(&bundle, &Device::Cpu)?;
    let study = Study::plain(&schema.task, &model, Split::Validation);
    let sets = study.divide(super::followed(&args.data, &schema.task)?)?;
    let mut calibrated = appraise::calibrate(&study, &sets)?;
    let widened = calibrated
        .channels
        .iter()
        .filter_map(|own| Some(format!("{} {:.2}", own.variable, own.widening?)));
    let widened: Vec<String> = widened.collect();
    ensure!(
        !widened.is_empty(),
        "too few validation patients have a target measured after an origin"
    );
    eprintln!(
        "On {} validation patients, the bands are widened by: {}",
        sets.scored.len(),
        widened.join(", ")
    );
    bundle.header.task = serde_json::to_value(&calibrated)?;
    calibrated.correlations =
        appraise::dependence(&Forecaster::load(&bundle, &Device::Cpu)?, &sets)?;
    eprintln!("Pairs of targets whose correlation was fitted: {}", calibrated.correlations.len());
    bundle.header.task = serde_json::to_value(calibrated)?;
    export::write(&bundle, &args.output)
}
