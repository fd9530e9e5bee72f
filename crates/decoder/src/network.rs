//! The transformer. Training, the companion and the browser all run this one definition.
//!
//! - Pre-norm residual blocks of attention and a feed-forward layer, as in GPT-2 and Llama.
//! - A position's input is a sum of embedding fields, and its outputs are named classifiers.
//! - Activations are `[rows, width]` with no batch axis. What a row may attend to is up to a
//!   [`Context`]: packed examples in training, and a cache in sampling.
//! - Linear layers are generic, so they may be trainable or packed.

use crate::Config;
use crate::ops::{Activation, Ids, Layers, Rows};
use crate::weights::{Affine, Slot};

/// A linear layer, with its activation or its residual connection fused in.
pub trait Linear<B: Layers> {
    /// `[rows, inputs]` to `[rows, outputs]`, added to `residual`.
    fn apply(&self, x: Rows<B>, residual: Option<Rows<B>>) -> Rows<B>;
}

/// Where a network gets its weights.
pub trait Weights<B: Layers> {
    type Linear: Linear<B>;

    /// The matrices in `slots`, one below the other, with smooth tables written out.
    fn stacked(&self, slots: &[Slot]) -> Rows<B>;

    /// A layer whose output goes through `activation`, if there is one.
    fn linear(
        &self,
        weight: &Slot,
        bias: Option<&Slot>,
        activation: Option<Activation>,
    ) -> Self::Linear;
}

/// How the rows of one pass relate to each other.
pub trait Context<B: Layers> {
    /// `[rows, queries | keys | values]` to `[rows, width]`.
    fn attend(&mut self, layer: usize, qkv: Rows<B>) -> Rows<B>;

    /// The embeddings that enter the first block. Training overrides this to add dropout.
    fn enter(&mut self, embeddings: Rows<B>) -> Rows<B> {
        embeddings
    }

    /// Adds `layer(x)` to the residual stream. Training overrides this to add dropout.
    fn branch(&mut self, layer: &impl Linear<B>, x: Rows<B>, residual: Rows<B>) -> Rows<B> {
        layer.apply(x, Some(residual))
    }
}

struct Norm<B: Layers> {
    gain: Rows<B>,
    bias: Option<Rows<B>>,
    eps: f32,
}

impl<B: Layers> Norm<B> {
    fn apply(&self, x: Rows<B>) -> Rows<B> {
        B::norm(x, self.gain.clone(), self.bias.clone(), self.eps)
    }
}

struct Block<B: Layers, L> {
    attention_norm: Norm<B>,
    qkv: L,
    out: L,
    feed_norm: Norm<B>,
    up: L,
    down: L,
}

/// A decoder-only transformer.
pub struct Network<B: Layers, L> {
    /// Every field's embeddings, joined.
    pub(crate) table: Rows<B>,
    blocks: Vec<Block<B, L>>,
    norm: Norm<B>,
    outputs: Vec<L>,
}

impl<B: Layers, L: Linear<B>> Network<B, L> {
    pub fn new(config: &Config, weights: &impl Weights<B, Linear = L>) -> Self {
        let norm = |slots: Affine| Norm {
            gain: weights.stacked(&[slots.weight]),
            bias: slots.bias.map(|bias| weights.stacked(&[bias])),
            eps: config.norm_eps,
        };
        let linear = |slots: Affine, then| weights.linear(&slots.weight, slots.bias.as_ref(), then);
        let block = |layer| {
            let [attention_norm, qkv, out, feed_norm, up, down] = config.block_slots(layer);
            Block {
                attention_norm: norm(attention_norm),
                qkv: linear(qkv, None),
                out: linear(out, None),
                feed_norm: norm(feed_norm),
                up: linear(up, Some(config.activation())),
                down: linear(down, None),
            }
        };
        let output = |index| weights.linear(&config.output_slot(index), None, None);
        Self {
            table: weights.stacked(&config.table_slots()),
            blocks: (0..config.layers).map(block).collect(),
            norm: norm(config.final_norm_slots()),
            outputs: (0..config.outputs.len()).map(output).collect(),
        }
    }

    /// Rows of the joined table to `[rows, width]`.
    pub fn embed(&self, ids: &Ids) -> Rows<B> {
        B::gather(self.table.clone(), ids)
    }

    /// Embeddings `[rows, width]` to final hidden states. If only some rows are `wanted`, the
    /// others stop after the last attention, and the result has just those.
    pub fn hidden(
        &self,
        embeddings: Rows<B>,
        context: &mut impl Context<B>,
        wanted: Option<&Ids>,
    ) -> Rows<B> {
        let (mut x, layers) = (context.enter(embeddings), self.blocks.len());
        for layer in 0..layers {
            x = self.block(layer, x, context, wanted.filter(|_| layer + 1 == layers));
        }
        self.finish(x)
    }

    /// Takes the residual stream through one block, which keeps only the `wanted` rows.
    pub fn block(
        &self,
        layer: usize,
        mut x: Rows<B>,
        context: &mut impl Context<B>,
        wanted: Option<&Ids>,
    ) -> Rows<B> {
        let block = &self.blocks[layer];
        let qkv = block.qkv.apply(block.attention_norm.apply(x.clone()), None);
        let mut attended = context.attend(layer, qkv);
        if let Some(wanted) = wanted {
            (x, attended) = (B::gather(x, wanted), B::gather(attended, wanted));
        }
        x = context.branch(&block.out, attended, x);
        let inner = block.up.apply(block.feed_norm.apply(x.clone()), None);
        context.branch(&block.down, inner, x)
    }

    /// The residual stream after the last block, to final hidden states.
    pub fn finish(&self, x: Rows<B>) -> Rows<B> {
        self.norm.apply(x)
    }

    /// Hidden states `[rows, width]` to one output's logits `[rows, classes]`.
    pub fn logits(&self, hidden: Rows<B>, output: usize) -> Rows<B> {
        self.outputs[output].apply(hidden, None)
    }
}
