//! Acoustic models: the part of a recogniser that scores every HMM state in every frame.
//!
//! An [`AcousticModelTrainer`] receives trained GMM-HMMs with the labelled frames and returns an
//! [`AcousticModel`]. Training and decoding use only these two traits. [`TcnTrainer`] trains the
//! default hybrid HMM/TCN model, and [`GmmTrainer`] keeps the GMMs.

mod augmentation;
mod dataset;
mod gmm;
mod hmm_system;
mod log_mel;
mod mlp;
#[cfg(test)]
mod nearest_mean;
mod normalisation;
mod posterior_buffer;
mod posteriors;
mod registry;
mod tcn;
mod templates;
#[cfg(test)]
mod tests;

use std::fmt::Debug;
use std::ops::Range;
use std::sync::Arc;

use ndarray::{Array2, ArrayView2};
use serde::Serialize;

pub use dataset::AlignedDataset;
pub(crate) use dataset::{Chunk, FrameSpan, Seed, WeightConstraints};
pub use gmm::GmmTrainer;
pub(crate) use hmm_system::HmmSystem;
pub use hmm_system::ModelContext;
pub(crate) use registry::{create_trainer, list_setting_keys, load_model, save_model};
pub use tcn::TcnTrainer;

use crate::Result;
use crate::corpus::Recording;
use crate::features::{FeatureSettings, FrontEnd, Stage};
use crate::grammar::{DecodingWeights, LanguageModelKind};
use crate::hmm::LogLikelihoods;
use crate::model_folder::ModelWriter;
use crate::progress::Monitor;

/// A trained acoustic model.
///
/// Decoding has two steps. The stage of [`Self::create_stage`] maps feature frames to *output
/// frames*, such as log posteriors, which do not depend on the decoding graph. A [`StateScorer`]
/// then maps output frames to the log-likelihoods of the states of one graph.
pub trait AcousticModel: Debug + Send + Sync {
    /// Returns the registry name, which `model.toml` stores.
    fn kind(&self) -> &'static str;

    /// Returns the number of values in an output frame.
    fn output_dimension(&self) -> usize;

    /// Creates the stage that maps the feature frames of one recording to output frames, or
    /// `None` if the output frames are the feature frames.
    fn create_stage(self: Arc<Self>) -> Option<Box<dyn Stage>> {
        None
    }

    /// Creates a scorer with one column for each of `states`, which index the states of the HMMs.
    fn create_scorer(
        &self,
        context: ModelContext,
        states: &[usize],
    ) -> Result<Box<dyn StateScorer>>;

    /// Creates the confidence estimator for one recording, or `None` if the model has none.
    fn create_confidence_estimator(&self) -> Option<Box<dyn ConfidenceEstimator>> {
        None
    }

    /// Writes the parameters that the HMM files do not hold.
    fn save(&self, writer: &mut ModelWriter) -> Result<()>;
}

/// Computes state log-likelihoods from output frames.
pub trait StateScorer: Debug + Send + Sync {
    /// Fills `scores` with one row for each row of the row-major `output_frames`.
    fn score_frames(&self, output_frames: &[f32], scores: &mut LogLikelihoods);
}

/// Estimates the confidence of decoded segments from the output frames of one recording.
pub trait ConfidenceEstimator: Send {
    /// Buffers the next row-major `output_frames`, of which the first has the index `first_frame`.
    fn accept_frames(&mut self, first_frame: usize, output_frames: &[f32]);

    /// Releases the frames before `frame_index`, which no later segment contains.
    fn discard_before(&mut self, frame_index: usize);

    /// Assesses the label with the index `label_index` for `frames`.
    fn assess_segment(&mut self, label_index: usize, frames: Range<usize>) -> Assessment;

    /// Returns the syllables of no trained type within `frames`, which were decoded as background.
    /// `is_last` marks the frames that end the recording.
    fn find_unknown_syllables(&self, _frames: Range<usize>, _is_last: bool) -> Vec<Range<usize>> {
        Vec::new()
    }
}

