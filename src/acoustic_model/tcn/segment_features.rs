//! The layout of the model's output frames, and the features of a segment that derive from them.

use std::ops::Range;

use crate::acoustic_model::posteriors::compute_segment_features;
use crate::acoustic_model::templates::{LabelTemplates, compute_template};

/// A longer segment is subsampled, so that memory does not grow with its length.
const MAX_TEMPLATE_FRAMES: usize = 1024;

/// The columns of an output frame: the log posteriors of each label's states, of the background and
/// of unknown syllables, then the network's inputs.
#[derive(Debug, Clone)]
pub(super) struct OutputLayout {
    pub label_targets: Vec<Range<usize>>,
    pub channel_count: usize,
}

impl OutputLayout {
    pub fn background_target(&self) -> usize {
        self.label_targets.last().map_or(0, |targets| targets.end)
    }

    pub fn unknown_target(&self) -> usize {
        self.background_target() + 1
    }

    pub fn row_length(&self) -> usize {
        self.unknown_target() + 1 + self.channel_count
    }

    /// Returns the network's inputs within the output frame `row`.
    pub fn get_levels<'a>(&self, row: &'a [f32]) -> &'a [f32] {
        &row[row.len() - self.channel_count..]
    }
}

/// The measurements of one decoded segment.
#[derive(Debug, Clone, Copy)]
pub(super) struct SegmentFeatures {
    pub label_index: usize,
    /// The log odds of the label's mean posterior.
    pub log_odds: f32,
    /// The mean log posterior of the label's states near a uniform alignment.
    pub order_score: f32,
    /// The log of the mean posterior of unknown syllables.
    pub log_unknown_posterior: f32,
    /// See [`LabelTemplates::measure_log_distance_ratio`].
    pub log_distance_ratio: f32,
    /// The log of the number of frames.
    pub log_duration: f32,
    /// The maximum and the mean of the network's inputs.
    pub peak_level: f32,
    pub mean_level: f32,
    /// The absolute log ratio of the duration to two frames for each state.
    state_duration_deviation: f32,
}

impl SegmentFeatures {
    /// Measures a segment of `frame_count` frames. `rows` yields frame indices within the segment
    /// with their output frames; the frames that it omits count as background.
    pub fn from_rows<'a>(
        rows: impl Iterator<Item = (usize, &'a [f32])> + Clone,
        frame_count: usize,
        label_index: usize,
        layout: &OutputLayout,
        templates: &LabelTemplates,
    ) -> Self {
        let targets = layout.label_targets[label_index].clone();
        let [_, log_odds, order_score, state_duration_deviation] =
            compute_segment_features(rows.clone(), frame_count, targets).map(|value| value as f32);
        let (stride, channel_count) =
            (frame_count.div_ceil(MAX_TEMPLATE_FRAMES), layout.channel_count);
        let mut levels = vec![0.0; frame_count.div_ceil(stride) * channel_count];
        let mut unknown_posterior = 0.0;
        for (frame, row) in rows {
            levels[frame / stride * channel_count..][..channel_count]
                .copy_from_slice(layout.get_levels(row));
            unknown_posterior += row[layout.unknown_target()].exp() / frame_count as f32;
        }
        Self {
            label_index,
            log_odds,
            order_score,
            log_unknown_posterior: (unknown_posterior + 1e-3).ln(),
            log_distance_ratio: templates.measure_log_distance_ratio(&compute_template(
                &levels,
                channel_count,
                frame_count,
            )),
            log_duration: (frame_count as f32).ln(),
            peak_level: levels.iter().copied().fold(0.0, f32::max),
            mean_level: ndarray::aview1(&levels).sum() / levels.len() as f32,
            state_duration_deviation,
        }
    }

    /// Returns the inputs of the logistic regression that gives the confidence.
    pub fn to_confidence_inputs(self) -> [f64; 6] {
        [
            1.0,
            self.log_odds,
            self.order_score,
            self.state_duration_deviation,
            self.log_unknown_posterior,
            self.log_distance_ratio,
        ]
        .map(f64::from)
    }
}
