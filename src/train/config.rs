//! The typed configuration of [`super::SyllableTrainer`], and its conversion from setting keys.

use std::sync::Arc;

use serde::Deserialize;

use super::{HmmSettings, Recipe, SupervisionLevel};
use crate::acoustic_model::{self, AcousticModelTrainer, GmmTrainer};
use crate::decode::DecodeSettings;
use crate::features::{FeatureSettings, FrontEnd, list_effective_keys};
use crate::settings::{Settings, keys_of};
use crate::{Error, Result};

/// The configuration of training a syllable model. The default chooses everything from the data.
#[derive(Debug, Clone, Default)]
pub struct TrainerConfig {
    /// The front end.
    pub features: FeatureSettings,
    /// The topology and training of the HMMs, and the kind of language model.
    pub hmm: HmmSettings,
    /// The trainer of the acoustic model, such as [`acoustic_model::TcnTrainer`]. `None` selects
    /// the default of `hmm.recipe`. GMMs replace a model that cannot use the features.
    pub acoustic_model: Option<Arc<dyn AcousticModelTrainer>>,
    /// The default decoding weights that the model stores.
    pub decoding: DecodeSettings,
    /// The most detailed supervision that is taken from a recording.
    pub supervision: SupervisionLevel,
    /// Whether a recording without labels and transcript is skipped instead of being an error.
    pub skip_unlabelled: bool,
    /// The seed of all random sampling, initialisation and augmentation.
    pub seed: u64,
}

/// The setting keys that select the acoustic model and the seed.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
struct SelectionSettings {
    acoustic_model: Option<String>,
    seed: u64,
}

/// The settings of training from labels without times.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub struct UntimedSettings {
    /// The most detailed supervision that is taken from a recording.
    pub learn_from: SupervisionLevel,
}

impl TrainerConfig {
    /// Reads the keys of features, training and decoding from `settings`, ignoring all others.
    pub fn from_settings(settings: &Settings) -> Result<Self> {
        let SelectionSettings { acoustic_model, seed } = settings.group()?;
        let hmm = HmmSettings::read(settings)?;
        let kind = acoustic_model.as_deref().or(get_required_kind(hmm.recipe));
        Ok(Self {
            features: settings.group()?,
            hmm,
            acoustic_model: Some(acoustic_model::create_trainer(kind, settings)?),
            decoding: DecodeSettings::read(settings)?,
            supervision: settings.group::<UntimedSettings>()?.learn_from,
            skip_unlabelled: false,
            seed,
        })
    }

    /// Validates the configuration and returns the trainer of its acoustic model.
    pub(super) fn resolve_acoustic_model(&self) -> Result<Arc<dyn AcousticModelTrainer>> {
        self.hmm.validate()?;
        self.decoding.validate()?;
        let required_kind = get_required_kind(self.hmm.recipe);
        match &self.acoustic_model {
            None => acoustic_model::create_trainer(required_kind, &Settings::default()),
            Some(trainer) if required_kind.is_none_or(|kind| kind == trainer.kind()) => {
                Ok(Arc::clone(trainer))
            }
            Some(trainer) => Err(Error::usage(format!(
                "`recipe` is `htk`, and HTK cannot load the `acoustic_model` `{}`",
                trainer.kind()
            ))
            .remedy("remove one of the two settings")),
        }
    }

    /// Returns the setting keys that affect a model with `front_end` and the acoustic model `kind`.
    pub(super) fn list_effective_keys(
        &self,
        front_end: &FrontEnd,
        kind: &str,
    ) -> Vec<&'static str> {
        let mut keys = list_model_independent_keys();
        keys.extend(acoustic_model::list_setting_keys(Some(kind)));
        keys.extend(list_effective_keys(&front_end.settings()));
        let is_replaced =
            self.acoustic_model.as_ref().is_some_and(|trainer| trainer.kind() != kind);
        keys.retain(|&key| match key {
            "acoustic_model" => !is_replaced,
            "ms_per_state" => self.hmm.states.is_none(),
            _ => true,
        });
        keys
    }
}

/// Returns the kind of acoustic model that `recipe` requires, if any.
fn get_required_kind(recipe: Recipe) -> Option<&'static str> {
    (recipe == Recipe::Htk).then(|| GmmTrainer.kind())
}

fn list_model_independent_keys() -> Vec<&'static str> {
    [
        keys_of::<HmmSettings>(),
        keys_of::<DecodeSettings>(),
        keys_of::<UntimedSettings>(),
        keys_of::<SelectionSettings>(),
    ]
    .concat()
}

/// Returns the keys that [`TrainerConfig::from_settings`] reads, except those of the front end.
pub fn list_all_setting_keys() -> Vec<&'static str> {
    [list_model_independent_keys(), acoustic_model::list_setting_keys(None)].concat()
}
