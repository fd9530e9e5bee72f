//! Weight matrices, at the precisions that a bundle can store.

use std::borrow::Cow;

use half::f16;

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
}

/// One stored matrix.
#[derive(Clone, Debug, PartialEq)]
pub enum Weight {
    F32(Matrix),
    /// Held widened, and written at half precision.
    F16(Matrix),
    Int8(Int8Matrix),
}

impl Weight {
    pub fn shape(&self) -> [usize; 2] {
        match self {
            Self::F32(matrix) | Self::F16(matrix) => [matrix.rows, matrix.columns],
            Self::Int8(matrix) => [matrix.scales.len(), matrix.columns],
        }
    }

    /// The values that this weight stands for.
    pub fn widened(&self) -> Cow<'_, Matrix> {
        match self {
            Self::F32(matrix) | Self::F16(matrix) => Cow::Borrowed(matrix),
            Self::Int8(Int8Matrix { columns, values, scales }) => {
                let mut wide = Vec::with_capacity(values.len());
                for (row, scale) in values.chunks((*columns).max(1)).zip(scales) {
                    wide.extend(row.iter().map(|&value| f32::from(value) * scale));
                }
                Cow::Owned(Matrix::new(scales.len(), *columns, wide))
            }
        }
    }

    /// This weight, rounded to `precision`.
    pub fn at(&self, precision: Precision) -> Self {
        let mut matrix = self.widened().into_owned();
        match precision {
            Precision::F32 => Self::F32(matrix),
            Precision::F16 => {
                matrix.values.iter_mut().for_each(|value| *value = f16::from_f32(*value).to_f32());
                Self::F16(matrix)
            }
            Precision::Int8 => Self::Int8(quantize(&matrix)),
        }
    }
}

fn quantize(matrix: &Matrix) -> Int8Matrix {
    let mut values = Vec::with_capacity(matrix.values.len());
    let mut scales = Vec::with_capacity(matrix.rows);
    for row in matrix.iter_rows() {
        let scale = row.iter().fold(0.0f32, |peak, value| peak.max(value.abs())) / 127.0;
        // An all-zero row divides to NaN, which casts to zero.
        values.extend(row.iter().map(|value| (value / scale).round() as i8));
        scales.push(scale);
    }
    Int8Matrix { columns: matrix.columns, values, scales }
}
