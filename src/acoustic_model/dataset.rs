//! The training data of an acoustic model: labelled chunks and the GMM-HMMs that align them.

use std::ops::Range;

use ndarray::Array2;
use rayon::prelude::*;

use super::ModelContext;
use crate::Result;
use crate::grammar::DecodingWeights;
use crate::hmm::{Aligner, LogLikelihoods, PrecomputedGaussians, StateGraph};
use crate::math::sampling::derive_seed;
use crate::math::{SeededRng, create_rng};

/// The seed of one training run, from which every random stream is derived.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Seed(pub u64);

impl Seed {
    /// Creates the generator of the stream `stream_index`.
    pub fn create_rng(self, stream_index: u64) -> SeededRng {
        create_rng(derive_seed(self.0, stream_index))
    }
}

/// A range of frames within a chunk that is not background.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct FrameSpan {
    pub frames: Range<usize>,
    /// The index of the syllable label, or `None` for frames that are masked from training.
    pub label_index: Option<usize>,
}

/// Consecutive frames of one recording with their labels.
#[derive(Debug, Clone)]
pub(crate) struct Chunk {
    /// The output of the front end: frames x dimension, in standard layout.
    pub features: Array2<f32>,
    /// The input of the GMM-HMMs in the same layout, if it differs from `features`.
    pub gmm_features: Option<Array2<f32>>,
    /// Sorted and disjoint. All other frames are background.
    pub spans: Vec<FrameSpan>,
}

impl Chunk {
    pub fn frame_count(&self) -> usize {
        self.features.nrows()
    }

    /// Returns the input of the GMM-HMMs: frames x dimension.
    pub fn gmm_input(&self) -> &Array2<f32> {
        self.gmm_features.as_ref().unwrap_or(&self.features)
    }

    /// Returns the rows `frames` of [`Self::gmm_input`] in row-major order.
    pub fn get_gmm_frames(&self, frames: Range<usize>) -> &[f32] {
        let (input, dimension) = (self.gmm_input(), self.gmm_input().ncols());
        let values = input.as_slice().expect("chunks are in standard layout");
        &values[frames.start * dimension..frames.end * dimension]
    }

    /// Iterates over the label index and the frames of each syllable.
    pub fn iter_syllables(&self) -> impl Iterator<Item = (usize, Range<usize>)> {
        self.spans.iter().filter_map(|span| Some((span.label_index?, span.frames.clone())))
    }

    /// Iterates over the frames of each syllable with the label `label_index`.
    pub fn iter_examples(&self, label_index: usize) -> impl Iterator<Item = Range<usize>> {
        let spans = self.spans.iter().filter(move |span| span.label_index == Some(label_index));
        spans.map(|span| span.frames.clone())
    }

    /// Iterates over the non-empty frame ranges outside all spans.
    pub fn iter_background(&self) -> impl Iterator<Item = Range<usize>> {
        let starts = [0].into_iter().chain(self.spans.iter().map(|span| span.frames.end));
        let ends = self.spans.iter().map(|span| span.frames.start).chain([self.frame_count()]);
        starts.zip(ends).map(|(start, end)| start..end).filter(|frames| !frames.is_empty())
    }
}

/// The decoding weights from which a trainer starts, and which of them the user has set.
#[derive(Debug, Clone, Copy)]
pub(crate) struct WeightConstraints {
    pub initial: DecodingWeights,
    pub is_scale_fixed: bool,
    pub is_bonus_fixed: bool,
}

/// The input of [`super::AcousticModelTrainer::fit`]: labelled frames with trained GMM-HMMs.
#[derive(Debug)]
pub struct AlignedDataset<'a> {
    /// Its HMMs are those of the labels in order, then the background, then the gap.
    pub(crate) context: ModelContext<'a>,
    pub(crate) weights: WeightConstraints,
    pub(crate) chunks: Vec<Chunk>,
    pub(crate) seed: Seed,
}

/// The frame-level targets of an [`AlignedDataset`].
///
/// A target is a position in [`ModelContext::list_states`]. All background states share the first
/// target after those of the labels.
#[derive(Debug)]
pub(super) struct StateTargets {
    /// For each label, the targets of its states.
    pub label_targets: Vec<Range<usize>>,
    /// For each chunk and frame, the target, or `None` if the frame is masked.
    pub frame_targets: Vec<Vec<Option<u32>>>,
}

impl AlignedDataset<'_> {
    /// Assigns a target to every frame by Viterbi alignment of each syllable with its own HMM.
    pub(super) fn align_states(&self) -> Result<StateTargets> {
        let model_set = &self.context.hmms.model_set;
        let densities = PrecomputedGaussians::new(model_set)?;
        let (mut aligners, label_targets) = (Vec::new(), self.context.list_label_targets());
        let background_target = label_targets.last().map_or(0, |targets| targets.end);
        for label_index in 0..label_targets.len() {
            let graph = StateGraph::from_hmm_sequence(model_set, &[label_index])?;
            aligners.push(Aligner::new(model_set, &densities, graph));
        }
        let align_chunk = |chunk: &Chunk| {
            let mut targets = vec![Some(background_target as u32); chunk.frame_count()];
            chunk.spans.iter().for_each(|span| targets[span.frames.clone()].fill(None));
            let mut scores = LogLikelihoods::default();
            for (label_index, frames) in chunk.iter_syllables() {
                let own_targets = &label_targets[label_index];
                let values = chunk.get_gmm_frames(frames.clone());
                let states = match aligners[label_index].align_states(values, &mut scores) {
                    Ok(path) => path.states,
                    // The example has fewer frames than its HMM has states: segment it uniformly.
                    Err(_) => (0..frames.len())
                        .map(|frame| (2 * frame + 1) * own_targets.len() / (2 * frames.len()))
                        .collect(),
                };
                for (target, state) in targets[frames].iter_mut().zip(states) {
                    *target = Some((own_targets.start + state) as u32);
                }
            }
            targets
        };
        let frame_targets = self.chunks.par_iter().map(align_chunk).collect();
        Ok(StateTargets { label_targets, frame_targets })
    }
}
