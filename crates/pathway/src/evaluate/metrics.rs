//! Perplexity, top-k accuracy, calibration and quartiles.

use serde::Serialize;

use crate::targets::Part;

const TOPS: [f64; 3] = [1.0, 5.0, 10.0];
const CALIBRATION_BINS: usize = 10;
/// Fewer visits give no calibration error and no quartiles.
pub const FEWEST_VISITS: usize = 2 * CALIBRATION_BINS;
/// Keeps a loss finite.
const LEAST_CHANCE: f64 = 1e-30;

/// How one prediction of a token turned out.
#[derive(Clone, Copy)]
pub(super) struct Guess {
    pub part: Part,
    loss: f64,
    /// Whether the truth was in each of [`TOPS`]. Ties count as if broken at random.
    hits: [f64; 3],
}

impl Guess {
    pub fn new(chances: &[f64], truth: u32, part: Part) -> Self {
        let of_truth = chances[truth as usize];
        let above = chances.iter().filter(|&&chance| chance > of_truth).count() as f64;
        let tied = chances.iter().filter(|&&chance| chance == of_truth).count() as f64;
        let hits = TOPS.map(|top| ((top - above) / tied).clamp(0.0, 1.0));
        Self { part, loss: -of_truth.max(LEAST_CHANCE).ln(), hits }
    }
}

#[derive(Clone, Copy, Debug, Serialize)]
pub struct Score {
    pub tokens: usize,
    pub loss: f64,
    pub perplexity: f64,
    pub top_1: f64,
    pub top_5: f64,
    pub top_10: f64,
}

impl Score {
    pub(super) fn of<'a>(guesses: impl Iterator<Item = &'a Guess> + Clone) -> Option<Self> {
        let tokens = guesses.clone().count();
        let mean =
            |of: &dyn Fn(&Guess) -> f64| guesses.clone().map(of).sum::<f64>() / tokens as f64;
        let loss = mean(&|guess| guess.loss);
        let [top_1, top_5, top_10] = [0, 1, 2].map(|top| mean(&|guess| guess.hits[top]));
        (tokens > 0).then(|| Self { tokens, loss, perplexity: loss.exp(), top_1, top_5, top_10 })
    }
}

/// How good the differentials at one stage were.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Calibration {
    pub visits: usize,
    pub accuracy: f64,
    pub log_loss: f64,
    /// The mean gap between the top label's chance and its accuracy, over ten equal-count bins.
    pub calibration_error: Option<f64>,
}

impl Calibration {
    pub(super) fn of<'a>(cases: impl Iterator<Item = (&'a [f64], usize)>) -> Option<Self> {
        let mut log_loss = 0.0;
        let mut tops = Vec::new();
        for (chances, truth) in cases {
            let top = chances.iter().copied().fold(0.0, f64::max);
            tops.push((top, f64::from(chances[truth] == top)));
            log_loss -= chances[truth].max(LEAST_CHANCE).ln();
        }
        tops.sort_by(|a, b| a.0.total_cmp(&b.0));
        let visits = tops.len();
        let edge = |bin: usize| bin * visits / CALIBRATION_BINS;
        let gap = |bin| {
            tops[edge(bin)..edge(bin + 1)].iter().map(|(top, hit)| top - hit).sum::<f64>().abs()
        };
        (visits > 0).then(|| Self {
            visits,
            accuracy: tops.iter().map(|(_, hit)| hit).sum::<f64>() / visits as f64,
            log_loss: log_loss / visits as f64,
            calibration_error: (visits >= FEWEST_VISITS)
                .then(|| (0..CALIBRATION_BINS).map(gap).sum::<f64>() / visits as f64),
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Quartiles {
    pub count: usize,
    pub q25: Option<f64>,
    pub median: f64,
    pub q75: Option<f64>,
}

impl Quartiles {
    pub(super) fn of(mut values: Vec<f64>) -> Option<Self> {
        values.sort_by(f64::total_cmp);
        let last = values.len().checked_sub(1)? as f64;
        let [q25, median, q75] = [0.25, 0.5, 0.75].map(|share: f64| {
            let at = share * last;
            let (low, high) = (values[at.floor() as usize], values[at.ceil() as usize]);
            low + (high - low) * at.fract()
        });
        let [q25, q75] = [q25, q75].map(|end| (values.len() >= FEWEST_VISITS).then_some(end));
        Some(Self { count: values.len(), q25, median, q75 })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_uniform_guess_has_the_vocabularys_size_as_its_perplexity() {
        let score = Score::of([Guess::new(&[0.05; 20], 3, Part::Result)].iter()).unwrap();
        assert!((score.perplexity - 20.0).abs() < 1e-9);
        assert_eq!([score.top_1, score.top_5, score.top_10], [0.05, 0.25, 0.5]);
    }

    #[test]
    fn calibration_error_sums_each_bins_gap() {
        // Ten cases at 0.6, all right, and ten at 0.9, all wrong.
        let cases = [(&[0.6, 0.4][..], 0), (&[0.9, 0.1][..], 1)];
        let found = Calibration::of(cases.into_iter().cycle().take(20)).unwrap();
        assert!((found.calibration_error.unwrap() - 0.65).abs() < 1e-9);
        assert!((found.log_loss - 1.406_705).abs() < 1e-6);
        assert_eq!(found.accuracy, 0.5);
        assert_eq!(Calibration::of(cases.into_iter()).unwrap().calibration_error, None);
    }

    #[test]
    fn quartiles_interpolate() {
        let expected = Quartiles { count: 20, q25: Some(1.75), median: 3.0, q75: Some(5.0) };
        assert_eq!(Quartiles::of([8.0, 1.0, 4.0, 2.0].repeat(5)), Some(expected));
        let few = Quartiles { count: 4, q25: None, median: 3.0, q75: None };
        assert_eq!(Quartiles::of(vec![8.0, 1.0, 4.0, 2.0]), Some(few));
        assert_eq!(Quartiles::of(Vec::new()), None);
    }
}
