//! What the page asks of a model worker.

use bundle::Card;
use record::{Timeline, read::Mapping};
use serde::{Deserialize, Serialize};

use crate::{chat, forecast, pathway};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Order {
    /// Whether to use WebGPU. It is the same in every order to one worker.
    pub gpu: bool,
    /// The page's number for the model. The first order to use it brings the bundle's bytes.
    pub model: u32,
    pub job: Job,
}

/// Each is answered with a `Result` of the type that it names, or of the cause of a refusal.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Job {
    /// [`About`]
    Describe,
    /// [`pathway::Prediction`]
    Predict(Timeline, pathway::Request),
    /// A list of [`pathway::Influence`]
    Influences(Timeline, pathway::Request),
    /// A list of [`pathway::TestValue`]
    TestValues(Timeline, pathway::Request),
    /// A list of [`pathway::Continuation`]
    Continuations(Timeline, pathway::Request, pathway::Sampling),
    /// [`pathway::Attention`]
    Attention(Timeline, pathway::Request),
    /// [`forecast::Forecast`]
    Forecast(Timeline, forecast::Request),
    /// A list of [`forecast::Importance`]
    Importance(Timeline, forecast::Request),
    /// [`chat::Reply`], after its text in pieces
    Chat(Timeline, forecast::Request, chat::Conversation),
    /// Runs a `decoder::workload::Workload`, given as JSON, on a model of its own: [`Measured`]
    Measure(serde_json::Value),
}

/// One run of the standard job.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Measured {
    pub milliseconds: f64,
    /// Each sample's tokens.
    pub samples: Vec<Vec<u32>>,
    /// What the worker has sent to the GPU so far.
    pub dispatches: u64,
    pub read_backs: u64,
    /// The size of the worker's wasm memory.
    pub memory_bytes: usize,
}

/// What a bundle is, and what it knows.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct About {
    pub card: Card,
    pub knows: Knows,
}

impl About {
    /// The sentence that goes with every prediction.
    pub fn source(&self) -> String {
        let Card { name, learned_from, .. } = &self.card;
        format!("The {name} model learned from {learned_from}. It is not a medical device.")
    }

    /// The mapping that the bundle stores.
    pub fn mapping(&self) -> Option<&Mapping> {
        match &self.knows {
            Knows::Pathway(_) => None,
            Knows::Forecast(known) => known.mapping.as_ref(),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Knows {
    Pathway(pathway::Description),
    Forecast(forecast::Description),
}
