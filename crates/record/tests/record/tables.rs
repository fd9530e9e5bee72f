use wardcast_record::{
    Clock, DateOrder, TimeUnit,
    read::{self, Input, Mapping, Options},
};

use crate::{HEADER, listing, read_rows, try_read};

#[test]
fn a_table_as_people_save_it_reads_as_a_clean_one() {
    let clean = read_rows("a,0,Age,61,years\na,0.5,Temperature,37.5,C\na,1,D-dimer,3400,ng/mL\n");
    for text in [
        "\u{feff}Patient;Time;Variable;Value;Unit\r\na;0;age;61;years\r\n;;;;\r\na;0,5;TEMP;37,5;°C\r\na;1;d dimer;3.400;ng/ml\r\n",
        "Export of 1 March\n\n patient \t time \t variable \t value \t unit\na\t0\tAge\t61\t\na\t0.5\tTemp\t99.5\tF\na\t1\tD-dimer\t3.4\tmg/L",
        "patient,time,variable,value\ra,1,D-dimer,\"3,400 ng/mL\"\ra,0.5,Temperature,37.5\ra,0,Age,61\ra,2,HR,NA\r",
        "id,time,Age,Temperature,D-dimer\n,,years,(°F),ug/L\na,0,61,,\na,0.5,,99.5,\na,1,,,3400\n",
        "id,time,Age,Temperature (F),D-dimer [ug/L]\na,0,61,,NA\na,0.5,61,99.5,\na,1,61,NaN,3400\n",
    ] {
        let import = try_read(text).unwrap();
        assert_eq!(import.cohort.timelines, clean.cohort.timelines, "{text}");
        assert_eq!(import.report.rejected, []);
    }
}

#[test]
fn dates_are_read_in_many_spellings() {
    for time in [
        "2024-03-13T14:05",
        "13/03/2024 14:05:00",
        "3/13/2024 2:05 PM",
        "13-Mar-2024 14:05",
        "\"March 13, 2024 14:05\"",
        "2024-03-13T15:05:00.000+01:00",
    ] {
        let timeline = &read_rows(&format!("a,{time},HR,80,")).cohort.timelines[0];
        assert_eq!(timeline.events[0].time, 1_710_338_700.0 / 3600.0, "{time}");
    }
}

#[test]
fn day_and_month_are_settled_by_another_row_or_by_the_user() {
    let settled = read_rows("a,01/02/2024,HR,80,\na,13/02/2024,HR,70,\n");
    let times: Vec<_> = settled.cohort.timelines[0].events.iter().map(|event| event.time).collect();
    assert_eq!((times[1] - times[0]).round(), 12.0 * 24.0);

    let text = format!("{HEADER}a,01/02/2024,HR,80,\n");
    assert!(
        try_read(&text)
            .unwrap_err()
            .to_string()
            .starts_with("in.csv, line 2: \"01/02/2024\" could be day first")
    );
    let options = Options { date_order: Some(DateOrder::DayFirst), ..Options::default() };
    assert_eq!(
        read::bytes("in.csv", text, &options).unwrap().cohort.timelines[0].events[0].time,
        times[0]
    );
}

#[test]
fn bad_rows_are_rejected_with_their_line_and_cause() {
    for (row, cause, unreadable) in [
        ("a,soon,HR,80,", "\"soon\" is not a number or a date", true),
        ("a,,HR,80,", "time is missing", true),
        (",1,HR,80,", "patient is missing", true),
        ("a,1,HR,fast,", "\"fast\" is not a number", true),
        ("a,1,HR,inf,", "\"inf\" is not a number", true),
        ("a,1,hs-troponin T,48,", "needs a unit", true),
        ("a,1,Creatinine,1,furlongs", "not a known unit", true),
        ("a,1,D-dimer,\"3,400\",ng/mL", "decimal or a thousands", true),
        ("a,1,Sex,1,", "could be either", true),
        ("a,1,Temp,37,5,C", "6 cells", true),
        ("a,1,SpO2,140,%", "impossible", false),
    ] {
        let report = read_rows(&format!("a,0,Age,61,\r\n\r\n{row}\r\n")).report;
        let [rejected] = &report.rejected[..] else { panic!("{row}: {report:?}") };
        assert!(rejected.reason.contains(cause), "{row}: {}", rejected.reason);
        assert_eq!((rejected.line, report.rows_read, report.rows_kept), (4, 2, 1));
        assert_eq!(report.require_readable().is_err(), unreadable, "{row}");
    }
}

#[test]
fn unusable_tables_are_refused() {
    for (text, cause) in [
        ("", "it is empty"),
        (HEADER, "no rows"),
        ("patient,variable,value\na,HR,80", "no time column"),
        ("patient,time,variable\na,1,HR", "no value column"),
        ("patient,time,variable,value,value\na,1,HR,1,2", "two columns"),
        (
            "patient,time,variable,value\na,1,HR,80\nb,2024-01-01,HR,80",
            "line 3: \"2024-01-01\" is a date",
        ),
    ] {
        let message = try_read(text).unwrap_err().to_string();
        assert!(message.contains(cause), "{message}");
    }
}

