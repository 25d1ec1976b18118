//! Identifies a recording by its contents, independently of its path and modification time.

use std::ffi::OsString;
use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::Path;

use ortolan_core::cache::OnceMap;
use xxhash_rust::xxh3::xxh3_64_with_seed;

/// The length in bytes of each hashed block.
const BLOCK_SIZE: u64 = 1 << 15;

/// How the audio of a stored result relates to the audio of a recording.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum SourceMatch {
    /// The same recording, possibly moved or copied.
    Same,
    /// The same path, with different contents.
    Replaced,
    /// A path that no longer exists, in a result without a content hash.
    Unverified,
    /// Another recording.
    Different,
}

/// The audio that a result is computed from.
#[derive(Clone, Copy)]
pub(super) struct Source<'a> {
    /// The absolute path of the audio file.
    pub path: &'a str,
    /// The result of [`ContentHashCache::get_hash`] for that file.
    pub content_hash: Option<u64>,
}

impl Source<'_> {
    /// Compares this stored source with `current`: by contents if both have a content hash, and
    /// otherwise by path.
    pub(super) fn compare_with(self, current: Source) -> SourceMatch {
        let resolve_path = |source: Source| Path::new(source.path).canonicalize().ok();
        let is_same_path = || {
            self.path == current.path
                || resolve_path(self).is_some_and(|path| Some(path) == resolve_path(current))
        };
        match (self.content_hash, current.content_hash) {
            (Some(old), Some(new)) if old == new => SourceMatch::Same,
            (Some(_), Some(_)) if is_same_path() => SourceMatch::Replaced,
            (Some(_), Some(_)) => SourceMatch::Different,
            _ if is_same_path() => SourceMatch::Same,
            _ if resolve_path(self).is_some() => SourceMatch::Different,
            (None, Some(_)) => SourceMatch::Unverified,
            (_, None) => SourceMatch::Same,
        }
    }

    /// Whether both sources have a content hash, and the hashes differ.
    pub(super) fn has_different_contents(self, other: Source) -> bool {
        self.content_hash.zip(other.content_hash).is_some_and(|(own, other)| own != other)
    }
}

/// The content hashes that one batch has computed, shared by its jobs and its tables.
#[derive(Default)]
pub(super) struct ContentHashCache(OnceMap<OsString, Option<u64>>);

impl ContentHashCache {
    /// Returns the content hash of `path`, or `None` if it is not a readable audio file.
    pub(super) fn get_hash(&self, path: &Path) -> Option<u64> {
        self.0.get_or_insert_with(path.into(), || hash_audio_contents(path))
    }
}

/// Hashes the size of the audio file at `path` and one block each from its start, middle and end.
fn hash_audio_contents(path: &Path) -> Option<u64> {
    // The type is checked before opening, because opening a named pipe would block.
    let file_size = path.metadata().ok().filter(|metadata| metadata.is_file())?.len();
    if !crate::audio::is_audio(path) {
        return None;
    }
    let mut file = File::open(path).ok()?;
    let block_size = file_size.min(BLOCK_SIZE) as usize;
    let last_offset = file_size.saturating_sub(BLOCK_SIZE);
    let mut blocks = vec![0; 3 * block_size];
    for (index, offset) in [0, last_offset / 2, last_offset].into_iter().enumerate() {
        if index > 0 {
            file.seek(SeekFrom::Start(offset)).ok()?;
        }
        file.read_exact(&mut blocks[index * block_size..][..block_size]).ok()?;
    }
    Some(xxh3_64_with_seed(&blocks, file_size))
}
