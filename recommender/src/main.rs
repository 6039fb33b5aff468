//! Turns usage into VPA recommendations and checkpoints.

fn main() {}
