//! What holds of every answer, whatever the weights: tokens, the cut-off, and sampled visits.

mod common;

use common::{case, model};
use pollster::block_on;
use protocol::pathway::{self, Continuation, Ending, Prediction, Request, Role, Sampling};
use record::{Timeline, catalogue, read};
use wardcast_pathway::Error;

const TRIAGE: &str = "Age=71; Sex=female; Chief complaint=chest pain; Pain=pressure,exertional";
const WORK_UP: &str = "ECG=ST depression@0.1; hs-troponin T=20@1; eGFR=64@1; hs-troponin T=45@2";

fn at(at: f64) -> Request {
    Request { at: Some(at), ..Request::default() }
}

fn predict(timeline: &Timeline, request: &Request) -> Result<Prediction, Error> {
    block_on(model().predict(timeline, request))
}

fn worked_up() -> Timeline {
    case(&format!("{TRIAGE}; {WORK_UP}"))
}

fn sample(timeline: &Timeline, sampling: Sampling) -> Vec<Continuation> {
    block_on(model().continuations(timeline, &Request::default(), &sampling)).unwrap()
}

#[test]
fn results_imply_their_orders_and_a_repeat_is_read_as_a_change() {
    let tokens = predict(&worked_up(), &Request::default()).unwrap().tokens;
    let expected = [
        "ORDER_ECG",
        "ECG_ST_DEPRESSION",
        "[WAIT_0.75_TO_2_HOURS]",
        "ORDER_HS-TROPONIN_T",
        "HS-TROPONIN_T_20_TO_29_NG/L",
        "ORDER_ROUTINE_BLOOD_TESTS",
        "EGFR_60_TO_89_ML/MIN/1.73M2",
        "[WAIT_0.75_TO_2_HOURS]",
        "ORDER_HS-TROPONIN_T",
        "HS-TROPONIN_T_RISES_BY_10_TO_29_NG/L",
    ];
    assert_eq!(tokens[..2], ["[GENERAL_EMERGENCY_DEPARTMENT]", "AGE_70_TO_74_YEARS"]);
    assert_eq!(tokens[6..], expected);
}

#[test]
fn a_brief_prediction_lacks_only_the_course() {
    let [whole, brief] = [false, true]
        .map(|brief| predict(&worked_up(), &Request { brief, ..Request::default() }).unwrap());
    assert!(!whole.course.is_empty());
    assert_eq!(brief, Prediction { course: Vec::new(), ..whole });
}

#[test]
fn row_order_case_and_aliases_change_nothing() {
    let plain =
        case("Age=60; Sex=male; Symptom=sweating,shortness of breath; ECG=T-wave inversion");
    let typed = case("ekg=t wave INVERSION; Symptom=Dyspnea,diaphoresis; Sex=M; Age=60");
    let [plain, typed] = [plain, typed].map(|it| predict(&it, &Request::default()).unwrap());
    assert_eq!((plain.tokens, plain.differential), (typed.tokens, typed.differential));
}

#[test]
fn nothing_after_the_moment_changes_a_prediction() {
    let later =
        "hs-troponin T=900@1.01; Population=rich in rare disease@2; Age=12@2; Diagnosis=STEMI@3";
    let short = case(&format!("{TRIAGE}; ECG=normal@1"));
    let long = case(&format!("{TRIAGE}; ECG=normal@1; {later}"));
    let whole = predict(&short, &Request::default()).unwrap();
    assert_eq!(predict(&long, &at(1.0)).unwrap(), whole);

    let mut drawn_early = case(&format!("{TRIAGE}; hs-troponin T=900@0.5; ECG=normal@1"));
    drawn_early.events[5].known = 1.5;
    assert_eq!(predict(&drawn_early, &at(1.0)).unwrap().differential, whole.differential);
}

