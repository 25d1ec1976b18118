//! `features.toml`, the manifest that records the settings of the parameter files in a directory.

use std::collections::BTreeMap;
use std::fmt;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use super::{FrontEnd, FrontEndCache, Header};
use crate::cache::OnceMap;
use crate::corpus::Recording;
use crate::io::{format_portable_path, read_text, write_with};
use crate::{Context, Error, Result};

const FILE_NAME: &str = "features.toml";
const VERSION: u32 = 1;

/// The recording that a parameter file was extracted from.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct FeatureOrigin {
    /// The name of the recording, as given in the input.
    pub source: String,
    /// The sample rate of the recording in Hz, before resampling.
    pub source_rate: u32,
    /// The sample count of the recording, at the front end's rate.
    pub samples: u64,
}

/// The contents of one `features.toml`.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct FeatureManifest {
    version: u32,
    #[serde(default, rename = "coded")]
    groups: Vec<FileGroup>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
struct FileGroup {
    settings: FrontEnd,
    /// The files by their path relative to the manifest's directory, with forward slashes.
    files: BTreeMap<String, FeatureOrigin>,
}

fn format_entry_key(recording: &Recording, suffix: &str) -> String {
    format_portable_path(&recording.stem) + suffix
}

impl FeatureManifest {
    /// Removes the entries of `recordings` whose front end will change, before their files with
    /// `suffix` are written to `directory`. An interrupted run therefore leaves no incorrect entry.
    pub fn remove_outdated_entries(
        directory: &Path,
        front_ends: &FrontEndCache,
        recordings: &[Recording],
        suffix: &str,
    ) -> Result<()> {
        if !directory.join(FILE_NAME).exists() {
            return Ok(());
        }
        Self::update_file(directory, |manifest| {
            for recording in recordings {
                manifest.remove_invalid_entry(
                    &format_entry_key(recording, suffix),
                    |previous, origin| {
                        front_ends
                            .select_front_end(recording, origin.source_rate)
                            .is_ok_and(|current| current == *previous)
                    },
                );
            }
        })
    }

    /// Adds the entries of the `extracted` files, and returns their distinct front ends.
    pub fn add_entries(
        directory: &Path,
        front_ends: &FrontEndCache,
        extracted: &[(&Recording, FeatureOrigin)],
        suffix: &str,
    ) -> Result<Vec<FrontEnd>> {
        let (mut distinct, mut entries) = (Vec::new(), Vec::new());
        for (recording, origin) in extracted {
            let front_end = front_ends.select_front_end(recording, origin.source_rate)?;
            let existing_index = distinct.iter().position(|other| *other == front_end);
            entries.push((
                format_entry_key(recording, suffix),
                existing_index.unwrap_or(distinct.len()),
                origin,
            ));
            distinct.extend(existing_index.is_none().then_some(front_end));
        }
        Self::update_file(directory, |manifest| {
            for (file, front_end, origin) in entries {
                manifest.insert_entry(file, &distinct[front_end], origin.clone());
            }
        })?;
        Ok(distinct)
    }

    /// Applies `change` to the manifest of `directory`. The output lock that `write_with` holds
    /// serialises the read, the change and the write between processes.
    fn update_file(directory: &Path, change: impl FnOnce(&mut Self)) -> Result<()> {
        let path = directory.join(FILE_NAME);
        write_with(&path, |output| {
            let empty = Self { version: VERSION, groups: Vec::new() };
            let mut manifest = if path.exists() { Self::read(&path)? } else { empty };
            change(&mut manifest);
            manifest.groups.retain(|group| !group.files.is_empty());
            manifest.groups.sort_by(|a, b| a.files.keys().next().cmp(&b.files.keys().next()));
            Ok(output.write_all(toml::to_string(&manifest).map_err(Error::new)?.as_bytes())?)
        })
    }

