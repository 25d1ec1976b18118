//! Normalised mel power spectrograms with frame-level state targets, divided into a training split
//! and a held-out split.

use std::ops::Range;

use rayon::prelude::*;

use super::spectrogram::{Spectrogram, find_peak};
use super::unlabelled::find_unlabelled_syllables;
use crate::acoustic_model::Chunk;
use crate::acoustic_model::dataset::StateTargets;
use crate::acoustic_model::log_mel::LogMelProjection;
use crate::acoustic_model::normalisation::BandNormaliser;
use crate::acoustic_model::templates::{LabelTemplates, MAX_TEMPLATE_COUNT};
use crate::features::Stage;
use crate::math::compute_quantile;
use crate::math::order_statistics::find_argmax;
use crate::math::sampling::subsample_evenly;

/// The number of frames in a block, the unit that is held out.
const BLOCK_FRAMES: usize = 256;
/// At most one of this many blocks is held out.
const MIN_HOLD_OUT_STRIDE: usize = 10;
/// The approximate maximum number of held-out blocks with syllables, and also of those without.
const MAX_HELD_OUT_BLOCKS: usize = 30;
/// The number of examples of each label that must remain in the training split.
const MIN_TRAINING_EXAMPLES: usize = 8;

/// A set of frames of a [`SpectrogramDataset`].
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(in crate::acoustic_model) enum Split {
    Training,
    HeldOut,
    /// The union of the other two.
    All,
}

/// One labelled example.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(in crate::acoustic_model) struct Syllable {
    pub label_index: usize,
    pub frames: Range<usize>,
}

/// The concatenated frames of all chunks, with the statistics that scale their augmentation.
#[derive(Debug)]
pub(in crate::acoustic_model) struct SpectrogramDataset {
    pub spectrogram: Spectrogram,
    /// For each label, the targets of its states. The background and the unknown target follow.
    pub label_targets: Vec<Range<usize>>,
    /// For each label, the templates of a sample of its examples in the training split.
    pub templates: Vec<LabelTemplates>,
    /// The number of occurrences of unlabelled syllable types, which have the unknown target.
    pub unlabelled_count: usize,
    pub(super) centres_hz: Vec<f32>,
    /// For each frame, its target, or `None` if it is masked.
    pub(super) frame_targets: Vec<Option<u32>>,
    /// In the order of their frames.
    pub(super) syllables: Vec<Syllable>,
    /// The median over syllables of their greatest power.
    pub(super) median_peak_power: f32,
    /// The median over syllable frames of their greatest power.
    pub(super) median_song_power: f32,
    /// The 0.3 and the 0.95 quantile over background frames of their greatest power.
    pub(super) quiet_background_power: f32,
    pub(super) loud_background_power: f32,
    /// The standard deviation within labels of the strongest channel.
    pub(super) pitch_spread: f32,
    /// The standard deviation within labels of the log duration.
    pub(super) log_duration_spread: f32,
    /// For each chunk, its frames.
    chunk_ranges: Vec<Range<usize>>,
    /// For each block of `BLOCK_FRAMES`, its split.
    block_splits: Vec<Split>,
}

