//! The real binaries against a real control plane: one module for each behaviour.

#![allow(clippy::unwrap_used, reason = "helpers of tests panic as tests do")]

mod adaptive;
mod chart;
mod estimator_plugins;
mod install_scripts;
mod recommender;
mod simulation;
mod soak;
mod updater;
