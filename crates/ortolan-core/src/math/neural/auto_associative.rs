//! A five-layer autoencoder with a narrow bottleneck layer.
//!
//! Its reconstruction error measures the distance of a frame from the training distribution.

use ndarray::{ArrayView2, Axis};
use rand::RngExt;
use serde::{Deserialize, Serialize};

use super::Activation::{Linear, Tanh};
use super::mlp_trainer::MlpTrainer;
use super::{Mlp, Workspace};
use crate::math::create_rng;

const BATCH_SIZE: usize = 32;
const INITIAL_LEARNING_RATE: f32 = 0.02;

/// An auto-associative neural network (AANN) for frames with values of about unit scale.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct AutoAssociator(Mlp);

impl AutoAssociator {
    /// Trains on `step_count` random batches of `frames` (at least one frame x dimension). The
    /// hidden layers have `wide_units`, `narrow_units` and `wide_units` units.
    pub fn fit(
        frames: ArrayView2<f32>,
        wide_units: usize,
        narrow_units: usize,
        step_count: usize,
        seed: u64,
    ) -> Self {
        let mut rng = create_rng(seed);
        let layers = [
            (wide_units, Tanh),
            (narrow_units, Tanh),
            (wide_units, Tanh),
            (frames.ncols(), Linear),
        ];
        let mut trainer = MlpTrainer::new(Mlp::new(frames.ncols(), &layers, &mut rng));
        let mut batch = ndarray::Array2::zeros((BATCH_SIZE, frames.ncols()));
        for step in 0..step_count {
            for mut row in batch.rows_mut() {
                row.assign(&frames.row(rng.random_range(0..frames.nrows())));
            }
            let learning_rate = INITIAL_LEARNING_RATE * (1.0 - step as f32 / step_count as f32);
            trainer.train_on_batch(batch.view(), batch.view(), learning_rate);
        }
        Self(trainer.mlp)
    }

    /// Returns the length of a frame.
    pub fn dimension(&self) -> usize {
        self.0.input_dimension()
    }

    /// Returns the mean over `frames` of exp(-|frame - output|² / |frame|²), which is near 1 for
    /// frames like the training data.
    pub fn compute_confidence(&self, frames: ArrayView2<f32>) -> f32 {
        let errors = self.compute_errors(frames).into_iter().zip(frames.rows());
        let similarities =
            errors.map(|(error, frame)| (-error / frame.dot(&frame).max(1e-12)).exp());
        (similarities.map(f64::from).sum::<f64>() / frames.nrows().max(1) as f64) as f32
    }

    /// Returns the squared reconstruction error |frame - output|² of each of `frames`.
    pub fn compute_errors(&self, frames: ArrayView2<f32>) -> Vec<f32> {
        let (mut workspace, mut errors) =
            (Workspace::default(), Vec::with_capacity(frames.nrows()));
        for block in frames.axis_chunks_iter(Axis(0), 256) {
            let outputs = self.0.compute_outputs(block, &mut workspace);
            for (frame, output) in block.rows().into_iter().zip(outputs.padded_rows()) {
                errors.push(frame.iter().zip(output).map(|(y, o)| (y - o) * (y - o)).sum());
            }
        }
        errors
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn confidence_is_higher_for_training_distribution() {
        let create_curve = |phase_step: f32| {
            ndarray::Array2::from_shape_fn((50, 6), |(t, d)| {
                (t as f32 * 0.1 + d as f32 * phase_step).sin()
            })
        };
        let network = AutoAssociator::fit(create_curve(0.4).view(), 12, 2, 150, 0);
        assert!(network.compute_confidence(create_curve(0.4).view()) > 0.9);
        assert!(network.compute_confidence(create_curve(2.5).view()) < 0.6);
    }
}
