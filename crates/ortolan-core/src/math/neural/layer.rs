//! An affine layer with its activation function and its gradients, and the softmax.

use fearless_simd::{dispatch, prelude::*};
use fearless_simd_macros::simd;
use ndarray::Array2;
use rand::RngExt;
use serde::{Deserialize, Serialize};

use crate::math::SeededRng;
use crate::math::matrix::{Matrix, Patches};
use crate::math::simd::{exp, load, simd_level, store, tanh};

/// The activation function of a layer.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Activation {
    /// The identity.
    Linear,
    /// The hyperbolic tangent.
    Tanh,
    /// The rectifier max(0, x).
    Relu,
}

/// A fully connected layer, which is a convolution if its input rows are overlapping patches.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Layer {
    pub activation: Activation,
    /// Inputs x units.
    pub weights: Matrix,
    /// 1 x units.
    pub biases: Matrix,
}

/// The gradients of the summed loss with respect to the parameters of one [`Layer`].
#[derive(Debug, Clone, Default)]
pub(super) struct Gradients {
    pub weights: Matrix,
    pub biases: Matrix,
}

impl Layer {
    /// Creates a layer with zero biases, and He initialisation for rectifiers or else Glorot's.
    pub fn new(
        input_count: usize,
        unit_count: usize,
        activation: Activation,
        rng: &mut SeededRng,
    ) -> Self {
        let fan =
            if activation == Activation::Relu { input_count } else { input_count + unit_count };
        let limit = (6.0 / fan as f32).sqrt();
        let weights = Array2::from_shape_simple_fn((input_count, unit_count), || {
            limit * (2.0 * rng.random::<f32>() - 1.0)
        });
        Self { activation, weights: weights.into(), biases: Matrix::zeros(1, unit_count) }
    }

    /// Sets `outputs` to the activations of each row of `inputs`.
    pub fn compute_outputs(&self, inputs: Patches, outputs: &mut Matrix) {
        outputs.set_patch_product(inputs, &self.weights);
        dispatch!(simd_level(), simd => apply_activation(simd, self, outputs));
    }

    /// Converts `deltas`, the loss gradients at `outputs`, to those at the pre-activations, and
    /// computes `gradients` from them.
    pub fn compute_gradients(
        &self,
        inputs: Patches,
        outputs: &Matrix,
        deltas: &mut Matrix,
        gradients: &mut Gradients,
    ) {
        gradients.biases.reshape(1, deltas.dim().1);
        dispatch!(simd_level(), simd => backpropagate_activation(
            simd, self.activation, outputs, deltas, gradients.biases.padded_values_mut()
        ));
        gradients.weights.set_transposed_patch_product(inputs, deltas);
    }
}

/// Replaces each row of `logits` by its log softmax.
pub(super) fn apply_log_softmax(logits: &mut Matrix) {
    dispatch!(simd_level(), simd => normalise_logits(simd, logits));
}

/// Replaces each of `log_probabilities` by its exponential.
pub(super) fn convert_to_probabilities(log_probabilities: &mut Matrix) {
    dispatch!(simd_level(), simd => exponentiate(simd, log_probabilities.padded_values_mut()));
}

#[simd]
fn exponentiate<S: Simd>(simd: S, values: &mut [f32]) {
    for offset in (0..values.len()).step_by(S::f32s::LEN) {
        // Smaller probabilities have no effect on the gradient and would become slow subnormals.
        store::<S>(exp(simd, load(simd, values, offset).max(-25.0)), values, offset);
    }
}

/// Multiplies `deltas` by the derivative of `activation` and sums the rows into `bias_gradients`.
#[simd]
fn backpropagate_activation<S: Simd>(
    simd: S,
    activation: Activation,
    outputs: &Matrix,
    deltas: &mut Matrix,
    bias_gradients: &mut [f32],
) {
    let (zero, unit_count) = (S::f32s::splat(simd, 0.0), outputs.dim().1);
    bias_gradients.fill(0.0);
    for (deltas, outputs) in deltas.padded_rows_mut().zip(outputs.padded_rows()) {
        // Zero gradients keep the weights of the padding columns from diverging.
        deltas[unit_count..].fill(0.0);
        for offset in (0..deltas.len()).step_by(S::f32s::LEN) {
            let (delta, output) = (load(simd, deltas, offset), load(simd, outputs, offset));
            let delta = match activation {
                Activation::Linear => delta,
                Activation::Relu => output.simd_gt(zero).select(delta, zero),
                Activation::Tanh => delta - delta * output * output,
            };
            store::<S>(delta, deltas, offset);
            store::<S>(load(simd, bias_gradients, offset) + delta, bias_gradients, offset);
        }
    }
}

#[simd]
fn apply_activation<S: Simd>(simd: S, layer: &Layer, sums: &mut Matrix) {
    let biases = layer.biases.padded_values();
    for row in sums.padded_rows_mut() {
        for offset in (0..row.len()).step_by(S::f32s::LEN) {
            let sum = load(simd, row, offset) + load(simd, biases, offset);
            let output = match layer.activation {
                Activation::Linear => sum,
                Activation::Relu => sum.max(0.0),
                Activation::Tanh => tanh(simd, sum),
            };
            store::<S>(output, row, offset);
        }
    }
}

#[simd]
fn normalise_logits<S: Simd>(simd: S, outputs: &mut Matrix) {
    let (_, column_count) = outputs.dim();
    for row in outputs.padded_rows_mut() {
        row[column_count..].fill(f32::MIN);
        let mut max_logit = load(simd, row, 0);
        for offset in (0..row.len()).step_by(S::f32s::LEN) {
            max_logit = max_logit.max(load(simd, row, offset));
        }
        let max_logit = max_logit.as_slice().iter().copied().fold(f32::MIN, f32::max);
        let mut total = S::f32s::splat(simd, 0.0);
        for offset in (0..row.len()).step_by(S::f32s::LEN) {
            total += exp(simd, load(simd, row, offset) - max_logit);
        }
        let normaliser = max_logit + total.as_slice().iter().sum::<f32>().ln();
        row[column_count..].fill(0.0);
        for value in row {
            *value -= normaliser;
        }
    }
}
