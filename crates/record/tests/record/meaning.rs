//! Nothing in a table that changes a value's meaning is dropped in silence.

use wardcast_record::read::{self, Input};

use crate::{HEADER, accepted, assert_noted, listing, read_mapped, read_rows, refusal, try_read};

const LONG: &str = "patient,time,variable,value";

#[test]
fn a_column_that_qualifies_a_value_is_used() {
    for (text, expected) in [
        (&format!("{LONG},Result Units\na,0,Glucose,15.5,mmol/L")[..], &["0 Glucose 279.279"][..]),
        (&format!("{LONG},Unit of measure\na,0,Glucose,15.5,mmol/L"), &["0 Glucose 279.279"]),
        ("patient,time,variable,value (mmol/L)\na,0,Glucose,15.5", &["0 Glucose 279.279"]),
        (&format!("{LONG},operator,unit\na,0,hs-TnT,5,<,ng/L"), &["0 hs-troponin T <5"]),
        (&format!("{LONG},operator,unit\na,0,hs-TnT,5,=,ng/L"), &["0 hs-troponin T 5"]),
        (&format!("{LONG},status\na,0,K,3,Cancelled\na,1,K,4,F"), &["1 Potassium 4"]),
        (&format!("{LONG},status\na,0,K,6.4,corrected\na,0,K,3,final"), &["0 Potassium 6.4"]),
        (&format!("{LONG},version\na,0,K,6.4,2\na,0,K,3,1"), &["0 Potassium 6.4"]),
        (&format!("{LONG},Age,Sex\na,0,K,4,61,F"), &["0 Age 61", "0 Sex female", "0 Potassium 4"]),
        (
            "USUBJID,LBTEST,LBCAT,LBSTRESN,LBSTRESU,time\ns,pH,URINALYSIS,7,,0\ns,Creatinine,CHEMISTRY,88.4,umol/L,0",
            &["0 Creatinine 1", "0 pH (urine) 7"],
        ),
        (
            &format!("{LONG},specimen\na,0,SaO2,65,venous blood\na,0,pCO2,55,VEN.\na,0,K,4,venous"),
            &["0 Potassium 4", "0 Venous CO2 55", "0 Venous oxygen saturation 65"],
        ),
        (
            &format!("{LONG},specimen\na,0,pH,7.2,cord blood\na,1,pH,7.3,capillary"),
            &["0 pH (cord blood) 7.2", "1 pH (capillary) 7.3"],
        ),
        (
            "patient,time,Glucose,Glucose unit\na,0,10,mmol/L\na,1,90,mg/dL",
            &["0 Glucose 180.18", "1 Glucose 90"],
        ),
        ("patient,time,Specimen,HR,pH\na,0,Venous,80,7.3", &["0 Heart rate 80", "0 Venous pH 7.3"]),
        (
            "Patient ID,time,Component,Your Value,Units,Ref Low,Ref High,Flag\n77,0,Potassium,5.9,mmol/L,3.5,5.1,H",
            &["0 Potassium 5.9"],
        ),
        (
            "patient,time,Name,Creatinine,Heart rate,Result\n1,0,Name A,1.2,80,survived",
            &["0 Creatinine 1.2", "0 Heart rate 80", "0 Name Name A", "0 Result survived"],
        ),
        ("patient,time,Name,Unit,HR\n1,0,A,ICU,80", &["0 Heart rate 80", "0 Name A", "0 Unit ICU"]),
    ] {
        assert_eq!(accepted(try_read(text)), expected, "{text}");
    }
}

