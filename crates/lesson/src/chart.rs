//! Charts as standalone SVG, each with a table of the same figures.
//!
//! Colours are written into the SVG, so that an exported file needs no style sheet. Each also has
//! a class, by which the page recolours it for a dark screen.

pub mod branches;
pub mod course;
pub mod forecast;

use std::fmt::Write;

use crate::words::escape;

pub type Point = (f64, f64);

/// A colour: its class and its value on white.
#[derive(Clone, Copy)]
struct Ink(&'static str, &'static str);

const TEXT: Ink = Ink("text", "#1c2530");
const MUTED: Ink = Ink("muted", "#56626f");
const GRID: Ink = Ink("grid", "#dde2e8");
/// After Okabe and Ito's palette for colour-blind readers, darkened to serve as text.
const SERIES: [Ink; 5] = [
    Ink("blue", "#0b64a8"),
    Ink("orange", "#b34d00"),
    Ink("green", "#00775a"),
    Ink("purple", "#a2447c"),
    Ink("gold", "#7d6700"),
];
/// The average width of a letter of the charts' text.
const LETTER_WIDTH: f64 = 7.1;

/// A linear map from data to the screen.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Scale {
    domain: [f64; 2],
    range: [f64; 2],
}

impl Scale {
    fn new([low, high]: [f64; 2], range: [f64; 2]) -> Self {
        Self { domain: if high > low { [low, high] } else { [low - 1.0, low + 1.0] }, range }
    }

    fn at(self, value: f64) -> f64 {
        let ([low, high], [from, to]) = (self.domain, self.range);
        from + (value - low) / (high - low) * (to - from)
    }

    /// The value at a place on the screen, held within the scale.
    pub fn value_at(self, place: f64) -> f64 {
        let [low, high] = self.domain;
        Self { domain: self.range, range: self.domain }.at(place).max(low).min(high)
    }

    /// Round values, about `spacing` apart on the screen.
    fn ticks(self, spacing: f64) -> impl Iterator<Item = f64> {
        let [low, high] = self.domain;
        let rough = (high - low) * spacing / (self.range[1] - self.range[0]).abs().max(spacing);
        let power = 10_f64.powf(rough.log10().floor());
        let step =
            power * [1.0, 2.0, 5.0].into_iter().find(|step| step * power >= rough).unwrap_or(10.0);
        let first = (low / step).ceil();
        let ticks = (0..100)
            .map(move |index| record::catalogue::round((first + f64::from(index)) * step, 9));
        ticks.take_while(move |&tick| tick <= high)
    }
}

#[derive(Default)]
struct Svg(String);

impl Svg {
    fn element(&mut self, name: &str, Ink(class, colour): Ink, rest: std::fmt::Arguments) {
        // Writing to a string cannot fail.
        let _ = write!(self.0, "<{name} class=\"ink-{class}\" color=\"{colour}\" {rest}");
    }

    fn line(&mut self, points: impl IntoIterator<Item = Point>, ink: Ink, width: f64, extra: &str) {
        let style = "fill=\"none\" stroke=\"currentColor\" stroke-linejoin=\"round\"";
        self.element(
            "polyline",
            ink,
            format_args!("points=\"{}\" {style} stroke-width=\"{width}\" {extra}/>", list(points)),
        );
    }

    fn area(&mut self, points: impl IntoIterator<Item = Point>, ink: Ink, opacity: f64) {
        self.element(
            "polygon",
            ink,
            format_args!(
                "points=\"{}\" fill=\"currentColor\" opacity=\"{opacity}\"/>",
                list(points)
            ),
        );
    }

    fn dot(&mut self, (x, y): Point, ink: Ink, filled: bool) {
        let fill = if filled { "currentColor" } else { "none" };
        let style = "r=\"2.6\" stroke=\"currentColor\" stroke-width=\"1.3\"";
        self.element(
            "circle",
            ink,
            format_args!("cx=\"{x:.1}\" cy=\"{y:.1}\" fill=\"{fill}\" {style}/>"),
        );
    }

