//! The transformer, its fused operations and batched sampling.
