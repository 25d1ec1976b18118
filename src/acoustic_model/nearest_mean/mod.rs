//! A minimal acoustic model, compiled only for tests, that is also the template for a new one.
//!
//! It scores a state by the squared Euclidean distance from the mean of its aligned frames. The
//! conformance tests train, store and decode with it, and only the registry refers to it.

use std::sync::Arc;

use ndarray::{Array2, Axis};
use serde::{Deserialize, Serialize};

use super::registry::AcousticModelKind;
use super::{
    AcousticModel, AcousticModelFit, AcousticModelReport, AcousticModelTrainer, AlignedDataset,
    GmmTrainer, HmmDefaults, ModelContext, StateScorer,
};
use crate::Result;
use crate::hmm::LogLikelihoods;
use crate::model_folder::ModelWriter;
use crate::progress::Monitor;
use crate::settings::keys_of;

const PARAMETER_FILE: &str = "state_means";

pub(super) const KIND: AcousticModelKind = AcousticModelKind {
    name: "nearest_mean",
    list_setting_keys: keys_of::<NearestMeanTrainer>,
    create_trainer: Some(|settings| Ok(Arc::new(settings.group::<NearestMeanTrainer>()?))),
    load_model: |directory, _| Ok(Arc::new(directory.get_json::<NearestMean>(PARAMETER_FILE)?)),
};

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
struct NearestMeanTrainer {
    /// The factor on the squared distances.
    distance_scale: Option<f32>,
}

impl AcousticModelTrainer for NearestMeanTrainer {
    fn kind(&self) -> &'static str {
        KIND.name
    }

    fn hmm_defaults(&self) -> HmmDefaults {
        HmmDefaults { background_state_count: 1, ..GmmTrainer.hmm_defaults() }
    }

    fn fit(&self, dataset: AlignedDataset, _: &Monitor) -> Result<AcousticModelFit> {
        let state_count = dataset.context.list_states().len();
        let mut sums = Array2::zeros((state_count, dataset.context.front_end.dimension()));
        let mut counts = Array2::from_elem((state_count, 1), f32::EPSILON);
        for (chunk, targets) in dataset.chunks.iter().zip(dataset.align_states()?.frame_targets) {
            for (frame, target) in chunk.features.rows().into_iter().zip(targets) {
                let Some(target) = target else { continue };
                sums.row_mut(target as usize).scaled_add(1.0, &frame);
                counts[(target as usize, 0)] += 1.0;
            }
        }
        let model = NearestMean { means: sums / counts, scale: self.distance_scale.unwrap_or(0.1) };
        Ok(AcousticModelFit {
            model: Arc::new(model),
            weights: dataset.weights.initial,
            report: AcousticModelReport::default(),
        })
    }
}

#[derive(Debug, Serialize, Deserialize)]
struct NearestMean {
    /// States x feature dimension.
    means: Array2<f32>,
    scale: f32,
}

impl AcousticModel for NearestMean {
    fn kind(&self) -> &'static str {
        KIND.name
    }

    fn output_dimension(&self) -> usize {
        self.means.ncols()
    }

    fn create_scorer(
        &self,
        context: ModelContext,
        states: &[usize],
    ) -> Result<Box<dyn StateScorer>> {
        let means = self.means.select(Axis(0), &context.map_states_to_targets(states));
        Ok(Box::new(Self { means, scale: self.scale }))
    }

    fn save(&self, writer: &mut ModelWriter) -> Result<()> {
        writer.put_json(PARAMETER_FILE, self)
    }
}

impl StateScorer for NearestMean {
    fn score_frames(&self, output_frames: &[f32], scores: &mut LogLikelihoods) {
        let frames = output_frames.chunks_exact(self.means.ncols());
        scores.resize(frames.len(), self.means.nrows());
        for (frame_index, frame) in frames.enumerate() {
            for (score, mean) in scores.row_mut(frame_index).iter_mut().zip(self.means.rows()) {
                let distance: f32 = mean.iter().zip(frame).map(|(m, x)| (x - m).powi(2)).sum();
                *score = -self.scale * distance;
            }
        }
    }
}
