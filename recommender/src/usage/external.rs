//! Usage from `external.metrics.k8s.io`: one request for each pod and metric.

use super::Reading;
use crate::{prometheus::flags::given, recommender::Recommender, tracked::Tracked};
use jiff::Timestamp;
use kube::api::ListParams;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Deserialize;
use std::collections::BTreeMap;
use vpa_api::{
    request::{ApiError, Call, send},
    served::collection,
};
use vpa_model::{Name, pod::Phase};

const PATH_SEGMENT: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b':');

#[derive(Deserialize)]
struct Values {
    items: Option<Vec<Value>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Value {
    metric_labels: Option<BTreeMap<Name, Name>>,
    timestamp: Option<Timestamp>,
    value: Name,
}

impl Recommender {
    /// A failed request costs only its own values.
    pub(super) async fn read_external(&self, tracked: &mut Tracked) -> Result<(), ApiError> {
        let workload = self.cluster.read().workload(&tracked.vpa);
        let label = given(&self.flags.prometheus.container_name_label).unwrap_or("name");
        let metrics = [&self.flags.external_metrics_cpu_metric, &self.flags.external_metrics_memory_metric];
        let is_ours = tracked.retired_for == 0;
        let mut outcome = Ok(());
        for pod in workload.pods.iter().filter(|pod| is_ours && pod.phase == Phase::Running) {
            let own = format!("pod={}", pod.name);
            let terms = workload.selector.iter().filter(|selector| !selector.is_empty()).chain([&own]);
            let selector = terms.map(String::as_str).collect::<Vec<_>>().join(",");
            let mut answers = [Vec::new(), Vec::new()];
            for (answer, metric) in answers.iter_mut().zip(metrics) {
                let Some(metric) = given(metric) else { continue };
                let values = self.external_values(&tracked.vpa.namespace, metric, &selector).await;
                self.telemetry.count_metrics_response(values.is_err());
                outcome = outcome.and(values.map(|values| *answer = values));
            }
            let at = answers.iter().flatten().next().and_then(|first| first.timestamp);
            for container in &pod.containers {
                let is_its = |value: &&Value| {
                    value.metric_labels.as_ref().and_then(|all| all.get(label)) == Some(&container.name)
                };
                let [cpu, memory] =
                    answers.each_ref().map(|values| Some(values.iter().find(is_its)?.value.as_str()));
                if cpu.or(memory).is_some() {
                    self.take(tracked, pod, &container.name, &Reading { at, cpu, memory }, self.context());
                }
            }
        }
        outcome
    }

    async fn external_values(
        &self,
        namespace: &str,
        metric: &str,
        selector: &str,
    ) -> Result<Vec<Value>, ApiError> {
        let segment = utf8_percent_encode(metric, PATH_SEGMENT).to_string();
        let values = collection("external.metrics.k8s.io/v1beta1", &segment, Some(namespace));
        let call = Call { verb: "list", resource: &format!("{metric}.external.metrics.k8s.io") };
        let request = values.list(&ListParams::default().labels(selector));
        Ok(send::<Values>(&self.service.client(), call, request).await?.items.unwrap_or_default())
    }
}
