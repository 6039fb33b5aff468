//! A container's history as it is stored in a `VerticalPodAutoscalerCheckpoint`.

mod status;

pub use status::{CheckpointStatus, HistogramCheckpoint};
