//! The policies that fill in the front-end settings that the user leaves unset.
//!
//! Each policy has few, widely spaced outcomes, so that the folds of a cross-validation select the
//! same front end and share their features.

use super::{BaseKind, FeatureSettings, ParameterKind, Qualifier, SignalProfile};
use crate::Result;

const MFCC_0: ParameterKind = ParameterKind::new(BaseKind::Mfcc).with(Qualifier::C0);
/// The window of the clip-level presets, as a multiple of the default window.
const LONG_WINDOW_FACTOR: f64 = 2.5;
/// The median syllable duration for which the step is 4 ms.
const REFERENCE_DURATION_MS: f64 = 90.0;
/// The minimum number of steps in a syllable of the median duration.
const MIN_SYLLABLE_STEPS: f64 = 10.0;
/// The maximum step and the minimum window, in periods of the syllables' median frequency.
const MAX_STEP_PERIODS: f64 = 64.0;
const MIN_WINDOW_PERIODS: f64 = 2.0;
/// The minimum window in samples at twice the upper band edge, and the minimum if the syllables
/// are long enough.
const MIN_WINDOW_SAMPLES: f64 = 20.0;
const PREFERRED_WINDOW_SAMPLES: f64 = 64.0;
const MAX_LOG_MEL_CHANNELS: usize = 40;

/// The upper band edge of root cepstra at a frequency scale of 1.
pub(super) const AUDIBLE_HIGH_HZ: f64 = 12_000.0;

/// A policy for the default front-end settings of one task.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum FeaturePreset {
    /// A window that depends only on the sample rate, and half that step.
    General,
    /// A window and a band that suit the duration and the spectrum of the labelled syllables.
    Syllable(SignalProfile),
    /// Log-mel power channels for a neural acoustic model, whose window and band suit the syllables.
    LogMel(Option<SignalProfile>),
    /// Static cepstra of whole clips, with a longer window and more coefficients than for syllables.
    Clip,
    /// High-resolution unliftered cepstra of whole clips, for root compression.
    RootCepstrum {
        /// The factor on all frequencies, which is 1 for audible sound.
        frequency_scale: f64,
    },
    /// Static unliftered cepstra for change-point detection, every 10 ms for audible sound.
    ChangeDetection,
}

impl FeaturePreset {
    /// Returns `settings` with this preset's values in unset fields, for audio at `sample_rate` Hz.
    pub fn fill_defaults(
        self,
        settings: &FeatureSettings,
        sample_rate: u32,
    ) -> Result<FeatureSettings> {
        let window_ms = select_default_window_ms(sample_rate);
        Ok(match self {
            Self::General => fill_timing(settings, window_ms),
            Self::Syllable(profile) if is_songbird_like(profile, sample_rate) => {
                fill_timing(settings, window_ms)
            }
            Self::Syllable(profile) => fill_syllable_defaults(settings, profile, sample_rate),
            Self::LogMel(profile) => fill_log_mel_defaults(settings, profile, sample_rate)?,
            Self::Clip => fill_clip_defaults(settings, LONG_WINDOW_FACTOR * window_ms),
            Self::RootCepstrum { frequency_scale } => {
                fill_root_cepstrum_defaults(settings, frequency_scale, sample_rate)
            }
            Self::ChangeDetection => {
                let defaults = FeatureSettings {
                    kind: Some(MFCC_0),
                    cepstra: Some(settings.channels.map_or(15, |channels| channels.min(15))),
                    lifter: Some(0),
                    ..FeatureSettings::default()
                };
                fill_timing(&settings.or(&defaults), LONG_WINDOW_FACTOR * window_ms)
            }
        })
    }

    /// Returns the settings keys that affect the features of audio under this preset.
    pub fn list_effective_keys(self, settings: &FeatureSettings) -> Result<Vec<&'static str>> {
        // The keys depend on the preset's kind, which does not depend on the sample rate.
        let sample_rate = settings.sample_rate.unwrap_or(32_000);
        Ok(super::list_effective_keys(&self.fill_defaults(settings, sample_rate)?))
    }
}

/// Returns the window length for the animals that are typically recorded at `sample_rate` Hz.
pub(super) fn select_default_window_ms(sample_rate: u32) -> f64 {
    match sample_rate {
        ..2_000 => 128.0,
        2_000..6_000 => 32.0,
        6_000..120_000 => 8.0,
        120_000..350_000 => 2.0,
        350_000.. => 1.0,
    }
}

