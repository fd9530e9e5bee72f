use wardcast_record::{Sex, System, catalogue};

#[test]
fn no_two_variables_share_a_name_or_code() {
    for variable in catalogue().variables() {
        for name in variable.spellings().chain(variable.loinc.iter().map(String::as_str)) {
            assert_eq!(catalogue().get(name).unwrap().name, variable.name, "{name}");
        }
    }
    assert!(catalogue().get("7187").is_none(), "a local code is not LOINC 718-7");
}

#[test]
fn every_shown_unit_converts() {
    for variable in catalogue().variables().iter().filter(|variable| variable.unit.is_some()) {
        for system in [System::Us, System::Si] {
            assert!(
                variable.conversion(variable.shown(system).unit).is_some(),
                "{}",
                variable.name
            );
        }
    }
}

#[test]
fn converts_known_values() {
    for (name, unit, given, expected) in [
        ("Creatinine", "µmol/l", 88.4, 1.0),
        ("Temp", "°F", 98.6, 37.0),
        ("hs-cTnT", "ug/L", 0.014, 14.0),
        ("D-dimer", "mg/L FEU", 0.5, 500.0),
        ("Haemoglobin", "g/L", 135.0, 13.5),
        ("WBC", "x10E9/L", 7.2, 7.2),
    ] {
        let conversion = catalogue().get(name).unwrap().conversion(unit).unwrap();
        assert!((conversion.to_catalogue(given) - expected).abs() < 1e-6, "{name}");
        assert!((conversion.from_catalogue(expected) - given).abs() < 1e-4, "{name}");
    }
}

#[test]
fn reference_ranges_follow_sex() {
    let hemoglobin = catalogue().get("718-7").unwrap();
    let low = |sex| hemoglobin.reference(sex).unwrap().low;
    assert_eq!(
        [Some(Sex::Male), Some(Sex::Female), None].map(low),
        [Some(14.0), Some(12.0), Some(12.0)]
    );
    assert_eq!(catalogue().get("CRP").unwrap().reference(None).unwrap().low, None);
}
