//! Usage from `metrics.k8s.io`: one list a pass.

use super::{Doubt, Reading, items::Splitter};
use crate::recommender::Recommender;
use http_body_util::BodyExt;
use jiff::Timestamp;
use kube::api::ListParams;
use serde::Deserialize;
use vpa_api::{
    request::{self, ApiError, Call, DEADLINE, Failure},
    served::collection,
};
use vpa_cluster::watch::Key;
use vpa_model::Name;

const CALL: Call = Call { verb: "list", resource: "pods.metrics.k8s.io" };

#[derive(Deserialize)]
struct PodMetrics {
    metadata: Key,
    timestamp: Option<Timestamp>,
    containers: Option<Vec<ContainerMetrics>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ContainerMetrics {
    name: Name,
    usage: Usage,
}

#[derive(Default, Deserialize)]
struct Usage {
    cpu: Option<Name>,
    memory: Option<Name>,
}

impl Recommender {
    /// Whatever arrives before a failure is kept.
    pub(super) async fn read_metrics_api(&self) -> Result<(), ApiError> {
        let pods = collection("metrics.k8s.io/v1beta1", "pods", self.service.scope().namespace());
        let mut body = request::open(&self.service.client(), CALL, pods.list(&ListParams::default())).await?;
        let (mut splitter, mut items) = (Splitter::default(), Vec::new());
        let read = async {
            while let Some(frame) = body.frame().await {
                let Ok(chunk) = frame.map_err(|error| CALL.failed(&error))?.into_data() else { continue };
                let fed = splitter.feed(&chunk, |item| items.push(serde_json::from_slice(item)));
                fed.map_err(|error| CALL.failed(&error))?;
                for item in items.drain(..) {
                    match item {
                        Ok(item) => self.take_pod(item).await,
                        Err(_) => self.telemetry.count_skipped_sample(Doubt::Unreadable),
                    }
                }
            }
            splitter.finish().map_err(|error| CALL.failed(&error))
        };
        tokio::time::timeout(DEADLINE, read).await.unwrap_or_else(|_| Err(CALL.error(Failure::TimedOut)))
    }

    async fn take_pod(&self, PodMetrics { metadata, timestamp, containers }: PodMetrics) {
        let Some(pod) = self.cluster.read().pod(&metadata.namespace, &metadata.name).cloned() else { return };
        for entry in self.entries_over(&metadata.namespace, &pod) {
            let (tracked, context) = (&mut *entry.lock().await, self.context());
            for ContainerMetrics { name, usage } in containers.iter().flatten() {
                let reading =
                    Reading { at: timestamp, cpu: usage.cpu.as_deref(), memory: usage.memory.as_deref() };
                self.take(tracked, &pod, name, &reading, context);
            }
        }
    }
}
