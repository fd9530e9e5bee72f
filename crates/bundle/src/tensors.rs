//! Weights as safetensors' tensors, and back.

use std::collections::BTreeMap;

use half::f16;
use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensors};

use crate::{Error, Int4Matrix, Int8Matrix, Matrix, Tensors, Weight};

/// A quantized matrix keeps its row scales in a tensor with this suffix.
const SCALES: &str = ":scales";
/// An int4 matrix keeps its blocks' peaks in one with this suffix,
const PEAKS: &str = ":peaks";
/// and says how wide it is with an empty one.
const COLUMNS: &str = ":columns";

pub type Views<'a> = BTreeMap<String, TensorView<'a>>;

/// Calls `finish` with the tensors that store `weights`.
pub fn with_views<T>(
    weights: &Tensors,
    finish: impl FnOnce(Views) -> Result<T, Error>,
) -> Result<T, Error> {
    use bytemuck::cast_slice as bytes;
    let narrow = |weight: &Weight| match weight {
        Weight::F16(matrix) => matrix.values.iter().copied().map(f16::from_f32).collect(),
        _ => Vec::new(),
    };
    let halves: Vec<Vec<f16>> = weights.values().map(narrow).collect();
    let mut views = Views::new();
    for ((name, weight), halves) in weights.iter().zip(&halves) {
        let [rows, columns] = weight.shape();
        let whole = vec![rows, columns];
        let parts = match weight {
            Weight::F32(matrix) => vec![("", Dtype::F32, whole, bytes(&matrix.values))],
            Weight::F16(_) => vec![("", Dtype::F16, whole, bytes(halves))],
            Weight::Bf16 { values, .. } => vec![("", Dtype::BF16, whole, bytes(values))],
            Weight::Int8(matrix) => vec![
                ("", Dtype::I8, whole, bytes(&matrix.values)),
                (SCALES, Dtype::F32, vec![rows], bytes(&matrix.scales)),
            ],
            Weight::Int4(matrix) => {
                let blocks = Int4Matrix::blocks_per_row(columns);
                vec![
                    ("", Dtype::U8, vec![rows, 8 * blocks], matrix.codes.as_flattened()),
                    (PEAKS, Dtype::I8, vec![rows, blocks], bytes(&matrix.peaks)),
                    (SCALES, Dtype::F32, vec![rows], bytes(&matrix.scales)),
                    (COLUMNS, Dtype::U8, vec![0, columns], &[]),
                ]
            }
        };
        for (suffix, dtype, shape, data) in parts {
            views.insert(format!("{name}{suffix}"), TensorView::new(dtype, shape, data)?);
        }
    }
    finish(views)
}

pub fn read_all(views: &Views) -> Result<Tensors, Error> {
    let is_part = |name: &str| [SCALES, PEAKS, COLUMNS].iter().any(|end| name.ends_with(end));
    let named = |name: &String| {
        Ok((name.clone(), read(name, views).ok_or_else(|| Error::Weight(name.clone()))?))
    };
    views.keys().filter(|name| !is_part(name)).map(named).collect()
}

/// Reads a safetensors file from elsewhere, whose tensors are all floats. A vector becomes a row.
pub fn read_floats(bytes: &[u8]) -> Result<Tensors, Error> {
    let named = |(name, view): (String, TensorView)| {
        let weight = match *view.shape() {
            [columns] => floats(&view, 1, columns),
            [rows, columns] => floats(&view, rows, columns),
            _ => None,
        };
        Ok((name.clone(), weight.ok_or(Error::Weight(name))?))
    };
    SafeTensors::deserialize(bytes)?.tensors().into_iter().map(named).collect()
}

fn read(name: &str, views: &Views) -> Option<Weight> {
    let view = views.get(name)?;
    let &[rows, columns] = view.shape() else { return None };
    let part = |suffix: &str, dtype: Dtype, shape: &[usize]| {
        let view = views.get(&format!("{name}{suffix}"))?;
        (view.dtype() == dtype && view.shape() == shape).then_some(view)
    };
    let scales = || part(SCALES, Dtype::F32, &[rows]).map(elements);
    match view.dtype() {
        Dtype::I8 => {
            Some(Weight::Int8(Int8Matrix { columns, values: elements(view), scales: scales()? }))
        }
        Dtype::U8 => {
            let &[0, columns] = views.get(&format!("{name}{COLUMNS}"))?.shape() else {
                return None;
            };
            let blocks = Int4Matrix::blocks_per_row(columns);
            let codes = elements(part("", Dtype::U8, &[rows, 8 * blocks])?);
            let peaks = elements(part(PEAKS, Dtype::I8, &[rows, blocks])?);
            Some(Weight::Int4(Int4Matrix { columns, codes, peaks, scales: scales()? }))
        }
        _ => floats(view, rows, columns),
    }
}

fn floats(view: &TensorView, rows: usize, columns: usize) -> Option<Weight> {
    match view.dtype() {
        Dtype::F32 => Some(Weight::F32(Matrix::new(rows, columns, elements(view)))),
        Dtype::F16 => {
            let values = elements::<f16>(view).into_iter().map(f16::to_f32).collect();
            Some(Weight::F16(Matrix::new(rows, columns, values)))
        }
        Dtype::BF16 => Some(Weight::Bf16 { columns, values: elements(view) }),
        _ => None,
    }
}

/// Copies a tensor's elements, which need not be aligned in the file.
fn elements<T: bytemuck::Pod>(view: &TensorView) -> Vec<T> {
    view.data().chunks_exact(size_of::<T>()).map(bytemuck::pod_read_unaligned).collect()
}
