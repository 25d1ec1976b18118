//! The work for one recording: whether it is needed, and whether it may replace the output file.

use std::path::{Path, PathBuf};

use serde::Serialize;
use serde::de::DeserializeOwned;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::Batch;
use super::recording_identity::{Source, SourceMatch};
use crate::corpus::Recording;
use crate::io::{
    Action, Journal, OutputGuard, Ownership, Record, RecordKind, RecordStatus, StagedFile,
    back_up_file, format_portable_path, hash_file, with_suffix,
};
use crate::labels::Format;
use crate::{Context, Error, Result};

/// The file that a batch writes for each recording.
#[derive(Clone, Copy)]
pub(super) struct OutputFile<'a> {
    /// Appended to the recording's stem.
    pub suffix: &'a str,
    /// Whether the file holds labels rather than features.
    pub is_labels: bool,
}

/// How a job that did not fail obtained its result.
pub(super) enum JobOutcome<T> {
    Computed(T),
    /// The journal had a current result.
    Reused(T),
    /// The output file was edited and is kept. Edited features have no result, since
    /// `features.toml` must not describe them with new settings.
    KeptEdited(Option<T>),
}

pub(super) struct Job<'a> {
    batch: &'a Batch<'a>,
    journal: &'a Journal,
    recording: &'a Recording,
    file: Option<OutputFile<'a>>,
    /// The name of the job's records in the journal.
    name: String,
    path: PathBuf,
    /// The absolute path of the recording's audio.
    source: String,
    input_hash: u64,
}

impl<'a> Job<'a> {
    pub(super) fn new(
        batch: &'a Batch,
        journal: &'a Journal,
        recording: &'a Recording,
        file: Option<OutputFile<'a>>,
    ) -> Result<Self> {
        let mut input_hash = if batch.reads_labels {
            let labels = format!("{:?}{:?}", recording.read_annotations(), recording.transcript);
            // Label files may be given without their audio.
            xxh3_64_with_seed(labels.as_bytes(), recording.compute_fingerprint().unwrap_or(0))
        } else {
            recording.compute_fingerprint()?
        };
        for column in &batch.input_columns {
            let value = recording.column(column).unwrap_or_default();
            input_hash = xxh3_64_with_seed(value.as_bytes(), input_hash);
        }
        let relative_path = with_suffix(&recording.stem, file.map_or("", |file| file.suffix));
        let name = format!(
            "{}{}",
            if file.is_some() { "" } else { "/" },
            format_portable_path(&relative_path)
        );
        let audio_path = recording.origin().0;
        let source = format_portable_path(
            &std::path::absolute(audio_path).unwrap_or_else(|_| audio_path.into()),
        );
        let path = batch.output_directory.join(relative_path);
        Ok(Self { batch, journal, recording, file, name, path, source, input_hash })
    }

    /// Returns the result of a record that matches the input, the configuration and `is_usable`.
    pub(super) fn find_stored_result<T: DeserializeOwned>(
        &self,
        is_usable: impl Fn(&Record) -> bool,
    ) -> Option<T> {
        let records = self.journal.find_records(&self.name);
        let mut current = records.iter().filter(|record| {
            (record.config_hash, record.input_hash) == (self.batch.config_hash, self.input_hash)
                && record.command == OutputGuard::current().command()
                && is_usable(record)
                && matches!(self.match_source(record), SourceMatch::Same | SourceMatch::Unverified)
        });
        current.find_map(|record| T::deserialize(&record.result).ok())
    }

    fn get_content_hash(&self) -> Option<u64> {
        self.batch.content_hashes.get_hash(self.recording.origin().0)
    }

    /// Compares the audio of `record` with this job's. An unmodified file is not read.
    fn match_source(&self, record: &Record) -> SourceMatch {
        if record.source == self.source && record.input_hash == self.input_hash {
            return SourceMatch::Same;
        }
        Source { path: &record.source, content_hash: record.content_hash }
            .compare_with(Source { path: &self.source, content_hash: self.get_content_hash() })
    }

    /// Returns who wrote the existing output file, and its hash.
    fn find_owner(&self) -> Result<(Ownership, Option<u64>)> {
        let file_hash = if self.file.is_some() { hash_file(&self.path)? } else { None };
        let command = OutputGuard::current().command();
        let ownership = match self.journal.find_current_owner(&self.name, file_hash, command)? {
            (ownership @ (Ownership::Owned | Ownership::Edited), Some(record)) => {
                match (self.match_source(&record), ownership) {
                    (SourceMatch::Different, _) => Ownership::OtherRecording(record.source.clone()),
                    (SourceMatch::Replaced, Ownership::Edited) => Ownership::OtherRecording(
                        format!("the previous audio at {}", record.source),
                    ),
                    (SourceMatch::Replaced | SourceMatch::Unverified, Ownership::Owned) => {
                        Ownership::Unverified
                    }
                    (_, ownership) => ownership,
                }
            }
            (ownership, _) => ownership,
        };
        Ok((ownership, file_hash))
    }

