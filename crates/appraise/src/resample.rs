//! Intervals and paired tests, by resampling patients.

use crate::metrics::mean;

const RESAMPLES: u64 = 1000;

/// For each variable, each patient's scaled error, or NaN if the patient has none.
pub type Errors = Vec<Vec<f64>>;

/// The mean over variables of the mean over these patients.
pub fn score(errors: &Errors, patients: &[usize]) -> f64 {
    let known = |value: &f64| !value.is_nan();
    mean(
        errors
            .iter()
            .map(|own| mean(patients.iter().map(|&patient| own[patient]).filter(known)))
            .filter(known),
    )
}

/// The score in each resample. Every method gets the same resamples, so their scores are paired.
pub fn resampled(errors: &Errors, patients: usize, seed: u64) -> Vec<f64> {
    let resample = |number| {
        let draw =
            |index| (decoder::key(decoder::key(seed, number), index) % patients as u64) as usize;
        score(errors, &(0..patients as u64).map(draw).collect::<Vec<_>>())
    };
    (0..RESAMPLES).map(resample).collect()
}

/// The middle 95%.
pub fn interval(mut values: Vec<f64>) -> [f64; 2] {
    values.sort_by(f64::total_cmp);
    [values[values.len() / 40], values[values.len() - 1 - values.len() / 40]]
}

/// The two-sided p-value for "no difference", from resampled differences.
pub fn p_value(differences: &[f64]) -> f64 {
    let side =
        |sign: f64| differences.iter().filter(|&difference| sign * difference >= 0.0).count();
    (2.0 * (side(1.0).min(side(-1.0)) + 1) as f64 / (differences.len() + 1) as f64).min(1.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_interval_is_two_standard_errors_wide_on_each_side() {
        let errors = vec![(0..400).map(|patient| f64::from(patient % 2)).collect()];
        let [low, high] = interval(resampled(&errors, 400, 0));
        assert!((low - 0.451).abs() < 0.007 && (high - 0.549).abs() < 0.007, "{low} to {high}");
    }

    #[test]
    fn missing_patients_are_passed_over() {
        assert_eq!(score(&vec![vec![1.0, 3.0], vec![f64::NAN, 6.0]], &[0, 1]), 4.0);
    }

    #[test]
    fn p_values_count_the_rarer_side() {
        assert_eq!(p_value(&[[1.0; 97].as_slice(), &[-1.0; 2]].concat()), 0.06);
        assert_eq!(p_value(&[0.0; 9]), 1.0);
    }
}
