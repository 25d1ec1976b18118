//! `hlabel`: converts label files, and renames, merges, drops or joins labels.

use std::collections::BTreeSet;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::Parser;
use rayon::iter::Either::{Left, Right};
use rayon::prelude::*;

use super::{BatchOptions, CommonOptions, InputOptions, create_format_parser, report_failures};
use crate::corpus::{Corpus, Recording};
use crate::io::{format_portable_path, relative_to, write_file};
use crate::labels::{self, Annotation, Edits, Format, Heading, Writer};
use crate::{Error, Result};

/// Convert label files, and rename, merge or drop labels
///
/// Reads the labels of Audacity, Raven, Praat, BirdNET, Kaleidoscope, crowsetta, warbleR, DAS,
/// Sonic Visualiser, evsonganaly and HTK, and other CSV tables. The format is detected from the
/// contents.
#[derive(Parser)]
#[command(name = "hlabel", version, after_help = EXAMPLES)]
struct Arguments {
    /// Label files, tables for many recordings, directories, recordings or manifests
    #[arg(required = true, value_name = "INPUT")]
    inputs: Vec<PathBuf>,
    /// A directory, which gets a file for each recording, or one file such as all.csv [default:
    /// standard output]
    #[arg(long, value_name = "PATH")]
    out: Option<PathBuf>,
    /// The format to write [default: as --out is named, or else audacity]
    #[arg(long, value_parser = create_format_parser(), ignore_case = true)]
    format: Option<Format>,
    /// Rename a label
    #[arg(long, value_name = "OLD=NEW", allow_hyphen_values = true)]
    rename: Vec<String>,
    /// Give several labels one name
    #[arg(long, value_name = "A,B=NEW", allow_hyphen_values = true)]
    merge: Vec<String>,
    /// Drop the segments with these labels
    #[arg(long, value_name = "A,B", allow_hyphen_values = true)]
    drop: Vec<String>,
    /// Drop all segments except those with these labels
    #[arg(long, value_name = "A,B", allow_hyphen_values = true)]
    keep: Vec<String>,
    /// Join consecutive segments with the same label that are at most this many seconds apart
    #[arg(long, value_name = "SECONDS", allow_negative_numbers = true)]
    join: Option<f64>,
    /// Replace label files that were edited or that other programs wrote, and keep a backup;
    /// inputs are never replaced
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    input: InputOptions,
    #[command(flatten)]
    common: CommonOptions,
}

const EXAMPLES: &str = "Examples:
  hlabel found/ --format raven --out tables
  hlabel birds/manifest.csv --merge i,j=intro --drop noise --out all.csv
  hlabel dawn.Table.1.selections.txt --label-column Species --out dawn.TextGrid
  hlabel calls.csv --start-column from --end-column to --time-unit ms --out labels";

impl Arguments {
    /// Builds the edits that the options request for the labels of `corpus`.
    fn build_edits(&self, corpus: &Corpus) -> Result<Edits> {
        let rule_lists = [&self.rename, &self.merge, &self.drop, &self.keep];
        let has_rules = rule_lists.iter().any(|rules| !rules.is_empty());
        let recordings = corpus.recordings.par_iter().filter(|_| has_rules);
        let annotations = recordings.flat_map_iter(Recording::read_annotations).flatten_iter();
        let mut edits =
            Edits::new(annotations.map(|annotation| annotation.segment.label).collect());
        self.rename.iter().chain(&self.merge).try_for_each(|rule| edits.add_rename_rule(rule))?;
        self.drop.iter().for_each(|labels| edits.drop_labels(labels));
        if !self.keep.is_empty() {
            edits.keep_only(&self.keep);
        }
        self.join.into_iter().try_for_each(|max_gap| edits.join_segments(max_gap))?;
        Ok(edits)
    }
}

/// Returns the edited annotations of `recording`. Fails if they span several channels and
/// `format` cannot store channels.
fn read_edited(recording: &Recording, edits: &Edits, format: Format) -> Result<Vec<Annotation>> {
    let annotations = edits.apply_to(recording.read_annotations()?);
    let channels: BTreeSet<_> = annotations.iter().filter_map(|a| a.channel).collect();
    match (channels.first(), channels.last()) {
        _ if format.stores_channels() => {}
        (Some(first), Some(last)) if first != last => {
            return Err(Error::new(format!(
                "selections are on channels {first} and {last}, and the format {format} stores no \
                 channel"
            ))
            .in_file(&recording.name)
            .remedy("write raven or csv, or select one channel with --channel"));
        }
        (Some(channel @ 2..), _) => {
            log::warn!(
                "the format {format} stores no channel; use the result with --channel {channel}"
            );
        }
        _ => {}
    }
    Ok(annotations)
}

