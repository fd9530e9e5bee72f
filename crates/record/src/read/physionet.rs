//! What is particular to the tables of the PhysioNet 2019 challenge.

use super::{channel::Label, problem::Problem};

/// The columns that describe the whole stay.
pub(super) const STAY_COLUMNS: [&str; 5] = ["Age", "Gender", "Unit1", "Unit2", "HospAdmTime"];

/// The other test that a cell of the `Calcium` column holds, if it is not total calcium.
///
/// One of the two hospitals charted ionized calcium there too: in mmol/L, and in mg/dL with two
/// decimals, where it overlaps the lowest total calciums.
pub(super) fn other_calcium(text: &str) -> Result<Option<Label<'static>>, Problem> {
    let Ok(value) = text.parse::<f64>() else { return Ok(None) };
    let has_hundredths = crate::catalogue::round(value, 1) != value;
    if value < 2.5 {
        Ok(Some(Label { name: "Ionized calcium", unit: "mmol/L", ..Label::default() }))
    } else if value < 5.5 || (value < 6.25 && has_hundredths) {
        Err(Problem::left_out(format!(
            "Calcium {text} may be ionized, which PhysioNet 2019 charts in the same column"
        )))
    } else {
        Ok(None)
    }
}
