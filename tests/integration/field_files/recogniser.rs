//! The invariances of the default syllable model, and its confidence.

use ortolan::audio::write_wav;
use ortolan::labels::Segment;

use super::chirps::{CHIRP_SECONDS, generate_chirps};
use crate::common::TestDirectory;

fn train_default_model(rate: u32) -> TestDirectory {
    let directory = TestDirectory::with_chirp_corpus(rate, &["a", "b"]);
    directory.assert_success("htrain birds --out model");
    directory
}

fn assert_segments_match(actual: &[Segment], expected: &[(f64, &str)]) {
    assert_eq!(actual.len(), expected.len(), "{actual:?}");
    for (segment, (start, label)) in actual.iter().zip(expected) {
        let errors = [segment.start - start, segment.end - start - CHIRP_SECONDS];
        assert!(segment.label == *label && errors.iter().all(|e| e.abs() < 0.008), "{segment:?}");
    }
}

#[test]
fn decoding_is_invariant_to_gain_sample_rate_and_length() {
    let directory = train_default_model(48000);
    let mut quiet = generate_chirps(48000, 1.0, &[(0.3, 1), (0.6, 0)]);
    quiet.samples.iter_mut().for_each(|sample| *sample = (*sample * 0.1).round());
    write_wav(&directory.path("new/quiet.wav"), &quiet).unwrap();
    directory.write_chirps("new/slower.wav", 44100, 1.0, &[(0.3, 1), (0.6, 0)]);
    directory.write_chirps("new/long.wav", 48000, 120.0, &[(0.3, 1), (119.5, 0)]);
    directory.assert_success("hdecode --model model new --out decoded");
    for name in ["decoded/quiet.txt", "decoded/slower.txt"] {
        assert_segments_match(&directory.read_segments(name), &[(0.3, "b"), (0.6, "a")]);
    }
    assert_segments_match(
        &directory.read_segments("decoded/long.txt"),
        &[(0.3, "b"), (119.5, "a")],
    );
}

#[test]
fn segment_and_confidence_are_invariant_to_block_offset() {
    let directory = train_default_model(16000);
    let mut repeated = generate_chirps(16000, 0.212, &[(0.06, 0)]);
    repeated.samples = repeated.samples.repeat(120);
    write_wav(&directory.path("x.wav"), &repeated).unwrap();
    directory.assert_success("hdecode --model model x.wav --out decoded --format csv --free-loop");
    let actual = directory.read_segments("decoded/x.csv");
    assert_eq!(actual.len(), 120);
    for pair in actual[10..110].windows(2) {
        assert!((pair[1].start - pair[0].start - 0.212).abs() < 1e-5, "{pair:?}");
        assert!(pair[0].confidence.is_some() && pair[0].confidence == pair[1].confidence);
    }
}

#[test]
fn low_confidence_syllables_become_unknown_and_come_first_in_review() {
    let directory = train_default_model(16000);
    // The second sound begins as one syllable and ends as the other.
    let mut mixed = generate_chirps(16000, 1.0, &[(0.3, 0), (0.6, 0)]);
    let second_label = generate_chirps(16000, 1.0, &[(0.6, 1)]);
    mixed.samples[10240..].copy_from_slice(&second_label.samples[10240..]);
    write_wav(&directory.path("x.wav"), &mixed).unwrap();
    let command = "hdecode --model model x.wav --out decoded --format raven --free-loop";
    directory.assert_success(&format!("{command} --min-confidence 0.98 --html review.html"));
    let actual = directory.read_segments("decoded/x.Table.1.selections.txt");
    assert!(actual[0].label == "a" && actual[0].confidence > Some(0.98), "{actual:?}");
    assert!(
        actual.len() > 1 && actual[1..].iter().all(|segment| segment.label == "unknown"),
        "{actual:?}"
    );
    let page = directory.read("review.html");
    assert!(page.find(">unknown<").unwrap() < page.rfind(">a<").unwrap());
}

#[test]
fn outputs_are_identical_for_any_thread_count() {
    let directory = TestDirectory::new();
    directory.assert_success("hsynth --out birds --males 2 --days 2 --songs 1 --types 3");
    for threads in [1, 3] {
        let options = format!("--threads {threads}");
        directory.assert_success(&format!(
            "htrain birds/manifest.csv --out {threads}/model {options} --set training_frames=30000"
        ));
        let command = format!("hdecode --model {threads}/model birds/manifest.csv --format csv");
        directory.assert_success(&format!("{command} --out {threads}/decoded {options}"));
    }
    let read_outputs = |name| {
        directory
            .read_tree(name)
            .into_iter()
            .filter(|(path, _)| !path.contains(".ortolan"))
            .collect()
    };
    let (single_threaded, multi_threaded): (Vec<_>, Vec<_>) =
        (read_outputs("1"), read_outputs("3"));
    assert!(single_threaded.len() > 12 && single_threaded == multi_threaded);
}
