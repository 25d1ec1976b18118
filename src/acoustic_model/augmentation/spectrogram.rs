//! A mel power spectrogram relative to the noise floor, and the transforms that augment it.
//!
//! All transforms act on power, in which independent sources add.

use std::ops::Range;

use ndarray::Array1;
use rand::RngExt;

use crate::acoustic_model::normalisation::compress_powers;
use crate::acoustic_model::templates::compute_template;
use crate::math::SeededRng;

/// The power at which half of a value is attributed to the signal instead of the background.
const SIGNAL_THRESHOLD: f32 = 8.0;

/// The power that stationary background seldom exceeds.
const MAX_BACKGROUND_POWER: f32 = 3.0;

/// Consecutive frames of mel power, in which the noise floor of every channel is 1.
#[derive(Debug, Clone, PartialEq)]
pub(in crate::acoustic_model) struct Spectrogram {
    pub channel_count: usize,
    /// Row-major: frames x channels.
    pub powers: Vec<f32>,
}

pub(super) fn db_to_power(decibels: f32) -> f32 {
    (decibels * (std::f32::consts::LN_10 / 10.0)).exp()
}

pub(super) fn power_to_db(power: f32) -> f32 {
    10.0 * power.log10()
}

/// Draws from the triangular distribution on `-limit..limit` with the mode 0.
pub(super) fn sample_triangular(rng: &mut SeededRng, limit: f32) -> f32 {
    limit * (rng.random::<f32>() + rng.random::<f32>() - 1.0)
}

/// Draws a smooth gain for each channel: `gain_db` plus four cosines of at most `depth_db` each.
pub(super) fn sample_equaliser(
    channel_count: usize,
    gain_db: f32,
    depth_db: f32,
    rng: &mut SeededRng,
) -> Vec<f32> {
    let [a, b, c, d] =
        [1.0_f32, 2.0, 3.0, 5.0].map(|order| sample_triangular(rng, depth_db) / order.sqrt());
    let compute_gain = |channel: usize| {
        // The higher cosines are Chebyshev polynomials of the first.
        let first = (std::f32::consts::PI * channel as f32 / channel_count as f32).cos();
        let second = 2.0 * first * first - 1.0;
        let third = 2.0 * first * second - first;
        db_to_power(
            gain_db + a * first + b * second + c * third + d * (2.0 * second * third - first),
        )
    };
    (0..channel_count).map(compute_gain).collect()
}

/// Returns the maximum of the non-negative `values`.
pub(super) fn find_peak(values: &[f32]) -> f32 {
    // Non-negative floats are ordered like their bits, whose maximum vectorises.
    f32::from_bits(
        values.iter().map(|value| value.to_bits().cast_signed()).fold(0, i32::max).cast_unsigned(),
    )
}

/// Iterates over the `frame_count` of `frames` that are nearest to evenly spaced positions.
pub(super) fn resample_frames(
    frames: Range<usize>,
    frame_count: usize,
) -> impl Iterator<Item = usize> {
    (0..frame_count)
        .map(move |frame| frames.start + (2 * frame + 1) * frames.len() / (2 * frame_count))
}

impl Spectrogram {
    pub fn zeros(frame_count: usize, channel_count: usize) -> Self {
        Self { channel_count, powers: vec![0.0; frame_count * channel_count] }
    }

    pub fn frame_count(&self) -> usize {
        self.powers.len() / self.channel_count
    }

    /// Returns the row-major powers of `frames`.
    pub fn get_frames(&self, frames: Range<usize>) -> &[f32] {
        &self.powers[frames.start * self.channel_count..frames.end * self.channel_count]
    }

    pub fn get_frames_mut(&mut self, frames: Range<usize>) -> &mut [f32] {
        &mut self.powers[frames.start * self.channel_count..frames.end * self.channel_count]
    }

