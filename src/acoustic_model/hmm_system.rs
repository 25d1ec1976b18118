//! The HMMs, lexicon and word network of a model, and their files in HTK's formats.

use std::ops::Range;
use std::path::Path;

use crate::Result;
use crate::features::FrontEnd;
use crate::grammar::{BACKGROUND, Lexicon, WordNetwork};
use crate::hmm::mmf::{self, Encoding};
use crate::hmm::{GraphOptions, ModelSet, StateGraph, TracebackLevel};

/// The HMMs, lexicon and word network that HTK's HVite needs to decode.
#[derive(Debug, Clone)]
pub(crate) struct HmmSystem {
    pub model_set: ModelSet,
    pub lexicon: Lexicon,
    pub network: WordNetwork,
}

impl HmmSystem {
    /// Reads `hmms.mmf`, `dict` and `network.slf` from `directory`.
    pub(crate) fn read(directory: &Path) -> Result<Self> {
        Ok(Self {
            model_set: mmf::read(&directory.join("hmms.mmf"))?,
            lexicon: Lexicon::read(&directory.join("dict"))?,
            network: WordNetwork::read_slf(&directory.join("network.slf"))?,
        })
    }

    /// Writes `hmms.mmf`, `hmmlist`, `dict` and `network.slf` into `directory`.
    pub(crate) fn write(&self, directory: &Path) -> Result<()> {
        mmf::write(&directory.join("hmms.mmf"), &self.model_set, Encoding::Text)?;
        mmf::write_list(
            &directory.join("hmmlist"),
            self.model_set.hmms.iter().map(|hmm| &*hmm.name),
        )?;
        self.lexicon.write(&directory.join("dict"))?;
        self.network.write_slf(&directory.join("network.slf"))
    }

    /// Expands `network`, whose arcs are already scaled, to a state graph that marks word ends.
    pub(crate) fn compile_graph(&self, network: &WordNetwork) -> Result<StateGraph> {
        let options =
            GraphOptions { traceback_level: TracebackLevel::Words, ..GraphOptions::default() };
        StateGraph::new(&self.model_set, network, &self.lexicon, &options)
    }
}

/// The parts of a recogniser on which its acoustic model depends.
#[derive(Debug, Clone, Copy)]
pub struct ModelContext<'a> {
    pub(crate) front_end: &'a FrontEnd,
    /// The syllable labels, without the reserved ones.
    pub(crate) labels: &'a [String],
    pub(crate) hmms: &'a HmmSystem,
}

impl ModelContext<'_> {
    /// Returns the state indices of each label's HMM, then those of the background's. This order
    /// is stable, whereas the indices change when the HMMs are written and read.
    pub(super) fn list_states(&self) -> Vec<usize> {
        let model_set = &self.hmms.model_set;
        let names = self.labels.iter().map(String::as_str).chain([BACKGROUND]);
        let hmms = names.filter_map(|name| model_set.find_hmm(name));
        hmms.flat_map(|hmm_index| model_set.hmms[hmm_index].states.iter().copied()).collect()
    }

    /// Returns for each label the positions of its states in [`Self::list_states`].
    pub(super) fn list_label_targets(&self) -> Vec<Range<usize>> {
        let (model_set, mut end) = (&self.hmms.model_set, 0);
        let hmms = self.labels.iter().filter_map(|label| model_set.find_hmm(label));
        let state_counts = hmms.map(|hmm_index| model_set.hmms[hmm_index].states.len());
        let advance = |state_count: usize| {
            end += state_count;
            end - state_count..end
        };
        state_counts.map(advance).collect()
    }

    /// Returns the position of each of `states` in [`Self::list_states`].
    pub(super) fn map_states_to_targets(&self, states: &[usize]) -> Vec<usize> {
        let mut targets = vec![0; self.hmms.model_set.states.len()];
        for (target, state) in self.list_states().into_iter().enumerate() {
            targets[state] = target;
        }
        states.iter().map(|&state| targets[state]).collect()
    }
}
