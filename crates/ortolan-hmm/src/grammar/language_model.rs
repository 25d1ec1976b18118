//! The word networks of a syllable model's language model, and the weights that scale their arcs.

use serde::{Deserialize, Serialize};

use super::{BACKGROUND, WordNetwork, is_syllable};

/// The kind of language model that is estimated from the training labels.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum LanguageModelKind {
    /// A free loop: every label is equally probable after every other.
    Loop,
    /// A bigram with add-one-half smoothing.
    Bigram,
    /// An interpolated Witten-Bell n-gram with histories of up to three labels.
    Ngram,
}

/// The weights of the language model relative to the acoustic log-likelihoods.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct DecodingWeights {
    /// The factor on the log probability of each arc. It must be positive.
    pub language_scale: f32,
    /// The score added for each syllable, with the sign of HVite's `-p`.
    pub insertion_bonus: f32,
}

impl DecodingWeights {
    /// Returns `network` with these weights applied to its arcs, for a search or for HTK.
    #[doc(hidden)]
    pub fn scale_network(self, network: &WordNetwork) -> WordNetwork {
        self.map_arcs(network.clone(), |log_probability, bonus| {
            self.scale_arc(log_probability, bonus)
        })
    }

    /// Inverts [`Self::scale_network`], so that scaling the result restores every arc exactly.
    #[doc(hidden)]
    pub fn unscale_network(self, network: WordNetwork) -> WordNetwork {
        self.map_arcs(network, |score, bonus| {
            let estimate =
                ((f64::from(score) - f64::from(bonus)) / f64::from(self.language_scale)) as f32;
            // Scaling rounds twice, so the exact preimage can be a neighbour of the estimate.
            [estimate, estimate.next_up(), estimate.next_down()]
                .into_iter()
                .find(|&candidate| self.scale_arc(candidate, bonus) == score)
                .unwrap_or(estimate)
        })
    }

    fn scale_arc(self, log_probability: f32, bonus: f32) -> f32 {
        log_probability * self.language_scale + bonus
    }

    /// Replaces each arc's value by `map(value, insertion score of its destination)`.
    fn map_arcs(self, mut network: WordNetwork, map: impl Fn(f32, f32) -> f32) -> WordNetwork {
        for arc in &mut network.arcs {
            let bonus =
                if is_syllable(&network.nodes[arc.to]) { self.insertion_bonus } else { 0.0 };
            arc.log_probability = map(arc.log_probability, bonus);
        }
        network
    }
}

impl WordNetwork {
    /// Creates a loop over equally probable `labels` and the background.
    pub fn create_free_loop(labels: &[String]) -> Self {
        let mut network = Self::new();
        let (entry, exit) = (network.add_node(None), network.add_node(None));
        let words = labels.iter().map(|label| (label.as_str(), -(labels.len() as f32).ln()));
        for (word, log_probability) in words.chain([(BACKGROUND, 0.0)]) {
            let node = network.add_node(Some(word));
            network.add_arc(entry, node, log_probability);
            network.add_arc(node, exit, 0.0);
        }
        for (from, to) in [(network.start, entry), (exit, entry), (exit, network.end)] {
            network.add_arc(from, to, 0.0);
        }
        network
    }

    /// Turns the network of one song into that of any number of songs separated by background.
    ///
    /// All paths can return to the single background node, where their histories merge, so the
    /// partial traceback of a long recording stays bounded.
    #[must_use]
    pub fn into_song_loop(mut self) -> Self {
        let (song_start, song_end) = (self.start, self.end);
        let background = self.add_node(Some(BACKGROUND));
        (self.start, self.end) = (self.add_node(None), self.add_node(None));
        for (from, to) in [
            (self.start, song_start),
            (song_end, self.end),
            (song_end, background),
            (background, song_start),
            (self.start, background),
            (background, self.end),
        ] {
            self.add_arc(from, to, 0.0);
        }
        self
    }
}

#[cfg(test)]
mod tests {
    use rand::RngExt;

    use super::*;
    use crate::math::create_rng;

    #[test]
    fn insertion_score_applies_only_to_arcs_into_syllables() {
        let weights = DecodingWeights { language_scale: 6.0, insertion_bonus: -12.0 };
        let network =
            weights.scale_network(&WordNetwork::create_free_loop(&["a".into(), "b".into()]));
        for arc in &network.arcs {
            let is_label = is_syllable(&network.nodes[arc.to]);
            let expected = if is_label { -6.0 * 2.0_f32.ln() - 12.0 } else { 0.0 };
            assert_eq!(arc.log_probability, expected);
        }
    }

    #[test]
    fn unscaling_then_scaling_restores_every_arc_exactly() {
        let mut rng = create_rng(1);
        let mut network = WordNetwork::create_free_loop(&vec!["a".to_owned(); 200]);
        for _ in 0..100 {
            network.arcs.iter_mut().for_each(|arc| arc.log_probability = rng.random::<f32>().ln());
            let weights = DecodingWeights {
                language_scale: rng.random_range(0.01..30.0),
                insertion_bonus: rng.random_range(-30.0..30.0),
            };
            let scaled = weights.scale_network(&network);
            assert!(weights.scale_network(&weights.unscale_network(scaled.clone())) == scaled);
        }
    }
}
