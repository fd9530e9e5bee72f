//! `wardcast inspect`, and the arguments with which every command reads its data.

use std::{
    fs,
    io::{self, Write},
    path::PathBuf,
};

use anyhow::{Context, Result, bail, ensure};
use record::{
    Cohort, DateOrder,
    read::{self, Import, Mapping, Options, Report},
};

use crate::output;
use crate::terminal::say;

/// Where the patients are, and how to read them.
#[derive(clap::Args, Clone, Debug)]
pub struct DataArgs {
    /// A file, folder or zip: a table (CSV, TSV, xlsx), FHIR, MEDS, MIMIC-IV or PhysioNet 2019
    pub data: PathBuf,
    /// A mapping file that names your own columns and codes
    #[arg(long, value_name = "FILE")]
    pub mapping: Option<PathBuf>,
    /// How to read a date such as 01/02/2024
    #[arg(long, value_name = "ORDER")]
    date_order: Option<Order>,
    /// Leave unreadable rows out, where they would stop the command
    #[arg(long)]
    pub skip_bad_rows: bool,
}

#[derive(clap::ValueEnum, Clone, Copy, Debug)]
enum Order {
    DayFirst,
    MonthFirst,
}

impl DataArgs {
    pub fn options(&self) -> Result<Options> {
        let mut options = Options::default();
        if let Some(path) = &self.mapping {
            let name = path.to_string_lossy();
            let text = fs::read_to_string(path).with_context(|| format!("cannot read {name}"))?;
            options.mapping = Mapping::parse(&name, &text)?;
        }
        options.date_order = self.date_order.map(|order| match order {
            Order::DayFirst => DateOrder::DayFirst,
            Order::MonthFirst => DateOrder::MonthFirst,
        });
        Ok(options)
    }

    /// Reads the patients, and tells standard error what was assumed or left out.
    pub fn load(&self) -> Result<Cohort> {
        self.load_with(&self.options()?)
    }

    pub fn load_with(&self, options: &Options) -> Result<Cohort> {
        Ok(self.import(options)?.cohort)
    }

    /// As [`Self::load_with`], keeping the report.
    pub fn import(&self, options: &Options) -> Result<Import> {
        let Import { cohort, report } = read::path(&self.data, options)?;
        if let Err(error) = report.require_readable()
            && !self.skip_bad_rows
        {
            bail!("{error}; `wardcast inspect` lists them, and --skip-bad-rows leaves them out");
        }
        report.notes().iter().for_each(|note| say!("{note}"));
        let is_empty = cohort.timelines.is_empty() && options.patients.is_none();
        ensure!(!is_empty, "{}: no row has a usable value", self.data.display());
        Ok(Import { cohort, report })
    }
}

#[derive(clap::Args, Debug)]
#[command(after_help = "Example: wardcast inspect labs.csv")]
pub struct Args {
    #[command(flatten)]
    data: DataArgs,
    /// Print the report as JSON
    #[arg(long)]
    json: bool,
    /// Print the events as they were understood, as an events file
    #[arg(long, conflicts_with = "json")]
    events: bool,
}

pub fn run(args: &Args) -> Result<()> {
    if args.events {
        let cohort = args.data.load()?;
        return output::write(None, |out| Ok(record::write_events(&cohort.timelines, out)?));
    }
    let Import { cohort, report } = read::path(&args.data.data, &args.data.options()?)?;
    let (patients, events) = (cohort.timelines.len(), cohort.event_count());
    output::write(None, |out| {
        if !args.json {
            return Ok(describe(out, patients, events, &report)?);
        }
        let mut json = serde_json::to_value(&report)?;
        json["patients"] = patients.into();
        json["events"] = events.into();
        json["notes"] = report.remarks().into();
        Ok(writeln!(out, "{json}")?)
    })
}

fn describe(
    out: &mut dyn Write,
    patients: usize,
    events: usize,
    report: &Report,
) -> io::Result<()> {
    writeln!(out, "patients: {patients}\nevents: {events}")?;
    writeln!(
        out,
        "rows: {} read, {} kept, {} rejected",
        report.rows_read,
        report.rows_kept,
        report.rejected.len()
    )?;
    for row in &report.rejected {
        writeln!(out, "  {}, line {}: {}", row.file, row.line, row.reason)?;
    }
    writeln!(out, "variables:")?;
    for read in &report.variables {
        let given = format!("{} {}", read.spelling, read.unit);
        let meaning = match read.catalogued {
            true => read.variable.clone(),
            false if read.variable == read.spelling => "(not in the catalogue)".into(),
            false => format!("{} (not in the catalogue)", read.variable),
        };
        writeln!(out, "{:>10}  {given:<36} {meaning}", read.events)?;
    }
    report.remarks().iter().try_for_each(|remark| writeln!(out, "{remark}"))
}
