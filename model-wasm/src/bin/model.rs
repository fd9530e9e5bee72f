//! The worker that runs models: a thin shell over `pathway`, `forecast` and `decoder`.

use std::collections::HashMap;

use anyhow::{Result, anyhow, bail};
use bundle::{Bundle, Card, Kind};
use decoder::{Device, Gpu, workload};
use js_sys::{Uint8Array, WebAssembly};
use protocol::worker::{About, Job, Knows, Measured, Order};
use wardcast_worker::{give_up, reply, serve};
use wasm_bindgen::prelude::*;

fn main() {
    serve(Worker::default(), Worker::answer);
}

#[derive(Default)]
struct Worker {
    device: Option<Device>,
    /// Each bundle that the page has sent, or why it would not open.
    models: HashMap<u32, Result<(Card, Model), String>>,
    benchmark: Option<decoder::Model>,
}

enum Model {
    Pathway(pathway::Model),
    Forecast(forecast::Forecaster),
}

impl Worker {
    async fn answer(&mut self, order: Order, attachment: JsValue) -> Result<String> {
        let device = match &self.device {
            Some(device) => device,
            None => self.device.insert(open_device(order.gpu).await?),
        };
        if let Job::Measure(job) = order.job {
            let model = match &mut self.benchmark {
                Some(model) => model,
                None => {
                    self.benchmark.insert(decoder::Model::load(&workload::prism_sized()?, device)?)
                }
            };
            return reply(measure(serde_json::from_value(job)?, model).await?);
        }
        if let Some(bytes) = attachment.dyn_ref::<Uint8Array>() {
            self.models.insert(
                order.model,
                open(&bytes.to_vec(), device).map_err(|error| format!("{error:#}")),
            );
        }
        let opened =
            self.models.get_mut(&order.model).ok_or_else(|| anyhow!("the model was not sent"))?;
        let (card, model) = opened.as_mut().map_err(|cause| anyhow!("{cause}"))?;
        match (order.job, model) {
            (Job::Describe, Model::Pathway(model)) => {
                reply(About { card: card.clone(), knows: Knows::Pathway(model.description()) })
            }
            (Job::Describe, Model::Forecast(model)) => {
                reply(About { card: card.clone(), knows: Knows::Forecast(model.describe()) })
            }
            (Job::Predict(timeline, request), Model::Pathway(model)) => {
                reply(model.predict(&timeline, &request).await?)
            }
            (Job::Influences(timeline, request), Model::Pathway(model)) => {
                reply(model.influences(&timeline, &request).await?)
            }
            (Job::TestValues(timeline, request), Model::Pathway(model)) => {
                reply(model.test_values(&timeline, &request).await?)
            }
            (Job::Attention(timeline, request), Model::Pathway(model)) => {
                reply(model.attention(&timeline, &request).await?)
            }
            (Job::Continuations(timeline, request, sampling), Model::Pathway(model)) => {
                reply(model.continuations(&timeline, &request, &sampling).await?)
            }
            (Job::Forecast(timeline, request), Model::Forecast(model)) => {
                reply(model.forecast(&timeline, &request).await?)
            }
            (Job::Importance(timeline, request), Model::Forecast(model)) => {
                reply(model.importance(&timeline, &request).await?)
            }
            _ => bail!("{} is not the kind of model that can answer this", card.name),
        }
    }
}

async fn measure(job: workload::Workload, model: &mut decoder::Model) -> Result<Measured> {
    #[wasm_bindgen]
    extern "C" {
        #[wasm_bindgen(js_namespace = performance)]
        fn now() -> f64;
    }
    let start = now();
    let samples = job.run(model).await?;
    let memory = wasm_bindgen::memory().unchecked_into::<WebAssembly::Memory>().buffer();
    let decoder::Work { dispatches, read_backs } = decoder::gpu_work();
    Ok(Measured {
        milliseconds: now() - start,
        samples,
        dispatches,
        read_backs,
        memory_bytes: Uint8Array::new(&memory).length() as usize,
    })
}

async fn open_device(gpu: bool) -> Result<Device> {
    if !gpu {
        return Ok(Device::Cpu);
    }
    // The page has already turned down a software adapter, unless the user asked for it.
    let gpu = Gpu::open(true).await.inspect_err(|error| give_up(&error.to_string()))?;
    gpu.on_failure(|cause| give_up(&cause));
    Ok(Device::Wgpu(gpu))
}

fn open(bytes: &[u8], device: &Device) -> Result<(Card, Model)> {
    let bundle = Bundle::from_bytes(bytes)?;
    let model = match bundle.header.kind {
        Kind::Pathway => Model::Pathway(pathway::Model::open(&bundle, device)?),
        Kind::Forecast => Model::Forecast(forecast::Forecaster::load(&bundle, device)?),
    };
    Ok((bundle.header.card, model))
}
