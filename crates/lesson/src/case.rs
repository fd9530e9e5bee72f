//! One patient's story, told in stages.

use record::{Clock, Event, Timeline};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Case {
    pub title: String,
    /// The name of the model that reads it.
    pub model: String,
    /// Who or what wrote it.
    pub authorship: String,
    /// The true diagnosis, which no model is shown.
    pub diagnosis: String,
    pub teaching_points: Vec<String>,
    /// For the teacher only: never presented, and never put in a link.
    pub notes: String,
    /// The population that a pathway model assumes, if not its default.
    pub population: Option<String>,
    /// Where a forecast starts, if not at the last event.
    pub origin: Option<f64>,
    pub stages: Vec<Stage>,
    /// The clock of a patient from the user's own data, who is never saved or shared as a case.
    #[serde(skip)]
    pub(crate) imported: Option<Clock>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Stage {
    pub title: String,
    /// What the class is told, in words. The model sees only the findings.
    pub story: String,
    pub question: String,
    #[serde(with = "crate::file::rows")]
    pub findings: Vec<Event>,
}

impl Case {
    /// The start of a new case.
    pub fn blank(model: &str) -> Self {
        let stages = vec![Stage { title: "Arrival".into(), ..Stage::default() }];
        Self { title: "New case".into(), model: model.into(), stages, ..Self::default() }
    }

    pub fn from_import(timeline: Timeline, model: &str) -> Self {
        Self {
            title: format!("Patient {}", timeline.patient),
            model: model.into(),
            stages: vec![Stage {
                title: "Record".into(),
                findings: timeline.events,
                ..Stage::default()
            }],
            imported: Some(timeline.clock),
            ..Self::default()
        }
    }

    pub fn is_imported(&self) -> bool {
        self.imported.is_some()
    }

    pub fn clock(&self) -> Clock {
        self.imported.unwrap_or_default()
    }

    /// The title in a form fit for a URL or a file name.
    pub fn slug(&self) -> String {
        let words =
            self.title.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
        words.collect::<Vec<_>>().join("-").to_lowercase()
    }

    /// The findings of the stages up to `stage`, inclusive.
    pub fn timeline(&self, stage: usize) -> Timeline {
        let told = self.stages.iter().take(stage.saturating_add(1));
        Timeline::new("", self.clock(), told.flat_map(|stage| stage.findings.clone()).collect())
    }

    /// The time of the latest finding up to `stage`.
    pub fn time_at(&self, stage: usize) -> f64 {
        let told = self.stages.iter().take(stage.saturating_add(1));
        let times = told.flat_map(|stage| &stage.findings).map(|event| event.time);
        times.reduce(f64::max).unwrap_or(0.0)
    }

    /// Adds a finding to a stage. It takes the place of one that it would contradict.
    pub fn add(&mut self, stage: usize, event: Event) {
        let Some(Stage { findings, .. }) = self.stages.get_mut(stage) else { return };
        let is_normal = |event: &Event| event.value.as_category() == Some("normal");
        let is_rival = |other: &Event| {
            let is_excluded = event.excludes_others() || is_normal(&event) || is_normal(other);
            other.variable == event.variable
                && other.time == event.time
                && (is_excluded || other.value == event.value)
        };
        let place = findings.iter().position(is_rival);
        findings.retain(|other| !is_rival(other));
        let place =
            place.unwrap_or_else(|| findings.partition_point(|other| other.time <= event.time));
        findings.insert(place, event);
    }
}

#[cfg(test)]
mod tests {
    use record::Value;

    use super::*;

    #[test]
    fn a_new_value_replaces_its_rival_but_symptoms_add_up() {
        let mut case = Case::blank("chest-pain");
        for (variable, value) in [
            ("Heart rate", Value::Number(80.0)),
            ("Pain", Value::category("sharp")),
            ("Pain", Value::category("pleuritic")),
            ("Pain", Value::category("sharp")),
            ("Heart rate", Value::Number(120.0)),
            ("Exam", Value::category("normal")),
            ("Exam", Value::category("crackles")),
        ] {
            case.add(0, Event::new(0.0, variable, value));
        }
        let values: Vec<_> =
            case.timeline(0).events.iter().map(|event| event.value.to_string()).collect();
        assert_eq!(values, ["120", "sharp", "pleuritic", "crackles"]);
    }
}
