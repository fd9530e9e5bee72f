//! The page: views and their state. Models and file readers run in workers.

mod address;
mod browser;
mod engine;
mod files;
mod import;
mod link;
mod models;
mod query;
mod run;
mod state;
mod view;

use leptos::prelude::*;

fn main() {
    console_error_panic_hook::set_once();
    wasm_bindgen_futures::spawn_local(async {
        // One task for the catalogue and for each lesson, so that none holds up the browser for long.
        browser::next_task().await;
        record::catalogue();
        browser::next_task().await;
        let mut lessons = Vec::new();
        for lesson in lesson::library() {
            lessons.push(lesson);
            browser::next_task().await;
        }
        document().get_element_by_id("loading").inspect(|notice| notice.remove());
        mount_to_body(|| {
            let page = state::Page::new(lessons);
            provide_context(page);
            address::follow(page);
            view::shell()
        });
    });
}