    fn insert_entry(&mut self, file: String, front_end: &FrontEnd, origin: FeatureOrigin) {
        self.remove_invalid_entry(&file, |_, _| false);
        let existing_index = self.groups.iter().position(|group| group.settings == *front_end);
        let index = existing_index.unwrap_or_else(|| {
            self.groups.push(FileGroup { settings: front_end.clone(), files: BTreeMap::new() });
            self.groups.len() - 1
        });
        self.groups[index].files.insert(file, origin);
    }

    /// Removes the entry of `file` unless it satisfies `is_valid`.
    fn remove_invalid_entry(
        &mut self,
        file: &str,
        is_valid: impl Fn(&FrontEnd, &FeatureOrigin) -> bool,
    ) {
        for FileGroup { settings, files } in &mut self.groups {
            if files.get(file).is_some_and(|origin| !is_valid(settings, origin)) {
                files.remove(file);
            }
        }
    }

    /// Whether a manifest may exist in `directory` or an ancestor.
    #[doc(hidden)]
    pub fn may_exist_in_directory(directory: &Path) -> bool {
        let file = std::path::absolute(directory.join(FILE_NAME));
        file.map_or(true, |file| {
            file.ancestors().skip(1).any(|ancestor| ancestor.join(FILE_NAME).exists())
        })
    }

    fn read(path: &Path) -> Result<Self> {
        let format_error = |cause: &str| {
            Error::new(format!("this is not a feature manifest of a supported version: {cause}"))
                .remedy("move or delete it, and run hcode again")
                .in_file(path)
        };
        let manifest: Self =
            toml::from_str(&read_text(path)?).map_err(|error| format_error(error.message()))?;
        if manifest.version != VERSION {
            return Err(format_error(&format!("its format is version {}", manifest.version)));
        }
        Ok(manifest)
    }
}

/// Caches parsed manifests, because parsing one for each of its files would take quadratic time.
#[derive(Default)]
pub struct ManifestCache(OnceMap<ManifestVersion, Option<Arc<FeatureManifest>>>);

/// The path, modification time and size of a manifest, so that a changed file is parsed again.
type ManifestVersion = (PathBuf, Option<SystemTime>, u64);

impl ManifestCache {
    /// Returns the front end and the origin of the parameter file at `path`, from the nearest
    /// manifest in its directory or an ancestor that lists it.
    pub fn find_entry(
        &self,
        path: &Path,
        header: &Header,
    ) -> Result<Option<(FrontEnd, FeatureOrigin)>> {
        let file = std::path::absolute(path).in_file(path)?;
        for directory in file.ancestors().skip(1) {
            let Some(manifest) = self.load_manifest(&directory.join(FILE_NAME))? else { continue };
            let key = format_portable_path(file.strip_prefix(directory).unwrap_or(&file));
            let mut groups = manifest.groups.iter();
            let entry = groups.find_map(|group| Some((&group.settings, group.files.get(&key)?)));
            let Some((front_end, origin)) = entry else { continue };
            let frame_count = front_end.clock().frame_count(origin.samples);
            if (header.content_kind(), header.dimension, header.frame_count, header.frame_period)
                != (front_end.kind(), front_end.dimension(), frame_count, front_end.header_period())
            {
                return Err(Error::new(format!("this is not the file that {FILE_NAME} describes"))
                    .remedy(format!("extract it again with hcode --out, or remove {FILE_NAME}"))
                    .in_file(path));
            }
            return Ok(Some((front_end.clone(), origin.clone())));
        }
        Ok(None)
    }

    /// Returns the manifest at `path`, or `None` if there is none.
    fn load_manifest(&self, path: &Path) -> Result<Option<Arc<FeatureManifest>>> {
        let Ok(metadata) = path.metadata() else { return Ok(None) };
        let version = (path.to_owned(), metadata.modified().ok(), metadata.len());
        self.0.get_or_try_insert_with(version, || {
            // A settings file may have the same name.
            let is_manifest = read_text(path)?.contains("[[coded]]");
            is_manifest.then(|| FeatureManifest::read(path).map(Arc::new)).transpose()
        })
    }
}

/// Omits the entries, so that the debug form of a front end depends only on its settings.
impl fmt::Debug for ManifestCache {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("ManifestCache")
    }
}
