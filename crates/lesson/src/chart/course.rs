//! How the differential has moved from step to step.

use protocol::pathway::Prediction;

use super::{GRID, MUTED, SERIES, Scale, Svg, wrap};
use crate::{Table, words::percent};

const HEIGHT: f64 = 260.0;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Course {
    pub diagnoses: Vec<String>,
    /// Each step's name, and the probability of each diagnosis after it. A step that the model
    /// could not read has none, and is left blank.
    pub steps: Vec<(String, Vec<f64>)>,
}

impl Course {
    /// The course through the predictions of named steps, from before anything was known.
    pub fn new(
        diagnoses: Vec<String>,
        predictions: impl IntoIterator<Item = (String, Option<Prediction>)>,
    ) -> Self {
        let mut steps = vec![("Before".to_owned(), Vec::new())];
        for (name, prediction) in predictions {
            let mut differential = Vec::new();
            if let Some(prediction) = prediction {
                let line = |label: &String| {
                    prediction.differential.iter().find(|line| line.label == *label)
                };
                differential
                    .extend(diagnoses.iter().map_while(|label| Some(line(label)?.probability)));
                steps[0].1 = prediction.prior;
            }
            steps.push((name, differential));
        }
        Self { diagnoses, steps }
    }

    /// The index of each step that has a differential, and the probability of `diagnosis` there.
    fn path(&self, diagnosis: usize) -> impl Iterator<Item = (usize, f64)> {
        let steps = self.steps.iter().enumerate();
        steps.filter_map(move |(step, (_, differential))| {
            Some((step, *differential.get(diagnosis)?))
        })
    }

    fn latest(&self, diagnosis: usize) -> f64 {
        self.path(diagnosis).last().map_or(0.0, |(_, probability)| probability)
    }

    /// The diagnoses that have been likeliest at some step, in the model's order.
    fn leaders(&self) -> Vec<usize> {
        let peak = |&diagnosis: &usize| {
            let probabilities = self.path(diagnosis).map(|(_, probability)| probability);
            probabilities.fold(0.0, f64::max) + self.latest(diagnosis)
        };
        let mut leaders: Vec<_> = (0..self.diagnoses.len()).collect();
        leaders.sort_by(|a, b| peak(b).total_cmp(&peak(a)));
        leaders.truncate(SERIES.len());
        leaders.sort_unstable();
        leaders
    }

    pub fn svg(&self, width: f64) -> String {
        let label_width = (width * 0.25).clamp(112.0, 200.0);
        let (left, right, bottom) = (44.0, width - label_width - 8.0, HEIGHT - 44.0);
        let last = self.steps.len().saturating_sub(1) as f64;
        let (x, y) =
            (Scale::new([0.0, last], [left, right]), Scale::new([0.0, 1.0], [bottom, 10.0]));
        let mut svg = Svg::default();
        for share in [0.0, 0.25, 0.5, 0.75, 1.0] {
            svg.line([(left, y.at(share)), (right, y.at(share))], GRID, 1.0, "");
            svg.text((left - 7.0, y.at(share)), "end", MUTED, &format!("{}%", 100.0 * share));
        }
        let room = (right - left) / last.max(1.0);
        for (index, (name, _)) in self.steps.iter().enumerate() {
            // Where names will not fit, the steps go by the numbers that the case gives them.
            let lines = if room < 62.0 && index > 0 {
                vec![index.to_string()]
            } else {
                wrap(name, room.clamp(60.0, 90.0), 2)
            };
            for (row, line) in lines.iter().enumerate() {
                svg.text(
                    (x.at(index as f64), bottom + 16.0 + 15.0 * row as f64),
                    "middle",
                    MUTED,
                    line,
                );
            }
        }
        let mut labels = Vec::new();
        for (diagnosis, ink) in self.leaders().into_iter().zip(SERIES) {
            let points: Vec<_> =
                self.path(diagnosis).map(|(step, p)| (x.at(step as f64), y.at(p))).collect();
            svg.line(points.iter().copied(), ink, 2.4, "");
            points.iter().for_each(|&point| svg.dot(point, ink, true));
            labels.push((
                y.at(self.latest(diagnosis)),
                ink,
                wrap(&self.diagnoses[diagnosis], label_width, 2).join("\n"),
            ));
        }
        svg.direct_labels(right + 9.0, bottom, labels);
        svg.finish(width, HEIGHT, "img", "The probability of the leading diagnoses after each step")
    }

    pub fn table(&self) -> Table {
        let head =
            std::iter::once("Diagnosis").chain(self.steps.iter().map(|(name, _)| name.as_str()));
        let row = |(index, name): (usize, &String)| {
            let cell = |(_, differential): &(String, Vec<f64>)| {
                differential.get(index).copied().map(percent).unwrap_or_default()
            };
            std::iter::once(name.clone()).chain(self.steps.iter().map(cell)).collect()
        };
        Table::new(head, self.diagnoses.iter().enumerate().map(row))
    }
}
