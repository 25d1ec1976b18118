//! The library's trainer and decoders: reports, progress, cancellation, alignment and streaming.

use std::sync::{Arc, Mutex};

use ortolan::ErrorKind;
use ortolan::acoustic_model::{GmmTrainer, TcnTrainer};
use ortolan::audio::FULL_SCALE;
use ortolan::corpus::Recording;
use ortolan::decode::{DecodeSettings, Order, Recogniser};
use ortolan::grammar::{Grammar, LanguageModelKind, SongCount};
use ortolan::progress::{CancellationToken, TrainingStage};
use ortolan::score::count_events;
use ortolan::train::{SkipReason, SyllableTrainer, TrainerConfig};

use crate::common::TestDirectory;

/// Returns three labelled recordings of `a b a b` or `b a b a`, and the directory that holds them.
fn create_recordings() -> (Vec<Recording>, TestDirectory) {
    let directory = TestDirectory::with_chirp_corpus(16_000, &["a", "b"]);
    let paths = (0..3).map(|index| directory.path(format!("birds/{index}.wav")));
    (paths.map(Recording::new).collect(), directory)
}

fn create_gmm_config() -> TrainerConfig {
    TrainerConfig { acoustic_model: Some(Arc::new(GmmTrainer)), ..TrainerConfig::default() }
}

#[test]
fn report_serialises_and_lists_skipped_recordings() {
    let (mut recordings, _directory) = create_recordings();
    recordings.insert(1, Recording::from_samples(&[0.0; 16_000], 16_000).unwrap().with_name("new"));
    let config = TrainerConfig { skip_unlabelled: true, ..create_gmm_config() };
    let summary = SyllableTrainer::new(config).unwrap().fit(&recordings).unwrap().summary;
    let [skipped] = &summary.skipped[..] else { panic!("{:?}", summary.skipped) };
    assert_eq!(
        (skipped.index, &*skipped.name, &skipped.reason),
        (1, "new", &SkipReason::Unlabelled)
    );
    let report = serde_json::to_value(&summary).unwrap();
    assert_eq!(report["recording_count"], 3);
    assert_eq!(report["hmms"][1]["label"], "b");
    assert_eq!(report["hmms"][1]["example_count"], 6);
    assert_eq!(report["self_check"]["f1"], 1.0);
}

#[test]
fn invalid_typed_configuration_is_usage_error() {
    let mut config = TrainerConfig::default();
    config.hmm.mixtures = Some(0);
    let error = SyllableTrainer::new(config).unwrap_err();
    assert!(error.is_usage() && error.message().contains("`mixtures` is 0"), "{error}");
}

#[test]
fn progress_ascends_through_stages_and_cancellation_stops_each_of_them() {
    let (mut recordings, _directory) = create_recordings();
    let transcript = recordings[0].sequence().unwrap();
    let samples = recordings[0].sound(None).unwrap().samples;
    let samples: Vec<f32> = samples.iter().map(|sample| sample / FULL_SCALE).collect();
    recordings[0] = Recording::from_samples(&samples, 16_000).unwrap().with_transcript(transcript);
    let tcn = TcnTrainer { hidden_units: Some(48), training_frames: Some(40_000) };
    let config = TrainerConfig { acoustic_model: Some(Arc::new(tcn)), ..TrainerConfig::default() };
    let run_training = |cancelled_stage: Option<TrainingStage>| {
        let (events, token) = (Arc::new(Mutex::new(Vec::new())), CancellationToken::default());
        let trainer =
            SyllableTrainer::new(config.clone()).unwrap().with_cancellation(token.clone());
        let recorded_events = Arc::clone(&events);
        let trainer = trainer.with_progress(move |progress| {
            recorded_events.lock().unwrap().push(progress);
            if Some(progress.stage) == cancelled_stage && progress.completed_steps == 1 {
                token.cancel();
            }
        });
        (trainer.fit(&recordings), events.lock().unwrap().clone())
    };

    let (result, events) = run_training(None);
    result.unwrap();
    assert!(events.is_sorted_by_key(|event| (event.stage, event.completed_steps)));
    let finished = events.iter().filter(|event| event.completed_steps == event.total_steps);
    let finished: Vec<_> = finished.map(|event| (event.stage, event.total_steps)).collect();
    use TrainingStage::*;
    let stages =
        [Bootstrap, Alignment, FeatureExtraction, HmmTraining, AcousticModelTraining, SelfCheck];
    assert_eq!(finished, Vec::from_iter(stages.into_iter().zip([8, 3, 3, 2, 5, 1])));
    for stage in stages {
        let (result, events) = run_training(Some(stage));
        assert_eq!(result.unwrap_err().kind(), ErrorKind::Cancelled, "{stage:?}");
        assert_eq!(events.last().unwrap().stage, stage);
    }
}

