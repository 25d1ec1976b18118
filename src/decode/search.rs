//! The incremental Viterbi search of one recording, which turns output frames into events.

use std::ops::Range;

use ndarray::ArrayView2;

use super::{Decoder, Found, Recogniser};
use crate::Result;
use crate::acoustic_model::{Assessment, ConfidenceEstimator, StateScorer};
use crate::features::Clock;
use crate::grammar::{Song, SongFinder, SongNetwork, WordNetwork, is_reserved};
use crate::hmm::{BoundaryEvent, LogLikelihoods, StateGraph, Viterbi};
use crate::labels::{Segment, UNKNOWN};

/// The number of frames that are scored at once, so that their scores stay in the cache.
const BLOCK_FRAMES: usize = 256;

/// A scaled word network, expanded to HMM states, with the scorer of those states.
#[derive(Debug)]
pub(super) struct DecodingGraph {
    pub network: WordNetwork,
    /// The song structure of `network`, if it comes from a grammar.
    pub songs: Option<SongNetwork>,
    pub states: StateGraph,
    pub scorer: Box<dyn StateScorer>,
}

/// What the search does with the assessment of each segment.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum AssessmentMode {
    /// Segments are not assessed.
    None,
    /// Segments get a confidence.
    Confidence,
    /// Segments get a confidence, and the label `unknown` if they are rejected.
    Rejection,
}

/// The state of the search after some frames.
pub(super) struct Search<'a> {
    recogniser: &'a Recogniser,
    graph: &'a DecodingGraph,
    timing: Clock,
    viterbi: Viterbi<'a>,
    scores: LogLikelihoods,
    confidence_estimator: Option<Box<dyn ConfidenceEstimator>>,
    is_rejecting: bool,
    song_finder: Option<SongFinder<'a>>,
    /// The number of frames searched.
    frame_count: usize,
    /// The first frame of the next word that has not been emitted.
    word_start: usize,
    /// The seconds from the first to the last syllable that was emitted since the last song.
    song_seconds: Option<Range<f64>>,
}

impl<'a> Search<'a> {
    pub fn new(decoder: &'a Decoder, timing: Clock) -> Self {
        let (recogniser, graph) = (&*decoder.recogniser, &*decoder.graph);
        Self {
            recogniser,
            graph,
            timing,
            viterbi: Viterbi::new(&graph.states),
            scores: LogLikelihoods::default(),
            confidence_estimator: (decoder.assessment != AssessmentMode::None)
                .then(|| recogniser.acoustic_model.create_confidence_estimator())
                .flatten(),
            is_rejecting: decoder.assessment == AssessmentMode::Rejection,
            song_finder: graph.songs.as_ref().map(SongNetwork::create_finder),
            frame_count: 0,
            word_start: 0,
            song_seconds: None,
        }
    }

    /// Extends the search by `output_frames` and emits the events that all active paths share.
    pub fn advance(
        &mut self,
        output_frames: ArrayView2<f32>,
        on_event: &mut impl FnMut(Found) -> Result<()>,
    ) -> Result<()> {
        let output_frames = output_frames.as_standard_layout();
        let values = output_frames.as_slice().expect("the standard layout is contiguous");
        for block in values.chunks(BLOCK_FRAMES * output_frames.ncols()) {
            self.graph.scorer.score_frames(block, &mut self.scores);
            self.viterbi.advance(&self.scores, 0..self.scores.frame_count());
            if let Some(estimator) = &mut self.confidence_estimator {
                estimator.discard_before(self.word_start);
                estimator.accept_frames(self.frame_count, block);
            }
            self.frame_count += self.scores.frame_count();
            let word_ends = self.viterbi.take_partial_traceback();
            self.emit_words(&word_ends, on_event)?;
        }
        Ok(())
    }

    /// Emits the remaining events and returns the log probability of the best complete path.
    pub fn finish(&mut self, on_event: &mut impl FnMut(Found) -> Result<()>) -> Result<f64> {
        let path = (self.viterbi.finish())
            .ok_or_else(|| self.graph.states.no_path_error(self.frame_count, f32::INFINITY))?;
        self.emit_words(&path.boundary_events, on_event)?;
        let last_song = self.song_finder.as_mut().and_then(SongFinder::finish);
        self.emit_song(last_song, on_event)?;
        Ok(path.score)
    }

    fn emit_words(
        &mut self,
        word_ends: &[BoundaryEvent],
        on_event: &mut impl FnMut(Found) -> Result<()>,
    ) -> Result<()> {
        for word_end in word_ends {
            let node = word_end.label.node;
            let ended_song = self.song_finder.as_mut().and_then(|finder| finder.push(node));
            self.emit_song(ended_song, on_event)?;
            let frames = std::mem::replace(&mut self.word_start, word_end.frame)..word_end.frame;
            match &self.graph.network.nodes[node] {
                Some(label) if !frames.is_empty() && !is_reserved(label) => {
                    let assessment = self.assess_segment(label, frames.clone());
                    let is_unknown = self.is_rejecting && assessment.is_some_and(|a| a.is_unknown);
                    let mut segment =
                        self.create_segment(frames, if is_unknown { UNKNOWN } else { label });
                    self.song_seconds.get_or_insert(segment.start..segment.end).end = segment.end;
                    segment.confidence = assessment.map(|assessment| assessment.confidence);
                    on_event(Found::Syllable(segment))?;
                }
                Some(_) => self.emit_unknown_syllables(frames, on_event)?,
                None => {}
            }
        }
        Ok(())
    }

    /// Emits the unknown syllables within the background `frames`, with the confidence 0.
    fn emit_unknown_syllables(
        &self,
        frames: Range<usize>,
        on_event: &mut impl FnMut(Found) -> Result<()>,
    ) -> Result<()> {
        let Some(estimator) = self.confidence_estimator.as_ref().filter(|_| self.is_rejecting)
        else {
            return Ok(());
        };
        let is_last = frames.end == self.frame_count;
        estimator.find_unknown_syllables(frames, is_last).into_iter().try_for_each(|frames| {
            let mut segment = self.create_segment(frames, UNKNOWN);
            segment.confidence = Some(0.0);
            on_event(Found::Syllable(segment))
        })
    }

    fn create_segment(&self, frames: Range<usize>, label: &str) -> Segment {
        Segment::new(self.timing.seconds(frames.start), self.timing.seconds(frames.end), label)
    }

    fn assess_segment(&mut self, label: &str, frames: Range<usize>) -> Option<Assessment> {
        let estimator = self.confidence_estimator.as_mut()?;
        let label_index = self.recogniser.labels.iter().position(|known| known == label)?;
        Some(estimator.assess_segment(label_index, frames))
    }

    fn emit_song(
        &mut self,
        song: Option<Song>,
        on_event: &mut impl FnMut(Found) -> Result<()>,
    ) -> Result<()> {
        match song.and_then(|song| Some((song, self.song_seconds.take()?))) {
            Some((song, seconds)) => on_event(Found::Song(song, seconds.start, seconds.end)),
            None => Ok(()),
        }
    }
}
