//! Estimates the duration and the frequency band of labelled segments from a small sample.

use std::collections::BTreeMap;

use ndarray::{Array1, Axis, NdFloat};

use super::{Clock, Spectrum};
use crate::corpus::Recording;
use crate::labels::Segment;
use crate::math::sampling::subsample_evenly;

/// The maximum number of recordings whose labels are read, and of segments that are analysed.
const MAX_RECORDING_COUNT: usize = 64;
const MAX_EXCERPT_COUNT: usize = 32;
/// The maximum number of labels whose segments are analysed.
const MAX_LABEL_COUNT: usize = 64;
/// The maximum length of an excerpt, in analysis windows.
const MAX_EXCERPT_WINDOWS: f64 = 12.0;

/// The typical duration and band of the labelled segments.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct SignalProfile {
    /// The median segment duration in seconds.
    pub median_seconds: f64,
    /// The frequencies below which 5%, 50% and 95% of the energy above the background lie. The
    /// outer two are the extremes over the labels, so that the band holds a rare label too.
    pub band_hz: Option<[f64; 3]>,
}

/// A labelled segment, and the start in seconds of the background before it.
struct Excerpt<'a> {
    recording: &'a Recording,
    segment: Segment,
    background_start: f64,
}

impl SignalProfile {
    /// Returns `None` if there are no segments. Unreadable files are ignored, since training
    /// reports them.
    pub fn from_recordings(recordings: &[&Recording], sample_rate: u32) -> Option<Self> {
        let mut excerpts = Vec::new();
        let sampled_recordings = subsample_evenly(recordings, MAX_RECORDING_COUNT).into_iter();
        for recording in sampled_recordings.filter(|recording| recording.has_labels()) {
            let mut background_start = 0.0_f64;
            for segment in recording.segments().unwrap_or_default() {
                let end = segment.end;
                if segment.duration() > 0.0 {
                    excerpts.push(Excerpt { recording, segment, background_start });
                }
                background_start = background_start.max(end);
            }
        }
        let mut durations: Vec<f64> =
            excerpts.iter().map(|excerpt| excerpt.segment.duration()).collect();
        durations.sort_by(f64::total_cmp);
        let median_seconds = *durations.get(durations.len() / 2)?;
        let window = ((median_seconds / 8.0 * f64::from(sample_rate)) as usize).clamp(32, 1 << 14);
        let window = window.next_power_of_two();
        let clock = Clock { sample_rate, window, step: window };
        Some(Self { median_seconds, band_hz: estimate_band(&excerpts, clock) })
    }
}

/// Returns the lowest 5% and the highest 95% frequency of any label, and the median frequency of
/// the labels pooled by their example counts.
fn estimate_band(excerpts: &[Excerpt], clock: Clock) -> Option<[f64; 3]> {
    let spectrum = Spectrum::new(clock, 0.0);
    let mut groups = BTreeMap::<&str, Vec<&Excerpt>>::new();
    for excerpt in excerpts {
        groups.entry(&excerpt.segment.label).or_default().push(excerpt);
    }
    let groups: Vec<&[&Excerpt]> = groups.values().map(Vec::as_slice).collect();
    let excerpt_count = (MAX_EXCERPT_COUNT / groups.len()).max(2);
    let (mut pooled, mut low_bin, mut high_bin) =
        (Array1::zeros(spectrum.bin_count()), usize::MAX, 0);
    for group in subsample_evenly(&groups, MAX_LABEL_COUNT) {
        let energies =
            measure_excess_energy(&subsample_evenly(group, excerpt_count), clock, &spectrum);
        pooled.scaled_add(group.len() as f64 / excerpt_count.min(group.len()) as f64, &energies);
        if let Some([low, high]) = find_quantile_indices(energies, [0.05, 0.95]) {
            (low_bin, high_bin) = (low_bin.min(low), high_bin.max(high));
        }
    }
    let [median_bin] = find_quantile_indices(pooled, [0.5])?;
    Some([low_bin, median_bin.max(1), high_bin.max(1)].map(|bin| bin as f64 * spectrum.bin_hz()))
}

/// Returns the sum over `excerpts` of their power spectra above the background, each of unit sum.
fn measure_excess_energy(excerpts: &[&Excerpt], clock: Clock, spectrum: &Spectrum) -> Array1<f64> {
    let max_seconds = MAX_EXCERPT_WINDOWS * clock.step_seconds();
    let mut energy_distribution = Array1::<f64>::zeros(spectrum.bin_count());
    for Excerpt { recording, segment, background_start } in excerpts {
        let measure_power =
            |start: f64, end: f64| compute_mean_power(recording, start, end, clock, spectrum);
        let start = segment.start + (segment.duration() - max_seconds).max(0.0) / 2.0;
        let Some(mut excess) = measure_power(start, segment.end.min(start + max_seconds)) else {
            continue;
        };
        if let Some(background) =
            measure_power(background_start.max(segment.start - max_seconds), segment.start)
        {
            // Wind and hum can be far louder than a call. The factor 4 covers their fluctuation.
            let get_adjacent_bins =
                |bin: usize| background.iter().skip(bin.saturating_sub(1)).take(3);
            for (bin, power) in excess.iter_mut().enumerate() {
                *power =
                    (*power - 4.0 * get_adjacent_bins(bin).fold(0.0, |a, &b| b.max(a))).max(0.0);
            }
        }
        if excess.sum() > 0.0 {
            energy_distribution.scaled_add(1.0 / excess.sum(), &excess);
        }
    }
    energy_distribution
}

/// Returns the mean power spectrum from `start` to `end` seconds, or `None` if that is less than
/// one window.
fn compute_mean_power(
    recording: &Recording,
    start: f64,
    end: f64,
    clock: Clock,
    spectrum: &Spectrum,
) -> Option<Array1<f64>> {
    if end - start < clock.step_seconds() {
        return None;
    }
    let mut samples = recording.part(start, end).sound(Some(clock.sample_rate)).ok()?.samples;
    let mean = samples.iter().sum::<f32>() / samples.len() as f32;
    samples.iter_mut().for_each(|sample| *sample -= mean);
    spectrum.compute_power(&samples).mapv(f64::from).mean_axis(Axis(0))
}

/// Returns for each of `quantiles` the first index at which the cumulative sum of `energies`
/// reaches that fraction of the total, or `None` if the total is not positive.
pub fn find_quantile_indices<T: NdFloat, const N: usize>(
    mut energies: Array1<T>,
    quantiles: [T; N],
) -> Option<[usize; N]> {
    energies.accumulate_axis_inplace(Axis(0), |&previous_sum, energy| *energy += previous_sum);
    let total = energies.last().copied().filter(|&total| total > T::zero())?;
    Some(
        quantiles
            .map(|quantile| energies.iter().take_while(|&&sum| sum < quantile * total).count()),
    )
}
