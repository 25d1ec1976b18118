//! The log posteriors of frames whose best path is not final yet.

use std::ops::Range;

/// A frame whose background log posterior reaches this value is not stored.
const BACKGROUND_THRESHOLD: f32 = -0.01;
/// When more values are stored, the older half is discarded and counts as background.
const MAX_VALUE_COUNT: usize = 4 << 20;

/// A sparse buffer of output frames that start with log posteriors.
#[derive(Debug)]
pub(super) struct PosteriorBuffer {
    row_length: usize,
    /// The index of the log posterior of the background.
    background_target: usize,
    /// The frame index of each stored row, in ascending order.
    frame_indices: Vec<usize>,
    values: Vec<f32>,
}

impl PosteriorBuffer {
    pub fn new(row_length: usize, background_target: usize) -> Self {
        Self { row_length, background_target, frame_indices: Vec::new(), values: Vec::new() }
    }

    /// Stores the row-major `log_posteriors`, whose first row has the index `first_frame`.
    pub fn push_frames(&mut self, first_frame: usize, log_posteriors: &[f32]) {
        for (frame, row) in (first_frame..).zip(log_posteriors.chunks_exact(self.row_length)) {
            if row[self.background_target] < BACKGROUND_THRESHOLD {
                self.frame_indices.push(frame);
                self.values.extend_from_slice(row);
            }
            if self.values.len() > MAX_VALUE_COUNT {
                self.discard_before(self.frame_indices[self.frame_indices.len() / 2]);
            }
        }
    }

    pub fn discard_before(&mut self, frame_index: usize) {
        let row_count = self.count_rows_before(frame_index);
        self.frame_indices.drain(..row_count);
        self.values.drain(..row_count * self.row_length);
    }

    /// Iterates over the stored rows within `frames`, each with its offset from `frames.start`.
    pub fn iter_rows(
        &self,
        frames: &Range<usize>,
    ) -> impl Iterator<Item = (usize, &[f32])> + Clone {
        (self.count_rows_before(frames.start)..self.count_rows_before(frames.end)).map(|row| {
            let values = &self.values[row * self.row_length..][..self.row_length];
            (self.frame_indices[row] - frames.start, values)
        })
    }

    fn count_rows_before(&self, frame_index: usize) -> usize {
        self.frame_indices.partition_point(|&stored| stored < frame_index)
    }
}
