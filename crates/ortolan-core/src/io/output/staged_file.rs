//! Files that are written under a hidden name and renamed to their target when complete.

use std::fs::{self, File};
use std::io::{self, BufWriter, ErrorKind, Read, Seek, Write};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use xxhash_rust::xxh3::{Xxh3, xxh3_64};

use super::Output;
use super::htk_policy::{is_intermediate_file, is_intermediate_prefix};
use super::lock::{LockMode, is_linked_at, lock_file};
use crate::{Context, Result};

/// The length of the longest chain of symbolic links that is followed, as in Linux.
const MAX_LINK_DEPTH: usize = 40;

/// The capacity of an [`Output`] in bytes. Most outputs of a short clip fit, and take one write.
const BUFFER_SIZE: usize = 1 << 18;

/// An incomplete file or directory of this process.
pub(super) struct StagedPath {
    pub path: PathBuf,
    /// The file that it will replace; `None` for a directory.
    pub target: Option<PathBuf>,
}

static STAGED_PATHS: Mutex<Vec<StagedPath>> = Mutex::new(Vec::new());

/// Locks the list of staged paths. [`discard_staged_outputs`] waits until the lock is released.
pub(super) fn lock_staged_paths() -> MutexGuard<'static, Vec<StagedPath>> {
    STAGED_PATHS.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Removes all incomplete outputs. No output is started or committed while the result is held.
pub fn discard_staged_outputs() -> impl Sized {
    let staged_paths = lock_staged_paths();
    for StagedPath { path, .. } in staged_paths.iter() {
        // The next run uses the same name, and removes whatever remains.
        let _ = fs::remove_file(path).or_else(|_| fs::remove_dir_all(path));
    }
    staged_paths
}

pub(super) fn is_in_staged_directory(path: &Path) -> bool {
    lock_staged_paths()
        .iter()
        .any(|staged| staged.target.is_none() && path.starts_with(&staged.path))
}

pub(super) fn is_staged_target(path: &Path) -> bool {
    lock_staged_paths().iter().any(|staged| staged.target.as_deref() == Some(path))
}

/// Returns the hidden sibling of `destination` under which its replacement is written.
pub(super) fn get_staging_path(destination: &Path) -> PathBuf {
    // The name is hashed because it may already have the maximum length.
    let name = destination.file_name().unwrap_or_default().as_encoded_bytes();
    destination.with_file_name(format!(".{:016x}.partial", xxh3_64(name)))
}

/// Follows symbolic links in the last component of `path`. The result need not exist.
pub(super) fn follow_links(path: &Path) -> PathBuf {
    let follow = |link: &PathBuf| Some(link.with_file_name("").join(link.read_link().ok()?));
    let chain = std::iter::successors(Some(path.to_owned()), follow);
    chain.take(MAX_LINK_DEPTH).last().unwrap_or_default()
}

/// Returns the XXH3 hash of the contents of `path`, or `None` if there is no such file.
pub fn hash_file(path: &Path) -> Result<Option<u64>> {
    match File::open(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        file => file.and_then(hash_stream).map(Some).in_file(path),
    }
}

fn hash_stream(mut stream: impl Read) -> io::Result<u64> {
    let (mut hasher, mut buffer) = (Xxh3::new(), [0; 1 << 15]);
    loop {
        match stream.read(&mut buffer)? {
            0 => return Ok(hasher.digest()),
            byte_count => hasher.update(&buffer[..byte_count]),
        }
    }
}

/// A hidden, locked file that replaces its target when committed, and is otherwise removed.
///
/// Its name is derived from the target's, so it also excludes other writers of that target, and
/// the next run removes what a killed process left.
#[derive(Debug)]
pub struct StagedFile {
    path: PathBuf,
    target: PathBuf,
    /// `target` after following symbolic links, so that a link stays a link.
    destination: PathBuf,
    /// Holds the lock until after the rename.
    file: File,
    /// The complete contents, if [`Self::flush_output`] wrote them at once.
    contents: Option<Vec<u8>>,
    is_committed: bool,
}

