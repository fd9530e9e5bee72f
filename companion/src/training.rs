//! `wardcast train` and `wardcast finetune`.

use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::Result;
use bundle::{Bundle, Kind};
use decoder::{Curriculum, Device, Recipe};
use train::{Job, Progress};

use crate::device::DeviceArgs;
use crate::inspect::DataArgs;
use crate::{forecast, models, output, pathway, task};

#[derive(clap::Args, Debug)]
#[command(after_help = "Example: wardcast train physionet-2019/ --task icu\n\n\
    A run that was stopped or killed carries on when the same command is given again.")]
pub struct TrainArgs {
    #[command(flatten)]
    pub run: Args,
}

#[derive(clap::Args, Debug)]
#[command(after_help = "Example: wardcast finetune labs.csv --task creatinine.toml --from icu")]
pub struct FinetuneArgs {
    #[command(flatten)]
    pub run: Args,
    /// The shipped model, bundle or checkpoint to start from
    #[arg(long, value_name = "MODEL")]
    pub from: String,
}

#[derive(clap::Args, Debug)]
pub struct Args {
    #[command(flatten)]
    pub data: DataArgs,
    /// A shipped task's name, or a task file
    #[arg(long)]
    task: String,
    /// The folder for checkpoints [default: runs/NAME]
    #[arg(long, value_name = "FOLDER")]
    output: Option<PathBuf>,
    /// Train for this many steps, in place of the task's
    #[arg(long)]
    steps: Option<usize>,
    /// The seed, in place of the task's
    #[arg(long)]
    seed: Option<u64>,
    /// Save and pause after this long
    #[arg(long)]
    minutes: Option<f64>,
    #[command(flatten)]
    device: DeviceArgs,
}

/// What each kind of model needs to start a run.
pub struct Session<'a> {
    pub args: &'a Args,
    pub task: task::TaskFile,
    /// The model to adapt, if any.
    pub from: Option<Bundle>,
    device: Device,
    began: Instant,
}

pub fn run(args: &Args, from: Option<&str>) -> Result<()> {
    let (began, device, task) =
        (Instant::now(), args.device.open_for_training()?, task::open(&args.task)?);
    let from = from.map(|from| models::open_kind(from, task.kind)).transpose()?;
    let session = Session { args, task, from, device, began };
    match session.task.kind {
        Kind::Forecast => forecast::train(&session),
        Kind::Pathway => pathway::train(&session),
    }
}

impl Session<'_> {
    /// A task's recipe, with what the command line changes.
    pub fn recipe(&self, own: &Recipe) -> Recipe {
        let (steps, seed) =
            (self.args.steps.unwrap_or(own.steps), self.args.seed.unwrap_or(own.seed));
        Recipe { steps, seed, ..own.clone() }
    }

    pub fn folder(&self, start: &Bundle) -> PathBuf {
        let name = start.header.card.name.replace(|c: char| !c.is_alphanumeric(), "-");
        self.args.output.clone().unwrap_or_else(|| Path::new("runs").join(name))
    }

    /// Trains with progress on standard error, and prints the table of losses.
    pub fn fit(
        &self,
        start: &Bundle,
        recipe: &Recipe,
        curriculum: &dyn Curriculum,
    ) -> Result<Progress> {
        let folder = self.folder(start);
        let weights: usize =
            start.weights.values().map(|weight| weight.shape().iter().product::<usize>()).sum();
        eprintln!(
            "Training {:.2} million weights on {}, in {}",
            weights as f64 / 1e6,
            self.device,
            folder.display()
        );
        let bar = output::progress_bar(recipe.steps);
        let mut first = None;
        let mut watch = |progress: &Progress| {
            bar.set_position(progress.step as u64);
            let Some((since, step, rows)) = first else {
                first = Some((Instant::now(), progress.step, progress.rows));
                bar.reset_eta();
                if progress.step > 0 {
                    bar.suspend(|| eprintln!("Resuming after step {}", progress.step));
                }
                return ControlFlow::Continue(());
            };
            let seconds = since.elapsed().as_secs_f64();
            let speed =
                format!("{:.0} positions a second", (progress.rows - rows) as f64 / seconds);
            if let Some(loss) = progress.recent_losses.last() {
                bar.set_message(format!("loss {loss:.3}, {speed}"));
            } else if let Some(last) = progress.validations.last() {
                let minutes =
                    (recipe.steps - last.step) as f64 * seconds / (last.step - step) as f64 / 60.0;
                let losses = format!(
                    "training loss {:.4}, validation loss {:.4}",
                    last.training_loss, last.loss
                );
                bar.suspend(|| {
                    eprintln!("Step {}: {losses}; {speed}, {minutes:.0} min left", last.step)
                });
            }
            match self.args.minutes {
                Some(minutes) if self.began.elapsed().as_secs_f64() > 60.0 * minutes => {
                    ControlFlow::Break(())
                }
                _ => ControlFlow::Continue(()),
            }
        };
        let progress = train::run(
            Job { start, recipe, curriculum, folder: &folder },
            &self.device,
            &mut watch,
        );
        bar.finish_and_clear();
        let progress = progress?;
        output::write(None, |out| {
            writeln!(out, "step,training_loss,validation_loss,validation_perplexity")?;
            for row in &progress.validations {
                writeln!(
                    out,
                    "{},{:.4},{:.4},{:.3}",
                    row.step,
                    row.training_loss,
                    row.loss,
                    row.loss.exp()
                )?;
            }
            Ok(())
        })?;
        match progress.best() {
            Some(best) if progress.step == recipe.steps => eprintln!(
                "The best checkpoint is that of step {}. To bundle it: wardcast export {} --output FILE",
                best.step,
                folder.display()
            ),
            _ => eprintln!("Paused after step {}. The same command carries on.", progress.step),
        }
        Ok(progress)
    }
}
