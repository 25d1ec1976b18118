//! Sources of interference and of negative examples: recorded background, synthetic sounds and
//! distorted syllables.

use rand::RngExt;

use super::spectrogram::{
    Spectrogram, db_to_power, find_peak, resample_frames, sample_equaliser, sample_triangular,
};
use super::synthesis::{generate_noise, generate_sound};
use super::{Crop, CropSampler, Split};
use crate::math::SeededRng;

/// The maximum number of draws of a sound that resembles no label.
const MAX_ATTEMPT_COUNT: usize = 3;
/// The maximum number of draws of an example of a similar duration.
const MAX_EXAMPLE_DRAWS: usize = 10;
/// Only labels whose templates are this close are substituted. Faint or variable calls are
/// recognised partly by their context.
const MAX_STEREOTYPED_DISTANCE: f32 = 0.6;
/// The probability that a substitute is a negative sound instead of an example.
const NEGATIVE_PROBABILITY: f64 = 0.3;

/// Concatenates `frame_count` background frames from a random offset, or generates noise if the
/// split has no background.
pub(super) fn sample_background(
    sampler: &CropSampler,
    frame_count: usize,
    rng: &mut SeededRng,
) -> Spectrogram {
    let (frames, source) = (&sampler.background_frames, &sampler.dataset.spectrogram);
    if frames.is_empty() {
        return generate_noise(frame_count, source.channel_count, rng);
    }
    let (earlier, later) = frames.split_at(rng.random_range(..frames.len()));
    let mut powers = Vec::with_capacity(frame_count * source.channel_count);
    for &frame in later.iter().chain(earlier).cycle().take(frame_count) {
        powers.extend_from_slice(source.get_frames(frame..frame + 1));
    }
    Spectrogram { channel_count: source.channel_count, powers }
}

/// Draws a sound of `frame_count` frames with a peak of 1, which is a distorted syllable if
/// `is_song_like` and otherwise synthetic.
///
/// A label may be so broad that such a sound belongs to it, as a sweep does to "ultrasonic call".
/// Sounds that resemble a label are therefore discarded, and the result may be `None`.
fn sample_negative_sound(
    sampler: &CropSampler,
    frame_count: usize,
    is_song_like: bool,
    rng: &mut SeededRng,
) -> Option<Spectrogram> {
    let dataset = sampler.dataset;
    (0..MAX_ATTEMPT_COUNT).find_map(|_| {
        let sound = match is_song_like {
            true => distort_syllable(sampler, frame_count, rng),
            false => generate_sound(&dataset.centres_hz, frame_count, rng),
        };
        let template = sound.compute_template(0..frame_count, dataset.median_peak_power);
        (!dataset.templates.iter().any(|label| label.resembles(&template))).then_some(sound)
    })
}

/// Returns a random syllable at another duration, pitch, direction or spectrum, with a peak of 1.
fn distort_syllable(sampler: &CropSampler, frame_count: usize, rng: &mut SeededRng) -> Spectrogram {
    let (source, channel_count) =
        (&sampler.dataset.spectrogram, sampler.dataset.spectrogram.channel_count);
    let mut frames = sampler.sample_syllable(rng).frames.clone();
    if rng.random_bool(0.3) {
        let length = rng.random_range(frames.len().div_ceil(3)..=frames.len());
        let start = rng.random_range(frames.start..=frames.end - length);
        frames = start..start + length;
    }
    let mut sound = source.extract_signal(frames, frame_count);
    if rng.random_bool(0.4) {
        sound.reverse_time();
    }
    sound.shift_pitch(sample_triangular(rng, 0.3 * channel_count as f32));
    sound.scale_channels(&sample_equaliser(channel_count, 0.0, rng.random_range(0.0..15.0), rng));
    let scale = find_peak(&sound.powers).max(1.0).recip();
    sound.powers.iter_mut().for_each(|power| *power *= scale);
    sound
}

