//! A temporal convolutional network (TCN) that classifies every frame of a spectrogram.
//!
//! One *step* of the network is [`FRAMES_PER_STEP`] frames. A two-dimensional convolution, whose
//! filters are shared over frequency, is max-pooled and projected to the hidden units. Residual
//! dilated convolutions over steps follow, and each frame of a step has its own softmax layer.

mod spectral;
mod stream;
#[cfg(test)]
mod tests;
mod trainer;

use serde::{Deserialize, Serialize};

use spectral::SpectralGeometry;
pub use stream::TcnStream;
pub use trainer::TcnTrainer;

use super::layer::{Activation, Layer, apply_log_softmax};
use crate::math::SeededRng;
use crate::math::matrix::Matrix;

/// The number of frames that share one evaluation of the hidden layers.
pub const FRAMES_PER_STEP: usize = 2;
/// The number of steps that each convolution reads.
const TAP_COUNT: usize = 3;
const MAX_DILATION: usize = 4096;

/// The hyperparameters of a [`Tcn`].
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct TcnShape {
    /// The number of values in an input frame.
    pub channel_count: usize,
    /// The number of filters of the two-dimensional convolution.
    pub filter_count: usize,
    /// The number of units in each temporal layer.
    pub unit_count: usize,
    /// For each temporal layer, the distance between its taps in steps.
    pub dilations: Vec<usize>,
    /// The number of values in an output frame.
    pub class_count: usize,
}

impl TcnShape {
    /// Returns the number of steps on each side of a step on which its outputs depend.
    pub fn context_steps(&self) -> usize {
        1 + self.dilations.iter().sum::<usize>()
    }

    fn geometry(&self) -> SpectralGeometry {
        SpectralGeometry::new(self.channel_count, self.filter_count)
    }

    /// Returns the input count, unit count and activation of each layer of [`Tcn::layers`].
    fn list_layers(&self) -> Vec<(usize, usize, Activation)> {
        let (geometry, units) = (self.geometry(), self.unit_count);
        let spectral = (geometry.patch_length(), self.filter_count, Activation::Relu);
        let projection = (geometry.feature_count(), units, Activation::Relu);
        let temporal = self.dilations.iter().map(|_| (TAP_COUNT * units, units, Activation::Relu));
        let outputs = [(units, self.class_count, Activation::Linear); FRAMES_PER_STEP];
        [spectral, projection].into_iter().chain(temporal).chain(outputs).collect()
    }
}

/// The network with its weights.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "StoredTcn")]
pub struct Tcn {
    shape: TcnShape,
    /// The spectral convolution, the projection, the temporal layers, then the softmax layers.
    layers: Vec<Layer>,
}

#[derive(Deserialize)]
struct StoredTcn {
    shape: TcnShape,
    layers: Vec<Layer>,
}

impl TryFrom<StoredTcn> for Tcn {
    type Error = &'static str;

    fn try_from(StoredTcn { shape, layers }: StoredTcn) -> Result<Self, Self::Error> {
        let sizes = [shape.channel_count, shape.filter_count, shape.unit_count, shape.class_count];
        let is_consistent = sizes.iter().all(|size| (1..1 << 20).contains(size))
            && shape.dilations.iter().all(|dilation| (1..=MAX_DILATION).contains(dilation))
            && layers.iter().map(|layer| (layer.weights.dim(), layer.biases.dim())).eq(shape
                .list_layers()
                .into_iter()
                .map(|(inputs, units, _)| ((inputs, units), (1, units))));
        is_consistent
            .then_some(Self { shape, layers })
            .ok_or("the shapes of the network's weights do not match its hyperparameters")
    }
}

/// The intermediate values of the layers before the temporal ones.
#[derive(Debug, Clone, Default)]
struct SpectralActivations {
    /// (Steps x positions) x filters.
    responses: Matrix,
    /// Steps x the inputs of the projection.
    features: Matrix,
}

impl Tcn {
    /// Creates a network with random weights.
    pub fn new(shape: TcnShape, rng: &mut SeededRng) -> Self {
        let mut layers: Vec<Layer> = (shape.list_layers().into_iter())
            .map(|(inputs, units, activation)| Layer::new(inputs, units, activation, rng))
            .collect();
        // Small residual branches keep the scale of the hidden units independent of the depth.
        layers[2..]
            .iter_mut()
            .for_each(|layer| layer.weights.view_mut().mapv_inplace(|weight| 0.4 * weight));
        Self { shape, layers }
    }

    /// Returns the hyperparameters.
    pub fn shape(&self) -> &TcnShape {
        &self.shape
    }

    /// Moves every parameter by the fraction `rate` towards that of `other`, of the same shape.
    pub fn move_towards(&mut self, other: &Self, rate: f32) {
        for (layer, other) in self.layers.iter_mut().zip(&other.layers) {
            layer.weights.blend(1.0 - rate, &other.weights, rate);
            layer.biases.blend(1.0 - rate, &other.biases, rate);
        }
    }

    /// Sets `hidden` to the projection of each of `steps` except the first and the last.
    fn project_steps(&self, steps: &Matrix, cache: &mut SpectralActivations, hidden: &mut Matrix) {
        let geometry = self.shape.geometry();
        self.layers[0].compute_outputs(geometry.create_patches(steps), &mut cache.responses);
        geometry.pool_responses(steps, &cache.responses, &mut cache.features);
        self.layers[1].compute_outputs(cache.features.as_patches(1, 0), hidden);
    }

    /// Sets `branch` to the convolution of the temporal layer `index`, and `outputs` to its sum
    /// with `inputs`. Both omit one dilation at each end.
    fn apply_temporal_layer(
        &self,
        index: usize,
        inputs: &Matrix,
        branch: &mut Matrix,
        outputs: &mut Matrix,
    ) {
        let dilation = self.shape.dilations[index];
        self.layers[2 + index].compute_outputs(inputs.as_patches(TAP_COUNT, dilation), branch);
        outputs.reshape(branch.dim().0, branch.dim().1);
        let skipped = inputs.padded_values().get(dilation * inputs.stride()..).unwrap_or_default();
        let sums = branch.padded_values().iter().zip(skipped).map(|(a, b)| a + b);
        outputs.padded_values_mut().iter_mut().zip(sums).for_each(|(output, sum)| *output = sum);
    }

    /// Sets `log_posteriors` to the outputs for the frame at `phase` within each step of `hidden`.
    fn classify_frames(&self, phase: usize, hidden: &Matrix, log_posteriors: &mut Matrix) {
        let layer = &self.layers[self.layers.len() - FRAMES_PER_STEP + phase];
        layer.compute_outputs(hidden.as_patches(1, 0), log_posteriors);
        apply_log_softmax(log_posteriors);
    }
}
