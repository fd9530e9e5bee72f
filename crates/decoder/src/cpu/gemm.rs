//! Matrix products in f32, from one register-tile kernel that serves every instruction set.
//!
//! The right operand is kept packed, so attention can append to it and weights are packed once.

use pulp::{Simd, WithSimd};

/// Columns a panel: two AVX-512 vectors.
pub const PANEL: usize = 32;

/// A matrix inside a slice.
#[derive(Clone, Copy)]
pub struct View<'a> {
    values: &'a [f32],
    rows: usize,
    columns: usize,
    row_stride: usize,
    column_stride: usize,
}

impl<'a> View<'a> {
    /// Rows that start `stride` apart.
    pub fn new(values: &'a [f32], rows: usize, columns: usize, stride: usize) -> Self {
        assert!(rows == 0 || (rows - 1) * stride + columns <= values.len());
        Self { values, rows, columns, row_stride: stride, column_stride: 1 }
    }

    pub fn transposed(self) -> Self {
        let Self { values, rows, columns, row_stride, column_stride } = self;
        Self {
            values,
            rows: columns,
            columns: rows,
            row_stride: column_stride,
            column_stride: row_stride,
        }
    }

    /// At most `rows` by `columns`, starting at (`row`, `column`).
    fn block(self, row: usize, rows: usize, column: usize, columns: usize) -> Self {
        Self {
            values: &self.values[row * self.row_stride + column * self.column_stride..],
            rows: rows.min(self.rows - row),
            columns: columns.min(self.columns - column),
            ..self
        }
    }
}

/// One row of a panel, on its own cache lines.
#[derive(Clone, Copy, Default)]
#[repr(C, align(64))]
struct Line([f32; PANEL]);

/// A right operand, as panels of [`PANEL`] columns that are each contiguous.
#[derive(Clone, Default)]
pub struct Panels {
    depth: usize,
    lines: Vec<Line>,
}

impl Panels {
    /// Makes room for `depth` by `columns`. The values are unspecified until they are set.
    pub fn reshape(&mut self, depth: usize, columns: usize) {
        self.depth = depth;
        let needed = depth * columns.div_ceil(PANEL);
        if self.lines.len() < needed {
            self.lines.resize(needed, Line::default());
        }
    }

    #[inline]
    pub fn set_row(&mut self, row: usize, values: &[f32]) {
        let (whole, rest) = values.as_chunks::<PANEL>();
        for (panel, values) in whole.iter().enumerate() {
            self.lines[panel * self.depth + row].0 = *values;
        }
        if !rest.is_empty() {
            self.lines[whole.len() * self.depth + row].0[..rest.len()].copy_from_slice(rest);
        }
    }

    #[inline]
    pub fn set_column(&mut self, column: usize, values: &[f32]) {
        let lines = &mut self.lines[column / PANEL * self.depth..][..self.depth];
        for (line, &value) in lines.iter_mut().zip(values) {
            line.0[column % PANEL] = value;
        }
    }

    /// Becomes a copy of `b`.
    pub fn fill(&mut self, b: View) {
        self.reshape(b.rows, b.columns);
        if b.column_stride == 1 {
            (0..b.rows)
                .for_each(|row| self.set_row(row, &b.values[row * b.row_stride..][..b.columns]));
        } else {
            let column = |index: usize| &b.values[index * b.column_stride..][..b.rows];
            (0..b.columns).for_each(|index| self.set_column(index, column(index)));
        }
    }

    /// Adds `a * self[..a.columns, ..columns]` to `c`, whose rows start `stride` apart.
    pub fn add_product(&self, a: View, columns: usize, c: &mut [f32], stride: usize) {
        self.multiply::<true>(a, columns, c, stride);
    }

    /// As [`Self::add_product`] for a large operand, a part of which stays in the cache for all rows.
    pub fn add_wide_product(&self, a: View, columns: usize, c: &mut [f32]) {
        const CACHED_LINES: usize = 1024;
        let part = (CACHED_LINES / self.depth).max(1) * PANEL;
        for first in (0..columns).step_by(part) {
            let (b, c) = (&self.lines[first / PANEL * self.depth..], &mut c[first..]);
            let (depth, stride, columns) = (self.depth, columns, part.min(columns - first));
            pulp::Arch::new().dispatch(Multiply::<true> { a, b, depth, columns, c, stride });
        }
    }

    /// As [`Self::add_product`], but overwrites `c`.
    pub fn set_product(&self, a: View, columns: usize, c: &mut [f32], stride: usize) {
        self.multiply::<false>(a, columns, c, stride);
    }

    fn multiply<const ADD: bool>(&self, a: View, columns: usize, c: &mut [f32], stride: usize) {
        assert!(
            a.columns <= self.depth && self.depth * columns.div_ceil(PANEL) <= self.lines.len()
        );
        let (b, depth) = (&self.lines[..], self.depth);
        pulp::Arch::new().dispatch(Multiply::<ADD> { a, b, depth, columns, c, stride });
    }
}

