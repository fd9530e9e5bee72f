//! `wardcast measure`: times a device, and checks its results against the CPU's.

use std::path::PathBuf;
use std::time::Instant;

use anyhow::{Result, ensure};
use bundle::{Bundle, Precision};
use decoder::workload::{self, Workload};
use decoder::{
    Config, Dataset, Device, Example, Family, Model, NONE, Optimizer, Recipe, Rollout, Sequence,
    Target, key, weights,
};
use pollster::block_on;
use serde_json::json;
use train::{Job, Trainer};

use crate::device::DeviceArgs;
use crate::output;

/// Timed repeats, after one to warm up.
const REPEATS: usize = 5;

#[derive(clap::Args, Debug)]
#[command(after_help = "Example: wardcast measure sampling --device wgpu")]
pub struct Args {
    what: What,
    /// The model to use, with seeded random weights
    #[arg(long, default_value = "prism")]
    size: Size,
    /// Write to this file, and not to standard output
    #[arg(long, value_name = "FILE")]
    output: Option<PathBuf>,
    #[command(flatten)]
    device: DeviceArgs,
}

#[derive(clap::ValueEnum, Clone, Copy, Debug)]
enum What {
    /// Time 64 samples of 32 tokens after a prompt of 256, in int8
    Sampling,
    /// Time an AdamW step on 8 sequences of 512 tokens, in f32
    Training,
    /// Compare probabilities and training losses with the CPU's
    Agreement,
    /// Write the weights, for a peer to load
    Weights,
}

#[derive(clap::ValueEnum, Clone, Copy, Debug)]
enum Size {
    /// PRISM's GPT-2, with 10,000 tokens
    Prism,
    /// A Llama of the ICU forecaster's size, with 64 tokens
    Compact,
    /// SmolLM2-135M's shape, trained whole on 4 sequences of 256 tokens, in mixed precision
    Smollm2,
    /// The same with a LoRA adapter of rank 16
    Smollm2Lora,
}

impl Size {
    fn config(self) -> Config {
        let llama = |[layers, width, heads, kv_heads, hidden]: [usize; 5], tokens| {
            let family = Family::Llama { rope_base: 10_000.0 };
            Config { family, layers, width, heads, kv_heads, hidden, ..Config::prism(tokens) }
        };
        match self {
            Self::Prism => Config::prism(10_000),
            Self::Compact => llama([3, 96, 3, 3, 256], 64),
            Self::Smollm2 | Self::Smollm2Lora => llama([30, 576, 9, 3, 1536], 49_152),
        }
    }

    fn is_language_model(self) -> bool {
        matches!(self, Self::Smollm2 | Self::Smollm2Lora)
    }
}

pub fn run(args: &Args) -> Result<()> {
    let (bundle, device) = (workload::random_model(&args.size.config())?, args.device.open()?);
    let mut report = match args.what {
        What::Sampling => json!({ "milliseconds": time_sampling(&bundle, &device)? }),
        What::Training => {
            json!({ "milliseconds": median(train(args.size, &bundle, &device, false, 1 + REPEATS)?.1) })
        }
        What::Agreement => agreement(args.size, &bundle, &device)?,
        What::Weights => {
            return output::write(args.output.as_deref(), |out| {
                Ok(out.write_all(&bundle.to_bytes()?)?)
            });
        }
    };
    report["device"] = device.to_string().into();
    output::write(args.output.as_deref(), |out| Ok(writeln!(out, "{report}")?))
}

/// The median of the gaps between moments, without the first gap, in milliseconds.
fn median(moments: Vec<Instant>) -> f64 {
    let mut gaps: Vec<_> = moments.windows(2).skip(1).map(|pair| pair[1] - pair[0]).collect();
    gaps.sort();
    gaps[gaps.len() / 2].as_secs_f64() * 1e3
}

fn time_sampling(bundle: &Bundle, device: &Device) -> Result<f64> {
    let mut model = Model::load(&weights::export(bundle, Precision::Int8)?, device)?;
    let mut moments = vec![Instant::now()];
    for _ in 0..=REPEATS {
        block_on(Workload::default().run(&mut model))?;
        moments.push(Instant::now());
    }
    Ok(median(moments))
}

