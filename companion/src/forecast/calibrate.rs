//! `wardcast calibrate`.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use appraise::Study;
use bundle::Kind;
use decoder::Device;
use forecast::{Channel, Forecaster, Schema};
use record::Split;

use crate::inspect::DataArgs;
use crate::terminal::say;
use crate::{export, models, provenance};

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
    #[command(flatten)]
    provenance: provenance::Args,
}

pub fn run(args: &Args) -> Result<()> {
    let mut bundle = models::stored(&args.model)?;
    ensure!(bundle.header.kind == Kind::Forecast, "{} is not a compact forecaster", args.model);
    let mut schema = Schema::of(&bundle.header, Kind::Forecast)?;
    schema.channels.iter_mut().for_each(Channel::drop_calibration);
    bundle.header.task = serde_json::to_value(&schema)?;
    let model = Forecaster::load(&bundle, &Device::Cpu)?;
    let study = Study::plain(&schema.task, &model, Split::Validation);
    let import = super::load(&args.data, &schema.task)?;
    if !provenance::is_simulated(&args.data.data, &import.cohort.timelines)? {
        provenance::withdraw_claim(&mut bundle.header.card);
    }
    if !args.provenance.shipped {
        provenance::rename(&mut bundle.header.card);
    }
    let sets = study.divide(super::followed(import))?;
    let calibrated = appraise::calibrate(&study, &sets)?;
    let widened = listed(&calibrated, |channel| channel.widening);
    ensure!(
        !widened.is_empty(),
        "too few validation patients have a target measured after an origin"
    );
    say!("On {} validation patients, the bands are widened by: {}", sets.scored.len(), widened);
    bundle.header.task = serde_json::to_value(&calibrated)?;
    let model = Forecaster::load(&bundle, &Device::Cpu)?;
    let mut calibrated = appraise::persist(&Study { model: &model, ..study }, &sets)?;
    say!("The samples' persistence: {}", listed(&calibrated, |channel| channel.persistence));
    calibrated.correlations = appraise::dependence(&model, &sets)?;
    say!("Pairs of targets whose correlation was fitted: {}", calibrated.correlations.len());
    bundle.header.task = serde_json::to_value(calibrated)?;
    export::write(bundle, &args.output)
}

/// Each variable that has a `figure`, with it.
fn listed(schema: &Schema, figure: fn(&Channel) -> Option<f64>) -> String {
    let entry = |channel: &Channel| Some(format!("{} {:.2}", channel.variable, figure(channel)?));
    Vec::from_iter(schema.channels.iter().filter_map(entry)).join(", ")
}
