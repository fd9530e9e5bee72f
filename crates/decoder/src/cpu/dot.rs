//! The pairwise 16-bit dot product, which portable SIMD libraries do not offer.

#[cfg(all(target_arch = "wasm32", target_feature = "simd128"))]
use std::arch::wasm32;
#[cfg(target_arch = "x86_64")]
use std::arch::x86_64::{__m256i, __m512i, _mm512_dpwssd_epi32};

/// Outputs that are summed side by side.
pub const PANEL: usize = if cfg!(target_arch = "x86_64") { 16 } else { 8 };

/// The weights of two inputs for each of a panel's outputs.
pub type Pairs = [[i8; 2]; PANEL];

/// An instruction set.
pub trait Dot: Copy {
    /// For each of a panel's outputs, a 32-bit sum or two 16-bit weights.
    type Vector: bytemuck::Pod;

    fn widen(self, pairs: &Pairs) -> Self::Vector;

    /// Adds each output's two `weights` times the two 16-bit halves of `pair`.
    fn add_dot(self, sums: Self::Vector, pair: i32, weights: Self::Vector) -> Self::Vector;
}

#[cfg(target_arch = "x86_64")]
pulp::simd_type! {
    /// Proof that the CPU has AVX-512 with its dot products.
    pub struct Vnni {
        avx512f: "avx512f",
        avx512bw: "avx512bw",
        avx512vnni: "avx512vnni",
    }
}

#[cfg(target_arch = "x86_64")]
impl Dot for Vnni {
    type Vector = __m512i;

    #[inline(always)]
    fn widen(self, pairs: &Pairs) -> Self::Vector {
        self.avx512bw._mm512_cvtepi8_epi16(bytemuck::cast(*pairs))
    }

    #[inline(always)]
    fn add_dot(self, sums: Self::Vector, pair: i32, weights: Self::Vector) -> Self::Vector {
        // SAFETY: a `Vnni` is made only where the CPU has this instruction.
        unsafe { _mm512_dpwssd_epi32(sums, self.avx512f._mm512_set1_epi32(pair), weights) }
    }
}

#[cfg(target_arch = "x86_64")]
impl Dot for pulp::x86::V3 {
    type Vector = [__m256i; 2];

    #[inline(always)]
    fn widen(self, pairs: &Pairs) -> Self::Vector {
        let [low, high] = bytemuck::cast::<_, [_; 2]>(*pairs);
        [self.avx2._mm256_cvtepi8_epi16(low), self.avx2._mm256_cvtepi8_epi16(high)]
    }

    #[inline(always)]
    fn add_dot(self, sums: Self::Vector, pair: i32, weights: Self::Vector) -> Self::Vector {
        let (avx2, pair) = (self.avx2, self.avx._mm256_set1_epi32(pair));
        [
            avx2._mm256_add_epi32(sums[0], avx2._mm256_madd_epi16(pair, weights[0])),
            avx2._mm256_add_epi32(sums[1], avx2._mm256_madd_epi16(pair, weights[1])),
        ]
    }
}

/// What the build's target guarantees: `simd128` in wasm, and the compiler's own vectors elsewhere.
#[derive(Clone, Copy)]
pub struct Baseline;

#[cfg(all(target_arch = "wasm32", target_feature = "simd128"))]
impl Dot for Baseline {
    type Vector = [wasm32::v128; 2];

    #[inline(always)]
    fn widen(self, pairs: &Pairs) -> Self::Vector {
        // SAFETY: each load reads eight bytes at any alignment, which is one half of `pairs`.
        [0, PANEL / 2]
            .map(|from| unsafe { wasm32::i16x8_load_extend_i8x8(pairs[from..].as_ptr().cast()) })
    }

    #[inline(always)]
    fn add_dot(self, sums: Self::Vector, pair: i32, weights: Self::Vector) -> Self::Vector {
        let pair = wasm32::i32x4_splat(pair);
        [0, 1]
            .map(|half| wasm32::i32x4_add(sums[half], wasm32::i32x4_dot_i16x8(pair, weights[half])))
    }
}

#[cfg(not(all(target_arch = "wasm32", target_feature = "simd128")))]
impl Dot for Baseline {
    type Vector = [i32; PANEL];

    #[inline(always)]
    fn widen(self, pairs: &Pairs) -> Self::Vector {
        bytemuck::cast(pairs.map(|pair| pair.map(i16::from)))
    }

    #[inline(always)]
    fn add_dot(self, sums: Self::Vector, pair: i32, weights: Self::Vector) -> Self::Vector {
        let [pair, weights]: [[[i16; 2]; PANEL]; 2] = bytemuck::cast([[pair; PANEL], weights]);
        let product =
            |lane: usize, half: usize| i32::from(pair[lane][half]) * i32::from(weights[lane][half]);
        std::array::from_fn(|lane| sums[lane] + product(lane, 0) + product(lane, 1))
    }
}
