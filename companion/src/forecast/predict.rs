//! `wardcast forecast`.

use std::path::PathBuf;

use anyhow::{Context, Result};
use bundle::Kind;
use forecast::Forecaster;
use protocol::forecast::{Chance, Forecast, Importance, Request, Series};
use protocol::table::{FORECAST_COLUMNS, figure, spelling};
use record::catalogue::Conversion;
use record::{Clock, Cohort, Timeline, spreadsheet_safe};

use super::threshold::Threshold;
use crate::device::{self, DeviceArgs};
use crate::inspect::DataArgs;
use crate::skipped::Skipped;
use crate::{models, output};

#[derive(clap::Args, Debug)]
#[command(after_help = "Example: wardcast forecast stay.csv --at 24 --variables O2Sat,Resp")]
pub struct Args {
    #[command(flatten)]
    data: DataArgs,
    /// icu, lung-cancer, alzheimers, or a bundle's path
    #[arg(long, default_value = "icu")]
    model: String,
    /// The last moment that the model sees, inclusive [default: each patient's last event]
    #[arg(long, value_name = "TIME", allow_hyphen_values = true)]
    at: Option<String>,
    /// How far ahead to look, in the model's time unit [default: as far as it was trained to]
    #[arg(long)]
    horizon: Option<f64>,
    /// What to forecast [default: the model's targets]. Any other variable is zero-shot
    #[arg(long, value_delimiter = ',', value_name = "A,B")]
    variables: Vec<String>,
    /// Write to this file, and not to standard output
    #[arg(long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// What to write
    #[arg(long, default_value = "bands")]
    show: Show,
    /// With --show chances: a limit such as Creatinine>2, or Neutrophils<0.5x for half the last value
    #[arg(long, value_name = "LIMIT")]
    threshold: Vec<Threshold>,
    /// Write bands, samples and notes as JSON, one patient a line
    #[arg(long, conflicts_with = "show")]
    json: bool,
    /// How many trajectories to sample. The bands are exact, and need none
    #[arg(long, default_value_t = Request::default().samples, value_parser = clap::value_parser!(u32).range(1..))]
    samples: u32,
    #[arg(long, default_value_t = Request::default().seed)]
    seed: u64,
    #[command(flatten)]
    device: DeviceArgs,
}

#[derive(clap::ValueEnum, Clone, Copy, Debug, PartialEq, Eq)]
enum Show {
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
    fn columns(self) -> &'static [&'static str] {
        match self {
            Self::Bands => &FORECAST_COLUMNS,
            Self::Samples => &["patient", "time", "variable", "value", "sample"],
            Self::Chances => &["patient", "variable", "event", "probability", "standard_error"],
            Self::Inputs => &["patient", "variable", "shift"],
        }
    }
}

struct Answer {
    forecast: Forecast,
    inputs: Vec<Importance>,
}

pub fn run(args: &Args) -> Result<()> {
    anyhow::ensure!(
        args.threshold.is_empty() || args.show == Show::Chances,
        "--threshold needs --show chances"
    );
    let (device, bundle) = (args.device.open()?, models::open_kind(&args.model, Kind::Forecast)?);
    let forecaster = Forecaster::load(&bundle, &device)?;
    let cohort = super::load(&args.data, &forecaster.schema().task)?;
    models::announce(forecaster.card());

    let bar = output::progress_bar(cohort.timelines.len());
    let answers = device::map(
        &device,
        &cohort.timelines,
        || forecaster.fork(),
        |forecaster, timeline| {
            bar.inc(1);
            answer(args, forecaster, timeline)
        },
    );
    bar.finish_and_clear();

    let (mut skipped, mut answered) = (Skipped::default(), Vec::new());
    for (timeline, answer) in cohort.timelines.iter().zip(answers) {
        match answer {
            Ok(answer) => {
                answer
                    .forecast
                    .notes
                    .iter()
                    .for_each(|note| eprintln!("{}: {note}", timeline.patient));
                answered.push((timeline.clock, answer));
            }
            Err(error)
                if error.downcast_ref().is_some_and(forecast::Error::concerns_one_patient) =>
            {
                skipped.add(&timeline.patient, &error)
            }
            Err(error) => return Err(error),
        }
    }
    output::write(args.output.as_deref(), |out| {
        if args.json {
            return answered.iter().try_for_each(|(_, answer)| {
                Ok(writeln!(out, "{}", serde_json::to_string(&answer.forecast)?)?)
            });
        }
        let mut table = csv::Writer::from_writer(out);
        table.write_record(args.show.columns())?;
        for row in answered.iter().flat_map(|(clock, answer)| rows(args, &cohort, *clock, answer)) {
            table.write_record(row.iter().map(|cell| spreadsheet_safe(cell).into_owned()))?;
        }
        Ok(table.flush()?)
    })?;
    skipped.finish()
}

fn answer(args: &Args, forecaster: &mut Forecaster, timeline: &Timeline) -> Result<Answer> {
    let at = args.at.as_deref().map(|at| timeline.clock.parse(at)).transpose().context("--at")?;
    let sampled = args.json || matches!(args.show, Show::Samples | Show::Chances);
    let (samples, mut variables) = (if sampled { args.samples } else { 0 }, args.variables.clone());
    variables.extend(args.threshold.iter().map(|threshold| threshold.variable.clone()));
    let request = Request { at, horizon: args.horizon, variables, samples, seed: args.seed };
    let forecast = pollster::block_on(forecaster.forecast(timeline, &request))?;
    let inputs = (args.show == Show::Inputs)
        .then(|| pollster::block_on(forecaster.importance(timeline, &request)));
    Ok(Answer { forecast, inputs: inputs.transpose()?.unwrap_or_default() })
}

/// One patient's rows, with the input's own names, units and times.
fn rows(
    args: &Args,
    cohort: &Cohort,
    clock: Clock,
    Answer { forecast, inputs }: &Answer,
) -> Vec<Vec<String>> {
    let spelled = |variable: &str| {
        let (name, conversion) = spelling(cohort, variable);
        (name.unwrap_or(variable).to_owned(), conversion)
    };
    let (patient, mut rows) = (|| forecast.patient.clone(), Vec::new());
    match args.show {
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
                for (event, chance) in chances(&args.threshold, series, conversion) {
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
    let own = thresholds.iter().filter(|threshold| threshold.applies_to(&series.variable));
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
