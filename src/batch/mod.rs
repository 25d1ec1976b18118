//! Parallel, resumable and sharded processing of a corpus, which continues after a failure.
//!
//! ```no_run
//! # use ortolan::{batch::Batch, corpus::Corpus, labels::{Format, Segment}};
//! # fn example(corpus: &Corpus) -> ortolan::Result<()> {
//! let batch = Batch::new(corpus, "decoded".as_ref()).depends_on_path("model".as_ref())?;
//! let counts = batch.write_labels(Format::Raven, |_recording, writer| {
//!     writer.push(&Segment::new(0.1, 0.2, "a"))?;
//!     Ok(1_usize)
//! })?;
//! counts.save_table("counts.csv", ["audio", "syllables"], |recording, count| {
//!     [[recording.name.clone(), count.to_string()]]
//! })
//! # }
//! ```

mod cache;
mod job;
mod recording_identity;
mod results;
mod shard;
mod table;
mod table_update;

use std::fmt::Debug;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};

use rayon::prelude::*;
use serde::Serialize;
use serde::de::DeserializeOwned;
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

pub use self::cache::ResultCache;
use self::job::{Job, JobOutcome, OutputFile};
use self::recording_identity::ContentHashCache;
pub use self::results::{BatchCounts, BatchResults};
pub use self::shard::Shard;
use crate::corpus::{Corpus, Recording, SourceTable};
use crate::io::{FileLock, Journal, LockMode, Output, STATE_DIRECTORY, StagedFile, hash_file};
use crate::labels::{self, Format};
use crate::{Error, Result};

/// The package version and a hash of the source code. Stored results of another build are not
/// reused.
pub const BUILD_ID: &str = concat!(env!("CARGO_PKG_VERSION"), "+", env!("ORTOLAN_SOURCE_HASH"));

/// Receives the progress of a [`Batch`], from any thread.
pub trait BatchObserver: Sync {
    /// Called once, with the number of recordings in this shard.
    fn on_start(&self, recording_count: usize);
    /// Called after each recording, with its error if it failed.
    fn on_recording_end(&self, failure: Option<&Error>);
    /// Called once, after the last recording.
    fn on_end(&self, counts: &BatchCounts);
}

/// One computation for each recording of a corpus, with all results in one directory.
///
/// A recording is skipped if it, the batch's dependencies and its output file are unchanged.
pub struct Batch<'a> {
    corpus: &'a Corpus,
    output_directory: &'a Path,
    shard: Option<Shard>,
    is_forced: bool,
    observer: Option<Box<dyn BatchObserver + 'a>>,
    setup: Option<Box<dyn Fn() -> Result<()> + Sync + 'a>>,
    config_hash: u64,
    reads_labels: bool,
    input_columns: Vec<String>,
    content_hashes: ContentHashCache,
}

impl<'a> Batch<'a> {
    /// Creates a batch over all of `corpus` that writes into `output_directory`.
    pub fn new(corpus: &'a Corpus, output_directory: &'a Path) -> Self {
        Self {
            corpus,
            output_directory,
            shard: None,
            is_forced: false,
            observer: None,
            setup: None,
            config_hash: xxh3_64(BUILD_ID.as_bytes()),
            reads_labels: false,
            input_columns: Vec::new(),
            content_hashes: ContentHashCache::default(),
        }
    }

    /// Processes only the recordings of `shard`. The shards of one batch may run concurrently.
    #[must_use]
    pub fn with_shard(self, shard: Option<Shard>) -> Self {
        Self { shard, ..self }
    }

    /// If `is_forced`, recomputes every result, and replaces edited and foreign files after a backup.
    #[must_use]
    pub fn with_force(self, is_forced: bool) -> Self {
        Self { is_forced, ..self }
    }

    /// Reports progress to `observer`.
    #[must_use]
    pub fn with_observer(self, observer: impl BatchObserver + 'a) -> Self {
        Self { observer: Some(Box::new(observer)), ..self }
    }

