//! Decodes text files of any encoding.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use unicode_normalization::UnicodeNormalization;

use crate::{Context, Error, Result, limits};

/// Reads a text file, detecting its encoding. The byte-order mark is removed and line endings
/// become `\n`.
pub fn read_text(path: &Path) -> Result<String> {
    let file = File::open(path).in_file(path)?;
    let metadata = file.metadata().in_file(path)?;
    let file_size = if metadata.is_file() { metadata.len() } else { 0 };
    if file_size > limits::TEXT_BYTES {
        let limit = limits::TEXT_BYTES >> 30;
        return Err(Error::new(format!("a text file may hold at most {limit} GiB"))
            .in_file(path)
            .remedy("check the file name"));
    }
    super::output::record_read(path);
    let mut bytes = Vec::with_capacity(file_size as usize);
    // The limit saves the system calls that detect the end. A pipe has no known size.
    let byte_limit = if file_size == 0 { u64::MAX } else { file_size };
    file.take(byte_limit).read_to_end(&mut bytes).in_file(path)?;
    let mut text = String::from_utf8(bytes).unwrap_or_else(|error| {
        let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
        detector.feed(error.as_bytes(), true);
        detector.guess(None, Utf8Detection::Allow).decode(error.as_bytes()).0.into_owned()
    });
    if text.starts_with('\u{feff}') {
        text.remove(0);
    }
    Ok(if text.contains('\r') { text.replace("\r\n", "\n").replace('\r', "\n") } else { text })
}

/// Returns `text` in Unicode normalisation form C. macOS may store `é` as two code points, which
/// would otherwise create a second label or individual that looks like the first.
pub fn normalise_unicode(text: &str) -> String {
    if text.is_ascii() { text.to_owned() } else { text.nfc().collect() }
}
