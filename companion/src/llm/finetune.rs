//! `wardcast finetune` from a language model.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use bundle::{Header, Kind};
use decoder::{Config, Device};
use forecast::{Forecaster, Task};
use record::Timeline;
use serde_json::json;
use text::{Conversations, Message, TextDataset};
use train::{Job, Memory};

use crate::terminal::say;
use crate::training::{Session, begun_earlier, conclude, report_left_out};
use crate::{memory, models, output, pretrained};

/// Beside the examples: the task and its variables, which `wardcast import` needs.
pub const HEADER: &str = "forecaster.json";

/// Activations that would take more than this are computed again on the way back.
const MOST_ACTIVATION_BYTES: f64 = 4e9;

#[derive(clap::Args, Debug, Default, PartialEq)]
#[group(id = "llm")]
pub struct Args {
    /// The rank of the LoRA adapter, in place of the task's; 0 trains every weight
    #[arg(long, value_name = "RANK")]
    lora_rank: Option<usize>,
    /// A compact forecaster whose ablations teach which inputs matter [default: train one first]
    #[arg(long, value_name = "MODEL")]
    teacher: Option<String>,
    /// Save memory by computing activations twice [default: if they would take over 4 GB]
    #[arg(long)]
    recompute: bool,
    /// Do not train, and write the examples to this folder for Hugging Face's TRL
    #[arg(long, value_name = "FOLDER")]
    examples: Option<PathBuf>,
}

pub fn run(session: &Session, args: &Args, from: &str) -> Result<()> {
    ensure!(session.task.kind == Kind::Forecast, "a language model takes only a forecast task");
    let mut task = crate::forecast::parse(&session.task)?;
    let folder = session.folder(&format!("{}-text", task.card.name));
    let timelines = crate::forecast::training_data(session, &mut task)?;
    let base = pretrained::open(from)?;
    let mut settings = task.text.unwrap_or_default();
    settings.steps = session.args.steps.unwrap_or(settings.steps);
    settings.lora_rank = args.lora_rank.unwrap_or(settings.lora_rank);
    let (rank, positions) = (settings.lora_rank, settings.context.min(base.config.positions));
    // Examples for TRL are all held at once, and no weight learns here.
    let (batch, learning_rank) = match args.examples {
        Some(_) => (settings.batch.saturating_mul(settings.steps), 1),
        None => (settings.batch, rank),
    };
    let lora_rank = Some(learning_rank).filter(|&rank| rank > 0);
    let learning = Config { lora_rank, positions, ..base.config.clone() };
    memory::require_task(&learning, batch, &session.device)?;

    let teacher = match &args.teacher {
        Some(name) => {
            Some(Forecaster::load(&models::stored(name)?, &Device::Cpu).context("--teacher")?)
        }
        None => teacher(session, &task, &timelines, &folder.join("teacher"))?,
    };
    let Some(teacher) = teacher else {
        say!("Paused while training the teacher. The same command carries on.");
        return Ok(());
    };

    task.recipe.seed = session.recipe(&task.recipe).seed;
    task.text = Some(settings);
    let mut source = Conversations::new(task, timelines, &base, teacher)?;
    if let Some(begun) = begun_earlier(&folder, Kind::TextForecast) {
        source.schema = source.schema.as_begun(&begun)?;
    }
    report_left_out(&source.schema.left_out, crate::forecast::AS_INPUT);
    let (header, recipe) = (base.header(&source.schema)?, &source.recipe);
    if let Some(folder) = &args.examples {
        return write_examples(folder, &source, &header);
    }

    let (start, base) = match rank {
        0 => (base.into_bundle(&header), None),
        rank => (base.adapter(header, rank, recipe.seed)?, Some(base.weights)),
    };
    let (dataset, base) = (&TextDataset::new(&source)?, base.as_ref());
    let mut job = Job { start: &start, base, recipe, dataset, recompute: false };
    job.recompute =
        args.recompute || Memory::of(&job, &session.device)?.activations > MOST_ACTIVATION_BYTES;
    let memory = Memory::of(&job, &session.device)?;
    let [total, weights, learning, activations] =
        [memory.total(), memory.weights, memory.learning, memory.activations]
            .map(|bytes| bytes / 1e9);
    say!(
        "This needs about {total:.1} GB: {weights:.1} for weights, {learning:.1} for gradients and \
         the optimizer, and {activations:.1} for activations{}.",
        if job.recompute { ", which are recomputed" } else { "" }
    );
    conclude(job, &folder, &session.work(job, &folder)?)
}

/// A compact forecaster for the same task, or `None` if its run was paused.
fn teacher(
    session: &Session,
    task: &Task,
    timelines: &[Timeline],
    folder: &Path,
) -> Result<Option<Forecaster>> {
    say!("First comes a compact forecaster, whose ablations teach which inputs matter.");
    session.check_size(task.least_decoder(), task.recipe.batch)?;
    let begun = begun_earlier(folder, Kind::Forecast);
    let (start, examples) =
        forecast::prepare(task.clone(), timelines.to_vec(), None, begun.as_ref())?;
    let (recipe, dataset) = (&task.recipe, &examples);
    let job = Job { start: &start, base: None, recipe, dataset, recompute: false };
    if session.work(job, folder)?.step < recipe.steps {
        return Ok(None);
    }
    Ok(Some(Forecaster::load(&models::stored(&folder.to_string_lossy())?, &Device::Cpu)?))
}

/// One line for each answer, with the turns before it as its prompt.
fn write_examples(folder: &Path, source: &Conversations, header: &Header) -> Result<()> {
    let training = (0..source.recipe.steps).map(|step| source.batch(step));
    let training: Vec<Vec<Message>> = training.collect::<Result<Vec<_>, _>>()?.concat();
    for (name, conversations) in
        [("train.jsonl", training), ("validation.jsonl", source.validation_examples()?)]
    {
        output::write(Some(&folder.join(name)), |out| {
            for turns in &conversations {
                for at in (1..turns.len()).step_by(2) {
                    writeln!(
                        out,
                        "{}",
                        json!({ "prompt": turns[..at], "completion": [turns[at]] })
                    )?;
                }
            }
            Ok(())
        })?;
    }
    output::write(Some(&folder.join(HEADER)), |out| Ok(serde_json::to_writer(out, header)?))?;
    say!("Wrote the examples to {}. They are your patients' records, as text.", folder.display());
    Ok(())
}
