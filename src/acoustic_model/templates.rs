//! Spectrogram templates of the training syllables, which measure how typical a sound is of a label.

use ndarray::{Array1, Array2, ArrayView1, ArrayView2, Axis, Slice};
use serde::{Deserialize, Serialize};

use crate::math::compute_quantile;
use crate::math::elementwise::exp_in_place;

const TIME_BIN_COUNT: usize = 8;
/// Each label keeps at most this many examples.
pub(super) const MAX_TEMPLATE_COUNT: usize = 48;
/// The weight of the squared log duration ratio in a squared distance.
const DURATION_WEIGHT: f32 = 0.3;

/// Returns the template of a sound of `duration_frames` from its row-major network inputs `levels`,
/// which may be subsampled in time.
///
/// It holds the mean root-compressed power of each channel in `TIME_BIN_COUNT` equal intervals,
/// centred and scaled to unit norm, and then the weighted log duration.
pub(super) fn compute_template(
    levels: &[f32],
    channel_count: usize,
    duration_frames: usize,
) -> Array1<f32> {
    let frame_count = levels.len() / channel_count;
    // A level is half a log power, so these are fourth roots of power.
    let mut amplitudes: Vec<f32> = levels.iter().map(|level| 0.5 * level).collect();
    exp_in_place(&mut amplitudes);
    let mut values = vec![0.0; TIME_BIN_COUNT * channel_count];
    for (bin, means) in values.chunks_exact_mut(channel_count).enumerate() {
        let frames =
            bin * frame_count / TIME_BIN_COUNT..((bin + 1) * frame_count).div_ceil(TIME_BIN_COUNT);
        let weight = 1.0 / frames.len() as f32;
        for row in amplitudes.chunks_exact(channel_count).skip(frames.start).take(frames.len()) {
            means.iter_mut().zip(row).for_each(|(mean, amplitude)| *mean += weight * amplitude);
        }
    }
    let mean = ndarray::aview1(&values).sum() / values.len() as f32;
    values.push(mean);
    let mut template = Array1::from(values) - mean;
    template /= template.dot(&template).sqrt().max(1e-6);
    template[TIME_BIN_COUNT * channel_count] =
        DURATION_WEIGHT.sqrt() * (duration_frames as f32).ln();
    template
}

/// The templates of one label.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct LabelTemplates {
    /// Examples x template length.
    templates: Array2<f32>,
    /// The 0.9 quantile of the squared distance from an example to the nearest other one.
    distance_p90: f32,
}

impl LabelTemplates {
    /// Creates the templates of each label from its examples, of which it must have at least one.
    ///
    /// A few examples overestimate the distances within their label, so such a label's distance is
    /// limited to the median of the other labels.
    pub fn from_labels(examples: &[Vec<Array1<f32>>]) -> Vec<Self> {
        let mut labels: Vec<Self> = examples.iter().map(|examples| Self::new(examples)).collect();
        let is_reliable = |label: &Self| label.templates.nrows() >= MIN_RELIABLE_COUNT;
        let mut distances: Vec<f32> = labels
            .iter()
            .filter(|label| is_reliable(label))
            .map(|label| label.distance_p90)
            .collect();
        let limit = if distances.is_empty() {
            DEFAULT_DISTANCE
        } else {
            compute_quantile(&mut distances, 0.5)
        };
        for label in labels.iter_mut().filter(|label| !is_reliable(label)) {
            label.distance_p90 = label.distance_p90.min(limit);
        }
        labels
    }

    fn new(examples: &[Array1<f32>]) -> Self {
        let rows: Vec<_> = examples.iter().map(|example| example.view()).collect();
        let templates = ndarray::stack(Axis(0), &rows).expect("templates have one length");
        let measure_example = |(index, example): (usize, &Array1<f32>)| {
            [Slice::from(..index), Slice::from(index + 1..)]
                .map(|others| find_min_distance(templates.slice_axis(Axis(0), others), example))
                .into_iter()
                .fold(MAX_DISTANCE, f32::min)
        };
        let mut distances: Vec<f32> = examples.iter().enumerate().map(measure_example).collect();
        Self { templates, distance_p90: compute_quantile(&mut distances, 0.9).max(MIN_DISTANCE) }
    }

    pub fn has_channel_count(&self, channel_count: usize) -> bool {
        self.templates.ncols() == TIME_BIN_COUNT * channel_count + 1
    }

    /// Returns the log ratio of the squared distance from `template` to the nearest example to the
    /// distance that 90% of the examples do not exceed.
    pub fn measure_log_distance_ratio(&self, template: &Array1<f32>) -> f32 {
        (find_min_distance(self.templates.view(), template).max(MIN_DISTANCE) / self.distance_p90)
            .ln()
    }

    pub fn distance_p90(&self) -> f32 {
        self.distance_p90
    }

    /// Returns whether `template` is about as near to the examples as they are to each other.
    /// The examples of a broad label sample it sparsely, so its limit grows faster.
    pub fn resembles(&self, template: &Array1<f32>) -> bool {
        find_min_distance(self.templates.view(), template)
            < self.distance_p90 * (1.0 + 1.5 * self.distance_p90) + 0.1
    }
}

/// The squared distance of uncorrelated templates.
const MAX_DISTANCE: f32 = 2.0;
const MIN_DISTANCE: f32 = 0.01;
/// The limit for labels with fewer than `MIN_RELIABLE_COUNT` examples, if no label has that many.
const DEFAULT_DISTANCE: f32 = 0.5;
const MIN_RELIABLE_COUNT: usize = 5;

/// Returns the squared Euclidean distance between two templates.
pub(super) fn measure_template_distance(a: ArrayView1<f32>, b: &Array1<f32>) -> f32 {
    // Both have unit norm before their last value.
    let last = b.len() - 1;
    2.0 - 2.0 * a.dot(b) + a[last].powi(2) + b[last].powi(2)
}

fn find_min_distance(templates: ArrayView2<f32>, template: &Array1<f32>) -> f32 {
    let distances =
        templates.rows().into_iter().map(|row| measure_template_distance(row, template));
    distances.fold(f32::INFINITY, f32::min)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Returns the template of a 10-frame tone in `channel` of 8.
    fn create_tone(channel: usize) -> Array1<f32> {
        let levels: Vec<f32> =
            (0..80).map(|index| if index % 8 == channel { 4.0 } else { 0.0 }).collect();
        compute_template(&levels, 8, 10)
    }

    #[test]
    fn label_with_one_example_resembles_only_similar_sounds() {
        for examples in
            [vec![vec![create_tone(1)]], vec![vec![create_tone(1)], vec![create_tone(3); 6]]]
        {
            let labels = LabelTemplates::from_labels(&examples);
            assert!(labels[0].resembles(&create_tone(1)));
            assert!(!labels[0].resembles(&create_tone(6)));
        }
    }
}
