//! Diagnostic continuations.