#[test]
fn duplicates_and_conflicts_resolve_alike_in_any_order() {
    let mut rows = [
        "a,1,HR,80,",
        "a,1,Pulse,80,bpm",
        "a,1,HR,120,",
        "a,1,HR,90,",
        "a,1,Pain,sharp,",
        "a,1,Pain,pleuritic,",
    ];
    for _ in 0..rows.len() {
        rows.rotate_left(1);
        let import = read_rows(&rows.join("\n"));
        assert_eq!(listing(&import), ["1 Heart rate 90", "1 Pain pleuritic", "1 Pain sharp"]);
        assert_eq!((import.report.duplicates, import.report.conflicts.len()), (1, 1));
    }
}

#[test]
fn a_header_or_a_mapping_names_the_unit_of_time() {
    let clock = |header: &str, time_unit| {
        let options =
            Options { mapping: Mapping { time_unit, ..Mapping::default() }, ..Options::default() };
        let import =
            read::bytes("in.csv", format!("patient,{header},HR\na,45000,80\na,2,80"), &options)
                .unwrap();
        let mut written = Vec::new();
        wardcast_record::write_events(&import.cohort.timelines, &mut written).unwrap();
        assert_eq!(
            read::bytes("out.csv", written, &Options::default()).unwrap().cohort.timelines,
            import.cohort.timelines
        );
        import.cohort.timelines[0].clock
    };
    assert_eq!(clock("time", None), Clock::Numbers);
    for (header, unit) in [
        ("Day", TimeUnit::Days),
        ("Time (min)", TimeUnit::Minutes),
        ("time_weeks", TimeUnit::Weeks),
    ] {
        assert_eq!(clock(header, None), Clock::Counts(unit), "{header}");
    }
    assert_eq!(clock("date", Some(TimeUnit::Years)), Clock::Counts(TimeUnit::Years));
}

#[test]
fn numbers_that_may_be_dates_or_in_two_units_are_refused() {
    for text in [
        "patient,time,HR\na,45364.5,80",
        "patient,date,HR\na,3,80",
        "patient,time,HR\na,20240301,80",
    ] {
        assert!(try_read(text).unwrap_err().to_string().contains("line 2: "), "{text}");
    }
    let both = |headers: [&str; 2]| {
        let files = headers.map(|time| {
            Input::from_bytes(&format!("{time}.csv"), format!("id,{time},HR\na,1,80").into())
        });
        read::inputs(&files, &Options::default()).map(|import| import.cohort.timelines[0].clock)
    };
    assert_eq!(both(["hour", "time"]).unwrap(), Clock::Numbers);
    assert!(
        both(["week", "day"])
            .unwrap_err()
            .to_string()
            .contains("in days, and an earlier table's in weeks")
    );
}

#[test]
fn age_and_sex_need_no_time() {
    let import = read_rows("a,,Sex,F,\na,,Date of birth,1974-03-01,\na,2024-03-02,HR,80,\n");
    assert_eq!(
        listing(&import),
        ["2024-03-02 Age 50", "2024-03-02 Sex female", "2024-03-02 Heart rate 80"]
    );
}

#[test]
fn results_use_the_inputs_unit_only_if_it_has_just_one() {
    let unit = |rows| read_rows(rows).cohort.spelling("Creatinine").unwrap().unit.clone();
    assert_eq!(unit("a,1,Creat,80,umol/L\na,2,Creat,90,µmol/l").as_deref(), Some("umol/L"));
    assert_eq!(unit("a,1,Creat,80,umol/L\na,2,Creat,90,umol/L\na,3,Creat,1,"), None);
}

#[test]
fn values_keep_their_meaning() {
    let import = read_rows(
        "a,0,Gender,1.0,\na,1,BP,120/80,mmHg\na,2,TroponinI,<0.01,\na,3,ICD,0389,\na,4,SepsisLabel,1,\n",
    );
    let expected = [
        "0 Sex male",
        "1 Diastolic blood pressure 80",
        "1 Systolic blood pressure 120",
        "2 Troponin I <0.01",
        "3 ICD 0389",
    ];
    assert_eq!(listing(&import), expected);
    assert_eq!(import.cohort.spelling("Troponin I").unwrap().name, "TroponinI");
    assert!(import.report.notes().iter().any(|note| note.contains("TroponinI in ng/mL")));
}

#[test]
fn code_and_specimen_come_before_the_name() {
    let rows = "a,1,Glucose,300,Urine,\na,2,Glucose,300,,2350-7\na,3,Sugar,90,Serum,2345-7\n";
    let import = try_read(&format!("patient,time,test,result,specimen,loinc\n{rows}")).unwrap();
    assert_eq!(
        listing(&import),
        ["1 Glucose (urine) 300", "2 Glucose [2350-7] 300", "3 Glucose 90"]
    );
}

#[test]
fn a_physionet_stay_is_timed_by_its_hour_column() {
    let text = "HR|Age|Gender|ICULOS|SepsisLabel\nNaN|70|0|5|0\n91|70|0|6|1\nNaN|70|0|7|1\n";
    let import = read::bytes("set/p12.psv", text, &Options::default()).unwrap();
    assert_eq!(import.cohort.timelines[0].patient, "p12");
    assert_eq!(import.report.last_rows["p12"], 7.0);
    assert_eq!(listing(&import), ["0 Age 70", "0 Sex female", "6 Heart rate 91"]);
}
