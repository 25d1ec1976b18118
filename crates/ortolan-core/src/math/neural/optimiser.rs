//! The optimisers of one layer, both with decoupled weight decay: Adam, and Muon, which
//! orthogonalises the momentum of the weights and needs fewer steps for hidden layers.

use fearless_simd::{dispatch, prelude::*};
use fearless_simd_macros::simd;

use super::layer::{Gradients, Layer};
use crate::math::matrix::Matrix;
use crate::math::simd::{load, simd_level, store};

const BETA1: f32 = 0.9;
const BETA2: f32 = 0.999;
/// The coefficients of the odd quintic polynomial that Muon applies to each singular value.
const NEWTON_SCHULZ_COEFFICIENTS: [f32; 3] = [3.4445, -4.775, 2.0315];
/// Fewer than the usual five, which cost more time than they save in steps on layers this small.
const NEWTON_SCHULZ_ITERATIONS: usize = 3;
/// The root mean square of a Muon update at a learning rate of 1, which is about that of Adam.
const MUON_UPDATE_RMS: f32 = 0.2;

/// The hyperparameters of one update.
#[derive(Debug, Clone, Copy)]
pub(super) struct Update {
    /// The factor from the summed gradients to the mean gradients.
    pub gradient_scale: f32,
    pub learning_rate: f32,
    /// The weights are multiplied by 1 - `weight_decay` x `learning_rate`.
    pub weight_decay: f32,
}

/// The optimiser state of one layer.
#[derive(Debug, Clone)]
pub(super) struct Optimiser {
    step_count: i32,
    weight_moments: Moments,
    bias_moments: Moments,
}

#[derive(Debug, Clone)]
struct Moments {
    first_moments: Matrix,
    second_moments: Matrix,
}

#[derive(Clone, Copy)]
struct AdamStep {
    gradient_scale: f32,
    step_size: f32,
    decay_factor: f32,
}

impl Optimiser {
    pub fn new(layer: &Layer) -> Self {
        let [weight_moments, bias_moments] = [&layer.weights, &layer.biases].map(|matrix| {
            let first_moments = Matrix::zeros(matrix.dim().0, matrix.dim().1);
            Moments { second_moments: first_moments.clone(), first_moments }
        });
        Self { step_count: 0, weight_moments, bias_moments }
    }

    /// Updates the weights and the biases of `layer` by Adam.
    pub fn apply_adam(&mut self, layer: &mut Layer, gradients: &Gradients, update: Update) {
        let step = self.update_biases(layer, gradients, update);
        dispatch!(simd_level(), simd => apply_adam_step(
            simd, &mut layer.weights, &gradients.weights, &mut self.weight_moments, step
        ));
    }

    /// Updates the weights of `layer` by Muon with Nesterov momentum, and its biases by Adam.
    /// Overwrites the weight gradients.
    pub fn apply_muon(&mut self, layer: &mut Layer, gradients: &mut Gradients, update: Update) {
        let step = self.update_biases(layer, gradients, update);
        let (momentum, direction) =
            (&mut self.weight_moments.first_moments, &mut gradients.weights);
        momentum.blend(BETA1, direction, 1.0);
        direction.blend(1.0, momentum, BETA1);
        orthogonalise(direction);
        let (input_count, unit_count) = direction.dim();
        let scale = MUON_UPDATE_RMS * (input_count.max(unit_count) as f32).sqrt();
        layer.weights.blend(step.decay_factor, direction, -scale * update.learning_rate);
    }

    /// Updates the biases by Adam, and returns the Adam step for the weights.
    fn update_biases(
        &mut self,
        layer: &mut Layer,
        gradients: &Gradients,
        Update { gradient_scale, learning_rate, weight_decay }: Update,
    ) -> AdamStep {
        self.step_count = self.step_count.saturating_add(1);
        let correct_bias = |decay: f32| 1.0 - decay.powi(self.step_count);
        let step_size = learning_rate * correct_bias(BETA2).sqrt() / correct_bias(BETA1);
        let step = AdamStep { gradient_scale, step_size, decay_factor: 1.0 };
        dispatch!(simd_level(), simd => apply_adam_step(
            simd, &mut layer.biases, &gradients.biases, &mut self.bias_moments, step
        ));
        AdamStep { decay_factor: 1.0 - learning_rate * weight_decay, ..step }
    }
}

/// Moves the larger singular values of `matrix` close to 1 by Newton-Schulz iteration.
fn orthogonalise(matrix: &mut Matrix) {
    let [linear, cubic, quintic] = NEWTON_SCHULZ_COEFFICIENTS;
    let [mut gram, mut polynomial, mut product] = std::array::from_fn(|_| Matrix::default());
    // This bounds the entries of the products by 1 for any scale of the gradients.
    let values = ndarray::aview1(matrix.padded_values());
    let reciprocal_norm = (values.dot(&values).sqrt() + 1e-12).recip();
    matrix.padded_values_mut().iter_mut().for_each(|value| *value *= reciprocal_norm);
    for iteration in 0..NEWTON_SCHULZ_ITERATIONS {
        gram.set_transposed_product(matrix, matrix);
        polynomial.set_product(&gram, &gram);
        // The Schatten 4-norm is a closer bound on the largest singular value than the 2-norm.
        let scale =
            if iteration == 0 { (polynomial.view().diag().sum() + 1e-12).powf(-0.25) } else { 1.0 };
        polynomial.blend(quintic * scale.powi(5), &gram, cubic * scale.powi(3));
        product.set_product(matrix, &polynomial);
        matrix.blend(linear * scale, &product, 1.0);
    }
}

#[simd]
fn apply_adam_step<S: Simd>(
    simd: S,
    values: &mut Matrix,
    gradients: &Matrix,
    moments: &mut Moments,
    step: AdamStep,
) {
    let (values, gradients) = (values.padded_values_mut(), gradients.padded_values());
    let first_moments = moments.first_moments.padded_values_mut();
    let second_moments = moments.second_moments.padded_values_mut();
    for offset in (0..values.len()).step_by(S::f32s::LEN) {
        // The constant keeps the moments of a dead unit from decaying into subnormals.
        let gradient = load(simd, gradients, offset).mul_add(step.gradient_scale, 1e-15);
        let mean = (load(simd, first_moments, offset) - gradient).mul_add(BETA1, gradient);
        let square = gradient * gradient;
        let square = (load(simd, second_moments, offset) - square).mul_add(BETA2, square);
        let update = mean * step.step_size / (square.sqrt() + 1e-8);
        store::<S>(load(simd, values, offset) * step.decay_factor - update, values, offset);
        store::<S>(mean, first_moments, offset);
        store::<S>(square, second_moments, offset);
    }
}

#[cfg(test)]
mod tests {
    use ndarray::array;

    use super::*;

    #[test]
    fn orthogonalisation_equalises_singular_values_at_any_scale() {
        for scale in [1e-4, 1.0, 1e4] {
            let mut matrix = Matrix::from(array![[1.0, 0.0], [0.0, 0.0], [0.0, -0.1]] * scale);
            orthogonalise(&mut matrix);
            let values = matrix.view();
            assert!((0.65..1.25).contains(&values[(0, 0)]), "{values}");
            assert!((0.65..1.25).contains(&-values[(2, 1)]), "{values}");
            assert_eq!([values[(0, 1)], values[(1, 0)], values[(2, 0)]], [0.0; 3]);
        }
    }
}
