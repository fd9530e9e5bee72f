//! What the user has open, and where in it they are.
//!
//! Each piece of state is a field of the document that it belongs to, and goes with it.

mod data;
mod lessons;

use std::sync::Arc;

pub use data::{Attempt, Choices, Data, Dataset, Id, ModelChoice, Outcome, Reading, Results, Run};
pub use lessons::{OpenCase, OpenLesson};
use record::{Event, Timeline};

use crate::{Case, Error, History, Lesson};

const OWN_LESSON: &str = "My lesson";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Mode {
    Explore,
    Write,
    Present,
    /// The import report and the cohort.
    Data,
}

/// Which case is in view.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Place {
    /// The indices of a lesson and of one of its cases.
    Lesson(usize, usize),
    /// The patient that was opened from the user's data.
    Patient(Id),
}

/// A file to hand to the user.
#[derive(Debug, PartialEq)]
pub struct Download {
    pub name: String,
    pub text: String,
}

impl Download {
    pub fn of_case(case: Case) -> Result<Self, Error> {
        Self::of_lesson(&case.slug(), &Lesson::new(&case.title.clone(), vec![case]))
    }

    fn of_lesson(name: &str, lesson: &Lesson) -> Result<Self, Error> {
        Ok(Self { name: format!("{name}.lesson.toml"), text: lesson.to_toml()? })
    }
}

pub struct Workspace {
    pub data: Data,
    lessons: Vec<OpenLesson>,
    /// The lesson and the case that are in view when no patient is.
    bookmark: (usize, usize),
    /// The patient last chosen, who is in view for as long as the data holds them.
    patient: Option<Id>,
    mode: Mode,
    /// The case and the stage whose answers a presentation has revealed.
    revealed: Option<(Place, usize)>,
}

impl Workspace {
    /// `shipped` must hold a lesson.
    pub fn new(shipped: Vec<Lesson>) -> Self {
        Self {
            data: Data::default(),
            lessons: shipped.into_iter().map(|lesson| OpenLesson::new(lesson, true)).collect(),
            bookmark: (0, 0),
            patient: None,
            mode: Mode::Explore,
            revealed: None,
        }
    }

    pub fn lessons(&self) -> &[OpenLesson] {
        &self.lessons
    }

    pub fn place(&self) -> Place {
        match self.data.patient() {
            Some((id, _)) if self.patient == Some(id) => Place::Patient(id),
            _ => Place::Lesson(self.bookmark.0, self.bookmark.1),
        }
    }

    /// The lesson in view, unless a patient is.
    pub fn lesson(&self) -> Option<&OpenLesson> {
        matches!(self.place(), Place::Lesson(..)).then(|| &self.lessons[self.bookmark.0])
    }

    pub fn open_case(&self) -> &OpenCase {
        match self.data.patient() {
            Some((id, patient)) if self.patient == Some(id) => patient,
            _ => &self.lessons[self.bookmark.0].cases[self.bookmark.1],
        }
    }

    fn open_case_mut(&mut self) -> &mut OpenCase {
        match self.data.patient_mut() {
            Some((id, patient)) if self.patient == Some(id) => patient,
            _ => &mut self.lessons[self.bookmark.0].cases[self.bookmark.1],
        }
    }

    pub fn mode(&self) -> Mode {
        match self.mode {
            Mode::Write if self.lesson().is_none_or(|lesson| lesson.is_shipped) => Mode::Explore,
            mode => mode,
        }
    }

    /// The edits in view: the writing while the case is being written, and else its what-ifs.
    pub fn history(&self) -> &History<Arc<Case>> {
        self.open_case().history(self.mode())
    }

    /// The case as it is on screen.
    pub fn case(&self) -> &Arc<Case> {
        self.history().now()
    }

    /// The case as it is written, if what-ifs have changed it.
    pub fn unedited(&self) -> Option<&Arc<Case>> {
        Some(self.open_case().written()).filter(|written| *written != self.case())
    }

    /// Whether what-ifs have changed the findings, so that the written answer is not this case's.
    pub fn has_other_findings(&self) -> bool {
        self.case().stages != self.open_case().written().stages
    }

    /// The case on screen, fit to stand alone in a link, a handout or a file.
    pub fn standalone(&self) -> Case {
        if self.has_other_findings() { self.case().as_what_if() } else { Case::clone(self.case()) }
    }

    /// The name of the model that reads the case in view.
    pub fn model(&self) -> &str {
        match (self.lesson(), self.data.dataset()) {
            (None, Some(dataset)) => dataset.model(),
            _ => self.lessons[self.bookmark.0].model_for(self.case()),
        }
    }

    /// Runs the case in view on `model`, with the others of its lesson that name the same model.
    pub fn substitute(&mut self, model: String) {
        if let Place::Lesson(lesson, _) = self.place() {
            let named = self.case().model.clone();
            self.lessons[lesson].substitutes.insert(named, model);
        }
    }

    pub fn change_history(&mut self, change: impl FnOnce(&mut History<Arc<Case>>)) {
        let mode = self.mode();
        self.open_case_mut().change(mode, change);
    }

    /// Changes the case in view. Successive edits of one `gesture` are undone together.
    pub fn edit(&mut self, gesture: Option<&str>, change: impl FnOnce(&mut Case)) {
        self.change_history(|history| history.edit(gesture, |case| change(Arc::make_mut(case))));
    }

