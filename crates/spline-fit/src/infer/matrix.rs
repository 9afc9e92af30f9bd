//! The little dense algebra that fits need. Libraries pick their order of sums by processor, which
//! would make a chain depend on the machine.

use std::ops::{Index, IndexMut};

use serde::{Deserialize, Serialize};

/// A square matrix, row by row.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Matrix {
    n: usize,
    elements: Vec<f64>,
}

impl Index<usize> for Matrix {
    type Output = [f64];

    fn index(&self, row: usize) -> &[f64] {
        &self.elements[row * self.n..][..self.n]
    }
}

impl IndexMut<usize> for Matrix {
    fn index_mut(&mut self, row: usize) -> &mut [f64] {
        &mut self.elements[row * self.n..][..self.n]
    }
}

impl Matrix {
    pub fn zero(n: usize) -> Self {
        Self {
            n,
            elements: vec![0.0; n * n],
        }
    }

    pub fn from_fn(n: usize, element: impl Fn(usize, usize) -> f64) -> Self {
        Self {
            n,
            elements: (0..n * n).map(|at| element(at / n, at % n)).collect(),
        }
    }

    pub fn has_size(&self, n: usize) -> bool {
        self.n == n && self.elements.len() == n * n
    }

    /// These rows and columns alone.
    pub fn select(&self, kept: &[usize]) -> Self {
        Self::from_fn(kept.len(), |row, column| self[kept[row]][kept[column]])
    }

    pub fn times(&self, vector: &[f64]) -> Vec<f64> {
        (0..self.n).map(|row| dot(&self[row], vector)).collect()
    }

    /// Adds `factor` times the outer product of a vector with itself.
    pub fn add_outer(&mut self, factor: f64, vector: &[f64]) {
        for (row, value) in vector.iter().enumerate() {
            add_scaled(&mut self[row], factor * value, vector);
        }
    }

    /// Reads the lower triangle. `None` if the matrix is not positive definite.
    pub fn cholesky(&self) -> Option<Factor> {
        let mut lower = Self::zero(self.n);
        for row in 0..self.n {
            for column in 0..row {
                let known = dot(&lower[row][..column], &lower[column]);
                lower[row][column] = (self[row][column] - known) / lower[column][column];
            }
            let pivot = self[row][row] - dot(&lower[row][..row], &lower[row]);
            // A pivot that is only rounding error would pass or fail by chance.
            if !pivot.is_finite() || pivot <= 1e-14 * self[row][row].abs() {
                return None;
            }
            lower[row][row] = pivot.sqrt();
        }
        Some(Factor(lower))
    }
}

/// The lower triangle L of a matrix L Lᵀ.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Factor(Matrix);

impl Factor {
    pub fn has_size(&self, n: usize) -> bool {
        self.0.has_size(n)
    }

    /// A row, as far as the diagonal.
    pub fn row(&self, row: usize) -> &[f64] {
        &self.0[row][..=row]
    }

    /// The factor with each row multiplied by a number above 0.
    pub fn with_rows_scaled(&self, scale: impl Fn(usize) -> f64) -> Self {
        Self(Matrix::from_fn(self.0.n, |row, column| {
            self.0[row][column] * scale(row)
        }))
    }

    /// L v.
    pub fn times(&self, vector: &[f64]) -> Vec<f64> {
        (0..self.0.n)
            .map(|row| dot(self.row(row), vector))
            .collect()
    }

    /// Lᵀ v.
    pub fn transposed_times(&self, vector: &[f64]) -> Vec<f64> {
        let mut product = vec![0.0; self.0.n];
        for (row, &value) in vector.iter().enumerate() {
            add_scaled(&mut product, value, self.row(row));
        }
        product
    }

    /// L M.
    pub fn times_factor(&self, other: &Self) -> Self {
        let mut product = Matrix::zero(self.0.n);
        for row in 0..self.0.n {
            for (inner, &value) in self.row(row).iter().enumerate() {
                add_scaled(&mut product[row], value, other.row(inner));
            }
        }
        Self(product)
    }

    /// L⁻¹ v.
    pub fn divide(&self, mut vector: Vec<f64>) -> Vec<f64> {
        for row in 0..self.0.n {
            vector[row] = (vector[row] - dot(&vector[..row], &self.0[row])) / self.0[row][row];
        }
        vector
    }

    /// (L Lᵀ)⁻¹ v.
    pub fn solve(&self, vector: Vec<f64>) -> Vec<f64> {
        let mut vector = self.divide(vector);
        for row in (0..self.0.n).rev() {
            vector[row] /= self.0[row][row];
            let value = vector[row];
            add_scaled(&mut vector[..row], -value, &self.0[row]);
        }
        vector
    }

    /// (L Lᵀ)⁻¹, exactly symmetric.
    pub fn inverse(&self) -> Matrix {
        let n = self.0.n;
        let unit = |one| (0..n).map(|at| f64::from(at == one)).collect();
        let columns: Vec<_> = (0..n).map(|column| self.solve(unit(column))).collect();
        Matrix::from_fn(n, |row, column| columns[row.min(column)][row.max(column)])
    }
}

/// The scalar product of `short` with the start of `long`, in four strands that vectorise.
pub(super) fn dot(short: &[f64], long: &[f64]) -> f64 {
    let (fours, rest) = short.as_chunks::<4>();
    let (other_fours, other_rest) = long[..short.len()].as_chunks::<4>();
    let mut sums = [0.0; 4];
    for (a, b) in fours.iter().zip(other_fours) {
        sums = std::array::from_fn(|strand| sums[strand] + a[strand] * b[strand]);
    }
    let sum = (sums[0] + sums[1]) + (sums[2] + sums[3]);
    (rest.iter().zip(other_rest)).fold(sum, |sum, (a, b)| sum + a * b)
}

/// Adds `factor` times `other`, as far as the shorter goes.
pub(super) fn add_scaled(vector: &mut [f64], factor: f64, other: &[f64]) {
    for (value, other) in vector.iter_mut().zip(other) {
        *value += factor * other;
    }
}

/// `vector + factor × other`.
pub(super) fn plus_scaled(vector: &[f64], factor: f64, other: &[f64]) -> Vec<f64> {
    (vector.iter().zip(other))
        .map(|(value, other)| value + factor * other)
        .collect()
}