#[test]
fn decoding_weights_replace_stored_weights_instead_of_compounding() {
    let (recordings, directory) = create_recordings();
    let create_settings = |language_scale, insertion_bonus| DecodeSettings {
        language_scale: Some(language_scale),
        insertion_bonus: Some(insertion_bonus),
    };
    let mut config = TrainerConfig { decoding: create_settings(3.0, -5.0), ..create_gmm_config() };
    config.hmm.syntax = Some(LanguageModelKind::Loop);
    let trained = SyllableTrainer::new(config).unwrap().fit(&recordings).unwrap().recogniser;
    trained.save(directory.path("model")).unwrap();
    for recogniser in [trained, Recogniser::open(directory.path("model")).unwrap()] {
        let decoder = recogniser.decoder(Order::Learned, &create_settings(20.0, 2.0)).unwrap();
        let scores = decoder.network().arcs.iter().map(|arc| arc.log_probability);
        let scores: Vec<f32> = scores.filter(|&score| score != 0.0).collect();
        let expected = 2.0 - 20.0 * 2.0_f32.ln();
        assert!(scores.len() == 2 && scores.iter().all(|score| (score - expected).abs() < 1e-4));
    }
}

#[test]
fn forced_alignment_follows_transcript() {
    let (recordings, _directory) = create_recordings();
    let trainer = SyllableTrainer::new(create_gmm_config()).unwrap();
    let recogniser = trainer.fit(&recordings).unwrap().recogniser;
    let aligned = recogniser.align(&recordings[0], &["a", "b", "a", "b"]).unwrap();
    assert_eq!(count_events(&recordings[0].segments().unwrap(), &aligned).f1(), Some(1.0));
    let aligned = recogniser.align(&recordings[0], &["b", "b"]).unwrap();
    assert_eq!(Vec::from_iter(aligned.iter().map(|segment| &*segment.label)), ["b", "b"]);
    let error = recogniser.align(&recordings[0], &["a", "z"]).unwrap_err();
    assert!(error.message().contains("`z`"), "{error}");
    assert!(recogniser.align(&recordings[0], &["a"; 100]).is_err());
}

#[test]
fn owned_decoder_streams_resampled_songs_on_another_thread() {
    let (recordings, directory) = create_recordings();
    let grammar = Grammar::parse("( a b a b )", &directory.path("song.gram")).unwrap();
    let decoder = {
        let trainer = SyllableTrainer::new(create_gmm_config()).unwrap();
        let recogniser = trainer.fit(&recordings).unwrap().recogniser;
        let order = Order::Grammar(&grammar, SongCount::Any);
        recogniser.decoder(order, &DecodeSettings::default()).unwrap().into_owned()
    };
    let samples = recordings[0].sound(Some(44_100)).unwrap().samples.repeat(3);
    let samples: Vec<f32> = samples.iter().map(|sample| sample / FULL_SCALE).collect();
    let expected =
        decoder.decode_recording(&Recording::from_samples(&samples, 44_100).unwrap()).unwrap();
    assert_eq!(Vec::from_iter(expected.songs.iter().map(|song| &*song.song.variant)), ["abab"; 3]);

    assert!(decoder.start_stream(8000).is_err());
    let mut stream = decoder.start_stream(44_100).unwrap();
    drop(decoder);
    let thread = std::thread::spawn(move || {
        samples.chunks(999).try_for_each(|block| stream.accept_samples(block))?;
        stream.finish()
    });
    assert_eq!(thread.join().unwrap().unwrap(), expected);
}
