//! Baselines for the next token: uniform, unigram, and interpolated Kneser-Ney n-grams.

use std::collections::HashMap;

/// The baselines, in the order in which they predict.
pub(super) const NAMES: [&str; 7] =
    ["uniform", "unigram", "2-gram", "3-gram", "4-gram", "5-gram", "6-gram"];
const CONTEXTS: usize = NAMES.len() - 1;

/// The tokens that followed each context of one length.
#[derive(Default)]
struct Table {
    followers: HashMap<Vec<u32>, HashMap<u32, u32>>,
    discount: f64,
}

impl Table {
    /// Counts one more, and says whether the pair is new.
    fn add(&mut self, context: &[u32], token: u32) -> bool {
        let count = self.followers.entry(context.to_vec()).or_default().entry(token).or_default();
        *count += 1;
        *count == 1
    }

    /// Ney's estimate, from how many pairs were seen once and twice.
    fn set_discount(&mut self) {
        let counts = || self.followers.values().flat_map(HashMap::values);
        let [once, twice] =
            [1, 2].map(|times| counts().filter(|&&count| count == times).count() as f64);
        self.discount = (once / (once + 2.0 * twice).max(1.0)).clamp(0.1, 0.95);
    }

    /// Discounted counts, with what is taken off shared out as `shorter` has it.
    fn interpolate(&self, context: Option<&[u32]>, shorter: &[f64]) -> Vec<f64> {
        let Some(followers) = context.and_then(|context| self.followers.get(context)) else {
            return shorter.to_vec();
        };
        let total = f64::from(followers.values().sum::<u32>());
        let spare = self.discount * followers.len() as f64 / total;
        let mut chances: Vec<f64> = shorter.iter().map(|chance| spare * chance).collect();
        for (&token, &count) in followers {
            chances[token as usize] += (f64::from(count) - self.discount) / total;
        }
        chances
    }
}

pub(super) struct Ngrams {
    size: usize,
    /// By length of context: how often each token followed it.
    counts: [Table; CONTEXTS],
    /// The same, but counting only the different tokens that came before the context.
    continuations: [Table; CONTEXTS],
}

fn last(history: &[u32], length: usize) -> Option<&[u32]> {
    Some(&history[history.len().checked_sub(length)?..])
}

impl Ngrams {
    pub fn new(size: usize) -> Self {
        Self { size, counts: Default::default(), continuations: Default::default() }
    }

    pub fn count(&mut self, history: &[u32], token: u32) {
        for length in 0..CONTEXTS {
            let Some(context) = last(history, length) else { break };
            if self.counts[length].add(context, token) && length > 0 {
                self.continuations[length - 1].add(&context[1..], token);
            }
            // Nothing comes before the start of a sequence, so its own counts stand in.
            if length == history.len() {
                self.continuations[length].add(context, token);
            }
        }
    }

    pub fn smoothed(mut self) -> Self {
        self.counts.iter_mut().chain(&mut self.continuations).for_each(Table::set_discount);
        self
    }

    /// Each baseline's distribution of the token after `history`.
    pub fn predict(&self, history: &[u32]) -> Vec<Vec<f64>> {
        let mut shorter = vec![1.0 / self.size as f64; self.size];
        let mut predictions = vec![shorter.clone()];
        for length in 0..CONTEXTS {
            predictions.push(self.counts[length].interpolate(last(history, length), &shorter));
            shorter = self.continuations[length].interpolate(last(history, length), &shorter);
        }
        predictions
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bigram_matches_kneser_ney_worked_by_hand() {
        let text = [0, 1, 0, 1, 2, 1];
        let mut ngrams = Ngrams::new(3);
        (1..text.len()).for_each(|at| ngrams.count(&text[..at], text[at]));
        let predictions = ngrams.smoothed().predict(&[2, 0]);
        // Pairs: 01 twice; 10, 12 and 21 once, so the discount is 3/5. Token 1 follows two
        // different tokens and the others one each, so their discount is 1/2 and 1 gets 1/2.
        assert!((predictions[2][1] - (1.4 / 2.0 + 0.3 * 0.5)).abs() < 1e-12);
        for chances in predictions {
            assert!((chances.iter().sum::<f64>() - 1.0).abs() < 1e-12);
        }
    }
}
