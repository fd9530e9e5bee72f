//! A column's pages, unpacked and made safe for the library's decoders.

use std::{io::Read, sync::Arc};

use bytes::Bytes;
use parquet::{
    basic::{Compression, Encoding, Type},
    column::page::{Page, PageMetadata, PageReader},
    errors::{ParquetError, Result},
    file::{metadata::ColumnChunkMetaData, serialized_reader::SerializedPageReader},
};

use crate::read::input::{Limited, MAX_WHOLE_BYTES};

pub struct Pages {
    pages: SerializedPageReader<Bytes>,
    /// Set for zstd and gzip, which are undone here: the library's zstd is C, which the page's
    /// build cannot take.
    packing: Option<Compression>,
    is_text: bool,
}

impl Pages {
    pub fn new(file: Arc<Bytes>, chunk: &ColumnChunkMetaData, rows: usize) -> Result<Self> {
        let start = chunk.dictionary_page_offset().unwrap_or(chunk.data_page_offset());
        if start < 0 || chunk.compressed_size() < 0 {
            return Err(ParquetError::General("a column lies outside the file".into()));
        }
        let packing = Some(chunk.compression());
        let packing =
            packing.filter(|codec| matches!(codec, Compression::ZSTD(_) | Compression::GZIP(_)));
        let left = packing.map_or(chunk.compression(), |_| Compression::UNCOMPRESSED);
        let chunk = chunk.clone().into_builder().set_compression(left).build()?;
        let pages = SerializedPageReader::new(file, &chunk, rows, None)?;
        Ok(Self { pages, packing, is_text: chunk.column_type() == Type::BYTE_ARRAY })
    }
}

fn unpack(packed: &[u8], packing: Compression, out: &mut Vec<u8>) -> std::io::Result<usize> {
    let reader: Box<dyn Read> = match packing {
        _ if packed.is_empty() => return Ok(0),
        Compression::GZIP(_) => Box::new(flate2::bufread::MultiGzDecoder::new(packed)),
        _ => Box::new(
            ruzstd::decoding::StreamingDecoder::new(packed).map_err(std::io::Error::other)?,
        ),
    };
    Limited { reader, left: MAX_WHOLE_BYTES }.read_to_end(out)
}

impl PageReader for Pages {
    fn get_next_page(&mut self) -> Result<Option<Page>> {
        let Some(mut page) = self.pages.get_next_page()? else { return Ok(None) };
        let has_lengths =
            self.is_text && (page.is_dictionary_page() || page.encoding() == Encoding::PLAIN);
        let (buffer, plain_bytes) = match &mut page {
            Page::DataPage { buf, .. } | Page::DictionaryPage { buf, .. } => (buf, 0),
            Page::DataPageV2 { buf, is_compressed: false, .. } => (buf, usize::MAX),
            Page::DataPageV2 { buf, def_levels_byte_len, rep_levels_byte_len, .. } => {
                (buf, (*def_levels_byte_len as usize).saturating_add(*rep_levels_byte_len as usize))
            }
        };
        let (plain, rest) = buffer.split_at(plain_bytes.min(buffer.len()));
        let mut whole = plain.to_vec();
        match self.packing {
            Some(packing) => drop(unpack(rest, packing, &mut whole)?),
            None => whole.extend(rest),
        }
        if has_lengths {
            // The library panics if a page ends where a string's length should be. It refuses this one.
            whole.extend([0x7f; 4]);
        }
        *buffer = whole.into();
        Ok(Some(page))
    }

    fn peek_next_page(&mut self) -> Result<Option<PageMetadata>> {
        self.pages.peek_next_page()
    }

    fn skip_next_page(&mut self) -> Result<()> {
        self.pages.skip_next_page()
    }
}

impl Iterator for Pages {
    type Item = Result<Page>;

    fn next(&mut self) -> Option<Self::Item> {
        self.get_next_page().transpose()
    }
}
