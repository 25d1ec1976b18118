//! Selects the decoding weights and calibrates confidence on crops of the held-out split.

use ndarray::Array2;
use rayon::prelude::*;

use super::optimisation::Optimisation;
use super::rejection::SegmentModel;
use super::segment_features::{OutputLayout, SegmentFeatures};
use super::{Inference, create_scorer};
use crate::Result;
use crate::acoustic_model::augmentation::{
    Crop, CropSampler, SpectrogramDataset, Split, Syllable, sample_augmented_crop,
    sample_plain_crop,
};
use crate::acoustic_model::{
    CalibrationReport, ModelContext, Seed, StateScorer, WeightConstraints,
};
use crate::grammar::DecodingWeights;
use crate::hmm::{LogLikelihoods, Viterbi};
use crate::math::SeededRng;

const CROP_FRAMES: usize = 256;
/// The numbers of held-out crops. Both kinds calibrate confidence, and the plain ones alone select
/// the weights, since augmentation has more interference than the corpus.
const PLAIN_CROP_COUNT: usize = 40;
const AUGMENTED_CROP_COUNT: usize = 80;
/// The labels' statistics come from `CROPS_PER_LABEL` plain crops each, and at least this many.
const MIN_TYPICAL_CROP_COUNT: usize = 64;
const CROPS_PER_LABEL: usize = 6;
/// The minimum intersection over union of a correct detection with its syllable.
const MIN_OVERLAP: f32 = 0.3;

/// The default exponent of the state priors by which the posteriors are divided.
const DEFAULT_PRIOR_SCALE: f32 = 0.5;
/// The steps of the grid. That of the language model scale is a factor of 2.
const PRIOR_SCALE_STEP: f32 = 0.25;
const BONUS_STEP: f32 = 6.0;

type CropSource = fn(&CropSampler, usize, &mut SeededRng) -> Crop;

/// The result of [`tune_on_held_out_data`].
pub(super) struct TunedParameters {
    pub weights: DecodingWeights,
    pub score_offsets: Vec<f32>,
    pub segment_model: SegmentModel,
    pub report: CalibrationReport,
}

/// A point of the search, as the number of grid steps from the default of the insertion score, the
/// language model scale and the prior scale.
type GridPoint = [i32; 3];

/// Decodes a fixed set of crops under varying weights.
struct CropDecoder<'a> {
    context: ModelContext<'a>,
    constraints: WeightConstraints,
    layout: &'a OutputLayout,
    log_priors: Vec<f32>,
    /// Each crop with its output frames.
    crops: Vec<(Crop, Array2<f32>)>,
}

impl CropDecoder<'_> {
    /// Returns the decoding weights and the score offset of each class at `point`.
    fn resolve_point(
        &self,
        [bonus_steps, scale_steps, prior_steps]: GridPoint,
    ) -> (DecodingWeights, Vec<f32>) {
        let DecodingWeights { language_scale, insertion_bonus } = self.constraints.initial;
        let weights = DecodingWeights {
            language_scale: language_scale * 2.0_f32.powi(scale_steps),
            insertion_bonus: insertion_bonus + BONUS_STEP * bonus_steps as f32,
        };
        let prior_scale = DEFAULT_PRIOR_SCALE + PRIOR_SCALE_STEP * prior_steps as f32;
        (weights, self.log_priors.iter().map(|log_prior| -prior_scale * log_prior).collect())
    }

    /// Returns the detections of each crop.
    fn decode_crops(&self, point: GridPoint) -> Result<Vec<Vec<Syllable>>> {
        let (context, (weights, score_offsets)) = (self.context, self.resolve_point(point));
        let network = weights.scale_network(&context.hmms.network);
        let graph = context.hmms.compile_graph(&network)?;
        let scorer = create_scorer(context, graph.column_states(), self.layout, &score_offsets);
        let decode_crop = |(_, outputs): &(Crop, Array2<f32>)| {
            let (mut scores, mut search) = (LogLikelihoods::default(), Viterbi::new(&graph));
            scorer.score_frames(
                outputs.as_slice().expect("outputs are in standard layout"),
                &mut scores,
            );
            search.advance(&scores, 0..scores.frame_count());
            // A crop that is shorter than every path has no detections.
            let word_ends = search.finish().map_or(Vec::new(), |path| path.boundary_events);
            let mut start = 0;
            let detections = word_ends.iter().filter_map(|end| {
                let frames = std::mem::replace(&mut start, end.frame)..end.frame;
                let word = network.nodes[end.label.node].as_ref()?;
                let label_index = context.labels.iter().position(|label| label == word)?;
                (!frames.is_empty()).then_some(Syllable { label_index, frames })
            });
            detections.collect()
        };
        Ok(self.crops.par_iter().map(decode_crop).collect())
    }

    /// Returns the number of missed syllables and incorrect detections at `point`.
    fn count_errors(&self, point: GridPoint) -> Result<usize> {
        let count_crop = |((crop, _), detections): (&(Crop, _), Vec<Syllable>)| {
            let is_missed =
                |syllable: &&Syllable| !detections.iter().any(|other| is_match(syllable, other));
            let mut unmatched: Vec<&Syllable> = crop.syllables.iter().collect();
            let is_incorrect = |detection: &&Syllable| {
                let index = unmatched.iter().position(|syllable| is_match(syllable, detection));
                index.map(|index| unmatched.remove(index)).is_none()
                    && is_assessable(crop, detection)
            };
            crop.syllables.iter().filter(is_missed).count()
                + detections.iter().filter(is_incorrect).count()
        };
        Ok(self.crops.iter().zip(self.decode_crops(point)?).map(count_crop).sum())
    }

    /// Returns the features of each assessable detection at `point`, and whether it is correct.
    fn measure_detections(
        &self,
        point: GridPoint,
        dataset: &SpectrogramDataset,
    ) -> Result<Vec<(SegmentFeatures, bool)>> {
        let mut examples = Vec::new();
        for ((crop, outputs), detections) in self.crops.iter().zip(self.decode_crops(point)?) {
            let values = outputs.as_slice().expect("outputs are in standard layout");
            for detection in detections.iter().filter(|detection| is_assessable(crop, detection)) {
                let Syllable { label_index, frames } = detection;
                let rows = values
                    .chunks_exact(outputs.ncols())
                    .skip(frames.start)
                    .take(frames.len())
                    .enumerate();
                let features = SegmentFeatures::from_rows(
                    rows,
                    frames.len(),
                    *label_index,
                    self.layout,
                    &dataset.templates[*label_index],
                );
                examples.push((
                    features,
                    crop.syllables.iter().any(|syllable| is_match(syllable, detection)),
                ));
            }
        }
        Ok(examples)
    }

    /// Descends along each axis of the grid while a step lowers the error count by more than its
    /// Poisson standard deviation.
    fn search_grid(&self) -> Result<GridPoint> {
        let WeightConstraints { is_bonus_fixed, is_scale_fixed, .. } = self.constraints;
        let (mut best, mut best_errors) = ([0_i32; 3], self.count_errors([0; 3])?);
        let max_steps = [3 * i32::from(!is_bonus_fixed), i32::from(!is_scale_fixed), 1];
        for (axis, max_steps) in max_steps.into_iter().enumerate() {
            for direction in [1, -1] {
                while best[axis] * direction >= 0 && best[axis].abs() < max_steps {
                    let mut point = best;
                    point[axis] += direction;
                    let errors = self.count_errors(point)?;
                    if errors as f32 + (best_errors as f32).sqrt() + 1.0 >= best_errors as f32 {
                        break;
                    }
                    (best, best_errors) = (point, errors);
                }
            }
        }
        Ok(best)
    }
}

