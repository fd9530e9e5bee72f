//! The text forecaster, as DT-GPT has it: a pretrained language model reads a history as text,
//! and writes its future as JSON.
//!
//! [`Pretrained`] reads a Hugging Face checkpoint, a [`TextDataset`] teaches it a task, and an
//! [`Assistant`] forecasts and chats with the result.

mod answer;
mod chat;
mod dataset;
mod grammar;
mod import;
mod language;
mod method;
mod misspell;
mod prompt;
mod sample;
mod stored;

pub use chat::{Assistant, named_in};
pub use dataset::{Conversations, TextDataset};
pub use import::{Files, ImportError, Pretrained};
pub use language::{Language, Message, Voice};
pub use stored::{BaseModel, base_of, forget_base_folder, join};
