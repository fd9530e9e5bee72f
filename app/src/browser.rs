//! The browser features in `browser.js`, and a few more.

use js_sys::{Array, Promise, Uint8Array};
use leptos::prelude::window;
use wasm_bindgen::prelude::*;
use web_sys::{DataTransfer, Element, Worker};

#[wasm_bindgen(module = "/src/browser.js")]
extern "C" {
    #[wasm_bindgen(catch, js_name = readBytes)]
    async fn read_bytes_js(source: &JsValue, report: JsValue) -> Result<Uint8Array, JsValue>;

    #[wasm_bindgen(catch, js_name = startWorker)]
    pub async fn start_worker(name: &str) -> Result<Worker, JsValue>;

    #[wasm_bindgen(catch, js_name = hasFastGpu)]
    pub async fn has_fast_gpu() -> Result<JsValue, JsValue>;

    /// Must be called during the drop event. It resolves to an array of files.
    #[wasm_bindgen(js_name = droppedFiles)]
    pub fn dropped_files(transfer: &DataTransfer) -> Promise;

    #[wasm_bindgen(js_name = nextTask)]
    pub async fn next_task();

    pub fn download(name: &str, content: &str);

    #[wasm_bindgen(catch, js_name = downloadPng)]
    pub async fn download_png(name: &str, svg: &str) -> Result<JsValue, JsValue>;

    #[wasm_bindgen(js_name = observeWidth)]
    pub fn observe_width(element: &Element, report: JsValue);

    #[wasm_bindgen(js_name = scrollWithin)]
    pub fn scroll_within(element: &Element, container: &str);

    #[wasm_bindgen(catch, js_name = copyText)]
    pub async fn copy_text(text: &str) -> Result<JsValue, JsValue>;

    #[wasm_bindgen(js_name = installOffline)]
    pub fn install_offline();
}

/// Reads a file, or what is at a path. `report` hears the bytes read and the bytes in all, or 0.
pub async fn read_bytes(
    source: &JsValue,
    report: impl Fn(f64, f64) + 'static,
) -> Result<Uint8Array, String> {
    read_bytes_js(source, Closure::<dyn Fn(f64, f64)>::new(report).into_js_value())
        .await
        .map_err(cause)
}

/// What a thrown value says.
pub fn cause(thrown: JsValue) -> String {
    let message = js_sys::Reflect::get(&thrown, &"message".into()).unwrap_or(thrown);
    message.as_string().unwrap_or_else(|| "an unknown failure".into())
}

/// The value of `name` in a URL's query or fragment.
pub fn parameter<'a>(part: &'a str, name: &str) -> Option<&'a str> {
    let mut pairs =
        part.trim_start_matches(['?', '#']).split('&').filter_map(|pair| pair.split_once('='));
    pairs.find(|(key, _)| *key == name).map(|(_, value)| value)
}

/// Milliseconds since the page began to load.
pub fn now() -> f64 {
    window().performance().map_or(0.0, |performance| performance.now())
}

/// Takes the files of a file input, and empties it so that the same file can be chosen again.
pub fn take_files(input: &web_sys::HtmlInputElement) -> Array {
    let files = input.files().map_or_else(Array::new, |files| Array::from(&files));
    input.set_value("");
    files
}
