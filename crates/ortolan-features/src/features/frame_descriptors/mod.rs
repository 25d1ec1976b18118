//! Frame-level descriptors such as pitch, loudness and spectral flux.
//!
//! The setting `frame_descriptors` appends them to a front end's frames, and the `descriptors`
//! module summarises them per clip.

mod appending;
mod auditory;
mod basic;
mod constant_q;
mod names;
mod phase;
mod pitch;
mod statistics;

use std::fmt;

use fearless_simd::{Simd, dispatch};
use fearless_simd_macros::simd;
use ndarray::{Array2, Axis, concatenate};
use rayon::prelude::*;

pub(super) use appending::SampleTap;
pub use names::{FrameDescriptor, FrameDescriptors};
pub use phase::{Spectrogram, SpectrogramKind};
pub use statistics::{STATISTIC_NAMES, compute_statistics};

use super::settings::ResolvedFeatureConfig;
use super::{BaseKind, Clock, FeatureSettings, FrontEnd, ParameterKind, into_frame_matrix};
use crate::Result;
use crate::audio::FULL_SCALE;
use crate::math::simd::simd_level;
use crate::settings::check_range;

/// The frames per block, chosen so that their spectra fit in the CPU cache.
const FRAMES_PER_BLOCK: usize = 256;

/// One frame descriptor, planned for one sample rate.
trait FrameFeature: Send + Sync {
    /// Returns the name of each output column.
    fn column_names(&self) -> Vec<String>;
    /// The window length in samples, centred on each frame.
    fn window_length(&self) -> usize;
    /// Returns one row for each window in `samples`. `state` persists between the blocks of a
    /// recording.
    fn compute_frames(&self, samples: &[f32], state: &mut Vec<f32>) -> Array2<f32>;
}

/// Computes a set of descriptors with the frame timing of one front end.
pub struct FrameDescriptorExtractor {
    clock: Clock,
    features: Vec<Box<dyn FrameFeature>>,
    names: Vec<String>,
    /// The samples by which the longest window extends beyond a frame on each side.
    margin: usize,
}

impl FrameDescriptorExtractor {
    /// Plans `descriptors` with the timing and the settings of `front_end`.
    pub fn from_front_end(front_end: &FrontEnd, descriptors: FrameDescriptors) -> Result<Self> {
        front_end.analyser()?;
        Self::new(descriptors, &front_end.config, front_end.clock())
    }

    pub(super) fn new(
        descriptors: FrameDescriptors,
        config: &ResolvedFeatureConfig,
        clock: Clock,
    ) -> Result<Self> {
        let features =
            descriptors.iter().map(|descriptor| create_feature(descriptor, config, clock));
        let features = features.collect::<Result<Vec<_>>>()?;
        let max_window =
            features.iter().map(|feature| feature.window_length()).fold(clock.window, usize::max);
        let names = features.iter().flat_map(|feature| feature.column_names()).collect();
        Ok(Self { clock, features, names, margin: (max_window - clock.window).div_ceil(2) })
    }

    /// The name of each output column.
    pub fn names(&self) -> &[String] {
        &self.names
    }

    /// Returns one row for each complete frame in `samples`, which are zero-padded at both ends.
    pub fn compute_frames(&self, samples: &[f32]) -> Array2<f32> {
        let padding = vec![0.0; self.margin];
        let frame_count = self.clock.frame_count(samples.len() as u64);
        self.compute_block(&[&padding, samples, &padding].concat(), frame_count, &mut Vec::new())
    }

    /// The length in samples of one frame with both margins.
    fn padded_window_length(&self) -> usize {
        self.clock.window + 2 * self.margin
    }

    /// Returns the first `frame_count` rows. `samples` start one margin before the first frame.
    fn compute_block(
        &self,
        samples: &[f32],
        frame_count: usize,
        states: &mut Vec<Vec<f32>>,
    ) -> Array2<f32> {
        states.resize(self.features.len(), Vec::new());
        let (step, mut values) =
            (self.clock.step, Vec::with_capacity(frame_count * self.names.len()));
        for first_frame in (0..frame_count).step_by(FRAMES_PER_BLOCK) {
            let compute_columns = |(feature, state): (&dyn FrameFeature, &mut Vec<f32>)| {
                let start = first_frame * step
                    + (self.padded_window_length() - feature.window_length()) / 2;
                let length = (FRAMES_PER_BLOCK.min(frame_count - first_frame) - 1) * step
                    + feature.window_length();
                feature.compute_frames(&samples[start..start + length], state)
            };
            let features = self.features.iter().map(Box::as_ref);
            let columns: Vec<_> = features.zip(states.iter_mut()).map(compute_columns).collect();
            let columns: Vec<_> =
                columns.iter().map(|compute_columns| compute_columns.view()).collect();
            values.extend(concatenate(Axis(1), &columns).expect("each has a row for each frame"));
        }
        into_frame_matrix(values, self.names.len())
    }
}

impl fmt::Debug for FrameDescriptorExtractor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.names.fmt(f)
    }
}

