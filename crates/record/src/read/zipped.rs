//! Opens zip archives, and the Excel workbooks that are made of them.

use std::{
    collections::BTreeMap,
    io::{Cursor, Read},
};

use calamine::{DataRef, Reader, SheetVisible, Xlsx, XlsxError};

use super::{
    Cause, Error, Input,
    builder::Builder,
    cell,
    input::{Limited, MAX_WHOLE_BYTES, is_litter},
    table::{self, Rows, Visit},
};

/// The files of an archive, in order of name.
pub(super) fn entries(input: &Input) -> Result<Vec<Input>, Error> {
    let damaged = |error| input.error(Cause::damaged(error));
    let mut archive = zip::ZipArchive::new(Cursor::new(input.whole()?)).map_err(damaged)?;
    let mut left = input.expansion_limit().min(MAX_WHOLE_BYTES);
    let mut entries = Vec::new();
    for index in 0..archive.len() {
        let file = archive.by_index(index).map_err(damaged)?;
        let name = file.name().map_err(damaged)?.into_owned();
        let is_wanted =
            !file.is_dir() && !name.split('/').any(|part| part != "." && is_litter(part));
        let (mut reader, mut bytes) = (Limited { reader: file, left }, Vec::new());
        reader.read_to_end(&mut bytes).map_err(|error| input.error(error))?;
        left = reader.left;
        if is_wanted {
            entries.push(Input::from_bytes(&format!("{}/{name}", input.name), bytes));
        }
    }
    entries.sort_by(|a, b| a.name.cmp(&b.name));
    Ok(entries)
}

/// Reads each visible sheet that has a header.
pub(super) fn read_workbook(input: &Input, builder: &mut Builder) -> Result<(), Error> {
    // Unpacking it here first holds the workbook to the limits on any archive.
    drop(entries(input)?);
    let damaged = |error| input.error(Cause::damaged(error));
    let mut workbook = Xlsx::new(Cursor::new(input.whole()?)).map_err(damaged)?;
    let mut sheets = Vec::new();
    for about in workbook.sheets_metadata().to_vec() {
        let name = format!("{}, sheet {}", input.name, about.name);
        if about.visible == SheetVisible::Visible && about.typ == calamine::SheetType::WorkSheet {
            let sheet = Sheet::read(&mut workbook, &about.name).map_err(damaged)?;
            sheets.push((name, table::find_header(&sheet, builder)?, sheet));
        } else {
            builder.report.skipped_files.push(name);
        }
    }
    let is_usable = |header: &Option<(u64, table::Columns)>| {
        header.as_ref().is_some_and(|(_, columns)| columns.missing().is_none())
    };
    let any_usable = sheets.iter().any(|(_, header, _)| is_usable(header));
    for (name, header, sheet) in sheets {
        if any_usable && !is_usable(&header) {
            builder.report.skipped_files.extend(header.map(|_| name));
        } else {
            builder.file = name;
            table::read(&sheet, header, input.stem_and_extension().0, builder)?;
        }
    }
    Ok(())
}

/// A sheet's cells that are not empty, by row and then with their column.
struct Sheet {
    rows: BTreeMap<u32, Vec<(usize, String)>>,
    width: usize,
}

impl Sheet {
    const MAX_COLUMNS: usize = 16_384;

    fn read(workbook: &mut Xlsx<Cursor<Vec<u8>>>, name: &str) -> Result<Self, XlsxError> {
        let mut reader = workbook.worksheet_cells_reader(name)?;
        let mut sheet = Self { rows: BTreeMap::new(), width: 0 };
        while let Some(cell) = reader.next_cell()? {
            let ((row, column), text) = (cell.get_position(), text(cell.get_value()));
            if !text.trim().is_empty() && (column as usize) < Self::MAX_COLUMNS {
                sheet.width = sheet.width.max(column as usize + 1);
                sheet.rows.entry(row).or_default().push((column as usize, text));
            }
        }
        Ok(sheet)
    }
}

fn text(value: &DataRef) -> String {
    match value {
        DataRef::Int(number) => number.to_string(),
        DataRef::Float(number) => number.to_string(),
        DataRef::Bool(yes) => yes.to_string(),
        DataRef::SharedString(text) => (*text).to_owned(),
        DataRef::String(text) | DataRef::DateTimeIso(text) | DataRef::DurationIso(text) => {
            text.clone()
        }
        DataRef::Error(error) => error.to_string(),
        DataRef::DateTime(moment) => {
            let (year, month, day, hour, minute, second, _) = moment.to_ymd_hms_milli();
            let (date, time) = (
                format!("{year:04}-{month:02}-{day:02}"),
                format!("{hour:02}:{minute:02}:{second:02}"),
            );
            if moment.as_f64() < 1.0 { time } else { format!("{date} {time}") }
        }
        DataRef::Empty => String::new(),
    }
}

impl Rows for Sheet {
    fn each(&self, visit: &mut Visit) -> Result<(), Error> {
        // Excel keeps a date alone as its midnight: a column of midnights is one of dates alone.
        const MIDNIGHT: &str = " 00:00:00";
        let mut has_times = vec![false; self.width];
        for (column, text) in self.rows.values().flatten() {
            has_times[*column] |= text.contains(':')
                && text.starts_with(char::is_numeric)
                && !text.ends_with(MIDNIGHT);
        }
        let mut cells = vec![""; self.width];
        for (&row, filled) in &self.rows {
            cells.fill("");
            for (column, text) in filled {
                let text = if has_times[*column] { text } else { text.trim_end_matches(MIDNIGHT) };
                cells[*column] = cell::clean(text);
            }
            if visit(u64::from(row) + 1, Some(&cells))?.is_break() {
                break;
            }
        }
        Ok(())
    }

    fn delimiter(&self) -> Option<u8> {
        None
    }
}
