//! What the page knows apart from the browser: teaching cases and their files and links, bedside
//! decision rules, and the charts, tables and handouts that show a model's answers.

pub mod branches;
mod case;
pub mod chart;
mod file;
pub mod handout;
mod history;
pub mod link;
pub mod rules;
mod table;
pub mod words;

pub use case::{Case, Stage};
pub use file::{Error, Lesson, library};
pub use history::History;
pub use table::Table;
