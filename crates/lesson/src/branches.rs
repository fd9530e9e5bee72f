//! Merges sampled continuations into a tree of the ways that a visit could go.

use protocol::pathway::{Continuation, Role, Sampled};

/// The most branches from one point. The rarer ones are counted but not drawn.
const MAX_CHILDREN: usize = 3;
/// A branch is drawn if at least this share of all samples takes it.
const MIN_SHARE: f64 = 0.04;

/// A step that some samples take after the same earlier steps.
#[derive(Clone, Debug, PartialEq)]
pub struct Branch {
    pub label: String,
    pub role: Role,
    /// How many samples take it.
    pub count: usize,
    /// The number of one of them, whose first `depth` events lead here.
    pub sample: u32,
    pub depth: usize,
    pub children: Vec<Branch>,
}

/// The likeliest branches, down to `max_depth` steps.
pub fn grow(samples: &[Continuation], max_depth: usize) -> Vec<Branch> {
    let min_count = (samples.len() as f64 * MIN_SHARE).ceil() as usize;
    split(samples.iter().collect(), 0, max_depth, min_count)
}

fn split(
    mut samples: Vec<&Continuation>,
    step: usize,
    max_depth: usize,
    min_count: usize,
) -> Vec<Branch> {
    samples.retain(|sample| step < max_depth.min(sample.events.len()));
    samples.sort_by_key(|sample| (&sample.events[step].label, sample.sample));
    let mut groups: Vec<_> =
        samples.chunk_by(|a, b| a.events[step].label == b.events[step].label).collect();
    groups.sort_by_key(|group| std::cmp::Reverse(group.len()));
    // The likeliest way on is always drawn, so that no path seems to end early.
    let drawn = groups
        .into_iter()
        .take(MAX_CHILDREN)
        .enumerate()
        .filter(|(rank, group)| *rank == 0 || group.len() >= min_count);
    let branch = |(_, group): (usize, &[&Continuation])| {
        let Sampled { label, role, .. } = &group[0].events[step];
        let children = split(group.to_vec(), step + 1, max_depth, min_count);
        Branch {
            label: label.clone(),
            role: *role,
            count: group.len(),
            sample: group[0].sample,
            depth: step + 1,
            children,
        }
    };
    drawn.map(branch).collect()
}

#[cfg(test)]
mod tests {
    use protocol::pathway::Ending;

    use super::*;

    #[test]
    fn samples_merge_while_they_agree_whatever_order_they_arrive_in() {
        let event = |label: char| {
            let (variable, value, unit) = Default::default();
            Sampled { label: label.into(), role: Role::Order, time: 0.0, variable, value, unit }
        };
        let sample = |(sample, path): (u32, &str)| Continuation {
            sample,
            events: path.chars().map(event).collect(),
            ending: Ending::Finished,
            outcomes: Vec::new(),
        };
        let mut samples: Vec<_> = (0..).zip(["x", "ab", "ac", "ac"]).map(sample).collect();
        let tree = grow(&samples, 2);
        let summary = |branches: &[Branch]| {
            Vec::from_iter(branches.iter().map(|b| format!("{}{}", b.label, b.count)))
        };
        assert_eq!(summary(&tree), ["a3", "x1"]);
        assert_eq!(summary(&tree[0].children), ["c2", "b1"]);
        samples.reverse();
        assert_eq!(grow(&samples, 2), tree);
    }
}
