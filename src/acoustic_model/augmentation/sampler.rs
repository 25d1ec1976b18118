//! Random sampling of syllables and background from one split.

use rand::RngExt;
use rand::distr::weighted::WeightedIndex;

use super::{SpectrogramDataset, Split, Syllable};
use crate::math::SeededRng;

/// The number of background frames that separate a sampled background frame from any syllable.
const BACKGROUND_MARGIN: usize = 3;
/// The probability that a crop is centred on a background frame instead of a syllable.
const BACKGROUND_CENTRE_PROBABILITY: f64 = 0.2;

/// Draws syllables and the centre frames of crops from one split.
pub(in crate::acoustic_model) struct CropSampler<'a> {
    pub dataset: &'a SpectrogramDataset,
    pub split: Split,
    syllables: Vec<&'a Syllable>,
    syllable_weights: WeightedIndex<f32>,
    /// The background frames that are at least `BACKGROUND_MARGIN` from every span.
    pub(super) background_frames: Vec<usize>,
}

impl<'a> CropSampler<'a> {
    /// Returns `None` if `split` contains no syllable.
    pub fn new(dataset: &'a SpectrogramDataset, split: Split) -> Option<Self> {
        let syllables: Vec<_> = (dataset.syllables.iter())
            .filter(|Syllable { frames, .. }| {
                dataset.is_in_split(frames.start.midpoint(frames.end), split)
            })
            .collect();
        let mut example_counts = vec![0.0_f32; dataset.label_targets.len()];
        syllables.iter().for_each(|syllable| example_counts[syllable.label_index] += 1.0);
        // A label is drawn in proportion to the square root of its frequency.
        let weights =
            syllables.iter().map(|syllable| example_counts[syllable.label_index].sqrt().recip());
        let syllable_weights = WeightedIndex::new(weights).ok()?;

        let background = Some(dataset.background_target());
        let background_frames = (BACKGROUND_MARGIN..)
            .zip(dataset.frame_targets.windows(2 * BACKGROUND_MARGIN + 1))
            .filter(|(_, targets)| targets.iter().all(|&target| target == background))
            .map(|(frame, _)| frame)
            .filter(|&frame| dataset.is_in_split(frame, split))
            .collect();
        Some(Self { dataset, split, syllables, syllable_weights, background_frames })
    }

    pub fn syllable_count(&self) -> usize {
        self.syllables.len()
    }

    pub(super) fn sample_syllable(&self, rng: &mut SeededRng) -> &'a Syllable {
        self.syllables[rng.sample(&self.syllable_weights)]
    }

    /// Returns a random frame of a syllable or of the background.
    pub(super) fn sample_centre_frame(&self, rng: &mut SeededRng) -> usize {
        if !self.background_frames.is_empty() && rng.random_bool(BACKGROUND_CENTRE_PROBABILITY) {
            return self.background_frames[rng.random_range(..self.background_frames.len())];
        }
        let frames = self.sample_syllable(rng).frames.clone();
        rng.random_range(frames)
    }
}
