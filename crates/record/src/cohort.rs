//! Many patients, and their division into training, validation and test sets.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{Text, Timeline};

/// The patients of one input.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Cohort {
    /// In order of first appearance.
    pub timelines: Vec<Timeline>,
    /// How the input writes each variable, by [`Event::variable`](crate::Event::variable).
    pub spellings: BTreeMap<Text, Spelling>,
}

/// How an input writes one variable.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Spelling {
    /// The most frequent, where it has several.
    pub name: String,
    /// `None` unless every value is in this unit.
    pub unit: Option<String>,
}

impl Cohort {
    pub fn event_count(&self) -> usize {
        self.timelines.iter().map(|timeline| timeline.events.len()).sum()
    }

    /// The input's own spelling of a variable, given any of its names.
    pub fn spelling(&self, variable: &str) -> Option<&Spelling> {
        let entry = crate::catalogue().get(variable);
        self.spellings.get(entry.map_or(variable, |entry| &entry.name))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Split {
    Train,
    Validation,
    Test,
}

impl Split {
    /// A patient's set in an 80/10/10 split. It depends on nothing but the id and the seed.
    pub fn of(patient: &str, seed: u64) -> Self {
        match split_fraction(patient, seed) {
            ..0.8 => Self::Train,
            0.8..0.9 => Self::Validation,
            _ => Self::Test,
        }
    }
}

/// A number in `[0, 1)`, uniform over ids and the same on every platform.
fn split_fraction(patient: &str, seed: u64) -> f64 {
    // FNV-1a, then SplitMix64's finaliser, because ids often differ in their last digit only.
    let bytes = seed.to_le_bytes().into_iter().chain(patient.bytes());
    let mut hash = bytes.fold(0xcbf2_9ce4_8422_2325_u64, |hash, byte| {
        (hash ^ u64::from(byte)).wrapping_mul(0x0100_0000_01b3)
    });
    hash = (hash ^ (hash >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    hash = (hash ^ (hash >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    ((hash ^ (hash >> 31)) >> 11) as f64 / (1u64 << 53) as f64
}
