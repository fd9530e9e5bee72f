//! What a forecast promises, on the shipped `icu` model and model-written patients.

use bundle::Bundle;
use decoder::Device;
use pollster::block_on;
use protocol::forecast::{Forecast, Request, Series};
use record::{Clock, DateStyle, Event, Timeline, Value};
use wardcast_forecast::{Error, Forecaster};

fn bundle() -> Bundle {
    Bundle::from_bytes(include_bytes!("../../../public/models/icu.safetensors")).unwrap()
}

fn icu() -> Forecaster {
    Forecaster::load(&bundle(), &Device::Cpu).unwrap()
}

fn number(time: f64, variable: &str, value: f64) -> Event {
    Event::new(time, variable, Value::Number(value))
}

/// A day of steady vital signs at this heart rate, and one creatinine.
fn stay(heart_rate: f64, extra: impl IntoIterator<Item = Event>) -> Timeline {
    let mut events = vec![
        number(0.0, "Age", 67.0),
        Event::new(0.0, "Sex", Value::category("male")),
        number(6.0, "Creatinine", 2.4),
    ];
    for hour in (1..=24).map(f64::from) {
        let wobble = (hour * 2.0).sin().round();
        let vitals =
            [("Heart rate", heart_rate), ("Oxygen saturation", 96.0), ("Respiratory rate", 18.0)];
        events.extend(vitals.map(|(variable, usual)| number(hour, variable, usual + wobble)));
    }
    events.extend(extra);
    Timeline::new("a", Clock::Numbers, events)
}

fn ask(
    timeline: &Timeline,
    variables: &[&str],
    change: impl FnOnce(&mut Request),
) -> Result<Forecast, Error> {
    let variables = variables.iter().map(|&name| name.into()).collect();
    let mut request = Request { at: Some(24.0), variables, samples: 5, ..Request::default() };
    change(&mut request);
    block_on(icu().forecast(timeline, &request))
}

fn forecast(timeline: &Timeline, variables: &[&str]) -> Forecast {
    ask(timeline, variables, |_| {}).unwrap()
}

#[test]
fn a_forecast_follows_the_patient_and_widens_with_time() {
    for heart_rate in [58.0, 112.0] {
        let forecast = forecast(&stay(heart_rate, []), &["HR", "creatinine"]);
        assert_eq!(forecast.times, (25..=48).map(f64::from).collect::<Vec<_>>());
        let [pulse, creatinine] = &forecast.series[..] else { panic!("{forecast:?}") };
        let (first, last) = (pulse.bands[0], pulse.bands[23]);
        assert!(
            (first.median - heart_rate).abs() < 4.0 && last.q95 - last.q05 > first.q95 - first.q05,
            "{first:?} {last:?}"
        );
        assert!((1.8..3.0).contains(&creatinine.bands[5].median), "{:?}", creatinine.bands[5]);
        assert!(
            pulse
                .bands
                .iter()
                .all(|band| [band.q05, band.q25, band.median, band.q75, band.q95].is_sorted())
        );
        assert!(
            creatinine.samples.len() == 5
                && creatinine.samples.iter().all(|sample| sample.len() == 24)
        );
    }
}

#[test]
fn nothing_after_the_origin_changes_a_forecast() {
    let variables = ["Heart rate", "Creatinine", "Ferritin"];
    let ferritin = number(3.0, "Ferritin", 310.0);
    let expected = forecast(&stay(80.0, [ferritin.clone()]), &variables);
    let later = [
        number(24.0 + 1e-9, "Heart rate", 170.0),
        number(20.0, "Creatinine", 9.0).with_known(24.5),
        number(30.0, "Ferritin", 5000.123),
        number(30.0, "Age", 90.0),
        number(30.0, "Something new", 1.0),
        Event::new(30.0, "Sex", Value::category("female")),
        Event::new(31.0, "Admission", Value::None),
        Event::new(40.0, "Death", Value::None),
    ];
    let mut actual = forecast(&stay(80.0, later.into_iter().chain([ferritin])), &variables);
    actual.series.iter_mut().for_each(|series| series.observed.clear());
    assert_eq!(actual, expected);
}

#[test]
fn the_origin_is_inclusive() {
    let with = forecast(&stay(80.0, [number(24.0, "Glucose", 400.0)]), &["Glucose"]);
    assert!(
        with.series[0].bands[0].median > 250.0
            && forecast(&stay(80.0, []), &["Glucose"]).series[0].bands[0].median < 170.0
    );
}

#[test]
fn the_clock_and_the_order_of_rows_do_not_matter() {
    let (numbered, shift) = (stay(80.0, [number(23.5, "Heart rate", 99.0)]), 470_000.25);
    let events = numbered.events.iter().rev().map(|event| Event {
        time: event.time + shift,
        known: event.known + shift,
        ..event.clone()
    });
    let dated = Timeline::new("a", Clock::Dates(DateStyle::ISO), events.collect());
    let (expected, actual) =
        (forecast(&numbered, &["HR"]), ask(&dated, &["HR"], |request| request.at = None).unwrap());
    assert_eq!(
        (&actual.series[0].bands, &actual.series[0].samples),
        (&expected.series[0].bands, &expected.series[0].samples)
    );
    assert_eq!(actual.times[0], shift + 25.0);
}

