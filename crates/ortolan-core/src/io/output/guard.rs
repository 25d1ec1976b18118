//! Decides whether an existing file may be replaced.
//!
//! A command replaces only a file that it wrote and that has not been edited since. `--force`
//! replaces other files after backing them up, but never an input or a recording.

use std::collections::{BTreeMap, HashSet};
use std::ffi::OsString;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock, Mutex, OnceLock, PoisonError};

use rustc_hash::FxHashSet;

use super::htk_policy::is_intermediate_file;
use super::{Journal, Record, RecordKind, STATE_DIRECTORY, StagedFile, hash_file};
use crate::{Context, Error, ErrorKind, Result, audio};

/// The command under which all HTK command lines record their outputs, since the steps of a
/// script overwrite each other's files.
const HTK_COMMAND: &str = "an HTK command line";

/// Who wrote an existing file, from the point of view of one command.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Ownership {
    /// There is no file.
    Absent,
    /// The command wrote it, and it is unchanged.
    Owned,
    /// The command wrote it, but may be unable to reproduce it: format version 1 kept no hash to
    /// detect edits, or the audio that it was computed from has changed.
    Unverified,
    /// The command wrote it, and it has changed since.
    Edited,
    /// The named command wrote it, and it is unchanged.
    OtherCommand(String),
    /// The command wrote it for the recording at this path, which has the same name.
    OtherRecording(String),
    /// Nothing shows that the command wrote it.
    Foreign,
}

/// What to do with a new file, given the existing one.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Action {
    /// Replace the existing file, if any.
    Write,
    /// Call [`back_up_file`], and then replace the existing file.
    BackUpAndWrite,
    /// Discard the new file: the existing one has the same contents, but is not the command's.
    Skip,
}

/// A set of files that is compared by canonical path. Paths are resolved only when queried.
#[derive(Debug, Default)]
struct PathSet(Mutex<(FxHashSet<OsString>, HashSet<PathBuf>)>);

impl PathSet {
    fn insert(&self, path: &Path) {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).0.insert(path.into());
    }

    fn contains(&self, path: &Path) -> bool {
        let Ok(path) = path.canonicalize() else { return false };
        let (pending, resolved) = &mut *self.0.lock().unwrap_or_else(PoisonError::into_inner);
        resolved
            .extend(std::mem::take(pending).iter().filter_map(|path| fs::canonicalize(path).ok()));
        resolved.contains(&path)
    }
}

/// The overwrite policy of the running program, and its inputs.
#[derive(Debug, Default)]
pub struct OutputGuard {
    command: &'static str,
    is_forced: AtomicBool,
    is_htk: AtomicBool,
    /// Never replaced.
    declared_inputs: PathSet,
    /// Never replaced unless the command wrote them.
    files_read: PathSet,
    /// Kept open so that many writes to one directory read its journal once.
    journals: Mutex<BTreeMap<PathBuf, Arc<Journal>>>,
}

static INSTALLED_GUARD: OnceLock<OutputGuard> = OnceLock::new();

/// A library caller has no `--force`, so conflicts in directories are resolved by backups.
static LIBRARY_GUARD: LazyLock<OutputGuard> = LazyLock::new(|| OutputGuard {
    command: "the Ortolan library",
    is_forced: AtomicBool::new(true),
    ..OutputGuard::default()
});

impl OutputGuard {
    /// Guards all later writes of this process on behalf of the program `command`.
    pub fn install(command: &'static str) -> &'static Self {
        INSTALLED_GUARD.get_or_init(|| Self { command, ..Self::default() })
    }

    pub(super) fn installed() -> Option<&'static Self> {
        INSTALLED_GUARD.get()
    }

