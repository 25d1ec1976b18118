//! Segment confidence from state log posteriors, by logistic regression.

use std::ops::Range;

use crate::acoustic_model::posterior_buffer::PosteriorBuffer;
use crate::acoustic_model::posteriors::compute_segment_features;
use crate::acoustic_model::{Assessment, ConfidenceEstimator};
use crate::math::logistic::predict_logistic;

/// The confidence estimator of a model whose output frames are state log posteriors.
pub(super) struct PosteriorConfidenceEstimator {
    /// The weights of the values of [`compute_segment_features`].
    weights: [f64; 4],
    label_targets: Vec<Range<usize>>,
    buffer: PosteriorBuffer,
}

impl PosteriorConfidenceEstimator {
    /// `label_targets` holds each label's columns of the log posteriors. One background column
    /// follows them.
    pub fn new(weights: [f64; 4], label_targets: Vec<Range<usize>>) -> Self {
        let background_target = label_targets.last().map_or(0, |targets| targets.end);
        let buffer = PosteriorBuffer::new(background_target + 1, background_target);
        Self { weights, label_targets, buffer }
    }
}

impl ConfidenceEstimator for PosteriorConfidenceEstimator {
    fn accept_frames(&mut self, first_frame: usize, log_posteriors: &[f32]) {
        self.buffer.push_frames(first_frame, log_posteriors);
    }

    fn discard_before(&mut self, frame_index: usize) {
        self.buffer.discard_before(frame_index);
    }

    fn assess_segment(&mut self, label_index: usize, frames: Range<usize>) -> Assessment {
        let (rows, targets) = (self.buffer.iter_rows(&frames), &self.label_targets[label_index]);
        let features = compute_segment_features(rows, frames.len(), targets.clone());
        let confidence = predict_logistic(&self.weights, &features) as f32;
        Assessment { confidence, is_unknown: false }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Returns the confidence of one label with 8 states, given each frame's most probable target.
    fn estimate_from_targets(best_targets: impl Iterator<Item = usize>) -> f32 {
        let create_row = |best| (0..9).map(move |target| if target == best { 0.0 } else { -20.0 });
        let rows: Vec<f32> = best_targets.flat_map(create_row).collect();
        let label_targets = Vec::from_iter(std::iter::once(0..8));
        let mut estimator = PosteriorConfidenceEstimator::new([3.0, 0.7, 1.0, -1.0], label_targets);
        estimator.accept_frames(100, &rows);
        estimator.discard_before(100);
        estimator.assess_segment(0, 100..116).confidence
    }

    #[test]
    fn confidence_falls_for_reversed_states_and_for_background() {
        let ordered = estimate_from_targets((0..16).map(|frame| frame / 2));
        let reversed = estimate_from_targets((0..16).map(|frame| 7 - frame / 2));
        let background = estimate_from_targets(std::iter::repeat_n(8, 16));
        assert!(ordered > 0.999 && reversed < ordered && background < 0.01);
    }
}
