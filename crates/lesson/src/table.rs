//! The table form of a chart, which is also what is exported as CSV.

use record::spreadsheet_safe;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Table {
    pub head: Vec<String>,
    pub rows: Vec<Vec<String>>,
}

impl Table {
    pub fn new<S: Into<String>>(
        head: impl IntoIterator<Item = S>,
        rows: impl IntoIterator<Item = Vec<String>>,
    ) -> Self {
        Self { head: head.into_iter().map(Into::into).collect(), rows: rows.into_iter().collect() }
    }

    /// CSV in which no cell can run as a spreadsheet's formula. An empty head gives no line.
    pub fn to_csv(&self) -> String {
        let mut writer = csv::WriterBuilder::new().flexible(true).from_writer(Vec::new());
        for row in Some(&self.head).filter(|head| !head.is_empty()).into_iter().chain(&self.rows) {
            let cells = row.iter().map(|cell| spreadsheet_safe(cell).into_owned());
            writer.write_record(cells).expect("writing to memory cannot fail");
        }
        String::from_utf8_lossy(&writer.into_inner().unwrap_or_default()).into_owned()
    }
}
