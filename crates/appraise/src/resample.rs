//! Intervals and paired tests, by resampling patients.

use crate::metrics::mean;

const RESAMPLES: u64 = 1000;

/// Resampling fewer patients gives intervals that are too narrow, and p-values that are too small.
pub const FEWEST_RESAMPLED: usize = 20;

/// For each variable, each patient's scaled error, or NaN if the patient has none.
pub type Errors = Vec<Vec<f64>>;

/// The mean over variables of the mean over these patients.
pub fn score(errors: &Errors, patients: &[usize]) -> f64 {
    let known = |value: &f64| !value.is_nan();
    mean(
        errors
            .iter()
            .map(|by_patient| {
                mean(patients.iter().map(|&patient| by_patient[patient]).filter(known))
            })
            .filter(known),
    )
}

/// The score in each resample. Every method gets the same resamples, so their scores are paired.
/// There are none if a variable has too few patients.
pub fn resampled(errors: &Errors, patients: &[usize], seed: u64) -> Vec<f64> {
    let measured = |errors: &Vec<f64>| errors.iter().filter(|error| !error.is_nan()).count();
    if errors.iter().any(|errors| measured(errors) < FEWEST_RESAMPLED) {
        return Vec::new();
    }
    let count = patients.len() as u64;
    let resample = |number| {
        let draw =
            |index| patients[(decoder::key(decoder::key(seed, number), index) % count) as usize];
        score(errors, &(0..count).map(draw).collect::<Vec<_>>())
    };
    (0..RESAMPLES).map(resample).collect()
}

/// The middle 95%, if there are any values.
pub fn interval(mut values: Vec<f64>) -> Option<[f64; 2]> {
    values.sort_by(f64::total_cmp);
    let tail = values.len() / 40;
    Some([*values.get(tail)?, values[values.len() - 1 - tail]])
}

/// The two-sided p-value for "no difference", from resampled differences.
pub fn p_value(differences: &[f64]) -> Option<f64> {
    let side =
        |sign: f64| differences.iter().filter(|&difference| sign * difference >= 0.0).count();
    let p = 2.0 * (side(1.0).min(side(-1.0)) + 1) as f64 / (differences.len() + 1) as f64;
    (!differences.is_empty()).then_some(p.min(1.0))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_interval_is_two_standard_errors_wide_on_each_side() {
        let errors = vec![(0..400).map(|patient| f64::from(patient % 2)).collect()];
        let [low, high] = interval(resampled(&errors, &Vec::from_iter(0..400), 0)).unwrap();
        assert!((low - 0.451).abs() < 0.007 && (high - 0.549).abs() < 0.007, "{low} to {high}");
    }

    #[test]
    fn one_variable_with_too_few_patients_leaves_no_interval() {
        let rare = (0..40).map(|patient| if patient < 19 { 1.0 } else { f64::NAN });
        let scores = resampled(&vec![vec![1.0; 40], rare.collect()], &Vec::from_iter(0..40), 0);
        assert_eq!((p_value(&scores), interval(scores)), (None, None));
    }

    #[test]
    fn missing_patients_are_passed_over() {
        assert_eq!(score(&vec![vec![1.0, 3.0], vec![f64::NAN, 6.0]], &[0, 1]), 4.0);
    }

    #[test]
    fn p_values_count_the_rarer_side() {
        assert_eq!(p_value(&[[1.0; 97].as_slice(), &[-1.0; 2]].concat()), Some(0.06));
        assert_eq!(p_value(&[0.0; 9]), Some(1.0));
    }
}
