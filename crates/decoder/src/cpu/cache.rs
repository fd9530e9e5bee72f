//! Shared-prefix attention: the prompt's keys and values are held once, and all rows attend to
//! them as one matrix product. Each sample then adds the few scores of its own continuation, and
//! one softmax covers both.

use std::ops::Range;

use burn_flex::{Flex, FlexDevice};

use super::attention::{BLOCK, padded, rotate, softmax_of_first};
use super::gemm::{Panels, View};
use super::tensor::tensor;
use crate::ops::{Cache, CacheShape, Pass, Rows, download};

/// One head's keys and values, already packed as the right operands that they will be.
#[derive(Clone, Default)]
struct Store {
    keys: Panels,
    values: Panels,
}

impl Store {
    fn reshape(&mut self, positions: usize, size: usize) {
        self.keys.reshape(size, positions);
        self.values.reshape(positions, size);
    }
}

pub struct HostCache {
    shape: CacheShape,
    /// By layer, then key head.
    prompt: Vec<Store>,
    /// By sample, then as `prompt`.
    samples: Vec<Store>,
    pass: Pass,
    stores: Vec<(usize, Option<usize>, usize)>,
    scores: Vec<f32>,
}

impl Cache<Flex> for HostCache {
    fn new(shape: CacheShape, _: &FlexDevice) -> Self {
        let mut store = Store::default();
        store.reshape(shape.positions, shape.heads.size);
        let prompt = vec![store; shape.layers * shape.heads.keys];
        let (samples, pass, stores, scores) = Default::default();
        Self { shape, prompt, samples, pass, stores, scores }
    }

    fn reserve(&mut self, samples: usize, steps: usize) {
        self.samples.resize_with(samples * self.prompt.len(), Store::default);
        self.samples.iter_mut().for_each(|store| store.reshape(steps, self.shape.heads.size));
    }

    fn begin(&mut self, pass: Pass) {
        (self.stores, self.pass) = (pass.keep.stores(), pass);
    }

    fn attend(&mut self, layer: usize, qkv: Rows<Flex>) -> Rows<Flex> {
        let heads = self.shape.heads;
        let mut qkv = download(qkv);
        rotate(&mut qkv.values, heads, &self.pass.rope_cos_sin, 1.0);
        let mut mixed = vec![0.0; qkv.rows * heads.width()];
        for key_head in 0..heads.keys {
            let store = layer * heads.keys + key_head;
            self.keep(&qkv.values, store, heads.key_and_value(key_head));
            for start in (0..qkv.rows).step_by(BLOCK) {
                for head in heads.group(key_head) {
                    let queries = &qkv.values[start * heads.qkv_width() + head * heads.size..];
                    let mixed = &mut mixed[start * heads.width() + head * heads.size..];
                    self.attend_block(store, start..qkv.rows.min(start + BLOCK), queries, mixed);
                }
            }
        }
        tensor(mixed, heads.width())
    }
}

impl HostCache {
    /// Appends one head's keys and values.
    fn keep(&mut self, qkv: &[f32], store: usize, (key, value): (usize, usize)) {
        let (size, width) = (self.shape.heads.size, self.shape.heads.qkv_width());
        for &(row, sample, position) in &self.stores {
            let store = match sample {
                Some(sample) => &mut self.samples[sample * self.prompt.len() + store],
                None => &mut self.prompt[store],
            };
            store.keys.set_column(position, &qkv[row * width + key..][..size]);
            store.values.set_row(position, &qkv[row * width + value..][..size]);
        }
    }

    /// `queries` and `mixed` start at the block's first row and the head's first column.
    fn attend_block(
        &mut self,
        store: usize,
        rows: Range<usize>,
        queries: &[f32],
        mixed: &mut [f32],
    ) {
        let heads = self.shape.heads;
        let (size, count, visible) = (heads.size, rows.len(), &self.pass.visible[rows.clone()]);
        let own_steps = rows.clone().filter_map(|row| Some(self.pass.keep.sample_of(row)?.1));
        let steps = own_steps.max().unwrap_or(0);
        // A row of scores is the prompt's, padded, and then the sample's own, padded.
        let seen = visible.iter().copied().max().unwrap_or(0) as usize;
        let (samples_start, stride) = (padded(seen), padded(seen) + padded(steps));
        self.scores.resize(self.scores.len().max(count * stride), 0.0);
        let (scores, prompt) = (&mut self.scores, &self.prompt[store]);

        prompt.keys.set_product(
            View::new(queries, count, size, heads.qkv_width()),
            samples_start,
            scores,
            stride,
        );
        for (index, (row, &visible)) in scores.chunks_exact_mut(stride).zip(visible).enumerate() {
            let Some((sample, steps)) = self.pass.keep.sample_of(rows.start + index) else {
                softmax_of_first(row, visible as usize, heads.scale());
                continue;
            };
            let sample = &self.samples[sample * self.prompt.len() + store];
            let query = View::new(&queries[index * heads.qkv_width()..], 1, size, 0);
            sample.keys.set_product(query, padded(steps), &mut row[samples_start..], 0);
            row[seen..samples_start].fill(f32::NEG_INFINITY);
            softmax_of_first(row, samples_start + steps, heads.scale());
            let weights = View::new(&row[samples_start..], 1, steps, 0);
            sample.values.set_product(weights, size, &mut mixed[index * heads.width()..], 0);
        }
        prompt.values.add_product(
            View::new(scores, count, seen, stride),
            size,
            mixed,
            heads.width(),
        );
    }
}
