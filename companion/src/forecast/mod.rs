//! The commands for forecasters.

pub mod calibrate;
mod edit;
mod evaluate;
mod predict;
mod report;
mod table;
mod threshold;

use anyhow::{Context, Result};
use forecast::Task;
use record::read::Import;
use record::{Event, Timeline, Value, catalogue};

pub use self::evaluate::{Check, EvaluateArgs, evaluate};
pub use self::predict::{Args, run};
use crate::inspect::DataArgs;
use crate::task::TaskFile;
use crate::training::Session;

pub fn train(session: &Session) -> Result<()> {
    let mut task = parse(&session.task)?;
    task.recipe = session.recipe(&task.recipe);
    let (recipe, cohort) = (task.recipe.clone(), load(&session.args.data, &task)?.cohort);
    let (start, lessons) = forecast::prepare(task, cohort.timelines, session.from.as_ref())?;
    session.fit(&start, &recipe, &lessons).map(drop)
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
fn followed(data: &DataArgs, task: &Task) -> Result<Vec<Timeline>> {
    let Import { mut cohort, report } = load(data, task)?;
    for timeline in &mut cohort.timelines {
        let end = report.last_rows.get(&timeline.patient);
        timeline.events.extend(end.map(|&end| Event::new(end, catalogue::DISCHARGE, Value::None)));
    }
    Ok(cohort.timelines)
}
