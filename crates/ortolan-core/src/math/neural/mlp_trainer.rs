//! Least-squares training of a multilayer perceptron by back-propagation and Adam.

use ndarray::ArrayView2;

use super::layer::Gradients;
use super::optimiser::{Optimiser, Update};
use super::{Mlp, Workspace};
use crate::math::matrix::Matrix;

/// An MLP with the state of its optimisers.
#[derive(Debug, Clone)]
pub(super) struct MlpTrainer {
    pub mlp: Mlp,
    optimisers: Vec<Optimiser>,
    gradients: Vec<Gradients>,
    workspace: Workspace,
    /// The loss gradients at the outputs of the current layer and of the previous one.
    deltas: [Matrix; 2],
    transposed_weights: Matrix,
}

impl MlpTrainer {
    pub fn new(mlp: Mlp) -> Self {
        Self {
            optimisers: mlp.layers.iter().map(Optimiser::new).collect(),
            gradients: vec![Gradients::default(); mlp.layers.len()],
            mlp,
            workspace: Workspace::default(),
            deltas: Default::default(),
            transposed_weights: Matrix::default(),
        }
    }

    /// Runs one step on half the mean squared error between the outputs for the rows of `inputs`
    /// and the rows of `targets`.
    pub fn train_on_batch(
        &mut self,
        inputs: ArrayView2<f32>,
        targets: ArrayView2<f32>,
        learning_rate: f32,
    ) {
        let [deltas, previous_deltas] = &mut self.deltas;
        deltas.assign(self.mlp.compute_outputs(inputs, &mut self.workspace).view());
        deltas.view_mut().zip_mut_with(&targets, |output, target| *output -= target);
        let gradient_scale = 1.0 / inputs.nrows().max(1) as f32;
        let update = Update { gradient_scale, learning_rate, weight_decay: 0.0 };
        for (index, layer) in self.mlp.layers.iter_mut().enumerate().rev() {
            let (activations, gradients) =
                (&self.workspace.activations, &mut self.gradients[index]);
            let inputs = activations[index].as_patches(1, 0);
            layer.compute_gradients(inputs, &activations[index + 1], deltas, gradients);
            if index > 0 {
                self.transposed_weights.set_transposed(&layer.weights);
                previous_deltas.set_product(deltas, &self.transposed_weights);
                std::mem::swap(deltas, previous_deltas);
            }
            self.optimisers[index].apply_adam(layer, gradients, update);
        }
    }
}

#[cfg(test)]
mod tests {
    use ndarray::{Array2, array};

    use super::*;
    use crate::math::create_rng;
    use crate::math::neural::Activation::{Linear, Relu, Tanh};

    fn compute_loss(mlp: &Mlp, inputs: &Array2<f32>, targets: &Array2<f32>) -> f32 {
        let errors =
            &mlp.compute_outputs(inputs.view(), &mut Workspace::default()).view() - targets;
        0.5 * errors.pow2().sum()
    }

    #[test]
    fn gradients_match_finite_differences() {
        let inputs = Array2::from_shape_fn((7, 3), |(r, c)| ((r * 5 + c * 3) as f32).sin());
        let mlp = Mlp::new(3, &[(18, Tanh), (5, Relu), (3, Linear)], &mut create_rng(1));
        let mut trainer = MlpTrainer::new(mlp.clone());
        trainer.train_on_batch(inputs.view(), inputs.view(), 0.0);
        for (layer, unit) in [(0, 17), (0, 2), (1, 4), (2, 1)] {
            let [higher, lower] = [1e-3, -1e-3].map(|change| {
                let mut changed = mlp.clone();
                changed.layers[layer].weights.padded_values_mut()[unit] += change;
                compute_loss(&changed, &inputs, &inputs)
            });
            let gradient = trainer.gradients[layer].weights.padded_values()[unit];
            assert!((gradient - (higher - lower) / 2e-3).abs() / 7.0 < 1e-3);
        }
    }

    #[test]
    fn mlp_learns_xor_and_round_trips_through_json() {
        let inputs = array![[-1.0, -1.0], [-1.0, 1.0], [1.0, -1.0], [1.0, 1.0]];
        let targets = array![[0.0], [1.0], [1.0], [0.0]];
        let mlp = Mlp::new(2, &[(8, Relu), (1, Linear)], &mut create_rng(1));
        let mut trainer = MlpTrainer::new(mlp);
        (0..200).for_each(|_| trainer.train_on_batch(inputs.view(), targets.view(), 0.03));
        assert!(compute_loss(&trainer.mlp, &inputs, &targets) < 0.02);
        let stored = serde_json::to_string(&trainer.mlp).unwrap();
        assert_eq!(serde_json::from_str::<Mlp>(&stored).unwrap(), trainer.mlp);
    }
}
