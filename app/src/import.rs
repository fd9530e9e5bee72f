//! The user's own data, which stays in the reader worker. The page asks for a patient at a time.

use std::{rc::Rc, sync::Arc};

use futures::{
    future::{AbortHandle, Abortable},
    lock::Mutex,
};
use js_sys::Array;
use leptos::prelude::*;
use protocol::reader::{Ask, Refusal, Summary};
use record::read::Mapping;
use serde::de::DeserializeOwned;
use wasm_bindgen::JsValue;
use wasm_bindgen_futures::spawn_local;

use crate::link::{self, Link};

#[derive(Clone, PartialEq)]
pub enum Progress {
    Empty,
    Reading,
    Refused(Refusal),
    Read(Arc<Summary>),
}

#[derive(Clone, Copy)]
pub struct Importer {
    pub progress: RwSignal<Progress>,
    pub mapping: RwSignal<Mapping>,
    /// The model that the user chose, in place of the one that the data suggests.
    pub model: RwSignal<Option<String>>,
    /// Whether the user has agreed to predict without the unreadable rows.
    pub skips_bad_rows: RwSignal<bool>,
    files: StoredValue<Option<Array>, LocalStorage>,
    link: StoredValue<Option<Rc<Mutex<Link>>>, LocalStorage>,
    reading: StoredValue<Option<AbortHandle>>,
}

impl Importer {
    pub fn new() -> Self {
        Self {
            progress: RwSignal::new(Progress::Empty),
            mapping: RwSignal::default(),
            model: RwSignal::new(None),
            skips_bad_rows: RwSignal::new(false),
            files: StoredValue::new_local(None),
            link: StoredValue::new_local(None),
            reading: StoredValue::new(None),
        }
    }

    pub fn open(self, files: Array) {
        self.close();
        self.files.set_value(Some(files.clone()));
        self.progress.set(Progress::Reading);
        let ask = Ask::Read(self.mapping.get_untracked());
        let read = async move {
            let mut link = Link::start("reader").await?;
            let outcome = link::open(&link.call(&json(&ask)?, &files).await?)?;
            self.link.set_value(Some(Rc::new(Mutex::new(link))));
            Ok::<Result<Summary, Refusal>, String>(outcome)
        };
        let (handle, registration) = AbortHandle::new_pair();
        self.reading.set_value(Some(handle));
        spawn_local(async move {
            let Ok(outcome) = Abortable::new(read, registration).await else { return };
            let failed = |cause| Refusal {
                message: format!("The data could not be read: {cause}"),
                ..Refusal::default()
            };
            let outcome = outcome.map_err(failed).flatten();
            self.progress.set(
                outcome.map_or_else(Progress::Refused, |summary| Progress::Read(summary.into())),
            );
        });
    }

    /// Stops any reading, and lets go of the data.
    pub fn close(self) {
        self.reading.get_value().inspect(|reading| reading.abort());
        self.link.set_value(None);
        self.files.set_value(None);
        self.skips_bad_rows.set(false);
        self.progress.set(Progress::Empty);
    }

    /// Changes the mapping, and reads the files again.
    pub fn remap(self, change: impl FnOnce(&mut Mapping)) {
        self.mapping.update(change);
        if let Some(files) = self.files.get_value() {
            self.open(files);
        }
    }

    pub async fn ask<T: DeserializeOwned>(self, ask: Ask) -> Result<T, String> {
        let link = self.link.get_value().ok_or("no data is open")?;
        let (sender, reply) = futures::channel::oneshot::channel();
        // On a task of its own, so that a caller who gives up leaves no reply for the next one.
        spawn_local(async move {
            let call = async { link.lock().await.call(&json(&ask)?, &JsValue::UNDEFINED).await };
            let _ = sender.send(call.await);
        });
        link::open(&reply.await.map_err(|_| "the reader has stopped")??)
    }
}

fn json(ask: &Ask) -> Result<String, String> {
    serde_json::to_string(ask).map_err(|error| error.to_string())
}
