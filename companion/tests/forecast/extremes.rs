//! Forecasts of patients unlike any that a model learned from.

use protocol::forecast::Forecast;

use super::{Scratch, cells, with};

fn forecast(scratch: &Scratch, options: &str) -> Forecast {
    serde_json::from_str(&scratch.ok(&format!("forecast in.csv --json {options}"))).unwrap()
}

#[test]
fn a_steady_value_beyond_the_training_range_stays_inside_its_band() {
    let cases = [
        ("icu", "Glucose", 1200.0, 7),
        ("icu", "Glucose", 15.0, 2),
        ("icu", "Heart rate", 220.0, 24),
        ("icu", "Oxygen saturation", 55.0, 24),
        ("icu", "Creatinine", 25.0, 1),
        ("icu", "Platelets", 2000.0, 2),
        ("lung-cancer", "LDH", 5000.0, 2),
        ("lung-cancer", "Neutrophils", 0.05, 2),
        ("lung-cancer", "Neutrophils", 0.002, 3),
        ("lung-cancer", "Leukocytes", 150.0, 4),
        ("lung-cancer", "Hemoglobin", 22.0, 3),
    ];
    for (model, variable, steady, count) in cases {
        let gap = if model == "icu" { 24 / count } else { 1 };
        let unit = record::catalogue().get(variable).unwrap().unit.as_ref().unwrap();
        let row = |back: i32| format!("a,{},{variable},{steady},{unit}\n", -back * gap);
        let rows: String = (0..count).map(row).collect();
        let scratch = with(&format!("a,0,Age,70,\na,0,Sex,male,\na,0,Start of therapy,,\n{rows}"));
        let forecast = forecast(&scratch, &format!("--model {model} --variables '{variable}'"));
        assert!(forecast.notes.iter().any(|note| note.contains("patient's own values")));
        let series = &forecast.series[0];
        for (step, band) in series.bands.iter().enumerate() {
            let near = |value: f64| (value / steady - 1.0).abs() < 0.15;
            assert!(
                (band.q05..=band.q95).contains(&steady) && near(band.median),
                "{variable}: {band:?}"
            );
            let mut values = Vec::from_iter(series.samples.iter().map(|sample| sample[step]));
            values.sort_by(f64::total_cmp);
            let straddles = (values[0]..=values[29]).contains(&steady);
            assert!(straddles && near(values[15]), "{variable}: {values:?}");
        }
    }
}

#[test]
fn one_wild_value_is_within_the_band_and_need_not_carry_the_median() {
    let first_band = |variable: &str, usual: u32, wild: u32, model: &str| {
        let rows = (1..12).map(|back| format!("a,-{back},{variable},{},\n", usual + back % 2));
        let scratch = with(&format!("{}a,0,{variable},{wild},\n", rows.collect::<String>()));
        let forecast = forecast(&scratch, &format!("--model {model} --variables {variable}"));
        assert!(forecast.notes[0].contains("in part by the patient's own"), "{:?}", forecast.notes);
        forecast.series[0].bands[0]
    };
    let probe = first_band("O2Sat", 97, 42, "icu");
    assert!(probe.median > 90.0 && probe.q05 < 60.0, "{probe:?}");
    let glucose = first_band("Glucose", 130, 1200, "icu");
    assert!(glucose.q95 > 1000.0, "{glucose:?}");
}

#[test]
fn the_band_of_an_extreme_temperature_is_of_a_temperatures_width() {
    let band = forecast(&with("a,0,Temp,43,C\n"), "--variables Temp").series[0].bands[0];
    assert!((39.0..43.0).contains(&band.q05) && band.q95 > 43.0, "{band:?}");
}

#[test]
fn chances_and_inputs_follow_such_a_value_too() {
    let rows = (0..7).map(|at| format!("a,{0},Glucose,1200,mg/dL\na,{0},HR,90,/min\n", 4 * at));
    let scratch = with(&format!("a,0,Age,60,\n{}", rows.collect::<String>()));
    let table = scratch
        .ok("forecast in.csv --show chances --threshold Glucose>1000 --threshold Glucose<500");
    let chance =
        |event| cells(&table).iter().find(|row| row[2] == event).unwrap()[3].parse::<f64>();
    assert!(
        chance("Glucose>1000").unwrap() > 0.9 && chance("Glucose<500").unwrap() < 0.1,
        "{table}"
    );
    assert!(scratch.ok("forecast in.csv --show inputs --variables Glucose,HR").contains("a,HR,"));
}

#[test]
fn no_band_or_sample_leaves_a_variables_scale() {
    let scratch =
        with("a,0,Age,80,\na,-12,ADAS11,50,\na,-6,ADAS11,62,\na,0,ADAS11,70,\na,0,MMSE,0,\n");
    for series in
        forecast(&scratch, "--model alzheimers --variables ADAS11,MMSE --samples 200").series
    {
        let highest = if series.variable == "MMSE" { 30.0 } else { 70.0 };
        let ends = series.bands.iter().flat_map(|band| [band.q05, band.q95]);
        assert!(ends.chain(series.samples.concat()).all(|value| (0.0..=highest).contains(&value)));
    }
}

#[test]
fn impossible_values_do_not_reach_a_zero_shot_forecast() {
    let scratch =
        with("a,2023-01-10,HbA1c,7.0,%\na,2023-07-10,HbA1c,-0.4,%\na,2024-01-10,HbA1c,999999,%\n");
    let forecast = forecast(&scratch, "--model alzheimers --variables HbA1c --horizon 6");
    let band = forecast.series[0].bands[0];
    assert!((band.median - 7.0).abs() < 0.5 && band.q05 > 4.0 && band.q95 < 15.0, "{band:?}");
    assert!(forecast.notes.len() == 1 && forecast.notes[0].contains("zero-shot"), "{forecast:?}");
}

#[test]
fn a_normal_calcium_has_a_band_of_total_calcium() {
    let scratch = with("a,1,Age,60,\na,1,Gender,1,\na,1,HR,80,\na,1,Calcium,8.6,\n");
    for band in &forecast(&scratch, "--variables Calcium").series[0].bands {
        assert!(band.q05 > 6.5 && band.q95 < 11.0, "{band:?}");
    }
}

#[test]
fn a_corrected_result_replaces_the_first_once_it_is_known() {
    let scratch = Scratch::new();
    let ask = |rows: &str, at: u32| {
        let head = "patient,time,known,variable,value,unit\na,0,0,Age,60,years\n";
        scratch.write("in.csv", &format!("{head}{rows}"));
        let series =
            forecast(&scratch, &format!("--at {at} --variables Potassium")).series.remove(0);
        (series.history, series.bands, series.samples)
    };
    let (first, corrected) = ("a,10,10.3,Potassium,3.0,mmol/L\n", "a,10,12,Potassium,6.4,mmol/L\n");
    let both = format!("{first}{corrected}");
    assert_eq!(ask(&both, 12), ask(corrected, 12));
    assert_eq!(ask(&both, 11), ask(first, 11));
}
