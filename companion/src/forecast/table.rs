//! The tables that `wardcast forecast` can write.

use protocol::forecast::{Chance, Forecast, Importance, Series};
use protocol::table::{FORECAST_COLUMNS, figure, spelling};
use record::catalogue::Conversion;
use record::{Clock, Cohort};

use super::threshold::Threshold;

#[derive(clap::ValueEnum, Clone, Copy, Debug, PartialEq, Eq)]
pub enum Show {
    /// The median and the 50% and 90% bands
    Bands,
    /// Sampled joint trajectories
    Samples,
    /// The chances of leaving the reference range, crossing a threshold, rising and falling
    Chances,
    /// How far the forecast moves without each input
    Inputs,
}

impl Show {
    pub fn columns(self) -> &'static [&'static str] {
        match self {
            Self::Bands => &FORECAST_COLUMNS,
            Self::Samples => &["patient", "time", "variable", "value", "sample"],
            Self::Chances => &["patient", "variable", "event", "probability", "standard_error"],
            Self::Inputs => &["patient", "variable", "shift"],
        }
    }
}

/// What the model said of one history.
pub struct Answer {
    pub forecast: Forecast,
    pub inputs: Vec<Importance>,
}

/// The table has no column for units, so they go to standard error.
pub fn units(cohort: &Cohort, forecast: &Forecast) -> Option<String> {
    let unit = |series: &Series| {
        let own = cohort.spelling(&series.variable);
        let unit = own.and_then(|own| own.unit.as_deref()).unwrap_or(&series.unit);
        (!unit.is_empty())
            .then(|| format!("{} in {unit}", own.map_or(&series.variable, |own| &own.name)))
    };
    let units: Vec<String> = forecast.series.iter().filter_map(unit).collect();
    (!units.is_empty()).then(|| units.join(", "))
}

/// One patient's rows, with the input's own names, units and times.
pub fn rows(
    show: Show,
    thresholds: &[Threshold],
    cohort: &Cohort,
    clock: Clock,
    Answer { forecast, inputs }: &Answer,
) -> Vec<Vec<String>> {
    let spelled = |variable: &str| {
        let (name, conversion) = spelling(cohort, variable);
        (name.unwrap_or(variable).to_owned(), conversion)
    };
    let (patient, mut rows) = (|| forecast.patient.clone(), Vec::new());
    match show {
        Show::Bands => return forecast.rows(clock, cohort),
        Show::Inputs => rows.extend(inputs.iter().map(|input| {
            vec![patient(), spelled(&input.variable).0, format!("{:.4}", input.shift)]
        })),
        Show::Samples => {
            for series in &forecast.series {
                let (name, conversion) = spelled(&series.variable);
                for (number, sample) in (1u32..).zip(&series.samples) {
                    let row = |(&time, &value)| {
                        vec![
                            patient(),
                            clock.format(time),
                            name.clone(),
                            figure(value, conversion).to_string(),
                            number.to_string(),
                        ]
                    };
                    rows.extend(forecast.times.iter().zip(sample).map(row));
                }
            }
        }
        Show::Chances => {
            for series in &forecast.series {
                let (name, conversion) = spelled(&series.variable);
                for (event, chance) in chances(thresholds, series, conversion) {
                    let figures = chance.map(|chance| {
                        [chance.probability, chance.standard_error]
                            .map(|figure| format!("{figure:.3}"))
                    });
                    rows.push(
                        [patient(), name.clone(), event.into()]
                            .into_iter()
                            .chain(figures.unwrap_or_default())
                            .collect(),
                    );
                }
            }
        }
    }
    rows
}

fn chances<'a>(
    thresholds: &'a [Threshold],
    series: &Series,
    conversion: Conversion,
) -> Vec<(&'a str, Option<Chance>)> {
    let own = thresholds
        .iter()
        .filter(|threshold| forecast::same_variable(&threshold.variable, &series.variable));
    let own = own.map(|threshold| (threshold.text.as_str(), threshold.range(series, conversion)));
    let ranges = series
        .reference
        .map(|range| ("outside the reference range", Some(range)))
        .into_iter()
        .chain(own);
    let crossings = ranges
        .map(|(event, range)| (event, range.and_then(|range| series.chance_of_leaving(range))));
    crossings
        .chain([("rising", series.chance_of_rising()), ("falling", series.chance_of_falling())])
        .collect()
}