/// Fills an unset window with `default_window_ms`, at least two steps, and an unset step with half
/// the window.
fn fill_timing(settings: &FeatureSettings, default_window_ms: f64) -> FeatureSettings {
    let min_window_ms = 2.0 * settings.step_ms.unwrap_or(0.0);
    let window_ms = settings.window_ms.unwrap_or(default_window_ms.max(min_window_ms));
    let step_ms = settings.step_ms.unwrap_or(window_ms / 2.0);
    FeatureSettings { window_ms: Some(window_ms), step_ms: Some(step_ms), ..settings.clone() }
}

/// Returns whether the general defaults suit the cepstra of `profile`, so that they equal `hcode`'s.
fn is_songbird_like(profile: SignalProfile, sample_rate: u32) -> bool {
    let is_audible = |[_, median_hz, _]: [f64; 3]| (400.0..16_000.0).contains(&median_hz);
    (0.016..1.0).contains(&profile.median_seconds)
        && (6000..80_000).contains(&sample_rate)
        && profile.band_hz.is_none_or(is_audible)
}

fn has_explicit_band(settings: &FeatureSettings) -> bool {
    [settings.low_hz, settings.high_hz, settings.hearing_low_hz, settings.hearing_high_hz]
        != [None; 4]
}

/// Rounds `value` to `unit` times a power of two, with the function `round` on the exponent.
fn round_to_octave(value: f64, unit: f64, round: fn(f64) -> f64) -> f64 {
    unit * round((value / unit).log2()).exp2()
}

fn fill_syllable_defaults(
    settings: &FeatureSettings,
    profile: SignalProfile,
    sample_rate: u32,
) -> FeatureSettings {
    let settings = fill_band(settings, profile, sample_rate);
    let analysis_rate = f64::from(settings.sample_rate.unwrap_or(sample_rate));
    let median_ms = 1000.0 * profile.median_seconds;
    // A long call still has fine structure, so the step grows more slowly than the duration.
    let mut step_ms =
        (4.0 * (median_ms / REFERENCE_DURATION_MS).powf(0.6)).min(median_ms / MIN_SYLLABLE_STEPS);
    // At a high sample rate, most bins of the window lie above the band.
    let band_rate =
        settings.high_hz.map_or(analysis_rate, |high_hz| analysis_rate.min(2.0 * high_hz));
    let [required_ms, preferred_ms] =
        [MIN_WINDOW_SAMPLES, PREFERRED_WINDOW_SAMPLES].map(|count| 1000.0 * count / band_rate);
    let mut min_window_ms = required_ms.max(preferred_ms.min(median_ms / MIN_SYLLABLE_STEPS));
    if let Some([_, median_hz, _]) = profile.band_hz {
        let period_ms = 1000.0 / median_hz;
        step_ms = step_ms.min(MAX_STEP_PERIODS * period_ms);
        min_window_ms = min_window_ms.max((MIN_WINDOW_PERIODS * period_ms).min(median_ms / 2.0));
    }
    let window_ms = round_to_octave(min_window_ms.max(2.0 * step_ms), 1.0, f64::round);
    let step_ms = round_to_octave(step_ms, 1.0, f64::round).max(window_ms / 4.0);
    let is_timing_unset = settings.window_ms.is_none() && settings.step_ms.is_none();
    let defaults = FeatureSettings {
        step_ms: is_timing_unset.then_some(step_ms),
        ..FeatureSettings::default()
    };
    fill_timing(&settings.or(&defaults), window_ms)
}

/// Unless the user has set a band, fills it with that of `profile` and one to two octaves on each
/// side, and the mel constant with its median frequency.
fn fill_band(
    settings: &FeatureSettings,
    profile: SignalProfile,
    sample_rate: u32,
) -> FeatureSettings {
    let Some([low_hz, median_hz, high_hz]) =
        profile.band_hz.filter(|_| !has_explicit_band(settings))
    else {
        return settings.clone();
    };
    let analysis_rate = settings.sample_rate.unwrap_or(sample_rate);
    let nyquist = f64::from(analysis_rate) / 2.0;
    let high_hz = round_to_octave(2.0 * high_hz, 1000.0, f64::ceil);
    let low_hz = round_to_octave(low_hz / 2.0, 1000.0, f64::floor).min(nyquist / 4.0);
    settings.or(&FeatureSettings {
        low_hz: Some(low_hz),
        high_hz: (high_hz < nyquist).then_some(high_hz),
        mel_constant_hz: Some(round_to_octave(median_hz, 1000.0, f64::round)),
        // Resampling keeps the window of an infrasonic call short, and its pre-emphasis mild.
        sample_rate: (16.0 * high_hz < nyquist).then_some((4.0 * high_hz).max(1000.0) as u32),
        ..FeatureSettings::default()
    })
}

