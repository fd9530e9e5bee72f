//! Events and ranges in clinical words.

use record::{Event, Value, catalogue};

use crate::task::Variable;

/// `ECG: ST elevation`, or `Heart rate 112 /min`.
pub(crate) fn event(event: &Event) -> String {
    match &event.value {
        Value::None => event.variable.to_string(),
        Value::Category(text) => format!("{}: {text}", event.variable),
        number => with_unit(format!("{} {number}", event.variable), event.unit.as_deref()),
    }
}

fn with_unit(text: String, unit: Option<&str>) -> String {
    match unit {
        None | Some("") => text,
        Some("%") => text + "%",
        Some(unit) => format!("{text} {unit}"),
    }
}

/// The edges of one bin, of which the outermost are open.
pub(crate) fn ends(edges: &[f64], bin: usize) -> (Option<f64>, Option<f64>) {
    (bin.checked_sub(1).and_then(|below| edges.get(below)).copied(), edges.get(bin).copied())
}

/// A range that holds its lower end and not its upper. Values that come in steps of `decimals`
/// places are named up to the last one inside.
pub(crate) fn range(
    ends: (Option<f64>, Option<f64>),
    decimals: Option<u8>,
    unit: Option<&str>,
) -> String {
    let text = |text: String| with_unit(text, unit);
    match ends {
        (None, None) => "measured".into(),
        (None, Some(high)) => text(format!("under {high}")),
        (Some(low), None) => text(low.to_string()) + " or more",
        (Some(low), Some(high)) => {
            let scale = decimals.map(|decimals| 10f64.powi(decimals.into()));
            let last = scale.map_or(high, |scale| ((high * scale - 1e-6).ceil() - 1.0) / scale);
            text(if last > low { format!("{low} to {last}") } else { low.to_string() })
        }
    }
}

fn decimals(variable: &Variable) -> Option<u8> {
    catalogue().get(&variable.name).map(|entry| entry.decimals)
}

pub(crate) fn level(variable: &Variable, bin: usize) -> String {
    let ends = ends(variable.bins.as_deref().unwrap_or_default(), bin);
    format!("{} {}", variable.name, range(ends, decimals(variable), variable.unit.as_deref()))
}

pub(crate) fn change(variable: &Variable, bin: usize) -> String {
    let percent =
        |edge: Option<f64>| edge.filter(|edge| *edge < 0.0).map(|edge| (-100.0 * edge).round());
    let words = match ends(&variable.change, bin) {
        (low, Some(high)) if high <= 0.0 => match (percent(Some(high)), percent(low)) {
            (None, None) => "falls".into(),
            sizes => format!("falls by {}", range(sizes, None, Some("%"))),
        },
        (Some(low), high) if low > 0.0 => {
            let size = range((Some(low), high), decimals(variable), variable.unit.as_deref());
            format!("rises by {size}")
        }
        _ => "is steady".into(),
    };
    format!("{} {words}", variable.name)
}
