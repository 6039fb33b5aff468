//! Memory in use, which is asked for only when a limit is about to be lowered.

use kube::{Client, core::params::GetParams};
use parking_lot::Mutex;
use std::time::Duration;
use tokio::time::Instant;
use vpa_api::{
    request::{Call, send},
    served::collection,
};
use vpa_cluster::usage::{self, PodMetrics};
use vpa_model::{Name, update::MemoryUse};
use vpa_service::clock;

pub struct Usage {
    client: Client,
    /// How long to stop asking after a failure: one pass.
    pause: Duration,
    failed_at: Mutex<Option<Instant>>,
}

impl Usage {
    pub fn new(client: Client, pause: Duration) -> Self {
        Self { client, pause, failed_at: Mutex::default() }
    }

    pub async fn memory(&self, namespace: &str, pods: &[Name]) -> MemoryUse {
        let mut memory = MemoryUse::new();
        for pod in pods {
            if self.failed_at.lock().is_some_and(|at| at.elapsed() < self.pause) {
                break;
            }
            let request =
                collection(usage::API_VERSION, "pods", Some(namespace)).get(pod, &GetParams::default());
            match send::<PodMetrics>(&self.client, Call { verb: "get", resource: usage::RESOURCE }, request)
                .await
            {
                Ok(metrics) => {
                    *self.failed_at.lock() = None;
                    memory.extend(metrics.memory(clock::now()));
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
