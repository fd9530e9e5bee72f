//! What can go wrong in opening or running a model.

/// Why a model could not be opened or run.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the model's configuration is unreadable: {0}")]
    Unreadable(#[from] serde_json::Error),
    #[error("the model's configuration is unusable: {0}")]
    Config(&'static str),
    #[error("the weight \"{0}\" is missing, not finite, or not of the configured shape")]
    Weight(String),
    #[error("this is only an adapter: `wardcast export` joins it to its base model")]
    Adapter,
    #[error("{needed} positions are needed, and the model has {limit}")]
    TooLong { needed: usize, limit: usize },
    #[error("an input does not fit the model's field \"{0}\"")]
    Input(String),
    #[error("{0}")]
    Choice(&'static str),
    #[error("no usable GPU: {0}")]
    NoGpu(String),
    #[error("CUDA is not available: {0}")]
    NoCuda(&'static str),
    #[error("the GPU failed: {0}")]
    Gpu(String),
}
