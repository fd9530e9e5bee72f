//! The shape of `criteria.toml`, and the vocabulary that its findings go by.

use std::{collections::BTreeMap, sync::LazyLock};

use protocol::vocabulary::{Aliases, Vocabulary};
use serde::Deserialize;

pub(crate) static CRITERIA: LazyLock<Criteria> = LazyLock::new(|| {
    toml::from_str(include_str!("../criteria.toml")).expect("the built-in criteria are valid")
});

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Criteria {
    findings: BTreeMap<String, Aliases>,
    pub heart: Heart,
    pub embolism: Embolism,
    pub aorta: Aorta,
    pub overruling: Overruling,
}

#[derive(Deserialize)]
pub(crate) struct Heart {
    pub typical: Vec<Item>,
    pub atypical: Item,
    pub ecg: Vec<Item>,
    pub risk: Vec<Item>,
}

#[derive(Deserialize)]
pub(crate) struct Embolism {
    pub wells: Vec<Item>,
    pub perc: Vec<Item>,
}

#[derive(Deserialize)]
pub(crate) struct Aorta {
    pub add_rs: Vec<Item>,
}

#[derive(Deserialize)]
pub(crate) struct Overruling {
    pub st_elevation: Item,
    pub coronary: Item,
    pub embolism: Item,
    pub aorta: Item,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Item {
    pub label: String,
    points: Option<f64>,
    /// Categories, by their variable.
    #[serde(default)]
    pub any: BTreeMap<String, Vec<String>>,
    pub limit: Option<Limit>,
}

impl Item {
    pub fn points(&self) -> f64 {
        self.points.unwrap_or(1.0)
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Limit {
    pub variable: String,
    pub over: Option<f64>,
    pub at_least: Option<f64>,
    pub under: Option<f64>,
}

impl Criteria {
    fn items(&self) -> impl Iterator<Item = &Item> {
        let Self { heart, embolism, aorta, overruling: over, .. } = self;
        let lists = [
            &heart.typical,
            &heart.ecg,
            &heart.risk,
            &embolism.wells,
            &embolism.perc,
            &aorta.add_rs,
        ];
        let single =
            [&heart.atypical, &over.st_elevation, &over.coronary, &over.embolism, &over.aorta];
        lists.into_iter().flatten().chain(single)
    }
}

/// The findings that the rules know: those that they count, and those that the chest-pain task
/// gives aliases for.
pub fn vocabulary() -> &'static Vocabulary {
    #[derive(Deserialize)]
    struct Task {
        variable: Vec<Variable>,
    }
    #[derive(Deserialize)]
    struct Variable {
        name: String,
        #[serde(default)]
        aliases: Aliases,
    }
    static VOCABULARY: LazyLock<Vocabulary> = LazyLock::new(|| {
        let task: Task = toml::from_str(include_str!("../../pathway/tasks/chest-pain.toml"))
            .expect("the built-in task is valid");
        let of_task = task.variable.iter().map(|variable| (&variable.name, &variable.aliases));
        let mut vocabulary = Vocabulary::default();
        for (variable, aliases) in of_task.chain(&CRITERIA.findings) {
            vocabulary.add(variable, &Vec::from_iter(aliases.keys().cloned()), aliases);
        }
        for (variable, categories) in CRITERIA.items().flat_map(|item| &item.any) {
            vocabulary.add(variable, categories, &Aliases::new());
        }
        vocabulary
    });
    &VOCABULARY
}

/// Adds the rules' findings to those variables of a model's vocabulary that it shares with them.
pub fn extend(model: &mut Vocabulary) {
    for (variable, aliases) in &vocabulary().0 {
        if model.0.contains_key(variable) {
            let new =
                aliases.keys().filter(|category| model.category(variable, category).is_none());
            let new = Vec::from_iter(new.cloned());
            model.add(variable, &new, aliases);
        }
    }
}
