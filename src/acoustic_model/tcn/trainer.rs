//! The configuration of the TCN acoustic model and the steps of its training.

use std::sync::Arc;

use serde::Deserialize;

use super::optimisation::{Optimisation, ROUND_FRAMES};
use super::segment_features::OutputLayout;
use super::tuning::tune_on_held_out_data;
use super::{KIND, TcnAcousticModel, TcnParameters};
use crate::acoustic_model::augmentation::SpectrogramDataset;
use crate::acoustic_model::log_mel::LogMelProjection;
use crate::acoustic_model::{
    AcousticModelFit, AcousticModelReport, AcousticModelTrainer, AlignedDataset, FeatureTransform,
    HmmDefaults,
};
use crate::corpus::Recording;
use crate::features::{FeatureSettings, FrontEnd};
use crate::grammar::{DecodingWeights, LanguageModelKind};
use crate::math::neural::{Tcn, TcnShape};
use crate::progress::Monitor;
use crate::settings::{Settings, check_range};
use crate::{Error, Result};

const FILTER_COUNT: usize = 16;
const TEMPORAL_LAYER_COUNT: i32 = 4;

/// The trainer of the default hybrid HMM/TCN model. Unset values are chosen from the data.
#[derive(Debug, Clone, Default, PartialEq, Eq, Deserialize)]
#[serde(default)]
pub struct TcnTrainer {
    /// The number of units in each temporal layer, from 8 to 4096.
    pub hidden_units: Option<usize>,
    /// The number of augmented frames to train on, in place of stopping by the held-out loss.
    pub training_frames: Option<usize>,
}

impl TcnTrainer {
    pub(super) fn from_settings(settings: &Settings) -> Result<Self> {
        let trainer: Self = settings.group()?;
        trainer.validate()?;
        Ok(trainer)
    }

    fn validate(&self) -> Result<()> {
        check_range("hidden_units", self.hidden_units, 8..=4096)?;
        check_range("training_frames", self.training_frames, 1..=1_000_000_000)
    }

    fn select_shape(&self, dataset: &SpectrogramDataset) -> TcnShape {
        let class_count = dataset.unknown_target() as usize + 1;
        // The context grows with the syllables: its last dilation is a third of their median length.
        let growth = (dataset.compute_median_length() as f32 / 3.0).cbrt().clamp(1.3, 3.0);
        let dilations =
            (0..TEMPORAL_LAYER_COUNT).map(|layer| growth.powi(layer).round() as usize).collect();
        TcnShape {
            channel_count: dataset.spectrogram.channel_count,
            filter_count: FILTER_COUNT,
            unit_count: self.hidden_units.unwrap_or(if class_count > 400 { 128 } else { 64 }),
            dilations,
            class_count,
        }
    }
}

impl AcousticModelTrainer for TcnTrainer {
    fn kind(&self) -> &'static str {
        KIND.name
    }

    /// The GMMs only align the data and detect unlabelled song, so small ones suffice.
    fn hmm_defaults(&self) -> HmmDefaults {
        HmmDefaults {
            mixture_count: 1,
            background_state_count: 1,
            max_iterations: 2,
            max_state_count: 32,
            duration_limit_quantile: 0.02,
            max_states_per_frame: 0.7,
            language_model: LanguageModelKind::Ngram,
            weights: DecodingWeights { language_scale: 3.0, insertion_bonus: 2.0 },
        }
    }

    fn select_front_end(
        &self,
        settings: &FeatureSettings,
        recordings: &[Recording],
    ) -> Result<FrontEnd> {
        FrontEnd::choose_log_mel(settings, recordings)
    }

    fn supports_front_end(&self, front_end: &FrontEnd) -> bool {
        LogMelProjection::from_front_end(front_end).is_some()
    }

    fn create_gmm_transform(&self, front_end: &FrontEnd) -> Option<FeatureTransform> {
        LogMelProjection::from_front_end(front_end).map(LogMelProjection::into_cepstral_transform)
    }

    fn describe_underfitting_remedy(&self) -> &'static str {
        "more `training_frames`, `--set acoustic_model=gmm`"
    }

    fn fit(&self, dataset: AlignedDataset, monitor: &Monitor) -> Result<AcousticModelFit> {
        self.validate()?;
        let targets = dataset.align_states()?;
        let AlignedDataset { context, weights, chunks, seed } = dataset;
        let projection = LogMelProjection::from_front_end(context.front_end).ok_or_else(|| {
            Error::usage(format!("the network cannot use {} features", context.front_end.kind()))
        })?;
        let dataset =
            SpectrogramDataset::new(chunks, targets, &projection, context.front_end.centres_hz());
        let shape = self.select_shape(&dataset);
        let (layer_count, unit_count) = (shape.dilations.len(), shape.unit_count);
        let network = Tcn::new(shape, &mut seed.create_rng(0));
        let mut optimisation =
            Optimisation::new(network, &dataset, self.training_frames, seed, monitor)?;
        optimisation.train_until_converged()?;
        let layout = OutputLayout {
            label_targets: dataset.label_targets.clone(),
            channel_count: projection.channel_count(),
        };
        let tuned =
            tune_on_held_out_data(context, weights, &layout, &dataset, &optimisation, seed)?;
        let (network, losses) = optimisation.finish()?;
        let description = format!(
            "{layer_count} temporal layers of {unit_count} units, trained on {} augmented frames",
            losses.len() * ROUND_FRAMES
        );
        let parameters = TcnParameters {
            network,
            score_offsets: tuned.score_offsets,
            segment_model: Arc::new(tuned.segment_model),
        };
        Ok(AcousticModelFit {
            model: Arc::new(TcnAcousticModel { parameters, projection, layout }),
            weights: tuned.weights,
            report: AcousticModelReport {
                description,
                losses,
                unlabelled_count: dataset.unlabelled_count,
                calibration: Some(tuned.report),
            },
        })
    }
}