#[test]
fn the_course_holds_the_differential_that_each_moment_would_give() {
    let course = predict(&worked_up(), &Request::default()).unwrap().course;
    assert_eq!(
        course.iter().map(|moment| moment.event).collect::<std::collections::HashSet<_>>().len(),
        9
    );
    let early = predict(&worked_up(), &at(0.1)).unwrap();
    let ecg = course.iter().find(|moment| moment.label == "ECG: ST depression").unwrap();
    let top = ecg.differential.iter().copied().fold(0.0, f64::max);
    assert!((top - early.differential[0].probability).abs() < 1e-6);
    assert!(
        (early.differential.iter().map(|line| line.probability).sum::<f64>() - 1.0).abs() < 1e-5
    );
}

#[test]
fn an_odd_step_is_more_surprising_than_a_usual_one() {
    let surprise = |step: &str| {
        let course =
            predict(&case(&format!("{TRIAGE}; {step}")), &Request::default()).unwrap().course;
        course.last().unwrap().decision_surprise_bits.unwrap()
    };
    assert!(surprise("ECG=normal@0.1") < 1.0);
    assert!(surprise("Treatment=chest drain@0.1") > 8.0);
}

#[test]
fn the_unknown_is_reported_and_the_unfit_refused() {
    let odd = predict(&case("Age=50; Pain=purple; Shoe size=9"), &Request::default()).unwrap();
    let labels: Vec<_> = odd.unknown.iter().map(|event| event.label.as_str()).collect();
    assert_eq!(labels, ["Pain: purple", "Shoe size 9"]);
    assert!(odd.notes[0].contains("2 of these 3 events"));

    let refusal = |text: &str, request: Request| predict(&case(text), &request).unwrap_err();
    assert!(matches!(refusal("Age=9", Request::default()), Error::OutOfScope { .. }));
    assert!(matches!(refusal("Shoe size=9", Request::default()), Error::NothingKnown(1)));
    assert!(matches!(refusal("Age=80; Death=yes@1", Request::default()), Error::Moment(_)));
    let martian = Request { population: Some("Mars".into()), ..Request::default() };
    assert!(matches!(refusal("Age=80", martian), Error::Population { .. }));
}

#[test]
fn a_finished_visit_has_no_next_step() {
    let timeline = case(&format!("{TRIAGE}; Disposition=discharged home@2"));
    assert_eq!(predict(&timeline, &Request::default()).unwrap().next, []);
    let paths = sample(&timeline, Sampling::default());
    assert!(paths.iter().all(|path| path.events.is_empty() && path.ending == Ending::Finished));
}

#[test]
fn a_pending_order_is_followed_by_its_results() {
    let next =
        predict(&case(&format!("{TRIAGE}; Order=D-dimer@1")), &Request::default()).unwrap().next;
    assert!(next.len() > 3 && next.iter().all(|step| step.label.starts_with("D-dimer ")));
}

#[test]
fn a_long_history_keeps_its_head_and_its_end() {
    let pulses: Vec<String> =
        (1..600).map(|hour| format!("Heart rate={}@{hour}", 60 + hour % 50)).collect();
    let timeline = case(&format!("{TRIAGE}; {}; ECG=normal@600", pulses.join(";")));
    let Prediction { tokens, notes, .. } = predict(&timeline, &Request::default()).unwrap();
    assert_eq!((tokens.len(), &tokens[2][..], &tokens[508][..]), (509, "SEX_FEMALE", "ECG_NORMAL"));
    assert!(notes[0].contains("most recent"));
    assert_eq!(sample(&timeline, Sampling { samples: 0..2, ..Sampling::default() }).len(), 2);
}

#[test]
fn an_influence_is_the_effect_of_leaving_the_finding_out() {
    let mut model = model();
    let influences = block_on(model.influences(&worked_up(), &Request::default())).unwrap();
    let ecg = influences.iter().find(|it| it.label == "ECG: ST depression").unwrap();
    let odds = |timeline: &Timeline| {
        let chance =
            predict(timeline, &Request::default()).unwrap().course.last().unwrap().differential[1];
        chance / (1.0 - chance)
    };
    let expected =
        odds(&worked_up()) / odds(&worked_up().filtered(|event| event.variable != "ECG"));
    assert!((ecg.odds_ratios[1] / expected - 1.0).abs() < 1e-3);
    assert!(influences.is_sorted_by(|a, b| a.shift >= b.shift));
}

