//! A forecast as rows of the output table, in the input's own names, units and times.

use record::{Clock, Cohort, catalogue, catalogue::Conversion};

use crate::forecast::Forecast;

pub const FORECAST_COLUMNS: [&str; 8] =
    ["patient", "time", "variable", "value", "q05", "q25", "q75", "q95"];

/// The input's name for a variable, if it has one, and the way back to the input's unit.
pub fn spelling<'a>(input: &'a Cohort, variable: &str) -> (Option<&'a str>, Conversion) {
    let own = input.spelling(variable);
    let conversion =
        own.and_then(|own| catalogue().get(variable)?.conversion(own.unit.as_deref()?));
    (own.map(|own| own.name.as_str()), conversion.unwrap_or(Conversion::NONE))
}

/// A value in the input's unit, to five decimal places.
pub fn figure(value: f64, conversion: Conversion) -> f64 {
    catalogue::round(conversion.from_catalogue(value), 5)
}

impl Forecast {
    /// Rows under [`FORECAST_COLUMNS`]. Their text is not yet made safe for a spreadsheet.
    pub fn rows(&self, clock: Clock, input: &Cohort) -> Vec<Vec<String>> {
        let mut rows = Vec::new();
        for series in &self.series {
            let (name, conversion) = spelling(input, &series.variable);
            for (&time, band) in self.times.iter().zip(&series.bands) {
                let name = name.unwrap_or(&series.variable).to_owned();
                let values = [band.median, band.q05, band.q25, band.q75, band.q95];
                let values = values.map(|value| figure(value, conversion).to_string());
                rows.push(
                    [self.patient.clone(), clock.format(time), name]
                        .into_iter()
                        .chain(values)
                        .collect(),
                );
            }
        }
        rows
    }
}