#[test]
fn an_unknown_column_that_may_qualify_a_value_is_asked_about() {
    for (row, cell, role) in [
        ("0,Glucose,40", "mmol/L", "the unit"),
        ("0,Glucose,90", "mg%", "the unit"),
        ("0,CRP,5", "<", "the comparator"),
        ("0,CRP,5", "<5", "the comparator"),
        ("0,Creatinine,8", "24 h urine", "the specimen"),
        ("0,pH,7.3", "VBG", "the specimen"),
        ("0,pH,7.3", "Ven", "the specimen"),
        ("0,Glucose,40", "Pleural", "the specimen"),
        ("2024-03-01,K,4", "0830", "part of the time"),
        ("0,K,7.9", "Specimen hemolyzed", "the status"),
        ("0,K,4", "Corrected report", "the status"),
        ("2024-03-01,K,4", "08:15", "part of the time"),
        ("2024-03-01 2:00,K,4", "PM", "part of the time"),
        ("2024-03-01 08:00,K,4", "2024-03-02 09:00", "another time"),
    ] {
        let text = format!("{LONG},Zusatz\na,{row},{cell}");
        let message = refusal(try_read(&text));
        assert!(message.contains(&format!("\"Zusatz\" may be {role}")), "{message}");
        let ignored = read_mapped(&text, "ignore = ['zusatz']").unwrap();
        assert_eq!(listing(&ignored).len(), 1, "{text}");
        assert_noted(&ignored, "Not used: Zusatz");
    }
    for (text, cause) in [
        (&format!("{LONG},is_deleted\na,0,K,4,1")[..], "may be the status"),
        (&format!("{LONG},status\na,0,K,4,Q"), "not a result's status"),
        (&format!("{LONG},operator\na,0,K,>4,<"), "contradicts"),
        ("patient,time,Glucose,Einheit\na,0,40,mmol/L", "may be the unit"),
        ("patient,time,variable,value,unit\na,0,Glucose (mmol/L),40,mg/dL", "names one unit"),
    ] {
        assert!(refusal(try_read(text)).contains(cause), "{text}");
    }
}

#[test]
fn columns_that_change_nothing_are_only_named() {
    let text = "Export\npatient,time,variable,value,Ward,Admitted,Reference range,Note,\n\
                a,2024-03-02 08:00,HR,80,ICU,2024-03-01 10:00,<80,urine output low,x";
    let import = try_read(text).unwrap();
    assert_noted(
        &import,
        "Not used: Admitted, Note, Reference range, Ward, column 9, which has no header, the rows above",
    );
    assert_eq!(accepted(Ok(import)), ["2024-03-02 08:00 Heart rate 80"]);
}

#[test]
fn a_time_in_several_columns_is_joined_or_refused() {
    for (columns, first, second) in [
        ("date,time", "2024-03-14,0800", "2024-03-14,1400"),
        ("date,time,AM/PM", "2024-03-14,8:00,AM", "2024-03-14,2:00,PM"),
        ("Collection Time,Collection Date", "08:00,2024-03-14", "14:00,2024-03-14"),
        ("date,time", "2024-03-14,2024-03-14 08:00", "2024-03-14 00:00:00,14:00"),
    ] {
        assert_eq!(
            accepted(try_read(&format!("patient,{columns},HR\na,{second},140\na,{first},90"))),
            ["2024-03-14 08:00 Heart rate 90", "2024-03-14 14:00 Heart rate 140"],
            "{columns}"
        );
    }
    for (columns, cells, cause) in [
        ("day,hour", "1,23", "both \"hour\" and \"day\""),
        ("date,hour", "2024-03-14,23", "both \"date\" and \"hour\""),
        ("hour,minute", "1,30", "both \"hour\" and \"minute\""),
        ("date,time", "2024-03-14,23", "not a time of day"),
        ("date,time", "2024-03-14,2024-03-15 08:00", "different days"),
        ("time (h),known (min)", "1,90", "different units"),
    ] {
        let message = refusal(try_read(&format!("patient,{columns},HR\na,{cells},90")));
        assert!(message.contains(cause), "{message}");
    }
}

#[test]
fn a_corrected_result_replaces_the_first_once_it_is_known() {
    let text = "patient,time,known,variable,value\na,10,12,K,6.4\na,10,10.3,K,3\na,10,11,Pain,sharp\na,10,12,Pain,dull";
    let import = try_read(text).unwrap();
    let timeline = &import.cohort.timelines[0];
    let potassium = |at| {
        Vec::from_iter(timeline.visit_at(at).of("Potassium").map(|event| event.value.to_string()))
    };
    assert_eq!([11.9, 12.0].map(potassium), [["3"], ["6.4"]]);
    assert_eq!(timeline.known_at(12.0).of("Pain").count(), 2, "a list gains and replaces nothing");
    assert_noted(&import, "replaced by a later one of the same draw: 1");

    // A correction with no time of its own is not known before what it corrects.
    let text = "patient,time,known,variable,value,status\na,10,,K,6.4,corrected\na,10,11,K,3,final";
    let timeline = &try_read(text).unwrap().cohort.timelines[0];
    assert_eq!(
        Vec::from_iter(timeline.events.iter().map(|event| (event.known, event.value.to_string()))),
        [(11.0, "6.4".into())]
    );
}

