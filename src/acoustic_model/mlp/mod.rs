//! The neural acoustic model of format version 1, which is loaded and never trained: a multilayer
//! perceptron estimates state posteriors from spliced, gain-normalised log-mel frames.

mod confidence;
mod normalisation;
mod splicing;

use std::ops::Range;
use std::sync::Arc;

use ndarray::{Array2, ArrayView2, Axis};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use confidence::PosteriorConfidenceEstimator;
use normalisation::NoiseFloorNormaliser;
use splicing::FrameSplicer;

use super::log_mel::LogMelProjection;
use super::posteriors::PosteriorScorer;
use super::registry::AcousticModelKind;
use super::{AcousticModel, ConfidenceEstimator, ModelContext, StateScorer};
use crate::Result;
use crate::features::{ContextBuffer, Stage};
use crate::math::neural::{Mlp, Workspace};
use crate::model_folder::{ModelFolder, ModelWriter};

/// The stem of the file that holds [`MlpParameters`].
const PARAMETER_FILE: &str = "emissions";
/// The number of frames in one forward pass.
const BATCH_FRAMES: usize = 96;

pub(super) const KIND: AcousticModelKind =
    AcousticModelKind { name: "mlp", list_setting_keys: || &[], create_trainer: None, load_model };

/// The stored parameters. The MLP has one output for each state of each label, then one for the
/// background.
#[derive(Debug, Serialize, Deserialize)]
struct MlpParameters {
    #[serde(rename = "context")]
    splicer: FrameSplicer,
    #[serde(rename = "network")]
    mlp: Mlp,
    /// For each label, the outputs of its states.
    #[serde(rename = "outputs")]
    label_targets: Vec<Range<usize>>,
    /// For each output, its scaled negative log prior.
    #[serde(rename = "biases")]
    log_prior_offsets: Vec<f32>,
    #[serde(rename = "calibration")]
    confidence_weights: [f64; 4],
}

impl MlpParameters {
    /// Returns the log posteriors (frames x targets) of the rows of `normalised` that have full
    /// context on both sides. `normalised` must be in standard layout.
    fn compute_log_posteriors(&self, normalised: ArrayView2<f32>) -> Array2<f32> {
        let values = normalised.to_slice().expect("normalised frames are in standard layout");
        let (row_length, target_count) = (normalised.ncols(), self.mlp.output_dimension());
        let frame_count = normalised.nrows().saturating_sub(2 * self.splicer.context_width());
        let mut log_posteriors = Array2::zeros((frame_count, target_count));
        let batches: Vec<_> = log_posteriors.axis_chunks_iter_mut(Axis(0), BATCH_FRAMES).collect();
        let batches = batches.into_par_iter().enumerate().with_min_len(8);
        batches.for_each_init(Workspace::default, |workspace, (batch_index, mut output)| {
            let inputs = workspace.prepare_inputs(output.nrows(), self.mlp.input_dimension());
            for (frame, row) in (batch_index * BATCH_FRAMES..).zip(inputs.padded_rows_mut()) {
                self.splicer.splice_frames(&values[frame * row_length..], row_length - 1, row);
            }
            let padded_rows = self.mlp.compute_log_softmax(workspace).padded_rows();
            let output = output.as_slice_mut().expect("a batch of rows is contiguous");
            for (row, padded_row) in output.chunks_exact_mut(target_count).zip(padded_rows) {
                row.copy_from_slice(&padded_row[..target_count]);
            }
        });
        log_posteriors
    }
}

#[derive(Debug)]
struct MlpAcousticModel {
    parameters: MlpParameters,
    projection: LogMelProjection,
}

fn load_model(directory: &ModelFolder, context: ModelContext) -> Result<Arc<dyn AcousticModel>> {
    let parameters: MlpParameters = directory.get_json(PARAMETER_FILE)?;
    let projection = LogMelProjection::from_front_end(context.front_end).ok_or_else(|| {
        directory.damaged(format!("the MLP cannot use {} features", context.front_end.kind()))
    })?;
    let MlpParameters { splicer, mlp, label_targets, .. } = &parameters;
    let spliced_dimension = splicer.output_dimension(projection.channel_count());
    for (quantity, actual, expected) in [
        ("inputs", mlp.input_dimension(), spliced_dimension),
        ("outputs", mlp.output_dimension(), context.list_states().len()),
        ("labels", label_targets.len(), context.labels.len()),
    ] {
        if actual != expected {
            return Err(directory.damaged(format!(
                "the MLP has {actual} {quantity}, and its features and HMMs require {expected}"
            )));
        }
    }
    Ok(Arc::new(MlpAcousticModel { parameters, projection }))
}

impl AcousticModel for MlpAcousticModel {
    fn kind(&self) -> &'static str {
        KIND.name
    }

    fn output_dimension(&self) -> usize {
        self.parameters.mlp.output_dimension()
    }

    fn create_stage(self: Arc<Self>) -> Option<Box<dyn Stage>> {
        Some(Box::new(PosteriorStage {
            normaliser: NoiseFloorNormaliser::new(),
            context_buffer: ContextBuffer::new(self.parameters.splicer.context_width()),
            model: self,
        }))
    }

    fn create_scorer(
        &self,
        context: ModelContext,
        states: &[usize],
    ) -> Result<Box<dyn StateScorer>> {
        let offsets = &self.parameters.log_prior_offsets;
        Ok(Box::new(PosteriorScorer::new(context, states, offsets, self.output_dimension())))
    }

    fn create_confidence_estimator(&self) -> Option<Box<dyn ConfidenceEstimator>> {
        let MlpParameters { confidence_weights, label_targets, .. } = &self.parameters;
        Some(Box::new(PosteriorConfidenceEstimator::new(
            *confidence_weights,
            label_targets.clone(),
        )))
    }

    fn save(&self, writer: &mut ModelWriter) -> Result<()> {
        writer.put_json(PARAMETER_FILE, &self.parameters)
    }
}

/// The stage from feature frames to state log posteriors.
struct PosteriorStage {
    model: Arc<MlpAcousticModel>,
    normaliser: NoiseFloorNormaliser,
    context_buffer: ContextBuffer,
}

impl Stage for PosteriorStage {
    fn process(&mut self, features: Array2<f32>, is_last: bool) -> Array2<f32> {
        let log_mel = self.model.projection.project_frames(features.view());
        let normalised = self.normaliser.process(log_mel, is_last);
        let padded = self.context_buffer.extend(normalised.view(), is_last);
        self.model.parameters.compute_log_posteriors(padded)
    }
}
