//! Data augmentation on normalised mel power spectrograms: tempo, pitch, equalisation, gain, added
//! noise, competing sounds and errors of the noise floor.

mod crop;
mod dataset;
mod interference;
mod sampler;
mod spectrogram;
mod synthesis;
#[cfg(test)]
mod tests;
mod unlabelled;

use rand::RngExt;

pub(super) use crop::Crop;
pub(super) use dataset::{SpectrogramDataset, Split, Syllable};
use interference::{add_competing_calls, sample_background, substitute_syllables};
pub(super) use sampler::CropSampler;
use spectrogram::{
    db_to_power, power_to_db, sample_equaliser, sample_gain_drift, sample_triangular,
};
use synthesis::generate_noise;

use crate::math::SeededRng;

/// The probabilities with which each kind of augmentation is applied to a crop.
const NO_SONG_PROBABILITY: f64 = 0.1;
const SUBSTITUTION_PROBABILITY: f64 = 0.7;
const HELD_OUT_SUBSTITUTION_PROBABILITY: f64 = 0.15;
const REVERBERATION_PROBABILITY: f64 = 0.1;
const NOISE_PROBABILITY: f64 = 0.5;
const COMPETING_CALL_PROBABILITY: f64 = 0.35;
const QUIET_SPAN_PROBABILITY: f64 = 0.1;
/// The probability that added noise is the corpus's background instead of synthetic.
const RECORDED_NOISE_PROBABILITY: f64 = 0.7;
/// Attenuation and noise leave the strongest channel of a typical frame this far above the floor.
const MIN_SNR_DB: f32 = 10.0;
/// A frame is audible if it exceeds this multiple of the added noise in some channel.
const MIN_AUDIBLE_RATIO: f32 = 3.0;

/// Draws a crop of about `frame_count` frames from `sampler` without augmentation.
pub(super) fn sample_plain_crop(
    sampler: &CropSampler,
    frame_count: usize,
    rng: &mut SeededRng,
) -> Crop {
    Crop::from_dataset(sampler, sampler.sample_centre_frame(rng), frame_count, 1.0, rng)
}

/// Draws a crop of about `frame_count` frames from `sampler` and augments it.
pub(super) fn sample_augmented_crop(
    sampler: &CropSampler,
    frame_count: usize,
    rng: &mut SeededRng,
) -> Crop {
    let mut crop = match rng.random_bool(NO_SONG_PROBABILITY) {
        true => sample_crop_without_song(sampler, frame_count, rng),
        false => sample_song_crop(sampler, frame_count, rng),
    };
    perturb_floor(&mut crop, sampler.dataset.background_target(), rng);
    crop
}

/// The ranges of tempo and pitch grow with the variation within labels, and those of gain and
/// equalisation with the level of the song.
fn sample_song_crop(sampler: &CropSampler, frame_count: usize, rng: &mut SeededRng) -> Crop {
    let dataset = sampler.dataset;
    let tempo = sample_triangular(rng, 0.12 + 0.5 * dataset.log_duration_spread).exp();
    let mut crop =
        Crop::from_dataset(sampler, sampler.sample_centre_frame(rng), frame_count, tempo, rng);
    let (frame_count, channel_count) = (crop.targets.len(), dataset.spectrogram.channel_count);
    let mut song_db = power_to_db(crop.measure_song_power().unwrap_or(dataset.median_song_power));
    let is_held_out = sampler.split == Split::HeldOut;
    if rng.random_bool(if is_held_out {
        HELD_OUT_SUBSTITUTION_PROBABILITY
    } else {
        SUBSTITUTION_PROBABILITY
    }) {
        let probability = if rng.random_bool(0.25) { 1.0 } else { 0.4 };
        substitute_syllables(&mut crop, sampler, probability, rng);
    }
    let shift = sample_triangular(rng, 0.012 * channel_count as f32 + 1.5 * dataset.pitch_spread);
    // Interpolation smooths the background, so half of the shifts are whole channels.
    crop.spectrogram.shift_pitch(if rng.random() { shift.round() } else { shift });
    let headroom_db = (song_db - MIN_SNR_DB).max(0.0);
    let gain_db = sample_triangular(rng, (7.0 + 0.3 * headroom_db).min(14.0)).max(-headroom_db);
    crop.spectrogram.scale_signal(
        &sample_equaliser(channel_count, gain_db, (4.0 + 0.2 * headroom_db).min(9.0), rng),
        &sample_gain_drift(frame_count, 4.0, 20, rng),
    );
    song_db += gain_db;
    if rng.random_bool(REVERBERATION_PROBABILITY) {
        crop.spectrogram.add_reverberation(rng.random_range(0.0..0.1), rng.random_range(0.3..0.85));
    }
    if rng.random_bool(NOISE_PROBABILITY) {
        let noise_db = rng.random_range(-5.0..=headroom_db + gain_db);
        add_noise(&mut crop, sampler, noise_db, rng);
        song_db -= power_to_db(1.0 + db_to_power(noise_db));
    }
    if rng.random_bool(COMPETING_CALL_PROBABILITY) {
        let peak_db = song_db + compute_max_call_db(dataset, song_db) - rng.random_range(0.0..20.0);
        add_competing_calls(&mut crop.spectrogram, sampler, db_to_power(peak_db), rng);
    }
    crop
}

