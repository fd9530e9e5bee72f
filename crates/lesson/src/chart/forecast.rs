//! One variable's history and forecast.

use protocol::forecast::{Band, Series};
use record::{Clock, System, catalogue::Shown};

use super::{GRID, MUTED, Point, SERIES, Scale, Svg, TEXT};
use crate::{Table, words};

const HEIGHT: f64 = 250.0;
const TOP: f64 = 34.0;
const BOTTOM: f64 = HEIGHT - 42.0;
const LEFT: f64 = 46.0;
const LABEL_WIDTH: f64 = 88.0;
const SAMPLES_DRAWN: usize = 12;
const DASHED: &str = "stroke-dasharray=\"5 4\"";

/// How the patient's times are laid along the chart.
#[derive(Clone, Debug, PartialEq)]
pub struct Axis {
    pub clock: Clock,
    /// The model's time unit, in the plural.
    pub unit: String,
    /// How far the clock moves in one such unit.
    pub ticks_per_unit: f64,
    /// The first and last time in view.
    pub span: [f64; 2],
}

/// Which layers to draw.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Layers {
    pub forecast: bool,
    pub samples: bool,
    pub observed: bool,
}

/// Times are on the patient's clock, and values in the series' unit unless said otherwise.
#[derive(Clone, Debug, PartialEq)]
pub struct Chart {
    pub series: Series,
    pub origin: f64,
    pub times: Vec<f64>,
    pub axis: Axis,
    pub system: System,
    pub layers: Layers,
    /// Another forecast for the same times, to compare with.
    pub comparison: Option<Vec<Band>>,
    /// When therapy was given.
    pub therapy: Vec<f64>,
    /// In the unit shown.
    pub threshold: Option<f64>,
    /// The class's own forecast, in the unit shown.
    pub drawn: Vec<Point>,
}

