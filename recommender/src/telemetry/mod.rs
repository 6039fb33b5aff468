//! The recommender's Prometheus metrics. Upstream's keep their names, labels and buckets.

mod gauges;
mod quality;

pub use gauges::export_recommendations;

use crate::{recommender::Entry, tracked::Tracked, usage::Doubt};
use jiff::Timestamp;
use parking_lot::Mutex;
use prometheus::{HistogramVec, IntCounterVec, IntGaugeVec};
use quality::Quality;
use std::collections::BTreeMap;
use vpa_api::{Vpa, served::Served, status::Status};
use vpa_cluster::watch::Key;
use vpa_model::{
    amount::{Resource, Resources},
    oom::Kill,
    pod::{Container, Pod, Role},
    policy::UpdateMode,
    time::elapsed,
};
use vpa_service::Metrics;

const LATENCY_BUCKETS: [f64; 19] = [
    1.0, 2.0, 5.0, 7.5, 10.0, 20.0, 30.0, 40.0, 50.0, 60.0, 90.0, 120.0, 150.0, 180.0, 240.0, 300.0, 600.0,
    900.0, 1800.0,
];
const NO_LABELS: &[&str] = &[];

pub struct Telemetry {
    pub quality: Quality,
    objects: IntGaugeVec,
    histories: IntGaugeVec,
    latency: HistogramVec,
    responses: IntCounterVec,
    resources_read: IntCounterVec,
    skipped_samples: IntCounterVec,
    skipped_in_pass: Mutex<BTreeMap<&'static str, u64>>,
    bad_checkpoints: IntCounterVec,
}

impl Telemetry {
    pub fn new(metrics: &Metrics) -> Self {
        let telemetry = Self {
            quality: Quality::new(metrics),
            objects: metrics.gauge(
                "vpa_recommender_vpa_objects_count",
                "The VPAs that this recommender serves.",
                &["update_mode", "api", "has_recommendation", "matches_pods", "unsupported_config"],
            ),
            histories: metrics.gauge(
                "vpa_recommender_aggregate_container_states_count",
                "Histories in memory, one for each VPA and container name.",
                &[],
            ),
            latency: metrics.histogram(
                "vpa_recommender_recommendation_latency_seconds",
                "Time from the creation of a VPA to its first recommendation.",
                &[],
                &LATENCY_BUCKETS,
            ),
            responses: metrics.counter(
                "vpa_recommender_metric_server_responses",
                "Answers from the metrics API.",
                &["is_error", "client_name"],
            ),
            resources_read: metrics.counter(
                "vpa_resources_get_resources_count",
                "Where the request of an OOM-killed container was read from.",
                &["source"],
            ),
            skipped_samples: metrics.counter(
                "vpa_recommender_samples_skipped_total",
                "Readings of usage that were not believed.",
                &["reason"],
            ),
            skipped_in_pass: Mutex::default(),
            bad_checkpoints: metrics.counter(
                "vpa_recommender_bad_checkpoints_total",
                "Checkpoints that could not be read in full.",
                &["reason"],
            ),
        };
        telemetry.latency.with_label_values(NO_LABELS);
        telemetry
    }

    pub async fn take_census(&self, entries: Vec<Entry>, served: Served) {
        let api = served.vpas.map_or("v1", |endpoint| endpoint.version);
        let (mut counts, mut histories) = (BTreeMap::<_, i64>::new(), 0);
        for entry in entries {
            let tracked = entry.lock().await;
            histories += tracked.containers.len();
            let unsupported = tracked.missing_target.is_some() || !tracked.vpa.problems.is_empty();
            let traits = [!tracked.vpa.recommendation.containers.is_empty(), tracked.pods > 0, unsupported];
            *counts.entry((tracked.vpa.policy.mode.name(), api, traits)).or_default() +=
                i64::from(tracked.retired_for == 0);
        }
        self.histories.with_label_values(NO_LABELS).set(histories as i64);
        for mode in UpdateMode::ALL.map(UpdateMode::name) {
            for (api, bits) in
                ["v1", "v1beta1", "v1beta2"].into_iter().flat_map(|api| (0..8).map(move |bits| (api, bits)))
            {
                let traits = [4, 2, 1].map(|bit| bits & bit != 0);
                let [recommended, matches, unsupported] = traits.map(word);
                let count = counts.get(&(mode, api, traits)).copied().unwrap_or(0);
                self.objects.with_label_values(&[mode, api, recommended, matches, unsupported]).set(count);
            }
        }
    }

    /// Call with the VPA as it was before the write.
    pub fn note_status(&self, tracked: &Tracked, status: &Status, now: Timestamp) {
        let vpa = &tracked.vpa;
        tracing::debug!(vpa = %Key::of(vpa), "Wrote the status");
        if vpa.recommendation.containers.is_empty() && !status.recommendation.containers.is_empty() {
            self.latency.with_label_values(NO_LABELS).observe(elapsed(vpa.created, now).as_secs_f64());
        }
        self.quality.observe_change(vpa, &status.recommendation, tracked.pods);
    }

    pub fn note_kill(&self, vpa: &Vpa, pod: &Pod, container: &str, kill: Kill) {
        let had = Resource::Memory.human(kill.had.0);
        tracing::info!(vpa = %Key::of(vpa), pod = %pod.name, container, "Counted an OOM kill at {had}");
        self.quality.observe(vpa, container, Resources { cpu: None, memory: Some(kill.had) }, true);
    }

    pub fn count_resources_read(&self, container: &Container) {
        let source = match (container.actual.is_some(), container.role) {
            (true, Role::Regular) => "Pod.Status.ContainerStatuses",
            (true, _) => "Pod.Status.InitContainerStatuses",
            (false, Role::Regular) => "Pod.Spec.Containers",
            (false, _) => "Pod.Spec.InitContainers",
        };
        self.resources_read.with_label_values(&[source]).inc();
    }

    pub fn count_metrics_response(&self, is_error: bool) {
        self.responses.with_label_values(&[word(is_error), "default-metrics-client"]).inc();
    }

    pub fn count_skipped_sample(&self, doubt: Doubt) {
        *self.skipped_in_pass.lock().entry(doubt.label()).or_default() += 1;
    }

    /// One line for each reason and pass.
    pub fn report_skipped_samples(&self) {
        for (reason, count) in std::mem::take(&mut *self.skipped_in_pass.lock()) {
            tracing::warn!(reason, count, "Skipped readings of usage");
            self.skipped_samples.with_label_values(&[reason]).inc_by(count);
        }
    }

    pub fn count_bad_checkpoint(&self, reason: &str) {
        self.bad_checkpoints.with_label_values(&[reason]).inc();
    }
}

fn word(value: bool) -> &'static str {
    if value { "true" } else { "false" }
}
