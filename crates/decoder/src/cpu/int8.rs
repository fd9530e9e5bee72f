//! Products of int8 weights and 16-bit activations, summed exactly in 32-bit integers.
//!
//! Activations keep 16 bits because wasm's one integer dot product takes 16-bit pairs anyway.
//! So rounding them costs no accuracy to speak of, and no speed.

use bundle::Int8Matrix;

use super::dot::{self, Dot, PANEL, Pairs};
use super::simd::{self, wide};

/// Rows that share each pass over the weights. Their activations stay in the second-level cache.
const BLOCK: usize = 64;

/// Weights as panels of [`PANEL`] outputs, each running over the inputs two at a time.
pub struct Panels {
    inputs: usize,
    outputs: usize,
    weights: Vec<Pairs>,
    scales: Vec<[f32; PANEL]>,
}

impl Panels {
    pub fn new(matrix: &Int8Matrix) -> Self {
        let (inputs, outputs) = (matrix.columns, matrix.scales.len());
        let (depth, panels) = (inputs.div_ceil(2), outputs.div_ceil(PANEL));
        let mut weights = vec![[[0; 2]; PANEL]; depth * panels];
        for (output, row) in matrix.values.chunks_exact(inputs).enumerate() {
            for (line, pair) in weights[output / PANEL * depth..].iter_mut().zip(row.chunks(2)) {
                line[output % PANEL] = [pair[0], pair.get(1).copied().unwrap_or(0)];
            }
        }
        let mut scales = vec![[0.0; PANEL]; panels];
        scales.as_flattened_mut()[..outputs].copy_from_slice(&matrix.scales);
        Self { inputs, outputs, weights, scales }
    }

    /// Adds `x * weights^T` to `y`.
    pub fn add_product(&self, x: &[f32], y: &mut [f32]) {
        for (x, y) in x.chunks(BLOCK * self.inputs).zip(y.chunks_mut(BLOCK * self.outputs)) {
            let x = Activations::new(x, self.inputs);
            #[cfg(target_arch = "x86_64")]
            if let Some(vnni) = dot::Vnni::try_new() {
                vnni.vectorize(once(
                    #[inline(always)]
                    || self.block::<_, 4>(vnni, &x, y),
                ));
                continue;
            } else if let Some(avx2) = pulp::x86::V3::try_new() {
                avx2.vectorize(once(
                    #[inline(always)]
                    || self.block::<_, 1>(avx2, &x, y),
                ));
                continue;
            }
            self.block::<_, 1>(dot::Baseline, &x, y);
        }
    }

    /// `PANELS` at a time, which is as many as the registers can hold four rows' sums of.
    #[inline(always)]
    fn block<D: Dot, const PANELS: usize>(&self, dot: D, x: &Activations, y: &mut [f32]) {
        let grouped = self.scales.len() / PANELS * PANELS;
        for panel in (0..grouped).step_by(PANELS) {
            self.strip::<D, PANELS>(dot, x, y, panel);
        }
        for panel in grouped..self.scales.len() {
            self.strip::<D, 1>(dot, x, y, panel);
        }
    }

    #[inline(always)]
    fn strip<D: Dot, const PANELS: usize>(
        &self,
        dot: D,
        x: &Activations,
        y: &mut [f32],
        panel: usize,
    ) {
        let (rows, banded) = (x.scales.len(), x.scales.len() / 4 * 4);
        for row in (0..banded).step_by(4) {
            self.tile::<D, 4, PANELS>(dot, x, y, row, panel);
        }
        match rows - banded {
            1 => self.tile::<D, 1, PANELS>(dot, x, y, banded, panel),
            2 => self.tile::<D, 2, PANELS>(dot, x, y, banded, panel),
            3 => self.tile::<D, 3, PANELS>(dot, x, y, banded, panel),
            _ => {}
        }
    }

