//! Loads a corpus from audio files, parameter files, label files, directories and manifests.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rayon::prelude::*;

use super::label_cache::LabelFileCache;
use super::{Corpus, LabelSet, Recording, channels, manifest, sources, stems};
use crate::audio::{Channel, TimeExpansion};
use crate::io::{format_portable_path, get_lowercase_extension};
use crate::labels::{
    ColumnMapping, find_listed_audio_file, strip_label_suffix, strip_recording_extension,
};
use crate::{Error, Result};

/// The options that determine how inputs are read.
#[derive(Debug, Clone, Default)]
pub struct Reading {
    /// The channel of every recording. By default, the channels that its labels name, or the first.
    pub channel: Channel,
    /// The column of label tables, or the tier of TextGrids, that holds the labels.
    pub label_column: Option<String>,
    /// A directory or a table in which labels are looked up first.
    pub labels: Option<PathBuf>,
    /// Whether a label file is accepted in place of its recording, for work that needs no audio.
    pub accepts_bare_labels: bool,
}

/// Further options of [`Corpus::load_with_options`]. Start from the default and set fields.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct LoadOptions {
    /// The columns of label tables. Its `label` defaults to [`Reading::label_column`].
    pub columns: ColumnMapping,
    /// Whether unedited automatic results in [`Reading::labels`] take precedence over a person's
    /// labels. This suits viewing and converting results, but not training or evaluation.
    pub overrides_manual_labels: bool,
    /// Whether a recording labelled on several channels stays one recording with all its labels.
    pub merges_channels: bool,
    /// The correction of the sample rate of time-expanded audio files.
    pub time_expansion: TimeExpansion,
}

/// The state shared while the inputs of one corpus are read.
pub(super) struct CorpusLoader<'a> {
    pub reading: &'a Reading,
    pub label_cache: Arc<LabelFileCache>,
    /// The errors of the directory entries that could not be read.
    pub skipped: Vec<Error>,
    /// The inputs that are manifests or label files.
    tables: Vec<PathBuf>,
}

fn has_label_suffix(path: &Path) -> bool {
    strip_label_suffix(&path.to_string_lossy()).is_some()
}

impl Corpus {
    /// Loads any mix of audio files, parameter files, directories and manifests.
    ///
    /// A file whose selection table labels several channels yields one recording for each.
    ///
    /// # Errors
    ///
    /// Fails if a manifest is malformed, if a directory holds no recordings, or if
    /// [`Reading::labels`] labels none of them. Unreadable directory entries are listed by
    /// [`Corpus::skipped`].
    pub fn load(inputs: &[PathBuf], reading: &Reading) -> Result<Self> {
        Self::load_with_options(inputs, reading, &LoadOptions::default())
    }

    /// Loads `inputs` as [`Corpus::load`] does, with further `options`.
    ///
    /// # Errors
    ///
    /// Fails in the same cases as [`Corpus::load`].
    pub fn load_with_options(
        inputs: &[PathBuf],
        reading: &Reading,
        options: &LoadOptions,
    ) -> Result<Self> {
        let mut mapping = options.columns.clone();
        mapping.label = mapping.label.or(reading.label_column.clone());
        let label_cache = Arc::new(LabelFileCache::new(mapping));
        let mut loader = CorpusLoader { reading, label_cache, skipped: vec![], tables: vec![] };
        let mut recordings = loader.read_inputs(inputs)?;
        let CorpusLoader { label_cache, skipped, tables, .. } = loader;
        for recording in &mut recordings {
            recording.channel = reading.channel;
            recording.time_expansion = options.time_expansion;
        }
        sources::restore_sources(&mut recordings)?;
        stems::assign_unique_stems(&mut recordings);
        if let Some(path) = &reading.labels {
            let mut set = LabelSet::with_cache(path, label_cache.clone())?;
            set.overrides_manual_labels = options.overrides_manual_labels;
            set.detect_single_recording(&recordings);
            recordings.iter_mut().for_each(|recording| recording.label_set = Some(set.clone()));
        }
        let label_paths: Vec<_> =
            recordings.par_iter().flat_map_iter(Recording::label_files).collect();
        if label_cache.unify_label_sources(&label_paths) {
            recordings = channels::assign_channels(recordings, options.merges_channels);
            stems::number_duplicate_stems(&mut recordings);
        }
        if let Some(path) = &reading.labels {
            check_label_coverage(path, &recordings)?;
        }
        Ok(Self::with_inputs(recordings, tables, skipped))
    }
}