/// The same random sequences at every step.
struct Noise(Vec<Example>);

impl Dataset for Noise {
    fn batch(&self, _: usize) -> Vec<Example> {
        self.0.clone()
    }

    fn validation(&self) -> &[Example] {
        &self.0[..1]
    }
}

/// Each step's loss, and the moments before and after each step.
fn train(
    size: Size,
    model: &Bundle,
    device: &Device,
    one_sequence: bool,
    steps: usize,
) -> Result<(Vec<f32>, Vec<Instant>)> {
    let (classes, mixed_precision) =
        (size.config().outputs[0].size as u64, size.is_language_model());
    let (batch, length) = if mixed_precision { (4, 256) } else { (8, 512) };
    let batch = if one_sequence { 1 } else { batch };
    let adapter = Config { lora_rank: Some(16), ..size.config() };
    let adapter =
        matches!(size, Size::Smollm2Lora).then(|| workload::random_model(&adapter)).transpose()?;
    let example = |number| {
        let tokens: Vec<u32> =
            (0..=length as u64).map(|index| (key(number, index) % classes) as u32).collect();
        let target =
            |row| Target { output: 0, row, class: tokens[row + 1], weight: 1.0, bias: NONE };
        Example {
            sequence: Sequence::of_tokens(&tokens[..length]),
            targets: (0..length).map(target).collect(),
        }
    };
    let (optimizer, schedule) = (Optimizer::AdamW, decoder::Schedule::Constant);
    // The run stops before it would validate.
    let recipe = Recipe {
        steps: steps + 1,
        batch,
        optimizer,
        schedule,
        learning_rate: 5e-4,
        clip: 0.0,
        mixed_precision,
        ..Recipe::default()
    };
    let dataset = Noise((0..batch as u64).map(example).collect());
    let (start, base) =
        adapter.as_ref().map_or((model, None), |adapter| (adapter, Some(&model.weights)));
    let recompute = mixed_precision && !matches!(device, Device::Cpu);
    let job = Job { start, base, recipe: &recipe, dataset: &dataset, recompute };
    let mut trainer = Trainer::new(job, device, None)?;
    let mut moments = vec![Instant::now()];
    for _ in 0..steps {
        pollster::block_on(trainer.step())?;
        moments.push(Instant::now());
    }
    Ok((trainer.progress().recent_losses.clone(), moments))
}

fn agreement(size: Size, bundle: &Bundle, device: &Device) -> Result<serde_json::Value> {
    const TOLERANCE: f32 = 0.01;
    let int8 = weights::export(bundle, Precision::Int8)?;
    let prompt = Sequence::of_tokens(&(0..100).map(|index| index % 64).collect::<Vec<_>>());
    let rollout = Rollout { watch: (0..64).collect(), ..Rollout::of_tokens(prompt.len(), 7, 1) };
    let results = |device: &Device| -> Result<[Vec<f32>; 2]> {
        let sample =
            block_on(Model::load(&int8, device)?.sample(&prompt, &rollout, 0..1, None))?.remove(0);
        Ok([sample.watched, train(size, bundle, device, true, 3)?.0])
    };
    let (on_device, cpu) = (results(device)?, results(&Device::Cpu)?);
    let gap = |index: usize| {
        let gaps = on_device[index]
            .iter()
            .zip(&cpu[index])
            .map(|(actual, cpu)| (actual / cpu - 1.0).abs());
        gaps.max_by(f32::total_cmp)
            .filter(|_| on_device[index].len() == cpu[index].len())
            .unwrap_or(f32::NAN)
    };
    let report = json!({ "relative_gap": { "probabilities": gap(0), "training_losses": gap(1) } });
    ensure!(
        gap(0) < TOLERANCE && gap(1) < TOLERANCE,
        "{device} does not agree with the CPU: {report}"
    );
    Ok(report)
}
