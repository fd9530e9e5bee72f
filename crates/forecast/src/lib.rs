//! The compact forecaster: a sparse history in, and bands and sampled trajectories out.
//!
//! It keeps DT-GPT's idea (no imputation, all variables together) at one position a measurement.
//! A timeline becomes [`Observations`], those become cells on a grid of time steps around an
//! origin, and the cells become a sequence. [`Lessons`] feeds such sequences to the trainer, and a
//! [`Forecaster`] asks a trained model about them.

mod census;
mod encode;
mod error;
mod forecaster;
mod grid;
mod job;
mod lessons;
mod scale;
mod schema;
mod series;
mod task;
mod trajectories;

pub use error::Error;
pub use forecaster::{Forecaster, Prediction};
pub use grid::{Cell, Observations, Window, first_measurement};
pub use lessons::{Lessons, prepare};
pub use scale::Distribution;
pub use schema::{ANONYMOUS, Channel, Schema};
pub use task::{Merge, Origin, SplitRule, TASKS, Task, same_variable};
