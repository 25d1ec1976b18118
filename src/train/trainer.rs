//! The main entry of training: from recordings to a [`Recogniser`].

use std::sync::Arc;

use rayon::prelude::*;

use super::alignment::{self, Alignments, SongSupervision, Timed};
use super::gmm_hmm::GmmHmmTrainer;
use super::inventory::LabelInventory;
use super::language_model::GapStatistics;
use super::self_check::CheckSample;
use super::{Summary, TrainerConfig, chunks};
use crate::Result;
use crate::acoustic_model::{
    AcousticModelTrainer, AlignedDataset, Chunk, GmmTrainer, HmmSystem, ModelContext, Seed,
    WeightConstraints,
};
use crate::corpus::Recording;
use crate::decode::Recogniser;
use crate::features::{BaseKind, FrontEnd, ParameterKind};
use crate::grammar::{BACKGROUND, GAP, Lexicon, Pronunciation};
use crate::hmm::ModelSet;
use crate::progress::{CancellationToken, Monitor, Progress, TrainingStage};
use crate::settings::Settings;

/// Trains syllable models from timed labels, transcripts or song types.
///
/// The same recordings and configuration give the same model on any number of threads.
#[derive(Debug, Clone)]
pub struct SyllableTrainer {
    config: TrainerConfig,
    acoustic_trainer: Arc<dyn AcousticModelTrainer>,
    monitor: Monitor,
}

/// A trained model with its training report.
#[derive(Debug, Clone)]
pub struct Trained {
    /// The model.
    pub recogniser: Recogniser,
    /// The choices, fit and skipped recordings of its training.
    pub summary: Summary,
}

impl SyllableTrainer {
    /// Creates a trainer.
    ///
    /// # Errors
    /// Fails if a value of `config` is out of range or contradicts another.
    pub fn new(config: TrainerConfig) -> Result<Self> {
        let acoustic_trainer = config.resolve_acoustic_model()?;
        Ok(Self { config, acoustic_trainer, monitor: Monitor::default() })
    }

    /// Creates a trainer from setting keys, as [`TrainerConfig::from_settings`] reads them.
    pub fn from_settings(settings: &Settings) -> Result<Self> {
        Self::new(TrainerConfig::from_settings(settings)?)
    }

    /// Calls `callback` at the start of each stage and after each step, on any of rayon's threads.
    #[must_use]
    pub fn with_progress(mut self, callback: impl Fn(Progress) + Send + Sync + 'static) -> Self {
        self.monitor.callback = Some(Arc::new(callback));
        self
    }

    /// Makes training fail with [`crate::ErrorKind::Cancelled`] once `token` is cancelled.
    #[must_use]
    pub fn with_cancellation(mut self, token: CancellationToken) -> Self {
        self.monitor.cancellation = token;
        self
    }

    /// Trains on the labels or transcripts of `recordings`.
    ///
    /// # Errors
    /// Fails if a recording or its labels cannot be read, if the sample rates are incompatible, or
    /// if the model does not recognise its own training data.
    pub fn fit(&self, recordings: &[Recording]) -> Result<Trained> {
        let alignments = self.estimate_alignments(recordings, None)?;
        let mut trained = self.fit_aligned(&alignments.recordings)?;
        trained.summary.skipped = alignments.skipped;
        Ok(trained)
    }

    /// Returns the segments of each recording: its timed labels, or else a forced alignment of its
    /// transcript. With `songs`, a recording that has neither is aligned with the grammar.
    pub fn estimate_alignments(
        &self,
        recordings: &[Recording],
        songs: Option<SongSupervision>,
    ) -> Result<Alignments> {
        alignment::estimate_alignments(recordings, songs, &self.config, &self.monitor)
    }

