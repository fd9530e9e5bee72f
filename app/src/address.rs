//! Keeps the URL's fragment in step with the page, so that a reload or a link shows the same thing.
//!
//! It names a shipped case, or holds a shared one. A patient from the user's data is never in it.

use gloo::events::EventListener;
use leptos::prelude::*;
use lesson::{
    link,
    workspace::{Place, Workspace},
};
use record::System;
use wasm_bindgen::JsValue;

use crate::{
    browser::parameter,
    state::{Mode, Page},
};

pub fn follow(page: Page) {
    // The place that a link opened, and the link's packed case.
    let shared = StoredValue::new(None::<(Place, String)>);
    let read = move || {
        let fragment = window().location().hash().unwrap_or_default();
        if let Some(packed) = parameter(&fragment, "shared") {
            page.report(link::unpack(packed).map(|mut lesson| {
                lesson.title = "Shared with you".into();
                page.change(|workspace| workspace.open_lesson(lesson));
                shared.set_value(Some((page.place.get(), packed.to_owned())));
            }));
        } else if let Some(slug) = parameter(&fragment, "case")
            && let Some(place) = page.peek(|workspace| shipped_case(workspace, slug))
        {
            page.change(|workspace| workspace.show(place));
        }
        if parameter(&fragment, "present").is_some() {
            page.set_mode(Mode::Present);
        }
        let step = parameter(&fragment, "step").and_then(|step| step.parse::<usize>().ok());
        page.show_stage(step.unwrap_or(1).saturating_sub(1));
        page.system.set(if parameter(&fragment, "units") == Some("si") {
            System::Si
        } else {
            System::Us
        });
    };
    untrack(read);
    let query = window().location().search().unwrap_or_default();
    if let Some(model) =
        parameter(&query, "model").and_then(|name| js_sys::decode_uri_component(name).ok())
    {
        page.change(|workspace| workspace.substitute(model.into()));
    }
    EventListener::new(&window(), "hashchange", move |_| untrack(read)).forget();

    let shipped = page.memo(shipped_name);
    Effect::new(move || {
        let place = page.place.get();
        let case = match shared.get_value() {
            Some((opened, packed)) if opened == place => Some(format!("shared={packed}")),
            _ => shipped.get(),
        };
        let case = case.map(|case| format!("{case}&step={}", page.stage.get() + 1));
        // A reload in front of a class must not show it the answers.
        let present = (page.mode.get() == Mode::Present).then(|| "present=1".to_owned());
        let fragment = fragment([case, units(page), present]);
        // A browser may refuse very frequent changes; the next one puts the address right.
        let _ = window().history().and_then(|history| {
            history.replace_state_with_url(&JsValue::NULL, "", Some(&fragment))
        });
    });
}

fn fragment(parts: impl IntoIterator<Item = Option<String>>) -> String {
    format!("#{}", Vec::from_iter(parts.into_iter().flatten()).join("&"))
}

fn units(page: Page) -> Option<String> {
    (page.system.get() == System::Si).then(|| "units=si".to_owned())
}

/// The part of an address that names the case in view, if that is a shipped one.
fn shipped_name(workspace: &Workspace) -> Option<String> {
    workspace
        .lesson()?
        .is_shipped
        .then(|| format!("case={}", workspace.open_case().written().slug()))
}

fn shipped_case(workspace: &Workspace, slug: &str) -> Option<Place> {
    let mut shipped =
        workspace.lessons().iter().enumerate().filter(|(_, lesson)| lesson.is_shipped);
    shipped.find_map(|(index, lesson)| {
        let case = lesson.cases.iter().position(|case| case.written().slug() == slug)?;
        Some(Place::Lesson(index, case))
    })
}

/// The link that opens the case on screen. A shipped one that is unchanged needs only its name,
/// which gives a QR code that can be read from the back of a room.
pub fn share(page: Page) -> Result<String, lesson::Error> {
    let case = match page.peek(shipped_name).filter(|_| page.unedited.read().is_none()) {
        Some(name) => name,
        None => format!("shared={}", link::pack(&page.peek(Workspace::standalone))?),
    };
    let address = window().location().href().unwrap_or_default();
    let site = address.split(['?', '#']).next().unwrap_or_default();
    Ok(format!("{site}{}", fragment([Some(case), units(page)])))
}

/// Whether the page is served from the user's own machine, where others cannot reach it.
pub fn is_loopback() -> bool {
    let host = window().location().hostname().unwrap_or_default();
    matches!(host.as_str(), "localhost" | "127.0.0.1" | "[::1]")
}
