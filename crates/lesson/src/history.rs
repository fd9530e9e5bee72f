//! Undo and redo.

/// How many earlier states are kept.
const DEPTH: usize = 100;

/// A value, the one it started as, and the edits between them.
#[derive(Clone, Debug)]
pub struct History<T> {
    original: T,
    now: T,
    past: Vec<T>,
    undone: Vec<T>,
    /// What the last edit was part of, such as typing in one field.
    gesture: Option<String>,
}

impl<T: Clone + PartialEq> History<T> {
    pub fn new(value: T) -> Self {
        Self {
            original: value.clone(),
            now: value,
            past: Vec::new(),
            undone: Vec::new(),
            gesture: None,
        }
    }

    pub fn now(&self) -> &T {
        &self.now
    }

    pub fn original(&self) -> &T {
        &self.original
    }

    /// Makes a change that can be undone, unless it changes nothing. Successive changes of one
    /// `gesture` are undone together.
    pub fn edit(&mut self, gesture: Option<&str>, change: impl FnOnce(&mut T)) {
        let before = self.now.clone();
        change(&mut self.now);
        if self.now == before {
            return;
        }
        if gesture.is_none() || gesture != self.gesture.as_deref() {
            self.past.drain(..self.past.len().saturating_sub(DEPTH - 1));
            self.past.push(before);
        }
        self.gesture = gesture.map(str::to_owned);
        self.undone.clear();
    }

    /// Goes back to the original, as one more edit.
    pub fn reset(&mut self) {
        let original = self.original.clone();
        self.edit(None, |value| *value = original);
    }

    /// Makes the present value the one that later edits are compared with.
    pub fn rebase(&mut self) {
        self.original.clone_from(&self.now);
    }

    pub fn undo(&mut self) {
        self.gesture = None;
        self.undone.extend(self.past.pop().map(|value| std::mem::replace(&mut self.now, value)));
    }

    pub fn redo(&mut self) {
        self.past.extend(self.undone.pop().map(|value| std::mem::replace(&mut self.now, value)));
    }

    pub fn can_undo(&self) -> bool {
        !self.past.is_empty()
    }

    pub fn can_redo(&self) -> bool {
        !self.undone.is_empty()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reset_can_be_undone_and_a_new_edit_ends_redo() {
        let mut history = History::new(1);
        history.edit(None, |value| *value = 2);
        history.reset();
        history.undo();
        assert_eq!((*history.now(), history.can_redo()), (2, true));
        history.edit(None, |value| *value = 3);
        assert_eq!((*history.now(), *history.original(), history.can_redo()), (3, 1, false));
    }

    #[test]
    fn one_gesture_is_undone_at_once() {
        let mut history = History::new(0);
        for gesture in ["title", "title", "story", "story"] {
            history.edit(Some(gesture), |value| *value += 1);
        }
        history.undo();
        assert_eq!(*history.now(), 2);
        history.edit(Some("story"), |value| *value = 9);
        history.undo();
        history.undo();
        assert_eq!((*history.now(), history.can_undo()), (0, false));
    }
}
