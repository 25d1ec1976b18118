//! Single-precision matrix products, on rows padded to whole vectors.

use fearless_simd::{dispatch, prelude::*};
use fearless_simd_macros::simd;
use ndarray::{Array2, ArrayView2, ArrayViewMut2, Axis, ShapeBuilder};
use serde::{Deserialize, Serialize};

use super::simd::{load, pad_length, simd_level, store};

/// A matrix whose rows are padded to whole vectors. The padding holds finite, unspecified values.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(from = "Array2<f32>", into = "Array2<f32>")]
pub struct Matrix {
    rows: usize,
    columns: usize,
    values: Vec<f32>,
}

/// A matrix whose rows are overlapping patches of `values`, as in a convolution, without a copy.
///
/// A row is the concatenation of `tap_count` slices of `tap_length` values. Slice `tap` of row
/// `row` starts at `row * row_stride + tap * tap_stride`.
#[derive(Debug, Clone, Copy)]
pub(super) struct Patches<'a> {
    pub values: &'a [f32],
    pub row_count: usize,
    pub row_stride: usize,
    pub tap_count: usize,
    pub tap_stride: usize,
    pub tap_length: usize,
}

impl Patches<'_> {
    fn column_count(&self) -> usize {
        self.tap_count * self.tap_length
    }
}

impl Matrix {
    /// A matrix of zeros.
    pub fn zeros(rows: usize, columns: usize) -> Self {
        let mut matrix = Self::default();
        matrix.reshape(rows, columns);
        matrix
    }

    /// A copy of `values`, which may be a transposed view.
    pub fn from_view(values: ArrayView2<f32>) -> Self {
        let mut matrix = Self::default();
        matrix.assign(values);
        matrix
    }

    /// A row (x, 1, |x|²) for each row x of `vectors`: see [`Self::distance_columns`].
    pub fn distance_rows(vectors: ArrayView2<f32>) -> Self {
        let length = vectors.ncols();
        let mut rows = Self::zeros(vectors.nrows(), length + 2);
        rows.view_mut().slice_axis_mut(Axis(1), (..length).into()).assign(&vectors);
        for (row, vector) in rows.padded_rows_mut().zip(vectors.rows()) {
            row[length..length + 2].copy_from_slice(&[1.0, vector.dot(&vector)]);
        }
        rows
    }

    /// A column (-2y, |y|², 1) for each row y of `vectors`. The product of [`Self::distance_rows`]
    /// with it is each |x - y|², up to rounding error, so the vectors should be centred.
    pub fn distance_columns(vectors: ArrayView2<f32>) -> Self {
        let mut columns = Self::zeros(vectors.ncols() + 2, vectors.nrows());
        for (column, vector) in columns.view_mut().columns_mut().into_iter().zip(vectors.rows()) {
            let values = vector.iter().map(|value| -2.0 * value).chain([vector.dot(&vector), 1.0]);
            column.into_iter().zip(values).for_each(|(target, value)| *target = value);
        }
        columns
    }

    /// Copies `values` into this matrix, reusing its allocation.
    pub fn assign(&mut self, values: ArrayView2<f32>) {
        self.reshape(values.nrows(), values.ncols());
        for (target, row) in self.padded_rows_mut().zip(values.rows()) {
            match row.as_slice() {
                Some(row) => target[..row.len()].copy_from_slice(row),
                None => target.iter_mut().zip(row).for_each(|(target, value)| *target = *value),
            }
        }
    }

    /// Sets this matrix to the transpose of `other`.
    pub fn set_transposed(&mut self, other: &Self) {
        self.reshape(other.columns, other.rows);
        for (column, target) in self.padded_rows_mut().enumerate() {
            target.iter_mut().zip(other.padded_rows()).for_each(|(to, row)| *to = row[column]);
        }
    }

    /// Multiplies this matrix by `own_factor`, and adds `other`, of the same shape, times `factor`.
    pub(super) fn blend(&mut self, own_factor: f32, other: &Self, factor: f32) {
        dispatch!(simd_level(), simd => blend_values(
            simd, &mut self.values, own_factor, &other.values, factor
        ));
    }

    /// The row count and the column count.
    pub fn dim(&self) -> (usize, usize) {
        (self.rows, self.columns)
    }

