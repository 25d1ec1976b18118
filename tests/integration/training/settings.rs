//! Every setting of training and decoding has its documented effect, or is rejected.

use ortolan::hmm::{Covariance, ModelSet, mmf};

use super::{GMM_OPTIONS, SHORT_TCN_OPTIONS, synthesise_corpus};
use crate::common::TestDirectory;

/// Returns a directory with three recordings of the labels `a` and `b`, 80 ms each, in `birds/`.
fn create_chirp_corpus() -> TestDirectory {
    TestDirectory::with_chirp_corpus(16_000, &["a", "b"])
}

fn train_gmm(directory: &TestDirectory, options: &str) -> ModelSet {
    directory.assert_success(&format!("htrain birds {GMM_OPTIONS} {options} --out model"));
    mmf::read(&directory.path("model/hmms.mmf")).unwrap()
}

#[test]
fn topology_settings_determine_state_and_mixture_counts() {
    let models =
        train_gmm(&create_chirp_corpus(), "--set ms_per_state=16 --set background_mixtures=3");
    let measure_hmm = |name| {
        let states = &models.hmms[models.find_hmm(name).unwrap()].states;
        (states.len(), models.states[states[0]].components.len())
    };
    assert_eq!([measure_hmm("a"), measure_hmm("!background")], [(5, 2), (3, 3)]);
}

#[test]
fn variance_floor_scales_the_minimum_of_every_variance() {
    let directory = create_chirp_corpus();
    let [low, high] =
        [0.01, 0.5].map(|floor| train_gmm(&directory, &format!("--set variance_floor={floor}")));
    let floors = high.variance_floor.as_ref().unwrap();
    for (low_floor, high_floor) in low.variance_floor.unwrap().iter().zip(floors) {
        assert!((high_floor / low_floor - 50.0).abs() < 0.01);
    }
    for covariance in high.covariances.iter() {
        let Covariance::Diagonal(variances) = covariance else { panic!("{covariance:?}") };
        assert!(variances.iter().zip(floors).all(|(variance, floor)| variance >= floor));
    }
}

#[test]
fn syntax_and_weights_determine_arc_scores_of_exported_network() {
    let directory = create_chirp_corpus();
    train_gmm(&directory, "--set syntax=loop --set language_scale=3 --set insertion_bonus=-5");
    let network =
        ortolan::grammar::WordNetwork::read_slf(&directory.path("model/network.slf")).unwrap();
    let syllable_arcs = network.arcs.iter().filter(|arc| arc.log_probability != 0.0);
    let scores: Vec<f32> = syllable_arcs.map(|arc| arc.log_probability).collect();
    assert_eq!(scores, [-3.0 * 2.0_f32.ln() - 5.0; 2]);
    for (syntax, expected) in [("bigram", "a bigram"), ("ngram", "up to 4-grams")] {
        let command = format!("htrain birds {GMM_OPTIONS} --set syntax={syntax} --out model");
        assert!(directory.assert_success(&command).stdout.contains(expected));
    }
}

#[test]
fn insertion_bonus_of_hdecode_overrides_that_of_the_model() {
    let directory = create_chirp_corpus();
    train_gmm(&directory, "--set syntax=loop");
    for (setting, expected_count) in [("insertion_bonus=-10", 4), ("insertion_bonus=-10000", 0)] {
        directory.assert_success(&format!(
            "hdecode --model model birds/0.wav --set {setting} --out decoded"
        ));
        assert_eq!(directory.read_labels("decoded/0.txt").len(), expected_count, "{setting}");
    }
}

#[test]
fn hidden_units_set_layer_width_and_seed_selects_random_streams() {
    let directory = create_chirp_corpus();
    let train_network = |options: &str| {
        directory.assert_success(&format!(
            "htrain birds {SHORT_TCN_OPTIONS} --set hidden_units=48 {options} --out model"
        ));
        std::fs::read(directory.path("model/emissions.safetensors")).unwrap()
    };
    let default_parameters = train_network("");
    let tensors = safetensors::SafeTensors::deserialize(&default_parameters).unwrap().tensors();
    assert!(tensors.iter().any(|(_, tensor)| tensor.shape() == [3 * 48, 48]));
    assert!(train_network("--set seed=0") == default_parameters);
    let seeded_parameters = train_network("--set seed=7");
    assert!(seeded_parameters != default_parameters);
    assert!(train_network("--set seed=7") == seeded_parameters);
}

#[test]
fn htrain_rejects_options_and_keys_without_effect() {
    let directory = synthesise_corpus();
    for (options, rejected) in [
        ("--set knn_k=3", "knn_k"),
        ("--set cepstral_scale=2", "cepstral_scale"),
        ("--set recipe=htk --set hidden_units=64", "hidden_units"),
        ("--set kind=PLP_0 --set training_frames=9600", "training_frames"),
        ("--set kind=PLP_0 --set acoustic_model=tcn", "acoustic_model"),
        ("--set states=5 --set ms_per_state=10", "ms_per_state"),
        ("--format raven", "--format"),
        ("--target type --classifier knn --set hidden_units=64", "hidden_units"),
        ("--target type --alignments aligned", "--alignments"),
        ("--target type --skip-unlabelled", "--skip-unlabelled"),
        ("--target type --labels birds", "--labels"),
    ] {
        let command = format!("htrain birds/manifest.csv {options} --out model");
        directory.assert_failure(&command, 2, &[rejected, "no effect"]);
    }
    assert!(!directory.path("model").exists());
    directory.write("shared.toml", "recipe = \"htk\"\nknn_k = 3\nhidden_units = 64\n");
    directory.assert_success("htrain birds/manifest.csv -C shared.toml --out model");
    directory
        .assert_success("hdecode --model model birds/manifest.csv -C shared.toml --out decoded");
}

#[test]
fn hdecode_rejects_options_and_keys_without_effect() {
    let directory = synthesise_corpus();
    directory.assert_success(&format!("htrain birds/manifest.csv {GMM_OPTIONS} --out gmm"));
    directory.assert_success("htrain birds/manifest.csv --target type --classifier knn --out knn");
    for (options, rejected) in [
        ("gmm --set states=5", "states"),
        ("gmm --set seed=1", "seed"),
        ("knn --no-rejection", "--no-rejection"),
        ("knn --set insertion_bonus=-5", "insertion_bonus"),
        ("knn --format raven", "--format"),
        ("knn --free-loop", "--free-loop"),
        ("knn --grammar grammars/ortolan.gram", "--grammar"),
    ] {
        let command = format!("hdecode birds/manifest.csv --model {options} --out decoded");
        directory.assert_failure(&command, 2, &[rejected, "no effect"]);
    }
    assert!(!directory.path("decoded").exists());
}

#[test]
fn min_confidence_of_song_model_applies_to_classes_and_not_to_syllables() {
    let directory = synthesise_corpus();
    directory.assert_success(
        "htrain birds/manifest.csv --target type --grammar grammars/ortolan.gram --out model",
    );
    for (min_confidence, expected_class) in [(0.3, "ab"), (1.0, "unknown")] {
        let options = format!("--min-confidence {min_confidence} --out decoded");
        directory
            .assert_success(&format!("hdecode --model model birds/male01_day1_ab_1.wav {options}"));
        let predictions = directory.read("decoded/predictions.csv");
        assert_eq!(predictions.lines().nth(1).unwrap().split(',').nth(1), Some(expected_class));
        let [actual, expected] = ["decoded", "birds"]
            .map(|name| directory.read_labels(&format!("{name}/male01_day1_ab_1.txt")));
        assert_eq!(actual, expected);
    }
}
