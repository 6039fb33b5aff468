//! How usage compares with what was recommended for it.

use super::word;
use prometheus::{HistogramVec, IntCounterVec};
use vpa_api::Vpa;
use vpa_model::{
    amount::{Resource, Resources},
    layout::to_value,
    recommendation::Recommendation,
};
use vpa_service::Metrics;

const RELATIVE_BUCKETS: [f64; 29] = [
    -1.0, -0.75, -0.5, -0.25, -0.1, -0.05, -0.025, -0.01, -0.005, -0.0025, -0.001, 0.0, 0.001, 0.0025, 0.005,
    0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 0.75, 1.0, 2.5, 5.0, 10.0, 25.0, 50.0, 100.0,
];

pub struct Quality {
    relative_diffs: HistogramVec,
    missing: IntCounterVec,
    changes: HistogramVec,
    cpu: Absolute,
    memory: Absolute,
}

/// Series in cores or bytes. Only those of memory have the label `is_oom`, which comes last.
struct Absolute {
    labels_omitted: usize,
    recommended: HistogramVec,
    over_usage: HistogramVec,
    within_usage: HistogramVec,
}

impl Absolute {
    fn new(metrics: &Metrics, resource: Resource) -> Self {
        let (prefix, unit, first, labels_omitted) = match resource {
            Resource::Cpu => ("cpu", "cores", 0.01, 1),
            Resource::Memory => ("mem", "bytes", 1e6, 0),
        };
        let buckets: Vec<f64> = (0..17).map(|doublings| first * f64::from(1 << doublings)).collect();
        let histogram = |name, help, labels: &[&str]| {
            let labels = &labels[..labels.len() - labels_omitted];
            metrics.histogram(&format!("vpa_quality_{prefix}_{name}_{unit}"), help, labels, &buckets)
        };
        let diff_labels = ["update_mode", "recommendation_missing", "is_oom"];
        Self {
            labels_omitted,
            recommended: histogram(
                "recommendations",
                "The target in force at each sample.",
                &["update_mode", "is_oom"],
            ),
            over_usage: histogram(
                "recommendation_over_usage_diffs",
                "How far the target was above a sample.",
                &diff_labels,
            ),
            within_usage: histogram(
                "recommendation_lower_equal_usage_diffs",
                "How far a sample was above the target.",
                &diff_labels,
            ),
        }
    }

    fn observe(&self, histogram: &HistogramVec, labels: &[&str], value: f64) {
        histogram.with_label_values(&labels[..labels.len() - self.labels_omitted]).observe(value);
    }
}

impl Quality {
    pub fn new(metrics: &Metrics) -> Self {
        let labels = ["update_mode", "resource", "is_oom"];
        Self {
            relative_diffs: metrics.histogram(
                "vpa_quality_usage_recommendation_relative_diffs",
                "Usage less the target, as a share of the target.",
                &labels,
                &RELATIVE_BUCKETS,
            ),
            missing: metrics.counter(
                "vpa_quality_usage_sample_missing_recommendation_count",
                "Samples of containers that had no target.",
                &labels,
            ),
            changes: metrics.histogram(
                "vpa_quality_relative_recommendation_changes",
                "The change of target in each status written, as a share of the old one.",
                &["update_mode", "resource", "vpa_size_log2"],
                &RELATIVE_BUCKETS,
            ),
            cpu: Absolute::new(metrics, Resource::Cpu),
            memory: Absolute::new(metrics, Resource::Memory),
        }
    }

    pub fn observe(&self, vpa: &Vpa, container: &str, usage: Resources, is_oom: bool) {
        if vpa.policy.container(container).off {
            return;
        }
        let (mode, is_oom) = (vpa.policy.mode.name(), word(is_oom));
        let targets = vpa.recommendation.container(container).map(|c| c.target).unwrap_or_default();
        for (resource, used) in usage.iter() {
            let absolute = if resource == Resource::Cpu { &self.cpu } else { &self.memory };
            let (used, target) = (to_value(resource, used), to_value(resource, targets.or_zero(resource)));
            let labels = [mode, resource.name(), is_oom];
            if target > 0.0 {
                absolute.observe(&absolute.recommended, &[mode, is_oom], target);
                self.relative_diffs.with_label_values(&labels).observe(used / target - 1.0);
            } else {
                self.missing.with_label_values(&labels).inc();
            }
            let diffs = if target > used { &absolute.over_usage } else { &absolute.within_usage };
            absolute.observe(diffs, &[mode, word(target == 0.0), is_oom], (used - target).abs());
        }
    }

    pub fn observe_change(&self, vpa: &Vpa, new: &Recommendation, pods: usize) {
        let size = pods.max(1).ilog2().to_string();
        for container in &new.containers {
            let old = vpa.recommendation.container(&container.name).map(|old| old.target).unwrap_or_default();
            for (resource, target) in container.target.iter() {
                if let Some(old) = old.positive(resource) {
                    let labels = [vpa.policy.mode.name(), resource.name(), &size];
                    self.changes.with_label_values(&labels).observe(target as f64 / old as f64 - 1.0);
                }
            }
        }
    }
}
