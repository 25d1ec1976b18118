//! The table of acoustic model kinds, and the storage of a model's kind in `model.toml`.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{AcousticModel, AcousticModelTrainer, ModelContext, gmm, mlp, tcn};
use crate::model_folder::{ModelFolder, ModelWriter};
use crate::settings::Settings;
use crate::{Error, Result};

/// Every kind of acoustic model. The first is the default.
pub(super) const KINDS: &[AcousticModelKind] = &[
    tcn::KIND,
    gmm::KIND,
    mlp::KIND,
    #[cfg(test)]
    super::nearest_mean::KIND,
];

/// The name of the table in `model.toml`.
const METADATA_TABLE: &str = "acoustic_model";
/// Format version 1 stores this boolean instead of the table: true for `mlp`, false for `gmm`.
const VERSION_1_KEY: &str = "neural_emissions";

type TrainerConstructor = fn(&Settings) -> Result<Arc<dyn AcousticModelTrainer>>;

/// The constructors of one kind of acoustic model.
pub(super) struct AcousticModelKind {
    /// The value of the setting `acoustic_model`, and of `kind` in the stored metadata.
    pub name: &'static str,
    /// Returns the setting keys that `create_trainer` reads.
    pub list_setting_keys: fn() -> &'static [&'static str],
    /// Creates the trainer from validated settings. `None` for a kind that is only loaded.
    pub create_trainer: Option<TrainerConstructor>,
    /// Reads what [`AcousticModel::save`] wrote, and checks its shapes against the context.
    pub load_model: fn(&ModelFolder, ModelContext) -> Result<Arc<dyn AcousticModel>>,
}

#[derive(Serialize, Deserialize)]
struct Metadata {
    kind: String,
}

fn find_kind(name: &str) -> Option<&'static AcousticModelKind> {
    KINDS.iter().find(|kind| kind.name == name)
}

/// Creates the trainer of the kind `name`, or of the default kind, from `settings`.
pub(crate) fn create_trainer(
    name: Option<&str>,
    settings: &Settings,
) -> Result<Arc<dyn AcousticModelTrainer>> {
    let name = name.unwrap_or(KINDS[0].name);
    let create = find_kind(name).and_then(|kind| kind.create_trainer).ok_or_else(|| {
        let trainable = KINDS.iter().filter(|kind| kind.create_trainer.is_some());
        let names: Vec<_> = trainable.map(|kind| kind.name).collect();
        Error::usage(format!("the setting `acoustic_model` is `{name}`"))
            .remedy(format!("it must be one of {}", names.join(", ")))
    })?;
    create(settings)
}

/// Returns the setting keys of the kind `name`, or of all kinds.
pub(crate) fn list_setting_keys(name: Option<&str>) -> Vec<&'static str> {
    let kinds = KINDS.iter().filter(|kind| name.is_none_or(|name| name == kind.name));
    kinds.flat_map(|kind| (kind.list_setting_keys)()).copied().collect()
}

/// Writes the kind and the parameters of `model`.
pub(crate) fn save_model(model: &dyn AcousticModel, writer: &mut ModelWriter) -> Result<()> {
    writer.put(METADATA_TABLE, &Metadata { kind: model.kind().to_owned() })?;
    model.save(writer)
}

/// Reads the acoustic model of any kind from `directory`.
pub(crate) fn load_model(
    directory: &ModelFolder,
    context: ModelContext,
) -> Result<Arc<dyn AcousticModel>> {
    let name = match directory.optional(VERSION_1_KEY)? {
        Some(true) => mlp::KIND.name.to_owned(),
        Some(false) => gmm::KIND.name.to_owned(),
        None => directory.get::<Metadata>(METADATA_TABLE)?.kind,
    };
    let kind = find_kind(&name).ok_or_else(|| {
        Error::new(format!("this version of Ortolan has no acoustic model of the kind `{name}`"))
            .in_file(directory.path())
            .remedy("install a newer Ortolan, or train the model again")
    })?;
    (kind.load_model)(directory, context)
}
