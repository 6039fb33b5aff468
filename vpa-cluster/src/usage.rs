//! What a pod uses now, as the metrics API reports it.

use crate::watch::{Key, Wire};
use jiff::Timestamp;
use serde::Deserialize;
use std::time::Duration;
use vpa_model::{
    Name,
    amount::{Bytes, Resources},
    time::elapsed,
};

pub const API_VERSION: &str = "metrics.k8s.io/v1beta1";
/// As RBAC names it.
pub const RESOURCE: &str = "pods.metrics.k8s.io";

const OLDEST_SAMPLE: Duration = Duration::from_secs(300);

#[derive(Deserialize)]
pub struct PodMetrics {
    metadata: Key,
    timestamp: Timestamp,
    containers: Vec<ContainerMetrics>,
}

#[derive(Deserialize)]
struct ContainerMetrics {
    name: Name,
    usage: Resources,
}

impl PodMetrics {
    /// Usage by container. A sample that is stale or without memory tells nothing and is left out.
    pub fn current(&self, now: Timestamp) -> impl Iterator<Item = (&Name, Resources)> {
        let is_current = elapsed(self.timestamp, now) < OLDEST_SAMPLE;
        let all = self.containers.iter().map(|container| (&container.name, container.usage));
        all.filter(move |(_, usage)| is_current && usage.memory > Some(Bytes(0)))
    }

    /// Entries of a [`vpa_model::update::MemoryUse`].
    pub fn memory(&self, now: Timestamp) -> impl Iterator<Item = ((Name, Name), Bytes)> {
        let pod = &self.metadata.name;
        self.current(now).filter_map(|(name, usage)| Some(((pod.clone(), name.clone()), usage.memory?)))
    }
}

impl Wire for PodMetrics {
    fn key(&self) -> Key {
        self.metadata.clone()
    }

    /// The metrics API keeps no versions.
    fn resource_version(&self) -> &str {
        ""
    }
}
