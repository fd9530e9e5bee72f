//! `wardcast train` and `wardcast finetune`.

use std::fs;
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use bundle::{Bundle, Card, Header, Kind};
use decoder::{Config, Dataset, Device, Recipe};
use record::screen::Suspect;
use train::{Job, Memory, Progress, Validation};

use crate::device::DeviceArgs;
use crate::inspect::DataArgs;
use crate::terminal::say;
use crate::{
    forecast, llm, memory, models, output, pathway, pretrained, provenance, run_folder, task,
};

#[derive(clap::Args, Debug)]
#[command(after_help = "Example: wardcast train physionet-2019/ --task icu\n\n\
    A run that was stopped or killed carries on when the same command is given again.")]
pub struct TrainArgs {
    #[command(flatten)]
    pub run: Args,
}

#[derive(clap::Args, Debug)]
#[command(after_help = "Examples:\n  \
    wardcast finetune labs.csv --task creatinine.toml --from icu\n  \
    wardcast finetune cohort.csv --task alzheimers --from HuggingFaceTB/SmolLM2-135M-Instruct")]
pub struct FinetuneArgs {
    #[command(flatten)]
    pub run: Args,
    /// A shipped model, a bundle, a checkpoint, or a Llama or Mistral by hub name or folder
    #[arg(long, value_name = "MODEL")]
    pub from: String,
    #[command(flatten, next_help_heading = "Language models")]
    pub llm: llm::finetune::Args,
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
    pub steps: Option<usize>,
    /// The seed, in place of the task's
    #[arg(long)]
    seed: Option<u64>,
    /// Save and pause after this long
    #[arg(long)]
    minutes: Option<f64>,
    #[command(flatten)]
    device: DeviceArgs,
    #[command(flatten)]
    provenance: provenance::Args,
}

/// What each kind of model needs to start a run.
pub struct Session<'a> {
    pub args: &'a Args,
    pub task: task::TaskFile,
    /// The model to adapt, if any.
    pub from: Option<Bundle>,
    pub device: Device,
    began: Instant,
}

pub fn train(args: &Args) -> Result<()> {
    Session::new(args)?.train()
}

pub fn finetune(args: &FinetuneArgs) -> Result<()> {
    let session = Session::new(&args.run)?;
    if pretrained::is_foreign(&args.from) {
        return llm::finetune::run(&session, &args.llm, &args.from);
    }
    let from = models::open_kind(&args.from, session.task.kind)?;
    if from.header.kind == Kind::TextForecast {
        return llm::finetune::run(&session, &args.llm, &args.from);
    }
    ensure!(
        args.llm == Default::default(),
        "{} is not a language model, and takes none of their options",
        args.from
    );
    Session { from: Some(from), ..session }.train()
}

impl<'a> Session<'a> {
    fn new(args: &'a Args) -> Result<Self> {
        let (began, device) = (Instant::now(), args.device.open_for_training()?);
        Ok(Self { args, task: task::open(&args.task)?, from: None, device, began })
    }

    fn train(&self) -> Result<()> {
        match self.task.kind {
            Kind::Forecast | Kind::TextForecast => forecast::train(self),
            Kind::Pathway => pathway::train(self),
        }
    }

    /// A task's recipe, with what the command line changes.
    pub fn recipe(&self, of_task: &Recipe) -> Recipe {
        let (steps, seed) =
            (self.args.steps.unwrap_or(of_task.steps), self.args.seed.unwrap_or(of_task.seed));
        Recipe { steps, seed, ..of_task.clone() }
    }

    /// Refuses a task that cannot fit in memory. `config` is its decoder, unless it adapts another.
    pub fn check_size(&self, config: Config, batch: usize) -> Result<()> {
        let config = self.from.as_ref().map_or(Ok(config), |from| Config::of(&from.header))?;
        memory::require_task(&config, batch, &self.device).with_context(|| self.task.name.clone())
    }

    /// Makes the task's card true of this run.
    pub fn describe(&self, card: &mut Card, simulated: bool) {
        let shipped = self.args.provenance.shipped;
        provenance::describe(card, simulated, shipped || !self.task.is_shipped);
        if !shipped {
            provenance::rename(card);
        }
    }

