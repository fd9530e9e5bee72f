//! Why an input cannot be read at all.

use std::{fmt, io};

use crate::TimeError;

/// A failure, with the file and, where there is one, the line.
#[derive(Debug)]
pub struct Error {
    pub file: String,
    pub line: Option<u64>,
    pub cause: Cause,
}

#[derive(Debug, thiserror::Error)]
pub enum Cause {
    #[error("{0}")]
    Io(#[from] io::Error),
    #[error("it is damaged or cut short: {0}")]
    Damaged(String),
    #[error("it is not CSV, TSV, gzip, xlsx, zip, FHIR JSON or MEDS Parquet")]
    Unsupported,
    #[error("it holds no patient records: {0}")]
    NotRecords(&'static str),
    #[error("it has no rows of data")]
    NoRows,
    #[error(
        "it has no {missing} column among {columns:?}; name the columns patient, time, variable, \
         value and unit, or give a mapping"
    )]
    MissingColumn { missing: &'static str, columns: Vec<String> },
    #[error(
        "it seems to have a row for each measurement, and no value column among {columns:?}; name \
         the columns variable and value, or give a mapping"
    )]
    LooksLong { columns: Vec<String> },
    #[error(
        "patient {id} is at the same times under two values of \"{column}\", as two records would \
         be; give each its own id, or name the patient column in a mapping"
    )]
    Namesakes { id: String, column: String, columns: Vec<String> },
    #[error("another file has the same name, and a stay's file name is its patient; rename one")]
    SameStayName,
    #[error(
        "\"{other}\" names tests that are known, and \"{chosen}\" names none; name the variable \
         column in a mapping"
    )]
    TwoVariables { chosen: String, other: String, columns: Vec<String> },
    #[error("two columns are named \"{0}\"")]
    RepeatedColumn(String),
    #[error(
        "both \"{time}\" and \"{other}\" give the time; join them in one column, or name one as the time \
         column in a mapping"
    )]
    TwoTimes { time: String, other: String, columns: Vec<String> },
    #[error("\"{0}\" and \"{1}\" count time in different units; write both in one")]
    TwoTimeUnits(String, String),
    #[error(
        "two Patients have the id \"{0}\" and differ in their {1}; give each an id of their own"
    )]
    SharedId(String, &'static str),
    #[error("{0}")]
    Time(#[from] TimeError),
    #[error("{reason} (unreadable rows in all: {count})")]
    UnreadableRows { reason: String, count: usize },
    #[error("it is a zip archive inside another; unpack the outer one first")]
    NestedZip,
    #[error("it is larger than the {0} MiB that a file of its kind may take; split it")]
    TooLarge(u64),
    #[error("the input has over {0} events; split it, or use the wardcast command")]
    TooManyEvents(usize),
    #[error("it is not a valid mapping: {0}")]
    Mapping(String),
}

impl Error {
    pub(crate) fn new(file: &str, cause: impl Into<Cause>) -> Self {
        Self { file: file.to_owned(), line: None, cause: cause.into() }
    }

    pub(crate) fn at(self, line: u64) -> Self {
        Self { line: Some(line), ..self }
    }
}

impl Cause {
    /// The header, where a choice among its columns would mend the failure.
    pub fn columns(&self) -> &[String] {
        match self {
            Self::MissingColumn { columns, .. }
            | Self::LooksLong { columns }
            | Self::Namesakes { columns, .. }
            | Self::TwoVariables { columns, .. }
            | Self::TwoTimes { columns, .. } => columns,
            _ => &[],
        }
    }

    pub(crate) fn damaged(error: impl fmt::Display) -> Self {
        Self::Damaged(error.to_string())
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.line {
            Some(line) => write!(f, "{}, line {line}: {}", self.file, self.cause),
            None => write!(f, "{}: {}", self.file, self.cause),
        }
    }
}

impl std::error::Error for Error {}