#[test]
fn values_that_do_not_fit_the_assumed_unit_stop_and_name_the_likely_one() {
    for (variable, value, unit) in [
        ("Glucose", 15.5, "mmol/L"),
        ("Calcium", 2.3, "mmol/L"),
        ("Creatinine", 45.0, "umol/L"),
        ("Creatinine", 440.0, "umol/L"),
        ("Hemoglobin", 135.0, "g/L"),
        ("HbA1c", 53.0, "mmol/mol"),
        ("Temperature", 98.6, "F"),
        ("Height", 1.8, "m"),
        ("PaCO2", 5.3, "kPa"),
        ("Neutrophils", 70.0, "%"),
    ] {
        let message = refusal(try_read(&format!("{LONG}\na,0,{variable},{value}")));
        assert!(message.contains(&format!("look like {unit},")), "{message}");
    }
    // Bilirubin could be 18 mg/dL, but not beside these.
    let text =
        "patient,hour,Age,Glucose,Bilirubin,Calcium,HR\na,0,60,12.5,18,2.3,80\nb,0,70,90,1,9,70";
    let import = try_read(text).unwrap();
    assert!(
        import.report.rejected[0].reason.contains("Bilirubin has no unit, and may be in umol/L")
    );
    assert_eq!(listing(&import)[..3], ["0 Age 60", "0 Heart rate 80", "0 Age 70"]);
    assert_eq!(import.report.rejected.len(), 1);

    let urea: String = (0..12).map(|patient| format!("p{patient},0,BUN,4.{patient},\n")).collect();
    assert!(refusal(try_read(&format!("{HEADER}{urea}"))).contains("look like mmol/L"));
    assert_eq!(
        accepted(Ok(read_rows("a,0,Glucose,90,\na,1,Glucose,28,\na,2,Glucose,110,"))).len(),
        3
    );
}

#[test]
fn a_cohort_tells_a_rare_value_from_another_laboratorys_units() {
    let with = |header: &str, last: &str| {
        let others: String =
            (0..20).map(|patient| format!("p{patient},0,2.0,110,1.0,97,18\n")).collect();
        try_read(&format!(
            "patient,time,Magnesium,Glucose,Creatinine,{header}\n{others}z,0,{last},97,18"
        ))
    };
    let rare = with("SpO2,RR", "0.9,110,1.0").unwrap();
    assert_noted(
        &rare,
        "Unusual, and read in the unit of the other patients: Magnesium of z (0.9 mg/dL)",
    );
    assert!(accepted(Ok(rare)).contains(&"0 Magnesium 0.9".to_owned()));
    for last in ["0.9,6.1,88", "0.9,,"] {
        assert!(refusal(with("SpO2,RR", last)).contains("Magnesium has no unit"), "{last}");
    }
    // PhysioNet's names imply its units, unless the cohort itself contradicts them.
    assert!(accepted(with("O2Sat,Resp", "0.9,,")).contains(&"0 Magnesium 0.9".to_owned()));
    assert!(
        refusal(try_read("patient,time,O2Sat,Resp,Glucose\na,0,97,18,15.5")).contains("mmol/L")
    );
}

#[test]
fn only_numbers_settle_the_decimal_mark() {
    let dimer = "a,1,D-dimer,\"4,300\",ng/mL\n";
    for other in ["a,0,Stented segments,\"6,7\",", "a,0,Diagnosis,410.71,", "a,0,Version,1.2,"] {
        let message = refusal(try_read(&format!("{HEADER}{dimer}{other}")));
        assert!(message.contains("decimal or a thousands"), "{message}");
    }
    let import = read_rows(&format!("{dimer}a,0,Temp,37.5,C\na,0,Stented segments,\"6,7\","));
    assert_eq!(
        listing(&import),
        ["0 Stented segments 6,7", "0 Temperature 37.5", "1 D-dimer 4300"]
    );
    assert_noted(&import, "have a decimal point");
    assert_eq!(
        accepted(try_read("id;time;Score\na;0;0,5\na;1;1,250")),
        ["0 Score 0.5", "1 Score 1.25"]
    );
}

