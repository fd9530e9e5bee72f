//! A sampling job, described as data so that a GPU can run it with no read-back between steps.
//!
//! Each sample has a few registers. A step builds its input from constants and registers, draws
//! a class from one output, and stores it in a register. That covers a language model, which
//! feeds back its last token, and a forecaster, which feeds back each variable's last value.

use bundle::Matrix;

use crate::{Error, NONE};

/// Where a step gets an id from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Source {
    Fixed(u32),
    Register(usize),
    /// `maps[map][value of register]`, or [`NONE`] if the register holds that.
    Mapped {
        register: usize,
        map: usize,
    },
}

/// One position that every sample adds to the prompt.
#[derive(Clone, Debug, PartialEq)]
pub struct Step {
    /// For rotary models; see [`crate::Sequence::push_at`].
    pub time: f32,
    /// One for each of the model's fields.
    pub inputs: Vec<Source>,
    /// The row of [`Rollout::bias`] to add to the logits, or [`NONE`].
    pub bias: Source,
    /// The register that receives the drawn class.
    pub store: usize,
}

/// How a class is drawn from a distribution.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Choice {
    /// Zero always takes the likeliest class.
    pub temperature: f32,
    /// Keep only this many of the likeliest classes. Zero keeps all.
    pub top_k: u32,
    /// Keep only the likeliest classes that together have this probability.
    pub top_p: f32,
}

impl Default for Choice {
    fn default() -> Self {
        Self { temperature: 1.0, top_k: 0, top_p: 1.0 }
    }
}

impl Choice {
    pub(crate) fn check(self) -> Result<(), Error> {
        if !(self.temperature >= 0.0 && self.temperature.is_finite()) {
            return Err(Error::Choice("temperature must be zero or more"));
        }
        if !(self.top_p > 0.0 && self.top_p <= 1.0) {
            return Err(Error::Choice("top-p must be above 0 and at most 1"));
        }
        Ok(())
    }

    /// What the logits are multiplied by.
    pub(crate) fn sharpness(self) -> f32 {
        1.0 / self.temperature.max(1e-6)
    }

    pub(crate) fn truncates(self) -> bool {
        self.top_k > 0 || self.top_p < 1.0
    }

    /// How many classes, or how much of a `total` weight, is enough to keep.
    pub(crate) fn enough(self, total: f32) -> (f32, f32) {
        let never = 1e20;
        let classes = if self.top_k > 0 { self.top_k as f32 } else { never };
        (classes, total * if self.top_p < 1.0 { self.top_p } else { never })
    }
}

/// What each sample does after the shared prompt.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Rollout {
    /// The index of the output to draw from.
    pub output: usize,
    pub steps: Vec<Step>,
    /// What every sample's registers start as.
    pub registers: Vec<u32>,
    /// Tables for [`Source::Mapped`], each with an entry for every class.
    pub maps: Vec<Vec<u32>>,
    /// Rows to add to the logits: priors, or masks with negative infinity for illegal classes.
    pub bias: Matrix,
    /// Each class's group or [`NONE`]. May be empty.
    pub groups: Vec<u32>,
    /// How many times a sample may draw from each group.
    pub limits: Vec<u32>,
    /// Classes whose probability is reported at every step.
    pub watch: Vec<u32>,
    pub choice: Choice,
    pub seed: u64,
}

impl Rollout {
    /// Continues a one-field prompt of `prompt_length` positions, and then `last`, by `steps` tokens.
    pub fn of_tokens(prompt_length: usize, last: u32, steps: usize) -> Self {
        let step = |index| Step {
            time: (prompt_length + index) as f32,
            inputs: vec![Source::Register(0)],
            bias: Source::Fixed(NONE),
            store: 0,
        };
        Self { steps: (0..steps).map(step).collect(), registers: vec![last], ..Self::default() }
    }

    pub(crate) fn resolve(&self, source: Source, registers: &[u32]) -> u32 {
        match source {
            Source::Fixed(id) => id,
            Source::Register(register) => registers[register],
            Source::Mapped { register, map } => {
                self.maps[map].get(registers[register] as usize).copied().unwrap_or(NONE)
            }
        }
    }

    /// Whether every id that `source` can give is [`NONE`] or below `size`.
    pub(crate) fn stays_below(&self, source: Source, size: usize, classes: usize) -> bool {
        let fits = |id: u32, size: usize| id == NONE || (id as usize) < size;
        let starts =
            |register: usize, size| self.registers.get(register).is_some_and(|&id| fits(id, size));
        match source {
            Source::Fixed(id) => fits(id, size),
            Source::Register(register) => classes <= size && starts(register, size),
            Source::Mapped { register, map } => self.maps.get(map).is_some_and(|map| {
                map.len() >= classes
                    && starts(register, map.len())
                    && map.iter().all(|&id| fits(id, size))
            }),
        }
    }
}

/// One finished sample.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Sample {
    /// The class drawn at each step. It ends early if the caller stopped it or nothing was legal.
    pub classes: Vec<u32>,
    /// For each of those steps in turn, the probability of each of [`Rollout::watch`].
    pub watched: Vec<f32>,
}
