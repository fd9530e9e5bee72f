//! What sampling promises: seeds repeat, draws follow the model, and rules hold.

use std::ops::Range;

use bundle::{Matrix, Precision};
use pollster::block_on;
use wardcast_decoder::{Choice, Config, Device, Model, NONE, Rollout, Sample, Sequence, Source};
use wardcast_decoder::{gpu_work, softmax, weights};

use crate::{DEVICES, assert_close, seeded};

const CLASSES: usize = 150;
const PROMPT: [u32; 4] = [5, 140, 17, 2];

fn model(layers: usize, device: &Device) -> Model {
    let config =
        Config { layers, width: 16, heads: 2, kv_heads: 2, hidden: 24, ..Config::prism(CLASSES) };
    Model::load(&weights::export(&seeded(&config), Precision::Int8).unwrap(), device).unwrap()
}

fn rollout(steps: usize) -> Rollout {
    Rollout::of_tokens(3, PROMPT[3], steps)
}

fn draw(model: &mut Model, rollout: &Rollout, samples: Range<u32>) -> Vec<Sample> {
    block_on(model.sample(&Sequence::of_tokens(&PROMPT[..3]), rollout, samples, None)).unwrap()
}

fn next_logits(model: &mut Model) -> Vec<f32> {
    block_on(model.logits(&Sequence::of_tokens(&PROMPT), 0, 3)).unwrap().values
}

#[test]
fn a_seed_gives_the_same_samples_at_any_batch_size() {
    for device in DEVICES.iter() {
        let (mut model, rollout) =
            (model(2, device), Rollout { watch: vec![1, 99], ..rollout(12) });
        let together = draw(&mut model, &rollout, 0..39);
        let apart = [0..1, 1..3, 3..6, 6..39].map(|samples| draw(&mut model, &rollout, samples));
        assert_eq!(together, apart.concat(), "{device}");
        assert_ne!(together[0], together[1]);
        assert_ne!(together[..1], draw(&mut model, &Rollout { seed: 1, ..rollout }, 0..1));
    }
}

#[test]
fn draws_follow_the_probabilities_across_waves() {
    for device in DEVICES.iter() {
        let (mut model, count) = (model(1, device), 4000.0);
        let mut seen = [0.0f32; CLASSES];
        draw(&mut model, &rollout(1), 0..4000)
            .iter()
            .for_each(|sample| seen[sample.classes[0] as usize] += 1.0);
        let expected = softmax(&next_logits(&mut model), None);
        let chi_square: f32 = seen
            .iter()
            .zip(expected)
            .map(|(seen, p)| (seen - count * p).powi(2) / (count * p))
            .sum();
        assert!(
            (90.0..220.0).contains(&chi_square),
            "{device}: {chi_square} on 149 degrees of freedom"
        );
    }
}

#[test]
fn temperature_top_k_and_top_p_equal_sorting() {
    let cases = [
        (0.7, 0, 1.0),
        (1.0, 5, 1.0),
        (1.3, 0, 0.6),
        (1.0, 40, 0.2),
        (1.0, 3, 0.9),
        (1.0, 999, 1.0),
        (0.0, 0, 1.0),
    ];
    for device in DEVICES.iter() {
        let mut model = model(1, device);
        for (temperature, top_k, top_p) in cases {
            let logits: Vec<f32> = next_logits(&mut model)
                .iter()
                .map(|logit| logit / f32::max(temperature, 1e-4))
                .collect();
            let mut expected = softmax(&logits, None);
            let mut order: Vec<usize> = (0..CLASSES).collect();
            order.sort_by(|&a, &b| expected[b].total_cmp(&expected[a]));
            let mut kept = 0.0;
            for (rank, class) in (0..).zip(order) {
                if (top_k > 0 && rank >= top_k) || kept >= top_p {
                    expected[class] = 0.0;
                }
                kept += expected[class];
            }
            expected.iter_mut().for_each(|p| *p /= kept);
            let choice = Choice { temperature, top_k, top_p };
            let rollout = Rollout { choice, watch: (0..CLASSES as u32).collect(), ..rollout(1) };
            for sample in draw(&mut model, &rollout, 0..6) {
                assert_close(&sample.watched, &expected, 1e-5, &format!("{device}, {choice:?}"));
                assert!(expected[sample.classes[0] as usize] > 0.0);
            }
        }
    }
}

#[test]
fn masks_and_limits_hold_until_nothing_is_legal() {
    // Even classes follow odd ones and the reverse. Only 0 to 7 are legal, twice each.
    let legal = |row: usize, class: usize| class < 8 && class % 2 != row;
    let mut rollout =
        Rollout {
            maps: vec![(0..CLASSES as u32).map(|class| class % 2).collect()],
            bias: Matrix::from_fn(2, CLASSES, |row, class| {
                if legal(row, class) { 0.0 } else { f32::NEG_INFINITY }
            }),
            groups: (0..CLASSES as u32).map(|class| if class < 8 { class } else { NONE }).collect(),
            limits: vec![2; 8],
            ..rollout(20)
        };
    rollout.steps.iter_mut().for_each(|step| step.bias = Source::Mapped { register: 0, map: 0 });
    for device in DEVICES.iter() {
        for Sample { mut classes, .. } in draw(&mut model(1, device), &rollout, 0..9) {
            assert!(
                classes.iter().enumerate().all(|(step, class)| *class as usize % 2 != step % 2),
                "{classes:?}"
            );
            classes.sort_unstable();
            assert_eq!(classes, (0..16).map(|index| index / 2).collect::<Vec<_>>(), "{device}");
        }
    }
}

#[test]
fn stopping_a_sample_leaves_the_others_unchanged() {
    let stop = |classes: &[u32]| classes.last().is_some_and(|&class| class < 10);
    for device in DEVICES.iter() {
        let (mut model, prompt) = (model(2, device), Sequence::of_tokens(&PROMPT[..3]));
        let stopped = block_on(model.sample(&prompt, &rollout(40), 0..12, Some(&stop))).unwrap();
        for (stopped, whole) in stopped.iter().zip(draw(&mut model, &rollout(40), 0..12)) {
            let length = (1..=40).find(|&length| stop(&whole.classes[..length])).unwrap_or(40);
            assert_eq!(stopped.classes, whole.classes[..length], "{device}");
        }
        let lengths = || stopped.iter().map(|sample| sample.classes.len());
        assert!(lengths().min() < Some(16) && lengths().max() > Some(16));
    }
}

#[test]
fn a_gpu_step_takes_eight_dispatches_a_layer_and_no_read_back() {
    for device in DEVICES.iter() {
        let work = |layers: usize, steps: usize| {
            let (mut model, before) = (model(layers, device), gpu_work());
            draw(&mut model, &rollout(steps), 0..3);
            (gpu_work().dispatches - before.dispatches, gpu_work().read_backs - before.read_backs)
        };
        let per_step = |layers| (work(layers, 11).0 - work(layers, 1).0) / 10;
        let expected = if matches!(device, Device::Cpu) { (0, 0) } else { (8, 1) };
        assert_eq!((per_step(3) - per_step(2), work(2, 30).1), expected, "{device}");
    }
}
