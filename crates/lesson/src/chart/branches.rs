//! The branching picture of sampled continuations. Each branch is a button.

use protocol::pathway::{Continuation, Role};

use super::{Ink, MUTED, Point, SERIES, Svg, TEXT, wrap};
use crate::{
    Table,
    branches::{Branch, grow},
    words::escape,
};

const MIN_COLUMN: f64 = 170.0;
const LINK_WIDTH: f64 = 34.0;
const BOX_HEIGHT: f64 = 58.0;
const ROW_HEIGHT: f64 = 66.0;
const TABLE_DEPTH: usize = 6;

/// A branch's button has `data-sample` and `data-depth`, which name the events that lead to it.
pub fn svg(samples: &[Continuation], width: f64) -> String {
    let columns = (width / MIN_COLUMN).floor().max(2.0);
    let mut picture = Picture {
        svg: Svg::default(),
        column: width / columns,
        total: samples.len() as f64,
        rows: 0.0,
    };
    picture.draw(&grow(samples, columns as usize), (0.0, BOX_HEIGHT / 2.0 + 2.0));
    let height = picture.rows.max(1.0) * ROW_HEIGHT;
    picture.svg.finish(width, height, "group", "The likeliest ways that the visit could go on")
}

struct Picture {
    svg: Svg,
    column: f64,
    total: f64,
    /// How many rows are taken.
    rows: f64,
}

impl Picture {
    fn draw(&mut self, branches: &[Branch], (from_x, from_y): Point) {
        for branch in branches {
            let (x, top) = (from_x + LINK_WIDTH, self.rows * ROW_HEIGHT + 2.0);
            let (y, width) = (top + BOX_HEIGHT / 2.0, self.column - LINK_WIDTH - 1.0);
            let (share, ink, bend) =
                (branch.count as f64 / self.total, ink(branch.role), from_x + LINK_WIDTH / 2.0);
            let link = format!(
                "d=\"M{from_x:.1},{from_y:.1}C{bend:.1},{from_y:.1} {from_x:.1},{y:.1} {x:.1},{y:.1}\""
            );
            let stroke =
                format!("stroke=\"currentColor\" stroke-width=\"{:.1}\"", 1.5 + 20.0 * share);
            self.svg.element(
                "path",
                MUTED,
                format_args!("{link} {stroke} fill=\"none\" opacity=\"0.3\"/>"),
            );

            let (label, percent) = (escape(&branch.label), format!("{:.0}%", 100.0 * share));
            let data = format!("data-sample=\"{}\" data-depth=\"{}\"", branch.sample, branch.depth);
            let button =
                format!("role=\"button\" tabindex=\"0\" aria-label=\"Follow: {label}, {percent}\"");
            self.svg.element("g", ink, format_args!("{data} {button}><title>{label}</title>"));
            let place = format!(
                "x=\"{x:.1}\" y=\"{top:.1}\" width=\"{width:.1}\" height=\"{BOX_HEIGHT}\" rx=\"7\""
            );
            let paint = "fill=\"currentColor\" fill-opacity=\"0.08\" stroke=\"currentColor\" stroke-opacity=\"0.55\"";
            self.svg.element("rect", ink, format_args!("{place} {paint}/>"));
            self.svg.text(
                (x + 8.0, top + 13.0),
                "start",
                ink,
                &format!("{percent} · {}", kind(branch.role)),
            );
            for (row, line) in wrap(branch.label.trim_start_matches("Treatment: "), width - 18.0, 2)
                .iter()
                .enumerate()
            {
                self.svg.text((x + 8.0, top + 30.0 + 15.0 * row as f64), "start", TEXT, line);
            }
            self.svg.0.push_str("</g>");
            if branch.children.is_empty() {
                self.rows += 1.0;
            }
            self.draw(&branch.children, (x + width, y));
        }
    }
}

fn ink(role: Role) -> Ink {
    match role {
        Role::Order => SERIES[0],
        Role::Diagnosis => SERIES[1],
        Role::Finding | Role::Result => SERIES[2],
        Role::Treatment => SERIES[3],
        Role::Disposition => SERIES[4],
    }
}

fn kind(role: Role) -> &'static str {
    match role {
        Role::Order => "test",
        Role::Diagnosis => "diagnosis",
        Role::Finding => "finding",
        Role::Result => "result",
        Role::Treatment => "treatment",
        Role::Disposition => "outcome",
    }
}

pub fn table(samples: &[Continuation]) -> Table {
    fn add(rows: &mut Vec<Vec<String>>, branches: &[Branch], before: &str, total: usize) {
        for branch in branches {
            let path = format!("{before}{}", branch.label);
            rows.push(vec![path.clone(), format!("{} of {total}", branch.count)]);
            add(rows, &branch.children, &format!("{path} → "), total);
        }
    }
    let mut rows = Vec::new();
    add(&mut rows, &grow(samples, TABLE_DEPTH), "", samples.len());
    Table::new(["Path", "Samples"], rows)
}
