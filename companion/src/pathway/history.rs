//! A run's losses as the PRISM paper shows them: a table and a plot.

use std::{io::Write, path::Path};

use anyhow::Result;
use train::{Progress, Validation};

use crate::output;

const WIDTH: f64 = 640.0;
const HEIGHT: f64 = 360.0;
/// Left, right, top and bottom.
const MARGINS: [f64; 4] = [60.0, 100.0, 20.0, 50.0];
const MOST_TICKS: usize = 10;

/// Writes `losses.csv` and `losses.svg` into the run's folder.
pub fn write(folder: &Path, progress: &Progress, by_epoch: bool) -> Result<()> {
    let Some(best) = progress.best() else { return Ok(()) };
    let axis = if by_epoch { "epoch" } else { "step" };
    let place =
        |(index, row): (usize, &Validation)| (if by_epoch { index + 1 } else { row.step }, *row);
    let rows: Vec<(usize, Validation)> =
        progress.validations.iter().enumerate().map(place).collect();
    output::write(Some(&folder.join("losses.csv")), |out| {
        writeln!(
            out,
            "{axis},training_loss,training_perplexity,validation_loss,validation_perplexity,best"
        )?;
        for (at, Validation { step, training_loss: training, loss }) in &rows {
            let losses = format!("{training:.4},{:.2},{loss:.4},{:.2}", training.exp(), loss.exp());
            writeln!(out, "{at},{losses},{}", *step == best.step)?;
        }
        Ok(())
    })?;
    output::write(Some(&folder.join("losses.svg")), |out| plot(out, axis, &rows))
}

fn plot(out: &mut dyn Write, axis: &str, rows: &[(usize, Validation)]) -> Result<()> {
    let [left, right, top, bottom] = MARGINS;
    let last = rows.last().map_or(1, |(at, _)| *at) as f64;
    let losses = rows.iter().map(|(_, row)| row.loss.max(row.training_loss));
    let highest = f64::from(losses.fold(1.0, f32::max).ceil());
    let x = |at: usize| left + (WIDTH - left - right) * at as f64 / last;
    let y = |loss: f64| HEIGHT - bottom - (HEIGHT - top - bottom) * loss / highest;
    writeln!(
        out,
        r#"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {HEIGHT}" font-family="sans-serif" font-size="14" text-anchor="middle">
<title>Cross-entropy loss by {axis}</title><rect width="100%" height="100%" fill="white"/>
<text x="{}" y="{}">{axis}</text><text transform="translate(18 {}) rotate(-90)">cross-entropy loss</text>"#,
        (left + WIDTH - right) / 2.0,
        HEIGHT - 10.0,
        y(highest / 2.0),
    )?;
    for loss in (0..=4).map(|tick| highest * f64::from(tick) / 4.0) {
        let (y, end) = (y(loss), WIDTH - right);
        writeln!(
            out,
            r#"<path d="M{left} {y}H{end}" stroke="gainsboro"/><text x="42" y="{y}" dy="5">{loss}</text>"#
        )?;
    }
    for (at, _) in rows.iter().step_by(rows.len().div_ceil(MOST_TICKS)) {
        writeln!(out, r#"<text x="{:.1}" y="{}">{at}</text>"#, x(*at), y(0.0) + 20.0)?;
    }
    let line = |loss: fn(&Validation) -> f32| -> Vec<(f64, f64)> {
        rows.iter().map(|(at, row)| (x(*at), y(loss(row).into()))).collect()
    };
    let (training, validation) = (line(|row| row.training_loss), line(|row| row.loss));
    // The higher line's name goes above its end, and the other's below.
    let lift = if training.last() < validation.last() { -8 } else { 8 };
    for (name, colour, points, lift) in
        [("training", "#0072b2", training, lift), ("validation", "#d55e00", validation, -lift)]
    {
        let path: Vec<String> = points.iter().map(|(x, y)| format!("{x:.1},{y:.1}")).collect();
        writeln!(
            out,
            r#"<polyline points="{}" fill="none" stroke="{colour}" stroke-width="2"/>"#,
            path.join(" ")
        )?;
        if let Some((x, y)) = points.last() {
            let shift = lift + 5;
            writeln!(
                out,
                r#"<text x="{x:.1}" y="{y:.1}" dx="45" dy="{shift}" fill="{colour}">{name}</text>"#
            )?;
        }
    }
    Ok(writeln!(out, "</svg>")?)
}
