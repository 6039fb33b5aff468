//! The VPA and checkpoint CRDs, and how they are read and written.

pub mod checkpoint;
