//! Keeps the URL's fragment in step with the page, so that a reload or a link shows the same thing.
//!
//! It names a shipped case, or holds a shared one. A patient from the user's data is never in it.

use gloo::events::EventListener;
use leptos::prelude::*;
use lesson::link;
use record::System;
use wasm_bindgen::JsValue;

use crate::{browser::parameter, state::Page};

pub fn follow(page: Page) {
    // The shelf that a link opened, and the link's packed case.
    let shared = StoredValue::new(None::<(usize, String)>);
    let read = move || {
        let fragment = window().location().hash().unwrap_or_default();
        if let Some(packed) = parameter(&fragment, "shared") {
            page.report(link::unpack(packed).map(|mut lesson| {
                lesson.title = "Shared with you".into();
                page.open_lesson(lesson);
                shared.set_value(Some((page.place.get().0, packed.to_owned())));
            }));
        } else if let Some(place) =
            parameter(&fragment, "case").and_then(|slug| shipped_case(page, slug))
        {
            page.show_case(place);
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
        page.substitute(model.into());
    }
    EventListener::new(&window(), "hashchange", move |_| untrack(read)).forget();

    Effect::new(move || {
        let shelf = page.place.get().0;
        let case = match shared.get_value() {
            Some((opened, packed)) if opened == shelf => Some(format!("shared={packed}")),
            _ if page.shelves.read()[shelf].is_shipped => {
                Some(page.history(|history| format!("case={}", history.original().slug())))
            }
            _ => None,
        };
        let case = case.map(|case| format!("{case}&step={}", page.stage.get() + 1));
        let units = (page.system.get() == System::Si).then(|| "units=si".to_owned());
        let fragment = format!("#{}", Vec::from_iter(case.into_iter().chain(units)).join("&"));
        // A browser may refuse very frequent changes; the next one puts the address right.
        let _ = window().history().and_then(|history| {
            history.replace_state_with_url(&JsValue::NULL, "", Some(&fragment))
        });
    });
}

fn shipped_case(page: Page, slug: &str) -> Option<(usize, usize)> {
    let shelves = page.shelves.read();
    shelves.iter().enumerate().filter(|(_, shelf)| shelf.is_shipped).find_map(|(index, shelf)| {
        Some((index, shelf.cases.iter().position(|history| history.original().slug() == slug)?))
    })
}

/// The link that opens the case in view. A shipped one that is unchanged needs only its name, which
/// gives a QR code that can be read from the back of a room.
pub fn share(page: Page) -> Result<String, lesson::Error> {
    let (case, is_shipped) = (page.case.get(), page.shelves.read()[page.place.get().0].is_shipped);
    let fragment = match is_shipped && page.unedited.read().is_none() {
        true => format!("case={}", case.slug()),
        false => format!("shared={}", link::pack(&case)?),
    };
    let address = window().location().href().unwrap_or_default();
    Ok(format!("{}#{fragment}", address.split(['?', '#']).next().unwrap_or_default()))
}

/// Whether the page is served from the user's own machine, where others cannot reach it.
pub fn is_loopback() -> bool {
    let host = window().location().hostname().unwrap_or_default();
    matches!(host.as_str(), "localhost" | "127.0.0.1" | "[::1]")
}
