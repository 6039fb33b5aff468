//! The pure model of vpa-rs: no I/O, no clock, no Kubernetes client. Time is an argument.
//!
//! ```text
//! usage -> history -> estimator -> recommendation -> sizing -> update
//! ```
//!
//! [`sizing`] answers "what resources should this pod have?" and [`update`] answers "what should
//! happen to it now, and why?". The daemons and the kubectl plugin all call these two.

pub mod adaptive;
pub mod amount;
pub mod checkpoint;
pub mod classic;
pub mod constraints;
pub mod estimate;
pub mod estimator;
pub mod features;
pub mod hash;
pub mod histogram;
pub mod history;
pub mod layout;
pub mod oom;
pub mod overrides;
pub mod pod;
pub mod pod_annotations;
pub mod policy;
pub mod quantity;
pub mod recommendation;
pub mod replay;
pub mod sizing;
pub mod time;
pub mod tuning;
pub mod update;
pub mod workload;

/// The name or UID of an object or container. Short ones need no allocation, and clones are cheap.
pub type Name = smol_str::SmolStr;

/// A settings struct as it is when no flag is given, so that each default is written once.
pub fn flag_defaults<T: clap::Args>() -> T {
    let matches = T::augment_args(clap::Command::new("defaults")).get_matches_from(["defaults"]);
    T::from_arg_matches(&matches).expect("every tuning flag has a valid default")
}

#[cfg(test)]
mod fixtures;
