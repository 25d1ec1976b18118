//! Inference on a stream of frames, in which each layer keeps its own context.

use super::{FRAMES_PER_STEP, SpectralActivations, Tcn};
use crate::math::matrix::Matrix;

/// The number of steps in one pass through the layers, so that their activations stay in the cache.
const BLOCK_STEPS: usize = 96;

/// The state of a [`Tcn`] on one stream. The outputs do not depend on the sizes of the blocks.
#[derive(Debug, Default)]
pub struct TcnStream {
    /// The input values that do not fill a step yet.
    pending_values: Vec<f32>,
    /// The input rows of the spectral convolution, then those of each temporal layer.
    contexts: Vec<Matrix>,
    spectral: SpectralActivations,
    rows: Matrix,
    branch: Matrix,
    log_posteriors: [Matrix; FRAMES_PER_STEP],
}

impl TcnStream {
    /// Consumes the row-major `frames`, and appends to `outputs` the row-major log posteriors of
    /// the frames whose context is complete. `is_last` marks the end of the stream.
    pub fn process_frames(
        &mut self,
        network: &Tcn,
        frames: &[f32],
        is_last: bool,
        outputs: &mut Vec<f32>,
    ) {
        let (shape, mut values) = (network.shape(), std::mem::take(&mut self.pending_values));
        let step_length = shape.geometry().step_length();
        values.extend_from_slice(frames);
        let mut padding_frame_count = 0;
        while is_last && !values.len().is_multiple_of(step_length) {
            values.extend_from_within(values.len() - shape.channel_count..);
            padding_frame_count += 1;
        }
        self.pending_values = values.split_off(values.len() / step_length * step_length);
        for block in values.chunks(BLOCK_STEPS * step_length) {
            self.process_block(network, block, false, outputs);
        }
        if is_last {
            self.process_block(network, &[], true, outputs);
            outputs.truncate(outputs.len() - padding_frame_count * shape.class_count);
        }
    }

    fn process_block(
        &mut self,
        network: &Tcn,
        block: &[f32],
        is_last: bool,
        outputs: &mut Vec<f32>,
    ) {
        let Self { contexts, spectral, rows, branch, log_posteriors, .. } = self;
        let shape = network.shape();
        contexts.resize_with(1 + shape.dilations.len(), Matrix::default);
        shape.geometry().interleave_frames(block, rows);
        extend_context(&mut contexts[0], rows, 1, is_last);
        network.project_steps(&contexts[0], spectral, rows);
        for (index, context) in contexts[1..].iter_mut().enumerate() {
            extend_context(context, rows, shape.dilations[index], is_last);
            network.apply_temporal_layer(index, context, branch, rows);
        }
        for (phase, log_posteriors) in log_posteriors.iter_mut().enumerate() {
            network.classify_frames(phase, rows, log_posteriors);
        }
        for step in 0..rows.dim().0 {
            for matrix in &*log_posteriors {
                let row = &matrix.padded_values()[step * matrix.stride()..];
                outputs.extend_from_slice(&row[..shape.class_count]);
            }
        }
    }
}

/// Keeps the last 2 x `radius` rows of `context` and appends `rows`. The first and the last row of
/// the stream are repeated `radius` times.
fn extend_context(context: &mut Matrix, rows: &Matrix, radius: usize, is_last: bool) {
    let (old_count, (new_count, column_count)) = (context.dim().0, rows.dim());
    if old_count + new_count == 0 {
        return context.reshape(0, column_count);
    }
    let (stride, kept_count) =
        (rows.stride(), if old_count == 0 { radius } else { old_count.min(2 * radius) });
    if old_count > 0 {
        context.padded_values_mut().copy_within((old_count - kept_count) * stride.., 0);
    }
    let end = kept_count + new_count;
    context.reshape(end + if is_last { radius } else { 0 }, column_count);
    let (row_count, values) = (context.dim().0, context.padded_values_mut());
    values[kept_count * stride..end * stride].copy_from_slice(rows.padded_values());
    let leading_rows = 0..if old_count == 0 { radius } else { 0 };
    for row in leading_rows.chain(end..row_count) {
        let source = row.clamp(radius.min(end - 1), end - 1);
        values.copy_within(source * stride..(source + 1) * stride, row * stride);
    }
}