    /// `anchor` is `start`, `middle` or `end`, and `y` the middle of the letters.
    fn text(&mut self, (x, y): Point, anchor: &str, ink: Ink, text: &str) {
        let place = format!("x=\"{x:.1}\" y=\"{:.1}\" text-anchor=\"{anchor}\"", y + 4.5);
        self.element(
            "text",
            ink,
            format_args!("{place} fill=\"currentColor\">{}</text>", escape(text)),
        );
    }

    /// Writes labels down the right of a plot, each as near its own height as the others allow.
    fn direct_labels(&mut self, x: f64, bottom: f64, mut labels: Vec<(f64, Ink, String)>) {
        const LINE: f64 = 14.0;
        let height = |text: &str| LINE * text.lines().count() as f64 + 3.0;
        labels.sort_by(|a, b| a.0.total_cmp(&b.0));
        let (mut floor, mut left) =
            (8.0, labels.iter().map(|(.., text)| height(text)).sum::<f64>());
        for (y, ink, text) in labels {
            let y = y.min(bottom + LINE - left).max(floor);
            for (row, line) in text.lines().enumerate() {
                self.text((x, y + LINE * row as f64), "start", ink, line);
            }
            (floor, left) = (y + height(&text), left - height(&text));
        }
    }

    /// `role` is `img`, or `group` for a chart with buttons in it.
    fn finish(self, width: f64, height: f64, role: &str, description: &str) -> String {
        format!(
            "<svg xmlns=\"http://www.w3.org/2000/svg\" viewBox=\"0 0 {width:.0} {height:.0}\" \
             width=\"{width:.0}\" height=\"{height:.0}\" font-family=\"system-ui, sans-serif\" \
             font-size=\"13\" role=\"{role}\" aria-label=\"{}\">{}</svg>",
            escape(description),
            self.0
        )
    }
}

fn list(points: impl IntoIterator<Item = Point>) -> String {
    points.into_iter().map(|(x, y)| format!("{x:.1},{y:.1} ")).collect()
}

/// Breaks text into at most `lines` lines that fit `width`, and marks what is cut off.
fn wrap(text: &str, width: f64, lines: usize) -> Vec<String> {
    let letters = (width / LETTER_WIDTH).max(3.0) as usize;
    let mut wrapped = Vec::<String>::new();
    for word in text.split_whitespace() {
        let is_last = wrapped.len() == lines;
        match wrapped.last_mut() {
            Some(line) if is_last || line.chars().count() + word.chars().count() < letters => {
                line.extend([" ", word])
            }
            _ => wrapped.push(word.to_owned()),
        }
    }
    for line in wrapped.iter_mut().filter(|line| line.chars().count() > letters) {
        *line = line.chars().take(letters - 1).collect::<String>().trim_end().to_owned() + "…";
    }
    wrapped
}

/// A chart as a file: on white, with `source` below it in full.
pub fn for_export(svg: &str, source: &str) -> String {
    let number = |name: &str| {
        svg.split_once(name).and_then(|(_, rest)| rest.split('"').next()?.parse::<f64>().ok())
    };
    let (width, height) = (number(" width=\"").unwrap_or(0.0), number(" height=\"").unwrap_or(0.0));
    let mut page = Svg(format!("<rect width=\"100%\" height=\"100%\" fill=\"#fff\"/>{svg}"));
    let mut y = height + 12.0;
    for line in wrap(source, width - 16.0, usize::MAX) {
        page.text((8.0, y), "start", MUTED, &line);
        y += 17.0;
    }
    page.finish(width, y, "img", source)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ticks_are_round_and_inside_the_scale() {
        let scale = Scale::new([1.13, 2.41], [200.0, 0.0]);
        assert_eq!(Vec::from_iter(scale.ticks(60.0)), [1.5, 2.0]);
        assert!((scale.value_at(scale.at(1.7)) - 1.7).abs() < 1e-12);
    }

    #[test]
    fn a_users_text_stays_text() {
        let mut svg = Svg::default();
        svg.text((0.0, 0.0), "start", TEXT, "<script>");
        let file = for_export(&svg.finish(300.0, 100.0, "img", "\"><script>"), "<script>");
        assert!(!file.contains("<script") && file.contains("&lt;script&gt;"));
    }
}