    /// The installed guard, or the one for library callers, which guards only whole directories.
    pub fn current() -> &'static Self {
        Self::installed().unwrap_or_else(|| &LIBRARY_GUARD)
    }

    /// Applies `--force` to the installed guard.
    pub fn enable_force() {
        Self::installed().inspect(|guard| guard.is_forced.store(true, Ordering::Relaxed));
    }

    /// Makes the installed guard overwrite as HTK's tools do: intermediate files freely, and other
    /// files after a backup. Recordings and inputs remain protected.
    pub fn use_htk_policy() {
        Self::installed().inspect(|guard| guard.is_htk.store(true, Ordering::Relaxed));
    }

    /// Makes the installed guard reject every write to `path`.
    pub fn declare_input(path: &Path) {
        Self::installed().inspect(|guard| guard.declared_inputs.insert(path));
    }

    pub(super) fn record_read(&self, path: &Path) {
        self.files_read.insert(path);
    }

    /// The name under which outputs are recorded.
    pub fn command(&self) -> &'static str {
        if self.is_htk() { HTK_COMMAND } else { self.command }
    }

    /// Whether `--force` was given.
    pub fn is_forced(&self) -> bool {
        self.is_forced.load(Ordering::Relaxed)
    }

    fn is_htk(&self) -> bool {
        self.is_htk.load(Ordering::Relaxed)
    }

    /// Opens the journal of `directory`, and keeps it open until [`Self::close_journals`].
    pub(super) fn open_journal(&self, directory: &Path) -> Result<Arc<Journal>> {
        let directory = std::path::absolute(Path::new(".").join(directory)).in_file(directory)?;
        let mut journals = self.journals.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(journal) = journals.get(&directory) {
            return Ok(Arc::clone(journal));
        }
        // Each written journal holds a file descriptor, and a script may write to many directories.
        if journals.len() >= 64 {
            journals.clear();
        }
        let journal = Journal::open(&directory)?;
        journals.insert(directory, Arc::clone(&journal));
        Ok(journal)
    }

    /// Compacts the journals that single files were recorded in.
    pub fn close_journals(&self) {
        self.journals.lock().unwrap_or_else(PoisonError::into_inner).clear();
    }

    /// Decides how to replace `path`. `is_identical` says that its contents would not change.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::OutputConflict`] if the existing file must be kept.
    pub fn choose_action(
        &self,
        path: &Path,
        ownership: &Ownership,
        is_identical: bool,
        is_forced: bool,
    ) -> Result<Action> {
        let action = self.authorise_replacement(path, ownership, is_forced || self.is_htk());
        let may_adopt = is_forced || matches!(ownership, Ownership::Owned | Ownership::Unverified);
        match action {
            Ok(_) if is_identical && may_adopt => Ok(Action::Write),
            _ if is_identical => Ok(Action::Skip),
            action => action,
        }
    }

    fn authorise_replacement(
        &self,
        path: &Path,
        ownership: &Ownership,
        may_back_up: bool,
    ) -> Result<Action> {
        let reject = |message: &str, hint: &str| {
            Err(Error::new(message).with_kind(ErrorKind::OutputConflict).in_file(path).remedy(hint))
        };
        const OTHER_PATH: &str = "choose another output path";
        const INPUT: &str = "this is an input, and is not overwritten";
        let command = self.command();
        let cause = match ownership {
            Ownership::Absent => return Ok(Action::Write),
            _ if self.declared_inputs.contains(path) => return reject(INPUT, OTHER_PATH),
            Ownership::Owned => return Ok(Action::Write),
            Ownership::Unverified => return Ok(Action::BackUpAndWrite),
            _ if audio::is_audio(path) => {
                return reject("this is a recording, and is not overwritten", OTHER_PATH);
            }
            Ownership::Edited => format!("this file was edited after {command} wrote it"),
            Ownership::OtherRecording(source) => {
                format!("this file is the result of another recording, {source}")
            }
            _ if self.files_read.contains(path) => return reject(INPUT, OTHER_PATH),
            Ownership::OtherCommand(other) => format!("this file was written by {other}"),
            Ownership::Foreign => format!("this file was not written by {command}"),
        };
        if may_back_up {
            return Ok(Action::BackUpAndWrite);
        }
        reject(
            &format!("{cause}, and is kept"),
            "choose another output path, or give --force to replace it and keep a backup",
        )
    }

    /// Fails if the single-file output `path` could not be replaced. Call it before long work.
    pub fn check_output_file(&self, path: &Path) -> Result<()> {
        if !path.is_file() || path.starts_with("/dev") {
            return Ok(());
        }
        let journal = self.open_journal(&path.with_file_name(""))?;
        let ownership = self.find_file_owner(&journal, path, hash_file(path)?)?;
        self.choose_action(path, &ownership, false, self.is_forced()).map(drop)
    }

    fn find_file_owner(
        &self,
        journal: &Journal,
        path: &Path,
        hash: Option<u64>,
    ) -> Result<Ownership> {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let (ownership, record) = journal.find_current_owner(&name, hash, self.command())?;
        // A batch's file may hold results and corrections that this write would not reproduce.
        let is_batch_output = record
            .as_ref()
            .is_some_and(|record| record.kind == RecordKind::Item || !record.result.is_null());
        if ownership == Ownership::Owned && is_batch_output {
            return Ok(Ownership::OtherCommand(format!("a batch of {}", self.command())));
        }
        // An empty file without a record is a placeholder, as `mktemp` creates.
        let is_placeholder = ownership == Ownership::Foreign
            && record.is_none()
            && path.metadata().is_ok_and(|metadata| metadata.len() == 0)
            && crate::labels::Format::from_file_name(path).is_none();
        Ok(if is_placeholder { Ownership::Owned } else { ownership })
    }

    /// Commits `staged` and records it in the journal of its directory.
    pub(super) fn commit_file(&self, staged: StagedFile) -> Result<()> {
        let path = &staged.target().to_owned();
        let is_free = self.is_htk()
            && match File::open(path) {
                Ok(file) => is_intermediate_file(&file, path),
                Err(error) => error.kind() == std::io::ErrorKind::NotFound || !path.exists(),
            };
        // Intermediate files get no journal, which scripts that list a directory would find.
        if is_free && staged.is_intermediate()? {
            return staged.commit();
        }
        let directory = path.with_file_name("");
        let journal = self.open_journal(&directory)?;
        let (new_hash, old_hash) = (Some(staged.hash_contents()?), hash_file(path)?);
        let ownership = match is_free {
            true => Ownership::Absent,
            false => self.find_file_owner(&journal, path, old_hash)?,
        };
        let name = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
        match self.choose_action(path, &ownership, new_hash == old_hash, self.is_forced())? {
            Action::Skip => return Ok(()),
            Action::BackUpAndWrite => back_up_file(&directory, &name)?,
            Action::Write => {}
        }
        let command = self.command().to_owned();
        let record = Record { name, command, output_hash: new_hash, ..Record::default() };
        journal.append(record, Some(staged))
    }
}

/// Copies the file `name` of `output_directory` to `.ortolan/backup/NAME.HASH.bak`, and logs it.
pub fn back_up_file(output_directory: &Path, name: &str) -> Result<()> {
    let path = output_directory.join(name);
    let hash = hash_file(&path)?.unwrap_or_default();
    let backup_name = format!("backup/{name}.{:012x}.bak", hash >> 16);
    let backup = output_directory.join(STATE_DIRECTORY).join(backup_name);
    if hash_file(&backup)? != Some(hash) {
        fs::create_dir_all(backup.with_file_name("")).in_file(&backup)?;
        fs::copy(&path, &backup).in_file(&backup)?;
    }
    log::warn!("{}: the previous contents are kept as {}", path.display(), backup.display());
    Ok(())
}