/// Logs how many `recordings` take their labels from the label set at `path`. Fails if it
/// labels none of them.
fn check_label_coverage(path: &Path, recordings: &[Recording]) -> Result<()> {
    let is_superseded = |recording: &Recording| {
        let set_paths = recording.label_set.as_ref()?.find_label_files(recording);
        (!set_paths.is_empty()).then(|| set_paths != recording.label_files())
    };
    let covered: Vec<bool> = recordings.par_iter().filter_map(is_superseded).collect();
    if covered.is_empty() {
        return Err(Error::new("it labels none of the recordings").in_file(path).remedy(format!(
            "label files are matched by the recordings' names, such as {}",
            recordings[0].stem.display()
        )));
    }
    let (path, count) = (path.display(), recordings.len());
    if covered.len() < count {
        log::info!("{path} labels {} of {count} recordings", covered.len());
    }
    let superseded_count = covered.iter().filter(|&&is_superseded| is_superseded).count();
    if superseded_count > 0 {
        log::info!(
            "{superseded_count} of {count} recordings keep their own labels, because those in \
             {path} are unedited automatic results"
        );
    }
    Ok(())
}

impl CorpusLoader<'_> {
    fn read_inputs(&mut self, inputs: &[PathBuf]) -> Result<Vec<Recording>> {
        // A shell's `*` expands to the label files as well as their recordings.
        let mut adjacent_labels = HashSet::new();
        if inputs.iter().any(|input| has_label_suffix(input)) {
            let audio = inputs.iter().filter(|input| !has_label_suffix(input) && input.is_file());
            adjacent_labels.extend(audio.flat_map(|path| self.label_cache.find_adjacent(path)));
            adjacent_labels.retain(|path| !manifest::is_manifest(path));
        }
        let (mut recordings, mut seen_paths) = (Vec::new(), HashSet::new());
        for input in inputs.iter().filter(|input| !adjacent_labels.contains(*input)) {
            let mut added = self.read_input(input)?;
            // A file that an earlier input listed is not added again, unless a table lists it.
            let to_absolute = |recording: &Recording| std::path::absolute(&recording.path).ok();
            added.retain(|recording| {
                recording.row.is_some()
                    || recording.label_file.is_some()
                    || seen_paths.insert(to_absolute(recording))
            });
            if inputs.len() > 1 {
                seen_paths.extend(added.iter().map(to_absolute));
            }
            recordings.append(&mut added);
        }
        if recordings.is_empty() {
            return Err(Error::usage("no input is given")
                .remedy("name recordings, directories or manifests"));
        }
        Ok(recordings)
    }

    fn read_input(&mut self, input: &Path) -> Result<Vec<Recording>> {
        if input.is_dir() {
            self.scan_directory(input)
        } else if has_label_suffix(input) {
            self.tables.push(input.to_owned());
            self.read_table(input)
        } else if ["xls", "xlsx", "ods", "numbers"]
            .contains(&get_lowercase_extension(input).as_str())
        {
            Err(Error::new("a workbook cannot be read").in_file(input).remedy("save it as CSV"))
        } else {
            Ok(vec![self.create_recording(input)])
        }
    }

    /// Returns the recordings that a manifest or a label file lists or is named after.
    fn read_table(&self, path: &Path) -> Result<Vec<Recording>> {
        let label_cache = &self.label_cache;
        if !self.reading.accepts_bare_labels
            || manifest::lists_recordings(path, &label_cache.mapping)
        {
            return manifest::read(path, label_cache);
        }
        label_cache.load_index(path)?;
        let name = Path::new(path.file_name().unwrap_or_default());
        Ok(manifest::read_label_table(path, label_cache).unwrap_or_else(|| {
            let audio_path = find_listed_audio_file(path, None);
            vec![Recording { path: audio_path, ..self.create_from_label_file(path, name) }]
        }))
    }

    /// Creates the recording of a whole audio or parameter file.
    pub(super) fn create_recording(&self, path: &Path) -> Recording {
        Recording { label_cache: self.label_cache.clone(), ..Recording::new(path) }
    }

    /// Creates the recording that the label file `path` is named after, without searching for
    /// its audio. `relative_path`, the file's path below its input, gives the stem.
    pub(super) fn create_from_label_file(&self, path: &Path, relative_path: &Path) -> Recording {
        let name = format_portable_path(relative_path);
        let name = strip_label_suffix(&name).unwrap_or(&name);
        Recording {
            name: format_portable_path(path),
            stem: strip_recording_extension(name).into(),
            path: path.with_file_name(name.rsplit('/').next().unwrap_or(name)),
            label_file: Some(path.to_owned()),
            label_cache: self.label_cache.clone(),
            ..Recording::default()
        }
    }
}
