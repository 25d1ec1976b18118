//! Compares networks by the sequences that they accept and the weight of each step, since the
//! numbering of nodes is arbitrary.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::path::Path;

use ortolan::grammar::WordNetwork;

use super::GoldenCase;

/// The best log probability of each active node. `None` is a virtual node before the start and
/// after the end.
type NodeWeights = BTreeMap<Option<usize>, f64>;

/// Returns the nodes that each next word leads to from `active_nodes`. The empty word is the end of the
/// sequence.
fn find_word_transitions<'a>(
    network: &'a WordNetwork,
    active_nodes: &NodeWeights,
) -> BTreeMap<&'a str, NodeWeights> {
    let best = active_nodes.values().copied().fold(f64::NEG_INFINITY, f64::max);
    let mut pending: Vec<_> =
        active_nodes.iter().map(|(node, weight)| (*node, weight - best)).collect();
    let mut transitions = BTreeMap::<&str, NodeWeights>::new();
    while let Some((from, weight)) = pending.pop() {
        let arcs = network.arcs.iter().filter(|arc| Some(arc.from) == from);
        let mut next: Vec<_> =
            arcs.map(|arc| (Some(arc.to), f64::from(arc.log_probability))).collect();
        next.extend(from.is_none().then_some((Some(network.start), 0.0)));
        next.extend((from == Some(network.end)).then_some((None, 0.0)));
        for (to, arc_weight) in next {
            let Some(word) = to.map_or(Some(""), |node| network.nodes[node].as_deref()) else {
                pending.push((to, weight + arc_weight));
                continue;
            };
            let best_weight =
                transitions.entry(word).or_default().entry(to).or_insert(f64::NEG_INFINITY);
            *best_weight = best_weight.max(weight + arc_weight);
        }
    }
    transitions
}

pub fn compare_files(case: &mut GoldenCase, actual: &Path, expected: &Path) {
    let networks = [actual, expected].map(|path| WordNetwork::read_slf(path).unwrap());
    let start = NodeWeights::from([(None, 0.0)]);
    let mut pending = VecDeque::from([(String::new(), [start.clone(), start])]);
    let mut seen = BTreeSet::new();
    while let Some((words, active_nodes)) = pending.pop_front() {
        let [actual, expected] =
            [0, 1].map(|side| find_word_transitions(&networks[side], &active_nodes[side]));
        if !case.check_equal(
            &format!("the successors of `{words}`"),
            Vec::from_iter(actual.keys()),
            Vec::from_iter(expected.keys()),
        ) {
            return;
        }
        for ((word, actual), expected) in actual.into_iter().zip(expected.into_values()) {
            let best = |active_nodes: &NodeWeights| {
                active_nodes.values().copied().fold(f64::NEG_INFINITY, f64::max)
            };
            // HTK writes two decimals, and a step through a back-off node takes two arcs.
            case.record_difference(
                "log probability of a step",
                best(&actual) - best(&expected),
                0.011,
            );
            let nodes = [&actual, &expected]
                .map(|active_nodes| Vec::from_iter(active_nodes.keys().copied()));
            if !word.is_empty() && seen.insert(nodes) {
                pending.push_back((format!("{words} {word}"), [actual, expected]));
            }
        }
    }
}
