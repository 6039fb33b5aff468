//! A kubectl plugin that shows, explains and replays VPA decisions.

fn main() {}