    /// Calls `setup` before the first recording, while no other shard updates shared files.
    #[must_use]
    pub fn with_setup(self, setup: impl Fn() -> Result<()> + Sync + 'a) -> Self {
        Self { setup: Some(Box::new(setup)), ..self }
    }

    /// Recomputes all results when `config` changes. Its `Debug` form must be the same in every run.
    #[must_use]
    pub fn depends_on(self, config: &impl Debug) -> Self {
        let config_hash = xxh3_64_with_seed(format!("{config:?}").as_bytes(), self.config_hash);
        Self { config_hash, ..self }
    }

    /// Recomputes all results when the contents of the file or directory `path` change.
    pub fn depends_on_path(mut self, path: &Path) -> Result<Self> {
        if let Some(text) = crate::settings::builtin::find_text(path) {
            return Ok(self.depends_on(&xxh3_64(text.as_bytes())));
        }
        let output_directory = self.output_directory.canonicalize().ok();
        let is_output = |entry: &walkdir::DirEntry| {
            entry.file_name() == STATE_DIRECTORY
                || entry.path().canonicalize().ok() == output_directory
        };
        let entries =
            walkdir::WalkDir::new(path).follow_links(true).sort_by_file_name().into_iter();
        for entry in entries.filter_entry(|entry| entry.depth() == 0 || !is_output(entry)) {
            let entry = entry.map_err(Error::new)?;
            if entry.file_type().is_file() {
                self = self.depends_on(&hash_file(entry.path())?);
            }
        }
        Ok(self)
    }

    /// Recomputes a recording's result when its labels or its transcript change, and treats its
    /// label files as inputs.
    #[must_use]
    pub fn depends_on_labels(self) -> Self {
        Self { reads_labels: true, ..self }
    }

    /// Recomputes a recording's result when its value in the manifest's `column` changes.
    #[must_use]
    pub fn depends_on_column(mut self, column: &str) -> Self {
        self.input_columns.push(column.to_owned());
        self
    }

    /// Runs `compute` for each recording, without an output file for each.
    pub fn run<T>(
        self,
        compute: impl Fn(&Recording) -> Result<T> + Sync,
    ) -> Result<BatchResults<'a, T>>
    where
        T: Serialize + DeserializeOwned + Send,
    {
        self.run_jobs(None, |recording, _| Ok((compute(recording)?, None)))
    }

    /// Runs `compute` for each recording, with the output file `STEM + suffix`.
    pub fn write_files<T>(
        self,
        suffix: &str,
        compute: impl Fn(&Recording, &mut Output) -> Result<T> + Sync,
    ) -> Result<BatchResults<'a, T>>
    where
        T: Serialize + DeserializeOwned + Send,
    {
        let (corpus, output_directory) = (self.corpus, self.output_directory);
        let results = self.write_outputs(OutputFile { suffix, is_labels: false }, compute)?;
        if suffix == ".htk" {
            let sources = SourceTable::new(corpus, output_directory, suffix)?;
            results.save_table(SourceTable::FILE_NAME, &sources.header, |recording, _| {
                [sources.format_row(recording)]
            })?;
        }
        Ok(results)
    }

    /// Runs `compute` for each recording, with a label file in `format`. Segment times are in
    /// seconds from the start of the recording's span.
    pub fn write_labels<T>(
        self,
        format: Format,
        compute: impl Fn(&Recording, &mut labels::Writer) -> Result<T> + Sync,
    ) -> Result<BatchResults<'a, T>>
    where
        T: Serialize + DeserializeOwned + Send,
    {
        let file = OutputFile { suffix: format.suffix(), is_labels: true };
        self.write_outputs(file, |recording, output| {
            let metadata = recording.heading(matches!(format, Format::Raven | Format::Textgrid));
            let mut writer = labels::Writer::new(output, format, metadata);
            let result = compute(recording, &mut writer)?;
            writer.finish().map(|()| result)
        })
    }

