//! The fitted baselines: linear regression and gradient-boosted trees, on summaries of a history.

use forecast::Window;
use forust_ml::gradientbooster::GrowPolicy;
use forust_ml::objective::ObjectiveType;
use forust_ml::{GradientBooster, Matrix};
use record::Sex;

use crate::Error;
use crate::cases::Case;
use crate::metrics::{mean, mean_and_deviation};

/// How many of the most common inputs are summarised, and how many of the target's own steps are
/// given as they are.
const INPUTS: u32 = 48;
const LAGS: i32 = 24;

/// One variable's training and scored cases. Truths are by case and step, with NaN for none.
pub struct Problem {
    training: Vec<Vec<f64>>,
    scored: Vec<Vec<f64>>,
    /// The case, the step and the truth of each observed training cell.
    cells: Vec<(usize, usize, f64)>,
    steps: usize,
}

/// Age, sex, the target's recent past, and each input's last, mean, least and greatest value.
/// A category counts as 1, and what is missing as NaN.
fn features(window: &Window, target: u32) -> Vec<f64> {
    let sex = window.sex.map_or(f64::NAN, |sex| f64::from(sex == Sex::Male));
    let mut features = vec![window.age.unwrap_or(f64::NAN), sex];
    let since = |first: i32, last: i32| {
        mean(
            window
                .past(target)
                .filter(|cell| (first..=last).contains(&cell.step))
                .map(|cell| cell.value),
        )
    };
    features.extend(
        (0..LAGS).map(|lag| since(-lag, -lag)).chain([3, 6, 12].map(|steps| since(1 - steps, 0))),
    );
    for id in (0..=INPUTS).chain((target > INPUTS).then_some(target)) {
        let values =
            || window.past(id).map(|cell| if cell.value.is_nan() { 1.0 } else { cell.value });
        let (least, greatest) =
            (values().fold(f64::NAN, f64::min), values().fold(f64::NAN, f64::max));
        features.extend([
            values().next_back().unwrap_or(f64::NAN),
            mean(values()),
            least,
            greatest,
        ]);
        features.push(f64::from(least.is_nan()));
    }
    features
}

impl Problem {
    pub fn new(target: u32, training: &[Case], truths: &[Vec<f64>], scored: &[Case]) -> Self {
        let describe = |cases: &[Case]| {
            cases.iter().map(|case| features(&case.window, target)).collect::<Vec<_>>()
        };
        let (mut training, mut scored) = (describe(training), describe(scored));
        // Features that never vary would only cost time.
        let varies = |column: usize| {
            let mut known = training.iter().map(|row| row[column]).filter(|value| !value.is_nan());
            known.next().is_some_and(|first| known.any(|value| value != first))
        };
        let useful: Vec<usize> = (0..training[0].len()).filter(|&column| varies(column)).collect();
        training
            .iter_mut()
            .chain(&mut scored)
            .for_each(|row| *row = useful.iter().map(|&column| row[column]).collect());
        let cells = truths.iter().enumerate().flat_map(|(case, observed)| {
            observed.iter().enumerate().map(move |(step, &truth)| (case, step, truth))
        });
        Self {
            training,
            scored,
            cells: cells.filter(|cell| !cell.2.is_nan()).collect(),
            steps: truths[0].len(),
        }
    }

    /// With LightGBM's defaults, which is how the paper ran it: 100 trees of 31 leaves.
    pub fn boosted_trees(&self) -> Result<Vec<Vec<f64>>, Error> {
        let columns = self.training[0].len() + 1;
        let table = |rows: &[Vec<f64>], cells: &[(usize, usize, f64)]| -> Vec<f64> {
            let column = |column| {
                cells.iter().map(move |&(case, step, _)| {
                    rows[case].get(column).copied().unwrap_or(step as f64)
                })
            };
            (0..columns).flat_map(column).collect()
        };
        let mut trees = GradientBooster::default()
            .set_objective_type(ObjectiveType::SquaredLoss)
            .set_iterations(100)
            .set_learning_rate(0.1)
            .set_max_leaves(31)
            .set_max_depth(31)
            .set_min_leaf_weight(20.0);
        trees.grow_policy = GrowPolicy::LossGuide;
        let truths: Vec<f64> = self.cells.iter().map(|cell| cell.2).collect();
        trees.fit_unweighted(
            &Matrix::new(&table(&self.training, &self.cells), truths.len(), columns),
            &truths,
            None,
        )?;
        let asked: Vec<_> = (0..self.scored.len() * self.steps)
            .map(|cell| (cell / self.steps, cell % self.steps, 0.0))
            .collect();
        let forecasts =
            trees.predict(&Matrix::new(&table(&self.scored, &asked), asked.len(), columns), true);
        Ok(forecasts.chunks(self.steps).map(<[f64]>::to_vec).collect())
    }

