//! Finds a task by its shipped name or its path.

use anyhow::{Context, Result};
use bundle::Kind;
use serde::Deserialize;

/// A task's text, which the crate for its kind parses.
pub struct TaskFile {
    /// What the user called it.
    pub name: String,
    pub kind: Kind,
    pub text: String,
    pub is_shipped: bool,
}

pub fn open(task: &str) -> Result<TaskFile> {
    #[derive(Deserialize)]
    struct Head {
        kind: Kind,
    }
    let shipped = || forecast::TASKS.iter().chain(pathway::TASKS);
    let found = shipped().find(|(name, _)| *name == task);
    let text = match found {
        Some((_, text)) => (*text).to_owned(),
        None => std::fs::read_to_string(task).with_context(|| {
            let names: Vec<&str> = shipped().map(|(name, _)| *name).collect();
            format!("{task} is not a shipped task ({}) or a readable file", names.join(", "))
        })?,
    };
    let Head { kind } = toml::from_str(&text).with_context(|| task.to_owned())?;
    Ok(TaskFile { name: task.to_owned(), kind, text, is_shipped: found.is_some() })
}
