//! The GMM-HMMs that serve only to align weak labels: embedded training, alignment and resizing.

use rayon::prelude::*;

use crate::grammar::{BACKGROUND, GAP, Lexicon, WordNetwork, is_syllable};
use crate::hmm::train::embedded::{Accumulator, BeamRetry, accumulate_stats};
use crate::hmm::train::{SequenceSet, isolated};
use crate::hmm::{
    Aligner, Covariance, GraphOptions, LogLikelihoods, ModelSet, PrecomputedGaussians, Pruning,
    StateGraph, SufficientStats, TracebackLevel, UpdateOptions, WordSpan,
};
use crate::{Result, limits};

/// The first HMMs of the model set, with one state each. The syllable HMMs follow.
const SILENCE_LABELS: [&str; 2] = [GAP, BACKGROUND];
/// The penalty in nats for a syllable state on a silent frame or a silence state on an active one.
const VAD_MISMATCH_PENALTY: f32 = 30.0;
const PRUNING: Pruning = Pruning { beam: 300.0, min_posterior: 0.01 };
const BEAM_RETRY: BeamRetry = BeamRetry { increment: 3000.0, max_beam: 3300.0 };
/// The minimum variance, as a fraction of the variance of all frames.
const VARIANCE_FLOOR: f32 = 0.01;
pub(super) const FRAMES_PER_STATE: usize = 2;

/// Consecutive frames with the word network of their possible label sequences.
pub(super) struct Utterance<'a> {
    /// Row-major: frames x dimension.
    pub frames: &'a [f32],
    /// For each frame, whether voice activity detection classifies it as silent.
    pub is_silent: &'a [bool],
    pub network: &'a WordNetwork,
}

/// The state scores that a search or an E-step uses.
#[derive(Debug, Clone, Copy)]
pub(super) enum ScoreMode {
    /// The log-likelihoods minus `VAD_MISMATCH_PENALTY`, multiplied by `acoustic_scale`.
    Annealed { acoustic_scale: f32 },
    /// The log-likelihoods.
    Plain,
}

/// The fit of a model to all utterances. It is ordered by aligned utterances, then likelihood.
#[derive(Debug, Clone, Copy, Default, PartialEq, PartialOrd)]
pub(super) struct TotalLikelihood {
    aligned_count: usize,
    log_likelihood: f64,
}

#[derive(Debug, Clone)]
pub(super) struct BootstrapModel {
    model_set: ModelSet,
    lexicon: Lexicon,
}

fn create_update_options() -> UpdateOptions {
    UpdateOptions { min_weight: 1e-3, ..UpdateOptions::default() }
}

impl BootstrapModel {
    /// Initialises the silence states to the mean of the silent frames, and the `state_count`
    /// states of each label to the mean of the active frames.
    pub fn from_flat_start(
        empty_set: &ModelSet,
        labels: &[&str],
        state_count: usize,
        utterances: &[Utterance],
    ) -> Self {
        // The states of this model set are the frame classes active (0), silent (1) and all (2).
        const ALL_FRAMES: usize = 2;
        let mut class_set = empty_set.clone();
        class_set.add_left_to_right_hmm("frame classes", 3);
        let mut stats = SufficientStats::new(&class_set);
        for utterance in utterances {
            let frames = utterance.frames.chunks(empty_set.dimension);
            for (frame, &is_silent) in frames.zip(utterance.is_silent) {
                stats.add_frame(&class_set, usize::from(is_silent), 0, frame, 1.0);
                stats.add_frame(&class_set, ALL_FRAMES, 0, frame, 1.0);
            }
        }
        class_set.update_parameters(&stats, &create_update_options());
        let mut model_set = empty_set.clone();
        if let Covariance::Diagonal(variances) = &class_set.covariances[ALL_FRAMES] {
            model_set.variance_floor = Some(variances.iter().map(|v| VARIANCE_FLOOR * v).collect());
        }
        for label in SILENCE_LABELS {
            model_set.add_left_to_right_hmm(label, 1);
        }
        for label in labels {
            model_set.add_left_to_right_hmm(label, state_count);
        }
        for state in 0..model_set.states.len() {
            let class = usize::from(state < SILENCE_LABELS.len());
            model_set.means[state].clone_from(&class_set.means[class]);
            // The global variance, since a class of digital silence has zero variance.
            model_set.covariances[state].clone_from(&class_set.covariances[ALL_FRAMES]);
        }
        let lexicon = Lexicon::from_model_names(model_set.hmms.iter().map(|hmm| &hmm.name));
        Self { model_set, lexicon }
    }

    /// Splits each silence state into `mixture_count` Gaussians, to model non-stationary noise.
    pub fn split_silence_states(&mut self, mixture_count: usize) -> Result<()> {
        (0..SILENCE_LABELS.len())
            .try_for_each(|state| self.model_set.split_components(state, mixture_count))
    }

    /// Returns the number of frames on the shortest path through `network`.
    pub fn count_min_frames(&self, network: &WordNetwork) -> Result<usize> {
        Ok(self
            .compile_graph(network, TracebackLevel::NoBoundaries)?
            .min_frame_count()
            .unwrap_or(0))
    }

