//! The commands for pathway models.

mod evaluation;
mod history;
mod next;
mod prism;
mod readout;
mod training;

use std::collections::HashSet;

use anyhow::{Context, Result, ensure};
use pathway::{Task, task::Style};
use record::{Class, Timeline, read};

pub use self::{
    evaluation::{EvaluateArgs, evaluate},
    training::train,
};
use crate::terminal::say;
use crate::{inspect::DataArgs, task::TaskFile};

/// The most continuations that one command samples.
pub const MOST_SAMPLES: i64 = 100_000;

#[derive(clap::Subcommand, Debug)]
pub enum Command {
    /// Show each patient's likely next steps and differential
    Next(next::Args),
    /// Write the PRISM paper's intermediate files
    #[command(
        subcommand,
        after_help = "Example: wardcast prism extract mimic-iv/hosp --output rows"
    )]
    Prism(prism::Command),
}

pub fn run(command: &Command) -> Result<()> {
    match command {
        Command::Next(args) => next::run(args),
        Command::Prism(command) => prism::run(command),
    }
}

fn parse(file: &TaskFile) -> Result<Task> {
    Task::parse(&file.text).with_context(|| file.name.clone())
}

/// Reading options that leave out the hospital tables which a task has no tokens for.
fn options(data: &DataArgs, task: &Task) -> Result<read::Options> {
    use Class::*;
    let classes = [Demographic, Admission, Outpatient, Lab, Microbiology, Diagnosis, Discharge];
    let tables = (task.tokenizer == Style::Prism).then(|| classes.into());
    Ok(read::Options { tables, ..data.options()? })
}

/// Reads a task's cohort, and says how many patients each condition left.
///
/// Where diagnoses alone decide, they are read first. The large tables then stream past, and only
/// the cohort's rows are kept.
fn cohort(data: &DataArgs, task: &Task) -> Result<Vec<Timeline>> {
    let mut options = options(data, task)?;
    let two_passes = task.cohort.needs_only_diagnoses();
    let mut timelines = if two_passes {
        let diagnoses = read::Options { tables: Some(vec![Class::Diagnosis]), ..data.options()? };
        read::path(&data.data, &diagnoses)?.cohort.timelines
    } else {
        data.load_with(&options)?.timelines
    };
    for count in task.cohort.apply(&mut timelines) {
        say!("{:>9} patients {}", count.patients, count.step);
    }
    ensure!(!timelines.is_empty(), "no patient meets the conditions of the task's [cohort]");
    if two_passes {
        let patients: HashSet<String> = timelines.into_iter().map(|one| one.patient).collect();
        options.patients = Some(patients);
        timelines = data.load_with(&options)?.timelines;
    }
    Ok(timelines)
}
