//! Selects the front end for training on a set of recordings.

use std::path::Path;
use std::sync::Arc;

use super::presets::FeaturePreset;
use super::recordings::is_parameter_file;
use super::{FeatureSettings, FrontEnd, ManifestCache, ParameterFile, SignalProfile};
use crate::corpus::{Recording, select_sample_rate};
use crate::{Context, Error, Result};

impl FrontEnd {
    /// Selects the front end for training on `recordings`. Unset `settings` are inferred from their
    /// sample rate, and from the duration and the band of their labelled segments.
    ///
    /// If both the window and the step are set, nothing is inferred from the segments. If
    /// `recordings` include parameter files, the front end is the one that produced them.
    pub fn choose(settings: &FeatureSettings, recordings: &[Recording]) -> Result<Self> {
        Self::select_for_recordings(settings, recordings, false, &Arc::default())
    }

    /// Selects the front end as [`Self::choose`] does, but with log-mel channels for a neural
    /// acoustic model unless `settings` have a `kind` or `cepstra`.
    #[doc(hidden)]
    pub fn choose_log_mel(settings: &FeatureSettings, recordings: &[Recording]) -> Result<Self> {
        let is_log_mel = settings.kind.is_none() && settings.cepstra.is_none();
        Self::select_for_recordings(settings, recordings, is_log_mel, &Arc::default())
    }

    pub(super) fn select_for_recordings(
        settings: &FeatureSettings,
        recordings: &[Recording],
        is_log_mel: bool,
        manifests: &Arc<ManifestCache>,
    ) -> Result<Self> {
        settings.validate()?;
        let (parameter_files, audio): (Vec<_>, Vec<_>) =
            recordings.iter().partition(|recording| is_parameter_file(recording));
        if !parameter_files.is_empty() {
            let (file, path) = read_first_readable(&parameter_files, |recording| {
                Ok((ParameterFile::open(&recording.path)?, &recording.path))
            })?;
            let mut front_end =
                Self::from_parameter_file(settings, file, path, manifests).in_file(path)?;
            front_end.manifests = Arc::clone(manifests);
            if front_end.takes_audio() {
                return Ok(front_end);
            }
            return front_end.with_settings(settings, recordings);
        }
        read_first_readable(&audio, Recording::audio_info)?;
        let high_hz = settings.high_hz.or(settings.hearing_high_hz);
        let sample_rate = select_sample_rate(audio.iter().copied(), settings.sample_rate, high_hz)?
            .ok_or_else(no_recordings_error)?;
        let has_timing = settings.window_ms.is_some() && settings.step_ms.is_some();
        let needs_profile = !has_timing || is_log_mel;
        let profile =
            needs_profile.then(|| SignalProfile::from_recordings(&audio, sample_rate)).flatten();
        let preset = match profile {
            _ if is_log_mel => FeaturePreset::LogMel(profile),
            Some(profile) => FeaturePreset::Syllable(profile),
            None => return settings.resolve(sample_rate),
        };
        let settings = preset.fill_defaults(settings, sample_rate)?;
        settings.resolve(sample_rate)
    }

    fn from_parameter_file(
        settings: &FeatureSettings,
        file: ParameterFile,
        path: &Path,
        manifests: &ManifestCache,
    ) -> Result<Self> {
        let header = file.header();
        if let Some((file_front_end, _)) = manifests.find_entry(path, &header)? {
            let settings = settings.or(&file_front_end.settings());
            let front_end = settings.resolve(file_front_end.sample_rate())?;
            return front_end.validate_compatible(&file_front_end).map(|()| front_end);
        }
        settings.step_ms.map_or(Ok(()), |step_ms| header.require_step(step_ms))?;
        let (kind, step_ms) = (Some(header.content_kind()), Some(header.frame_period as f64 / 1e4));
        let config =
            settings.or(&FeatureSettings { kind, step_ms, ..Default::default() }).with_defaults();
        let dimension = file.into_stream().convert_kind(&config)?.dimension;
        Self::from_header(config, dimension)
    }
}

fn no_recordings_error() -> Error {
    Error::new("there is no recording to select features for")
}

/// Returns the first successful result of `read` over `recordings`, or else the first error.
fn read_first_readable<'a, T>(
    recordings: &[&'a Recording],
    read: impl Fn(&'a Recording) -> Result<T>,
) -> Result<T> {
    let mut results = recordings.iter().map(|recording| read(recording));
    let first_result = results.next().ok_or_else(no_recordings_error)?;
    first_result.or_else(|error| results.find_map(Result::ok).ok_or(error))
}
