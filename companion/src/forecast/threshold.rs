//! The `--threshold` option.

use protocol::forecast::{Range, Series};
use record::catalogue::Conversion;

/// A limit on one variable, in the input's unit or as a multiple of its last value.
#[derive(Clone, Debug)]
pub struct Threshold {
    pub text: String,
    pub variable: String,
    above: bool,
    limit: f64,
    relative: bool,
}

impl std::str::FromStr for Threshold {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        const FORM: &str =
            "write it as VARIABLE>NUMBER or VARIABLE<NUMBER, with x after a multiple";
        let (variable, limit) = text.rsplit_once(['<', '>']).ok_or(FORM)?;
        let (above, relative) = (text[variable.len()..].starts_with('>'), limit.ends_with('x'));
        let limit = limit.trim_end_matches('x').trim().parse().map_err(|_| FORM)?;
        Ok(Self { text: text.into(), variable: variable.trim().into(), above, limit, relative })
    }
}

impl Threshold {
    /// The values that do not cross it, unless it is relative and there is no last value.
    pub fn range(&self, series: &Series, conversion: Conversion) -> Option<Range> {
        let limit = if self.relative {
            self.limit * series.history.last()?.1
        } else {
            conversion.to_catalogue(self.limit)
        };
        Some(Range {
            low: Some(limit).filter(|_| !self.above),
            high: Some(limit).filter(|_| self.above),
        })
    }
}
