//! Zeppelzauer's amplitude descriptor: the runs of samples above and below a threshold.

use super::registry::{Waveform, compute_slice_moments};
use crate::audio::FULL_SCALE;
use crate::math::compute_quantile;

/// The lengths in milliseconds of the high-amplitude and the low-amplitude runs, and the area
/// between a high run and the threshold in milliseconds at full scale.
pub(super) const COLUMNS: [&str; 7] = [
    "lohas_mean",
    "lohas_deviation",
    "lohas_median",
    "lolas_mean",
    "lolas_deviation",
    "lolas_median",
    "aha_mean",
];

/// Returns the sum of the magnitudes of `samples`, and the sum of their squares.
fn sum_magnitudes(samples: &[f32]) -> (f64, f64) {
    // Independent accumulators hide the latency of an addition.
    const LANE_COUNT: usize = 8;
    let (mut sums, mut squares) = ([0.0; LANE_COUNT], [0.0; LANE_COUNT]);
    let mut accumulate = |block: &[f32]| {
        for ((sum, square), sample) in sums.iter_mut().zip(&mut squares).zip(block) {
            let magnitude = f64::from(sample.abs());
            *sum += magnitude;
            *square += magnitude * magnitude;
        }
    };
    let (blocks, remainder) = samples.as_chunks::<LANE_COUNT>();
    blocks.iter().for_each(|block| accumulate(block));
    accumulate(remainder);
    (sums.iter().sum(), squares.iter().sum())
}

pub(super) fn compute_run_statistics(Waveform { samples, rate, .. }: Waveform) -> Vec<f32> {
    let (count, sample_ms) = (samples.len() as f64, 1000.0 / rate);
    let (sum, squares) = sum_magnitudes(samples);
    let mean = sum / count;
    let threshold = (mean + (squares / count - mean * mean).max(0.0).sqrt()) as f32;
    let is_high = |sample: &f32| sample.abs() >= threshold && threshold > 0.0;
    let (mut high_lengths, mut low_lengths, mut area) = (Vec::new(), Vec::new(), 0.0);
    for run in samples.chunk_by(|a, b| is_high(a) == is_high(b)) {
        if is_high(&run[0]) {
            area += run.iter().map(|sample| f64::from(sample.abs() - threshold)).sum::<f64>();
            high_lengths.push(run.len() as f32 * sample_ms);
        } else {
            low_lengths.push(run.len() as f32 * sample_ms);
        }
    }
    let area = area as f32 / FULL_SCALE * sample_ms / high_lengths.len().max(1) as f32;
    let summarise_lengths = |mut lengths: Vec<f32>| {
        let [mean, deviation] = compute_slice_moments(&lengths);
        [mean, deviation, compute_quantile(&mut lengths, 0.5)]
    };
    [&summarise_lengths(high_lengths)[..], &summarise_lengths(low_lengths), &[area]].concat()
}
