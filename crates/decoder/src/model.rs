//! A finished model on whichever device was chosen, behind plain types.

use std::ops::Range;
use std::sync::Arc;

use bundle::{Bundle, Matrix};
use burn_flex::{Flex, FlexDevice};

use crate::engine::Engine;
use crate::gpu::Cube;
use crate::weights::checked_config;
use crate::{Config, Device, Error, Extension, Rollout, Sample, Sequence};

/// A request for the logits of a sequence's last rows.
#[derive(Clone, Copy, Debug)]
pub struct Query<'a> {
    pub sequence: &'a Sequence,
    /// Indices into [`Config::outputs`].
    pub outputs: &'a [usize],
    /// The first row to report.
    pub from: usize,
}

/// A model that is ready to run.
///
/// It remembers the last sequence that it read, so a sequence that starts the same way costs only
/// its new rows. The results are the same either way.
pub struct Model {
    config: Arc<Config>,
    engine: AnyEngine,
}

enum AnyEngine {
    Cpu(Box<Engine<Flex>>),
    Wgpu(Box<Engine<Cube<burn_wgpu::WgpuRuntime>>>),
    #[cfg(feature = "cuda")]
    Cuda(Box<Engine<Cube<cubecl::cuda::CudaRuntime>>>),
}

macro_rules! on_engine {
    ($any:expr, |$engine:ident| $body:expr) => {
        match $any {
            AnyEngine::Cpu($engine) => $body,
            AnyEngine::Wgpu($engine) => $body,
            #[cfg(feature = "cuda")]
            AnyEngine::Cuda($engine) => $body,
        }
    };
}

impl Model {
    /// Packs a bundle's weights for `device`.
    pub fn load(bundle: &Bundle, device: &Device) -> Result<Self, Error> {
        let config = Arc::new(checked_config(bundle)?);
        if config.lora_rank.is_some() {
            return Err(Error::Adapter);
        }
        let shared = config.clone();
        let engine = match device {
            Device::Cpu => AnyEngine::Cpu(Engine::new(shared, bundle, FlexDevice).into()),
            Device::Wgpu(gpu) => {
                AnyEngine::Wgpu(Engine::new(shared, bundle, gpu.burn_device()).into())
            }
            #[cfg(feature = "cuda")]
            Device::Cuda(device) => {
                AnyEngine::Cuda(Engine::new(shared, bundle, device.clone()).into())
            }
        };
        Ok(Self { config, engine })
    }

    /// A model for another thread, which shares these weights and has a cache of its own.
    pub fn fork(&self) -> Self {
        let engine = match &self.engine {
            AnyEngine::Cpu(engine) => AnyEngine::Cpu(engine.fork().into()),
            AnyEngine::Wgpu(engine) => AnyEngine::Wgpu(engine.fork().into()),
            #[cfg(feature = "cuda")]
            AnyEngine::Cuda(engine) => AnyEngine::Cuda(engine.fork().into()),
        };
        Self { config: self.config.clone(), engine }
    }

    pub fn config(&self) -> &Config {
        &self.config
    }

    /// Drops the remembered sequence.
    pub fn forget(&mut self) {
        on_engine!(&mut self.engine, |engine| engine.forget());
    }

    /// One output's logits for the rows of `sequence` from `from` on.
    pub async fn logits(
        &mut self,
        sequence: &Sequence,
        output: usize,
        from: usize,
    ) -> Result<Matrix, Error> {
        let answers = self.score(&[Query { sequence, outputs: &[output], from }]).await?;
        Ok(answers.into_iter().flatten().next().unwrap_or_default())
    }

    /// For each query, the logits of each of its outputs. A GPU is read back once for all of them.
    pub async fn score(&mut self, queries: &[Query<'_>]) -> Result<Vec<Vec<Matrix>>, Error> {
        on_engine!(&mut self.engine, |engine| engine.score(queries).await)
    }

    /// The final hidden states of the rows of `sequence` from `from` on.
    pub async fn hidden(&mut self, sequence: &Sequence, from: usize) -> Result<Matrix, Error> {
        on_engine!(&mut self.engine, |engine| engine.hidden(sequence, from).await)
    }

    /// Where the last row of `sequence` looks: for each layer, `[heads, visible positions]`.
    pub async fn attention(&mut self, sequence: &Sequence) -> Result<Vec<Matrix>, Error> {
        on_engine!(&mut self.engine, |engine| engine.attention(sequence).await)
    }

    /// Starts `count` empty branches after `prompt`, with room for `length` tokens each. The model
    /// must be a rotary one with one field.
    pub fn branch(&mut self, prompt: &Sequence, count: usize, length: usize) -> Result<(), Error> {
        on_engine!(&mut self.engine, |engine| engine.branch(prompt, count, length))
    }

    /// Grows branches within their room, and returns the final hidden state at each extension's end.
    pub async fn grow(&mut self, extensions: &[Extension<'_>]) -> Result<Matrix, Error> {
        on_engine!(&mut self.engine, |engine| engine.grow(extensions).await)
    }

    /// Runs `rollout` after `prompt`, once for each sample number.
    ///
    /// A sample depends on its number and the seed, and not on which others run beside it. It
    /// ends early once `stop` holds for the classes that it has drawn.
    pub async fn sample(
        &mut self,
        prompt: &Sequence,
        rollout: &Rollout,
        samples: Range<u32>,
        stop: crate::engine::Stop<'_>,
    ) -> Result<Vec<Sample>, Error> {
        on_engine!(&mut self.engine, |engine| engine.sample(prompt, rollout, samples, stop).await)
    }
}

/// The probabilities that `logits` stand for, after adding `bias` if there is one.
pub fn softmax(logits: &[f32], bias: Option<&[f32]>) -> Vec<f32> {
    let mut values = logits.to_vec();
    if let Some(bias) = bias {
        values.iter_mut().zip(bias).for_each(|(value, bias)| *value += bias);
    }
    crate::cpu::softmax(&mut values, 1.0);
    values
}
