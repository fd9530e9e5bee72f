//! The ranked differential, and the chart of how it has moved.

use leptos::prelude::*;
use lesson::{
    Case,
    chart::course::Course,
    words::{self, percent},
};
use protocol::pathway::{Moment, Prediction, Ranked};

use super::{Answered, Reading};
use crate::{
    state::{Mode, page},
    view::widget::{answer, answer_with, bar, chart, panel, select, switch},
};

/// This many of the likeliest are shown, besides those that cannot be missed.
const LEADERS: usize = 4;
/// The most moments of an unstaged record in the chart.
const MAX_MOMENTS: usize = 6;

pub fn ranking(reading: Reading) -> AnyView {
    let (page, shows_all) = (page(), RwSignal::new(false));
    let table = move |now: std::sync::Arc<Answered<Prediction>>| {
        let before = reading
            .unedited
            .get()
            .filter(|_| !reading.unedited.is_busy() || reading.prediction.is_busy());
        let is_told = page.mode.get() == Mode::Present && page.is_last_stage();
        let vote = reading.vote.get().filter(|_| page.mode.get() == Mode::Present);
        let row = |(rank, line): (usize, &Ranked)| {
            let is_grave = reading
                .known
                .read_value()
                .diagnoses
                .iter()
                .any(|known| known.label == line.label && known.cannot_miss);
            let is_vote = vote.as_ref() == Some(&line.label);
            let is_true = is_told && page.case.read().diagnosis.eq_ignore_ascii_case(&line.label);
            let earlier = before.as_ref().and_then(|before| {
                before.value.differential.iter().find(|other| other.label == line.label)
            });
            let tag = |is_on: bool, class: &'static str, text: &'static str| {
                is_on.then(|| view! { " " <span class=class>{text}</span> })
            };
            (rank < LEADERS || is_grave || is_vote || is_true || shows_all.get()).then(|| {
                view! {
                    <tr data-diagnosis=line.label.clone() data-probability=line.probability>
                        <th scope="row">
                            {line.label.clone()}
                            {is_grave.then(|| view! { <span class="grave" role="img" aria-label="cannot miss" title="Cannot miss"></span> })}
                            {tag(is_vote, "tag vote", "the class")}{tag(is_true, "tag vote", "true")}
                        </th>
                        <td class="bars">{earlier.map(|earlier| bar(earlier.probability, "before"))}{bar(line.probability, "")}</td>
                        {earlier.map(|earlier| view! { <td class="figure before">{percent(earlier.probability)}</td> })}
                        <td class="figure">{percent(line.probability)}</td>
                    </tr>
                }
            })
        };
        let head = before.is_some().then(|| {
            view! { <thead><tr><td colspan="2"></td><th scope="col" class="figure before">"Before"</th><th scope="col" class="figure">"What if"</th></tr></thead> }
        });
        view! { <table class="ranking">{head}<tbody>{now.value.differential.iter().enumerate().filter_map(row).collect_view()}</tbody></table> }
    };
    let populations = reading.known.read_value().populations.clone();
    let default = StoredValue::new(populations.first().cloned().unwrap_or_default());
    let population = (populations.len() > 1).then(|| {
        let chosen =
            move || page.case.read().population.clone().unwrap_or_else(|| default.get_value());
        let choose = move |name: String| {
            page.edit(|case| case.population = (name != default.get_value()).then_some(name))
        };
        select("Population", "", populations, chosen, choose)
    });
    let body = view! {
        {answer_with(reading.prediction, table)}
        <div class="row options">{switch("All diagnoses", shows_all)}<span class="progress"><span class="grave"></span>" Cannot miss: always in view"</span>{population}</div>
    };
    panel("Differential", "", body)
}

pub fn course(reading: Reading) -> AnyView {
    let page = page();
    let course = Memo::new(move |_| {
        let diagnoses =
            reading.known.read_value().diagnoses.iter().map(|known| known.label.clone()).collect();
        let steps =
            reading.prediction.get().map(|answer| steps(&page.case.read_untracked(), &answer));
        Course { diagnoses, steps: steps.unwrap_or_default() }
    });
    let draw = move || {
        chart(
            "How it has moved".into(),
            RwSignal::new(0.0),
            move |width| course.read().svg(width),
            move || course.read().table(),
        )
    };
    panel("How it has moved", "", answer(reading.prediction, draw))
}

/// The differential before anything is known, then after each stage or each of the last moments.
fn steps(
    case: &Case,
    Answered { timeline, value }: &Answered<Prediction>,
) -> Vec<(String, Vec<f64>)> {
    let mut steps = vec![("Before".to_owned(), value.prior.clone())];
    if case.stages.len() > 1 {
        let stage_of = |moment: &Moment| {
            case.stages.iter().position(|stage| {
                timeline
                    .events
                    .get(moment.event)
                    .is_some_and(|event| stage.findings.contains(event))
            })
        };
        let stages = Vec::from_iter(value.course.iter().map(stage_of));
        let told = stages.iter().flatten().max().map_or(0, |last| last + 1);
        for (index, stage) in case.stages.iter().enumerate().take(told) {
            let last = stages.iter().rposition(|stage| stage.is_some_and(|stage| stage <= index));
            steps.push((
                stage.title.clone(),
                last.map_or(&value.prior, |last| &value.course[last].differential).clone(),
            ));
        }
        return steps;
    }
    let start = value.course.first().map_or(0.0, |moment| moment.time);
    let moments =
        Vec::from_iter(value.course.chunk_by(|a, b| a.time == b.time).filter_map(<[Moment]>::last));
    let latest = &moments[moments.len().saturating_sub(MAX_MOMENTS)..];
    steps.extend(
        latest
            .iter()
            .map(|moment| (words::hours(moment.time - start), moment.differential.clone())),
    );
    steps
}
