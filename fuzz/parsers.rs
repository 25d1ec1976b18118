//! Fuzzes the parser that the environment variable `PARSER` names. Any input may be rejected;
//! none may panic, hang or exhaust memory, and an accepted input must parse again after it
//! is written.

#![no_main]

use std::path::Path;
use std::sync::LazyLock;

use ortolan::Result;
use ortolan::audio::{Reader, Request};
use ortolan::corpus::{Corpus, Reading};
use ortolan::decode::DecodeSettings;
use ortolan::features::{FeatureSettings, Features, ParameterKind};
use ortolan::grammar::{BackoffBigram, Grammar, Lexicon, MatrixBigram, WordNetwork};
use ortolan::hmm::{ModelSet, edit::Script, mmf};
use ortolan::htk::{HtkConfig, HtkLoader};
use ortolan::labels::{self, Format, Heading, LabelFile, htk};
use ortolan::settings::Settings;
use ortolan::train::HmmSettings;
use tempfile::TempDir;

const MAX_AUDIO_BLOCKS: usize = 16;

type Parser = fn(&Path) -> Result<()>;

/// The name, input file name (some readers use its extension) and entry point of each parser.
const PARSERS: [(&str, &str, Parser); 22] = [
    ("wav", "x.wav", fuzz_audio),
    ("mp3", "x.mp3", fuzz_audio),
    ("flac", "x.flac", fuzz_audio),
    ("ogg", "x.ogg", fuzz_audio),
    ("mp4", "x.m4a", fuzz_audio),
    ("rec", "x.rec", fuzz_cbin_header),
    ("script", "x.scp", fuzz_script_file),
    ("textgrid", "x.TextGrid", fuzz_label_file),
    ("mat", "x.not.mat", fuzz_label_file),
    ("table", "x.csv", fuzz_label_file),
    ("audacity", "x.txt", fuzz_label_file),
    ("manifest", "x.csv", |path| Corpus::load(&[path.into()], &Reading::default()).map(drop)),
    ("mlf", "x.mlf", fuzz_master_label_file),
    ("parameters", "x.htk", |path| Features::read(path).map(drop)),
    ("mmf", "x.mmf", fuzz_models),
    ("slf", "x.slf", |path| check_network_round_trip(path, &WordNetwork::read_slf(path)?)),
    ("dictionary", "dict", fuzz_dictionary),
    ("bigram", "bigram", fuzz_bigram),
    ("grammar", "x.gram", |path| check_network_round_trip(path, &Grammar::read(path)?.network())),
    ("edit", "x.hed", fuzz_edit_script),
    ("configuration", "config", fuzz_configuration),
    ("settings", "x.toml", |path| validate_settings(&Settings::read(path)?)),
];

static SELECTED_PARSER: LazyLock<(TempDir, &str, Parser)> = LazyLock::new(|| {
    let name = std::env::var("PARSER").expect("set PARSER");
    let (_, file, parser) = PARSERS.iter().find(|item| item.0 == name).expect("a parser's name");
    (tempfile::tempdir().unwrap(), file, *parser)
});

/// Makes integer overflow within Symphonia's codecs unwind instead of abort. It wraps in every
/// build of the programs, but `cargo fuzz` enables overflow checks for dependencies too.
fn ignore_codec_overflow() {
    let abort_hook = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |info| {
        let is_in_codec = info.location().is_some_and(|source| source.file().contains("symphonia"));
        let is_overflow = info.payload_as_str().is_some_and(|text| text.ends_with("with overflow"));
        if !(is_in_codec && is_overflow) {
            abort_hook(info);
        }
    }));
}

libfuzzer_sys::fuzz_target!(init: ignore_codec_overflow(), |bytes: &[u8]| {
    let (directory, file, parser) = &*SELECTED_PARSER;
    let path = directory.path().join(file);
    // Some file systems flush a file that is overwritten in place.
    let _ = std::fs::remove_file(&path);
    std::fs::write(&path, bytes).unwrap();
    let _ = std::panic::catch_unwind(|| parser(&path).map_err(|error| error.to_string()));
});

