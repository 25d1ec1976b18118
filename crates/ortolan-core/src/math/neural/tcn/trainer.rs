//! Cross-entropy training of a [`Tcn`] by back-propagation.

use super::{FRAMES_PER_STEP, SpectralActivations, TAP_COUNT, Tcn};
use crate::math::matrix::Matrix;
use crate::math::neural::layer::{Gradients, convert_to_probabilities};
use crate::math::neural::optimiser::{Optimiser, Update};

/// A [`Tcn`] with the state of its optimisers: Muon for the hidden layers, Adam for the rest.
#[derive(Debug, Clone)]
pub struct TcnTrainer {
    network: Tcn,
    optimisers: Vec<Optimiser>,
    pub(super) gradients: Vec<Gradients>,
    steps: Matrix,
    spectral: SpectralActivations,
    /// The output of the projection, then that of each temporal layer.
    hidden: Vec<Matrix>,
    /// The residual branch of each temporal layer.
    branches: Vec<Matrix>,
    /// The loss gradients at the hidden units of the current layer.
    hidden_deltas: Matrix,
    deltas: Matrix,
    padded_deltas: Matrix,
    response_deltas: Matrix,
    transposed_weights: Matrix,
}

impl TcnTrainer {
    /// Creates the trainer of `network`.
    pub fn new(network: Tcn) -> Self {
        let depth = network.shape.dilations.len();
        Self {
            optimisers: network.layers.iter().map(Optimiser::new).collect(),
            gradients: vec![Gradients::default(); network.layers.len()],
            network,
            steps: Matrix::default(),
            spectral: SpectralActivations::default(),
            hidden: vec![Matrix::default(); depth + 1],
            branches: vec![Matrix::default(); depth],
            hidden_deltas: Matrix::default(),
            deltas: Matrix::default(),
            padded_deltas: Matrix::default(),
            response_deltas: Matrix::default(),
            transposed_weights: Matrix::default(),
        }
    }

    /// Returns the network with its current weights.
    pub fn network(&self) -> &Tcn {
        &self.network
    }

    /// Runs one update and returns the mean cross-entropy before it.
    ///
    /// `targets` holds the class of each frame, or `None` for a frame without loss, and fills whole
    /// steps. The row-major `frames` have [`super::TcnShape::context_steps`] more steps at each end.
    pub fn train_on_batch(
        &mut self,
        frames: &[f32],
        targets: &[Option<u32>],
        learning_rate: f32,
        weight_decay: f32,
    ) -> f32 {
        let gradient_scale = 1.0 / targets.iter().flatten().count().max(1) as f32;
        let loss = self.compute_gradients(frames, targets);
        let update = Update { gradient_scale, learning_rate, weight_decay };
        let hidden_layer_count = self.network.layers.len() - FRAMES_PER_STEP;
        for (index, layer) in self.network.layers.iter_mut().enumerate() {
            let (optimiser, gradients) = (&mut self.optimisers[index], &mut self.gradients[index]);
            if index < hidden_layer_count {
                optimiser.apply_muon(layer, gradients, update);
            } else {
                optimiser.apply_adam(layer, gradients, update);
            }
        }
        loss * gradient_scale
    }

    /// Computes the gradients of the summed cross-entropy, and returns that sum.
    pub(super) fn compute_gradients(&mut self, frames: &[f32], targets: &[Option<u32>]) -> f32 {
        let network = &self.network;
        network.shape.geometry().interleave_frames(frames, &mut self.steps);
        network.project_steps(&self.steps, &mut self.spectral, &mut self.hidden[0]);
        for (index, branch) in self.branches.iter_mut().enumerate() {
            let (inputs, outputs) = self.hidden.split_at_mut(index + 1);
            network.apply_temporal_layer(index, &inputs[index], branch, &mut outputs[0]);
        }
        let loss = self.backpropagate_outputs(targets);
        (0..self.branches.len()).rev().for_each(|index| self.backpropagate_temporal_layer(index));
        self.backpropagate_spectral_layers();
        loss
    }

