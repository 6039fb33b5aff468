//! Resizes and evicts pods that differ from their recommendation.
//!
//! Each pass visits every VPA: plan in `vpa_model::update`, carry it out, say why. A boost that
//! ends or an OOM kill brings a visit forward.

mod events;
mod facts;
mod flags;
mod metrics;
mod pace;
mod places;
mod pods;
mod updater;
mod usage;
mod visit;

use std::process::ExitCode;
use vpa_service::Component;

fn main() -> ExitCode {
    vpa_service::run(Component::Updater, updater::run)
}
