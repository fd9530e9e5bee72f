//! The case as it unfolds: its stages and findings, which can be changed to ask "what if".

use leptos::{html, prelude::*};
use lesson::{History, words};
use record::Event;

use super::{
    author,
    finding_form::{self, Slot},
    widget::{button, count, hint},
};
use crate::{
    browser,
    state::{Mode, Page, page},
};

/// A stage with more findings than this shows its latest, and can be searched.
const MAX_FINDINGS: usize = 12;

pub fn story() -> impl IntoView {
    let page = page();
    let editing = RwSignal::new(None::<Slot>);
    Effect::new(move || {
        page.case.track();
        page.stage.track();
        page.mode.track();
        editing.set(None);
    });
    let is_writing = Memo::new(move |_| page.mode.get() == Mode::Write);
    let heading = move || match is_writing.get() {
        true => author::heading(),
        false => view! { <h1>{move || page.case.read().title.clone()}</h1> }.into_any(),
    };
    view! {
        <section class="story" aria-label="The case">
            {heading}
            {stepper()}
            {move || page.case.read().is_imported().then(|| untrack(moment))}
            <ol class="stages">
                <For each=move || 0..page.case.read().stages.len() key=|index| *index children=move |index| stage(index, editing) />
            </ol>
            {move || if is_writing.get() { author::answers() } else { answers().into_any() }}
        </section>
    }
}

fn stepper() -> impl IntoView {
    let page = page();
    let is_presenting = move || page.mode.get() == Mode::Present;
    let has_steps = move || page.case.read().stages.len() > 1 || is_presenting();
    let edit = move |label: &'static str,
                     is_possible: fn(&History<lesson::Case>) -> bool,
                     change: fn(&mut History<lesson::Case>)| {
        view! { <button class="link" disabled=move || !page.history(is_possible) on:click=move |_| page.change_history(change)>{label}</button> }
    };
    view! {
        <div class="stepper">
            <span class="row" hidden=move || !has_steps()>
                <button disabled=move || page.stage.get() == 0 && !is_presenting() on:click=move |_| untrack(|| page.back())>"Back"</button>
                <button class="primary" disabled=move || page.is_last_stage() && !is_presenting() on:click=move |_| untrack(|| page.forward())>
                    {move || if is_presenting() && !page.is_revealed.get() { "Reveal" } else { "Next" }}
                </button>
            </span>
            <span class="row">
                {edit("Undo", History::can_undo, History::undo)}
                {edit("Redo", History::can_redo, History::redo)}
                {edit("Reset", |history| history.now() != history.original(), History::reset)}
            </span>
        </div>
    }
}

/// Chooses the moment as of which an imported patient is seen.
fn moment() -> impl IntoView {
    let page = page();
    let moments = Memo::new(move |_| {
        let mut moments = Vec::from_iter(
            page.case
                .read()
                .stages
                .iter()
                .flat_map(|stage| &stage.findings)
                .map(|event| event.known),
        );
        moments.sort_by(f64::total_cmp);
        moments.dedup();
        moments
    });
    let at = move || page.moment().or(moments.read().last().copied()).unwrap_or(0.0);
    let text = move || page.case.read().clock().format(at());
    let typed = move |event| {
        page.report(
            page.case
                .get_untracked()
                .clock()
                .parse(&event_target_value(&event))
                .map(|at| page.at.set(Some(at))),
        )
    };
    let slid = move |event| {
        page.at.set(
            event_target_value(&event)
                .parse()
                .ok()
                .and_then(|index: usize| moments.read_untracked().get(index).copied()),
        )
    };
    view! {
        <label class="field"><span>"As of"</span><input prop:value=text on:change=typed /></label>
        <input
            type="range"
            aria-label="Moment in the record"
            aria-valuetext=text
            max=move || moments.read().len().saturating_sub(1)
            prop:value=move || moments.read().partition_point(|&moment| moment <= at()).saturating_sub(1)
            on:input=slid
        />
    }
}

fn stage(index: usize, editing: RwSignal<Option<Slot>>) -> impl IntoView {
    let page = page();
    let text = move |pick: fn(&lesson::Stage) -> &String| {
        page.case.read().stages.get(index).map(pick).cloned().unwrap_or_default()
    };
    let is_current = Memo::new(move |_| page.stage.get() == index);
    let is_told = Memo::new(move |_| index <= page.stage.get());
    let is_written = Memo::new(move |_| is_current.get() && page.mode.get() == Mode::Write);
    let told = move || {
        view! {
            {move || if is_written.get() { author::stage(index) } else { view! { <p class="told">{move || text(|stage| &stage.story)}</p> }.into_any() }}
            {findings(index, editing)}
            {move || editing.get().filter(|slot| slot.stage == index).map(|slot| untrack(|| finding_form::edit(slot, editing)))}
            {move || (is_current.get() && editing.read().is_none()).then(|| untrack(|| finding_form::search(index, editing)))}
            {move || (is_current.get() && !is_written.get()).then(|| view! { <p class="question">{move || text(|stage| &stage.question)}</p> })}
        }
    };
    let item = NodeRef::<html::Li>::new();
    Effect::new(move || {
        page.mode.track();
        if let Some(item) = item.get().filter(|_| is_current.get()) {
            request_animation_frame(move || browser::scroll_within(&item, ".story"));
        }
    });
    view! {
        <li node_ref=item class:current=move || is_current.get() class:ahead=move || !is_told.get()>
            <button class="stage" aria-current=move || is_current.get().then_some("step") on:click=move |_| page.show_stage(index)>
                <span class="number">{index + 1}</span>
                {move || text(|stage| &stage.title)}
            </button>
            {move || is_told.get().then(|| untrack(told))}
        </li>
    }
}

