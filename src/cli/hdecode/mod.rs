//! `hdecode`: labels recordings with a trained model.

mod syllables;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::Parser;

use super::classes::PredictionJob;
use super::unused_options::reject_given_options;
use super::{
    BatchOptions, CommonOptions, ConfidenceOptions, InputOptions, LabelOutput, SettingsOptions,
};
use crate::Result;
use crate::classify::songs::open_syllable_submodel;
use crate::corpus::Corpus;
use crate::labels::Format;
use crate::model::{self, Model};
use crate::model_folder::ModelFolder;
use crate::settings::Settings;
use syllables::{decode_syllables, load_recogniser};

const EXAMPLES: &str = "\
Examples:
  hdecode --model model birds/manifest.csv --where split=test --out found
  hdecode --model model --grammar grammars/ortolan.gram dawn.wav --format raven --out found

With -H or -d it takes HVite's command line instead; see `hdecode -H --help`.";

/// Label recordings with a trained model: a label file for each, or one predictions.csv.
#[derive(Debug, Parser)]
#[command(name = "hdecode", version, after_help = EXAMPLES)]
struct Arguments {
    /// Manifests, directories, audio files or hcode's files
    #[arg(required = true, value_name = "INPUT")]
    inputs: Vec<PathBuf>,
    /// The directory that htrain wrote
    #[arg(long, value_name = "DIRECTORY")]
    model: PathBuf,
    /// The directory for the results
    #[arg(long = "out", value_name = "DIRECTORY")]
    output_directory: PathBuf,
    /// Decode only the songs of this grammar, and list them in songs.csv
    #[arg(long, value_name = "FILE")]
    grammar: Option<PathBuf>,
    /// With --grammar: each recording is a clip of exactly one song
    #[arg(long, requires = "grammar")]
    one_song: bool,
    /// Let any syllable follow any other, instead of using the model's language model
    #[arg(long, conflicts_with = "grammar")]
    free_loop: bool,
    /// Give every syllable its best label, even if it is unlike all trained syllables
    #[arg(long)]
    no_rejection: bool,
    #[command(flatten)]
    confidence: ConfidenceOptions,
    #[command(flatten)]
    label_output: LabelOutput,
    #[command(flatten)]
    input: InputOptions,
    #[command(flatten)]
    batch: BatchOptions,
    #[command(flatten)]
    settings: SettingsOptions,
    #[command(flatten)]
    common: CommonOptions,
}

/// Runs `hdecode` with the command line of this process.
pub fn main() -> ExitCode {
    let command_line: Vec<_> = std::env::args_os().skip(1).collect();
    super::run_program("hdecode", || {
        super::htk::hvite::run(&command_line)
            .unwrap_or_else(|| decode_corpus(super::parse_arguments()?))
    })
}

fn decode_corpus(arguments: Arguments) -> Result<()> {
    arguments.common.configure_process()?;
    let settings = arguments.settings.load()?;
    let model = model::load(&arguments.model)?;
    let corpus = arguments.input.load(&arguments.inputs)?;
    arguments.input.reject_audio_options(&corpus)?;
    let result = match model {
        Model::Syllables(model) => {
            let recogniser = load_recogniser(&arguments, &model, &corpus, &settings)?;
            decode_syllables(&arguments, &model, &recogniser, &corpus, &settings)
        }
        Model::Songs(model) => decode_songs(arguments, &model, &corpus, &settings),
        Model::Classifier(model) => {
            let subject =
                format!("a `{}` model, which gives each recording one class", model.kind());
            let options = [
                ("--grammar", arguments.grammar.is_some()),
                ("--free-loop", arguments.free_loop),
                ("--no-rejection", arguments.no_rejection),
                ("--format", arguments.label_output.format != Format::default()),
            ];
            reject_given_options(&options, &subject)?;
            arguments.settings.reject_unused(&[], &subject)?;
            classify_clips(&arguments, &model, &corpus)
        }
    };
    super::report_failures(corpus.skipped()).and(result)
}

/// Writes one class for each recording to `predictions.csv`.
fn classify_clips(arguments: &Arguments, model: &ModelFolder, corpus: &Corpus) -> Result<()> {
    let Arguments { output_directory, batch, confidence, .. } = arguments;
    PredictionJob { model, corpus, output_directory, batch, confidence }.classify_recordings()
}

/// Decodes with a classifier that was trained with a grammar. Each recording is one song, with a
/// class and syllables, unless `--free-loop` or `--grammar` without `--one-song` is given.
fn decode_songs(
    mut arguments: Arguments,
    model: &ModelFolder,
    corpus: &Corpus,
    settings: &Settings,
) -> Result<()> {
    let (syllable_model, stored_grammar) = open_syllable_submodel(model)?;
    let recogniser = load_recogniser(&arguments, &syllable_model, corpus, settings)?;
    if arguments.grammar.is_none() && !arguments.free_loop {
        (arguments.grammar, arguments.one_song) = (Some(stored_grammar), true);
    }
    let mut classification = Ok(());
    if arguments.one_song {
        classification = classify_clips(&arguments, model, corpus);
        // The threshold and the review page apply to the classes, not to the syllables.
        arguments.confidence = ConfidenceOptions::default();
    }
    classification.and(decode_syllables(&arguments, &syllable_model, &recogniser, corpus, settings))
}
