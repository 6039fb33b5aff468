//! The cluster as the daemons see it: watches folded into compact records and a few indexes.
//!
//! ```text
//! pod -> ReplicaSet -> Deployment -> custom owner
//!            ^             ^             ^
//!            +------------ VPA ----------+   (may target any link; the oldest governs)
//! ```
//!
//! Pods belong to a VPA by ownership, never by labels. Built-in owners are watched. Custom owners
//! are looked up one by one, where a VPA makes them matter.

mod cluster;
mod decode;
mod discovery;
mod feeds;
mod follower;
mod lookup;
mod query;
mod state;
pub mod usage;
pub mod watch;

pub use cluster::{Change, Cluster, Needs, UnknownOwner};
pub use decode::pod::WirePod;
pub use discovery::Apis;
pub use feeds::endpoint;
pub use query::{Governed, Target, Workload};
pub use state::State;