impl SpectrogramDataset {
    /// Converts the features of `chunks` to normalised mel power and selects the held-out blocks.
    pub fn new(
        chunks: Vec<Chunk>,
        targets: StateTargets,
        projection: &LogMelProjection,
        centres_hz: &[f64],
    ) -> Self {
        let (mut chunk_ranges, mut syllables, mut offset) = (Vec::new(), Vec::new(), 0);
        for chunk in &chunks {
            syllables.extend(chunk.iter_syllables().map(|(label_index, frames)| Syllable {
                label_index,
                frames: offset + frames.start..offset + frames.end,
            }));
            chunk_ranges.push(offset..offset + chunk.frame_count());
            offset += chunk.frame_count();
        }
        let normalise_chunk = |chunk: Chunk| {
            BandNormaliser::default()
                .process(projection.project_frames(chunk.features.view()), true)
        };
        let channel_count = projection.channel_count();
        let mut powers = Vec::with_capacity(offset * channel_count);
        for block in chunks.into_par_iter().map(normalise_chunk).collect::<Vec<_>>() {
            powers.extend_from_slice(
                block.as_slice().expect("the normaliser returns the standard layout"),
            );
        }
        let mut dataset = Self {
            spectrogram: Spectrogram { channel_count, powers },
            block_splits: assign_splits(offset, targets.label_targets.len(), &syllables),
            label_targets: targets.label_targets,
            templates: Vec::new(),
            unlabelled_count: 0,
            centres_hz: centres_hz.iter().map(|&hz| hz as f32).collect(),
            frame_targets: targets.frame_targets.concat(),
            syllables,
            median_peak_power: 0.0,
            median_song_power: 0.0,
            quiet_background_power: 0.0,
            loud_background_power: 0.0,
            pitch_spread: 0.0,
            log_duration_spread: 0.0,
            chunk_ranges,
        };
        dataset.measure_syllables();
        let (unlabelled, unknown_target) =
            (find_unlabelled_syllables(&dataset), dataset.unknown_target());
        dataset.unlabelled_count = unlabelled.len();
        unlabelled
            .into_iter()
            .for_each(|frames| dataset.frame_targets[frames].fill(Some(unknown_target)));
        dataset
    }

    /// Computes the templates and the statistics from a sample of each label's examples.
    fn measure_syllables(&mut self) {
        let [mut peaks, mut frame_peaks, mut pitch_deviations, mut duration_deviations] =
            [const { Vec::new() }; 4];
        let mut label_examples = Vec::new();
        for label_index in 0..self.label_targets.len() {
            let examples: Vec<_> = (self.syllables.iter())
                .filter(|syllable| {
                    syllable.label_index == label_index
                        && self.is_in_split(syllable.frames.start, Split::Training)
                })
                .map(|syllable| &syllable.frames)
                .collect();
            let (mut templates, mut pitches, mut log_durations) =
                (Vec::new(), Vec::new(), Vec::new());
            for frames in subsample_evenly(&examples, MAX_TEMPLATE_COUNT) {
                templates.push(self.spectrogram.compute_template(frames.clone(), 1.0));
                let rows = || {
                    self.spectrogram
                        .get_frames(frames.clone())
                        .chunks_exact(self.spectrogram.channel_count)
                };
                frame_peaks.extend(rows().map(find_peak));
                peaks.push(find_peak(self.spectrogram.get_frames(frames.clone())));
                let mut channels: Vec<f32> =
                    rows().filter_map(find_argmax).map(|channel| channel as f32).collect();
                pitches.push(compute_quantile(&mut channels, 0.5));
                log_durations.push((frames.len() as f32).ln());
            }
            label_examples.push(templates);
            for (mut values, deviations) in
                [(pitches, &mut pitch_deviations), (log_durations, &mut duration_deviations)]
            {
                let median = compute_quantile(&mut values, 0.5);
                deviations.extend(values.iter().map(|value| (value - median).abs()));
            }
        }
        self.templates = LabelTemplates::from_labels(&label_examples);
        self.median_peak_power = compute_quantile(&mut peaks, 0.5).max(1.0);
        self.median_song_power = compute_quantile(&mut frame_peaks, 0.5).max(1.0);
        // The factor converts a median absolute deviation to a standard deviation.
        [self.pitch_spread, self.log_duration_spread] = [pitch_deviations, duration_deviations]
            .map(|mut values| 1.48 * compute_quantile(&mut values, 0.5));
        let background_target = Some(self.background_target());
        let frames = self.spectrogram.iter_rows().zip(&self.frame_targets);
        let mut peaks: Vec<f32> = frames
            .filter(|(_, target)| **target == background_target)
            .map(|(row, _)| find_peak(row))
            .collect();
        [self.quiet_background_power, self.loud_background_power] =
            [0.3, 0.95].map(|fraction| compute_quantile(&mut peaks, fraction).max(1.0));
    }

    pub fn background_target(&self) -> u32 {
        self.label_targets.last().map_or(0, |targets| targets.end as u32)
    }

    /// Returns the target of syllables that have no trained label, which is the last target.
    pub fn unknown_target(&self) -> u32 {
        self.background_target() + 1
    }

