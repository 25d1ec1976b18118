//! The GMM acoustic model: the Gaussian mixtures of the HMMs score their own states.

mod confidence;

use std::sync::Arc;

use super::registry::AcousticModelKind;
use super::{
    AcousticModel, AcousticModelFit, AcousticModelReport, AcousticModelTrainer, AlignedDataset,
    ConfidenceEstimator, HmmDefaults, ModelContext, StateScorer,
};
use crate::grammar::{DecodingWeights, LanguageModelKind};
use crate::hmm::{GmmScorer, LogLikelihoods, PrecomputedGaussians};
use crate::model_folder::{ModelFolder, ModelWriter};
use crate::progress::Monitor;
use crate::{Result, limits};
use confidence::{LabelScorer, LikelihoodConfidenceEstimator};

pub(super) const KIND: AcousticModelKind = AcousticModelKind {
    name: "gmm",
    list_setting_keys: || &[],
    create_trainer: Some(|_| Ok(Arc::new(GmmTrainer))),
    load_model,
};

/// Keeps the GMM-HMMs as the acoustic model, so that HTK's HVite can decode with the model.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct GmmTrainer;

impl AcousticModelTrainer for GmmTrainer {
    fn kind(&self) -> &'static str {
        KIND.name
    }

    fn hmm_defaults(&self) -> HmmDefaults {
        HmmDefaults {
            mixture_count: 2,
            background_state_count: 3,
            max_iterations: 5,
            max_state_count: limits::HMM_STATES - 2,
            duration_limit_quantile: 0.5,
            max_states_per_frame: 1.0,
            language_model: LanguageModelKind::Bigram,
            weights: DecodingWeights { language_scale: 10.0, insertion_bonus: 0.0 },
        }
    }

    fn fit(&self, dataset: AlignedDataset, _: &Monitor) -> Result<AcousticModelFit> {
        let model = GmmAcousticModel::new(dataset.context)?;
        Ok(AcousticModelFit {
            model: Arc::new(model),
            weights: dataset.weights.initial,
            report: AcousticModelReport::default(),
        })
    }
}

/// The model has no parameters of its own: they are in the HMMs.
#[derive(Debug)]
struct GmmAcousticModel {
    dimension: usize,
    label_scorer: Arc<LabelScorer>,
}

impl GmmAcousticModel {
    fn new(context: ModelContext) -> Result<Self> {
        let label_scorer = Arc::new(LabelScorer::new(context)?);
        Ok(Self { dimension: context.front_end.dimension(), label_scorer })
    }
}

fn load_model(directory: &ModelFolder, context: ModelContext) -> Result<Arc<dyn AcousticModel>> {
    let (hmm_dimension, dimension) =
        (context.hmms.model_set.dimension, context.front_end.dimension());
    if hmm_dimension != dimension {
        return Err(directory.damaged(format!(
            "HMM dimension {hmm_dimension} does not match feature dimension {dimension}"
        )));
    }
    Ok(Arc::new(GmmAcousticModel::new(context)?))
}

impl AcousticModel for GmmAcousticModel {
    fn kind(&self) -> &'static str {
        KIND.name
    }

    fn output_dimension(&self) -> usize {
        self.dimension
    }

    fn create_scorer(
        &self,
        context: ModelContext,
        states: &[usize],
    ) -> Result<Box<dyn StateScorer>> {
        let model_set = &context.hmms.model_set;
        Ok(Box::new(GmmScorer::new(model_set, &PrecomputedGaussians::new(model_set)?, states)))
    }

    fn create_confidence_estimator(&self) -> Option<Box<dyn ConfidenceEstimator>> {
        Some(Box::new(LikelihoodConfidenceEstimator::new(Arc::clone(&self.label_scorer))))
    }

    fn save(&self, _: &mut ModelWriter) -> Result<()> {
        Ok(())
    }
}

impl StateScorer for GmmScorer {
    fn score_frames(&self, output_frames: &[f32], scores: &mut LogLikelihoods) {
        self.compute_log_likelihoods(output_frames, scores);
    }
}
