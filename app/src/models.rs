//! The model files that the page can use: shipped, named to the server, or opened by the user.

use std::collections::HashMap;

use futures::{
    FutureExt,
    future::{LocalBoxFuture, Shared},
};
use js_sys::Uint8Array;
use leptos::prelude::*;
use serde::Deserialize;
use wasm_bindgen_futures::spawn_local;

use crate::browser;

const SHIPPED: [&str; 5] = ["chest-pain", "icu", "lung-cancer", "alzheimers", "prism-demo"];

#[derive(Clone)]
pub struct ModelFile {
    /// Differs between any two files, even of one name.
    pub id: u32,
    pub bytes: Uint8Array,
}

#[derive(Clone, PartialEq, Deserialize)]
pub struct Listed {
    pub name: String,
    /// `None` for a file that the user opened.
    url: Option<String>,
}

type Loading = Shared<LocalBoxFuture<'static, Result<ModelFile, String>>>;

#[derive(Clone, Copy)]
pub struct Models {
    pub listed: RwSignal<Vec<Listed>>,
    files: StoredValue<HashMap<String, Loading>, LocalStorage>,
    last_id: StoredValue<u32>,
}

impl Models {
    pub fn new() -> Self {
        let shipped = |name: &str| Listed {
            name: name.into(),
            url: Some(format!("models/{name}.safetensors")),
        };
        let models = Self {
            listed: RwSignal::new(SHIPPED.map(shipped).into()),
            files: StoredValue::new_local(HashMap::new()),
            last_id: StoredValue::new(0),
        };
        spawn_local(async move {
            // Only `wardcast serve` names models, so offline there are none.
            let bytes = browser::fetch_bytes("models/named.json").await.map(|bytes| bytes.to_vec());
            let named: Vec<Listed> =
                serde_json::from_slice(&bytes.unwrap_or_default()).unwrap_or_default();
            named.into_iter().for_each(|listed| _ = models.list(listed));
        });
        models
    }

    /// Adds a model to the list, and gives its name there, which is never a shipped one's.
    fn list(self, mut listed: Listed) -> String {
        if SHIPPED.contains(&listed.name.as_str()) {
            listed.name += " (yours)";
        }
        let name = listed.name.clone();
        self.listed.update(|all| {
            all.retain(|other| other.name != name);
            all.push(listed);
        });
        name
    }

    fn next_id(self) -> u32 {
        self.last_id.update_value(|id| *id += 1);
        self.last_id.get_value()
    }

    /// Adds a file that the user opened, and gives its name.
    pub fn add(self, name: &str, bytes: Uint8Array) -> String {
        let name = self.list(Listed { name: name.into(), url: None });
        let loaded = std::future::ready(Ok(ModelFile { id: self.next_id(), bytes }));
        self.files.write_value().insert(name.clone(), loaded.boxed_local().shared());
        name
    }

    /// Forgets a file that would not open. One that has an address is fetched again when asked for.
    pub fn discard(self, name: &str) {
        self.files.write_value().remove(name);
        self.listed.update(|all| all.retain(|listed| listed.name != name || listed.url.is_some()));
    }

    /// The model's file, which is fetched once.
    pub async fn file(self, name: &str) -> Result<ModelFile, String> {
        let known = self.files.read_value().get(name).cloned();
        if let Some(loading) = known {
            return loading.await;
        }
        let url = self
            .listed
            .read_untracked()
            .iter()
            .find(|listed| listed.name == name)
            .and_then(|listed| listed.url.clone());
        let url = url
            .ok_or_else(|| format!("this case needs the model \"{name}\": open its file first"))?;
        let id = self.next_id();
        let fetch = async move {
            let failed =
                |error| format!("the model could not be downloaded ({})", browser::cause(error));
            Ok(ModelFile { id, bytes: browser::fetch_bytes(&url).await.map_err(failed)? })
        };
        let loading = fetch.boxed_local().shared();
        self.files.write_value().insert(name.into(), loading.clone());
        loading.await
    }
}
