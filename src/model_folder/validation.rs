//! Checks that a stored model holds only values and files that training can have written.

use std::collections::HashSet;
use std::path::Path;

use toml::Value;

use super::create_corruption_error;
use super::index::{INDEX_NAME, ModelIndex, compute_file_checksum, is_parameter_file};
use crate::Result;

/// The file of HMM parameters, which HTK's tools may re-estimate or edit in place.
const HMM_FILE_NAME: &str = "hmms.mmf";

/// The smallest valid value of the stored keys that have one. Most are divisors.
const MINIMUM_VALUES: [(&str, f64); 5] = [
    ("language_scale", f32::MIN_POSITIVE as f64),
    ("relevance", 0.0),
    ("score_deviation", f32::MIN_POSITIVE as f64),
    ("sharpness", 0.0),
    ("spread", f32::MIN_POSITIVE as f64),
];

/// The stored keys of rejection thresholds, for which an infinite value is meaningful.
const THRESHOLD_KEYS: [&str; 2] = ["stranger_below", "stranger_threshold"];

/// Returns a description of the first invalid value in `index`, as the error.
pub(super) fn validate_values(index: &ModelIndex) -> std::result::Result<(), String> {
    if index.format_version < 1 {
        return Err(format!("`format_version` is {}", index.format_version));
    }
    let mut labels = HashSet::new();
    if let Some(label) = index.labels.iter().find(|label| !labels.insert(*label)) {
        return Err(format!("`labels` lists `{label}` twice"));
    }
    index.values.iter().try_for_each(|(key, value)| validate_value(key, value))
}

/// `key_path` is the dotted path of `value` in `model.toml`.
fn validate_value(key_path: &str, value: &Value) -> std::result::Result<(), String> {
    let number = match value {
        Value::Table(table) => {
            return table
                .iter()
                .try_for_each(|(key, value)| validate_value(&format!("{key_path}.{key}"), value));
        }
        Value::Array(values) => {
            return values.iter().try_for_each(|value| validate_value(key_path, value));
        }
        Value::Float(number) => *number,
        Value::Integer(number) => *number as f64,
        _ => return Ok(()),
    };
    let key = key_path.rsplit('.').next().unwrap_or_default();
    let requirement = match MINIMUM_VALUES.iter().find(|(name, _)| *name == key) {
        _ if number.is_nan() => "a number",
        _ if (number as f32).is_infinite() && !THRESHOLD_KEYS.contains(&key) => "finite",
        Some(&(_, 0.0)) if number < 0.0 => "0 or more",
        Some(&(_, minimum)) if number < minimum => "positive",
        _ => return Ok(()),
    };
    Err(format!("`{key_path}` is {value}, and must be {requirement}"))
}

/// Verifies the checksums of the files in `directory`, except for parameter files, which are
/// verified when they are read. A changed `hmms.mmf` is accepted with a warning.
pub(super) fn verify_files(directory: &Path, index: &ModelIndex) -> Result<()> {
    for (name, expected) in &index.file_checksums {
        let path = directory.join(name);
        if is_parameter_file(&path) || compute_file_checksum(&path)? == *expected {
            continue;
        }
        if !path.ends_with(HMM_FILE_NAME) {
            return Err(create_corruption_error(&path, "its checksum differs from the stored one")
                .remedy(format!(
                    "copy or train the model again; to use a file that you edited, delete its line \
                     from [file_checksums] in {INDEX_NAME}"
                )));
        }
        log::warn!(
            "{}: these HMMs were changed after training, and are used as they are",
            path.display()
        );
    }
    Ok(())
}
