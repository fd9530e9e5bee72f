//! `wardcast evaluate` for forecasters.

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use appraise::{Chances, Reliability, Report, Sets, Study};
use bundle::{Bundle, Kind};
use clap::ValueEnum;
use forecast::Forecaster;
use protocol::forecast::Request;
use record::spreadsheet_safe;

use crate::llm::checks;
use crate::terminal::say;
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
    /// Leave out the fitted baselines, the samples, the masking and the further checks
    #[arg(long)]
    quick: bool,
    /// Score only this many patients, drawn at random [default: all, or 200 for a text forecaster]
    #[arg(long, value_name = "COUNT", value_parser = clap::value_parser!(u32).range(1..))]
    patients: Option<u32>,
    /// Further checks [default: all that apply, or none with --quick]
    #[arg(long, value_delimiter = ',', value_name = "A,B")]
    checks: Vec<Check>,
}

#[derive(clap::ValueEnum, Clone, Copy, Debug, PartialEq, Eq)]
pub enum Check {
    /// Whether forecasts keep the correlations between variables
    Correlations,
    /// Whether the chances of crossing a threshold come true
    Chances,
    /// A text forecaster's base model, before it was fine-tuned
    Untuned,
    /// A text forecaster with 5 and with 25 slips of the keyboard in each prompt
    Misspelling,
    /// Whether its chat names the inputs that removing them finds
    Chat,
}

pub fn evaluate(args: &crate::evaluate::Args, bundle: &Bundle) -> Result<()> {
    let (options, device) = (&args.forecast, args.device.open()?);
    ensure!(
        args.samples.is_none_or(|samples| samples <= forecast::MOST_SAMPLES),
        forecast::Error::Samples(forecast::MOST_SAMPLES)
    );
    let is_text = bundle.header.kind == Kind::TextForecast;
    let applies = |check: &Check| is_text || matches!(check, Check::Correlations | Check::Chances);
    ensure!(options.checks.iter().all(applies), "only a text forecaster takes those --checks");
    let wanted = if options.checks.is_empty() && !options.quick {
        Check::value_variants()
    } else {
        &options.checks
    };
    let assistant = is_text.then(|| text::Assistant::load(bundle, &device)).transpose()?;
    let (model, variants) = match &assistant {
        Some(assistant) => {
            (assistant.forecaster.fork(), checks::variants(wanted, bundle, assistant, &device)?)
        }
        None => (Forecaster::load(bundle, &device)?, Vec::new()),
    };
    let mut task = match &args.task {
        Some(name) => super::parse(&task::open(name)?)?,
        None => model.schema().task.clone(),
    };
    if !options.variables.is_empty() {
        task.scored.clone_from(&options.variables);
    }
    let rival = |name: &String| {
        Ok((name.clone(), models::forecaster(&models::open_kind(name, Kind::Forecast)?, &device)?))
    };
    let outside = |path: &PathBuf| {
        let import = record::read::path(path, &record::read::Options::default())?;
        import.report.require_readable()?;
        Ok((path.display().to_string(), import.cohort.timelines))
    };
    let study = Study {
        task: &task,
        model: &model,
        rivals: &options.compare.iter().map(rival).collect::<Result<Vec<_>>>()?,
        outside: &options.forecasts.iter().map(outside).collect::<Result<Vec<_>>>()?,
        variants: &variants,
        most_patients: options
            .patients
            .map(|most| most as usize)
            .or(is_text.then_some(checks::PATIENTS)),
        split: args.split.into(),
        samples: args.samples.unwrap_or(Request::default().samples).max(1),
        seed: args.seed,
        quick: options.quick,
        correlations: wanted.contains(&Check::Correlations),
        chances: wanted.contains(&Check::Chances),
    };
    let sets = study.divide(super::followed(super::load(&args.data, &task)?))?;
    models::announce(model.card());
    let mut report = study.run(&sets, &|stage| say!("Scoring {stage}"))?;
    if let Some(assistant) = assistant.filter(|_| wanted.contains(&Check::Chat)) {
        say!("Scoring the chat");
        report.chat = Some(checks::chat(&assistant, &study, &sets, &device)?);
    }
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
        let interval = method.interval.map(|[low, high]| format!("{low:.3} to {high:.3}"));
        let p = method.p_value.filter(|_| index > 0).map(|p| format!("{p:.3}"));
        let [interval, p] = [interval, p].map(Option::unwrap_or_default);
        write!(out, "\n{:width$}  {:.4}  {interval:14} {p:>5}", method.name, method.scaled_mae)?;
        for variable in &report.variables {
            write!(
                out,
                "  {:>1$.4}",
                variable.methods[index].scaled_mae,
                variable.name.chars().count()
            )?;
        }
    }
    writeln!(out, "\n\n{}", super::report::caveats(report))?;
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
    if let Some(Chances { all, variables }) = &report.chances {
        let fifths = all.fifths.map(super::report::fifth).join(", ");
        writeln!(out, "Chances of crossing a threshold by fifths, and what happened: {fifths}")?;
        let gap = |one: &Reliability| format!("{} {:.1}", one.name, 100.0 * one.largest_gap());
        let gaps = Vec::from_iter([all].into_iter().chain(variables).map(gap));
        writeln!(out, "The largest gap in a fifth, in points: {}", gaps.join(", "))?;
    }
    Ok(report.chat.iter().try_for_each(|chat| writeln!(out, "{chat}"))?)
}
