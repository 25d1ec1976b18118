//! Viterbi decoding and forced alignment of recordings of any length.

use std::borrow::Cow;
use std::sync::Arc;

use super::search::{AssessmentMode, DecodingGraph, Search};
use super::{DecodeSettings, Recogniser};
use crate::corpus::Recording;
use crate::features::{FeatureStream, Features};
use crate::grammar::{BACKGROUND, GAP, Grammar, Song, SongCount, SongNetwork, WordNetwork};
use crate::labels::{Segment, UNKNOWN};
use crate::{Context, Error, Result};

/// The constraint on the sequence of syllables.
#[derive(Debug, Clone, Copy)]
pub enum Order<'a> {
    /// The language model that was estimated in training.
    Learned,
    /// A free loop, in which any syllable may follow any other.
    Free,
    /// The songs of a grammar.
    Grammar(&'a Grammar, SongCount<'a>),
}

/// An event on the best path, in the order of time.
#[derive(Debug, Clone, PartialEq)]
pub enum Found {
    /// A syllable.
    Syllable(Segment),
    /// A song of the grammar with its start and end in seconds. It follows its syllables.
    Song(Song, f64, f64),
}

/// A song of the grammar with its times.
#[derive(Debug, Clone, PartialEq)]
pub struct DecodedSong {
    /// The song's type and syllables.
    pub song: Song,
    /// The start of its first syllable, in seconds.
    pub start: f64,
    /// The end of its last syllable, in seconds.
    pub end: f64,
    /// The product of the confidences of its syllables.
    pub confidence: f32,
}

/// The best path through a recording.
#[derive(Debug, Clone, Default, PartialEq)]
#[non_exhaustive]
pub struct Decoding {
    /// The syllables, in the order of time.
    pub segments: Vec<Segment>,
    /// The songs; empty unless the decoder has a grammar.
    pub songs: Vec<DecodedSong>,
    /// The sum of the acoustic and the scaled language model scores of the whole path.
    pub log_probability: f64,
    song_confidence: SongConfidence,
}

/// Computes the confidence of each song from the syllables that precede it in a stream of events.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub(crate) struct SongConfidence {
    log_product: f32,
}

impl SongConfidence {
    pub fn add_syllable(&mut self, segment: &Segment) {
        // An unknown syllable that the search decoded as background is no part of any song.
        if (segment.label.as_str(), segment.confidence) != (UNKNOWN, Some(0.0)) {
            self.log_product += segment.confidence.map_or(0.0, f32::ln);
        }
    }

    /// Returns the product of the confidences since the last call.
    pub fn finish_song(&mut self) -> f32 {
        std::mem::take(&mut self.log_product).exp()
    }
}

impl Decoding {
    pub(super) fn push_event(&mut self, event: Found) -> Result<()> {
        match event {
            Found::Syllable(segment) => {
                self.song_confidence.add_syllable(&segment);
                self.segments.push(segment);
            }
            Found::Song(song, start, end) => {
                let confidence = self.song_confidence.finish_song();
                self.songs.push(DecodedSong { song, start, end, confidence });
            }
        }
        Ok(())
    }
}

/// A model with a compiled decoding graph, for any number of recordings on any number of threads.
///
/// [`Recogniser::decoder`] borrows the model, and [`Self::into_owned`] ends the borrow. Clones
/// share the graph.
#[derive(Debug, Clone)]
pub struct Decoder<'a> {
    pub(super) recogniser: Cow<'a, Recogniser>,
    pub(super) graph: Arc<DecodingGraph>,
    pub(super) assessment: AssessmentMode,
}

impl Recogniser {
    /// Compiles the decoding graph for `order`.
    ///
    /// # Errors
    /// Fails if a setting is out of range, or a grammar has a label that the model lacks.
    pub fn decoder(&self, order: Order, settings: &DecodeSettings) -> Result<Decoder<'_>> {
        settings.validate()?;
        let mut weights = settings.resolve_weights(self.weights);
        match order {
            Order::Learned => self.compile_decoder(weights.scale_network(&self.hmms.network), None),
            Order::Free => {
                let network = WordNetwork::create_free_loop(&self.labels);
                self.compile_decoder(weights.scale_network(&network), None)
            }
            Order::Grammar(grammar, song_count) => {
                grammar.check_words(&self.labels)?;
                let songs = grammar.compile_song_network(song_count, GAP, BACKGROUND)?;
                // The model's insertion score offsets n-gram probabilities, which a grammar lacks.
                weights.insertion_bonus = settings.insertion_bonus.unwrap_or(0.0);
                self.compile_decoder(weights.scale_network(&songs.network), Some(songs))
            }
        }
    }

    /// Returns one segment for each label of `transcript`, by forced alignment with `recording`.
    /// Gaps may separate the syllables, and background may precede and follow them.
    ///
    /// # Errors
    /// Fails if the model lacks a label or the recording has too few frames for the transcript.
    pub fn align(
        &self,
        recording: &Recording,
        transcript: &[impl AsRef<str>],
    ) -> Result<Vec<Segment>> {
        let words = || transcript.iter().map(AsRef::as_ref);
        if let Some(word) = words().find(|word| !self.labels.iter().any(|label| label == word)) {
            return Err(Error::new(format!("the model has no label `{word}`"))
                .remedy(format!("its labels are {}", self.labels.join(", "))));
        }
        self.compile_decoder(WordNetwork::from_transcript(words(), GAP, BACKGROUND), None)?
            .without_rejection()
            .segments(recording)
    }

    fn compile_decoder(
        &self,
        network: WordNetwork,
        songs: Option<SongNetwork>,
    ) -> Result<Decoder<'_>> {
        let states = self.hmms.compile_graph(&network)?;
        let scorer =
            self.acoustic_model.create_scorer(self.as_context(), states.column_states())?;
        let graph = Arc::new(DecodingGraph { network, songs, states, scorer });
        Ok(Decoder {
            recogniser: Cow::Borrowed(self),
            graph,
            assessment: AssessmentMode::Rejection,
        })
    }
}

