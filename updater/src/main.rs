//! Resizes and evicts pods that differ from their recommendation.

fn main() {}
