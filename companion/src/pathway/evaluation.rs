//! The pathway half of `wardcast evaluate`.

use std::{
    io::{self, Write},
    path::{Path, PathBuf},
};

use anyhow::{Result, ensure};
use bundle::Bundle;
use decoder::Device;
use pathway::{
    Model,
    evaluate::{FEWEST_VISITS, Faults, Report, Score},
    task::Style,
};
use pollster::block_on;
use protocol::pathway::{Request, Sampling};
use record::{Split, Timeline, spreadsheet_safe};
use serde::Serialize;

use crate::terminal::say;
use crate::{device, evaluate::Args, output};

/// How many visits are sampled from each patient's start, when `--samples` asks for many.
const SAMPLES_PER_PATIENT: u32 = 20;
const MOST_SAMPLED_TOKENS: u32 = 128;

#[derive(clap::Args, Debug)]
#[group(id = "pathway")]
pub struct EvaluateArgs {
    /// Write an embedding of every patient in the cohort to this CSV file
    #[arg(long, value_name = "FILE")]
    embeddings: Option<PathBuf>,
}

#[derive(Serialize)]
struct Results<'a> {
    model: &'a str,
    learned_from: bundle::Patients,
    time_unit: &'a str,
    #[serde(flatten)]
    report: Report,
    faults_with_masks: Option<Faults>,
    faults_without_masks: Option<Faults>,
}

pub fn evaluate(args: &Args, bundle: &Bundle) -> Result<()> {
    let device = args.device.open()?;
    let model = Model::open(bundle, &device)?;
    // Another task gives the cohort and the split. The tokens are always the model's.
    let mut task = model.task().clone();
    if let Some(name) = &args.task {
        let other = super::parse(&crate::task::open(name)?)?;
        (task.cohort, task.split_seed) = (other.cohort, other.split_seed);
    }
    let samples = args.samples.unwrap_or(0);
    ensure!(
        samples == 0 || task.tokenizer == Style::Timed,
        "--samples needs a model with the timed tokenizer"
    );
    let timelines = super::cohort(&args.data, &task)?;
    if let Some(path) = &args.pathway.embeddings {
        embeddings(&model, &device, &timelines, path)?;
    }
    let split = |timeline: &Timeline| Split::of(&timeline.patient, task.split_seed);
    let (training, mut held_out): (Vec<_>, Vec<_>) =
        timelines.into_iter().partition(|it| split(it) == Split::Train);
    held_out.retain(|timeline| split(timeline) == args.split.into());
    ensure!(!held_out.is_empty(), "no patient falls in that split: more patients are needed");

    let scored =
        device::map(&device, &held_out, || model.fork(), |model, one| block_on(model.score(one)));
    let scored = scored.into_iter().collect::<Result<Vec<_>, _>>()?;
    let faults =
        (samples > 0).then(|| audit(&model, &device, &held_out, samples, args.seed)).transpose()?;
    let results = Results {
        model: &model.card().name,
        learned_from: model.card().learned_from,
        time_unit: task.time_unit.name(),
        report: model.report(&training, &held_out, &scored),
        faults_with_masks: faults.map(|[masked, _]| masked),
        faults_without_masks: faults.map(|[_, free]| free),
    };
    ensure!(
        results.report.visits > 0,
        "the model knows too few of these patients' events to score any visit"
    );
    let json =
        |out: &mut dyn Write| Ok(writeln!(out, "{}", serde_json::to_string_pretty(&results)?)?);
    if let Some(folder) = &args.output {
        output::write(Some(&folder.join("report.json")), json)?;
        output::write(Some(&folder.join("report.txt")), |out| Ok(text(out, &results)?))?;
    }
    output::write(None, |out| if args.json { json(out) } else { Ok(text(out, &results)?) })
}

fn embeddings(model: &Model, device: &Device, timelines: &[Timeline], path: &Path) -> Result<()> {
    let embed = |model: &mut Model, timeline: &Timeline| {
        // A record that ends in death is read up to just before it.
        let alive = timeline.death().map(|death| timeline.filtered(|event| event.known < death));
        block_on(model.embedding(alive.as_ref().unwrap_or(timeline), &Request::default()))
    };
    let embeddings = device::map(device, timelines, || model.fork(), embed);
    output::write(Some(path), |out| {
        let mut table = csv::Writer::from_writer(out);
        let columns = (0..model.task().model.width).map(|column| format!("e{column}"));
        table.write_record(["patient".to_owned()].into_iter().chain(columns))?;
        for (Timeline { patient, .. }, embedding) in timelines.iter().zip(embeddings) {
            match embedding {
                Ok(embedding) => table.serialize((spreadsheet_safe(patient), embedding))?,
                Err(cause) => say!("No embedding for {patient}: {cause}"),
            }
        }
        Ok(table.flush()?)
    })
}

