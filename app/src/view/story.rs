//! The case as it unfolds: its stages and findings, which can be changed to ask "what if".

use std::sync::Arc;

use leptos::{html, prelude::*};
use lesson::{Case, History, workspace::Workspace};

use super::{
    author,
    finding_form::{self, Slot},
    findings,
    widget::{button, hint},
};
use crate::{
    browser,
    state::{Mode, page},
};

type Edits = History<Arc<Case>>;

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
    let is_last_stage = page.memo(Workspace::is_last_stage);
    let edit = move |label: &'static str,
                     is_possible: fn(&Edits) -> bool,
                     change: fn(&mut Edits)| {
        let is_possible = page.memo(move |workspace| is_possible(workspace.history()));
        view! { <button class="link" disabled=move || !is_possible.get() on:click=move |_| page.change(|workspace| workspace.change_history(change))>{label}</button> }
    };
    view! {
        <div class="stepper">
            <span class="row" hidden=move || !has_steps()>
                <button disabled=move || page.stage.get() == 0 && !is_presenting() on:click=move |_| page.change(Workspace::back)>"Back"</button>
                <button class="primary" disabled=move || is_last_stage.get() && !is_presenting() on:click=move |_| page.change(Workspace::forward)>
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
        let mut moments = Vec::from_iter(page.case.read().findings().map(|event| event.known));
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
                .map(|at| page.move_moment(at)),
        )
    };
    let slid = move |event| {
        let index = event_target_value(&event).parse::<usize>().ok();
        if let Some(moment) = index.and_then(|index| moments.get_untracked().get(index).copied()) {
            page.move_moment(moment);
        }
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
            {findings::list(index, editing)}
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

/// The true diagnosis and the teaching points, at the end of the case and only on request.
fn answers() -> impl IntoView {
    let page = page();
    let is_open = RwSignal::new(false);
    let is_presenting = move || page.mode.get() == Mode::Present;
    let is_due = page.memo(Workspace::is_answer_due);
    let is_changed = page.memo(Workspace::has_other_findings);
    let content = move || {
        let case = page.case.get();
        if !is_due.get() || case.diagnosis.is_empty() && case.teaching_points.is_empty() {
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
        let label = if is_changed.get() {
            "Diagnosis of the case as written: "
        } else {
            "True diagnosis: "
        };
        let diagnosis = (!case.diagnosis.is_empty())
            .then(|| view! { <p>{label}<strong>{case.diagnosis.clone()}</strong></p> });
        let points = case
            .teaching_points
            .iter()
            .map(|point| view! { <li>{point.clone()}</li> })
            .collect_view();
        let notes = (!case.notes.is_empty() && !is_presenting())
            .then(|| hint(format!("Private notes: {}", case.notes)));
        let edited =
            is_changed.get().then(|| hint("This is the answer to the case before your changes."));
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