    pub(super) fn run<T: Serialize + DeserializeOwned>(
        &self,
        compute: impl Fn(&Recording, &Path) -> Result<(T, Option<StagedFile>)>,
    ) -> Result<JobOutcome<T>> {
        let Self { batch, path, .. } = self;
        let (ownership, file_hash) = self.find_owner()?;
        let is_labels = self.file.is_some_and(|file| file.is_labels);
        let is_kept = |ownership: &Ownership| *ownership == Ownership::Edited && !batch.is_forced;
        if is_kept(&ownership) {
            match self.find_stored_result(|_| true) {
                None if is_labels => {}
                result => return Ok(self.keep_edited_file(result)),
            }
        } else if !batch.is_forced
            && (ownership == Ownership::Owned || self.file.is_none())
            && let Some(result) = self.find_stored_result(|record| record.output_hash == file_hash)
        {
            return self.remove_stale_label_files().map(|()| JobOutcome::Reused(result));
        }
        match ownership {
            Ownership::Absent => {}
            Ownership::Owned
            | Ownership::Unverified
            | Ownership::Edited
            | Ownership::OtherRecording(_)
                if !batch.reads_labels =>
            {
                batch.corpus.ensure_not_recording_or_table(path)?;
            }
            _ => batch.corpus.ensure_not_input(path)?,
        }

        let (result, mut staged) = compute(self.recording, path)?;
        let mut record = Record {
            name: self.name.clone(),
            kind: RecordKind::Item,
            command: OutputGuard::current().command().to_owned(),
            output_hash: staged.as_ref().map(StagedFile::hash_contents).transpose()?,
            source: self.source.clone(),
            content_hash: self.get_content_hash(),
            config_hash: batch.config_hash,
            input_hash: self.input_hash,
            result: serde_json::to_value(&result).map_err(Error::new)?,
            ..Record::default()
        };
        // The file may have been edited, or written by another process, during the computation.
        let (ownership, file_hash) = self.find_owner()?;
        if is_kept(&ownership) {
            if is_labels {
                self.journal.append(Record { status: RecordStatus::Edited, ..record }, None)?;
            }
            return Ok(self.keep_edited_file(is_labels.then_some(result)));
        }
        let is_identical = file_hash.is_some() && record.output_hash == file_hash;
        match OutputGuard::current().choose_action(
            path,
            &ownership,
            is_identical,
            batch.is_forced,
        )? {
            // The file's record, if it has one, stays with its owner.
            Action::Skip if !self.journal.find_records(&self.name).is_empty() => {
                return Ok(JobOutcome::Computed(result));
            }
            Action::Skip => (staged, record.output_hash) = (None, None),
            Action::BackUpAndWrite => back_up_file(batch.output_directory, &self.name)?,
            Action::Write => {}
        }
        self.journal.append(record, staged)?;
        self.remove_stale_label_files().map(|()| JobOutcome::Computed(result))
    }

    fn keep_edited_file<T>(&self, result: Option<T>) -> JobOutcome<T> {
        log::warn!("{}: edited since it was written, and kept", self.path.display());
        JobOutcome::KeptEdited(result)
    }

    /// Removes this recording's unedited label files in other formats that the same command
    /// computed from another configuration or input.
    fn remove_stale_label_files(&self) -> Result<()> {
        let Some(file) = self.file.filter(|file| file.is_labels) else { return Ok(()) };
        let (guard, stem) =
            (OutputGuard::current(), &self.name[..self.name.len() - file.suffix.len()]);
        for record in self.journal.list_records(&format!("{stem}.")) {
            let format = Format::from_file_name(record.name.as_ref());
            let is_stale = format
                .is_some_and(|format| record.name[stem.len()..] == *format.suffix())
                && record.name != self.name
                && record.source == self.source
                && (record.config_hash, record.input_hash)
                    != (self.batch.config_hash, self.input_hash);
            if !is_stale {
                continue;
            }
            let path = self.batch.output_directory.join(&record.name);
            let ownership =
                self.journal.find_owner(&record.name, hash_file(&path)?, guard.command()).0;
            let is_input =
                self.batch.reads_labels && self.batch.corpus.ensure_not_input(&path).is_err();
            if !is_input
                && ownership == Ownership::Owned
                && guard.choose_action(&path, &ownership, false, false).is_ok()
            {
                if self.match_source(&record) == SourceMatch::Replaced {
                    back_up_file(self.batch.output_directory, &record.name)?;
                }
                std::fs::remove_file(&path).in_file(&path)?;
                self.journal.remove_records(&record.name);
            }
        }
        Ok(())
    }
}