#[test]
fn a_flag_or_a_unit_after_a_number_leaves_it_a_number() {
    for name in ["HbA1c", "Marker X"] {
        for value in ["7.9 H", "7.9H", "7.9 (L)", "7.9*", "7.9 % high", "7.9%"] {
            let import = read_rows(&format!("a,0,{name},{value},%"));
            assert_eq!(import.cohort, read_rows(&format!("a,0,{name},7.9,%")).cohort, "{value}");
        }
        assert!(
            refusal(try_read(&format!("{HEADER}a,0,{name},7.9 see note,%")))
                .contains("not a number")
        );
    }
    let import = read_rows("a,0,Stage,3,\na,1,Stage,3A,\na,2,Line,1L,");
    assert_eq!(listing(&import), ["0 Stage 3", "1 Stage 3A", "2 Line 1L"]);
    assert_noted(&import, "Text among numbers, kept as text: Stage, as in \"3A\"");
}

#[test]
fn impossible_values_are_left_out_whether_given_or_derived() {
    for (row, cause) in [
        ("a,2130-05-01,HbA1c,-0.4,%", "impossible"),
        ("a,2130-05-01,HbA1c,999999,%", "impossible"),
        ("a,2130-05-01,Marker X,999999,%", "stands for a missing value"),
        ("a,2130-05-01,Marker X,-999,", "stands for a missing value"),
        ("a,2130-05-01,BP,80/120,", "impossible"),
        ("a,,Date of birth,1830-05-01,", "a is 299.99 by date of birth, an impossible age"),
        ("a,,Date of birth,2131-05-01,", "an impossible age"),
        ("a,,DOB,2070-05-01,\na,,DOB,2090-05-01,", "several dates of birth"),
    ] {
        let import = read_rows(&format!("a,2130-05-01,HR,80,\n{row}"));
        assert_noted(&import, cause);
        assert_eq!(accepted(Ok(import)), ["2130-05-01 Heart rate 80"], "{row}");
    }
}

#[test]
fn times_that_disagree_are_reported_and_make_nothing_known_early() {
    let import = try_read("patient,time,known,variable,value\na,10,8,K,4\na,9,,Death,").unwrap();
    assert_eq!(import.cohort.timelines[0].of("Potassium").next().unwrap().known, 10.0);
    assert_noted(&import, "Potassium of a at 10 is said to be known at 8");
    assert_noted(&import, "a died at 9, and is measured at 10");

    let import =
        try_read("patient,time,known,variable,value\na,2024-03-01,2024-03-01 09:00,K,4").unwrap();
    assert_eq!(import.report.contradictions, [""; 0], "a date alone holds its whole day");
    let reversed =
        read_rows("a,14,Admission,,\na,2,Discharge,DIED,\na,2,Diagnosis,I21,\na,15,HR,80,");
    assert_eq!(listing(&reversed), ["14 Admission ", "15 Heart rate 80"]);
    assert_noted(&reversed, "a is discharged at 2, and admitted at 14");
    assert_eq!(listing(&read_rows("a,1,HR,80,\na,2,Discharge,,\na,14,Admission,,")).len(), 3);
    let zoned = read_rows("a,2024-03-01T09:00-08:00,HR,80,\na,2024-03-01 10:00,HR,90,");
    assert_eq!(listing(&zoned)[1], "2024-03-01T10:00-08:00 Heart rate 90");
}

#[test]
fn a_summary_row_is_no_patient() {
    let patients = |ids: &[&str]| {
        let rows: String = ids.iter().map(|id| format!("{id},1,90\n")).collect();
        let import = try_read(&format!("patient,time,HR\n{rows}")).unwrap();
        Vec::from_iter(import.cohort.timelines.into_iter().map(|timeline| timeline.patient))
    };
    assert_eq!(
        patients(&["a", "Total", "a Total", "Mean (SD)", "GRAND TOTAL:", "n", "All patients"]),
        ["a"]
    );
    assert_eq!(patients(&["a", "Min", "Max"]), ["a"]);
    assert_eq!(patients(&["Max", "n", "Sumner"]), ["Max", "n", "Sumner"]);
    for (id, cause) in [("NA", "patient is missing"), ("1.23457E+11", "rounded by a spreadsheet")] {
        assert!(refusal(try_read(&format!("patient,time,HR\n{id},1,90"))).contains(cause));
    }
    assert_noted(&read_rows("a,0,HR,80,\nb,0,HR,900,"), "no usable event, left out: b");
}

