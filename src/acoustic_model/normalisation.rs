//! Division of each mel channel by its noise floor, which is a running quantile of its power.

use std::collections::VecDeque;

use ndarray::Array2;

use crate::features::Stage;
use crate::math::elementwise::{exp_in_place, ln_in_place};

/// The number of frames whose powers are averaged before the quantile is taken.
const BLOCK_FRAMES: usize = 4;
/// The number of frames that share one floor.
const HOP_FRAMES: usize = 64;
/// The length of a window, in hops.
const WINDOW_HOPS: usize = 6;
const WINDOW_BLOCKS: usize = WINDOW_HOPS * HOP_FRAMES / BLOCK_FRAMES;
const FLOOR_QUANTILE: f32 = 0.2;
const BISECTION_STEPS: usize = 9;
/// The maximum distance of a floor below the peak of its window: 70 dB, as a log power ratio.
const MAX_LOG_RANGE: f32 = 16.0;

/// Maps log amplitudes (frames x channels) to powers relative to the noise floor of each channel.
///
/// The floor is the greater of the quantiles in the window that ends with the frame and the window
/// that starts with it, so that silence, a fade or a dropout on one side does not lower it. Windows
/// are moved to lie within the recording.
#[derive(Debug, Clone, Default)]
pub(super) struct BandNormaliser {
    /// The row-major powers of the frames that have not been returned. They start at a hop.
    pending_powers: Vec<f32>,
    /// The row-major log mean powers of the blocks from the start of the next window.
    block_levels: Vec<f32>,
    /// The reciprocal floor of each channel, for each of the latest `WINDOW_HOPS` windows.
    window_gains: VecDeque<Vec<f32>>,
}

impl Stage for BandNormaliser {
    fn process(&mut self, log_mel: Array2<f32>, is_last: bool) -> Array2<f32> {
        let channel_count = log_mel.ncols();
        let log_mel = log_mel.as_standard_layout();
        let log_amplitudes = log_mel.as_slice().expect("the standard layout is contiguous");
        let mut powers: Vec<f32> = log_amplitudes.iter().map(|value| 2.0 * value).collect();
        exp_in_place(&mut powers);
        self.pending_powers.extend_from_slice(&powers);
        let blocks = self.pending_powers.chunks_exact(BLOCK_FRAMES * channel_count);
        let new_blocks = blocks.skip(self.block_levels.len() / channel_count);
        self.block_levels.extend(compute_block_levels(new_blocks, channel_count));

        let (hop_length, mut hop_count) = (HOP_FRAMES * channel_count, 0);
        let mut pending = std::mem::take(&mut self.pending_powers);
        for hop in pending.chunks_mut(hop_length) {
            let levels = self.block_levels.get(hop_count * hop_length / BLOCK_FRAMES..);
            let levels = levels.unwrap_or_default();
            let gains =
                match (levels.get(..WINDOW_BLOCKS * channel_count), self.window_gains.back()) {
                    (Some(window), _) => estimate_gains(window, channel_count),
                    _ if !is_last => break,
                    (None, Some(last_gains)) => last_gains.clone(),
                    (None, None) if levels.is_empty() => {
                        estimate_gains(&compute_block_levels([&*hop], channel_count), channel_count)
                    }
                    (None, None) => estimate_gains(levels, channel_count),
                };
            self.apply_gains(hop, gains);
            hop_count += 1;
        }
        self.pending_powers = pending.split_off(pending.len().min(hop_count * hop_length));
        self.block_levels.drain(..self.block_levels.len().min(pending.len() / BLOCK_FRAMES));
        Array2::from_shape_vec((pending.len() / channel_count, channel_count), pending)
            .expect("the values fill whole rows")
    }
}

impl BandNormaliser {
    /// Normalises the row-major `hop`, given the `gains` of the window that starts with it.
    fn apply_gains(&mut self, hop: &mut [f32], mut gains: Vec<f32>) {
        if self.window_gains.len() == WINDOW_HOPS {
            self.window_gains.pop_front();
        }
        self.window_gains.push_back(gains.clone());
        gains
            .iter_mut()
            .zip(&self.window_gains[0])
            .for_each(|(gain, &left)| *gain = gain.min(left));
        for row in hop.chunks_exact_mut(gains.len()) {
            row.iter_mut().zip(&gains).for_each(|(power, gain)| *power *= gain);
        }
    }
}

