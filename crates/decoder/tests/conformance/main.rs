//! One suite for every backend: tuned operations against plain ones, the whole model against
//! Hugging Face's, and sampling against what it promises.

mod gradients;
mod reference;
mod sampling;
mod shapes;

use std::sync::LazyLock;

use bundle::{Bundle, Card, Kind, Matrix, Weight};
use wardcast_decoder::{Config, Device, Gpu, key, weights};

/// The CPU, and every GPU interface that opens here. `WARDCAST_REQUIRE_WGPU` makes a missing wgpu
/// adapter a failure.
static DEVICES: LazyLock<Vec<Device>> = LazyLock::new(|| {
    let wgpu = pollster::block_on(Gpu::open(true)).map(Device::Wgpu);
    assert!(wgpu.is_ok() || std::env::var_os("WARDCAST_REQUIRE_WGPU").is_none(), "{wgpu:?}");
    [Ok(Device::Cpu), wgpu, Device::cuda()].into_iter().flatten().collect()
});

/// Seeded values in (-1, 1).
fn noise(rows: usize, columns: usize, seed: u64) -> Matrix {
    let value = |index: usize| (key(seed, index as u64) >> 40) as f32 / (1 << 23) as f32 - 1.0;
    Matrix::from_fn(rows, columns, |row, column| value(row * columns + column))
}

/// A model whose weights are large enough for every part of it to matter.
fn seeded(config: &Config) -> Bundle {
    let card: Card = serde_json::from_value(serde_json::json!({"name": "test"})).unwrap();
    let mut model = weights::untrained(Kind::Pathway, card, config, ().into(), 0).unwrap();
    for (seed, weight) in (0..).zip(model.weights.values_mut()) {
        let mut matrix = weight.widened().into_owned();
        let (extra, size) =
            (noise(matrix.rows, matrix.columns, seed), 2.0 / (config.width as f32).sqrt());
        matrix
            .values
            .iter_mut()
            .zip(extra.values)
            .for_each(|(value, extra)| *value += size * extra);
        *weight = Weight::F32(matrix);
    }
    model
}

#[track_caller]
fn assert_close(actual: &[f32], expected: &[f32], tolerance: f32, what: &dyn std::fmt::Display) {
    assert_eq!(actual.len(), expected.len(), "{what}");
    for (index, (actual, expected)) in actual.iter().zip(expected).enumerate() {
        assert!(
            (actual - expected).abs() <= tolerance,
            "{what}, value {index}: {actual} is not {expected}"
        );
    }
}
