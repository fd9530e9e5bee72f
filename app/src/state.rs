//! What the user has open, and where in it they are. Nothing here is stored anywhere.

use std::{collections::HashMap, sync::Arc};

use leptos::prelude::*;
use lesson::{Case, History, Lesson};
use record::{Event, System};

use crate::{engine::Engine, import::Importer};

const OWN_LESSON: &str = "My lesson";
const OWN_DATA: &str = "Your data";

#[derive(Clone, Copy, PartialEq)]
pub enum Mode {
    Explore,
    Write,
    Present,
    /// The import report and the cohort.
    Data,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Dialog {
    Card,
    Device,
    Share,
}

/// An open lesson.
pub struct Shelf {
    pub title: String,
    pub is_shipped: bool,
    pub cases: Vec<History<Case>>,
}

impl Shelf {
    pub fn new(lesson: Lesson, is_shipped: bool) -> Self {
        Self {
            title: lesson.title,
            is_shipped,
            cases: lesson.cases.into_iter().map(History::new).collect(),
        }
    }

    pub fn lesson(&self) -> Lesson {
        Lesson::new(&self.title, self.cases.iter().map(|history| history.now().clone()).collect())
    }
}

#[derive(Clone, Copy)]
pub struct Page {
    pub engine: Engine,
    pub importer: Importer,
    pub shelves: RwSignal<Vec<Shelf>>,
    /// The shelf and the case in view.
    pub place: RwSignal<(usize, usize)>,
    pub case: Memo<Arc<Case>>,
    /// The case's model, or the one that the user has chosen in its place.
    pub model: Memo<String>,
    /// Such choices, by the name of the case's own model.
    pub substitutes: RwSignal<HashMap<String, String>>,
    /// The case before its "what if" edits, if it has any.
    pub unedited: Memo<Option<Arc<Case>>>,
    pub stage: Memo<usize>,
    chosen_stage: RwSignal<usize>,
    /// The moment that the model may see up to, where that is not the case's own.
    pub at: RwSignal<Option<f64>>,
    pub mode: RwSignal<Mode>,
    /// Whether a presented stage's answers are on screen.
    pub is_revealed: RwSignal<bool>,
    /// Whether something has been written that no file holds.
    pub is_unsaved: RwSignal<bool>,
    /// The findings in view that the model cannot read.
    pub unknown: RwSignal<Vec<Event>>,
    pub system: RwSignal<System>,
    pub dialog: RwSignal<Option<Dialog>>,
    pub message: RwSignal<Option<String>>,
}

pub fn page() -> Page {
    expect_context()
}

impl Page {
    pub fn new(shipped: Vec<Lesson>) -> Self {
        let shelves = RwSignal::new(Vec::from_iter(
            shipped.into_iter().map(|lesson| Shelf::new(lesson, true)),
        ));
        let (place, mode) = (RwSignal::new((0, 0)), RwSignal::new(Mode::Explore));
        let case = Memo::new(move |_| {
            with_history(shelves, place, |history| Arc::new(history.now().clone()))
        });
        let unedited = Memo::new(move |_| {
            let differs = |history: &History<Case>| {
                history.now() != history.original() && mode.get() != Mode::Write
            };
            with_history(shelves, place, |history| {
                differs(history).then(|| Arc::new(history.original().clone()))
            })
        });
        let (chosen_stage, substitutes) = (RwSignal::new(0), RwSignal::new(HashMap::new()));
        let model = Memo::new(move |_| {
            let own = &case.read().model;
            substitutes.read().get(own).unwrap_or(own).clone()
        });
        Self {
            engine: Engine::start(),
            importer: Importer::new(),
            shelves,
            place,
            case,
            model,
            substitutes,
            unedited,
            stage: Memo::new(move |_| chosen_stage.get().min(case.read().stages.len() - 1)),
            chosen_stage,
            at: RwSignal::new(None),
            mode,
            is_revealed: RwSignal::new(false),
            is_unsaved: RwSignal::new(false),
            unknown: RwSignal::new(Vec::new()),
            system: RwSignal::new(System::Us),
            dialog: RwSignal::new(None),
            message: RwSignal::new(None),
        }
    }

    /// Runs the case in view, and all others for the same model, on `model`.
    pub fn substitute(self, model: String) {
        self.substitutes.write().insert(self.case.read_untracked().model.clone(), model);
    }

    pub fn history<T>(self, read: impl FnOnce(&History<Case>) -> T) -> T {
        with_history(self.shelves, self.place, read)
    }

