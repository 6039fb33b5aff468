//! Test clusters for vpa-rs: a real control plane on loopback, with a simulated node and metrics API.
//!
//! ```text
//! Test (a namespace) --+-- Plane: etcd, kube-apiserver, kube-controller-manager, Nodes, MetricsApi
//!                      +-- Daemon: a real binary, run as a service account of its own
//! ```
//!
//! Everything blocks, so a test is a plain function. Objects are [`serde_json::Value`]s, made by the builders
//! in [`build`] and read through [`Object`]. Helpers panic when they fail; a failed test then prints its
//! namespace and its daemons' logs.
//!
//! ```no_run
//! use e2e::prelude::*;
//!
//! let test = Test::new();
//! let _daemons = test.start_all();
//! test.deploy(deployment("web").replicas(2).requests("100m", "100Mi"));
//! test.create(vpa("web").mode("Recreate"));
//! test.usage("web", "500m", "300Mi");
//! eventually("both pods are evicted", || test.evictions().len() == 2);
//! ```

#![allow(clippy::unwrap_used, reason = "in test support, a panic is the report")]

pub mod api;
pub mod build;
pub mod daemon;
pub mod fleet;
pub mod metrics_api;
pub mod node;
mod object;
pub mod plane;
pub mod process;
pub mod prometheus;
pub mod runtime;
pub mod shell;
mod test;
pub mod tls;
pub mod tools;
pub mod wait;
mod workloads;

pub use object::Object;
pub use test::{Daemons, Test};

/// All that a test usually needs.
pub mod prelude {
    pub use std::time::Duration;

    pub use jiff::Timestamp;
    pub use serde_json::{Value, json};
    pub use vpa_model::time::{DAY, HOUR, MINUTE};

    pub use crate::{
        Object, Test,
        api::{Api, Kind, kinds::*},
        build::*,
        daemon::{Component, Daemon, Launch, Outage, Rbac, Scrape},
        metrics_api::{Clock, Fault},
        node::{Pods, Resizes},
        object::{ago, bytes, millicores},
        plane::{ApiRequest, Crds, Plane},
        wait::{eventually, eventually_eq, eventually_some},
    };
}
