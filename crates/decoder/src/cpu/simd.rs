//! Loops over one row, written so that the compiler vectorises them for any instruction set.
//!
//! Sums go through a fixed number of lanes, so their rounding does not depend on that set.

const LANES: usize = 16;

/// Compiles `body` once for each instruction set, and runs the best that this CPU has.
/// The closure and all that it calls must be `#[inline(always)]`.
#[inline(always)]
pub fn wide<T>(body: impl FnOnce() -> T) -> T {
    pulp::Arch::new().dispatch(body)
}

/// The greater value, in the form that is one instruction on x86 and in wasm.
#[inline(always)]
pub fn greater(a: f32, b: f32) -> f32 {
    if a < b { b } else { a }
}

/// Rounds to the nearest integer, for magnitudes below 2^22. Returns it as a float and as an integer.
#[inline(always)]
pub fn round(x: f32) -> (f32, i32) {
    const SHIFT: f32 = 12_582_912.0;
    let shifted = x + SHIFT;
    (shifted - SHIFT, (shifted.to_bits() as i32).wrapping_sub(SHIFT.to_bits() as i32))
}

/// `e^x` within 3e-7 of its value, for `x` up to 88. Below -60 it is zero, which keeps products
/// of probabilities clear of the slow subnormal range.
#[inline(always)]
pub fn exp(x: f32) -> f32 {
    let (n, exponent) = round(x * std::f32::consts::LOG2_E);
    // ln 2 in two parts, so that the first product is exact.
    let r = x - n * 0.693_359_4 + n * 2.121_944_4e-4;
    let series = 1.0
        + r * (0.999_999_7
            + r * (0.499_991_5 + r * (0.166_676_4 + r * (0.041_898 + r * 0.008_290_3))));
    let scale = f32::from_bits((exponent.wrapping_add(127) as u32) << 23);
    if x < -60.0 { 0.0 } else { series * scale }
}

#[inline(always)]
pub fn sigmoid(x: f32) -> f32 {
    1.0 / (1.0 + exp(if x < -80.0 { 80.0 } else { -x }))
}

/// Folds `term` of each pair of elements with `merge`.
#[inline(always)]
fn fold(
    a: &[f32],
    b: &[f32],
    zero: f32,
    term: impl Fn(f32, f32) -> f32,
    merge: impl Fn(f32, f32) -> f32,
) -> f32 {
    let ((a, a_rest), (b, b_rest)) = (a.as_chunks::<LANES>(), b[..a.len()].as_chunks::<LANES>());
    let mut lanes = [zero; LANES];
    for (a, b) in a.iter().zip(b) {
        for lane in 0..LANES {
            lanes[lane] = merge(lanes[lane], term(a[lane], b[lane]));
        }
    }
    // Without this the compiler splits the lanes into pairs to suit the last step.
    let lanes = std::hint::black_box(lanes);
    let quarter =
        |i: usize| merge(merge(lanes[i], lanes[i + 8]), merge(lanes[i + 4], lanes[i + 12]));
    let mut total = merge(merge(quarter(0), quarter(2)), merge(quarter(1), quarter(3)));
    for (&a, &b) in a_rest.iter().zip(b_rest) {
        total = merge(total, term(a, b));
    }
    total
}

#[inline(always)]
pub fn sum_by(values: &[f32], term: impl Fn(f32) -> f32) -> f32 {
    fold(values, values, 0.0, |value, _| term(value), |a, b| a + b)
}

#[inline(always)]
pub fn sum(values: &[f32]) -> f32 {
    sum_by(values, |value| value)
}

#[inline(always)]
pub fn dot(a: &[f32], b: &[f32]) -> f32 {
    fold(a, b, 0.0, |a, b| a * b, |a, b| a + b)
}

#[inline(always)]
pub fn max_by(values: &[f32], term: impl Fn(f32) -> f32) -> f32 {
    fold(values, values, f32::MIN, |value, _| term(value), greater)
}

#[inline(always)]
pub fn max(values: &[f32]) -> f32 {
    max_by(values, |value| value)
}

#[inline(always)]
pub fn add(sum: &mut [f32], terms: &[f32]) {
    for (sum, term) in sum.iter_mut().zip(terms) {
        *sum += term;
    }
}

#[inline(always)]
pub fn scale(values: &mut [f32], factor: f32) {
    for value in values {
        *value *= factor;
    }
}

/// Replaces each value by `e^((value - peak) * sharpness)`, and returns their sum.
#[inline(always)]
pub fn exponentiate(values: &mut [f32], peak: f32, sharpness: f32) -> f32 {
    for value in values.iter_mut() {
        *value = exp((*value - peak) * sharpness);
    }
    sum(values)
}

/// Turns `sharpness * values` into probabilities. Negative infinity gives zero.
pub fn softmax(values: &mut [f32], sharpness: f32) {
    wide(
        #[inline(always)]
        || {
            let total = exponentiate(values, max(values), sharpness);
            scale(values, 1.0 / total);
        },
    );
}

#[cfg(test)]
mod tests {
    #[test]
    fn exp_is_accurate_and_flushes_to_zero() {
        for x in (-59_000..80_000).map(|step| step as f32 / 1000.0) {
            let error = f64::from(super::exp(x)) / f64::from(x).exp() - 1.0;
            assert!(error.abs() < 3e-7, "{x}: {error}");
        }
        assert_eq!([-61.0, -1e30, f32::NEG_INFINITY].map(super::exp), [0.0; 3]);
    }
}