/// Streams a bounded number of blocks, because a short compressed file can hold hours of silence.
fn fuzz_audio(path: &Path) -> Result<()> {
    let mut reader = Reader::open(path, &Request::default())?;
    for _ in 0..MAX_AUDIO_BLOCKS {
        let mut samples = Vec::new();
        if reader.read(&mut samples)? == 0 {
            break;
        }
        assert!(samples.iter().all(|sample| sample.is_finite()));
    }
    Ok(())
}

fn fuzz_cbin_header(path: &Path) -> Result<()> {
    let audio_path = path.with_extension("cbin");
    if !audio_path.exists() {
        std::fs::write(&audio_path, [1; 64])?;
    }
    fuzz_audio(&audio_path)
}

/// Script files and HMM lists are both lines of HTK strings.
fn fuzz_script_file(path: &Path) -> Result<()> {
    let _ = mmf::read_list(path);
    htk::read_script(path)?.iter().try_for_each(|entry| htk::ScriptEntry::parse(entry).map(drop))
}

fn fuzz_label_file(path: &Path) -> Result<()> {
    for mut track in LabelFile::read(path, &labels::ColumnMapping::default())?.tracks {
        track.sort_by_time();
        let segments = track.to_segments();
        assert!(segments.iter().all(|item| item.start <= item.end && item.end.is_finite()));
        for format in [Format::Audacity, Format::Raven, Format::Textgrid, Format::Csv, Format::Mlf]
        {
            labels::Writer::new(&mut Vec::new(), format, Heading::default())
                .write_all(&segments)?;
        }
    }
    Ok(())
}

fn fuzz_master_label_file(path: &Path) -> Result<()> {
    let mlf = htk::Mlf::read(path)?;
    let _ = mlf.find_transcription("birds/dawn.lab");
    mlf.entries()
        .try_for_each(|entry| entry.parse_transcription().map(|item| drop(item.to_string())))?;
    fuzz_label_file(path)
}

fn fuzz_models(path: &Path) -> Result<()> {
    let models = mmf::read(path)?;
    for encoding in [mmf::Encoding::Text, mmf::Encoding::Binary] {
        std::fs::write(path, mmf::encode(&models, encoding)?)?;
        mmf::read(path).unwrap();
    }
    Ok(())
}

fn check_network_round_trip(path: &Path, network: &WordNetwork) -> Result<()> {
    let copy = path.with_file_name("copy");
    network.write_slf(&copy)?;
    WordNetwork::read_slf(&copy).unwrap();
    Ok(std::fs::remove_file(copy)?)
}

fn fuzz_dictionary(path: &Path) -> Result<()> {
    let copy = path.with_file_name("copy");
    Lexicon::read(path)?.write(&copy)?;
    Lexicon::read(&copy).unwrap();
    Ok(std::fs::remove_file(copy)?)
}

fn fuzz_bigram(path: &Path) -> Result<()> {
    BackoffBigram::read(path).map(drop).or_else(|_| MatrixBigram::read(path).map(drop))
}

fn fuzz_edit_script(path: &Path) -> Result<()> {
    let kind: ParameterKind = "USER".parse()?;
    let mut models = ModelSet::new(kind, 2);
    let listed = ["a", "b"].map(|name| (name.to_owned(), models.add_left_to_right_hmm(name, 3)));
    Script::read(path)?.apply(&mut models, &listed.into())
}

fn fuzz_configuration(path: &Path) -> Result<()> {
    let configuration = HtkConfig::read(&[path.into()])?;
    let _ = HtkLoader::new(&configuration);
    validate_settings(&configuration.to_settings()?)
}

fn validate_settings(settings: &Settings) -> Result<()> {
    let _ = settings.check_keys(&ortolan::settings::list_known_keys());
    let _ = (HmmSettings::read(settings), DecodeSettings::read(settings));
    settings.group::<FeatureSettings>()?.resolve(8000).map(drop)
}