    fn write_outputs<T>(
        self,
        file: OutputFile,
        compute: impl Fn(&Recording, &mut Output) -> Result<T> + Sync,
    ) -> Result<BatchResults<'a, T>>
    where
        T: Serialize + DeserializeOwned + Send,
    {
        self.run_jobs(Some(file), |recording, path| {
            let (mut staged, mut output) = StagedFile::create(path)?;
            // Readers name their files, so an I/O error without a path comes from the writer.
            let add_path = |error: Error| if error.is_io() { error.in_file(path) } else { error };
            let result = compute(recording, &mut output).map_err(add_path)?;
            staged.flush_output(output)?;
            Ok((result, Some(staged)))
        })
    }

    fn run_jobs<T>(
        self,
        file: Option<OutputFile>,
        compute: impl Fn(&Recording, &Path) -> Result<(T, Option<StagedFile>)> + Sync,
    ) -> Result<BatchResults<'a, T>>
    where
        T: Serialize + DeserializeOwned + Send,
    {
        let lock_mode = if self.shard.is_some() { LockMode::Shared } else { LockMode::Exclusive };
        let run_lock = FileLock::lock_run(self.output_directory, lock_mode)?;
        let journal = Journal::open(self.output_directory)?;
        journal.refresh()?;
        if let Some(setup) = &self.setup {
            FileLock::lock_tables(self.output_directory).and_then(|_lock| setup())?;
        }
        let recordings = &self.corpus.recordings;
        let is_in_shard = |index: usize| self.shard.is_none_or(|shard| shard.contains(index));
        let recording_count = (0..recordings.len()).filter(|&index| is_in_shard(index)).count();
        self.observer.iter().for_each(|observer| observer.on_start(recording_count));
        let is_disk_full = AtomicBool::new(false);
        let run_job = |(index, recording): (usize, &Recording)| {
            if !is_in_shard(index) || is_disk_full.load(Ordering::Relaxed) {
                return None;
            }
            let outcome = Job::new(&self, &journal, recording, file)
                .and_then(|job| job.run(&compute))
                .map_err(|error| error.in_file(&recording.path));
            let failure = outcome.as_ref().err();
            is_disk_full.fetch_or(failure.is_some_and(Error::is_full_disk), Ordering::Relaxed);
            self.observer.iter().for_each(|observer| observer.on_recording_end(failure));
            Some(outcome)
        };
        let outcomes: Vec<_> =
            recordings.par_iter().enumerate().with_max_len(1).map(run_job).collect();

        let tables_lock = FileLock::lock_tables(self.output_directory)?;
        journal.refresh()?;
        let (mut results, mut failures, mut counts) =
            (Vec::new(), Vec::new(), BatchCounts::default());
        for (index, (recording, outcome)) in recordings.iter().zip(outcomes).enumerate() {
            let (count, result) = match outcome {
                Some(Ok(JobOutcome::Computed(result))) => {
                    (Some(&mut counts.computed), Some(result))
                }
                Some(Ok(JobOutcome::Reused(result))) => (Some(&mut counts.reused), Some(result)),
                Some(Ok(JobOutcome::KeptEdited(result))) => (Some(&mut counts.edited), result),
                Some(Err(error)) => {
                    failures.push(error);
                    continue;
                }
                None if is_in_shard(index) => continue,
                None => {
                    let job = Job::new(&self, &journal, recording, file);
                    (None, job.ok().and_then(|job| job.find_stored_result(|_| true)))
                }
            };
            count.into_iter().for_each(|count| *count += 1);
            results.extend(result.map(|result| (recording, result)));
        }
        counts.failed = recording_count - counts.computed - counts.reused - counts.edited;
        self.observer.iter().for_each(|observer| observer.on_end(&counts));
        let locks = [tables_lock, run_lock];
        Ok(BatchResults { results, failures, counts, batch: self, journal, _locks: locks })
    }
}
