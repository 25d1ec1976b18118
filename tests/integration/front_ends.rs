//! Front-end selection from data, and the inputs that a selected front end accepts.

use std::f64::consts::TAU;
use std::fmt::Write;

use crate::common::{TestDirectory, find_reference_data};
use ortolan::audio::{Sound, encode_wav};
use ortolan::cli::InputOptions;
use ortolan::corpus::Recording;
use ortolan::features::{FeatureSettings, FrontEnd};
use rand::RngExt;

/// Writes three labelled calls of `seconds` that sweep over `band`, in noise and a louder hum at
/// `hum_hz`.
fn write_calls(
    scratch: &TestDirectory,
    sample_rate: u32,
    seconds: f64,
    band: [f64; 2],
    hum_hz: f64,
) -> Recording {
    let mut rng = ortolan::math::create_rng(2);
    let generate_sample = |index| {
        let time = f64::from(index) / f64::from(sample_rate);
        let call_time = time % (2.0 * seconds) - seconds;
        let phase = TAU * call_time * (band[0] + (band[1] - band[0]) * call_time / seconds / 2.0);
        let call = if call_time > 0.0 { 2000.0 * phase.sin() } else { 0.0 };
        (call + 8000.0 * (TAU * hum_hz * time).sin() + rng.random_range(-100.0..100.0)) as f32
    };
    let samples =
        (0..(6.0 * seconds * f64::from(sample_rate)) as u32).map(generate_sample).collect();
    let mut labels = String::new();
    for start in [1.0, 3.0, 5.0] {
        writeln!(labels, "{:.6}\t{:.6}\tcall", start * seconds, (start + 1.0) * seconds).unwrap();
    }
    scratch.write(&format!("{sample_rate}.txt"), labels);
    scratch.write(&format!("{sample_rate}.wav"), encode_wav(&Sound { samples, sample_rate }));
    Recording::new(scratch.path(format!("{sample_rate}.wav")))
}

fn write_song(scratch: &TestDirectory, sample_rate: u32) -> Recording {
    write_calls(scratch, sample_rate, 0.06, [2000.0, 3500.0], 50.0)
}

fn select_front_end(recording: &Recording) -> FrontEnd {
    FrontEnd::choose(&FeatureSettings::default(), std::slice::from_ref(recording)).unwrap()
}

fn get_extraction_error(front_end: &FrontEnd, recording: &Recording) -> String {
    front_end.code(recording).unwrap_err().to_string()
}

#[test]
fn selected_window_and_band_match_the_calls() {
    let scratch = TestDirectory::new();
    for (animal, rate, seconds, band, hum_hz, expected) in [
        (
            "finch",
            32_000,
            0.06,
            [2e3, 7e3],
            50.0,
            "8 ms windows at 32000 Hz, 26 channels from 0 to 16000",
        ),
        (
            "finch",
            192_000,
            0.06,
            [2e3, 7e3],
            50.0,
            "8 ms windows at 192000 Hz, 26 channels from 1000 to 16000",
        ),
        (
            "mouse",
            250_000,
            0.04,
            [6e4, 8e4],
            3e3,
            "2 ms windows at 250000 Hz, 26 channels from 16000 to",
        ),
        (
            "bat",
            500_000,
            0.003,
            [9e4, 4e4],
            3e3,
            "0.5 ms windows at 500000 Hz, 26 channels from 16000 to",
        ),
        (
            "elephant",
            4000,
            3.0,
            [15.0, 60.0],
            900.0,
            "256 ms windows at 4000 Hz, 26 channels from 7.8125 to 125",
        ),
    ] {
        let front_end = select_front_end(&write_calls(&scratch, rate, seconds, band, hum_hz));
        assert!(front_end.to_string().contains(expected), "{animal}: {front_end}");
        let stored = toml::to_string(&front_end).unwrap();
        assert_eq!(toml::from_str::<FrontEnd>(&stored).unwrap(), front_end);
    }
}

