//! The `--versus` option: a change to a history, to forecast beside the original.

use anyhow::{Result, anyhow, ensure};
use forecast::Schema;
use record::{Cohort, Timeline};

/// A new latest value for one variable, or its removal from the whole history.
#[derive(Clone, Debug)]
pub struct Edit {
    variable: String,
    value: String,
}

impl std::str::FromStr for Edit {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (variable, value) =
            text.split_once('=').ok_or("write it as VARIABLE=VALUE, or VARIABLE= to remove it")?;
        Ok(Self { variable: variable.trim().into(), value: value.trim().into() })
    }
}

impl Edit {
    /// Refuses a change that the model would not notice.
    pub fn check(&self, schema: &Schema) -> Result<()> {
        let known = schema
            .channels
            .iter()
            .filter(|channel| forecast::same_variable(&channel.variable, &self.variable));
        let known: Vec<&str> = known.map(|channel| channel.category.as_str()).collect();
        ensure!(!known.is_empty(), "--versus: the model does not read \"{}\"", self.variable);
        let free = self.value.is_empty() || schema.numeric(&self.variable).is_some();
        let listed = known.iter().any(|category| category.eq_ignore_ascii_case(&self.value));
        ensure!(free || listed, "--versus: {} can be {}", self.variable, known.join("; "));
        Ok(())
    }

    /// The history up to `origin`, changed. A number is in the input's unit.
    pub fn apply(&self, timeline: &Timeline, origin: f64, input: &Cohort) -> Result<Timeline> {
        let unit = input
            .spelling(&self.variable)
            .and_then(|spelling| spelling.unit.as_deref())
            .unwrap_or_default();
        let mut events = timeline.known_at(origin).events;
        let is_own =
            |event: &record::Event| forecast::same_variable(&event.variable, &self.variable);
        let latest = events.iter().rfind(|event| is_own(event)).map_or(origin, |event| event.known);
        events.retain(|event| !is_own(event) || (!self.value.is_empty() && event.known < latest));
        if !self.value.is_empty() {
            let new = record::read::finding(latest, &self.variable, &self.value, unit);
            events.extend(new.map_err(|cause| anyhow!("--versus: {cause}"))?);
        }
        Ok(Timeline::new(&timeline.patient, timeline.clock, events))
    }
}
