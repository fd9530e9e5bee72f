//! The fields for writing a case. Its findings are edited as in any other mode.

use leptos::prelude::*;
use lesson::{Case, Stage};
use protocol::worker::Knows;

use super::{
    model,
    widget::{button, select},
};
use crate::{
    files,
    state::{Mode, page},
};

/// A text of the case. One of several `rows` takes line breaks.
fn field(
    label: &'static str,
    rows: u8,
    get: impl Fn(&Case) -> String + Send + Sync + 'static,
    set: impl Fn(&mut Case, String) + 'static,
) -> AnyView {
    let page = page();
    let value = Memo::new(move |_| get(&page.case.read()));
    let change = move |event| page.edit(|case| set(case, event_target_value(&event)));
    let input = match rows {
        1 => view! { <input list=(label == "True diagnosis").then_some("diagnoses") prop:value=move || value.get() on:change=change /> }.into_any(),
        _ => view! { <textarea rows=rows prop:value=move || value.get() on:change=change></textarea> }.into_any(),
    };
    view! { <label class="field"><span>{label}</span>{input}</label> }.into_any()
}

pub fn heading() -> AnyView {
    let page = page();
    let models =
        page.engine.models.listed.get_untracked().into_iter().map(|listed| listed.name).collect();
    view! {
        <h1>"Write a case"</h1>
        {field("Title", 1, |case| case.title.clone(), |case, text| case.title = text)}
        {select("Model", "", models, move || page.case.read().model.clone(), move |name| page.edit(|case| case.model = name))}
    }
    .into_any()
}

pub fn stage(index: usize) -> AnyView {
    let own = move |label, rows, pick: fn(&mut Stage) -> &mut String| {
        let get = move |case: &Case| {
            case.stages
                .get(index)
                .cloned()
                .map(|mut stage| pick(&mut stage).clone())
                .unwrap_or_default()
        };
        field(label, rows, get, move |case, text| {
            _ = case.stages.get_mut(index).map(|stage| *pick(stage) = text)
        })
    };
    view! {
        {own("Stage name", 1, |stage| &mut stage.title)}
        {own("What the class is told", 2, |stage| &mut stage.story)}
        {own("Question", 1, |stage| &mut stage.question)}
    }
    .into_any()
}

pub fn answers() -> AnyView {
    let (page, about) = (page(), model().about);
    let add_stage = move || {
        let next = page.stage.get() + 1;
        page.edit(|case| {
            case.stages
                .insert(next, Stage { title: format!("Stage {}", next + 1), ..Stage::default() })
        });
        page.show_stage(next);
    };
    let remove_stage = move |_| {
        let stage = page.stage.get_untracked();
        page.edit(|case| _ = case.stages.remove(stage));
    };
    let diagnoses = move || match about.get().map(|about| about.knows) {
        Some(Knows::Pathway(known)) => known
            .diagnoses
            .into_iter()
            .map(|diagnosis| view! { <option value=diagnosis.label></option> })
            .collect(),
        _ => Vec::new(),
    };
    let set_points = |case: &mut Case, text: String| {
        case.teaching_points = text
            .lines()
            .map(str::trim)
            .filter(|line| !line.is_empty())
            .map(str::to_owned)
            .collect();
    };
    view! {
        <div class="row">
            {button("Add a stage", add_stage)}
            <button disabled=move || page.case.read().stages.len() == 1 on:click=remove_stage>"Remove this stage"</button>
        </div>
        {field("True diagnosis", 1, |case| case.diagnosis.clone(), |case, text| case.diagnosis = text)}
        <datalist id="diagnoses">{diagnoses}</datalist>
        {field("Teaching points, one a line", 3, |case| case.teaching_points.join("\n"), set_points)}
        {field("Private notes", 2, |case| case.notes.clone(), |case, text| case.notes = text)}
        {field("Written by", 1, |case| case.authorship.clone(), |case, text| case.authorship = text)}
        <div class="row">
            <button class="primary" on:click=move |_| page.set_mode(Mode::Explore)>"Done"</button>
            {button("Save the lesson", move || files::save_lesson(page))}
        </div>
    }
    .into_any()
}
