//! A test on events, as task files write it.

use record::{Class, Event, Text, catalogue};
use serde::{Deserialize, Serialize};

/// Picks out the events of one variable. With no values, codes or limits it takes them all.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Matcher {
    /// `Diagnosis` if left out.
    #[serde(deserialize_with = "optional_name")]
    pub variable: Option<Text>,
    pub values: Vec<String>,
    /// How ICD codes start. Dots do not count.
    pub icd9: Vec<String>,
    pub icd10: Vec<String>,
    pub at_least: Option<f64>,
    pub below: Option<f64>,
}

fn optional_name<'de, D: serde::Deserializer<'de>>(input: D) -> Result<Option<Text>, D::Error> {
    Ok(Option::<String>::deserialize(input)?.map(|name| catalogue::canonical(&name).into()))
}

impl Matcher {
    pub fn variable(&self) -> &str {
        self.variable.as_deref().unwrap_or(catalogue::DIAGNOSIS)
    }

    pub fn concerns(&self, event: &Event) -> bool {
        event.variable.eq_ignore_ascii_case(self.variable())
    }

    pub fn matches(&self, event: &Event) -> bool {
        let number = event.value.number();
        self.concerns(event)
            && self.at_least.is_none_or(|limit| number.is_some_and(|number| number >= limit))
            && self.below.is_none_or(|limit| number.is_some_and(|number| number < limit))
            && ([&self.values, &self.icd9, &self.icd10].iter().all(|list| list.is_empty())
                || self.names(event))
    }

    fn names(&self, event: &Event) -> bool {
        let value = event.value.to_string();
        let starts = |code: &str, list: &[String]| {
            let plain = |code: &str| code.replace('.', "").to_ascii_uppercase();
            let code = plain(code);
            list.iter().any(|start| code.starts_with(&plain(start)))
        };
        // The same code can mean different things in the two versions.
        let coded = match event.source.as_ref().filter(|source| source.class == Class::Diagnosis) {
            Some(source) if source.flag == "9" => starts(&source.code, &self.icd9),
            Some(source) => starts(&source.code, &self.icd10),
            None => starts(&value, &self.icd9) || starts(&value, &self.icd10),
        };
        coded || self.values.iter().any(|wanted| wanted.eq_ignore_ascii_case(&value))
    }
}