    /// The run's folder, for a task of this name.
    pub fn folder(&self, name: &str) -> PathBuf {
        let name = name.replace(|c: char| !c.is_alphanumeric(), "-");
        self.args.output.clone().unwrap_or_else(|| Path::new("runs").join(name))
    }

    /// Trains a whole model in the run's folder, and prints the table of losses.
    pub fn fit(
        &self,
        folder: &Path,
        start: &Bundle,
        recipe: &Recipe,
        dataset: &dyn Dataset,
    ) -> Result<Progress> {
        let job = Job { start, base: None, recipe, dataset, recompute: false };
        let progress = self.work(job, folder)?;
        conclude(job, folder, &progress)?;
        Ok(progress)
    }

    /// Trains with progress on standard error, until the job ends or the time is up.
    pub fn work(&self, job: Job, folder: &Path) -> Result<Progress> {
        if matches!(self.device, Device::Cpu) {
            memory::require(Memory::of(&job, &self.device)?.total(), memory::SMALLER_TASK)?;
        }
        let (recipe, sizes) = (job.recipe, job.start.weights.values().map(|weight| weight.shape()));
        let millions = sizes.map(|[rows, columns]| rows * columns).sum::<usize>() as f64 / 1e6;
        say!("Training {millions:.2} million weights on {}, in {}", self.device, folder.display());
        let bar = output::progress_bar(recipe.steps);
        let mut first = None;
        let watch = |progress: &Progress| {
            bar.set_position(progress.step as u64);
            let Some((since, step, rows)) = first else {
                first = Some((Instant::now(), progress.step, progress.rows));
                bar.reset_eta();
                if progress.step > 0 {
                    bar.suspend(|| say!("Resuming after step {}", progress.step));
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
                    say!("Step {}: {losses}; {speed}, {minutes:.0} min left", last.step)
                });
            }
            match self.args.minutes {
                Some(minutes) if self.began.elapsed().as_secs_f64() > 60.0 * minutes => {
                    ControlFlow::Break(())
                }
                _ => ControlFlow::Continue(()),
            }
        };
        let progress = run_folder::train(job, folder, &self.device, watch);
        bar.finish_and_clear();
        progress
    }
}

/// The header of the run in this folder, if an earlier release began it. The trainer reports a
/// checkpoint that cannot be read.
pub fn begun_earlier(folder: &Path, kind: Kind) -> Option<Header> {
    let header = Bundle::from_bytes(&fs::read(folder.join(run_folder::LAST)).ok()?).ok()?.header;
    (header.kind == kind && provenance::is_unchecked(&header)).then_some(header)
}

/// Says which variables were left out of training. `remedy` is how a task names one as an input.
pub fn report_left_out(suspects: &[Suspect], remedy: &str) {
    let mut suspects = Vec::from_iter(suspects);
    suspects.sort_by_key(|suspect| suspect.reason);
    for alike in suspects.chunk_by(|a, b| a.reason == b.reason) {
        let names: Vec<&str> = alike.iter().map(|suspect| suspect.variable.as_str()).collect();
        say!(
            "Left out of training, since {}: {}. To learn from one, {remedy}.",
            alike[0].reason,
            names.join(", ")
        );
    }
}

/// Prints the table of losses, and says what comes next.
pub fn conclude(job: Job, folder: &Path, progress: &Progress) -> Result<()> {
    output::write(None, |out| {
        writeln!(out, "step,training_loss,validation_loss,validation_perplexity")?;
        for &Validation { step, training_loss, loss } in &progress.validations {
            writeln!(out, "{step},{training_loss:.4},{loss:.4},{:.3}", loss.exp())?;
        }
        Ok(())
    })?;
    match progress.best() {
        Some(best) if progress.step == job.recipe.steps => say!(
            "The best checkpoint is that of step {}. To bundle it: wardcast export {} --output FILE",
            best.step,
            folder.display()
        ),
        _ => say!("Paused after step {}. The same command carries on.", progress.step),
    }
    Ok(())
}
