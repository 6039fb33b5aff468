//! Memory in use, which is asked for only when a limit is about to be lowered.

use jiff::Timestamp;
use kube::{Client, core::params::GetParams};
use parking_lot::Mutex;
use serde::Deserialize;
use std::time::Duration;
use tokio::time::Instant;
use vpa_api::{
    request::{Call, send},
    served::collection,
};
use vpa_model::{Name, amount::Resources, time::elapsed, update::MemoryUse};

const OLDEST_SAMPLE: Duration = Duration::from_secs(300);

pub struct Usage {
    client: Client,
    /// How long to stop asking after a failure: one pass.
    pause: Duration,
    failed_at: Mutex<Option<Instant>>,
}

#[derive(Deserialize)]
struct PodMetrics {
    timestamp: Timestamp,
    containers: Vec<ContainerMetrics>,
}

#[derive(Deserialize)]
struct ContainerMetrics {
    name: Name,
    usage: Resources,
}

impl Usage {
    pub fn new(client: Client, pause: Duration) -> Self {
        Self { client, pause, failed_at: Mutex::default() }
    }

    /// A sample that is missing, stale or zero tells nothing and is left out.
    pub async fn memory(&self, namespace: &str, pods: &[Name]) -> MemoryUse {
        let mut memory = MemoryUse::new();
        for pod in pods {
            if self.failed_at.lock().is_some_and(|at| at.elapsed() < self.pause) {
                break;
            }
            let request =
                collection("metrics.k8s.io/v1beta1", "pods", Some(namespace)).get(pod, &GetParams::default());
            match send::<PodMetrics>(
                &self.client,
                Call { verb: "get", resource: "pods.metrics.k8s.io" },
                request,
            )
            .await
            {
                Ok(metrics) => {
                    *self.failed_at.lock() = None;
                    let is_current = elapsed(metrics.timestamp, Timestamp::now()) < OLDEST_SAMPLE;
                    memory.extend(metrics.containers.into_iter().filter_map(|container| {
                        let bytes = container.usage.memory.filter(|bytes| is_current && bytes.0 > 0)?;
                        Some(((pod.clone(), container.name), bytes))
                    }));
                }
                Err(error) if error.is_not_found() => {}
                Err(error) => {
                    if self.failed_at.lock().replace(Instant::now()).is_none() {
                        tracing::warn!("Memory limits are not lowered in place: {error}");
                    }
                }
            }
        }
        memory
    }
}
