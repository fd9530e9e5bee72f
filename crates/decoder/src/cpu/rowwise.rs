//! The operations that work one row at a time, each beside its derivative.

use super::simd::{self, sigmoid, wide};
use crate::NONE;
use crate::ops::{Activation, Ids};

/// The (output row, table row) of each id that selects something.
fn picks(ids: &Ids) -> impl Iterator<Item = (usize, usize)> {
    let rows = ids.values.chunks_exact(ids.per_row).enumerate();
    rows.flat_map(|(row, ids)| {
        ids.iter().filter(|&&id| id != NONE).map(move |&id| (row, id as usize))
    })
}

pub fn gather(table: &[f32], width: usize, ids: &Ids) -> Vec<f32> {
    let mut sums = vec![0.0; ids.rows() * width];
    picks(ids)
        .for_each(|(row, id)| simd::add(&mut sums[row * width..], &table[id * width..][..width]));
    sums
}

pub fn gather_backward(grad: &[f32], [rows, width]: [usize; 2], ids: &Ids) -> Vec<f32> {
    let mut table = vec![0.0; rows * width];
    picks(ids)
        .for_each(|(row, id)| simd::add(&mut table[id * width..], &grad[row * width..][..width]));
    table
}

pub fn column_sums(values: &[f32], columns: usize) -> Vec<f32> {
    let mut sums = vec![0.0; columns];
    wide(
        #[inline(always)]
        || {
            for row in values.chunks_exact(columns) {
                simd::add(&mut sums, row);
            }
        },
    );
    sums
}

/// Writes `x`, centred if asked, at unit mean square. Returns the factor that it was scaled by.
#[inline(always)]
fn standardize(x: &[f32], centre: bool, eps: f32, out: &mut [f32]) -> f32 {
    let count = x.len() as f32;
    let mean = if centre { simd::sum(x) / count } else { 0.0 };
    let factor =
        1.0 / (simd::sum_by(x, |value| (value - mean) * (value - mean)) / count + eps).sqrt();
    for (out, value) in out.iter_mut().zip(x) {
        *out = (value - mean) * factor;
    }
    factor
}

pub fn norm(x: &[f32], gain: &[f32], bias: Option<&[f32]>, eps: f32) -> Vec<f32> {
    let mut y = vec![0.0; x.len()];
    wide(
        #[inline(always)]
        || {
            for (x, y) in x.chunks_exact(gain.len()).zip(y.chunks_exact_mut(gain.len())) {
                standardize(x, bias.is_some(), eps, y);
                for (y, gain) in y.iter_mut().zip(gain) {
                    *y *= gain;
                }
                simd::add(y, bias.unwrap_or_default());
            }
        },
    );
    y
}

/// Turns `grad` into the gradient of `x`, and returns that of `gain`.
pub fn norm_backward(
    grad: &mut [f32],
    x: &[f32],
    gain: &[f32],
    centre: bool,
    eps: f32,
) -> Vec<f32> {
    let width = gain.len();
    let (mut gain_grad, mut unit) = (vec![0.0; width], vec![0.0; width]);
    wide(
        #[inline(always)]
        || {
            for (grad, x) in grad.chunks_exact_mut(width).zip(x.chunks_exact(width)) {
                let factor = standardize(x, centre, eps, &mut unit);
                for ((grad, gain_grad), (unit, gain)) in
                    grad.iter_mut().zip(&mut gain_grad).zip(unit.iter().zip(gain))
                {
                    *gain_grad += *grad * unit;
                    *grad *= gain;
                }
                let mean = if centre { simd::sum(grad) / width as f32 } else { 0.0 };
                let along = simd::dot(grad, &unit) / width as f32;
                for (grad, unit) in grad.iter_mut().zip(&unit) {
                    *grad = (*grad - mean - unit * along) * factor;
                }
            }
        },
    );
    gain_grad
}

/// GELU is `x * sigmoid(LINEAR * x + CUBIC * x^3)`.
const LINEAR: f32 = 1.595_769_2;
const CUBIC: f32 = LINEAR * 0.044_715;

pub fn activate(x: &[f32], columns: usize, activation: Activation) -> Vec<f32> {
    let width = columns / activation.inputs();
    let mut y = vec![0.0; x.len() / activation.inputs()];
    wide(
        #[inline(always)]
        || match activation {
            Activation::Gelu => {
                for (y, &x) in y.iter_mut().zip(x) {
                    *y = x * sigmoid(x * (LINEAR + CUBIC * x * x));
                }
            }
            Activation::SwiGlu => {
                for (y, x) in y.chunks_exact_mut(width).zip(x.chunks_exact(columns)) {
                    for ((y, &gate), up) in y.iter_mut().zip(x).zip(&x[width..]) {
                        *y = gate * sigmoid(gate) * up;
                    }
                }
            }
        },
    );
    y
}

/// Turns `x` into its own gradient.
pub fn activate_backward(grad: &[f32], x: &mut [f32], columns: usize, activation: Activation) {
    wide(
        #[inline(always)]
        || match activation {
            Activation::Gelu => {
                for (value, grad) in x.iter_mut().zip(grad) {
                    let x = *value;
                    let open = sigmoid(x * (LINEAR + CUBIC * x * x));
                    *value =
                        grad * open * (1.0 + x * (1.0 - open) * (LINEAR + 3.0 * CUBIC * x * x));
                }
            }
            Activation::SwiGlu => {
                for (x, grad) in x.chunks_exact_mut(columns).zip(grad.chunks_exact(columns / 2)) {
                    // Otherwise the compiler checks all rows' halves for overlap at once, finds
                    // that they interleave, and does not vectorise.
                    let (gates, ups) = std::hint::black_box(x.split_at_mut(columns / 2));
                    for ((gate, up), grad) in gates.iter_mut().zip(ups).zip(grad) {
                        let open = sigmoid(*gate);
                        (*gate, *up) =
                            (grad * *up * open * (1.0 + *gate * (1.0 - open)), grad * *gate * open);
                    }
                }
            }
        },
    );
}

pub fn cross_entropy(logits: &[f32], classes: &[u32]) -> Vec<f32> {
    let mut losses = Vec::with_capacity(classes.len());
    wide(
        #[inline(always)]
        || {
            for (row, &class) in logits.chunks_exact(logits.len() / classes.len()).zip(classes) {
                let peak = simd::max(row);
                let total = simd::sum_by(
                    row,
                    #[inline(always)]
                    |logit| simd::exp(logit - peak),
                );
                losses.push(total.ln() + (peak - row[class as usize]));
            }
        },
    );
    losses
}

/// Turns `logits` into their own gradient.
pub fn cross_entropy_backward(grad: &[f32], logits: &mut [f32], classes: &[u32]) {
    let columns = logits.len() / classes.len();
    wide(
        #[inline(always)]
        || {
            for ((row, &class), grad) in logits.chunks_exact_mut(columns).zip(classes).zip(grad) {
                let total = simd::exponentiate(row, simd::max(row), 1.0);
                simd::scale(row, grad / total);
                row[class as usize] -= grad;
            }
        },
    );
}
