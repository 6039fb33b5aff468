//! Usage from `metrics.k8s.io`: one list a pass.

use super::{Doubt, Reading};
use crate::recommender::Recommender;
use jiff::Timestamp;
use kube::api::ListParams;
use serde::{Deserialize, de::IgnoredAny};
use vpa_api::{
    items::Items,
    request::{ApiError, Call},
    served::collection,
};
use vpa_cluster::{
    usage::{API_VERSION, RESOURCE},
    watch::Key,
};
use vpa_model::Name;

const CALL: Call = Call { verb: "list", resource: RESOURCE };

/// Amounts stay text, so that one bad value costs one container's sample and is counted.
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
        let pods = collection(API_VERSION, "pods", self.service.scope().namespace());
        let mut list = Items::list(&self.service.client(), CALL, pods.list(&ListParams::default())).await?;
        let mut items = Vec::new();
        while list.read(|item| items.push(serde_json::from_slice(item))).await? {
            for item in items.drain(..) {
                match item {
                    Ok(item) => self.take_pod(item).await,
                    Err(_) => self.telemetry.count_skipped_sample(Doubt::Unreadable),
                }
            }
        }
        list.finish::<IgnoredAny>().map(drop)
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
