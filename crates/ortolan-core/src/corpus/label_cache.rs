//! Finds and parses label files, once for all the recordings that share a directory or a table.

use std::collections::HashMap;
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use rayon::prelude::*;
use rustc_hash::FxHashSet;

use super::file_cache::FileCache;
use super::label_index::LabelIndex;
use super::label_source::LabelSourceRule;
use super::manifest;
use crate::io::{get_lowercase_extension, normalise_unicode};
use crate::labels::{ColumnMapping, LabelFile, strip_label_suffix};
use crate::{Context, Result};

/// The entries of a directory, grouped by a key derived from their names.
type Listing = HashMap<String, Vec<PathBuf>>;

fn list_directory(directory: &Path, get_key: impl Fn(&str) -> Option<String>) -> Arc<Listing> {
    let mut listing = Listing::new();
    for entry in std::fs::read_dir(directory.join(".")).into_iter().flatten().flatten() {
        let name = entry.file_name();
        if let Some(key) = get_key(&name.to_string_lossy()) {
            listing.entry(key).or_default().push(directory.join(name));
        }
    }
    listing.values_mut().for_each(|paths| paths.sort());
    Arc::new(listing)
}

/// Returns `directory` in a form that can be opened, which the empty path cannot.
fn to_openable(directory: &Path) -> &Path {
    if directory.as_os_str().is_empty() { Path::new(".") } else { directory }
}

#[derive(Clone)]
struct ParsedFile {
    index: Result<Arc<LabelIndex>>,
    /// Whether the file lists recordings instead of their labels.
    is_manifest: bool,
}

/// The label files of a corpus. A file that is modified is parsed again.
#[derive(Default)]
pub(super) struct LabelFileCache {
    pub mapping: ColumnMapping,
    /// The label files of each directory, by the recording name that they refer to.
    label_listings: FileCache<Arc<Listing>>,
    /// The entries of each directory, by their lower-case names.
    lower_case_listings: FileCache<Arc<Listing>>,
    /// Each file, read with `mapping`.
    files: FileCache<ParsedFile>,
    /// The files for which `source_rule` selects another column or tier than their own default.
    remapped_files: FileCache<Result<Arc<LabelIndex>>>,
    source_rule: OnceLock<LabelSourceRule>,
}

impl fmt::Debug for LabelFileCache {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("LabelFileCache").finish_non_exhaustive()
    }
}

fn read_index(path: &Path, mapping: &ColumnMapping) -> Result<Arc<LabelIndex>> {
    Ok(Arc::new(LabelIndex::new(LabelFile::read(path, mapping)?)))
}

impl LabelFileCache {
    pub(super) fn new(mapping: ColumnMapping) -> Self {
        Self { mapping, ..Self::default() }
    }

    /// Returns the label files in `directory` that are named after any of `names`, grouped in the
    /// order of `names`. Manifests are excluded.
    pub(super) fn find_named_after(&self, directory: &Path, names: &[&str]) -> Vec<Vec<PathBuf>> {
        let look_up = |listing: &Listing| -> Vec<Vec<PathBuf>> {
            let in_directory = |paths: &Vec<PathBuf>| {
                paths.iter().filter_map(|path| Some(directory.join(path.file_name()?))).collect()
            };
            let distinct_names =
                names.iter().enumerate().filter(|(index, name)| !names[..*index].contains(name));
            distinct_names
                .filter_map(|(_, name)| listing.get(&normalise_unicode(name)))
                .map(in_directory)
                .collect()
        };
        // Writing outputs modifies the directory, so it is listed again only if the lookup fails.
        let key = to_openable(directory);
        let cached = self.label_listings.get_cached(key).map(|listing| look_up(&listing));
        let is_current = |groups: &Vec<Vec<PathBuf>>| {
            !groups.is_empty() && groups.iter().flatten().all(|path| path.exists())
        };
        let mut groups = cached.filter(is_current).unwrap_or_else(|| {
            let list = || {
                list_directory(directory, |name| strip_label_suffix(name).map(normalise_unicode))
            };
            look_up(&self.label_listings.get_or_load(key, list))
        });
        for paths in &mut groups {
            paths.retain(|path| {
                !(self.get_parsed_file(path).is_manifest && self.parse_file(path).is_manifest)
            });
        }
        groups.retain(|paths| !paths.is_empty());
        groups
    }

