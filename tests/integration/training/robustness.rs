//! Unknown syllables, foreign sounds, quiet spans, overlapping labels and other taxa.

use std::f32::consts::TAU;

use ortolan::audio::{Sound, encode_wav};
use ortolan::labels::{Segment, UNKNOWN};
use ortolan::math::create_rng;
use rand::RngExt;

use super::{GMM_OPTIONS, rewrite_audio};
use crate::common::{TestDirectory, find_reference_data, quote_path, quote_repository_path};

const SAMPLE_RATE: u32 = 16_000;
const SONG: &str = "abcabcabc";
const TRAINING_OPTIONS: &str = "--set training_frames=120000";

/// Writes `STEM.wav` with an 80 ms sound for each of `letters`, and labels for those of `labelled`.
fn write_song(directory: &TestDirectory, stem: &str, letters: &str, labelled: &str, seed: u64) {
    let (mut rng, mut labels) = (create_rng(seed), String::new());
    let mut samples: Vec<f32> =
        (0..12_800 + 2400 * letters.len()).map(|_| rng.random_range(-30.0..30.0)).collect();
    for (index, letter) in letters.chars().enumerate() {
        let (start_hz, hz_per_second, harmonic_count) = match letter {
            'a' => (2000.0, 10_000.0, 1),
            'b' => (5000.0, -20_000.0, 1),
            'c' => (900.0, 0.0, 6),
            _ => (350.0, 1500.0, 14),
        };
        let (offset, start_hz) = (6400 + 2400 * index, start_hz * rng.random_range(0.98..1.02));
        for (sample, step) in samples[offset..offset + 1280].iter_mut().zip(0_u16..) {
            let time = f32::from(step) / SAMPLE_RATE as f32;
            let phase = TAU * time * (start_hz + hz_per_second * time / 2.0);
            let sum: f32 =
                (1..=harmonic_count).map(|order: u8| (f32::from(order) * phase).sin()).sum();
            *sample += 1500.0 * (TAU * time / 0.16).sin().abs().sqrt() * sum;
        }
        let start = offset as f64 / f64::from(SAMPLE_RATE);
        if labelled.contains(letter) {
            labels += &format!("{start:.4}\t{:.4}\t{letter}\n", start + 0.08);
        }
    }
    directory
        .write(&format!("{stem}.wav"), encode_wav(&Sound { samples, sample_rate: SAMPLE_RATE }));
    directory.write(&format!("{stem}.txt"), labels);
}

fn train_on_songs(letters: &str, labelled: &str, options: &str) -> (TestDirectory, String) {
    let directory = TestDirectory::new();
    (0..8)
        .for_each(|seed| write_song(&directory, &format!("songs/{seed}"), letters, labelled, seed));
    let report = directory.assert_success(&format!("htrain songs --out model {options}")).stdout;
    (directory, report)
}

/// Joins the labels of `segments`, with `?` for `unknown`.
fn join_labels(segments: &[Segment]) -> String {
    segments
        .iter()
        .map(|segment| if segment.label == UNKNOWN { "?" } else { &segment.label })
        .collect()
}

fn decode_song(directory: &TestDirectory, letters: &str, options: &str) -> Vec<Segment> {
    write_song(directory, letters, letters, "", 99);
    directory.assert_success(&format!("hdecode --model model {letters}.wav --out found {options}"));
    directory.read_segments(&format!("found/{letters}.txt"))
}

/// Rewrites `name` with a fade-in, with a 10 ms dropout, and with 2 s of dither before it, and
/// asserts that `model` decodes the same labels from each.
fn assert_quiet_spans_have_no_effect(directory: &TestDirectory, model: &str, name: &str) {
    let edits: [fn(&mut Sound); 4] = [
        |_| {},
        |sound| {
            let length = sound.sample_rate as usize / 10;
            (0..length).for_each(|index| sound.samples[index] *= index as f32 / length as f32);
        },
        |sound| sound.samples[100..][..sound.sample_rate as usize / 100].fill(0.0),
        |sound| {
            let mut rng = create_rng(1);
            let dither = (0..2 * sound.sample_rate).map(|_| f32::from(rng.random_range(-1_i8..=1)));
            sound.samples.splice(..0, dither);
        },
    ];
    let mut sequences = Vec::new();
    for (index, edit) in edits.into_iter().enumerate() {
        let path = directory.path(format!("quiet{index}.wav"));
        std::fs::copy(directory.path(name), &path).unwrap();
        rewrite_audio(&path, None, edit);
        directory.assert_success(&format!("hdecode --model {model} quiet{index}.wav --out quiet"));
        sequences.push(join_labels(&directory.read_segments(&format!("quiet/quiet{index}.txt"))));
    }
    assert!(!sequences[0].is_empty());
    assert!(sequences.iter().all(|sequence| *sequence == sequences[0]), "{sequences:?}");
}

