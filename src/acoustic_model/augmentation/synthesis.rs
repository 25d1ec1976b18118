//! Synthetic sounds and noise on the mel scale, as negative examples.

use rand::RngExt;

use super::spectrogram::{
    Spectrogram, db_to_power, find_peak, sample_equaliser, sample_triangular,
};
use crate::math::SeededRng;
use crate::math::elementwise::exp_in_place;

const MAX_HARMONIC_COUNT: usize = 24;

/// Generates a tonal, harmonic, noisy or impulsive sound of `frame_count` frames with a peak of 1.
/// `centres_hz` holds the centre frequency of each channel.
pub(super) fn generate_sound(
    centres_hz: &[f32],
    frame_count: usize,
    rng: &mut SeededRng,
) -> Spectrogram {
    let channel_count = centres_hz.len();
    let mut sound = match rng.random_range(0..10) {
        0..3 => generate_harmonics(centres_hz, frame_count, 1, rng),
        3..7 => {
            let mut sound = generate_harmonics(centres_hz, frame_count, MAX_HARMONIC_COUNT, rng);
            let noise_gain = db_to_power(rng.random_range(-35.0..-5.0));
            sound.add_scaled(0, &generate_noise(frame_count, channel_count, rng), noise_gain);
            sound
        }
        _ => generate_noise(frame_count, channel_count, rng),
    };
    sound.scale_channels(&sample_equaliser(channel_count, 0.0, rng.random_range(3.0..25.0), rng));
    let envelope = sample_envelope(frame_count, rng);
    for (row, gain) in sound.iter_rows_mut().zip(envelope) {
        row.iter_mut().for_each(|power| *power *= gain);
    }
    let scale = find_peak(&sound.powers).max(1e-20).recip();
    sound.powers.iter_mut().for_each(|power| *power *= scale);
    sound
}

/// Draws the power of each frame: an attack and an exponential decay, sometimes in pulses.
fn sample_envelope(frame_count: usize, rng: &mut SeededRng) -> Vec<f32> {
    let peak_position = rng.random::<f32>().powi(2);
    let [attack_db, decay_db] = [(); 2].map(|()| rng.random_range(5.0..35.0));
    let exponent = rng.random_range(1..=4);
    let pulse_depth_db = if rng.random_bool(0.25) { rng.random_range(3.0..25.0) } else { 0.0 };
    let pulse_frames = rng.random_range(2.0..12.0);
    let compute_gain = |frame: usize| {
        let offset = (frame as f32 + 0.5) / frame_count as f32 - peak_position;
        let loss_db = match offset < 0.0 {
            true => attack_db * (-offset / peak_position).powi(exponent),
            false => decay_db * (offset / (1.0 - peak_position)).powi(exponent),
        };
        db_to_power(-loss_db - pulse_depth_db * (frame as f32 / pulse_frames).fract())
    };
    (0..frame_count).map(compute_gain).collect()
}

/// Generates up to `harmonic_count` harmonics of a fundamental with a random smooth contour.
fn generate_harmonics(
    centres_hz: &[f32],
    frame_count: usize,
    harmonic_count: usize,
    rng: &mut SeededRng,
) -> Spectrogram {
    let channel_count = centres_hz.len();
    let highest_channel = if harmonic_count == 1 { 0.9 } else { 0.5 * rng.random::<f32>() };
    let base_hz = centres_hz
        [(rng.random::<f32>() * highest_channel * channel_count as f32) as usize]
        * rng.random_range(0.9..1.1);
    let depth = rng.random::<f32>();
    let [slope, curvature] = [(); 2].map(|()| sample_triangular(rng, depth));
    let (vibrato_depth, vibrato_rate) =
        (0.1 * rng.random::<f32>().powi(4), rng.random_range(0.2..2.0));
    let gains: Vec<f32> =
        (0..harmonic_count).map(|_| db_to_power(sample_triangular(rng, 12.0))).collect();
    let sharpness = rng.random_range(0.5_f32..2.0).powi(-2);
    let mut sound = Spectrogram::zeros(frame_count, channel_count);
    for (frame, row) in sound.iter_rows_mut().enumerate() {
        let time = 2.0 * (frame as f32 + 0.5) / frame_count as f32 - 1.0;
        let vibrato = vibrato_depth * (vibrato_rate * frame as f32).sin();
        let fundamental_hz = base_hz * (0.6 * (slope + curvature * time) * time + vibrato).exp();
        let mut upper = 1;
        for (order, gain) in (1_u8..).zip(&gains) {
            let hz = f32::from(order) * fundamental_hz;
            upper += centres_hz[upper..].iter().take_while(|&&centre| centre < hz).count();
            let Some(upper_hz) = centres_hz.get(upper) else { break };
            let position = upper as f32 - (upper_hz - hz) / (upper_hz - centres_hz[upper - 1]);
            let channels = upper.saturating_sub(5)..channel_count.min(upper + 5);
            for (channel, power) in channels.clone().zip(&mut row[channels]) {
                *power +=
                    gain / (1.0 + 0.5 * sharpness * (channel as f32 - position).powi(2)).powi(4);
            }
        }
    }
    sound
}

/// Generates stationary noise with approximately log-normal powers and a floor of about 1.
pub(super) fn generate_noise(
    frame_count: usize,
    channel_count: usize,
    rng: &mut SeededRng,
) -> Spectrogram {
    // A higher channel sums more FFT bins, so its log power has a lower standard deviation.
    let (first_deviation, last_deviation) =
        (rng.random_range(0.6..1.2), rng.random_range(0.2..0.6));
    let deviations: Vec<f32> = (0..channel_count)
        .map(|channel| {
            first_deviation
                + (last_deviation - first_deviation) * channel as f32 / channel_count as f32
        })
        .collect();
    let mut powers = Vec::with_capacity(frame_count * channel_count + 16);
    for _ in 0..frame_count {
        powers.extend(deviations.iter().map(|deviation| {
            // The sum of four uniform bytes has the mean 510 and the standard deviation 148.
            let byte_sum: u32 = rng.random::<u32>().to_le_bytes().map(u32::from).iter().sum();
            0.1 + deviation * (byte_sum as f32 - 510.0) / 148.0
        }));
    }
    exp_in_place(&mut powers);
    Spectrogram { channel_count, powers }
}