/// Returns the row-major log mean power of each channel in each of the row-major `blocks`.
fn compute_block_levels<'a>(
    blocks: impl IntoIterator<Item = &'a [f32]>,
    channel_count: usize,
) -> Vec<f32> {
    let mut levels = Vec::new();
    for block in blocks {
        let (start, weight) = (levels.len(), channel_count as f32 / block.len() as f32);
        levels.resize(start + channel_count, 0.0);
        for row in block.chunks_exact(channel_count) {
            levels[start..].iter_mut().zip(row).for_each(|(mean, power)| *mean += weight * power);
        }
    }
    ln_in_place(&mut levels);
    levels
}

/// Returns the reciprocal floor of each channel of the row-major log powers `levels`. The quantiles
/// of all channels are found together by bisection, which vectorises.
fn estimate_gains(levels: &[f32], channel_count: usize) -> Vec<f32> {
    let mut peaks = vec![f32::MIN; channel_count];
    for row in levels.chunks_exact(channel_count) {
        peaks
            .iter_mut()
            .zip(row)
            .for_each(|(peak, &level)| *peak = if level > *peak { level } else { *peak });
    }
    let peak = peaks.into_iter().fold(f32::MIN, f32::max);
    let rank = FLOOR_QUANTILE * (levels.len() / channel_count) as f32;
    let mut step = MAX_LOG_RANGE / 2.0;
    let (mut floors, mut counts) = (vec![peak - step; channel_count], vec![0.0; channel_count]);
    for _ in 0..BISECTION_STEPS {
        counts.fill(0.0);
        for row in levels.chunks_exact(channel_count) {
            for ((count, level), floor) in counts.iter_mut().zip(row).zip(&floors) {
                *count += if level < floor { 1.0 } else { 0.0 };
            }
        }
        step /= 2.0;
        for (floor, &count) in floors.iter_mut().zip(&counts) {
            *floor += if count < rank { step } else { -step };
        }
    }
    floors.iter_mut().for_each(|floor| *floor = -*floor);
    exp_in_place(&mut floors);
    floors
}

/// Converts normalised `powers` to the network's inputs, 0.5 (ln(1 + power) - 1).
pub(super) fn compress_powers(mut powers: Vec<f32>) -> Vec<f32> {
    powers.iter_mut().for_each(|power| *power += 1.0);
    ln_in_place(&mut powers);
    powers.iter_mut().for_each(|level| *level = 0.5 * (*level - 1.0));
    powers
}

#[cfg(test)]
mod tests {
    use ndarray::{Axis, Slice, concatenate};

    use super::*;

    /// Returns log amplitudes of 5 and 7 in two channels, which rise by 3 in the frames 500 to 519.
    fn create_burst(frame_count: usize) -> Array2<f32> {
        Array2::from_shape_fn((frame_count, 2), |(frame, channel)| {
            5.0 + 2.0 * channel as f32 + if (500..520).contains(&frame) { 3.0 } else { 0.0 }
        })
    }

    fn assert_burst_is_normalised(log_mel: Array2<f32>) {
        let log_powers = BandNormaliser::default().process(log_mel, true).ln();
        for (frame, expected) in [(490, 0.0), (510, 6.0), (530, 0.0)] {
            let row = log_powers.row(frame);
            assert!(row.iter().all(|value| (value - expected).abs() < 0.02), "{frame}: {row}");
        }
    }

    #[test]
    fn output_is_relative_to_floor_of_each_channel_at_any_gain() {
        assert_burst_is_normalised(create_burst(1500));
        assert_burst_is_normalised(create_burst(540) + 3.0);
    }

    #[test]
    fn quiet_span_of_any_length_on_one_side_does_not_lower_floor() {
        for frames in [420..425, 0..425, 600..1500] {
            let mut log_mel = create_burst(1500);
            log_mel.slice_axis_mut(Axis(0), Slice::from(frames)).fill(1.0);
            assert_burst_is_normalised(log_mel);
        }
    }

    #[test]
    fn output_is_independent_of_block_size() {
        for frame_count in [0, 1, 3, 65, 384, 385, 1001] {
            let log_mel = Array2::from_shape_fn((frame_count, 3), |(frame, channel)| {
                5.0 + ((frame * frame + channel) as f32).sin() + frame as f32 / 300.0
            });
            let expected = BandNormaliser::default().process(log_mel.clone(), true);
            assert_eq!(expected.nrows(), frame_count);
            for block_size in [1, 137] {
                let mut normaliser = BandNormaliser::default();
                let mut blocks: Vec<_> = (log_mel.axis_chunks_iter(Axis(0), block_size))
                    .map(|block| normaliser.process(block.to_owned(), false))
                    .collect();
                blocks.push(normaliser.process(Array2::zeros((0, 3)), true));
                let blocks: Vec<_> = blocks.iter().map(|block| block.view()).collect();
                assert_eq!(concatenate(Axis(0), &blocks).unwrap(), expected);
            }
        }
    }
}
