//! Finds ids that stand for more than one record: patient 1 of two sites, or two stays that both
//! count their hours from zero.

use std::collections::{BTreeMap, HashMap};

use super::{
    super::{Cause, Role, draft::Draft},
    columns::Columns,
};

const SITES: [&str; 8] =
    ["site", "siteid", "center", "centre", "hospital", "hospitalid", "study", "studyid"];
const STAYS: [&str; 7] =
    ["stay", "stayid", "icustayid", "hadmid", "admissionid", "encounterid", "episodeid"];

/// The times that each patient spans under each value of one column.
pub(super) struct Spans {
    pub column: usize,
    /// Stays may overlap on a calendar, as an emergency visit and its admission do.
    only_counts: bool,
    by_patient: BTreeMap<usize, HashMap<String, [f64; 2]>>,
}

impl Spans {
    /// One for each column that may tell records apart, unless a mapping has named the patient's.
    pub fn of(columns: &Columns) -> Vec<Self> {
        let is_open = |column: &usize| {
            !columns.ignored[*column] && columns.mapped.get(Role::Patient).is_none()
        };
        let spans = |column: usize| {
            let key = columns.keys[column].as_str();
            let only_counts = STAYS.contains(&key);
            (only_counts || SITES.contains(&key)).then(|| Self {
                column,
                only_counts,
                by_patient: BTreeMap::new(),
            })
        };
        columns.others().filter(is_open).filter_map(spans).collect()
    }

    pub fn note(&mut self, patient: usize, cell: &str, time: f64) {
        let spans = self.by_patient.entry(patient).or_default();
        match spans.get_mut(cell) {
            Some([start, end]) => (*start, *end) = (start.min(time), end.max(time)),
            None => drop(spans.insert(cell.to_owned(), [time; 2])),
        }
    }

    /// Fails if a patient has two spans that start together or cross. On a calendar they must
    /// start together: a patient may go back and forth between two hospitals.
    pub fn check(&self, columns: &Columns, drafts: &[Draft], is_dated: bool) -> Result<(), Cause> {
        for (&patient, spans) in self.by_patient.iter().filter(|_| !(is_dated && self.only_counts))
        {
            let mut spans: Vec<_> = spans.values().collect();
            spans.sort_by(|a, b| a[0].total_cmp(&b[0]));
            if spans
                .windows(2)
                .any(|pair| pair[0][0] == pair[1][0] || (!is_dated && pair[1][0] < pair[0][1]))
            {
                let (id, column) = (drafts[patient].id.clone(), columns.names[self.column].clone());
                return Err(Cause::Namesakes { id, column, columns: columns.names.clone() });
            }
        }
        Ok(())
    }
}
