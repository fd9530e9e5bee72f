//! The pathway half of `wardcast train` and `wardcast finetune`.

use std::path::Path;

use anyhow::{Result, ensure};
use pathway::{Patients, Training};
use simulate::chest_pain::{self, Population};

use super::history;
use crate::training::Session;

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
    let by_epoch = task.epochs.is_some();
    let patients = if session.args.data.data == Path::new(SIMULATOR) {
        ensure!(!by_epoch, "the simulator never repeats a visit, so give steps in place of epochs");
        task.card.learned_from = bundle::Patients::Simulated;
        // Inverted, so that no small seed of `wardcast simulate` gives a visit that was trained on.
        let seed = !task.recipe.seed;
        Patients::Simulated(Box::new(move |number| {
            let general = number % 5 < GENERAL_IN_FIVE;
            let population = if general { Population::General } else { Population::Enriched };
            chest_pain::visit(seed, number, population).timeline
        }))
    } else {
        Patients::Recorded(super::cohort(&session.args.data, &task)?)
    };
    let (training, start) = Training::new(task, patients, session.from.as_ref())?;
    eprintln!("The vocabulary has {} tokens", training.vocabulary_size());
    let progress = session.fit(&start, training.recipe(), &training)?;
    history::write(&session.folder(&start.header.card.name), &progress, by_epoch)
}
