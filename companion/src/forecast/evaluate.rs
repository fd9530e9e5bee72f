//! `wardcast evaluate` for forecasters.

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use appraise::{Report, Sets, Study};
use bundle::{Bundle, Kind};
use forecast::Forecaster;
use protocol::forecast::Request;
use record::read::Import;
use record::{Event, Value, catalogue, spreadsheet_safe};

use crate::{models, output, task};

#[derive(clap::Args, Debug)]
#[group(id = "forecast")]
pub struct EvaluateArgs {
    /// Another model to score on the same patients
    #[arg(long, value_name = "MODEL")]
    compare: Vec<String>,
    /// Forecasts made elsewhere, with the columns patient, time, variable and value
    #[arg(long, value_name = "FILE")]
    forecasts: Vec<PathBuf>,
    /// The variables to score, in place of the task's
    #[arg(long, value_delimiter = ',', value_name = "A,B")]
    variables: Vec<String>,
    /// Leave out the fitted baselines, the samples, the masking and the correlations
    #[arg(long)]
    quick: bool,
}

pub fn evaluate(args: &crate::evaluate::Args, bundle: &Bundle) -> Result<()> {
    let (own, device) = (&args.forecast, args.device.open()?);
    let model = Forecaster::load(bundle, &device)?;
    let mut task = match &args.task {
        Some(name) => super::parse(&task::open(name)?)?,
        None => model.schema().task.clone(),
    };
    if !own.variables.is_empty() {
        task.scored.clone_from(&own.variables);
    }
    let rival = |name: &String| {
        Ok((name.clone(), Forecaster::load(&models::open_kind(name, Kind::Forecast)?, &device)?))
    };
    let outside = |path: &PathBuf| {
        let import = record::read::path(path, &record::read::Options::default())?;
        import.report.require_readable()?;
        Ok((path.display().to_string(), import.cohort.timelines))
    };
    let study = Study {
        task: &task,
        model: &model,
        rivals: &own.compare.iter().map(rival).collect::<Result<Vec<_>>>()?,
        outside: &own.forecasts.iter().map(outside).collect::<Result<Vec<_>>>()?,
        split: args.split.into(),
        samples: args.samples.unwrap_or(Request::default().samples).max(1),
        seed: args.seed,
        quick: own.quick,
    };
    let Import { mut cohort, report: read } = super::load(&args.data, &task)?;
    // Rows with a time and no values still show how long a patient was followed.
    for timeline in &mut cohort.timelines {
        let end = read.last_rows.get(&timeline.patient);
        timeline.events.extend(end.map(|&end| Event::new(end, catalogue::DISCHARGE, Value::None)));
    }
    let sets = study.divide(cohort.timelines)?;
    models::announce(model.card());
    let report = study.run(&sets, &|stage| eprintln!("Scoring {stage}"))?;
    if let Some(folder) = &args.output {
        write_folder(folder, &study, &sets, &report)?;
    }
    output::write(None, |out| {
        if args.json {
            Ok(writeln!(out, "{}", serde_json::to_string(&report)?)?)
        } else {
            summarise(out, &report)
        }
    })
}

fn write_folder(folder: &Path, study: &Study, sets: &Sets, report: &Report) -> Result<()> {
    std::fs::create_dir_all(folder).with_context(|| format!("cannot make {}", folder.display()))?;
    output::write(Some(&folder.join("report.json")), |out| {
        Ok(serde_json::to_writer_pretty(out, report)?)
    })?;
    output::write(Some(&folder.join("report.html")), |out| {
        Ok(write!(out, "{}", super::report::page(study, report)?)?)
    })?;
    output::write(Some(&folder.join("splits.csv")), |out| {
        let mut table = csv::Writer::from_writer(out);
        table.write_record(["patient", "split", "origin"])?;
        for (patient, (split, origins)) in &sets.assignments {
            for origin in origins.iter().map(String::as_str).chain(origins.is_empty().then_some(""))
            {
                table.serialize((spreadsheet_safe(patient), split, origin))?;
            }
        }
        Ok(table.flush()?)
    })
}

fn summarise(out: &mut dyn Write, report: &Report) -> Result<()> {
    let width = report.methods.iter().map(|method| method.name.chars().count()).max().unwrap_or(0);
    write!(
        out,
        "Scaled MAE on {} patients\n{:width$}    mean  95% interval       p",
        report.patients, ""
    )?;
    report.variables.iter().try_for_each(|variable| write!(out, "  {:>6}", variable.name))?;
    for (index, method) in report.methods.iter().enumerate() {
        let ([low, high], p) = (
            method.interval,
            if index == 0 { String::new() } else { format!("{:.3}", method.p_value) },
        );
        write!(
            out,
            "\n{:width$}  {:.4}  {low:.3} to {high:.3} {p:>5}",
            method.name, method.scaled_mae
        )?;
        for variable in &report.variables {
            write!(
                out,
                "  {:>1$.4}",
                variable.methods[index].scaled_mae,
                variable.name.chars().count()
            )?;
        }
    }
    writeln!(out, "\n")?;
    for variable in &report.variables {
        let [half, most] = [variable.calibration.coverage_50, variable.calibration.coverage_90]
            .map(|share| 100.0 * share);
        writeln!(out, "{}: the 50% and 90% bands cover {half:.1}% and {most:.1}%", variable.name)?;
    }
    if let Some(kept) = &report.correlations {
        writeln!(
            out,
            "Correlations are kept with R2 {:.3} by the medians and {:.3} by the samples; chance allows about {:.3}",
            kept.r2_of_medians, kept.r2_of_samples, kept.r2_ceiling
        )?;
    }
    Ok(())
}
