//! Upstream's updater metrics under their exact names, and the reasons for holding back.

use prometheus::{IntCounterVec, IntGaugeVec};
use std::collections::HashMap;
use vpa_api::Vpa;
use vpa_cluster::watch::Key;
use vpa_model::policy::UpdateMode;
use vpa_service::Service;

const SIZE: &str = "vpa_size_log2";
const MODE: &str = "update_mode";
const NAME: &str = "vpa_name";
const NAMESPACE: &str = "vpa_namespace";

/// What one visit to a VPA found and did.
#[derive(Clone, Debug, Default)]
pub struct Tally {
    pub mode: UpdateMode,
    pub pods: usize,
    pub evictable: usize,
    pub evicted: usize,
    pub resizable: usize,
    pub resized: usize,
    pub held: Vec<(&'static str, usize)>,
}

#[derive(Clone, Copy, Debug)]
pub enum Count {
    Evicted,
    EvictionFailed(&'static str),
    Resized,
    ResizeFailed(&'static str),
    InfeasibleSkipped,
}

/// The counter series of one VPA, which go when it does.
#[derive(Default)]
pub struct Series(Vec<(IntCounterVec, Vec<String>)>);

impl Drop for Series {
    fn drop(&mut self) {
        for (counter, labels) in &self.0 {
            // It fails only if the series is already gone.
            let _ = counter.remove_label_values(labels);
        }
    }
}

type Reading = fn(&Tally) -> usize;

pub struct Metrics {
    /// Each gauge, whether it has the mode label, and what it sums.
    gauges: Vec<(IntGaugeVec, bool, Reading)>,
    held: IntGaugeVec,
    evicted: IntCounterVec,
    eviction_failed: IntCounterVec,
    resized: IntCounterVec,
    resize_failed: IntCounterVec,
    infeasible_skipped: IntCounterVec,
}

impl Metrics {
    pub fn new(service: &Service) -> Self {
        let registry = service.metrics();
        let gauges: [(&str, &str, bool, Reading); 7] = [
            ("controlled_pods_total", "Pods that a VPA governs", true, |t| t.pods),
            ("evictable_pods_total", "Pods chosen for eviction in the last pass", true, |t| t.evictable),
            ("vpas_with_evictable_pods_total", "VPAs with a pod chosen for eviction", true, |t| {
                t.evictable.min(1)
            }),
            ("vpas_with_evicted_pods_total", "VPAs with a pod evicted in the last pass", true, |t| {
                t.evicted.min(1)
            }),
            ("in_place_updatable_pods_total", "Pods chosen for a resize in the last pass", false, |t| {
                t.resizable
            }),
            ("vpas_with_in_place_updatable_pods_total", "VPAs with a pod chosen for a resize", false, |t| {
                t.resizable.min(1)
            }),
            (
                "vpas_with_in_place_updated_pods_total",
                "VPAs with a pod resized in the last pass",
                false,
                |t| t.resized.min(1),
            ),
        ];
        let gauge =
            |name: &str, help, labels: &[&str]| registry.gauge(&format!("vpa_updater_{name}"), help, labels);
        let counter = |name: &str, help, labels: &[&str]| {
            registry.counter(&format!("vpa_updater_{name}"), help, labels)
        };
        Self {
            gauges: Vec::from(gauges.map(|(name, help, by_mode, reading)| {
                (gauge(name, help, if by_mode { &[SIZE, MODE] } else { &[SIZE] }), by_mode, reading)
            })),
            held: gauge("held_pods", "Pods left alone or capped, by reason", &[NAMESPACE, NAME, "reason"]),
            evicted: counter("evicted_pods_total", "Pods evicted", &[SIZE, NAME, NAMESPACE, MODE]),
            eviction_failed: counter(
                "failed_eviction_attempts_total",
                "Evictions that failed",
                &[SIZE, NAME, NAMESPACE, MODE, "reason"],
            ),
            resized: counter("in_place_updated_pods_total", "Pods resized", &[SIZE, NAME, NAMESPACE]),
            resize_failed: counter(
                "failed_in_place_update_attempts_total",
                "Resizes that failed",
                &[SIZE, NAME, NAMESPACE, "reason"],
            ),
            infeasible_skipped: counter(
                "in_place_infeasible_skip_pods_total",
                "Visits to a pod whose resize is infeasible",
                &[SIZE, NAME, NAMESPACE],
            ),
        }
    }

    pub fn count(&self, count: Count, vpa: &Vpa, pods: usize, series: &mut Series) {
        let mode = vpa.policy.mode.name();
        let (counter, own): (_, &[&str]) = match count {
            Count::Evicted => (&self.evicted, &[mode]),
            Count::EvictionFailed(reason) => (&self.eviction_failed, &[mode, reason]),
            Count::Resized => (&self.resized, &[]),
            Count::ResizeFailed(reason) => (&self.resize_failed, &[reason]),
            Count::InfeasibleSkipped => (&self.infeasible_skipped, &[]),
        };
        let common = [size_label(pods), vpa.name.to_string(), vpa.namespace.to_string()];
        let labels: Vec<_> = common.into_iter().chain(own.iter().map(ToString::to_string)).collect();
        let one = counter.with_label_values(&labels);
        if one.get() == 0 {
            series.0.push((counter.clone(), labels));
        }
        one.inc();
    }

    /// Replaces the gauges, so that nothing stays frozen at an old value.
    pub fn publish(&self, tallies: &[(Key, Tally)]) {
        let mut groups = HashMap::<_, Vec<&Tally>>::new();
        for (_, tally) in tallies {
            groups.entry((tally.pods.max(1).ilog2(), tally.mode)).or_default().push(tally);
        }
        for (gauge, by_mode, reading) in &self.gauges {
            gauge.reset();
            for ((size, mode), group) in &groups {
                let (size, sum) = (size.to_string(), group.iter().copied().map(reading).sum::<usize>());
                let labels: &[&str] = if *by_mode { &[&size, mode.name()] } else { &[&size] };
                gauge.with_label_values(labels).add(sum as i64);
            }
        }
        self.held.reset();
        for (key, tally) in tallies {
            for (reason, pods) in &tally.held {
                self.held.with_label_values(&[key.namespace.as_str(), &key.name, reason]).set(*pods as i64);
            }
        }
    }
}

fn size_label(pods: usize) -> String {
    pods.max(1).ilog2().to_string()
}
