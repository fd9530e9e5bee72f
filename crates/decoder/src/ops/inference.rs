//! The operations that only sampling needs: packed linears, shared-prefix attention, and drawing.

use std::ops::Range;

use bundle::{Matrix, Weight};

use super::{Activation, Heads, Layers, Rows};
use crate::network::Linear;
use crate::{Error, Rollout, Source};

/// A backend that can run a finished model.
pub trait Inference: Layers {
    /// Weights laid out once for this backend's kernel. Equals [`super::plain::project`].
    type Packed: Linear<Self> + Send + Sync;
    type Cache: Cache<Self>;
    type Sampler<'a>: Sampler<'a, Self>;

    fn pack(
        weight: &Weight,
        bias: Option<&[f32]>,
        activation: Option<Activation>,
        device: &Self::Device,
    ) -> Self::Packed;

    /// Brings results to the host, in one read-back.
    fn read(tensors: Vec<Rows<Self>>) -> impl Future<Output = Result<Vec<Matrix>, Error>>;
}

/// The size of a [`Cache`].
#[derive(Clone, Copy, Debug)]
pub struct CacheShape {
    pub layers: usize,
    pub heads: Heads,
    pub positions: usize,
}

/// Keys and values: the prompt's once, and each sample's own continuation beside them.
///
/// Attending through a cache equals [`super::plain::self_attention`] on each whole sequence.
pub trait Cache<B: Layers> {
    fn new(shape: CacheShape, device: &B::Device) -> Self;

    /// Makes room for `samples` continuations of `steps` positions, dropping any earlier ones.
    fn reserve(&mut self, samples: usize, steps: usize);

    /// Describes the rows that each layer will bring next.
    fn begin(&mut self, pass: Pass);

    /// Stores the rows' keys and values in place, and attends.
    fn attend(&mut self, layer: usize, qkv: Rows<B>) -> Rows<B>;
}

/// The rows of one trip through the network.
#[derive(Clone, Debug, Default)]
pub struct Pass {
    /// For each row, how many of the prompt's positions it attends to.
    pub visible: Vec<u32>,
    /// See [`crate::Config::rope_cos_sin`].
    pub rope_cos_sin: Vec<f32>,
    pub keep: Keep,
}

/// Where a pass's keys and values go.
#[derive(Clone, Debug)]
pub enum Keep {
    /// The first rows become these positions of the prompt. The rest are questions.
    Prompt(Range<usize>),
    /// Each row is a step of a sample, and also attends to that sample's steps up to itself.
    Samples {
        /// Each row's sample and step.
        places: Vec<[u32; 2]>,
        /// A row, and a further sample that takes the same step.
        copies: Vec<[u32; 2]>,
    },
}

impl Keep {
    /// Each row that is stored, with its sample and its position.
    pub fn stores(&self) -> Vec<(usize, Option<usize>, usize)> {
        match self {
            Self::Prompt(positions) => {
                (0..).zip(positions.clone()).map(|(row, at)| (row, None, at)).collect()
            }
            Self::Samples { places, copies } => {
                let first_rows = (0..).zip(places).map(|(row, &[sample, _])| [row, sample]);
                let store = |[row, sample]: [u32; 2]| {
                    (row as usize, Some(sample as usize), places[row as usize][1] as usize)
                };
                first_rows.chain(copies.iter().copied()).map(store).collect()
            }
        }
    }

    /// A row's sample, and how many of its steps the row sees.
    pub fn sample_of(&self, row: usize) -> Option<(usize, usize)> {
        let Self::Samples { places, .. } = self else { return None };
        Some((places[row][0] as usize, places[row][1] as usize + 1))
    }
}

impl Default for Keep {
    fn default() -> Self {
        Self::Prompt(0..0)
    }
}

/// Samples that run together.
#[derive(Clone, Debug)]
pub struct Wave<'a> {
    pub rollout: &'a Rollout,
    /// Their numbers, which key their random draws.
    pub samples: Range<u32>,
    /// For each step and field, the id's source and the offset of its table.
    pub inputs: &'a [Vec<(Source, u32)>],
}

/// What a wave has drawn, laid out by step and then by sample.
#[derive(Clone, Debug, Default)]
pub struct Drawn {
    pub classes: Vec<u32>,
    pub watched: Vec<f32>,
}

/// The registers and draws of one wave, kept on the device.
///
/// `live` lists the samples that are still running, counted from the wave's first.
pub trait Sampler<'a, B: Layers> {
    /// How many steps to run between looks at which samples have finished.
    const STEPS_PER_READ: usize;

    fn new(wave: Wave<'a>, device: &B::Device) -> Self;

    /// The input of `step` for each live sample.
    fn embed(&mut self, table: Rows<B>, step: usize, live: &[u32]) -> Rows<B>;

    /// Draws each live sample's class from its row of `logits`.
    fn draw(&mut self, logits: Rows<B>, step: usize, live: &[u32]);

    fn read(&mut self) -> impl Future<Output = Result<&Drawn, Error>>;
}
