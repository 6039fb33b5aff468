//! Turns usage into VPA recommendations and checkpoints.
//!
//! ```text
//! metrics API, OOM kills, Prometheus -> history of each VPA and container -> status
//!                                                  ^ v
//!                                              checkpoints
//! ```
//!
//! Three loops share the histories, one lock for each VPA: the periodic pass, the reaction to OOM
//! kills, which cannot wait for a pass, and the slow reading of Prometheus, which no pass waits for.

mod backfill;
mod checkpoints;
mod conditions;
mod evictions;
mod flags;
mod plugins;
mod prometheus;
mod publish;
mod recommender;
mod telemetry;
mod tracked;
mod urgent;
mod usage;

use std::process::ExitCode;
use vpa_service::Component;

fn main() -> ExitCode {
    vpa_service::run(Component::Recommender, recommender::run)
}
