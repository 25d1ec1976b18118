//! Trains a syllable model and prints its report.

use std::io::Write;

use super::alignments::write_alignments;
use super::{Arguments, log_unlabelled_count};
use crate::Result;
use crate::cli::Progress;
use crate::cli::unused_options::list_parameter_file_keys;
use crate::corpus::Corpus;
use crate::progress::TrainingStage;
use crate::settings::Settings;
use crate::train::{SkipReason, SyllableTrainer, Trained, TrainerConfig};

fn describe_steps(stage: TrainingStage) -> &'static str {
    match stage {
        TrainingStage::Bootstrap => "bootstrap iterations",
        TrainingStage::Alignment => "recordings aligned",
        TrainingStage::FeatureExtraction => "recordings read",
        TrainingStage::HmmTraining => "HMMs trained",
        TrainingStage::AcousticModelTraining => "rounds of network training",
        TrainingStage::SelfCheck => "self-checks",
    }
}

pub(super) fn train_syllable_model(
    arguments: &Arguments,
    corpus: &Corpus,
    settings: &Settings,
) -> Result<()> {
    let Arguments { skip_unlabelled, output_directory, .. } = arguments;
    let config = TrainerConfig::from_settings(settings)?;
    let progress_bar = Progress::new(0, "");
    let callback_bar = progress_bar.clone();
    let trainer =
        SyllableTrainer::new(TrainerConfig { skip_unlabelled: *skip_unlabelled, ..config })?
            .with_progress(move |state| {
                callback_bar.set_state(
                    state.completed_steps,
                    state.total_steps,
                    describe_steps(state.stage),
                );
            });
    let mut labelled = corpus.clone();
    labelled.recordings.retain(|recording| !trainer.skips_as_unlabelled(recording));
    if !arguments.settings.assignments.is_empty() && !labelled.recordings.is_empty() {
        let mut keys = trainer.list_setting_keys(&labelled.recordings)?;
        keys.extend(list_parameter_file_keys(corpus));
        arguments.settings.reject_unused(&keys, "this syllable model")?;
    }

    let alignments = trainer.estimate_alignments(&corpus.recordings, None)?;
    let unlabelled = alignments.skipped.iter().filter(|item| item.reason == SkipReason::Unlabelled);
    log_unlabelled_count(unlabelled.count(), corpus.recordings.len());
    let Trained { recogniser, mut summary } = trainer.fit_aligned(&alignments.recordings)?;
    progress_bar.finish();
    summary.skipped = alignments.skipped;
    recogniser.save(output_directory)?;
    if !arguments.common.quiet {
        write!(std::io::stdout(), "{summary}")?;
    }
    log::info!("wrote {}", output_directory.display());
    write_alignments(arguments, &alignments.recordings, &labelled)
}
