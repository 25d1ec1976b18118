//! Gain normalisation of log-mel frames by a sliding noise floor.

use std::collections::VecDeque;

use ndarray::{Array2, ArrayView2};

use crate::features::{ContextBuffer, Stage};

/// The number of frames on each side over which the minimum and maximum level are taken.
const WINDOW_RADIUS: usize = 400;
/// The number of frames over which a level is averaged.
const SMOOTHING_FRAMES: usize = 3;
/// The maximum distance of the noise floor below the peak level, in nepers.
const MAX_DYNAMIC_RANGE: f32 = 6.0;
/// The dynamic range in nepers below which a window is treated as stationary noise.
const STATIONARY_RANGE: f32 = 0.7;
/// The mean log amplitude below which a frame is digital silence, which the floor ignores.
const SILENCE_LEVEL: f32 = 0.05;
/// A plateau is this many frames on each side whose levels vary by less than `PLATEAU_RANGE` nepers.
const PLATEAU_RADIUS: usize = 12;
const PLATEAU_RANGE: f32 = 0.35;
/// A plateau is background if it is the lowest level within this many frames on one side.
const SIDE_FRAMES: usize = 200;
/// The maximum distance of the floor below a background plateau, in nepers.
const PLATEAU_MARGIN: f32 = 0.2;
/// The number of frames on each side on which an output frame depends.
const CONTEXT_FRAMES: usize = WINDOW_RADIUS + SIDE_FRAMES + SMOOTHING_FRAMES / 2;

/// Subtracts the minimum level within a sliding window from log amplitudes (frames x channels).
///
/// An output frame holds the channels at about zero mean and unit scale, followed by one value
/// that encodes the dynamic range of the window.
#[derive(Debug, Clone)]
pub(super) struct NoiseFloorNormaliser(ContextBuffer);

impl NoiseFloorNormaliser {
    pub fn new() -> Self {
        Self(ContextBuffer::new(CONTEXT_FRAMES))
    }
}

impl Stage for NoiseFloorNormaliser {
    fn process(&mut self, log_mel: Array2<f32>, is_last: bool) -> Array2<f32> {
        let padded = self.0.extend(log_mel.view(), is_last);
        let (levels, channel_count) = (compute_levels(padded), log_mel.ncols());
        let plateaus = find_background_plateaus(&levels);
        let levels = levels.get(SIDE_FRAMES..SIDE_FRAMES + plateaus.len()).unwrap_or_default();
        let window_length = 2 * WINDOW_RADIUS + 1;
        let minima = compute_sliding_floor(levels, window_length);
        let peaks = compute_sliding_max(levels.iter().copied(), window_length);
        let plateaus = compute_sliding_max(plateaus.into_iter(), window_length);
        let rows = padded.to_slice().expect("the context buffer is contiguous");
        let rows = rows.chunks_exact(channel_count).skip(CONTEXT_FRAMES);
        let mut values = Vec::with_capacity(peaks.len() * (channel_count + 1));
        for (index, (row, &peak)) in rows.zip(&peaks).enumerate() {
            let min_floor = plateaus[index] - PLATEAU_MARGIN;
            let floor = minima[index].max(min_floor).clamp(peak - MAX_DYNAMIC_RANGE, peak);
            // The network has not seen frames below the background, so they are raised to it.
            let level = levels[index + WINDOW_RADIUS];
            let offset = floor - if level > 0.0 { (min_floor - level).max(0.0) } else { 0.0 };
            values.extend(row.iter().map(|value| ((value - offset).max(-2.0) - 1.0) * 0.7));
            let range = peak - floor;
            // The second term separates stationary noise from every window that contains a sound.
            values.push(0.5 * (range - 2.0) - 4.0 * (STATIONARY_RANGE - range).max(0.0));
        }
        Array2::from_shape_vec((peaks.len(), channel_count + 1), values)
            .expect("the values fill whole rows")
    }
}

/// Returns the mean over all channels and `SMOOTHING_FRAMES` frames, or 0 next to digital silence.
fn compute_levels(log_mel: ArrayView2<f32>) -> Vec<f32> {
    let means: Vec<f32> =
        log_mel.rows().into_iter().map(|row| row.sum() / row.len() as f32).collect();
    let smoothed = means.windows(SMOOTHING_FRAMES).map(|means| {
        let is_silent = means.iter().any(|&mean| mean < SILENCE_LEVEL);
        if is_silent { 0.0 } else { means.iter().sum::<f32>() / SMOOTHING_FRAMES as f32 }
    });
    smoothed.collect()
}

