//! Whether forecasts keep the correlations between variables.

use forecast::Prediction;
use protocol::forecast::Request;

use crate::cases::{Case, Question, cases, future};
use crate::metrics::{OutlierFilter, correlation, mean};
use crate::{Correlations, Error, Sets, Study};

/// Two variables are compared only if they were measured together this often.
const FEWEST_CELLS: usize = 100;

/// Compares every pair of the model's targets, at the cells where both were measured.
pub fn correlations(study: &Study, sets: &Sets) -> Result<Option<Correlations>, Error> {
    let (schema, steps) = (study.model.schema(), study.task.steps(study.task.horizon) as usize);
    let ids: Vec<u32> = schema.targets().collect();
    let request = Request { samples: 1, seed: study.seed, ..Request::default() };
    // For each variable and step: the truth, the median and one joint sample.
    let read = |case: &Case, answers: Vec<Prediction>| -> Vec<Vec<[f64; 3]>> {
        let cells = |(&id, own): (&u32, Prediction)| {
            let cell = |(step, truth): (usize, f64)| {
                [truth, own.distributions[step].quantile(0.5), own.samples[0][step]]
            };
            future(&case.window, id, steps).into_iter().enumerate().map(cell).collect()
        };
        ids.iter().zip(answers).map(cells).collect()
    };
    let question = Question { ids: &ids, anonymous: None, steps, request };
    let answers = question.ask(
        study.model,
        &cases(study.task, schema, &sets.scored, None)?,
        |_, _| {},
        read,
    )?;
    let filtered = |variable: usize| -> Vec<[f64; 3]> {
        let cells = || answers.iter().flatten().flat_map(|case| &case[variable]);
        let filter = OutlierFilter::fit(
            &cells().map(|cell| cell[0]).filter(|truth| !truth.is_nan()).collect::<Vec<_>>(),
        );
        cells().map(|cell| cell.map(|value| filter.apply(value))).collect()
    };
    let variables: Vec<_> = (0..ids.len()).map(filtered).collect();

    let mut pairs = Vec::new();
    for (index, first) in variables.iter().enumerate() {
        for second in &variables[..index] {
            let together = || first.iter().zip(second).filter(|(a, b)| !(a[0] + b[0]).is_nan());
            let points = |kind: usize| {
                together()
                    .map(|(a, b)| [a[kind], b[kind], 1.0])
                    .filter(|[a, b, _]| !(a + b).is_nan())
                    .collect::<Vec<_>>()
            };
            let all = [0, 1, 2].map(|kind| correlation(&points(kind)));
            pairs.extend(
                (together().count() >= FEWEST_CELLS && all.iter().all(|value| value.is_finite()))
                    .then_some(all),
            );
        }
    }
    let r2 = |kind: usize| {
        let centre = mean(pairs.iter().map(|pair| pair[0]));
        1.0 - mean(pairs.iter().map(|pair| (pair[kind] - pair[0]).powi(2)))
            / mean(pairs.iter().map(|pair| (pair[0] - centre).powi(2)))
    };
    let (r2_of_medians, r2_of_samples) = (r2(1), r2(2));
    Ok((pairs.len() >= 3).then_some(Correlations { r2_of_medians, r2_of_samples, pairs }))
}
