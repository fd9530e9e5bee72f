//! The worker that runs text forecasters. It is apart so that other pages need not download a tokenizer.

use anyhow::{Result, bail};
use protocol::worker::{About, Job, Knows, Order};
use text::Assistant;
use wardcast_worker::{model_cache::ModelCache, reply, serve, so_far};
use wasm_bindgen::JsValue;

fn main() {
    serve(ModelCache::default(), answer);
}

async fn answer(
    cache: &mut ModelCache<Assistant>,
    order: Order,
    attachment: JsValue,
) -> Result<String> {
    let (card, model) = cache
        .model(&order, attachment, |bundle, device| Ok(Assistant::load(bundle, device)?))
        .await?;
    match order.job {
        Job::Describe => {
            reply(About { card: card.clone(), knows: Knows::Forecast(model.forecaster.describe()) })
        }
        Job::Forecast(timeline, request) => {
            reply(model.forecaster.forecast(&timeline, &request).await?)
        }
        Job::Importance(timeline, request) => {
            reply(model.forecaster.importance(&timeline, &request).await?)
        }
        Job::Chat(timeline, request, conversation) => {
            let mut said = String::new();
            let mut hear = |piece: &str| {
                said += piece;
                so_far(&said);
            };
            reply(model.reply(&timeline, &request, &conversation, &mut hear).await?)
        }
        _ => bail!("{} is not the kind of model that can answer this", card.name),
    }
}
