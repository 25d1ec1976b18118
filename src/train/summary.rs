//! The report of one training run, as data and as the text that `htrain` prints.

use std::fmt;

use serde::Serialize;

use super::{SelfCheck, SkippedRecording};
use crate::acoustic_model::{AcousticModelReport, CalibrationReport};
use crate::grammar::DecodingWeights;

/// The text report averages the training loss over at most this many intervals.
const LOSS_INTERVAL_COUNT: usize = 5;

/// The training data and size of one HMM.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct HmmSummary {
    /// The syllable label, or `None` for the background.
    pub label: Option<String>,
    /// The number of examples that it was trained on.
    pub example_count: usize,
    /// The median duration of the label's examples; `None` for the background.
    pub median_seconds: Option<f64>,
    /// The number of emitting states.
    pub state_count: usize,
    /// The number of Gaussians in each state.
    pub mixture_count: usize,
}

/// The report of one training run.
#[derive(Debug, Clone, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Summary {
    /// The number of recordings that were trained on.
    pub recording_count: usize,
    /// Their total duration.
    pub total_seconds: f64,
    /// The duration of the sample of them that was kept in memory.
    pub used_seconds: f64,
    /// The recordings that were not trained on.
    pub skipped: Vec<SkippedRecording>,
    /// The warnings about labels that are rare, too short, overlapping or past a recording's end.
    pub warnings: Vec<String>,
    /// The description of the front end.
    pub features: String,
    /// The HMM of each label, then that of the background.
    pub hmms: Vec<HmmSummary>,
    /// The log-likelihood per frame before each Viterbi training iteration, over all HMMs.
    pub viterbi_log_likelihoods: Vec<f64>,
    /// The log-likelihood per frame before each Baum-Welch iteration, over all HMMs.
    pub baum_welch_log_likelihoods: Vec<f64>,
    /// The number of unlabelled segments that were masked because they resemble song.
    pub masked_segment_count: usize,
    /// The total duration of the masked segments.
    pub masked_seconds: f64,
    /// The description of the language model.
    pub language_model: String,
    /// The decoding weights that the model stores.
    pub weights: DecodingWeights,
    /// The kind of the acoustic model, such as `tcn` or `gmm`.
    pub acoustic_model_kind: String,
    /// The configured kind, if GMMs replaced it because it cannot use the features.
    pub replaced_acoustic_model_kind: Option<String>,
    /// The training of the acoustic model.
    pub acoustic_model: AcousticModelReport,
    /// The accuracy on a sample of the training data.
    pub self_check: SelfCheck,
}

impl Summary {
    /// Records `warning`, and also logs it, since a later error discards the report.
    pub(super) fn add_warning(&mut self, warning: String) {
        log::warn!("{warning}");
        self.warnings.push(warning);
    }

    fn write_hmm_table(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names = self.hmms.iter().map(|hmm| hmm.label.as_deref().unwrap_or("(background)"));
        let width = names.clone().map(|name| name.chars().count()).max().unwrap_or(0);
        writeln!(f, "{:<width$}  examples  median ms  states  Gaussians", "label")?;
        for (name, hmm) in names.zip(&self.hmms) {
            let HmmSummary { example_count, state_count, mixture_count, .. } = hmm;
            let median = hmm.median_seconds.map_or(String::new(), |s| format!("{:.1}", 1000.0 * s));
            writeln!(
                f,
                "{name:<width$}  {example_count:>8}  {median:>9}  {state_count:>6}  \
                 {mixture_count:>9}"
            )?;
        }
        Ok(())
    }

    /// Returns the topic and the text of each line below the tables.
    fn list_facts(&self) -> Vec<(&'static str, String)> {
        let Self { recording_count, total_seconds, used_seconds, masked_seconds, .. } = self;
        let AcousticModelReport { description, losses, unlabelled_count, calibration } =
            &self.acoustic_model;
        let mut facts = vec![(
            "recordings",
            format!(
                "{recording_count}, {total_seconds:.1} s, of which {used_seconds:.1} s were used"
            ),
        )];
        if !self.skipped.is_empty() {
            facts.push(("", format!("{} more were skipped", self.skipped.len())));
        }
        facts.push(("features", self.features.clone()));
        let masked =
            format!("{} unlabelled segments, {masked_seconds:.1} s", self.masked_segment_count);
        facts.push(("background", format!("{masked}, resemble song and were masked")));
        if *unlabelled_count > 0 {
            facts.push(("", format!("{unlabelled_count} unlabelled sounds recur within song and were trained as `unknown`")));
        }
        facts.push(("syntax", self.language_model.clone()));
        let DecodingWeights { language_scale, insertion_bonus } = self.weights;
        facts.push((
            "",
            format!("language_scale {language_scale}, insertion_bonus {insertion_bonus}"),
        ));
        let kind = &self.acoustic_model_kind;
        facts.push(match &self.replaced_acoustic_model_kind {
            Some(replaced) => {
                ("acoustics", format!("{kind}, since {replaced} cannot use these features"))
            }
            None if description.is_empty() => ("acoustics", kind.clone()),
            None => ("acoustics", format!("{kind}: {description}")),
        });
        if !losses.is_empty() {
            let means: Vec<_> = (losses.chunks(losses.len().div_ceil(LOSS_INTERVAL_COUNT)))
                .map(|losses| format!("{:.3}", losses.iter().sum::<f32>() / losses.len() as f32))
                .collect();
            facts.push(("", format!("training loss: {}", means.join(", "))));
        }
        if let Some(CalibrationReport { detection_count, incorrect_count }) = calibration {
            let text = match detection_count {
                0 => "not calibrated, since no held-out example was detected".to_owned(),
                _ => format!(
                    "calibrated on {detection_count} detections in augmented held-out song, \
                     {incorrect_count} of them incorrect"
                ),
            };
            facts.push(("confidence", text));
        }
        let (f1, reference_count) = (self.self_check.f1, self.self_check.reference_count);
        facts.push((
            "self-check",
            format!("event F1 {f1:.2} on {reference_count} training syllables"),
        ));
        facts
    }
}

impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.write_hmm_table(f)?;
        writeln!(f)?;
        for (method, log_likelihoods) in [
            ("Viterbi", &self.viterbi_log_likelihoods),
            ("Baum-Welch", &self.baum_welch_log_likelihoods),
        ] {
            for (iteration, value) in (1..).zip(log_likelihoods) {
                writeln!(
                    f,
                    "{method:<10} iteration {iteration:>2}: log-likelihood {value:.4} per frame"
                )?;
            }
        }
        writeln!(f)?;
        self.list_facts().iter().try_for_each(|(topic, text)| writeln!(f, "{topic:<11} {text}"))
    }
}