#[test]
fn one_id_for_two_records_is_asked_about() {
    for (column, rows) in
        [("site", "1,A,0,80\n1,B,0,120"), ("stay_id", "1,7,1,80\n1,7,9,85\n1,8,2,120")]
    {
        let text = format!("patient,{column},time,HR\n{rows}");
        assert!(
            refusal(try_read(&text)).contains(&format!("two values of \"{column}\"")),
            "{text}"
        );
    }
    assert!(
        try_read("patient,hospital,time,HR\n1,A,0,80\n1,A,5,80\n1,B,6,120").is_ok(),
        "a transfer"
    );
    let stays =
        ["a/p1.psv", "b/p1.psv"].map(|name| Input::from_bytes(name, "HR|ICULOS\n80|1".into()));
    assert!(refusal(read::inputs(&stays, &Default::default())).contains("the same name"));
}

#[test]
fn a_panel_is_not_taken_for_its_tests() {
    let text = "patient,time,Test,Component,Result\na,0,BMP,Potassium,4\na,0,BMP,Sodium,140";
    assert!(refusal(try_read(text)).contains("\"Component\" names tests that are known"));
    assert_eq!(
        accepted(read_mapped(text, "columns.variable = 'Component'")),
        ["0 Potassium 4", "0 Sodium 140"]
    );
}

#[test]
fn a_long_table_is_not_read_as_a_wide_one() {
    for text in [
        "patient,time,Untersuchung,Wert\na,0,Creatinine,1.1\na,1,Creatinine,1.4",
        "patient,time,Untersuchung,Wert\na,0,Kreatinin,1.1\na,0,Kalium,5.9\na,1,Kalium,4",
        "patient,time,Weight,Assay,Level\na,0,80,Glucose,90",
    ] {
        assert!(refusal(try_read(text)).contains("a row for each measurement"), "{text}");
    }
    assert_eq!(
        accepted(try_read("patient,time,Name,Result,Weight\na,0,Glucose,90,80")),
        ["0 Glucose 90"]
    );
}

#[test]
fn a_mapping_keeps_a_headers_unit_and_a_rows_specimen() {
    for header in ["Kreatinin (umol/L)", "Kreatinin umol/L", "krea_umol_l"] {
        let mapping = format!("variables.'{header}' = {{ name = 'Creatinine' }}");
        assert_eq!(
            accepted(read_mapped(&format!("id,time,{header}\n1,0,884"), &mapping))[0][..15],
            *"0 Creatinine 10"
        );
    }
    let text = format!("{LONG},specimen\na,0,Creatinine,88.4,serum\na,1,Creatinine,3500,urine");
    assert_eq!(
        accepted(read_mapped(
            &text,
            "variables.Creatinine = { name = 'Creatinine', unit = 'umol/L' }"
        )),
        ["0 Creatinine 1", "1 Creatinine (urine) 3500"]
    );
}

#[test]
fn a_variables_key_maps_that_one_alone() {
    let text = format!("{HEADER}a,0,Lymphocytes,25,%\na,0,Lymphocytes,1.8,10^9/L");
    let variables = try_read(&text).unwrap().report.variables;
    let key = &variables.iter().find(|read| read.unit == "%").unwrap().key;
    let mapping = format!("variables.'{key}' = {{ name = 'Lymphocyte share' }}");
    assert_eq!(
        accepted(read_mapped(&text, &mapping)),
        ["0 Lymphocyte share 25", "0 Lymphocytes 1.8"]
    );
}

#[test]
fn ionized_calcium_in_physionet_is_not_total_calcium() {
    let text = "Calcium|ICULOS\n8.6|1\n1.18|2\n4.56|3\n5.8|4\n";
    let import = read::bytes("p1.psv", text, &Default::default());
    assert_eq!(accepted(import), ["1 Calcium 8.6", "2 Ionized calcium 1.18", "4 Calcium 5.8"]);
    let joined = try_read("Patient_ID,ICULOS,Calcium,Magnesium\n1,1,1.18,0.9");
    assert_eq!(accepted(joined), ["1 Ionized calcium 1.18", "1 Magnesium 0.9"]);
}
