//! Multilayer perceptrons.

use ndarray::ArrayView2;
use serde::{Deserialize, Serialize};

use super::layer::{Activation, Layer, apply_log_softmax};
use crate::math::SeededRng;
use crate::math::matrix::Matrix;

/// A multilayer perceptron: a sequence of fully connected layers.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Vec<Layer>", into = "Vec<Layer>")]
pub struct Mlp {
    pub(super) layers: Vec<Layer>,
}

/// The input and each layer's activations for one batch. Reusing it avoids allocations.
#[derive(Debug, Clone, Default)]
pub struct Workspace {
    pub(super) activations: Vec<Matrix>,
}

impl Workspace {
    /// Returns the input matrix of the next batch, resized for the caller to fill.
    pub fn prepare_inputs(&mut self, row_count: usize, column_count: usize) -> &mut Matrix {
        self.activations.resize_with(self.activations.len().max(1), Matrix::default);
        self.activations[0].reshape(row_count, column_count);
        &mut self.activations[0]
    }
}

impl Mlp {
    /// Creates an MLP with random weights and zero biases. `layers` holds the unit count and the
    /// activation of each layer, the output layer last.
    pub fn new(
        mut input_count: usize,
        layers: &[(usize, Activation)],
        rng: &mut SeededRng,
    ) -> Self {
        let create_layer = |&(unit_count, activation): &(usize, Activation)| {
            Layer::new(std::mem::replace(&mut input_count, unit_count), unit_count, activation, rng)
        };
        Self { layers: layers.iter().map(create_layer).collect() }
    }

    /// Returns the length of an input row.
    pub fn input_dimension(&self) -> usize {
        self.layers[0].weights.dim().0
    }

    /// Returns the length of an output row.
    pub fn output_dimension(&self) -> usize {
        self.layers[self.layers.len() - 1].weights.dim().1
    }

    /// Returns the outputs for each row of `inputs`. Batches of a few hundred rows are fastest.
    pub fn compute_outputs<'a>(
        &self,
        inputs: ArrayView2<f32>,
        workspace: &'a mut Workspace,
    ) -> &'a mut Matrix {
        workspace.prepare_inputs(0, 0).assign(inputs);
        self.propagate_forward(workspace)
    }

    pub(super) fn propagate_forward<'a>(&self, workspace: &'a mut Workspace) -> &'a mut Matrix {
        workspace.activations.resize_with(self.layers.len() + 1, Matrix::default);
        for (index, layer) in self.layers.iter().enumerate() {
            let (before, after) = workspace.activations.split_at_mut(index + 1);
            layer.compute_outputs(before[index].as_patches(1, 0), &mut after[0]);
        }
        &mut workspace.activations[self.layers.len()]
    }

    /// Returns the log softmax of the outputs for each row of [`Workspace::prepare_inputs`].
    pub fn compute_log_softmax<'a>(&self, workspace: &'a mut Workspace) -> &'a mut Matrix {
        let outputs = self.propagate_forward(workspace);
        apply_log_softmax(outputs);
        outputs
    }
}

impl TryFrom<Vec<Layer>> for Mlp {
    type Error = &'static str;

    fn try_from(layers: Vec<Layer>) -> Result<Self, Self::Error> {
        let is_consistent = !layers.is_empty()
            && layers.iter().all(|layer| layer.biases.dim() == (1, layer.weights.dim().1))
            && layers.windows(2).all(|pair| pair[0].weights.dim().1 == pair[1].weights.dim().0);
        is_consistent.then_some(Self { layers }).ok_or(
            "the MLP has no layers, or the shapes of its weights and biases are inconsistent",
        )
    }
}

impl From<Mlp> for Vec<Layer> {
    fn from(mlp: Mlp) -> Self {
        mlp.layers
    }
}
