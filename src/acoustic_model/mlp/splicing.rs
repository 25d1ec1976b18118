//! Frame splicing with pooled context: near frames enter one by one and far frames as means.

use serde::{Deserialize, Serialize};

/// The number of frames in each pooling group on one side of a frame, from the nearest outwards.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct FrameSplicer(pub Vec<usize>);

impl FrameSplicer {
    /// Returns the number of context frames on each side.
    pub fn context_width(&self) -> usize {
        self.0.iter().sum()
    }

    /// Returns the length of a spliced vector for normalised frames of `channel_count` channels.
    pub fn output_dimension(&self, channel_count: usize) -> usize {
        (2 * self.0.len() + 1) * channel_count + 1
    }

    /// Writes one spliced vector to the start of `output`: the centre frame, then the left and the
    /// right mean of each group.
    ///
    /// `frames` is row-major, with `channel_count + 1` values in a row, and starts
    /// [`Self::context_width`] rows before the centre. The means omit the last value of a row.
    pub fn splice_frames(&self, frames: &[f32], channel_count: usize, output: &mut [f32]) {
        let (row_length, centre) = (channel_count + 1, self.context_width());
        let (centre_output, group_outputs) = output.split_at_mut(row_length);
        centre_output.copy_from_slice(&frames[centre * row_length..][..row_length]);
        let mut distance = 1;
        for (&size, means) in self.0.iter().zip(group_outputs.chunks_exact_mut(2 * channel_count)) {
            let starts = [centre + 1 - distance - size, centre + distance];
            for (start, mean) in starts.into_iter().zip(means.chunks_exact_mut(channel_count)) {
                average_rows(&frames[start * row_length..][..size * row_length], row_length, mean);
            }
            distance += size;
        }
    }
}

/// Sets `mean` to the mean of the leading `mean.len()` columns of the row-major `rows`.
#[inline]
fn average_rows(rows: &[f32], row_length: usize, mean: &mut [f32]) {
    let (first_row, other_rows) = rows.split_at(row_length);
    mean.copy_from_slice(&first_row[..mean.len()]);
    if !other_rows.is_empty() {
        for row in other_rows.chunks_exact(row_length) {
            mean.iter_mut().zip(row).for_each(|(sum, value)| *sum += value);
        }
        let weight = row_length as f32 / rows.len() as f32;
        mean.iter_mut().for_each(|sum| *sum *= weight);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spliced_vector_holds_centre_frame_then_group_means() {
        let splicer = FrameSplicer(vec![1, 2]);
        let frames: Vec<f32> =
            (0..7_u8).map(f32::from).flat_map(|t| [t, 10.0 * t, 100.0 + t]).collect();
        let mut output = vec![f32::NAN; splicer.output_dimension(2)];
        splicer.splice_frames(&frames, 2, &mut output);
        assert_eq!(splicer.context_width(), 3);
        assert_eq!(output, [3.0, 30.0, 103.0, 2.0, 20.0, 4.0, 40.0, 0.5, 5.0, 5.5, 55.0]);
    }
}
