//! The layout of the two-dimensional convolution, and its max pooling over frequency.
//!
//! A step is one row that interleaves the channels of its frames, so that adjacent channels of all
//! its frames are contiguous, and the convolution is one product with [`Patches`].

use fearless_simd::{dispatch, prelude::*};
use fearless_simd_macros::simd;

use super::{FRAMES_PER_STEP, TAP_COUNT};
use crate::math::matrix::{Matrix, Patches};
use crate::math::simd::{load, pad_length, simd_level, store};

/// The number of channels that a filter reads.
const FILTER_CHANNELS: usize = 6;
/// The number of channels between two positions of a filter.
const STRIDE_CHANNELS: usize = 2;
/// The number of adjacent positions over which a local maximum is taken.
const POOL_POSITIONS: usize = 3;

/// The sizes that follow from the numbers of channels and filters.
#[derive(Debug, Clone, Copy)]
pub(super) struct SpectralGeometry {
    channel_count: usize,
    /// The number of filters, padded to whole vectors.
    filter_stride: usize,
    /// The number of positions at which a filter lies within the step.
    position_count: usize,
}

impl SpectralGeometry {
    pub fn new(channel_count: usize, filter_count: usize) -> Self {
        let position_count =
            channel_count.saturating_sub(FILTER_CHANNELS).div_ceil(STRIDE_CHANNELS) + 1;
        Self { channel_count, filter_stride: pad_length(filter_count), position_count }
    }

    /// Returns the number of values in a step.
    pub fn step_length(self) -> usize {
        FRAMES_PER_STEP * self.channel_count
    }

    /// Returns the number of inputs of a filter.
    pub fn patch_length(self) -> usize {
        TAP_COUNT * FILTER_CHANNELS * FRAMES_PER_STEP
    }

    /// Returns the number of pooled features of a step: the local maxima of each filter, its
    /// maximum over all positions, and the step itself.
    pub fn feature_count(self) -> usize {
        (self.pool_count() + 1) * self.filter_stride + self.step_length()
    }

    fn pool_count(self) -> usize {
        self.position_count.div_ceil(POOL_POSITIONS)
    }

    /// Returns the number of response rows of a step. Those beyond `position_count` are not used.
    fn rows_per_step(self) -> usize {
        pad_length(self.step_length()) / (STRIDE_CHANNELS * FRAMES_PER_STEP)
    }

    /// Sets `steps` to the whole steps of the row-major `frames`.
    pub fn interleave_frames(self, frames: &[f32], steps: &mut Matrix) {
        steps.reshape(frames.len() / self.step_length(), self.step_length());
        for (step, frames) in steps.padded_rows_mut().zip(frames.chunks_exact(self.step_length())) {
            let (values, padding) = step.split_at_mut(self.step_length());
            for (channel, values) in values.as_chunks_mut().0.iter_mut().enumerate() {
                *values = std::array::from_fn::<_, FRAMES_PER_STEP, _>(|phase| {
                    frames[phase * self.channel_count + channel]
                });
            }
            padding.fill(0.0);
        }
    }

    /// Returns the inputs of the filters for each of `steps` except the first and the last.
    pub fn create_patches(self, steps: &Matrix) -> Patches<'_> {
        let padded_row_count = steps.dim().0.saturating_sub(TAP_COUNT - 1) * self.rows_per_step();
        Patches {
            values: steps.padded_values(),
            row_count: padded_row_count.saturating_sub(self.rows_per_step() - self.position_count),
            row_stride: STRIDE_CHANNELS * FRAMES_PER_STEP,
            tap_count: TAP_COUNT,
            tap_stride: steps.stride(),
            tap_length: FILTER_CHANNELS * FRAMES_PER_STEP,
        }
    }

    /// Sets `features` from the rectified `responses` to the patches of `steps`.
    pub fn pool_responses(self, steps: &Matrix, responses: &Matrix, features: &mut Matrix) {
        features.reshape(steps.dim().0.saturating_sub(TAP_COUNT - 1), self.feature_count());
        dispatch!(simd_level(), simd => pool_steps(simd, self, steps, responses, features));
    }

    /// Sets `response_deltas` to the loss gradients at `responses`, given `pooled_deltas`, those at
    /// the maxima in `features`.
    pub fn unpool_deltas(
        self,
        responses: &Matrix,
        features: &Matrix,
        pooled_deltas: &Matrix,
        response_deltas: &mut Matrix,
    ) {
        response_deltas.reshape(responses.dim().0, responses.dim().1);
        dispatch!(simd_level(), simd => unpool_steps(
            simd, self, responses, features, pooled_deltas, response_deltas
        ));
    }
}

#[simd]
fn pool_steps<S: Simd>(
    simd: S,
    geometry: SpectralGeometry,
    steps: &Matrix,
    responses: &Matrix,
    features: &mut Matrix,
) {
    let SpectralGeometry { filter_stride, position_count, .. } = geometry;
    let (zero, global_offset) = (S::f32s::splat(simd, 0.0), geometry.pool_count() * filter_stride);
    let responses = responses.padded_values().chunks(geometry.rows_per_step() * filter_stride);
    let inputs = responses.zip(steps.padded_rows().skip(1));
    for (features, (responses, step)) in features.padded_rows_mut().zip(inputs) {
        for filter in (0..filter_stride).step_by(S::f32s::LEN) {
            let mut global_max = zero;
            for pool in 0..geometry.pool_count() {
                let mut local_max = zero;
                for position in
                    pool * POOL_POSITIONS..position_count.min((pool + 1) * POOL_POSITIONS)
                {
                    let response = load(simd, responses, position * filter_stride + filter);
                    local_max = local_max.max(response);
                }
                store::<S>(local_max, features, pool * filter_stride + filter);
                global_max = global_max.max(local_max);
            }
            store::<S>(global_max, features, global_offset + filter);
        }
        features[global_offset + filter_stride..].copy_from_slice(step);
    }
}

#[simd]
fn unpool_steps<S: Simd>(
    simd: S,
    geometry: SpectralGeometry,
    responses: &Matrix,
    features: &Matrix,
    pooled_deltas: &Matrix,
    response_deltas: &mut Matrix,
) {
    let SpectralGeometry { filter_stride, position_count, .. } = geometry;
    let (zero, global_offset) = (S::f32s::splat(simd, 0.0), geometry.pool_count() * filter_stride);
    let block_length = geometry.rows_per_step() * filter_stride;
    let blocks = (response_deltas.padded_values_mut().chunks_mut(block_length))
        .zip(responses.padded_values().chunks(block_length));
    for ((deltas, responses), (features, pooled_deltas)) in
        blocks.zip(features.padded_rows().zip(pooled_deltas.padded_rows()))
    {
        for position in 0..position_count {
            for filter in (0..filter_stride).step_by(S::f32s::LEN) {
                let response = load(simd, responses, position * filter_stride + filter);
                let mut delta = zero;
                for offset in [position / POOL_POSITIONS * filter_stride, global_offset] {
                    let is_max = response.simd_eq(load(simd, features, offset + filter));
                    delta += is_max.select(load(simd, pooled_deltas, offset + filter), zero);
                }
                store::<S>(delta, deltas, position * filter_stride + filter);
            }
        }
        deltas[position_count * filter_stride..].fill(0.0);
    }
}
