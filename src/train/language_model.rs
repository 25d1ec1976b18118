//! Estimates the language model and the gap HMM from the order and spacing of the labels.

use std::collections::HashMap;

use ndarray::Array2;

use super::Timed;
use crate::Result;
use crate::grammar::{BACKGROUND, GAP, LanguageModelKind, Ngram, WordNetwork};
use crate::hmm::{Hmm, ModelSet};
use crate::labels::Segment;

/// A pause ends a song if it lasts at least this many frames and this many median gaps.
const MIN_SONG_BREAK_FRAMES: f64 = 75.0;
const MIN_SONG_BREAK_GAPS: f64 = 4.0;
/// The lower limit, in frames, of the cap on the expected duration of each gap state.
const MIN_GAP_STATE_FRAMES: f32 = 8.0;
/// The upper limit of the minimum length of a gap, which takes one state for each frame.
const MAX_GAP_STATE_COUNT: usize = 8;
const NGRAM_ORDER: usize = 4;
/// The maximum number of n-gram histories longer than one label. Each costs about as much
/// decoding time as one more label.
const MAX_EXTRA_HISTORIES: usize = 24;

/// Statistics of the gaps between consecutive labels.
#[derive(Debug, Clone, Copy)]
pub(super) struct GapStatistics {
    median_gap_frames: f64,
    /// The shortest gap that ends a song.
    song_break_seconds: f64,
    /// The shortest gap that a one-state background model decodes, in frames and in seconds.
    min_gap_frames: usize,
    min_gap_seconds: f64,
}

impl GapStatistics {
    pub fn from_alignments(aligned: &[&Timed], step_seconds: f64) -> Self {
        let pairs = aligned.iter().flat_map(|item| item.segments.windows(2));
        let mut gaps: Vec<f64> = pairs.map(|pair| pair[1].start - pair[0].end).collect();
        gaps.sort_by(f64::total_cmp);
        let median_gap_frames = gaps.get(gaps.len() / 2).map_or(0.0, |gap| gap / step_seconds);
        let song_break_frames = MIN_SONG_BREAK_FRAMES.max(MIN_SONG_BREAK_GAPS * median_gap_frames);
        let short_gap_frames = gaps.get(gaps.len() / 10).map_or(0.0, |gap| gap / step_seconds);
        let min_gap_frames = ((short_gap_frames / 3.0) as usize).clamp(1, MAX_GAP_STATE_COUNT);
        Self {
            median_gap_frames,
            song_break_seconds: step_seconds * song_break_frames,
            min_gap_frames,
            min_gap_seconds: step_seconds * min_gap_frames as f64,
        }
    }

    /// Returns the unscaled word network over `labels`, and its description for the report.
    pub fn estimate_language_model(
        self,
        kind: LanguageModelKind,
        labels: &[String],
        aligned: &[&Timed],
    ) -> Result<(WordNetwork, String)> {
        fn list_labels(segments: &[Segment]) -> Vec<&str> {
            segments.iter().map(|segment| segment.label.as_str()).collect()
        }
        let recordings = aligned.iter().map(|item| &item.segments[..]);
        Ok(match kind {
            LanguageModelKind::Loop => {
                (WordNetwork::create_free_loop(labels), "a free loop".to_owned())
            }
            LanguageModelKind::Bigram => {
                let sequences: Vec<_> = recordings.map(list_labels).collect();
                let bigram = Ngram::AddOneHalf.build_network(labels, &sequences, BACKGROUND)?;
                (bigram.into_song_loop(), "a bigram".to_owned())
            }
            LanguageModelKind::Ngram => {
                let break_seconds = self.song_break_seconds;
                let songs: Vec<_> = recordings
                    .flat_map(|segments| segments.chunk_by(|a, b| b.start - a.end < break_seconds))
                    .map(list_labels)
                    .collect();
                let max_history_count = labels.len() + MAX_EXTRA_HISTORIES;
                let ngram = Ngram::Interpolated { order: NGRAM_ORDER, max_history_count };
                let description = format!(
                    "up to {NGRAM_ORDER}-grams, from {} songs between pauses of \
                     {break_seconds:.2} s",
                    songs.len()
                );
                let mut network = ngram.build_network(labels, &songs, GAP)?;
                self.weight_gapless_arcs(&mut network, aligned);
                (network.into_song_loop(), description)
            }
        })
    }

    /// Gives each arc that leaves a syllable without a gap the probability that a label touches
    /// its successor, so that a long call is not divided where training calls never touch.
    fn weight_gapless_arcs(self, network: &mut WordNetwork, aligned: &[&Timed]) {
        let mut counts = HashMap::<&str, [f32; 2]>::new();
        for pair in aligned.iter().flat_map(|item| item.segments.windows(2)) {
            let [touching_count, total_count] = counts.entry(&pair[0].label).or_default();
            *touching_count += f32::from(pair[1].start - pair[0].end < self.min_gap_seconds);
            *total_count += 1.0;
        }
        for arc in network.arcs.iter_mut().filter(|arc| network.nodes[arc.to].is_none()) {
            if let Some(label) = &network.nodes[arc.from]
                && let Some([touching_count, total_count]) = counts.get(label.as_str())
            {
                arc.log_probability += ((touching_count + 0.5) / (total_count + 1.0)).ln();
            }
        }
    }

    /// Adds the gap HMM, which shares the states of the background, the last HMM of `model_set`.
    /// Its self-loop probabilities are capped, so that a long pause decodes as the end of a song.
    /// A single background state is preceded by copies without self-loop, up to the minimum gap.
    pub fn add_gap_hmm(self, model_set: &mut ModelSet) {
        let background = model_set.hmms[model_set.hmms.len() - 1].clone();
        let state_count = background.states.len();
        let max_state_frames =
            MIN_GAP_STATE_FRAMES.max(self.median_gap_frames as f32 / state_count as f32);
        let copy_count = if state_count == 1 { self.min_gap_frames - 1 } else { 0 };
        let background_matrix = &model_set.transitions[background.transitions];
        let size = copy_count + state_count + 2;
        let mut matrix =
            Array2::from_shape_fn((size, size), |(from, to)| f32::from(to == from + 1));
        for state in 1..=state_count {
            let exit_probability =
                background_matrix[(state, state + 1)].max(1.0 / max_state_frames);
            let row = copy_count + state;
            (matrix[(row, row)], matrix[(row, row + 1)]) =
                (1.0 - exit_probability, exit_probability);
        }
        let transitions = model_set.transitions.add(matrix);
        let states = [vec![background.states[0]; copy_count], background.states].concat();
        model_set.hmms.push(Hmm { name: GAP.to_owned(), transitions, states });
    }
}
