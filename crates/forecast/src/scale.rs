//! Values as levels: 64 classes, evenly spaced in normal score, that all variables share.
//!
//! A level means the same for every variable (how unusual the value is, and on which side), so
//! they all learn from each other. A value that is common enough to span several levels, as a
//! saturation of 100% is, takes the one in their middle, and the others stay unused.

use serde::{Deserialize, Serialize};

use crate::distribution::{Distribution, Part};

pub const LEVELS: usize = 64;

/// The normal score of the highest level.
const EXTREME: f64 = 3.0;

/// The normal score at which `level` ends and the next begins.
fn upper_score(level: usize) -> f64 {
    EXTREME * ((2 * level + 1) as f64 / (LEVELS - 1) as f64 - 1.0)
}

/// The normal distribution function, to within 0.0002.
fn normal_cdf(z: f64) -> f64 {
    1.0 / (1.0 + (-z * (1.5976 + 0.070_566 * z * z)).exp())
}

/// The values that share a level.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
struct Bin {
    level: u8,
    /// Values above this belong to later bins.
    up_to: f64,
    /// The span that a forecast of this level is spread over.
    low: f64,
    high: f64,
    /// Its share of the training values.
    share: f32,
}

/// One variable's bins, in rising order.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Scale {
    bins: Vec<Bin>,
    /// The standard deviation.
    pub spread: f64,
}

fn mean_and_deviation(values: &[f64]) -> (f64, f64) {
    let count = values.len() as f64;
    let mean = values.iter().sum::<f64>() / count;
    (
        mean,
        (values.iter().map(|value| (value - mean).powi(2)).sum::<f64>() / (count - 1.0).max(1.0))
            .sqrt(),
    )
}

impl Scale {
    /// The scale of a variable's training values.
    pub fn fit(mut values: Vec<f64>) -> Self {
        values.sort_by(f64::total_cmp);
        let ends: Vec<f64> = (0..LEVELS - 1)
            .map(|level| normal_cdf(upper_score(level)) * values.len() as f64)
            .collect();
        // The level and the end of each run of values that share one.
        let (mut runs, mut done) = (Vec::<(usize, usize)>::new(), 0);
        for equal in values.chunk_by(|a, b| a == b) {
            let level = ends.partition_point(|&end| end < done as f64 + equal.len() as f64 / 2.0);
            done += equal.len();
            runs.pop_if(|(last, _)| *last == level);
            runs.push((level, done));
        }
        let mut start = 0;
        let bins = runs.into_iter().map(|(level, end)| {
            let own = &values[std::mem::replace(&mut start, end)..end];
            // The outermost bins reach to outliers, which a band should not.
            let trim = if own.len() == end || end == values.len() { own.len() / 10 } else { 0 };
            Bin {
                level: level as u8,
                up_to: values
                    .get(end)
                    .map_or(f64::MAX, |next| f64::midpoint(own[own.len() - 1], *next)),
                low: own[trim],
                high: own[own.len() - 1 - trim],
                share: own.len() as f32 / values.len() as f32,
            }
        });
        Self { bins: bins.collect(), spread: mean_and_deviation(&values).1 }
    }

    /// A scale from one patient's own values, for a variable that the model has no scale for.
    pub fn personal(values: &[f64], [lowest, highest]: [f64; 2]) -> Self {
        let (mean, deviation) = mean_and_deviation(values);
        let guess = if mean == 0.0 { 1.0 } else { 0.1 * mean.abs() };
        let spread = if values.len() >= 3 && deviation > 1e-6 * guess { deviation } else { guess };
        // The hyperbolic sine makes room for a future far outside a short history. The mean sits
        // in the middle of a level, so that "no change" can be said exactly.
        let centre = upper_score(LEVELS / 2) - EXTREME / (LEVELS - 1) as f64;
        let at = |score: f64| mean + spread * (score - centre).sinh();
        let bin = |level: usize| {
            let (low, high) = (
                at(upper_score(level) - 2.0 * EXTREME / (LEVELS - 1) as f64),
                at(upper_score(level)),
            );
            Bin {
                level: level as u8,
                up_to: high,
                low: low.clamp(lowest, highest),
                high: high.clamp(lowest, highest),
                share: 1.0,
            }
        };
        Self { bins: (0..LEVELS).map(bin).collect(), spread }
    }