    /// Runs one embedded Baum-Welch iteration and returns the likelihood before its update.
    pub fn run_baum_welch_iteration(
        &mut self,
        utterances: &[Utterance],
        mode: ScoreMode,
    ) -> Result<TotalLikelihood> {
        let accumulate = |utterance: &Utterance, accumulator: &mut Accumulator| {
            let graph = self.compile_graph(utterance.network, TracebackLevel::NoBoundaries)?;
            let rescale =
                |scores: &LogLikelihoods| mode.rescale_scores(&graph, utterance.is_silent, scores);
            accumulator.add_rescored_utterance(&graph, utterance.frames, rescale)
        };
        let (stats, _) =
            accumulate_stats(&self.model_set, utterances, (PRUNING, BEAM_RETRY), accumulate)?;
        self.model_set.update_parameters(&stats, &create_update_options());
        Ok(TotalLikelihood {
            aligned_count: stats.sequence_count,
            log_likelihood: stats.log_likelihood,
        })
    }

    /// Reinitialises each syllable HMM by uniform segmentation of its aligned examples, with one
    /// state for every `FRAMES_PER_STATE` frames of their median length.
    pub fn resize_hmms(&mut self, utterances: &[Utterance]) -> Result<()> {
        let (densities, dimension) = (self.compute_densities()?, self.model_set.dimension);
        let mode = ScoreMode::Annealed { acoustic_scale: 1.0 };
        let alignments: Vec<_> = (utterances.par_iter())
            .map(|utterance| self.align_syllables(&densities, utterance, mode))
            .collect();
        let model_set = &mut self.model_set;
        let mut examples = vec![SequenceSet::new(dimension); model_set.hmms.len()];
        for (utterance, alignment) in utterances.iter().zip(alignments) {
            // An utterance without a path is reported by the final alignment.
            for WordSpan { node, frames, .. } in alignment.into_iter().flatten() {
                let label = utterance.network.nodes[node].as_deref();
                if let Some(hmm_index) = label.and_then(|label| model_set.find_hmm(label)) {
                    let values = frames.start * dimension..frames.end * dimension;
                    examples[hmm_index].push(&utterance.frames[values]);
                }
            }
        }
        for (hmm_index, sequences) in examples.iter().enumerate() {
            let mut lengths: Vec<usize> = sequences.iter().map(|s| s.len() / dimension).collect();
            lengths.sort_unstable();
            let Some(median_length) = lengths.get(lengths.len() / 2) else { continue };
            let state_count = (median_length / FRAMES_PER_STATE).clamp(1, limits::HMM_STATES - 2);
            let name = model_set.hmms[hmm_index].name.clone();
            model_set.add_left_to_right_hmm(&name, state_count);
            model_set.hmms.swap_remove(hmm_index);
            isolated::initialise_uniformly(
                model_set,
                hmm_index,
                sequences,
                &create_update_options(),
            );
        }
        Ok(())
    }

    pub fn compute_densities(&self) -> Result<PrecomputedGaussians> {
        PrecomputedGaussians::new(&self.model_set)
    }

    /// Returns the syllables on the best path through `utterance`.
    pub fn align_syllables(
        &self,
        densities: &PrecomputedGaussians,
        utterance: &Utterance,
        mode: ScoreMode,
    ) -> Result<Vec<WordSpan>> {
        let graph = self.compile_graph(utterance.network, TracebackLevel::Words)?;
        let (aligner, mut scores) =
            (Aligner::new(&self.model_set, densities, graph), LogLikelihoods::default());
        aligner.scorer().compute_log_likelihoods(utterance.frames, &mut scores);
        let scores =
            mode.rescale_scores(aligner.graph(), utterance.is_silent, &scores).unwrap_or(scores);
        let mut words = aligner.align_words_from_scores(&scores)?;
        words.retain(|word| is_syllable(&utterance.network.nodes[word.node]));
        Ok(words)
    }

    fn compile_graph(
        &self,
        network: &WordNetwork,
        traceback_level: TracebackLevel,
    ) -> Result<StateGraph> {
        let options = GraphOptions { traceback_level, ..GraphOptions::default() };
        StateGraph::new(&self.model_set, network, &self.lexicon, &options)
    }
}

impl ScoreMode {
    /// Returns the annealed copy of `scores`, or `None` if they are used unchanged.
    fn rescale_scores(
        self,
        graph: &StateGraph,
        is_silent: &[bool],
        scores: &LogLikelihoods,
    ) -> Option<LogLikelihoods> {
        let Self::Annealed { acoustic_scale } = self else { return None };
        // The penalty of each column on an active frame, and on a silent frame.
        let penalties = [false, true].map(|is_silent| -> Vec<f32> {
            let is_mismatch = |state: usize| is_silent != (state < SILENCE_LABELS.len());
            let states = graph.column_states().iter();
            states.map(|&state| VAD_MISMATCH_PENALTY * f32::from(is_mismatch(state))).collect()
        });
        let mut scores = scores.clone();
        for (frame, &is_silent) in is_silent.iter().enumerate() {
            let penalties = &penalties[usize::from(is_silent)];
            for (score, penalty) in scores.row_mut(frame).iter_mut().zip(penalties) {
                *score = acoustic_scale * (*score - penalty);
            }
        }
        Some(scores)
    }
}
