//! Opens what the user drops or chooses, and saves lessons and handouts.

use js_sys::Array;
use leptos::prelude::*;
use lesson::{Lesson, handout};
use protocol::{
    pathway::{Prediction, Request},
    worker::{About, Job},
};
use record::read::Mapping;
use wasm_bindgen::JsCast;
use wasm_bindgen_futures::{JsFuture, spawn_local};
use web_sys::File;

use crate::{
    browser,
    engine::Lane,
    state::{Mode, Page},
};

const MAX_TOML_BYTES: f64 = 8e6;

/// Opens models, lessons and mappings one by one, and everything else together as patient data.
pub fn open(page: Page, files: Array) {
    spawn_local(async move {
        page.message.set(None);
        let data = Array::new();
        for file in files.iter().map(File::unchecked_from_js) {
            let name = file.name();
            let outcome = match name.rsplit_once('.') {
                Some((stem, "safetensors")) => open_model(page, stem, &file).await,
                Some((_, "toml")) => open_toml(page, &name, &file).await,
                _ => {
                    data.push(&file);
                    continue;
                }
            };
            if let Err(cause) = outcome {
                return page.message.set(Some(format!("{name}: {cause}")));
            }
        }
        if data.length() > 0 {
            page.set_mode(Mode::Data);
            page.importer.open(data);
        }
    });
}

async fn open_model(page: Page, stem: &str, file: &File) -> Result<(), String> {
    let name = page.engine.models.add(stem, file);
    describe(page, name.clone()).await?;
    page.engine.again.notify();
    page.importer.model.set(Some(name));
    page.set_mode(Mode::Data);
    Ok(())
}

/// What a model is. A file that will not open is forgotten, so that it can be tried afresh.
pub async fn describe(page: Page, model: String) -> Result<About, String> {
    let about = page.engine.run(Lane::Quick, &model, Job::Describe).await;
    page.engine
        .models
        .arriving
        .update(|arriving| drop(arriving.take_if(|(name, _)| *name == model)));
    about.inspect_err(|_| page.engine.models.discard(&model))
}

async fn open_toml(page: Page, name: &str, file: &File) -> Result<(), String> {
    if file.size() > MAX_TOML_BYTES {
        return Err("it is too large to be a lesson or a mapping".into());
    }
    let text =
        JsFuture::from(file.text()).await.map_err(browser::cause)?.as_string().unwrap_or_default();
    if text.contains("[[cases") {
        let mut lesson = Lesson::parse(&text).map_err(|error| error.to_string())?;
        if lesson.title.is_empty() {
            lesson.title = name.into();
        }
        page.open_lesson(lesson);
    } else {
        let mapping = Mapping::parse(name, &text).map_err(|error| error.cause.to_string())?;
        page.importer.remap(|own| *own = mapping);
        page.set_mode(Mode::Data);
    }
    Ok(())
}

pub fn save_case(page: Page) {
    let case = page.case.get_untracked();
    save(page, &case.slug(), &Lesson::new(&case.title, vec![(*case).clone()]));
}

pub fn save_lesson(page: Page) {
    let lesson = page.shelves.read_untracked()[page.place.get_untracked().0].lesson();
    save(page, &lesson.title, &lesson);
    page.is_unsaved.set(false);
}

fn save(page: Page, name: &str, lesson: &Lesson) {
    page.report(
        lesson.to_toml().map(|text| browser::download(&format!("{name}.lesson.toml"), &text)),
    );
}

/// Saves the handout of a pathway case, with the model's differential after each stage.
pub async fn save_handout(page: Page, source: String) -> Result<(), String> {
    let (case, model) = (page.case.get_untracked(), page.model.get_untracked());
    let mut differentials = Vec::new();
    for stage in 0..case.stages.len() {
        let request = Request { at: None, population: case.population.clone(), brief: true };
        let job = Job::Predict(case.timeline(stage), request);
        differentials
            .push(page.engine.run::<Prediction>(Lane::Quick, &model, job).await?.differential);
    }
    let html = handout::html(&case, &differentials, &source, page.system.get_untracked());
    browser::download(&format!("{}-handout.html", case.slug()), &html);
    Ok(())
}
