//! Cuts labelled recordings into chunks, and keeps a sample of bounded size.
//!
//! The sampling priority favours rare labels, and depends on neither the order of reading nor the
//! number of threads.

use std::collections::BTreeMap;
use std::sync::{Mutex, PoisonError};

use ndarray::Array2;
use rand::RngExt;
use rayon::prelude::*;

use super::failures::collect_all;
use super::inventory::LabelInventory;
use super::spans::{convert_to_spans, describe_overlaps};
use super::{Summary, Timed};
use crate::acoustic_model::{Chunk, FrameSpan, Seed};
use crate::features::{FeatureStream, FrontEnd};
use crate::labels::Segment;
use crate::progress::{Monitor, TrainingStage};
use crate::{Error, Result};

/// The nominal length of a chunk. It is extended to the end of a span or of a short remainder.
const CHUNK_FRAMES: usize = 3000;
/// The maximum total frames of the chunks with syllables: 80 minutes at a step of 4 ms.
const MAX_LABELLED_FRAMES: usize = 1_200_000;
/// The maximum total frames of the chunks without syllables: 10 minutes at a step of 4 ms.
const MAX_BACKGROUND_FRAMES: usize = 150_000;

/// The sampling order of chunks: the lowest are kept.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct ChunkKey {
    rank: u64,
    recording_index: usize,
    first_frame: usize,
}

/// The chunks with the lowest keys whose total length is within a limit, and at least one.
struct ChunkReservoir {
    max_frames: usize,
    frame_count: usize,
    chunks: BTreeMap<ChunkKey, Chunk>,
    lowest_evicted: Option<ChunkKey>,
}

impl ChunkReservoir {
    fn new(max_frames: usize) -> Self {
        Self { max_frames, frame_count: 0, chunks: BTreeMap::new(), lowest_evicted: None }
    }

    fn insert_chunk(&mut self, key: ChunkKey, chunk: Chunk) {
        if self.lowest_evicted.is_none_or(|evicted| key < evicted) {
            self.frame_count += chunk.frame_count();
            self.chunks.insert(key, chunk);
        }
        while self.frame_count > self.max_frames
            && self.chunks.len() > 1
            && let Some((key, chunk)) = self.chunks.pop_last()
        {
            self.lowest_evicted = Some(key);
            self.frame_count -= chunk.frame_count();
        }
    }
}

/// Extracts the features of every recording and returns the sampled chunks in corpus order.
/// Records the durations and the warnings about labels in `summary`.
pub(super) fn sample_chunks(
    aligned: &[&Timed],
    inventory: &LabelInventory,
    front_end: &FrontEnd,
    seed: Seed,
    monitor: &Monitor,
    summary: &mut Summary,
) -> Result<Vec<Chunk>> {
    let steps = monitor.start_stage(TrainingStage::FeatureExtraction, aligned.len())?;
    let reservoirs = [MAX_BACKGROUND_FRAMES, MAX_LABELLED_FRAMES]
        .map(|max_frames| Mutex::new(ChunkReservoir::new(max_frames)));
    let read_recording = |(recording_index, item): (usize, &&Timed)| {
        steps.check_cancellation()?;
        let rng = &mut seed.create_rng(recording_index as u64);
        let mut stream = front_end.stream(&item.recording)?;
        let (spans, overlapping) =
            convert_to_spans(&item.segments, stream.clock(), |label| inventory.find_label(label));
        let frame_count = cut_chunks(&mut stream, &spans, |first_frame, chunk| {
            let mut draw_rank = |count: usize| u64::from(rng.random::<u32>()) * count as u64;
            let syllable_rank = (chunk.iter_syllables())
                .map(|(label_index, _)| draw_rank(inventory.count_examples(label_index)))
                .min();
            let rank = syllable_rank.unwrap_or_else(|| draw_rank(1));
            let reservoir = &reservoirs[usize::from(syllable_rank.is_some())];
            (reservoir.lock().unwrap_or_else(PoisonError::into_inner))
                .insert_chunk(ChunkKey { rank, recording_index, first_frame }, chunk);
            steps.check_cancellation()
        })?;
        steps.complete_step()?;
        let overlapping: Vec<Segment> = overlapping.into_iter().cloned().collect();
        Ok((frame_count, describe_truncated_labels(item, &stream), overlapping))
    };
    let results = collect_all(aligned.par_iter().enumerate().map(read_recording).collect())?;

    let mut chunks: Vec<_> = (reservoirs.into_iter())
        .flat_map(|reservoir| reservoir.into_inner().unwrap_or_else(PoisonError::into_inner).chunks)
        .collect();
    chunks.sort_by_key(|(key, _)| (key.recording_index, key.first_frame));
    let chunks: Vec<Chunk> = chunks.into_iter().map(|(_, chunk)| chunk).collect();
    let to_seconds = |frame_count: usize| frame_count as f64 * front_end.clock().step_seconds();
    summary.total_seconds = to_seconds(results.iter().map(|(frame_count, ..)| frame_count).sum());
    summary.used_seconds = to_seconds(chunks.iter().map(Chunk::frame_count).sum());
    let overlapping: Vec<_> = (aligned.iter().zip(&results))
        .flat_map(|(item, (.., segments))| {
            segments.iter().map(|segment| (&item.recording, segment))
        })
        .collect();
    let warnings = results.iter().filter_map(|(_, warning, _)| warning.clone());
    warnings
        .chain(describe_overlaps(&overlapping))
        .for_each(|warning| summary.add_warning(warning));
    Ok(chunks)
}

