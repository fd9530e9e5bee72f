//! Draws classes on the CPU.

use burn_flex::{Flex, FlexDevice};

use super::simd::{self, wide};
use crate::ops::{Drawn, Ids, Layers, Rows, Sampler, Wave, download};
use crate::{Choice, Error, NONE, random};

pub struct HostSampler<'a> {
    wave: Wave<'a>,
    samples: Vec<State>,
    drawn: Drawn,
}

#[derive(Clone)]
struct State {
    registers: Vec<u32>,
    /// How many more draws each group allows.
    left: Vec<u32>,
}

impl<'a> Sampler<'a, Flex> for HostSampler<'a> {
    const STEPS_PER_READ: usize = 1;

    fn new(wave: Wave<'a>, _: &FlexDevice) -> Self {
        let (rollout, count) = (wave.rollout, wave.samples.len());
        let state = State { registers: rollout.registers.clone(), left: rollout.limits.clone() };
        let draws = count * rollout.steps.len();
        let drawn =
            Drawn { classes: vec![NONE; draws], watched: vec![0.0; draws * rollout.watch.len()] };
        Self { wave, samples: vec![state; count], drawn }
    }

    fn embed(&mut self, table: Rows<Flex>, step: usize, live: &[u32]) -> Rows<Flex> {
        let (rollout, inputs) = (self.wave.rollout, &self.wave.inputs[step]);
        let ids = live.iter().flat_map(|&sample| {
            let registers = &self.samples[sample as usize].registers;
            inputs
                .iter()
                .map(|&(source, offset)| rollout.resolve(source, registers).saturating_add(offset))
        });
        Flex::gather(table, &Ids { per_row: inputs.len(), values: ids.collect() })
    }

    fn draw(&mut self, logits: Rows<Flex>, step: usize, live: &[u32]) {
        let (rollout, count) = (self.wave.rollout, self.samples.len());
        let mut logits = download(logits);
        for (row, &sample) in logits.values.chunks_exact_mut(logits.columns).zip(live) {
            let (state, at) = (&mut self.samples[sample as usize], step * count + sample as usize);
            match rollout.resolve(rollout.steps[step].bias, &state.registers) {
                NONE => {}
                bias => simd::add(row, rollout.bias.row(bias as usize)),
            }
            for (logit, &group) in row.iter_mut().zip(&rollout.groups) {
                if state.left.get(group as usize) == Some(&0) {
                    *logit = f32::NEG_INFINITY;
                }
            }
            let total = weigh(row, rollout.choice);
            let class = pick(
                row,
                total * random::uniform(rollout.seed, self.wave.samples.start + sample, step),
            );
            let watched = &mut self.drawn.watched[at * rollout.watch.len()..];
            for (probability, &class) in watched.iter_mut().zip(&rollout.watch) {
                *probability = row[class as usize] / total;
            }
            if let Some(left) = rollout
                .groups
                .get(class as usize)
                .and_then(|&group| state.left.get_mut(group as usize))
            {
                *left -= 1;
            }
            state.registers[rollout.steps[step].store] = class;
            self.drawn.classes[at] = class;
        }
    }

    async fn read(&mut self) -> Result<&Drawn, Error> {
        Ok(&self.drawn)
    }
}

/// Turns logits into weights of at most 1, zeroes those that `choice` cuts off, and returns their sum.
fn weigh(row: &mut [f32], choice: Choice) -> f32 {
    wide(
        #[inline(always)]
        || {
            let total = simd::exponentiate(row, simd::max(row), choice.sharpness());
            if !choice.truncates() {
                return total;
            }
            // The highest floor that keeps enough, found bit by bit: positive floats order as
            // their bits do.
            let (enough_classes, enough_weight) = choice.enough(total);
            let mut floor = 0.0f32;
            for bit in (0..30).rev() {
                let trial = f32::from_bits(floor.to_bits() | 1 << bit);
                if simd::sum_by(row, |weight| f32::from(weight >= trial)) >= enough_classes
                    || simd::sum_by(row, |weight| if weight >= trial { weight } else { 0.0 })
                        >= enough_weight
                {
                    floor = trial;
                }
            }
            for weight in row.iter_mut() {
                *weight = if *weight >= floor { *weight } else { 0.0 };
            }
            simd::sum(row)
        },
    )
}

/// The class in whose share of the running sum `mark` falls, or [`NONE`] if none has any weight.
fn pick(weights: &[f32], mark: f32) -> u32 {
    const CHUNK: usize = 128;
    /// The last part with weight that starts at or before `mark`, and what is left of `mark` there.
    fn find(parts: impl Iterator<Item = f32>, mut mark: f32) -> Option<(usize, f32)> {
        let mut found = None;
        for (index, weight) in parts.enumerate().filter(|&(_, weight)| weight > 0.0) {
            found = Some((index, mark));
            mark -= weight;
            if mark < 0.0 {
                break;
            }
        }
        found
    }
    let class = find(weights.chunks(CHUNK).map(simd::sum), mark).and_then(|(chunk, mark)| {
        let (index, _) = find(weights[chunk * CHUNK..].iter().copied().take(CHUNK), mark)?;
        Some(chunk * CHUNK + index)
    });
    class.map_or(NONE, |class| class as u32)
}