impl Decoder<'_> {
    /// Returns a decoder that shares ownership of the model's parameters, so that it can be stored
    /// or moved to another thread.
    pub fn into_owned(self) -> Decoder<'static> {
        let Self { recogniser, graph, assessment } = self;
        Decoder { recogniser: Cow::Owned(recogniser.into_owned()), graph, assessment }
    }

    /// Returns a decoder that gives every segment its best label. By default a segment that is
    /// unlike the training examples of its label is `unknown`.
    #[must_use]
    pub fn without_rejection(self) -> Self {
        Self { assessment: AssessmentMode::Confidence, ..self }
    }

    /// Returns a decoder whose segments have no confidence, for callers that need only the score.
    pub(crate) fn without_confidence(self) -> Self {
        Self { assessment: AssessmentMode::None, ..self }
    }

    /// Returns the model.
    pub fn recogniser(&self) -> &Recogniser {
        &self.recogniser
    }

    /// Returns the word network that is searched, with the weights applied to its arcs.
    pub fn network(&self) -> &WordNetwork {
        &self.graph.network
    }

    /// Returns the syllables of `recording`.
    pub fn segments(&self, recording: &Recording) -> Result<Vec<Segment>> {
        Ok(self.decode_recording(recording)?.segments)
    }

    /// Returns the syllables and songs of `recording`.
    ///
    /// # Errors
    /// Fails if the recording cannot be read or is shorter than every path of the graph.
    pub fn decode_recording(&self, recording: &Recording) -> Result<Decoding> {
        self.decode_stream(self.recogniser.front_end.stream(recording)?).in_file(&recording.path)
    }

    /// Returns the syllables and songs in `features` from the model's front end.
    ///
    /// # Errors
    /// Fails if their kind or dimension is not the model's, or no path of the graph fits them.
    pub fn decode_features(&self, features: Features) -> Result<Decoding> {
        let front_end = &self.recogniser.front_end;
        let (kind, dimension) = (features.kind, features.frames.ncols());
        if (kind, dimension) != (front_end.kind(), front_end.dimension()) {
            return Err(Error::new(format!(
                "the features are {kind} of dimension {dimension}; the model takes {front_end}"
            )));
        }
        self.decode_stream(features.into())
    }

    /// Passes each event of `recording` to `on_event` once no later frame can change it, in memory
    /// that does not grow with the recording.
    pub fn run(
        &self,
        recording: &Recording,
        on_event: impl FnMut(Found) -> Result<()> + Send,
    ) -> Result<()> {
        let features = self.recogniser.front_end.stream(recording)?;
        self.search(self.recogniser.hear(features), on_event).map(drop)
    }

    /// Decodes `output_frames` from [`Recogniser::hear`], passing each event to `on_event`, and
    /// returns the log probability of the best path.
    ///
    /// # Errors
    /// Fails if their dimension is not the acoustic model's, or no path of the graph fits them.
    pub fn search(
        &self,
        mut output_frames: FeatureStream,
        mut on_event: impl FnMut(Found) -> Result<()> + Send,
    ) -> Result<f64> {
        let expected = self.recogniser.acoustic_model.output_dimension();
        if output_frames.dimension() != expected {
            return Err(Error::usage(format!(
                "frame dimension {} does not match acoustic model output dimension {expected}",
                output_frames.dimension()
            ))
            .remedy("pass features through `Recogniser::hear`, or call `decode_features`"));
        }
        let mut search = Search::new(self, output_frames.clock());
        output_frames.for_each_block(|block| search.advance(block, &mut on_event))?;
        search.finish(&mut on_event)
    }

    fn decode_stream(&self, features: FeatureStream) -> Result<Decoding> {
        let mut decoding = Decoding::default();
        decoding.log_probability =
            self.search(self.recogniser.hear(features), |event| decoding.push_event(event))?;
        Ok(decoding)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn song_confidence_is_product_without_unknown_syllables_in_background() {
        let mut song_confidence = SongConfidence::default();
        for (label, confidence) in [(UNKNOWN, 0.0), ("a", 0.5), (UNKNOWN, 0.25)] {
            let mut segment = Segment::new(0.0, 1.0, label);
            segment.confidence = Some(confidence);
            song_confidence.add_syllable(&segment);
        }
        assert!((song_confidence.finish_song() - 0.125).abs() < 1e-6);
        assert_eq!(song_confidence.finish_song(), 1.0);
    }
}
