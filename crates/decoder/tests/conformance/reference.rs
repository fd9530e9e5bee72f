//! The model against Hugging Face `transformers`, on the fixtures that `bench/make_fixtures.py` writes.

use std::collections::BTreeMap;

use bundle::{Bundle, Matrix, Precision, Weight};
use burn_flex::{Flex, FlexDevice};
use pollster::block_on;
use safetensors::SafeTensors;
use wardcast_decoder::network::{Context, Network};
use wardcast_decoder::ops::{Dropout, Ids, Packing, Rows, download, plain, upload};
use wardcast_decoder::tuning::Tuning;
use wardcast_decoder::{Config, Model, Rollout, Sequence, softmax, weights};

use crate::{DEVICES, assert_close, seeded};

struct Fixture {
    config: Config,
    bundle: Bundle,
    tokens: Vec<u32>,
    logits: Matrix,
    attention: Matrix,
}

fn fixtures() -> [Fixture; 2] {
    [
        &include_bytes!("../fixtures/gpt2.safetensors")[..],
        include_bytes!("../fixtures/llama.safetensors"),
    ]
    .map(|bytes| {
        let (_, metadata) = SafeTensors::read_metadata(bytes).unwrap();
        let config =
            serde_json::from_str(&metadata.metadata().as_ref().unwrap()["config"]).unwrap();
        let mut tensors = BTreeMap::new();
        for (name, view) in SafeTensors::deserialize(bytes).unwrap().tensors() {
            let values = view.data().chunks(4).map(bytemuck::pod_read_unaligned).collect();
            tensors.insert(name, Matrix::new(view.shape()[0], view.shape()[1], values));
        }
        let [tokens, logits, attention] =
            ["tokens", "logits", "attention"].map(|name| tensors.remove(name).unwrap());
        let weights =
            tensors.into_iter().map(|(name, matrix)| (name, Weight::F32(matrix))).collect();
        let tokens = tokens.values.iter().map(|&token| token as u32).collect();
        Fixture { bundle: Bundle { weights, ..seeded(&config) }, config, tokens, logits, attention }
    })
}

/// The logits of every row, with no cache and with plain attention.
pub fn uncached(bundle: &Bundle, sequence: &Sequence) -> Matrix {
    struct Whole(Packing);
    impl Context<Flex> for Whole {
        fn attend(&mut self, _: usize, qkv: Rows<Flex>) -> Rows<Flex> {
            plain::self_attention(qkv, &self.0, Dropout::default())
        }
    }
    let (config, rows) = (Config::of(&bundle.header).unwrap(), 0..sequence.len());
    let parameters = bundle
        .weights
        .iter()
        .map(|(name, weight)| (name.clone(), upload(weight.widened().into_owned(), &FlexDevice)));
    let network = Network::new(&config, &Tuning::whole(parameters.collect()));
    let mut ids = Ids::default();
    sequence.table_rows(rows.clone(), &config, &mut ids).unwrap();
    let visible = rows.clone().map(|row| sequence.visible(row)).collect();
    let packing = Packing {
        heads: config.attention(),
        examples: vec![rows],
        visible,
        rope_cos_sin: config.rope_cos_sin(sequence.times()),
    };
    download(network.logits(network.hidden(network.embed(&ids), &mut Whole(packing), None), 0))
}

#[test]
fn uncached_logits_match() {
    for Fixture { bundle, tokens, logits, .. } in fixtures() {
        assert_close(
            &uncached(&bundle, &Sequence::of_tokens(&tokens)).values,
            &logits.values,
            1e-4,
            &"uncached",
        );
    }
}

#[test]
fn logits_and_attention_match_on_every_device() {
    for Fixture { bundle, tokens, logits, attention, .. } in fixtures() {
        for device in DEVICES.iter() {
            let (mut model, sequence) =
                (Model::load(&bundle, device).unwrap(), Sequence::of_tokens(&tokens));
            assert_close(
                &block_on(model.logits(&sequence, 0, 0)).unwrap().values,
                &logits.values,
                1e-4,
                device,
            );
            let layers = block_on(model.attention(&sequence)).unwrap();
            let weights: Vec<f32> = layers.into_iter().flat_map(|layer| layer.values).collect();
            assert_close(&weights, &attention.values, 1e-5, device);
        }
    }
}

#[test]
fn a_cached_prefix_changes_no_bit() {
    for Fixture { bundle, tokens, .. } in fixtures() {
        for device in DEVICES.iter() {
            let mut model =
                Model::load(&weights::export(&bundle, Precision::Int8).unwrap(), device).unwrap();
            let whole = block_on(model.logits(&Sequence::of_tokens(&tokens), 0, 0)).unwrap();
            block_on(model.logits(&Sequence::of_tokens(&[tokens[0], 3, 3, 3]), 0, 3)).unwrap();
            for length in 2..=tokens.len() {
                let last =
                    block_on(model.logits(&Sequence::of_tokens(&tokens[..length]), 0, length - 1))
                        .unwrap();
                assert_eq!(last.values, whole.row(length - 1), "{device}, {length} tokens");
            }
        }
    }
}

#[test]
fn shared_prefix_samples_see_what_uncached_decoding_sees() {
    for Fixture { config, bundle, tokens, .. } in fixtures() {
        let (classes, prompt, steps) = (config.outputs[0].size, 9, 37);
        let watch = (0..classes as u32).collect();
        let rollout = Rollout { watch, ..Rollout::of_tokens(prompt, tokens[prompt], steps) };
        for device in DEVICES.iter() {
            let mut model = Model::load(&bundle, device).unwrap();
            for sample in block_on(model.sample(
                &Sequence::of_tokens(&tokens[..prompt]),
                &rollout,
                0..5,
                None,
            ))
            .unwrap()
            {
                let whole = Sequence::of_tokens(
                    &[&tokens[..=prompt], &sample.classes[..steps - 1]].concat(),
                );
                let logits = uncached(&bundle, &whole);
                let expected: Vec<f32> =
                    logits.iter_rows().skip(prompt).flat_map(|row| softmax(row, None)).collect();
                assert_close(&sample.watched, &expected, 2e-5, device);
            }
        }
    }
}
