//! A cache of values derived from files or directories, which reloads those that were modified.

use std::ffi::OsString;
use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use rustc_hash::FxHashMap;

/// The timestamp resolution of file systems that store whole seconds, such as FAT.
const COARSE_RESOLUTION: Duration = Duration::from_secs(2);
/// An upper bound on the timestamp resolution of other file systems.
const FINE_RESOLUTION: Duration = Duration::from_millis(20);

/// The size in bytes and the modification time of a file.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
struct FileVersion(u64, SystemTime);

impl FileVersion {
    /// Returns `None` if the file is missing, or so recent that another edit could leave its
    /// modification time unchanged.
    fn read(path: &Path) -> Option<Self> {
        let metadata = path.metadata().ok()?;
        let modified = metadata.modified().ok()?;
        let is_coarse = modified.duration_since(UNIX_EPOCH).is_ok_and(|t| t.subsec_nanos() == 0);
        let resolution = if is_coarse { COARSE_RESOLUTION } else { FINE_RESOLUTION };
        let is_recent = modified.elapsed().is_ok_and(|age| age < resolution);
        (!is_recent).then_some(Self(metadata.len(), modified))
    }
}

type Slot<T> = Mutex<Option<(Option<FileVersion>, T)>>;

/// Values by path. Loading one path does not block the others. The keys are strings, because a
/// `Path` is parsed into components whenever it is hashed or compared.
pub(super) struct FileCache<T>(Mutex<FxHashMap<OsString, Arc<Slot<T>>>>);

impl<T> Default for FileCache<T> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<T: Clone> FileCache<T> {
    fn get_slot(&self, path: &Path) -> Arc<Slot<T>> {
        let mut slots = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        match slots.get(path.as_os_str()) {
            Some(slot) => slot.clone(),
            None => slots.entry(path.into()).or_default().clone(),
        }
    }

    /// Returns the cached value of `path`, without checking whether it is current.
    pub(super) fn get_cached(&self, path: &Path) -> Option<T> {
        let slot = self.get_slot(path);
        let entry = slot.lock().unwrap_or_else(PoisonError::into_inner);
        entry.as_ref().map(|(_, value)| value.clone())
    }

    /// Returns the value of `path`, calling `load` unless it is cached and the file is unmodified.
    pub(super) fn get_or_load(&self, path: &Path, load: impl FnOnce() -> T) -> T {
        let (slot, version) = (self.get_slot(path), FileVersion::read(path));
        let mut entry = slot.lock().unwrap_or_else(PoisonError::into_inner);
        match &*entry {
            Some((cached, value)) if version.is_some() && *cached == version => value.clone(),
            _ => entry.insert((version, load())).1.clone(),
        }
    }
}