fn create_feature(
    descriptor: FrameDescriptor,
    config: &ResolvedFeatureConfig,
    clock: Clock,
) -> Result<Box<dyn FrameFeature>> {
    use FrameDescriptor::*;
    Ok(match descriptor {
        Flux => Box::new(basic::Flux::new(clock)),
        Zcr => Box::new(basic::ZeroCrossingRate(clock)),
        Energy => Box::new(basic::Energy(clock)),
        Lpc | Wlpcc => Box::new(basic::LinearPrediction::new(config, clock, descriptor == Wlpcc)?),
        Pitch => Box::new(pitch::Pitch::new(config, clock)?),
        Cqt => Box::new(constant_q::ConstantQ::new(config, clock)),
        Sone => Box::new(auditory::Sone::new(config, clock)),
        Bfcc => Box::new(auditory::BarkCepstra::new(config, clock)?),
        Plp | RastaPlp => Box::new(auditory::Plp::new(config, clock, descriptor == RastaPlp)?),
        SpectrogramStatistics(kind) => {
            Box::new(phase::SpectrogramStatistics::new(kind, &config.to_settings(), clock))
        }
    })
}

impl ResolvedFeatureConfig {
    /// The kind of the output frames, whose base is `USER` if descriptors are appended.
    pub(super) fn frame_kind(&self) -> ParameterKind {
        let mut kind = self.kind;
        if self.descriptors().is_some() {
            kind.base = BaseKind::User;
        }
        kind
    }

    /// The descriptors to append, if any.
    pub(super) fn descriptors(&self) -> Option<FrameDescriptors> {
        self.frame_descriptors.filter(|set| set.iter().next().is_some())
    }

    /// The number of coefficients that precede the descriptors.
    pub(super) fn base_coefficient_count(&self) -> usize {
        if self.kind.base == BaseKind::User { 0 } else { self.coefficient_count() }
    }

    /// Returns the configuration of the analyser. For the kind `USER` it still supplies c0 and
    /// energy.
    pub(super) fn to_analyser_config(&self) -> Self {
        let mut config = self.clone();
        if self.descriptors().is_some() && self.kind.base == BaseKind::User {
            (config.kind.base, config.cepstra) = (BaseKind::Mfcc, 1);
        }
        config
    }

    pub(super) fn validate_descriptors(&self) -> Result<()> {
        check_range("pitch_low_hz", self.pitch_low_hz, 1.0..=1e6)?;
        check_range("pitch_high_hz", self.pitch_high_hz, 1.0..=1e6)?;
        check_range("cqt_bins_per_octave", self.cqt_bins_per_octave, 1..=48)?;
        check_range("phase_samples", self.phase_samples, 16..=2048)?;
        check_range("phase_ring", self.phase_ring, 0.0..=0.5)
    }

    /// Returns these settings with `kind` and without descriptors, for a descriptor's inner front
    /// end.
    fn to_inner_settings(&self, kind: ParameterKind) -> FeatureSettings {
        FeatureSettings { kind: Some(kind), frame_descriptors: None, ..self.to_settings() }
    }
}

/// Returns `name1`, `name2` and so on.
fn format_numbered_names(name: &str, name_count: usize) -> impl Iterator<Item = String> {
    (1..=name_count).map(move |number| format!("{name}{number}"))
}

/// Returns one row of `dimension` values for each frame of `clock`, computed in parallel by
/// `fill_row`.
fn map_each_frame<T>(
    clock: Clock,
    samples: &[f32],
    dimension: usize,
    create_scratch: impl Fn() -> T + Send + Sync,
    fill_row: impl Fn(&mut T, &[f32], &mut [f32]) + Send + Sync,
) -> Array2<f32> {
    let mut values = vec![0.0; clock.frame_count(samples.len() as u64) * dimension];
    let frames = values.par_chunks_mut(dimension).enumerate().with_min_len(32);
    frames.for_each_init(create_scratch, |scratch, (frame, row)| {
        fill_row(scratch, &samples[frame * clock.step..][..clock.window], row);
    });
    into_frame_matrix(values, dimension)
}

/// Returns the Hann window without its zero end points, divided by full scale.
fn create_hann_window(length: usize) -> Vec<f32> {
    let angle_step = std::f64::consts::TAU / (length + 1) as f64;
    (1..=length)
        .map(|index| (0.5 - 0.5 * (angle_step * index as f64).cos()) as f32 / FULL_SCALE)
        .collect()
}

/// Counts the sign changes in `samples`. Zero counts as positive.
pub(crate) fn count_zero_crossings(samples: &[f32]) -> u32 {
    dispatch!(simd_level(), simd => count_zero_crossings_simd(simd, samples))
}

#[simd]
fn count_zero_crossings_simd<S: Simd>(_: S, samples: &[f32]) -> u32 {
    let pairs = samples.iter().zip(&samples[samples.len().min(1)..]);
    pairs.map(|(a, b)| u32::from((*a < 0.0) != (*b < 0.0))).sum()
}
