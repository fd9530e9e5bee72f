//! The patients of the user's data: search them, open one, or run them all.

use std::sync::Arc;

use futures::{StreamExt, TryStreamExt, stream};
use leptos::prelude::*;
use lesson::{Case, Table};
use protocol::{
    forecast::{self, Forecast},
    pathway::{self, Prediction},
    reader::{Ask, Listed, MAX_ROWS, Summary},
    worker::{Job, Knows},
};
use record::{Cohort, Timeline};
use wasm_bindgen_futures::spawn_local;

use super::{
    source,
    vocabulary::Vocabulary,
    widget::{self, answer_with, button, count, hint, select},
};
use crate::{
    browser,
    engine::Lane,
    files,
    query::Query,
    state::{Page, page},
};

/// A variable that gives away which shipped model the data is for.
const SIGNS: [(&str, &str); 4] = [
    ("Chief complaint", "chest-pain"),
    ("ECG", "chest-pain"),
    ("MMSE", "alzheimers"),
    ("Therapy", "lung-cancer"),
];

/// How often a run's progress is drawn. Drawing it for every patient would slow the run.
const PROGRESS_MS: f64 = 200.0;

pub fn panel(summary: Arc<Summary>) -> AnyView {
    let (page, importer) = (page(), page().importer);
    let sign = SIGNS.iter().find(|(variable, _)| summary.spellings.contains_key(*variable));
    let suggested =
        if summary.is_mimic { "prism-demo" } else { sign.map_or("icu", |(_, model)| model) };
    let model = Memo::new(move |_| importer.model.get().unwrap_or_else(|| suggested.into()));
    let unreadable = summary.unreadable;
    let is_barred = Memo::new(move |_| unreadable > 0 && !importer.skips_bad_rows.get());
    let (search, at) = (RwSignal::new(String::new()), RwSignal::new(String::new()));
    let found = Query::new(
        move || Some(search.get()),
        move |text, _| importer.ask::<Vec<Listed>>(Ask::Search(text)),
    );

    let open = move |index| {
        let (model, at) = (model.get_untracked(), at.get_untracked());
        spawn_local(async move {
            let outcome = patient(page, index, &at).await.map(|(timeline, at)| {
                // Nothing is predicted after death, so such a record opens just before it.
                let death = timeline.death().unwrap_or(f64::INFINITY);
                let before_death = timeline
                    .events
                    .iter()
                    .map(|event| event.known)
                    .filter(|&known| known < death)
                    .reduce(f64::max);
                page.show_patient(Case::from_import(timeline, &model));
                page.at.set(at.or(before_death.filter(|_| death.is_finite())));
            });
            page.report(outcome);
        });
    };
    let row = move |Listed { index, patient, events, first, last }: Listed| {
        view! {
            <tr>
                <th scope="row"><button class="link" disabled=move || is_barred.get() on:click=move |_| open(index)>{patient}</button></th>
                <td>{count(events)}</td><td>{first}</td><td>{last}</td>
            </tr>
        }
    };
    let list = move |found: Arc<Vec<Listed>>| {
        view! {
            <div class="scroll" tabindex="0" role="group" aria-label="List of patients">
                <table class="grid">
                    <thead><tr><th>"Patient"</th><th>"Events"</th><th>"From"</th><th>"To"</th></tr></thead>
                    <tbody>{found.iter().cloned().map(row).collect_view()}</tbody>
                </table>
            </div>
            {found.is_empty().then(|| hint("No patient's id holds that text."))}
            {(found.len() == MAX_ROWS).then(|| hint(format!("These are the first {MAX_ROWS}. Search to find others.")))}
        }
    };
    let models = move || {
        let names = page.engine.models.listed.get().into_iter().map(|listed| listed.name).collect();
        select("Model", "", names, move || model.get(), move |name| importer.model.set(Some(name)))
    };
    let body = view! {
        <div class="row">
            <label class="field grow"><span>"Find a patient"</span><input type="search" autocomplete="off" bind:value=search /></label>
            {models}
            <label class="field"><span>"As of"</span><input placeholder="The last event" autocomplete="off" bind:value=at /></label>
        </div>
        {coverage(summary.clone(), model)}
        {answer_with(found, list)}
        <div hidden=move || is_barred.get()>{whole_cohort(summary, model, at)}</div>
    };
    widget::panel("Patients", "", body)
}

/// How much of the data the chosen model knows.
fn coverage(summary: Arc<Summary>, model: Memo<String>) -> AnyView {
    let page = page();
    let about = Query::new(move || Some(model.get()), move |model, _| files::describe(page, model));
    answer_with(about, move |about| {
        let vocabulary = Vocabulary::of(about.knows.clone());
        let (reads, variables) = (vocabulary.reads(), summary.report.variables.iter());
        let all: usize = variables.clone().map(|read| read.events).sum();
        let known: usize =
            variables.filter(|read| reads(&read.variable)).map(|read| read.events).sum();
        let share = match vocabulary.0.is_empty() {
            true => "Open a patient to see how much of the record it knows.".into(),
            false => format!(
                "It knows the variables of {} of the {} values read.",
                count(known),
                count(all)
            ),
        };
        hint(format!("{} {share}", source(&about)))
    })
}

