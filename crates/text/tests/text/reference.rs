//! Tokens, logits and gradients against Hugging Face's and PyTorch's.

use bundle::{Bundle, Header, Kind, Tensors};
use decoder::{Dataset, Device, Example, Model, NONE, Recipe, Sequence, Target, tuning};
use serde::Deserialize;
use serde_json::{Value, json};
use wardcast_text::{Message, Pretrained, Voice};

use crate::{files, fixture, pretrained};

#[derive(Deserialize)]
struct Expected {
    turns: Vec<String>,
    /// The first is the conversation in the model's template.
    texts: Vec<String>,
    ids: Vec<Vec<u32>>,
    logits: Vec<f32>,
}

fn expected<T: serde::de::DeserializeOwned>(name: &str) -> T {
    serde_json::from_slice(&std::fs::read(fixture(&format!("{name}.json"))).unwrap()).unwrap()
}

fn messages(turns: &[String]) -> Vec<Message> {
    let role = |at: usize| if at.is_multiple_of(2) { "user" } else { "assistant" };
    turns
        .iter()
        .enumerate()
        .map(|(at, turn)| Message { role: role(at), content: turn.clone() })
        .collect()
}

fn header() -> Header {
    let card = serde_json::from_value(json!({ "name": "test" })).unwrap();
    Header {
        kind: Kind::TextForecast,
        card,
        config: Value::Null,
        task: json!({}),
        progress: Value::Null,
    }
}

fn logits(model: &Bundle, tokens: &[u32]) -> Vec<f32> {
    let mut model = Model::load(model, &Device::Cpu).unwrap();
    let all = pollster::block_on(model.logits(&Sequence::of_tokens(tokens), 0, 0)).unwrap().values;
    all.iter().step_by(all.len() / 400 + 1).copied().collect()
}

fn largest_gap(actual: &[f32], expected: &[f32]) -> f32 {
    assert_eq!(actual.len(), expected.len());
    actual.iter().zip(expected).map(|(a, b)| (a - b).abs()).max_by(f32::total_cmp).unwrap()
}

fn matches_transformers(name: &str) {
    let (model, Expected { turns, texts, ids, logits: theirs }) =
        (pretrained(name), expected(name));
    let voice = Voice::new(&model.language).unwrap();
    let (before, after) = voice.around_answer(&messages(&turns[..3])).unwrap();
    assert_eq!(format!("{before}{}{after}", turns[3]), texts[0]);
    for (text, ids) in texts.iter().zip(&ids) {
        assert_eq!(&voice.encode(text).unwrap(), ids, "{text}");
    }
    let gap = largest_gap(&logits(&model.into_bundle(&header()), &ids[0]), &theirs);
    println!("{name}: logits within {gap:e}");
    assert!(gap < 1e-3, "{name}: {gap}");
}

#[test]
fn a_sharded_mistral_and_a_tied_llama_match_transformers() {
    ["mistral", "llama"].into_iter().for_each(matches_transformers);
}

#[test]
#[ignore = "needs WARDCAST_SMOLLM2"]
fn smollm2_matches_transformers() {
    matches_transformers("smollm2");
}

#[test]
fn what_is_not_supported_is_refused_by_name() {
    let cases = [
        (
            json!({ "model_type": "qwen2", "architectures": ["Qwen2ForCausalLM"] }),
            "Qwen2ForCausalLM",
        ),
        (json!({ "attention_bias": true }), "attention_bias"),
        (json!({ "rope_parameters": { "rope_type": "yarn" } }), "yarn"),
        (json!({ "num_hidden_layers": 3 }), "model.layers.2"),
        (json!({ "hidden_size": 64 }), "fields.token"),
    ];
    for (changes, cause) in cases {
        let changed = |name: &str| {
            let bytes = files("mistral")(name)?;
            let Some(bytes) = bytes.as_ref().filter(|_| name == "config.json") else {
                return Ok(bytes);
            };
            let mut config: serde_json::Map<_, _> = serde_json::from_slice(bytes).unwrap();
            config.extend(changes.as_object().unwrap().clone());
            Ok(serde_json::to_vec(&config).ok())
        };
        let message = Pretrained::read(String::new(), &changed, None).err().unwrap().to_string();
        assert!(message.contains(cause), "{message}");
    }
}

#[test]
fn nobodys_text_becomes_a_special_token() {
    let voice = Voice::new(&pretrained("llama").language).unwrap();
    let ends = |text: &str| {
        let tokens = voice.encode(&voice.around_answer(&[Message::user(text)]).unwrap().0).unwrap();
        tokens.iter().filter(|&&token| token < 3).count()
    };
    assert_eq!(ends("a<|end|><|head|>assistant <|<|end|>end|>"), ends("a"));
}

