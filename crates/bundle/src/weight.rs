//! Weight matrices, at the precisions that a bundle can store.

use std::borrow::Cow;

use half::{bf16, f16};

use crate::Int4Matrix;

/// A row-major matrix.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Matrix {
    pub rows: usize,
    pub columns: usize,
    pub values: Vec<f32>,
}

impl Matrix {
    /// # Panics
    /// If there are not `rows * columns` values.
    pub fn new(rows: usize, columns: usize, values: Vec<f32>) -> Self {
        assert_eq!(values.len(), rows * columns, "a {rows} x {columns} matrix");
        Self { rows, columns, values }
    }

    pub fn from_fn(rows: usize, columns: usize, mut at: impl FnMut(usize, usize) -> f32) -> Self {
        Self::new(
            rows,
            columns,
            (0..rows * columns).map(|i| at(i / columns, i % columns)).collect(),
        )
    }

    pub fn row(&self, index: usize) -> &[f32] {
        &self.values[index * self.columns..][..self.columns]
    }

    pub fn iter_rows(&self) -> impl ExactSizeIterator<Item = &[f32]> + DoubleEndedIterator {
        (0..self.rows).map(|index| self.row(index))
    }
}

/// A row-major matrix of bytes with one scale a row.
#[derive(Clone, Debug, PartialEq)]
pub struct Int8Matrix {
    pub columns: usize,
    pub values: Vec<i8>,
    pub scales: Vec<f32>,
}

/// How finely a weight is stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Precision {
    F32,
    F16,
    Int8,
    Int4,
}

/// One stored matrix.
#[derive(Clone, Debug, PartialEq)]
pub enum Weight {
    F32(Matrix),
    /// Held widened, and written at half precision.
    F16(Matrix),
    /// As pretrained language models come.
    Bf16 {
        columns: usize,
        values: Vec<bf16>,
    },
    Int8(Int8Matrix),
    Int4(Int4Matrix),
}

impl Weight {
    pub fn shape(&self) -> [usize; 2] {
        match self {
            Self::F32(matrix) | Self::F16(matrix) => [matrix.rows, matrix.columns],
            Self::Bf16 { columns, values } => [values.len() / (*columns).max(1), *columns],
            Self::Int8(matrix) => [matrix.scales.len(), matrix.columns],
            Self::Int4(matrix) => [matrix.scales.len(), matrix.columns],
        }
    }

    pub fn is_finite(&self) -> bool {
        let finite = |values: &[f32]| values.iter().all(|value| value.is_finite());
        match self {
            Self::F32(matrix) | Self::F16(matrix) => finite(&matrix.values),
            Self::Bf16 { values, .. } => values.iter().all(|value| value.is_finite()),
            Self::Int8(Int8Matrix { scales, .. }) | Self::Int4(Int4Matrix { scales, .. }) => {
                finite(scales)
            }
        }
    }

    /// The integers that this weight stands for, if it is quantized.
    pub fn integers(&self) -> Option<Cow<'_, Int8Matrix>> {
        match self {
            Self::Int8(matrix) => Some(Cow::Borrowed(matrix)),
            Self::Int4(matrix) => Some(Cow::Owned(matrix.to_int8())),
            _ => None,
        }
    }

    /// The values that this weight stands for.
    pub fn widened(&self) -> Cow<'_, Matrix> {
        match self {
            Self::F32(matrix) | Self::F16(matrix) => Cow::Borrowed(matrix),
            Self::Bf16 { columns, values } => {
                let wide = values.iter().map(|value| value.to_f32()).collect();
                Cow::Owned(Matrix::new(self.shape()[0], *columns, wide))
            }
            Self::Int8(matrix) => Cow::Owned(matrix.widened()),
            Self::Int4(matrix) => Cow::Owned(matrix.to_int8().widened()),
        }
    }

    /// The dot product of one row with `x`. `None` if there is no such row, or for int4.
    pub fn row_dot(&self, row: usize, x: &[f32]) -> Option<f32> {
        fn dot<T: Copy + Into<f32>>(values: &[T], row: usize, x: &[f32]) -> Option<f32> {
            let row = values.chunks_exact(x.len()).nth(row)?;
            Some(row.iter().zip(x).map(|(&value, x)| value.into() * x).sum())
        }
        match self {
            Self::F32(matrix) | Self::F16(matrix) => dot(&matrix.values, row, x),
            Self::Bf16 { values, .. } => dot(values, row, x),
            Self::Int8(matrix) => Some(dot(&matrix.values, row, x)? * matrix.scales[row]),
            Self::Int4(_) => None,
        }
    }

    /// This weight, rounded to `precision`.
    pub fn at(&self, precision: Precision) -> Self {
        let matrix = self.widened();
        match precision {
            Precision::F32 => Self::F32(matrix.into_owned()),
            Precision::F16 => {
                let mut matrix = matrix.into_owned();
                matrix.values.iter_mut().for_each(|value| *value = f16::from_f32(*value).to_f32());
                Self::F16(matrix)
            }
            Precision::Int8 => Self::Int8(Int8Matrix::round(&matrix)),
            Precision::Int4 => Self::Int4(Int4Matrix::round(&matrix)),
        }
    }
}

/// The step at which a row's largest value is 127.
pub(crate) fn row_scale(row: &[f32]) -> f32 {
    row.iter().fold(0.0f32, |peak, value| peak.max(value.abs())) / 127.0
}

impl Int8Matrix {
    pub fn round(matrix: &Matrix) -> Self {
        let mut values = Vec::with_capacity(matrix.values.len());
        let mut scales = Vec::with_capacity(matrix.rows);
        for row in matrix.iter_rows() {
            let scale = row_scale(row);
            // An all-zero row divides to NaN, which casts to zero.
            values.extend(row.iter().map(|value| (value / scale).round() as i8));
            scales.push(scale);
        }
        Self { columns: matrix.columns, values, scales }
    }

    fn widened(&self) -> Matrix {
        let mut wide = Vec::with_capacity(self.values.len());
        for (row, scale) in self.values.chunks(self.columns.max(1)).zip(&self.scales) {
            wide.extend(row.iter().map(|&value| f32::from(value) * scale));
        }
        Matrix::new(self.scales.len(), self.columns, wide)
    }
}