    pub(crate) fn is_sound(&self) -> bool {
        self.bins.last().is_some_and(|last| usize::from(last.level) < LEVELS)
            && self.bins.is_sorted_by(|a, b| a.level < b.level)
    }

    pub fn level(&self, value: f64) -> u32 {
        let index = self.bins.partition_point(|bin| bin.up_to < value);
        self.bins[index.min(self.bins.len() - 1)].level.into()
    }

    /// The middle of a level's values.
    pub fn value(&self, level: u32) -> f64 {
        let index = self.bins.partition_point(|bin| u32::from(bin.level) < level);
        let bin = self.bins[index.min(self.bins.len() - 1)];
        f64::midpoint(bin.low, bin.high)
    }

    /// What is added to the logits: each level's log frequency, so that the model learns only
    /// how a patient differs from the population.
    pub fn prior(&self) -> [f32; LEVELS] {
        let mut prior = [f32::NEG_INFINITY; LEVELS];
        self.bins.iter().for_each(|bin| prior[usize::from(bin.level)] = bin.share.ln());
        prior
    }

    /// The distribution that these probabilities of the levels stand for.
    pub fn distribution(&self, probabilities: &[f32]) -> Distribution {
        let part = |bin: &Bin| Part {
            low: bin.low,
            high: bin.high,
            probability: probabilities[usize::from(bin.level)].into(),
        };
        Distribution { parts: self.bins.iter().map(part).collect() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn population(scale: &Scale) -> Distribution {
        scale.distribution(&decoder::softmax(&scale.prior(), None))
    }

    #[test]
    fn a_fitted_scale_gives_back_its_quantiles() {
        let scale = Scale::fit((0..10_000).map(f64::from).collect());
        assert_eq!([0.0, 4_990.0, 5_010.0, 1e9].map(|value| scale.level(value)), [0, 31, 32, 63]);
        for probability in [0.05, 0.3, 0.5, 0.95] {
            assert!(
                (population(&scale).quantile(probability) - 10_000.0 * probability).abs() < 2.0
            );
        }
    }

    #[test]
    fn common_values_keep_a_level_of_their_own() {
        let scale = Scale::fit([[98.0; 2].as_slice(), &[99.0; 3], &[100.0; 5]].concat());
        assert_eq!(
            [90.0, 98.4, 98.6, 100.0].map(|value| scale.value(scale.level(value))),
            [98.0, 98.0, 99.0, 100.0]
        );
        assert_eq!([0.1, 0.45, 0.9].map(|p| population(&scale).quantile(p)), [98.0, 99.0, 100.0]);
        let (below, up_to) = population(&scale).below_and_up_to(99.0);
        let certain = |value| {
            scale.distribution(
                &(0..64).map(|level| f32::from(level == scale.level(value))).collect::<Vec<_>>(),
            )
        };
        assert_eq!(certain(98.0).distance(&certain(100.0)), 2.0);
        assert!((below - 0.2).abs() < 1e-6 && (up_to - 0.5).abs() < 1e-6);
    }

    #[test]
    fn a_personal_scale_centres_on_the_patient_and_stays_possible() {
        let scale = Scale::personal(&[1.0, 4.0, 7.0], [0.0, f64::MAX]);
        assert!((scale.value(scale.level(4.0)) - 4.0).abs() < 1e-9);
        assert_eq!((scale.value(0), scale.spread), (0.0, 3.0));
        assert_eq!(Scale::personal(&[50.0], [0.0, 100.0]).spread, 5.0);
    }
}
