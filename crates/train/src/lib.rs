//! The one training loop. It knows the decoder and plain examples, and nothing about patients.
//!
//! A run lives in a folder. [`BEST`] there is the model with the lowest validation loss so far,
//! and [`LAST`] adds the optimizer's state. Running the same job again carries on from [`LAST`];
//! on the CPU it ends with the same bits as if it had never stopped, on any number of threads.

mod checkpoint;
mod gradients;
mod loss;
mod memory;
mod optimizer;
mod trainer;

use std::ops::ControlFlow;
use std::path::{Path, PathBuf};

use bundle::{Bundle, Tensors};
use burn_autodiff::Autodiff;
use burn_flex::{Flex, FlexDevice};
use decoder::{Config, Curriculum, Device, Recipe};
use serde::{Deserialize, Serialize};

pub use checkpoint::{BEST, LAST};
pub use gradients::on_cpu as gradients;
pub use memory::Memory;

/// One training run.
#[derive(Clone, Copy)]
pub struct Job<'a> {
    /// The model to start from, whose header the checkpoints keep.
    pub start: &'a Bundle,
    /// The frozen model, if `start` is an adapter.
    pub base: Option<&'a Tensors>,
    pub recipe: &'a Recipe,
    pub curriculum: &'a dyn Curriculum,
    pub folder: &'a Path,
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
    /// The validation of the model in [`BEST`].
    pub fn best(&self) -> Option<&Validation> {
        self.validations.iter().min_by(|a, b| a.loss.total_cmp(&b.loss))
    }
}

/// Why a run could not go on.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Model(#[from] decoder::Error),
    #[error("{}: {cause}", path.display())]
    File { path: PathBuf, cause: std::io::Error },
    #[error("{}: {cause}", path.display())]
    Checkpoint { path: PathBuf, cause: bundle::Error },
    #[error("{} holds a run with other data or settings: name another folder, or remove that one", .0.display())]
    OtherRun(PathBuf),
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
    #[error("cannot start the training thread: {0}")]
    Thread(#[from] rayon::ThreadPoolBuildError),
}

/// Hears of the starting point and then of every step, and may pause the run.
pub type Watcher<'a> = &'a mut (dyn FnMut(&Progress) -> ControlFlow<()> + Send);

/// Trains until the recipe ends or `watch` breaks.
pub fn run(job: Job, device: &Device, watch: Watcher) -> Result<Progress, Error> {
    let rows = shard_rows(&Config::of(&job.start.header)?, device);
    match device {
        Device::Cpu => trainer::run::<Autodiff<Flex>>(job, &FlexDevice, rows, watch),
        #[cfg(feature = "wgpu")]
        Device::Wgpu(gpu) => on_gpu::<Autodiff<decoder::Cube<burn_wgpu::WgpuRuntime>>>(
            job,
            &gpu.burn_device(),
            rows,
            watch,
        ),
        #[cfg(feature = "cuda")]
        Device::Cuda(device) => {
            on_gpu::<Autodiff<decoder::Cube<cubecl::cuda::CudaRuntime>>>(job, device, rows, watch)
        }
        #[allow(unreachable_patterns, reason = "which devices are left depends on the features")]
        other => Err(Error::Device(other.to_string())),
    }
}

/// A GPU takes its shards from one thread, which is one stream.
#[cfg(any(feature = "wgpu", feature = "cuda"))]
fn on_gpu<A: gradients::Trainable>(
    job: Job,
    device: &A::Device,
    rows: usize,
    watch: Watcher,
) -> Result<Progress, Error> {
    let thread = rayon::ThreadPoolBuilder::new().num_threads(1).build()?;
    thread.install(|| trainer::run::<A>(job, device, rows, watch))
}
