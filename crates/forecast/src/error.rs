//! Why a task cannot be trained or a patient forecast.

/// Why a task cannot be trained or a patient forecast.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the task file is unreadable: {0}")]
    TaskSyntax(#[from] toml::de::Error),
    #[error("the task file has format {0}, and this release reads format 1: update Wardcast")]
    TaskFormat(u32),
    #[error("the task is unusable: {0}")]
    Task(String),
    #[error("the target \"{0}\" has numbers for fewer than five training patients")]
    RareTarget(String),
    #[error("no {0} patient has an origin with a target measured after it")]
    NoExamples(&'static str),
    #[error("this bundle is not a usable forecaster: {0}")]
    Bundle(String),
    #[error(transparent)]
    Model(#[from] decoder::Error),
    #[error(
        "the horizon must be from {shortest} to {longest} {unit}: the model was not trained to look further"
    )]
    Horizon { shortest: f64, longest: f64, unit: &'static str },
    #[error("at most {0} trajectories can be sampled")]
    Samples(u32),
    #[error(
        "the question and its answer take {needed} tokens with no history, and the context has {limit}"
    )]
    Context { needed: usize, limit: usize },
    #[error("the language model's {part} failed: {cause}")]
    Language { part: &'static str, cause: String },
    #[error(transparent)]
    Moment(#[from] record::MomentError),
    #[error("aged {age}, and the model learned from nobody under {youngest}")]
    TooYoung { age: f64, youngest: f64 },
    #[error("the model knows only {known} of the {total} measurements in this history")]
    Unfamiliar { known: usize, total: usize },
    #[error(
        "the model was not trained to forecast \"{0}\", and the patient has no value of it to go by"
    )]
    NoValues(String),
    #[error("\"{variable}\" is given in {given}, which cannot be converted to {expected}")]
    Unit { variable: String, given: String, expected: String },
}

impl Error {
    /// Whether this is about one patient, so that others can still be forecast.
    pub fn concerns_one_patient(&self) -> bool {
        matches!(
            self,
            Self::Moment(_) | Self::TooYoung { .. } | Self::Unfamiliar { .. } | Self::NoValues(_)
        )
    }
}
