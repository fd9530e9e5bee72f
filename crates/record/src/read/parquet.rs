//! The rows of a Parquet file's flat columns, as text.

mod pages;

use std::sync::Arc;

use bytes::Bytes;
use parquet::{
    basic::{ConvertedType, LogicalType, TimeUnit},
    column::reader::{ColumnReader, ColumnReaderImpl, get_column_reader},
    data_type::DataType,
    errors::{ParquetError, Result as ParquetResult},
    file::metadata::{ColumnChunkMetaData, ParquetMetaData, ParquetMetaDataReader},
    schema::types::ColumnDescriptor,
};

use self::pages::Pages;
use super::{Cause, Error, Input};
use crate::{Clock, DateStyle, clock::hours};

const BATCH_ROWS: usize = 8192;

pub(super) struct Parquet<'a> {
    input: &'a Input,
    bytes: Arc<Bytes>,
    metadata: ParquetMetaData,
}

impl<'a> Parquet<'a> {
    pub fn open(input: &'a Input) -> Result<Self, Error> {
        let bytes = Bytes::from(input.whole()?);
        let metadata = guarded(input, || ParquetMetaDataReader::new().parse_and_finish(&bytes))?;
        Ok(Self { input, bytes: Arc::new(bytes), metadata })
    }

    pub fn has(&self, name: &str) -> bool {
        self.position(name).is_some()
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        let fields = self.metadata.file_metadata().schema_descr().root_schema().get_fields();
        fields.iter().map(|field| field.name())
    }

    fn position(&self, name: &str) -> Option<usize> {
        let columns = self.metadata.file_metadata().schema_descr().columns();
        columns
            .iter()
            .position(|column| column.path().parts() == [name] && column.max_rep_level() == 0)
    }

    /// Visits the named cells of each row. Nulls and absent columns are empty.
    pub fn each<const N: usize>(
        &self,
        names: [&str; N],
        mut visit: impl FnMut([&str; N]) -> Result<(), Error>,
    ) -> Result<(), Error> {
        for group in self.metadata.row_groups() {
            let mut columns = Vec::new();
            for name in names {
                let chunk = self.position(name).and_then(|index| group.columns().get(index));
                let open = |chunk| {
                    Ok((self.reader(chunk, group.num_rows() as usize)?, chunk.column_descr()))
                };
                columns.push(guarded(self.input, || chunk.map(open).transpose())?);
            }
            loop {
                let mut batch: [Vec<String>; N] = std::array::from_fn(|_| Vec::new());
                for (cells, column) in batch.iter_mut().zip(&mut columns) {
                    if let Some((reader, descriptor)) = column {
                        *cells = guarded(self.input, || next_cells(reader, descriptor))?;
                    }
                }
                let rows = batch.iter().map(Vec::len).max().unwrap_or(0);
                if rows == 0 {
                    break;
                }
                for row in 0..rows {
                    visit(
                        batch.each_ref().map(|cells| cells.get(row).map_or("", |cell| cell.trim())),
                    )?;
                }
            }
        }
        Ok(())
    }

    fn reader(&self, chunk: &ColumnChunkMetaData, rows: usize) -> ParquetResult<ColumnReader> {
        let pages = Pages::new(self.bytes.clone(), chunk, rows)?;
        Ok(get_column_reader(chunk.column_descr_ptr(), Box::new(pages)))
    }
}

/// Calls the Parquet library, which may panic on damage that [`Pages`] does not catch.
fn guarded<T>(input: &Input, call: impl FnOnce() -> ParquetResult<T>) -> Result<T, Error> {
    let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(call));
    let outcome =
        outcome.unwrap_or_else(|_| Err(ParquetError::General("invalid structure".into())));
    outcome.map_err(|error| input.error(Cause::damaged(error)))
}

fn next_cells(reader: &mut ColumnReader, column: &ColumnDescriptor) -> ParquetResult<Vec<String>> {
    let date = |seconds: i64| Clock::Dates(DateStyle::ISO).format(hours(seconds));
    let ticks_per_second = match (column.logical_type_ref(), column.converted_type()) {
        (Some(LogicalType::Timestamp(stamp)), _) if stamp.unit == TimeUnit::NANOS => {
            Some(1_000_000_000)
        }
        (_, ConvertedType::TIMESTAMP_MICROS) => Some(1_000_000),
        (_, ConvertedType::TIMESTAMP_MILLIS) => Some(1_000),
        _ => None,
    };
    match reader {
        ColumnReader::Int64ColumnReader(reader) => cells(reader, |&value| {
            ticks_per_second
                .map_or_else(|| value.to_string(), |ticks| date(value.div_euclid(ticks)))
        }),
        ColumnReader::Int32ColumnReader(reader)
            if column.converted_type() == ConvertedType::DATE =>
        {
            cells(reader, |&days| date((i64::from(days) + 1) * 86_400 - 1))
        }
        ColumnReader::Int96ColumnReader(reader) => cells(reader, |stamp| date(stamp.to_seconds())),
        ColumnReader::Int32ColumnReader(reader) => cells(reader, i32::to_string),
        ColumnReader::FloatColumnReader(reader) => cells(reader, f32::to_string),
        ColumnReader::DoubleColumnReader(reader) => cells(reader, f64::to_string),
        ColumnReader::ByteArrayColumnReader(reader) => {
            cells(reader, |bytes| String::from_utf8_lossy(bytes.data()).into_owned())
        }
        _ => Err(ParquetError::General(format!(
            "column {} is not text, a number or a time",
            column.name()
        ))),
    }
}

fn cells<T: DataType>(
    reader: &mut ColumnReaderImpl<T>,
    text: impl Fn(&T::T) -> String,
) -> ParquetResult<Vec<String>> {
    let (mut levels, mut values) = (Vec::new(), Vec::new());
    let (rows, ..) = reader.read_records(BATCH_ROWS, Some(&mut levels), None, &mut values)?;
    let mut values = values.iter();
    let present = (0..rows).map(|row| levels.get(row).is_none_or(|&level| level > 0));
    Ok(present
        .map(|present| present.then(|| values.next()).flatten().map(&text).unwrap_or_default())
        .collect())
}
