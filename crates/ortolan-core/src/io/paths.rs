//! Path manipulation, and conversion between paths and their text in tables.

use std::path::{Component, Path, PathBuf};

/// Returns the extension of `path` in lower case, or an empty string.
pub fn get_lowercase_extension(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_lowercase()
}

/// Appends `suffix` to `stem`. Unlike `with_extension`, it keeps any dots in the stem.
pub fn with_suffix(stem: &Path, suffix: &str) -> PathBuf {
    let mut path = stem.as_os_str().to_owned();
    path.push(suffix);
    path.into()
}

/// Formats `path` with forward slashes on every system.
pub fn format_portable_path(path: &Path) -> String {
    match std::path::MAIN_SEPARATOR {
        '/' => path.to_string_lossy().into_owned(),
        separator => path.to_string_lossy().replace(separator, "/"),
    }
}

/// Resolves the path `text` from a table in `directory`. Backslashes are taken as separators
/// unless a file with that literal name exists.
pub fn resolve_table_path(directory: &Path, text: &str) -> PathBuf {
    let literal = directory.join(text);
    if text.contains('\\') && !literal.exists() {
        directory.join(text.replace('\\', "/"))
    } else {
        literal
    }
}

/// Returns `path` relative to the directory `base`. Both must be absolute.
pub fn relative_to(base: &Path, path: &Path) -> PathBuf {
    let common_count = base.components().zip(path.components()).take_while(|(a, b)| a == b).count();
    if common_count == 0 {
        return path.to_owned();
    }
    let parents = base.components().skip(common_count).map(|_| Component::ParentDir);
    parents.chain(path.components().skip(common_count)).collect()
}