#[test]
fn untrained_sound_is_unknown_in_song_and_unlabelled_alone_and_quiet_spans_are_ignored() {
    let (directory, _) = train_on_songs(SONG, "abc", TRAINING_OPTIONS);
    assert_eq!(join_labels(&decode_song(&directory, SONG, "")), SONG);
    assert_eq!(join_labels(&decode_song(&directory, "abcaxcabc", "")), "abca?cabc");
    let foreign = join_labels(&decode_song(&directory, "xxxxxx", ""));
    assert_eq!(foreign.replace('?', ""), "");
    assert!(!join_labels(&decode_song(&directory, "abcaxcabc", "--no-rejection")).contains('?'));
    assert_quiet_spans_have_no_effect(&directory, "model", &format!("{SONG}.wav"));
}

#[test]
fn syllable_type_that_was_never_labelled_is_reported_and_decoded_as_unknown() {
    let (directory, report) = train_on_songs(SONG, "ab", TRAINING_OPTIONS);
    assert!(report.contains("unlabelled sounds recur within song"), "{report}");
    assert_eq!(join_labels(&decode_song(&directory, SONG, "")), "ab?ab?ab?");
}

#[test]
fn version_1_network_ignores_quiet_spans() {
    let directory = TestDirectory::new();
    directory.assert_success("hsynth --out birds --males 1 --days 2 --songs 4 --types 2");
    let model = quote_repository_path("tests/fixtures/v1/syllables");
    assert_quiet_spans_have_no_effect(&directory, &model, "birds/male01_day2_ab_1.wav");
}

#[test]
fn gaussian_confidence_separates_trained_from_foreign_sounds_and_multiplies_over_a_song() {
    let (directory, _) = train_on_songs(SONG, "abc", GMM_OPTIONS);
    assert_eq!(join_labels(&decode_song(&directory, SONG, "--min-confidence 0.9")), SONG);
    directory.write("song.gram", "( a b c )\n");
    let confidences = ["abc", "axc"].map(|letters| {
        decode_song(&directory, letters, "--grammar song.gram --one-song");
        let table = directory.read("found/songs.csv");
        let row = table.lines().find(|row| row.starts_with(letters)).unwrap();
        row.rsplit(',').next().unwrap().parse::<f32>().unwrap()
    });
    assert!(confidences[0] > 0.9 && confidences[1] < 0.1, "{confidences:?}");
}

#[test]
fn overlapping_labels_are_trained_and_counted_in_one_warning() {
    let directory = TestDirectory::new();
    for seed in 0..4 {
        write_song(&directory, &format!("songs/{seed}"), SONG, "abc", seed);
        let name = format!("songs/{seed}.txt");
        directory.write(&name, directory.read(&name) + "0.3000\t0.4200\tlong\n");
    }
    let output = directory.assert_success(&format!("htrain songs --out model {GMM_OPTIONS}"));
    let warnings: Vec<_> = output.stderr.lines().filter(|line| line.contains("overlap")).collect();
    assert!(matches!(warnings[..], [line] if line.contains("4 label(s)")), "{warnings:?}");
    assert!(output.stdout.lines().any(|line| line.starts_with("long ")), "{}", output.stdout);
}

#[test]
#[ignore = "needs the reference data"]
fn other_taxa_are_recognised_in_their_training_recordings_without_settings() {
    for name in ["petrels", "mice", "flies"] {
        let manifest = quote_path(&find_reference_data(&format!("data/{name}/manifest.csv")));
        let (directory, inputs) = (TestDirectory::new(), format!("{manifest} --where split=train"));
        directory.assert_success(&format!("htrain {inputs} --out model"));
        directory.assert_success(&format!("hdecode --model model {inputs} --out found"));
        let command = format!("hscore --reference {inputs} found --json");
        let scores: serde_json::Value =
            serde_json::from_str(&directory.assert_success(&command).stdout).unwrap();
        assert!(scores["event_f1"].as_f64().unwrap() >= 0.8, "{name}: {scores}");
    }
}

#[test]
#[ignore = "needs the reference data"]
fn released_network_decodes_faint_song_after_every_kind_of_quiet_span() {
    let (directory, cases) =
        (TestDirectory::new(), find_reference_data("cases/corpora/quiet-moment"));
    let model = quote_path(&find_reference_data("released/v1/models/syllables"));
    directory
        .assert_success(&format!("hdecode --model {model} {} --out found", quote_path(&cases)));
    for stem in ["plain", "fade-in", "ten-ms-dropout", "padded-by-sox", "encoded-by-sox"] {
        assert_eq!(
            join_labels(&directory.read_segments(&format!("found/{stem}.txt"))),
            "aaaaabbb",
            "{stem}"
        );
    }
}
