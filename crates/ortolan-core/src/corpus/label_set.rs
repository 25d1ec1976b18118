//! Labels stored apart from their recordings: a directory of label files, or one combined table.

use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use super::Recording;
use super::channels::retain_selected_channel;
use super::label_cache::LabelFileCache;
use super::label_index::is_named_after;
use super::supervision::keep_best_authors;
use crate::labels::{ColumnMapping, Segment};
use crate::{Context, Result};

/// A directory of label files, such as `hdecode` writes, or one label file.
#[derive(Debug, Clone)]
pub struct LabelSet {
    path: Arc<Path>,
    is_directory: bool,
    /// Whether the corpus has one audio file, to which a label file of any name then applies.
    has_single_recording: bool,
    /// Whether its unedited automatic results take precedence over a person's labels.
    pub(super) overrides_manual_labels: bool,
    label_cache: Arc<LabelFileCache>,
}

impl LabelSet {
    /// Opens a directory or reads a file. `column` selects a table's label column or a tier.
    pub fn open(path: &Path, column: Option<&str>) -> Result<Self> {
        let label_cache = LabelFileCache::new(ColumnMapping::from_label_column(column));
        Self::with_cache(path, Arc::new(label_cache))
    }

    pub(super) fn with_cache(path: &Path, label_cache: Arc<LabelFileCache>) -> Result<Self> {
        let is_directory = path.metadata().in_file(path)?.is_dir();
        if !is_directory {
            label_cache.load_index(path)?;
        }
        Ok(Self {
            path: path.into(),
            is_directory,
            has_single_recording: false,
            overrides_manual_labels: false,
            label_cache,
        })
    }

    /// Declares that only `recordings` will be looked up, and selects one label column or tier
    /// for their files. If they share one audio file, a single label file applies to it whatever
    /// its name.
    #[must_use]
    pub fn for_recordings(mut self, recordings: &[Recording]) -> Self {
        self.detect_single_recording(recordings);
        let paths = Vec::from_iter(recordings.iter().flat_map(|r| self.find_label_files(r)));
        self.label_cache.unify_label_sources(&paths);
        self
    }

    pub(super) fn detect_single_recording(&mut self, recordings: &[Recording]) {
        self.has_single_recording =
            recordings.array_windows().all(|[a, b]| a.origin().0 == b.origin().0);
    }

    /// Returns the files of this set that label `recording`: usually one, or none.
    pub fn find_label_files(&self, recording: &Recording) -> Vec<PathBuf> {
        if !self.is_directory {
            return Vec::from_iter(
                self.lists_recording(recording).then(|| self.path.to_path_buf()),
            );
        }
        let output_name = recording.stem.file_name().unwrap_or_default().to_string_lossy();
        let names = [&*output_name, &recording.file_name(), &recording.file_stem()];
        let nested = self.path.join(recording.stem.parent().unwrap_or(Path::new("")));
        let flat = (!recording.has_duplicate_name && nested != *self.path)
            .then(|| self.path.to_path_buf());
        // Splitting a combined table reproduces the trailing directories of the audio paths.
        let audio_directory = recording.origin().0.parent().unwrap_or(Path::new(""));
        let components: Vec<_> = audio_directory.components().collect();
        let mirrored = (0..components.len())
            .filter(|&start| components[start..].iter().all(|c| matches!(c, Component::Normal(_))))
            .filter(|&start| start == 0 || !recording.has_duplicate_name)
            .map(|start| self.path.join(PathBuf::from_iter(&components[start..])));
        let mut directories = [nested].into_iter().chain(flat).chain(mirrored);
        let paths = directories.find_map(|directory| {
            self.label_cache.find_named_after(&directory, &names).into_iter().next()
        });
        keep_best_authors(paths.unwrap_or_default())
    }

    /// Returns whether the single file of this set labels `recording`.
    fn lists_recording(&self, recording: &Recording) -> bool {
        let Ok(index) = self.label_cache.load_index(&self.path) else { return false };
        match &index.file.tracks[..] {
            [only] if only.recording.is_none() => {
                self.has_single_recording || is_named_after(&self.path, recording)
            }
            _ => index.find_named_track(recording).is_some(),
        }
    }

    /// Returns the segments of `recording`, clipped to its span, or `None` if this set lacks them.
    pub fn read_segments(&self, recording: &Recording) -> Result<Option<Vec<Segment>>> {
        let paths = self.find_label_files(recording);
        let annotations = self.label_cache.load_consistent_annotations(&paths, recording)?;
        Ok(annotations.map(|mut annotations| {
            retain_selected_channel(&mut annotations, recording.channel);
            annotations.into_iter().map(|annotation| annotation.segment).collect()
        }))
    }
}
