//! Loads the frames of a script entry, extracting or converting features as the HTK configuration
//! specifies.

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use super::HtkConfig;
use crate::audio::{self, Channel, Reader, Request, Span};
use crate::features::{
    BaseKind, Clock, FeatureManifest, FeatureSettings, FeatureStream, Features, FrontEndCache,
    ManifestCache, ParameterFile, ParameterKind, Storage,
};
use crate::features::{SampleReader, compute_sample_period};
use crate::labels::htk::ScriptEntry;
use crate::{Context, Error, Result};

const WAVEFORM: ParameterKind = ParameterKind::new(BaseKind::Waveform);

/// Loads audio and parameter files as HTK's tools do.
#[derive(Debug)]
pub struct HtkLoader {
    /// The feature settings. If `kind` is unset, the source's kind is retained.
    settings: FeatureSettings,
    /// Whether the base kind is the source's, as with `ANON_D`.
    inherits_base_kind: bool,
    front_ends: FrontEndCache,
    manifests: ManifestCache,
    storage: Storage,
    channel: Channel,
    /// `SOURCERATE` in units of 100 ns, which overrides the headers of audio files.
    source_period: Option<f64>,
    /// The most recent directory, and whether a feature manifest may apply to it.
    manifest_cache: Mutex<Option<(PathBuf, bool)>>,
}

/// A source of audio samples with the sample `period` in units of 100 ns.
struct Signal {
    read: SampleReader,
    period: f64,
}

impl HtkLoader {
    /// Creates a loader after validating the feature settings of `config`.
    pub fn new(config: &HtkConfig) -> Result<Self> {
        let feature_settings = config.feature_settings()?;
        let target = config.parse_value("TARGETKIND", |name| {
            let name = name.to_uppercase();
            let kind: ParameterKind = name.replace("ANON", "USER").parse()?;
            kind.check().map(|()| (kind, name.starts_with("ANON"), name == "ANON"))
        })?;
        let kind = target.filter(|&(_, _, is_source)| !is_source).map(|(kind, ..)| kind);
        let settings = FeatureSettings { kind, ..feature_settings.group()? };
        let source_period = config.get_number("SOURCERATE")?.filter(|&period| period > 0.0);
        Ok(Self {
            inherits_base_kind: target.is_some_and(|(_, inherits_base_kind, _)| inherits_base_kind),
            front_ends: FrontEndCache::new(settings.clone())?,
            settings,
            storage: Storage {
                checksum: config.get_bool("SAVEWITHCRC")?.unwrap_or(true),
                ..feature_settings.group()?
            },
            channel: config.parse_value("STEREOMODE", str::parse)?.unwrap_or(Channel::HtkMix),
            source_period,
            manifests: ManifestCache::default(),
            manifest_cache: Mutex::default(),
        })
    }

    /// The storage options for writing parameter files.
    pub fn storage(&self) -> Storage {
        self.storage
    }

    /// Reads all frames of `entry`. The frame timing is exact for audio and for files in a feature
    /// manifest, and is otherwise derived from the header's nominal period.
    pub fn load(&self, entry: &ScriptEntry) -> Result<Features> {
        self.stream(entry)?.into_features()
    }

    /// Opens `entry` as a stream of frame blocks.
    pub fn stream(&self, entry: &ScriptEntry) -> Result<FeatureStream> {
        self.open(&entry.path, entry.range.clone())
            .map(|stream| stream.with_path(&entry.path))
            .in_file(&entry.path)
    }

    fn open(&self, path: &Path, range: Option<Range<usize>>) -> Result<FeatureStream> {
        // Try a parameter file first, because HTK's waveform files are often named `.wav`.
        let mut file = match ParameterFile::open(path) {
            Err(_) if audio::is_audio(path) => {
                return self.extract_features(self.open_audio(path, range)?);
            }
            file => file?,
        };
        let header = file.header();
        let frame_count = range.as_ref().map_or(header.frame_count, Range::len);
        if let Some(range) = range {
            file = file.with_frame_range(range)?;
        }
        if header.kind == WAVEFORM {
            let mut stream = file.into_stream();
            let read = move |samples: &mut Vec<f32>| {
                Ok(stream
                    .next_block()?
                    .inspect(|block| samples.extend(block))
                    .map_or(0, |block| block.len()))
            };
            let period = self.source_period.unwrap_or(header.frame_period as f64);
            return self.extract_features(Signal { read: Box::new(read), period });
        }
        let mut config = self.settings.with_defaults();
        if self.settings.step_ms.is_some() {
            header.require_step(config.step_ms)?;
        }
        config.kind = self.settings.kind.unwrap_or(header.content_kind());
        if self.inherits_base_kind {
            config.kind.base = header.kind.base;
        }
        let manifest_entry =
            self.may_have_manifest(path).then(|| self.manifests.find_entry(path, &header));
        let clock = match manifest_entry.transpose()?.flatten() {
            Some((front_end, _)) => front_end.clock(),
            None => Clock::from_frame_period(header.frame_period),
        };
        file.into_stream_with_timing(clock, clock.samples(frame_count)).convert_kind(&config)
    }

    /// Returns whether a feature manifest may list `path`. Consecutive files in one directory need
    /// only one file system query.
    fn may_have_manifest(&self, path: &Path) -> bool {
        let directory = path.parent().unwrap_or(path);
        let mut cache = self.manifest_cache.lock().unwrap_or_else(PoisonError::into_inner);
        cache.take_if(|(cached_directory, _)| cached_directory != directory);
        cache
            .get_or_insert_with(|| {
                (directory.to_owned(), FeatureManifest::may_exist_in_directory(directory))
            })
            .1
    }

    fn open_audio(&self, path: &Path, range: Option<Range<usize>>) -> Result<Signal> {
        let mut options = Request { channel: self.channel, ..Request::default() };
        let mut reader = Reader::open(path, &options)?;
        let (sample_rate, sample_count) = (reader.sample_rate(), reader.samples());
        if let Some(Range { start, end }) = range {
            if end as u64 > sample_count {
                return Err(Error::new(format!(
                    "the range {start} to {} is not within the file's {sample_count} samples",
                    end - 1
                ))
                .remedy("count from 0, and end before the end of the file"));
            }
            let seconds = |sample: usize| sample as f64 / f64::from(sample_rate);
            options.span = Span { start: seconds(start), end: Some(seconds(end)) };
            reader = Reader::open(path, &options)?;
        }
        let period = self.source_period.unwrap_or(compute_sample_period(sample_rate));
        if (period / compute_sample_period(sample_rate) - 1.0).abs() > 1e-6 {
            log::warn!(
                "SOURCERATE = {period} overrides a recording's sample rate of {sample_rate} Hz"
            );
        }
        Ok(Signal { read: Box::new(move |samples| reader.read(samples)), period })
    }

    fn extract_features(&self, Signal { read, period }: Signal) -> Result<FeatureStream> {
        if self.settings.kind.is_none_or(|kind| kind == WAVEFORM) {
            return Ok(FeatureStream::from_waveform(read, period));
        }
        if self.settings.step_ms.is_none() {
            return Err(Error::usage("extracting features from audio requires TARGETRATE")
                .remedy("set it in the configuration: 100000 is a step of 10 ms"));
        }
        self.front_ends.get_by_sample_period(period)?.stream_samples(read)
    }
}
