//! Atomic, guarded output: every file that Ortolan writes passes through this module.
//!
//! A file is written under a hidden name and renamed when complete ([`StagedFile`]). Before the
//! rename, the [`OutputGuard`] decides from the directory's [`Journal`] whether the existing file
//! may be replaced.

mod directory;
mod guard;
mod htk_policy;
mod journal;
mod legacy;
mod lock;
mod staged_file;

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::Path;

pub use directory::{DirectoryUpdate, StagedDirectory, list_files, write_directory};
pub use guard::{Action, OutputGuard, Ownership, back_up_file};
pub use journal::{Journal, Record, RecordKind, RecordStatus, find_writer};
pub use lock::{FileLock, LockMode};
pub use staged_file::{StagedFile, discard_staged_outputs, hash_file};

use crate::{Context, Result};

/// The hidden subdirectory of an output directory that holds its journal, locks and backups.
pub const STATE_DIRECTORY: &str = ".ortolan";

/// A buffered, seekable output file.
pub type Output = BufWriter<File>;

/// Writes `contents` to `path` with [`write_with`].
pub fn write_file(path: &Path, contents: impl AsRef<[u8]>) -> Result<()> {
    write_with(path, |output| Ok(output.write_all(contents.as_ref())?))
}

/// Streams to `path`, creating its directory if necessary. The file appears only if `write`
/// succeeds, and concurrent writers of one path run one after the other.
///
/// # Errors
///
/// [`OutputConflict`](crate::ErrorKind::OutputConflict) if an [`OutputGuard`] is installed and
/// does not permit replacing the existing file.
pub fn write_with<T>(path: &Path, write: impl FnOnce(&mut Output) -> Result<T>) -> Result<T> {
    if let Some(stream) = open_stream(path).in_file(path)? {
        let mut output = BufWriter::new(stream);
        let result = write(&mut output).in_file(path)?;
        return output.flush().in_file(path).map(|()| result);
    }
    let (mut staged, mut output) = StagedFile::create(path)?;
    let result = write(&mut output).in_file(path)?;
    staged.flush_output(output)?;
    match OutputGuard::installed().filter(|_| !staged_file::is_in_staged_directory(path)) {
        Some(guard) => guard.commit_file(staged)?,
        None => staged.commit()?,
    }
    Ok(result)
}

/// Opens `path` if it is a device or a pipe, such as /dev/null, which is written to rather than
/// replaced.
fn open_stream(path: &Path) -> std::io::Result<Option<File>> {
    if path.metadata().is_ok_and(|metadata| !metadata.is_file()) {
        return File::create(path).map(Some);
    }
    // /dev/stdout is a link to a regular file if the shell redirected it.
    let is_redirected =
        ["/dev/stdout", "/dev/stderr", "/dev/fd"].iter().any(|device| path.starts_with(device));
    is_redirected.then(|| File::options().append(true).open(path)).transpose()
}

/// Notes that the process has read `path`, so that the guard treats it as an input.
pub(super) fn record_read(path: &Path) {
    // Reading a file while writing its replacement is an update, not an input.
    if let Some(guard) = OutputGuard::installed().filter(|_| !staged_file::is_staged_target(path)) {
        guard.record_read(path);
    }
}

#[cfg(test)]
mod tests;
