//! The real binaries against a real control plane: one module for each behaviour.

#![allow(clippy::unwrap_used, reason = "helpers of tests panic as tests do")]

mod adaptive;
mod admission;
mod chart;
mod cost;
mod crd_shapes;
mod estimator_plugins;
mod faults;
mod install_scripts;
mod other_webhook;
mod plugin;
mod recommender;
mod right_sizing;
mod service;
mod simulation;
mod soak;
mod updater;
