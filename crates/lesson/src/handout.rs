//! A printable handout: the questions for the class, then the answer key on a page of its own.

use protocol::pathway::Ranked;
use record::System;

use crate::{
    Case,
    words::{self, escape},
};

const STYLE: &str = "body{font:11pt/1.45 system-ui,sans-serif;max-width:44em;margin:2em auto;padding:0 1em}\
    h2{margin:1.2em 0 .2em;font-size:1.15em}p,ul{margin:.3em 0}section{break-inside:avoid}\
    .answer{height:3.5em;border-bottom:1px solid #999}.key{break-before:page;margin-top:3em}small{color:#555}";

/// A page of HTML that needs no other file. `differentials` has the model's, one for each stage,
/// and `source` says where they come from and under what conditions.
pub fn html(case: &Case, differentials: &[Vec<Ranked>], source: &str, system: System) -> String {
    let tag = |name: &str, text: &str| {
        if text.is_empty() { String::new() } else { format!("<{name}>{}</{name}>", escape(text)) }
    };
    let list = |items: Vec<String>| {
        format!("<ul>{}</ul>", String::from_iter(items.iter().map(|item| tag("li", item))))
    };
    let (mut questions, mut key) = (String::new(), String::new());
    for (index, stage) in case.stages.iter().enumerate() {
        let heading = tag("h2", &format!("{}. {}", index + 1, stage.title));
        let findings = stage.findings.iter().map(|event| words::finding(event, system));
        let findings = tag("p", &findings.collect::<Vec<_>>().join(" · "));
        let (story, question) = (tag("p", &stage.story), tag("strong", &stage.question));
        questions += &format!(
            "<section>{heading}{story}{findings}{question}<div class=\"answer\"></div></section>"
        );

        let likeliest = differentials.get(index).into_iter().flatten().take(3);
        let lines =
            likeliest.map(|line| format!("{}: {}", line.label, words::percent(line.probability)));
        key += &format!("<section>{heading}{}</section>", list(lines.collect()));
    }
    let (title, heading) = (tag("title", &case.title), tag("h1", &case.title));
    let diagnosis = match tag("strong", &case.diagnosis) {
        name if name.is_empty() => name,
        name => format!("<p>Diagnosis: {name}</p>"),
    };
    let notes = tag("p", &case.notes);
    let points = list(case.teaching_points.clone());
    let small_print = tag("small", &format!("{} {source}", case.authorship));
    format!(
        "<!doctype html><html lang=\"en\"><meta charset=\"utf-8\">{title}<style>{STYLE}</style>\
         {heading}{questions}<div class=\"key\"><h1>Answer key</h1>{diagnosis}\
         {points}{notes}<p>The model's three likeliest diagnoses at each stage:</p>{key}\
         <p>{small_print}</p></div></html>"
    )
}
