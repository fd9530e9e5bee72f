//! Whole runs on a toy language: it is learned, a run resumes exactly, and faults lose nothing.

use bundle::{Bundle, Kind};
use decoder::{
    Config, Dataset, Device, Example, Family, Model, NONE, Optimizer, Recipe, Sequence, Target,
    key, weights,
};
use pollster::block_on;
use wardcast_train::{Error, Job, Progress, Trainer};

const TOKENS: u32 = 11;

/// Counts upwards in a stride that the first two tokens reveal.
struct Counting {
    batch: usize,
    validation: Vec<Example>,
}

fn example(seed: u64) -> Example {
    let [start, stride, length] = [0, 1, 2].map(|part| key(seed, part) as u32);
    let tokens: Vec<u32> =
        (0..8 + length % 30).map(|i| (start % TOKENS + i * (1 + stride % 2)) % TOKENS).collect();
    let target = |row| Target { output: 0, row, class: tokens[row + 1], weight: 1.0, bias: NONE };
    Example {
        sequence: Sequence::of_tokens(&tokens),
        targets: (1..tokens.len() - 1).map(target).collect(),
    }
}

impl Dataset for Counting {
    fn batch(&self, step: usize) -> Vec<Example> {
        (0..self.batch as u64).map(|index| example(key(step as u64, index))).collect()
    }

    fn validation(&self) -> &[Example] {
        &self.validation
    }
}

/// What a caller keeps of a run.
#[derive(Default, PartialEq)]
struct Stored {
    best: Vec<u8>,
    last: Option<Vec<u8>>,
}

fn train(
    family: Family,
    recipe: &Recipe,
    device: &Device,
    stored: &mut Stored,
    pause_at: usize,
) -> Result<Progress, Error> {
    let config = Config {
        family,
        layers: 2,
        width: 32,
        heads: 2,
        kv_heads: 2,
        hidden: 48,
        positions: 40,
        ..Config::prism(TOKENS as usize)
    };
    let card = serde_json::from_value(serde_json::json!({"name": "counting"})).unwrap();
    let start = weights::untrained(Kind::Pathway, card, &config, ().into(), 0).unwrap();
    let dataset = Counting { batch: recipe.batch, validation: (0..20).map(example).collect() };
    let job = Job { start: &start, base: None, recipe, dataset: &dataset, recompute: false };
    let mut trainer = Trainer::new(job, device, stored.last.as_deref())?;
    while !trainer.is_done() && trainer.progress().step != pause_at {
        block_on(trainer.step())?;
        if trainer.is_best() {
            stored.best = block_on(trainer.model())?;
        }
        stored.last = Some(block_on(trainer.checkpoint())?);
    }
    Ok(trainer.progress().clone())
}

const LLAMA: Family = Family::Llama { rope_base: 100.0 };
const NEVER: usize = usize::MAX;

#[test]
fn the_best_checkpoint_has_learned_the_rule() {
    let mut stored = Stored::default();
    let recipe = Recipe {
        steps: 200,
        batch: 16,
        learning_rate: 0.01,
        validate_every: 50,
        ..Recipe::default()
    };
    let progress = train(LLAMA, &recipe, &Device::Cpu, &mut stored, NEVER).unwrap();
    assert!(progress.best().unwrap().loss < 0.05, "{progress:?}");
    let best = Bundle::from_bytes(&stored.best).unwrap();
    let mut model = Model::load(&best, &Device::Cpu).unwrap();
    let logits = block_on(model.logits(&Sequence::of_tokens(&[6, 8, 10]), 0, 2)).unwrap();
    assert!(decoder::softmax(&logits.values, None)[1] > 0.9);
}

#[test]
fn a_resumed_run_ends_with_the_same_bits_on_any_number_of_threads() {
    for (family, optimizer) in [(Family::Gpt2, Optimizer::AdamW), (LLAMA, Optimizer::Muon)] {
        let recipe = Recipe {
            steps: 9,
            batch: 120,
            optimizer,
            dropout: 0.1,
            validate_every: 4,
            ..Recipe::default()
        };
        let (mut whole, mut broken) = (Stored::default(), Stored::default());
        let expected = train(family, &recipe, &Device::Cpu, &mut whole, NEVER).unwrap();
        for (threads, pause_at) in [(1, 3), (3, 4), (4, NEVER)] {
            let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
            let progress = pool
                .install(|| train(family, &recipe, &Device::Cpu, &mut broken, pause_at))
                .unwrap();
            assert_eq!(progress == expected, pause_at == NEVER);
        }
        assert!(whole == broken);
    }
}

#[test]
fn another_runs_checkpoint_is_refused() {
    let (mut stored, recipe) =
        (Stored::default(), Recipe { steps: 2, batch: 2, ..Recipe::default() });
    train(LLAMA, &recipe, &Device::Cpu, &mut stored, NEVER).unwrap();
    let other = train(LLAMA, &Recipe { seed: 1, ..recipe }, &Device::Cpu, &mut stored, NEVER);
    assert!(matches!(other, Err(Error::OtherRun)));
}

#[test]
fn divergence_keeps_the_last_good_checkpoint() {
    // Each step multiplies the weights by about -1,000, so they overflow after a few.
    let recipe = Recipe {
        steps: 99,
        batch: 2,
        learning_rate: 1.0,
        weight_decay: 1e3,
        validate_every: 1,
        ..Recipe::default()
    };
    let mut stored = Stored::default();
    let result = train(Family::Gpt2, &recipe, &Device::Cpu, &mut stored, NEVER);
    assert!(matches!(result, Err(Error::Diverged(step)) if step > 1), "{result:?}");
    for bytes in [stored.best, stored.last.unwrap()] {
        weights::checked_config(&Bundle::from_bytes(&bytes).unwrap()).unwrap();
    }
}

#[cfg(feature = "wgpu")]
#[test]
fn gpus_train_as_the_cpu_does() {
    let wgpu = block_on(decoder::Gpu::open(true)).map(Device::Wgpu);
    assert!(wgpu.is_ok() || std::env::var_os("WARDCAST_REQUIRE_WGPU").is_none(), "{wgpu:?}");
    let recipe = Recipe { steps: 3, batch: 4, dropout: 0.1, ..Recipe::default() };
    for device in [wgpu, Device::cuda()].into_iter().flatten() {
        for family in [Family::Gpt2, LLAMA] {
            let run = |device| {
                train(family, &recipe, device, &mut Stored::default(), NEVER).unwrap().validations
                    [0]
            };
            let (gpu, cpu) = (run(&device), run(&Device::Cpu));
            let gaps = [gpu.loss - cpu.loss, gpu.training_loss - cpu.training_loss];
            assert!(gaps.iter().all(|gap| gap.abs() < 5e-3), "{device}: {gpu:?} against {cpu:?}");
        }
    }
}
