//! Writes each recording's syllables, and the songs of a grammar.

use serde::{Deserialize, Serialize};

use super::Arguments;
use crate::Result;
use crate::cli::ConfidenceOptions;
use crate::corpus::Corpus;
use crate::decode::{DecodeSettings, Found, Order, Recogniser, SongConfidence};
use crate::features::list_effective_keys;
use crate::grammar::{Grammar, SongCount};
use crate::labels::{Segment, UNKNOWN};
use crate::model_folder::ModelFolder;
use crate::report::write_review;
use crate::score::Unit;
use crate::settings::builtin::read_grammar;
use crate::settings::{Settings, keys_of};

const SONG_TABLE: &str = "songs.csv";
const SONG_COLUMNS: [&str; 7] = ["audio", "start", "end", "type", "variant", "whole", "confidence"];

/// The results of one recording that the corpus-level outputs need.
#[derive(Default, Serialize, Deserialize)]
struct RecordingResult {
    /// The cells of each row of the song table, without the column `audio`.
    songs: Vec<[String; 6]>,
    /// Empty unless a review page is requested.
    segments: Vec<Segment>,
}

/// Reads the syllable model in `model_directory`, and rejects the options that cannot affect it.
pub(super) fn load_recogniser(
    arguments: &Arguments,
    model_directory: &ModelFolder,
    corpus: &Corpus,
    settings: &Settings,
) -> Result<Recogniser> {
    let recogniser =
        Recogniser::load(model_directory)?.with_features(&settings.group()?, &corpus.recordings)?;
    let mut keys = list_effective_keys(&recogniser.front_end().settings());
    keys.extend(keys_of::<DecodeSettings>());
    arguments.settings.reject_unused(&keys, "decoding with this syllable model")?;
    Ok(recogniser)
}

pub(super) fn decode_syllables(
    arguments: &Arguments,
    model_directory: &ModelFolder,
    recogniser: &Recogniser,
    corpus: &Corpus,
    settings: &Settings,
) -> Result<()> {
    let grammar = arguments.grammar.as_deref().map(read_grammar).transpose()?;
    let order = match &grammar {
        Some(grammar) if arguments.one_song => Order::Grammar(grammar, SongCount::One),
        Some(grammar) => Order::Grammar(grammar, SongCount::Any),
        None if arguments.free_loop => Order::Free,
        None => Order::Learned,
    };
    let decoder = recogniser.decoder(order, &DecodeSettings::read(settings)?)?;
    let decoder = if arguments.no_rejection { decoder.without_rejection() } else { decoder };
    let ConfidenceOptions { min_confidence, html } = &arguments.confidence;
    html.iter().try_for_each(|page| corpus.ensure_not_input(page))?;
    let batch = (arguments.batch.create_batch(corpus, &arguments.output_directory))
        .depends_on_path(model_directory.path())?
        // The word network does not hold the names of the song types.
        .depends_on(&grammar.as_ref().map(Grammar::song_types))
        .depends_on(&arguments.no_rejection)
        .depends_on(&(settings.to_table(), decoder.network(), min_confidence, html.is_some()));
    let results = batch.write_labels(arguments.label_output.format, |recording, writer| {
        let (offset_seconds, mut result) = (recording.origin().1.start, RecordingResult::default());
        let mut song_confidence = SongConfidence::default();
        decoder.run(recording, |event| match event {
            Found::Syllable(mut segment) => {
                song_confidence.add_syllable(&segment);
                if segment.confidence.is_some_and(|confidence| confidence < *min_confidence) {
                    segment.label = UNKNOWN.to_owned();
                }
                writer.push(&segment)?;
                result.segments.extend(html.is_some().then_some(segment));
                Ok(())
            }
            Found::Song(song, start, end) => {
                let [start, end] = [start, end].map(|time| format!("{:.6}", offset_seconds + time));
                let is_whole = if song.is_whole { "yes" } else { "no" }.to_owned();
                let song_type = song.song_type.unwrap_or_default();
                let confidence = format!("{:.4}", song_confidence.finish_song());
                result.songs.push([start, end, song_type, song.variant, is_whole, confidence]);
                Ok(())
            }
        })?;
        Ok(result)
    })?;
    if grammar.is_some() {
        results.save_table(SONG_TABLE, SONG_COLUMNS, |recording, result| {
            result.songs.iter().map(|song| std::iter::once(&recording.name).chain(song))
        })?;
    } else {
        results.remove_table_rows(SONG_TABLE)?;
    }
    if let Some(page) = html {
        let segments: Vec<_> = (results.results.into_iter())
            .map(|(recording, result)| (recording, result.segments))
            .collect();
        write_review(page, Unit::Segment, &segments)?;
    }
    crate::cli::report_failures(&results.failures)
}