    #[inline(always)]
    fn tile<D: Dot, const ROWS: usize, const PANELS: usize>(
        &self,
        dot: D,
        x: &Activations,
        y: &mut [f32],
        row: usize,
        first: usize,
    ) {
        let depth = self.inputs.div_ceil(2);
        let weights: [&[Pairs]; PANELS] =
            std::array::from_fn(|panel| &self.weights[(first + panel) * depth..][..depth]);
        let inputs = &x.pairs[row * depth..].as_chunks::<ROWS>().0[..depth];
        let mut sums = [[bytemuck::Zeroable::zeroed(); ROWS]; PANELS];
        for line in 0..depth {
            for panel in 0..PANELS {
                let weights = dot.widen(&weights[panel][line]);
                for (sums, &pair) in sums[panel].iter_mut().zip(&inputs[line]) {
                    *sums = dot.add_dot(*sums, pair, weights);
                }
            }
        }
        for (panel, sums) in (first..).zip(sums) {
            for (row, sums) in (row..).zip(sums) {
                self.add(bytemuck::cast(sums), x.scales[row], panel, &mut y[row * self.outputs..]);
            }
        }
    }

    /// Scales one row's sums for a panel, and adds them to the row that `y` starts with.
    #[inline(always)]
    fn add(&self, sums: [i32; PANEL], scale: f32, panel: usize, y: &mut [f32]) {
        let (scales, mut terms) = (self.scales[panel], [0.0; PANEL]);
        for lane in 0..PANEL {
            terms[lane] = sums[lane] as f32 * (scales[lane] * scale);
        }
        let y = &mut y[panel * PANEL..self.outputs];
        match y.first_chunk_mut::<PANEL>() {
            Some(y) => simd::add(y, &terms),
            None => simd::add(y, &{ terms }),
        }
    }
}

/// Makes a closure `FnOnce`. Any other kind is called through a shim that the compiler may not
/// inline, and then each vector instruction becomes a function call.
#[cfg(target_arch = "x86_64")]
fn once<F: FnOnce()>(body: F) -> F {
    body
}

/// Rows rounded to 16 bits, in pairs. Each band of four rows is interleaved, as a tile reads it.
struct Activations {
    pairs: Vec<i32>,
    scales: Vec<f32>,
}

impl Activations {
    fn new(x: &[f32], inputs: usize) -> Self {
        let (rows, depth) = (x.len() / inputs, inputs.div_ceil(2));
        // The largest level at which no sum of products can overflow.
        let top = (i32::MAX as usize / (128 * inputs)).min(i16::MAX as usize) as f32;
        let mut rounded = Self { pairs: vec![0; rows * depth], scales: Vec::with_capacity(rows) };
        let mut levels = vec![0i32; depth];
        wide(
            #[inline(always)]
            || {
                for (row, x) in x.chunks_exact(inputs).enumerate() {
                    let peak = simd::greater(simd::max_by(x, f32::abs), 1e-20);
                    let factor = top / peak;
                    for (level, value) in bytemuck::cast_slice_mut(&mut levels).iter_mut().zip(x) {
                        *level = simd::round(value * factor).1 as i16;
                    }
                    let band = row / 4 * 4;
                    let slots =
                        rounded.pairs[band * depth..].chunks_exact_mut((rows - band).min(4));
                    slots.zip(&levels).for_each(|(slot, &pair)| slot[row - band] = pair);
                    rounded.scales.push(peak / top);
                }
            },
        );
        rounded
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_baseline_kernel_equals_the_tuned_ones_at_the_largest_sums() {
        let (inputs, outputs, rows) = (1025, 83, 7);
        let values =
            (0..inputs * outputs).map(|i| if i / inputs == 0 { -128 } else { (i * 37) as i8 });
        let panels = Panels::new(&Int8Matrix {
            columns: inputs,
            values: values.collect(),
            scales: vec![1.0; outputs],
        });
        let x: Vec<f32> =
            (0..rows * inputs).map(|i| if i < inputs { 1.0 } else { (i as f32).sin() }).collect();
        let (mut tuned, mut baseline) = (vec![0.0; rows * outputs], vec![0.0; rows * outputs]);
        panels.add_product(&x, &mut tuned);
        let x = Activations::new(&x, inputs);
        panels.block::<_, 1>(dot::Baseline, &x, &mut baseline);
        assert_eq!(tuned, baseline);
        #[cfg(target_arch = "x86_64")]
        if let Some(avx2) = pulp::x86::V3::try_new() {
            tuned.fill(0.0);
            panels.block::<_, 1>(avx2, &x, &mut tuned);
            assert_eq!(tuned, baseline);
        }
        assert!((tuned[0] / (-128.0 * inputs as f32) - 1.0).abs() < 1e-6);
    }
}
