//! Finds syllables of no trained type: runs of frames near song that the network does not class as
//! background, and to which the search gave no label.

use std::collections::VecDeque;
use std::ops::Range;

use super::segment_features::OutputLayout;

/// A frame belongs to a run if its background posterior is below this value.
const MAX_BACKGROUND_POSTERIOR: f32 = 0.5;
/// A frame's evidence is the distance of either posterior beyond these values.
const NEUTRAL_BACKGROUND_POSTERIOR: f32 = 0.35;
const NEUTRAL_UNKNOWN_POSTERIOR: f32 = 0.4;
const MIN_EVIDENCE: f32 = 1.4;
/// A syllable lasts this fraction of the shortest label, and is at most 4 dB below the quietest.
const MIN_DURATION_FRACTION: f32 = 0.6;
const PEAK_LEVEL_MARGIN: f32 = 0.5;
/// The maximum distance of an unknown syllable from a labelled one or from another unknown one.
const MAX_GAP_FRAMES: usize = 75;
/// When a long background holds more runs, those in the middle are dropped.
const MAX_RUN_COUNT: usize = 4096;

#[derive(Debug)]
struct Run {
    frames: Range<usize>,
    /// The sum over its frames of the evidence against the background.
    evidence: f32,
    peak_level: f32,
}

/// The runs of one recording that the search has not passed.
#[derive(Debug)]
pub(super) struct UnknownRuns {
    runs: VecDeque<Run>,
    /// The median frame count of the shortest label.
    shortest_label_frames: f32,
    /// The low peak level of the quietest label.
    min_peak_level: f32,
}

impl UnknownRuns {
    pub fn new(shortest_label_frames: f32, min_peak_level: f32) -> Self {
        Self { runs: VecDeque::new(), shortest_label_frames, min_peak_level }
    }

    /// Extends the runs by the row-major `output_frames`, whose first has the index `first_frame`.
    pub fn push_frames(
        &mut self,
        first_frame: usize,
        output_frames: &[f32],
        layout: &OutputLayout,
    ) {
        let (background, unknown) = (layout.background_target(), layout.unknown_target());
        for (frame, row) in (first_frame..).zip(output_frames.chunks_exact(layout.row_length())) {
            if row[background] >= MAX_BACKGROUND_POSTERIOR.ln() {
                continue;
            }
            let mut run = (self.runs.pop_back_if(|run| frame <= run.frames.end + 1))
                .unwrap_or(Run { frames: frame..frame, evidence: 0.0, peak_level: 0.0 });
            run.frames.end = frame + 1;
            run.evidence += (NEUTRAL_BACKGROUND_POSTERIOR - row[background].exp())
                .max(row[unknown].exp() - NEUTRAL_UNKNOWN_POSTERIOR);
            run.peak_level = layout.get_levels(row).iter().copied().fold(run.peak_level, f32::max);
            self.runs.push_back(run);
            if self.runs.len() > MAX_RUN_COUNT {
                self.runs.drain(MAX_RUN_COUNT / 4..3 * MAX_RUN_COUNT / 4);
            }
        }
    }

    pub fn discard_before(&mut self, frame_index: usize) {
        while self.runs.pop_front_if(|run| run.frames.end < frame_index).is_some() {}
    }

    /// Returns the unknown syllables within the background `frames`, which border on song except at
    /// the start of the recording and, if `is_last`, at its end.
    pub fn find_syllables(&self, frames: Range<usize>, is_last: bool) -> Vec<Range<usize>> {
        let is_syllable = |run: &&Run| {
            frames.start <= run.frames.start
                && run.frames.end <= frames.end
                && run.frames.len() as f32 >= MIN_DURATION_FRACTION * self.shortest_label_frames
                && run.evidence >= MIN_EVIDENCE
                && run.peak_level >= self.min_peak_level - PEAK_LEVEL_MARGIN
        };
        let runs = self.runs.iter().take_while(|run| run.frames.start < frames.end);
        let syllables: Vec<_> = runs.filter(is_syllable).map(|run| run.frames.clone()).collect();
        let groups = syllables.chunk_by(|a, b| b.start - a.end <= MAX_GAP_FRAMES);
        let borders_on_song = |group: &&[Range<usize>]| {
            (frames.start > 0 && group[0].start - frames.start <= MAX_GAP_FRAMES)
                || (!is_last && frames.end - group[group.len() - 1].end <= MAX_GAP_FRAMES)
        };
        groups.filter(borders_on_song).flatten().cloned().collect()
    }
}
