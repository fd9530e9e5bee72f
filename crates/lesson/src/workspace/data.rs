//! The user's data, and all that lives and dies with it: mapping, model, cohort run and patient.
//!
//! Files are read and patients are run elsewhere, and answer later. Each such job has an [`Id`],
//! and the answer to one that is no longer wanted changes nothing.

use std::sync::Arc;

use protocol::reader::{Refusal, Summary, mapping_in_use};
use record::{Timeline, read::Mapping};

use super::OpenCase;
use crate::{Case, Table};

/// A variable that gives away which shipped model the data is for.
const SIGNS: [(&str, &str); 4] = [
    ("Chief complaint", "chest-pain"),
    ("ECG", "chest-pain"),
    ("MMSE", "alzheimers"),
    ("Therapy", "lung-cancer"),
];

/// Names a set of files, a reading of them, a run or an opened patient. None is used twice.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Id(u64);

impl Id {
    fn advance(&mut self) -> Self {
        self.0 += 1;
        *self
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct ModelChoice {
    pub name: String,
    /// The mapping that its bundle stores.
    pub mapping: Option<Mapping>,
}

/// What the user has chosen for one set of files.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Choices {
    pub mapping: Option<Mapping>,
    /// The mapping as a file last held it.
    pub saved_mapping: Option<Mapping>,
    pub model: Option<ModelChoice>,
}

impl Choices {
    /// Takes a mapping that a file holds.
    pub fn use_mapping_file(&mut self, mapping: Mapping) {
        (self.saved_mapping, self.mapping) = (Some(mapping.clone()), Some(mapping));
    }

    pub fn mapping_in_use(&self) -> Mapping {
        let stored = self.model.as_ref().and_then(|model| model.mapping.as_ref());
        mapping_in_use(self.mapping.as_ref(), stored)
    }

    fn is_unsaved(&self) -> bool {
        self.mapping.as_ref().is_some_and(|mapping| *mapping != Mapping::default())
            && self.mapping != self.saved_mapping
    }
}

/// One reading of a set of files.
#[derive(Clone, Debug, PartialEq)]
pub struct Reading {
    pub id: Id,
    pub files: Id,
    /// What the user calls the files.
    pub name: String,
    pub choices: Choices,
}

/// A reading that is under way, or that was refused.
#[derive(Clone, Debug, PartialEq)]
pub struct Attempt {
    pub reading: Reading,
    pub refusal: Option<Refusal>,
}

/// A run over all the patients, with the conditions that it was started under.
#[derive(Clone, Debug, PartialEq)]
pub struct Run {
    pub id: Id,
    pub model: String,
    pub as_of: String,
    pub done: usize,
    pub skipped: usize,
    pub outcome: Outcome,
}

impl Run {
    pub fn conditions(&self) -> String {
        let as_of = if self.as_of.is_empty() { "each patient's last event" } else { &self.as_of };
        format!("Run on {}, as of {as_of}.", self.model)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Outcome {
    Running,
    Failed(String),
    Finished { results: Arc<Results>, is_saved: bool },
}

/// With `Eq`, two handles on the same results compare without reading them.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Results {
    pub csv: String,
    pub notes: Table,
}

/// Data that has been read.
pub struct Dataset {
    reading: Reading,
    pub summary: Arc<Summary>,
    /// Whether the user has agreed to predict without the unreadable rows.
    pub skips_bad_rows: bool,
    /// The moment for the next patient or run, as typed.
    pub as_of: String,
    run: Option<Run>,
    patient: Option<(Id, OpenCase)>,
}

impl Dataset {
    pub fn reading(&self) -> &Reading {
        &self.reading
    }

    /// The model that the user chose, or else the shipped one that the data suggests.
    pub fn model(&self) -> &str {
        let sign =
            SIGNS.iter().find(|(variable, _)| self.summary.spellings.contains_key(*variable));
        match &self.reading.choices.model {
            Some(chosen) => &chosen.name,
            None if self.summary.is_mimic => "prism-demo",
            None => sign.map_or("icu", |(_, model)| model),
        }
    }

    /// Whether unreadable rows stand in the way of any prediction.
    pub fn is_barred(&self) -> bool {
        self.summary.unreadable > 0 && !self.skips_bad_rows
    }

    pub fn run(&self) -> Option<&Run> {
        self.run.as_ref()
    }
}

/// A dataset is replaced only by one with patients, so a file that is refused costs nothing.
/// Until then the attempt stands in front of it.
#[derive(Default)]
pub struct Data {
    /// What was chosen with no files open, for the next ones.
    waiting: Choices,
    attempt: Option<Attempt>,
    dataset: Option<Dataset>,
    last_id: Id,
}

impl Data {
    pub fn attempt(&self) -> Option<&Attempt> {
        self.attempt.as_ref()
    }

    /// The dataset in use, of which there is none during an attempt.
    pub fn dataset(&self) -> Option<&Dataset> {
        self.dataset.as_ref().filter(|_| self.attempt.is_none())
    }

    pub fn dataset_mut(&mut self) -> Option<&mut Dataset> {
        self.dataset.as_mut().filter(|_| self.attempt.is_none())
    }

    /// The reading that giving up the attempt would go back to.
    pub fn fallback(&self) -> Option<&Reading> {
        self.dataset.as_ref().map(Dataset::reading).filter(|_| self.attempt.is_some())
    }

    /// The reading in front.
    pub fn reading(&self) -> Option<&Reading> {
        self.readings().next()
    }