    fn backpropagate_outputs(&mut self, targets: &[Option<u32>]) -> f32 {
        let (hidden, mut loss) = (&self.hidden[self.branches.len()], 0.0);
        let (step_count, unit_count) = hidden.dim();
        assert_eq!(targets.len(), FRAMES_PER_STEP * step_count, "one target for each output frame");
        self.hidden_deltas.reshape(step_count, unit_count);
        for phase in 0..FRAMES_PER_STEP {
            let iter_targets = || targets.iter().skip(phase).step_by(FRAMES_PER_STEP);
            self.network.classify_frames(phase, hidden, &mut self.deltas);
            let rows = self.deltas.padded_rows().zip(iter_targets());
            loss -= rows.filter_map(|(row, &class)| Some(row[class? as usize])).sum::<f32>();
            convert_to_probabilities(&mut self.deltas);
            for (row, target) in self.deltas.padded_rows_mut().zip(iter_targets()) {
                match target {
                    Some(class) => row[*class as usize] -= 1.0,
                    None => row.fill(0.0),
                }
            }
            let index = self.network.layers.len() - FRAMES_PER_STEP + phase;
            let (layer, gradients) = (&self.network.layers[index], &mut self.gradients[index]);
            // The derivative of a linear layer reads only the shape of its outputs.
            self.padded_deltas.reshape(step_count, self.deltas.dim().1);
            layer.compute_gradients(
                hidden.as_patches(1, 0),
                &self.padded_deltas,
                &mut self.deltas,
                gradients,
            );
            self.transposed_weights.set_transposed(&layer.weights);
            self.padded_deltas.set_product(&self.deltas, &self.transposed_weights);
            self.hidden_deltas.blend(if phase == 0 { 0.0 } else { 1.0 }, &self.padded_deltas, 1.0);
        }
        loss
    }

    fn backpropagate_temporal_layer(&mut self, index: usize) {
        let (layer, dilation) =
            (&self.network.layers[2 + index], self.network.shape.dilations[index]);
        let (step_count, unit_count) = self.hidden_deltas.dim();
        self.deltas.assign(self.hidden_deltas.view());
        let (inputs, gradients) =
            (self.hidden[index].as_patches(TAP_COUNT, dilation), &mut self.gradients[2 + index]);
        layer.compute_gradients(inputs, &self.branches[index], &mut self.deltas, gradients);

        // The input gradients are the convolution of the zero-padded deltas with the reversed taps.
        let padding_length = (TAP_COUNT - 1) * dilation * self.deltas.stride();
        self.padded_deltas.reshape(step_count + 2 * (TAP_COUNT - 1) * dilation, unit_count);
        let values = self.padded_deltas.padded_values_mut();
        values.fill(0.0);
        values[padding_length..][..self.deltas.padded_values().len()]
            .copy_from_slice(self.deltas.padded_values());
        self.transposed_weights.reshape(TAP_COUNT * unit_count, unit_count);
        for (row, values) in self.transposed_weights.padded_rows_mut().enumerate() {
            let (tap, unit) = (TAP_COUNT - 1 - row / unit_count, row % unit_count);
            let weights = layer.weights.padded_rows().skip(tap * unit_count).take(unit_count);
            values.iter_mut().zip(weights).for_each(|(value, weights)| *value = weights[unit]);
        }
        let padded_deltas = self.padded_deltas.as_patches(TAP_COUNT, dilation);
        self.deltas.set_patch_product(padded_deltas, &self.transposed_weights);

        let skipped = &mut self.deltas.padded_values_mut()[padding_length / 2..];
        skipped
            .iter_mut()
            .zip(self.hidden_deltas.padded_values())
            .for_each(|(sum, delta)| *sum += delta);
        std::mem::swap(&mut self.deltas, &mut self.hidden_deltas);
    }

    fn backpropagate_spectral_layers(&mut self) {
        let (layers, geometry) = (&self.network.layers, self.network.shape.geometry());
        let SpectralActivations { responses, features } = &self.spectral;
        let inputs = features.as_patches(1, 0);
        layers[1].compute_gradients(
            inputs,
            &self.hidden[0],
            &mut self.hidden_deltas,
            &mut self.gradients[1],
        );
        let pooled_count = geometry.feature_count() - geometry.step_length();
        let pooled_weights = layers[1].weights.view().split_at(ndarray::Axis(0), pooled_count).0;
        self.transposed_weights.assign(pooled_weights.t());
        self.deltas.set_product(&self.hidden_deltas, &self.transposed_weights);
        geometry.unpool_deltas(responses, features, &self.deltas, &mut self.response_deltas);
        let patches = geometry.create_patches(&self.steps);
        layers[0].compute_gradients(
            patches,
            responses,
            &mut self.response_deltas,
            &mut self.gradients[0],
        );
    }
}
