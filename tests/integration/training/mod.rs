//! Training and decoding of syllable models, through the programs and the library.

mod accuracy;
mod library;
mod robustness;
mod self_check;
mod settings;
mod weak_labels;

use std::path::Path;

use ortolan::audio::{Sound, write_wav};
use ortolan::corpus::Recording;
use ortolan::labels;
use ortolan::score::{EventCounts, count_events};

use crate::common::TestDirectory;

/// The options for a GMM model, which trains in a fraction of the default's time.
const GMM_OPTIONS: &str = "-C configs/htk-tuned.toml";
/// The options for a network with an eighth of the default amount of training.
const SHORT_TCN_OPTIONS: &str = "--set training_frames=40000";

/// Returns a directory with a synthetic corpus in `birds/`: 2 males, 3 days and 3 song types.
fn synthesise_corpus() -> TestDirectory {
    let directory = TestDirectory::new();
    directory.assert_success("hsynth --out birds --males 2 --days 3 --songs 1 --types 3");
    directory
}

/// Returns the sorted stems of the files in `directory` that have `extension`.
fn list_stems(directory: &Path, extension: &str) -> Vec<String> {
    let paths = directory.read_dir().unwrap().map(|entry| entry.unwrap().path());
    let mut stems: Vec<String> = paths
        .filter(|path| path.extension().is_some_and(|actual| actual == extension))
        .map(|path| path.file_stem().unwrap().to_str().unwrap().to_owned())
        .collect();
    stems.sort();
    stems
}

/// Matches the label files in `hypotheses` with those of the same names in `birds/`.
fn count_matching_events(directory: &TestDirectory, hypotheses: &str) -> EventCounts {
    let count_file = |stem: String| {
        let [reference, hypothesis] = ["birds", hypotheses]
            .map(|name| labels::read(&directory.path(format!("{name}/{stem}.txt")), None).unwrap());
        count_events(&reference, &hypothesis)
    };
    list_stems(&directory.path(hypotheses), "txt").into_iter().map(count_file).sum()
}

/// Replaces the audio file `path` by its transform, after resampling to `sample_rate` if given.
fn rewrite_audio(path: &Path, sample_rate: Option<u32>, transform: impl FnOnce(&mut Sound)) {
    let mut sound = Recording::new(path).sound(sample_rate).unwrap();
    transform(&mut sound);
    std::fs::remove_file(path).unwrap();
    write_wav(path, &sound).unwrap();
}
