//! A file to read, wherever its bytes live, and the limits on how far it may expand.

use std::{
    fs::File,
    io::{self, BufRead, BufReader, Cursor, Read},
    path::Path,
    rc::Rc,
};

use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::bufread::MultiGzDecoder;

use super::{Cause, Error};

/// The most that a format which is read whole (JSON, xlsx, Parquet, zip) may take in memory.
pub(super) const MAX_WHOLE_BYTES: u64 = 1 << 30;
/// Compressed data may expand this many times, beyond a first [`FREE_EXPANSION_BYTES`].
const MAX_EXPANSION: u64 = 200;
const FREE_EXPANSION_BYTES: u64 = 32 << 20;

const SMALL_BYTES: u64 = 1 << 20;

type Opener = dyn Fn() -> io::Result<Box<dyn Read>>;

/// A named file that can be read from its start any number of times.
pub struct Input {
    pub name: String,
    size: u64,
    open: Box<Opener>,
}

pub(super) enum Format {
    Delimited,
    Json,
    Zip,
    Parquet,
    Other,
}

impl Input {
    pub fn new(
        name: impl Into<String>,
        size: u64,
        open: impl Fn() -> io::Result<Box<dyn Read>> + 'static,
    ) -> Self {
        Self { name: name.into(), size, open: Box::new(open) }
    }

    pub fn from_bytes(name: &str, bytes: Vec<u8>) -> Self {
        let bytes = Rc::<[u8]>::from(bytes);
        Self::new(name, bytes.len() as u64, move || Ok(Box::new(Cursor::new(bytes.clone()))))
    }

    /// The file at `path`, or those below it in order of name, hidden ones aside.
    pub(super) fn below(path: &Path) -> Result<Vec<Self>, Error> {
        let failed = |error: io::Error| Error::new(&path.to_string_lossy(), error);
        let metadata = path.metadata().map_err(failed)?;
        if !metadata.is_dir() && !metadata.is_file() {
            // A pipe can be read only once.
            let bytes = std::fs::read(path).map_err(failed)?;
            return Ok(vec![Self::from_bytes(&path.to_string_lossy(), bytes)]);
        }
        let walk = walkdir::WalkDir::new(path).follow_links(true).sort_by_file_name().into_iter();
        let mut inputs = Vec::new();
        for entry in
            walk.filter_entry(|e| e.depth() == 0 || !is_litter(&e.file_name().to_string_lossy()))
        {
            let entry = entry.map_err(|error| failed(error.into()))?;
            if entry.file_type().is_file() {
                let size = entry.metadata().map_err(|error| failed(error.into()))?.len();
                let (name, path) = (entry.path().to_string_lossy().into_owned(), entry.into_path());
                inputs.push(Self::new(name, size, move || Ok(Box::new(File::open(&path)?))));
            }
        }
        Ok(inputs)
    }

    /// A copy in memory of a small file, which is quicker to go through several times.
    pub(super) fn held(&self) -> Result<Option<Self>, Error> {
        if self.size > SMALL_BYTES {
            return Ok(None);
        }
        let mut bytes = Vec::with_capacity(self.size as usize + 1);
        (self.open)()
            .and_then(|mut file| file.read_to_end(&mut bytes))
            .map_err(|error| self.error(error))?;
        Ok(Some(Self::from_bytes(&self.name, bytes)))
    }

    pub(super) fn error(&self, cause: impl Into<Cause>) -> Error {
        Error::new(&self.name, cause)
    }

    /// The file's name without folders or `.gz`, as stem and extension.
    pub(super) fn stem_and_extension(&self) -> (&str, String) {
        let name = self.name.rsplit(['/', '\\']).next().unwrap_or_default();
        let name = name.strip_suffix(".gz").unwrap_or(name);
        let (stem, extension) = name.rsplit_once('.').unwrap_or((name, ""));
        (stem, extension.to_ascii_lowercase())
    }

    pub(super) fn has_data_extension(&self) -> bool {
        const KNOWN: [&str; 10] =
            ["csv", "tsv", "psv", "txt", "json", "ndjson", "jsonl", "parquet", "xlsx", "zip"];
        KNOWN.contains(&self.stem_and_extension().1.as_str())
            && !self.name.rsplit(['/', '\\']).next().is_some_and(is_litter)
    }

    pub(super) fn is_workbook(&self) -> bool {
        matches!(self.stem_and_extension().1.as_str(), "xlsx" | "xlsm")
    }

    /// The most bytes that unpacking this file may give.
    pub(super) fn expansion_limit(&self) -> u64 {
        self.size.saturating_mul(MAX_EXPANSION).saturating_add(FREE_EXPANSION_BYTES)
    }

    /// The content, with gzip undone.
    fn content(&self) -> io::Result<Box<dyn Read>> {
        let mut reader = BufReader::new((self.open)()?);
        if !reader.fill_buf()?.starts_with(&[0x1f, 0x8b]) {
            return Ok(Box::new(reader));
        }
        Ok(Box::new(Limited { reader: MultiGzDecoder::new(reader), left: self.expansion_limit() }))
    }

    /// The content as UTF-8, without a byte-order mark.
    pub(super) fn text(&self) -> Result<impl Read + use<>, Error> {
        let content = self.content().map_err(|error| self.error(error))?;
        Ok(DecodeReaderBytesBuilder::new().strip_bom(true).utf8_passthru(true).build(content))
    }

    /// The first `count` bytes of the text.
    pub(super) fn head(&self, count: u64) -> Result<Vec<u8>, Error> {
        let mut head = Vec::with_capacity(count.min(self.size + 1) as usize);
        self.text()?.take(count).read_to_end(&mut head).map_err(|error| self.error(error))?;
        Ok(head)
    }

    /// All of the content, for the formats that cannot be streamed.
    pub(super) fn whole(&self) -> Result<Vec<u8>, Error> {
        let too_large = || self.error(Cause::TooLarge(MAX_WHOLE_BYTES >> 20));
        if self.size > MAX_WHOLE_BYTES {
            return Err(too_large());
        }
        let bytes = self.head(MAX_WHOLE_BYTES + 1)?;
        if bytes.len() as u64 > MAX_WHOLE_BYTES { Err(too_large()) } else { Ok(bytes) }
    }

    pub(super) fn format(&self) -> Result<Format, Error> {
        let head = self.head(256)?;
        Ok(match head.trim_ascii_start() {
            [b'P', b'K', 3 | 5, ..] => Format::Zip,
            [b'P', b'A', b'R', b'1', ..] => Format::Parquet,
            [b'{', ..] => Format::Json,
            [b'[', rest @ ..] if rest.trim_ascii_start().starts_with(b"{") => Format::Json,
            text if text.contains(&0) => Format::Other,
            _ => Format::Delimited,
        })
    }
}

/// Whether a file or folder is one that systems and editors leave beside the user's own.
pub(super) fn is_litter(name: &str) -> bool {
    name.starts_with(['.', '~']) || name == "__MACOSX"
}

/// A decompressor that fails once it has given too much.
pub(super) struct Limited<R> {
    pub reader: R,
    pub left: u64,
}

impl<R: Read> Read for Limited<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.reader.read(buffer)?;
        self.left = self.left.checked_sub(count as u64).ok_or_else(|| {
            io::Error::other(format!(
                "it unpacks to over {MAX_EXPANSION} times its size, or over {} MiB; unpack it first",
                MAX_WHOLE_BYTES >> 20
            ))
        })?;
        Ok(count)
    }
}
