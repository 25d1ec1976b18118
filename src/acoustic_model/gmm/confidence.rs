//! Segment confidence from the likelihoods of all labels on a few frames of the segment.
//!
//! It needs nothing but the Gaussians, so every GMM model has it. It is not calibrated on data.

use std::ops::Range;
use std::sync::Arc;

use crate::Result;
use crate::acoustic_model::{Assessment, ConfidenceEstimator, ModelContext};
use crate::hmm::{GmmScorer, LogLikelihoods, PrecomputedGaussians};

/// The number of evenly spaced frames of a segment that are scored, which fill one SIMD group.
const SAMPLED_FRAME_COUNT: usize = 8;
/// An outlier has this multiple of the expected squared Mahalanobis distance.
const OUTLIER_DISTANCE_FACTOR: f32 = 4.0;
/// The maximum distance of a frame below an outlier, so that one frame cannot decide a segment.
const MAX_FRAME_PENALTY: f32 = 20.0;
/// When more values are buffered, only the newer half is kept.
const MAX_VALUE_COUNT: usize = 1 << 20;

/// Scores frames under every state of the labels and of the background.
#[derive(Debug)]
pub(super) struct LabelScorer {
    scorer: GmmScorer,
    dimension: usize,
    /// For each label and then the background, the score columns of its states.
    class_columns: Vec<Vec<usize>>,
    /// For each column, the log-likelihood of an outlier of its state.
    outlier_scores: Vec<f32>,
}

impl LabelScorer {
    pub fn new(context: ModelContext) -> Result<Self> {
        let (model_set, mut states) = (&context.hmms.model_set, context.list_states());
        let mut class_targets = context.list_label_targets();
        class_targets.push(class_targets.last().map_or(0, |targets| targets.end)..states.len());
        let mut targets: Vec<usize> = (0..states.len()).collect();
        targets.sort_by_key(|&target| {
            std::cmp::Reverse(model_set.states[states[target]].components.len())
        });
        states = targets.iter().map(|&target| states[target]).collect();
        let mut class_columns = vec![Vec::new(); class_targets.len()];
        for (column, target) in targets.into_iter().enumerate() {
            class_columns[class_targets.partition_point(|targets| targets.end <= target)]
                .push(column);
        }
        let gaussians = PrecomputedGaussians::new(model_set)?;
        // A frame of a Gaussian scores `dimension / 2` below its mean on average.
        let outlier_penalty = OUTLIER_DISTANCE_FACTOR * model_set.dimension as f32 / 2.0;
        let score_outlier = |&state: &usize| {
            let components = model_set.states[state].components.iter();
            let peaks = components.map(|c| c.weight * gaussians.get_log_normaliser(c.gaussian));
            peaks.sum::<f32>() - outlier_penalty
        };
        Ok(Self {
            outlier_scores: states.iter().map(score_outlier).collect(),
            scorer: GmmScorer::new(model_set, &gaussians, &states),
            dimension: model_set.dimension,
            class_columns,
        })
    }

    /// Returns the posterior of `label_index` among the labels, the background and an outlier,
    /// each scored by the mean over the rows of `scores` of its best state.
    fn compute_posterior(&self, label_index: usize, scores: &LogLikelihoods) -> f32 {
        let (mut totals, mut outlier_total) = (vec![0.0; self.class_columns.len()], 0.0);
        for row in (0..scores.frame_count()).map(|frame| scores.row(frame)) {
            let find_best = |columns: &[usize]| {
                columns.iter().copied().reduce(|a, b| if row[b] > row[a] { b } else { a })
            };
            let outlier_score = find_best(&self.class_columns[label_index])
                .map_or(0.0, |column| self.outlier_scores[column]);
            outlier_total += outlier_score;
            for (total, columns) in totals.iter_mut().zip(&self.class_columns) {
                let score = find_best(columns).map_or(f32::MIN, |column| row[column]);
                *total += score.max(outlier_score - MAX_FRAME_PENALTY);
            }
        }
        let scale = 1.0 / scores.frame_count() as f32;
        let odds = totals
            .iter()
            .chain([&outlier_total])
            .map(|total| (scale * (total - totals[label_index])).exp());
        odds.sum::<f32>().recip()
    }
}

/// The confidence estimator of a model whose output frames are features.
pub(super) struct LikelihoodConfidenceEstimator {
    label_scorer: Arc<LabelScorer>,
    /// The row-major features from the frame `first_frame` on.
    values: Vec<f32>,
    first_frame: usize,
    scores: LogLikelihoods,
}

impl LikelihoodConfidenceEstimator {
    pub fn new(label_scorer: Arc<LabelScorer>) -> Self {
        Self { label_scorer, values: Vec::new(), first_frame: 0, scores: LogLikelihoods::default() }
    }

    fn frame_count(&self) -> usize {
        self.values.len() / self.label_scorer.dimension
    }
}

impl ConfidenceEstimator for LikelihoodConfidenceEstimator {
    fn accept_frames(&mut self, _: usize, features: &[f32]) {
        if self.values.len() > MAX_VALUE_COUNT {
            self.discard_before(self.first_frame + self.frame_count() / 2);
        }
        self.values.extend_from_slice(features);
    }

    fn discard_before(&mut self, frame_index: usize) {
        let row_count = frame_index.saturating_sub(self.first_frame).min(self.frame_count());
        self.values.drain(..row_count * self.label_scorer.dimension);
        self.first_frame += row_count;
    }

    fn assess_segment(&mut self, label_index: usize, frames: Range<usize>) -> Assessment {
        let (dimension, mut sample) = (self.label_scorer.dimension, Vec::new());
        for index in 0..SAMPLED_FRAME_COUNT {
            let frame = frames.start + (2 * index + 1) * frames.len() / (2 * SAMPLED_FRAME_COUNT);
            sample.extend_from_slice(
                &self.values[frame.saturating_sub(self.first_frame) * dimension..][..dimension],
            );
        }
        self.label_scorer.scorer.compute_log_likelihoods(&sample, &mut self.scores);
        Assessment {
            confidence: self.label_scorer.compute_posterior(label_index, &self.scores),
            is_unknown: false,
        }
    }
}