impl Chart {
    pub fn shown(&self) -> Shown<'_> {
        words::shown(&self.series.variable, &self.series.unit, self.series.decimals, self.system)
    }

    /// The variable with its unit.
    pub fn title(&self) -> String {
        match words::unit(self.shown().unit) {
            unit if unit.is_empty() => self.series.variable.clone(),
            unit => format!("{} ({unit})", self.series.variable),
        }
    }

    fn in_view<'a>(&self, points: &'a [Point]) -> impl Iterator<Item = Point> + use<'a> {
        let [first, last] = self.axis.span;
        points.iter().copied().filter(move |(time, _)| (first..=last).contains(time))
    }

    /// The scales of time and of the value shown. What is hidden has no bearing on them.
    pub fn scales(&self, width: f64) -> (Scale, Scale) {
        let Self { series, layers, .. } = self;
        let reference = series.reference.unwrap_or_default();
        let bands =
            series.bands.iter().chain(self.comparison.iter().flatten()).filter(|_| layers.forecast);
        let observed = self.in_view(&series.observed).filter(|_| layers.observed);
        let measured = self.in_view(&series.history).chain(observed).map(|(_, value)| value);
        let values = measured.chain(bands.flat_map(|band| [band.q05, band.q95]));
        let conversion = self.shown().conversion;
        let values = values.map(|value| conversion.from_catalogue(value));
        let drawn = self.drawn.iter().map(|&(_, value)| value).filter(|_| layers.forecast);
        let widen = |[low, high]: [f64; 2], value: f64| [low.min(value), high.max(value)];
        let [low, high] =
            values.chain(self.threshold).chain(drawn).fold([f64::MAX, f64::MIN], widen);
        let [low, high] = if low <= high { [low, high] } else { [f64::NAN; 2] };
        // Of the reference range, as much as will not flatten the patient's own values.
        let reach = (high - low).max(0.1 * high.abs());
        let shown = |edge: Option<f64>| edge.map(|edge| conversion.from_catalogue(edge));
        let edges = shown(reference.low)
            .map(|edge| edge.max(low - reach))
            .into_iter()
            .chain(shown(reference.high).map(|edge| edge.min(high + reach)));
        let [low, high] = edges.fold([low, high], widen);
        let [low, high] = if low <= high { [low, high] } else { [0.0, 1.0] };
        // With the forecast hidden, leave room to draw one.
        let margin = if layers.forecast {
            0.08 * (high - low)
        } else {
            (0.5 * (high - low)).max(0.1 * high.abs())
        };
        let floor = if low >= 0.0 { 0.0 } else { f64::MIN };
        let x = Scale::new(self.axis.span, [LEFT, width - LABEL_WIDTH]);
        (x, Scale::new([(low - margin).max(floor), high + margin], [BOTTOM, TOP]))
    }

    pub fn svg(&self, width: f64) -> String {
        let Self { series, layers, .. } = self;
        let ((x, y), conversion) = (self.scales(width), self.shown().conversion);
        let (right, start) = (x.range[1], x.at(self.origin));
        let height_of = |value: f64| y.at(conversion.from_catalogue(value)).clamp(TOP, BOTTOM);
        let place = |(time, value): Point| (x.at(time), height_of(value));
        let ahead =
            |values: Vec<f64>| Vec::from_iter(self.times.iter().copied().zip(values).map(place));
        let edge = |bands: &[Band], pick: fn(&Band) -> f64| ahead(bands.iter().map(pick).collect());
        let [blue, orange, green, purple, gold] = SERIES;
        let mut svg = Svg::default();
        let mut labels = Vec::new();
        let mut label = |points: &[Point], ink, text: &str| {
            labels.extend(points.last().map(|&(_, y)| (y, ink, text.to_owned())))
        };

        self.draw_axes(&mut svg, x, y);
        if let Some(range) = series.reference {
            let (top, bottom) =
                (range.high.map_or(TOP, height_of), range.low.map_or(BOTTOM, height_of));
            svg.area([(LEFT, top), (right, top), (right, bottom), (LEFT, bottom)], green, 0.09);
            label(&[(right, top + 7.0)], green, "usual range");
        }
        for time in self.therapy.iter().filter(|time| (x.domain[0]..=x.domain[1]).contains(time)) {
            let at = x.at(*time);
            svg.area([(at - 5.0, BOTTOM), (at + 5.0, BOTTOM), (at, BOTTOM - 10.0)], purple, 1.0);
        }
        if !self.therapy.is_empty() {
            label(&[(right, BOTTOM)], purple, "therapy");
        }
        if layers.forecast {
            for (lower, upper, opacity) in [
                (edge(&series.bands, |band| band.q05), edge(&series.bands, |band| band.q95), 0.15),
                (edge(&series.bands, |band| band.q25), edge(&series.bands, |band| band.q75), 0.25),
            ] {
                svg.area(lower.into_iter().chain(upper.into_iter().rev()), blue, opacity);
            }
            for sample in series.samples.iter().take(if layers.samples { SAMPLES_DRAWN } else { 0 })
            {
                svg.line(ahead(sample.clone()), blue, 1.0, "opacity=\"0.4\" data-layer=\"sample\"");
            }
            if let (Some(&(_, last)), Some(&end)) = (series.history.last(), self.times.last()) {
                let level = [(self.origin, last), (end, last)].map(place);
                svg.line(level, MUTED, 1.3, DASHED);
                label(&level, MUTED, "last value");
            }
            if let Some(bands) = &self.comparison {
                for pick in [|band: &Band| band.q05, |band: &Band| band.q95] {
                    svg.line(edge(bands, pick), orange, 1.0, "stroke-dasharray=\"2 3\"");
                }
                let median = edge(bands, |band| band.median);
                label(&median, orange, "compared");
                svg.line(median, orange, 2.2, "");
            }
            let median = edge(&series.bands, |band| band.median);
            label(&median, blue, "median");
            svg.line(median, blue, 2.6, "");
        }
        if let Some(level) =
            self.threshold.map(|threshold| [(start, y.at(threshold)), (right, y.at(threshold))])
        {
            svg.line(level, gold, 1.5, DASHED);
            label(&level, gold, "threshold");
        }
        let history: Vec<_> = self.in_view(&series.history).map(place).collect();
        svg.line(history.iter().copied(), TEXT, 1.2, "");
        history.into_iter().for_each(|point| svg.dot(point, TEXT, true));
        let observed: Vec<_> =
            self.in_view(&series.observed).filter(|_| layers.observed).map(place).collect();
        label(&observed, TEXT, "○ observed");
        observed.into_iter().for_each(|point| svg.dot(point, TEXT, false));
        let drawn: Vec<_> = self
            .drawn
            .iter()
            .map(|&(time, value)| (x.at(time), y.at(value).clamp(TOP, BOTTOM)))
            .collect();
        label(&drawn, purple, "the class");
        svg.line(drawn, purple, 3.0, "stroke-linecap=\"round\"");

        svg.line([(start, TOP - 4.0), (start, BOTTOM)], TEXT, 1.2, "");
        svg.dot((start, TOP - 4.0), TEXT, true);
        svg.direct_labels(right + 6.0, BOTTOM, labels);
        svg.finish(width, HEIGHT, "img", &format!("History and forecast of {}", self.title()))
    }

    fn draw_axes(&self, svg: &mut Svg, x: Scale, y: Scale) {
        let Axis { clock, unit, ticks_per_unit, span } = &self.axis;
        for tick in y.ticks(32.0) {
            svg.line([(LEFT, y.at(tick)), (x.range[1], y.at(tick))], GRID, 1.0, "");
            svg.text((LEFT - 6.0, y.at(tick)), "end", MUTED, &tick.to_string());
        }
        svg.line([(LEFT, BOTTOM), (x.range[1], BOTTOM)], MUTED, 1.0, "");
        let (zero, ticks_per_unit) =
            if clock.is_dated() { (self.origin, *ticks_per_unit) } else { (0.0, 1.0) };
        let units = Scale::new(span.map(|time| (time - zero) / ticks_per_unit), x.range);
        for tick in units.ticks(40.0) {
            svg.text((units.at(tick), BOTTOM + 13.0), "middle", MUTED, &tick.to_string());
        }
        let caption = if clock.is_dated() {
            format!("{unit} from {}", clock.format(zero))
        } else {
            clock.unit_name(unit).into()
        };
        svg.text(((LEFT + x.range[1]) / 2.0, BOTTOM + 31.0), "middle", MUTED, &caption);
        svg.0.push_str("<g font-size=\"15\" font-weight=\"600\">");
        svg.text((0.0, 9.0), "start", TEXT, &self.title());
        svg.0.push_str("</g>");
    }

    /// The figures of every forecast and measurement that is drawn.
    pub fn table(&self) -> Table {
        let Self { series, layers, axis, .. } = self;
        let Shown { conversion, decimals, .. } = self.shown();
        let text =
            |value: f64| format!("{:.*}", usize::from(decimals), conversion.from_catalogue(value));
        let compared = self.comparison.as_ref().filter(|_| layers.forecast);
        let time = match axis.clock.is_dated() {
            true => "Time".to_owned(),
            false => format!("Time ({})", axis.clock.unit_name(&axis.unit)),
        };
        let mut head = vec![time, self.title()];
        head.extend(["Median", "5%", "25%", "75%", "95%"].map(String::from));
        if compared.is_some() {
            head.extend(["median", "5%", "25%", "75%", "95%"].map(|it| format!("Compared {it}")));
        }

        let observed = self.in_view(&series.observed).filter(|_| layers.observed);
        let measured = self.in_view(&series.history).chain(observed);
        let mut rows = Vec::from_iter(measured.map(|(time, value)| (time, vec![text(value)])));
        for (step, &time) in self.times.iter().enumerate().filter(|_| layers.forecast) {
            let measured = rows.iter().position(|row| row.0 == time);
            let mut cells = measured.map_or(vec![String::new()], |index| rows.remove(index).1);
            for band in [&series.bands].into_iter().chain(compared).filter_map(|it| it.get(step)) {
                cells.extend([band.median, band.q05, band.q25, band.q75, band.q95].map(text));
            }
            rows.push((time, cells));
        }
        rows.sort_by(|a, b| a.0.total_cmp(&b.0));
        let columns = head.len();
        let row = |(time, mut cells): (f64, Vec<String>)| {
            cells.insert(0, axis.clock.format(time));
            cells.resize(columns, String::new());
            cells
        };
        Table::new(head, rows.into_iter().map(row))
    }
}
