use std::process::Stdio;

use crate::{PATIENT, common::Scratch};

#[test]
fn escape_codes_in_data_stay_text() {
    let scratch = Scratch::new();
    let id = "\u{1b}[2J\u{9b}31m\u{202e}a";
    let odd = format!("{id},1,\u{1b}]0;Title\u{7},3,\n{id},2,HR,900,\n");
    scratch.write("a.csv", &(PATIENT.replace("\na,", &format!("\n{id},")) + &odd));
    for command in [
        "inspect",
        "inspect --events",
        "inspect --json",
        "next",
        "forecast --horizon 1",
        "forecast --at=-5",
    ] {
        let (_, out, said) = scratch.run(&format!("{command} a.csv"));
        let text = out + &said;
        assert!(
            text.contains("\\u001b") && !text.contains(['\u{1b}', '\u{7}', '\u{9b}', '\u{202e}']),
            "{command}: {text:?}"
        );
    }
    let line: serde_json::Value = serde_json::from_str(&scratch.ok("next a.csv --json")).unwrap();
    assert_eq!(line["patient"], id);
}

#[test]
fn a_reader_that_leaves_early_is_no_failure() {
    let scratch = Scratch::new();
    scratch.write("a.csv", &(PATIENT.to_owned() + "a,2,HR,900,\n"));
    for command in [
        "inspect a.csv",
        "inspect a.csv --events",
        "next a.csv",
        "forecast a.csv --horizon 1",
        "simulate",
    ] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let mut command = scratch.command(command);
        let status = command
            .stdout(writer.try_clone().unwrap())
            .stderr(writer)
            .stdin(Stdio::null())
            .status();
        assert_eq!(status.unwrap().code(), Some(0), "{command:?}");
    }
}
