//! The hybrid HMM/TCN acoustic model: a temporal convolutional network estimates state posteriors
//! from log-mel frames that are normalised by the noise floor of each channel.

mod label_statistics;
mod optimisation;
mod rejection;
mod segment_features;
mod trainer;
mod tuning;
mod unknown_runs;

use std::sync::Arc;

use ndarray::Array2;
use serde::{Deserialize, Serialize};

use rejection::{SegmentAssessor, SegmentModel};
use segment_features::OutputLayout;
pub use trainer::TcnTrainer;

use super::log_mel::LogMelProjection;
use super::normalisation::{BandNormaliser, compress_powers};
use super::posteriors::PosteriorScorer;
use super::registry::AcousticModelKind;
use super::{AcousticModel, ConfidenceEstimator, ModelContext, StateScorer};
use crate::Result;
use crate::features::Stage;
use crate::math::neural::{Tcn, TcnStream};
use crate::model_folder::{ModelFolder, ModelWriter};
use crate::settings::keys_of;

/// The stem of the file that holds [`TcnParameters`].
const PARAMETER_FILE: &str = "emissions";

pub(super) const KIND: AcousticModelKind = AcousticModelKind {
    name: "tcn",
    list_setting_keys: keys_of::<TcnTrainer>,
    create_trainer: Some(|settings| Ok(Arc::new(TcnTrainer::from_settings(settings)?))),
    load_model,
};

/// The stored parameters. The network has one class for each state of each label, then one for the
/// background and one for unknown syllables.
#[derive(Debug, Serialize, Deserialize)]
struct TcnParameters {
    network: Tcn,
    /// For each class, the score that is added to its log posterior.
    score_offsets: Vec<f32>,
    segment_model: Arc<SegmentModel>,
}

#[derive(Debug)]
struct TcnAcousticModel {
    parameters: TcnParameters,
    projection: LogMelProjection,
    layout: OutputLayout,
}

fn load_model(directory: &ModelFolder, context: ModelContext) -> Result<Arc<dyn AcousticModel>> {
    let parameters: TcnParameters = directory.get_json(PARAMETER_FILE)?;
    let projection = LogMelProjection::from_front_end(context.front_end).ok_or_else(|| {
        directory.damaged(format!("the network cannot use {} features", context.front_end.kind()))
    })?;
    let (shape, class_count) = (parameters.network.shape(), context.list_states().len() + 1);
    for (quantity, actual, expected) in [
        ("channels", shape.channel_count, projection.channel_count()),
        ("classes", shape.class_count, class_count),
        ("score offsets", parameters.score_offsets.len(), class_count),
        (
            "labels with templates",
            parameters.segment_model.count_labels(shape.channel_count),
            context.labels.len(),
        ),
    ] {
        if actual != expected {
            return Err(directory.damaged(format!(
                "the network has {actual} {quantity}, and its features and HMMs require {expected}"
            )));
        }
    }
    let layout = OutputLayout {
        label_targets: context.list_label_targets(),
        channel_count: shape.channel_count,
    };
    Ok(Arc::new(TcnAcousticModel { parameters, projection, layout }))
}

/// Creates the scorer of `states`, in which an unknown syllable is decoded as background.
fn create_scorer(
    context: ModelContext,
    states: &[usize],
    layout: &OutputLayout,
    score_offsets: &[f32],
) -> PosteriorScorer {
    PosteriorScorer::new(context, states, score_offsets, layout.row_length())
        .with_unknown_class(layout.unknown_target())
}

impl AcousticModel for TcnAcousticModel {
    fn kind(&self) -> &'static str {
        KIND.name
    }

    fn output_dimension(&self) -> usize {
        self.layout.row_length()
    }

    fn create_stage(self: Arc<Self>) -> Option<Box<dyn Stage>> {
        Some(Box::new(PosteriorStage {
            model: self,
            normaliser: BandNormaliser::default(),
            inference: Inference::default(),
        }))
    }

    fn create_scorer(
        &self,
        context: ModelContext,
        states: &[usize],
    ) -> Result<Box<dyn StateScorer>> {
        Ok(Box::new(create_scorer(context, states, &self.layout, &self.parameters.score_offsets)))
    }

    fn create_confidence_estimator(&self) -> Option<Box<dyn ConfidenceEstimator>> {
        let model = Arc::clone(&self.parameters.segment_model);
        Some(Box::new(SegmentAssessor::new(model, self.layout.clone())))
    }

    fn save(&self, writer: &mut ModelWriter) -> Result<()> {
        writer.put_json(PARAMETER_FILE, &self.parameters)
    }
}

/// The state of the map from normalised powers to output frames on one stream.
#[derive(Default)]
struct Inference {
    stream: TcnStream,
    /// The row-major inputs of the frames whose log posteriors are not complete.
    pending_inputs: Vec<f32>,
}

impl Inference {
    /// Consumes the row-major `powers` and returns the output frames that are now complete.
    fn process_powers(&mut self, network: &Tcn, powers: Vec<f32>, is_last: bool) -> Array2<f32> {
        let (inputs, shape, mut log_posteriors) =
            (compress_powers(powers), network.shape(), Vec::new());
        self.stream.process_frames(network, &inputs, is_last, &mut log_posteriors);
        self.pending_inputs.extend_from_slice(&inputs);
        let dimensions =
            (log_posteriors.len() / shape.class_count, shape.class_count + shape.channel_count);
        let mut values = Vec::with_capacity(dimensions.0 * dimensions.1);
        let input_rows = self.pending_inputs.chunks_exact(shape.channel_count);
        for (log_posteriors, inputs) in
            log_posteriors.chunks_exact(shape.class_count).zip(input_rows)
        {
            values.extend_from_slice(log_posteriors);
            values.extend_from_slice(inputs);
        }
        self.pending_inputs.drain(..dimensions.0 * shape.channel_count);
        Array2::from_shape_vec(dimensions, values).expect("the values fill whole rows")
    }
}

/// The stage from feature frames to output frames.
struct PosteriorStage {
    model: Arc<TcnAcousticModel>,
    normaliser: BandNormaliser,
    inference: Inference,
}

impl Stage for PosteriorStage {
    fn process(&mut self, features: Array2<f32>, is_last: bool) -> Array2<f32> {
        let log_mel = self.model.projection.project_frames(features.view());
        let powers = self.normaliser.process(log_mel, is_last).into_raw_vec_and_offset().0;
        self.inference.process_powers(&self.model.parameters.network, powers, is_last)
    }
}
