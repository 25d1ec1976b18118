//! The training loop of the network, whose length follows the held-out loss.

use rand::RngExt;

use super::Inference;
use crate::Result;
use crate::acoustic_model::Seed;
use crate::acoustic_model::augmentation::{
    Crop, CropSampler, SpectrogramDataset, Split, sample_augmented_crop, sample_plain_crop,
};
use crate::acoustic_model::normalisation::compress_powers;
use crate::math::SeededRng;
use crate::math::neural::{self, FRAMES_PER_STEP, Tcn};
use crate::progress::{Monitor, StepCounter, TrainingStage};

const BATCH_FRAMES: usize = 512;
/// The number of batches in a round, the unit of progress.
const ROUND_BATCHES: usize = 16;
pub(super) const ROUND_FRAMES: usize = ROUND_BATCHES * BATCH_FRAMES;
const PEAK_LEARNING_RATE: f32 = 0.008;
const WEIGHT_DECAY: f32 = 0.25;
/// The probability of a crop without augmentation in the last phase, which restores fine detail.
const FINAL_PLAIN_PROBABILITY: f64 = 0.4;
/// The running average of the weights spans about this fraction of the steps so far.
const AVERAGED_FRACTION: f32 = 0.125;

/// The minimum number of rounds at the constant learning rate.
const MIN_ROUNDS: usize = 27;
/// It also covers this multiple of the labelled frames, since rare variants barely affect the loss.
const MIN_EPOCHS: usize = 6;
/// That phase takes at most this multiple of the labelled frames, clamped to `MAX_FRAMES_RANGE`.
const MAX_EPOCHS: usize = 30;
const MAX_FRAMES_RANGE: [usize; 2] = [1_200_000, 4_000_000];
/// It ends when a checkpoint lowers the held-out loss by less, in nats per frame.
const MIN_LOSS_DECREASE: f32 = 0.008;
const HELD_OUT_CROP_COUNT: usize = 40;
const HELD_OUT_CROP_FRAMES: usize = 256;
/// The floor of a posterior in the held-out loss, which limits the effect of incorrect labels.
const MIN_POSTERIOR: f32 = 0.01;

/// Concatenated crops, with their ends repeated cyclically as context.
struct Batch {
    inputs: Vec<f32>,
    targets: Vec<Option<u32>>,
}

/// Draws crops of `crop_frames` frames on average until they fill a batch.
fn sample_batch(
    sampler: &CropSampler,
    crop_frames: usize,
    context_frames: usize,
    rng: &mut SeededRng,
) -> Batch {
    let (mut powers, mut targets) = (Vec::new(), Vec::new());
    while targets.len() < BATCH_FRAMES {
        let frame_count = rng.random_range(crop_frames / 2..=crop_frames * 3 / 2);
        let is_plain = sampler.split == Split::All && rng.random_bool(FINAL_PLAIN_PROBABILITY);
        let sample_crop = if is_plain { sample_plain_crop } else { sample_augmented_crop };
        let crop = sample_crop(sampler, frame_count, rng);
        powers.extend(crop.spectrogram.powers);
        targets.extend(crop.targets);
    }
    let channel_count = sampler.dataset.spectrogram.channel_count;
    targets.truncate(BATCH_FRAMES);
    powers.truncate(BATCH_FRAMES * channel_count);
    let (levels, context_length) = (compress_powers(powers), context_frames * channel_count);
    let inputs =
        [&levels[levels.len() - context_length..], &levels, &levels[..context_length]].concat();
    Batch { inputs, targets }
}

/// Returns the mean over the frames of `crops` of the negative log posterior of the frame's label
/// or of the background.
fn measure_loss(network: &Tcn, dataset: &SpectrogramDataset, crops: &[Crop]) -> f32 {
    let (mut total, mut count) = (0.0, 0);
    for crop in crops {
        let outputs =
            Inference::default().process_powers(network, crop.spectrogram.powers.clone(), true);
        for (row, target) in outputs.rows().into_iter().zip(&crop.targets) {
            let Some(target) = target.map(|target| target as usize) else { continue };
            let classes = dataset.label_targets.iter().find(|targets| targets.contains(&target));
            let posterior: f32 =
                classes.cloned().unwrap_or(target..target + 1).map(|class| row[class].exp()).sum();
            total -= posterior.max(MIN_POSTERIOR).ln();
            count += 1;
        }
    }
    total / count.max(1) as f32
}

/// The state of training: a phase at a constant learning rate on the training split, which the
/// held-out loss ends, and then a phase of linear decay on all data.
pub(super) struct Optimisation<'a> {
    dataset: &'a SpectrogramDataset,
    seed: Seed,
    steps: StepCounter<'a>,
    trainer: neural::TcnTrainer,
    /// The running average of the weights, which is less noisy than the current weights.
    pub averaged_network: Tcn,
    target_counts: Vec<f32>,
    /// The mean training loss of each finished round, in nats per frame.
    losses: Vec<f32>,
    /// The number of rounds of both phases, if the user has set it.
    fixed_round_count: Option<usize>,
}

/// Returns the number of rounds of both phases, given that of the first.
fn add_decay_rounds(round_count: usize) -> usize {
    round_count + round_count / 2
}

