//! Task files, and the examples that they make.

use decoder::Dataset;
use record::{Clock, Event, Split, Timeline, Value};
use wardcast_forecast::{Observations, Origin, Schema, TASKS, Task, prepare};

fn task(extra: &str) -> Result<Task, wardcast_forecast::Error> {
    let text = "format = 1\nkind = 'forecast'\ncard = { name = 't' }\ntargets = ['marker']\n\
        time_unit = 'days'\nstep = 2\nhistory = 4\nhorizon = 4\norigin = { time = 4 }\n";
    Task::parse(&format!("{text}{extra}"))
}

/// Sixty patients with a daily marker and an outcome. Four of them share a rare diagnosis.
fn cohort() -> Vec<Timeline> {
    let patient = |number: u32| {
        let mut events: Vec<Event> = (1..=8)
            .map(|day| Event::new(day.into(), "Marker", Value::Number((number % 7 + day).into())))
            .collect();
        events.push(Event::new(0.0, "Outcome", Value::Number((number % 2).into())));
        events.push(Event::new(
            0.0,
            "Diagnosis",
            Value::category(if number < 4 { "rare" } else { "common" }),
        ));
        Timeline::new(format!("p{number}"), Clock::Numbers, events)
    };
    (0..60).map(patient).collect()
}

fn schema(extra: &str) -> Schema {
    Schema::of(
        &prepare(task(extra).unwrap(), cohort(), None, None).unwrap().0.header,
        bundle::Kind::Forecast,
    )
    .unwrap()
}

#[test]
fn the_shipped_tasks_parse() {
    for (name, text) in TASKS {
        assert_eq!(Task::parse(text).unwrap().card.name, *name);
    }
}

#[test]
fn a_faulty_task_is_refused_with_the_cause() {
    let cases = [
        ("horizont = 3", "unknown field `horizont`"),
        ("exclude = ['MARKER']", "both a target and excluded"),
        ("weights = { other = 2 }", "not a target"),
        ("repeat = 0", "repeat must be"),
    ];
    for (extra, cause) in cases {
        let message = task(extra).unwrap_err().to_string();
        assert!(message.contains(cause), "{message}");
    }
    assert!(Task::parse("format = 2").unwrap_err().to_string().contains("format 2"));
}

#[test]
fn an_origin_repeats_while_the_record_goes_on() {
    let origins = |extra| task(extra).unwrap().origins(&cohort()[0]);
    assert_eq!(
        ["", "repeat = 2", "repeat = 3"].map(origins),
        [vec![4.0], vec![4.0, 6.0], vec![4.0, 7.0]]
    );
    let events = [1.0, 1e12].map(|day| Event::new(day, "Marker", Value::Number(1.0)));
    let gappy = Timeline::new("a", Clock::Numbers, events.into());
    assert_eq!(task("repeat = 2").unwrap().origins(&gappy), [4.0, 1e12 - 2.0]);
}

#[test]
fn rare_and_excluded_inputs_stay_out_of_the_model() {
    let channels = schema("exclude = ['outcome']").channels;
    let names: Vec<_> = channels
        .iter()
        .map(|channel| (channel.variable.as_str(), channel.category.as_str()))
        .collect();
    assert_eq!(names, [("Marker", ""), ("Diagnosis", "common")]);
}

#[test]
fn values_in_one_step_are_merged_as_the_task_says() {
    for (merge, offset) in [("mean", 0.5), ("last", 1.0), ("min", 0.0), ("max", 1.0)] {
        let schema = schema(&format!("merge = '{merge}'"));
        let window = Observations::new(&schema, &cohort()[0], None).unwrap().window(&schema, 4.0);
        let cells: Vec<_> = window
            .past(1)
            .chain(window.coming(1))
            .map(|cell| (cell.step, cell.value - offset))
            .collect();
        assert_eq!(cells, [(-1, 1.0), (0, 3.0), (1, 5.0), (2, 7.0)], "{merge}");
    }
}

#[test]
fn a_split_by_date_cuts_records_where_the_next_set_begins() {
    let task = task("split = { by = 'date', validation_from = '5', test_from = '7' }").unwrap();
    let sets = [0.0, 5.0, 7.0].map(|start| {
        let (split, timeline) =
            task.assign(cohort()[0].filtered(|event| event.time >= start)).unwrap().unwrap();
        (split, timeline.last_known().unwrap())
    });
    assert_eq!(sets, [(Split::Train, 4.0), (Split::Validation, 6.0), (Split::Test, 8.0)]);
}

