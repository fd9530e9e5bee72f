//! A conversation with a text forecaster about one forecast.

use serde::{Deserialize, Serialize};

use crate::forecast::Forecast;

/// What every screen says beside text that a model wrote.
pub const UNVERIFIED: &str = "Generated text, unverified";

/// The question that a model is taught to answer with its most important inputs.
pub const WHY: &str = "Which variables matter most?";

/// One question, and what was answered.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Turn {
    pub question: String,
    pub reply: Reply,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Reply {
    /// Generated text.
    Said(String),
    /// Generated text on which inputs matter. It belongs beside the computed explanation.
    Explained(String),
    /// The forecast of a variable that was asked for.
    Drawn(Forecast),
}

/// A new question about a forecast.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Conversation {
    pub forecast: Forecast,
    pub earlier: Vec<Turn>,
    pub question: String,
}
