//! The accuracy of syllable recognition with default settings, in clean and in noisy recordings.

use std::path::Path;

use ortolan::math::create_rng;
use rand::RngExt;
use serde_json::Value;

use super::{GMM_OPTIONS, list_stems, rewrite_audio};
use crate::common::{TestDirectory, find_reference_data, quote_path};

const FINCH_DATASETS: [&str; 3] = ["finch-bird0", "finch-gy6or6", "zebra-song-g402"];

#[derive(Debug)]
struct Accuracy {
    error_count: u64,
    reference_count: u64,
    onset_f1: f64,
}

impl Accuracy {
    fn compute_error_rate(&self) -> f64 {
        self.error_count as f64 / self.reference_count as f64
    }
}

/// Trains on the training split of `manifest` with `options`, and scores its test split.
fn train_and_score(directory: &TestDirectory, manifest: &str, options: &str) -> Accuracy {
    directory
        .assert_success(&format!("htrain {manifest} --where split=train --out model {options}"));
    decode_and_score(directory, manifest)
}

fn decode_and_score(directory: &TestDirectory, manifest: &str) -> Accuracy {
    directory.assert_success(&format!(
        "hdecode --model model {manifest} --where split=test --out decoded"
    ));
    let command = format!("hscore --reference {manifest} --where split=test decoded --json");
    let scores: Value = serde_json::from_str(&directory.assert_success(&command).stdout).unwrap();
    let get_count = |key: &str| scores[key].as_u64().unwrap_or_else(|| panic!("{key}: {scores}"));
    Accuracy {
        error_count: get_count("errors"),
        reference_count: get_count("references"),
        onset_f1: scores["boundaries"]["onset"]["f1"].as_f64().unwrap(),
    }
}

/// Copies the labels of `dataset` to `halves/`, without those in the second half of each file.
fn copy_first_half_of_labels(directory: &TestDirectory, dataset: &Path) {
    for stem in list_stems(dataset, "flac") {
        let text = std::fs::read_to_string(dataset.join(format!("{stem}.txt"))).unwrap();
        let parse_end = |line: &str| line.split('\t').nth(1).unwrap().parse::<f64>().unwrap();
        let midpoint = text.lines().last().map_or(0.0, parse_end) / 2.0;
        let lines: Vec<&str> = text.lines().filter(|line| parse_end(line) < midpoint).collect();
        directory.write(&format!("halves/{stem}.txt"), lines.join("\n"));
    }
}

#[test]
fn synthetic_song_is_recognised_from_audio_and_from_feature_files() {
    let directory = TestDirectory::new();
    directory.assert_success("hsynth --out birds --males 3 --days 3 --songs 2 --types 3");
    directory.assert_success("hcode birds/manifest.csv -C configs/songbird.toml --out features");
    for input in ["birds/manifest.csv", "features"] {
        let accuracy = train_and_score(&directory, input, "");
        assert!(accuracy.compute_error_rate() <= 0.05, "{input}: {accuracy:?}");
        assert!(accuracy.onset_f1 >= 0.95, "{input}: {accuracy:?}");
    }
}

#[test]
fn default_model_trained_on_clean_song_is_more_robust_to_noise_than_gmm() {
    let directory = super::synthesise_corpus();
    let mut rng = create_rng(1);
    for stem in list_stems(&directory.path("birds"), "wav").iter().filter(|s| s.contains("day3")) {
        rewrite_audio(&directory.path(format!("birds/{stem}.wav")), None, |sound| {
            // Uniform noise whose power is half the mean power of the recording.
            let power =
                sound.samples.iter().map(|x| x * x).sum::<f32>() / sound.samples.len() as f32;
            let limit = (1.5 * power).sqrt();
            sound.samples.iter_mut().for_each(|sample| *sample += rng.random_range(-limit..limit));
        });
    }
    let [tcn, gmm] =
        ["", GMM_OPTIONS].map(|options| train_and_score(&directory, "birds/manifest.csv", options));
    assert!(tcn.compute_error_rate() <= 0.12, "{tcn:?}");
    assert!(gmm.compute_error_rate() >= 0.25, "the noise is too weak to test robustness: {gmm:?}");
}

#[test]
#[ignore = "needs the reference data"]
fn real_song_is_recognised_when_half_is_unlabelled() {
    let (mut full_errors, mut half_errors) = (0, 0);
    for name in FINCH_DATASETS {
        let (directory, dataset) =
            (TestDirectory::new(), find_reference_data(&format!("data/{name}")));
        let manifest = quote_path(&dataset.join("manifest.csv"));
        let accuracy = train_and_score(&directory, &manifest, "");
        assert!(accuracy.onset_f1 >= 0.98, "{name}: {accuracy:?}");
        full_errors += accuracy.error_count;
        copy_first_half_of_labels(&directory, &dataset);
        half_errors += train_and_score(&directory, &manifest, "--labels halves").error_count;
    }
    assert!(
        full_errors <= 25 && half_errors <= 2 * full_errors,
        "{full_errors} errors, and {half_errors} with half the labels"
    );
}

#[test]
#[ignore = "needs the reference data"]
fn htk_recipe_has_error_count_comparable_to_htk() {
    let count_errors = |name: &str| {
        let manifest = quote_path(&find_reference_data(&format!("data/{name}/manifest.csv")));
        train_and_score(&TestDirectory::new(), &manifest, GMM_OPTIONS).error_count
    };
    let error_count: u64 = FINCH_DATASETS.into_iter().map(count_errors).sum();
    assert!(error_count <= 25, "{error_count} errors");
}