    pub fn change_history(self, change: impl FnOnce(&mut History<Case>)) {
        let (shelf, case) = self.place.get_untracked();
        self.shelves.update(|shelves| change(&mut shelves[shelf].cases[case]));
    }

    /// Changes the case in view, in a way that can be undone.
    pub fn edit(self, change: impl FnOnce(&mut Case)) {
        self.change_history(|history| history.edit(change));
        if self.mode.get_untracked() == Mode::Write {
            self.is_unsaved.set(true);
        }
    }

    /// The moment that the model may see up to. `None` is the last finding in view.
    pub fn moment(self) -> Option<f64> {
        self.at.get().or(self.case.read().origin)
    }

    pub fn is_last_stage(self) -> bool {
        self.stage.get() + 1 == self.case.read().stages.len()
    }

    pub fn set_mode(self, mode: Mode) {
        if self.mode.get_untracked() == Mode::Write {
            self.change_history(History::rebase);
        }
        self.mode.set(mode);
        self.is_revealed.set(false);
    }

    pub fn show_case(self, place: (usize, usize)) {
        if self.mode.get_untracked() != Mode::Present {
            self.set_mode(Mode::Explore);
        }
        window().scroll_to_with_x_and_y(0.0, 0.0);
        self.place.set(place);
        self.at.set(None);
        self.unknown.set(Vec::new());
        self.show_stage(0);
    }

    pub fn show_stage(self, stage: usize) {
        self.chosen_stage.set(stage);
        self.is_revealed.set(false);
    }

    /// A clicker's "next". In a presentation that is the answers, the next stage, then the next case.
    pub fn forward(self) {
        let ((shelf, case), is_presenting) = (self.place.get(), self.mode.get() == Mode::Present);
        if is_presenting && !self.is_revealed.get() {
            self.is_revealed.set(true);
        } else if !self.is_last_stage() {
            self.show_stage(self.stage.get() + 1);
        } else if is_presenting && case + 1 < self.shelves.read()[shelf].cases.len() {
            self.show_case((shelf, case + 1));
        }
    }

    pub fn back(self) {
        let ((shelf, case), is_presenting) = (self.place.get(), self.mode.get() == Mode::Present);
        if self.is_revealed.get() {
            self.is_revealed.set(false);
        } else if let Some(stage) = self.stage.get().checked_sub(1) {
            self.show_stage(stage);
        } else if is_presenting && case > 0 {
            self.show_case((shelf, case - 1));
            self.show_stage(usize::MAX);
        }
    }

    pub fn open_lesson(self, lesson: Lesson) {
        self.shelves.write().push(Shelf::new(lesson, false));
        let last = self.shelves.read_untracked().len() - 1;
        self.show_case((last, 0));
    }

    /// Puts a case in the user's own lesson, and opens it for writing.
    pub fn write_case(self, case: Case) {
        self.shelve(OWN_LESSON, case);
        self.is_unsaved.set(true);
        self.set_mode(Mode::Write);
    }

    /// Shows a patient from the user's data, in place of the one before.
    pub fn show_patient(self, case: Case) {
        self.substitutes.write().remove(&case.model);
        self.shelve(OWN_DATA, case);
    }

    pub fn forget_patient(self) {
        self.place.set((0, 0));
        self.at.set(None);
        self.unknown.set(Vec::new());
        self.shelves
            .write()
            .iter_mut()
            .for_each(|shelf| shelf.cases.retain(|history| !history.now().is_imported()));
    }

    fn shelve(self, title: &str, case: Case) {
        let mut shelves = self.shelves.write();
        let holds_same_kind = |shelf: &Shelf| {
            shelf.cases.iter().all(|history| history.now().is_imported() == case.is_imported())
        };
        let found = shelves.iter().position(|shelf| shelf.title == title && holds_same_kind(shelf));
        let index = found.unwrap_or_else(|| {
            shelves.push(Shelf::new(Lesson::new(title, Vec::new()), false));
            shelves.len() - 1
        });
        let cases = &mut shelves[index].cases;
        if case.is_imported() {
            cases.clear();
        }
        cases.push(History::new(case));
        let place = (index, cases.len() - 1);
        drop(shelves);
        self.show_case(place);
    }

    /// Tells the user why something could not be done.
    pub fn report(self, outcome: Result<(), impl ToString>) {
        self.message.set(outcome.err().map(|cause| cause.to_string()));
    }
}

fn with_history<T>(
    shelves: RwSignal<Vec<Shelf>>,
    place: RwSignal<(usize, usize)>,
    read: impl FnOnce(&History<Case>) -> T,
) -> T {
    let (shelf, case) = place.get();
    read(&shelves.read()[shelf].cases[case])
}
