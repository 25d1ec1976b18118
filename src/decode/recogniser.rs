//! A trained syllable model and its storage.

use std::path::Path;
use std::sync::Arc;

use ndarray::Array2;

use crate::Result;
use crate::acoustic_model::{self, AcousticModel, HmmSystem, ModelContext};
use crate::corpus::Recording;
use crate::features::{FeatureSettings, FeatureStream, FrontEnd, Stage};
use crate::grammar::DecodingWeights;
use crate::model_folder::{ModelFolder, ModelWriter};

/// A syllable model: front end, HMMs, acoustic model and language model.
///
/// Clones share the parameters.
#[derive(Debug, Clone)]
pub struct Recogniser {
    pub(super) front_end: FrontEnd,
    pub(super) labels: Vec<String>,
    /// The arcs of its network hold unscaled log probabilities.
    pub(crate) hmms: Arc<HmmSystem>,
    /// The default weights of the language model.
    pub(super) weights: DecodingWeights,
    pub(super) acoustic_model: Arc<dyn AcousticModel>,
}

impl Recogniser {
    /// The value of `kind` in the `model.toml` of a syllable model.
    pub const KIND: &str = "syllables";

    /// `hmms` must have an HMM for each of `labels`, for the background and for the gap.
    pub(crate) fn new(
        front_end: FrontEnd,
        labels: Vec<String>,
        hmms: HmmSystem,
        weights: DecodingWeights,
        acoustic_model: Arc<dyn AcousticModel>,
    ) -> Self {
        Self { front_end, labels, hmms: Arc::new(hmms), weights, acoustic_model }
    }

    /// Reads the model in the directory `path`.
    ///
    /// # Errors
    /// Fails if the directory is not a syllable model or its files are inconsistent.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        Self::load(&ModelFolder::open(path.as_ref())?)
    }

    /// Reads the model in an opened model `directory`, with the errors of [`Self::open`].
    pub fn load(directory: &ModelFolder) -> Result<Self> {
        if directory.kind() != Self::KIND {
            let (actual, expected) = (directory.kind(), Self::KIND);
            return Err(directory.damaged(format!("its kind is `{actual}`, not `{expected}`")));
        }
        let front_end = directory.get("features")?;
        let weights: DecodingWeights = directory.get("weights")?;
        let mut hmms = HmmSystem::read(directory.path())?;
        hmms.network = weights.unscale_network(hmms.network);
        let labels = directory.labels();
        let context = ModelContext { front_end: &front_end, labels, hmms: &hmms };
        let acoustic_model = acoustic_model::load_model(directory, context)?;
        Ok(Self::new(front_end, labels.to_vec(), hmms, weights, acoustic_model))
    }

    /// Writes the model as the directory `path`. An older model there is replaced only on success.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        ModelWriter::write(path.as_ref(), Self::KIND, &self.labels, |writer| self.write(writer))
    }

    /// Writes the model's tables and files to `writer`.
    pub fn write(&self, writer: &mut ModelWriter) -> Result<()> {
        writer.put("features", &self.front_end)?;
        writer.put("weights", &self.weights)?;
        acoustic_model::save_model(&*self.acoustic_model, writer)?;
        // The exported network is scaled, so that HVite decodes with it without further flags.
        let network = self.weights.scale_network(&self.hmms.network);
        HmmSystem { network, ..HmmSystem::clone(&self.hmms) }.write(writer.path())
    }

    /// Checks `settings` against the model's front end. A model that was trained on parameter files
    /// without metadata takes from them the front end for the audio of `recordings`.
    pub fn with_features(
        self,
        settings: &FeatureSettings,
        recordings: &[Recording],
    ) -> Result<Self> {
        Ok(Self { front_end: self.front_end.with_settings(settings, recordings)?, ..self })
    }

    /// Maps `features` from the model's front end to the output frames of its acoustic model, such
    /// as state log posteriors. Several decoders can share them through [`super::Decoder::search`].
    pub fn hear(&self, features: FeatureStream) -> FeatureStream {
        match Arc::clone(&self.acoustic_model).create_stage() {
            Some(stage) => features.then(BoxedStage(stage), self.acoustic_model.output_dimension()),
            None => features,
        }
    }

    /// Returns whether decoded segments have a confidence.
    pub fn gives_confidence(&self) -> bool {
        self.acoustic_model.create_confidence_estimator().is_some()
    }

    /// Returns the syllable labels in natural order.
    pub fn labels(&self) -> &[String] {
        &self.labels
    }

    /// Returns the front end that extracts the model's features.
    pub fn front_end(&self) -> &FrontEnd {
        &self.front_end
    }

    /// Returns the kind of the acoustic model, such as `tcn` or `gmm`.
    pub fn acoustic_model_kind(&self) -> &'static str {
        self.acoustic_model.kind()
    }

    pub(super) fn as_context(&self) -> ModelContext<'_> {
        ModelContext { front_end: &self.front_end, labels: &self.labels, hmms: &self.hmms }
    }
}

struct BoxedStage(Box<dyn Stage>);

impl Stage for BoxedStage {
    fn process(&mut self, frames: Array2<f32>, is_last: bool) -> Array2<f32> {
        self.0.process(frames, is_last)
    }
}