    /// Returns the median length of the syllables, in frames.
    pub fn compute_median_length(&self) -> usize {
        let mut lengths: Vec<f32> =
            self.syllables.iter().map(|syllable| syllable.frames.len() as f32).collect();
        compute_quantile(&mut lengths, 0.5) as usize
    }

    /// Returns the frame count of each example of the label `label_index`.
    pub fn list_lengths(&self, label_index: usize) -> Vec<f32> {
        let examples = self.syllables.iter().filter(|syllable| syllable.label_index == label_index);
        examples.map(|syllable| syllable.frames.len() as f32).collect()
    }

    /// Returns the total length of the syllables, in frames.
    pub fn count_labelled_frames(&self) -> usize {
        self.syllables.iter().map(|syllable| syllable.frames.len()).sum()
    }

    /// Returns the target of `frame`, or `None` if it is masked or not in `split`.
    pub(super) fn get_target(&self, frame: usize, split: Split) -> Option<u32> {
        self.frame_targets[frame].filter(|_| self.is_in_split(frame, split))
    }

    /// Returns the frames of the chunk that contains `frame`.
    pub(super) fn find_chunk_range(&self, frame: usize) -> &Range<usize> {
        &self.chunk_ranges[self.chunk_ranges.partition_point(|frames| frames.end <= frame)]
    }

    /// Returns the syllables that lie wholly within `frames`.
    pub(super) fn find_syllables(&self, frames: Range<usize>) -> &[Syllable] {
        let later =
            &self.syllables[self.syllables.partition_point(|s| s.frames.start < frames.start)..];
        &later[..later.partition_point(|syllable| syllable.frames.end <= frames.end)]
    }

    pub(super) fn is_in_split(&self, frame: usize, split: Split) -> bool {
        split == Split::All || self.block_splits[frame / BLOCK_FRAMES] == split
    }
}

/// Holds out evenly spaced blocks, separately among those with and without syllables.
fn assign_splits(frame_count: usize, label_count: usize, syllables: &[Syllable]) -> Vec<Split> {
    let block_count = frame_count.div_ceil(BLOCK_FRAMES);
    let mut example_counts = vec![0; label_count];
    let mut block_labels = vec![Vec::new(); block_count];
    for Syllable { label_index, frames } in syllables {
        example_counts[*label_index] += 1;
        let blocks = frames.start / BLOCK_FRAMES..frames.end.div_ceil(BLOCK_FRAMES);
        block_labels[blocks].iter_mut().for_each(|labels| labels.push(*label_index));
    }
    let mut splits = vec![Split::Training; block_count];
    for has_syllables in [true, false] {
        let blocks: Vec<usize> = (0..block_count)
            .filter(|&block| block_labels[block].is_empty() != has_syllables)
            .collect();
        let stride = MIN_HOLD_OUT_STRIDE.max(blocks.len() / MAX_HELD_OUT_BLOCKS);
        for candidates in blocks.chunks_exact(stride) {
            let leaves_enough_examples = |&&block: &&usize| {
                let labels = &block_labels[block];
                labels.iter().all(|label| {
                    let held_out_count = labels.iter().filter(|&other| other == label).count();
                    example_counts[*label] >= MIN_TRAINING_EXAMPLES + held_out_count
                })
            };
            if let Some(&block) = candidates.iter().rev().find(leaves_enough_examples) {
                splits[block] = Split::HeldOut;
                block_labels[block].iter().for_each(|&label| example_counts[label] -= 1);
            }
        }
    }
    splits
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn split_holds_out_every_tenth_block_except_those_of_rare_labels() {
        let create_syllable = |block: usize| Syllable {
            label_index: usize::from(block == 19),
            frames: block * BLOCK_FRAMES + 10..block * BLOCK_FRAMES + 30,
        };
        let syllables: Vec<_> = (0..30).map(create_syllable).collect();
        let splits = assign_splits(40 * BLOCK_FRAMES, 2, &syllables);
        let held_out: Vec<_> = (0..40).filter(|&block| splits[block] == Split::HeldOut).collect();
        assert_eq!(held_out, [9, 18, 29, 39]);
    }
}
