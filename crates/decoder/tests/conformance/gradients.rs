//! Each tuned CPU operation and its derivative, against Burn's autodiff of the plain version.

use std::sync::Arc;

use bundle::{Precision, Weight};
use burn_autodiff::Autodiff;
use burn_flex::{Flex, FlexDevice};
use burn_tensor::DType;
use wardcast_decoder::NONE;
use wardcast_decoder::ops::{
    Activation, Dropout, Heads, Ids, Layers, Packing, Rows, download, plain, upload,
};

use crate::{assert_close, noise};

type B = Autodiff<Flex>;

/// Compares two functions' outputs and gradients on seeded inputs of these shapes.
#[track_caller]
fn compare<const N: usize>(
    shapes: [[usize; 2]; N],
    tuned: impl Fn([Rows<B>; N]) -> Rows<B>,
    plain: impl Fn([Rows<B>; N]) -> Rows<B>,
) {
    compare_within(2e-5, shapes, tuned, plain);
}

#[track_caller]
fn compare_within<const N: usize>(
    tolerance: f32,
    shapes: [[usize; 2]; N],
    tuned: impl Fn([Rows<B>; N]) -> Rows<B>,
    plain: impl Fn([Rows<B>; N]) -> Rows<B>,
) {
    let run = |function: &dyn Fn([Rows<B>; N]) -> Rows<B>| {
        let input = |index: usize| {
            upload::<B>(noise(shapes[index][0], shapes[index][1], index as u64), &FlexDevice)
        };
        let inputs: [Rows<B>; N] =
            std::array::from_fn(|index| (input(index) * 2.0).detach().require_grad());
        let output = function(inputs.clone());
        let [rows, columns] = output.dims();
        let grads =
            (output.clone() * upload(noise(rows, columns, 99), &FlexDevice)).sum().backward();
        let grads = inputs.map(|input| input.grad(&grads).unwrap());
        [output.inner()].into_iter().chain(grads).map(download).collect::<Vec<_>>()
    };
    for (index, (tuned, plain)) in run(&tuned).into_iter().zip(run(&plain)).enumerate() {
        let peak = plain.values.iter().fold(1.0f32, |peak, value| peak.max(value.abs()));
        assert_close(
            &tuned.values,
            &plain.values,
            tolerance * peak,
            &format!("result {index} of {shapes:?}"),
        );
    }
}

#[test]
fn project() {
    for [rows, inputs, outputs] in
        [[1, 1, 1], [1, 9, 40], [7, 1, 3], [13, 33, 1], [37, 300, 65], [270, 19, 530]]
    {
        compare(
            [[rows, inputs], [outputs, inputs], [1, outputs], [rows, outputs]],
            |[x, weight, bias, residual]| B::project(x, weight, Some(bias), Some(residual)),
            |[x, weight, bias, residual]| plain::project(x, weight, Some(bias), Some(residual)),
        );
        compare(
            [[inputs, rows], [inputs, outputs]],
            |[x, weight]| B::project(x.transpose(), weight.transpose(), None, None),
            |[x, weight]| x.transpose().matmul(weight),
        );
    }
}

#[test]
fn a_frozen_matrix_is_as_one_that_was_rounded() {
    let weight = noise(37, 50, 3);
    let rounded = Weight::F32(weight.clone()).at(Precision::Int8).widened().into_owned();
    let (frozen, exact) =
        (B::freeze(weight, true, &FlexDevice), B::freeze(rounded.clone(), false, &FlexDevice));
    for frozen in [frozen, exact] {
        compare_within(
            2e-4,
            [[9, 50], [9, 37]],
            |[x, residual]| B::project_frozen(x, &frozen, Some(residual)),
            |[x, residual]| {
                plain::project(x, upload(rounded.clone(), &FlexDevice), None, Some(residual))
            },
        );
    }
}

#[test]
fn a_product_in_bf16_gives_gradients_in_f32() {
    let narrow = |weight: Rows<B>| {
        Some(plain::narrowed(weight)).filter(|narrow| narrow.dtype() == DType::BF16).unwrap()
    };
    compare_within(
        2e-2,
        [[9, 50], [37, 50], [9, 37]],
        |[x, weight, residual]| plain::project_narrow(x, narrow(weight), Some(residual)),
        |[x, weight, residual]| plain::project(x, weight, None, Some(residual)),
    );
}

#[test]
fn gather() {
    let ids = Ids { per_row: 3, values: vec![0, 4, 4, NONE, NONE, NONE, 2, NONE, 0] };
    compare([[5, 19]], |[table]| B::gather(table, &ids), |[table]| plain::gather(table, &ids));
}

#[test]
fn norm() {
    for [rows, width] in [[1, 3], [5, 16], [9, 71]] {
        compare(
            [[rows, width], [1, width], [1, width]],
            |[x, gain, bias]| B::norm(x, gain, Some(bias), 1e-5),
            |[x, gain, bias]| plain::norm(x, gain, Some(bias), 1e-5),
        );
        compare(
            [[rows, width], [1, width]],
            |[x, gain]| B::norm(x, gain, None, 1e-5),
            |[x, gain]| plain::norm(x, gain, None, 1e-5),
        );
    }
}

#[test]
fn activate() {
    for activation in [Activation::Gelu, Activation::SwiGlu] {
        for shape in [[1, 2], [7, 74]] {
            compare(
                [shape],
                |[x]| B::activate(x * 4.0, activation),
                |[x]| plain::activate(x * 4.0, activation),
            );
        }
    }
}

#[test]
fn cross_entropy() {
    for classes in [1, 5, 131] {
        let answers = [0, classes as u32 / 2, classes as u32 - 1];
        compare(
            [[3, classes]],
            |[x]| B::cross_entropy(x * 9.0, &answers),
            |[x]| plain::cross_entropy(x * 9.0, &answers),
        );
    }
}

#[test]
fn self_attention() {
    for (queries, keys, size, rotary, rate) in
        [(1, 1, 2, false, 0.0), (4, 2, 6, true, 0.0), (3, 1, 32, true, 0.2), (2, 2, 40, false, 0.5)]
    {
        let heads = Heads { queries, keys, size };
        // The last example ends in questions.
        let visible: Vec<u32> = (1..=1).chain(1..=70).chain(1..=33).chain([33, 1, 17]).collect();
        let rows = visible.len();
        let rope_cos_sin = if rotary { noise(rows, size, 7).values } else { Vec::new() };
        let packing = Arc::new(Packing {
            heads,
            examples: vec![0..1, 1..71, 71..rows],
            visible,
            rope_cos_sin,
        });
        let dropout = Dropout { rate, key: 5 };
        compare(
            [[rows, heads.qkv_width()]],
            |[qkv]| B::self_attention(qkv, &packing, dropout),
            |[qkv]| plain::self_attention(qkv, &packing, dropout),
        );
    }
}

#[test]
fn dropout_drops_its_share_and_keeps_the_mean() {
    let mut values = vec![1.0; 100_000];
    Dropout { rate: 0.1, key: 1 }.part(3).apply(&mut values);
    let dropped = values.iter().filter(|&&value| value == 0.0).count();
    assert!((9_700..10_300).contains(&dropped), "{dropped}");
    assert!((values.iter().sum::<f32>() / 100_000.0 - 1.0).abs() < 0.005);
}
