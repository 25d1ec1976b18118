//! Trains a left-to-right GMM-HMM for each label and for the background.

use std::ops::Range;

use rayon::prelude::*;

use super::inventory::LabelInventory;
use super::masking::mask_unlabelled_song;
use super::{HmmSettings, HmmSummary, Summary};
use crate::acoustic_model::{Chunk, HmmDefaults};
use crate::grammar::BACKGROUND;
use crate::hmm::ModelSet;
use crate::hmm::train::isolated::{IterationStats, compute_variance_floor};
use crate::hmm::train::{SequenceSet, TrainingHistory, fit_hmm};
use crate::progress::{Monitor, TrainingStage};
use crate::{Error, Result};

const DEFAULT_VARIANCE_FLOOR: f64 = 0.01;
const DEFAULT_BACKGROUND_MIXTURES: usize = 4;
/// [`HmmDefaults::max_states_per_frame`] does not lower a state count below this value.
const UNREDUCED_STATE_COUNT: usize = 8;

/// The size of one HMM.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
struct HmmTopology {
    /// The number of emitting states.
    state_count: usize,
    /// The number of Gaussians in each state.
    mixture_count: usize,
}

/// One trained HMM, alone in its model set.
struct TrainedHmm {
    model_set: ModelSet,
    topology: HmmTopology,
    /// The number of examples that have at least as many frames as the HMM has states.
    example_count: usize,
    history: TrainingHistory,
}

/// Trains HMMs that share a feature kind and a variance floor.
pub(super) struct GmmHmmTrainer<'a> {
    empty_set: ModelSet,
    settings: &'a HmmSettings,
    defaults: HmmDefaults,
}

impl<'a> GmmHmmTrainer<'a> {
    /// Computes the variance floor of `empty_set` from all frames of `chunks`.
    pub fn new(
        mut empty_set: ModelSet,
        chunks: &[Chunk],
        settings: &'a HmmSettings,
        defaults: HmmDefaults,
    ) -> Self {
        let sequences = chunks.iter().map(|chunk| chunk.get_gmm_frames(0..chunk.frame_count()));
        let fraction = settings.variance_floor.unwrap_or(DEFAULT_VARIANCE_FLOOR);
        empty_set.variance_floor =
            Some(compute_variance_floor(sequences, empty_set.dimension, fraction));
        Self { empty_set, settings, defaults }
    }

    /// Returns the HMM of each label in order, then that of the background. Masks unlabelled song
    /// in `chunks`, and records the HMMs and their fit in `summary`.
    pub fn fit(
        &self,
        inventory: &LabelInventory,
        step_seconds: f64,
        chunks: &mut [Chunk],
        monitor: &Monitor,
        summary: &mut Summary,
    ) -> Result<ModelSet> {
        let labels = &inventory.labels;
        let steps = monitor.start_stage(TrainingStage::HmmTraining, labels.len())?;
        let fit_label = |(label_index, label): (usize, &String)| {
            let topology = self.select_topology(inventory, label_index, step_seconds);
            let hmm =
                self.fit_hmm(label, topology, chunks, |chunk| chunk.iter_examples(label_index))?;
            steps.complete_step().map(|()| hmm)
        };
        let (syllables, background) = rayon::join(
            || labels.par_iter().enumerate().map(fit_label).collect::<Result<Vec<_>>>(),
            || self.fit_background(chunks),
        );
        let (syllables, mut background) = (syllables?, background?);
        if let Some(index) = syllables.iter().position(|hmm| hmm.example_count == 0) {
            let label = &labels[index];
            return Err(Error::new(format!(
                "no example of `{label}` lies within its recording and outside other labels"
            ))
            .remedy("check that its times are in seconds, or drop the label with hlabel"));
        }
        let masked_lengths =
            mask_unlabelled_song(&self.merge_hmms(&syllables, &background), chunks)?;
        if !masked_lengths.is_empty() {
            background = self.fit_background(chunks)?;
        }

        summary.masked_segment_count = masked_lengths.len();
        summary.masked_seconds = masked_lengths.iter().sum::<usize>() as f64 * step_seconds;
        for (index, hmm) in syllables.iter().chain([&background]).enumerate() {
            summary.hmms.push(HmmSummary {
                label: labels.get(index).cloned(),
                example_count: hmm.example_count,
                median_seconds: (index < labels.len())
                    .then(|| inventory.get_duration_quantile(index, 0.5)),
                state_count: hmm.topology.state_count,
                mixture_count: hmm.topology.mixture_count,
            });
        }
        let histories = || syllables.iter().chain([&background]).map(|hmm| &hmm.history);
        summary.viterbi_log_likelihoods =
            pool_log_likelihoods(histories().map(|history| &history.viterbi[..]).collect());
        summary.baum_welch_log_likelihoods =
            pool_log_likelihoods(histories().map(|history| &history.baum_welch[..]).collect());
        Ok(self.merge_hmms(&syllables, &background))
    }

