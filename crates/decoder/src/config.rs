//! The shape of a decoder.

use serde::{Deserialize, Serialize};

use crate::Error;
use crate::ops::{Activation, Heads};

/// The longest context that a configuration may ask for, which bounds the cache.
pub const MOST_POSITIONS: usize = 32_768;

/// The shape of a decoder.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Config {
    pub family: Family,
    pub layers: usize,
    pub width: usize,
    pub heads: usize,
    /// Fewer than `heads` gives grouped-query attention.
    pub kv_heads: usize,
    /// The width inside each feed-forward layer.
    pub hidden: usize,
    pub positions: usize,
    pub norm_eps: f32,
    /// A position's input is the sum of one embedding from each field.
    pub fields: Vec<Field>,
    pub outputs: Vec<Output>,
    /// A head's width, where that is not `width / heads`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub head_size: Option<usize>,
    /// For models stretched to long contexts: what each rotary pair's rate is divided by.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub rope_slowing: Vec<f32>,
    /// If set, the weights are only a LoRA adapter of this rank, for a base of this shape.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub lora_rank: Option<usize>,
}

/// The two published layouts.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Family {
    /// LayerNorm, learned positions, GELU and biases.
    Gpt2,
    /// RMSNorm, rotary positions, SwiGLU and no biases. Mistral is the same.
    Llama { rope_base: f32 },
}

/// One embedding table.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Field {
    pub name: String,
    pub size: usize,
    /// For ids on an ordered scale: the table is a mix of this many smooth curves, so that
    /// neighbouring ids learn together.
    pub curves: Option<usize>,
}

/// One classifier on the final hidden state.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Output {
    pub name: String,
    pub size: usize,
    pub readout: Readout,
}

/// Where an output's weights come from.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Readout {
    Own,
    /// The table of the field with this index.
    Tied(usize),
    /// A mix of this many smooth curves, as in [`Field::curves`].
    Smooth(usize),
}

impl Field {
    pub fn new(name: &str, size: usize) -> Self {
        Self { name: name.into(), size, curves: None }
    }

    pub fn smooth(name: &str, size: usize, curves: usize) -> Self {
        Self { name: name.into(), size, curves: Some(curves) }
    }
}

impl Output {
    pub fn new(name: &str, size: usize, readout: Readout) -> Self {
        Self { name: name.into(), size, readout }
    }
}

impl Config {
    /// The PRISM paper's GPT-2: one field and one tied output, both named `token`.
    pub fn prism(vocabulary: usize) -> Self {
        Self {
            family: Family::Gpt2,
            layers: 6,
            width: 256,
            heads: 8,
            kv_heads: 8,
            hidden: 1024,
            positions: 512,
            norm_eps: 1e-5,
            fields: vec![Field::new("token", vocabulary)],
            outputs: vec![Output::new("token", vocabulary, Readout::Tied(0))],
            head_size: None,
            rope_slowing: Vec::new(),
            lora_rank: None,
        }
    }

    /// The configuration that a bundle stores.
    pub fn of(header: &bundle::Header) -> Result<Self, Error> {
        let config = Self::deserialize(&header.config)?;
        config.check()?;
        Ok(config)
    }

    /// Refuses a shape that the operations cannot run.
    pub fn check(&self) -> Result<(), Error> {
        let require = |holds: bool, rule| if holds { Ok(()) } else { Err(Error::Config(rule)) };
        let sizes = [self.layers, self.width, self.heads, self.kv_heads, self.hidden];
        require(sizes.iter().all(|size| (1..=65_536).contains(size)), "a size is zero or huge")?;
        require((1..=MOST_POSITIONS).contains(&self.positions), "positions must be 1 to 32,768")?;
        let head = self.attention().size;
        let divides = self.head_size.is_some() || self.width.is_multiple_of(self.heads);
        require(divides && head > 0 && head.is_multiple_of(2), "width must be even for each head")?;
        require(head <= 128, "a head may be at most 128 wide")?;
        require(self.rope_slowing.iter().all(|&by| by > 0.0), "a rotary rate is not positive")?;
        let adaptable = |rank| self.family != Family::Gpt2 && (1..=1024).contains(&rank);
        require(
            self.lora_rank.is_none_or(adaptable),
            "LoRA needs a Llama and a rank of 1 to 1,024",
        )?;
        require(self.heads.is_multiple_of(self.kv_heads), "kv_heads must divide heads")?;
        require(!self.fields.is_empty() && !self.outputs.is_empty(), "no fields or no outputs")?;
        let tables = self.fields.iter().map(|field| (field.size, field.curves));
        let readouts = self.outputs.iter().map(|output| match output.readout {
            Readout::Smooth(curves) => (output.size, Some(curves)),
            _ => (output.size, None),
        });
        for (size, curves) in tables.chain(readouts) {
            require(size > 0, "a field or output is empty")?;
            let fits = curves.is_none_or(|curves| curves >= 4 && (2..=1024).contains(&size));
            require(fits, "a smooth table needs 4 curves or more, and 2 to 1,024 ids")?;
        }
        self.outputs.iter().try_for_each(|output| match output.readout {
            Readout::Tied(field) => require(
                self.fields.get(field).is_some_and(|field| field.size == output.size),
                "a tied output must be as large as its field",
            ),
            _ => Ok(()),
        })
    }

    pub fn attention(&self) -> Heads {
        let size = self.head_size.unwrap_or(self.width / self.heads);
        Heads { queries: self.heads, keys: self.kv_heads, size }
    }

    /// What one position's keys and values take.
    pub(crate) fn cache_bytes(&self) -> usize {
        let Heads { keys, size, .. } = self.attention();
        (self.layers * keys).saturating_mul(2 * size * size_of::<f32>())
    }

    /// How many continuations of `steps` positions fit in `bytes` of cache, and at least one.
    pub(crate) fn samples_within(&self, bytes: usize, steps: usize) -> usize {
        // Caches round a sample's steps up to whole panels.
        (bytes / self.cache_bytes() / (steps + 31)).max(1)
    }

    pub(crate) fn activation(&self) -> Activation {
        match self.family {
            Family::Gpt2 => Activation::Gelu,
            Family::Llama { .. } => Activation::SwiGlu,
        }
    }

    /// The cosines, then the sines, that rotate a head at each of `times`. Empty for GPT-2.
    pub fn rope_cos_sin(&self, times: &[f32]) -> Vec<f32> {
        let Family::Llama { rope_base } = self.family else { return Vec::new() };
        let size = self.attention().size;
        let rate = |pair: usize| {
            rope_base.powf(-2.0 * pair as f32 / size as f32)
                / self.rope_slowing.get(pair).unwrap_or(&1.0)
        };
        let rates: Vec<f32> = (0..size / 2).map(rate).collect();
        let mut rope_cos_sin = Vec::with_capacity(times.len() * size);
        for (row, time) in times.iter().enumerate() {
            if row > 0 && times[row - 1] == *time {
                rope_cos_sin.extend_from_within(rope_cos_sin.len() - size..);
            } else {
                rope_cos_sin.extend(rates.iter().map(|rate| (time * rate).cos()));
                rope_cos_sin.extend(rates.iter().map(|rate| (time * rate).sin()));
            }
        }
        rope_cos_sin
    }

    /// Where each field starts in the one joined table. GPT-2's positions are a last field.
    pub(crate) fn table_offsets(&self) -> Vec<u32> {
        let mut offsets = vec![0];
        for field in &self.fields {
            offsets.push(offsets[offsets.len() - 1] + field.size as u32);
        }
        offsets.truncate(self.fields.len() + usize::from(self.family == Family::Gpt2));
        offsets
    }
}
