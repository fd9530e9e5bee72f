//! The pathway half of `wardcast train` and `wardcast finetune`.

use std::path::Path;

use anyhow::{Result, ensure};
use bundle::Kind;
use pathway::{Patients, Training};
use simulate::chest_pain::{self, Population};

use super::history;
use crate::provenance;
use crate::terminal::say;
use crate::training::{Session, begun_earlier, report_left_out};

/// In place of a path, this stands for the simulator itself.
const SIMULATOR: &str = "simulate:chest-pain";
/// Of every five simulated visits, how many come from a general department. The others show the
/// model enough rare disease.
const GENERAL_IN_FIVE: u64 = 2;

pub fn train(session: &Session) -> Result<()> {
    let mut task = super::parse(&session.task)?;
    let steps = task.recipe.steps;
    task.recipe = session.recipe(&task.recipe);
    if task.recipe.steps != steps {
        task.epochs = None;
    }
    session.check_size(task.least_decoder(), task.recipe.batch)?;
    let (by_epoch, folder) = (task.epochs.is_some(), session.folder(&task.card.name));
    let patients = if session.args.data.data == Path::new(SIMULATOR) {
        ensure!(!by_epoch, "the simulator never repeats a visit, so give steps in place of epochs");
        session.describe(&mut task.card, true);
        // Inverted, so that no small seed of `wardcast simulate` gives a visit that was trained on.
        let seed = !task.recipe.seed;
        Patients::Simulated(Box::new(move |number| {
            let general = number % 5 < GENERAL_IN_FIVE;
            let population = if general { Population::General } else { Population::Enriched };
            chest_pain::visit(seed, number, population).timeline
        }))
    } else {
        let data = &session.args.data;
        let timelines = super::cohort(data, &task)?;
        session.describe(&mut task.card, provenance::is_simulated(&data.data, &timelines)?);
        Patients::Recorded(timelines)
    };
    let begun = begun_earlier(&folder, Kind::Pathway);
    let (training, start) = Training::new(task, patients, session.from.as_ref(), begun.as_ref())?;
    report_left_out(training.left_out(), "list it as a `variable` in the task");
    say!("The vocabulary has {} tokens", training.vocabulary_size());
    let progress = session.fit(&folder, &start, training.recipe(), &training)?;
    history::write(&folder, &progress, by_epoch)
}
