//! Open lessons and their cases, with what is written kept apart from what is only tried.

use std::{collections::HashMap, sync::Arc};

use super::Mode;
use crate::{Case, History, Lesson};

pub struct OpenCase {
    written: History<Arc<Case>>,
    /// Starts from the written case, and starts afresh when that changes.
    what_ifs: History<Arc<Case>>,
    /// The case as a file or a link last held it.
    saved: Option<Arc<Case>>,
    pub(super) stage: usize,
}

impl OpenCase {
    pub(super) fn new(case: Case) -> Self {
        let mut open = Self::unsaved(case);
        open.mark_saved();
        open
    }

    pub(super) fn unsaved(case: Case) -> Self {
        let written = History::new(Arc::new(case));
        Self { what_ifs: written.clone(), written, saved: None, stage: 0 }
    }

    pub fn written(&self) -> &Arc<Case> {
        self.written.now()
    }

    pub fn is_unsaved(&self) -> bool {
        self.saved.as_ref() != Some(self.written())
    }

    pub(super) fn mark_saved(&mut self) {
        self.saved = Some(self.written().clone());
    }

    pub(super) fn history(&self, mode: Mode) -> &History<Arc<Case>> {
        if mode == Mode::Write { &self.written } else { &self.what_ifs }
    }

    pub(super) fn change(&mut self, mode: Mode, change: impl FnOnce(&mut History<Arc<Case>>)) {
        change(if mode == Mode::Write { &mut self.written } else { &mut self.what_ifs });
        if self.what_ifs.original() != self.written() {
            self.what_ifs = History::new(self.written().clone());
        }
    }
}

pub struct OpenLesson {
    pub title: String,
    pub is_shipped: bool,
    pub cases: Vec<OpenCase>,
    /// The models that the user has chosen to run it on, by the one that a case names.
    pub(super) substitutes: HashMap<String, String>,
}

impl OpenLesson {
    pub(super) fn new(lesson: Lesson, is_shipped: bool) -> Self {
        let cases = lesson.cases.into_iter().map(OpenCase::new).collect();
        Self { title: lesson.title, is_shipped, cases, substitutes: HashMap::new() }
    }

    pub fn written(&self) -> Lesson {
        Lesson::new(
            &self.title,
            self.cases.iter().map(|case| Case::clone(case.written())).collect(),
        )
    }

    pub fn is_unsaved(&self) -> bool {
        self.cases.iter().any(OpenCase::is_unsaved)
    }

    pub(super) fn model_for<'a>(&'a self, case: &'a Case) -> &'a str {
        self.substitutes.get(&case.model).unwrap_or(&case.model)
    }
}
