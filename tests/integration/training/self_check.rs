//! Training data that cannot give a working model is an error, and no model is written.

use ortolan::math::create_rng;
use rand::RngExt;

use super::{GMM_OPTIONS, SHORT_TCN_OPTIONS, list_stems, rewrite_audio, synthesise_corpus};
use crate::common::TestDirectory;

/// Replaces every sample of the recordings in `birds/` whose stem contains `pattern`.
fn replace_samples(
    directory: &TestDirectory,
    pattern: &str,
    mut generate_sample: impl FnMut() -> f32,
) {
    for stem in list_stems(&directory.path("birds"), "wav").iter().filter(|s| s.contains(pattern)) {
        let path = directory.path(format!("birds/{stem}.wav"));
        rewrite_audio(&path, None, |sound| sound.samples.fill_with(&mut generate_sample));
    }
}

#[test]
fn digital_silence_is_rejected_for_every_recipe() {
    let directory = synthesise_corpus();
    replace_samples(&directory, "", || 0.0);
    for options in ["", GMM_OPTIONS] {
        let command = format!("htrain birds/manifest.csv --out model {options}");
        directory.assert_failure(&command, 1, &["digital silence", "--channel"]);
        assert!(!directory.path("model").exists());
    }
}

#[test]
fn labels_on_noise_are_rejected_and_previous_model_is_kept() {
    let directory = synthesise_corpus();
    directory.assert_success(&format!("htrain birds/manifest.csv --out model {GMM_OPTIONS}"));
    let (previous_model, mut rng) = (directory.read("model/hmms.mmf"), create_rng(1));
    replace_samples(&directory, "", || rng.random_range(-300.0..300.0));
    let command = format!("htrain birds/manifest.csv --out model {SHORT_TCN_OPTIONS}");
    directory.assert_failure(
        &command,
        1,
        &["does not recognise", "do not differ from the background"],
    );
    assert!(directory.read("model/hmms.mmf") == previous_model);
}

#[test]
fn labels_shorter_than_frames_are_rejected_with_working_frame_settings() {
    let directory = TestDirectory::with_chirp_corpus(16000, &["a", "b"]);
    let command = format!("htrain birds --out model {SHORT_TCN_OPTIONS}");
    let suggestion = "--set window_ms=40 --set step_ms=10";
    // The penalty makes the self-check fail, which the network alone does not on these clear tones.
    let coarse_frames = "--set window_ms=120 --set step_ms=80 --set insertion_bonus=-1000";
    directory.assert_failure(
        &format!("{command} {coarse_frames}"),
        1,
        &["80.0 ms is too short", suggestion],
    );
    assert!(!directory.path("model").exists());
    directory.assert_success(&format!("{command} {suggestion}"));
}

#[test]
fn heval_reports_failed_fold_and_fails_without_results_only_if_all_folds_fail() {
    let directory = synthesise_corpus();
    let command = format!("heval birds/manifest.csv --hold-out individual {GMM_OPTIONS}");
    replace_samples(&directory, "male02", || 0.0);
    directory.assert_failure(&format!("{command} --out partial"), 1, &["digital silence"]);
    assert!(directory.path("partial/results.json").exists());
    replace_samples(&directory, "male01", || 0.0);
    directory.assert_failure(&format!("{command} --out failed"), 1, &["digital silence"]);
    assert!(!directory.path("failed/results.json").exists());
}

#[test]
fn low_sample_rate_file_is_named_unless_rate_or_band_is_explicit() {
    let directory = synthesise_corpus();
    rewrite_audio(&directory.path("birds/male02_day1_ab_1.wav"), Some(16_000), |_| ());
    let command = "htrain birds/manifest.csv --set recipe=htk --out model";
    directory.assert_failure(
        command,
        1,
        &["male02_day1_ab_1.wav", "16000 Hz", "24000 Hz", "sample_rate=16000"],
    );
    assert!(!directory.path("model").exists());
    for setting in ["sample_rate=16000", "high_hz=8000"] {
        let report = directory.assert_success(&format!("{command} --set {setting}")).stdout;
        assert!(report.contains("at 16000 Hz"), "{report}");
    }
}

#[test]
fn close_sample_rates_train_at_lower_rate() {
    let directory = TestDirectory::with_chirp_corpus(48_000, &["a", "b"]);
    rewrite_audio(&directory.path("birds/1.wav"), Some(44_100), |_| ());
    let report = directory.assert_success("htrain birds --set recipe=htk --out model").stdout;
    assert!(report.contains("at 44100 Hz"), "{report}");
}
