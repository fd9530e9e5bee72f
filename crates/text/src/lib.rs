//! The text forecaster, as DT-GPT has it: a pretrained language model reads a history as text,
//! and writes its future as JSON.
//!
//! [`Pretrained`] reads a Hugging Face checkpoint, [`Lessons`] teach it a task, and an
//! [`Assistant`] forecasts and chats with the result.

mod answer;
mod chat;
mod grammar;
mod import;
mod language;
mod lessons;
mod method;
mod misspell;
mod prompt;
mod sample;
mod stored;

pub use chat::{Assistant, named_in};
pub use import::{Files, ImportError, Pretrained};
pub use language::{Language, Message, Voice};
pub use lessons::{Lessons, Syllabus};
pub use stored::{BaseModel, base_of, forget_base_folder, join};
