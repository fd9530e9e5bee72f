//! Whether forecasts keep the correlations between variables.

use std::ops::Range;

use forecast::Prediction;

use crate::cases::{Case, Question, cases, future};
use crate::metrics::{OutlierFilter, correlation, mean};
use crate::{Correlations, Error, Sets, Study};

/// Two variables are compared only if they were measured together this often.
const FEWEST_CELLS: usize = 100;

/// Joint samples a case. The first stands in for the truth, to show what chance alone costs.
const SAMPLES: usize = 9;

/// One variable at one step: the truth, the median, and then each sample.
type Cell = [f64; 2 + SAMPLES];

/// Compares every pair of the model's targets, at the cells where both were measured.
pub fn correlations(study: &Study, sets: &Sets) -> Result<Option<Correlations>, Error> {
    let variables = cells(study, sets)?;
    let (mut pairs, mut by_chance) = (Vec::new(), Vec::new());
    for (index, first) in variables.iter().enumerate() {
        for second in &variables[..index] {
            let together: Vec<_> =
                first.iter().zip(second).filter(|(a, b)| !(a[0] + b[0]).is_nan()).collect();
            let pooled = |kinds: Range<usize>| {
                let points = together
                    .iter()
                    .flat_map(|(a, b)| kinds.clone().map(|kind| [a[kind], b[kind], 1.0]));
                correlation(&points.filter(|[a, b, _]| !(a + b).is_nan()).collect::<Vec<_>>())
            };
            let all @ [truth, medians, stand_in, samples] =
                [0..1, 1..2, 2..3, 3..2 + SAMPLES].map(pooled);
            if together.len() >= FEWEST_CELLS && all.iter().all(|value| value.is_finite()) {
                pairs.push([truth, medians, samples]);
                by_chance.push([stand_in, medians, samples]);
            }
        }
    }
    let (r2_of_medians, r2_of_samples, r2_ceiling) =
        (r2(&pairs, 1), r2(&pairs, 2), r2(&by_chance, 2));
    Ok((pairs.len() >= 3).then_some(Correlations {
        r2_of_medians,
        r2_of_samples,
        r2_ceiling,
        pairs,
    }))
}

/// How much of the first column's variance another column explains, with no line fitted.
fn r2(pairs: &[[f64; 3]], column: usize) -> f64 {
    let centre = mean(pairs.iter().map(|pair| pair[0]));
    let missed = mean(pairs.iter().map(|pair| (pair[column] - pair[0]).powi(2)));
    1.0 - missed / mean(pairs.iter().map(|pair| (pair[0] - centre).powi(2)))
}

/// For each target, its cells in every case, after the outlier filter.
fn cells(study: &Study, sets: &Sets) -> Result<Vec<Vec<Cell>>, Error> {
    let (schema, steps) = (study.model.schema(), study.task.steps(study.task.horizon) as usize);
    let ids: Vec<u32> = schema.targets().collect();
    let read = |case: &Case, answers: Vec<Prediction>| -> Vec<Vec<Cell>> {
        let cells = |(&id, own): (&u32, Prediction)| {
            let cell = |(step, truth): (usize, f64)| {
                std::array::from_fn(|kind| match kind {
                    0 => truth,
                    1 => own.distributions[step].quantile(0.5),
                    _ => own.samples[kind - 2][step],
                })
            };
            future(&case.window, id, steps).into_iter().enumerate().map(cell).collect()
        };
        ids.iter().zip(answers).map(cells).collect()
    };
    let samples = study.samples_for(study.model).max(SAMPLES as u32);
    let question = Question { ids: &ids, anonymous: None, steps, samples, seed: study.seed };
    let cases = cases(study.task, schema, &sets.scored, None)?;
    let answers = question.ask(study.model, &cases, |_, _| {}, read)?;
    let filtered = |variable: usize| {
        let cells = || answers.iter().flatten().flat_map(|case| &case[variable]);
        let truths: Vec<f64> =
            cells().map(|cell| cell[0]).filter(|truth| !truth.is_nan()).collect();
        let filter = OutlierFilter::fit(&truths);
        cells().map(|cell| cell.map(|value| filter.apply(value))).collect()
    };
    Ok((0..ids.len()).map(filtered).collect())
}