fn findings(stage: usize, editing: RwSignal<Option<Slot>>) -> impl IntoView {
    let page = page();
    let filter = RwSignal::new(String::new());
    let known = Memo::new(move |_| {
        let (case, at) = (page.case.read(), page.moment().unwrap_or(f64::INFINITY));
        let events =
            case.stages.get(stage).into_iter().flat_map(|stage| stage.findings.iter().enumerate());
        Vec::from_iter(
            events
                .filter(|(_, event)| event.known <= at)
                .map(|(index, event)| (index, event.clone())),
        )
    });
    let is_long = Memo::new(move |_| known.read().len() > MAX_FINDINGS);
    let rows = move || {
        let (known, filter) = (known.read(), filter.read().to_lowercase());
        let matches = |(_, event): &&(usize, Event)| {
            !is_long.get()
                || format!("{} {}", event.variable, event.value).to_lowercase().contains(&filter)
        };
        let latest = Vec::from_iter(known.iter().rev().filter(matches).take(MAX_FINDINGS));
        let mut last_time = None;
        let row = |(index, event): &(usize, Event)| {
            let is_new_time = is_long.get() && last_time.replace(event.time) != Some(event.time);
            let time = is_new_time.then(|| view! { <li class="time">"At "{page.case.read().clock().format(event.time)}</li> });
            (time, finding(page, Slot::of(stage, *index, event), event, editing))
        };
        latest.into_iter().rev().map(row).collect_view()
    };
    let search = move || {
        view! {
            <input type="search" aria-label="Search the record" placeholder="Search the record" bind:value=filter />
            {move || hint(format!("The latest of {} findings.", count(known.read().len())))}
        }
    };
    view! { {move || is_long.get().then(search)} <ul class="findings">{rows}</ul> }
}

fn finding(page: Page, slot: Slot, event: &Event, editing: RwSignal<Option<Slot>>) -> AnyView {
    let (case, system, own) = (page.case.get(), page.system.get(), event.clone());
    let sex = case.stages.iter().flat_map(|stage| &stage.findings).find_map(Event::sex);
    let (stage, index, label) = (slot.stage, slot.index, words::finding(event, system));
    let remove =
        move |_| page.edit(|case| _ = index.map(|index| case.stages[stage].findings.remove(index)));
    let is_new = page
        .unedited
        .read()
        .as_ref()
        .is_some_and(|case| !case.stages.iter().any(|stage| stage.findings.contains(event)));
    let is_unknown = move || page.unknown.read().contains(&own);
    view! {
        <li class:changed=is_new>
            <button class="finding" aria-label=format!("Change {label}") on:click=move |_| editing.set(Some(slot.clone()))>
                <span class="name">{event.variable.to_string()}</span>
                <span class="value">
                    {words::value(event, system)}
                    {words::flag(event, sex).map(|flag| view! { <span class="tag">{flag}</span> })}
                    {move || is_unknown().then(|| view! { <span class="tag">"unknown to the model"</span> })}
                </span>
            </button>
            <button class="remove" aria-label=format!("Remove {label}") on:click=remove>"×"</button>
        </li>
    }
    .into_any()
}

/// The true diagnosis and the teaching points, at the end of the case and only on request.
fn answers() -> impl IntoView {
    let page = page();
    let is_open = RwSignal::new(false);
    let is_presenting = move || page.mode.get() == Mode::Present;
    let content = move || {
        let case = page.case.get();
        let is_due =
            page.is_last_stage() && !(case.diagnosis.is_empty() && case.teaching_points.is_empty());
        if !is_due || is_presenting() && !page.is_revealed.get() {
            return None;
        }
        if !is_open.get() && !is_presenting() {
            let label = if case.diagnosis.is_empty() {
                "Show the teaching points"
            } else {
                "Show the answer"
            };
            return Some(button(label, move || is_open.set(true)));
        }
        let diagnosis = (!case.diagnosis.is_empty())
            .then(|| view! { <p>"True diagnosis: "<strong>{case.diagnosis.clone()}</strong></p> });
        let points = case
            .teaching_points
            .iter()
            .map(|point| view! { <li>{point.clone()}</li> })
            .collect_view();
        let notes = (!case.notes.is_empty() && !is_presenting())
            .then(|| hint(format!("Private notes: {}", case.notes)));
        let edited = page
            .unedited
            .read()
            .is_some()
            .then(|| hint("This is the answer to the case before your changes."));
        let frame = NodeRef::<html::Div>::new();
        frame.on_load(|frame| {
            request_animation_frame(move || browser::scroll_within(&frame, ".story"))
        });
        Some(view! { <div class="truth" node_ref=frame>{diagnosis}{edited}<ul>{points}</ul>{notes}</div> }
                .into_any(),
        )
    };
    view! { {content} {move || hint(page.case.read().authorship.clone())} }
}
