//! The rows of a Parquet file's flat columns, as text.

use std::{io::Read, sync::Arc};

use bytes::Bytes;
use parquet::{
    basic::{Compression, ConvertedType, LogicalType, TimeUnit},
    column::{
        page::{Page, PageMetadata, PageReader},
        reader::{ColumnReader, ColumnReaderImpl, get_column_reader},
    },
    data_type::DataType,
    errors::{ParquetError, Result as ParquetResult},
    file::{
        metadata::{ColumnChunkMetaData, ParquetMetaData, ParquetMetaDataReader},
        serialized_reader::SerializedPageReader,
    },
    schema::types::ColumnDescriptor,
};

use super::{
    Cause, Error, Input,
    input::{Limited, MAX_WHOLE_BYTES},
};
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
        let open = |chunk: &ColumnChunkMetaData| {
            SerializedPageReader::new(self.bytes.clone(), chunk, rows, None)
        };
        let pages: Box<dyn PageReader> =
            if matches!(chunk.compression(), Compression::ZSTD(_) | Compression::GZIP(_)) {
                let raw = chunk
                    .clone()
                    .into_builder()
                    .set_compression(Compression::UNCOMPRESSED)
                    .build()?;
                Box::new(Unpacking {
                    pages: open(&raw)?,
                    gzip: matches!(chunk.compression(), Compression::GZIP(_)),
                })
            } else {
                Box::new(open(chunk)?)
            };
        Ok(get_column_reader(chunk.column_descr_ptr(), pages))
    }
}

/// Calls the Parquet library, which panics on some damaged files.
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

/// Undoes zstd and gzip in Rust. The library's own zstd is C, which the page's build cannot take.
struct Unpacking {
    pages: SerializedPageReader<Bytes>,
    gzip: bool,
}

impl PageReader for Unpacking {
    fn get_next_page(&mut self) -> ParquetResult<Option<Page>> {
        let Some(mut page) = self.pages.get_next_page()? else { return Ok(None) };
        let (buffer, plain_bytes) = match &mut page {
            Page::DataPage { buf, .. } | Page::DictionaryPage { buf, .. } => (buf, 0),
            Page::DataPageV2 { is_compressed: false, .. } => return Ok(Some(page)),
            Page::DataPageV2 { buf, def_levels_byte_len, rep_levels_byte_len, .. } => {
                (buf, *def_levels_byte_len as usize + *rep_levels_byte_len as usize)
            }
        };
        let (plain, packed) = buffer.split_at(plain_bytes.min(buffer.len()));
        let mut unpacked = plain.to_vec();
        if !packed.is_empty() {
            let reader: Box<dyn Read> = if self.gzip {
                Box::new(flate2::bufread::MultiGzDecoder::new(packed))
            } else {
                Box::new(
                    ruzstd::decoding::StreamingDecoder::new(packed)
                        .map_err(std::io::Error::other)?,
                )
            };
            Limited { reader, left: MAX_WHOLE_BYTES }.read_to_end(&mut unpacked)?;
        }
        *buffer = unpacked.into();
        Ok(Some(page))
    }

    fn peek_next_page(&mut self) -> ParquetResult<Option<PageMetadata>> {
        self.pages.peek_next_page()
    }

    fn skip_next_page(&mut self) -> ParquetResult<()> {
        self.pages.skip_next_page()
    }
}

impl Iterator for Unpacking {
    type Item = ParquetResult<Page>;

    fn next(&mut self) -> Option<Self::Item> {
        self.get_next_page().transpose()
    }
}
