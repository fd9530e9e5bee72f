//! An estimate of the memory that a run needs on its device.

use decoder::{Config, Device, Example};

use crate::loss::shards;
use crate::optimizer::moment_count;
use crate::{Error, Job, shard_rows};

/// In bytes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Memory {
    pub weights: f64,
    /// Gradients and the optimizer's moments.
    pub learning: f64,
    pub activations: f64,
}

impl Memory {
    /// From the model's shape and the job's first batch.
    pub fn of(job: &Job, device: &Device) -> Result<Self, Error> {
        let (config, batch) = (Config::of(&job.start.header)?, job.dataset.batch(0));
        let on_cpu = matches!(device, Device::Cpu);
        let shards = shards(&batch, shard_rows(&config, device));
        let at_once =
            if on_cpu { rayon::current_num_threads().min(shards.len()) } else { 1 } as f64;
        let size = |slot: &decoder::weights::Slot| slot.shape[0] as f64 * slot.shape[1] as f64;

        let (mut weights, mut learning) = (0.0, 0.0);
        for slot in config.slots() {
            let moments = moment_count(slot.role, job.recipe.optimizer) as f64;
            weights += 4.0 * size(&slot);
            learning += 4.0 * size(&slot) * (moments + at_once + 1.0);
        }
        for slot in config.whole_slots().iter().filter(|_| job.base.is_some()) {
            // bf16 on CUDA, or int8 for each direction on the CPU. A table serves twice.
            let narrow = job.recipe.mixed_precision && !matches!(device, Device::Wgpu(_));
            let bytes = if !slot.is_layer() {
                8.0
            } else if narrow {
                2.0
            } else {
                4.0
            };
            weights += bytes * size(slot);
        }
        let largest = shards.iter().map(|shard| floats(&config, shard, job.recompute, on_cpu));
        Ok(Self { weights, learning, activations: 4.0 * at_once * largest.fold(0.0, f64::max) })
    }

    pub fn total(self) -> f64 {
        self.weights + self.learning + self.activations
    }
}

/// The activations that one shard keeps for the way back.
fn floats(config: &Config, shard: &[Example], recompute: bool, on_cpu: bool) -> f64 {
    let lengths = || shard.iter().map(|example| example.sequence.len() as f64);
    let (rows, longest) = (lengths().sum::<f64>(), lengths().fold(0.0, f64::max));
    let mut block = (5 * config.width + config.attention().qkv_width() + 3 * config.hidden) as f64;
    if !on_cpu {
        // Unfused operations keep their parts, and attention its whole square, several times.
        block = 3.0 * block + 4.0 * config.heads as f64 * longest;
    }
    let layers = config.layers as f64;
    let kept = if recompute { 2.0 * block + layers * config.width as f64 } else { layers * block };
    let targets = shard.iter().flat_map(|example| &example.targets);
    let logits: f64 = targets.map(|target| config.outputs[target.output].size as f64).sum();
    rows * kept + logits * if on_cpu { 2.0 } else { 5.0 }
}
