//! The variables that a model reads, whichever kind it is.

use std::collections::BTreeSet;

use protocol::worker::Knows;
use record::catalogue::{self, ADMISSION, AGE, DISCHARGE, SEX, name_key};

/// Each variable, with its categories if it has any. A model of raw tokens lists none.
#[derive(Default)]
pub struct Vocabulary(pub Vec<(String, Vec<String>)>);

impl Vocabulary {
    pub fn of(knows: Knows) -> Self {
        Self(match knows {
            Knows::Pathway(known) => known
                .variables
                .into_iter()
                .map(|variable| (variable.name, variable.values))
                .collect(),
            Knows::Forecast(mut known) => {
                known
                    .categories
                    .values_mut()
                    .for_each(|values| values.retain(|value| !value.is_empty()));
                known.categories.insert(SEX.into(), vec!["female".into(), "male".into()]);
                let numbers = known.units.into_keys().chain([AGE.into()]);
                numbers.map(|name| (name, Vec::new())).chain(known.categories).collect()
            }
        })
    }

    /// A test of whether the model makes use of a variable.
    pub fn reads(&self) -> impl Fn(&str) -> bool + use<> {
        let names = self.0.iter().map(|(name, _)| name.as_str()).chain([ADMISSION, DISCHARGE]);
        let keys = BTreeSet::from_iter(names.map(name_key));
        move |variable| keys.contains(&name_key(variable))
    }

    /// The findings whose name, aliases or category hold every word of `text`, the closest first.
    pub fn search(&self, text: &str) -> Vec<(String, Option<String>)> {
        let text = text.to_lowercase();
        let mut found = Vec::new();
        for (variable, values) in &self.0 {
            let entry = catalogue::catalogue().get(variable);
            let aliases = entry.into_iter().flat_map(|entry| entry.spellings());
            let names = Vec::from_iter(aliases.chain([variable.as_str()])).join(" ");
            for value in values.iter().map(Some).chain(values.is_empty().then_some(None)) {
                let words = format!("{names} {}", value.map_or("", String::as_str)).to_lowercase();
                if text.split([' ', ':']).all(|word| words.contains(word)) {
                    let is_near = value.unwrap_or(variable).to_lowercase().starts_with(&text);
                    // A result implies its order, so orders are seldom what is wanted.
                    found.push((
                        (variable == "Order", !is_near),
                        (variable.clone(), value.cloned()),
                    ));
                }
            }
        }
        found.sort_by_key(|&(rank, _)| rank);
        found.into_iter().map(|(_, finding)| finding).collect()
    }
}
