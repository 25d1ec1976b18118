//! Finds syllable types that are sung in the training recordings and have no label.
//!
//! Trained as background, such a type would be absent from the decoded song. Unlike noise, it
//! recurs with the same sound at the same distance from the same label.

use std::ops::Range;

use ndarray::Array1;

use super::spectrogram::find_peak;
use super::{SpectrogramDataset, Syllable};
use crate::acoustic_model::templates::measure_template_distance;
use crate::math::compute_quantile;

/// A sound exceeds this fraction of the song's power, and this multiple of the background's.
const MIN_SONG_POWER_FRACTION: f32 = 0.01;
const MIN_BACKGROUND_POWER_FACTOR: f32 = 5.0;
const MIN_SOUND_FRAMES: usize = 4;
/// The maximum distance of a sound from the nearest labelled syllable.
const MAX_DISTANCE_FRAMES: usize = 300;
/// The squared radius of a cluster, relative to the squared distances within variable labels.
const CLUSTER_RADIUS: f32 = 3.0;
/// The maximum number of clusters, which bounds the time of clustering.
const MAX_CLUSTER_COUNT: usize = 100;
/// A cluster is a syllable type if this many of its sounds, and this fraction of them, have the
/// same neighbour at the same gap.
const MIN_REPEAT_COUNT: usize = 5;
const MIN_REPEAT_FRACTION: f32 = 0.2;
/// The difference within which two gaps are the same.
const GAP_TOLERANCE_FRAMES: usize = 2;

/// An unlabelled run of loud frames.
struct Sound {
    frames: Range<usize>,
    /// The label index and the gap in frames of the previous and of the next labelled syllable.
    neighbours: [Option<(usize, usize)>; 2],
}

/// Returns the frames of each occurrence of an unlabelled syllable type in `dataset`.
pub(super) fn find_unlabelled_syllables(dataset: &SpectrogramDataset) -> Vec<Range<usize>> {
    let mut distances: Vec<f32> =
        dataset.templates.iter().map(|label| label.distance_p90()).collect();
    let max_distance = CLUSTER_RADIUS * compute_quantile(&mut distances, 0.8);
    let mut clusters: Vec<(Array1<f32>, Vec<Sound>)> = Vec::new();
    for sound in detect_sounds(dataset) {
        let template = dataset.spectrogram.compute_template(sound.frames.clone(), 1.0);
        let is_near = |leader: &Array1<f32>| {
            measure_template_distance(leader.view(), &template) < max_distance
        };
        match clusters.iter().position(|(leader, _)| is_near(leader)) {
            Some(index) => clusters[index].1.push(sound),
            None if clusters.len() < MAX_CLUSTER_COUNT => clusters.push((template, vec![sound])),
            None => {}
        }
    }
    let types =
        clusters.into_iter().map(|(_, sounds)| sounds).filter(|sounds| has_fixed_position(sounds));
    types.flatten().map(|sound| sound.frames).collect()
}

/// Returns the runs of loud background frames that touch no labelled frame and are near one.
fn detect_sounds(dataset: &SpectrogramDataset) -> Vec<Sound> {
    let background = Some(dataset.background_target());
    let frames = dataset.spectrogram.iter_rows().zip(&dataset.frame_targets);
    let peaks: Vec<Option<f32>> =
        frames.map(|(row, &target)| (target == background).then(|| find_peak(row))).collect();
    let threshold = (MIN_BACKGROUND_POWER_FACTOR * dataset.quiet_background_power)
        .max(MIN_SONG_POWER_FRACTION * dataset.median_song_power);
    let is_loud = |peak: &Option<f32>| peak.is_none_or(|peak| peak > threshold);
    let (mut sounds, mut end) = (Vec::new(), 0);
    for run in peaks.chunk_by(|a, b| is_loud(a) == is_loud(b)) {
        end += run.len();
        if run.len() < MIN_SOUND_FRAMES || !is_loud(&run[0]) || run.contains(&None) {
            continue;
        }
        let frames = end - run.len()..end;
        let (earlier, later) =
            dataset.syllables.split_at(dataset.syllables.partition_point(|s| s.frames.start < end));
        let measure_gap = |Syllable { label_index, frames: other }: &Syllable| {
            let gap = other.start.max(frames.start) - other.end.min(frames.end);
            (gap <= MAX_DISTANCE_FRAMES).then_some((*label_index, gap))
        };
        let neighbours =
            [earlier.last(), later.first()].map(|syllable| syllable.and_then(measure_gap));
        sounds.extend((neighbours != [None; 2]).then_some(Sound { frames, neighbours }));
    }
    sounds
}

/// Returns whether enough `sounds` have the same previous, or the same next, label and gap.
fn has_fixed_position(sounds: &[Sound]) -> bool {
    let min_count = MIN_REPEAT_COUNT.max((MIN_REPEAT_FRACTION * sounds.len() as f32) as usize);
    (0..2).any(|side| {
        let mut neighbours: Vec<_> =
            sounds.iter().filter_map(|sound| sound.neighbours[side]).collect();
        neighbours.sort_unstable();
        neighbours.windows(min_count).any(|window| {
            let ((first_label, first_gap), (last_label, last_gap)) =
                (window[0], window[min_count - 1]);
            first_label == last_label && last_gap - first_gap <= GAP_TOLERANCE_FRAMES
        })
    })
}
