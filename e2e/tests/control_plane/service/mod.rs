//! What the three daemons have in common as processes.

mod credentials;
mod election;
mod flags;
mod lifecycle;
mod metric_names;