/// The result of [`ConfidenceEstimator::assess_segment`].
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Assessment {
    /// The probability that the label is correct.
    pub confidence: f32,
    /// Whether the segment is too unlike the training examples to keep its label.
    pub is_unknown: bool,
}

/// The configuration and training algorithm of one kind of [`AcousticModel`].
pub trait AcousticModelTrainer: Debug + Send + Sync {
    /// Returns the registry name, which is the value of the setting `acoustic_model`.
    fn kind(&self) -> &'static str;

    /// Returns the defaults for the HMMs and the language model that suit this model.
    fn hmm_defaults(&self) -> HmmDefaults;

    /// Selects the front end for `recordings`, choosing every value that `settings` leave unset.
    fn select_front_end(
        &self,
        settings: &FeatureSettings,
        recordings: &[Recording],
    ) -> Result<FrontEnd> {
        FrontEnd::choose(settings, recordings)
    }

    /// Returns whether the model can use the features of `front_end`. If not, GMMs replace it.
    fn supports_front_end(&self, _front_end: &FrontEnd) -> bool {
        true
    }

    /// Returns the transform from features to the input of the GMM-HMMs that align the training
    /// data, or `None` if they use the features unchanged.
    fn create_gmm_transform(&self, _front_end: &FrontEnd) -> Option<FeatureTransform> {
        None
    }

    /// Returns the settings to try when the model does not recognise its training data, as the
    /// object of "try".
    fn describe_underfitting_remedy(&self) -> &'static str {
        "more `mixtures` or `states`"
    }

    /// Trains the model, reporting its steps to `monitor`.
    fn fit(&self, dataset: AlignedDataset, monitor: &Monitor) -> Result<AcousticModelFit>;
}

/// A map from the features of one chunk (frames x dimension) to as many frames of other features.
pub type FeatureTransform = Box<dyn Fn(ArrayView2<f32>) -> Array2<f32> + Sync>;

/// The defaults of the HMM and language model settings for one kind of acoustic model.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct HmmDefaults {
    /// The number of Gaussians in a syllable state.
    pub mixture_count: usize,
    /// The number of emitting states of the background HMM.
    pub background_state_count: usize,
    /// The maximum number of Viterbi training iterations, and also of Baum-Welch iterations.
    pub max_iterations: usize,
    /// The maximum number of emitting states that the median duration of a label can give.
    pub max_state_count: usize,
    /// The quantile of a label's durations that limits its state count.
    pub duration_limit_quantile: f64,
    /// The maximum number of states for each frame of that duration, at most 1.
    pub max_states_per_frame: f64,
    /// The kind of language model.
    pub language_model: LanguageModelKind,
    /// The language model scale and the insertion score.
    pub weights: DecodingWeights,
}

/// The result of [`AcousticModelTrainer::fit`].
#[derive(Debug)]
pub struct AcousticModelFit {
    /// The trained model.
    pub model: Arc<dyn AcousticModel>,
    /// The decoding weights that suit the model.
    pub weights: DecodingWeights,
    /// The record of its training.
    pub report: AcousticModelReport,
}

/// The record of training an acoustic model.
#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub struct AcousticModelReport {
    /// The architecture and the amount of training, as text; empty for GMMs.
    pub description: String,
    /// The mean training loss of each step, in nats per frame.
    pub losses: Vec<f32>,
    /// The number of unlabelled sounds that recur within song and were trained as `unknown`.
    pub unlabelled_count: usize,
    /// The calibration of confidence, if the model estimates confidence.
    pub calibration: Option<CalibrationReport>,
}

/// The held-out detections to which the confidence model was fitted.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
pub struct CalibrationReport {
    /// The number of detections. With none, the confidence model keeps its prior weights.
    pub detection_count: usize,
    /// The number of detections with an incorrect label.
    pub incorrect_count: usize,
}