    /// Ridge regression on standardised features, with a missing one at its mean, and an
    /// intercept for each step.
    pub fn linear_regression(&self) -> Vec<Vec<f64>> {
        let known = |column: usize| {
            self.training
                .iter()
                .map(|row| row[column])
                .filter(|value| !value.is_nan())
                .collect::<Vec<_>>()
        };
        let scales: Vec<(f64, f64)> =
            (0..self.training[0].len()).map(|column| mean_and_deviation(&known(column))).collect();
        let inputs = |row: &[f64], step: usize| -> Vec<f64> {
            let standard = |(value, (centre, spread)): (&f64, &(f64, f64))| {
                if value.is_nan() { 0.0 } else { ((value - centre) / spread).clamp(-5.0, 5.0) }
            };
            row.iter()
                .zip(&scales)
                .map(standard)
                .chain((0..self.steps).map(|other| f64::from(other == step)))
                .collect()
        };
        let (size, level) = (scales.len() + self.steps, mean(self.cells.iter().map(|cell| cell.2)));
        let mut equations: Vec<Vec<f64>> = (0..size)
            .map(|row| (0..=size).map(|column| f64::from(row == column)).collect())
            .collect();
        for &(case, step, truth) in &self.cells {
            let mut x = inputs(&self.training[case], step);
            x.push(truth - level);
            for (equation, factor) in
                equations.iter_mut().zip(&x).filter(|(_, factor)| **factor != 0.0)
            {
                equation.iter_mut().zip(&x).for_each(|(sum, value)| *sum += factor * value);
            }
        }
        let weights = solve(equations);
        let forecast = |row: &[f64], step| {
            level
                + inputs(row, step).iter().zip(&weights).map(|(x, weight)| x * weight).sum::<f64>()
        };
        self.scored
            .iter()
            .map(|row| (0..self.steps).map(|step| forecast(row, step)).collect())
            .collect()
    }
}

/// Solves positive definite equations, each its coefficients and then its right-hand side.
fn solve(mut equations: Vec<Vec<f64>>) -> Vec<f64> {
    for index in 0..equations.len() {
        let pivot: Vec<f64> =
            equations[index].iter().map(|value| value / equations[index][index]).collect();
        for equation in &mut equations {
            let factor = equation[index];
            equation.iter_mut().zip(&pivot).for_each(|(value, pivot)| *value -= factor * pivot);
        }
        equations[index] = pivot;
    }
    equations.iter().map(|equation| equation[equation.len() - 1]).collect()
}

#[cfg(test)]
mod tests {
    use forecast::Cell;

    use super::*;

    #[test]
    fn both_baselines_recover_a_simple_rule() {
        let case = |value: f64| {
            let history = vec![Cell { step: 0, id: 1, value }];
            Case {
                patient: 0,
                origin: 0.0,
                window: Window {
                    age: None,
                    sex: None,
                    history,
                    future: Vec::new(),
                    shortened: false,
                },
            }
        };
        let values: Vec<f64> = (0..2000).map(|index| f64::from(index % 10)).collect();
        let truths: Vec<Vec<f64>> =
            values.iter().map(|value| vec![2.0 * value, f64::NAN, 2.0 * value + 5.0]).collect();
        let problem = Problem::new(
            1,
            &values.into_iter().map(case).collect::<Vec<_>>(),
            &truths,
            &[case(7.0)],
        );
        for forecasts in [problem.linear_regression(), problem.boosted_trees().unwrap()] {
            assert!(
                (forecasts[0][0] - 14.0).abs() < 0.05 && (forecasts[0][2] - 19.0).abs() < 0.05,
                "{forecasts:?}"
            );
        }
    }
}
