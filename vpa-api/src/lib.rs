//! The VPA and checkpoint CRDs, and how they are read and written.

pub mod checkpoint;
pub mod crd;
pub mod items;
#[cfg(feature = "plugin")]
pub mod plugin;
pub mod request;
pub mod rules;
pub mod served;
pub mod status;
mod vpa;
pub mod wire;
pub mod yaml;

pub use vpa::{Condition, DEFAULT_RECOMMENDER, Vpa};
