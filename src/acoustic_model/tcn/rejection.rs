//! The confidence of a decoded segment, and its rejection as `unknown`.

use std::ops::Range;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::label_statistics::LabelStatistics;
use super::segment_features::{OutputLayout, SegmentFeatures};
use super::unknown_runs::UnknownRuns;
use crate::acoustic_model::augmentation::SpectrogramDataset;
use crate::acoustic_model::posterior_buffer::PosteriorBuffer;
use crate::acoustic_model::templates::LabelTemplates;
use crate::acoustic_model::{Assessment, ConfidenceEstimator};
use crate::math::logistic::{fit_logistic, predict_logistic};

/// The mean of the Gaussian prior on the weights of [`SegmentFeatures::to_confidence_inputs`].
const PRIOR_WEIGHTS: [f64; 6] = [2.0, 0.7, 1.0, -1.0, -0.3, -1.0];
/// A segment is rejected above this sum of its novelty and the penalty for recent novelty.
const MAX_NOVELTY: f32 = 3.0;
/// The penalty is this multiple of the recent novelty above `TYPICAL_NOVELTY`.
const RECENT_NOVELTY_WEIGHT: f32 = 1.5;
const TYPICAL_NOVELTY: f32 = -1.0;
/// Noise lowers the level of song above the floor, and makes true syllables atypical. Novelty is
/// reduced by this multiple of the recent relative loss of level above `TYPICAL_LEVEL_LOSS`.
const LEVEL_LOSS_WEIGHT: f32 = 14.0;
const TYPICAL_LEVEL_LOSS: f32 = 0.2;
/// The lower limit of the divisor of that loss, since a narrowband label has a mean level near 0.
const MIN_REFERENCE_LEVEL: f32 = 0.5;
/// The weights of the latest segment in the averages of novelty and of the loss of level.
const NOVELTY_UPDATE_RATE: f32 = 0.15;
const LEVEL_UPDATE_RATE: f32 = 0.3;
/// The averages restart after a pause of this many frames.
const MAX_PAUSE_FRAMES: usize = 500;

/// The parameters with which segments are assessed.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct SegmentModel {
    /// For each label, its templates and its statistics.
    labels: Vec<(LabelTemplates, LabelStatistics)>,
    confidence_weights: [f64; 6],
}

impl SegmentModel {
    /// Fits the label statistics to the correct ones of `typical_detections`, and the confidence to
    /// `held_out_detections`. Each detection is paired with whether it is correct.
    pub fn fit(
        dataset: &SpectrogramDataset,
        typical_detections: &[(SegmentFeatures, bool)],
        held_out_detections: &[(SegmentFeatures, bool)],
    ) -> Self {
        let correct: Vec<_> = typical_detections
            .iter()
            .filter(|(_, is_correct)| *is_correct)
            .map(|(item, _)| item)
            .collect();
        let fit_label = |(label_index, templates): (usize, &LabelTemplates)| {
            let statistics =
                LabelStatistics::fit(label_index, &correct, dataset.list_lengths(label_index));
            (templates.clone(), statistics)
        };
        let examples: Vec<_> = held_out_detections
            .iter()
            .map(|(item, is_correct)| (item.to_confidence_inputs(), *is_correct))
            .collect();
        Self {
            labels: dataset.templates.iter().enumerate().map(fit_label).collect(),
            confidence_weights: fit_logistic(&examples, PRIOR_WEIGHTS),
        }
    }

    /// Returns the number of labels whose templates have `channel_count` channels.
    pub fn count_labels(&self, channel_count: usize) -> usize {
        self.labels
            .iter()
            .filter(|(templates, _)| templates.has_channel_count(channel_count))
            .count()
    }
}

/// Exponential averages over the latest segments.
#[derive(Debug, Clone, Copy)]
struct RecentSegments {
    novelty: f32,
    /// The fraction by which a segment's mean level is below that of its label.
    level_loss: f32,
    /// The end of the last segment.
    end_frame: usize,
}

/// Assesses the segments of one recording, in the order of time.
pub(super) struct SegmentAssessor {
    model: Arc<SegmentModel>,
    layout: OutputLayout,
    buffer: PosteriorBuffer,
    unknown_runs: UnknownRuns,
    recent: Option<RecentSegments>,
}

impl SegmentAssessor {
    pub fn new(model: Arc<SegmentModel>, layout: OutputLayout) -> Self {
        let statistics = || model.labels.iter().map(|(_, statistics)| statistics);
        let min_peak_level =
            statistics().map(|label| label.peak_level_p10).fold(f32::INFINITY, f32::min);
        let min_log_duration =
            statistics().map(|label| label.median_log_duration).fold(f32::INFINITY, f32::min);
        Self {
            buffer: PosteriorBuffer::new(layout.row_length(), layout.background_target()),
            unknown_runs: UnknownRuns::new(min_log_duration.exp(), min_peak_level),
            recent: None,
            model,
            layout,
        }
    }
}

impl ConfidenceEstimator for SegmentAssessor {
    fn accept_frames(&mut self, first_frame: usize, output_frames: &[f32]) {
        self.buffer.push_frames(first_frame, output_frames);
        self.unknown_runs.push_frames(first_frame, output_frames, &self.layout);
    }

    fn discard_before(&mut self, frame_index: usize) {
        self.buffer.discard_before(frame_index);
        self.unknown_runs.discard_before(frame_index);
    }

    fn assess_segment(&mut self, label_index: usize, frames: Range<usize>) -> Assessment {
        let (templates, statistics) = &self.model.labels[label_index];
        let segment = SegmentFeatures::from_rows(
            self.buffer.iter_rows(&frames),
            frames.len(),
            label_index,
            &self.layout,
            templates,
        );
        let novelty = statistics.measure_novelty(&segment);
        let level_loss = (statistics.median_mean_level - segment.mean_level)
            / statistics.median_mean_level.max(MIN_REFERENCE_LEVEL);
        let initial = RecentSegments { novelty: TYPICAL_NOVELTY, level_loss, end_frame: 0 };
        let mut recent = self
            .recent
            .filter(|recent| frames.start <= recent.end_frame + MAX_PAUSE_FRAMES)
            .unwrap_or(initial);
        recent.level_loss += LEVEL_UPDATE_RATE * (level_loss - recent.level_loss);
        let noise_allowance = LEVEL_LOSS_WEIGHT * (recent.level_loss - TYPICAL_LEVEL_LOSS).max(0.0);
        // An atypical syllable among typical ones is probably a variant of its label.
        let penalty =
            RECENT_NOVELTY_WEIGHT * (recent.novelty - noise_allowance - TYPICAL_NOVELTY).max(0.0);
        let is_unknown =
            novelty + penalty > MAX_NOVELTY + noise_allowance + statistics.variability_allowance;
        recent.novelty += NOVELTY_UPDATE_RATE * (novelty - recent.novelty);
        self.recent = Some(RecentSegments { end_frame: frames.end, ..recent });
        Assessment {
            confidence: predict_logistic(
                &self.model.confidence_weights,
                &segment.to_confidence_inputs(),
            ) as f32,
            is_unknown,
        }
    }

    fn find_unknown_syllables(&self, frames: Range<usize>, is_last: bool) -> Vec<Range<usize>> {
        self.unknown_runs.find_syllables(frames, is_last)
    }
}
