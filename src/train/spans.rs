//! Converts labelled segments, which may overlap, to disjoint frame spans.

use std::collections::BTreeMap;

use crate::acoustic_model::FrameSpan;
use crate::corpus::Recording;
use crate::features::Clock;
use crate::labels::Segment;

/// Returns the sorted, disjoint frame spans of `segments`, and the segments that lost frames.
///
/// The decoder gives a frame one label, so shared frames go to the shorter segment, which stays
/// whole. The longest remaining part of the other is its example, and its other parts are masked.
pub(super) fn convert_to_spans(
    segments: &[Segment],
    timing: Clock,
    find_label: impl Fn(&str) -> Option<usize>,
) -> (Vec<FrameSpan>, Vec<&Segment>) {
    let mut by_length: Vec<_> = (segments.iter())
        .map(|segment| (segment, timing.frames(segment.start, segment.end, usize::MAX)))
        .collect();
    by_length.sort_by_key(|(_, frames)| frames.len());
    // The key of a span is its end.
    let (mut spans, mut overlapping) = (BTreeMap::<usize, FrameSpan>::new(), Vec::new());
    for (segment, frames) in by_length {
        let (mut parts, mut start) = (Vec::new(), frames.start);
        let later_spans = spans.range(frames.start + 1..).map(|(_, span)| &span.frames);
        for occupied in later_spans.take_while(|occupied| occupied.start < frames.end) {
            parts.push(std::mem::replace(&mut start, occupied.end)..occupied.start);
        }
        parts.push(start..frames.end);
        overlapping.extend((parts.len() > 1 && !frames.is_empty()).then_some(segment));
        parts.retain(|part| !part.is_empty());
        parts.sort_by_key(|part| std::cmp::Reverse(part.len()));
        for (rank, frames) in parts.into_iter().enumerate() {
            let label_index = find_label(&segment.label).filter(|_| rank == 0);
            spans.insert(frames.end, FrameSpan { frames, label_index });
        }
    }
    (spans.into_values().collect(), overlapping)
}

/// Returns one warning that counts the `overlapping` segments of all recordings, if there are any.
pub(super) fn describe_overlaps(overlapping: &[(&Recording, &Segment)]) -> Option<String> {
    let (recording, Segment { label, start, .. }) = overlapping.first()?;
    Some(format!(
        "{} label(s) overlap a shorter or equally long one and keep only their longest free part, \
         if any, such as `{label}` at {start:.3} s in {}",
        overlapping.len(),
        recording.path.display()
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shorter_segment_keeps_shared_frames_and_longer_keeps_its_longest_part() {
        let timing = Clock::from_frame_period(100_000);
        let segments = [(10, 60, "0"), (20, 30, "1"), (55, 70, "2"), (70, 80, "3"), (70, 80, "4")]
            .map(|(start, end, label)| {
                Segment::new(timing.seconds(start), timing.seconds(end), label)
            });
        let (spans, overlapping) = convert_to_spans(&segments, timing, |label| label.parse().ok());
        let actual: Vec<_> =
            spans.into_iter().map(|span| (span.frames, span.label_index)).collect();
        let expected = [
            (10..20, None),
            (20..30, Some(1)),
            (30..55, Some(0)),
            (55..70, Some(2)),
            (70..80, Some(3)),
        ];
        assert_eq!(actual, expected);
        assert_eq!(overlapping, [&segments[4], &segments[0]]);
    }
}
