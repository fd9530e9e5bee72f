//! Checks a request against the model and the patient, and works out what to ask.

use protocol::forecast::Request;
use record::Timeline;
use record::catalogue::canonical;

use crate::parts::Excess;
use crate::schema::ANONYMOUS;
use crate::task::same_variable;
use crate::{Ask, Error, Observations, Schema, Window};

/// The most trajectories in one forecast.
pub const MOST_SAMPLES: u32 = 10_000;

/// Variables that one pass over a history forecasts: the trained targets, or one other.
pub struct Group {
    /// Each variable's place in the request, and its name.
    pub members: Vec<(usize, String)>,
    pub ids: Vec<u32>,
    pub observations: Observations,
    pub window: Window,
}

impl Group {
    pub fn ask(&self, steps: i32, request: &Request) -> Ask<'_> {
        let anonymous = (self.ids == [ANONYMOUS]).then(|| self.members[0].1.as_str());
        let (samples, seed) = (request.samples, request.seed);
        Ask { window: &self.window, ids: &self.ids, anonymous, steps, samples, seed }
    }
}

/// A request, checked against the model and the patient.
pub struct Job {
    pub origin: f64,
    pub steps: i32,
    pub groups: Vec<Group>,
    pub notes: Vec<String>,
}

impl Job {
    pub fn new(schema: &Schema, timeline: &Timeline, request: &Request) -> Result<Self, Error> {
        let task = &schema.task;
        let steps = task.steps(request.horizon.unwrap_or(task.horizon));
        if !(1..=task.steps(task.horizon)).contains(&steps) {
            return Err(Error::Horizon {
                shortest: task.step,
                longest: task.horizon,
                unit: task.time_unit.name(),
            });
        }
        if request.samples > MOST_SAMPLES {
            return Err(Error::Samples(MOST_SAMPLES));
        }
        let origin = timeline.moment(request.at)?;
        let group = |members, anonymous: Option<&str>| {
            let observations = Observations::new(schema, timeline, anonymous)?;
            let window = observations.window(schema, origin);
            let ids = anonymous.map(|_| ANONYMOUS).into_iter().collect();
            Ok::<_, Error>(Group { members, ids, observations, window })
        };
        let mut groups = vec![group(Vec::new(), None)?];
        let mut notes = Vec::new();
        let wanted = if request.variables.is_empty() { &task.targets } else { &request.variables };
        for (place, name) in wanted.iter().enumerate() {
            if wanted[..place].iter().any(|earlier| same_variable(earlier, name)) {
                continue;
            }
            let target = schema.numeric(name).filter(|_| task.is_target(name));
            if let Some((id, channel)) = target.and_then(|id| Some((id, schema.channel(id)?))) {
                groups[0].members.push((place, channel.variable.clone()));
                groups[0].ids.push(id);
                if let Some(excess) = Excess::of(schema, &groups[0].window, id) {
                    let how_far = if excess.is_steady { "" } else { " in part" };
                    notes.push(format!("The latest {} lies beyond nearly all that the model learned from, so its forecast goes{how_far} by the patient's own values.", channel.variable));
                }
                continue;
            }
            let measured =
                timeline.events.iter().find(|event| same_variable(&event.variable, name));
            let variable = measured.map_or(canonical(name), |event| &event.variable);
            let group = group(vec![(place, variable.into())], Some(name))?;
            if group.window.past(ANONYMOUS).next().is_none() {
                return Err(Error::NoValues(name.clone()));
            }
            notes.push(format!("{variable} is zero-shot: the model was never trained to forecast it, and goes by the patient's own values."));
            groups.push(group);
        }
        groups.retain(|group| !group.members.is_empty());
        notes.splice(0..0, review(schema, &groups[0], origin)?);
        Ok(Self { origin, steps, groups, notes })
    }
}

/// Refuses a patient that the model is not fit for, and notes what a reader should know of the others.
fn review(schema: &Schema, group: &Group, origin: f64) -> Result<Vec<String>, Error> {
    let (window, observations, mut notes) = (&group.window, &group.observations, Vec::new());
    if let Some((age, youngest)) =
        window.age.zip(schema.youngest).filter(|(age, youngest)| age < youngest)
    {
        return Err(Error::TooYoung { age: age.floor(), youngest });
    }
    let (known, mut unknown) = observations.familiarity(schema, origin);
    let total = known + unknown.iter().map(|(_, count)| count).sum::<usize>();
    if total >= 10 && known * 10 < total {
        return Err(Error::Unfamiliar { known, total });
    }
    let facts = observations.stays.known_at(origin);
    if let Some(stay) = facts
        .admission_at(origin)
        .filter(|_| schema.task.within_admission && facts.admissions().len() > 1)
    {
        notes.push(format!(
            "This is from admission {}, which began {}.",
            stay.name,
            facts.clock.format(stay.start)
        ));
    }
    if !unknown.is_empty() {
        unknown.sort_by_key(|&(_, count)| std::cmp::Reverse(count));
        let names: Vec<&str> = unknown.iter().take(8).map(|&(name, _)| name).collect();
        let more = if unknown.len() > names.len() { " and others" } else { "" };
        notes.push(format!(
            "The model knows {known} of {total} measurements. Left out: {}{more}.",
            names.join(", ")
        ));
    }
    match window.history.last() {
        None => notes.push(
            "There are no usable measurements, so this forecast rests on age and sex alone.".into(),
        ),
        Some(last) if last.step <= -schema.task.steps(schema.task.history) => {
            notes.push(format!(
                "Nothing was measured in the last {} {}.",
                schema.task.history,
                schema.task.time_unit.name()
            ));
        }
        Some(_) => {}
    }
    if window.shortened {
        notes.push(format!("Only the latest {} measurements fit the model.", window.history.len()));
    }
    Ok(notes)
}