fn is_match(a: &Syllable, b: &Syllable) -> bool {
    let intersection =
        a.frames.end.min(b.frames.end).saturating_sub(a.frames.start.max(b.frames.start));
    let union = a.frames.len() + b.frames.len() - intersection;
    a.label_index == b.label_index && intersection as f32 >= MIN_OVERLAP * union as f32
}

/// Returns whether `detection` can be checked: it touches no end of `crop`, and all its
/// frames have targets.
fn is_assessable(crop: &Crop, detection: &Syllable) -> bool {
    let frames = &detection.frames;
    frames.start > 0 && frames.end < crop.targets.len() && crop.has_targets(frames.clone())
}

/// Selects the weights with the fewest errors on the held-out split, and fits
/// the model that assesses segments.
pub(super) fn tune_on_held_out_data(
    context: ModelContext,
    constraints: WeightConstraints,
    layout: &OutputLayout,
    dataset: &SpectrogramDataset,
    optimisation: &Optimisation,
    seed: Seed,
) -> Result<TunedParameters> {
    let sample_crops = |split: Split, max_count: usize, sample_crop: CropSource| {
        let Some(sampler) = CropSampler::new(dataset, split) else { return Vec::new() };
        let process_crop = |index: usize| {
            // The complement makes these stream indices disjoint from those of training.
            let crop =
                sample_crop(&sampler, CROP_FRAMES, &mut seed.create_rng(!(1 + index as u64)));
            let powers = crop.spectrogram.powers.clone();
            (
                crop,
                Inference::default().process_powers(&optimisation.averaged_network, powers, true),
            )
        };
        (0..max_count.min(sampler.syllable_count())).into_par_iter().map(process_crop).collect()
    };
    let crops = sample_crops(Split::HeldOut, PLAIN_CROP_COUNT, sample_plain_crop);
    let log_priors = optimisation.compute_log_priors();
    let mut decoder = CropDecoder { context, constraints, layout, log_priors, crops };
    let point = decoder.search_grid()?;
    decoder.crops.extend(sample_crops(Split::HeldOut, AUGMENTED_CROP_COUNT, sample_augmented_crop));
    let held_out = decoder.measure_detections(point, dataset)?;
    let typical_count = MIN_TYPICAL_CROP_COUNT.max(CROPS_PER_LABEL * context.labels.len());
    decoder.crops = sample_crops(Split::All, typical_count, sample_plain_crop);
    let typical = decoder.measure_detections(point, dataset)?;
    let incorrect_count = held_out.iter().filter(|(_, is_correct)| !is_correct).count();
    let (weights, score_offsets) = decoder.resolve_point(point);
    Ok(TunedParameters {
        weights,
        score_offsets,
        report: CalibrationReport { detection_count: held_out.len(), incorrect_count },
        segment_model: SegmentModel::fit(dataset, &typical, &held_out),
    })
}