    /// Returns the label files in the directory of `path` that have its stem or its full name.
    pub(super) fn find_adjacent(&self, path: &Path) -> Vec<PathBuf> {
        let directory = path.parent().unwrap_or(Path::new(""));
        let names = [path.file_name(), path.file_stem().filter(|_| path.extension().is_some())];
        let names: Vec<_> = names.iter().flatten().map(|name| name.to_string_lossy()).collect();
        let names: Vec<&str> = names.iter().map(AsRef::as_ref).collect();
        let paths = self.find_named_after(directory, &names).into_iter().flatten();
        // Beside audio, a .rec file is the recorder's log or an old recognition result.
        paths.filter(|path| get_lowercase_extension(path) != "rec").collect()
    }

    /// Returns `path`, or if it is missing, the one file that differs from it only in letter case.
    pub(super) fn resolve_case(&self, path: &Path) -> PathBuf {
        let (Some(directory), Some(name), false) = (path.parent(), path.file_name(), path.exists())
        else {
            return path.to_owned();
        };
        let directory = self.resolve_case(directory);
        let fold_case = |name: &str| normalise_unicode(name).to_lowercase();
        let listing = self.lower_case_listings.get_or_load(to_openable(&directory), || {
            list_directory(&directory, |name| Some(fold_case(name)))
        });
        match listing.get(&fold_case(&name.to_string_lossy())).map(Vec::as_slice) {
            Some([only]) => directory.join(only.file_name().unwrap_or(name)),
            _ => directory.join(name),
        }
    }

    /// Returns the file as it was last parsed, without the system call that detects an edit.
    fn get_parsed_file(&self, path: &Path) -> ParsedFile {
        self.files.get_cached(path).unwrap_or_else(|| self.parse_file(path))
    }

    /// Returns the current contents of the file.
    fn parse_file(&self, path: &Path) -> ParsedFile {
        self.files.get_or_load(path, || {
            let index = read_index(path, &self.mapping);
            let names_no_recording = index
                .as_ref()
                .is_ok_and(|index| index.file.tracks.iter().all(|t| t.recording.is_none()));
            let is_manifest =
                !names_no_recording && manifest::lists_recordings(path, &self.mapping);
            ParsedFile { index, is_manifest }
        })
    }

    /// Parses `paths`, and fixes one label column or tier for them and for all later reads.
    /// Returns whether any of them labels a channel other than the first.
    pub(super) fn unify_label_sources(&self, paths: &[PathBuf]) -> bool {
        let mut seen_paths = FxHashSet::default();
        let paths: Vec<_> =
            paths.iter().filter(|path| seen_paths.insert(path.as_os_str())).collect();
        let indices: Vec<_> =
            paths.par_iter().filter_map(|path| self.get_parsed_file(path).index.ok()).collect();
        let files = || indices.iter().map(|index| &index.file);
        self.source_rule.get_or_init(|| LabelSourceRule::from_files(files()));
        let mut annotations = files().flat_map(|file| &file.tracks).flat_map(|t| &t.annotations);
        annotations.any(|annotation| annotation.channel > Some(1))
    }

    /// Logs the column or tier that is read from `path`, if the file has several candidates.
    pub(super) fn log_label_source(&self, path: &Path) {
        let index = self.get_parsed_file(path).index;
        if let Ok(LabelIndex { file, .. }) = index.as_deref() {
            let selected = self.source_rule.get().and_then(|rule| rule.select_source(file).ok()?);
            file.log_label_source_as(selected.or(file.label_source.as_deref()));
        }
    }

    /// Returns the contents of the label file `path`, from the column or tier of the corpus.
    pub(super) fn load_index(&self, path: &Path) -> Result<Arc<LabelIndex>> {
        let index = self.parse_file(path).index?;
        let selected = self.source_rule.get().map(|rule| rule.select_source(&index.file));
        match selected.transpose().in_file(path)?.flatten() {
            Some(name) if index.file.label_source.as_deref() != Some(name) => {
                self.remapped_files.get_or_load(path, || {
                    let mut mapping = self.mapping.clone();
                    mapping.label = Some(name.to_owned());
                    read_index(path, &mapping)
                })
            }
            _ => Ok(index),
        }
    }
}
