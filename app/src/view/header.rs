//! The bar across the top: the choice of case, what can be done with it, and the model's warning.

use leptos::{html, prelude::*};
use lesson::Case;
use protocol::worker::Knows;
use record::System;
use wasm_bindgen_futures::spawn_local;

use super::{
    model,
    widget::{button, file_picker, select},
};
use crate::{
    engine::Device,
    files,
    state::{Dialog, Mode, page},
};

pub fn header() -> impl IntoView {
    let page = page();
    let mode_button = move |enter: &'static str, leave: &'static str, mode: Mode| {
        let is_on = move || page.mode.get() == mode;
        let toggle = move |_| page.set_mode(if untrack(is_on) { Mode::Explore } else { mode });
        view! { <button class:primary=mode == Mode::Present on:click=toggle>{move || if is_on() { leave } else { enter }}</button> }
    };
    view! {
        <header>
            <div class="brand">
                <strong>"Wardcast"</strong>
                <span>"See what is likely to happen next to a patient, with nothing uploaded."</span>
            </div>
            <nav aria-label="Cases and settings">
                {case_list()}
                {case_menu()}
                <span class="unpresented">{mode_button("Your data", "Back to the case", Mode::Data)}</span>
                {units()}
                {mode_button("Present", "End", Mode::Present)}
            </nav>
            {move || (page.mode.get() != Mode::Data).then(warning)}
        </header>
    }
}

fn case_list() -> impl IntoView {
    let page = page();
    let titles = Memo::new(move |_| {
        let shelves = page.shelves.read();
        let cases = |shelf: &crate::state::Shelf| {
            Vec::from_iter(shelf.cases.iter().map(|history| history.now().title.clone()))
        };
        Vec::from_iter(shelves.iter().map(|shelf| (shelf.title.clone(), cases(shelf))))
    });
    let group = move |(shelf, (title, cases)): (usize, (String, Vec<String>))| {
        let option = |(case, title): (usize, String)| {
            view! { <option value=format!("{shelf} {case}") prop:selected=move || page.place.get() == (shelf, case)>{title}</option> }
        };
        view! { <optgroup label=title hidden=cases.is_empty()>{cases.iter().cloned().enumerate().map(option).collect_view()}</optgroup> }
    };
    let choose = move |event| {
        if let [shelf, case] =
            Vec::from_iter(event_target_value(&event).split(' ').flat_map(str::parse))[..]
        {
            page.show_case((shelf, case));
        }
    };
    view! { <select aria-label="Case" on:change=choose>{move || titles.get().into_iter().enumerate().map(group).collect_view()}</select> }
}

fn case_menu() -> impl IntoView {
    let (page, model, menu) = (page(), model(), NodeRef::<html::Details>::new());
    let close = move || menu.get_untracked().inspect(|menu| _ = menu.remove_attribute("open"));
    let copy = move || {
        let case = page.case.get();
        page.write_case(Case::clone(&case));
    };
    let handout = move || {
        let source = model.source();
        spawn_local(async move { page.report(files::save_handout(page, source).await) });
    };
    let is_teaching_case = Memo::new(move |_| !page.case.read().is_imported());
    let is_own = Memo::new(move |_| !page.shelves.read()[page.place.get().0].is_shipped);
    let is_pathway = Memo::new(move |_| {
        matches!(model.about.read().as_ref().map(|about| &about.knows), Some(Knows::Pathway(_)))
    });
    let for_teaching = move || {
        is_teaching_case.get().then(|| {
            view! {
                {is_own.get().then(|| button("Edit this case", move || page.set_mode(Mode::Write)))}
                {button("Copy to my lesson", copy)}
                {button("Save this case", move || files::save_case(page))}
                {button("Save this lesson", move || files::save_lesson(page))}
                {button("Share by link", move || page.dialog.set(Some(Dialog::Share)))}
                {is_pathway.get().then(|| button("Handout with answer key", handout))}
            }
        })
    };
    view! {
        <details class="menu unpresented" node_ref=menu on:keydown=move |event| if event.key() == "Escape" { close(); }>
            <summary class="button">"Lesson"</summary>
            <div on:click=move |_| _ = close()>
                {button("Write a new case", move || page.write_case(Case::blank(&page.case.get().model)))}
                {file_picker("Open a file", false)}
                {for_teaching}
            </div>
        </details>
    }
}

fn units() -> impl IntoView {
    let system = page().system;
    let choice = move |label: &'static str, own: System| {
        view! { <button aria-pressed=move || (system.get() == own).to_string() on:click=move |_| system.set(own)>{label}</button> }
    };
    view! { <span class="segments unpresented" role="group" aria-label="Units">{choice("US", System::Us)}{choice("SI", System::Si)}</span> }
}

fn warning() -> impl IntoView {
    let (page, model) = (page(), model());
    let device = move || match (page.engine.device.get(), page.engine.fallback.read().is_some()) {
        (None, _) => "Starting…",
        (Some(Device::Gpu), _) => "Running on WebGPU",
        (Some(Device::Cpu), false) => "Running on the CPU",
        (Some(Device::Cpu), true) => "WebGPU failed: running on the CPU",
    };
    let own = Memo::new(move |_| page.case.read().model.clone());
    let models = move || {
        let mut names = page.engine.models.brought();
        names.retain(|name| *name != *own.read());
        (!names.is_empty() || page.model.get() != own.get()).then(|| {
            names.insert(0, own.get());
            select("Run on", "", names, move || page.model.get(), move |name| page.substitute(name))
        })
    };
    view! {
        <p class="source">
            <span>{move || model.source()}</span>
            <button class="link" on:click=move |_| page.dialog.set(Some(Dialog::Card))>"Model card"</button>
            <span class="options unpresented">{models}</span>
            <button class="link device" on:click=move |_| page.dialog.set(Some(Dialog::Device))>{device}</button>
        </p>
    }
}
