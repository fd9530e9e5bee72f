//! The one training loop. It knows the decoder and plain examples, and nothing about patients.
//!
//! A [`Trainer`] advances a step at a time, and hands its checkpoints to the caller as bytes. It
//! has no files, clock or threads of its own. On the CPU a run that carries on from a checkpoint
//! ends with the same bits as if it had never stopped, on any number of threads.

mod checkpoint;
mod gradients;
mod loss;
mod memory;
mod optimizer;
mod state;
mod trainer;

use bundle::{Bundle, Tensors};
use decoder::{Config, Dataset, Device, Recipe};
use serde::{Deserialize, Serialize};

pub use gradients::on_cpu as gradients;
pub use memory::Memory;
pub use trainer::Trainer;

/// One training run.
#[derive(Clone, Copy)]
pub struct Job<'a> {
    /// The model to start from, whose header the checkpoints keep.
    pub start: &'a Bundle,
    /// The frozen model, if `start` is an adapter.
    pub base: Option<&'a Tensors>,
    pub recipe: &'a Recipe,
    pub dataset: &'a dyn Dataset,
    /// Keep only each block's input, and compute the rest again on the way back. That saves most
    /// of the activations' memory, and takes up to half as long again.
    pub recompute: bool,
}

/// The rows that go forward and back together. A batch's gradient is accumulated over such shards.
fn shard_rows(config: &Config, device: &Device) -> usize {
    match device {
        // These keep a core's activations near its caches, and give each core a share of a small batch.
        Device::Cpu if config.width > 256 => 512,
        Device::Cpu => 1024,
        _ => ((1 << 24) / config.width).min(16_384),
    }
}

/// How far a run has come.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Progress {
    /// Steps done.
    pub step: usize,
    /// Positions and questions read.
    pub rows: u64,
    /// The loss of each step since the last validation.
    pub recent_losses: Vec<f32>,
    pub validations: Vec<Validation>,
}

/// The losses at one point of a run.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Validation {
    pub step: usize,
    /// The mean over the steps since the validation before.
    pub training_loss: f32,
    pub loss: f32,
}

impl Progress {
    /// The validation with the lowest loss.
    pub fn best(&self) -> Option<&Validation> {
        self.validations.iter().min_by(|a, b| a.loss.total_cmp(&b.loss))
    }
}

/// Why a run could not go on.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Model(#[from] decoder::Error),
    #[error(transparent)]
    Checkpoint(#[from] bundle::Error),
    #[error("it is of a run with other data or settings")]
    OtherRun,
    #[error("the recipe is unusable: {0}")]
    Recipe(&'static str),
    #[error("the {0} examples hold nothing to predict: more patients or longer records are needed")]
    NoTargets(&'static str),
    #[error(
        "the loss diverged at step {0}; the last good checkpoint is kept. Try a lower learning rate"
    )]
    Diverged(usize),
    #[error("this build cannot train on {0}")]
    Device(String),
}