    fn readings(&self) -> impl Iterator<Item = &Reading> {
        let attempted = self.attempt.iter().map(|attempt| &attempt.reading);
        attempted.chain(self.dataset.iter().map(Dataset::reading))
    }

    /// The choices for the files in front, or with none open, for the next.
    pub fn choices(&self) -> &Choices {
        self.reading().map_or(&self.waiting, |reading| &reading.choices)
    }

    /// The files, readings and run that are still wanted. What is held for any other can go.
    pub fn ids(&self) -> Vec<Id> {
        let run = self.dataset.iter().flat_map(|dataset| &dataset.run).map(|run| run.id);
        self.readings().flat_map(|reading| [reading.id, reading.files]).chain(run).collect()
    }

    /// Starts on new files, and gives their id. `choose` adds what came with them.
    pub fn open(&mut self, name: String, choose: impl FnOnce(&mut Choices)) -> Id {
        let (files, mut choices) = (self.last_id.advance(), std::mem::take(&mut self.waiting));
        choose(&mut choices);
        self.try_reading(Reading { id: files, files, name, choices });
        files
    }

    fn try_reading(&mut self, reading: Reading) {
        let reading = Reading { id: self.last_id.advance(), ..reading };
        self.attempt = Some(Attempt { reading, refusal: None });
    }

    /// Changes [`Self::choices`]. If that changes the mapping, the files are read again.
    pub fn choose(&mut self, choose: impl FnOnce(&mut Choices)) {
        let reading = match (&mut self.attempt, &mut self.dataset) {
            (Some(Attempt { reading, .. }), _) | (None, Some(Dataset { reading, .. })) => reading,
            (None, None) => return choose(&mut self.waiting),
        };
        let mut changed = reading.clone();
        choose(&mut changed.choices);
        if changed.choices.mapping_in_use() == reading.choices.mapping_in_use() {
            *reading = changed;
        } else {
            self.try_reading(changed);
        }
    }

    /// Reads the files in front again, with `mapping`.
    pub fn read_again(&mut self, mapping: Mapping) {
        if let Some(mut reading) = self.reading().cloned() {
            if mapping != reading.choices.mapping_in_use() {
                reading.choices.mapping = Some(mapping);
            }
            self.try_reading(reading);
        }
    }

    pub fn finish_reading(&mut self, id: Id, outcome: Result<Summary, Refusal>) {
        let Some(Attempt { reading, .. }) = self.attempt.take_if(|it| it.reading.id == id) else {
            return;
        };
        let has_patients = self.dataset.as_ref().is_some_and(|open| open.summary.patients > 0);
        let outcome = match outcome {
            Ok(Summary { patients: 0, notes, columns, variables, .. }) if has_patients => {
                let message = format!("No row has a usable value.\n{}", notes.join("\n"));
                Err(Refusal { message, columns, variables })
            }
            outcome => outcome,
        };
        match outcome {
            Err(refusal) => self.attempt = Some(Attempt { reading, refusal: Some(refusal) }),
            Ok(summary) => {
                let (skips_bad_rows, as_of, run, patient) = Default::default();
                let summary = Arc::new(summary);
                self.dataset =
                    Some(Dataset { reading, summary, skips_bad_rows, as_of, run, patient });
            }
        }
    }

    pub fn give_up_attempt(&mut self) {
        self.attempt = None;
    }

    pub fn close(&mut self) {
        *self = Self { last_id: self.last_id, ..Self::default() };
    }

    /// Starts a run in place of the last, and gives it.
    pub fn start_run(&mut self) -> Option<Run> {
        let id = self.last_id.advance();
        let dataset = self.dataset_mut().filter(|dataset| !dataset.is_barred())?;
        let (model, as_of) = (dataset.model().to_owned(), dataset.as_of.trim().to_owned());
        let run = Run { id, model, as_of, done: 0, skipped: 0, outcome: Outcome::Running };
        Some(dataset.run.insert(run).clone())
    }

    pub fn run_mut(&mut self, id: Id) -> Option<&mut Run> {
        self.dataset.as_mut()?.run.as_mut().filter(|run| run.id == id)
    }

    pub fn cancel_run(&mut self) {
        if let Some(dataset) = self.dataset_mut() {
            dataset.run = None;
        }
    }

    pub fn patient(&self) -> Option<(Id, &OpenCase)> {
        let (id, case) = self.dataset().filter(|dataset| !dataset.is_barred())?.patient.as_ref()?;
        Some((*id, case))
    }

    pub(super) fn patient_mut(&mut self) -> Option<(Id, &mut OpenCase)> {
        self.patient()?;
        self.dataset.as_mut()?.patient.as_mut().map(|(id, case)| (*id, case))
    }

    pub(super) fn open_patient(
        &mut self,
        reading: Id,
        timeline: Timeline,
        at: Option<f64>,
    ) -> Option<Id> {
        let id = self.last_id.advance();
        let dataset =
            self.dataset_mut().filter(|it| it.reading.id == reading && !it.is_barred())?;
        let case = Case::from_import(timeline, dataset.model(), at);
        dataset.patient = Some((id, OpenCase::new(case)));
        Some(id)
    }

    /// Whether there is a mapping or a run that no file holds.
    pub(super) fn is_unsaved(&self) -> bool {
        let run = self.dataset.as_ref().and_then(Dataset::run).map(|run| &run.outcome);
        matches!(run, Some(Outcome::Running | Outcome::Finished { is_saved: false, .. }))
            || self.readings().any(|reading| reading.choices.is_unsaved())
    }
}
