//! What `wardcast evaluate` adds for a text forecaster.

use anyhow::{Context, Result};
use appraise::{ChatAgreement, Sets, Study};
use bundle::Bundle;
use decoder::Device;
use forecast::Forecaster;
use pollster::block_on;
use protocol::chat::{Conversation, Reply, WHY};
use protocol::forecast::Request;
use record::Timeline;
use text::Assistant;

use crate::forecast::Check;
use crate::{device, models, pretrained};

/// A text forecaster is scored on this many patients, as in the paper's misspelling test.
pub const PATIENTS: usize = 200;

/// The slips in each prompt of the misspelling test.
const SLIPS: [usize; 2] = [5, 25];

/// The forecasters that `checks` put beside the model.
pub fn variants(
    checks: &[Check],
    bundle: &Bundle,
    assistant: &Assistant,
    device: &Device,
) -> Result<Vec<(String, Forecaster)>> {
    let mut variants = Vec::new();
    if checks.contains(&Check::Untuned) {
        let base = text::base_of(&bundle.header).context("the model does not name its base")?;
        let base =
            pretrained::open(&base.source).context("the untuned baseline needs the base model")?;
        let mut untuned = base.into_bundle(&bundle.header);
        // It is scored as finely as the model is.
        if bundle.weights.values().any(|weight| weight.integers().is_some()) {
            untuned = decoder::weights::export(&untuned, bundle::Precision::Int8)?;
        }
        variants.push(("untuned".into(), models::forecaster(&untuned, device)?));
    }
    for slips in SLIPS.into_iter().filter(|_| checks.contains(&Check::Misspelling)) {
        variants.push((format!("with {slips} misspellings"), assistant.misspelling(slips)));
    }
    Ok(variants)
}

/// Asks about each scored patient's first origin.
pub fn chat(
    assistant: &Assistant,
    study: &Study,
    sets: &Sets,
    device: &Device,
) -> Result<ChatAgreement> {
    let scored: Vec<(u64, &Timeline)> = (0..).zip(&sets.scored).collect();
    let compare = |assistant: &mut Assistant, &(index, timeline): &(u64, &Timeline)| {
        let at = appraise::origins(study.task, timeline).ok().map(|origins| origins[0]);
        let request = Request {
            at,
            samples: study.samples,
            seed: decoder::key(study.seed, index),
            ..Request::default()
        };
        block_on(agreement(assistant, timeline, &request))
    };
    let mut all = Vec::new();
    for result in device::map(device, &scored, || assistant.fork(), compare) {
        match result {
            Err(error) if error.concerns_one_patient() => {}
            result => all.extend(result?),
        }
    }
    let [same_first, shared_of_three, first_by_chance, three_by_chance] =
        [0, 1, 2, 3].map(|at| all.iter().map(|scores| scores[at]).sum::<f64>() / all.len() as f64);
    let by_chance = [first_by_chance, three_by_chance];
    Ok(ChatAgreement { patients: all.len(), same_first, shared_of_three, by_chance })
}

/// One patient's terms of a [`ChatAgreement`], in its order.
async fn agreement(
    assistant: &mut Assistant,
    timeline: &Timeline,
    request: &Request,
) -> Result<Option<[f64; 4]>, forecast::Error> {
    let forecast = assistant.forecaster.forecast(timeline, request).await?;
    let ranked = assistant.forecaster.importance(timeline, request).await?;
    let conversation = Conversation { forecast, earlier: Vec::new(), question: WHY.into() };
    let reply = assistant.reply(timeline, request, &conversation, &mut |_| {}).await?;
    let computed: Vec<&str> = ranked.iter().map(|input| input.variable.as_str()).collect();
    let (Reply::Explained(said), Some(first)) = (reply, computed.first()) else { return Ok(None) };
    let (named, top) =
        (text::named_in(&said, computed.iter().copied()), &computed[..computed.len().min(3)]);
    let shared = named.iter().take(3).filter(|name| top.contains(name)).count() as f64;
    let (top, inputs) = (top.len() as f64, computed.len() as f64);
    Ok(Some([f64::from(named.first() == Some(first)), shared / top, 1.0 / inputs, top / inputs]))
}