#[test]
fn higher_sample_rate_is_resampled_and_lower_is_rejected() {
    let scratch = TestDirectory::new();
    let front_end = select_front_end(&write_song(&scratch, 16_000));
    assert_eq!(front_end.code(&write_song(&scratch, 22_050)).unwrap().frames.dim(), (89, 39));
    let message = get_extraction_error(&front_end, &write_song(&scratch, 8000));
    assert!(message.contains("recorded at 8000 Hz") && message.contains("16000 Hz"), "{message}");
}

#[test]
fn parameter_files_with_manifest_keep_timing_and_settings() {
    let scratch = TestDirectory::new();
    let audio = write_song(&scratch, 11_025);
    scratch.assert_success("hcode 11025.wav --out same");
    scratch.assert_success("hcode 11025.wav --out other --set channels=20");
    let [same, other] =
        ["same", "other"].map(|name| Recording::new(scratch.path(name).join("11025.htk")));
    let front_end = select_front_end(&same);
    assert_eq!(front_end, select_front_end(&audio));
    assert_eq!(front_end.code(&same).unwrap(), front_end.code(&audio).unwrap());
    assert_eq!(front_end.code(&same.part(0.1, 0.2)).unwrap().frames.nrows(), 24);
    assert!(get_extraction_error(&front_end, &other).contains("`channels` 20 instead of 26"));
}

#[test]
fn parameter_files_without_manifest_need_settings_for_audio() {
    let scratch = TestDirectory::new();
    let audio = [write_song(&scratch, 11_025)];
    scratch.write("config", "TARGETKIND = MFCC_0\nTARGETRATE = 40000\n");
    scratch.assert_success("hcode -C config 11025.wav bare.htk");
    let bare = Recording::new(scratch.path("bare.htk"));
    let front_end: FrontEnd =
        toml::from_str(&toml::to_string(&select_front_end(&bare)).unwrap()).unwrap();
    assert_eq!(front_end.clock().seconds(1000), 4.0);
    assert!(get_extraction_error(&front_end, &audio[0]).contains("-C"));
    let mut settings =
        FeatureSettings { window_ms: Some(25.6), channels: Some(20), ..Default::default() };
    let configured = front_end.with_settings(&settings, &audio).unwrap();
    assert_eq!(configured.code(&audio[0]).unwrap().frames, front_end.code(&bare).unwrap().frames);
    settings.step_ms = Some(10.0);
    assert!(
        front_end.with_settings(&settings, &audio).unwrap_err().to_string().contains("step_ms")
    );
}

#[test]
fn extraction_from_samples_and_channels_equals_streaming() {
    let scratch = TestDirectory::new();
    // The recording is longer than one block.
    let recording = write_calls(&scratch, 8000, 3.0, [500.0, 3000.0], 50.0);
    let front_end = FeatureSettings::default().resolve(8000).unwrap();
    let streamed = front_end.code(&recording).unwrap();
    assert!(front_end.code_samples(&recording.sound(None).unwrap().samples).unwrap() == streamed);
    let channels = front_end.to_mel_spectrum().unwrap().code(&recording).unwrap().frames;
    assert!(front_end.extract_from_channels(channels.view()).unwrap() == streamed.frames);
}

#[test]
#[ignore = "needs the reference data"]
fn real_songbirds_select_default_window_and_full_band() {
    for set in ["finch-bird0", "finch-gy6or6", "zebra-song-g402"] {
        let manifest = find_reference_data(&format!("data/{set}/manifest.csv"));
        let recordings = InputOptions::default().load(&[manifest]).unwrap().recordings;
        for fold in recordings.chunks(recordings.len().div_ceil(3)) {
            let front_end = FrontEnd::choose(&FeatureSettings::default(), fold).unwrap();
            let rate = fold[0].open(None).unwrap().sample_rate();
            assert_eq!(front_end, FeatureSettings::default().resolve(rate).unwrap(), "{set}");
        }
    }
}