    /// Makes `events` the end of the case, after the stage in view. That drops the later stages, so
    /// it is a what-if even while the case is being written.
    pub fn follow(&mut self, events: Vec<Event>) {
        if self.mode() == Mode::Write {
            self.set_mode(Mode::Explore);
            self.change_history(History::reset);
        }
        let stage = self.stage();
        self.edit(None, |case| {
            let (at, end) = (case.origin, events.last().map(|event| event.time));
            case.stages.truncate(stage + 1);
            let findings = &mut case.stages[stage].findings;
            findings.retain(|event| at.is_none_or(|at| event.known <= at));
            findings.extend(events);
            case.origin = at.and(end);
        });
    }

    pub fn stage(&self) -> usize {
        self.open_case().stage.min(self.case().stages.len() - 1)
    }

    pub fn is_last_stage(&self) -> bool {
        self.stage() + 1 == self.case().stages.len()
    }

    /// Whether a presented stage's answers are on screen.
    pub fn is_revealed(&self) -> bool {
        self.revealed == Some((self.place(), self.stage()))
    }

    /// Whether the true diagnosis may be told. A what-if that cuts the case short does not end it.
    pub fn is_answer_due(&self) -> bool {
        self.stage() + 1 == self.open_case().written().stages.len()
            && (self.mode != Mode::Present || self.is_revealed())
    }

    pub fn reveal(&mut self) {
        self.revealed = Some((self.place(), self.stage())).filter(|_| self.mode == Mode::Present);
    }

    pub fn set_mode(&mut self, mode: Mode) {
        if self.mode() == Mode::Write {
            self.change_history(History::rebase);
        }
        (self.mode, self.revealed) = (mode, None);
    }

    pub fn show(&mut self, place: Place) {
        if self.mode != Mode::Present {
            self.set_mode(Mode::Explore);
        }
        match place {
            Place::Lesson(lesson, case) => (self.bookmark, self.patient) = ((lesson, case), None),
            Place::Patient(id) => self.patient = Some(id),
        }
        self.show_stage(0);
    }

    pub fn show_stage(&mut self, stage: usize) {
        self.open_case_mut().stage = stage;
        self.revealed = None;
    }

    /// A clicker's "next". In a presentation that is the answers, the next stage, then the next case.
    pub fn forward(&mut self) {
        let is_presenting = self.mode == Mode::Present;
        if is_presenting && !self.is_revealed() {
            self.reveal();
        } else if !self.is_last_stage() {
            self.show_stage(self.stage() + 1);
        } else if let Place::Lesson(lesson, case) = self.place()
            && is_presenting
            && case + 1 < self.lessons[lesson].cases.len()
        {
            self.show(Place::Lesson(lesson, case + 1));
        }
    }

    pub fn back(&mut self) {
        if self.is_revealed() {
            self.revealed = None;
        } else if let Some(stage) = self.stage().checked_sub(1) {
            self.show_stage(stage);
        } else if let Place::Lesson(lesson, case @ 1..) = self.place()
            && self.mode == Mode::Present
        {
            self.show(Place::Lesson(lesson, case - 1));
            self.show_stage(self.case().stages.len() - 1);
        }
    }

    pub fn open_lesson(&mut self, lesson: Lesson) {
        self.lessons.push(OpenLesson::new(lesson, false));
        self.show(Place::Lesson(self.lessons.len() - 1, 0));
    }

    /// Puts a case in the user's own lesson, and opens it for writing.
    pub fn write_case(&mut self, case: Case) {
        let found = self.lessons.iter().position(|lesson| lesson.title == OWN_LESSON);
        let lesson = found.unwrap_or_else(|| {
            self.lessons.push(OpenLesson::new(Lesson::new(OWN_LESSON, Vec::new()), false));
            self.lessons.len() - 1
        });
        self.lessons[lesson].cases.push(OpenCase::unsaved(case));
        self.show(Place::Lesson(lesson, self.lessons[lesson].cases.len() - 1));
        self.set_mode(Mode::Write);
    }

    /// Shows a patient as of `at`, unless the data has changed since `reading` gave the record.
    pub fn show_patient(&mut self, reading: Id, timeline: Timeline, at: Option<f64>) {
        if let Some(id) = self.data.open_patient(reading, timeline, at) {
            self.show(Place::Patient(id));
        }
    }

    /// The file of the case in view as it is written, which then counts as saved.
    pub fn save_case(&mut self) -> Result<Download, Error> {
        let download = Download::of_case(Case::clone(self.open_case().written()))?;
        self.open_case_mut().mark_saved();
        Ok(download)
    }

    /// The file of the lesson in view as it is written, which then counts as saved.
    pub fn save_lesson(&mut self) -> Result<Download, Error> {
        let lesson = self.lesson().ok_or(Error::Imported)?.written();
        let download = Download::of_lesson(&lesson.title, &lesson)?;
        self.lessons[self.bookmark.0].cases.iter_mut().for_each(OpenCase::mark_saved);
        Ok(download)
    }

    /// Whether closing the page would lose work.
    pub fn is_unsaved(&self) -> bool {
        self.lessons.iter().any(OpenLesson::is_unsaved) || self.data.is_unsaved()
    }
}
