//! Sizes new pods and checks VPA objects.

fn main() {}