/// Reads `stream` to its end, passes each chunk with its first frame index to `on_chunk`, and
/// returns the number of frames. No cut falls within one of `spans`.
fn cut_chunks(
    stream: &mut FeatureStream,
    mut spans: &[FrameSpan],
    mut on_chunk: impl FnMut(usize, Chunk) -> Result<()>,
) -> Result<usize> {
    let (dimension, mut start, mut values) = (stream.dimension(), 0, Vec::new());
    loop {
        let block = stream.next_block()?;
        if let Some(block) = block {
            values.extend_from_slice(block.to_slice().expect("blocks are in standard layout"));
        }
        let available_end = start + values.len() / dimension;
        while start < available_end {
            let count_spans = |end| spans.partition_point(|span| span.frames.start < end);
            let mut end = start + CHUNK_FRAMES;
            end = spans[..count_spans(end)].last().map_or(end, |span| end.max(span.frames.end));
            // A remainder of less than half a chunk is appended to the last chunk.
            if available_end < end + CHUNK_FRAMES / 2 {
                if block.is_some() {
                    break;
                }
                end = available_end;
            }
            let chunk_spans;
            (chunk_spans, spans) = spans.split_at(count_spans(end));
            let chunk_spans = chunk_spans.iter().map(|span| FrameSpan {
                frames: span.frames.start - start..span.frames.end.min(end) - start,
                label_index: span.label_index,
            });
            let features = values.drain(..(end - start) * dimension).collect();
            let features =
                Array2::from_shape_vec((end - start, dimension), features).map_err(Error::new)?;
            on_chunk(start, Chunk { features, gmm_features: None, spans: chunk_spans.collect() })?;
            start = end;
        }
        if block.is_none() {
            return Ok(start);
        }
    }
}

/// Returns a warning if labels of `item` end after the finished `stream`.
fn describe_truncated_labels(item: &Timed, stream: &FeatureStream) -> Option<String> {
    let timing = stream.clock();
    let max_end = stream.samples() as f64 / f64::from(timing.sample_rate) + timing.step_seconds();
    let past_end: Vec<_> = item.segments.iter().filter(|segment| segment.end > max_end).collect();
    let (Segment { label, start, .. }, count) = (past_end.first()?, past_end.len());
    Some(format!(
        "{}: `{label}` at {start:.3} s ends after the recording ({count} such in this file); only \
         its remaining frames are trained on",
        item.recording.path.display()
    ))
}

#[cfg(test)]
mod tests {
    use rand::seq::SliceRandom;

    use super::*;
    use crate::features::{BaseKind, Clock, Features, ParameterKind};

    #[test]
    fn reservoir_keeps_lowest_ranks_in_any_insertion_order() {
        let mut ranks: Vec<u64> = (0..30).collect();
        for seed in 0..20 {
            ranks.shuffle(&mut Seed(seed).create_rng(0));
            let mut reservoir = ChunkReservoir::new(100);
            for &rank in &ranks {
                // The lengths are 10, 20, 30, 10, 20, 30 and so on.
                let features = Array2::zeros((10 * (1 + rank as usize % 3), 1));
                let chunk = Chunk { features, gmm_features: None, spans: Vec::new() };
                reservoir
                    .insert_chunk(ChunkKey { rank, recording_index: 0, first_frame: 0 }, chunk);
            }
            assert_eq!(
                Vec::from_iter(reservoir.chunks.keys().map(|key| key.rank)),
                [0, 1, 2, 3, 4]
            );
        }
    }

    #[test]
    fn cuts_avoid_spans_and_last_chunk_absorbs_short_remainder() {
        let mut stream = FeatureStream::from(Features {
            frames: Array2::from_shape_fn((10_000, 1), |(frame, _)| frame as f32),
            kind: ParameterKind::new(BaseKind::User),
            clock: Clock::from_frame_period(40_000),
            samples: 0,
        });
        let spans = [2990..3020, 3100..3110, 9990..10_050]
            .map(|frames| FrameSpan { frames, label_index: Some(0) });
        let mut actual = Vec::new();
        let frame_count = cut_chunks(&mut stream, &spans, |first_frame, chunk| {
            assert_eq!(chunk.features[(0, 0)], first_frame as f32);
            let examples = chunk.iter_examples(0).map(|frames| (frames.start, frames.end));
            actual.push((first_frame, chunk.frame_count(), Vec::from_iter(examples)));
            Ok(())
        });
        assert_eq!(frame_count.unwrap(), 10_000);
        let expected = [
            (0, 3020, vec![(2990, 3020)]),
            (3020, 3000, vec![(80, 90)]),
            (6020, 3980, vec![(3970, 3980)]),
        ];
        assert_eq!(actual, expected);
    }
}
