//! The shape of `data/chest-pain.toml`, which says what patients are like.

use std::{collections::BTreeMap, sync::LazyLock};

use serde::Deserialize;

/// Numbers by fact or by presentation.
pub(super) type Table = BTreeMap<String, f64>;

pub(super) static FIGURES: LazyLock<Figures> = LazyLock::new(|| {
    toml::from_str(include_str!("../../data/chest-pain.toml")).expect("the built-in file is valid")
});

#[derive(Deserialize)]
pub(super) struct Figures {
    pub typicality: Factor,
    pub risk: Factor,
    pub presentation: Vec<Presentation>,
    pub findings: Vec<Findings>,
    pub measure: Vec<Measure>,
    pub troponin: Troponin,
    pub report: Vec<Report>,
    pub disposition: Report,
}

/// A hidden normal variable that several findings share.
#[derive(Deserialize)]
pub(super) struct Factor {
    pub spread: f64,
    #[serde(default)]
    pub shift: Table,
}

/// One form that a diagnosis takes.
#[derive(Deserialize)]
pub(super) struct Presentation {
    pub key: String,
    pub family: Option<String>,
    pub diagnosis: String,
    pub icd9: String,
    pub icd10: String,
    pub general: f64,
    pub enriched: f64,
    pub age: [f64; 2],
    pub male: f64,
    #[serde(default)]
    pub resembles: Table,
}

/// A percentage or a median that depends on the patient.
#[derive(Deserialize)]
pub(super) struct Figure {
    pub name: String,
    pub by: Table,
    #[serde(default = "one")]
    pub per_decade: f64,
    #[serde(default)]
    pub given: Table,
}

impl Figure {
    pub fn usual(&self) -> f64 {
        self.by["other"]
    }

    pub fn of(&self, presentation: &Presentation) -> f64 {
        let mut keys = std::iter::once(&presentation.key).chain(&presentation.family);
        keys.find_map(|key| self.by.get(key).copied()).unwrap_or_else(|| self.usual())
    }
}

/// Findings that are each present or absent.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Findings {
    /// `None` for states that no row records.
    pub variable: Option<String>,
    pub shape: Option<Shape>,
    /// What is recorded when none is present.
    pub otherwise: Option<String>,
    pub values: Vec<Figure>,
}

/// What ties a group's findings together.
#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Shape {
    /// The shared risk factor.
    Clustered,
    /// The patient's typicality.
    Typical,
    /// Typicality, and the presentation that the patient resembles.
    Story,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Measure {
    pub median: Figure,
    pub test: Option<String>,
    #[serde(default)]
    pub offset: f64,
    #[serde(default = "one")]
    pub sign: f64,
    pub log_sd: f64,
    /// What multiplies `log_sd`.
    #[serde(default)]
    pub wider: Table,
    #[serde(default)]
    pub decimals: u8,
    pub limits: [f64; 2],
    #[serde(default)]
    pub marks: Vec<Mark>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Mark {
    pub name: String,
    pub over: Option<f64>,
    pub under: Option<f64>,
}

#[derive(Deserialize)]
pub(super) struct Troponin {
    pub baseline: Figure,
    pub baseline_log_sd: f64,
    pub released: Figure,
    pub peak: Figure,
    pub peak_log_sd: f64,
    pub hours_to_peak: [f64; 2],
    pub half_life_hours: [f64; 2],
    pub kidney_power: f64,
    pub noise: [f64; 2],
    pub detection_limit: f64,
    pub first_draw_hours: f64,
}

/// A test that gives one of several values.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Report {
    pub test: String,
    pub otherwise: String,
    pub values: Vec<Figure>,
    #[serde(default)]
    pub unchanged: f64,
}

pub(super) fn one() -> f64 {
    1.0
}