impl<'a> Optimisation<'a> {
    /// Prepares to train on `frame_count` frames, or else until the held-out loss converges.
    pub fn new(
        network: Tcn,
        dataset: &'a SpectrogramDataset,
        frame_count: Option<usize>,
        seed: Seed,
        monitor: &'a Monitor,
    ) -> Result<Self> {
        let fixed_round_count = frame_count.map(|count| count.div_ceil(ROUND_FRAMES).max(2));
        Ok(Self {
            dataset,
            seed,
            steps: monitor.start_stage(
                TrainingStage::AcousticModelTraining,
                fixed_round_count.unwrap_or(add_decay_rounds(MIN_ROUNDS)),
            )?,
            target_counts: vec![1.0; network.shape().class_count],
            averaged_network: network.clone(),
            trainer: neural::TcnTrainer::new(network),
            losses: Vec::new(),
            fixed_round_count,
        })
    }

    /// Trains on the training split until a 50% increase in rounds lowers the held-out loss
    /// by less than `MIN_LOSS_DECREASE`.
    pub fn train_until_converged(&mut self) -> Result<()> {
        let get_rate = |position: f32| position.min(1.0);
        let held_out = CropSampler::new(self.dataset, Split::HeldOut);
        let (None, Some(sampler)) = (self.fixed_round_count, held_out) else {
            let round_count = self.fixed_round_count.map_or(MIN_ROUNDS, |count| count * 2 / 3);
            return self.train_rounds(Split::Training, round_count, get_rate);
        };
        let rng = &mut self.seed.create_rng(u64::MAX);
        let crops: Vec<Crop> = (0..(2 * sampler.syllable_count()).min(HELD_OUT_CROP_COUNT))
            .map(|_| sample_plain_crop(&sampler, HELD_OUT_CROP_FRAMES, rng))
            .collect();
        let labelled_count = self.dataset.count_labelled_frames();
        let [lower, upper] = MAX_FRAMES_RANGE;
        let max_frames = (MAX_EPOCHS * labelled_count).clamp(lower, upper);
        let (mut end_round, mut previous_loss) = (MIN_ROUNDS * 2 / 3, f32::INFINITY);
        while end_round * ROUND_FRAMES <= max_frames {
            self.steps.set_total_steps(add_decay_rounds(end_round.max(MIN_ROUNDS)));
            self.train_rounds(Split::Training, end_round, get_rate)?;
            let loss = measure_loss(&self.averaged_network, self.dataset, &crops);
            if previous_loss - loss < MIN_LOSS_DECREASE
                && end_round * ROUND_FRAMES >= MIN_EPOCHS * labelled_count
            {
                break;
            }
            (end_round, previous_loss) = (end_round * 3 / 2, loss);
        }
        Ok(())
    }

    /// Lowers the learning rate to zero on all data, and returns the network and the losses.
    pub fn finish(mut self) -> Result<(Tcn, Vec<f32>)> {
        let start = self.losses.len();
        let end = self.fixed_round_count.unwrap_or(add_decay_rounds(start));
        self.train_rounds(Split::All, end, |position| {
            (end as f32 - position) / (end - start) as f32
        })?;
        Ok((self.trainer.network().clone(), self.losses))
    }

    /// Returns the log frequency of each target in the batches so far.
    pub fn compute_log_priors(&self) -> Vec<f32> {
        let total_count: f32 = self.target_counts.iter().sum();
        self.target_counts.iter().map(|count| (count / total_count).ln()).collect()
    }

    /// Trains on `split` up to the round `end_round`. `get_rate` maps a position in rounds to the
    /// fraction of the peak learning rate.
    fn train_rounds(
        &mut self,
        split: Split,
        end_round: usize,
        get_rate: impl Fn(f32) -> f32 + Sync,
    ) -> Result<()> {
        let sampler = CropSampler::new(self.dataset, split)
            .expect("the training split keeps examples of every label");
        let (seed, context_frames) =
            (self.seed, FRAMES_PER_STEP * self.averaged_network.shape().context_steps());
        // Short crops diversify a batch, but each must hold a few syllables.
        let crop_frames = (80 + 3 * self.dataset.compute_median_length()).min(300);
        let sample_round = |round: usize| {
            let rng = &mut seed.create_rng(1 + round as u64);
            let batch_count = if round < end_round { ROUND_BATCHES } else { 0 };
            Vec::from_iter(
                (0..batch_count).map(|_| sample_batch(&sampler, crop_frames, context_frames, rng)),
            )
        };
        let mut batches = sample_round(self.losses.len());
        for round in self.losses.len()..end_round {
            batches =
                rayon::join(|| self.train_round(&batches, &get_rate), || sample_round(round + 1)).1;
            self.steps.complete_step()?;
        }
        Ok(())
    }

    fn train_round(&mut self, batches: &[Batch], get_rate: impl Fn(f32) -> f32) {
        let mut total_loss = 0.0;
        for (index, Batch { inputs, targets }) in batches.iter().enumerate() {
            targets.iter().flatten().for_each(|&target| self.target_counts[target as usize] += 1.0);
            let position = self.losses.len() as f32 + (index as f32 + 0.5) / ROUND_BATCHES as f32;
            total_loss += self.trainer.train_on_batch(
                inputs,
                targets,
                PEAK_LEARNING_RATE * get_rate(position),
                WEIGHT_DECAY,
            );
            let rate = (AVERAGED_FRACTION * position * ROUND_BATCHES as f32).recip().min(1.0);
            self.averaged_network.move_towards(self.trainer.network(), rate);
        }
        self.losses.push(total_loss / ROUND_BATCHES as f32);
    }
}
