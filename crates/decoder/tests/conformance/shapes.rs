//! Packed inference against the uncached network, over shapes that fit no tile.

use bundle::{Precision, Weight};
use pollster::block_on;
use wardcast_decoder::{
    Config, Device, Error, Extension, Family, Field, Model, NONE, Output, Readout, Sequence, key,
    weights,
};

use crate::reference::uncached;
use crate::{DEVICES, assert_close, seeded};

fn config(
    family: Family,
    [width, heads, kv_heads, hidden]: [usize; 4],
    readout: Readout,
) -> Config {
    let fields = vec![Field::new("token", 67), Field::smooth("level", 13, 5)];
    let outputs = vec![Output::new("next", 67, readout)];
    Config {
        family,
        layers: 2,
        width,
        heads,
        kv_heads,
        hidden,
        positions: 300,
        fields,
        outputs,
        ..Config::prism(1)
    }
}

/// Positions at uneven times, some with no level, and then questions.
fn sequence(positions: usize, questions: usize) -> Sequence {
    let mut sequence = Sequence::new(2);
    for row in 0..positions + questions {
        let draw = |limit: usize| (key(limit as u64, row as u64) % limit as u64) as u32;
        let (time, ids) =
            ((row / 3) as f32 * 0.5, [draw(67), if row % 4 == 0 { NONE } else { draw(13) }]);
        if row < positions {
            sequence.push_at(time, &ids);
        } else {
            sequence.ask(time, &ids, 1 + draw(positions) as usize);
        }
    }
    sequence
}

#[test]
fn packed_models_equal_plain_ones() {
    let llama = Family::Llama { rope_base: 100.0 };
    let cases = [
        (config(Family::Gpt2, [6, 3, 3, 7], Readout::Tied(0)), sequence(1, 0)),
        (config(Family::Gpt2, [70, 1, 1, 33], Readout::Own), sequence(67, 6)),
        (config(llama, [60, 6, 2, 35], Readout::Smooth(6)), sequence(259, 30)),
        (config(llama, [96, 3, 1, 130], Readout::Own), sequence(35, 240)),
    ];
    for (config, sequence) in cases {
        for (precision, tolerance) in
            [(Precision::F32, 1e-4), (Precision::Int8, 4e-3), (Precision::Int4, 4e-3)]
        {
            let bundle = weights::export(&seeded(&config), precision).unwrap();
            let expected = uncached(&bundle, &sequence);
            for device in DEVICES.iter() {
                let mut model = Model::load(&bundle, device).unwrap();
                for from in [sequence.len() - 1, 0, sequence.positions()] {
                    let logits = block_on(model.logits(&sequence, 0, from)).unwrap();
                    let what =
                        format!("{device}, {precision:?}, width {}, from {from}", config.width);
                    assert_close(&logits.values, &expected.values[from * 67..], tolerance, &what);
                }
            }
        }
    }
}

#[test]
fn a_question_is_answered_as_if_it_were_the_only_one() {
    let bundle = seeded(&config(Family::Llama { rope_base: 100.0 }, [16, 2, 2, 16], Readout::Own));
    let (mut model, all) = (Model::load(&bundle, &Device::Cpu).unwrap(), sequence(20, 5));
    let together = block_on(model.logits(&all, 0, 20)).unwrap();
    for row in 20..25 {
        let (mut alone, visible) = (all.clone(), all.visible(row) as usize);
        alone.truncate(visible);
        alone.ask(all.times()[row], all.ids(row), visible);
        assert_eq!(
            block_on(model.logits(&alone, 0, visible)).unwrap().values,
            together.row(row - 20)
        );
    }
}

