//! A labelled excerpt of the training data.

use std::ops::Range;

use rand::RngExt;

use super::dataset::Syllable;
use super::spectrogram::{Spectrogram, find_peak};
use super::{CropSampler, SpectrogramDataset};
use crate::math::{SeededRng, compute_quantile};

/// Consecutive frames with their targets.
#[derive(Debug, Clone, PartialEq)]
pub(in crate::acoustic_model) struct Crop {
    pub spectrogram: Spectrogram,
    /// For each frame, its target, or `None` if it is masked or belongs to the other split.
    pub targets: Vec<Option<u32>>,
    /// The syllables that lie wholly within the crop and its split.
    pub syllables: Vec<Syllable>,
}

impl Crop {
    /// Returns `spectrogram` with the background target in every frame.
    pub(super) fn from_background(spectrogram: Spectrogram, dataset: &SpectrogramDataset) -> Self {
        let targets = vec![Some(dataset.background_target()); spectrogram.frame_count()];
        Self { spectrogram, targets, syllables: Vec::new() }
    }

    /// Resamples the frames around `centre_frame` to about `frame_count` frames, advancing by
    /// `tempo` source frames for each. The crop stays within one chunk, so it may be shorter.
    pub(super) fn from_dataset(
        sampler: &CropSampler,
        centre_frame: usize,
        frame_count: usize,
        tempo: f32,
        rng: &mut SeededRng,
    ) -> Self {
        let dataset = sampler.dataset;
        let chunk = dataset.find_chunk_range(centre_frame);
        let length = ((frame_count as f32 * tempo) as usize).clamp(1, chunk.len());
        let start = centre_frame.saturating_sub(length / 2).clamp(chunk.start, chunk.end - length);
        let channel_count = dataset.spectrogram.channel_count;
        let (mut powers, mut sources) =
            (Vec::with_capacity((frame_count + 1) * channel_count), Vec::new());
        let mut position = rng.random::<f32>().min((length - 1) as f32);
        while position <= (length - 1) as f32 {
            let frame = start + position as usize;
            let [current, next] = [frame, (frame + 1).min(chunk.end - 1)]
                .map(|frame| dataset.spectrogram.get_frames(frame..frame + 1));
            // Linear interpolation would blur a sweep, so the weight is close to nearest-neighbour.
            let weight = ((position.fract() - 0.5) * 4.0 + 0.5).clamp(0.0, 1.0);
            powers.extend(current.iter().zip(next).map(|(a, b)| a + weight * (b - a)));
            sources.push(start + (position + 0.5) as usize);
            position += tempo;
        }
        let targets: Vec<_> =
            sources.iter().map(|&frame| dataset.get_target(frame, sampler.split)).collect();
        let find_frame = |source: usize| sources.partition_point(|&other| other < source);
        let syllables = (dataset.find_syllables(start..start + length).iter())
            .map(|Syllable { label_index, frames }| Syllable {
                label_index: *label_index,
                frames: find_frame(frames.start)..find_frame(frames.end),
            })
            .filter(|Syllable { frames, .. }| {
                !frames.is_empty() && targets[frames.clone()].iter().all(Option::is_some)
            })
            .collect();
        Self { spectrogram: Spectrogram { channel_count, powers }, targets, syllables }
    }

    /// Returns the median over the frames of `syllables` of the power in the strongest channel, or
    /// `None` if there is no syllable.
    pub(super) fn measure_song_power(&self) -> Option<f32> {
        let frames = self.syllables.iter().flat_map(|syllable| syllable.frames.clone());
        let mut peaks: Vec<f32> =
            frames.map(|frame| find_peak(self.spectrogram.get_frames(frame..frame + 1))).collect();
        (!peaks.is_empty()).then(|| compute_quantile(&mut peaks, 0.5).max(1.0))
    }

    /// Returns whether every one of `frames` has a target.
    pub fn has_targets(&self, frames: Range<usize>) -> bool {
        self.targets[frames].iter().all(Option::is_some)
    }
}
