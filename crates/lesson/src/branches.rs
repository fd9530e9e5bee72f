//! Merges sampled continuations into a tree of the ways that a visit could go.

use protocol::pathway::{Continuation, Role, Sampled};
use record::{Event, Value, catalogue};

use crate::words;

/// The most branches from one point. The rarer ones are counted but not drawn.
const MAX_CHILDREN: usize = 3;
/// A branch is drawn if at least this share of all samples takes it.
const MIN_SHARE: f64 = 0.06;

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

/// The likeliest branches, down to `max_steps` steps.
pub fn grow(samples: &[Continuation], max_steps: usize) -> Vec<Branch> {
    let paths = Vec::from_iter(samples.iter().map(|sample| path(sample, max_steps)));
    let min_count = (samples.len() as f64 * MIN_SHARE).ceil() as usize;
    split(paths.iter().map(Vec::as_slice).collect(), MAX_CHILDREN, min_count)
}

/// One sample's steps. Measurements reported together are one step, named for what is abnormal:
/// told apart by their exact values, no two samples would go the same way.
fn path(sample: &Continuation, max_steps: usize) -> Vec<Branch> {
    let is_measured = |event: &Sampled| measurement(event).is_some();
    let groups =
        sample.events.chunk_by(|a, b| is_measured(a) && is_measured(b) && a.time == b.time);
    let mut depth = 0;
    let step = |group: &[Sampled]| {
        let flagged = |event: &Sampled| {
            Some(format!("{} {}", event.variable, words::flag(&measurement(event)?, None)?))
        };
        let label = match (group, Vec::from_iter(group.iter().filter_map(flagged))) {
            (_, abnormal) if !abnormal.is_empty() => abnormal.join(", "),
            ([only], _) if is_measured(only) => format!("{} normal", only.variable),
            ([only], _) => only.label.clone(),
            _ => "All normal".into(),
        };
        depth += group.len();
        Branch {
            label,
            role: group[0].role,
            count: 1,
            sample: sample.sample,
            depth,
            children: Vec::new(),
        }
    };
    groups.take(max_steps).map(step).collect()
}

/// The sampled event, if it is a number that has a reference range.
fn measurement(event: &Sampled) -> Option<Event> {
    catalogue().get(&event.variable)?.reference(None)?;
    let value = match event.value.strip_prefix('<') {
        Some(limit) => Value::Below(limit.parse().ok()?),
        None => Value::Number(event.value.parse().ok()?),
    };
    Some(Event::new(event.time, event.variable.as_str(), value))
}

/// The `least` likeliest ways on are drawn however rare, so that no path seems to end early.
fn split(mut paths: Vec<&[Branch]>, least: usize, min_count: usize) -> Vec<Branch> {
    paths.retain(|path| !path.is_empty());
    paths.sort_by_key(|path| (&path[0].label, path[0].sample));
    let mut groups = Vec::from_iter(paths.chunk_by(|a, b| a[0].label == b[0].label));
    groups.sort_by_key(|group| std::cmp::Reverse(group.len()));
    let common = groups.iter().take_while(|group| group.len() >= min_count).count();
    let branch = |group: &[&[Branch]]| {
        let children = split(group.iter().map(|path| &path[1..]).collect(), 1, min_count);
        Branch { count: group.len(), children, ..group[0][0].clone() }
    };
    groups.into_iter().take(common.clamp(least, MAX_CHILDREN)).map(branch).collect()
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

    #[test]
    fn a_panel_is_one_step_named_for_what_is_abnormal() {
        let result = |(variable, value): (&str, &str)| {
            let (label, unit) = Default::default();
            Sampled {
                label,
                role: Role::Result,
                time: 1.0,
                variable: variable.into(),
                value: value.into(),
                unit,
            }
        };
        let sample = |(sample, creatinine)| {
            let events = [("Creatinine", creatinine), ("Hemoglobin", "14")].map(result).into();
            Continuation { sample, events, ending: Ending::Finished, outcomes: Vec::new() }
        };
        let tree = grow(&[(0, "0.8"), (1, "1.1"), (2, "3")].map(sample), 3);
        let steps =
            Vec::from_iter(tree.iter().map(|step| (step.label.as_str(), step.count, step.depth)));
        assert_eq!(steps, [("All normal", 2, 2), ("Creatinine high", 1, 2)]);
    }
}
