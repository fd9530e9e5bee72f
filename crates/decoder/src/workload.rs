//! The standard sampling job, which benchmarks and the page's "measure this device" both time.

use bundle::{Bundle, Card, Kind, Patients, Precision};
use serde::{Deserialize, Serialize};

use crate::{Config, Error, Model, Rollout, Sequence, key, weights};

/// An int8 model of PRISM's size with 10,000 tokens and random weights.
pub fn prism_sized() -> Result<Bundle, Error> {
    weights::export(&random_model(&Config::prism(10_000))?, Precision::Int8)
}

/// A model with seeded random weights.
pub fn random_model(config: &Config) -> Result<Bundle, Error> {
    let card = Card {
        name: "benchmark".into(),
        summary: "Random weights, for timing only.".into(),
        learned_from: Patients::Simulated,
        data: String::new(),
        limits: Vec::new(),
    };
    weights::untrained(Kind::Pathway, card, config, serde_json::Value::Null, 0)
}

/// A prompt to read, and samples to continue it with.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Workload {
    pub prompt_tokens: usize,
    /// The number of the first sample, so that several workers can share one job.
    pub first_sample: u32,
    pub samples: u32,
    /// Tokens a sample. Zero reads the prompt and scores its next token.
    pub steps: usize,
    /// Whether the prompt may come from the model's cache.
    pub reuse_prompt: bool,
}

impl Default for Workload {
    fn default() -> Self {
        Self { prompt_tokens: 256, first_sample: 0, samples: 64, steps: 32, reuse_prompt: false }
    }
}

impl Workload {
    /// Does the job on a model with one field, and returns each sample's tokens.
    pub async fn run(self, model: &mut Model) -> Result<Vec<Vec<u32>>, Error> {
        let [field] = &model.config().fields[..] else {
            return Err(Error::Config("the standard job needs a model with one field"));
        };
        let token = |index| (key(0, index) % field.size as u64) as u32;
        let tokens: Vec<u32> = (0..self.prompt_tokens.max(1) as u64).map(token).collect();
        let last = tokens.len() - 1;
        if !self.reuse_prompt {
            model.forget();
        }
        if self.steps == 0 {
            model.logits(&Sequence::of_tokens(&tokens), 0, last).await?;
            return Ok(Vec::new());
        }
        let prompt = Sequence::of_tokens(&tokens[..last]);
        let rollout = Rollout::of_tokens(last, tokens[last], self.steps);
        let numbers = self.first_sample..self.first_sample + self.samples;
        let samples = model.sample(&prompt, &rollout, numbers, None).await?;
        Ok(samples.into_iter().map(|sample| sample.classes).collect())
    }
}
