//! Song type classification: each type is scored by decoding with its branch of the grammar.

use rayon::prelude::*;
use serde::Deserialize;

use super::syllables::{SongModel, SyllableFit, fit_syllables};
use crate::classify::scorer::{
    ClassScorer, ClassScores, InlierEvidence, ScorerFit, find_max_score,
};
use crate::corpus::Recording;
use crate::dataset::{Clips, Examples};
use crate::decode::{DecodeSettings, Decoder, Order};
use crate::features::{FeatureSettings, FeatureStream, FrontEnd};
use crate::grammar::SongCount;
use crate::model_folder::ModelWriter;
use crate::settings::Settings;
use crate::train::{Recipe, SongSupervision, SyllableTrainer, TrainerConfig};
use crate::{Context, Result};

/// Returns feature defaults with about twice the spectral resolution of HTK's, because song types
/// may differ only by a slight trill. They are empty if the user or parameter files fix the features.
fn select_feature_defaults(
    features: &FeatureSettings,
    recordings: &[Recording],
) -> Result<FeatureSettings> {
    let is_fixed =
        features.kind.is_some() || features.channels.is_some() || features.cepstra.is_some();
    if is_fixed || !recordings.iter().all(Recording::is_audio) {
        return Ok(FeatureSettings::default());
    }
    let inferred = FrontEnd::choose_log_mel(features, recordings)?.settings();
    let channel_count = inferred.channels.map_or(26, |count| count * 6 / 5);
    Ok(FeatureSettings {
        channels: Some(channel_count),
        cepstra: Some(channel_count * 3 / 4),
        mel_constant_hz: inferred.mel_constant_hz,
        ..FeatureSettings::default()
    })
}

/// The keys by which the user selects the acoustic model.
#[derive(Deserialize)]
struct ModelSelection {
    recipe: Option<Recipe>,
    acoustic_model: Option<String>,
}

/// Returns the configuration of the syllable models of a song type classifier. They are GMMs unless
/// `settings` select a model: on unseen individuals, GMMs confuse similar syllables less.
pub(in crate::classify) fn build_song_type_config(settings: &Settings) -> Result<TrainerConfig> {
    let mut config = TrainerConfig::from_settings(settings)?;
    if let ModelSelection { recipe: None, acoustic_model: None } = settings.group()? {
        (config.hmm.recipe, config.acoustic_model) = (Recipe::Htk, None);
    }
    SyllableTrainer::new(config.clone()).map(|_| config)
}

/// Trains a [`SongTypeScorer`].
pub(super) struct SongTypeTrainer {
    config: TrainerConfig,
}

impl SongTypeTrainer {
    pub fn new(settings: &Settings) -> Result<Self> {
        Ok(Self { config: build_song_type_config(settings)? })
    }

    /// Aligns `examples` and trains the syllable models on them.
    pub fn fit(
        &self,
        clips: &Clips,
        examples: &Examples,
        songs: SongSupervision,
    ) -> Result<ScorerFit> {
        let type_names = examples.names.clone();
        let grammar = songs
            .grammar
            .select_song_types(&Vec::from_iter(type_names.iter().map(String::as_str)))?;
        let recordings = Vec::from_iter(clips.select(&examples.rows).into_iter().cloned());
        let defaults = select_feature_defaults(&self.config.features, &recordings)?;
        let SyllableFit { recogniser, alignments, skipped } =
            fit_syllables(&self.config, &defaults, &recordings, songs)?;
        grammar.check_words(recogniser.labels())?;
        let scorer =
            SongTypeScorer { song_model: SongModel::new(recogniser, songs.grammar)?, type_names };
        Ok(ScorerFit { skipped, alignments, ..ScorerFit::new(Box::new(scorer) as _, Vec::new()) })
    }
}

/// Scores each song type by its log-likelihood ratio against a free loop of syllables.
pub(super) struct SongTypeScorer {
    pub song_model: SongModel,
    pub type_names: Vec<String>,
}

impl SongTypeScorer {
    /// Returns a decoder for each song type, followed by one for the free loop.
    fn build_decoders(&self) -> Result<Vec<Decoder<'_>>> {
        let SongModel { recogniser, grammar } = &self.song_model;
        let orders =
            self.type_names.iter().map(|name| Order::Grammar(grammar, SongCount::OneOfType(name)));
        let settings = DecodeSettings::default();
        let create_decoder = |order| Ok(recogniser.decoder(order, &settings)?.without_confidence());
        orders.chain([Order::Free]).map(create_decoder).collect()
    }

    fn score_recording(&self, decoders: &[Decoder], recording: &Recording) -> Result<ClassScores> {
        let recogniser = &self.song_model.recogniser;
        let features =
            recogniser.hear(recogniser.front_end().stream(recording)?).into_features()?;
        let decode =
            |decoder: &Decoder| decoder.search(FeatureStream::from(features.clone()), |_| Ok(()));
        let (type_decoders, loop_decoder) = decoders.split_at(self.type_names.len());
        let loop_score = decode(&loop_decoder[0]).in_file(&recording.path)?;
        // A type has no path if the clip is shorter than its syllables' minimum duration.
        let score_type = |decoder| {
            decode(decoder).map_or(f32::NEG_INFINITY, |score| (score - loop_score) as f32)
        };
        let scores: Vec<f32> = type_decoders.iter().map(score_type).collect();
        let (max_score, frame_count) = (find_max_score(&scores), features.frames.nrows() as f32);
        Ok(ClassScores {
            scores,
            open_set_score: max_score / frame_count,
            inlier_evidence: InlierEvidence::Score((max_score + loop_score as f32) / frame_count),
        })
    }
}

impl ClassScorer for SongTypeScorer {
    fn score_clips(&self, clips: &Clips, rows: &[usize]) -> Vec<Result<ClassScores>> {
        let decoders = self.build_decoders();
        let score_row = |&row: &usize| {
            self.score_recording(decoders.as_ref().map_err(Clone::clone)?, &clips.recordings()[row])
        };
        rows.par_iter().map(score_row).collect()
    }

    fn save(&self, model: &mut ModelWriter) -> Result<()> {
        self.song_model.save(model)
    }
}