/// Returns for each of `levels`, except `SIDE_FRAMES` at each end, the lowest level of the
/// background plateau that is centred on it, or 0.
///
/// A fade, a dropout or dithered padding lies below such a plateau, and must not become the floor.
fn find_background_plateaus(levels: &[f32]) -> Vec<f32> {
    let [plateau_length, side_length] = [2 * PLATEAU_RADIUS + 1, SIDE_FRAMES + 1];
    let lows = compute_sliding_max(levels.iter().map(|level| -level), plateau_length);
    let highs = compute_sliding_max(levels.iter().copied(), plateau_length);
    let side_floors = compute_sliding_floor(levels, side_length);
    let peaks = compute_sliding_max(levels.iter().copied(), 2 * SIDE_FRAMES + 1);
    let measure_plateau = |(index, peak): (usize, f32)| {
        let start = index + SIDE_FRAMES - PLATEAU_RADIUS;
        let (low, high) = (-lows[start], highs[start]);
        let side_floor = side_floors[index].max(side_floors[index + SIDE_FRAMES]);
        let is_background = low <= side_floor + PLATEAU_MARGIN && low + PLATEAU_RANGE < peak;
        if is_background && high - low < PLATEAU_RANGE { low } else { 0.0 }
    };
    peaks.into_iter().enumerate().map(measure_plateau).collect()
}

/// Returns the minimum of every `window_length` consecutive `levels`, ignoring digital silence.
fn compute_sliding_floor(levels: &[f32], window_length: usize) -> Vec<f32> {
    let negated = levels.iter().map(|&level| if level > 0.0 { -level } else { f32::MIN });
    compute_sliding_max(negated, window_length).into_iter().map(|value| -value).collect()
}

/// Returns the maximum of every `window_length` consecutive values, in linear time.
fn compute_sliding_max(values: impl Iterator<Item = f32>, window_length: usize) -> Vec<f32> {
    let (mut candidates, mut maxima) = (VecDeque::<(usize, f32)>::new(), Vec::new());
    for (index, value) in values.enumerate() {
        while candidates.pop_back_if(|last| last.1 <= value).is_some() {}
        candidates.push_back((index, value));
        candidates.pop_front_if(|first| first.0 + window_length <= index);
        if index + 1 >= window_length {
            maxima.push(candidates[0].1);
        }
    }
    maxima
}

#[cfg(test)]
mod tests {
    use ndarray::{Axis, concatenate};

    use super::*;

    /// Two channels at the level 5, with a burst at the level 8 in the frames 500 to 519.
    fn create_burst() -> Array2<f32> {
        Array2::from_shape_fn((1500, 2), |(frame, _)| match frame {
            500..520 => 8.0,
            _ => 5.0,
        })
    }

    fn normalise_frames(log_mel: Array2<f32>) -> Array2<f32> {
        NoiseFloorNormaliser::new().process(log_mel, true)
    }

    #[test]
    fn sliding_max_matches_direct_computation() {
        let values: Vec<f32> = (0..50).map(|index| ((index * index) % 17) as f32).collect();
        let expected = values.windows(7).map(|window| window.iter().copied().fold(0.0, f32::max));
        assert_eq!(compute_sliding_max(values.iter().copied(), 7), Vec::from_iter(expected));
    }

    #[test]
    fn output_is_relative_to_noise_floor_and_independent_of_gain() {
        let normalised = normalise_frames(create_burst());
        assert_eq!(normalised.row(510).to_vec(), [1.4, 1.4, 0.5]);
        assert_eq!(normalised.row(300).to_vec(), [-0.7, -0.7, 0.5]);
        assert_eq!(normalised.row(1400).to_vec(), [-0.7, -0.7, -3.8]);
        assert_eq!(normalise_frames(create_burst() + 3.0), normalised);
    }

    #[test]
    fn digital_silence_does_not_lower_noise_floor() {
        let mut padded = create_burst();
        padded.slice_axis_mut(Axis(0), (400..450).into()).fill(0.0);
        assert_eq!(normalise_frames(padded).row(510), normalise_frames(create_burst()).row(510));
    }

    #[test]
    fn quiet_span_lowers_noise_floor_by_at_most_the_margin() {
        for frames in [420..425, 0..430, 600..1500] {
            let mut log_mel = create_burst();
            log_mel.slice_axis_mut(Axis(0), frames.into()).fill(1.0);
            let change = normalise_frames(log_mel)[(510, 0)] - 1.4;
            assert!((change - 0.7 * PLATEAU_MARGIN).abs() < 1e-5, "{change}");
        }
    }

    #[test]
    fn output_is_independent_of_block_size() {
        let (log_mel, mut normaliser) = (create_burst(), NoiseFloorNormaliser::new());
        let mut blocks: Vec<_> = (log_mel.axis_chunks_iter(Axis(0), 137))
            .map(|block| normaliser.process(block.to_owned(), false))
            .collect();
        blocks.push(normaliser.process(Array2::zeros((0, 2)), true));
        let blocks: Vec<_> = blocks.iter().map(|block| block.view()).collect();
        assert_eq!(concatenate(Axis(0), &blocks).unwrap(), normalise_frames(log_mel));
    }
}