/// Samples `samples` visits in all, from the starts of the held-out patients' own.
fn audit(
    model: &Model,
    device: &Device,
    held_out: &[Timeline],
    samples: u32,
    seed: u64,
) -> Result<[Faults; 2]> {
    let firsts = (0..samples).step_by(SAMPLES_PER_PATIENT as usize);
    let jobs: Vec<_> = held_out.iter().cycle().zip(firsts).collect();
    let sample = |model: &mut Model, &(timeline, first): &(&Timeline, u32)| {
        let samples = first..samples.min(first.saturating_add(SAMPLES_PER_PATIENT));
        let sampling =
            Sampling { samples, seed, max_tokens: MOST_SAMPLED_TOKENS, ..Sampling::default() };
        block_on(model.audit(timeline, &sampling))
    };
    let mut totals = [Faults::default(); 2];
    for faults in device::map(device, &jobs, || model.fork(), sample) {
        match faults {
            Ok([masked, free]) => totals = [totals[0] + masked, totals[1] + free],
            Err(error @ pathway::Error::Decoder(_)) => return Err(error.into()),
            Err(cause) => say!("A patient was not sampled: {cause}"),
        }
    }
    Ok(totals)
}

fn text(out: &mut dyn Write, results: &Results) -> io::Result<()> {
    let Results { model, learned_from, time_unit, report, .. } = results;
    writeln!(out, "{model} learned from {learned_from}. It is not a medical device.")?;
    let Report { patients, visits, baseline_patients, .. } = report;
    writeln!(
        out,
        "Scored on {visits} visits of {patients} patients; baselines fitted on {baseline_patients} others."
    )?;
    if !report.left_out.is_empty() {
        writeln!(
            out,
            "Left out: {} since the model knows fewer than two events of any of their visits.",
            report.left_out.len()
        )?;
    }
    let too_few = format!("under {FEWEST_VISITS} visits");
    for (index, part) in ["All tokens", "Decisions", "Results"].into_iter().enumerate() {
        let scores = report
            .predictors
            .iter()
            .filter_map(|it| Some((&it.name, [it.all, it.decisions, it.results][index]?)));
        for (row, (name, Score { tokens, loss, perplexity, top_1, top_5, top_10 })) in
            scores.enumerate()
        {
            if row == 0 {
                writeln!(
                    out,
                    "\n{:<32}    loss  perplexity   top-1   top-5  top-10",
                    format!("{part} ({tokens})")
                )?;
            }
            writeln!(
                out,
                "{name:<32}{loss:8.4}{perplexity:12.2}{top_1:8.3}{top_5:8.3}{top_10:8.3}"
            )?;
        }
    }
    if !report.differential.is_empty() {
        writeln!(out, "\n{:<32}  visits  accuracy  log loss  calibration error", "Differential")?;
    }
    for stage in &report.differential {
        let (name, it) = (&stage.stage, stage.calibration);
        let error = it.calibration_error.map_or(too_few.clone(), |error| format!("{error:.4}"));
        writeln!(
            out,
            "{name:<32}{:8}{:10.3}{:10.4}{error:>19}",
            it.visits, it.accuracy, it.log_loss
        )?;
    }
    if !report.time_to_diagnosis.is_empty() {
        writeln!(
            out,
            "\n{:<32}   count    median  quartiles",
            format!("Time to diagnosis, {time_unit}")
        )?;
    }
    for delay in &report.time_to_diagnosis {
        let (name, it) = (&delay.diagnosis, delay.quartiles);
        let quartiles = it
            .q25
            .zip(it.q75)
            .map_or(too_few.clone(), |(low, high)| format!("{low:.1} to {high:.1}"));
        writeln!(out, "{name:<32}{:8}{:10.1}  {quartiles}", it.count, it.median)?;
    }
    if let Some((masked, free)) = results.faults_with_masks.zip(results.faults_without_masks) {
        writeln!(
            out,
            "\n{:<32}  masks on  masks off",
            format!("Of {} sampled visits", masked.visits)
        )?;
        let rows = [
            ("an event after the end", masked.event_after_end, free.event_after_end),
            ("a result without its test", masked.result_without_test, free.result_without_test),
            ("an impossible value", masked.impossible_value, free.impossible_value),
            ("a senseless repeat", masked.senseless_repeat, free.senseless_repeat),
            ("cut off by the token limit", masked.unfinished, free.unfinished),
        ];
        for (name, masked, free) in rows {
            writeln!(out, "{name:<32}{masked:10}{free:11}")?;
        }
    }
    Ok(())
}