impl StagedFile {
    /// Starts a replacement for `target` with the same permissions, creating its directory if
    /// necessary.
    pub fn create(target: &Path) -> Result<(Self, Output)> {
        let (destination, metadata) = match target.symlink_metadata() {
            Ok(metadata) if metadata.is_symlink() => (follow_links(target), target.metadata()),
            metadata => (target.to_owned(), metadata),
        };
        let path = get_staging_path(&destination);
        let file = create_locked_file(&path).in_file(target)?;
        lock_staged_paths()
            .push(StagedPath { path: path.clone(), target: Some(target.to_owned()) });
        let staged = Self {
            path,
            target: target.to_owned(),
            destination,
            file,
            contents: None,
            is_committed: false,
        };
        if let Ok(metadata) = metadata {
            // FAT and some network file systems have no modes to set.
            let _ = staged.file.set_permissions(metadata.permissions());
        }
        let output =
            BufWriter::with_capacity(BUFFER_SIZE, staged.file.try_clone().in_file(target)?);
        Ok((staged, output))
    }

    /// The path that [`Self::create`] was given.
    pub fn target(&self) -> &Path {
        &self.target
    }

    /// Flushes and closes the `output` that [`Self::create`] returned. A file that fitted into
    /// its buffer is later examined without being read back.
    pub fn flush_output(&mut self, output: Output) -> Result<()> {
        let (mut file, buffer) = output.into_parts();
        let buffer = buffer.unwrap_or_else(io::WriterPanicked::into_inner);
        file.write_all(&buffer).in_file(&self.target)?;
        // The sizes are equal only if `buffer` was written at offset 0 and covers the whole file.
        let file_size = file.metadata().in_file(&self.target)?.len();
        self.contents = (file_size == buffer.len() as u64).then_some(buffer);
        Ok(())
    }

    /// Whether the contents are those of an HTK script's intermediate file.
    pub(super) fn is_intermediate(&self) -> Result<bool> {
        let target = &self.target;
        Ok(match &self.contents {
            Some(contents) => is_intermediate_prefix(contents, contents.len() as u64, target),
            None => is_intermediate_file(self.rewind_file().in_file(target)?, target),
        })
    }

    /// Returns the file, positioned at its start. The [`Output`] must have been flushed.
    fn rewind_file(&self) -> io::Result<&File> {
        (&self.file).rewind().map(|()| &self.file)
    }

    /// Returns the hash that [`hash_file`] will give for the target after the commit.
    pub fn hash_contents(&self) -> Result<u64> {
        match &self.contents {
            Some(contents) => Ok(xxh3_64(contents)),
            None => self.rewind_file().and_then(hash_stream).in_file(&self.target),
        }
    }

    /// Atomically replaces the target, without consulting the guard.
    pub fn commit(mut self) -> Result<()> {
        fs::rename(&self.path, &self.destination).in_file(&self.target)?;
        self.is_committed = true;
        Ok(())
    }
}

impl Drop for StagedFile {
    fn drop(&mut self) {
        if !self.is_committed {
            let _ = fs::remove_file(&self.path);
        }
        let mut staged_paths = lock_staged_paths();
        if let Some(index) = staged_paths.iter().position(|staged| staged.path == self.path) {
            staged_paths.swap_remove(index);
        }
    }
}

/// Creates and locks `path`. If it exists, waits for its writer, or removes it if it has none.
fn create_locked_file(path: &Path) -> io::Result<File> {
    let mut has_created_directory = false;
    loop {
        let created = {
            let _uninterrupted = lock_staged_paths();
            File::create_new(path)
        };
        match created {
            Ok(file) => {
                lock_file(&file, LockMode::Exclusive, || {});
                if is_linked_at(&file, path) {
                    return Ok(file);
                }
            }
            Err(error) if error.kind() == ErrorKind::AlreadyExists => remove_if_abandoned(path)?,
            Err(error) if error.kind() == ErrorKind::NotFound && !has_created_directory => {
                fs::create_dir_all(path.with_file_name(""))?;
                has_created_directory = true;
            }
            Err(error) => return Err(error),
        }
    }
}

fn remove_if_abandoned(path: &Path) -> io::Result<()> {
    // The handle keeps the lock until the file is removed.
    let existing = File::options().read(true).write(true).open(path);
    if let Ok(file) = &existing {
        lock_file(file, LockMode::Exclusive, || {});
        if !is_linked_at(file, path) {
            return Ok(());
        }
    } else if existing.as_ref().is_err_and(|error| error.kind() == ErrorKind::NotFound)
        && !path.is_symlink()
    {
        return Ok(());
    }
    match if path.is_dir() { fs::remove_dir_all(path) } else { fs::remove_file(path) } {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        result => result,
    }
}
