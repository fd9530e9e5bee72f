//! Lets the user say what her own columns and codes mean, and save that for next time.

use leptos::prelude::*;
use lesson::mapping::{retarget, target_of};
use protocol::reader::MAX_ROWS;
use record::{
    DateOrder, TimeUnit, catalogue,
    read::{DecimalMark, Mapping, Role, Target, VariableRead},
};

use super::widget::{self, button, checkbox, count, hint, select};
use crate::{browser, state::page};

const AUTOMATIC: &str = "From the file";

/// The roles that most tables have. The others are behind a disclosure.
const USUAL_ROLES: usize = 6;

fn label(role: Role) -> &'static str {
    match role {
        Role::Patient => "Patient column",
        Role::Time => "Time column",
        Role::Known => "Result time column",
        Role::Variable => "Variable column",
        Role::Value => "Value column",
        Role::Unit => "Unit column",
        Role::Code => "Code column",
        Role::Specimen => "Specimen column",
        Role::Date => "Date column, if apart from the time",
        Role::Comparator => "Column of < and >",
        Role::Status => "Status column",
        Role::Revision => "Revision column",
        Role::Panel => "Panel column",
    }
}

pub fn panel(columns: Vec<String>, variables: Vec<VariableRead>, is_needed: bool) -> AnyView {
    let page = page();
    let draft = RwSignal::new(page.peek(|workspace| workspace.data.choices().mapping_in_use()));
    let column = |&role: &Role| {
        let options = std::iter::once(String::new())
            .chain(columns.iter().filter(|name| !name.is_empty()).cloned())
            .collect();
        let chosen = move || draft.read().columns.get(&role).cloned().unwrap_or_default();
        let choose = move |name: String| {
            let columns = &mut draft.write().columns;
            let _ =
                if name.is_empty() { columns.remove(&role) } else { columns.insert(role, name) };
        };
        (!columns.is_empty()).then(|| select(label(role), AUTOMATIC, options, chosen, choose))
    };
    let orders = [("Day first", DateOrder::DayFirst), ("Month first", DateOrder::MonthFirst)];
    let marks = [("Point", DecimalMark::Point), ("Comma", DecimalMark::Comma)];
    let save = move || {
        let mapping = draft.get();
        page.report(mapping.to_toml().map(|text| browser::download("mapping.toml", &text)));
        page.change(|workspace| {
            workspace.data.choose(|choices| choices.saved_mapping = Some(mapping))
        });
    };
    let read_again = move |_| {
        let mapping = draft.get_untracked();
        page.change(|workspace| workspace.data.read_again(mapping));
    };
    let rows = StoredValue::new(variables.clone());
    let list = (!variables.is_empty()).then(|| {
        view! {
            <div class="scroll" tabindex="0" role="group" aria-label="Variables">
                <table class="grid">
                    <thead><tr><th>"In your file"</th><th>"Events"</th><th>"Read as"</th><th>"Unit, where rows give none"</th></tr></thead>
                    <tbody>{variables.iter().take(MAX_ROWS).map(|read| variable(read, rows, draft)).collect_view()}</tbody>
                </table>
            </div>
            <datalist id="catalogue">{catalogue().variables().iter().map(|entry| view! { <option value=entry.name.to_string()></option> }).collect_view()}</datalist>
        }
    });
    let advice = if is_needed {
        "If the message asks for a column, a date order or a unit of time, give it here."
    } else {
        "Change what was misread. The wardcast command takes the saved file as --mapping."
    };
    let (usual, others) = Role::ALL.split_at(USUAL_ROLES);
    let has_others = others.iter().any(|role| draft.read_untracked().columns.contains_key(role));
    let body = view! {
        {hint(advice)}
        <div class="row">
            {usual.iter().map(column).collect_view()}
            {setting("Dates such as 01/02/2024", orders, draft, |mapping| &mut mapping.date_order)}
            {setting("Times that are numbers", TimeUnit::ALL.map(|unit| (unit.name(), unit)), draft, |mapping| &mut mapping.time_unit)}
            {setting("Decimal mark", marks, draft, |mapping| &mut mapping.decimal_mark)}
        </div>
        {(!columns.is_empty()).then(|| view! {
            <details class="hiding" open=has_others><summary>"More columns"</summary><div class="row">{others.iter().map(column).collect_view()}</div></details>
        })}
        {(!columns.is_empty()).then(|| leaving_out(&columns, draft))}
        {list}
        <div class="row">
            <button class="primary" on:click=read_again>"Read again"</button>
            {button("Save the mapping", save)}
        </div>
    };
    widget::panel("Columns and codes", "", body)
}

fn leaving_out(columns: &[String], draft: RwSignal<Mapping>) -> AnyView {
    let tick = |column: &String| {
        let name = StoredValue::new(column.clone());
        let is_named =
            move |other: &String| other.trim().eq_ignore_ascii_case(name.read_value().trim());
        let set = move |is_left_out: bool| {
            let ignore = &mut draft.write().ignore;
            ignore.retain(|other| !is_named(other));
            ignore.extend(is_left_out.then(|| name.get_value()));
        };
        checkbox(column.clone(), move || draft.read().ignore.iter().any(is_named), set)
    };
    let ticks = columns.iter().filter(|name| !name.is_empty()).map(tick).collect_view();
    let is_used = !draft.read_untracked().ignore.is_empty();
    view! { <details class="hiding" open=is_used><summary>"Leave columns out"</summary><div class="row">{ticks}</div></details> }.into_any()
}

fn setting<T: Copy + PartialEq + Send + Sync + 'static, const N: usize>(
    label: &'static str,
    choices: [(&'static str, T); N],
    draft: RwSignal<Mapping>,
    field: fn(&mut Mapping) -> &mut Option<T>,
) -> AnyView {
    let options =
        std::iter::once("").chain(choices.map(|(name, _)| name)).map(str::to_owned).collect();
    let chosen = move || {
        let value = *field(&mut draft.get());
        choices
            .iter()
            .find(|(_, choice)| Some(*choice) == value)
            .map_or("", |(name, _)| name)
            .to_owned()
    };
    let choose = move |name: String| {
        *field(&mut draft.write()) =
            choices.iter().find(|(label, _)| *label == name).map(|(_, value)| *value)
    };
    select(label, AUTOMATIC, options, chosen, choose)
}

fn variable(
    read: &VariableRead,
    rows: StoredValue<Vec<VariableRead>>,
    draft: RwSignal<Mapping>,
) -> impl IntoView + use<> {
    let VariableRead { key, variable, catalogued, assumed_unit, events, .. } = read.clone();
    let (given, row) =
        (target_of(&draft.read_untracked(), read).unit, StoredValue::new(read.clone()));
    let change = move |set: fn(&mut Target, String)| {
        move |event| {
            let text = event_target_value(&event).trim().to_owned();
            retarget(&mut draft.write(), &rows.read_value(), &row.read_value(), |target| {
                set(target, text)
            });
        }
    };
    view! {
        <tr>
            <td>{key.clone()}{(!catalogued).then(|| view! { " " <span class="tag">"not in the catalogue"</span> })}</td>
            <td>{count(events)}</td>
            <td><input list="catalogue" aria-label=format!("Read {key} as") value=variable on:change=change(|target, name| target.name = name) /></td>
            <td>
                <input aria-label=format!("Unit of {key}") placeholder=assumed_unit value=given
                    on:change=change(|target, unit| target.unit = Some(unit).filter(|unit| !unit.is_empty())) />
            </td>
        </tr>
    }
}
