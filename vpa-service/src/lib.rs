//! What each daemon needs: flags, logs, metrics, health, the clock, leader election, shutdown.
//!
//! A daemon hands [`run`] its own flags and one async function, and gets a [`Service`]:
//!
//! ```text
//! parse flags -> serve /metrics, /health-check, /ready -> lead -> pass, pass, ...
//!             -> SIGTERM -> the daemon's last writes -> release the Lease -> exit
//! ```

mod admin;
mod client;
pub mod clock;
mod component;
mod election;
mod fence;
mod flags;
pub mod go_flags;
mod health;
pub mod heartbeat;
mod logs;
mod metrics;
pub mod pem;
mod process;
mod reference;
mod service;

pub use admin::listen;
pub use client::printable;
pub use component::Component;
pub use flags::{ScopeFlags, parse_namespace};
pub use metrics::{Metrics, Steps};
pub use process::run;
pub use service::{Service, Ticker};

/// The namespace that this process runs in: `$NAMESPACE`, else `kube-system`.
pub fn own_namespace() -> String {
    std::env::var("NAMESPACE").ok().filter(|name| !name.is_empty()).unwrap_or_else(|| "kube-system".into())
}

/// The cryptography of every TLS connection that is not the Kubernetes client's.
#[expect(
    deprecated,
    reason = "ring lacks post-quantum key exchange, but the Kubernetes client links it already"
)]
pub fn crypto() -> rustls::crypto::CryptoProvider {
    rustls::crypto::ring::default_provider()
}