#[test]
fn the_most_telling_test_suits_the_case() {
    let worth = |text: &str, test: &str| {
        let values = block_on(model().test_values(&case(text), &Request::default())).unwrap();
        let value = values.into_iter().find(|value| value.test == test).unwrap();
        assert!((value.results.iter().map(|it| it.probability).sum::<f64>() - 1.0).abs() < 1e-4);
        value.information_bits
    };
    let (heart, aorta) =
        (format!("{TRIAGE}; ECG=ST depression"), "Age=66; Pain=tearing,abrupt onset,severe");
    assert!(worth(&heart, "hs-troponin T") > 3.0 * worth(&heart, "CT aorta"));
    assert!(worth(aorta, "CT aorta") > 3.0 * worth(&heart, "CT aorta"));
}

#[test]
fn next_steps_are_the_first_steps_of_continuations() {
    let timeline = case(&format!("{TRIAGE}; ECG=normal@0.1"));
    let paths =
        sample(&timeline, Sampling { samples: 0..3000, max_tokens: 3, ..Sampling::default() });
    for step in predict(&timeline, &Request::default()).unwrap().next {
        let first =
            |path: &&Continuation| path.events.first().is_some_and(|it| it.label == step.label);
        let share = paths.iter().filter(first).count() as f64 / 3000.0;
        assert!((share - step.probability).abs() < 0.025, "{step:?} against {share}");
    }
}

#[test]
fn the_differentials_after_a_tests_results_average_to_the_present_one() {
    let examined = "Time since onset=2; Pain=radiates to both arms; History=diabetes,hypertension; \
        Heart rate=88; Systolic blood pressure=152; Oxygen saturation=97; Exam=normal";
    let timeline = case(&format!("{TRIAGE}; {examined}"));
    let course = predict(&timeline, &Request::default()).unwrap().course;
    let now = &course.last().unwrap().differential;
    let values = block_on(model().test_values(&timeline, &Request::default())).unwrap();
    for (value, (index, chance)) in
        values.iter().flat_map(|value| now.iter().enumerate().map(move |line| (value, line)))
    {
        let mean: f64 =
            value.results.iter().map(|it| it.probability * it.differential[index]).sum();
        assert!((mean - chance).abs() < 1e-5, "{}: {mean} against {chance}", value.test);
    }

    let results = Vec::from_iter(values.iter().flat_map(|value| &value.results));
    let result = |label| results.iter().find(|result| result.label == label).unwrap();
    let nstemi =
        model().description().diagnoses.iter().position(|it| it.label == "NSTEMI").unwrap();
    assert!(result("Coronary angiography: normal").differential[nstemi] < now[nstemi]);
    assert!(result("ECG: ST depression").differential[nstemi] > now[nstemi]);
    assert_eq!(result("D-dimer under 250 ng/mL").bin, Some(0));
}

#[test]
fn a_corrected_result_is_read_in_place_of_the_first_once_it_is_known() {
    let mut corrected = case(&format!("{TRIAGE}; hs-troponin T=900@1; hs-troponin T=9@1"));
    corrected.events[6].known = 2.0;
    let troponins = |moment| {
        let mut tokens = predict(&corrected, &at(moment)).unwrap().tokens;
        tokens.retain(|token| token.starts_with("HS-TROPONIN_T"));
        tokens
    };
    assert_eq!(troponins(1.5), ["HS-TROPONIN_T_300_TO_999_NG/L"]);
    assert_eq!(troponins(2.0), ["HS-TROPONIN_T_9_TO_11_NG/L"]);
}

