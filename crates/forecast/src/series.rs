//! Puts one variable's prediction beside its record, ready to show.

use protocol::forecast::{Band, QUANTILES, Series};
use record::{Timeline, catalogue};

use crate::census::decimals;
use crate::job::Group;
use crate::schema::ANONYMOUS;
use crate::{Distribution, Prediction, Schema};

pub fn series(
    schema: &Schema,
    timeline: &Timeline,
    group: &Group,
    origin: f64,
    (variable, id): (&str, u32),
    answer: Prediction,
) -> Series {
    let steps = answer.distributions.len() as i32;
    let points = |from: f64, to: f64| -> Vec<(f64, f64)> {
        let own = timeline.events.iter().filter(|event| from < event.known && event.known <= to);
        let own = own.filter(|event| event.variable.eq_ignore_ascii_case(variable));
        own.filter_map(|event| Some((event.time, event.value.number()?))).collect()
    };
    let first_step = group.window.past(id).next().map_or(1, |cell| cell.step);
    let history = points(group.observations.time_of(origin, first_step - 1), origin);
    let (unit, places) = match schema.channel(id) {
        Some(channel) => (channel.unit.clone(), channel.decimals),
        None => {
            let unit = timeline.of(variable).find_map(|event| event.unit.as_deref());
            (
                unit.unwrap_or_default().into(),
                decimals(variable, &history.iter().map(|point| point.1).collect::<Vec<_>>()),
            )
        }
    };
    // One more place than is shown keeps narrow bands apart.
    let round = |value: f64| catalogue::round(value, places.saturating_add(1));
    let band = |distribution: &Distribution| {
        let [q05, q25, median, q75, q95] =
            QUANTILES.map(|probability| round(distribution.quantile(probability)));
        Band { q05, q25, median, q75, q95 }
    };
    let reference = catalogue().get(variable).and_then(|entry| entry.reference(group.window.sex));
    Series {
        variable: variable.into(),
        unit,
        decimals: places,
        reference,
        zero_shot: id == ANONYMOUS,
        history,
        observed: points(origin, group.observations.time_of(origin, steps)),
        bands: answer.distributions.iter().map(band).collect(),
        samples: answer
            .samples
            .into_iter()
            .map(|sample| sample.into_iter().map(round).collect())
            .collect(),
    }
}