/// Adds `a * b` to the row-major `c`, in blocks that fit the caches.
pub fn product(a: View, b: View, c: &mut [f32]) {
    const DEPTH: usize = 256;
    const COLUMNS: usize = 512;
    assert!(a.columns == b.rows && c.len() == a.rows * b.columns);
    let (mut right, mut left) = (Panels::default(), Panels::default());
    for k in (0..b.rows).step_by(DEPTH) {
        for column in (0..b.columns).step_by(COLUMNS) {
            let block = b.block(k, DEPTH, column, COLUMNS);
            right.fill(block);
            if a.column_stride == 1 {
                right.add_product(
                    a.block(0, a.rows, k, DEPTH),
                    block.columns,
                    &mut c[column..],
                    b.columns,
                );
                continue;
            }
            // Walking down a column of `a` would touch a new cache line at every step.
            for row in (0..a.rows).step_by(PANEL) {
                let strip = a.block(row, PANEL, k, DEPTH).transposed();
                left.fill(strip);
                let strip =
                    View::new(bytemuck::cast_slice(&left.lines), strip.rows, strip.columns, PANEL);
                let c = &mut c[row * b.columns + column..];
                right.add_product(strip.transposed(), block.columns, c, b.columns);
            }
        }
    }
}

// SAFETY: a `Line` is 128 bytes of f32 with no padding.
unsafe impl bytemuck::Zeroable for Line {}
// SAFETY: as above.
unsafe impl bytemuck::Pod for Line {}

struct Multiply<'a, const ADD: bool> {
    a: View<'a>,
    b: &'a [Line],
    depth: usize,
    columns: usize,
    c: &'a mut [f32],
    stride: usize,
}

impl<const ADD: bool> WithSimd for Multiply<'_, ADD> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(mut self, simd: S) {
        // Tiles are as tall as the registers allow. wasm is compiled for 16 of them.
        let mut row = 0;
        if S::REGISTER_COUNT >= 32 && !cfg!(target_family = "wasm") {
            row = self.bands::<S, 8, 2>(simd, row);
        } else if S::F32_LANES == 8 {
            row = self.bands::<S, 6, 2>(simd, row);
        }
        row = self.bands::<S, 4, 2>(simd, row);
        // A lone row takes a whole panel at once, to keep enough sums in flight.
        match S::F32_LANES {
            16 => self.bands::<S, 1, 2>(simd, row),
            8 => self.bands::<S, 1, 4>(simd, row),
            _ => self.bands::<S, 1, 8>(simd, row),
        };
    }
}

impl<const ADD: bool> Multiply<'_, ADD> {
    /// Does as many bands of `ROWS` rows as fit from `row` on, and returns the first row left.
    #[inline(always)]
    fn bands<S: Simd, const ROWS: usize, const VECTORS: usize>(
        &mut self,
        simd: S,
        mut row: usize,
    ) -> usize {
        while row + ROWS <= self.a.rows {
            for column in (0..self.columns).step_by(VECTORS * S::F32_LANES) {
                self.tile::<S, ROWS, VECTORS>(simd, row, column);
            }
            row += ROWS;
        }
        row
    }

    #[inline(always)]
    fn tile<S: Simd, const ROWS: usize, const VECTORS: usize>(
        &mut self,
        simd: S,
        row: usize,
        column: usize,
    ) {
        let (a, width) = (self.a, VECTORS * S::F32_LANES);
        let lines = &self.b[column / PANEL * self.depth..][..a.columns];
        let mut sums = [[simd.splat_f32s(0.0); VECTORS]; ROWS];
        let mut left = a.values[row * a.row_stride..].as_ptr();
        for line in lines {
            let right: [S::f32s; VECTORS] = bytemuck::pod_read_unaligned(bytemuck::cast_slice(
                &line.0[column % PANEL..][..width],
            ));
            for (index, sums) in sums.iter_mut().enumerate() {
                // SAFETY: `row + index` is below `a.rows` and there are `a.columns` lines, and
                // `View::new` checked that all such elements lie in the slice.
                let value = simd.splat_f32s(unsafe { *left.add(index * a.row_stride) });
                for (sum, &right) in sums.iter_mut().zip(&right) {
                    *sum = simd.mul_add_e_f32s(value, right, *sum);
                }
            }
            left = left.wrapping_add(a.column_stride);
        }
        let finish = |c: &mut [f32], sums: &[f32]| {
            for (c, &sum) in c.iter_mut().zip(sums) {
                *c = if ADD { *c + sum } else { sum };
            }
        };
        for (index, sums) in sums.into_iter().enumerate() {
            let c = &mut self.c[(row + index) * self.stride + column..];
            if column + width <= self.columns {
                finish(&mut c[..width], bytemuck::cast_slice(&sums));
            } else {
                finish(&mut c[..self.columns - column], bytemuck::cast_slice(&{ sums }));
            }
        }
    }
}
