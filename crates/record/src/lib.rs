//! Clinical events, the variable catalogue and file readers.
