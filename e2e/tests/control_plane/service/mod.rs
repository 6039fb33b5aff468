//! What the three daemons have in common as processes.

mod election;
mod flags;
mod lifecycle;
mod metric_names;
