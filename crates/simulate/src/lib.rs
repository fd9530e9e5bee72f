//! Seeded synthetic cohorts. A patient depends on nothing but the seed and the patient's number.

pub mod alzheimers;
pub mod chest_pain;
pub mod lung_cancer;
pub mod mimic;
mod random;
mod simulator;

pub use simulator::{Simulator, is_simulated};
