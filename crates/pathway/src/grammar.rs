//! Which tokens may come next: a result follows its order, and no step is repeated without end.

use bundle::Matrix;
use decoder::NONE;
use protocol::pathway::Role;

use crate::{
    tokenizer::Tokenizer,
    vocabulary::{Key, Token},
};

/// The state in which any step may come.
pub(crate) const FREE: u32 = 0;
const AFTER_GAP: u32 = 1;
/// The `prism` tokenizer has no time, so a token may come once in about a day's worth of them.
const TOKENS_PER_REPEAT: u32 = 32;

pub(crate) struct Grammar {
    /// For each state, zero for a legal token and negative infinity for any other.
    pub masks: Matrix,
    /// The state after each token.
    pub states: Vec<u32>,
    /// The group of each token whose uses are counted.
    pub groups: Vec<u32>,
    /// How often one visit may draw on each group.
    most: Vec<u32>,
    timed: bool,
}

impl Grammar {
    pub fn new(tokenizer: &Tokenizer) -> Self {
        let (vocabulary, variables) = (&tokenizer.vocabulary, &tokenizer.task.variables);
        // The variable of each token that needs an order.
        let tested: Vec<Option<usize>> = vocabulary
            .iter()
            .map(|(_, token)| {
                let place = tokenizer.places.get(token.key.variable()?)?;
                variables[place].test.is_some().then_some(place)
            })
            .collect();
        let is_step = |id: u32| {
            tested[id as usize].is_none()
                && vocabulary[id].role.is_some_and(|it| it != Role::Finding)
        };
        let is_free = |id: u32| is_step(id) || matches!(vocabulary[id].key, Key::Gap(_) | Key::End);

        let mut masks = Vec::new();
        let mut state = |legal: &dyn Fn(u32) -> bool| {
            masks.extend(
                vocabulary.iter().map(|(id, _)| if legal(id) { 0.0 } else { f32::NEG_INFINITY }),
            );
            (masks.len() / vocabulary.len()) as u32 - 1
        };
        state(&is_free);
        state(&is_step);
        let mut after_results = Vec::new();
        for (at, variable) in variables.iter().enumerate() {
            let follows = |other: usize| other > at && variables[other].test == variable.test;
            let open = variable.test.is_some() && (0..variables.len()).any(follows);
            let legal = |id: u32| is_free(id) || tested[id as usize].is_some_and(follows);
            after_results.push(if open { state(&legal) } else { FREE });
        }
        let mut states = Vec::new();
        for (id, token) in vocabulary.iter() {
            states.push(match &token.key {
                Key::Gap(_) => AFTER_GAP,
                Key::Order(test) => state(&|id| {
                    tested[id as usize].is_some_and(|at| variables[at].test.as_ref() == Some(test))
                }),
                _ => tested[id as usize].map_or(FREE, |at| after_results[at]),
            });
        }

        let timed = tokenizer.task.is_timed();
        let mut most = vec![tokenizer.most_diagnoses];
        let mut group = |(id, token): (u32, &Token)| match token.role {
            Some(Role::Diagnosis) if timed => 0,
            _ if is_step(id) || token.key == Key::End => {
                most.push(token.most);
                most.len() as u32 - 1
            }
            _ => NONE,
        };
        let groups = vocabulary.iter().map(&mut group).collect();
        let masks = Matrix::new(masks.len() / vocabulary.len(), vocabulary.len(), masks);
        Self { masks, states, groups, most, timed }
    }

    pub fn mask(&self, state: u32) -> &[f32] {
        self.masks.row(state as usize)
    }

    pub fn mask_after(&self, token: u32) -> &[f32] {
        self.mask(self.states[token as usize])
    }

    /// How many more times `length` tokens after `prompt` may draw on each group.
    pub fn limits(&self, prompt: &[u32], length: u32) -> Vec<u32> {
        if !self.timed {
            return vec![length.div_ceil(TOKENS_PER_REPEAT); self.most.len()];
        }
        let mut limits = self.most.clone();
        for &token in prompt {
            if let Some(limit) = limits.get_mut(self.groups[token as usize] as usize) {
                *limit = limit.saturating_sub(1);
            }
        }
        limits
    }

    /// Whether `limits` leave room for `token`.
    pub fn allows(&self, limits: &[u32], token: u32) -> bool {
        limits.get(self.groups[token as usize] as usize) != Some(&0)
    }
}
