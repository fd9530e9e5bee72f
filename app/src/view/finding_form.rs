//! Adds a finding by searching what the model knows, and edits one.

use leptos::{html, prelude::*};
use lesson::words;
use protocol::worker::Knows;
use record::{Event, catalogue};

use super::{model, widget::button};
use crate::state::{Page, page};

const MAX_SUGGESTIONS: usize = 7;

/// A finding that is being edited, or with no `index`, added.
#[derive(Clone, PartialEq)]
pub struct Slot {
    pub stage: usize,
    pub index: Option<usize>,
    event: Event,
}

impl Slot {
    pub fn of(stage: usize, index: usize, event: &Event) -> Self {
        Self { stage, index: Some(index), event: event.clone() }
    }
}

fn now(page: Page, stage: usize) -> f64 {
    page.moment().unwrap_or_else(|| page.case.read().time_at(stage))
}

pub fn search(stage: usize, editing: RwSignal<Option<Slot>>) -> impl IntoView {
    let (page, model, text) = (page(), model(), RwSignal::new(String::new()));
    let input = NodeRef::<html::Input>::new();
    let found = Memo::new(move |_| match text.read().trim() {
        "" => Vec::new(),
        text => model.vocabulary().search(text).into_iter().take(MAX_SUGGESTIONS).collect(),
    });
    let pick = move |(variable, value): (String, Option<String>)| {
        text.set(String::new());
        let event = Event::new(
            now(page, stage),
            variable,
            value.map_or(record::Value::None, record::Value::category),
        );
        if event.value == record::Value::None {
            return editing.set(Some(Slot { stage, index: None, event }));
        }
        page.edit(|case| case.add(stage, event));
        input.get().inspect(|input| _ = input.focus());
    };
    let own = move || (text.read().trim().to_owned(), None);
    let submit = move |event: web_sys::SubmitEvent| {
        event.prevent_default();
        untrack(|| {
            Some(found.get().into_iter().next().unwrap_or_else(own))
                .filter(|(name, _)| !name.is_empty())
                .map(pick)
        });
    };
    let suggestion = move |finding: (String, Option<String>)| {
        let label = finding
            .1
            .as_ref()
            .map_or(format!("{}…", finding.0), |value| format!("{}: {value}", finding.0));
        button(label, move || pick(finding.clone()))
    };
    let otherwise = move || {
        let is_unknown = found.read().is_empty() && !own().0.is_empty();
        is_unknown.then(|| {
            button(format!("The model does not know “{}”. Add it anyway", own().0), move || {
                pick(own())
            })
        })
    };
    view! {
        <form class="search" on:submit=submit>
            <input type="search" node_ref=input aria-label="Add a finding" placeholder="What if… add a finding" autocomplete="off" bind:value=text />
            <div class="suggestions">{move || found.get().into_iter().map(suggestion).collect_view()}{otherwise}</div>
        </form>
    }
}

pub fn edit(Slot { stage, index, event }: Slot, editing: RwSignal<Option<Slot>>) -> impl IntoView {
    let (page, first) = (page(), NodeRef::<html::Input>::new());
    let (clock, system) = (page.case.read().clock(), page.system.get());
    let entry = catalogue().get(&event.variable);
    let (value, unit) = words::value_and_unit(&event, system);
    let unit = if unit.is_empty() {
        entry.map_or("", |entry| entry.shown(system).unit).to_owned()
    } else {
        unit
    };
    let has_unit = !unit.is_empty() || entry.is_none();
    let given = [value, unit, clock.format(event.time)];
    let fields = given.clone().map(RwSignal::new);
    let ([value, unit, time], problem) = (fields, RwSignal::new(String::new()));
    let categories = model()
        .vocabulary()
        .0
        .into_iter()
        .find(|(name, _)| event.variable == name.as_str())
        .map(|(_, values)| values);
    let time_label = match model().about.get().map(|about| about.knows) {
        _ if clock.is_dated() => "Time".to_owned(),
        Some(Knows::Forecast(known)) => format!("At, {}", clock.unit_name(&known.time_unit)),
        _ => format!("At, {}", clock.unit_name("hours")),
    };
    let title = event.variable.to_string();
    first.on_load(|input| {
        request_animation_frame(move || {
            let _ = input.focus();
            input.select();
        });
    });
    let save = move || {
        // A value shown in other units is rounded, so reading it back unchanged would change it.
        if index.is_some() && fields.map(|field| field.get()) == given {
            return Ok(());
        }
        let time = clock.parse(&time.read()).map_err(|error| error.to_string())?;
        let events = record::read::finding(time, &event.variable, &value.read(), &unit.read())?;
        page.edit(|case| {
            let findings = &mut case.stages[stage].findings;
            match (index, &events[..]) {
                (Some(index), [edited]) if edited.time == event.time => {
                    findings[index] = edited.clone().with_known(event.known)
                }
                _ => {
                    index.map(|index| findings.remove(index));
                    events.iter().for_each(|event| case.add(stage, event.clone()));
                }
            }
        });
        Ok::<(), String>(())
    };
    let submit = move |event: web_sys::SubmitEvent| {
        event.prevent_default();
        match untrack(&save) {
            Ok(()) => editing.set(None),
            Err(cause) => problem.set(cause),
        }
    };
    view! {
        <form class="editor" aria-label=title.clone() on:submit=submit on:keydown=move |event| if event.key() == "Escape" {
            event.stop_propagation();
            editing.set(None);
        }>
            <strong>{title.clone()}</strong>
            <div class="row">
                <label class="field grow"><span>"Value"</span><input node_ref=first list="categories" autocomplete="off" bind:value=value /></label>
                {has_unit.then(|| view! { <label class="field short"><span>"Unit"</span><input bind:value=unit /></label> })}
                <label class="field" class:short=!clock.is_dated()><span>{time_label}</span><input bind:value=time /></label>
            </div>
            <datalist id="categories">{categories.into_iter().flatten().map(|value| view! { <option value=value></option> }).collect_view()}</datalist>
            <p class="problem" role="alert">{move || problem.get()}</p>
            <div class="row"><button class="primary">"Apply"</button>{button("Cancel", move || editing.set(None))}</div>
        </form>
    }
}
