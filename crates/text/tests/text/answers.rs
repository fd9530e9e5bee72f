//! What a text forecast promises, however little the model knows.

use bundle::{Bundle, Precision};
use decoder::{Device, Gpu, weights};
use forecast::{Schema, Task};
use pollster::block_on;
use protocol::chat::{Conversation, Reply};
use protocol::forecast::{Forecast, Request};
use record::{Clock, Event, Timeline, Value};
use wardcast_text::{Assistant, named_in};

use crate::pretrained;

const TASK: &str = r#"
    format = 1
    kind = "forecast"
    card = { name = "test" }
    targets = ["MMSE", "Base excess", "Odd \"name\" <s>"]
    time_unit = "days"
    step = 2
    history = 400
    horizon = 4
    origin = "every-measurement"
    text = { context = 700 }
"#;

fn patient(visits: i32) -> Timeline {
    let mut events = vec![
        Event::new(0.0, "Age", Value::Number(70.5)),
        Event::new(0.0, "Sex", Value::category("female")),
        Event::new(0.0, "Therapy", Value::category("none")),
    ];
    for visit in 0..visits {
        let values = [("MMSE", 28.0), ("Base excess", -2.0), ("Odd \"name\" <s>", 0.25)];
        events.extend(
            values
                .map(|(name, value)| Event::new(f64::from(2 * visit), name, Value::Number(value))),
        );
    }
    Timeline::new("a", Clock::Numbers, events)
}

fn untuned(name: &str) -> Bundle {
    let schema = Schema::fit(Task::parse(TASK).unwrap(), &vec![patient(3); 5], None).unwrap();
    let base = pretrained(name);
    let header = base.header(&schema).unwrap();
    weights::export(&base.into_bundle(&header), Precision::Int4).unwrap()
}

fn forecast(model: &Bundle, device: &Device, timeline: &Timeline, samples: &[u32]) -> Forecast {
    let mut forecaster = Assistant::load(model, device).unwrap().forecaster;
    let ask = |&samples: &u32| {
        block_on(forecaster.forecast(timeline, &Request { samples, ..Request::default() })).unwrap()
    };
    samples.iter().map(ask).collect::<Vec<_>>().pop().unwrap()
}

/// An answer that is not JSON of the right form is an error, so each of these has been parsed.
fn a_thousand_answers_parse(name: &str) {
    let series = forecast(&untuned(name), &Device::Cpu, &patient(2), &[1000]).series;
    let limits =
        |name| record::catalogue().get(name).and_then(|entry| entry.limits).unwrap_or([0.0, 10.0]);
    for series in &series {
        let [low, high] = limits(&series.variable);
        assert_eq!((series.samples.len(), series.samples[999].len()), (1000, 2));
        assert!(
            series.samples.iter().flatten().all(|value| (low..=high).contains(value)),
            "{series:?}"
        );
    }
    assert!(series[1].samples.iter().flatten().any(|&value| value < 0.0));
}

#[test]
fn every_sampled_answer_parses_and_is_possible() {
    ["mistral", "llama"].into_iter().for_each(a_thousand_answers_parse);
}

#[test]
#[ignore = "needs WARDCAST_SMOLLM2"]
fn smollm2_answers_parse() {
    a_thousand_answers_parse("smollm2");
}

#[test]
fn the_prompt_keeps_the_wording_that_stored_models_learned() {
    let mut later = patient(2);
    later.events.extend([
        Event::new(6.0, "Unknown", Value::None),
        Event::new(4.0, "MMSE", Value::Number(25.0)),
    ]);
    let expected = r#"First visit: Base excess=-2.0, MMSE=28, Odd "name" <s>=0.25, Therapy=none.
2 days later: Base excess=-2.0, MMSE=28, Odd "name" <s>=0.25.
2 days later: MMSE=25.
It is now 2 days later.
Baseline: age 70, female.
Last values: MMSE=25, Base excess=-2.0, Odd "name" <s>=0.25.
{"MMSE":[2,4],"Base excess":[2,4],"Odd \"name\" \u003cs>":[2,4]}
Forecast these, in days from now, as JSON."#;
    assert_eq!(forecast(&untuned("llama"), &Device::Cpu, &later, &[1]).prompt.unwrap(), expected);
}

#[test]
fn the_oldest_visits_make_way_and_the_user_is_told() {
    let Forecast { notes, prompt, .. } =
        forecast(&untuned("llama"), &Device::Cpu, &patient(60), &[1]);
    let kept = prompt.unwrap().matches("days later").count() + 1;
    assert!(
        (2..60).contains(&kept) && notes[0].contains(&format!("oldest {} visits", 60 - kept)),
        "{notes:?}"
    );
}

#[test]
fn a_sample_is_the_same_whichever_others_share_its_rows() {
    let model = untuned("mistral");
    let one_by_one: Vec<u32> = (1..=40).collect();
    let together = forecast(&model, &Device::Cpu, &patient(2), &[40]);
    assert_eq!(forecast(&model, &Device::Cpu, &patient(2), &one_by_one), together);

    let gpu = block_on(Gpu::open(true)).map(Device::Wgpu);
    assert!(gpu.is_ok() || std::env::var_os("WARDCAST_REQUIRE_WGPU").is_none(), "{gpu:?}");
    for device in [gpu, Device::cuda()].into_iter().flatten() {
        // Rounding differs, and now and then tips a digit.
        let theirs = forecast(&model, &device, &patient(2), &[40]);
        let same = theirs.series[0]
            .samples
            .iter()
            .zip(&together.series[0].samples)
            .filter(|(a, b)| a == b);
        assert!(same.count() >= 36, "{device}");
    }
}

#[test]
fn a_chat_draws_a_variable_that_is_asked_for_and_streams_all_else() {
    let (model, mut timeline) = (untuned("llama"), patient(2));
    timeline.events.push(Event::new(2.0, "Ferritin", Value::Number(310.0)));
    let (forecast, mut assistant) = (
        forecast(&model, &Device::Cpu, &timeline, &[4]),
        Assistant::load(&model, &Device::Cpu).unwrap(),
    );
    let mut ask = |question: &str| {
        let conversation = Conversation {
            forecast: forecast.clone(),
            earlier: Vec::new(),
            question: question.into(),
        };
        let mut pieces = Vec::new();
        let reply = block_on(assistant.reply(
            &timeline,
            &Request::default(),
            &conversation,
            &mut |piece| pieces.push(piece.to_owned()),
        ));
        (reply, pieces)
    };
    let (Ok(Reply::Drawn(drawn)), _) = ask("Could you predict her ferritin, please?") else {
        panic!()
    };
    assert!(drawn.series[0].zero_shot && drawn.series[0].variable == "Ferritin");
    assert!(ask("Forecast LDH").0.unwrap_err().to_string().contains("no value of it"));
    assert!(matches!(ask("Which are the most important variables?").0, Ok(Reply::Explained(_))));
    let (Ok(Reply::Said(said)), pieces) = ask("Is this forecast of MMSE good?") else { panic!() };
    assert!(
        pieces.len() > 1
            && pieces.concat().split_whitespace().collect::<String>()
                == said.split_whitespace().collect::<String>()
    );
}

#[test]
fn names_are_found_whole_and_in_order() {
    let names = ["Age", "MMSE", "Sex", "pH"].into_iter();
    assert_eq!(named_in("On average, mmse and then age; phosphate.", names), ["MMSE", "Age"]);
}