    pub fn iter_rows(&self) -> std::slice::ChunksExact<'_, f32> {
        self.powers.chunks_exact(self.channel_count)
    }

    pub fn iter_rows_mut(&mut self) -> std::slice::ChunksExactMut<'_, f32> {
        self.powers.chunks_exact_mut(self.channel_count)
    }

    /// Returns the template of `frames`, with the powers multiplied by `gain`.
    pub fn compute_template(&self, frames: Range<usize>, gain: f32) -> Array1<f32> {
        let powers = self.get_frames(frames.clone()).iter().map(|power| gain * power).collect();
        compute_template(&compress_powers(powers), self.channel_count, frames.len())
    }

    /// Returns the power above the background in `frames`, resampled to `frame_count` frames.
    pub fn extract_signal(&self, frames: Range<usize>, frame_count: usize) -> Self {
        let mut powers = Vec::with_capacity(frame_count * self.channel_count);
        for source in resample_frames(frames, frame_count) {
            let row = self.get_frames(source..source + 1).iter();
            powers.extend(row.map(|power| (power - MAX_BACKGROUND_POWER).max(0.0)));
        }
        Self { channel_count: self.channel_count, powers }
    }

    pub fn reverse_time(&mut self) {
        self.powers.reverse();
        self.iter_rows_mut().for_each(<[f32]>::reverse);
    }

    /// Adds the powers of `source`, multiplied by `gain`, from `first_frame` to the end of either.
    pub fn add_scaled(&mut self, first_frame: usize, source: &Self, gain: f32) {
        let sums = self.powers[first_frame * self.channel_count..].iter_mut();
        sums.zip(&source.powers).for_each(|(sum, power)| *sum += gain * power);
    }

    /// Moves the spectrum down by `shift` channels. The channels that enter keep at most the power
    /// of the background.
    pub fn shift_pitch(&mut self, shift: f32) {
        let (integer_shift, weight) = (shift.floor() as isize, shift - shift.floor());
        let margin = integer_shift.unsigned_abs() + 1;
        let mut padded = vec![0.0; self.channel_count + 2 * margin];
        for row in self.iter_rows_mut() {
            let last = row.len() - 1;
            for distance in 0..margin {
                let limit = if distance == 0 { f32::MAX } else { MAX_BACKGROUND_POWER };
                padded[margin - 1 - distance] = row[distance.min(last)].min(limit);
                padded[margin + row.len() + distance] = row[last - distance.min(last)].min(limit);
            }
            padded[margin..][..row.len()].copy_from_slice(row);
            let shifted = &padded[margin.saturating_add_signed(integer_shift)..];
            for ((power, a), b) in row.iter_mut().zip(shifted).zip(&shifted[1..]) {
                *power = a + weight * (b - a);
            }
        }
    }

    /// Multiplies each channel by its value of `gains`.
    pub fn scale_channels(&mut self, gains: &[f32]) {
        for row in self.iter_rows_mut() {
            row.iter_mut().zip(gains).for_each(|(power, gain)| *power *= gain);
        }
    }

    /// Multiplies the signal by `channel_gains` and `frame_gains`, and keeps the background's level.
    pub fn scale_signal(&mut self, channel_gains: &[f32], frame_gains: &[f32]) {
        for (row, frame_gain) in self.iter_rows_mut().zip(frame_gains) {
            for (power, channel_gain) in row.iter_mut().zip(channel_gains) {
                let (square, gain) = (*power * *power, frame_gain * channel_gain);
                // Amplification starts higher, so that it does not turn peaks of noise into signal.
                let threshold =
                    SIGNAL_THRESHOLD * SIGNAL_THRESHOLD * if gain > 1.0 { 4.0 * gain } else { 1.0 };
                *power *= (gain * square + threshold) / (square + threshold);
            }
        }
    }

    /// Adds a tail that starts at `gain` times each frame and falls by `decay` with every frame.
    pub fn add_reverberation(&mut self, gain: f32, decay: f32) {
        let mut tail = vec![0.0; self.channel_count];
        for row in self.iter_rows_mut() {
            for (power, tail) in row.iter_mut().zip(&mut tail) {
                let signal = if *power > SIGNAL_THRESHOLD { *power } else { 1e-6 };
                *power += *tail;
                *tail = decay * *tail + gain * signal;
            }
        }
    }
}

/// Draws a gain for each frame, which approaches a new value within `depth_db` every `period` frames.
pub(super) fn sample_gain_drift(
    frame_count: usize,
    depth_db: f32,
    period: usize,
    rng: &mut SeededRng,
) -> Vec<f32> {
    let (mut gain_db, mut target_db, rate) = (0.0, 0.0, (3.0 / period as f32).min(1.0));
    let compute_gain = |frame: usize| {
        if frame.is_multiple_of(period) {
            target_db = sample_triangular(rng, depth_db);
        }
        gain_db += rate * (target_db - gain_db);
        db_to_power(gain_db)
    };
    (0..frame_count).map(compute_gain).collect()
}