    fn select_topology(
        &self,
        inventory: &LabelInventory,
        label_index: usize,
        step_seconds: f64,
    ) -> HmmTopology {
        let (settings, defaults) = (self.settings, &self.defaults);
        let get_duration = |quantile| inventory.get_duration_quantile(label_index, quantile);
        let state_seconds = settings.ms_per_state.map_or(2.0 * step_seconds, |ms| ms / 1000.0);
        let default_count = ((get_duration(0.5) / state_seconds).round() as usize)
            .clamp(3, defaults.max_state_count);
        let short_frames = (get_duration(defaults.duration_limit_quantile) / step_seconds) as usize;
        let max_count = ((defaults.max_states_per_frame * short_frames as f64) as usize)
            .max(short_frames.min(UNREDUCED_STATE_COUNT));
        HmmTopology {
            state_count: settings.states.unwrap_or(default_count).min(max_count).max(1),
            mixture_count: settings.mixtures.unwrap_or(defaults.mixture_count),
        }
    }

    fn fit_background(&self, chunks: &[Chunk]) -> Result<TrainedHmm> {
        let topology = HmmTopology {
            state_count: self.defaults.background_state_count,
            mixture_count: self.settings.background_mixtures.unwrap_or(DEFAULT_BACKGROUND_MIXTURES),
        };
        self.fit_hmm(BACKGROUND, topology, chunks, Chunk::iter_background)
    }

    /// Trains the HMM `name` on the frame ranges that `iter_examples` yields for each chunk.
    fn fit_hmm<'c, I: Iterator<Item = Range<usize>>>(
        &self,
        name: &str,
        mut topology: HmmTopology,
        chunks: &'c [Chunk],
        iter_examples: impl Fn(&'c Chunk) -> I,
    ) -> Result<TrainedHmm> {
        // An HMM has no path through fewer frames than it has states.
        let max_length = chunks.iter().flat_map(&iter_examples).map(|frames| frames.len()).max();
        topology.state_count = topology.state_count.min(max_length.unwrap_or(1));
        let mut sequences = SequenceSet::new(self.empty_set.dimension);
        for chunk in chunks {
            for frames in iter_examples(chunk).filter(|frames| frames.len() >= topology.state_count)
            {
                sequences.push(chunk.get_gmm_frames(frames));
            }
        }
        let mut model_set = self.empty_set.clone();
        let hmm_index = model_set.add_left_to_right_hmm(name, topology.state_count);
        let max_iterations = self.settings.passes.unwrap_or(self.defaults.max_iterations);
        let history =
            fit_hmm(&mut model_set, hmm_index, &sequences, topology.mixture_count, max_iterations)?;
        Ok(TrainedHmm { model_set, topology, example_count: sequences.len(), history })
    }

    fn merge_hmms(&self, syllables: &[TrainedHmm], background: &TrainedHmm) -> ModelSet {
        let mut model_set = self.empty_set.clone();
        syllables
            .iter()
            .chain([background])
            .for_each(|hmm| model_set.append(hmm.model_set.clone()));
        model_set
    }
}

/// Returns the log-likelihood per frame of each iteration, pooled over the `histories` of all
/// HMMs. An HMM that has converged contributes its last iteration.
fn pool_log_likelihoods(histories: Vec<&[IterationStats]>) -> Vec<f64> {
    let iteration_count = histories.iter().map(|history| history.len()).max().unwrap_or(0);
    let pool_iteration = |iteration: usize| {
        let stats =
            histories.iter().filter_map(|history| history.get(iteration).or(history.last()));
        let frame_count: usize = stats.clone().map(|stats| stats.frame_count).sum();
        stats.map(|stats| stats.log_likelihood).sum::<f64>() / frame_count.max(1) as f64
    };
    (0..iteration_count).map(pool_iteration).collect()
}
