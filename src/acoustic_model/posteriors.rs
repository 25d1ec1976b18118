//! The uses of state log posteriors in hybrid models: state scores and features of a segment.

use std::ops::Range;

use super::{ModelContext, StateScorer};
use crate::hmm::LogLikelihoods;

/// Scores each state as its log posterior plus an offset that compensates for its prior.
#[derive(Debug)]
pub(super) struct PosteriorScorer {
    /// The number of values in an output frame, which starts with the log posteriors.
    row_length: usize,
    /// For each column of the scores, the index of its log posterior and its offset.
    columns: Vec<(usize, f32)>,
    /// The column of the background and the index of the unknown class, if the model has one.
    unknown_class: Option<(usize, usize)>,
}

impl PosteriorScorer {
    /// Creates a scorer for `states`. `score_offsets` has one value for each target.
    pub fn new(
        context: ModelContext,
        states: &[usize],
        score_offsets: &[f32],
        row_length: usize,
    ) -> Self {
        let targets = context.map_states_to_targets(states).into_iter();
        let columns = targets.map(|target| (target, score_offsets[target])).collect();
        Self { row_length, columns, unknown_class: None }
    }

    /// Gives the background the posterior of `unknown_target`, the next class, where it is higher.
    pub fn with_unknown_class(self, unknown_target: usize) -> Self {
        let column = self.columns.iter().position(|&(target, _)| target + 1 == unknown_target);
        Self { unknown_class: column.map(|column| (column, unknown_target)), ..self }
    }
}

impl StateScorer for PosteriorScorer {
    fn score_frames(&self, output_frames: &[f32], scores: &mut LogLikelihoods) {
        scores.resize(output_frames.len() / self.row_length, self.columns.len());
        for (frame, row) in output_frames.chunks_exact(self.row_length).enumerate() {
            let scores = scores.row_mut(frame);
            for (score, (target, offset)) in scores.iter_mut().zip(&self.columns) {
                *score = row[*target] + offset;
            }
            if let Some((column, target)) = self.unknown_class {
                scores[column] += (row[target] - row[target - 1]).max(0.0);
            }
        }
    }
}

/// Returns the inputs of a confidence model for a segment of `frame_count` frames whose label has
/// the states `targets`: a constant, the log odds of the label's mean posterior, the mean log
/// posterior of the states near a uniform alignment, and the absolute log ratio of the duration to
/// two frames for each state.
///
/// `rows` yields frame indices within the segment with their log posteriors; the frames that it
/// omits count as background.
pub(super) fn compute_segment_features<'a>(
    rows: impl Iterator<Item = (usize, &'a [f32])>,
    frame_count: usize,
    targets: Range<usize>,
) -> [f64; 4] {
    const POSTERIOR_FLOOR: f32 = 0.02;
    let (state_count, frame_count) = (targets.len() as f32, frame_count as f32);
    let (mut label_posterior, mut order_score) = (0.0, 0.0);
    for (frame, row) in rows {
        let expected_state = (frame as f32 + 0.5) / frame_count * state_count - 0.5;
        let mut nearby_posterior = 0.0;
        for (state, log_posterior) in row[targets.clone()].iter().enumerate() {
            let posterior = log_posterior.exp();
            label_posterior += posterior;
            if (state as f32 - expected_state).abs() <= 1.0 + state_count / 8.0 {
                nearby_posterior += posterior;
            }
        }
        order_score += (nearby_posterior / POSTERIOR_FLOOR).ln_1p();
    }
    let mean_posterior = (label_posterior / frame_count).clamp(1e-3, 1.0 - 1e-3);
    let log_odds = (mean_posterior / (1.0 - mean_posterior)).ln();
    let order_score = order_score / frame_count + POSTERIOR_FLOOR.ln();
    let duration_deviation = (frame_count / (2.0 * state_count)).ln().abs();
    [1.0, log_odds, order_score, duration_deviation].map(f64::from)
}