/// Draws a duration in frames around that of a random syllable, within a factor of e^`max_log_ratio`.
fn sample_duration(sampler: &CropSampler, max_log_ratio: f32, rng: &mut SeededRng) -> usize {
    let frame_count = sampler.sample_syllable(rng).frames.len() as f32;
    (frame_count * sample_triangular(rng, max_log_ratio).exp()).ceil() as usize
}

/// Adds a repeated motif of one to three negative sounds whose peaks are about `peak_power`.
pub(super) fn add_competing_calls(
    spectrogram: &mut Spectrogram,
    sampler: &CropSampler,
    peak_power: f32,
    rng: &mut SeededRng,
) {
    let frame_count = spectrogram.frame_count();
    let is_song_like = rng.random_bool(0.1);
    let motif: Vec<_> = (0..rng.random_range(1..=3))
        .filter_map(|_| {
            let duration = sample_duration(sampler, 2.0, rng).min(frame_count);
            sample_negative_sound(sampler, duration, is_song_like, rng)
        })
        .collect();
    let mut calls = Spectrogram::zeros(frame_count, spectrogram.channel_count);
    let max_gap = rng.random_range(1..=frame_count.div_ceil(3));
    let mut frame = rng.random_range(0..max_gap);
    for sound in motif.iter().cycle() {
        if frame >= frame_count {
            break;
        }
        calls.add_scaled(frame, sound, peak_power * db_to_power(sample_triangular(rng, 8.0)));
        frame += sound.frame_count() + rng.random_range(0..max_gap);
    }
    if rng.random() {
        calls.add_reverberation(rng.random_range(0.0..0.5), rng.random_range(0.3..0.9));
    }
    // The texture of noise keeps the network from recognising synthetic sounds by their smoothness.
    let texture = sample_background(sampler, frame_count, rng);
    for ((sum, power), noise) in spectrogram.powers.iter_mut().zip(calls.powers).zip(texture.powers)
    {
        *sum += power * (0.5 + 0.3 * noise.min(4.0));
    }
}

/// Replaces each syllable of `crop`, with `probability`, by another sound of its duration.
///
/// A negative sound gets the target of unknown syllables. An example of any label gets its own
/// targets, so that neither the splice nor the order of the song identifies a sound.
pub(super) fn substitute_syllables(
    crop: &mut Crop,
    sampler: &CropSampler,
    probability: f64,
    rng: &mut SeededRng,
) {
    let (Crop { spectrogram, targets, syllables }, dataset) = (crop, sampler.dataset);
    syllables.retain_mut(|syllable| {
        let (frames, length) = (syllable.frames.clone(), syllable.frames.len());
        if dataset.templates[syllable.label_index].distance_p90() > MAX_STEREOTYPED_DISTANCE
            || !rng.random_bool(probability)
        {
            return true;
        }
        // The language model is tuned on the held-out split, so its order of labels is kept.
        let is_negative = sampler.split == Split::HeldOut || rng.random_bool(NEGATIVE_PROBABILITY);
        let (sound, gain) = if is_negative {
            let Some(sound) = sample_negative_sound(sampler, length, rng.random_bool(0.75), rng)
            else {
                return true;
            };
            targets[frames.clone()].fill(Some(dataset.unknown_target()));
            let peak_power = find_peak(spectrogram.get_frames(frames.clone()));
            (sound, peak_power * db_to_power(sample_triangular(rng, 8.0)))
        } else {
            let mut examples = (0..MAX_EXAMPLE_DRAWS).map(|_| sampler.sample_syllable(rng));
            let Some(example) =
                examples.find(|example| 6 * example.frames.len().abs_diff(length) <= length)
            else {
                return true;
            };
            for (target, source) in targets[frames.clone()]
                .iter_mut()
                .zip(resample_frames(example.frames.clone(), length))
            {
                *target = dataset.get_target(source, sampler.split);
            }
            syllable.label_index = example.label_index;
            (dataset.spectrogram.extract_signal(example.frames.clone(), length), 1.0)
        };
        let mut replacement = sample_background(sampler, length, rng);
        replacement.add_scaled(0, &sound, gain);
        spectrogram.get_frames_mut(frames).copy_from_slice(&replacement.powers);
        !is_negative
    });
}
