//! The distribution of one label's segment features, against which a segment's novelty is measured.

use serde::{Deserialize, Serialize};

use super::segment_features::SegmentFeatures;
use crate::math::compute_quantile;

/// A label with fewer correct detections takes the distribution of all labels.
const MIN_DETECTION_COUNT: usize = 5;
/// Novelty is reduced by this value divided by the label's example count.
const SMALL_SAMPLE_ALLOWANCE: f32 = 25.0;
/// The log ratio of the 0.99 to the 0.01 quantile of duration, up to which a label is stereotyped.
const STEREOTYPED_DURATION_RANGE: f32 = 0.35;
/// The tolerated novelty for each unit of that log ratio above it.
const VARIABILITY_WEIGHT: f32 = 4.0;

/// Quantiles of the [`SegmentFeatures`] of one label's correct detections in the training data.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub(super) struct LabelStatistics {
    log_odds_p10: f32,
    order_score_p10: f32,
    pub peak_level_p10: f32,
    pub median_mean_level: f32,
    pub median_log_duration: f32,
    /// The distance between the 0.1 and the 0.9 quantile of the log duration.
    log_duration_range: f32,
    example_count: usize,
    /// The additional novelty that is tolerated because the label's examples vary.
    pub variability_allowance: f32,
}

impl LabelStatistics {
    /// `detections` are the correct ones of all labels, and `lengths` the frame counts of all
    /// examples of the label `label_index`.
    pub fn fit(label_index: usize, detections: &[&SegmentFeatures], mut lengths: Vec<f32>) -> Self {
        let label_detections: Vec<_> =
            detections.iter().copied().filter(|item| item.label_index == label_index).collect();
        let detections = if label_detections.len() >= MIN_DETECTION_COUNT {
            &label_detections
        } else {
            detections
        };
        let get_quantile = |get_value: fn(&SegmentFeatures) -> f32, fraction| {
            compute_quantile(
                &mut Vec::from_iter(detections.iter().map(|item| get_value(item))),
                fraction,
            )
        };
        let [log_p1, log_p10, median, log_p90, log_p99] = [0.01, 0.1, 0.5, 0.9, 0.99]
            .map(|fraction| compute_quantile(&mut lengths, fraction).ln());
        Self {
            log_odds_p10: get_quantile(|item| item.log_odds, 0.1),
            order_score_p10: get_quantile(|item| item.order_score, 0.1),
            peak_level_p10: get_quantile(|item| item.peak_level, 0.1),
            median_mean_level: get_quantile(|item| item.mean_level, 0.5),
            median_log_duration: median,
            log_duration_range: log_p90 - log_p10,
            example_count: lengths.len(),
            variability_allowance: VARIABILITY_WEIGHT
                * (log_p99 - log_p1 - STEREOTYPED_DURATION_RANGE).max(0.0),
        }
    }

    /// Returns how atypical `segment` is of this label: about -5 for a typical example.
    ///
    /// The weights are rounded from a logistic regression of a finch's label_detections syllables against those
    /// of other birds and of withheld types.
    pub fn measure_novelty(&self, segment: &SegmentFeatures) -> f32 {
        let duration_deviation = (segment.log_duration - self.median_log_duration).abs()
            / (self.log_duration_range + 0.15);
        1.2 + 0.6 * (self.log_odds_p10 - segment.log_odds)
            + 0.3 * (self.order_score_p10 - segment.order_score)
            + 0.8 * segment.log_unknown_posterior
            + segment.log_distance_ratio
            + 1.2 * duration_deviation
            - SMALL_SAMPLE_ALLOWANCE / self.example_count as f32
    }
}