#[test]
fn test_patients_and_row_order_leave_no_trace_in_training() {
    let (mut changed, task) = (cohort(), || task("").unwrap());
    for timeline in
        changed.iter_mut().filter(|timeline| Split::of(&timeline.patient, 0) == Split::Test)
    {
        timeline
            .events
            .iter_mut()
            .for_each(|event| event.value = event.value.map(|value| value + 100.0));
    }
    assert_ne!(changed, cohort());
    changed.reverse();
    let [(start, dataset), (other_start, other)] =
        [cohort(), changed].map(|cohort| prepare(task(), cohort, None, None).unwrap());
    assert!(
        start == other_start
            && dataset.validation() == other.validation()
            && dataset.batch(3) == other.batch(3)
    );
    assert_ne!(dataset.batch(3), dataset.batch(4));
}

#[test]
fn fine_tuning_keeps_what_was_learned_and_adds_new_variables() {
    let (old, _) = prepare(
        task("exclude = ['outcome']\nrecipe = { seed = 9 }").unwrap(),
        cohort(),
        None,
        None,
    )
    .unwrap();
    let (new, _) = prepare(task("").unwrap(), cohort(), Some(&old), None).unwrap();
    assert_eq!(
        Schema::of(&new.header, bundle::Kind::Forecast).unwrap().channels[2].variable,
        "Outcome"
    );
    let [before, after] = [&old, &new].map(|bundle| bundle.weights["fields.variable"].widened());
    assert!(after.rows == before.rows + 1 && after.values.starts_with(&before.values));
}

#[test]
fn an_input_is_read_in_its_most_common_unit_and_a_target_in_one_only() {
    let mixed = |variable: &str| {
        let mut cohort = cohort();
        for (number, timeline) in cohort.iter_mut().enumerate() {
            let matching = timeline.events.iter_mut().filter(|event| event.variable == variable);
            matching.for_each(|event| {
                event.unit = Some(if number % 4 == 0 { "g" } else { "mg" }.into())
            });
        }
        prepare(task("").unwrap(), cohort, None, None)
            .map(|(start, _)| Schema::of(&start.header, bundle::Kind::Forecast).unwrap())
    };
    let schema = mixed("Outcome").unwrap();
    assert_eq!(schema.channel(schema.numeric("Outcome").unwrap()).unwrap().unit, "mg");
    assert!(mixed("Marker").unwrap_err().to_string().contains("given in g,"));
}

/// A search of the record for each origin would take hours.
#[test]
fn a_long_record_with_an_origin_at_every_measurement_is_read_in_one_pass() {
    let events = (0..300_000).map(f64::from).flat_map(|day| {
        let age = Value::Number(20.0 + day / 1e4);
        [Event::new(day, "Marker", Value::Number(day % 7.0)), Event::new(day, "Age", age)]
    });
    let (long, mut schema) = (Timeline::new("a", Clock::Numbers, events.collect()), schema(""));
    (schema.task.origin, schema.task.repeat) = (Origin::EveryMeasurement, Some(2.0));
    schema.task.within_admission = true;
    let (origins, observations) =
        (schema.task.origins(&long), Observations::new(&schema, &long, None).unwrap());
    assert_eq!(origins.len(), 300_000);
    for origin in origins {
        assert_eq!(observations.window(&schema, origin).age, Some(20.0 + origin / 1e4));
    }
}

#[test]
fn a_result_that_was_corrected_is_no_target() {
    let marker =
        |time, value, known| Event::new(time, "Marker", Value::Number(value)).with_known(known);
    let events = vec![
        marker(3.0, 1.0, 3.0),
        marker(3.0, 2.0, 5.0),
        marker(5.5, 9.0, 5.5),
        marker(5.5, 4.0, 7.0),
    ];
    let (timeline, schema) = (Timeline::new("a", Clock::Numbers, events), schema(""));
    let window = Observations::new(&schema, &timeline, None).unwrap().window(&schema, 4.0);
    let cells =
        Vec::from_iter(window.past(1).chain(window.coming(1)).map(|cell| (cell.step, cell.value)));
    assert_eq!(cells, [(0, 1.0), (1, 2.0), (2, 4.0)]);
}
