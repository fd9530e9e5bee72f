//! Patients whose ids say how to make them again, which is how they are told from all others.

use std::collections::HashSet;

use record::{Clock, Event, Timeline};

use crate::chest_pain::{self, Population};
use crate::{alzheimers, lung_cancer};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Simulator {
    ChestPain(Population),
    LungCancer,
    Alzheimers,
}

impl Simulator {
    const ALL: [Self; 4] = [
        Self::Alzheimers,
        Self::LungCancer,
        Self::ChestPain(Population::General),
        Self::ChestPain(Population::Enriched),
    ];

    /// The id ends in the patient's number, and then in the seed unless that is zero.
    pub fn patient(self, seed: u64, number: u64) -> Timeline {
        let mut timeline = match self {
            Self::ChestPain(population) => chest_pain::visit(seed, number, population).timeline,
            Self::LungCancer => lung_cancer::patient(seed, number),
            Self::Alzheimers => alzheimers::patient(seed, number),
        };
        if seed != 0 {
            timeline.patient += &format!("-{seed}");
        }
        timeline
    }
}

/// Whether a simulator gives the patient of this id every one of these events.
pub fn is_simulated(timeline: &Timeline) -> bool {
    let mut numbers = timeline.patient.split('-').skip(1).map(str::parse);
    let (Some(Ok(number)), Ok(seed)) = (numbers.next(), numbers.next().unwrap_or(Ok(0))) else {
        return false;
    };
    let mut patients = Simulator::ALL.into_iter().map(|simulator| simulator.patient(seed, number));
    patients.any(|simulated| {
        simulated.patient == timeline.patient && {
            let rows: HashSet<_> = simulated.events.iter().map(row).collect();
            timeline.events.iter().all(|event| rows.contains(&row(event)))
        }
    })
}

/// An event, as exactly as the events file has it.
fn row(event: &Event) -> [String; 4] {
    let [time, known] = [event.time, event.known].map(|time| Clock::Numbers.format(time));
    [time, known, event.variable.to_string(), event.value.to_string()]
}

#[cfg(test)]
mod tests {
    use record::Value;

    use super::*;

    #[test]
    fn a_patient_is_simulated_until_something_is_added_or_changed() {
        for (simulator, seed) in Simulator::ALL.into_iter().zip([0, 1, 0, u64::MAX]) {
            let patient = simulator.patient(seed, 12);
            assert!(is_simulated(&patient) && is_simulated(&patient.known_at(0.0)));
            let changes: [fn(&mut Timeline); 4] = [
                |patient| patient.events.push(Event::new(0.0, "Note", Value::category("seen"))),
                |patient| patient.events[0].value = Value::Number(1.5),
                |patient| patient.events[0].time -= 1.0,
                |patient| patient.patient.insert_str(0, "Doe "),
            ];
            for change in changes {
                let mut changed = patient.clone();
                change(&mut changed);
                assert!(!is_simulated(&changed), "{simulator:?}");
            }
        }
    }
}
