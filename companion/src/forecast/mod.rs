//! The commands for forecasters.

pub mod calibrate;
mod edit;
mod evaluate;
mod predict;
mod report;
mod table;
mod threshold;

use anyhow::{Context, Result};
use bundle::Kind;
use forecast::Task;
use record::read::Import;
use record::{Event, Timeline, Value, catalogue};

pub use self::evaluate::{Check, EvaluateArgs, evaluate};
pub use self::predict::{Args, run};
pub use self::table::Show;
use crate::inspect::DataArgs;
use crate::provenance;
use crate::task::TaskFile;
use crate::training::{Session, begun_earlier, report_left_out};

pub const AS_INPUT: &str = "list it under `inputs` in the task";

pub fn train(session: &Session) -> Result<()> {
    let mut task = parse(&session.task)?;
    task.recipe = session.recipe(&task.recipe);
    session.check_size(task.least_decoder(), task.recipe.batch)?;
    let (recipe, folder) = (task.recipe.clone(), session.folder(&task.card.name));
    let timelines = training_data(session, &mut task)?;
    let begun = begun_earlier(&folder, Kind::Forecast);
    let (start, dataset) =
        forecast::prepare(task, timelines, session.from.as_ref(), begun.as_ref())?;
    report_left_out(&dataset.schema().left_out, AS_INPUT);
    session.fit(&folder, &start, &recipe, &dataset).map(drop)
}

/// Reads a run's patients, and makes the task's card true of them.
pub fn training_data(session: &Session, task: &mut Task) -> Result<Vec<Timeline>> {
    let data = &session.args.data;
    let timelines = load(data, task)?.cohort.timelines;
    session.describe(&mut task.card, provenance::is_simulated(&data.data, &timelines)?);
    Ok(timelines)
}

pub fn parse(file: &TaskFile) -> Result<Task> {
    Task::parse(&file.text).with_context(|| file.name.clone())
}

/// Reads a task's data, with the task's mapping unless the command line gives one.
pub fn load(data: &DataArgs, task: &Task) -> Result<Import> {
    let mut options = data.options()?;
    let given = data.mapping.is_some().then_some(&options.mapping);
    options.mapping = protocol::reader::mapping_in_use(given, task.mapping.as_ref());
    data.import(&options)
}

/// The patients to score. Rows with a time and no values still show how long one was followed.
fn followed(Import { mut cohort, report }: Import) -> Vec<Timeline> {
    for timeline in &mut cohort.timelines {
        let end = report.last_rows.get(&timeline.patient);
        timeline.events.extend(end.map(|&end| Event::new(end, catalogue::DISCHARGE, Value::None)));
    }
    cohort.timelines
}