/// Returns the maximum level of competing calls relative to song that is `song_db` above the floor.
///
/// Above a quiet background, a sound as loud as the song must remain an unknown syllable. The
/// limit is therefore about 16 dB above the floor, unless the corpus's own background is louder.
fn compute_max_call_db(dataset: &SpectrogramDataset, song_db: f32) -> f32 {
    let corpus_db = power_to_db(dataset.loud_background_power / dataset.median_song_power);
    (16.0 - 1.1 * song_db).max(corpus_db).min(3.0)
}

/// Adds recorded or synthetic noise whose floor is about `gain_db` above that of `crop`, and
/// normalises the sum. Syllable frames that the noise masks lose their targets, since they would
/// train false alarms.
fn add_noise(crop: &mut Crop, sampler: &CropSampler, gain_db: f32, rng: &mut SeededRng) {
    let (frame_count, channel_count) = (crop.targets.len(), crop.spectrogram.channel_count);
    let mut noise = match rng.random_bool(RECORDED_NOISE_PROBABILITY) {
        true => sample_background(sampler, frame_count, rng),
        false => generate_noise(frame_count, channel_count, rng),
    };
    noise.shift_pitch(sample_triangular(rng, 0.15 * channel_count as f32).round());
    let gains = sample_equaliser(channel_count, gain_db, 8.0, rng);
    let signal_weights: Vec<f32> = gains.iter().map(|gain| (1.0 + gain).recip()).collect();
    crop.spectrogram.scale_channels(&signal_weights);
    noise.scale_channels(&Vec::from_iter(signal_weights.iter().map(|weight| 1.0 - weight)));
    let background = Some(sampler.dataset.background_target());
    for ((row, noise_row), target) in
        crop.spectrogram.iter_rows().zip(noise.iter_rows()).zip(&mut crop.targets)
    {
        if *target != background
            && !row
                .iter()
                .zip(noise_row)
                .any(|(power, noise)| *power > MIN_AUDIBLE_RATIO * noise.max(0.7))
        {
            *target = None;
        }
    }
    crop.spectrogram.add_scaled(0, &noise, 1.0);
}

/// Draws background or noise, usually with a gain drift or with loud negative sounds.
fn sample_crop_without_song(
    sampler: &CropSampler,
    frame_count: usize,
    rng: &mut SeededRng,
) -> Crop {
    let channel_count = sampler.dataset.spectrogram.channel_count;
    let mut spectrogram = match rng.random() {
        true => sample_background(sampler, frame_count, rng),
        false => generate_noise(frame_count, channel_count, rng),
    };
    if rng.random_bool(0.3) {
        let depth_db = rng.random_range(0.0..15.0);
        let gains = sample_gain_drift(frame_count, depth_db, rng.random_range(4..60), rng);
        for (row, gain) in spectrogram.iter_rows_mut().zip(gains) {
            row.iter_mut().for_each(|power| *power *= gain * db_to_power(depth_db / 4.0));
        }
    }
    if rng.random_bool(0.8) {
        let peak_power =
            sampler.dataset.median_peak_power * db_to_power(rng.random_range(-15.0..20.0));
        add_competing_calls(&mut spectrogram, sampler, peak_power, rng);
    }
    Crop::from_background(spectrogram, sampler.dataset)
}

/// Simulates errors of the noise floor, and a span of background that is far below it.
fn perturb_floor(crop: &mut Crop, background_target: u32, rng: &mut SeededRng) {
    let Crop { spectrogram, targets, .. } = crop;
    let has_quiet_span = rng.random_bool(QUIET_SPAN_PROBABILITY);
    let gain_db = match has_quiet_span && rng.random() {
        true => rng.random_range(0.0..30.0),
        false => sample_triangular(rng, 2.0),
    };
    spectrogram.scale_channels(&sample_equaliser(spectrogram.channel_count, gain_db, 1.5, rng));
    if has_quiet_span {
        let start = rng.random_range(..targets.len());
        let background =
            targets[start..].iter().take_while(|&&target| target == Some(background_target));
        let end = start + background.take(rng.random_range(1..100)).count();
        let gain = db_to_power(-gain_db - rng.random_range(0.0..20.0));
        spectrogram.get_frames_mut(start..end).iter_mut().for_each(|power| *power *= gain);
    }
}
