//! Products of int8 weights and 16-bit activations, summed exactly in 32-bit integers.
//!
//! Activations keep 16 bits because wasm's one integer dot product takes 16-bit pairs anyway.
//! So rounding them costs no accuracy to speak of, and no speed.

use bundle::Int8Matrix;

use super::simd::{self, wide};

/// Sums in one vector.
const LANES: usize = if cfg!(target_arch = "x86_64") { 8 } else { 4 };

/// Outputs a panel.
const PANEL: usize = 2 * LANES;

/// Rows that share each pass over the weights. Their activations stay in the second-level cache.
const BLOCK: usize = 64;

/// The weights of two inputs for each of a vector's outputs.
type Pairs = [[i8; 2]; LANES];

/// Weights as panels of [`PANEL`] outputs, each running over the inputs two at a time.
pub struct Panels {
    inputs: usize,
    outputs: usize,
    weights: Vec<[Pairs; 2]>,
    scales: Vec<[f32; PANEL]>,
}

impl Panels {
    pub fn new(matrix: &Int8Matrix) -> Self {
        let (inputs, outputs) = (matrix.columns, matrix.scales.len());
        let (depth, panels) = (inputs.div_ceil(2), outputs.div_ceil(PANEL));
        let mut weights = vec![[[[0; 2]; LANES]; 2]; depth * panels];
        for (output, row) in matrix.values.chunks_exact(inputs).enumerate() {
            for (line, pair) in weights[output / PANEL * depth..].iter_mut().zip(row.chunks(2)) {
                line[output % PANEL / LANES][output % LANES] =
                    [pair[0], pair.get(1).copied().unwrap_or(0)];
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
            if let Some(avx2) = pulp::x86::V3::try_new() {
                avx2.vectorize(
                    #[inline(always)]
                    || self.block(avx2, &x, y),
                );
                continue;
            }
            self.block(Baseline, &x, y);
        }
    }

    #[inline(always)]
    fn block<D: Dot>(&self, dot: D, x: &Activations, y: &mut [f32]) {
        let (rows, banded) = (x.scales.len(), x.scales.len() / 4 * 4);
        for panel in 0..self.scales.len() {
            for row in (0..banded).step_by(4) {
                self.tile::<D, 4>(dot, x, y, row, panel);
            }
            match rows - banded {
                1 => self.tile::<D, 1>(dot, x, y, banded, panel),
                2 => self.tile::<D, 2>(dot, x, y, banded, panel),
                3 => self.tile::<D, 3>(dot, x, y, banded, panel),
                _ => {}
            }
        }
    }

    #[inline(always)]
    fn tile<D: Dot, const ROWS: usize>(
        &self,
        dot: D,
        x: &Activations,
        y: &mut [f32],
        row: usize,
        panel: usize,
    ) {
        let depth = self.inputs.div_ceil(2);
        let weights = &self.weights[panel * depth..][..depth];
        let inputs = x.pairs[row * depth..][..ROWS * depth].as_chunks::<ROWS>().0;
        let mut sums = [[dot.splat(0); 2]; ROWS];
        let mut step = |weights: &[Pairs; 2], inputs: &[i32; ROWS]| {
            let weights = [dot.widen(&weights[0]), dot.widen(&weights[1])];
            for (sums, &pair) in sums.iter_mut().zip(inputs) {
                let pair = dot.splat(pair);
                *sums = [
                    dot.add_dot(sums[0], pair, weights[0]),
                    dot.add_dot(sums[1], pair, weights[1]),
                ];
            }
        };
        for (weights, inputs) in weights.iter().zip(inputs) {
            step(weights, inputs);
        }
        let first = panel * PANEL;
        for (index, sums) in sums.into_iter().enumerate() {
            let sums: [i32; PANEL] = bytemuck::cast(sums);
            let (scale, scales) = (x.scales[row + index], self.scales[panel]);
            let mut terms = [0.0; PANEL];
            for lane in 0..PANEL {
                terms[lane] = sums[lane] as f32 * (scales[lane] * scale);
            }
            let y = &mut y[(row + index) * self.outputs..][first..self.outputs];
            match y.first_chunk_mut::<PANEL>() {
                Some(y) => simd::add(y, &terms),
                None => simd::add(y, &{ terms }),
            }
        }
    }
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

/// The pairwise 16-bit dot product, which portable SIMD libraries do not offer.
trait Dot: Copy {
    type Vector: bytemuck::Pod;

    fn splat(self, pair: i32) -> Self::Vector;
    fn widen(self, pairs: &Pairs) -> Self::Vector;
    fn add_dot(self, sums: Self::Vector, a: Self::Vector, b: Self::Vector) -> Self::Vector;
}

#[cfg(target_arch = "x86_64")]
impl Dot for pulp::x86::V3 {
    type Vector = std::arch::x86_64::__m256i;

    #[inline(always)]
    fn splat(self, pair: i32) -> Self::Vector {
        self.avx._mm256_set1_epi32(pair)
    }

    #[inline(always)]
    fn widen(self, pairs: &Pairs) -> Self::Vector {
        self.avx2._mm256_cvtepi8_epi16(bytemuck::cast(*pairs))
    }

    #[inline(always)]
    fn add_dot(self, sums: Self::Vector, a: Self::Vector, b: Self::Vector) -> Self::Vector {
        self.avx2._mm256_add_epi32(sums, self.avx2._mm256_madd_epi16(a, b))
    }
}

/// What the build's target guarantees: `simd128` in wasm, and the compiler's own vectors elsewhere.
#[derive(Clone, Copy)]
struct Baseline;

#[cfg(all(target_arch = "wasm32", target_feature = "simd128"))]
impl Dot for Baseline {
    type Vector = std::arch::wasm32::v128;

    #[inline(always)]
    fn splat(self, pair: i32) -> Self::Vector {
        std::arch::wasm32::i32x4_splat(pair)
    }

    #[inline(always)]
    fn widen(self, pairs: &Pairs) -> Self::Vector {
        // SAFETY: this reads eight bytes at any alignment, which is just what `pairs` holds.
        unsafe { std::arch::wasm32::i16x8_load_extend_i8x8(pairs.as_ptr().cast()) }
    }

    #[inline(always)]
    fn add_dot(self, sums: Self::Vector, a: Self::Vector, b: Self::Vector) -> Self::Vector {
        std::arch::wasm32::i32x4_add(sums, std::arch::wasm32::i32x4_dot_i16x8(a, b))
    }
}

#[cfg(not(all(target_arch = "wasm32", target_feature = "simd128")))]
impl Dot for Baseline {
    type Vector = [i32; LANES];

    #[inline(always)]
    fn splat(self, pair: i32) -> Self::Vector {
        [pair; LANES]
    }

    #[inline(always)]
    fn widen(self, pairs: &Pairs) -> Self::Vector {
        bytemuck::cast(pairs.map(|pair| pair.map(i16::from)))
    }

    #[inline(always)]
    fn add_dot(self, sums: Self::Vector, a: Self::Vector, b: Self::Vector) -> Self::Vector {
        let [a, b]: [[[i16; 2]; LANES]; 2] = bytemuck::cast([a, b]);
        let product =
            |lane: usize, half: usize| i32::from(a[lane][half]) * i32::from(b[lane][half]);
        std::array::from_fn(|lane| sums[lane] + product(lane, 0) + product(lane, 1))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_baseline_kernel_equals_the_tuned_one_at_the_largest_sums() {
        let (inputs, outputs, rows) = (1025, 19, 7);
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
        panels.block(Baseline, &Activations::new(&x, inputs), &mut baseline);
        assert_eq!(tuned, baseline);
        assert!((tuned[0] / (-128.0 * inputs as f32) - 1.0).abs() < 1e-6);
    }
}
