//! Why a row or a cell gave no event.

use crate::TimeError;

pub(super) struct Problem {
    pub reason: String,
    /// Whether it stops a prediction.
    pub unreadable: bool,
    /// Set where it stops the whole import.
    pub fatal: Option<TimeError>,
}

impl From<String> for Problem {
    fn from(reason: String) -> Self {
        Self { reason, unreadable: true, fatal: None }
    }
}

impl From<&str> for Problem {
    fn from(reason: &str) -> Self {
        reason.to_owned().into()
    }
}

impl From<TimeError> for Problem {
    fn from(error: TimeError) -> Self {
        let local = matches!(error, TimeError::Unreadable(_) | TimeError::NoSuchDate(_));
        Self {
            reason: format!("the time {error}"),
            unreadable: true,
            fatal: (!local).then_some(error),
        }
    }
}

impl Problem {
    /// For an event that is understood, but cannot be used.
    pub fn left_out(reason: impl Into<String>) -> Self {
        Self { reason: reason.into(), unreadable: false, fatal: None }
    }

    /// The outcome of a row, from those of two of its parts.
    pub fn merge(a: Result<(), Self>, b: Result<(), Self>) -> Result<(), Self> {
        match (a, b) {
            (Err(a), Err(b)) if a.reason.contains(&b.reason) => Err(a),
            (Err(a), Err(b)) => Err(Self {
                reason: format!("{}; {}", a.reason, b.reason),
                unreadable: a.unreadable || b.unreadable,
                fatal: a.fatal.or(b.fatal),
            }),
            (a, b) => a.and(b),
        }
    }
}