    /// The values, without the padding.
    pub fn view(&self) -> ArrayView2<'_, f32> {
        ArrayView2::from_shape(self.shape(), &self.values).expect("reshape sets the size")
    }

    /// A mutable view of the values, without the padding.
    pub fn view_mut(&mut self) -> ArrayViewMut2<'_, f32> {
        ArrayViewMut2::from_shape(self.shape(), &mut self.values).expect("reshape sets the size")
    }

    /// The rows, each with its padding.
    pub fn padded_rows(&self) -> std::slice::ChunksExact<'_, f32> {
        self.values.chunks_exact(self.stride())
    }

    /// The mutable rows, each with its padding.
    pub fn padded_rows_mut(&mut self) -> std::slice::ChunksExactMut<'_, f32> {
        let stride = self.stride();
        self.values.chunks_exact_mut(stride)
    }

    /// All values, padding included.
    pub fn padded_values(&self) -> &[f32] {
        &self.values
    }

    /// All values as a mutable slice, padding included.
    pub fn padded_values_mut(&mut self) -> &mut [f32] {
        &mut self.values
    }

    /// Sets this matrix to `left` x `right`. Each result row depends only on that row of `left`.
    pub fn set_product(&mut self, left: &Self, right: &Self) {
        self.set_patch_product(left.as_patches(1, 0), right);
    }

    /// Sets this matrix to `left`ᵀ x `right`.
    pub fn set_transposed_product(&mut self, left: &Self, right: &Self) {
        self.set_transposed_patch_product(left.as_patches(1, 0), right);
    }

    /// Sets this matrix to `left` x `right`, which is a convolution with the filters `right`.
    pub(super) fn set_patch_product(&mut self, left: Patches, right: &Self) {
        let inner_dimension = left.column_count();
        assert_eq!(inner_dimension, right.rows, "the inner dimensions must be equal");
        self.reshape(left.row_count, right.columns);
        dispatch!(simd_level(), simd => multiply_matrices::<_, false>(simd, left, right, self));
    }

    /// Sets this matrix to `left`ᵀ x `right`.
    pub(super) fn set_transposed_patch_product(&mut self, left: Patches, right: &Self) {
        assert_eq!(left.row_count, right.rows, "the inner dimensions must be equal");
        self.reshape(left.column_count(), right.columns);
        dispatch!(simd_level(), simd => multiply_matrices::<_, true>(simd, left, right, self));
    }

    /// Returns the view in which a row joins `tap_count` rows that are `dilation` rows apart.
    pub(super) fn as_patches(&self, tap_count: usize, dilation: usize) -> Patches<'_> {
        Patches {
            values: &self.values,
            row_count: self.rows.saturating_sub((tap_count - 1) * dilation),
            row_stride: self.stride(),
            tap_count,
            tap_stride: dilation * self.stride(),
            tap_length: self.columns,
        }
    }

    /// Changes the shape, leaving the values unspecified.
    pub(super) fn reshape(&mut self, rows: usize, columns: usize) {
        (self.rows, self.columns) = (rows, columns);
        self.values.resize(rows * self.stride(), 0.0);
    }

    pub(super) fn stride(&self) -> usize {
        pad_length(self.columns.max(1))
    }

    fn shape(&self) -> ndarray::StrideShape<ndarray::Ix2> {
        let strides = if self.rows == 0 { (0, 0) } else { (self.stride(), 1) };
        self.dim().strides(strides)
    }
}

impl PartialEq for Matrix {
    fn eq(&self, other: &Self) -> bool {
        self.view() == other.view()
    }
}

impl From<Array2<f32>> for Matrix {
    fn from(values: Array2<f32>) -> Self {
        Self::from_view(values.view())
    }
}

impl From<Matrix> for Array2<f32> {
    fn from(matrix: Matrix) -> Self {
        matrix.view().to_owned()
    }
}

/// Returns `left` x `right` as a new matrix.
pub fn compute_product(left: &Matrix, right: &Matrix) -> Matrix {
    let mut product = Matrix::default();
    product.set_product(left, right);
    product
}

#[simd]
fn blend_values<S: Simd>(simd: S, own: &mut [f32], own_factor: f32, other: &[f32], factor: f32) {
    for offset in (0..own.len()).step_by(S::f32s::LEN) {
        let addend = load(simd, other, offset) * factor;
        store::<S>(load(simd, own, offset).mul_add(own_factor, addend), own, offset);
    }
}