fn fill_log_mel_defaults(
    settings: &FeatureSettings,
    profile: Option<SignalProfile>,
    sample_rate: u32,
) -> Result<FeatureSettings> {
    let settings = profile
        .map_or(settings.clone(), |profile| fill_syllable_defaults(settings, profile, sample_rate));
    let kind = Some(ParameterKind::new(BaseKind::Fbank));
    let settings = settings.or(&FeatureSettings { kind, ..FeatureSettings::default() });
    let clock = settings.resolve(sample_rate)?.clock();
    let nyquist = f64::from(clock.sample_rate) / 2.0;
    let high_hz = settings.high_hz.unwrap_or(nyquist);
    let bin_count = clock.window.next_power_of_two() as f64 / 2.0 * high_hz / nyquist;
    Ok(settings.or(&FeatureSettings {
        power: Some(true),
        channels: Some(((bin_count * 5.0 / 8.0) as usize).clamp(2, MAX_LOG_MEL_CHANNELS)),
        mel_constant_hz: settings.hearing_low_hz.is_none().then_some((high_hz / 8.0).max(700.0)),
        ..FeatureSettings::default()
    }))
}

fn fill_clip_defaults(settings: &FeatureSettings, default_window_ms: f64) -> FeatureSettings {
    let window_ms =
        settings.window_ms.unwrap_or(default_window_ms.max(settings.step_ms.unwrap_or(0.0)));
    let is_default_mfcc = settings.kind.is_none_or(|kind| kind.base == BaseKind::Mfcc)
        && settings.window_ms.is_none();
    let channels = settings.channels.or(is_default_mfcc.then_some(40));
    settings.or(&FeatureSettings {
        kind: Some(MFCC_0),
        window_ms: Some(window_ms),
        step_ms: Some(0.4 * window_ms),
        channels,
        cepstra: channels.filter(|_| is_default_mfcc).map(|channels| channels / 2),
        ..FeatureSettings::default()
    })
}

fn fill_root_cepstrum_defaults(
    settings: &FeatureSettings,
    frequency_scale: f64,
    sample_rate: u32,
) -> FeatureSettings {
    const MAX_CHANNEL_COUNT: usize = 96;
    const MAX_CEPSTRUM_COUNT: usize = 48;
    let window_ms = (20.0 / frequency_scale).max(settings.step_ms.unwrap_or(0.0));
    let window_ms = settings.window_ms.unwrap_or(window_ms);
    let low_hz = settings.low_hz.or(settings.hearing_low_hz).unwrap_or(0.0);
    let nyquist = f64::from(sample_rate) / 2.0;
    let high_hz = (AUDIBLE_HIGH_HZ * frequency_scale).max(4.0 * low_hz).min(nyquist);
    // Ultrasonic calls are rarely harmonic stacks, so their channels are spaced more linearly.
    let mel_constant_hz = 700.0 * frequency_scale * frequency_scale.max(1.0);
    let bin_count = (settings.high_hz.unwrap_or(high_hz) - low_hz) * window_ms / 1000.0;
    let channel_count =
        settings.channels.unwrap_or((bin_count as usize).clamp(12, MAX_CHANNEL_COUNT));
    settings.or(&FeatureSettings {
        kind: Some(MFCC_0),
        window_ms: Some(window_ms),
        step_ms: Some(0.4 * window_ms),
        power: Some(true),
        channels: Some(channel_count),
        cepstra: Some(channel_count.clamp(2, MAX_CEPSTRUM_COUNT) - 1),
        lifter: Some(0),
        high_hz: settings.hearing_high_hz.is_none().then_some(high_hz),
        mel_constant_hz: settings.hearing_low_hz.is_none().then_some(mel_constant_hz),
        ..FeatureSettings::default()
    })
}