/// A patient, and the moment `at` on that patient's clock.
async fn patient(page: Page, index: usize, at: &str) -> Result<(Timeline, Option<f64>), String> {
    let timeline: Timeline = page.importer.ask(Ask::Patient(index)).await?;
    let at = Some(at.trim()).filter(|at| !at.is_empty()).map(|at| timeline.clock.parse(at));
    Ok((timeline, at.transpose().map_err(|error| format!("As of: {error}"))?))
}

/// A run over all the patients. Its files are empty until it ends.
#[derive(Default)]
struct Run {
    done: usize,
    skipped: usize,
    results_csv: String,
    notes_csv: String,
}

fn whole_cohort(summary: Arc<Summary>, model: Memo<String>, at: RwSignal<String>) -> impl IntoView {
    let (page, total) = (page(), summary.patients);
    let wanted = RwSignal::new(None::<(String, String)>);
    Effect::new(move || {
        model.track();
        at.track();
        wanted.set(None);
    });
    let run = Query::new(
        move || wanted.get(),
        move |(model, at), run| run_all(page, summary.clone(), model, at, run),
    );
    let status = move |run: Arc<Run>| {
        let save = |label, name: &'static str, pick: fn(&Run) -> &String| {
            let run = run.clone();
            (!pick(&run).is_empty())
                .then(|| button(label, move || browser::download(name, pick(&run))))
        };
        view! {
            <div class="row">
                <progress aria-label="Patients done" max=total value=run.done></progress>
                <span>{format!("{} of {} patients, {} skipped", count(run.done), count(total), count(run.skipped))}</span>
                {save("Save the results as CSV", "predictions.csv", |run| &run.results_csv)}
                {save("Save the notes and skipped patients", "notes.csv", |run| &run.notes_csv)}
            </div>
        }
    };
    let is_running = Memo::new(move |_| wanted.read().is_some() && run.is_busy());
    let control = move || match is_running.get() {
        true => button("Cancel", move || wanted.set(None)),
        false => button("Run every patient", move || wanted.set(Some((model.get(), at.get())))),
    };
    view! { <p>{control}</p>{answer_with(run, status)} }
}

async fn run_all(
    page: Page,
    summary: Arc<Summary>,
    model: String,
    at: String,
    query: Query<Run>,
) -> Result<Run, String> {
    let about = files::describe(page, model.clone()).await?;
    let is_forecast = matches!(about.knows, Knows::Forecast(_));
    let input = Cohort { timelines: Vec::new(), spellings: summary.spellings.clone() };
    let predict = async |timeline: Timeline, at| {
        if is_forecast {
            let (clock, request) =
                (timeline.clock, forecast::Request { at, samples: 0, ..Default::default() });
            let forecast: Forecast =
                page.engine.run(Lane::Bulk, &model, Job::Forecast(timeline, request)).await?;
            return Ok::<_, String>((forecast.rows(clock, &input), forecast.notes));
        }
        let job = Job::Predict(timeline, pathway::Request { at, population: None, brief: true });
        let Prediction { patient, next, differential, notes, .. } =
            page.engine.run(Lane::Bulk, &model, job).await?;
        let next =
            next.into_iter().map(|step| ("next", step.label, String::new(), step.probability));
        let differential = differential
            .into_iter()
            .map(|line| ("diagnosis", line.label, line.icd10, line.probability));
        let row = |(kind, label, code, probability): (&str, _, _, f64)| {
            vec![patient.clone(), kind.into(), label, code, format!("{probability:.5}")]
        };
        Ok((differential.chain(next).map(row).collect(), notes))
    };
    let one = async |index| {
        let (timeline, at) = patient(page, index, &at).await?;
        Ok::<_, String>((timeline.patient.clone(), predict(timeline, at).await))
    };
    let mut answers = std::pin::pin!(
        stream::iter(0..summary.patients).map(&one).buffered(page.engine.workers() + 1)
    );

    let head = if is_forecast {
        &protocol::table::FORECAST_COLUMNS[..]
    } else {
        &["patient", "kind", "label", "icd10", "probability"]
    };
    let mut run =
        Run { results_csv: Table::new(head.iter().copied(), []).to_csv(), ..Run::default() };
    let (mut remarks, mut shown) = (Table::new(["patient", "note"], []), f64::MIN);
    while let Some((patient, answer)) = answers.try_next().await? {
        run.skipped += usize::from(answer.is_err());
        let (rows, notes) =
            answer.unwrap_or_else(|cause| (Vec::new(), vec![format!("Skipped: {cause}")]));
        run.results_csv += &Table { head: Vec::new(), rows }.to_csv();
        remarks.rows.extend(notes.into_iter().map(|note| vec![patient.clone(), note]));
        run.done += 1;
        if browser::now() > shown + PROGRESS_MS {
            query.show_part(Run { done: run.done, skipped: run.skipped, ..Run::default() });
            shown = browser::now();
        }
    }
    let notes_csv = if remarks.rows.is_empty() { String::new() } else { remarks.to_csv() };
    Ok(Run { notes_csv, ..run })
}