/// Computes the product in tiles of 6 rows by 2 vectors, which with the operands fill the 16 AVX2
/// registers.
#[simd]
fn multiply_matrices<S: Simd, const TRANSPOSED: bool>(
    simd: S,
    left: Patches,
    right: &Matrix,
    out: &mut Matrix,
) {
    let mut row = 0;
    while row < out.rows {
        // The rows of a transposed tile are adjacent values, so they must belong to one tap.
        let max_row_count =
            if TRANSPOSED { left.tap_length - row % left.tap_length } else { out.rows - row };
        row += match max_row_count {
            6.. => multiply_row_block::<S, TRANSPOSED, 6>(simd, left, right, out, row),
            4.. => multiply_row_block::<S, TRANSPOSED, 4>(simd, left, right, out, row),
            _ => multiply_row_block::<S, TRANSPOSED, 1>(simd, left, right, out, row),
        };
    }
}

#[inline(always)]
fn multiply_row_block<S: Simd, const TRANSPOSED: bool, const ROWS: usize>(
    simd: S,
    left: Patches,
    right: &Matrix,
    out: &mut Matrix,
    row: usize,
) -> usize {
    for column in (0..out.stride()).step_by(2 * S::f32s::LEN) {
        if column + S::f32s::LEN < out.stride() {
            multiply_tile::<S, TRANSPOSED, ROWS, 2>(simd, left, right, out, row, column);
        } else {
            multiply_tile::<S, TRANSPOSED, ROWS, 1>(simd, left, right, out, row, column);
        }
    }
    ROWS
}

#[inline(always)]
#[expect(clippy::needless_range_loop, reason = "constant indices keep the sums in registers")]
fn multiply_tile<S: Simd, const TRANSPOSED: bool, const ROWS: usize, const VECTORS: usize>(
    simd: S,
    left: Patches,
    right: &Matrix,
    out: &mut Matrix,
    row: usize,
    column: usize,
) {
    let (lane_count, stride) = (S::f32s::LEN, right.stride());
    let (block_count, block_length, first_offset) = if TRANSPOSED {
        (1, right.rows, row / left.tap_length * left.tap_stride + row % left.tap_length)
    } else {
        (left.tap_count, left.tap_length, row * left.row_stride)
    };
    let zero = S::f32s::splat(simd, 0.0);
    let mut sums = [[zero; VECTORS]; ROWS];
    for block in 0..block_count {
        let offset = first_offset + block * left.tap_stride;
        let mut left_rows: [&[f32]; ROWS] = [&[]; ROWS];
        for r in 0..if TRANSPOSED { 0 } else { ROWS } {
            left_rows[r] = &left.values[offset + r * left.row_stride..][..block_length];
        }
        let right_rows = right.values[block * block_length * stride..].chunks_exact(stride);
        for (k, right_row) in (0..block_length).zip(right_rows) {
            let right_row = &right_row[column..][..VECTORS * lane_count];
            let left_column =
                if TRANSPOSED { &left.values[offset + k * left.row_stride..][..ROWS] } else { &[] };
            let mut operands = [zero; VECTORS];
            for v in 0..VECTORS {
                operands[v] = load(simd, right_row, v * lane_count);
            }
            for r in 0..ROWS {
                let factor =
                    S::f32s::splat(simd, if TRANSPOSED { left_column[r] } else { left_rows[r][k] });
                for v in 0..VECTORS {
                    sums[r][v] = operands[v].mul_add(factor, sums[r][v]);
                }
            }
        }
    }
    for r in 0..ROWS {
        let target = &mut out.values[(row + r) * stride + column..][..VECTORS * lane_count];
        for v in 0..VECTORS {
            store::<S>(sums[r][v], target, v * lane_count);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn products_agree_with_ndarray() {
        let create_matrix =
            |shape| Array2::from_shape_fn(shape, |(r, c)| ((r * 7 + c * 3) % 11) as f32);
        let mut out = Matrix::default();
        for (rows, inner_dimension, columns) in
            [(23, 17, 50), (1, 1, 1), (0, 3, 2), (4, 0, 5), (12, 32, 16)]
        {
            let (left, right) =
                (create_matrix((rows, inner_dimension)), create_matrix((inner_dimension, columns)));
            out.set_product(&left.clone().into(), &right.clone().into());
            assert_eq!(out.view(), left.dot(&right));
            out.set_transposed_product(&Matrix::from_view(left.t()), &right.clone().into());
            assert_eq!(out.view(), left.dot(&right));
        }
    }
}
