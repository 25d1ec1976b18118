//! Training of syllable models.
//!
//! [`SyllableTrainer`] runs these stages:
//!
//! 1. Estimate the times of labels that have none, by forced alignment.
//! 2. Extract features, and keep a bounded sample of chunks.
//! 3. Train a GMM-HMM for each label and the background, masking unlabelled song.
//! 4. Estimate the language model.
//! 5. Train the acoustic model.
//! 6. Decode a sample of the training data, and fail if the model does not recognise it.

mod alignment;
mod chunks;
mod config;
mod failures;
mod gmm_hmm;
mod inventory;
mod language_model;
mod masking;
mod self_check;
mod settings;
mod spans;
mod summary;
mod trainer;
pub mod untimed;

pub use alignment::{
    Alignments, SkipReason, SkippedRecording, SongSupervision, SupervisionLevel, Timed,
};
pub use config::TrainerConfig;
#[doc(hidden)]
pub use config::list_all_setting_keys;
pub use self_check::SelfCheck;
pub use settings::{HmmSettings, Recipe};
pub use summary::{HmmSummary, Summary};
pub use trainer::{SyllableTrainer, Trained};
