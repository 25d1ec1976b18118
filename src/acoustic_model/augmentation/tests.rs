//! Tests of the augmentation transforms and of the distribution of augmented crops.

use ndarray::Array2;

use super::spectrogram::Spectrogram;
use super::*;
use crate::acoustic_model::dataset::StateTargets;
use crate::acoustic_model::log_mel::LogMelProjection;
use crate::acoustic_model::{Chunk, FrameSpan};
use crate::features::FeatureSettings;
use crate::math::create_rng;

const CHANNEL_COUNT: usize = 16;
const FRAME_COUNT: usize = 1000;
const SYLLABLE_CHANNEL: usize = 5;

fn is_syllable_frame(frame: usize) -> bool {
    (40..60).contains(&(frame % 100))
}

/// Creates one chunk with ten labelled tones 35 dB above a flat background, and unlabelled tones of
/// ten frames in another channel from each of `unlabelled_starts`.
fn create_dataset(unlabelled_starts: &[usize]) -> SpectrogramDataset {
    let (kind, channels) = (Some("FBANK".parse().unwrap()), Some(CHANNEL_COUNT));
    let front_end = FeatureSettings { kind, channels, ..Default::default() }.resolve(8000).unwrap();
    let features = Array2::from_shape_fn((FRAME_COUNT, CHANNEL_COUNT), |(frame, channel)| {
        let is_unlabelled =
            unlabelled_starts.iter().any(|&start| (start..start + 10).contains(&frame));
        let is_tone = (is_syllable_frame(frame) && channel == SYLLABLE_CHANNEL)
            || (is_unlabelled && channel == 12);
        if is_tone { 8.0 } else { 4.0 }
    });
    let spans = (40..FRAME_COUNT).step_by(100);
    let spans = spans.map(|start| FrameSpan { frames: start..start + 20, label_index: Some(0) });
    let frame_targets = (0..FRAME_COUNT).map(|frame| Some(u32::from(!is_syllable_frame(frame))));
    SpectrogramDataset::new(
        vec![Chunk { features, gmm_features: None, spans: spans.collect() }],
        StateTargets {
            label_targets: Vec::from_iter(std::iter::once(0..1)),
            frame_targets: vec![frame_targets.collect()],
        },
        &LogMelProjection::from_front_end(&front_end).unwrap(),
        front_end.centres_hz(),
    )
}

#[test]
fn pitch_shift_interpolates_and_does_not_copy_signal_into_entering_channels() {
    for (shift, expected) in [
        (1.0, [2.0, 4.0, 80.0, 80.0]),
        (-0.5, [1.0, 1.5, 3.0, 42.0]),
        (3.0, [80.0, 80.0, 3.0, 2.0]),
    ] {
        let mut spectrogram = Spectrogram { channel_count: 4, powers: vec![1.0, 2.0, 4.0, 80.0] };
        spectrogram.shift_pitch(shift);
        assert_eq!(spectrogram.powers, expected);
    }
}

#[test]
fn signal_gain_keeps_background_level() {
    for gain in [0.1, 10.0] {
        let mut spectrogram = Spectrogram { channel_count: 2, powers: vec![1.0, 1e4] };
        spectrogram.scale_signal(&[gain; 2], &[1.0]);
        assert!((spectrogram.powers[0] - 1.0).abs() < 0.02, "{spectrogram:?}");
        assert!((spectrogram.powers[1] / gain / 1e4 - 1.0).abs() < 0.02, "{spectrogram:?}");
    }
}

#[test]
fn tempo_change_keeps_targets_and_syllables_aligned_with_powers() {
    let dataset = create_dataset(&[]);
    let sampler = CropSampler::new(&dataset, Split::Training).unwrap();
    for tempo in [0.5, 1.0, 2.0] {
        let crop = Crop::from_dataset(&sampler, 550, 200, tempo, &mut create_rng(3));
        assert!(!crop.syllables.is_empty());
        for Syllable { frames, .. } in &crop.syllables {
            assert!((frames.len() as f32 - 20.0 / tempo).abs() <= 1.0, "{frames:?} at {tempo}");
        }
        for (row, target) in crop.spectrogram.iter_rows().zip(&crop.targets) {
            assert_eq!(row[SYLLABLE_CHANNEL] > 0.5 * 8.0_f32.exp(), *target == Some(0));
        }
    }
}

#[test]
fn augmented_crops_are_seeded_finite_and_cover_every_target() {
    let dataset = create_dataset(&[]);
    let sampler = CropSampler::new(&dataset, Split::Training).unwrap();
    let (mut no_song_count, mut unknown_count, mut song_levels_db) = (0, 0, Vec::new());
    for seed in 0..400 {
        let crop = sample_augmented_crop(&sampler, 200, &mut create_rng(seed));
        assert!(crop.spectrogram.powers.iter().all(|power| power.is_finite() && *power >= 0.0));
        assert_eq!(crop, sample_augmented_crop(&sampler, 200, &mut create_rng(seed)));
        no_song_count += usize::from(crop.targets.iter().all(|&target| target == Some(1)));
        unknown_count += usize::from(crop.targets.contains(&Some(dataset.unknown_target())));
        song_levels_db.extend(crop.measure_song_power().map(power_to_db));
    }
    assert!((25..=55).contains(&no_song_count), "{no_song_count} of 400");
    assert!((30..=150).contains(&unknown_count), "{unknown_count} of 400");
    let clean_count = song_levels_db.iter().filter(|&&level_db| level_db > 32.0).count();
    let noisy_count = song_levels_db.iter().filter(|&&level_db| level_db < 20.0).count();
    assert!(clean_count >= 40 && noisy_count >= 20, "{clean_count} clean, {noisy_count} noisy");
}

#[test]
fn unlabelled_sound_is_a_syllable_only_at_a_fixed_distance_from_labels() {
    let regular = create_dataset(&[70, 170, 270, 370, 470, 570]);
    assert_eq!(regular.unlabelled_count, 6);
    assert_eq!(regular.get_target(75, Split::All), Some(regular.unknown_target()));
    assert_eq!(create_dataset(&[65, 175, 285, 395, 505, 615]).unlabelled_count, 0);
}
