//! The model store: a directory with `model.toml`, which names the model's kind, and the files
//! that this kind needs.
//!
//! Nothing in it depends on the time or the machine, so the same input gives the same bytes.

mod index;
mod tensors;
mod validation;
mod writer;

use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;
use toml::{Table, Value};

use self::index::{INDEX_NAME, ModelIndex, format_checksum};
pub use self::writer::ModelWriter;
use crate::io::{OutputGuard, STATE_DIRECTORY};
use crate::{Context, Error, ErrorKind, Result};

/// The subdirectory of [`STATE_DIRECTORY`] that holds a complete new model while its files replace
/// the old ones. If it exists, the replacement is unfinished and readers use it instead.
const SNAPSHOT_NAME: &str = "model";

/// A stored model that has been opened and validated, ready for its kind to read.
#[derive(Debug)]
pub struct ModelFolder {
    path: PathBuf,
    index: ModelIndex,
}

impl ModelFolder {
    /// Reads `model.toml` in the directory `path`, and verifies the checksums of its HTK files.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::CorruptModel`] if a value is out of range or a file is of another model.
    pub fn open(path: &Path) -> Result<Self> {
        let model = Self::open_index(path)?;
        validation::verify_files(&model.path, &model.index)?;
        for name in model.index.files.iter().map(String::as_str).chain([INDEX_NAME]) {
            OutputGuard::declare_input(&model.path.join(name));
        }
        Ok(model)
    }

    /// Reads and validates only `model.toml` in the directory `path`.
    pub(crate) fn open_index(path: &Path) -> Result<Self> {
        path.metadata().in_file(path)?;
        let directory = find_model_directory(path).ok_or_else(|| {
            Error::new(format!("this is not a model, since it holds no {INDEX_NAME}"))
                .in_file(path)
                .remedy("give the directory that training wrote")
        })?;
        let index = ModelIndex::read(&directory)?;
        validation::validate_values(&index)
            .map_err(|cause| create_corruption_error(&directory.join(INDEX_NAME), cause))?;
        Ok(Self { path: directory, index })
    }

    /// The directory that holds the model's files.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The kind of model, such as `svm`.
    pub fn kind(&self) -> &str {
        &self.index.kind
    }

    /// The model's syllable labels or class names.
    pub fn labels(&self) -> &[String] {
        &self.index.labels
    }

    /// The record of how the model was trained.
    pub fn provenance(&self) -> &Table {
        &self.index.provenance
    }

    /// Returns the format version, the file names and all values that [`ModelWriter::put`] stored.
    pub(crate) fn list_values(&self) -> Table {
        let mut values = self.index.values.clone();
        values.insert("format_version".to_owned(), self.index.format_version.into());
        if !self.index.files.is_empty() {
            values.insert("files".to_owned(), self.index.files.clone().into());
        }
        values
    }

    /// Whether the model includes the file `name`. A submodel does not list its files.
    pub(crate) fn has_file(&self, name: &str) -> bool {
        let files = &self.index.files;
        (files.is_empty() || files.iter().any(|file| file == name))
            && self.path.join(name).is_file()
    }

    /// Returns the value that [`ModelWriter::put`] stored as `name`.
    pub fn get<T: DeserializeOwned>(&self, name: &str) -> Result<T> {
        self.optional(name)?.ok_or_else(|| self.damaged(format!("`{name}` is missing")))
    }

    /// Returns the value that [`ModelWriter::put`] stored as `name`, or `None` if it is absent.
    pub fn optional<T: DeserializeOwned>(&self, name: &str) -> Result<Option<T>> {
        let value = self.index.values.get(name).cloned().map(Value::try_into).transpose();
        value.map_err(|error| self.damaged(format!("`{name}`: {}", error.message())))
    }

    /// Returns the parameters that [`ModelWriter::put_json`] stored as `name`, after verifying
    /// their checksum. Format version 1 stored them as JSON text.
    pub fn get_json<T: DeserializeOwned>(&self, name: &str) -> Result<T> {
        let is_json = self.index.format_version == 1;
        let path =
            self.path.join(format!("{name}.{}", if is_json { "json" } else { tensors::EXTENSION }));
        let bytes = std::fs::read(&path).in_file(&path)?;
        if self.index.checksums.get(name) != Some(&format_checksum(&bytes)) {
            return Err(create_corruption_error(&path, "its checksum differs from the stored one"));
        }
        let parameters = match is_json {
            true => serde_json::from_slice(&bytes).map_err(Error::new),
            false => tensors::decode_tensors(&bytes),
        };
        parameters.map_err(|error| create_corruption_error(&path, error))
    }

    /// Opens the submodel that [`ModelWriter::part`] stored as `name`.
    pub fn part(&self, name: &str) -> Result<Self> {
        Self::open(&self.path.join(name))
    }

    /// Creates the [`ErrorKind::CorruptModel`] error for contents that training cannot have written.
    pub fn damaged(&self, cause: impl std::fmt::Display) -> Error {
        create_corruption_error(&self.path.join(INDEX_NAME), cause)
    }
}

fn get_snapshot_path(model_directory: &Path) -> PathBuf {
    model_directory.join(STATE_DIRECTORY).join(SNAPSHOT_NAME)
}

/// Returns the directory that holds the complete model stored at `path`, if there is one.
pub(crate) fn find_model_directory(path: &Path) -> Option<PathBuf> {
    let candidates = [get_snapshot_path(path), path.to_owned()];
    candidates.into_iter().find(|directory| directory.join(INDEX_NAME).is_file())
}

fn create_corruption_error(path: &Path, cause: impl std::fmt::Display) -> Error {
    Error::new(format!("the model is damaged ({cause})"))
        .with_kind(ErrorKind::CorruptModel)
        .in_file(path)
        .remedy("copy or train it again")
}

#[cfg(test)]
mod tests;