/// Returns the metadata of `recording` for a combined table in `directory`. If the audio exists,
/// the table refers to it by a relative path; an MLF refers to it by a pattern.
fn create_combined_heading(recording: &Recording, format: Format, directory: &Path) -> Heading {
    // Of the combined formats, only Raven's stores durations and frequency bounds.
    let mut heading = recording.heading(format == Format::Raven);
    let audio = recording.origin().0;
    if format != Format::Mlf
        && audio.is_file()
        && let Ok(audio) = std::path::absolute(audio)
    {
        heading.recording = format_portable_path(&relative_to(directory, &audio));
    }
    heading
}

/// Formats the labels of `corpus` as one file, to be stored in `directory`. Also returns the
/// errors of the recordings that were left out.
fn format_single_file(
    corpus: &Corpus,
    edits: &Edits,
    format: Format,
    directory: &Path,
) -> Result<(Vec<u8>, Vec<Error>)> {
    let mut contents = Vec::new();
    if let [recording] = &corpus.recordings[..] {
        let mut writer = Writer::new(&mut contents, format, recording.heading(true));
        writer.push_annotations(&read_edited(recording, edits, format)?)?;
        writer.finish()?;
        return Ok((contents, Vec::new()));
    }
    let directory = directory.join(".");
    let directory = dunce::canonicalize(&directory).or_else(|_| std::path::absolute(&directory))?;
    let (recordings, errors): (Vec<_>, Vec<_>) = (corpus.recordings.par_iter())
        .map(|recording| {
            let annotations = read_edited(recording, edits, format)?;
            Ok((create_combined_heading(recording, format, &directory), annotations))
        })
        .partition_map(|result: Result<_>| result.map_or_else(Right, Left));
    labels::write_combined(&mut contents, format, &recordings)?;
    Ok((contents, errors))
}

/// Whether `path` is a device, a pipe or a standard stream whose name implies no label format.
fn is_output_stream(path: &Path) -> bool {
    let is_stream = path.metadata().is_ok_and(|metadata| !metadata.is_file() && !metadata.is_dir())
        || ["/dev/stdout", "/dev/stderr", "/dev/fd"].iter().any(|device| path.starts_with(device));
    is_stream && Format::from_file_name(path).is_none()
}

fn run(arguments: &Arguments) -> Result<()> {
    arguments.common.configure_process()?;
    let input = arguments.input.with_label_override().with_merged_channels();
    let corpus = input.load_labelled(&arguments.inputs)?;
    let edits = arguments.build_edits(&corpus)?;
    let failures = match arguments.out.as_deref().filter(|out| !is_output_stream(out)) {
        None => {
            let is_simple = matches!(&corpus.recordings[..], [recording]
                if recording.read_annotations().iter().flatten().all(|a| a.channel <= Some(1)));
            let format =
                arguments.format.unwrap_or(if is_simple { Format::Audacity } else { Format::Csv });
            let (contents, failures) = format_single_file(&corpus, &edits, format, Path::new(""))?;
            match &arguments.out {
                Some(stream) => write_file(stream, contents)?,
                None => io::stdout().write_all(&contents)?,
            }
            failures
        }
        Some(out) if let Some(implied) = Format::from_file_name(out).filter(|_| !out.is_dir()) => {
            corpus.ensure_not_input(out)?;
            let directory = out.parent().unwrap_or(Path::new(""));
            let format = arguments.format.unwrap_or(implied);
            let (contents, failures) = format_single_file(&corpus, &edits, format, directory)?;
            write_file(out, contents)?;
            failures
        }
        Some(out) => {
            let format = arguments.format.unwrap_or_default();
            let options = BatchOptions { force: arguments.force, shard: None };
            let batch = options.create_batch(&corpus, out).depends_on(&edits).depends_on_labels();
            let results = batch.write_labels(format, |recording, writer| {
                writer.push_annotations(&read_edited(recording, &edits, format)?)
            })?;
            results.failures
        }
    };
    report_failures(corpus.skipped().iter().chain(&failures))
}

/// Runs `hlabel` with the arguments of this process.
pub fn main() -> ExitCode {
    super::run_program("hlabel", || {
        let arguments: Vec<_> = std::env::args_os().skip(1).collect();
        if super::htk::is_htk_syntax(&arguments, &["-i", "-l", "-d", "-I", "-S"]) {
            return Err(Error::usage("the command line of HTK's HLEd is not supported")
                .remedy("use --rename, --merge, --drop and --format mlf"));
        }
        run(&super::parse_arguments()?)
    })
}