#[test]
fn branches_equal_whole_sequences() {
    let family = Family::Llama { rope_base: 100.0 };
    let shape = Config {
        family,
        layers: 2,
        width: 24,
        heads: 4,
        kv_heads: 2,
        hidden: 20,
        ..Config::prism(67)
    };
    let long: Vec<u32> = (0..40).collect();
    let (bundle, prompt) = (seeded(&Config { head_size: Some(10), ..shape }), [5, 6, 7]);
    // Three branches share two tokens, part into blocks of unequal length, and then take one more.
    let rounds: [&[(&[u32], &[u32])]; 3] = [
        &[(&[0, 1, 2], &[1, 2])],
        &[(&[2, 0], &long), (&[1], &[9])],
        &[(&[0], &[3]), (&[1], &[4, 4]), (&[2], &[5])],
    ];
    for device in DEVICES.iter() {
        let (mut model, mut whole) =
            (Model::load(&bundle, device).unwrap(), Model::load(&bundle, device).unwrap());
        model.branch(&Sequence::of_tokens(&prompt), 3, 43).unwrap();
        let mut held = vec![Vec::new(); 3];
        for round in rounds {
            let extensions: Vec<Extension> = round
                .iter()
                .map(|&(branches, tokens)| Extension {
                    branches,
                    from: held[branches[0] as usize].len(),
                    tokens,
                })
                .collect();
            for (extension, state) in
                extensions.iter().zip(block_on(model.grow(&extensions)).unwrap().iter_rows())
            {
                extension
                    .branches
                    .iter()
                    .for_each(|&branch| held[branch as usize].extend(extension.tokens));
                let all = Sequence::of_tokens(
                    &[&prompt, &held[extension.branches[0] as usize][..]].concat(),
                );
                assert_close(
                    state,
                    &block_on(whole.hidden(&all, all.len() - 1)).unwrap().values,
                    1e-4,
                    device,
                );
            }
        }
    }
}

#[test]
fn a_prompt_may_outgrow_the_first_cache() {
    // A position takes 128 KiB here, so the first cache holds 256.
    let shape =
        Config { layers: 128, width: 4, heads: 1, kv_heads: 1, hidden: 4, ..Config::prism(67) };
    let family = Family::Llama { rope_base: 100.0 };
    let bundle = weights::untrained(
        bundle::Kind::Pathway,
        seeded(&Config::prism(1)).header.card,
        &Config { family, head_size: Some(128), ..shape },
        ().into(),
        0,
    )
    .unwrap();
    let sequence =
        |length: u32| Sequence::of_tokens(&Vec::from_iter((0..length).map(|at| at % 67)));
    let (mut grown, mut fresh) =
        (Model::load(&bundle, &Device::Cpu).unwrap(), Model::load(&bundle, &Device::Cpu).unwrap());
    block_on(grown.logits(&sequence(250), 0, 249)).unwrap();
    let [grown, fresh] = [&mut grown, &mut fresh]
        .map(|model| block_on(model.logits(&sequence(260), 0, 259)).unwrap());
    assert_eq!(grown, fresh);
}

#[test]
fn what_does_not_fit_is_refused() {
    let mut bundle = seeded(&config(Family::Gpt2, [6, 3, 3, 7], Readout::Own));
    let mut model = Model::load(&bundle, &Device::Cpu).unwrap();
    let long = block_on(model.logits(&sequence(301, 0), 0, 0));
    assert!(matches!(long, Err(Error::TooLong { needed: 301, limit: 300 })));
    let mut unknown = Sequence::new(2);
    unknown.push(&[0, 13]);
    assert!(
        matches!(block_on(model.logits(&unknown, 0, 0)), Err(Error::Input(field)) if field == "level")
    );

    bundle
        .weights
        .insert("norm.bias".into(), Weight::F32(bundle::Matrix::new(1, 6, vec![f32::NAN; 6])));
    assert!(
        matches!(Model::load(&bundle, &Device::Cpu), Err(Error::Weight(name)) if name == "norm.bias")
    );
    bundle.header.config["positions"] = 4_000_000_000u64.into();
    assert!(matches!(Model::load(&bundle, &Device::Cpu), Err(Error::Config(_))));
}
