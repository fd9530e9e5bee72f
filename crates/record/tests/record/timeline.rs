use wardcast_record::{MomentError, Split, write_events};

use crate::{read_rows, try_read};

#[test]
fn a_result_is_known_from_its_result_time() {
    let import =
        try_read("patient,time,known,variable,value\na,0,,Age,50\na,1,2,Lactate,3\n").unwrap();
    let timeline = &import.cohort.timelines[0];
    assert_eq!([1.9, 2.0].map(|at| timeline.known_at(at).events.len()), [1, 2]);
    assert_eq!(timeline.moment(None), Ok(2.0));
}

#[test]
fn a_date_alone_is_known_at_the_end_of_its_day() {
    let import = read_rows("a,2024-03-01,Weight,80,kg\na,2024-03-01 14:00,Admission,,\n");
    let timeline = &import.cohort.timelines[0];
    let known = |at| timeline.known_at(timeline.clock.parse(at).unwrap()).events.len();
    assert_eq!(timeline.events[0].variable, "Admission");
    assert_eq!(["2024-03-01 23:00", "2024-03-01"].map(known), [1, 2]);
    assert!(timeline.clock.parse("24").is_err());
}

#[test]
fn times_are_written_as_the_input_spells_them() {
    for (time, an_hour_later) in [
        ("0.1", "1.1"),
        ("2024-03-01T23:30", "2024-03-02T00:30"),
        ("13/03/2024 08:00:00", "13/03/2024 09:00:00"),
        ("2024-03-01T08:00:00-05:00", "2024-03-01T09:00:00-05:00"),
    ] {
        let timeline = &read_rows(&format!("a,{time},HR,80,")).cohort.timelines[0];
        assert_eq!(timeline.clock.format(timeline.events[0].time + 1.0), an_hour_later);
    }
}

#[test]
fn the_admission_in_use_holds_the_moment_or_precedes_it() {
    let rows = "a,0,Age,70,\na,1,Admission,,\na,2,HR,90,\na,3,Discharge,,\na,10,Admission,,\na,11,HR,70,\na,20,Death,,";
    let timeline = &read_rows(rows).cohort.timelines[0];
    let name = |at| timeline.admission_at(at).map(|stay| stay.name);
    assert_eq!(
        [0.0, 2.0, 5.0, 11.0].map(name),
        [None, Some("1".into()), Some("1".into()), Some("2".into())]
    );
    let visit: Vec<_> = timeline.visit_at(11.0).events.iter().map(|event| event.time).collect();
    assert_eq!(visit, [0.0, 10.0, 11.0]);
    assert_eq!(timeline.moment(None), Err(MomentError::AfterDeath("20".into())));
    assert_eq!(timeline.moment(Some(19.0)), Ok(19.0));
}

#[test]
fn a_written_file_reads_back_and_holds_no_formula() {
    let import = read_rows("=cmd,0,Note,@SUM(A1),\n=cmd,1,Base excess,-3,mEq/L\n");
    let mut bytes = Vec::new();
    write_events(&import.cohort.timelines, &mut bytes).unwrap();
    let text = String::from_utf8(bytes).unwrap();
    assert!(text.contains("'=cmd,0,Note,'@SUM(A1),") && text.contains(",-3,"), "{text}");
    assert_eq!(try_read(&text).unwrap().cohort.timelines, import.cohort.timelines);
}

#[test]
fn the_split_has_its_shares() {
    let count =
        |split| (0..10_000).filter(|id| Split::of(&format!("p{id:06}"), 0) == split).count();
    assert!(count(Split::Train).abs_diff(8000) < 150 && count(Split::Test).abs_diff(1000) < 100);
}
