//! A worker's device, and the models that it has open there.

use std::collections::HashMap;

use anyhow::{Result, anyhow};
use bundle::{Bundle, Card};
use decoder::{Device, Gpu};
use js_sys::Uint8Array;
use protocol::worker::Order;
use wasm_bindgen::prelude::*;

use crate::give_up;

pub struct ModelCache<M> {
    device: Option<Device>,
    /// Each bundle that the page has sent, or why it would not open.
    models: HashMap<u32, Result<(Card, M), String>>,
}

impl<M> Default for ModelCache<M> {
    fn default() -> Self {
        Self { device: None, models: HashMap::new() }
    }
}

impl<M> ModelCache<M> {
    pub async fn device(&mut self, order: &Order) -> Result<&Device> {
        let device = match self.device.take() {
            Some(device) => device,
            None => open_device(order.gpu).await?,
        };
        Ok(self.device.insert(device))
    }

    /// The order's model, which `open` opens if its bytes are attached.
    pub async fn model(
        &mut self,
        order: &Order,
        attachment: JsValue,
        open: impl Fn(&Bundle, &Device) -> Result<M>,
    ) -> Result<&mut (Card, M)> {
        let device = self.device(order).await?;
        if let Some(bytes) = attachment.dyn_ref::<Uint8Array>() {
            let opened = || {
                let bundle = Bundle::from_bytes(&bytes.to_vec())?;
                anyhow::Ok((bundle.header.card.clone(), open(&bundle, device)?))
            };
            let opened = opened().map_err(|error| format!("{error:#}"));
            self.models.insert(order.model, opened);
        }
        let opened =
            self.models.get_mut(&order.model).ok_or_else(|| anyhow!("the model was not sent"))?;
        opened.as_mut().map_err(|cause| anyhow!("{cause}"))
    }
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
