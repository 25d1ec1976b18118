//! Precomputes Gaussians for scoring, as an affine map (scales and shifts) whose squared output
//! norm is half the squared Mahalanobis distance.

use std::f64::consts::{FRAC_1_SQRT_2, TAU};

use ndarray::Array2;

use crate::math::linalg;
use crate::{Covariance, ModelSet};
use crate::{Error, Result};

/// The covariance structure of a set: `Full` if any of its Gaussians has a full covariance.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum CovarianceKind {
    Diagonal,
    Full,
}

impl CovarianceKind {
    pub(crate) fn from_set(set: &ModelSet) -> Self {
        let is_full = |covariance| matches!(covariance, &Covariance::Inverse(_));
        if set.covariances.iter().any(is_full) { Self::Full } else { Self::Diagonal }
    }

    /// Returns the number of scales and shifts of one Gaussian.
    pub(crate) fn coefficient_count(self, dimension: usize) -> usize {
        match self {
            Self::Diagonal => 2 * dimension,
            Self::Full => dimension * (dimension + 3) / 2,
        }
    }
}

/// One precomputed Gaussian.
#[derive(Debug, Clone)]
pub(crate) struct GaussianCoefficients {
    /// The log density at the mean.
    pub log_normaliser: f32,
    /// The rows of the affine map, each as its scales followed by its shift.
    pub coefficients: Vec<f32>,
}

/// The precomputed Gaussians of a [`ModelSet`], from which any number of
/// [`GmmScorer`](crate::GmmScorer)s can be built.
#[derive(Debug, Clone)]
pub struct PrecomputedGaussians {
    pub(crate) covariance_kind: CovarianceKind,
    pub(crate) gaussians: Vec<GaussianCoefficients>,
}

impl PrecomputedGaussians {
    /// Returns the log density at the mean of the Gaussian with the index `gaussian`.
    pub fn get_log_normaliser(&self, gaussian: usize) -> f32 {
        self.gaussians[gaussian].log_normaliser
    }

    /// Precomputes the Gaussians of `set`. Fails if a covariance is not positive definite.
    pub fn new(set: &ModelSet) -> Result<Self> {
        let covariance_kind = CovarianceKind::from_set(set);
        let gaussians = set.gaussians.iter().map(|gaussian| {
            let mean = &set.means[gaussian.mean];
            let density = match (&set.covariances[gaussian.covariance], covariance_kind) {
                (Covariance::Diagonal(variance), CovarianceKind::Diagonal) => {
                    Some(precompute_diagonal(mean, variance))
                }
                (Covariance::Diagonal(variance), CovarianceKind::Full) => {
                    let precision = variance.iter().map(|v| f64::from(*v).recip());
                    precompute_full(
                        mean,
                        &Array2::from_diag(&precision.collect::<ndarray::Array1<_>>()),
                    )
                }
                (Covariance::Inverse(inverse), _) => {
                    precompute_full(mean, &inverse.mapv(f64::from))
                }
            };
            density
                .filter(|density| density.log_normaliser.is_finite())
                .ok_or_else(not_positive_definite_error)
        });
        Ok(Self { covariance_kind, gaussians: gaussians.collect::<Result<_>>()? })
    }
}

impl Covariance {
    /// Returns the diagonal of the covariance matrix. Fails if it is not positive definite.
    pub fn variances(&self) -> Result<Vec<f32>> {
        match self {
            Self::Diagonal(variances) => Ok(variances.clone()),
            Self::Inverse(inverse) => {
                let matrix = linalg::invert_positive_definite(&inverse.mapv(f64::from))
                    .map_err(|_| not_positive_definite_error())?;
                Ok(matrix.diag().iter().map(|variance| *variance as f32).collect())
            }
        }
    }

    /// Returns HTK's GCONST, `ln det(2π Σ)`.
    pub(crate) fn compute_gconst(&self) -> Result<f64> {
        match self {
            Self::Diagonal(variance) => Ok(compute_diagonal_gconst(variance)),
            Self::Inverse(inverse) => match linalg::compute_cholesky(&inverse.mapv(f64::from)) {
                Ok(cholesky_factor) => Ok(compute_full_gconst(&cholesky_factor)),
                Err(_) => Err(not_positive_definite_error()),
            },
        }
    }
}

fn not_positive_definite_error() -> Error {
    Error::new("a Gaussian's covariance is not positive definite")
        .remedy("retrain the model with a variance floor or more data")
}

fn compute_diagonal_gconst(variance: &[f32]) -> f64 {
    // The product of six f32 variances stays within the range of f64, and saves five logarithms.
    let product =
        |chunk: &[f32]| chunk.iter().map(|v| TAU * f64::from(v.max(0.0))).product::<f64>();
    variance.chunks(6).map(|chunk| product(chunk).ln()).sum()
}

/// Returns GCONST from the lower Cholesky factor of the precision matrix.
fn compute_full_gconst(cholesky_factor: &Array2<f64>) -> f64 {
    cholesky_factor.diag().iter().map(|pivot| TAU.ln() - 2.0 * pivot.ln()).sum()
}

fn precompute_diagonal(mean: &[f32], variance: &[f32]) -> GaussianCoefficients {
    let coefficients = mean.iter().zip(variance).flat_map(|(mean, variance)| {
        let scale = (0.5 / variance).sqrt();
        [scale, -mean * scale]
    });
    GaussianCoefficients {
        log_normaliser: (-0.5 * compute_diagonal_gconst(variance)) as f32,
        coefficients: coefficients.collect(),
    }
}

fn precompute_full(mean: &[f32], inverse: &Array2<f64>) -> Option<GaussianCoefficients> {
    let cholesky_factor = linalg::compute_cholesky(inverse).ok()?;
    let mut coefficients = Vec::with_capacity(CovarianceKind::Full.coefficient_count(mean.len()));
    for row in 0..mean.len() {
        let mut shift = 0.0;
        for d in row..mean.len() {
            let scale = (cholesky_factor[(d, row)] * FRAC_1_SQRT_2) as f32;
            shift -= f64::from(scale) * f64::from(mean[d]);
            coefficients.push(scale);
        }
        coefficients.push(shift as f32);
    }
    Some(GaussianCoefficients {
        log_normaliser: (-0.5 * compute_full_gconst(&cholesky_factor)) as f32,
        coefficients,
    })
}
