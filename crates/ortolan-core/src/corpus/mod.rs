//! Recordings with their labels and metadata columns, loaded from manifests, directories and files.

mod channels;
mod file_cache;
mod inputs;
mod label_cache;
mod label_index;
mod label_set;
mod label_source;
mod manifest;
mod memory;
mod recording;
mod sample_rates;
mod scan;
mod selection;
mod sources;
mod stems;
mod supervision;
#[cfg(test)]
mod tests;

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

pub use inputs::{LoadOptions, Reading};
#[doc(hidden)]
pub use label_set::LabelSet;
#[doc(hidden)]
pub use manifest::is_manifest;
pub use recording::Recording;
#[doc(hidden)]
pub use sample_rates::{check_sample_rates, select_sample_rate};
pub use selection::Condition;
#[doc(hidden)]
pub use sources::SourceTable;

use crate::io::Table;
use crate::{Error, Result};

/// The recordings that a command works on, in the order of its inputs.
#[derive(Debug, Clone, Default)]
pub struct Corpus {
    /// The selected recordings.
    pub recordings: Vec<Recording>,
    inputs: Arc<Inputs>,
}

/// Every input, whether selected or not, so that no output overwrites one.
#[derive(Debug, Default)]
struct Inputs {
    tables: Vec<PathBuf>,
    recordings: Vec<Recording>,
    skipped: Vec<Error>,
    canonical_recording_and_table_paths: OnceLock<HashSet<PathBuf>>,
    canonical_label_paths: OnceLock<HashSet<PathBuf>>,
}

impl From<Vec<Recording>> for Corpus {
    fn from(recordings: Vec<Recording>) -> Self {
        Self::with_inputs(recordings, Vec::new(), Vec::new())
    }
}

impl Corpus {
    fn with_inputs(recordings: Vec<Recording>, tables: Vec<PathBuf>, skipped: Vec<Error>) -> Self {
        let inputs =
            Inputs { tables, recordings: recordings.clone(), skipped, ..Inputs::default() };
        Self { recordings, inputs: Arc::new(inputs) }
    }

    /// Returns an error for each directory entry that could not be read and was left out.
    pub fn skipped(&self) -> &[Error] {
        &self.inputs.skipped
    }

    /// Returns the column names of all its manifests, each once.
    pub fn columns(&self) -> Vec<String> {
        let mut columns = Vec::new();
        let manifests = self.recordings.chunk_by(|a, b| Arc::ptr_eq(&a.header, &b.header));
        for name in manifests.flat_map(|recordings| recordings[0].header.iter()) {
            if !name.is_empty() && !columns.contains(name) {
                columns.push(name.clone());
            }
        }
        columns
    }

    /// Returns whether any manifest has the column `name`, in any letter case.
    pub fn has_column(&self, name: &str) -> bool {
        self.recordings.iter().any(|recording| recording.get_cell(name).is_some())
    }

    /// Returns each recording's value in `column`.
    ///
    /// # Errors
    ///
    /// Fails if the column is missing or a cell is empty.
    pub fn values(&self, column: &str) -> Result<Vec<&str>> {
        self.require_column(column)?;
        let values = self.recordings.iter().map(|recording| {
            recording.column(column).ok_or_else(|| {
                let error = Error::new(format!("{} has no `{column}`", recording.name));
                let hint = format!("fill it in, or leave such rows out with --where '{column}!='");
                recording.locate_error(error.remedy(hint))
            })
        });
        values.collect()
    }

    fn require_column(&self, name: &str) -> Result<()> {
        if self.has_column(name) {
            return Ok(());
        }
        Err(match self.columns() {
            columns if columns.is_empty() => {
                let adjacent =
                    self.recordings.first().map(|first| first.path.with_file_name("manifest.csv"));
                let hint = match adjacent.filter(|manifest| manifest.is_file()) {
                    Some(manifest) => format!("give {} instead", manifest.display()),
                    None => format!("give a CSV file with the columns `audio` and `{name}`"),
                };
                Error::usage(format!("no column `{name}`: no input is a manifest")).remedy(hint)
            }
            columns => Table::create_missing_column_error(name, &columns),
        })
    }

    /// Fails if `output` is one of the recordings, manifests or label files.
    #[doc(hidden)]
    pub fn ensure_not_input(&self, output: &Path) -> Result<()> {
        let Inputs { recordings, canonical_label_paths, .. } = &*self.inputs;
        self.ensure_not_recording_or_table(output)?;
        ensure_not_among(output, canonical_label_paths, || {
            recordings.iter().flat_map(Recording::label_files)
        })
    }

    /// Fails if `output` is one of the recordings or input tables. It may be a label file.
    #[doc(hidden)]
    pub fn ensure_not_recording_or_table(&self, output: &Path) -> Result<()> {
        let Inputs { tables, recordings, canonical_recording_and_table_paths, .. } = &*self.inputs;
        let recording_paths = recordings.iter().map(|recording| &recording.path);
        ensure_not_among(output, canonical_recording_and_table_paths, || {
            recording_paths.chain(tables).cloned()
        })
    }
}

fn ensure_not_among<I: Iterator<Item = PathBuf>>(
    output: &Path,
    canonical_paths: &OnceLock<HashSet<PathBuf>>,
    inputs: impl FnOnce() -> I,
) -> Result<()> {
    let canonicalise_inputs = || inputs().filter_map(|input| input.canonicalize().ok()).collect();
    if output
        .canonicalize()
        .is_ok_and(|path| canonical_paths.get_or_init(canonicalise_inputs).contains(&path))
    {
        return Err(Error::new("this is an input, and is not overwritten")
            .in_file(output)
            .remedy("choose another --out"));
    }
    Ok(())
}
