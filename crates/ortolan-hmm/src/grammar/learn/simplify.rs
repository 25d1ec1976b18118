//! Constructors of expressions that simplify the result without changing its language.

use crate::grammar::expression::Expression::{self, Choice, Optional, Repeat, Sequence};

/// Counts the labels, rule references and bracket pairs of `expression`; `<a>` counts as one.
pub(super) fn compute_size(expression: &Expression) -> usize {
    let child_size: usize = expression.children().iter().map(compute_size).sum();
    match expression {
        Sequence(_) => child_size,
        Repeat(child) if child.children().is_empty() => 1,
        Optional(child) if matches!(**child, Repeat(_)) => child_size,
        _ => child_size + 1,
    }
}

/// Returns the items of a sequence; any other expression is its own single item.
pub(super) fn get_items(expression: &Expression) -> &[Expression] {
    match expression {
        Sequence(items) => items,
        _ => std::slice::from_ref(expression),
    }
}

/// Builds the Kleene star `{expression}`.
pub(super) fn build_star(expression: Expression) -> Expression {
    match expression {
        Optional(child) | Repeat(child) => build_star(*child),
        _ => Optional(Box::new(Repeat(Box::new(expression)))),
    }
}

/// Concatenates `expressions`, rewriting `x {y x} y` as `<x y>`; `x` or `y` may be empty.
pub(super) fn build_sequence(expressions: impl IntoIterator<Item = Expression>) -> Expression {
    let mut items: Vec<Expression> =
        expressions.into_iter().flat_map(|child| get_items(&child).to_vec()).collect();
    while let Some((span, body)) =
        (0..items.len()).find_map(|index| find_unrolled_loop(&items, index))
    {
        let body = Sequence(body).unwrap_singleton();
        items.splice(span, [if matches!(body, Repeat(_)) { body } else { Repeat(Box::new(body)) }]);
    }
    Sequence(items).unwrap_singleton()
}

/// If `items[index]` is a `{...}` surrounded by one unrolled iteration, returns the index range of
/// both and the items of that iteration.
fn find_unrolled_loop(
    items: &[Expression],
    index: usize,
) -> Option<(std::ops::Range<usize>, Vec<Expression>)> {
    let Optional(repeat) = &items[index] else { return None };
    let Repeat(body) = repeat.as_ref() else { return None };
    let body = get_items(body);
    (0..=body.len()).find_map(|offset| {
        let (suffix, prefix) = body.split_at(offset);
        let is_match = items[..index].ends_with(prefix) && items[index + 1..].starts_with(suffix);
        is_match
            .then(|| (index - prefix.len()..index + 1 + suffix.len(), [prefix, suffix].concat()))
    })
}

/// Builds the union of `branches`, factoring out common prefixes and suffixes.
pub(super) fn build_choice(branches: impl IntoIterator<Item = Expression>) -> Expression {
    let mut alternatives = flatten_choices(branches.into_iter().collect());
    if let Some((merged_branches, merged)) =
        alternatives.iter().find_map(|branch| factor_optional_prefix(branch, &alternatives))
    {
        alternatives.retain(|branch| !merged_branches.contains(branch));
        alternatives.push(merged);
    }
    let is_nullable =
        alternatives.extract_if(.., |branch| *branch == Expression::EPSILON).count() > 0;
    alternatives.sort_by_cached_key(|branch| (branch.first_word().to_owned(), branch.clone()));
    alternatives.dedup();
    while let Some((earlier, later, merged)) = find_best_merge(&alternatives) {
        alternatives.remove(later);
        alternatives[earlier] = merged;
    }
    match (alternatives.is_empty(), is_nullable) {
        (true, _) => Expression::EPSILON,
        (false, true) => Optional(Box::new(Choice(alternatives).unwrap_singleton())),
        (false, false) => Choice(alternatives).unwrap_singleton(),
    }
}

/// Flattens nested choices, expanding `[x]` to the two alternatives `x` and epsilon.
fn flatten_choices(mut pending: Vec<Expression>) -> Vec<Expression> {
    let mut alternatives = Vec::new();
    while let Some(branch) = pending.pop() {
        match branch {
            Choice(branches) => pending.extend(branches),
            Optional(child) => pending.extend([*child, Expression::EPSILON]),
            _ => alternatives.push(branch),
        }
    }
    alternatives
}

/// If `branch` is `x (y | z)` and `branches` also contains `y` and `z`, returns those three
/// alternatives and their replacement `[x] (y | z)`.
fn factor_optional_prefix(
    branch: &Expression,
    branches: &[Expression],
) -> Option<(Vec<Expression>, Expression)> {
    let (last, prefix) = get_items(branch).split_last().filter(|(_, prefix)| !prefix.is_empty())?;
    let mut merged_branches = flatten_choices(vec![last.clone()]);
    (merged_branches.len() > 1
        && merged_branches.iter().all(|last_choice| branches.contains(last_choice)))
    .then(|| {
        merged_branches.push(branch.clone());
        let optional_prefix =
            build_choice([Sequence(prefix.to_vec()).unwrap_singleton(), Expression::EPSILON]);
        (merged_branches, build_sequence([optional_prefix, last.clone()]))
    })
}

/// Returns the indices of the two `branches` with the largest common prefix and suffix, and their
/// factored union.
fn find_best_merge(branches: &[Expression]) -> Option<(usize, usize, Expression)> {
    let measure_overlap = |earlier: usize, later: usize| {
        let (a, b) = (get_items(&branches[earlier]), get_items(&branches[later]));
        let prefix_length = a.iter().zip(b).take_while(|(a, b)| a == b).count();
        let tails = a[prefix_length..].iter().rev().zip(b[prefix_length..].iter().rev());
        let suffix_length = tails.take_while(|(a, b)| a == b).count();
        let saved_size: usize =
            a[..prefix_length].iter().chain(&a[a.len() - suffix_length..]).map(compute_size).sum();
        (saved_size, earlier, later, prefix_length, suffix_length)
    };
    let pairs =
        (0..branches.len()).flat_map(|later| (0..later).map(move |earlier| (earlier, later)));
    let (_, earlier, later, prefix_length, suffix_length) =
        pairs.map(|(a, b)| measure_overlap(a, b)).filter(|overlap| overlap.0 > 0).max()?;
    let (a, b) = (get_items(&branches[earlier]), get_items(&branches[later]));
    let middle = build_choice([a, b].map(|items| {
        Sequence(items[prefix_length..items.len() - suffix_length].to_vec()).unwrap_singleton()
    }));
    Some((
        earlier,
        later,
        build_sequence([&a[..prefix_length], &[middle], &a[a.len() - suffix_length..]].concat()),
    ))
}
