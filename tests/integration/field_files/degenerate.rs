//! Training and decoding with scarce, invalid or silent data, under both recipes.

use ortolan::audio::{Sound, write_wav};

use super::chirps::RECIPE_OPTIONS;
use crate::common::TestDirectory;

fn assert_finite_model(directory: &TestDirectory) {
    // A non-finite weight is stored as `null`, which the loader rejects.
    let model = ortolan::model::load(directory.path("model")).unwrap();
    ortolan::decode::Recogniser::load(model.directory()).unwrap();
    let files = directory.read_tree("model").into_iter();
    for (name, bytes) in files.filter(|(name, _)| !name.ends_with(".safetensors")) {
        let text = String::from_utf8_lossy(&bytes).to_lowercase().replace("!null", "");
        let mut words = text.split(|letter: char| !letter.is_ascii_alphabetic());
        let is_non_finite = |word: &str| ["nan", "inf", "null"].contains(&word);
        assert!(!words.any(is_non_finite), "{name}");
    }
}

#[test]
fn invalid_and_rare_labels_are_reported_and_others_are_trained() {
    for recipe in RECIPE_OPTIONS {
        let directory = TestDirectory::with_chirp_corpus(16000, &["a", "b"]);
        directory.write_chirps(
            "birds/odd.wav",
            16000,
            1.5,
            &[(0.3, 0), (0.6, 1), (0.9, 3), (1.45, 0)],
        );
        directory.write(
            "birds/odd.txt",
            "0.1\t0.1\tnothing\n0.2\t0.2004\ttick\n0.3\t0.38\ta\n0.6\t0.68\tb\n0.66\t0.69\tb\n\
             0.9\t0.98\tonce\n1.45\t1.53\ta\n",
        );
        let stderr = directory.assert_success(&format!("htrain birds --out model {recipe}")).stderr;
        for phrase in
            ["`nothing`", "`tick`", "overlap a shorter", "ends after", "`once` (1)", "odd.wav"]
        {
            assert!(stderr.contains(phrase), "no {phrase} in: {stderr}");
        }
        assert_finite_model(&directory);
        directory.assert_success("hdecode --model model birds/0.wav --out decoded");
        assert_eq!(directory.read_labels("decoded/0.txt"), ["a", "b", "a", "b"], "{recipe}");
    }
}

#[test]
fn silent_background_and_more_gaussians_than_frames_give_finite_models() {
    for recipe in RECIPE_OPTIONS {
        let directory = TestDirectory::new();
        let mut sound = super::chirps::generate_chirps(16000, 1.0, &[(0.3, 0)]);
        sound.samples[..4800].fill(0.0);
        sound.samples[6080..].fill(0.0);
        write_wav(&directory.path("birds/x.wav"), &sound).unwrap();
        directory.write("birds/x.txt", "0.3\t0.38\ta\n0.6\t0.625\tsilent\n");
        directory.assert_success(&format!("htrain birds --out model {recipe} --set mixtures=8"));
        assert_finite_model(&directory);
        directory.assert_success("hdecode --model model birds --out decoded");
        assert!(directory.read_labels("decoded/x.txt").contains(&"a".to_owned()), "{recipe}");
    }
}

#[test]
fn training_succeeds_without_background_frames() {
    for recipe in RECIPE_OPTIONS {
        let directory = TestDirectory::new();
        for (name, pitch) in [("a", 0), ("b", 3)] {
            directory.write_chirps(&format!("birds/{name}.wav"), 16000, 0.08, &[(0.0, pitch)]);
            directory.write(&format!("birds/{name}.txt"), format!("0\t0.08\t{name}\n"));
        }
        directory.assert_success(&format!("htrain birds --out model {recipe}"));
        assert_finite_model(&directory);
        directory.assert_success("hdecode --model model birds --out decoded");
        assert_eq!(directory.read_labels("decoded/b.txt"), ["b"], "{recipe}");
    }
}

#[test]
fn noise_and_digital_silence_decode_to_empty_label_files() {
    for recipe in RECIPE_OPTIONS {
        let directory = TestDirectory::with_chirp_corpus(16000, &["a", "b"]);
        directory.assert_success(&format!("htrain birds --out model {recipe}"));
        directory.write_chirps("new/noise.wav", 16000, 5.0, &[]);
        let silence = Sound { samples: vec![0.0; 32000], sample_rate: 16000 };
        write_wav(&directory.path("new/silence.wav"), &silence).unwrap();
        directory.assert_success("hdecode --model model new --out decoded");
        assert_eq!(
            directory.read("decoded/noise.txt") + &directory.read("decoded/silence.txt"),
            ""
        );
    }
}

#[test]
fn clip_shorter_than_grammar_reports_frame_counts_and_scores_as_deletions() {
    let directory = TestDirectory::with_chirp_model(16000);
    directory.write_chirps("new/x.wav", 16000, 0.055, &[(0.0, 0)]);
    directory.write("new/x.txt", "0\t0.025\ta\n0.025\t0.05\tb\n");
    directory.write("song.gram", "( a b )");
    let command = "hdecode --model model new --grammar song.gram --one-song --out decoded";
    directory.assert_failure(command, 1, &["x.wav", "10 frames", "needs 16"]);
    let scores = directory.assert_success("hscore --reference new decoded --json").stdout;
    let scores: serde_json::Value = serde_json::from_str(&scores).unwrap();
    assert_eq!(scores["deletions"], 2, "{scores}");
}

#[test]
fn grammar_label_missing_from_model_is_reported_with_line() {
    let directory = TestDirectory::with_chirp_model(16000);
    directory.write("song.gram", "( a\n  bb )");
    let outcome = directory.run("hdecode --model model birds --grammar song.gram --out decoded");
    assert_ne!(outcome.status, Some(0));
    for phrase in ["song.gram:2", "`bb`", "`b`"] {
        assert!(outcome.stderr.contains(phrase), "no {phrase} in: {}", outcome.stderr);
    }
}
