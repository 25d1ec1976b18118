//! Pairs label files with recordings by their file names.

use std::path::{Path, PathBuf};

use super::dialects::DIALECTS;
use crate::audio;
use crate::io::{get_lowercase_extension, resolve_table_path};

/// The common extensions of HTK parameter files.
pub const PARAMETER_EXTENSIONS: [&str; 8] =
    ["htk", "mfc", "mfcc", "fbk", "fbank", "plp", "lpc", "fea"];

/// Suffixes of label files that belong to no single table dialect.
const GENERIC_SUFFIXES: [&str; 9] =
    [".txt", ".textgrid", ".csv", ".mlf", ".tsv", ".lab", ".label", ".rec", ".not.mat"];

pub(super) fn strip_suffix_ignoring_case<'a>(name: &'a str, suffix: &str) -> Option<&'a str> {
    let (stem, end) = name.split_at_checked(name.len().checked_sub(suffix.len())?)?;
    end.eq_ignore_ascii_case(suffix).then_some(stem)
}

/// Returns the name that a label file refers to: `x` for `x.Table.1.selections.txt`, and `x.wav`
/// for `x.wav.csv`. Returns `None` if `name` is not that of a label file.
pub fn strip_label_suffix(name: &str) -> Option<&str> {
    let mut suffixes =
        DIALECTS.iter().flat_map(|dialect| dialect.file_suffixes).chain(&GENERIC_SUFFIXES);
    let stem = suffixes.find_map(|suffix| strip_suffix_ignoring_case(name, suffix))?;
    let before_table_number = stem.trim_end_matches(|c: char| c.is_ascii_digit());
    Some(strip_suffix_ignoring_case(before_table_number, ".table.").unwrap_or(stem))
}

/// Returns `name` without the extension of an audio, parameter or HTK label file.
pub fn strip_recording_extension(name: &str) -> &str {
    let Some((stem, extension)) = name.rsplit_once('.') else { return name };
    let mut known_extensions =
        audio::EXTENSIONS.iter().chain(&PARAMETER_EXTENSIONS).chain(&["lab", "rec"]);
    if known_extensions.any(|known| known.eq_ignore_ascii_case(extension)) { stem } else { name }
}

/// If `path` has the suffix of a detector's output, such as BirdNET's, returns the rank of that
/// suffix among the detector's formats. The preferred format has the lowest rank.
pub(crate) fn rank_detector_output(path: &Path) -> Option<usize> {
    let name = path.to_string_lossy();
    let detectors = DIALECTS.iter().filter(|dialect| dialect.is_detector_output);
    detectors
        .flat_map(|dialect| dialect.file_suffixes)
        .position(|suffix| strip_suffix_ignoring_case(&name, suffix).is_some())
}

/// Returns the existing audio file with the stem of `path` and any audio extension. Without one,
/// returns `path` if it has an audio extension, and otherwise `path` without its extension.
fn find_audio_file(path: &Path) -> PathBuf {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let stem = path.with_file_name(strip_recording_extension(&name));
    let as_given = audio::EXTENSIONS
        .contains(&get_lowercase_extension(path).as_str())
        .then(|| path.to_owned());
    let alternatives = (audio::EXTENSIONS.iter())
        .flat_map(|extension| [extension.to_string(), extension.to_uppercase()])
        .map(|extension| stem.with_added_extension(extension));
    let mut candidates = as_given.clone().into_iter().chain(alternatives);
    candidates.find(|candidate| candidate.exists()).or(as_given).unwrap_or(stem)
}

/// Returns the audio file that the label file `label_path` lists as `recording`, or else the one
/// that it is named after. The file may not exist.
pub(crate) fn find_listed_audio_file(label_path: &Path, recording: Option<&str>) -> PathBuf {
    let directory = label_path.parent().unwrap_or(Path::new(""));
    let Some(recording) = recording else {
        let name = label_path.file_name().unwrap_or_default().to_string_lossy();
        return find_audio_file(&directory.join(strip_label_suffix(&name).unwrap_or(&name)));
    };
    let listed = find_audio_file(&resolve_table_path(directory, recording));
    if listed.exists() {
        return listed;
    }
    // Raven stores absolute paths, which become invalid when the audio moves with its table.
    let file_name = recording.rsplit(['/', '\\']).next().unwrap_or(recording);
    Some(find_audio_file(&directory.join(file_name))).filter(|path| path.exists()).unwrap_or(listed)
}

/// Returns whether the label file `label_path` is named after `recording`, ignoring directories.
pub(super) fn is_named_after(label_path: &Path, recording: &str) -> bool {
    let name = label_path.file_name().unwrap_or_default().to_string_lossy();
    let file_name = recording.rsplit(['/', '\\']).next().unwrap_or(recording);
    strip_label_suffix(&name).map(strip_recording_extension)
        == Some(strip_recording_extension(file_name))
}