#[test]
fn bands_depend_on_neither_the_seed_nor_the_other_variables() {
    let alone = forecast(&stay(80.0, []), &["HR"]).series.remove(0);
    let reseeded =
        ask(&stay(80.0, []), &["HR"], |request| request.seed = 1).unwrap().series.remove(0);
    assert_eq!(
        [&reseeded.bands, &forecast(&stay(80.0, []), &["Resp", "HR"]).series[1].bands],
        [&alone.bands; 2]
    );
    assert_ne!(reseeded.samples, alone.samples);
}

#[test]
fn samples_agree_with_the_bands() {
    let series =
        ask(&stay(80.0, []), &["HR"], |request| request.samples = 200).unwrap().series.remove(0);
    let cells = series.samples.iter().flat_map(|sample| sample.iter().zip(&series.bands));
    let inside = cells.filter(|(value, band)| (band.q05..=band.q95).contains(*value)).count()
        as f64
        / 4800.0;
    assert!((0.8..0.99).contains(&inside), "{inside}");
}

/// Pearson's correlation across the samples of two series, in the mean over steps.
fn correlation(series: &[Series]) -> f64 {
    let at = |step: usize| {
        let [a, b] = [0, 1].map(|index| {
            let values = series[index].samples.iter().map(|sample| sample[step]);
            let mean = values.clone().sum::<f64>() / values.len() as f64;
            values.map(|value| value - mean).collect::<Vec<_>>()
        });
        let dot = |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f64>();
        dot(&a, &b) / (dot(&a, &a) * dot(&b, &b)).sqrt()
    };
    (0..24).map(at).sum::<f64>() / 24.0
}

#[test]
fn samples_take_the_calibrated_correlation_and_no_trajectory_changes() {
    let mut plain = bundle();
    plain.header.task.as_object_mut().unwrap().remove("correlations").unwrap();
    let variables = ["pH", "Potassium"].map(String::from).into();
    let request = Request { variables, samples: 120, ..Request::default() };
    let [before, after] = [Forecaster::load(&plain, &Device::Cpu).unwrap(), icu()]
        .map(|mut model| block_on(model.forecast(&stay(80.0, []), &request)).unwrap().series);
    for (before, after) in before.iter().zip(&after) {
        let mut both = [before.samples.clone(), after.samples.clone()];
        both.iter_mut().for_each(|samples| samples.sort_by(|a, b| a.partial_cmp(b).unwrap()));
        assert_eq!(both[0], both[1]);
    }
    let schema = icu().schema().clone();
    let ids = [schema.numeric("pH").unwrap(), schema.numeric("Potassium").unwrap()];
    let stored = schema.correlations.iter().find(|(a, b, _)| ids.contains(a) && ids.contains(b));
    let misses =
        [&before, &after].map(|forecast| (correlation(forecast) - stored.unwrap().2).abs());
    assert!(misses[1] < 0.03 && misses[1] < misses[0], "{misses:?}");
}

#[test]
fn an_unseen_variable_is_forecast_on_its_own_scale() {
    let values = (1..=24)
        .map(|hour| number(hour.into(), "Bladder pressure", 7000.0 + 50.0 * f64::from(hour % 3)));
    let forecast = forecast(&stay(80.0, values), &["bladder pressure"]);
    assert!(
        forecast.series[0].zero_shot
            && forecast.notes.iter().any(|note| note.contains("zero-shot"))
    );
    assert!(forecast.series[0].bands.iter().all(|band| (6950.0..7150.0).contains(&band.median)));
}

#[test]
fn a_variables_own_past_matters_most() {
    let request = Request { variables: vec!["Creatinine".into()], ..Request::default() };
    let ranked = block_on(icu().importance(&stay(80.0, []), &request)).unwrap();
    assert_eq!((ranked[0].variable.as_str(), ranked.len()), ("Creatinine", 6));
}

#[test]
fn the_user_is_told_what_cannot_be_forecast() {
    let bare = stay(80.0, []).filtered(|event| event.time == 0.0);
    assert!(forecast(&bare, &["HR"]).notes[0].contains("age and sex alone"));
    assert!(
        ask(&stay(80.0, []), &["HR"], |request| request.at = Some(60.0)).unwrap().notes[0]
            .contains("last 24 hours")
    );

    let foreign = (0..12).map(|hour| number(hour.into(), "Code 4711", 1.0));
    let foreign =
        Timeline::new("a", Clock::Numbers, bare.events.iter().cloned().chain(foreign).collect());
    let refusals = [
        (ask(&stay(80.0, []), &[], |request| request.horizon = Some(25.0)), "1 to 24 hours"),
        (ask(&stay(80.0, []), &["Ferritin"], |_| {}), "no value of it"),
        (ask(&stay(80.0, [number(1.0, "Age", 4.0)]), &[], |_| {}), "aged 4"),
        (ask(&stay(80.0, [Event::new(24.0, "Death", Value::None)]), &[], |_| {}), "after death"),
        (ask(&foreign, &[], |_| {}), "only 0 of the 12"),
    ];
    for (result, cause) in refusals {
        let message = result.unwrap_err().to_string();
        assert!(message.contains(cause), "{message}");
    }
}