#[test]
fn a_sample_depends_on_its_number_and_seed_alone() {
    let range =
        |samples, seed| sample(&case(TRIAGE), Sampling { samples, seed, ..Sampling::default() });
    assert_eq!(range(0..12, 1)[5..], range(5..12, 1));
    assert_ne!(range(0..12, 1), range(0..12, 2));
    let greedy =
        sample(&case(TRIAGE), Sampling { samples: 0..4, top_k: Some(1), ..Sampling::default() });
    assert!(greedy.iter().all(|path| path.events == greedy[0].events));
}

#[test]
fn sampled_visits_make_sense_even_when_hot() {
    let description = model().description();
    let hot =
        Sampling { samples: 0..300, temperature: 3.0, max_tokens: 200, ..Sampling::default() };
    for Continuation { events, .. } in sample(&case(TRIAGE), hot) {
        let mut ordered = None;
        for (index, event) in events.iter().enumerate() {
            let variable = description.variables.iter().find(|it| it.name == event.variable);
            match event.role {
                Role::Order => ordered = Some(&event.value),
                Role::Result => assert_eq!(variable.unwrap().test.as_ref(), ordered),
                Role::Disposition => assert_eq!(index + 1, events.len()),
                role => assert_ne!(role, Role::Finding),
            }
            if let Ok(number) = event.value.parse() {
                assert!(catalogue().get(&event.variable).unwrap().is_possible(number));
            }
        }
        let count = |value: &str| events.iter().filter(|event| event.value == value).count();
        assert!(count("ECG") <= 2 && count("D-dimer") <= 1 && count("aspirin") <= 1);
        assert!(events.is_sorted_by(|a, b| a.time <= b.time));
    }
}

#[test]
fn a_followed_continuation_reads_back_as_it_was_sampled() {
    for path in sample(&case(TRIAGE), Sampling { samples: 0..20, ..Sampling::default() }) {
        let mut timeline = case(TRIAGE);
        for it in &path.events {
            timeline
                .events
                .extend(read::finding(it.time, &it.variable, &it.value, &it.unit).unwrap());
        }
        let prediction =
            predict(&timeline.filtered(|event| event.variable != "Death"), &Request::default())
                .unwrap();
        let read =
            prediction.course[5..].iter().map(|moment| &*timeline.events[moment.event].variable);
        let sampled =
            path.events.iter().filter(|it| it.role != Role::Order && it.variable != "Death");
        assert!(read.eq(sampled.map(|it| it.variable.as_str())));
        assert_eq!(prediction.unknown, []);
    }
}

#[test]
fn summed_chances_agree_with_counting_and_keep_to_the_horizon() {
    let outcomes = model().description().outcomes;
    let angiography = outcomes.iter().position(|label| label == "Coronary angiography").unwrap();
    let within = |horizon| {
        sample(&case(TRIAGE), Sampling { samples: 0..600, horizon, ..Sampling::default() })
    };
    let paths = within(None);
    let had = paths
        .iter()
        .filter(|path| path.events.iter().any(|it| it.variable == "Coronary angiography"));
    let chance = pathway::outcome(&paths, angiography).unwrap();
    assert!((chance.probability - had.count() as f64 / 600.0).abs() < 0.07, "{chance:?}");

    let soon = within(Some(1.0));
    assert!(soon.iter().flat_map(|path| &path.events).all(|event| event.time <= 1.0));
    assert!(soon.iter().any(|path| path.ending == Ending::Horizon));
    assert!(pathway::outcome(&soon, angiography).unwrap().probability < chance.probability / 2.0);
}

#[test]
fn attention_is_a_distribution_over_the_tokens() {
    let attention = block_on(model().attention(&worked_up(), &Request::default())).unwrap();
    assert!(!attention.weights.is_empty());
    for head in attention.weights.iter().flatten() {
        assert_eq!(head.len(), attention.tokens.len());
        assert!((head.iter().sum::<f32>() - 1.0).abs() < 1e-4);
    }
}
