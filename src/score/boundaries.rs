//! Precision and recall of onsets and offsets within a time tolerance.

use std::cmp::Ordering;

use serde::Serialize;

use super::{Comparison, compute_fraction};
use crate::labels::Segment;

/// Added to the tolerance, in seconds. Label files store microseconds, so a difference that equals
/// the tolerance can exceed it after parsing.
const ROUNDING_MARGIN: f64 = 1e-7;

/// Metrics of a one-to-one matching between reference and hypothesis boundary times.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
pub struct BoundaryMetrics {
    /// Matches per reference boundary, or `None` if there is none.
    pub recall: Option<f64>,
    /// Matches per hypothesis boundary, or `None` if there is none.
    pub precision: Option<f64>,
    /// The harmonic mean of precision and recall, or `None` if both sides are empty.
    pub f1: Option<f64>,
}

/// Metrics of each type of segment boundary.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Boundaries {
    /// The maximum distance between matching boundaries, in milliseconds.
    pub tolerance_ms: f64,
    /// Onsets, ignoring labels.
    pub onset_any_label: BoundaryMetrics,
    /// Offsets, ignoring labels.
    pub offset_any_label: BoundaryMetrics,
    /// Onsets of segments with equal labels.
    pub onset: BoundaryMetrics,
    /// Offsets of segments with equal labels.
    pub offset: BoundaryMetrics,
    /// Change points: all onsets except each recording's first, ignoring labels.
    pub change: BoundaryMetrics,
}

impl Boundaries {
    /// Scores `comparisons`, all of which must have reference times.
    pub(super) fn from_comparisons(comparisons: &[&Comparison], tolerance_ms: f64) -> Self {
        let tolerance_seconds = tolerance_ms / 1000.0 + ROUNDING_MARGIN;
        let compute_metrics = |skip_count: usize, get_boundary: fn(&Segment) -> (&str, f64)| {
            let (mut reference, mut hypothesis) = (Vec::new(), Vec::new());
            let (mut match_count, mut reference_count, mut hypothesis_count) = (0, 0, 0);
            for comparison in comparisons {
                for (boundaries, segments) in
                    [(&mut reference, &comparison.reference), (&mut hypothesis, &comparison.result)]
                {
                    boundaries.clear();
                    boundaries.extend(segments.iter().skip(skip_count).map(get_boundary));
                    boundaries.sort_by(compare_boundaries);
                }
                match_count += count_matches(&reference, &hypothesis, tolerance_seconds);
                reference_count += reference.len();
                hypothesis_count += hypothesis.len();
            }
            BoundaryMetrics {
                recall: compute_fraction(match_count, reference_count),
                precision: compute_fraction(match_count, hypothesis_count),
                f1: compute_fraction(2 * match_count, reference_count + hypothesis_count),
            }
        };
        Self {
            tolerance_ms,
            onset_any_label: compute_metrics(0, |segment| ("", segment.start)),
            offset_any_label: compute_metrics(0, |segment| ("", segment.end)),
            onset: compute_metrics(0, |segment| (&segment.label, segment.start)),
            offset: compute_metrics(0, |segment| (&segment.label, segment.end)),
            change: compute_metrics(1, |segment| ("", segment.start)),
        }
    }
}

/// Orders two labels. They are short, so an inlined loop is faster than a call of `memcmp`.
fn compare_labels(a: &str, b: &str) -> Ordering {
    a.bytes().cmp(b.bytes())
}

fn compare_boundaries(a: &(&str, f64), b: &(&str, f64)) -> Ordering {
    compare_labels(a.0, b.0).then_with(|| a.1.total_cmp(&b.1))
}

/// Returns the size of a maximum matching of two sorted lists of `(label, seconds)`. In one
/// dimension, greedily matching each time with its earliest candidate is optimal.
fn count_matches(reference: &[(&str, f64)], hypothesis: &[(&str, f64)], tolerance: f64) -> usize {
    let (mut i, mut j, mut match_count) = (0, 0, 0);
    while let (Some(a), Some(b)) = (reference.get(i), hypothesis.get(j)) {
        if compare_labels(a.0, b.0).is_eq() && (a.1 - b.1).abs() <= tolerance {
            (i, j, match_count) = (i + 1, j + 1, match_count + 1);
        } else if compare_boundaries(a, b).is_lt() {
            i += 1;
        } else {
            j += 1;
        }
    }
    match_count
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn boundaries_match_once_and_any_label_metrics_ignore_labels() {
        let reference = vec![Segment::new(1.0, 1.1, "a"), Segment::new(2.0, 2.1, "b")];
        let hypothesis = vec![
            Segment::new(0.995, 1.0, "a"),
            Segment::new(1.005, 1.2, "a"),
            Segment::new(2.01, 2.1, "c"),
        ];
        let comparison = Comparison::of_segments(reference, hypothesis);
        let metrics = Boundaries::from_comparisons(&[&comparison], 10.0);
        assert_eq!(
            (metrics.onset_any_label.recall, metrics.onset_any_label.f1),
            (Some(1.0), Some(0.8))
        );
        assert_eq!((metrics.onset.f1, metrics.offset_any_label.f1), (Some(0.4), Some(0.4)));
        assert_eq!((metrics.offset.f1, metrics.change.precision), (Some(0.0), Some(0.5)));
    }
}
