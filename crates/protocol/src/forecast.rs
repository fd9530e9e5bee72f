//! What a forecaster is asked, and what it answers.
//!
//! Times are on the patient's own clock, and values in the unit that each series names.

use std::collections::BTreeMap;

pub use record::catalogue::Range;
use serde::{Deserialize, Serialize};

/// The probabilities of the five quantiles in a [`Band`].
pub const QUANTILES: [f64; 5] = [0.05, 0.25, 0.5, 0.75, 0.95];

/// What a forecaster reads and forecasts. Its durations are in `time_unit`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Description {
    pub targets: Vec<String>,
    /// The unit of each numeric variable that it reads, targets included.
    pub units: BTreeMap<String, String>,
    /// The values that it knows of each other variable, such as a therapy. An event with no value
    /// has the empty one.
    pub categories: BTreeMap<String, Vec<String>>,
    /// In the plural, as in `hours`.
    pub time_unit: String,
    pub unit_hours: f64,
    pub step: f64,
    pub history: f64,
    pub horizon: f64,
    /// Whether it is a language model: slow, able to chat, and with bands that come from its samples.
    pub is_text: bool,
    /// How its task says that data is to be read.
    pub mapping: Option<record::read::Mapping>,
}

/// One forecast to make.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Request {
    /// The last moment that the model may see, inclusive. `None` is the patient's last event.
    pub at: Option<f64>,
    /// How far ahead to look, in the model's time unit. `None` is the model's own horizon.
    pub horizon: Option<f64>,
    /// What to forecast. Empty means each of the model's targets.
    pub variables: Vec<String>,
    /// How many joint trajectories to sample.
    pub samples: u32,
    pub seed: u64,
}

impl Default for Request {
    fn default() -> Self {
        Self { at: None, horizon: None, variables: Vec::new(), samples: 30, seed: 0 }
    }
}

/// One patient's forecast.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Forecast {
    pub patient: String,
    /// The moment that the forecast starts from.
    pub origin: f64,
    /// The moments that it covers.
    pub times: Vec<f64>,
    pub series: Vec<Series>,
    /// What the reader should know, such as a history with no measurements.
    pub notes: Vec<String>,
    /// What a text forecaster read.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub prompt: Option<String>,
}

/// The forecast of one variable.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Series {
    /// The model's name for the variable.
    pub variable: String,
    pub unit: String,
    /// Decimal places worth showing.
    pub decimals: u8,
    /// The reference range for this patient, where the catalogue has one.
    pub reference: Option<Range>,
    /// Whether the model was never trained to forecast this variable.
    pub zero_shot: bool,
    /// What was measured up to the origin, as (time, value).
    pub history: Vec<(f64, f64)>,
    /// What was measured after it, within the horizon. The model does not see this.
    pub observed: Vec<(f64, f64)>,
    /// One band for each of [`Forecast::times`].
    pub bands: Vec<Band>,
    /// Sampled trajectories, one value for each of [`Forecast::times`]. The same index in every
    /// series belongs to one joint sample.
    pub samples: Vec<Vec<f64>>,
}

/// The quantiles of one variable at one moment.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Band {
    pub q05: f64,
    pub q25: f64,
    pub median: f64,
    pub q75: f64,
    pub q95: f64,
}

/// A probability estimated from samples.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Chance {
    pub probability: f64,
    pub standard_error: f64,
}

impl Series {
    /// The chance that the variable is outside `range` at some moment of the horizon.
    pub fn chance_of_leaving(&self, range: Range) -> Option<Chance> {
        self.chance(|trajectory| trajectory.iter().any(|&value| range.excludes(value)))
    }

    /// The chance that the second half of the horizon averages higher than the first.
    pub fn chance_of_rising(&self) -> Option<Chance> {
        self.chance(|trajectory| drift(trajectory) > 0.0)
    }

    /// The chance that the second half of the horizon averages lower than the first.
    pub fn chance_of_falling(&self) -> Option<Chance> {
        self.chance(|trajectory| drift(trajectory) < 0.0)
    }

    /// The share of trajectories that pass `test`, or `None` before any has been sampled.
    fn chance(&self, test: impl Fn(&[f64]) -> bool) -> Option<Chance> {
        let count = self.samples.len() as f64;
        let hits = self.samples.iter().filter(|trajectory| test(trajectory)).count() as f64;
        // Agresti-Coull's error, which stays above zero when all samples agree.
        let centre = (hits + 2.0) / (count + 4.0);
        let standard_error = (centre * (1.0 - centre) / (count + 4.0)).sqrt();
        (count > 0.0).then(|| Chance { probability: hits / count, standard_error })
    }
}

fn drift(trajectory: &[f64]) -> f64 {
    let half = trajectory.len() / 2;
    trajectory[trajectory.len() - half..].iter().sum::<f64>()
        - trajectory[..half].iter().sum::<f64>()
}

/// How far the forecast moves when one input variable is taken out of the history.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Importance {
    pub variable: String,
    /// The mean shift of the forecast values, in standard deviations of each forecast variable.
    pub shift: f64,
}
