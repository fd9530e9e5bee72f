//! The user's own data: opening it, and the report of what was read.

use std::sync::Arc;

use leptos::prelude::*;
use lesson::Table;
use protocol::reader::{Ask, MAX_ROWS, Summary};
use record::read::Rejected;
use wasm_bindgen_futures::spawn_local;

use super::{
    cohort, mapping,
    widget::{button, count, file_picker, hint, notes, panel, switch, table},
};
use crate::{browser, import::Progress, state::page};

pub fn screen() -> impl IntoView {
    let importer = page().importer;
    let own_model =
        move || importer.model.get().filter(|_| importer.progress.get() == Progress::Empty);
    let opening = view! {
        <p>"Drop files or a folder anywhere on this page. They are read in this tab, and never sent or stored."</p>
        <div class="row">
            {file_picker("Choose files", false)}
            {file_picker("Choose a folder", true)}
            {move || (importer.progress.get() != Progress::Empty).then(|| button("Close the data", move || close(page())))}
        </div>
        {hint("Tables (CSV, TSV, gzip or xlsx) with patient, time, variable, value and unit, or with a column for each variable; FHIR R4; MEDS Parquet; MIMIC-IV; PhysioNet 2019; or a zip of these. Your own model (.safetensors), a mapping or a lesson (.toml) opens the same way.")}
        {move || own_model().map(|name| notes(&[format!("The model {name} is open. Open some patients to use it, or choose it when you write a case.")]))}
    };
    let progress = move || {
        let progress = importer.progress.get();
        untrack(|| {
            match progress {
            Progress::Empty => ().into_any(),
            Progress::Reading => panel("Reading…", "waiting", button("Cancel", move || importer.close())),
            Progress::Refused(refusal) => view! {
                {panel("The data was not read", "", view! { <p class="notice problem" role="alert">{refusal.message}</p> })}
                {mapping::panel(refusal.columns, Vec::new(), true)}
            }
            .into_any(),
            Progress::Read(summary) => view! {
                {report(&summary)}
                {cohort::panel(summary.clone())}
                {mapping::panel(summary.report.columns.clone(), summary.report.variables.iter().take(MAX_ROWS).cloned().collect(), false)}
            }
            .into_any(),
        }
        })
    };
    view! { <main class="data"><h1>"Your data"</h1>{panel("Open", "", opening)}{progress}</main> }
}

/// Lets go of the files, and of the patient last opened from them.
fn close(page: crate::state::Page) {
    page.importer.close();
    page.forget_patient();
}

fn rejections(rows: &[Rejected]) -> Table {
    Table::new(
        ["File", "Line", "Reason"],
        rows.iter().map(|row| vec![row.file.clone(), row.line.to_string(), row.reason.clone()]),
    )
}

fn report(summary: &Arc<Summary>) -> AnyView {
    let (page, report) = (page(), &summary.report);
    let rejected = report.rows_read - report.rows_kept;
    let figure =
        |label: &'static str, number| view! { <div><dt>{label}</dt><dd>{count(number)}</dd></div> };
    let save =
        move || {
            spawn_local(async move {
                let rows = page.importer.ask::<Vec<Rejected>>(Ask::Rejected).await;
                page.report(rows.map(|rows| {
                    browser::download("rejected-rows.csv", &rejections(&rows).to_csv())
                }));
            });
        };
    let list = (rejected > 0).then(|| {
        view! {
            {table("Rejected rows", rejections(&report.rejected))}
            <p>{button("Save every rejected row as CSV", save)}</p>
        }
    });
    let consent = (summary.unreadable > 0).then(|| {
        view! {
            <p class="notice problem">{format!("Unreadable rows: {}. Nothing is predicted until you mend them or leave them out.", count(summary.unreadable))}</p>
            {switch("Leave the unreadable rows out", page.importer.skips_bad_rows)}
        }
    });
    let body = view! {
        <dl class="figures">
            {figure("Patients", summary.patients)}
            {figure("Events", summary.events)}
            {figure("Rows read", report.rows_read)}
            {figure("Rows kept", report.rows_kept)}
            {figure("Rows rejected", rejected)}
        </dl>
        {summary.remarks.iter().map(hint).collect_view()}
        {list}
        {consent}
    };
    panel("Import report", "", body)
}
