//! Tyburek's five descriptors of a sound's attack, decay and onset spectrum.

use std::f32::consts::TAU;

use fearless_simd::{Simd, dispatch};
use fearless_simd_macros::simd;

use super::registry::Waveform;
use crate::features::count_zero_crossings;
use crate::math::fft::plan_forward;
use crate::math::interpolate_peak;
use crate::math::simd::simd_level;

/// A sound extends from the first to the last sample above this fraction of the peak.
const EDGE_FRACTION: f32 = 0.1;
/// The interval for zero crossings: Tyburek's 1000 samples at 44.1 kHz.
const CROSSING_SECONDS: f32 = 1000.0 / 44_100.0;
/// The window length for a bin spacing of 10 Hz.
const SPECTRUM_SECONDS: f32 = 0.1;
/// A spectral peak within this range of the highest is a partial. The side lobes of the Blackman
/// window are 58 dB down.
const PARTIAL_RANGE_DB: f32 = 40.0;

/// Returns the indices of the onset, the peak and the end of the sound.
fn find_landmarks(samples: &[f32]) -> [usize; 3] {
    dispatch!(simd_level(), simd => find_landmarks_simd(simd, samples))
}

#[simd]
fn find_landmarks_simd<S: Simd>(_: S, samples: &[f32]) -> [usize; 3] {
    const BLOCK_LENGTH: usize = 256;
    // Finite magnitudes have the order of their bits, and an integer maximum is vectorised.
    let mut block_peaks = Vec::with_capacity(samples.len().div_ceil(BLOCK_LENGTH));
    for block in samples.chunks(BLOCK_LENGTH) {
        let peak_bits = block.iter().fold(0, |peak, sample| sample.abs().to_bits().max(peak));
        block_peaks.push(f32::from_bits(peak_bits));
    }
    let peak_amplitude = block_peaks.iter().copied().fold(0.0, f32::max);
    let edge_level = EDGE_FRACTION * peak_amplitude;
    let find_first_above = |level: f32| {
        let start = BLOCK_LENGTH * block_peaks.iter().position(|&peak| peak >= level)?;
        Some(start + samples[start..].iter().position(|sample| sample.abs() >= level)?)
    };
    let last = block_peaks.iter().rposition(|&peak| peak >= edge_level).and_then(|index| {
        let end = samples.len().min(BLOCK_LENGTH * (index + 1));
        samples[..end].iter().rposition(|sample| sample.abs() >= edge_level)
    });
    [find_first_above(edge_level), find_first_above(peak_amplitude), last]
        .map(Option::unwrap_or_default)
}

/// Returns the base-10 logarithm of the duration in seconds of `sample_count` samples, at least
/// one.
fn compute_log_time(sample_count: usize, rate: f32) -> Vec<f32> {
    vec![(sample_count.max(1) as f32 / rate).log10()]
}

pub(super) fn compute_log_attack_time(Waveform { samples, rate, .. }: Waveform) -> Vec<f32> {
    let [onset, peak, _] = find_landmarks(samples);
    compute_log_time(peak - onset, rate)
}

pub(super) fn compute_log_decay_time(Waveform { samples, rate, .. }: Waveform) -> Vec<f32> {
    let [_, peak, end] = find_landmarks(samples);
    compute_log_time(end - peak, rate)
}

/// Returns `seconds` of samples from the onset, zero-padded.
fn slice_from_onset(Waveform { samples, rate, .. }: Waveform, seconds: f32) -> Vec<f32> {
    let rest = samples[find_landmarks(samples)[0]..].iter().copied();
    rest.chain(std::iter::repeat(0.0)).take((seconds * rate).round() as usize).collect()
}

pub(super) fn count_onset_crossings(waveform: Waveform) -> Vec<f32> {
    vec![count_zero_crossings(&slice_from_onset(waveform, CROSSING_SECONDS)) as f32]
}

/// Returns the frequency in Hz and the level in dB of each partial at the onset, in ascending
/// frequency.
fn find_partials(waveform: Waveform) -> Vec<(f32, f32)> {
    let mut frame = slice_from_onset(waveform, SPECTRUM_SECONDS);
    let length = frame.len() as f32;
    for (index, sample) in frame.iter_mut().enumerate() {
        let cosine = (TAU * index as f32 / (length - 1.0)).cos();
        // The Blackman window, with cos 2x expanded as 2 cos² x - 1.
        *sample *= 0.34 - 0.5 * cosine + 0.16 * cosine * cosine;
    }
    let fft = plan_forward(frame.len());
    let mut bins = fft.make_output_vec();
    fft.process(&mut frame, &mut bins).expect("the buffers match the plan");
    let levels: Vec<f32> = bins.iter().map(|bin| 10.0 * (bin.norm_sqr() + 1e-20).log10()).collect();
    let peaks = levels.array_windows().zip(1_u32..).filter(|([a, b, c], _)| b > a && b >= c);
    let interpolate_peak = |(&triple, bin): (&[f32; 3], u32)| {
        let (offset, level) = interpolate_peak(triple);
        ((bin as f32 + offset) * waveform.rate / length, level)
    };
    let mut partials: Vec<_> = peaks.map(interpolate_peak).collect();
    let max_level = partials.iter().map(|partial| partial.1).fold(f32::MIN, f32::max);
    partials.retain(|partial| partial.1 >= max_level - PARTIAL_RANGE_DB);
    partials
}

/// Returns the amplitude-weighted mean frequency of the partials in Hz.
pub(super) fn compute_brightness(waveform: Waveform) -> Vec<f32> {
    let amplitudes =
        find_partials(waveform).into_iter().map(|(hz, db)| (hz, 10_f32.powf(db / 20.0)));
    let (moment, total) = amplitudes.fold((0.0, 0.0), |(m, t), (hz, a)| (m + hz * a, t + a));
    vec![if total > 0.0 { moment / total } else { 0.0 }]
}

/// Returns the base-10 logarithm of the summed deviation in dB of each partial from the mean of
/// itself and its two neighbours. A sum below 1 dB gives 0.
pub(super) fn compute_irregularity(waveform: Waveform) -> Vec<f32> {
    let partials = find_partials(waveform);
    let deviations =
        partials.array_windows().map(|[a, b, c]| (b.1 - (a.1 + b.1 + c.1) / 3.0).abs());
    vec![deviations.sum::<f32>().max(1.0).log10()]
}
