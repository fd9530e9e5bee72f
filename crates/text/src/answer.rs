//! The JSON answer: each variable's values as strings, in the order asked.

use std::collections::HashMap;

use forecast::{Schema, Window};
use record::catalogue;

/// No value has more digits than this before its point.
const LARGEST: f64 = 999_999_999.0;

/// A numeric variable, as text has it.
#[derive(Clone, Debug, PartialEq)]
pub struct Variable {
    pub id: u32,
    pub name: String,
    pub decimals: u8,
    /// The lowest and the highest that it can be.
    pub limits: [f64; 2],
    /// The standard deviation of its values, or a guess at it.
    pub spread: f64,
}

impl Variable {
    /// One of the model's own.
    pub fn known(schema: &Schema, id: u32) -> Option<Self> {
        let channel = schema.channel(id)?;
        let (name, spread) = (channel.variable.clone(), channel.spread()?);
        let limits = limits(&name, &channel.extremes()?);
        Some(Self { id, name, decimals: channel.decimals, limits, spread })
    }

    /// The anonymous variable of a window.
    pub fn unknown(name: &str, window: &Window) -> Self {
        let id = forecast::ANONYMOUS;
        let values: Vec<f64> = window.past(id).map(|cell| cell.value).collect();
        let (decimals, limits) = (forecast::decimals(name, &values), limits(name, &values));
        Self { id, name: name.into(), decimals, limits, spread: 0.1 * largest(&values) }
    }

    pub fn spell(&self, value: f64) -> String {
        format!("{:.*}", usize::from(self.decimals), catalogue::round(value, self.decimals))
    }
}

fn largest(values: &[f64]) -> f64 {
    values.iter().fold(1.0, |peak, value| value.abs().max(peak))
}

/// What the catalogue allows. Otherwise ten times the largest of `values`, and below zero only if
/// one of them is.
fn limits(name: &str, values: &[f64]) -> [f64; 2] {
    let (reach, signed) = (10.0 * largest(values), values.iter().any(|&value| value < 0.0));
    let listed = catalogue().get(name).and_then(|entry| entry.limits);
    listed
        .unwrap_or([if signed { -reach } else { 0.0 }, reach])
        .map(|end| end.clamp(-LARGEST, LARGEST))
}

/// The steps at which each variable is asked for. Each has at least one.
#[derive(Clone, Debug)]
pub struct Form(pub Vec<(Variable, Vec<i32>)>);

impl Form {
    /// The variable of each value, in order.
    pub fn slots(&self) -> impl Iterator<Item = &Variable> {
        self.0.iter().flat_map(|(variable, steps)| steps.iter().map(move |_| variable))
    }

    /// The fixed text before each value, and then that after the last.
    pub fn joints(&self) -> Vec<String> {
        let mut joints = Vec::new();
        for (variable, steps) in &self.0 {
            let start = if joints.is_empty() { "{" } else { "\"]," };
            joints.push(format!("{start}{}:[\"", quoted(&variable.name)));
            joints.extend(steps[1..].iter().map(|_| "\",\"".to_owned()));
        }
        joints.push("\"]}".into());
        joints
    }

    pub fn write(&self, values: &[f64]) -> String {
        let spelled = self.slots().zip(values).map(|(variable, &value)| variable.spell(value));
        let spelled = spelled.chain([String::new()]);
        self.joints().into_iter().zip(spelled).flat_map(<[String; 2]>::from).collect()
    }

    /// The values in an answer, if it is JSON of this form.
    pub fn read(&self, answer: &str) -> Option<Vec<f64>> {
        let lists: HashMap<String, Vec<String>> = serde_json::from_str(answer).ok()?;
        let mut values = Vec::new();
        for (variable, steps) in &self.0 {
            let list = lists.get(&variable.name).filter(|list| list.len() == steps.len())?;
            values.extend(list.iter().map(|text| text.parse().ok()).collect::<Option<Vec<f64>>>()?);
        }
        Some(values)
    }
}

/// A name as a JSON string. Its angle and square brackets are escaped, as special tokens have them.
pub fn quoted(name: &str) -> String {
    serde_json::Value::from(name).to_string().replace('<', "\\u003c").replace('[', "\\u005b")
}