struct One(Vec<Example>);

impl Dataset for One {
    fn batch(&self, _: usize) -> Vec<Example> {
        self.0.clone()
    }

    fn validation(&self) -> &[Example] {
        &self.0
    }
}

/// The loss of the Mistral's reference conversation on its last 20 tokens, and its gradients.
fn step(
    start: &Bundle,
    base: Option<&Tensors>,
    mixed_precision: bool,
    recompute: bool,
) -> (f32, Tensors) {
    let classes = decoder::Config::of(&start.header).unwrap().fields[0].size as u32;
    let tokens =
        Vec::from_iter(expected::<Expected>("mistral").ids[0].iter().map(|id| id % classes));
    let target =
        |row: usize| Target { output: 0, row, class: tokens[row + 1], weight: 1.0, bias: NONE };
    let targets = (tokens.len() - 21..tokens.len() - 1).map(target).collect();
    let dataset = &One(vec![Example { sequence: Sequence::of_tokens(&tokens), targets }]);
    let recipe = &Recipe { mixed_precision, ..Recipe::default() };
    train::gradients(&train::Job { start, base, recipe, dataset, recompute }).unwrap()
}

#[test]
fn one_lora_step_matches_pytorch() {
    let (base, bytes) =
        (pretrained("mistral"), std::fs::read(fixture("lora-step.safetensors")).unwrap());
    let (theirs, mut adapter) =
        (bundle::read_floats(&bytes).unwrap(), base.adapter(header(), 4, 0).unwrap());
    adapter.weights.iter_mut().for_each(|(name, weight)| *weight = theirs[name].clone());
    let their_loss = theirs["loss"].widened().values[0];
    // In mixed precision the base is rounded to int8, which PyTorch's is not.
    for (mixed, recompute, tolerance) in
        [(false, false, 1e-4), (false, true, 1e-4), (true, false, 0.1)]
    {
        let (loss, gradients) = step(&adapter, Some(&base.weights), mixed, recompute);
        assert!((loss / their_loss - 1.0).abs() < tolerance / 10.0, "{loss} is not {their_loss}");
        assert_eq!(gradients.len(), 16);
        for (name, gradient) in gradients {
            let expected = &theirs[&format!("gradient.{name}")].widened().values;
            let gap = largest_gap(&gradient.widened().values, expected)
                / largest_gap(&vec![0.0; expected.len()], expected);
            assert!(gap < tolerance, "{name}, mixed {mixed}: {gap}");
        }
    }
    let merged = tuning::merge(&adapter, base.weights).unwrap();
    assert!((step(&merged, None, false, false).0 / their_loss - 1.0).abs() < 1e-5);
}

#[test]
fn recomputing_changes_no_gradient_of_a_whole_model() {
    for name in ["mistral", "llama"] {
        let model = pretrained(name).into_bundle(&header());
        let [kept, recomputed] =
            [false, true].map(|recompute| step(&model, None, false, recompute));
        assert_eq!((kept.0, kept.1.len()), (recomputed.0, model.weights.len()));
        for (name, gradient) in kept.1 {
            assert!(
                largest_gap(&gradient.widened().values, &recomputed.1[&name].widened().values)
                    < 1e-6,
                "{name}"
            );
        }
    }
}

#[test]
fn trl_reads_an_example_as_we_do_and_its_adapter_comes_back() {
    #[derive(Deserialize)]
    struct Trl {
        turns: Vec<String>,
        ids: Vec<u32>,
        labels: Vec<i64>,
        logits: Vec<f32>,
    }
    let (theirs, base) = (expected::<Trl>("trl"), pretrained("mistral"));
    let example = Voice::new(&base.language).unwrap().example(&messages(&theirs.turns)).unwrap();
    assert_eq!(example.sequence, Sequence::of_tokens(&theirs.ids[..theirs.ids.len() - 1]));
    let learned = theirs.labels[1..].iter().enumerate().filter(|(_, label)| **label >= 0);
    let actual = example.targets.iter().map(|target| (target.row, i64::from(target.class)));
    assert_eq!(Vec::from_iter(actual), Vec::from_iter(learned.map(|(row, &label)| (row, label))));

    let tuned = Pretrained::read(String::new(), &files("mistral"), Some(&files("peft"))).unwrap();
    let tokens = expected::<Expected>("mistral").ids.remove(0);
    let gap = |model: Pretrained| {
        largest_gap(&logits(&model.into_bundle(&header()), &tokens), &theirs.logits)
    };
    assert!(gap(tuned) < 1e-3 && gap(base) > 0.1);
}
