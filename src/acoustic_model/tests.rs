//! Conformance tests that every registered kind of acoustic model must pass.

use std::f64::consts::TAU;

use rand::RngExt;

use super::registry::KINDS;
use crate::corpus::Recording;
use crate::decode::{DecodeSettings, Order, Recogniser};
use crate::labels::Segment;
use crate::math::create_rng;
use crate::settings::Settings;
use crate::train::SyllableTrainer;

const SAMPLE_RATE: u32 = 8000;

/// Returns noise with an 80 ms sweep for each letter of `labels`, and the segments of the sweeps.
fn synthesise_song(labels: &str, seed: u64) -> (Vec<f32>, Vec<Segment>) {
    let mut rng = create_rng(seed);
    let sample_count = 3200 + 1600 * labels.len();
    let mut samples: Vec<f32> =
        (0..sample_count).map(|_| rng.random_range(-0.004..0.004)).collect();
    let mut segments = Vec::new();
    for (index, label) in labels.bytes().enumerate() {
        let (offset, start_hz) = (2400 + 1600 * index, 900.0 * f64::from(1 + label - b'a'));
        for (sample, step) in samples[offset..offset + 640].iter_mut().zip(0..) {
            let time = f64::from(step) / f64::from(SAMPLE_RATE);
            *sample += 0.25 * (TAU * time * (start_hz + 2000.0 * time)).sin() as f32;
        }
        let start = offset as f64 / f64::from(SAMPLE_RATE);
        segments.push(Segment::new(start, start + 0.08, char::from(label)));
    }
    (samples, segments)
}

#[test]
fn every_kind_trains_decodes_streams_and_round_trips_through_storage() {
    let create_recording = |(labels, seed)| {
        let (samples, segments) = synthesise_song(labels, seed);
        Recording::from_samples(&samples, SAMPLE_RATE).unwrap().with_segments(segments)
    };
    let recordings: Vec<_> =
        ["abcabc", "cbacba", "bbaacc"].into_iter().zip(0..).map(create_recording).collect();
    let (samples, expected) = synthesise_song(&"acbcab".repeat(6), 9);
    let recording = Recording::from_samples(&samples, SAMPLE_RATE).unwrap();
    for kind in KINDS.iter().filter(|kind| kind.create_trainer.is_some()) {
        let mut settings = Settings::default();
        settings.set("acoustic_model", kind.name);
        settings.set("training_frames", 40_000);
        let trainer = SyllableTrainer::from_settings(&settings).unwrap();
        let trained = trainer.fit(&recordings).unwrap().recogniser;
        let directory = tempfile::tempdir().unwrap();
        trained.save(directory.path().join("model")).unwrap();
        let loaded = Recogniser::open(directory.path().join("model")).unwrap();
        assert_eq!(loaded.acoustic_model_kind(), kind.name);

        let [decoder, loaded_decoder] = [&trained, &loaded]
            .map(|model| model.decoder(Order::Learned, &DecodeSettings::default()).unwrap());
        let decoding = decoder.decode_recording(&recording).unwrap();
        assert_eq!(decoding.segments.len(), expected.len(), "{}", kind.name);
        for (actual, expected) in decoding.segments.iter().zip(&expected) {
            assert_eq!(actual.label, expected.label, "{}", kind.name);
            assert!((actual.start - expected.start).abs() < 0.015, "{}: {actual:?}", kind.name);
            let is_confident = actual.confidence.is_some_and(|confidence| confidence > 0.5);
            assert_eq!(is_confident, trained.gives_confidence(), "{}: {actual:?}", kind.name);
        }
        assert_eq!(loaded_decoder.segments(&recording).unwrap(), decoding.segments);

        for block_size in [1, 37, 4000, samples.len()] {
            let (mut stream, mut segments) =
                (decoder.start_stream(SAMPLE_RATE).unwrap(), Vec::new());
            for block in samples.chunks(block_size) {
                stream.accept_samples(block).unwrap();
                segments.extend(stream.take_segments());
            }
            assert!(!segments.is_empty(), "{} emits nothing before the end", kind.name);
            let remainder = stream.finish().unwrap();
            segments.extend(remainder.segments);
            assert_eq!(segments, decoding.segments, "{} in blocks of {block_size}", kind.name);
            assert_eq!(remainder.log_probability, decoding.log_probability);
        }
    }
}
