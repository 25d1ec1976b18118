//! Recognises the intermediate files that the steps of an HTK script overwrite freely.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use crate::io::get_lowercase_extension;

/// The length of an HTK parameter file's header in bytes.
const HEADER_SIZE: u64 = 12;

/// The number of leading bytes that determine the type of a file.
const PREFIX_SIZE: usize = 64;

/// Whether `file`, positioned at its start and named `path`, is empty or holds HMM definitions,
/// accumulators or parameters other than a waveform.
pub(super) fn is_intermediate_file(file: &File, path: &Path) -> bool {
    let (mut prefix, size) = (Vec::new(), file.metadata().map_or(0, |metadata| metadata.len()));
    file.take(PREFIX_SIZE as u64).read_to_end(&mut prefix).is_ok()
        && is_intermediate_prefix(&prefix, size, path)
}

/// Applies [`is_intermediate_file`] to a file of `size` bytes that starts with `prefix`.
pub(super) fn is_intermediate_prefix(prefix: &[u8], size: u64, path: &Path) -> bool {
    let prefix = &prefix[..prefix.len().min(PREFIX_SIZE)];
    let text = prefix.trim_ascii_start().to_ascii_uppercase();
    let is_hmm =
        matches!(text[..], [b'~', b'A'..=b'Z', b' ' | b'\t' | b'\r' | b'\n' | b'<' | b':', ..])
            || text.starts_with(b"<BEGINHMM>");
    size == 0
        || is_hmm
        || get_lowercase_extension(path) == "acc"
        || has_feature_header(prefix, size)
}

/// Whether `prefix` is the header, in either byte order, of a feature file of `file_size` bytes.
fn has_feature_header(prefix: &[u8], file_size: u64) -> bool {
    let Some(header) = prefix.get(..HEADER_SIZE as usize) else { return false };
    [true, false].into_iter().any(|is_big_endian| {
        let read_integer = |bytes: &[u8]| {
            let append = |value: u64, &byte: &u8| value << 8 | u64::from(byte);
            if is_big_endian {
                bytes.iter().fold(0, append)
            } else {
                bytes.iter().rev().fold(0, append)
            }
        };
        let data_size = read_integer(&header[..4]) * read_integer(&header[8..10]);
        let is_waveform = read_integer(&header[10..]) & 0o77 == 0;
        // A checksum adds two bytes.
        !is_waveform && matches!(file_size.checked_sub(HEADER_SIZE + data_size), Some(0 | 2))
    })
}