    /// Trains on all or part of the result of [`Self::estimate_alignments`], with the errors of
    /// [`Self::fit`].
    pub fn fit_aligned<'a>(&self, aligned: impl IntoIterator<Item = &'a Timed>) -> Result<Trained> {
        let aligned: Vec<&Timed> = aligned.into_iter().collect();
        let recordings: Vec<Recording> =
            aligned.iter().map(|item| item.recording.clone()).collect();
        let (front_end, acoustic_trainer) = self.select_front_end(&recordings)?;
        let (defaults, seed) = (acoustic_trainer.hmm_defaults(), Seed(self.config.seed));
        let (timing, step_seconds) = (front_end.clock(), front_end.clock().step_seconds());
        let mut summary = Summary {
            recording_count: recordings.len(),
            features: front_end.to_string(),
            acoustic_model_kind: acoustic_trainer.kind().to_owned(),
            ..Summary::default()
        };
        if acoustic_trainer.kind() != self.acoustic_trainer.kind() {
            summary.replaced_acoustic_model_kind = Some(self.acoustic_trainer.kind().to_owned());
        }

        let inventory = LabelInventory::from_alignments(&aligned, timing, &mut summary)?;
        let mut chunks = chunks::sample_chunks(
            &aligned,
            &inventory,
            &front_end,
            seed,
            &self.monitor,
            &mut summary,
        )?;
        super::self_check::check_signal_present(&chunks)?;

        let empty_set = prepare_gmm_input(&front_end, acoustic_trainer, &mut chunks);
        let hmm_trainer = GmmHmmTrainer::new(empty_set, &chunks, &self.config.hmm, defaults);
        let mut set =
            hmm_trainer.fit(&inventory, step_seconds, &mut chunks, &self.monitor, &mut summary)?;

        let gaps = GapStatistics::from_alignments(&aligned, step_seconds);
        gaps.add_gap_hmm(&mut set);
        let (labels, kind) = (&inventory.labels, self.config.hmm.syntax);
        let network;
        (network, summary.language_model) = gaps.estimate_language_model(
            kind.unwrap_or(defaults.language_model),
            labels,
            &aligned,
        )?;
        let hmms = HmmSystem { model_set: set, lexicon: create_lexicon(labels), network };
        let decoding = &self.config.decoding;
        let weights = WeightConstraints {
            initial: decoding.resolve_weights(defaults.weights),
            is_scale_fixed: decoding.language_scale.is_some(),
            is_bonus_fixed: decoding.insertion_bonus.is_some(),
        };

        let check_sample = CheckSample::from_chunks(&chunks);
        let context = ModelContext { front_end: &front_end, labels, hmms: &hmms };
        let fit = acoustic_trainer
            .fit(AlignedDataset { context, weights, chunks, seed }, &self.monitor)?;
        (summary.acoustic_model, summary.weights) = (fit.report, fit.weights);
        let recogniser = Recogniser::new(front_end, labels.clone(), hmms, fit.weights, fit.model);

        let steps = self.monitor.start_stage(TrainingStage::SelfCheck, 1)?;
        summary.self_check =
            check_sample.verify_model(&recogniser, &inventory, acoustic_trainer)?;
        steps.complete_step()?;
        Ok(Trained { recogniser, summary })
    }

    /// Returns whether [`Self::fit`] skips `recording` because it has no labels.
    pub fn skips_as_unlabelled(&self, recording: &Recording) -> bool {
        alignment::is_skipped_as_unlabelled(recording, &self.config)
    }

    /// Returns the setting keys that have an effect on a model trained on `recordings`.
    pub fn list_setting_keys(&self, recordings: &[Recording]) -> Result<Vec<&'static str>> {
        let (front_end, acoustic_trainer) = self.select_front_end(recordings)?;
        Ok(self.config.list_effective_keys(&front_end, acoustic_trainer.kind()))
    }

    /// Returns the front end, and the trainer of an acoustic model that can use it.
    fn select_front_end(
        &self,
        recordings: &[Recording],
    ) -> Result<(FrontEnd, &dyn AcousticModelTrainer)> {
        let trainer = &*self.acoustic_trainer;
        let front_end = trainer.select_front_end(&self.config.features, recordings)?;
        let is_supported = trainer.supports_front_end(&front_end);
        Ok((front_end, if is_supported { trainer } else { &GmmTrainer }))
    }
}

/// Applies the acoustic model's GMM transform to `chunks`, and returns an empty model set of the
/// resulting kind and dimension.
fn prepare_gmm_input(
    front_end: &FrontEnd,
    acoustic_trainer: &dyn AcousticModelTrainer,
    chunks: &mut [Chunk],
) -> ModelSet {
    let Some(transform) = acoustic_trainer.create_gmm_transform(front_end) else {
        return ModelSet::new(front_end.kind(), front_end.dimension());
    };
    chunks
        .par_iter_mut()
        .for_each(|chunk| chunk.gmm_features = Some(transform(chunk.features.view())));
    let dimension = chunks.first().map_or(1, |chunk| chunk.gmm_input().ncols());
    ModelSet::new(ParameterKind::new(BaseKind::User), dimension)
}

/// Maps each label to its own HMM. The reserved labels have no output symbol.
fn create_lexicon(labels: &[String]) -> Lexicon {
    let mut lexicon = Lexicon::from_model_names(labels);
    for reserved in [BACKGROUND, GAP] {
        let models = vec![reserved.to_owned()];
        lexicon
            .add_pronunciation(reserved, Pronunciation { output: None, probability: 1.0, models });
    }
    lexicon
}
